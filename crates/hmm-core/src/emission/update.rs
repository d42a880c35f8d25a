//! The M-step's side of a family: new values go through here, so that constraints and priors hold for all.

use serde::{Deserialize, Serialize};

use crate::{Domain, Parameter, bulk};

/// An expected count below this is no evidence, so its parameters stay as they are.
/// The E-step's own error in a count is smaller still: see `docs/algorithm.md`.
pub const NEGLIGIBLE: f64 = 1e-60;

/// In counting, anything below this is the residue of the E-step's floor under an event that never happened.
const RESIDUE: f64 = 1e-120;

/// With hidden states, EM shrinks a probability for ever but never to 0, which would make ordinary new data
/// impossible. So it stops here, well before it could underflow.
const LEAST_PROBABILITY: f64 = 1e-100;

/// Below this share of the resolution, a standard deviation means that nine in ten values are the same.
const ON_ONE_VALUE: f64 = 0.3;

/// What an M-step goes by, besides its statistics.
#[derive(Clone, Debug, Default)]
pub struct Estimator {
    /// Added to the count of every outcome of a discrete distribution.
    pub pseudocount: f64,
    /// Whether the pseudocount is instead the weight of a whole distribution, which its possible outcomes share.
    /// Zeros then stay zeros, and rates are smoothed too.
    pub shared: bool,
    /// Whether it also reaches the masses at zero that a model has only if its data has zeros.
    pub reaches_optional: bool,
    /// Priors on single parameters.
    pub priors: Vec<Prior>,
    /// Whether every step's state is known, so that what never happened gets probability exactly 0.
    pub counting: bool,
}

impl Estimator {
    /// The prior on a parameter, if it has one.
    pub fn prior_on(&self, parameter: &Parameter) -> Option<&Prior> {
        self.priors.iter().find(|prior| prior.parameter == parameter.shape.name)
    }

    /// The count added to each outcome in one row of a distribution.
    pub fn pseudocount_in(&self, parameter: &Parameter, row: usize) -> f64 {
        if !self.shared {
            return self.pseudocount;
        }
        let length = parameter.shape.row_length();
        let outcomes = (row * length..(row + 1) * length).filter(|&index| is_open(parameter, index)).count();
        self.pseudocount / outcomes.max(1) as f64
    }

    /// What priors and the pseudocount add to the numerator and the denominator of an entry's estimate, but for the
    /// pseudocount of a distribution. `scales` are those of the columns.
    pub fn imagined(&self, parameter: &Parameter, index: usize, scales: &[f64]) -> (f64, f64) {
        let (sum, count) = self.prior_on(parameter).map_or((0.0, 0.0), |prior| prior.at(index));
        let value = parameter.values[index];
        let weight = self.pseudocount;
        match parameter.shape.domain {
            _ if parameter.shape.optional && !self.reaches_optional => (sum, count),
            Domain::Probability if !self.shared => (sum + weight, count + 2.0 * weight),
            Domain::Probability if 0.0 < value && value < 1.0 => (sum + weight / 2.0, count + weight),
            // Half an event, in the time that it takes at a rate of the column's scale. That keeps a rate off 0 and
            // hardly moves a large one.
            Domain::NonNegative if self.shared && value > 0.0 && matches!(parameter.shape.name, "rates" | "means") => {
                (sum + weight / 2.0, count + weight / 2.0 / scales[index % scales.len()])
            }
            _ => (sum, count),
        }
    }
}

/// Whether an outcome is neither fixed nor impossible.
fn is_open(parameter: &Parameter, index: usize) -> bool {
    parameter.values[index] > 0.0 && !parameter.is_fixed(index)
}

/// A state whose spread in a column has shrunk to the floor, where the likelihood has no maximum. One that concerns
/// no observations is [harmless](Collapse::is_harmless).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Collapse {
    /// The state.
    pub state: usize,
    /// The column's index within its factor.
    pub column: usize,
    /// The expected number of observations concerned, if not all of the state's.
    pub observations: Option<f64>,
}

impl Collapse {
    /// Whether a parameter is merely held at a limit, without its state sitting on one value. A jump could pass that
    /// limit, but the fit is sound.
    pub fn is_harmless(&self) -> bool {
        self.observations == Some(0.0)
    }
}

/// Imagined observations that pull one parameter's estimate: it becomes (sum + `sums`) / (count + `counts`).
/// Both lists have an entry per entry of the parameter, or one entry for all. Distributions use only `sums`.
#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    /// The parameter's name.
    pub parameter: String,
    /// Added to each estimate's numerator.
    pub sums: Vec<f64>,
    /// Added to each estimate's denominator.
    pub counts: Vec<f64>,
}

