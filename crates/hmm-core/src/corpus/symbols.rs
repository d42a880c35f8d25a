//! A column of symbols, stored as the narrowest integers that hold its alphabet.

use std::sync::Arc;

use foldhash::HashMap;

/// Symbol codes: 0 is a missing value and `k + 1` is symbol `k` of the alphabet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Codes {
    /// Up to 255 symbols.
    U8(Vec<u8>),
    /// Up to 65,535 symbols.
    U16(Vec<u16>),
    /// Any alphabet.
    U32(Vec<u32>),
}

/// Runs `$body` with `$values` bound to the vector inside a [`Codes`], whatever its width.
#[macro_export]
macro_rules! with_codes {
    ($codes:expr, $values:ident => $body:expr) => {
        match $codes {
            $crate::Codes::U8($values) => $body,
            $crate::Codes::U16($values) => $body,
            #[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
            $crate::Codes::U32($values) => $body,
        }
    };
}

impl Default for Codes {
    fn default() -> Self {
        Self::U8(Vec::new())
    }
}

impl Codes {
    /// An empty list wide enough for codes up to `largest`.
    pub fn holding(largest: u32) -> Self {
        let mut codes = Self::default();
        codes.widen(largest);
        codes
    }

    /// The number of codes.
    pub fn len(&self) -> usize {
        with_codes!(self, codes => codes.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The code at `row`.
    #[inline]
    pub fn get(&self, row: usize) -> u32 {
        with_codes!(self, codes => u32::from(codes[row]))
    }

    /// Appends a code, widening the storage if it must.
    #[inline]
    pub fn push(&mut self, code: u32) {
        self.widen(code);
        with_codes!(self, codes => codes.push(code as _));
    }

    /// Appends codes, none of which is above `largest`.
    pub fn extend(&mut self, largest: u32, more: impl Iterator<Item = u32>) {
        self.widen(largest);
        match self {
            Self::U8(codes) => codes.extend(more.map(|code| code as u8)),
            Self::U16(codes) => codes.extend(more.map(|code| code as u16)),
            Self::U32(codes) => codes.extend(more),
        }
    }

    #[inline]
    fn widen(&mut self, largest: u32) {
        match self {
            Self::U8(codes) if largest > u16::MAX.into() => *self = Self::U32(converted(codes)),
            Self::U8(codes) if largest > u8::MAX.into() => *self = Self::U16(converted(codes)),
            Self::U16(codes) if largest > u16::MAX.into() => *self = Self::U32(converted(codes)),
            _ => {}
        }
    }
}

#[cold]
fn converted<Narrow: Copy, Wide: From<Narrow>>(codes: &[Narrow]) -> Vec<Wide> {
    codes.iter().map(|&code| code.into()).collect()
}

/// A column of strings from a finite alphabet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbols {
    alphabet: Arc<[String]>,
    codes: Codes,
}

impl Symbols {
    /// Pairs distinct strings with codes into them. [`Corpus::new`](crate::Corpus::new) checks the codes.
    pub fn new(alphabet: impl Into<Arc<[String]>>, codes: Codes) -> Self {
        Self { alphabet: alphabet.into(), codes }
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
    pub fn codes(&self) -> &Codes {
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
        with_codes!(&self.codes, codes => codes.iter().for_each(|&code| counts[code as usize] += 1));
        counts
    }
}
