//! Bernoulli: P(1) = p and P(0) = 1 − p.

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand::RngExt;

use crate::{Cell, Coefficients, Columnwise, Terms, Univariate};

/// Independent columns of 0 and 1. The parameter is `probabilities`, of a 1, by state and column.
pub type Bernoulli = Columnwise<BernoulliColumn>;

/// One column of [`Bernoulli`].
#[derive(Debug)]
pub struct BernoulliColumn;

impl Univariate for BernoulliColumn {
    const NAME: &'static str = "bernoulli";
    const ABOUT: &'static str = "Columns of 0 and 1, such as marks that are present or absent";
    const SUPPORT: Support = Support::Binary;
    const PARAMETERS: &'static [(&'static str, Domain)] = &[("probabilities", Domain::Probability)];
    const STATISTICS: usize = 1;

    fn guess(moments: Moments) -> Vec<f64> {
        vec![moments.mean.clamp(0.01, 0.99)]
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        Coefficients::new(0.0, [(-parameters[0]).ln_1p(), parameters[0].ln()])
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        features[0].simd_gt(0.0).select(sum + terms[1], sum + terms[0])
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, _: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        sums[0] = weight.mul_add(features[0], sums[0]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (prior_sum, prior_count) = cell.prior(0);
        cell.set(0, ((sums[0] + prior_sum) / (count + prior_count)).min(1.0));
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        random.random_bool(parameters[0]).into()
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[0]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        match x {
            ..0.0 => 0.0,
            0.0..1.0 => 1.0 - parameters[0],
            _ => 1.0,
        }
    }
}
