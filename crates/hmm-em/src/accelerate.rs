//! SQUAREM (Varadhan and Roland, 2008): from three successive models, a jump towards where they are heading.
//!
//! With r = θ₁ − θ₀ and v = θ₂ − 2θ₁ + θ₀, the jump goes to θ₀ + 2 s r + s² v, where s = |r| / |v|; s = 1 gives θ₂.
//! Coordinates are free of units and have no edges: roots of probabilities and rates, logarithms of spreads, and
//! locations in units of their column's scale.

use std::f64::consts::{PI, TAU};

use hmm_core::{Domain, Model, Parameter};

use crate::Rules;

/// Three successive models in SQUAREM's coordinates.
pub(crate) struct Course<'a> {
    last: &'a Model,
    /// For each parameter, r and v.
    moves: Vec<(Vec<f64>, Vec<f64>)>,
    /// The step length that they suggest.
    pub length: f64,
}

fn coordinate(domain: Domain, value: f64) -> f64 {
    match domain {
        Domain::Real | Domain::Angle | Domain::Covariance => value,
        Domain::Positive => value.ln(),
        Domain::NonNegative | Domain::Distribution => value.sqrt(),
        Domain::Probability => value.sqrt().asin(),
    }
}

/// The value at `shift` from `value`, in coordinates. Zeros stay zeros, and nothing else may come near becoming one.
fn moved(domain: Domain, value: f64, shift: f64) -> f64 {
    const LEAST_SHARE: f64 = 0.03;
    let here = coordinate(domain, value);
    match domain {
        Domain::Real | Domain::Covariance => value + shift,
        Domain::Angle => wrapped(value + shift),
        Domain::Positive => value * shift.clamp(-2.0, 2.0).exp(),
        Domain::NonNegative | Domain::Distribution if value == 0.0 => 0.0,
        Domain::NonNegative | Domain::Distribution => (here + shift).max(LEAST_SHARE * here).powi(2),
        Domain::Probability if value == 0.0 || value == 1.0 => value,
        Domain::Probability => {
            (here + shift).clamp(LEAST_SHARE * here, PI / 2.0 - LEAST_SHARE * (PI / 2.0 - here)).sin().powi(2)
        }
    }
}

fn wrapped(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}

/// The squared length of a move, in which each entry counts in its own unit.
fn squared_length(parameter: &Parameter, scales: &[f64], shifts: &[f64]) -> f64 {
    let scale = |index: usize| scales[index % scales.len()];
    let squares = |unit: &dyn Fn(usize) -> f64| {
        shifts.iter().enumerate().map(|(index, shift)| (shift / unit(index)).powi(2)).sum()
    };
    match parameter.shape.domain {
        Domain::Real => squares(&scale),
        Domain::Covariance => squares(&|index| scale(index) * scale(index / scales.len())),
        // A root of a probability moves half as far as a standardised mean does, for the same loss of fit.
        Domain::NonNegative | Domain::Probability | Domain::Distribution => {
            4.0 * shifts.iter().map(|shift| shift * shift).sum::<f64>()
        }
        Domain::Positive | Domain::Angle => shifts.iter().map(|shift| shift * shift).sum(),
    }
}

impl<'a> Course<'a> {
    pub fn new([first, second, last]: [&'a Model; 3], rules: &Rules) -> Self {
        let of_factors = last.factors().iter().zip(&rules.scales);
        let scales = [&[][..]; 2]
            .into_iter()
            .chain(of_factors.flat_map(|(factor, scales)| factor.parameters().iter().map(|_| &scales[..])));
        let (mut moves, mut speed, mut bend) = (Vec::new(), 0.0, 0.0);
        for (((first, second), last), scales) in
            first.parameters().zip(second.parameters()).zip(last.parameters()).zip(scales)
        {
            let domain = last.shape.domain;
            let difference = |to: f64, from: f64| if domain == Domain::Angle { wrapped(to - from) } else { to - from };
            let of_entry = |((&first, &second), &last): ((&f64, &f64), &f64)| {
                let [first, second, last] = [first, second, last].map(|value| coordinate(domain, value));
                (difference(second, first), difference(last, second) - difference(second, first))
            };
            let (r, v): (Vec<_>, Vec<_>) =
                first.values.iter().zip(&second.values).zip(&last.values).map(of_entry).unzip();
            speed += squared_length(last, scales, &r);
            bend += squared_length(last, scales, &v);
            moves.push((r, v));
        }
        Self { last, moves, length: if bend > 0.0 { (speed / bend).sqrt() } else { 1.0 } }
    }

    /// The model at step length `length`, unless it is not a valid one.
    pub fn jump(&self, length: f64) -> Option<Model> {
        let of_parameter = |(last, (r, v)): (&Parameter, &(Vec<f64>, Vec<f64>))| {
            let shifts = r.iter().zip(v).map(|(r, v)| 2.0 * (length - 1.0) * r + (length * length - 1.0) * v);
            let values: Vec<_> =
                last.values.iter().zip(shifts).map(|(&value, shift)| moved(last.shape.domain, value, shift)).collect();
            crate::template::constrained(last, values)
        };
        self.last.with_parameters(self.last.parameters().zip(&self.moves).map(of_parameter).collect()).ok()
    }
}
