//! The M-step: the parameters that maximise Q, given the expected statistics.

use hmm_core::emission::{Collapse, Estimator, Update, possible};
use hmm_core::{Column, Corpus, Error, Model, Packed, Parameter, Result};

use crate::{Expectations, Settings, Summary, prior, stationary};

/// What the M-step needs besides statistics: priors, the stationarity constraint, and the columns' scales.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    /// For each factor, the spread of each of its columns.
    pub scales: Vec<Vec<f64>>,
    /// Likewise the step to which each column was rounded, or 0. Empty if rounding sets no floors.
    pub resolutions: Vec<Vec<f64>>,
    pub estimator: Estimator,
    pub stationary: bool,
}

impl Rules {
    /// The rules for training `model` on the corpus with this summary.
    pub fn new(model: &Model, summary: &Summary, settings: &Settings) -> Result<Self> {
        summary.check_weight()?;
        Ok(Self {
            scales: summary.scales(model)?,
            resolutions: Vec::new(),
            estimator: Estimator {
                pseudocount: settings.pseudocount,
                shared: false,
                reaches_optional: false,
                priors: settings.priors.clone(),
                counting: summary.is_fully_labelled(),
            },
            stationary: settings.stationary,
        })
    }

    /// The rules with the weight of one observation for each distribution. A family's own mass at zero is among them if
    /// `corpus` has zeros for it.
    pub fn with_smoothing(mut self, summary: &Summary, model: &Model, corpus: &Corpus) -> Self {
        let has_zeros = |name: &String| {
            let facts = corpus.column(name).ok().and_then(Column::facts);
            facts.is_some_and(|facts| facts.min == 0.0)
        };
        let with_masses =
            model.factors().iter().filter(|factor| factor.parameters().iter().any(|own| own.shape.optional));
        self.estimator.reaches_optional = with_masses.flat_map(|factor| &factor.schema().columns).any(has_zeros);
        self.estimator.pseudocount = summary.replication().recip();
        self.estimator.shared = true;
        self
    }

    /// The rules with a floor under the spread of each rounded column.
    pub fn with_rounding(mut self, packed: &Packed) -> Self {
        let mut resolutions = packed.columns().map(|column| column.resolution().unwrap_or(0.0));
        self.resolutions = self.scales.iter().map(|scales| resolutions.by_ref().take(scales.len()).collect()).collect();
        self
    }

    /// The resolutions of a factor's columns, or none.
    pub fn resolutions(&self, factor: usize) -> &[f64] {
        self.resolutions.get(factor).map_or(&[], Vec::as_slice)
    }

    /// The next model, from the statistics of `model`, and each collapse with the index of its factor. Entries that
    /// the model holds fixed stay as they are. `occupancy` is that of the statistics.
    pub fn update(
        &self,
        model: &Model,
        statistics: &Expectations,
        occupancy: &[f64],
    ) -> Result<(Model, Vec<(usize, Collapse)>)> {
        let mut parameters = if self.stationary {
            stationary::maximise(self, model.chain(), statistics)
        } else {
            self.maximise_chain(model.chain(), statistics.starts(), statistics.transitions())
        };
        let mut collapses = Vec::new();
        for (index, factor) in model.factors().iter().enumerate() {
            let mut update = Update::new(factor.parameters(), &self.scales[index], &self.estimator)
                .with_occupancy(occupancy)
                .with_resolutions(self.resolutions(index));
            factor.emission().maximise(statistics.emission(index), &mut update);
            let (updated, collapsed) = update.finish();
            parameters.extend(updated);
            collapses.extend(collapsed.into_iter().map(|collapse| (index, collapse)));
        }
        Ok((model.with_parameters(parameters)?, collapses))
    }

    /// startᵢ ∝ expected starts in i, and transitionᵢⱼ ∝ expected transitions from i to j.
    pub fn maximise_chain(&self, chain: &[Parameter], starts: &[f64], transitions: &[f64]) -> Vec<Parameter> {
        let mut update = Update::new(chain, &[], &self.estimator);
        update.set_distributions(0, |_, state| possible(starts[state]));
        update.set_distributions(1, |from, to| possible(transitions[from * starts.len() + to]));
        update.finish().0
    }

    /// What priors add to the log-likelihood to make the objective that updates never lower.
    pub fn log_prior(&self, model: &Model) -> f64 {
        prior::log_density(&self.estimator, model, &self.scales)
    }

    /// ln(scale / floor), for a standard deviation: what an observation gains when its state collapses onto it.
    pub fn collapse_gain(&self, factor: usize, column: usize) -> f64 {
        /// At a floor of a millionth of the scale.
        const UNROUNDED: f64 = 13.8;
        const LEAST: f64 = 1.0;
        match self.resolutions(factor).get(column) {
            Some(&resolution) if resolution > 0.0 => {
                (2.0 * self.scales[factor][column] / resolution).ln().clamp(LEAST, UNROUNDED)
            }
            _ => UNROUNDED,
        }
    }

    /// The model with the stationary start distribution, if the rules ask for it.
    pub fn conform(&self, model: Model) -> Result<Model> {
        if !self.stationary {
            return Ok(model);
        }
        let unreachable =
            || Error::Settings("a stationary start needs a chain in which every state can reach every other".into());
        model.with_start(model.stationary().ok_or_else(unreachable)?)
    }
}
