//! `hmmfit._native`: corpora, models and training, as the estimators in `python/hmmfit` use them.
//!
//! It converts arrays and errors, and releases the GIL around all work. `python/hmmfit/_native.pyi` lists what it
//! exports, and must be kept in step.

mod corpus;
mod inference;
mod model;
mod remote;
mod shard;
mod threads;
mod training;

use hmm_core::Error;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The library's error as a `ValueError`, with the remedies under their Python names.
fn value_error(error: Error) -> PyErr {
    let remedy = match error {
        Error::UnseenSymbol { .. } => {
            "; fit with min_count=2 so that it has an <unk> for such symbols, or set unseen=\"missing\" to skip them"
        }
        Error::Impossible(_) => "; a model fitted with a pseudocount has no such zeros",
        _ => "",
    };
    PyValueError::new_err(format!("{error}{remedy}"))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::corpus::{Alphabet, Corpus, columns, groups};
    #[pymodule_export]
    use crate::inference::{Packed, sample};
    #[pymodule_export]
    use crate::model::{Model, stationary};
    #[pymodule_export]
    use crate::shard::{Shard, Statistics};
    #[pymodule_export]
    use crate::training::{fit, select, template};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
