//! What is wrong with a fit, or worth knowing about it.

use std::fmt;

use hmm_core::emission::{Collapse, NEGLIGIBLE};
use hmm_core::vector::{Lanes, Tile, TileMut, WIDTH, outer_products};
use hmm_core::{Collector, Model, Packed, Result, Smoothed, Values};
use serde::{Deserialize, Serialize};

use crate::climb::{Point, Problem};
use crate::order;

/// A state that explains fewer observations than this share of one is unused.
const UNUSED: f64 = 1e-3;
/// Two states are twins if swapping their emissions, or their ways out, costs less log-likelihood than this.
const TWINS: f64 = 0.25;

/// Something to know about a fit. States are given by name, or by number if they have none.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A state's spread is held at its floor.
    Collapsed {
        /// The state.
        state: String,
        /// The column in which it has no spread.
        column: String,
        /// The expected number of observations in the state.
        observations: f64,
        /// The value that they repeat, if that is why.
        value: Option<f64>,
    },
    /// A state explains no observation.
    Unused(String),
    /// Two states have the same emissions and lead to the same others.
    Twins(String, String),
    /// A state is only ever the last of a sequence.
    NeverLeft(String),
    /// No sequence has a second step.
    NoTransitions,
    /// The flaw was repaired by restarting a state, which improved the fit.
    Revived(Box<Warning>),
    /// The cap on updates was reached.
    NotConverged(usize),
    /// An update would have lowered the objective, so training stopped before it.
    Stalled,
}

impl Warning {
    /// Its text, and the remedy if it is about a repeated value. `missing` is the caller's option for values that mean
    /// missing, as it is written before one.
    pub fn with_remedy(&self, missing: &str) -> String {
        match self {
            Self::Collapsed { value: Some(value), .. } => {
                format!("{self}; if {0} is a code for a missing value, pass {missing}{0}", shortest(*value))
            }
            _ => self.to_string(),
        }
    }
}

/// A number as a file would have it: with an exponent only if it is very large or small.
fn shortest(value: f64) -> String {
    format!("{value:?}").trim_end_matches(".0").into()
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Collapsed { state, column, observations, value: Some(value) } => write!(
                f,
                "state {state} has collapsed in column {column}: its {observations:.0} observation(s) sit on the value {}, so its \
                 variance is held at a floor and the likelihood is inflated",
                shortest(*value)
            ),
            Self::Collapsed { state, column, observations, value: None } => write!(
                f,
                "state {state} has collapsed in column {column}: its {observations:.0} observation(s) are constant there, or follow \
                 from other columns, so its variance is held at a floor and the likelihood is inflated"
            ),
            Self::Unused(state) => {
                write!(f, "state {state} is unused: it explains no observation, so it keeps its parameters")
            }
            Self::Twins(a, b) => {
                write!(f, "states {a} and {b} are identical or indistinguishable; try fewer states")
            }
            Self::NeverLeft(state) => {
                write!(f, "state {state} only occurs at the end of a sequence, so its transitions were not estimated")
            }
            Self::NoTransitions => write!(f, "every sequence has a single step, so the transitions were not estimated"),
            Self::Revived(flaw) => match flaw.as_ref() {
                Self::Twins(a, b) => {
                    write!(f, "states {a} and {b} were identical or indistinguishable, so state {b} was restarted")
                }
                Self::Unused(state) => write!(f, "state {state} was unused, so it was restarted"),
                other => other.fmt(f),
            },
            Self::NotConverged(updates) => write!(f, "training did not converge in {updates} update(s)"),
            Self::Stalled => f.write_str(
                "training stalled short of a maximum: the next update would have lowered the likelihood, so it was not \
                 kept; look for extreme values in the data",
            ),
        }
    }
}

/// A state that adds nothing to the model.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Flaw {
    Unused(usize),
    /// The second is the spare one.
    Twins(usize, usize),
}

impl Flaw {
    pub fn spare(self) -> usize {
        let (Self::Unused(state) | Self::Twins(_, state)) = self;
        state
    }

    pub fn warning(self, model: &Model) -> Warning {
        match self {
            Self::Unused(state) => Warning::Unused(model.name(state)),
            Self::Twins(a, b) => Warning::Twins(model.name(a), model.name(b)),
        }
    }
}

