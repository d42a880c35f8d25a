//! Which distribution sequences start from.
//!
//! A start distribution that was fitted to a few sequences describes those sequences: after a fit to one, it is all on
//! the state that the one began in. So where the evidence is [thin](StartEvidence::is_thin), only the training corpus
//! keeps it, and other data starts from a [blend](StartEvidence::blend) with the states' long-run shares.

use std::sync::OnceLock;

use hmm_core::markov::StartEvidence;
use hmm_core::{Corpus, Error, Fingerprint, Model, Packed, Packing, Result};

use super::{ModelFile, version1};

/// A blend this close to the fitted start, in proportion, is the fitted start: as when that was the stationary one.
const SAME_PROBABILITY: f64 = 1e-9;
/// Log-likelihoods this close, in proportion, are those of one corpus.
const SAME_LIKELIHOOD: f64 = 1e-10;

/// The user's choice of a start distribution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// The fitted one, unless it was fitted to too few sequences to describe others.
    #[default]
    Auto,
    /// The model's own.
    Fitted,
    /// The chain's stationary distribution.
    Stationary,
}

/// A model under each of its start distributions. Each is worked out once, when it is first needed.
#[derive(Debug)]
pub struct Starts {
    fitted: Model,
    /// What the fitted start rests on, if that is too little for other data.
    thin: Option<Thin>,
    blended: OnceLock<Option<Model>>,
    stationary: OnceLock<Option<Model>>,
}

#[derive(Debug)]
struct Thin {
    evidence: StartEvidence,
    known_by: KnownBy,
}

/// How the training corpus is told from others.
#[derive(Clone, Copy, Debug)]
enum KnownBy {
    /// Its size and, if the model has one, its digest.
    Fingerprint,
    /// Its number of sequences and this log-likelihood, which is all that a file of version 1 holds.
    Likelihood(Option<f64>),
}

/// What some sequences show of whether they are the training corpus. The clues of a corpus's parts join.
#[derive(Clone, Copy, Debug)]
pub struct Clues {
    /// Their size, and their digest if the model has one to compare it with.
    pub fingerprint: Fingerprint,
    /// Their log-likelihood from the fitted start, if the model knows its corpus by that, and otherwise 0.
    pub log_likelihood: f64,
}

impl Clues {
    /// The clues of both sets of sequences.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            fingerprint: self.fingerprint.join(other.fingerprint),
            log_likelihood: self.log_likelihood + other.log_likelihood,
        }
    }
}

impl Starts {
    /// The starts of the model in `file`.
    pub fn new(file: &ModelFile) -> Self {
        let ModelFile { model, provenance, .. } = file;
        let recorded = provenance.sequences.and_then(|sequences| match &provenance.fitted_start {
            Some(record) => Some(Thin { evidence: record.evidence(model, sequences)?, known_by: KnownBy::Fingerprint }),
            None => Some(Thin {
                evidence: version1::start_evidence(model, sequences),
                known_by: KnownBy::Likelihood(provenance.trace.last().copied()),
            }),
        });
        Self {
            fitted: model.clone(),
            thin: recorded.filter(|thin| thin.evidence.is_thin(model.start())),
            blended: OnceLock::new(),
            stationary: OnceLock::new(),
        }
    }

    /// The model for scoring, smoothing or decoding `corpus`. The training corpus keeps the fitted start.
    pub fn for_corpus(&self, start: Start, corpus: &Corpus) -> Result<&Model> {
        if start == Start::Auto && self.keeps_fitted(corpus) {
            return Ok(&self.fitted);
        }
        self.for_new_data(start)
    }

    /// The model for any other data, and always for filtering, forecasting, classifying and sampling. These must not
    /// ask whether the data is the training corpus, since the answer depends on steps that are yet to come.
    pub fn for_new_data(&self, start: Start) -> Result<&Model> {
        match start {
            Start::Auto => Ok(self.blended().unwrap_or(&self.fitted)),
            Start::Fitted => Ok(&self.fitted),
            Start::Stationary => self.stationary().ok_or_else(|| {
                Error::Model("a stationary start needs a chain in which every state can reach every other".into())
            }),
        }
    }

    /// Whether the training corpus may start differently from other data.
    pub fn is_thin(&self) -> bool {
        self.thin.is_some()
    }

    /// Whether it is worth looking for [`clues`](Self::clues) in data that `may_have` a given number of steps.
    pub fn may_be_training(&self, may_have: impl Fn(u64) -> bool) -> bool {
        self.thin.as_ref().is_some_and(|thin| match thin.known_by {
            KnownBy::Fingerprint => may_have(thin.evidence.corpus.steps),
            KnownBy::Likelihood(known) => known.is_some(),
        })
    }

    /// What [`is_training`](Self::is_training) needs to know of a corpus, or of a part of one. There are no clues if
    /// the data does not suit the model: it is not the training corpus, and whoever goes on to use it reports why.
    pub fn clues(&self, corpus: &Corpus) -> Option<Clues> {
        let thin = self.thin.as_ref()?;
        let mut clues = Clues { fingerprint: Fingerprint::size_of(corpus), log_likelihood: 0.0 };
        if let KnownBy::Likelihood(_) = thin.known_by {
            let packed = Packed::new(&self.fitted, corpus, Packing::default()).ok()?;
            clues.log_likelihood = packed.log_likelihood(&self.fitted).ok()?;
        } else if thin.evidence.corpus.digest.is_some() {
            clues.fingerprint = Fingerprint::of(&self.fitted, corpus).ok()?;
        }
        Some(clues)
    }

    /// Whether these are the clues of the whole training corpus. It is only told apart where its start differs.
    pub fn is_training(&self, clues: &Clues) -> bool {
        self.thin.as_ref().is_some_and(|Thin { evidence, known_by }| match *known_by {
            KnownBy::Fingerprint => clues.fingerprint == evidence.corpus,
            KnownBy::Likelihood(known) => {
                let is_close = |known: f64| (clues.log_likelihood - known).abs() <= SAME_LIKELIHOOD * known.abs();
                clues.fingerprint.sequences == evidence.corpus.sequences && known.is_some_and(is_close)
            }
        })
    }

    fn keeps_fitted(&self, corpus: &Corpus) -> bool {
        let Some(thin) = &self.thin else { return true };
        let size = Fingerprint::size_of(corpus);
        size.sequences == thin.evidence.corpus.sequences
            && self.may_be_training(|steps| steps == size.steps)
            && self.clues(corpus).is_some_and(|clues| self.is_training(&clues))
    }

    fn blended(&self) -> Option<&Model> {
        let blend = || {
            let fitted = self.fitted.start();
            let start = self.thin.as_ref()?.evidence.blend(fitted, self.fitted.transitions())?;
            let is_same = start.iter().zip(fitted).all(|(new, old)| (new - old).abs() <= SAME_PROBABILITY * old);
            if is_same { None } else { self.fitted.with_start(start).ok() }
        };
        self.blended.get_or_init(blend).as_ref()
    }

    fn stationary(&self) -> Option<&Model> {
        self.stationary.get_or_init(|| self.fitted.with_start(self.fitted.stationary()?).ok()).as_ref()
    }
}
