//! Where the rows of a corpus were read.

use hmm_core::Store;

use super::block::{Mark, follow};
use super::head::Head;
use super::rearrange::Order;
use super::steps::Step;
use super::texts::Texts;
use super::{Format, Location};

/// One file's share of the rows.
#[derive(Debug)]
pub struct Source {
    pub file: String,
    pub format: Option<Format>,
    pub counts_rows: bool,
    /// The chromosome that the whole file covers.
    pub chromosome: Option<String>,
    pub first_row: usize,
    pub lines_hold_sequences: bool,
}

impl Source {
    pub fn new(file: String, head: &Head, first_row: usize, lines_hold_sequences: bool) -> Self {
        let chromosome = head.chromosome.clone();
        Self { file, format: head.format, counts_rows: head.counts_rows(), chromosome, first_row, lines_hold_sequences }
    }

    /// The place of a row, counted as read, which follows `mark` and is step `step` of the sequence `name`.
    pub fn locate(&self, row: usize, mark: Option<Mark>, name: &str, step: usize) -> Location {
        let line = mark.map(|mark| follow(mark, row, self.lines_hold_sequences));
        let position = mark.filter(|_| self.lines_hold_sequences).map(|[marked_row, _]| row - marked_row + 1);
        let file = Location { file: self.file.clone(), position, ..Location::default() };
        match self.format {
            Some(Format::Fasta) => Location { record: Some(name.to_owned()), position: Some(step + 1), ..file },
            _ if self.counts_rows => Location { row: line, ..file },
            _ => Location { line, ..file },
        }
    }
}

#[derive(Debug, Default)]
pub struct Origin {
    pub sources: Vec<Source>,
    /// Those of all files, by rows as read.
    pub marks: Store<Mark>,
    /// The name of each sequence, or nothing.
    pub names: Texts,
    /// The order of the rows that were read.
    pub order: Order,
    /// Which of those each step of the corpus is, if there is not one step for each.
    pub steps: Option<Store<Step>>,
}

impl Origin {
    /// The index of the source of a row, counted as read.
    pub fn file_of(&self, row: usize) -> usize {
        self.sources.partition_point(|source| source.first_row <= row) - 1
    }

    /// The row as read that a step of the corpus comes from. For a hole, it is the row after.
    pub fn row_as_read(&self, step: usize) -> usize {
        self.order.row_as_read(self.steps.as_ref().map_or(step, |steps| steps.get(step).row()))
    }

    /// The place of a row of the corpus, which is step `step` of the sequence `name`.
    pub fn locate(&self, row: usize, name: &str, step: usize) -> Location {
        let row = self.row_as_read(row);
        let source = &self.sources[self.file_of(row)];
        let mark = self.marks.partition_point(|mark| mark[0] <= row).checked_sub(1).map(|index| self.marks.get(index));
        source.locate(row, mark.filter(|mark| mark[0] >= source.first_row), name, step)
    }

    /// The place of a cell of a table.
    pub fn locate_cell(&self, row: usize, column: &str) -> Location {
        Location { position: None, column: Some(column.to_owned()), ..self.locate(row, "", 0) }
    }
}
