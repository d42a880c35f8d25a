//! Student's t: a normal whose precision is multiplied by a hidden weight w ~ Gamma(ν/2, ν/2).
//!
//! The M-step is EM's for those weights, so it raises Q without maximising it. Letting the weights' mean vary too,
//! and folding it into the scale (Liu, Rubin and Wu's parameter expansion), takes longer steps.

use std::f64::consts::PI;

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand_distr::Distribution;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::gaussian::{Normal, VARIANCE_FLOOR};
use crate::special::{ascend, ln_less_digamma, ln_mass_at_mean};
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate};

/// Independent Student-t columns. The parameters are `locations`, `scales` and `degrees_of_freedom`, by state and column.
pub type StudentT = Columnwise<StudentColumn>;

/// One column of [`StudentT`].
#[derive(Debug)]
pub struct StudentColumn;

const LOCATION: usize = 0;
const SCALE: usize = 1;
const FREEDOM: usize = 2;

/// From the Cauchy distribution to one that is normal for all purposes.
const FREEDOM_RANGE: (f64, f64) = (1.0, 200.0);

impl Univariate for StudentColumn {
    const NAME: &'static str = "student-t";
    const ABOUT: &'static str = "Measurements with heavy tails or outliers, such as market returns";
    const SUPPORT: Support = Support::Reals;
    const PARAMETERS: &'static [(&'static str, Domain)] =
        &[("locations", Domain::Real), ("scales", Domain::Positive), ("degrees_of_freedom", Domain::Positive)];
    /// With u = 1 + d² / νσ² and d = x − μ: Σ γ d / u, Σ γ d² / u, Σ γ / u and Σ γ ln u.
    const STATISTICS: usize = 4;

    fn guess(moments: Moments) -> Vec<f64> {
        vec![moments.mean, 0.8 * moments.deviation, 8.0]
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        let (scale, half) = (parameters[SCALE], parameters[FREEDOM] / 2.0);
        // ln Γ(ν/2 + ½) − ln Γ(ν/2) − ½ ln νπ, without its cancellation.
        let gammas = (half - 0.5) * (0.5 / half).ln_1p() - 0.5 + ln_mass_at_mean(half) - ln_mass_at_mean(half + 0.5);
        let inverse_width = (scale * parameters[FREEDOM].sqrt()).recip();
        Coefficients::new(
            gammas - 0.5 * (2.0 * PI).ln() - scale.ln(),
            [parameters[LOCATION], inverse_width, -(half + 0.5)],
        )
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        let standard = (features[0] - terms[0]) * terms[1];
        let stretch = standard.mul_add(standard, 1.0);
        stretch.simd_lt(f64::INFINITY).select(ln(stretch), stretch).mul_add(terms[2], sum)
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        let standard = (features[0] - terms[0]) * terms[1];
        let stretch = standard.mul_add(standard, 1.0);
        let damped = weight / stretch;
        Normal::accumulate(features, terms, damped, sums);
        sums[2] += damped;
        sums[3] = weight.mul_add(ln(stretch), sums[3]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (old, floor) = (cell.get(FREEDOM), VARIANCE_FLOOR.sqrt() * cell.scale());
        // E[w] = (ν + 1) / νu, and E[ln w] = ln E[w] − (ln − ψ)((ν + 1) / 2).
        let boost = (old + 1.0) / old;
        let (mean_weight, mean_log) =
            (boost * sums[2] / count, boost.ln() - sums[3] / count - ln_less_digamma((old + 1.0) / 2.0));
        let variance = boost * Normal::recentre(sums[2], sums, cell) / count;
        let expanded = !cell.is_fixed(SCALE) && (variance / mean_weight).sqrt() > floor.max(cell.least_deviation());
        let expansion = if expanded { mean_weight } else { 1.0 };
        let scale = (variance / expansion).sqrt();
        cell.set_spread(SCALE, scale, floor, scale, cell.least_deviation());
        let spread = mean_weight / expansion + expansion.ln() - mean_log - 1.0;
        let (least, most) = FREEDOM_RANGE;
        // A jump may have left the range, if only by rounding.
        let within = old.clamp(least, most);
        let is_outside = (old - within).abs() > 1e-9 * within;
        if is_outside && !cell.is_fixed(FREEDOM) {
            cell.at_limit();
        }
        let from = if is_outside { old } else { within };
        cell.set(FREEDOM, ascend(from, least, most, |freedom| ln_less_digamma(freedom / 2.0) - spread));
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        let standard =
            rand_distr::StudentT::new(parameters[FREEDOM]).map_or(f64::NAN, |student| student.sample(random));
        parameters[LOCATION] + parameters[SCALE] * standard
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[LOCATION]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        StudentsT::new(parameters[LOCATION], parameters[SCALE], parameters[FREEDOM])
            .map_or(f64::NAN, |student| student.cdf(x))
    }
}
