//! Assigns the rows of successive blocks to sequences.

use std::ops::Range;

use super::block::Block;
use super::strings::Dictionary;

/// Consecutive rows of a block that belong to one sequence.
pub struct Stretch<'a> {
    pub rows: Range<usize>,
    /// Sequences are numbered in order of first appearance.
    pub sequence: usize,
    /// Empty if the sequence has no name.
    pub name: &'a str,
    /// The step of the first row.
    pub step: usize,
}

/// A sequence that can still grow.
#[derive(Clone, Copy, Default)]
struct Open {
    /// Given with the first row.
    sequence: Option<usize>,
    length: usize,
}

/// Remembers only the current sequence and those that an id can resume.
pub struct Sequencer {
    ids: Dictionary,
    /// By the code of the id; entry 0 is the latest sequence without one.
    open: Vec<Open>,
    current: usize,
    name: String,
    count: usize,
    /// How many named sequences turned out to have no rows.
    pub empty: usize,
}

impl Default for Sequencer {
    fn default() -> Self {
        let (ids, current, name, count, empty) = Default::default();
        Self { ids, open: vec![Open::default()], current, name, count, empty }
    }
}

impl Sequencer {
    /// Goes on to a new sequence or, if `resumes`, to the one with this name.
    pub fn switch(&mut self, name: &str, resumes: bool) {
        self.empty += usize::from(self.open[self.current].length == 0 && !self.name.is_empty());
        name.clone_into(&mut self.name);
        self.open[0] = Open::default();
        self.current = if resumes { self.ids.code(name) as usize } else { 0 };
        self.open.resize(self.ids.strings().len() + 1, Open::default());
    }

    /// Roughly the memory that the ids take.
    pub fn bytes(&self) -> usize {
        self.ids.strings().bytes() + 64 * self.ids.strings().len()
    }

    /// Tells `each` the ids so far with their sequences, and forgets them. An id that comes again, other than the
    /// current one, then starts a new sequence.
    pub fn forget<E>(&mut self, mut each: impl FnMut(&str, usize) -> Result<(), E>) -> Result<(), E> {
        let (ids, current) = (std::mem::take(&mut self.ids), self.open[self.current]);
        for (id, open) in ids.strings().iter().zip(&self.open[1..]) {
            open.sequence.map_or(Ok(()), |sequence| each(id, sequence))?;
        }
        self.current = if self.current > 0 { self.ids.code(&self.name) as usize } else { 0 };
        self.open = vec![current; self.current + 1];
        Ok(())
    }

    pub fn assign<E>(&mut self, block: &Block, mut each: impl FnMut(Stretch) -> Result<(), E>) -> Result<(), E> {
        let mut from = 0;
        for index in 0..=block.starts.len() {
            let start = block.starts.get(index);
            let rows = from..start.map_or(block.rows, |start| start.row);
            from = rows.end;
            if !rows.is_empty() {
                let open = &mut self.open[self.current];
                let (sequence, step) = (*open.sequence.get_or_insert(self.count), open.length);
                self.count = self.count.max(sequence + 1);
                open.length += rows.len();
                each(Stretch { rows, sequence, name: &self.name, step })?;
            }
            if let Some(start) = start {
                self.switch(block.names.get(index), start.resumes);
            }
        }
        Ok(())
    }
}
