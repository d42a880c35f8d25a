//! A string for each row or sequence of a corpus.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::{Result, Store};

use super::rearrange::Rows;
use super::strings::Strings;

/// [`Strings`] that may be more than fit in memory.
#[derive(Debug, Default)]
pub struct Texts {
    bytes: Store<u8>,
    ends: Store<usize>,
}

/// Some consecutive texts, numbered from 0.
pub struct Loaded<'a> {
    bytes: Cow<'a, [u8]>,
    ends: Cow<'a, [usize]>,
    first_byte: usize,
}

impl Loaded<'_> {
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(self.first_byte, |previous| self.ends[previous]);
        &self.bytes[start - self.first_byte..self.ends[index] - self.first_byte]
    }
}

impl Texts {
    pub fn push(&mut self, text: &[u8]) -> Result<()> {
        self.bytes.append(text)?;
        self.ends.push(self.bytes.len())
    }

    pub fn append(&mut self, strings: &Strings) -> Result<()> {
        let ((bytes, ends), before) = (strings.parts(), self.bytes.len());
        self.ends.extend(ends.iter().map(|end| before + end))?;
        self.bytes.append(bytes)
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.ends.get(previous))
    }

    pub fn load(&self, range: Range<usize>) -> Loaded<'_> {
        let first_byte = self.start(range.start);
        Loaded { bytes: self.bytes.read(first_byte..self.start(range.end)), ends: self.ends.read(range), first_byte }
    }

    pub fn get(&self, index: usize) -> String {
        String::from_utf8_lossy(self.load(index..index + 1).get(0)).into_owned()
    }
}

impl Rows for Texts {
    fn rows(&self) -> usize {
        self.ends.len()
    }

    fn size(&self) -> usize {
        self.bytes.bytes() + self.ends.bytes()
    }

    fn is_in_memory(&self) -> bool {
        self.bytes.in_memory().and(self.ends.in_memory()).is_some()
    }

    fn deal<'a>(&self, range: Range<usize>, hands: impl Iterator<Item = (&'a mut Self, &'a [usize])>) -> Result<()> {
        let loaded = self.load(range);
        hands.into_iter().try_for_each(|(hand, rows)| rows.iter().try_for_each(|&row| hand.push(loaded.get(row))))
    }
}
