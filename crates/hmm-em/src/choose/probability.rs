//! A likelihood as a probability, so that densities and masses can be ranked together.
//!
//! A value that was rounded to the step h has about the probability h × density. So each value that a density
//! explains adds ln h to the log-likelihood, and those that a mass explains add nothing.

use hmm_core::{Column, Corpus, Result};

use crate::Group;

/// What turns the log-likelihood of these families into a log-probability.
pub fn offset(groups: &[Group], corpus: &Corpus) -> Result<f64> {
    let mut total = 0.0;
    for Group { columns, family } in groups.iter().filter(|group| !group.family.support().is_discrete()) {
        for column in corpus.columns_named(columns)? {
            let has_density = |value: &f64| !(value.is_nan() || *value == 0.0 && family.has_zero_mass());
            let mut values = column.as_numbers();
            let sequences = corpus.lengths().zip(corpus.weights());
            let count: f64 = sequences
                .map(|(length, weight)| weight * values.by_ref().take(length).filter(has_density).count() as f64)
                .sum();
            total += count * step(column).ln();
        }
    }
    Ok(total)
}

/// The resolution, or for want of one the least distance between two values.
fn step(column: &Column) -> f64 {
    let least_gap = || column.sampled_values().windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min);
    column.resolution().or_else(least_gap).unwrap_or(1.0)
}
