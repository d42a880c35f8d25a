//! Where the rows of a corpus were read.

use hmm_core::Store;

use super::block::{Mark, follow};
use super::rearrange::Order;
use super::texts::Texts;
use super::{Format, Location};

/// One file's share of the rows.
#[derive(Debug)]
pub struct Source {
    pub file: String,
    pub format: Format,
    pub first_row: usize,
    pub lines_hold_sequences: bool,
}

impl Source {
    /// The place of a row, counted as read, which follows `mark` and is step `step` of the sequence `name`.
    pub fn locate(&self, row: usize, mark: Option<Mark>, name: &str, step: usize) -> Location {
        let line = mark.map(|mark| follow(mark, row, self.lines_hold_sequences));
        let position = mark.filter(|_| self.lines_hold_sequences).map(|[marked_row, _]| row - marked_row + 1);
        let file = Location { file: self.file.clone(), position, ..Location::default() };
        match self.format {
            Format::Fasta => Location { record: Some(name.to_owned()), position: Some(step + 1), ..file },
            Format::Npy | Format::Parquet => Location { row: line, ..file },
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
    pub order: Order,
}

impl Origin {
    /// The index of the source of a row, counted as read.
    pub fn file_of(&self, row: usize) -> usize {
        self.sources.partition_point(|source| source.first_row <= row) - 1
    }

    /// The place of a row of the corpus, which is step `step` of the sequence `name`.
    pub fn locate(&self, row: usize, name: &str, step: usize) -> Location {
        let row = self.order.row_as_read(row);
        let source = &self.sources[self.file_of(row)];
        let mark = self.marks.partition_point(|mark| mark[0] <= row).checked_sub(1).map(|index| self.marks.get(index));
        source.locate(row, mark.filter(|mark| mark[0] >= source.first_row), name, step)
    }

    /// The place of a cell of a table.
    pub fn locate_cell(&self, row: usize, column: &str) -> Location {
        Location { position: None, column: Some(column.to_owned()), ..self.locate(row, "", 0) }
    }
}
