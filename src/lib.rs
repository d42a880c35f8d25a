//! The integration tests in `tests/` and the benchmarks in `benches/` belong to this package.
