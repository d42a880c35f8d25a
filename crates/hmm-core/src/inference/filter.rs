//! P(state | the observations so far), which uses no future data.

use crate::emission::NEGLIGIBLE;
use crate::engine::{Filtered, Goal, Output, log_sum};
use crate::store::Part;
use crate::{Corpus, Error, Model, Packed, Packing, Place, Posteriors, Result, Scores, Unseen, hints};

impl Packed {
    /// The filtered probabilities at every step. Fails if a sequence is impossible.
    pub fn filter(&self, model: &Model) -> Result<Posteriors> {
        self.filter_steps(model, Filtered::Probabilities)
    }

    pub(super) fn filter_steps(&self, model: &Model, form: Filtered) -> Result<Posteriors> {
        let states = model.states();
        let mut probabilities = hints::zeros(self.corpus().observations() * states);
        let scores = Scores::new(self.corpus(), self.filter_into(model, form, &mut probabilities)?);
        Ok(Posteriors { probabilities, states, scores })
    }

    pub(super) fn filter_into<'a>(
        &self,
        model: &Model,
        form: Filtered,
        out: impl Into<Part<'a, f64>>,
    ) -> Result<Vec<f64>> {
        let output = Output::new(self, out, model.states());
        Ok(output.filled(|output| self.sweep(model, Goal::Filter(output, form)))?.per_sequence)
    }

    /// The filtered probabilities at the last step of each sequence, from which to [forecast](Model::forecast).
    pub fn final_states(&self, model: &Model) -> Result<Vec<Vec<f64>>> {
        let mut of_pieces = vec![0.0; self.pieces().count() * model.states()];
        self.sweep(model, Goal::Filter(&Output::per_piece(self, &mut of_pieces, model.states()), Filtered::Last))?;
        let mut finals = vec![Vec::new(); self.corpus().sequences()];
        self.pieces()
            .zip(of_pieces.chunks_exact(model.states()))
            .for_each(|(sequence, last)| finals[sequence] = last.to_vec());
        Ok(finals)
    }
}

impl Model {
    /// The filtered probabilities. Symbols that the model has never seen count as missing.
    pub fn filter(&self, corpus: &Corpus) -> Result<Posteriors> {
        Packed::new(self, corpus, Packing { unseen: Unseen::Missing, ..Packing::default() })?.filter(self)
    }
}

/// What is known of one sequence's present state, for data that arrives a step at a time.
///
/// A lone step fills no vector lanes, so this is plain arithmetic. In return, each answer depends on the observations
/// so far and on nothing else, to the last bit.
#[derive(Clone, Debug, Default)]
pub struct Belief {
    logs: Vec<f64>,
    probabilities: Vec<f64>,
    predicted: Vec<f64>,
    steps: usize,
}

impl Belief {
    /// Takes in one row of [`Model::evidence`], and returns the filtered probabilities.
    /// Fails, naming sequence 0, if the observation is impossible.
    pub fn update(&mut self, model: &Model, evidence: &[f64]) -> Result<&[f64]> {
        let (states, transitions) = (model.states(), model.transitions());
        self.predicted.clear();
        if self.steps == 0 {
            self.predicted.extend(model.start().iter().map(|probability| probability.ln()));
        } else {
            self.predicted.resize(states, 0.0);
            for (row, mass) in
                transitions.chunks_exact(states).zip(&self.probabilities).filter(|(_, mass)| **mass > 0.0)
            {
                self.predicted.iter_mut().zip(row).for_each(|(sum, probability)| *sum += mass * probability);
            }
            for (to, mass) in self.predicted.iter_mut().enumerate() {
                // A small sum may be missing terms that only the logarithms still hold.
                let sources = (0..states).filter(|from| transitions[from * states + to] > 0.0);
                *mass = if *mass > 1e20 * NEGLIGIBLE {
                    mass.ln()
                } else {
                    log_sum(sources.map(|from| self.logs[from] + transitions[from * states + to].ln()))
                };
            }
        }
        self.predicted.iter_mut().zip(evidence).for_each(|(log, evidence)| *log += evidence);
        let total = log_sum(self.predicted.iter().copied());
        if total == f64::NEG_INFINITY {
            return Err(Error::Impossible(Place { sequence: 0, step: self.steps }));
        }
        self.logs.clear();
        self.logs.extend(self.predicted.iter().map(|log| log - total));
        self.probabilities.clear();
        self.probabilities.extend(self.logs.iter().map(|log| Posteriors::reported(log.exp())));
        self.steps += 1;
        Ok(&self.probabilities)
    }
}
