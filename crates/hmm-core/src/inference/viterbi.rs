//! The likeliest path of states through each sequence.

use crate::engine::{Goal, Output};
use crate::store::Part;
use crate::{Corpus, Model, Packed, Packing, Result, Unseen};

/// The Viterbi path of each sequence.
#[derive(Clone, Debug)]
pub struct Paths {
    /// The state at each row of the corpus.
    pub states: Vec<u16>,
    /// ln P(sequence, its path), for each sequence.
    pub log_probabilities: Vec<f64>,
    corpus: Corpus,
}

impl Paths {
    /// The path through one sequence.
    pub fn of(&self, sequence: usize) -> &[u16] {
        &self.states[self.corpus.rows(sequence)]
    }

    /// Each sequence's path.
    pub fn iter(&self) -> impl Iterator<Item = &[u16]> {
        (0..self.corpus.sequences()).map(|sequence| self.of(sequence))
    }
}

impl Packed {
    /// The likeliest paths under `model`. Fails if a sequence is impossible.
    pub fn viterbi(&self, model: &Model) -> Result<Paths> {
        let mut states = crate::hints::zeros(self.corpus().observations());
        let log_probabilities = self.trace_into(model, &mut states)?;
        Ok(Paths { states, log_probabilities, corpus: self.corpus().clone() })
    }

    pub(super) fn trace_into<'a>(&self, model: &Model, states: impl Into<Part<'a, u16>>) -> Result<Vec<f64>> {
        Ok(Output::new(self, states, 1).filled(|output| self.sweep(model, Goal::Trace(output)))?.per_sequence)
    }

    /// The weighted sum of ln P(sequence, its likeliest path), without keeping the paths.
    pub fn viterbi_log_probability(&self, model: &Model) -> Result<f64> {
        Ok(self.run(model, Goal::Trace(&Output::default()), false)?.log_likelihood)
    }
}

impl Model {
    /// The likeliest paths. Symbols that the model has never seen count as missing.
    pub fn viterbi(&self, corpus: &Corpus) -> Result<Paths> {
        Packed::new(self, corpus, Packing { unseen: Unseen::Missing, ..Packing::default() })?.viterbi(self)
    }
}
