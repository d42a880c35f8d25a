//! What a fitted start distribution rests on, which decides where other sequences start.

use hmm_core::markov::StartEvidence;
use hmm_core::{Fingerprint, Model, Result};

use crate::climb::{Point, Problem};
use crate::maximise::Rules;
use crate::{Settings, Statistics, Summary, template};

impl Problem<'_> {
    /// The evidence for the start of `model`, whose state `k` is the state `order[k]` of `point`.
    pub fn start_evidence(
        &self,
        summary: &Summary,
        point: &Point,
        model: &Model,
        order: &[usize],
    ) -> Result<StartEvidence> {
        let is_updated = self.settings.max_iterations > 0;
        let is_held = |&state: &usize| !is_updated || self.template.chain()[0].is_fixed(state);
        let held = order.iter().map(is_held).collect();
        let occupancy: Vec<f64> = order.iter().map(|&state| point.occupancy[state]).collect();
        if self.remote.is_some() {
            // Each sequence has one step more than it has transitions.
            let weight = occupancy.iter().sum::<f64>() - point.departures.iter().sum::<f64>();
            return Ok(evidence(summary, self.rules, weight, &occupancy, held));
        }
        let corpus = self.packed.corpus();
        let mut evidence = evidence(summary, self.rules, corpus.weights().sum(), &occupancy, held);
        // The digest is only ever consulted if some entry is in doubt.
        if model.start().iter().any(|&probability| evidence.doubts(probability)) {
            evidence.corpus = Fingerprint::of(model, corpus)?;
        }
        Ok(evidence)
    }
}

impl Statistics {
    /// The evidence for the start that [`update`](Self::update) gives. Statistics know their corpus only by its size.
    pub fn start_evidence(&self, model: &Model, settings: &Settings) -> Result<StartEvidence> {
        let constrained = template::with_constraints(model, settings)?;
        let held = (0..model.states()).map(|state| constrained.chain()[0].is_fixed(state)).collect();
        let rules = Rules::new(model, &self.summary, settings)?;
        let weight = self.expectations.starts().iter().sum();
        Ok(evidence(&self.summary, &rules, weight, &self.expectations.occupancy(), held))
    }
}

/// `weight` is the sum of the sequences' weights.
fn evidence(summary: &Summary, rules: &Rules, weight: f64, occupancy: &[f64], held: Vec<bool>) -> StartEvidence {
    let steps: f64 = occupancy.iter().sum();
    StartEvidence {
        weight: (weight * summary.replication()).max(1.0),
        shares: occupancy.iter().map(|own| own / steps).collect(),
        held,
        smoothed: smooths_start(rules),
        corpus: Fingerprint {
            sequences: summary.sequences() as u64,
            steps: summary.observations() as u64,
            digest: None,
        },
    }
}

fn smooths_start(rules: &Rules) -> bool {
    let mut priors = rules.estimator.priors.iter().filter(|prior| prior.parameter == "start");
    rules.estimator.pseudocount > 0.0 || priors.any(|prior| prior.sums.iter().any(|&added| added > 0.0))
}
