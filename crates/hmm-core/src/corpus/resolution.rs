//! The step to which a column's numbers were rounded.

use std::ops::Range;

use super::{Column, Facts, Values};

/// The most values that are looked at.
const SAMPLE: usize = 4096;
/// A few distinct values show nothing about rounding.
const FEWEST_DISTINCT: usize = 5;
/// A step must be known to within this share of itself.
const PRECISION: f64 = 0.01;

/// A positive number, and how far rounding to binary may have moved it.
#[derive(Clone, Copy)]
struct Inexact {
    value: f64,
    error: f64,
}

impl Column {
    /// Its distinct numbers in rising order, from at most 4,096 evenly spread rows.
    pub fn sampled_values(&self) -> Vec<f64> {
        let mut values = self.sample();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        values
    }

    fn sample(&self) -> Vec<f64> {
        // An odd stride does not fall in step with data that alternates.
        let stride = self.len().div_ceil(SAMPLE) | 1;
        (0..self.len()).step_by(stride).map(|row| self.number(row)).filter(|value| !value.is_nan()).collect()
    }

    /// The largest step that divides all differences between its [sampled values](Self::sampled_values), or the
    /// size of a tick if they are the returns of a price that moves in ticks.
    /// `None` for symbols, for numbers that were not rounded, and for under five distinct values.
    pub fn resolution(&self) -> Option<f64> {
        let Values::Numbers(numbers) = self.values() else { return None };
        *numbers.resolution.get_or_init(|| self.find_resolution(numbers.facts()))
    }

    fn find_resolution(&self, facts: Facts) -> Option<f64> {
        let values = self.sampled_values();
        if values.len() < FEWEST_DISTINCT {
            return None;
        }
        if let Some(tick) = (!facts.whole && facts.min < 0.0 && facts.max > 0.0).then(|| tick(&self.sample())).flatten()
        {
            return Some(tick);
        }
        let epsilon = if facts.whole {
            0.0
        } else if values.iter().all(|&value| f64::from(value as f32) == value) {
            f32::EPSILON.into()
        } else {
            4.0 * f64::EPSILON
        };
        let gap =
            |pair: &[f64]| Inexact { value: pair[1] - pair[0], error: epsilon * pair[0].abs().max(pair[1].abs()) };
        let mut gaps: Vec<Inexact> = values.windows(2).map(gap).collect();
        gaps.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        let step = gaps[1..].iter().try_fold(gaps[0], |step, &gap| common_step(gap, step))?;
        // Six digits make 0.1 of 0.10000000000000142, whichever rows were seen.
        if facts.whole { Some(step.value) } else { format!("{:.5e}", step.value).parse().ok() }
    }
}

/// A tick's return changes with the price, so such returns have no common step. But many are 0, and the sizes of the
/// others cluster from the least up, and again from twice that, with few in between.
fn tick(values: &[f64]) -> Option<f64> {
    const FEWEST_TICKS: usize = 20;
    const FEWEST_DOUBLE_TICKS: usize = 3;
    let least = values.iter().map(|value| value.abs()).filter(|&size| size > 0.0).reduce(f64::min)?;
    let count = |ticks: Range<f64>| values.iter().filter(|value| ticks.contains(&(value.abs() / least))).count();
    let single = count(1.0..1.6);
    let is_clustered = single >= FEWEST_TICKS && FEWEST_TICKS * count(1.6..1.95) <= single;
    (is_clustered && count(0.0..1.0) >= FEWEST_TICKS && count(1.95..3.0) >= FEWEST_DOUBLE_TICKS).then_some(least)
}

/// Euclid's algorithm, which gives up when the errors have grown too large.
fn common_step(gap: Inexact, step: Inexact) -> Option<Inexact> {
    let mut larger = gap;
    let mut smaller = step;
    loop {
        if smaller.error > PRECISION * smaller.value {
            return None;
        }
        let quotient = (larger.value / smaller.value).round();
        let remainder = quotient.mul_add(-smaller.value, larger.value).abs();
        let error = larger.error + quotient * smaller.error;
        if remainder <= error {
            break;
        }
        larger = smaller;
        smaller = Inexact { value: remainder, error };
    }
    // A long gap measures the step more finely, if it is plain how many steps it is.
    let steps = (gap.value / smaller.value).round();
    let is_finer = gap.error / steps < smaller.error && steps * smaller.error < 0.25 * smaller.value;
    Some(if is_finer { Inexact { value: gap.value / steps, error: gap.error / steps } } else { smaller })
}
