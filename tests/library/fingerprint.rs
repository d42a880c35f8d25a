//! The digest by which a model knows its training corpus.

use hmm_core::{Corpus, Fingerprint};
use hmm_io::model::ModelFile;
use xxhash_rust::xxh3::xxh3_64;

const MODEL: &str = r#"{"start": [1], "transitions": [[1]],
    "emission": {"family": "poisson", "columns": ["x0"], "rates": [[1]]}}"#;

fn fingerprint(sequences: &[&[f64]]) -> Fingerprint {
    let file = ModelFile::from_bytes(MODEL.as_bytes(), &hmm_emissions::families()).unwrap();
    Fingerprint::of(&file.model, &Corpus::from_numbers(sequences).unwrap()).unwrap()
}

/// The definition, one value at a time. Saved models depend on it.
fn plain_digest(sequence: &[f64]) -> u64 {
    let mix = |word: u64| {
        let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        word ^ (word >> 31)
    };
    let mut sum = 0_u64;
    for (step, value) in (0_u64..).zip(sequence) {
        let place = xxh3_64(b"x0").wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        sum = sum.wrapping_add(mix(value.to_bits().wrapping_add(place)));
    }
    mix(sum)
}

#[test]
fn the_digest_is_the_sum_over_sequences_however_long_they_are() {
    let long: Vec<f64> = (0..50_000).map(|step| f64::from(step % 7)).collect();
    let short = [3.0, 1.0];
    let digest = Some(plain_digest(&long).wrapping_add(plain_digest(&short)));
    let expected = Fingerprint { sequences: 2, steps: 50_002, digest };
    assert_eq!(fingerprint(&[&short, &long]), expected);
    assert_eq!(fingerprint(&[&long]).join(fingerprint(&[&short])), expected);
}

#[test]
fn values_that_change_sequences_change_the_digest() {
    assert_ne!(fingerprint(&[&[1.0, 2.0], &[3.0, 4.0]]), fingerprint(&[&[1.0, 4.0], &[3.0, 2.0]]));
}
