//! What can go wrong, and where.

use std::fmt;

/// The result of a fallible operation on a corpus or a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One observation of a corpus. Both numbers count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Index of the sequence.
    pub sequence: usize,
    /// Position within the sequence.
    pub step: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sequence {}, step {}", self.sequence, self.step)
    }
}

/// Why a corpus, a model or the pair of them was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The corpus as a whole is unusable.
    #[error("{0}")]
    Corpus(String),
    /// The model's parameters are invalid.
    #[error("{0}")]
    Model(String),
    /// The settings contradict each other or name something unknown.
    #[error("{0}")]
    Settings(String),
    /// A value that its column's family cannot describe.
    #[error("{place}, column {column}: {cause}")]
    Value {
        /// The observation.
        place: Place,
        /// The column's name.
        column: String,
        /// The value and what is wrong with it.
        cause: String,
    },
    /// A symbol outside the model's alphabet.
    #[error("{place}, column {column}: the model has never seen the symbol {symbol:?}")]
    UnseenSymbol {
        /// The symbol's first occurrence.
        place: Place,
        /// The column's name.
        column: String,
        /// The symbol.
        symbol: String,
    },
    /// A 0 under a family of positive amounts that was fitted to data without any.
    #[error("{place}, column {column}: the model has never seen a 0, and gives it no probability")]
    UnseenZero {
        /// The first 0.
        place: Place,
        /// The column's name.
        column: String,
    },
    /// No path of states can produce the sequence up to this step.
    #[error("{0}: the sequence is impossible under the model (its probability is 0 from this step on)")]
    Impossible(Place),
    /// A size is past its entry in [`limits`](crate::limits).
    #[error("{found} {what} is more than the limit of {limit}")]
    Limit {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there may be.
        limit: usize,
    },
    /// The [memory budget](crate::memory) is too small for work that cannot go to disk.
    #[error("{what} takes {} MiB or more, but the memory budget leaves {} MiB for it; --memory {}M makes room for that", needed.div_ceil(1 << 20), free >> 20, crate::memory::ample_mebibytes(*needed))]
    Memory {
        /// The work.
        what: &'static str,
        /// The bytes that it takes.
        needed: usize,
        /// The bytes that there are.
        free: usize,
    },
    /// What holds the corpus or does the work has failed, such as a disk or a cluster.
    #[error("{0}")]
    Fault(String),
    /// The work was asked to stop before it had any result.
    #[error("training had no model yet, so there is no result")]
    Interrupted,
}

impl Error {
    /// Whether the machinery failed, so that trying another model would not help.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::Memory { .. })
    }

    /// The error with its place, if it has one, translated from a part of a corpus to the whole.
    #[must_use]
    pub fn moved(mut self, translate: impl FnOnce(Place) -> Place) -> Self {
        if let Self::Value { place, .. }
        | Self::UnseenSymbol { place, .. }
        | Self::UnseenZero { place, .. }
        | Self::Impossible(place) = &mut self
        {
            *place = translate(*place);
        }
        self
    }
}
