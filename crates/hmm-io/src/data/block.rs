//! Parsed rows: what every format produces, and what a corpus is put together from.

use hmm_core::Codes;

use super::error::Fault;
use super::strings::{Dictionary, Strings};
use super::time::{LastDay, Moment};

/// Consecutive observations of one file. It refers to nothing outside itself.
#[derive(Default)]
pub struct Block {
    pub rows: usize,
    /// The observed columns, then any labels, weights and classes.
    pub columns: Vec<Cells>,
    /// Each row's time, if the file has any.
    pub times: Vec<Moment>,
    pub last_day: LastDay,
    /// Each row's start and end, in a genome track.
    pub intervals: Vec<[u64; 2]>,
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

/// A row, and the line that it is on.
pub type Mark = [usize; 2];

/// The line of each row, stored only where it does not follow from the row before.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// Whether a line holds a whole sequence, not one row.
    pub hold_sequences: bool,
    pub marks: Vec<Mark>,
}

impl Lines {
    pub fn new(hold_sequences: bool) -> Self {
        Self { hold_sequences, marks: Vec::new() }
    }

    #[inline]
    pub fn mark(&mut self, row: usize, line: usize) {
        if self.marks.last().is_none_or(|&mark| follow(mark, row, self.hold_sequences) != line) {
            self.marks.push([row, line]);
        }
    }

    /// The last mark up to this row.
    pub fn find(&self, row: usize) -> Option<Mark> {
        self.marks[..self.marks.partition_point(|mark| mark[0] <= row)].last().copied()
    }
}

/// The line of a row that comes after a mark and before the next.
#[inline]
pub fn follow([marked_row, line]: Mark, row: usize, lines_hold_sequences: bool) -> usize {
    if lines_hold_sequences { line } else { line + (row - marked_row) }
}

/// A block's share of a column.
pub enum Cells {
    /// The values, and how many of the missing ones were placeholders.
    Numbers(Vec<f64>, usize),
    Symbols(Dictionary, Codes),
}