/// Sums P(state i) ln P(observation | state j) over the corpus.
struct CrossFit<'a> {
    emissions: &'a Model,
    weighted: bool,
}

impl Collector for CrossFit<'_> {
    fn size(&self) -> usize {
        self.emissions.transitions().len()
    }

    fn weighted(&self) -> bool {
        self.weighted
    }

    fn collect(&self, chunk: &mut Smoothed, totals: &mut [f64]) {
        /// How far below the best state's log-density another is cut off, to keep −∞ out of the sums.
        const DEPTH: f64 = 1e3;
        let (states, posteriors) = (self.emissions.states(), chunk.posteriors());
        let mut logs = vec![Lanes::default(); posteriors.height() * states];
        for (index, factor) in self.emissions.factors().iter().enumerate() {
            let block = chunk.block(index);
            factor.emission().log_densities(&block, &mut TileMut::new(&mut logs, states, states));
            for row in logs.chunks_exact_mut(states) {
                let mut best = [f64::MIN; WIDTH];
                row.iter().for_each(|log| (0..WIDTH).for_each(|lane| best[lane] = best[lane].max(log.0[lane])));
                row.iter_mut()
                    .for_each(|log| (0..WIDTH).for_each(|lane| log.0[lane] = (log.0[lane] - best[lane]).max(-DEPTH)));
            }
            outer_products(block.level, posteriors, Tile::new(&logs, states, states), totals);
        }
    }
}

/// The totals of [`CrossFit`], at `i * states + j`.
pub(crate) fn cross_fit(model: &Model, packed: &Packed) -> Result<Vec<f64>> {
    model.factors().iter().for_each(|factor| factor.prime(true));
    Ok(packed.smooth(model, &CrossFit { emissions: model, weighted: false })?.totals)
}

/// The same with the `emissions` of another model of its form, and with each sequence counted by its weight.
pub(crate) fn cross_fit_with(model: &Model, emissions: &Model, packed: &Packed) -> Result<Vec<f64>> {
    emissions.factors().iter().for_each(|factor| factor.prime(true));
    Ok(packed.smooth(model, &CrossFit { emissions, weighted: true })?.totals)
}

/// How much a model needs each of its states.
pub(crate) struct Redundancy {
    /// The log-likelihood lost if state `i`'s observations were given state `j`'s emissions, at `i * states + j`.
    losses: Vec<f64>,
    states: usize,
}

impl Redundancy {
    pub fn new(point: &Point, problem: &Problem) -> Result<Self> {
        let (states, fits) = (point.model.states(), problem.cross_fit(&point.model)?);
        let losses = (0..fits.len()).map(|index| fits[index / states * (states + 1)] - fits[index]).collect();
        Ok(Self { losses, states })
    }

