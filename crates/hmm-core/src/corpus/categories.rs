//! Whole numbers as symbols, for codes that were read as numbers.

use foldhash::{HashMap, HashSet};

use super::{Column, Symbols, Values};
use crate::{Result, limits};

impl Column {
    /// Its distinct numbers in rising order, unless there are more than `most`.
    pub fn distinct_numbers(&self, most: usize) -> Option<Vec<f64>> {
        let mut seen = HashSet::default();
        for value in self.as_numbers().filter(|value| !value.is_nan()) {
            if seen.insert(key(value)) && seen.len() > most {
                return None;
            }
        }
        let mut values: Vec<f64> = seen.into_iter().map(f64::from_bits).collect();
        values.sort_unstable_by(f64::total_cmp);
        Some(values)
    }

    /// The column as a file's cells would be read for a family of symbols. A column of symbols stays as it is.
    pub fn to_symbols(&self) -> Result<Self> {
        if matches!(self.values(), Values::Symbols(_)) {
            return Ok(self.clone());
        }
        let Some(values) = self.distinct_numbers(limits::MAX_SYMBOLS) else {
            return Err(crate::Error::Limit { what: "symbols", found: self.len(), limit: limits::MAX_SYMBOLS });
        };
        let codes: HashMap<u64, u32> = values.iter().map(|&value| key(value)).zip(1..).collect();
        let alphabet: Vec<String> = values.iter().map(f64::to_string).collect();
        let coded = self.as_numbers().map(|value| codes.get(&key(value)).copied().unwrap_or(0));
        Ok(Self::symbols(self.name(), Symbols::collect(alphabet, coded)?))
    }
}

/// Adding 0 makes one value of 0 and −0.
fn key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}
