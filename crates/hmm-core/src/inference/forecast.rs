//! The states and observations of the steps to come.

use std::f64::consts::{PI, TAU};

use crate::emission::{Factor, Support};
use crate::{Model, markov};

/// One future step: a mixture of the states' emissions.
#[derive(Clone, Debug)]
pub struct Forecast<'a> {
    model: &'a Model,
    /// The probability of each state.
    pub states: Vec<f64>,
}

impl Model {
    /// The forecasts for 1, 2, … steps after one with these state probabilities,
    /// such as those of [`Packed::final_states`](crate::Packed::final_states).
    pub fn forecast(&self, present: &[f64]) -> impl Iterator<Item = Forecast<'_>> + use<'_> {
        let next = |states: &[f64]| Forecast { model: self, states: markov::step(self.transitions(), states) };
        std::iter::successors(Some(next(present)), move |forecast| Some(next(&forecast.states)))
    }
}

impl Forecast<'_> {
    fn mix(&self, of_state: impl Fn(usize) -> f64) -> f64 {
        self.states
            .iter()
            .enumerate()
            .filter(|(_, share)| **share > 0.0)
            .map(|(state, share)| share * of_state(state))
            .sum()
    }

    fn factor(&self, factor: usize) -> &Factor {
        &self.model.factors()[factor]
    }

    /// P(value ≤ x) for a numeric column of one of the model's factors.
    pub fn cumulative(&self, factor: usize, column: usize, x: f64) -> f64 {
        self.mix(|state| self.factor(factor).emission().cumulative(state, column, x))
    }

    /// The expected value of a numeric column, or the mean direction of an angle.
    pub fn mean(&self, factor: usize, column: usize) -> f64 {
        const SECTORS: u32 = 360;
        if self.factor(factor).family().support() != Support::Angles {
            return self.mix(|state| self.factor(factor).emission().mean(state, column));
        }
        // Each state pulls towards its mean direction with the strength E[cos(x − mean)].
        let emission = self.factor(factor).emission();
        let pull = |state: usize| {
            let edge = |sector: f64| sector * TAU / f64::from(SECTORS) - PI;
            let mass = |sector: f64| {
                emission.cumulative(state, column, edge(sector + 1.0).min(PI))
                    - emission.cumulative(state, column, edge(sector))
            };
            (0..SECTORS)
                .map(f64::from)
                .map(|sector| mass(sector) * (edge(sector + 0.5) - emission.mean(state, column)).cos())
                .sum::<f64>()
        };
        let pulls: Vec<_> = (0..self.states.len()).map(pull).collect();
        let along = |axis: fn(f64) -> f64| self.mix(|state| pulls[state] * axis(emission.mean(state, column)));
        along(f64::sin).atan2(along(f64::cos))
    }

    /// The least x with P(value ≤ x) ≥ `level`, for 0 < `level` < 1. NaN for a family with no distribution function.
    pub fn quantile(&self, factor: usize, column: usize, level: f64) -> f64 {
        let (support, emission) = (self.factor(factor).family().support(), self.factor(factor).emission());
        let reached = |x: f64| self.cumulative(factor, column, x) >= level;
        let centre = self.mix(|state| emission.mean(state, column)).min(f64::MAX / 4.0);
        if self.cumulative(factor, column, centre).is_nan() {
            return f64::NAN;
        }
        if matches!(support, Support::Binary | Support::Counts | Support::NonNegative) && reached(0.0) {
            return 0.0;
        }
        if self.factor(factor).family().has_zero_mass() && reached(0.0) && !reached(-f64::MIN_POSITIVE) {
            return 0.0;
        }
        let outwards = |sign: f64| {
            let mut points = (0..500).map(|doubling| centre + sign * centre.abs().max(1e-9) * 4_f64.powi(doubling - 2));
            points.find(|&x| !x.is_finite() || reached(x) == (sign > 0.0)).unwrap_or(centre)
        };
        let (mut below, mut above) =
            if support == Support::Angles { (-PI, PI) } else { (outwards(-1.0), outwards(1.0)) };
        for _ in 0..100 {
            let settled =
                if support.is_discrete() { above.floor() <= below + 1.0 } else { above - below <= 1e-13 * above.abs() };
            if settled {
                break;
            }
            let middle = below.midpoint(above);
            *(if reached(middle) { &mut above } else { &mut below }) = middle;
        }
        if support.is_discrete() { above.floor() } else { above }
    }

    /// The `count` likeliest symbols of a symbol column's factor, with their probabilities.
    pub fn likeliest(&self, factor: usize, count: usize) -> Vec<(&str, f64)> {
        let (symbols, probabilities) = (&self.factor(factor).schema().symbols, &self.factor(factor).parameters()[0]);
        let mut mixed: Vec<_> = (0..symbols.len()).map(|symbol| (symbol, 0.0)).collect();
        for (state, share) in self.states.iter().enumerate() {
            mixed
                .iter_mut()
                .zip(probabilities.of_state(state))
                .for_each(|(sum, probability)| sum.1 += share * probability);
        }
        let order = |a: &(usize, f64), b: &(usize, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if count < mixed.len() {
            mixed.select_nth_unstable_by(count, order);
            mixed.truncate(count);
        }
        mixed.sort_by(order);
        mixed.into_iter().map(|(symbol, probability)| (symbols[symbol].as_str(), probability)).collect()
    }
}
