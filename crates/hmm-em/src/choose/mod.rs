//! Choosing each column's family by fit, where its values leave that open.
//!
//! Whole numbers may be counts, categories or rounded measurements; numbers that fill a turn may be angles; and exact
//! zeros may be a mass of their own. `contenders` lists what a column could be, `trial` fits each briefly to a sample,
//! `probability` puts their likelihoods on one scale, and `verdict` has the rule that decides.

mod contenders;
pub(crate) mod probability;
mod trial;
mod verdict;

use std::ops::ControlFlow;

use hmm_core::emission::Families;
use hmm_core::{Corpus, Error, Random, Result, Symbols};
use rand::SeedableRng;

use self::contenders::Slot;
use self::trial::Trial;
pub(crate) use self::verdict::MARGIN;
use self::verdict::Score;
pub use self::verdict::Verdict;
use crate::starts::sample;
use crate::subset::Subset;
use crate::{Choice, Group, Observer, Progress, Settings};

/// The families are compared on this share of the rows, but on about so many at least and at most.
const SAMPLED_SHARE: usize = 8;
const FEWEST_ROWS: usize = 2_000;
const MOST_ROWS: usize = 20_000;
/// The most classes that have a say.
const MOST_CLASSES: usize = 8;

/// Chooses families for the columns that have none.
///
/// ```
/// use hmm_em::{Choice, Chooser, Corpus, Trainer};
///
/// let beats: Vec<f64> = (0..200).map(|step| f64::from(60 + 40 * (step / 50 % 2) + step * step % 7)).collect();
/// let corpus = Corpus::from_numbers(&[beats])?;
/// let choices = [Choice { columns: vec!["x0".into()], families: Vec::new() }];
/// let chosen = Chooser::new(Some(2), hmm_emissions::families()).choose(&corpus, &choices)?;
/// assert_ne!(chosen.verdicts[0].family, "poisson");
/// let fit = Trainer::mixed(Some(2), chosen.groups).fit(&corpus)?;
/// # Ok::<(), hmm_em::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Chooser {
    /// The number of states, or `None` for one for each label.
    pub states: Option<usize>,
    /// The families to choose from. Of those that suit a column, the first is the default.
    pub families: Families,
    /// How the model will be trained.
    pub settings: Settings,
}

/// The outcome of a choice.
#[derive(Clone, Debug)]
pub struct Chosen {
    /// Every column under its family.
    pub groups: Vec<Group>,
    /// One for each column whose family was contested.
    pub verdicts: Vec<Verdict>,
}

impl Chooser {
    /// With the default settings.
    pub fn new(states: Option<usize>, families: Families) -> Self {
        Self { states, families, settings: Settings::default() }
    }

    /// Each choice names one family, or none to leave that to its columns' values.
    pub fn choose(&self, corpus: &Corpus, choices: &[Choice]) -> Result<Chosen> {
        self.choose_observed(corpus, None, choices, &|_| ControlFlow::Continue(()))
    }

    /// [`choose`](Self::choose) with an observer. Given each sequence's class, it makes one choice for all classes.
    pub fn choose_observed(
        &self,
        corpus: &Corpus,
        classes: Option<&Symbols>,
        choices: &[Choice],
        observer: &Observer,
    ) -> Result<Chosen> {
        if choices.iter().any(|choice| choice.families.len() > 1) {
            return Err(Error::Settings(
                "two families are given for the same columns; write COLUMNS=NAME for each, or compare them with select"
                    .into(),
            ));
        }
        self.settings.validate()?;
        let slots = contenders::slots(corpus, choices, &self.families)?;
        let mut picks = vec![0; slots.len()];
        let mut verdicts = Vec::new();
        if slots.iter().any(Slot::is_contested) {
            let observer = |progress| observer(Progress { searching: true, ..progress });
            let parts = self.samples(corpus, classes)?;
            let scores = rayon::scope(|_| self.total_scores(&slots, &parts, &observer))?;
            let rows = parts.iter().map(Corpus::recorded).sum();
            let sampled = (rows < corpus.recorded()).then_some(rows);
            for (index, (slot, scores)) in slots.iter().zip(&scores).enumerate() {
                picks[index] = verdict::winner(slot, scores);
                verdicts.extend(Verdict::new(slot, scores, picks[index], sampled));
            }
        }
        Ok(Chosen { groups: contenders::groups(&slots, &picks), verdicts })
    }

    /// A sample of the corpus, or of each of some classes.
    fn samples(&self, corpus: &Corpus, classes: Option<&Symbols>) -> Result<Vec<Corpus>> {
        let rows = (corpus.observations() / SAMPLED_SHARE).clamp(FEWEST_ROWS, MOST_ROWS);
        let mut random = Random::seed_from_u64(self.settings.seed);
        let mut sample_of = |whole: Corpus, rows| Ok(sample(&whole, rows, &mut random)?.unwrap_or(whole));
        let Some(classes) = classes else { return Ok(vec![sample_of(corpus.clone(), rows)?]) };
        let counts = classes.counts();
        let present: Vec<u32> = (1..counts.len() as u32).filter(|&code| counts[code as usize] > 0).collect();
        let heard = present.iter().step_by(present.len().div_ceil(MOST_CLASSES).max(1));
        let rows = (rows / heard.len().max(1)).max(FEWEST_ROWS / 2);
        let of_class =
            |&code| sample_of(Subset::new(corpus, classes.codes().iter().map(|own| own == code)).corpus()?, rows);
        heard.map(of_class).collect()
    }

    /// Each slot's scores, summed over the parts in which any family could be fitted.
    fn total_scores(&self, slots: &[Slot], parts: &[Corpus], observer: &Observer) -> Result<Vec<Vec<Score>>> {
        let mut totals: Vec<_> = slots.iter().map(|slot| vec![Score::default(); slot.families.len()]).collect();
        for part in parts {
            let scores = Trial::new(slots, part, self.states, &self.settings, observer).scores()?;
            for (totals, scores) in
                totals.iter_mut().zip(scores).filter(|(_, scores)| scores.iter().any(Score::is_sound))
            {
                totals.iter_mut().zip(scores).for_each(|(total, score)| total.add(score));
            }
        }
        Ok(totals)
    }
}
