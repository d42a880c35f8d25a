//! Baum-Welch training of hidden Markov models.
//!
//! ```
//! use hmm_em::{Corpus, Trainer};
//! use hmm_emissions::Categorical;
//!
//! let days = ["sun sun sun sun rain rain rain fog rain rain", "fog rain rain rain sun sun sun sun sun"];
//! let sequences: Vec<Vec<&str>> = days.iter().map(|week| week.split(' ').collect()).collect();
//! let corpus = Corpus::from_symbols(&sequences)?;
//!
//! let fit = Trainer::new(2, Categorical).fit(&corpus)?;
//! let paths = fit.model.viterbi(&corpus)?;
//! assert_eq!(paths.of(1), [1, 1, 1, 1, 0, 0, 0, 0, 0]);
//! # Ok::<(), hmm_em::Error>(())
//! ```
//!
//! [`Trainer`] runs the whole job: many starts, accelerated updates, and warnings about what it found.
//! [`Settings`] holds its options. One update is [`Statistics::expected`] followed by [`Rules::maximise`].

mod accelerate;
mod classes;
mod climb;
mod diagnose;
mod fit;
mod maximise;
mod moves;
mod search;
mod select;
mod settings;
mod starts;
mod stationary;
mod statistics;
mod template;
mod trainer;

pub use classes::ClassFit;
pub use diagnose::Warning;
pub use fit::{Fit, Progress, Stop};
pub use hmm_core::{Corpus, Error, Model, Result};
pub use maximise::Rules;
pub use select::{Candidate, Choice, Criterion, Fitted, Selection, Selector};
pub use settings::{Settings, Topology};
pub use statistics::Statistics;
pub use template::Group;
pub use trainer::{Observer, Trainer};
