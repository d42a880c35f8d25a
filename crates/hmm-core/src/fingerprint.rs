//! Knowing a model's training sequences again, however they were stored, ordered or divided.
//!
//! digest = Σ over sequences of mix(Σ over columns and steps of mix(value + hash(column) + step × STRIDE)), modulo 2⁶⁴.
//! Sums may be taken in any order and in any parts, so threads, budgets and shards do not matter. The inner mix ties
//! a value to its place, and the outer one to its sequence. Model files hold the result, so it must never change.

use std::ops::Range;

use foldhash::HashSet;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::emission::Schema;
use crate::{Column, Corpus, Model, Result, Symbols, Values, with_codes};

/// The steps that one task reads at a time.
const BLOCK: usize = 1 << 14;
/// 2⁶⁴ divided by the golden ratio, whose multiples stay far apart.
const STRIDE: u64 = 0x9e37_79b9_7f4a_7c15;
/// What stands for a missing value. It is the bits of a NaN, and so of no number.
const MISSING: u64 = u64::MAX;

/// The size and the digest of some sequences. Those of weight 0 are left out; other weights and labels do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// The number of sequences.
    pub sequences: u64,
    /// The number of their steps, holes included.
    pub steps: u64,
    /// A hash of their values as a model reads them, if it was taken.
    pub digest: Option<u64>,
}

impl Fingerprint {
    /// The size alone, which reads no value.
    pub fn size_of(corpus: &Corpus) -> Self {
        let mut size = Self { sequences: corpus.sequences() as u64, steps: corpus.observations() as u64, digest: None };
        if corpus.is_weighted() {
            for (length, _) in corpus.lengths().zip(corpus.weights()).filter(|&(_, weight)| weight == 0.0) {
                size.sequences -= 1;
                size.steps -= length as u64;
            }
        }
        size
    }

    /// The size, and the digest of the columns that `model` reads.
    pub fn of(model: &Model, corpus: &Corpus) -> Result<Self> {
        let schemas = model.factors().iter().map(|factor| factor.schema());
        let roles = schemas.flat_map(|schema| schema.columns.iter().map(move |name| (name, schema)));
        let mut found = Vec::new();
        for ((name, schema), own) in roles.zip(model.columns_in(corpus)?) {
            // Numbers that the model takes for categories may later be read as symbols.
            let column = if schema.symbols.is_empty() { own.clone() } else { own.to_symbols()? };
            found.push((name, schema, column));
        }
        let columns: Vec<_> = found.iter().map(|(name, schema, column)| Hashed::new(name, schema, column)).collect();
        let mean_length = corpus.observations().div_ceil(corpus.sequences());
        let digest = (0..corpus.sequences())
            .into_par_iter()
            .with_min_len(BLOCK.div_ceil(mean_length))
            .filter(|&sequence| corpus.weight(sequence) > 0.0)
            .map(|sequence| hash_sequence(&columns, corpus.rows(sequence)))
            .reduce(|| 0, u64::wrapping_add);
        Ok(Self { digest: Some(digest), ..Self::size_of(corpus) })
    }

    /// The fingerprint of both sets of sequences.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            sequences: self.sequences.saturating_add(other.sequences),
            steps: self.steps.saturating_add(other.steps),
            digest: self.digest.zip(other.digest).map(|(own, more)| own.wrapping_add(more)),
        }
    }
}

fn hash_sequence(columns: &[Hashed], rows: Range<usize>) -> u64 {
    let hash_block = |block: usize| {
        let first_step = block * BLOCK;
        let first_row = rows.start + first_step;
        let block = first_row..rows.end.min(first_row + BLOCK);
        columns.iter().map(|column| column.sum(block.clone(), first_step)).fold(0, u64::wrapping_add)
    };
    let sum = match rows.len().div_ceil(BLOCK) {
        1 => hash_block(0),
        blocks => (0..blocks).into_par_iter().map(hash_block).reduce(|| 0, u64::wrapping_add),
    };
    mix(sum)
}

/// A column, ready to be hashed.
struct Hashed<'a> {
    values: &'a Values,
    /// The hash of the model's name for it.
    key: u64,
    /// What stands for each code, if it holds symbols.
    words: Vec<u64>,
}

impl<'a> Hashed<'a> {
    fn new(name: &str, schema: &Schema, column: &'a Column) -> Self {
        let words = match column.values() {
            Values::Numbers(_) => Vec::new(),
            Values::Symbols(symbols) => symbol_words(symbols, &schema.symbols),
        };
        Self { values: column.values(), key: xxh3_64(name.as_bytes()), words }
    }

    /// The sum of the terms of some rows, which begin at `first_step` of their sequence.
    fn sum(&self, rows: Range<usize>, first_step: usize) -> u64 {
        match self.values {
            Values::Numbers(numbers) => {
                self.sum_words(numbers.values().read(rows).iter().map(|&number| number_word(number)), first_step)
            }
            Values::Symbols(symbols) => with_codes!(symbols.codes(), codes => {
                self.sum_words(codes.read(rows).iter().map(|&code| self.words[code as usize]), first_step)
            }),
        }
    }

    fn sum_words(&self, words: impl Iterator<Item = u64>, first_step: usize) -> u64 {
        let mut place = self.key.wrapping_add(STRIDE.wrapping_mul(first_step as u64));
        let mut sum = 0_u64;
        for word in words {
            sum = sum.wrapping_add(mix(word.wrapping_add(place)));
            place = place.wrapping_add(STRIDE);
        }
        sum
    }
}

fn number_word(number: f64) -> u64 {
    // Adding 0 turns −0 into 0.
    if number.is_nan() { MISSING } else { (number + 0.0).to_bits() }
}

/// For each code, the hash of its symbol's spelling. Symbols that the model does not know are all `<unk>` to it.
fn symbol_words(symbols: &Symbols, known: &[String]) -> Vec<u64> {
    let known: HashSet<&str> = known.iter().map(String::as_str).collect();
    let word = |symbol: &String| {
        let spelling = if known.contains(symbol.as_str()) { symbol } else { Schema::UNKNOWN };
        xxh3_64(spelling.as_bytes())
    };
    std::iter::once(MISSING).chain(symbols.alphabet().iter().map(word)).collect()
}

/// The last stage of SplitMix64: a bijection in which each bit of the result depends on every bit of `word`.
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
