//! Gaussians with a covariance matrix Σ = L Lᵀ: the log-density is a constant less ½ |L⁻¹(x − μ)|².

use std::cell::RefCell;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::Arc;

use hmm_core::emission::{Block, Emission, Update};
use hmm_core::vector::*;
use hmm_core::{Error, Parameter, Random, Result};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::missing::Gaps;
use super::{Normal, estimate};
use crate::Univariate;

/// Rows of L⁻¹ in a register block.
const PANEL: usize = 8;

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
    /// L⁻¹ / √2, in panels of eight rows, each listed column by column up to the diagonal.
    whitener: Vec<[f64; PANEL]>,
    constant: f64,
}

thread_local! {
    /// A block's deviations from one state's mean, and those times its posteriors.
    static SCRATCH: RefCell<[Vec<Lanes>; 2]> = RefCell::default();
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

    fn deviations(&self, block: &Block, out: &mut Vec<Lanes>) {
        out.resize(block.numbers.height() * self.mean.len(), Lanes::default());
        dispatch!(block.level, simd => {
            for (out, row) in out.chunks_exact_mut(self.mean.len()).zip(block.numbers.rows()) {
                for ((out, x), &mean) in out.iter_mut().zip(row).zip(self.mean.as_slice()) {
                    out.store(x.load(simd) - mean);
                }
            }
        });
    }

    /// Writes the log-densities of the deviations to one column of `out`.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, deviations: &[Lanes], state: usize, out: &mut TileMut) {
        let (size, mut outputs) = (self.mean.len(), out.rows());
        for rows in deviations.chunks_exact(2 * size) {
            let rows = [&rows[..size], &rows[size..]];
            let sums = if roomy::<S>() {
                self.distances(simd, rows)
            } else {
                [self.distances(simd, [rows[0]])[0], self.distances(simd, [rows[1]])[0]]
            };
            for sum in sums {
                let Some(out) = outputs.next() else { return };
                out[state].store(splat(simd, self.constant) - sum);
            }
        }
    }

    /// ½ |L⁻¹ d|² for `R` rows of deviations.
    #[inline(always)]
    fn distances<S: Simd, const R: usize>(&self, simd: S, rows: [&[Lanes]; R]) -> [Vector<S>; R] {
        let (size, mut whitener) = (self.mean.len(), &self.whitener[..]);
        let mut totals = [splat(simd, 0.0); R];
        for first in (0..size).step_by(PANEL) {
            let weights;
            (weights, whitener) = whitener.split_at(size.min(first + PANEL));
            match size - first {
                1..=2 => add_squares::<S, R, 2>(simd, weights, first, rows, &mut totals),
                3..=4 => add_squares::<S, R, 4>(simd, weights, first, rows, &mut totals),
                5..=6 => add_squares::<S, R, 6>(simd, weights, first, rows, &mut totals),
                _ => add_squares::<S, R, PANEL>(simd, weights, first, rows, &mut totals),
            }
        }
        totals
    }
}

/// Adds the squares of `I` whitened deviations, from number `first` on.
#[inline(always)]
fn add_squares<S: Simd, const R: usize, const I: usize>(
    simd: S,
    weights: &[[f64; PANEL]],
    first: usize,
    rows: [&[Lanes]; R],
    totals: &mut [Vector<S>; R],
) {
    let rows = rows.map(|row| &row[..weights.len()]);
    let mut whitened = [[splat(simd, 0.0); I]; R];
    for (column, weights) in weights[..first].iter().enumerate() {
        for r in 0..R {
            for i in 0..I {
                whitened[r][i] = rows[r][column].load(simd).mul_add(weights[i], whitened[r][i]);
            }
        }
    }
    // The triangle on the diagonal.
    for k in 0..I {
        let Some(weights) = weights.get(first + k) else { break };
        for r in 0..R {
            for i in k..I {
                whitened[r][i] = rows[r][first + k].load(simd).mul_add(weights[i], whitened[r][i]);
            }
        }
    }
    for (total, whitened) in totals.iter_mut().zip(whitened) {
        for value in whitened {
            *total = value.mul_add(value, *total);
        }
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
        let mut gaps = Gaps::find(block);
        SCRATCH.with_borrow_mut(|[deviations, _]| {
            let mut corrections = Vec::new();
            for (index, state) in self.states.iter().enumerate() {
                state.deviations(block, deviations);
                gaps.fill(&state.precision, deviations, |gap| {
                    corrections.push((gap.row, gap.lane, gap.log_correction()))
                });
                dispatch!(block.level, simd => state.score(simd, deviations, index, out));
                corrections.drain(..).for_each(|(row, lane, correction)| out.row(row)[index].0[lane] += correction);
            }
        });
    }

    fn statistics(&self) -> usize {
        self.states.len() * self.per_state()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        let (size, mut gaps) = (self.columns, Gaps::find(block));
        SCRATCH.with_borrow_mut(|[deviations, weighted]| {
            for (index, (state, totals)) in
                self.states.iter().zip(statistics.chunks_exact_mut(self.per_state())).enumerate()
            {
                let (first_moments, second_moments) = totals.split_at_mut(1 + size);
                state.deviations(block, deviations);
                gaps.fill(&state.precision, deviations, |gap| {
                    gap.add_covariance(posteriors.row(gap.row)[index].0[gap.lane], size, second_moments);
                });
                weighted.resize(deviations.len(), Lanes::default());
                dispatch!(block.level, simd => weigh(simd, posteriors, index, deviations, weighted, first_moments));
                lower_outer_products(
                    block.level,
                    Tile::new(weighted, size, size),
                    Tile::new(deviations, size, size),
                    second_moments,
                );
            }
        });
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

/// Multiplies the deviations by one state's posteriors, and adds up the posteriors and then each column.
#[inline(always)]
fn weigh<S: Simd>(
    simd: S,
    posteriors: Tile,
    state: usize,
    deviations: &[Lanes],
    weighted: &mut [Lanes],
    totals: &mut [f64],
) {
    const GROUP: usize = 4;
    let size = totals.len() - 1;
    for first in (0..size).step_by(GROUP) {
        let (mut count, mut sums) = (splat(simd, 0.0), [splat(simd, 0.0); GROUP]);
        let rows = weighted.chunks_exact_mut(size).zip(deviations.chunks_exact(size));
        for ((weighted, deviations), weights) in rows.zip(posteriors.rows()) {
            let weight = weights[state].load(simd);
            count += weight;
            for (offset, sum) in sums.iter_mut().enumerate() {
                let Some(deviation) = deviations.get(first + offset) else { break };
                let product = weight * deviation.load(simd);
                weighted[first + offset].store(product);
                *sum += product;
            }
        }
        if first == 0 {
            totals[0] += count.reduce_sum();
        }
        for (total, sum) in totals[1 + first..].iter_mut().zip(sums) {
            *total += sum.reduce_sum();
        }
    }
}
