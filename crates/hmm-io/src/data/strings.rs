//! Many short strings without an allocation for each.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A list of strings, stored end to end.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl<Text: AsRef<str>> FromIterator<Text> for Strings {
    fn from_iter<Texts: IntoIterator<Item = Text>>(texts: Texts) -> Self {
        let mut strings = Self::default();
        texts.into_iter().for_each(|text| strings.push(text.as_ref()));
        strings
    }
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[index]]
    }

    #[inline]
    pub(crate) fn last(&self) -> Option<&str> {
        Some(self.get(self.len().checked_sub(1)?))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn push(&mut self, string: &str) {
        self.push_with(|text| text.push_str(string));
    }

    /// Adds the string that `write` appends.
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        write(&mut self.text);
        self.ends.push(self.text.len());
    }

    /// The length of them all.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Their text, and where in it each ends.
    pub(crate) fn parts(&self) -> (&[u8], &[usize]) {
        (self.text.as_bytes(), &self.ends)
    }
}

/// Numbers distinct strings from 1, in order of first appearance.
pub struct Dictionary {
    strings: Strings,
    /// Each string's code, with half of its hash so that growing the table never revisits the strings.
    table: HashTable<(u32, u32)>,
    hasher: RandomState,
    /// The codes of one-byte strings, or 0: small alphabets skip the hashing.
    ascii: Box<[u32; 128]>,
}

impl Default for Dictionary {
    fn default() -> Self {
        let (strings, table, hasher) = Default::default();
        Self { strings, table, hasher, ascii: Box::new([0; 128]) }
    }
}

impl Dictionary {
    /// String `k` has code `k + 1`.
    pub fn strings(&self) -> &Strings {
        &self.strings
    }

    pub fn into_strings(self) -> Strings {
        self.strings
    }

    #[inline]
    pub fn code(&mut self, string: &str) -> u32 {
        let &[byte] = string.as_bytes() else { return self.hashed_code(string) };
        if self.ascii[usize::from(byte)] == 0 {
            self.ascii[usize::from(byte)] = self.hashed_code(string);
        }
        self.ascii[usize::from(byte)]
    }

    fn hashed_code(&mut self, string: &str) -> u32 {
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(string) as u32;
        let same = |&(code, other): &(u32, u32)| other == hash && self.strings.get(code as usize - 1) == string;
        if let Some(&(code, _)) = self.table.find(widen(hash), same) {
            return code;
        }
        self.strings.push(string);
        let code = self.strings.len() as u32;
        self.table.insert_unique(widen(hash), (code, hash), |&(_, hash)| widen(hash));
        code
    }
}
