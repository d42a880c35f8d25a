//! Tests of the libraries against independent truth. `tests/cli` tests the command.

mod checkpoints;
mod choosing;
mod engine;
mod families;
mod fingerprint;
mod generate;
mod identity;
mod model_files;
mod oracle;
mod reference;
mod residuals;
mod shards;
mod training;
mod updates;

/// A property test over `cases` seeds, the same ones on every run.
fn for_seeds(cases: u32, property: impl Fn(u64)) {
    use proptest::test_runner::{Config, RngSeed, TestRunner};
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let checked = TestRunner::new(config).run(&proptest::num::u64::ANY, |seed| {
        property(seed);
        Ok(())
    });
    checked.unwrap();
}

/// Within `tolerance`, relative to the expected value or to 1 if that is larger.
#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let close = found == expected
            || expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0);
        assert!(close, "{what}[{index}]: found {found}, expected {expected}");
    }
}
