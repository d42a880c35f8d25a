//! The libraries' errors as Python's, with their places as attributes.

use hmm_core::{Error, Place};
use hmm_io::data::DataError;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::room::MIB;

/// A `hmmfit.DataError`.
fn placed(cause: String, row: Option<usize>, column: Option<String>, place: Option<Place>) -> PyErr {
    let sequence = place.map(|place| place.sequence);
    let step = place.map(|place| place.step);
    Python::attach(|py| {
        let class = py.import("hmmfit._base").and_then(|module| module.getattr("DataError"));
        match class.and_then(|class| class.call1((cause, row, column, sequence, step))) {
            Ok(error) => PyErr::from_value(error),
            Err(failure) => failure,
        }
    })
}

/// `what` is a noun phrase, and the sizes are in bytes.
pub fn memory_error(what: &str, needed: usize, free: usize) -> PyErr {
    let needed = needed.div_ceil(MIB);
    PyMemoryError::new_err(format!("{what} takes {needed} MiB or more, but there is room for {} MiB", free / MIB))
}

/// The engine's error as a `ValueError` or a `MemoryError`, with the remedies under their Python names.
pub fn value_error(error: Error) -> PyErr {
    match error {
        Error::Memory { what, needed, free, .. } => memory_error(what, needed, free),
        Error::Corpus(cause) => placed(cause, None, None, None),
        Error::Value { place, column, cause } => placed(cause, None, Some(column), Some(place)),
        Error::UnseenZero { place, column } => {
            let cause =
                "the model has never seen a 0, and gives it no probability; set unseen=\"missing\" to skip zeros";
            placed(cause.into(), None, Some(column), Some(place))
        }
        Error::UnseenSymbol { place, column, symbol } => {
            let cause = format!(
                "the model has never seen the symbol {symbol:?}; fit with min_count=2 so that it has an <unk> for \
                 such symbols, or set unseen=\"missing\" to skip them"
            );
            placed(cause, None, Some(column), Some(place))
        }
        Error::Impossible(place) => {
            let cause = "the sequence is impossible under the model (its probability is 0 from this step on); \
                         a model fitted with a pseudocount has no such zeros";
            placed(cause.into(), None, None, Some(place))
        }
        other => PyValueError::new_err(other.to_string()),
    }
}

/// The reader's error as a `ValueError`.
pub fn data_error(error: DataError) -> PyErr {
    match error {
        DataError::Input { location, cause } => placed(cause, location.row, location.column, None),
        DataError::Corpus(error) => value_error(error),
        other => PyValueError::new_err(other.to_string()),
    }
}
