//! `hmmfit._native`: corpora, models and training, as the estimators in `python/hmmfit` use them.
//!
//! It converts arrays and errors, and releases the GIL around all work. `python/hmmfit/_native.pyi` lists what it
//! exports, and must be kept in step.

mod cells;
mod corpus;
mod densities;
mod errors;
mod inference;
mod model;
mod reading;
mod remote;
mod room;
mod shard;
mod table;
mod threads;
mod training;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::cells::Cells;
    #[pymodule_export]
    use crate::corpus::{Alphabet, Corpus};
    #[pymodule_export]
    use crate::densities::log_densities;
    #[pymodule_export]
    use crate::inference::{Packed, sample};
    #[pymodule_export]
    use crate::model::{Model, stationary};
    #[pymodule_export]
    use crate::reading::{grid, is_symbolic};
    #[pymodule_export]
    use crate::room::require;
    #[pymodule_export]
    use crate::shard::{Shard, Statistics};
    #[pymodule_export]
    use crate::table::{Dataset, match_array, plan, read};
    #[pymodule_export]
    use crate::training::{choose, fit, select, template};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
