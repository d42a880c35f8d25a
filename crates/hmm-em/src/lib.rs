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
//! [`Settings`] holds its options.
//!
//! For a corpus in parts, a [`Shard`] is the map and [`Statistics`] are the reduce, and they suffice for an update.
//! [`Trainer::fit_remote`] runs the whole job on such parts.

mod accelerate;
mod assignment;
mod checkpoint;
mod choose;
mod classes;
mod climb;
mod count;
mod diagnose;
mod evidence;
mod expectations;
mod fit;
mod footprint;
mod matching;
mod maximise;
mod moves;
mod order;
mod prior;
mod race;
mod remote;
mod search;
mod select;
mod settings;
mod shard;
mod solve;
mod spread;
mod starts;
mod stationary;
mod statistics;
mod subset;
mod summary;
mod template;
mod trainer;
mod watch;

pub use choose::{Chooser, Chosen, Verdict};
pub use classes::ClassFit;
pub use diagnose::Warning;
pub use expectations::Expectations;
pub use fit::{Fit, Progress, Stop};
pub use hmm_core::{Corpus, Error, Model, Result};
pub use remote::Remote;
pub use select::{Candidate, Choice, Criterion, Fitted, Selection, Selector};
pub use settings::{Settings, Topology};
pub use shard::Shard;
pub use statistics::Statistics;
pub use summary::Summary;
pub use template::Group;
pub use trainer::{Observer, Trainer};
