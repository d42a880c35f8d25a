//! A column of numbers, with the facts that validation asks for.

use std::sync::OnceLock;

use rayon::prelude::*;

use crate::Store;
use crate::vector::*;

/// A column of numbers in which NaN is a missing value.
#[derive(Debug)]
pub struct Numbers {
    values: Store<f64>,
    facts: Facts,
    pub(super) resolution: OnceLock<Option<f64>>,
}

/// What one scan of a numeric column shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Facts {
    /// The least value, or +∞ if all are missing.
    pub min: f64,
    /// The greatest value, or −∞ if all are missing.
    pub max: f64,
    /// Whether every value present is a whole number.
    pub whole: bool,
    /// Whether any value is missing.
    pub gaps: bool,
}

impl Facts {
    /// The facts of no values.
    pub const NONE: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, whole: true, gaps: false };

    /// The facts of two columns joined end to end.
    pub fn join(self, other: Self) -> Self {
        Self {
            min: if other.min < self.min { other.min } else { self.min },
            max: if other.max > self.max { other.max } else { self.max },
            whole: self.whole & other.whole,
            gaps: self.gaps | other.gaps,
        }
    }

    /// The facts of one value.
    pub fn of(x: f64) -> Self {
        Self { min: x, max: x, whole: x.is_nan() | (x == x.trunc()), gaps: x.is_nan() }
    }

    fn scan(values: &[f64]) -> Self {
        let (vectors, rest) = values.as_chunks::<WIDTH>();
        let facts = dispatch!(Level::new(), simd => {
            let (mut min, mut max) = (splat(simd, Self::NONE.min), splat(simd, Self::NONE.max));
            let (mut fractions, mut gaps) = (Mask::splat(simd, false), Mask::splat(simd, false));
            for vector in vectors {
                let x = Vector::load_array_ref(simd, vector);
                min = x.simd_lt(min).select(x, min);
                max = at_least(x, max);
                fractions |= x.floor().simd_lt(x);
                gaps |= x.is_nan();
            }
            Self { min: min.reduce_min(), max: max.reduce_max(), whole: fractions.all_false(), gaps: gaps.any_true() }
        });
        rest.iter().fold(facts, |facts, &x| facts.join(Self::of(x)))
    }
}

impl Numbers {
    /// Wraps the values. [`Corpus::new`](crate::Corpus::new) refuses infinite ones.
    pub fn new(values: Store<f64>) -> Self {
        const CHUNK: usize = 1 << 16;
        let scan = |chunk: usize| Facts::scan(&values.read(chunk * CHUNK..values.len().min((chunk + 1) * CHUNK)));
        let facts = match values.len().div_ceil(CHUNK) {
            0 | 1 => scan(0),
            chunks => (0..chunks).into_par_iter().map(scan).reduce(|| Facts::NONE, Facts::join),
        };
        Self { values, facts, resolution: OnceLock::new() }
    }

    /// One value per observation.
    pub fn values(&self) -> &Store<f64> {
        &self.values
    }

    /// Range, wholeness and gaps.
    pub fn facts(&self) -> Facts {
        self.facts
    }
}
