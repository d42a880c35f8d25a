//! The options of training.

use std::path::PathBuf;

use hmm_core::emission::Prior;
use hmm_core::{Error, Packing, Result, Unseen};

/// Which transitions are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Topology {
    /// Any state may follow any other.
    #[default]
    Ergodic,
    /// Sequences start in state 0, and each step stays or moves on to the next state.
    LeftRight,
    /// Sequences start in state 0, and each step stays or moves on to any later state.
    LeftRightSkips,
}

impl Topology {
    pub(crate) fn allows(self, from: usize, to: usize) -> bool {
        match self {
            Self::Ergodic => true,
            Self::LeftRight => to == from || to == from + 1,
            Self::LeftRightSkips => to >= from,
        }
    }
}

/// The options of training. The defaults look for the maximum-likelihood model.
///
/// ```
/// # use hmm_em::{Corpus, Settings, Trainer};
/// # use hmm_emissions::Poisson;
/// let corpus = Corpus::from_numbers(&[[1.0, 0.0, 2.0, 1.0, 30.0, 28.0, 32.0, 30.0]])?;
/// let settings = Settings { pseudocount: 0.1, seed: 7, ..Settings::default() };
/// let fit = Trainer::new(2, Poisson::FAMILY).with(settings).fit(&corpus)?;
/// let rates = &fit.model.parameter("rates").unwrap().values;
/// assert!((rates[0] - 1.0).abs() < 1e-3 && (rates[1] - 30.0).abs() < 1e-3);
/// # Ok::<(), hmm_em::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Settings {
    /// The most updates of any one start.
    pub max_iterations: usize,
    /// Stop when the gain in log-likelihood per observation is below this. 0 runs all updates.
    pub tolerance: f64,
    /// Textbook Baum-Welch: one start unless `restarts` is given, no acceleration, no revived states, no lifted
    /// probabilities and no smoothing.
    pub plain: bool,
    /// Keep each standard deviation in a rounded column above half of its resolution, unless `plain` is set.
    pub rounding: bool,
    /// The number of starts. By default 1 from a given model, and otherwise as many as the data's size affords.
    pub restarts: Option<usize>,
    /// The seed of the starts.
    pub seed: u64,
    /// Added to the count of every start, transition and discrete outcome that is not held fixed.
    pub pseudocount: f64,
    /// In fits to labels or of classes, give each distribution the weight of one observation, so that what training
    /// did not see is not impossible. A `pseudocount` above 0, `priors` and `plain` each turn this off.
    pub smoothing: bool,
    /// Symbols seen fewer times than this are pooled into `<unk>`.
    pub min_count: usize,
    /// Parameters held at their starting values: `start`, `transitions`, `emission`, or a name such as `means`.
    pub freeze: Vec<String>,
    /// Which transitions are allowed.
    pub topology: Topology,
    /// Tie the start distribution to the chain's stationary one.
    pub stationary: bool,
    /// Conjugate priors on single parameters. They turn acceleration off.
    pub priors: Vec<Prior>,
    /// What to do with symbols that a given model has never seen.
    pub unseen: Unseen,
    /// A file to save progress in every few seconds. The same job resumes from it, and any other refuses it.
    pub checkpoint: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_iterations: 2000,
            tolerance: 1e-8,
            plain: false,
            rounding: true,
            restarts: None,
            seed: 0,
            pseudocount: 0.0,
            smoothing: true,
            min_count: 1,
            freeze: Vec::new(),
            topology: Topology::Ergodic,
            stationary: false,
            priors: Vec::new(),
            unseen: Unseen::Refuse,
            checkpoint: None,
        }
    }
}

impl Settings {
    /// The most starts that may be asked for.
    pub const MAX_RESTARTS: usize = 100_000;

    /// Exactly `updates` textbook updates.
    pub fn textbook(updates: usize) -> Self {
        Self { max_iterations: updates, tolerance: 0.0, plain: true, ..Self::default() }
    }

    /// Whether a fit to labels or of classes is smoothed.
    pub(crate) fn smooths(&self) -> bool {
        self.smoothing && self.pseudocount == 0.0 && self.priors.is_empty() && !self.plain
    }

    /// How a corpus is packed for training.
    pub(crate) fn packing(&self) -> Packing {
        Packing { keep: true, labels: true, unseen: self.unseen, ..Packing::default() }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        for (name, value) in [("tolerance", self.tolerance), ("pseudocount", self.pseudocount)] {
            if !(0.0..f64::INFINITY).contains(&value) {
                return Err(Error::Settings(format!("the {name} must be a finite number of at least 0, not {value}")));
            }
        }
        if self.restarts.is_some_and(|restarts| !(1..=Self::MAX_RESTARTS).contains(&restarts)) {
            return Err(Error::Settings(format!("the number of starts must be from 1 to {}", Self::MAX_RESTARTS)));
        }
        if self.stationary && self.freeze.iter().any(|name| name == "start") {
            return Err(Error::Settings("the start distribution cannot be both frozen and stationary".into()));
        }
        Ok(())
    }
}
