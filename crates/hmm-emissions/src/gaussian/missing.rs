//! Partly missing rows under a covariance matrix.
//!
//! With P = Σ⁻¹, and M the missing columns, the missing deviations given the others have mean −P_MM⁻¹ (P d)_M and
//! covariance P_MM⁻¹. Filling in that mean lets the row take the ordinary vector path: the marginal density is the
//! full one at the filled point times √det(2π P_MM⁻¹), and the second moments gain P_MM⁻¹.

use std::f64::consts::TAU;

use hmm_core::emission::Block;
use hmm_core::vector::{Lanes, Tile, WIDTH};
use nalgebra::DMatrix;

use super::kernels::Deviations;

/// The observations of a block that lack values.
pub(super) struct Gaps<'a> {
    values: Tile<'a>,
    /// The values less one state's mean, with the gaps filled, and the zeros that they then deviate from.
    filled: (Vec<Lanes>, Vec<f64>),
    /// Row, lane, and the end of its list in `columns`.
    observations: Vec<(usize, usize, usize)>,
    columns: Vec<usize>,
    inverse: Vec<f64>,
    pulls: Vec<f64>,
}

/// One observation whose gaps have just been filled.
pub(super) struct Gap<'a> {
    pub row: usize,
    pub lane: usize,
    columns: &'a [usize],
    /// P_MM⁻¹.
    covariance: &'a [f64],
    /// ln det P_MM.
    log_determinant: f64,
}

impl Gap<'_> {
    /// What turns the full log-density at the filled point into the marginal one.
    pub fn log_correction(&self) -> f64 {
        0.5 * (self.columns.len() as f64 * TAU.ln() - self.log_determinant)
    }

    /// Adds the uncertainty of the filled values to a `size` × `size` matrix of second moments.
    pub fn add_covariance(&self, weight: f64, size: usize, moments: &mut [f64]) {
        for (&i, row) in self.columns.iter().zip(self.covariance.chunks_exact(self.columns.len())) {
            self.columns.iter().zip(row).for_each(|(&j, covariance)| moments[i * size + j] += weight * covariance);
        }
    }
}

impl<'a> Gaps<'a> {
    pub fn find(block: &Block<'a>) -> Self {
        let (mut observations, mut columns) = (Vec::new(), Vec::new());
        for (row, values) in block.numbers.rows().enumerate().take(if block.facts.gaps { usize::MAX } else { 0 }) {
            for lane in 0..WIDTH {
                let before = columns.len();
                columns.extend((0..values.len()).filter(|&column| values[column].0[lane].is_nan()));
                if columns.len() > before {
                    observations.push((row, lane, columns.len()));
                }
            }
        }
        Self {
            values: block.numbers,
            filled: Default::default(),
            observations,
            columns,
            inverse: Vec::new(),
            pulls: Vec::new(),
        }
    }

    /// The block's deviations from `mean`, each missing one being its conditional mean. Reports each observation
    /// that had gaps.
    pub fn fill<'b>(
        &'b mut self,
        mean: &'b [f64],
        precision: &DMatrix<f64>,
        mut report: impl FnMut(&Gap),
    ) -> Deviations<'b> {
        if self.observations.is_empty() {
            return Deviations { values: self.values, centre: mean };
        }
        let (size, precision, (deviations, zeros), mut start) = (mean.len(), precision.as_slice(), &mut self.filled, 0);
        zeros.resize(size, 0.0);
        deviations.clear();
        for row in self.values.rows() {
            deviations.extend(row.iter().zip(mean).map(|(values, mean)| Lanes(values.0.map(|x| x - mean))));
        }
        for &(row, lane, end) in &self.observations {
            let (columns, deviations) = (&self.columns[start..end], &mut deviations[row * size..][..size]);
            start = end;
            columns.iter().for_each(|&column| deviations[column].0[lane] = 0.0);
            self.inverse.clear();
            self.pulls.clear();
            for &column in columns {
                let precision = &precision[column * size..][..size];
                self.inverse.extend(columns.iter().map(|&other| precision[other]));
                self.pulls.push(precision.iter().zip(&*deviations).map(|(entry, known)| entry * known.0[lane]).sum());
            }
            let log_determinant = invert(&mut self.inverse, columns.len());
            for (&column, inverse) in columns.iter().zip(self.inverse.chunks_exact(columns.len())) {
                deviations[column].0[lane] =
                    -inverse.iter().zip(&self.pulls).map(|(entry, pull)| entry * pull).sum::<f64>();
            }
            report(&Gap { row, lane, columns, covariance: &self.inverse, log_determinant });
        }
        Deviations { values: Tile::new(deviations, size, size), centre: zeros }
    }
}

/// Inverts a small positive-definite matrix in place by Gauss–Jordan elimination and returns its log-determinant.
/// It runs once per observation and state, where a library's allocations would cost more than the arithmetic.
fn invert(matrix: &mut [f64], size: usize) -> f64 {
    let mut log_determinant = 0.0;
    for k in 0..size {
        let pivot = std::mem::replace(&mut matrix[k * size + k], 1.0);
        log_determinant += pivot.ln();
        matrix[k * size..][..size].iter_mut().for_each(|entry| *entry /= pivot);
        for i in (0..size).filter(|&i| i != k) {
            let factor = std::mem::take(&mut matrix[i * size + k]);
            (0..size).for_each(|j| matrix[i * size + j] -= factor * matrix[k * size + j]);
        }
    }
    log_determinant
}
