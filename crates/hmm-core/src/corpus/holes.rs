//! Holes: rows that stand for steps of which the data has no record.
//!
//! The chain moves through a hole as through any row whose values are all missing. But a hole is not counted as an
//! observation, and gets no answer.

use std::ops::Range;
use std::sync::Arc;

use super::Corpus;
use crate::{Error, Result, Store};

impl Corpus {
    /// Marks as holes the rows whose entry is 1. Their values must be missing.
    pub fn with_holes(mut self, holes: Store<u8>) -> Result<Self> {
        if holes.len() != self.observations() {
            return Err(Error::Corpus(format!("{} marks of holes for {} rows", holes.len(), self.observations())));
        }
        self.holes = Some(Arc::new(holes));
        Ok(self)
    }

    /// Whether any rows were marked as holes.
    pub fn has_holes(&self) -> bool {
        self.holes.is_some()
    }

    /// For each of these rows, whether it is in the data rather than a hole.
    pub fn are_recorded(&self, rows: Range<usize>) -> impl Iterator<Item = bool> + Clone {
        let mut holes = self.holes.as_ref().map(|holes| holes.iter_over(rows.clone()));
        rows.map(move |_| holes.as_mut().and_then(Iterator::next) != Some(1))
    }

    /// How many of these rows are not holes.
    pub fn recorded_in(&self, rows: Range<usize>) -> usize {
        if self.holes.is_none() {
            return rows.len();
        }
        self.are_recorded(rows).filter(|&is_recorded| is_recorded).count()
    }

    /// The number of rows that are not holes.
    pub fn recorded(&self) -> usize {
        self.recorded_in(0..self.observations())
    }

    /// The same, with each counted by its sequence's weight.
    pub fn recorded_size(&self) -> f64 {
        if !self.is_weighted() {
            return self.recorded() as f64;
        }
        self.weights().zip(self.spans()).map(|(weight, rows)| weight * self.recorded_in(rows) as f64).sum()
    }
}
