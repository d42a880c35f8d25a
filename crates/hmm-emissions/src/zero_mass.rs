//! A probability of exactly 0 beside a density on the positive numbers.
//!
//! The mass is a parameter like any other. In data without zeros it is estimated as 0, and then does not count.

use std::marker::PhantomData;

use hmm_core::emission::{Moments, NEGLIGIBLE, Support, ZERO_PROBABILITIES};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand::RngExt;

use crate::{Cell, Coefficients, Terms, Univariate};

/// The positive family `U`, with a mass at 0. `U` has two parameters, sees ln x as its second feature, and uses at most
/// four terms and four sums.
#[derive(Debug)]
pub struct WithZeros<U>(PhantomData<U>);

const MASS: usize = 2;

impl<U: Univariate> Univariate for WithZeros<U> {
    const NAME: &'static str = U::NAME;
    const ABOUT: &'static str = U::ABOUT;
    const SUPPORT: Support = Support::NonNegative;
    const PARAMETERS: &'static [(&'static str, Domain)] =
        &[U::PARAMETERS[0], U::PARAMETERS[1], (ZERO_PROBABILITIES, Domain::Probability)];
    const OPTIONAL: usize = 1;
    const FEATURES: usize = 2;
    /// `U`'s, and then the weights of the positive values and of the zeros.
    const STATISTICS: usize = U::STATISTICS + 2;

    fn guess(moments: Moments) -> Vec<f64> {
        let mut parameters = U::guess(Moments { mean: moments.mean.max(0.1 * moments.deviation), ..moments });
        parameters.push(0.1);
        parameters
    }

    #[inline(always)]
    fn prepare<S: Simd>(features: &mut Terms<S>) {
        features[1] = ln(at_least(features[0], splat(features[0].simd, f64::MIN_POSITIVE)));
    }

    fn coefficients(parameters: &[f64], large: bool) -> Coefficients {
        let Coefficients { constant, mut terms } = U::coefficients(parameters, large);
        (terms[4], terms[5]) = (constant + (-parameters[MASS]).ln_1p(), parameters[MASS].ln());
        Coefficients { constant: 0.0, terms }
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], large: bool, sum: Vector<S>) -> Vector<S> {
        features[0].simd_gt(0.0).select(U::log_density(features, terms, large, sum + terms[4]), sum + terms[5])
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        let positive = features[0].simd_gt(0.0).select(weight, splat(weight.simd, 0.0));
        U::accumulate(features, terms, positive, sums);
        sums[U::STATISTICS] += positive;
        sums[U::STATISTICS + 1] += weight - positive;
    }

    fn maximise(_: f64, sums: &[f64], cell: &mut Cell) {
        let (positive, zeros) = (sums[U::STATISTICS], sums[U::STATISTICS + 1]);
        let (prior_sum, prior_count) = cell.prior(MASS);
        cell.set(MASS, (zeros + prior_sum) / (positive + zeros + prior_count));
        let noted = cell.update.collapses().len();
        if positive > NEGLIGIBLE {
            U::maximise(positive, sums, cell);
        }
        // A dry state that shows one tip of a gauge now and then does not sit on one value, and its floor is sound.
        if zeros > positive && cell.least_deviation() > 0.0 {
            cell.update.collapses()[noted..].iter_mut().for_each(|collapse| collapse.observations = Some(0.0));
        }
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        if random.random_bool(parameters[MASS]) { 0.0 } else { U::sample(parameters, random).max(f64::MIN_POSITIVE) }
    }

    fn mean(parameters: &[f64]) -> f64 {
        (1.0 - parameters[MASS]) * U::mean(parameters)
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        let positive = if x > 0.0 { U::cumulative(parameters, x) } else { 0.0 };
        if x < 0.0 { 0.0 } else { parameters[MASS] + (1.0 - parameters[MASS]) * positive }
    }
}