impl Prior {
    /// What it adds to the numerator and the denominator of one entry.
    pub fn at(&self, index: usize) -> (f64, f64) {
        (entry(&self.sums, index), entry(&self.counts, index))
    }
}

/// The parameters of one factor, or of the chain, while an M-step changes them.
#[derive(Debug)]
pub struct Update<'a> {
    before: &'a [Parameter],
    parameters: Vec<Parameter>,
    scales: &'a [f64],
    resolutions: &'a [f64],
    occupancy: &'a [f64],
    estimator: &'a Estimator,
    collapses: Vec<Collapse>,
}

impl<'a> Update<'a> {
    /// Starts from the current parameters. `scales` has an outlier-resistant, positive spread for each column.
    pub fn new(parameters: &'a [Parameter], scales: &'a [f64], estimator: &'a Estimator) -> Self {
        Self {
            before: parameters,
            parameters: parameters.to_vec(),
            scales,
            resolutions: &[],
            occupancy: &[],
            estimator,
            collapses: Vec::new(),
        }
    }

    /// Adds the expected number of observations in each state, present or missing.
    #[must_use]
    pub fn with_occupancy(self, occupancy: &'a [f64]) -> Self {
        Self { occupancy, ..self }
    }

    /// Adds the step to which each column was rounded, or 0.
    #[must_use]
    pub fn with_resolutions(self, resolutions: &'a [f64]) -> Self {
        Self { resolutions, ..self }
    }

    /// The least standard deviation of a rounded column, and otherwise 0. It is half the resolution, since a narrower
    /// density, times the resolution, could not stand for a probability.
    pub fn least_deviation(&self, column: usize) -> f64 {
        self.resolutions.get(column).map_or(0.0, |resolution| 0.5 * resolution)
    }

    /// Notes the standard deviation that a state would have in a rounded column, were there no floor.
    pub fn note_deviation(&mut self, state: usize, column: usize, deviation: f64) {
        let least = self.least_deviation(column);
        if deviation < ON_ONE_VALUE * 2.0 * least {
            self.collapsed(state, column);
        } else if deviation < least {
            self.at_limit(state, column);
        }
    }

    /// Notes that a parameter is at or past a limit which is no sign of a collapse.
    pub fn at_limit(&mut self, state: usize, column: usize) {
        self.collapses.push(Collapse { state, column, observations: Some(0.0) });
    }

    /// Whether a column is missing so often in one of `states` states that the `present` values say nothing of its
    /// spread. Fitting them would shrink a sound state onto a stray value or two.
    pub fn is_unobserved(&self, state: usize, states: usize, present: f64) -> bool {
        self.occupancy.len() == states && present < (0.1 * self.occupancy[state]).min(2.0)
    }

    /// The new parameters, and the collapses that were noted.
    pub fn finish(mut self) -> (Vec<Parameter>, Vec<Collapse>) {
        self.collapses.sort_by_key(|collapse| (collapse.state, collapse.column));
        self.collapses.dedup();
        (self.parameters, self.collapses)
    }

    /// A parameter as it stands now.
    pub fn parameter(&self, parameter: usize) -> &Parameter {
        &self.parameters[parameter]
    }

    /// The spread of a column's data. Floors are shares of it, so that units do not matter.
    pub fn scale(&self, column: usize) -> f64 {
        self.scales[column]
    }

    /// The count added to every outcome of a discrete distribution. It is 0 if outcomes [share](Estimator::shared)
    /// one, which [`prior`](Self::prior) and [`set_distributions`](Self::set_distributions) see to.
    pub fn pseudocount(&self) -> f64 {
        if self.estimator.shared { 0.0 } else { self.estimator.pseudocount }
    }

    /// What is [imagined](Estimator::imagined) in the numerator and the denominator of an entry's estimate.
    pub fn prior(&self, parameter: usize, index: usize) -> (f64, f64) {
        self.estimator.imagined(&self.before[parameter], index, self.scales)
    }

    /// Notes that a state's spread in a column is at its floor.
    pub fn collapsed(&mut self, state: usize, column: usize) {
        self.collapses.push(Collapse { state, column, observations: None });
    }

    /// The collapses noted so far, for a family that wraps another and numbers its states differently.
    pub fn collapses(&mut self) -> &mut [Collapse] {
        &mut self.collapses
    }

