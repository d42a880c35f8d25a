//! The likelihood of each sequence: the forward recursion alone.

use crate::engine::Goal;
use crate::{Corpus, Model, Packed, Packing, Result};

/// Log-likelihoods. An impossible sequence scores −∞.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    /// The sum over sequences, each times its weight.
    pub log_likelihood: f64,
    /// ln P(sequence), for each sequence.
    pub per_sequence: Vec<f64>,
}

impl Scores {
    /// Adds up the log-likelihoods of a corpus's sequences.
    pub fn new(corpus: &Corpus, per_sequence: Vec<f64>) -> Self {
        // Summing in blocks keeps rounding from growing with the number of sequences.
        const BLOCK: usize = 1024;
        let weighted = |(sequence, score): (usize, &f64)| {
            let weight = corpus.weight(sequence);
            if weight > 0.0 { weight * score } else { 0.0 }
        };
        let block_sum = |(block, scores): (usize, &[f64])| (block * BLOCK..).zip(scores).map(weighted).sum::<f64>();
        Self { log_likelihood: per_sequence.chunks(BLOCK).enumerate().map(block_sum).sum(), per_sequence }
    }
}

impl Packed {
    /// The log-likelihood of each sequence under `model`.
    pub fn score(&self, model: &Model) -> Result<Scores> {
        Ok(Scores::new(self.corpus(), self.sweep(model, Goal::Score)?.per_sequence))
    }

    /// The total of [`score`](Self::score) alone, which takes no memory for each sequence.
    pub fn log_likelihood(&self, model: &Model) -> Result<f64> {
        Ok(self.run(model, Goal::Score, false)?.log_likelihood)
    }
}

impl Model {
    /// The log-likelihood of each sequence. A symbol that the model has never seen is an error.
    pub fn score(&self, corpus: &Corpus) -> Result<Scores> {
        Packed::new(self, corpus, Packing::default())?.score(self)
    }
}
