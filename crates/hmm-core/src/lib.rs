//! Corpora of sequences.

mod corpus;
mod error;
pub mod limits;

pub use corpus::{Codes, Column, Corpus, Facts, Numbers, Symbols, Values};
pub use error::{Error, Place, Result};
