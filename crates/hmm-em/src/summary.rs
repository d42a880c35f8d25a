//! What training needs to know about a corpus whatever the parameters.

use hmm_core::{Error, Model, Packed, Result};
use serde::{Deserialize, Serialize};

use crate::spread::Spread;

/// The size of a corpus and the scales of its columns. Those of its parts merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    sequences: usize,
    observations: usize,
    sample_size: f64,
    largest_weight: f64,
    fully_labelled: bool,
    /// One for each of the model's columns, with none for symbols.
    spreads: Vec<Option<Spread>>,
}

impl Summary {
    pub(crate) fn of(packed: &Packed) -> Result<Self> {
        let corpus = packed.corpus();
        let weighted = if corpus.is_weighted() { corpus.sequences() } else { 1 };
        Ok(Self {
            sequences: corpus.sequences(),
            observations: corpus.observations(),
            sample_size: corpus.sample_size(),
            largest_weight: corpus.weights().take(weighted).fold(0.0, f64::max),
            fully_labelled: packed.is_fully_labelled(),
            spreads: packed.columns().map(|column| Spread::of(column, corpus)).collect::<Result<_>>()?,
        })
    }

    /// Takes in other sequences. The scales become averages, which only floors and step lengths depend on.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_width(other.spreads.len())?;
        self.sequences = self.sequences.saturating_add(other.sequences);
        self.observations = self.observations.saturating_add(other.observations);
        self.sample_size += other.sample_size;
        self.largest_weight = self.largest_weight.max(other.largest_weight);
        self.fully_labelled &= other.fully_labelled;
        self.spreads.iter_mut().flatten().zip(other.spreads.iter().flatten()).for_each(|(own, more)| own.merge(more));
        Ok(())
    }

    /// The merged summary with exactly the scales of the corpus in one piece, given the
    /// [`samples`](crate::Shard::samples) of all its shards, joined column by column.
    pub fn with_samples(mut self, samples: Vec<Vec<f64>>) -> Result<Self> {
        self.check_width(samples.len())?;
        for (spread, sample) in self.spreads.iter_mut().zip(samples) {
            if let Some(spread) = spread {
                spread.measure(sample, self.observations);
            }
        }
        Ok(self)
    }

    fn check_width(&self, columns: usize) -> Result<()> {
        if columns != self.spreads.len() {
            return Err(Error::Settings(format!("the summary has {} column(s), not {columns}", self.spreads.len())));
        }
        Ok(())
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.sequences
    }

    /// The number of observations.
    pub fn observations(&self) -> usize {
        self.observations
    }

    /// The number of observations, each counted by its sequence's weight.
    pub fn sample_size(&self) -> f64 {
        self.sample_size
    }

    /// A part of a corpus may weigh nothing, but the whole may not.
    pub(crate) fn check_weight(&self) -> Result<()> {
        match self.largest_weight {
            1e-12.. => Ok(()),
            largest => Err(Error::Corpus(format!("the largest weight is {largest:e}, but must be at least 1e-12"))),
        }
    }

    pub(crate) fn is_fully_labelled(&self) -> bool {
        self.fully_labelled
    }

    /// Weights that are all below 1 are shares rather than repeats, and this factor brings their mean to 1.
    pub(crate) fn replication(&self) -> f64 {
        if self.largest_weight < 1.0 { self.observations as f64 / self.sample_size } else { 1.0 }
    }

    /// For each factor, the scale of each of its columns.
    pub(crate) fn scales(&self, model: &Model) -> Result<Vec<Vec<f64>>> {
        let widths = || model.factors().iter().map(|factor| factor.schema().columns.len());
        self.check_width(widths().sum())?;
        let mut scales = self.spreads.iter().map(|spread| spread.as_ref().map_or(Ok(1.0), Spread::scale));
        widths().map(|width| scales.by_ref().take(width).collect()).collect()
    }
}
