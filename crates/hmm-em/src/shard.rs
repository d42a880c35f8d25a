//! The map: some of the sequences, packed once, and their statistics under any model of one form.

use hmm_core::{Corpus, Error, Model, Packed, Packing, Result};

use crate::{Expectations, Settings, Statistics, Summary, diagnose, spread, template};

/// Whole sequences that are part of a larger corpus, ready for E-steps.
///
/// ```
/// use hmm_em::{Corpus, Settings, Shard, Statistics, Trainer};
/// use hmm_emissions::Poisson;
///
/// let here = Corpus::from_numbers(&[[1.0, 0.0, 30.0, 28.0, 2.0]])?;
/// let there = Corpus::from_numbers(&[[1.0, 32.0, 30.0, 1.0]])?;
/// let settings = Settings::default();
/// let mut model = Trainer::new(2, Poisson::FAMILY).fit(&here)?.model;
/// let shards = [Shard::new(&model, &here, &settings)?, Shard::new(&model, &there, &settings)?];
/// for _ in 0..5 {
///     let sent = shards[1].statistics(&model)?.to_bytes();
///     let mut statistics = shards[0].statistics(&model)?;
///     statistics.merge(&Statistics::from_bytes(&sent)?)?;
///     model = statistics.update(&model, &settings)?;
/// }
/// assert!((model.parameter("rates").unwrap().values[1] - 30.0).abs() < 1e-6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Shard {
    packed: Packed,
    summary: Summary,
    /// The states that labels were matched to, if there are labels.
    states: Option<Vec<String>>,
}

impl Shard {
    /// Packs `corpus`, with its labels and weights, for models with the families, columns and alphabets of `model`.
    /// Of the `settings`, the topology and the treatment of unseen symbols matter here.
    pub fn new(model: &Model, corpus: &Corpus, settings: &Settings) -> Result<Self> {
        Self::packed_as(&template::with_constraints(model, settings)?, corpus, settings.packing())
    }

    /// The same, with every choice of packing open.
    pub fn packed_as(model: &Model, corpus: &Corpus, packing: Packing) -> Result<Self> {
        let packed = Packed::new(model, corpus, packing)?;
        Ok(Self { summary: Summary::of(&packed)?, packed, states: corpus.labels().map(|_| states(model)) })
    }

    /// Runs the E-step. Fails if a sequence is impossible under the model.
    pub fn statistics(&self, model: &Model) -> Result<Statistics> {
        self.check(model)?;
        let expectations = Expectations::new(model, &self.packed)?;
        Ok(Statistics { digest: model.digest(), expectations, summary: self.summary.clone() })
    }

    /// This shard's term of [`Remote::cross_fit`](crate::Remote::cross_fit).
    pub fn cross_fit(&self, model: &Model) -> Result<Vec<f64>> {
        self.check(model)?;
        diagnose::cross_fit(model, &self.packed)
    }

    /// Its size, and the scales of its columns.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// For each of the model's columns, this shard's part of the values that decide its scale in a corpus of `rows`
    /// observations, of which `before` come before the shard. See [`Summary::with_samples`].
    pub fn samples(&self, before: usize, rows: usize) -> Vec<Vec<f64>> {
        let own = before..before + self.summary.observations();
        self.packed.columns().map(|column| spread::sample(column, own.clone(), rows)).collect()
    }

    fn check(&self, model: &Model) -> Result<()> {
        if self.states.as_ref().is_some_and(|labelled| *labelled != states(model)) {
            return Err(Error::Settings("the labels were packed for a model with other states".into()));
        }
        Ok(())
    }
}

fn states(model: &Model) -> Vec<String> {
    (0..model.states()).map(|state| model.name(state)).collect()
}