    /// The states, from the one that another could best stand in for.
    pub fn most_dispensable(&self) -> Vec<usize> {
        let states = self.states;
        let loss = |i: usize| {
            (0..states).filter(|&j| j != i).map(|j| self.losses[i * states + j]).fold(f64::INFINITY, f64::min)
        };
        let mut order: Vec<_> = (0..states).map(|state| (loss(state), state)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        order.into_iter().map(|(_, state)| state).collect()
    }
}

/// At most one flaw for each state.
pub(crate) fn flaws(point: &Point, problem: &Problem) -> Result<Vec<Flaw>> {
    let (occupancy, states) = (&point.occupancy, point.occupancy.len());
    let least = UNUSED * (occupancy.iter().sum::<f64>() / states as f64).min(1.0);
    let used = |state: usize| occupancy[state] >= least;
    let nonzeros = |row: &[f64]| (0..states).filter(|&to| row[to] > 0.0).collect::<Vec<_>>();
    let ways_out: Vec<_> = point.model.transitions().chunks_exact(states).map(nonzeros).collect();
    // States with the same emissions but different ways out model the length of a stay, and are both needed.
    let leave_alike = |i: usize, j: usize| {
        let root = |from: usize, to: usize| point.model.transitions()[from * states + to].sqrt();
        let mut distance = 0.0;
        let only_from_j = ways_out[j].iter().filter(|&&to| root(i, to) == 0.0);
        ways_out[i].iter().chain(only_from_j).filter(|&&to| to != i && to != j).all(|&to| {
            distance += (root(i, to) - root(j, to)).powi(2);
            2.0 * distance * occupancy[i].min(occupancy[j]) < TWINS
        })
    };
    let suspects = |j: usize| (0..j).filter(move |&i| used(i) && used(j) && leave_alike(i, j));
    // Comparing emissions takes a pass over the corpus, which most fits can do without.
    let suspicious = (0..states).any(|j| suspects(j).next().is_some());
    let losses = if suspicious { Redundancy::new(point, problem)?.losses } else { Vec::new() };
    let emit_alike = |i: usize, j: usize| losses[i * states + j].abs() + losses[j * states + i].abs() < TWINS;
    let flaw = |j: usize| match used(j) {
        false => Some(Flaw::Unused(j)),
        true => suspects(j).find(|&i| emit_alike(i, j)).map(|i| Flaw::Twins(i, j)),
    };
    Ok((0..states).filter_map(flaw).collect())
}

/// The value in the data that a collapsed state sits on, if it has most of its mass on one.
fn repeated_value(point: &Point, problem: &Problem, factor: usize, collapse: &Collapse) -> Option<f64> {
    /// The share of its column's scale within which a state on one value lies.
    const NARROW: f64 = 1e-4;
    /// The most rows that are searched for the value.
    const MOST_ROWS: usize = 1 << 22;
    let Collapse { state, column, .. } = *collapse;
    let emission = point.model.factors()[factor].emission();
    let scale = problem.rules.scales[factor][column];
    let resolution = problem.rules.resolutions(factor).get(column).copied().unwrap_or(0.0);
    let at = |share| order::quantile(emission, state, column, share, scale);
    let width = (NARROW * scale).max(resolution);
    if at(0.75) - at(0.25) > width {
        return None;
    }
    let median = at(0.5);
    let earlier_columns: usize = problem.rules.scales[..factor].iter().map(Vec::len).sum();
    let Values::Numbers(numbers) = problem.packed.columns().nth(earlier_columns + column)?.values() else {
        return None;
    };
    let distance = |value: &f64| (value - median).abs();
    let near = numbers.values().iter().take(MOST_ROWS).filter(|value| distance(value) <= width + 1e-12 * value.abs());
    near.min_by(|a, b| distance(a).total_cmp(&distance(b)))
}

/// The warnings about a point, given its flaws. `shown` is its model with the states in their final `order`.
pub(crate) fn warnings(
    point: &Point,
    problem: &Problem,
    flaws: &[Flaw],
    shown: &Model,
    order: &[usize],
) -> Vec<Warning> {
    let position = |state: usize| order.iter().position(|&old| old == state).unwrap_or(state);
    let name = |state: usize| shown.name(position(state));
    let mut warnings: Vec<_> = flaws
        .iter()
        .map(|&flaw| match flaw {
            Flaw::Unused(state) => Flaw::Unused(position(state)),
            Flaw::Twins(a, b) => Flaw::Twins(position(a).min(position(b)), position(a).max(position(b))),
        })
        .map(|flaw| flaw.warning(shown))
        .collect();
    for &state in order {
        warnings.extend(
            point.collapses.iter().filter(|(_, collapse)| collapse.state == state && !collapse.is_harmless()).map(
                |(factor, collapse)| Warning::Collapsed {
                    state: name(state),
                    column: shown.factors()[*factor].schema().columns[collapse.column].clone(),
                    observations: point.concerned(collapse),
                    value: repeated_value(point, problem, *factor, collapse),
                },
            ),
        );
    }
    if point.departures.iter().all(|&departures| departures <= NEGLIGIBLE) {
        warnings.push(Warning::NoTransitions);
    } else {
        let never_left = |&&state: &&usize| {
            point.departures[state] < UNUSED * point.occupancy[state] && point.occupancy[state] > UNUSED
        };
        warnings.extend(order.iter().filter(never_left).map(|&state| Warning::NeverLeft(name(state))));
    }
    warnings
}
