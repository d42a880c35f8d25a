//! A model's fingerprint, for telling whether two processes hold the same one.

use xxhash_rust::xxh3::Xxh3Default;

use crate::Model;

impl Model {
    /// A hash of the families, columns, alphabets and parameter values, the same on every platform and in every
    /// release. State names and frozen entries do not count.
    pub fn digest(&self) -> u128 {
        let mut hash = Xxh3Default::new();
        for factor in self.factors() {
            for names in [&[factor.family().spec()][..], &factor.schema().columns, &factor.schema().symbols] {
                add_length(&mut hash, names.len());
                for name in names {
                    add_length(&mut hash, name.len());
                    hash.update(name.as_bytes());
                }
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

/// Lengths keep `["ab", "c"]` apart from `["a", "bc"]`.
fn add_length(hash: &mut Xxh3Default, length: usize) {
    hash.update(&(length as u64).to_le_bytes());
}
