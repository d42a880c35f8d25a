//! The reduce: statistics that merge, travel as bytes, and suffice for an update.

use hmm_core::binary::{DecodeError, Format};
use hmm_core::{Error, Model, Result};

use crate::maximise::Rules;
use crate::{Expectations, Settings, Summary, template};

const FORMAT: Format = Format { name: "set of statistics", magic: *b"\x89HMS\r\n\x1a\n", version: 1 };

/// The model's digest, the log-likelihood, the parts of the expectations, and the summary.
type Record<Part, Whole> = (u128, f64, Vec<Part>, Whole);

/// All that an update needs to know about some sequences under one model. A [`Shard`](crate::Shard) computes them.
#[derive(Clone, Debug)]
pub struct Statistics {
    pub(crate) digest: u128,
    pub(crate) expectations: Expectations,
    pub(crate) summary: Summary,
}

impl Statistics {
    /// Adds the statistics of other sequences. Fails unless they were computed under the same parameters.
    /// Sums are rounded, so the same bits need the same order of merging.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        same_parameters(self.digest == other.digest && self.expectations.are_like(&other.expectations))?;
        self.summary.merge(&other.summary)?;
        self.expectations.add(&other.expectations);
        Ok(())
    }

    /// One textbook update of `model`, which must be the model that they were computed under.
    ///
    /// It follows the pseudocount, priors, frozen parameters, topology and stationarity in `settings`, and keeps
    /// the model's frozen entries and the zeros of its chain. Like a plain fit, it does no [smoothing](Settings::smoothing).
    pub fn update(&self, model: &Model, settings: &Settings) -> Result<Model> {
        settings.validate()?;
        self.check(model)?;
        let constrained = template::with_constraints(model, settings)?;
        let rules = Rules::new(model, &self.summary, settings)?;
        let (next, _) =
            rules.update(&rules.conform(constrained)?, &self.expectations, &self.expectations.occupancy())?;
        template::released(model, &next)
    }

    pub(crate) fn check(&self, model: &Model) -> Result<()> {
        same_parameters(self.digest == model.digest() && self.expectations.suit(model))
    }

    /// ln P(sequences), or ln P(sequences, labels) if they have labels.
    pub fn log_likelihood(&self) -> f64 {
        self.expectations.log_likelihood()
    }

    /// The expected counts and sums.
    pub fn expectations(&self) -> &Expectations {
        &self.expectations
    }

    /// The size of the data, and the scales of its columns.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Every bit of them, behind a magic number, a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let record: Record<_, _> =
            (self.digest, self.log_likelihood(), self.expectations.parts().collect(), &self.summary);
        FORMAT.to_bytes(&record)
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        let (digest, log_likelihood, parts, summary): Record<Vec<f64>, Summary> = FORMAT.decode(bytes)?;
        let expectations = Expectations::from_parts(log_likelihood, &parts)
            .ok_or_else(|| FORMAT.damaged("its sizes are not those of a model"))?;
        Ok(Self { digest, expectations, summary })
    }
}

fn same_parameters(same: bool) -> Result<()> {
    if same { Ok(()) } else { Err(Error::Settings("these statistics were computed under other parameters".into())) }
}
