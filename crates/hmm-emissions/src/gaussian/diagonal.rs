//! Gaussians whose columns are independent given the state.

use std::f64::consts::{SQRT_2, TAU};

use hmm_core::emission::{Block, Emission, Moments, NEGLIGIBLE, Support, Update};
use hmm_core::vector::*;
use hmm_core::{Domain, Random};
use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::function::erf::erfc;

use crate::columnwise::Columns;
use crate::{Cell, Coefficients, Terms, Univariate};

/// The least variance, as a share of the square of the column's scale.
pub(crate) const VARIANCE_FLOOR: f64 = 1e-12;

const MEAN: usize = 0;
const VARIANCE: usize = 1;

/// One normal column.
#[derive(Debug)]
pub(crate) struct Normal;

impl Normal {
    /// Sets the mean, and returns the weighted sum of squares about it, with the mean's prior's share.
    pub fn recentre(count: f64, sums: &[f64], cell: &mut Cell) -> f64 {
        let (old, (prior_sum, prior_count)) = (cell.get(MEAN), cell.prior(MEAN));
        let mean = cell.set(MEAN, old + (sums[0] + prior_sum - prior_count * old) / (count + prior_count));
        let from_prior = if prior_count > 0.0 { (prior_count * mean - prior_sum).powi(2) / prior_count } else { 0.0 };
        let shift = mean - old;
        // After a very long move the difference is all rounding. Its size is then a safe value for one update.
        (sums[1] - shift * (2.0 * sums[0] - count * shift)).max(4.0 * f64::EPSILON * sums[1]) + from_prior
    }
}

impl Univariate for Normal {
    const NAME: &'static str = "gaussian";
    const ABOUT: &'static str = "";
    const SUPPORT: Support = Support::Reals;
    const PARAMETERS: &'static [(&'static str, Domain)] = &[("means", Domain::Real), ("variances", Domain::Positive)];
    const STATISTICS: usize = 2;

    fn guess(moments: Moments) -> Vec<f64> {
        vec![moments.mean, moments.deviation.powi(2)]
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        let variance = parameters[VARIANCE];
        Coefficients::new(-0.5 * (TAU.ln() + variance.ln()), [parameters[MEAN], -0.5 / variance])
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        let deviation = features[0] - terms[0];
        (deviation * terms[1]).mul_add(deviation, sum)
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        let deviation = features[0] - terms[0];
        let weighted = weight * deviation;
        sums[0] += weighted;
        sums[1] = weighted.mul_add(deviation, sums[1]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let (squares, (prior_sum, prior_count)) = (Self::recentre(count, sums, cell), cell.prior(VARIANCE));
        let variance = (squares + prior_sum) / (count + prior_count);
        let floor = VARIANCE_FLOOR * cell.scale().powi(2);
        cell.set_spread(VARIANCE, variance, floor, variance.max(0.0).sqrt(), cell.least_deviation().powi(2));
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        parameters[MEAN] + parameters[VARIANCE].sqrt() * random.sample::<f64, _>(StandardNormal)
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[MEAN]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        0.5 * erfc((parameters[MEAN] - x) / (SQRT_2 * parameters[VARIANCE].sqrt()))
    }
}

/// Normal columns that share one variance in each state.
#[derive(Debug)]
pub(super) struct Spherical(pub Columns<Normal>);

impl Emission for Spherical {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        self.0.log_densities(block, out);
    }

    fn statistics(&self) -> usize {
        self.0.statistics()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        self.0.accumulate(block, posteriors, statistics);
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        const CELL: usize = Columns::<Normal>::CELL;
        let columns = self.0.columns;
        let floor =
            VARIANCE_FLOOR * (0..columns).map(|column| update.scale(column).powi(2)).sum::<f64>() / columns as f64;
        let rounded = (0..columns).map(|column| update.least_deviation(column).powi(2)).fold(0.0, f64::max);
        for (state, cells) in statistics.chunks_exact(columns * CELL).enumerate() {
            let (mut squares, mut count) = (0.0, 0.0);
            for (column, sums) in cells.chunks_exact(CELL).enumerate().filter(|(_, sums)| sums[0] > NEGLIGIBLE) {
                let mut cell = Cell { update, state, column };
                let (prior_sum, prior_count) = cell.prior(VARIANCE);
                squares += Normal::recentre(sums[0], &sums[1..], &mut cell) + prior_sum;
                count += sums[0] + prior_count;
            }
            if count <= 0.0 {
                continue;
            }
            let variance = squares / count;
            for column in 0..columns {
                Cell { update, state, column }.set_spread(VARIANCE, variance, floor, variance.max(0.0).sqrt(), rounded);
            }
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        self.0.sample(state, random, out);
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        self.0.mean(state, column)
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        self.0.cumulative(state, column, x)
    }
}
