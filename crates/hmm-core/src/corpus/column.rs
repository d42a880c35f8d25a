//! One observed variable.

use std::ops::Range;
use std::sync::Arc;

use itertools::Either;

use super::{Facts, Numbers, Symbols};
use crate::{Result, Store, with_codes};

/// The contents of a column.
#[derive(Debug)]
pub enum Values {
    /// Counts or measurements.
    Numbers(Numbers),
    /// Strings from an alphabet.
    Symbols(Symbols),
}

/// One observed variable, over all sequences end to end. Clones share their values.
#[derive(Clone, Debug)]
pub struct Column {
    name: String,
    values: Arc<Values>,
}

impl Column {
    /// The name of the only column of text, FASTA and [`Corpus::from_symbols`].
    pub const SYMBOL: &str = "symbol";

    /// A numeric column; NaN is a missing value.
    pub fn numbers(name: impl Into<String>, values: Vec<f64>) -> Self {
        Self::stored_numbers(name, values.into())
    }

    /// [`numbers`](Self::numbers) that may be more than fit in memory.
    pub fn stored_numbers(name: impl Into<String>, values: Store<f64>) -> Self {
        Self { name: name.into(), values: Arc::new(Values::Numbers(Numbers::new(values))) }
    }

    /// A column of symbols.
    pub fn symbols(name: impl Into<String>, symbols: Symbols) -> Self {
        Self { name: name.into(), values: Arc::new(Values::Symbols(symbols)) }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column's contents.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The number at `row`, or the index of its symbol in the column's alphabet. NaN is a missing value.
    #[inline]
    pub fn number(&self, row: usize) -> f64 {
        match self.values() {
            Values::Numbers(numbers) => numbers.values().get(row),
            Values::Symbols(symbols) => index(symbols.codes().get(row)),
        }
    }

    /// The facts of a numeric column.
    pub fn facts(&self) -> Option<Facts> {
        match self.values() {
            Values::Numbers(numbers) => Some(numbers.facts()),
            Values::Symbols(_) => None,
        }
    }

    /// Each row as [`number`](Self::number) gives it.
    pub fn as_numbers(&self) -> impl Iterator<Item = f64> + Clone {
        match self.values() {
            Values::Numbers(numbers) => Either::Left(numbers.values().iter()),
            Values::Symbols(symbols) => Either::Right(symbols.codes().iter().map(index)),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self.values() {
            Values::Numbers(numbers) => numbers.values().len(),
            Values::Symbols(symbols) => symbols.codes().len(),
        }
    }

    /// The bytes that its values take.
    pub(super) fn bytes(&self) -> usize {
        match self.values() {
            Values::Numbers(_) => self.len() * size_of::<f64>(),
            Values::Symbols(symbols) => with_codes!(symbols.codes(), codes => codes.bytes()),
        }
    }

    /// Whether its values are in memory, rather than in the temporary file.
    pub fn is_in_memory(&self) -> bool {
        match self.values() {
            Values::Numbers(numbers) => numbers.values().in_memory().is_some(),
            Values::Symbols(symbols) => with_codes!(symbols.codes(), codes => codes.in_memory().is_some()),
        }
    }

    pub(super) fn loaded(self) -> Self {
        match self.values() {
            _ if self.is_in_memory() => self,
            Values::Numbers(numbers) => Self::numbers(&self.name, numbers.values().read(0..self.len()).into_owned()),
            Values::Symbols(symbols) => {
                Self::symbols(&self.name, Symbols::new(symbols.alphabet().clone(), symbols.codes().read(0..self.len())))
            }
        }
    }

    /// The given stretches of rows, end to end. `rows` is their number in all.
    pub(super) fn gather(&self, stretches: impl Iterator<Item = Range<usize>>, rows: usize) -> Result<Self> {
        Ok(match self.values() {
            Values::Numbers(numbers) => Self::stored_numbers(&self.name, numbers.values().gather(stretches, rows)?),
            Values::Symbols(symbols) => {
                let codes = with_codes!(map symbols.codes(), codes => codes.gather(stretches, rows)?);
                Self::symbols(&self.name, Symbols::new(symbols.alphabet().clone(), codes))
            }
        })
    }
}

/// The index of a code's symbol, or NaN.
#[inline]
fn index(code: u32) -> f64 {
    code.checked_sub(1).map_or(f64::NAN, f64::from)
}
