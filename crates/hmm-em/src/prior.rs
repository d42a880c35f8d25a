//! The log-density of a fit's priors, up to a constant. With the log-likelihood it makes the objective, which updates
//! raise and by which starts are ranked.
//!
//! A prior adds s to the numerator of an estimate and c to its denominator. That is the maximum under:
//!
//! | Parameter | Log-density |
//! |---|---|
//! | A distribution's entry p | s ln p |
//! | A probability p | s ln p + (c − s) ln(1 − p) |
//! | A rate λ | s ln λ − c λ |
//! | A Gaussian's covariance Σ | −½ (c ln det Σ + tr Σ⁻¹S) |
//! | Its mean μ | −½ dᵀΣ⁻¹d, where d = (c μ − s) / √c |

use hmm_core::emission::Estimator;
use hmm_core::{Domain, Model, Parameter};
use nalgebra::{DMatrix, DVector};

/// `scales` has those of each factor's columns.
pub(crate) fn log_density(estimator: &Estimator, model: &Model, scales: &[Vec<f64>]) -> f64 {
    if estimator.pseudocount == 0.0 && estimator.priors.is_empty() {
        return 0.0;
    }
    let mut sum: f64 = model.chain().iter().map(|parameter| of_distributions(estimator, parameter)).sum();
    for (factor, scales) in model.factors().iter().zip(scales) {
        for parameter in factor.parameters() {
            sum += match parameter.shape.domain {
                Domain::Distribution => of_distributions(estimator, parameter),
                Domain::Probability | Domain::NonNegative => of_probabilities_or_rates(estimator, parameter, scales),
                _ => 0.0,
            };
        }
        if let [means, spreads, ..] = factor.parameters()
            && !estimator.priors.is_empty()
        {
            sum += match (means.shape.name, spreads.shape.name) {
                ("means", "variances") => of_gaussians(estimator, means, spreads, 1),
                ("means", "covariances") => of_gaussians(estimator, means, spreads, means.shape.row_length()),
                _ => 0.0,
            };
        }
    }
    sum
}

/// weight × ln x, where no weight is no term.
fn weighted_log(weight: f64, x: f64) -> f64 {
    if weight == 0.0 { 0.0 } else { weight * x.ln() }
}

fn of_distributions(estimator: &Estimator, parameter: &Parameter) -> f64 {
    let prior = estimator.prior_on(parameter);
    let length = parameter.shape.row_length();
    let mut sum = 0.0;
    for (number, row) in parameter.values.chunks_exact(length).enumerate() {
        let pseudocount = estimator.pseudocount_in(parameter, number);
        for (index, &probability) in (number * length..).zip(row) {
            let weight = pseudocount + prior.map_or(0.0, |prior| prior.at(index).0);
            // A shared pseudocount leaves zeros alone, and a negative weight makes them.
            let stays_zero = probability == 0.0 && (estimator.shared || weight < 0.0);
            if !parameter.is_fixed(index) && !stays_zero {
                sum += weighted_log(weight, probability);
            }
        }
    }
    sum
}

fn of_probabilities_or_rates(estimator: &Estimator, parameter: &Parameter, scales: &[f64]) -> f64 {
    let mut total = 0.0;
    for (index, &value) in parameter.values.iter().enumerate().filter(|&(index, _)| !parameter.is_fixed(index)) {
        let (sum, count) = estimator.imagined(parameter, index, scales);
        total += match parameter.shape.domain {
            Domain::Probability => weighted_log(sum, value) + weighted_log(count - sum, 1.0 - value),
            _ => weighted_log(sum, value) - count * value,
        };
    }
    total
}

/// Gaussians of `size` columns each. Independent columns are Gaussians of one.
fn of_gaussians(estimator: &Estimator, means: &Parameter, spreads: &Parameter, size: usize) -> f64 {
    let mut total = 0.0;
    for (number, entries) in spreads.values.chunks_exact(size * size).enumerate() {
        let Some(factor) = DMatrix::from_row_slice(size, size, entries).cholesky() else { continue };
        let offset = DVector::from_fn(size, |column, _| {
            let index = number * size + column;
            let (sum, count) = estimator.imagined(means, index, &[]);
            if count > 0.0 { (count * means.values[index] - sum) / count.sqrt() } else { 0.0 }
        });
        total -= 0.5 * offset.dot(&factor.solve(&offset));

        // A tied matrix has one prior, but a spherical variance has one for each column.
        let first = number * size * size;
        if spreads.shape.domain == Domain::Covariance && spreads.shape.leader(first) != first {
            continue;
        }
        let scatter = DMatrix::from_fn(size, size, |i, j| estimator.imagined(spreads, first + i * size + j, &[]).0);
        let count = estimator.imagined(spreads, first, &[]).1;
        total -= 0.5 * (count * factor.ln_determinant() + factor.solve(&scatter).trace());
    }
    total
}
