//! Some of the sequences of a corpus.

use std::ops::Range;

use hmm_core::{Corpus, Error, Place, Result};

/// The sequences for which a list of flags says yes. The list is gone over again each time, rather than held.
pub(crate) struct Subset<'a, Flags> {
    whole: &'a Corpus,
    flags: Flags,
}

impl<'a, Flags: Iterator<Item = bool> + Clone> Subset<'a, Flags> {
    pub fn new(whole: &'a Corpus, flags: Flags) -> Self {
        Self { whole, flags }
    }

    /// Each one's number and rows in the whole corpus.
    fn members(&self) -> impl Iterator<Item = (usize, Range<usize>)> + Clone {
        self.whole.spans().enumerate().zip(self.flags.clone()).filter_map(|(member, flag)| flag.then_some(member))
    }

    pub fn corpus(&self) -> Result<Corpus> {
        self.whole.excerpt(self.members().map(|(_, rows)| rows))
    }

    /// An error about them, as one about the whole corpus.
    pub fn in_whole(&self, error: Error) -> Error {
        error.moved(|place| {
            self.members().nth(place.sequence).map_or(place, |(sequence, _)| Place { sequence, ..place })
        })
    }
}
