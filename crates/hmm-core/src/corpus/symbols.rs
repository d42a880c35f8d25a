//! A column of symbols.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{Codes, Result, StoredCodes, with_codes};

/// A column of strings from a finite alphabet.
#[derive(Clone, Debug, PartialEq)]
pub struct Symbols {
    alphabet: Arc<[String]>,
    codes: Arc<StoredCodes>,
}

impl Symbols {
    /// Pairs distinct strings with codes into them. [`Corpus::new`](crate::Corpus::new) checks the codes.
    pub fn new(alphabet: impl Into<Arc<[String]>>, codes: impl Into<StoredCodes>) -> Self {
        Self { alphabet: alphabet.into(), codes: Arc::new(codes.into()) }
    }

    /// [`new`](Self::new) for codes that come one by one, and may be more than fit in memory.
    pub fn collect(alphabet: impl Into<Arc<[String]>>, codes: impl Iterator<Item = u32>) -> Result<Self> {
        let (alphabet, mut stored) = (alphabet.into(), StoredCodes::default());
        stored.extend(alphabet.len() as u32, codes)?;
        Ok(Self::new(alphabet, stored))
    }

    /// Encodes strings, `None` being a missing value. The alphabet is in order of first appearance.
    pub fn encode<T: AsRef<str>>(tokens: impl IntoIterator<Item = Option<T>>) -> Self {
        let mut known = HashMap::<String, u32>::default();
        let mut alphabet = Vec::new();
        let mut codes = Codes::default();
        for token in tokens {
            codes.push(token.map_or(0, |token| {
                let token = token.as_ref();
                known.get(token).copied().unwrap_or_else(|| {
                    alphabet.push(token.to_owned());
                    known.insert(token.to_owned(), alphabet.len() as u32);
                    alphabet.len() as u32
                })
            }));
        }
        Self::new(alphabet, codes)
    }

    /// The distinct symbols.
    pub fn alphabet(&self) -> &Arc<[String]> {
        &self.alphabet
    }

    /// One code per observation.
    pub fn codes(&self) -> &StoredCodes {
        &self.codes
    }

    /// The symbol at `row`, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        let index = self.codes.get(row).checked_sub(1)?;
        Some(&self.alphabet[index as usize])
    }

    /// How often each code occurs; entry 0 counts the missing values.
    pub fn counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.alphabet.len() + 1];
        with_codes!(self.codes(), codes => for chunk in codes.chunks() {
            chunk.iter().for_each(|&code| counts[code as usize] += 1);
        });
        counts
    }
}
