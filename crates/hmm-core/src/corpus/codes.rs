//! Symbols as the narrowest integers that hold their alphabet.

use std::ops::Range;

use crate::{Result, Store};

/// A list of codes in one of three widths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ByWidth<Bytes, Shorts, Words> {
    /// Up to 255 symbols.
    U8(Bytes),
    /// Up to 65,535 symbols.
    U16(Shorts),
    /// Any alphabet.
    U32(Words),
}

/// Symbol codes in memory: 0 is a missing value and `k + 1` is symbol `k` of the alphabet.
pub type Codes = ByWidth<Vec<u8>, Vec<u16>, Vec<u32>>;

/// [`Codes`] for a whole corpus.
pub type StoredCodes = ByWidth<Store<u8>, Store<u16>, Store<u32>>;

/// Runs `$body` with `$values` bound to the list inside a [`ByWidth`], whatever its width.
/// With `map`, the result is a list of the same width.
#[macro_export]
macro_rules! with_codes {
    (map $codes:expr, $values:ident => $body:expr) => {
        match $codes {
            $crate::ByWidth::U8($values) => $crate::ByWidth::U8($body),
            $crate::ByWidth::U16($values) => $crate::ByWidth::U16($body),
            $crate::ByWidth::U32($values) => $crate::ByWidth::U32($body),
        }
    };
    ($codes:expr, $values:ident => $body:expr) => {
        match $codes {
            $crate::ByWidth::U8($values) => $body,
            $crate::ByWidth::U16($values) => $body,
            #[allow(clippy::useless_conversion, clippy::unnecessary_cast)]
            $crate::ByWidth::U32($values) => $body,
        }
    };
}

impl<Bytes: Default, Shorts, Words> Default for ByWidth<Bytes, Shorts, Words> {
    fn default() -> Self {
        Self::U8(Bytes::default())
    }
}

impl<Bytes: Default, Shorts: Default, Words: Default> ByWidth<Bytes, Shorts, Words> {
    /// An empty list wide enough for codes up to `largest`.
    pub fn holding(largest: u32) -> Self {
        match largest {
            0..=0xff => Self::U8(Bytes::default()),
            0x100..=0xffff => Self::U16(Shorts::default()),
            _ => Self::U32(Words::default()),
        }
    }

    /// Whether it is wide enough for codes up to `largest`.
    #[inline]
    fn holds(&self, largest: u32) -> bool {
        match self {
            Self::U8(_) => largest <= u8::MAX.into(),
            Self::U16(_) => largest <= u16::MAX.into(),
            Self::U32(_) => true,
        }
    }
}

impl Codes {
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
        with_codes!(self, codes => append(codes, more));
    }

    #[inline]
    fn widen(&mut self, largest: u32) {
        if !self.holds(largest) {
            let narrow = std::mem::replace(self, Self::holding(largest));
            self.append_narrower(&narrow);
        }
    }

    #[cold]
    fn append_narrower(&mut self, narrow: &Self) {
        (0..narrow.len()).for_each(|row| self.push(narrow.get(row)));
    }
}

fn append<T: Narrow>(codes: &mut Vec<T>, more: impl Iterator<Item = u32>) {
    codes.extend(more.map(T::of));
}

impl From<Codes> for StoredCodes {
    fn from(codes: Codes) -> Self {
        with_codes!(map codes, codes => codes.into())
    }
}

impl StoredCodes {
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
        with_codes!(self, codes => u32::from(codes.get(row)))
    }

    /// The codes at `rows`.
    pub fn read(&self, rows: Range<usize>) -> Codes {
        with_codes!(map self, codes => codes.read(rows).into_owned())
    }

    /// All the codes.
    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone {
        let mut entries = with_codes!(map self, codes => codes.iter());
        std::iter::from_fn(move || with_codes!(&mut entries, codes => codes.next().map(u32::from)))
    }

    /// Appends codes, none of which is above `largest`.
    pub fn extend(&mut self, largest: u32, more: impl Iterator<Item = u32>) -> Result<()> {
        if !self.holds(largest) {
            let narrow = std::mem::replace(self, Self::holding(largest));
            with_codes!(self, codes => codes.extend(narrow.iter().map(Narrow::of)))?;
        }
        with_codes!(self, codes => codes.extend(more.map(Narrow::of)))
    }
}

/// An integer type that codes are kept in.
pub(crate) trait Narrow {
    /// A code that is known to fit.
    fn of(code: u32) -> Self;
}

macro_rules! narrow {
    ($($type:ty),+) => {$(
        impl Narrow for $type {
            #[inline(always)]
            fn of(code: u32) -> Self {
                code as _
            }
        }
    )+};
}
narrow!(u8, u16, u32);
