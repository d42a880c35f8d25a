//! Log-normal: ln x is normal. The density keeps the Jacobian 1 / x, so it can be compared with others.

use hmm_core::emission::{Moments, Support};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};

use crate::gaussian::{Normal, VARIANCE_FLOOR};
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate, WithZeros};

/// Independent log-normal columns. The parameters are `log_means` and `log_variances`, those of ln x, and
/// `zero_probabilities`, by state and column.
pub type LogNormal = Columnwise<WithZeros<LogNormalColumn>>;

/// The positive part of one column of [`LogNormal`].
#[derive(Debug)]
pub struct LogNormalColumn;

impl Univariate for LogNormalColumn {
    const NAME: &'static str = "log-normal";
    const ABOUT: &'static str = "Positive amounts with a long right tail, with a mass at 0 if the data has exact zeros";
    const SUPPORT: Support = Support::Positive;
    const PARAMETERS: &'static [(&'static str, Domain)] =
        &[("log_means", Domain::Real), ("log_variances", Domain::Positive)];
    const STATISTICS: usize = Normal::STATISTICS;

    fn guess(Moments { mean, deviation }: Moments) -> Vec<f64> {
        let variance = (deviation / mean).powi(2).ln_1p();
        vec![mean.ln() - variance / 2.0, variance.max(100.0 * VARIANCE_FLOOR)]
    }

    fn coefficients(parameters: &[f64], large: bool) -> Coefficients {
        Normal::coefficients(parameters, large)
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], large: bool, sum: Vector<S>) -> Vector<S> {
        Normal::log_density(&[features[1]; 6], terms, large, sum - features[1])
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        Normal::accumulate(&[features[1]; 6], terms, weight, sums);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let squares = Normal::recentre(count, sums, cell);
        // Logarithms have no units, so the floor needs no scale.
        let variance = squares / count;
        // A narrow log-normal's standard deviation is its median times that of its logarithms.
        let median = cell.get(0).exp();
        let rounded = (cell.least_deviation() / median).powi(2);
        cell.set_spread(1, variance, VARIANCE_FLOOR, median * variance.max(0.0).sqrt(), rounded);
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        Normal::sample(parameters, random).exp()
    }

    fn mean(parameters: &[f64]) -> f64 {
        (parameters[0] + parameters[1] / 2.0).exp()
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        Normal::cumulative(parameters, x.ln())
    }
}
