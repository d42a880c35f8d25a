//! Parsed rows: what every format produces, and what a corpus is put together from.

use hmm_core::{Codes, Column, Symbols, limits, with_codes};

use super::cell::composed;
use super::error::{Fault, Result};
use super::strings::{Dictionary, Strings};
use super::time::Moment;

/// Consecutive observations of one file. It refers to nothing outside itself.
#[derive(Default)]
pub struct Block {
    pub rows: usize,
    /// The observed columns, then any labels, weights and classes.
    pub columns: Vec<Cells>,
    /// Each row's time, if the file has any.
    pub times: Vec<Moment>,
    /// Where sequences start. Rows before the first continue the sequence of the block before.
    pub starts: Vec<Start>,
    /// The name of each start's sequence, empty if it has none.
    pub names: Strings,
    pub lines: Lines,
    /// Each row's own cells as CSV, if they are kept.
    pub records: Strings,
    /// How many of those cells were marked as text, lest they run as formulas.
    pub formulas: usize,
    /// How many rows of empty cells were taken for missing observations without being told to.
    pub empty_rows: usize,
    /// The length of the unfinished record at the end of the chunk.
    pub unread_bytes: usize,
    /// What stopped the parsing after these rows.
    pub fault: Option<Fault>,
}

pub struct Start {
    pub row: usize,
    /// Whether an earlier sequence of the same name goes on here.
    pub resumes: bool,
}

impl Block {
    /// Starts a new sequence with the next row, if there is one before the next start.
    pub fn begin(&mut self, name: &str) {
        self.starts.push(Start { row: self.rows, resumes: false });
        self.names.push(name);
    }

    /// Adds the next rows to the sequence of this name.
    #[inline]
    pub fn resume(&mut self, name: &str) {
        if self.names.last() != Some(name) {
            self.starts.push(Start { row: self.rows, resumes: true });
            self.names.push(name);
        }
    }
}

/// The line of each row, stored only where it does not follow from the row before.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// Whether a line holds a whole sequence, not one row.
    pub hold_sequences: bool,
    /// Pairs of row and line.
    marks: Vec<(usize, usize)>,
}

impl Lines {
    pub fn new(hold_sequences: bool) -> Self {
        Self { hold_sequences, marks: Vec::new() }
    }

    fn follow(&self, (marked_row, line): (usize, usize), row: usize) -> usize {
        if self.hold_sequences { line } else { line + (row - marked_row) }
    }

    #[inline]
    pub fn mark(&mut self, row: usize, line: usize) {
        if self.marks.last().is_none_or(|&mark| self.follow(mark, row) != line) {
            self.marks.push((row, line));
        }
    }

    pub fn append(&mut self, other: &Self, first_row: usize) {
        other.marks.iter().for_each(|&(row, line)| self.mark(first_row + row, line));
    }

    /// The row's line and, if that holds a sequence, its position there.
    pub fn find(&self, row: usize) -> Option<(usize, Option<usize>)> {
        let mark = *self.marks[..self.marks.partition_point(|mark| mark.0 <= row)].last()?;
        Some((self.follow(mark, row), self.hold_sequences.then_some(row - mark.0 + 1)))
    }
}

/// A growing column.
pub enum Cells {
    Numbers(Vec<f64>),
    Symbols(Dictionary, Codes),
}

impl Cells {
    /// Appends a column of the same kind, translating its codes.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        match (self, other) {
            (Self::Numbers(values), Self::Numbers(more)) => values.extend_from_slice(more),
            (Self::Symbols(dictionary, codes), Self::Symbols(local, more)) => {
                let present = local.strings().iter().map(|symbol| dictionary.code(&composed(symbol)));
                let global: Vec<u32> = [0].into_iter().chain(present).collect();
                let size = dictionary.strings().len();
                limits::check("symbols", size, limits::MAX_SYMBOLS).map_err(Fault::new)?;
                with_codes!(more, more => codes.extend(size as u32, more.iter().map(|&code| global[code as usize])));
            }
            _ => unreachable!("all blocks follow one schema"),
        }
        Ok(())
    }

    /// The finished column. Its alphabet is sorted: as numbers if all symbols are integers, otherwise by bytes.
    pub fn into_column(self, name: &str) -> Column {
        let (dictionary, mut codes) = match self {
            Self::Numbers(values) => return Column::numbers(name, values),
            Self::Symbols(dictionary, codes) => (dictionary, codes),
        };
        let mut sorted: Vec<(&str, usize)> = dictionary.strings().iter().zip(1..).collect();
        sorted.sort_unstable();
        if sorted.iter().all(|(symbol, _)| symbol.parse::<i128>().is_ok()) {
            sorted.sort_by_cached_key(|(symbol, _)| symbol.parse::<i128>().ok());
        }
        let mut rank = vec![0; sorted.len() + 1];
        sorted.iter().zip(1_u32..).for_each(|(&(_, code), position)| rank[code] = position);
        with_codes!(&mut codes, codes => codes.iter_mut().for_each(|code| *code = rank[*code as usize] as _));
        let alphabet: Vec<String> = sorted.into_iter().map(|(symbol, _)| symbol.to_owned()).collect();
        Column::symbols(name, Symbols::new(alphabet, codes))
    }
}
