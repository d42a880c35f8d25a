//! Poisson: P(x) = λˣ e^−λ / x!.

use std::sync::LazyLock;

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand_distr::Distribution;

use crate::special::{gamma_tail, ln_mass_at_mean, ln_ratio};
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate};

/// Independent Poisson counts. The parameter is `rates`, by state and column.
pub type Poisson = Columnwise<PoissonColumn>;

/// One column of [`Poisson`].
#[derive(Debug)]
pub struct PoissonColumn;

/// ln x! for a count.
#[inline]
pub(crate) fn ln_factorial(x: f64) -> f64 {
    static TABLE: LazyLock<[f64; 256]> =
        LazyLock::new(|| std::array::from_fn(|x| statrs::function::factorial::ln_factorial(x as u64)));
    TABLE.get(x as usize).copied().unwrap_or_else(|| x * x.ln() - x - ln_mass_at_mean(x))
}

/// x ln(rate / x) + x − rate, the log-mass at `rate` less that at x: the saddle-point form, in which the terms that
/// cancel are only as large as x − rate.
#[inline(always)]
fn ln_mass_ratio<S: Simd>(x: Vector<S>, rate: Vector<S>) -> Vector<S> {
    let (count, excess) = (x.max(1.0), rate - x);
    let log = ln_ratio(rate / count, excess / count);
    x.mul_sub(rate.simd_gt(0.0).select(log, splat(x.simd, f64::MIN)), excess)
}

/// A Poisson draw that allows a rate of 0.
pub(crate) fn draw(rate: f64, random: &mut Random) -> f64 {
    rand_distr::Poisson::new(rate).map_or(rate.round(), |poisson| poisson.sample(random))
}

impl Univariate for PoissonColumn {
    const NAME: &'static str = "poisson";
    const ABOUT: &'static str = "Counts whose variance equals their mean";
    const SUPPORT: Support = Support::Counts;
    const PARAMETERS: &'static [(&'static str, Domain)] = &[("rates", Domain::NonNegative)];
    const STATISTICS: usize = 1;
    const LARGE: f64 = 1e4;

    fn guess(moments: Moments) -> Vec<f64> {
        vec![moments.mean.max(0.01)]
    }

    #[inline(always)]
    fn constant(x: f64, large: bool) -> f64 {
        if large { ln_mass_at_mean(x) } else { -ln_factorial(x) }
    }

    fn coefficients(parameters: &[f64], large: bool) -> Coefficients {
        let rate = parameters[0];
        // A finite stand-in for ln 0 keeps 0 · ln 0 at 0.
        Coefficients::new(if large { 0.0 } else { -rate }, [rate.ln().max(f64::MIN), rate])
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], large: bool, sum: Vector<S>) -> Vector<S> {
        let (x, [ln_rate, rate, ..]) = (features[0], *terms);
        if large { sum + ln_mass_ratio(x, splat(x.simd, rate)) } else { x.mul_add(ln_rate, sum) }
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, _: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        sums[0] = weight.mul_add(features[0], sums[0]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (prior_sum, prior_count) = cell.prior(0);
        cell.set(0, (sums[0] + prior_sum) / (count + prior_count));
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        draw(parameters[0], random)
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[0]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        match parameters[0] {
            _ if x < 0.0 => 0.0,
            0.0 => 1.0,
            rate => gamma_tail(x.floor().min(1e300) + 1.0, rate),
        }
    }
}
