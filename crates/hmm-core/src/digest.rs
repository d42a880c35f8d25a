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
        add_parameters(&mut hash, self);
        hash.digest128()
    }

    /// A hash of the parameter values alone, the same on every platform and in every release.
    pub fn parameter_digest(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        add_parameters(&mut hash, self);
        hash.digest()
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

fn add_parameters(hash: &mut Xxh3Default, model: &Model) {
    /// The values hashed in one call.
    const AT_ONCE: usize = 1 << 10;
    let mut bytes = Vec::new();
    for parameter in model.parameters() {
        add_length(hash, parameter.values.len());
        for values in parameter.values.chunks(AT_ONCE) {
            bytes.clear();
            // Adding 0 turns −0 into 0.
            bytes.extend(values.iter().flat_map(|value| (value + 0.0).to_le_bytes()));
            hash.update(&bytes);
        }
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
