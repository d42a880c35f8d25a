//! P(state at each step | the whole sequence).

use crate::emission::NEGLIGIBLE;
use crate::engine::{Goal, Output};
use crate::store::Part;
use crate::{Collector, Corpus, Model, Packed, Packing, Result, Scores, Smoothed, Unseen};

/// A distribution over states for each observation.
#[derive(Clone, Debug)]
pub struct Posteriors {
    /// The probability of `state` at `row` of the corpus, at `row * states + state`.
    pub probabilities: Vec<f64>,
    /// The number of states.
    pub states: usize,
    /// The log-likelihoods, found on the way.
    pub scores: Scores,
}

impl Posteriors {
    /// A computed probability without rounding above 1, and as 0 where it may be nothing but the engine's floor.
    #[inline(always)]
    pub(crate) fn reported(probability: f64) -> f64 {
        let capped = if probability < 1.0 { probability } else { 1.0 };
        f64::from_bits(capped.to_bits() * u64::from(probability >= NEGLIGIBLE))
    }
    /// The distribution at one row of the corpus.
    pub fn at(&self, row: usize) -> &[f64] {
        &self.probabilities[row * self.states..][..self.states]
    }
}

impl Collector for Output<'_, f64> {
    fn size(&self) -> usize {
        0
    }

    fn collect(&self, chunk: &mut Smoothed, _: &mut [f64]) {
        self.write_tile(chunk.index, chunk.steps.clone(), chunk.posteriors(), Posteriors::reported);
    }
}

impl Packed {
    /// The posteriors under `model`. Fails if a sequence is impossible.
    pub fn posteriors(&self, model: &Model) -> Result<Posteriors> {
        let states = model.states();
        let mut probabilities = crate::hints::zeros(self.corpus().observations() * states);
        let scores = Scores::new(self.corpus(), self.smooth_into(model, &mut probabilities)?);
        Ok(Posteriors { probabilities, states, scores })
    }

    pub(super) fn smooth_into<'a>(&self, model: &Model, out: impl Into<Part<'a, f64>>) -> Result<Vec<f64>> {
        Ok(Output::new(self, out, model.states())
            .filled(|output| self.sweep(model, Goal::Smooth(output)))?
            .per_sequence)
    }
}

impl Model {
    /// The posteriors. Symbols that the model has never seen count as missing.
    pub fn posteriors(&self, corpus: &Corpus) -> Result<Posteriors> {
        Packed::new(self, corpus, Packing { unseen: Unseen::Missing, ..Packing::default() })?.posteriors(self)
    }
}
