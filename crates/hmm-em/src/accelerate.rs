//! SQUAREM (Varadhan and Roland, 2008): from three successive models, a jump towards where they are heading.
//!
//! With r = θ₁ − θ₀ and v = θ₂ − 2θ₁ + θ₀, the jump goes to θ₀ + 2 s r + s² v, where s = |r| / |v|; s = 1 gives θ₂.
//! Coordinates are free of units and have no edges: roots of probabilities and rates, logarithms of spreads, and
//! locations in units of their column's scale.

use std::f64::consts::PI;

use hmm_core::emission::wrapped;
use hmm_core::{Domain, Model, Parameter, bulk};

use crate::maximise::Rules;

/// Three successive models.
pub(crate) struct Course<'a> {
    models: [&'a Model; 3],
    /// The step length that they suggest.
    pub length: f64,
}

#[inline(always)]
fn coordinate(domain: Domain, value: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Angle | Domain::Covariance => value,
        Domain::Positive => value.ln(),
        Domain::NonNegative | Domain::Distribution => value.sqrt(),
        Domain::Probability => value.sqrt().asin(),
    }
}

/// The value at `shift` from `value`, in coordinates. Zeros stay zeros, and nothing else may come near becoming one.
#[inline(always)]
fn moved(domain: Domain, value: f64, shift: f64) -> f64 {
    const LEAST_SHARE: f64 = 0.03;
    let here = coordinate(domain, value);
    match domain {
        Domain::Real | Domain::Covariance => value + shift,
        Domain::Angle => wrapped(value + shift),
        Domain::Positive => value * shift.clamp(-2.0, 2.0).exp(),
        Domain::NonNegative | Domain::Distribution if value == 0.0 => 0.0,
        Domain::NonNegative | Domain::Distribution => {
            (here + shift).max(LEAST_SHARE * here).powi(2).max(value.min(1e-100))
        }
        Domain::Probability if value == 0.0 || value == 1.0 => value,
        Domain::Probability => {
            (here + shift).clamp(LEAST_SHARE * here, PI / 2.0 - LEAST_SHARE * (PI / 2.0 - here)).sin().powi(2)
        }
    }
}

/// r and v for one entry.
#[inline(always)]
fn differences(domain: Domain, values: [f64; 3]) -> (f64, f64) {
    let [first, second, last] = values.map(|value| coordinate(domain, value));
    let difference = |to: f64, from: f64| if domain == Domain::Angle { wrapped(to - from) } else { to - from };
    (difference(second, first), difference(last, second) - difference(second, first))
}

/// One over the squared size of an entry's natural unit.
#[inline(always)]
fn weight(domain: Domain, scales: &[f64], index: usize) -> f64 {
    let scale = |index: usize| scales[index % scales.len()];
    match domain {
        Domain::Real => scale(index).powi(-2),
        Domain::Covariance => (scale(index) * scale(index / scales.len())).powi(-2),
        // The root of a probability moves half as far as a standardised mean does, for the same loss of fit.
        Domain::NonNegative | Domain::Probability | Domain::Distribution => 4.0,
        Domain::Positive | Domain::Angle => 1.0,
    }
}

/// Each parameter's three successive values.
fn histories([first, second, last]: [&Model; 3]) -> impl Iterator<Item = [&Parameter; 3]> {
    first
        .parameters()
        .zip(second.parameters())
        .zip(last.parameters())
        .map(|((first, second), last)| [first, second, last])
}

/// The three values of each entry from `first` on.
fn entries([oldest, older, last]: [&Parameter; 3], first: usize) -> impl Iterator<Item = [f64; 3]> {
    let earlier = oldest.values[first..].iter().zip(&older.values[first..]);
    earlier.zip(&last.values[first..]).map(|((&oldest, &older), &last)| [oldest, older, last])
}

impl<'a> Course<'a> {
    pub fn new(models: [&'a Model; 3], rules: &Rules) -> Self {
        let of_factors = models[0].factors().iter().zip(&rules.scales);
        let scales = [&[][..]; 2]
            .into_iter()
            .chain(of_factors.flat_map(|(factor, scales)| factor.parameters().iter().map(|_| &scales[..])));
        let add = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1);
        let squares = |(history, scales): ([&Parameter; 3], &[f64])| {
            let domain = history[0].shape.domain;
            let of_entry = |(index, values)| {
                let ((r, v), weight) = (differences(domain, values), weight(domain, scales, index));
                (weight * r * r, weight * v * v)
            };
            bulk::map_parts(&history[0].values, 1, |first, part| {
                (first..first + part.len()).zip(entries(history, first)).map(of_entry).fold((0.0, 0.0), add)
            })
        };
        let (speed, bend) = histories(models).zip(scales).flat_map(squares).fold((0.0, 0.0), add);
        Self { models, length: if bend > 0.0 { (speed / bend).sqrt() } else { 1.0 } }
    }

    /// The model at step length `length`, unless it is not a valid one.
    pub fn jump(&self, length: f64) -> Option<Model> {
        let of_parameter = |history: [&Parameter; 3]| {
            let (domain, mut values) = (history[2].shape.domain, bulk::copy(&history[2].values));
            bulk::for_parts(&mut values, 1, |first, part| {
                for (value, values) in part.iter_mut().zip(entries(history, first)) {
                    let (r, v) = differences(domain, values);
                    *value = moved(domain, values[2], 2.0 * (length - 1.0) * r + (length * length - 1.0) * v);
                }
            });
            crate::template::constrained(history[2], values)
        };
        self.models[2].with_parameters(histories(self.models).map(of_parameter).collect()).ok()
    }
}
