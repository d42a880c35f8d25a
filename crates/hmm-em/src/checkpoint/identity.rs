//! What makes two jobs the same one.

use std::fmt::Display;

use hmm_core::{Corpus, Model};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::Settings;

/// Everything that a job's result depends on, as names and values.
#[derive(Serialize, Deserialize)]
pub(crate) struct Identity(Vec<(String, Trait)>);

#[derive(PartialEq, Serialize, Deserialize)]
enum Trait {
    Shown(String),
    Digest(u128),
}

impl Identity {
    pub fn new(job: &str, corpus: &Corpus, settings: &Settings) -> Self {
        Self::of(job, corpus, settings, false)
    }

    /// The same for a job that may fit each class on its own.
    pub fn of(job: &str, corpus: &Corpus, settings: &Settings, by_class: bool) -> Self {
        let Settings {
            max_iterations,
            tolerance,
            plain,
            rounding,
            restarts,
            seed,
            pseudocount,
            smoothing: _,
            min_count,
            freeze,
            topology,
            stationary,
            priors,
            unseen,
            checkpoint: _,
        } = settings;
        let numbers = |numbers: &[f64]| numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(",");
        let priors = priors
            .iter()
            .map(|prior| format!("{} {} {};", prior.parameter, numbers(&prior.sums), numbers(&prior.counts)));
        let is_smoothed = settings.smooths() && (by_class || corpus.labels().is_some());
        Self(Vec::new())
            .with("job", job)
            .with_digest("other data", corpus.digest())
            .with("max-iterations", max_iterations)
            .with("tolerance", format_args!("{tolerance:e}"))
            .with("plain", format_args!("{plain}{}", if *rounding { "" } else { ", without rounding" }))
            .with("restarts", restarts.map_or("by default".into(), |restarts| restarts.to_string()))
            .with("seed", seed)
            .with("pseudocount", if is_smoothed { "by default".into() } else { pseudocount.to_string() })
            .with("min-count", min_count)
            .with("freeze", format_args!("[{}]", freeze.join(",")))
            .with("topology", format_args!("{topology:?}"))
            .with("stationary", stationary)
            .with_digest("other priors", xxh3_128(priors.collect::<String>().as_bytes()))
            .with("unseen", format_args!("{unseen:?}"))
    }

    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.push((name.into(), Trait::Shown(value.to_string())));
        self
    }

    /// `difference` says what it is that differs if the digest does.
    pub fn with_digest(mut self, difference: &str, digest: u128) -> Self {
        self.0.push((difference.into(), Trait::Digest(digest)));
        self
    }

    /// Adds the form of the model, and its values, which are the first start if it is `given`.
    pub fn with_model(self, model: &Model, given: bool) -> Self {
        let frozen = model
            .parameters()
            .flat_map(|parameter| (0..parameter.values.len()).map(|index| parameter.is_fixed(index).into()));
        let names = (0..model.states()).flat_map(|state| (model.name(state) + "\n").into_bytes());
        self.with("states", model.states())
            .with("family", model.spec())
            .with("init", if given { "given" } else { "none" })
            .with_digest("another starting model", model.digest() ^ xxh3_128(&frozen.chain(names).collect::<Vec<u8>>()))
    }

    /// The first thing in which this job is not the `other`.
    pub(super) fn difference(&self, other: &Self) -> Option<String> {
        match self.0.iter().zip(&other.0).find(|(own, other)| own != other) {
            Some(((name, Trait::Shown(own)), (_, Trait::Shown(other)))) => Some(format!("{name} {own}, not {other}")),
            Some(((difference, _), _)) => Some(difference.clone()),
            None => (self.0.len() != other.0.len()).then(|| "other settings".into()),
        }
    }
}