    /// Sets an entry unless it is fixed or `value` is not finite, and returns the value now in force.
    pub fn set(&mut self, parameter: usize, index: usize, value: f64) -> f64 {
        let parameter = &mut self.parameters[parameter];
        if !parameter.is_fixed(index) && value.is_finite() {
            let (old, counting) = (parameter.values[index], self.estimator.counting);
            parameter.values[index] = match parameter.shape.domain {
                Domain::NonNegative | Domain::Probability if value < RESIDUE && (counting || old == 0.0) => 0.0,
                Domain::NonNegative | Domain::Probability if 0.0 < value && value < LEAST_PROBABILITY => {
                    old.min(LEAST_PROBABILITY).max(value)
                }
                Domain::Probability if !counting => value.min(old.max(1.0 - f64::EPSILON)),
                _ => value,
            };
        }
        parameter.values[index]
    }

    /// Maximises Σₖ count(row, k) ln pₖ in each row of a distribution: the free entries share, in proportion to their
    /// counts, the mass that the fixed entries leave. A row without evidence stays as it is.
    ///
    /// A count of exactly 0 gives probability 0, so a count that may have underflowed should go through [`possible`].
    pub fn set_distributions(&mut self, parameter: usize, count: impl Fn(usize, usize) -> f64 + Sync) {
        /// Rows and entries taken together, so that counts stored the other way round are read from the cache.
        const BLOCK: (usize, usize) = (8, 64);
        let old = &self.before[parameter];
        let estimator = self.estimator;
        let prior = estimator.prior_on(old);
        let pseudocount = self.pseudocount();
        let least_count = if self.estimator.counting { RESIDUE } else { 0.0 };
        let length = old.shape.row_length();

        bulk::for_parts(&mut self.parameters[parameter].values, BLOCK.0 * length, |first, part| {
            for (first, rows) in (first / length..).step_by(BLOCK.0).zip(part.chunks_mut(BLOCK.0 * length)) {
                for first_entry in (0..length).step_by(BLOCK.1) {
                    for (row, values) in (first..).zip(rows.chunks_exact_mut(length)) {
                        for (k, value) in
                            (first_entry..).zip(&mut values[first_entry..length.min(first_entry + BLOCK.1)])
                        {
                            let count = count(row, k);
                            *value = pseudocount + if (count > least_count) & (*value > 0.0) { count } else { 0.0 };
                        }
                    }
                }
            }
            for (first, row) in (first..).step_by(length).zip(part.chunks_exact_mut(length)) {
                let (before, mut held) = (&old.values[first..][..length], 0.0);
                if estimator.shared {
                    let share = estimator.pseudocount_in(old, first / length);
                    (0..length).filter(|k| is_open(old, first + k)).for_each(|k| row[k] += share);
                }
                for (k, count) in row.iter_mut().enumerate().take(if prior.is_some() { length } else { 0 }) {
                    *count = (*count + prior.map_or(0.0, |prior| entry(&prior.sums, first + k))).max(0.0);
                }
                let fixed = old.fixed.as_deref().map_or(&[][..], |fixed| &fixed[first..][..length]);
                for ((count, &before), &fixed) in row.iter_mut().zip(before).zip(fixed) {
                    *count = if fixed { 0.0 } else { *count };
                    if fixed && before > 0.0 {
                        held += before;
                    }
                }
                let total = bulk::sum(row);
                if total > NEGLIGIBLE && total.is_finite() {
                    let share = (1.0 - held).max(0.0) / total;
                    for (count, &before) in row.iter_mut().zip(before) {
                        let least = if before < LEAST_PROBABILITY { before } else { LEAST_PROBABILITY };
                        let probability = if *count * share > least { *count * share } else { least };
                        *count = if *count == 0.0 {
                            0.0
                        } else if probability < 1.0 {
                            probability
                        } else {
                            1.0
                        };
                    }
                    (0..if held > 0.0 { length } else { 0 })
                        .filter(|k| old.is_fixed(first + k))
                        .for_each(|k| row[k] = before[k]);
                } else {
                    row.copy_from_slice(before);
                }
            }
        });
    }
}

/// An expected count of something that can happen, kept above 0 even if it underflowed.
#[inline(always)]
pub fn possible(count: f64) -> f64 {
    const LEAST_COUNT: f64 = 1e-200;
    if count > LEAST_COUNT { count } else { LEAST_COUNT }
}

/// An entry of a list that may have one entry for all, or none.
fn entry(values: &[f64], index: usize) -> f64 {
    values.get(index).or(values.first()).copied().unwrap_or(0.0)
}
