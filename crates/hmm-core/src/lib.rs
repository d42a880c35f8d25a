//! Hidden Markov models: corpora, models, the emission plug-in traits, and exact vectorised inference.
//!
//! A [`Corpus`] holds sequences column by column. A [`Model`] scores, decodes and samples them. Its emissions come
//! from plug-ins behind the traits in [`emission`], so this crate names no family, reads no file of the user's and prints nothing.
//! `hmm-emissions` has the families and `hmm-em` trains models.
//!
//! Every operation is one [`Packed::smooth`]-like sweep: sixteen sequences advance side by side in vector lanes,
//! rayon maps over such batches, and results merge in an order that depends on the data alone.

pub mod binary;
pub mod bulk;
mod corpus;
mod digest;
pub mod emission;
mod engine;
mod error;
mod fingerprint;
mod hints;
mod inference;
pub mod limits;
pub mod markov;
pub mod memory;
mod model;
mod parameter;
mod store;
pub mod vector;

pub use corpus::{ByWidth, Codes, Column, Corpus, Facts, Numbers, Shard, StoredCodes, Symbols, Values};
pub use engine::{Collector, Packed, Packing, Smoothed, Sweep, Unseen};
pub use error::{Error, Place, Result};
pub use fingerprint::Fingerprint;
pub use inference::{
    Autocorrelation, Belief, Decoded, Decoding, Diagnostics, Forecast, Observed, Paths, Posteriors, RowSampler, Sample,
    Sampler, Scores, classify, normal_quantile,
};
pub use model::Model;
pub use parameter::{Domain, Parameter, Shape};
pub use store::{Entries, Store, catch_failed_reads, temporary_file};

/// The random number generator. The same seed gives the same numbers on every platform.
pub type Random = rand::rngs::Xoshiro256PlusPlus;
