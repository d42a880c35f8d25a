//! Questions to ask of a model. Each is a method of [`Packed`](crate::Packed), for control over packing and for
//! repeated use, and a shorthand on [`Model`](crate::Model).

mod classify;
mod decode;
mod draws;
mod filter;
mod forecast;
mod posteriors;
mod residuals;
mod sample;
mod score;
mod viterbi;

pub use classify::classify;
pub use decode::{Decoded, Decoding};
pub use filter::Belief;
pub use forecast::Forecast;
pub use posteriors::Posteriors;
pub use residuals::{Autocorrelation, Diagnostics, Observed, normal_quantile};
pub use sample::{RowSampler, Sample, Sampler};
pub use score::Scores;
pub use viterbi::Paths;
