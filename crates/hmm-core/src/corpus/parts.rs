//! Parts of a corpus, as corpora of their own.

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use super::{Column, Corpus};
use crate::{Error, Place, Result, Store};

/// The most sequences in a shard.
const MOST_SEQUENCES: usize = 1 << 16;
/// A shard ends at this many bytes, if it has enough sequences to fill lanes and threads.
const SHARD_BYTES: usize = 4 << 20;
const ENOUGH_SEQUENCES: usize = 1 << 10;

/// Consecutive sequences of a corpus: few enough for a result to be held for each.
#[derive(Clone, Debug)]
pub struct Shard {
    /// The sequences.
    pub corpus: Corpus,
    /// The number of the first of them in the whole corpus.
    pub first_sequence: usize,
    /// The number of its first row there.
    pub first_row: usize,
}

impl Shard {
    /// An error about the shard, as one about the whole corpus.
    pub fn in_whole(&self, error: Error) -> Error {
        error.moved(|place| Place { sequence: self.first_sequence + place.sequence, ..place })
    }
}

impl Corpus {
    /// A corpus of stretches of this one, each within one sequence, with their weights and labels.
    pub fn excerpt(&self, stretches: impl IntoIterator<Item: Borrow<Range<usize>>, IntoIter: Clone>) -> Result<Self> {
        let stretches = stretches.into_iter().map(|stretch| stretch.borrow().clone());
        let mut excerpt = self.recut(stretches.clone(), stretches.clone().map(|stretch| stretch.len()))?;
        if self.is_weighted() {
            let sequences = || self.spans().zip(self.weights()).peekable();
            let mut onward = sequences();
            let weight = |stretch: Range<usize>| {
                if onward.peek().is_some_and(|(rows, _)| rows.start > stretch.start) {
                    onward = sequences();
                }
                while onward.next_if(|(rows, _)| rows.end <= stretch.start).is_some() {}
                onward.peek().map_or(1.0, |(_, weight)| *weight)
            };
            excerpt.weights = Some(Arc::new(Store::collect(stretches.map(weight))?));
        }
        Ok(excerpt)
    }

    /// Stretches of the rows, with their labels, joined and then cut into sequences of the given lengths.
    pub fn recut(
        &self,
        stretches: impl Iterator<Item = Range<usize>> + Clone,
        lengths: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let rows = stretches.clone().map(|stretch| stretch.len()).sum();
        let gather = |column: &Column| column.gather(stretches.clone(), rows);
        let part = Self::new(self.columns.iter().map(gather).collect::<Result<_>>()?, lengths)?;
        let labels = self.labels.as_ref().map(gather).transpose()?;
        let holes = self.holes.as_ref().map(|holes| holes.gather(stretches.clone(), rows)).transpose()?;
        Ok(Self { labels, holes: holes.map(Arc::new), ..part })
    }

    /// The same corpus with its columns and lengths in memory, whatever the budget, for work that jumps about in it.
    #[must_use]
    pub fn loaded(self) -> Self {
        let offsets = Arc::new(self.offsets.read(0..self.offsets.len()).into_owned().into());
        Self { columns: self.columns.into_iter().map(Column::loaded).collect(), offsets, ..self }
    }

    /// The corpus in shards, for a pass whose results are used as they come. Where they end depends on the data alone.
    pub fn shards(&self) -> impl Iterator<Item = Result<Shard>> {
        let most_rows = SHARD_BYTES / self.bytes().div_ceil(self.observations());
        let mut first = 0;
        std::iter::from_fn(move || {
            let first_row = self.offsets.get(first);
            let full = self.offsets.partition_point(|offset| offset < first_row + most_rows);
            let end = full.clamp(first + ENOUGH_SEQUENCES, first + MOST_SEQUENCES).min(self.sequences());
            let sequences = std::mem::replace(&mut first, end)..end;
            (!sequences.is_empty()).then(|| self.shard(sequences, first_row))
        })
    }

    fn shard(&self, sequences: Range<usize>, first_row: usize) -> Result<Shard> {
        let (first_sequence, rows) = (sequences.start, first_row..self.offsets.get(sequences.end));
        if sequences.len() == self.sequences() {
            return Ok(Shard { corpus: self.clone(), first_sequence, first_row });
        }
        let lengths = self.spans_of(sequences.clone()).map(|rows| rows.len());
        let part = self.recut(std::iter::once(rows), lengths)?;
        let weights = self.weights.as_ref().map(|weights| Arc::new(weights.read(sequences).into_owned().into()));
        Ok(Shard { corpus: Self { weights, ..part }, first_sequence, first_row })
    }
}
