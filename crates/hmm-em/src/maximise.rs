//! The M-step: the parameters that maximise Q, given the expected statistics.

use hmm_core::emission::{Collapse, Estimator, Update, possible};
use hmm_core::{Column, Domain, Error, Model, Packed, Parameter, Result, Values};

use crate::{Settings, Statistics, stationary};

/// Larger values overflow when squared and summed.
const LARGEST_VALUE: f64 = 1e140;
/// The most values looked at to find a column's scale.
const SCALE_SAMPLE: usize = 4096;

/// What the M-step needs besides statistics: priors, the stationarity constraint, and the columns' scales.
#[derive(Clone, Debug)]
pub struct Rules {
    /// For each factor, the spread of each of its columns.
    pub(crate) scales: Vec<Vec<f64>>,
    pub(crate) estimator: Estimator,
    pub(crate) stationary: bool,
}

impl Rules {
    /// The rules for training `model` on a packed corpus.
    pub fn new(model: &Model, packed: &Packed, settings: &Settings) -> Result<Self> {
        for column in packed.columns() {
            if let Values::Numbers(numbers) = column.values()
                && numbers.facts().max.max(-numbers.facts().min) > LARGEST_VALUE
            {
                let complaint = "is too large to train on (is it a code for a missing value?)";
                packed.corpus().require(column, |x| x.abs() <= LARGEST_VALUE, complaint)?;
            }
        }
        let mut columns = packed.columns();
        let scales = model
            .factors()
            .iter()
            .map(|factor| columns.by_ref().take(factor.schema().columns.len()).map(scale).collect());
        Ok(Self {
            scales: scales.collect::<Result<_>>()?,
            estimator: Estimator {
                pseudocount: settings.pseudocount,
                priors: settings.priors.clone(),
                counting: packed.is_fully_labelled(),
            },
            stationary: settings.stationary,
        })
    }

    /// The next model, from the statistics of `model`. Entries that it holds fixed stay as they are.
    pub fn maximise(&self, model: &Model, statistics: &Statistics) -> Result<Model> {
        statistics.check(model)?;
        Ok(self.update(model, statistics, &statistics.occupancy())?.0)
    }

    /// Also returns each collapse, with the index of its factor. `occupancy` is that of the statistics.
    pub(crate) fn update(
        &self,
        model: &Model,
        statistics: &Statistics,
        occupancy: &[f64],
    ) -> Result<(Model, Vec<(usize, Collapse)>)> {
        let mut parameters = if self.stationary {
            stationary::maximise(self, model.chain(), statistics)
        } else {
            self.maximise_chain(model.chain(), statistics.starts(), statistics.transitions())
        };
        let mut collapses = Vec::new();
        for (index, factor) in model.factors().iter().enumerate() {
            let mut update =
                Update::new(factor.parameters(), &self.scales[index], &self.estimator).with_occupancy(occupancy);
            factor.emission().maximise(statistics.emission(index), &mut update);
            let (updated, collapsed) = update.finish();
            parameters.extend(updated);
            collapses.extend(collapsed.into_iter().map(|collapse| (index, collapse)));
        }
        Ok((model.with_parameters(parameters)?, collapses))
    }

    /// startᵢ ∝ expected starts in i, and transitionᵢⱼ ∝ expected transitions from i to j.
    pub(crate) fn maximise_chain(&self, chain: &[Parameter], starts: &[f64], transitions: &[f64]) -> Vec<Parameter> {
        let mut update = Update::new(chain, &[], &self.estimator);
        update.set_distributions(0, |_, state| possible(starts[state]));
        update.set_distributions(1, |from, to| possible(transitions[from * starts.len() + to]));
        update.finish().0
    }

    /// What the pseudocount adds to the log-likelihood to make the objective that updates never lower.
    pub(crate) fn log_prior(&self, model: &Model) -> f64 {
        let mut sum = 0.0;
        for parameter in
            model.parameters().filter(|parameter| self.estimator.pseudocount > 0.0 && !parameter.shape.optional)
        {
            let free = parameter.values.iter().enumerate().filter(|&(index, _)| !parameter.is_fixed(index));
            sum += match parameter.shape.domain {
                Domain::Distribution => free.map(|(_, p)| p.ln()).sum(),
                Domain::Probability => free.map(|(_, p)| (p * (1.0 - p)).ln()).sum(),
                _ => 0.0,
            };
        }
        self.estimator.pseudocount * sum
    }

    /// The model with the stationary start distribution, if the rules ask for it.
    pub(crate) fn conform(&self, model: Model) -> Result<Model> {
        if !self.stationary {
            return Ok(model);
        }
        let unreachable =
            || Error::Settings("a stationary start needs a chain in which every state can reach every other".into());
        model.with_start(model.stationary().ok_or_else(unreachable)?)
    }
}

/// The upper median of `values`, which it reorders.
pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1)
}

/// The median of a column's nonzero distances from its median. Outliers do not move it, and it stays positive
/// when most values are equal. A constant column has only its size to go by.
fn scale(column: &Column) -> Result<f64> {
    let Values::Numbers(numbers) = column.values() else { return Ok(1.0) };
    let (values, facts) = (numbers.values(), numbers.facts());
    if facts.min > facts.max {
        return Err(Error::Corpus(format!("column {} has no values", column.name())));
    }

    let every = values.len().div_ceil(SCALE_SAMPLE) | 1;
    let mut sample: Vec<_> = values.iter().step_by(every).copied().filter(|x| !x.is_nan()).collect();
    let centre = median(&mut sample).unwrap_or(facts.min);
    let mut distances: Vec<_> = sample.iter().map(|x| (x - centre).abs()).filter(|&distance| distance > 0.0).collect();
    let fallbacks = [facts.max - facts.min, facts.max.abs()];
    let scale = median(&mut distances).or(fallbacks.into_iter().find(|&size| size > 0.0)).unwrap_or(1.0);
    if scale < 1.0 / LARGEST_VALUE {
        return Err(Error::Corpus(format!(
            "column {} varies by only {scale:e}, too little to train on",
            column.name()
        )));
    }
    Ok(scale)
}
