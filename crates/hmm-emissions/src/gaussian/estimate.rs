//! The M-step for covariance matrices, and what keeps them invertible.

use hmm_core::emission::{NEGLIGIBLE, Update};
use nalgebra::{DMatrix, DVector};

use super::VARIANCE_FLOOR;

const MEANS: usize = 0;
const COVARIANCES: usize = 1;

/// The least eigenvalue of a correlation matrix. Below it, rounding would show in the log-determinant.
const CORRELATION_FLOOR: f64 = 1e-7;
/// A sum of squares that recentring leaves under this share of its size has no reliable digits.
const CANCELLATION: f64 = 64.0 * f64::EPSILON;

/// Updates the consecutive states from `first` on that share a covariance matrix, given their statistics.
pub(super) fn maximise(first: usize, size: usize, statistics: &[f64], update: &mut Update) {
    let entries = first * size * size..(first + 1) * size * size;
    let old = DMatrix::from_row_slice(size, size, &update.parameter(COVARIANCES).values[entries.clone()]);
    let mut count = update.prior(COVARIANCES, entries.start).1;
    let mut scatter = DMatrix::from_row_iterator(size, size, entries.map(|entry| update.prior(COVARIANCES, entry).0));
    let states = (first..).zip(statistics.chunks_exact(1 + size + size * size));
    let live: Vec<_> = states.clone().filter(|(_, sums)| sums[0] > NEGLIGIBLE).collect();
    for &(state, sums) in &live {
        scatter += recentre(state, sums, &old, update);
        count += sums[0];
    }
    let estimate = scatter / count;
    if live.is_empty() || !estimate.iter().all(|entry| entry.is_finite()) {
        return;
    }
    let (floored, collapsed) = floor(&estimate, update);
    // Flooring is not the constrained maximum, so the old matrix may be the better one.
    let chosen =
        if floored == estimate || misfit(&floored, &estimate) <= misfit(&old, &estimate) { floored } else { old };
    for (state, _) in states {
        for (entry, &value) in chosen.iter().enumerate() {
            update.set(COVARIANCES, state * size * size + entry, value);
        }
    }
    for (state, _) in live {
        collapsed.iter().for_each(|&column| update.collapsed(state, column));
        (0..size).for_each(|column| update.note_deviation(state, column, estimate[(column, column)].sqrt()));
    }
}

/// Sets a state's mean, and returns the weighted scatter matrix about it.
fn recentre(state: usize, sums: &[f64], covariance: &DMatrix<f64>, update: &mut Update) -> DMatrix<f64> {
    let size = covariance.nrows();
    let (count, first_moments) = (sums[0], DVector::from_column_slice(&sums[1..][..size]));
    let second_moments = DMatrix::from_fn(size, size, |i, j| sums[1 + size + i.max(j) * size + i.min(j)]);
    let old = DVector::from_column_slice(&update.parameter(MEANS).values[state * size..][..size]);
    let priors: Vec<_> = (0..size).map(|column| update.prior(MEANS, state * size + column)).collect();
    let mut wanted =
        DVector::from_fn(size, |i, _| (first_moments[i] + priors[i].0 - priors[i].1 * old[i]) / (count + priors[i].1));

    // Entries that are held fixed pull the correlated ones: subtract the regression on the moves they forgo.
    let held: Vec<_> = (0..size).filter(|column| update.parameter(MEANS).is_fixed(state * size + column)).collect();
    if let Some(among_held) = covariance.select_rows(&held).select_columns(&held).cholesky() {
        wanted -= covariance.select_columns(&held) * among_held.solve(&wanted.select_rows(&held));
    }

    let shift = DVector::from_fn(size, |i, _| update.set(MEANS, state * size + i, old[i] + wanted[i]) - old[i]);
    let from_prior = DVector::from_fn(size, |i, _| match priors[i] {
        (sum, count) if count > 0.0 => (count * (old[i] + shift[i]) - sum) / count.sqrt(),
        _ => 0.0,
    });
    let about_mean = |i: usize, j: usize| {
        let moved = count * (shift[i] * shift[j]) - (shift[i] * first_moments[j] + first_moments[i] * shift[j]);
        second_moments[(i, j)] + moved
    };
    let is_lost: Vec<_> = (0..size).map(|i| about_mean(i, i) < CANCELLATION * second_moments[(i, i)]).collect();
    DMatrix::from_fn(size, size, |i, j| {
        // After a very long move the difference is all rounding. Its size is then a safe variance for one update.
        let scatter = match (is_lost[i] || is_lost[j], i == j) {
            (false, _) => about_mean(i, j),
            (true, true) => CANCELLATION * second_moments[(i, i)],
            (true, false) => 0.0,
        };
        scatter + from_prior[i] * from_prior[j]
    })
}

/// Raises tiny variances and tiny eigenvalues of the correlation matrix, neither of which depends on units.
/// Also returns the columns that are constant, or that follow from the columns before them.
fn floor(estimate: &DMatrix<f64>, update: &Update) -> (DMatrix<f64>, Vec<usize>) {
    let size = estimate.nrows();
    let least = |column: usize| VARIANCE_FLOOR * update.scale(column).powi(2);
    let mut collapsed: Vec<_> = (0..size).filter(|&i| estimate[(i, i)] <= least(i)).collect();
    let deviations =
        DVector::from_fn(size, |i, _| estimate[(i, i)].max(least(i)).sqrt().max(update.least_deviation(i)));
    let is_too_fine = (0..size).any(|i| estimate[(i, i)] < update.least_deviation(i).powi(2));
    let correlation = |i: usize, j: usize| if i == j { 1.0 } else { estimate[(i, j)] / deviations[i] / deviations[j] };
    let mut correlations = DMatrix::from_fn(size, size, correlation);
    if (&correlations - DMatrix::identity(size, size) * CORRELATION_FLOOR).cholesky().is_none() {
        let mut eigen = correlations.symmetric_eigen();
        for (value, direction) in eigen.eigenvalues.iter_mut().zip(eigen.eigenvectors.column_iter()) {
            if *value <= CORRELATION_FLOOR {
                *value = CORRELATION_FLOOR;
                collapsed.extend(direction.iter().rposition(|loading| loading.abs() > 0.1 * direction.amax()));
            }
        }
        correlations = eigen.recompose();
    }
    if collapsed.is_empty() && !is_too_fine {
        return (estimate.clone(), collapsed);
    }
    (
        DMatrix::from_fn(size, size, |i, j| correlations[(i.max(j), i.min(j))] * (deviations[i] * deviations[j])),
        collapsed,
    )
}

/// ln det Σ + tr Σ⁻¹S, which is −2Q per observation, up to a constant.
fn misfit(covariance: &DMatrix<f64>, estimate: &DMatrix<f64>) -> f64 {
    covariance
        .clone()
        .cholesky()
        .map_or(f64::INFINITY, |factor| factor.ln_determinant() + factor.solve(estimate).trace())
}
