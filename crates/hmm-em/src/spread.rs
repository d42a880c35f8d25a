//! The scale of a numeric column, which floors and step lengths are relative to.

use std::ops::Range;

use hmm_core::{Column, Corpus, Error, Result};
use serde::{Deserialize, Serialize};

/// Larger values overflow when squared and summed.
const LARGEST_VALUE: f64 = 1e140;
/// The most values looked at to find a column's scale.
const SCALE_SAMPLE: usize = 4096;

/// How far apart a numeric column's values lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spread {
    column: String,
    min: f64,
    max: f64,
    /// The median of the nonzero distances from the median, and how many rows it stands for. Outliers do not move
    /// it, and it stays positive when most values are equal.
    distance: Option<(f64, f64)>,
}

impl Spread {
    /// `None` for a column of symbols. Fails on values that are too large to train on.
    pub fn of(column: &Column, corpus: &Corpus) -> Result<Option<Self>> {
        let Some(facts) = column.facts() else { return Ok(None) };
        if facts.max.max(-facts.min) > LARGEST_VALUE {
            let complaint = "is too large to train on (is it a code for a missing value?)";
            corpus.require(column, |x| x.abs() <= LARGEST_VALUE, complaint)?;
        }
        let rows = corpus.observations();
        let mut spread = Self { column: column.name().into(), min: facts.min, max: facts.max, distance: None };
        spread.measure(sample(column, 0..rows, rows), rows);
        Ok(Some(spread))
    }

    /// Takes the typical distance from the [`sample`] of a column of `rows` rows.
    pub fn measure(&mut self, mut sample: Vec<f64>, rows: usize) {
        let centre = median(&mut sample).unwrap_or(self.min);
        let mut distances: Vec<_> = sample.iter().map(|x| (x - centre).abs()).filter(|&apart| apart > 0.0).collect();
        let weight = distances.len() as f64 * stride(rows) as f64;
        self.distance = median(&mut distances).map(|distance| (distance, weight));
    }

    /// Medians do not merge, so this takes their weighted geometric mean, over the parts in which the column varies.
    pub fn merge(&mut self, other: &Self) {
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.distance = match (self.distance, other.distance) {
            (Some((own, weight)), Some((theirs, more))) => {
                let share = more / (weight + more);
                Some((own.powf(1.0 - share) * theirs.powf(share), weight + more))
            }
            (own, theirs) => own.or(theirs),
        };
    }

    /// The typical distance, or else the range. A constant column has only its size to go by.
    pub fn scale(&self) -> Result<f64> {
        let Self { column, min, max, distance } = self;
        if min > max {
            return Err(Error::Corpus(format!("column {column} has no values")));
        }
        let sizes = [distance.map_or(0.0, |(distance, _)| distance), max - min, max.abs()];
        let scale = sizes.into_iter().find(|&size| size > 0.0).unwrap_or(1.0);
        if scale < 1.0 / LARGEST_VALUE {
            return Err(Error::Corpus(format!("column {column} varies by only {scale:e}, too little to train on")));
        }
        Ok(scale)
    }
}

/// Odd, so that it does not fall in step with data that alternates.
fn stride(rows: usize) -> usize {
    rows.div_ceil(SCALE_SAMPLE) | 1
}

/// The values that decide the scale of a column of `rows` rows, as far as they lie in `part`, which holds `own`.
pub(crate) fn sample(part: &Column, own: Range<usize>, rows: usize) -> Vec<f64> {
    let sampled = (own.start.next_multiple_of(stride(rows))..own.end).step_by(stride(rows));
    sampled.map(|row| part.number(row - own.start)).filter(|x| !x.is_nan()).collect()
}

/// The upper median of `values`, which it reorders.
pub(crate) fn median(values: &mut [f64]) -> Option<f64> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1)
}
