//! Weibull: f(x) = (k / x) z e^−z, where z = (x / λ)ᵏ, with shape k and scale λ.

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::{Simd, SimdBase, SimdFloat, Vector, exp};
use hmm_core::{Domain, Random};
use hmm_emissions::{Cell, Coefficients, Columnwise, Terms, Univariate, WithZeros, ascend};
use rand::RngExt;

/// Independent Weibull columns. `WithZeros` adds a mass at 0, and supplies ln x as the second feature.
pub type Weibull = Columnwise<WithZeros<WeibullColumn>>;

/// One column in one state.
#[derive(Debug)]
pub struct WeibullColumn;

const SHAPE: usize = 0;
const SCALE: usize = 1;
const LARGEST_SHAPE: f64 = 1e4;

/// ln z, capped so that z^1.5 is finite.
#[inline(always)]
fn ln_z<S: Simd>(features: &Terms<S>, terms: &[f64; 6]) -> Vector<S> {
    ((features[1] - terms[SCALE]) * terms[SHAPE]).min(400.0)
}

impl Univariate for WeibullColumn {
    const NAME: &'static str = "weibull";
    const ABOUT: &'static str = "Lifetimes and wind speeds";
    const SUPPORT: Support = Support::Positive;
    const PARAMETERS: &'static [(&'static str, Domain)] = &[("shapes", Domain::Positive), ("scales", Domain::Positive)];
    /// The weighted sums of ln z, z, z ln z and z^1.5.
    const STATISTICS: usize = 4;

    fn guess(Moments { mean, deviation }: Moments) -> Vec<f64> {
        vec![(mean / deviation).clamp(0.3, 20.0), mean]
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        Coefficients::new(parameters[SHAPE].ln(), [parameters[SHAPE], parameters[SCALE].ln()])
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        let ln_z = ln_z(features, terms);
        sum + (ln_z - features[1] - exp(ln_z))
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        let ln_z = ln_z(features, terms);
        let z = exp(ln_z);
        sums[0] = weight.mul_add(ln_z, sums[0]);
        sums[1] = weight.mul_add(z, sums[1]);
        sums[2] = weight.mul_add(z * ln_z, sums[2]);
        sums[3] = weight.mul_add(z * z.sqrt(), sums[3]);
    }

    /// Multiplying the shape by 1 + t turns Σ z into S(t) = Σ z¹⁺ᵗ, which the sums do not give. But for t ≤ ½ it lies
    /// below a parabola with the right value and slope at 0, so raising Q with that in its place raises Q itself.
    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (shape, scale, held) = (cell.get(SHAPE), cell.get(SCALE), cell.is_fixed(SCALE));
        // For z ≥ 1, (zᵗ − 1 − t ln z) / t² grows with t. For z < 1 and t ≥ −½, z times it is below 0.7.
        let bend = 4.0 * (sums[3] - sums[1] - sums[2] / 2.0) + 0.7 * count;
        let bound = |t: f64| sums[1] + t * (sums[2] + t * bend);
        let slope = |ratio: f64| {
            let rescaling = if held { 1.0 } else { count / bound(ratio - 1.0) };
            count / ratio + sums[0] - rescaling * (sums[2] + 2.0 * (ratio - 1.0) * bend)
        };
        let new_shape = cell.set(SHAPE, shape * ascend(1.0, 0.5, (LARGEST_SHAPE / shape).min(1.5), slope));
        cell.set(SCALE, scale * (bound(new_shape / shape - 1.0) / count).powf(new_shape.recip()).max(1e-100));
        if new_shape >= 0.999 * LARGEST_SHAPE {
            cell.collapsed();
        }
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        parameters[SCALE] * (-(1.0 - random.random::<f64>()).ln()).powf(parameters[SHAPE].recip())
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[SCALE] * statrs::function::gamma::gamma(1.0 + parameters[SHAPE].recip())
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        -(-(x / parameters[SCALE]).powf(parameters[SHAPE])).exp_m1()
    }
}
