//! A likelihood as a probability, so that densities and masses can be ranked together.
//!
//! A value that was rounded to the step h has about the probability h × density. So each value that a density
//! explains adds ln h to the log-likelihood, and those that a mass explains add nothing.

use hmm_core::{Column, Corpus, Result};
use itertools::Itertools;

use crate::{Fit, Group};

/// A density can only be steep within so many steps of its mean or of 0.
const NEARBY: i32 = 6;
/// Half the width over which a density is measured, in steps.
const NARROW: f64 = 1e-3;

/// What turns the log-likelihood of these families into a log-probability.
pub fn offset(groups: &[Group], corpus: &Corpus) -> Result<f64> {
    let mut total = 0.0;
    for Group { columns, family } in groups.iter().filter(|group| !group.family.support().is_discrete()) {
        for column in corpus.columns_named(columns)? {
            let has_density = |value: &f64| !(value.is_nan() || *value == 0.0 && family.has_zero_mass());
            let mut values = column.as_numbers();
            let sequences = corpus.lengths().zip(corpus.weights());
            let count: f64 = sequences
                .map(|(length, weight)| weight * values.by_ref().take(length).filter(has_density).count() as f64)
                .sum();
            total += count * step(column).ln();
        }
    }
    Ok(total)
}

/// The resolution, or for want of one the least distance between two values.
fn step(column: &Column) -> f64 {
    let least_gap = || column.sampled_values().windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min);
    column.resolution().or_else(least_gap).unwrap_or(1.0)
}

/// What a fit to whole numbers gains because a narrow or skewed state's h × density sums to Z > 1 over them: ln Z for
/// each of the state's observations. Z is 1.014 for a Gaussian at its floor, and may be 1.1 for a gamma near 1.
pub fn excess(fit: &Fit, corpus: &Corpus) -> Result<f64> {
    let mut total = 0.0;
    for factor in fit.model.factors().iter().filter(|factor| !factor.family().support().is_discrete()) {
        for (index, column) in corpus.columns_named(&factor.schema().columns)?.into_iter().enumerate() {
            let Some(facts) = column.facts().filter(|facts| facts.whole) else { continue };
            let step = step(column);
            for (state, occupancy) in fit.occupancy.iter().enumerate() {
                let cumulative = |x: f64| factor.emission().cumulative(state, index, x);
                let within = |x: f64, reach: f64| cumulative(x + reach * step) - cumulative(x - reach * step);
                let overstated = |x: f64| {
                    let is_mass = x == 0.0 && factor.family().has_zero_mass();
                    let stated = if is_mass { within(x, f64::EPSILON) } else { within(x, NARROW) / (2.0 * NARROW) };
                    stated - within(x, 0.5)
                };
                let nearby = |centre: f64| {
                    let nearest = ((centre - facts.min) / step).round();
                    (-NEARBY..=NEARBY).map(move |offset| facts.min + (nearest + f64::from(offset)) * step)
                };
                let values = nearby(0.0).chain(nearby(factor.emission().mean(state, index)));
                let surplus: f64 = values.unique_by(|value| value.to_bits()).map(overstated).sum();
                total += occupancy * surplus.max(0.0).ln_1p();
            }
        }
    }
    Ok(total)
}
