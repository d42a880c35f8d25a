//! Gaussians with a covariance matrix Σ = L Lᵀ: the log-density is a constant less ½ |L⁻¹(x − μ)|².

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::Arc;

use hmm_core::emission::{Block, Emission, Update};
use hmm_core::vector::*;
use hmm_core::{Error, Parameter, Random, Result};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::kernels::{self, PANEL};
use super::missing::Gaps;
use super::{Normal, estimate};
use crate::Univariate;

#[derive(Debug)]
pub(crate) struct Full {
    columns: usize,
    /// How many consecutive states share one covariance matrix.
    sharing: usize,
    states: Vec<State>,
}

#[derive(Debug)]
struct State {
    mean: DVector<f64>,
    cholesky: DMatrix<f64>,
    /// Σ⁻¹, for filling in missing values.
    precision: DMatrix<f64>,
    /// L⁻¹ / √2, laid out for [`kernels::score`].
    whitener: Vec<[f64; PANEL]>,
    constant: f64,
}

impl State {
    fn new(mean: &[f64], covariance: &[f64]) -> Option<Self> {
        let size = mean.len();
        let cholesky = DMatrix::from_row_slice(size, size, covariance).cholesky()?.unpack();
        let inverse = cholesky.solve_lower_triangular(&DMatrix::identity(size, size))?;
        let entry = |row, column| inverse.get((row, column)).map_or(0.0, |entry| entry * FRAC_1_SQRT_2);
        let panel = |first: usize| {
            (0..size.min(first + PANEL)).map(move |column| std::array::from_fn(|row| entry(first + row, column)))
        };
        Some(Self {
            mean: DVector::from_column_slice(mean),
            constant: -0.5 * size as f64 * TAU.ln() - cholesky.diagonal().iter().map(|pivot| pivot.ln()).sum::<f64>(),
            whitener: (0..size).step_by(PANEL).flat_map(panel).collect(),
            precision: inverse.tr_mul(&inverse),
            cholesky,
        })
    }
}

impl Full {
    /// Takes means and covariances whose leading axes together run over the states.
    pub fn new(parameters: &Arc<[Parameter]>, sharing: usize) -> Result<Self> {
        let columns = parameters[0].shape.row_length();
        let pairs = parameters[0].values.chunks(columns).zip(parameters[1].values.chunks(columns * columns));
        let states = pairs.map(|(mean, covariance)| State::new(mean, covariance)).collect::<Option<_>>();
        let states = states.ok_or_else(|| Error::Model("a covariance matrix is not positive definite".into()))?;
        Ok(Self { columns, sharing, states })
    }

    /// A state's statistics: its total weight, Σ γ d, and the lower triangle of Σ γ d dᵀ, where d = x − μ.
    fn per_state(&self) -> usize {
        1 + self.columns + self.columns * self.columns
    }
}

impl Emission for Full {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        let (mut gaps, mut corrections) = (Gaps::find(block), Vec::new());
        for (index, State { mean, precision, whitener, constant, .. }) in self.states.iter().enumerate() {
            let deviations = gaps
                .fill(mean.as_slice(), precision, |gap| corrections.push((gap.row, gap.lane, gap.log_correction())));
            dispatch!(block.level, simd => kernels::score(simd, deviations, whitener, *constant, index, out));
            corrections.drain(..).for_each(|(row, lane, correction)| out.row(row)[index].0[lane] += correction);
        }
    }

    fn statistics(&self) -> usize {
        self.states.len() * self.per_state()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        let (size, mut gaps) = (self.columns, Gaps::find(block));
        let mut fetch =
            block.upcoming.spread_over(self.states.len() * posteriors.height() * size.div_ceil(4).pow(2).div_ceil(2));
        for (index, (state, totals)) in
            self.states.iter().zip(statistics.chunks_exact_mut(self.per_state())).enumerate()
        {
            let deviations = gaps.fill(state.mean.as_slice(), &state.precision, |gap| {
                gap.add_covariance(posteriors.row(gap.row)[index].0[gap.lane], size, &mut totals[1 + size..]);
            });
            dispatch!(block.level, simd => kernels::accumulate(simd, deviations, posteriors, index, totals, &mut fetch));
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        for (group, statistics) in statistics.chunks_exact(self.sharing * self.per_state()).enumerate() {
            estimate::maximise(group * self.sharing, self.columns, statistics, update);
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        let State { mean, cholesky, .. } = &self.states[state];
        out.copy_from_slice(mean.as_slice());
        for column in cholesky.column_iter() {
            let noise: f64 = random.sample(StandardNormal);
            out.iter_mut().zip(&column).for_each(|(out, loading)| *out += loading * noise);
        }
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        self.states[state].mean[column]
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        Normal::cumulative(&[self.mean(state, column), self.states[state].cholesky.row(column).norm_squared()], x)
    }
}
