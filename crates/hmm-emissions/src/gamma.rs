//! Gamma: f(x) = xᵏ⁻¹ e^(−x/θ) / (Γ(k) θᵏ), with shape k and scale θ.

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand_distr::Distribution;

use crate::special::{ascend, gamma_tail, ln_less_digamma, ln_mass_at_mean};
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate, WithZeros};

/// Independent gamma columns. The parameters are `shapes`, `scales` and `zero_probabilities`, by state and column.
pub type Gamma = Columnwise<WithZeros<GammaColumn>>;

/// The positive part of one column of [`Gamma`].
#[derive(Debug)]
pub struct GammaColumn;

const SHAPE: usize = 0;
const SCALE: usize = 1;

/// A standard deviation of a ten-thousandth of the mean: the state has collapsed.
const LARGEST_SHAPE: f64 = 1e8;

impl Univariate for GammaColumn {
    const NAME: &'static str = "gamma";
    const ABOUT: &'static str = "Positive amounts such as step lengths, with a mass at 0 if the data has exact zeros";
    const SUPPORT: Support = Support::Positive;
    const PARAMETERS: &'static [(&'static str, Domain)] = &[("shapes", Domain::Positive), ("scales", Domain::Positive)];
    const STATISTICS: usize = 2;

    fn guess(Moments { mean, deviation }: Moments) -> Vec<f64> {
        let shape = (mean / deviation).powi(2).min(0.01 * LARGEST_SHAPE);
        vec![shape, mean / shape]
    }

    /// With u = x / kθ, ln f = (k − 1) ln u − k (u − 1) − ln θ + (k ln k − k − ln k!), whose terms stay small.
    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        let (shape, scale) = (parameters[SHAPE], parameters[SCALE]);
        Coefficients::new(
            ln_mass_at_mean(shape) - scale.ln(),
            [shape * scale, (shape * scale).ln(), -1.0 / scale, shape - 1.0],
        )
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        (features[0] - terms[0]).mul_add(terms[2], (features[1] - terms[1]).mul_add(terms[3], sum))
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        sums[0] = weight.mul_add(features[0], sums[0]);
        sums[1] = weight.mul_add(features[1] - terms[1], sums[1]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (old_shape, old_scale, mean) = (cell.get(SHAPE), cell.get(SCALE), sums[0] / count);
        let (old_mean, mean_log) = (old_shape * old_scale, sums[1] / count);
        // ∂Q/∂k = mean ln x − ln θ − ψ(k), where θ = mean / k unless it is held.
        let fitted_mean = |shape: f64| if cell.is_fixed(SCALE) { shape * old_scale } else { mean };
        let slope = |shape: f64| mean_log - (fitted_mean(shape) / old_mean).ln() + ln_less_digamma(shape);
        let best = ascend(old_shape, 1e-4, LARGEST_SHAPE, slope);
        // The standard deviation is mean / √k.
        let most = (mean / cell.least_deviation()).powi(2);
        let shape = cell.set(SHAPE, most.max(old_shape).min(best));
        cell.note_deviation(mean / best.sqrt());
        cell.set(SCALE, (mean / shape).max(f64::MIN_POSITIVE));
        if shape >= LARGEST_SHAPE {
            cell.collapsed();
        }
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        rand_distr::Gamma::new(parameters[SHAPE], parameters[SCALE]).map_or(f64::NAN, |gamma| gamma.sample(random))
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[SHAPE] * parameters[SCALE]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        1.0 - gamma_tail(parameters[SHAPE], x / parameters[SCALE])
    }
}
