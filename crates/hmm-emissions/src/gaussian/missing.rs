//! Partly missing rows under a covariance matrix.
//!
//! With P = Σ⁻¹, and M the missing columns, the missing deviations given the others have mean −P_MM⁻¹ (P d)_M and
//! covariance P_MM⁻¹. Filling in that mean lets the row take the ordinary vector path: the marginal density is the
//! full one at the filled point times √det(2π P_MM⁻¹), and the second moments gain P_MM⁻¹.

use std::f64::consts::TAU;

use hmm_core::emission::Block;
use hmm_core::vector::{Lanes, WIDTH};
use nalgebra::DMatrix;

/// The observations of a block that lack values.
#[derive(Default)]
pub(super) struct Gaps {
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

impl Gaps {
    pub fn find(block: &Block) -> Self {
        let mut gaps = Self::default();
        for (row, values) in block.numbers.rows().enumerate().filter(|_| block.facts.gaps) {
            for lane in 0..WIDTH {
                let before = gaps.columns.len();
                gaps.columns.extend((0..values.len()).filter(|&column| values[column].0[lane].is_nan()));
                if gaps.columns.len() > before {
                    gaps.observations.push((row, lane, gaps.columns.len()));
                }
            }
        }
        gaps
    }

    /// Replaces each missing deviation by its conditional mean, and reports each such observation.
    pub fn fill(&mut self, precision: &DMatrix<f64>, deviations: &mut [Lanes], mut report: impl FnMut(&Gap)) {
        let (size, precision, mut start) = (precision.nrows(), precision.as_slice(), 0);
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
