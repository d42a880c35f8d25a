//! The record of what a model's start distribution was estimated from.

use hmm_core::markov::StartEvidence;
use hmm_core::{Fingerprint, Model, Result};
use serde::{Deserialize, Serialize};

use super::{Provenance, invalid};

/// A [`StartEvidence`] as files hold it. Hashes are in hexadecimal, since many readers of JSON round large numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FittedStart {
    /// The number of training sequences, each counted as often as its weight repeats it.
    pub weight: f64,
    /// Each state's share of the training steps.
    pub shares: Vec<f64>,
    /// The states whose start probability was not estimated.
    pub held: Vec<usize>,
    /// Whether a pseudocount or a prior smoothed the estimate.
    pub smoothed: bool,
    /// The number of training steps, holes included.
    pub steps: u64,
    /// The digest of the training sequences, if it was taken.
    pub digest: Option<String>,
    /// The digest of the parameters as they were fitted. Any others are hand-written.
    pub parameters: String,
}

impl Provenance {
    /// This provenance for `model`, whose start distribution was just estimated.
    #[must_use]
    pub fn with_start(self, model: &Model, evidence: &StartEvidence) -> Self {
        let StartEvidence { weight, shares, held, smoothed, corpus } = evidence;
        if !held.contains(&false) {
            return self.hand_written();
        }
        let record = FittedStart {
            weight: *weight,
            shares: shares.clone(),
            held: (0..held.len()).filter(|&state| held[state]).collect(),
            smoothed: *smoothed,
            steps: corpus.steps,
            digest: corpus.digest.map(hexadecimal),
            parameters: hexadecimal(model.parameter_digest()),
        };
        Self { sequences: Some(corpus.sequences), fitted_start: Some(record), ..self }
    }

    /// This provenance with the fingerprint of a training corpus that the trainer did not have at hand.
    #[must_use]
    pub fn with_digest(mut self, corpus: Fingerprint) -> Self {
        if let Some(record) = &mut self.fitted_start {
            record.digest = corpus.digest.map(hexadecimal);
        }
        self
    }

    /// This provenance for a model whose start distribution was not estimated, and is always used as it is.
    #[must_use]
    pub fn hand_written(self) -> Self {
        Self { sequences: None, fitted_start: None, ..self }
    }

    /// Validates the record of the start. It is dropped if the parameters have been edited since.
    pub(super) fn checked(self, model: &Model) -> Result<Self> {
        let Some(record) = &self.fitted_start else { return Ok(self) };
        if record.parameters != hexadecimal(model.parameter_digest()) {
            return Ok(self.hand_written());
        }
        if self.sequences.and_then(|sequences| record.evidence(model, sequences)).is_none() {
            return Err(invalid("\"data\": \"fitted_start\" does not suit the model; remove it, and \"sequences\""));
        }
        Ok(self)
    }
}

impl FittedStart {
    /// What it records of a fit to so many sequences, unless that makes no sense for `model`.
    pub(super) fn evidence(&self, model: &Model, sequences: u64) -> Option<StartEvidence> {
        let is_share = |share: &f64| (0.0..=1.0).contains(share);
        let has_shares = self.shares.len() == model.states() && self.shares.iter().all(is_share);
        if !has_shares || !(1.0..f64::INFINITY).contains(&self.weight) {
            return None;
        }
        let mut held = vec![false; model.states()];
        for &state in &self.held {
            *held.get_mut(state)? = true;
        }
        let digest = self.digest.as_deref().map(|digits| u64::from_str_radix(digits, 16)).transpose().ok()?;
        Some(StartEvidence {
            weight: self.weight,
            shares: self.shares.clone(),
            held,
            smoothed: self.smoothed,
            corpus: Fingerprint { sequences, steps: self.steps, digest },
        })
    }
}

fn hexadecimal(hash: u64) -> String {
    format!("{hash:016x}")
}
