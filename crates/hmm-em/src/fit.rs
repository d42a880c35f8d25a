//! What training reports, as it goes and at its end.

use std::fmt;

use hmm_core::Model;
use hmm_core::markov::StartEvidence;

use crate::Warning;

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The gain per observation fell below the tolerance.
    Converged,
    /// The cap on updates was reached first.
    MaxIterations,
    /// The observer asked to stop.
    Interrupted,
    /// The next update would have lowered the objective, through rounding or a fault in a family, and was not kept.
    Stalled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::MaxIterations => "max-iterations",
            Self::Interrupted => "interrupted",
            Self::Stalled => "stalled",
        })
    }
}

/// The state of training after an update.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Whether this is one of many brief runs, possibly on a sample, rather than the final one.
    pub searching: bool,
    /// Updates of this run so far.
    pub iteration: usize,
    /// Its log-likelihood now.
    pub log_likelihood: f64,
    /// What this update added to it.
    pub gain: f64,
}

impl Progress {
    /// What an observer is shown when a quarter of a second has passed without an update, so that it can stop long work.
    pub const WAITING: Self = Self { searching: true, iteration: 0, log_likelihood: f64::NAN, gain: f64::NAN };

    /// Whether it tells of an update, rather than being [`WAITING`](Self::WAITING).
    pub fn is_update(&self) -> bool {
        self.iteration > 0
    }
}

/// A trained model and the story of its training.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model.
    pub model: Model,
    /// Its log-likelihood on the training corpus, jointly with the labels if there were any.
    pub log_likelihood: f64,
    /// `trace[k]` is the winning start's log-likelihood after `k` updates on the whole corpus.
    pub trace: Vec<f64>,
    /// Why training ended.
    pub stop: Stop,
    /// How many parameters were free, and within reach of the data.
    pub parameters: usize,
    /// The weight that default [smoothing](crate::Settings::smoothing) gave each distribution, if it did.
    pub smoothing: Option<f64>,
    /// The number of observations, each counted by its sequence's weight. Holes do not count.
    pub sample_size: f64,
    /// What the criteria multiply the weights by: 1, unless all are below 1 and so cannot be numbers of repeats.
    pub replication: f64,
    /// The expected number of observations in each state.
    pub occupancy: Vec<f64>,
    /// What the start distribution was estimated from.
    pub start_evidence: StartEvidence,
    /// How many starts were tried.
    pub starts: usize,
    /// How many of them were seen to reach the best value. The others were lower, or dropped while still climbing.
    pub starts_at_best: usize,
    /// The E-steps of the winning start on the whole corpus, rejected extrapolations included.
    pub e_steps: usize,
    /// Whether a state's spread is held at a floor, be that a collapse or only that of a rounded column.
    pub is_floored: bool,
    /// What the user should know about the result.
    pub warnings: Vec<Warning>,
}

impl Fit {
    /// The number of updates.
    pub fn iterations(&self) -> usize {
        self.trace.len() - 1
    }

    /// Akaike's information criterion. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * self.parameters as f64 - 2.0 * self.replication * self.log_likelihood
    }

    /// The Bayesian information criterion. Lower is better.
    pub fn bic(&self) -> f64 {
        self.parameters as f64 * (self.replication * self.sample_size).ln()
            - 2.0 * self.replication * self.log_likelihood
    }

    /// Whether a state has collapsed onto a point, so that the likelihood says more about the floor than the data.
    pub fn is_degenerate(&self) -> bool {
        self.warnings.iter().any(|warning| matches!(warning, Warning::Collapsed { .. }))
    }
}
