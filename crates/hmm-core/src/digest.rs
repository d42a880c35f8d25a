//! Fingerprints, for telling whether two processes hold the same model or corpus.

use xxhash_rust::xxh3::Xxh3Default;

use crate::{Corpus, Model, Symbols, Values, with_codes};

impl Model {
    /// A hash of the families, columns, alphabets and parameter values, the same on every platform and in every
    /// release. State names and frozen entries do not count.
    pub fn digest(&self) -> u128 {
        let mut hash = Xxh3Default::new();
        for factor in self.factors() {
            for names in [&[factor.family().spec()][..], &factor.schema().columns, &factor.schema().symbols] {
                add_names(&mut hash, names);
            }
        }
        for parameter in self.parameters() {
            add_length(&mut hash, parameter.values.len());
            // Adding 0 turns −0 into 0.
            parameter.values.iter().for_each(|value| hash.update(&(value + 0.0).to_le_bytes()));
        }
        hash.digest128()
    }
}

impl Corpus {
    /// A hash of the columns, lengths, weights and labels, the same on every little-endian platform.
    pub fn digest(&self) -> u128 {
        let mut hash = Xxh3Default::new();
        for (length, weight) in self.lengths().zip(self.weights()) {
            add_length(&mut hash, length);
            hash.update(&weight.to_le_bytes());
        }
        for column in self.columns() {
            add_names(&mut hash, &[column.name().into()]);
            match column.values() {
                Values::Numbers(numbers) => {
                    numbers.values().chunks().for_each(|chunk| hash.update(bytemuck::cast_slice(&chunk)))
                }
                Values::Symbols(symbols) => add_symbols(&mut hash, symbols),
            }
        }
        self.labels().into_iter().for_each(|labels| add_symbols(&mut hash, labels));
        hash.digest128()
    }
}

fn add_symbols(hash: &mut Xxh3Default, symbols: &Symbols) {
    add_names(hash, symbols.alphabet());
    with_codes!(symbols.codes(), codes => codes.chunks().for_each(|chunk| hash.update(bytemuck::cast_slice(&chunk))));
}

fn add_names(hash: &mut Xxh3Default, names: &[String]) {
    add_length(hash, names.len());
    for name in names {
        add_length(hash, name.len());
        hash.update(name.as_bytes());
    }
}

/// Lengths keep `["ab", "c"]` apart from `["a", "bc"]`.
fn add_length(hash: &mut Xxh3Default, length: usize) {
    hash.update(&(length as u64).to_le_bytes());
}
