//! Brief fits of the contenders to one sample.
//!
//! With one contested column, one family of each kind gets a search. Every family then starts from a path of states
//! that is drawn from the best of those fits, and whole models are compared. With several, each column's families are
//! compared on such a path itself, which costs little however many columns there are. A drawn path is distributed as
//! the true one, whereas the likeliest would cut off the tails of overlapping states.

use std::collections::BTreeMap;

use hmm_core::emission::Support;
use hmm_core::{Column, Corpus, Packed, Packing, Result, Symbols, Unseen};
use itertools::Itertools;
use rayon::prelude::*;

use super::contenders::{Slot, groups};
use super::probability;
use super::verdict::{Score, winner};
use crate::climb::attempt;
use crate::{Fit, Group, Observer, Settings, Topology, Trainer};

/// The effort of a trial: enough to settle a BIC to well within the margin.
const STARTS: usize = 4;
const UPDATES: usize = 40;
const TOLERANCE: f64 = 3e-5;
/// Updates on a known path, which most families need only one of.
const UPDATES_ON_PATH: usize = 4;
/// Keeps a move that a drawn path lacks from becoming impossible.
const PSEUDOCOUNT_ON_PATH: f64 = 0.01;

pub struct Trial<'a> {
    slots: &'a [Slot],
    corpus: &'a Corpus,
    states: Option<usize>,
    settings: Settings,
    observer: &'a Observer<'a>,
}

/// A fit with a family picked for each slot.
struct Entry {
    picks: Vec<usize>,
    fit: Option<Fit>,
    score: Score,
}

impl<'a> Trial<'a> {
    pub fn new(
        slots: &'a [Slot],
        corpus: &'a Corpus,
        states: Option<usize>,
        settings: &Settings,
        observer: &'a Observer,
    ) -> Self {
        let settings = Settings {
            max_iterations: UPDATES,
            tolerance: TOLERANCE,
            restarts: Some(STARTS),
            seed: settings.seed,
            smoothing: false,
            min_count: settings.min_count,
            topology: settings.topology,
            ..Settings::default()
        };
        Self { slots, corpus, states, settings, observer }
    }

    /// For each slot, the score of each of its families. A slot without a choice has none.
    pub fn scores(&self) -> Result<Vec<Vec<Score>>> {
        match self.slots.iter().positions(Slot::is_contested).exactly_one() {
            Ok(only) => self.scores_of_models(only),
            Err(_) => self.scores_by_column(),
        }
    }

    fn scores_of_models(&self, only: usize) -> Result<Vec<Vec<Score>>> {
        let searched =
            self.leading_picks().into_par_iter().map(|picks| self.search(picks)).collect::<Result<Vec<_>>>()?;
        let best = searched.iter().min_by(|a, b| a.score.bic.total_cmp(&b.score.bic));
        let mut scores = vec![Vec::new(); self.slots.len()];
        let Some(path) = best.map(|best| self.draw(best)).transpose()?.flatten() else { return Ok(scores) };
        let score = |pick: usize| {
            let mut picks = vec![0; self.slots.len()];
            picks[only] = pick;
            let own = searched.iter().find(|entry| entry.picks == picks).map_or(Score::LOST, |entry| entry.score);
            let seeded = self.follow(picks, &path)?.score;
            Ok(if own.bic < seeded.bic { own } else { seeded })
        };
        scores[only] = (0..self.slots[only].families.len()).into_par_iter().map(score).collect::<Result<_>>()?;
        Ok(scores)
    }

    /// The defaults, and then for each other kind its first family in every slot that has one.
    fn leading_picks(&self) -> Vec<Vec<usize>> {
        let kinds =
            [(Support::Reals, false), (Support::Reals, true), (Support::Angles, false), (Support::Symbols, false)];
        let pick = |slot: &Slot, kind| {
            slot.families.iter().position(|family| (family.support(), family.has_zero_mass()) == kind)
        };
        let of_kind = |kind| self.slots.iter().map(|slot| pick(slot, kind).unwrap_or(0)).collect();
        std::iter::once(vec![0; self.slots.len()]).chain(kinds.map(of_kind)).unique().collect()
    }

    /// The best family of a column depends on the path, so that is drawn again under the first winners.
    fn scores_by_column(&self) -> Result<Vec<Vec<Score>>> {
        let defaults = vec![0; self.slots.len()];
        let scores = self.scores_under(defaults.clone())?;
        let picks: Vec<usize> = self.slots.iter().zip(&scores).map(|(slot, scores)| winner(slot, scores)).collect();
        if picks == defaults { Ok(scores) } else { self.scores_under(picks) }
    }

    /// The scores on a path that is drawn from a fit of these families.
    fn scores_under(&self, picks: Vec<usize>) -> Result<Vec<Vec<Score>>> {
        let Some(path) = self.draw(&self.search(picks)?)? else { return Ok(vec![Vec::new(); self.slots.len()]) };
        let settings = Settings { topology: Topology::Ergodic, ..self.settings_on_path() };
        let of_slot = |slot: &Slot| {
            let tally = slot.is_contested().then(|| attempt(tally(&path, &slot.columns[0]))).transpose()?;
            let Some(tally) = tally.flatten() else { return Ok(Vec::new()) };
            let score = |pick: usize| {
                let groups = vec![slot.group(pick)];
                let fit = self.fit(Trainer::mixed(None, groups.clone()).with(settings.clone()), &tally)?;
                score(fit.as_ref(), &groups, &tally)
            };
            (0..slot.families.len()).map(score).collect()
        };
        self.slots.par_iter().map(of_slot).collect()
    }

    fn settings_on_path(&self) -> Settings {
        Settings {
            max_iterations: UPDATES_ON_PATH,
            restarts: Some(1),
            pseudocount: PSEUDOCOUNT_ON_PATH,
            ..self.settings.clone()
        }
    }

    fn search(&self, picks: Vec<usize>) -> Result<Entry> {
        let trainer = Trainer::mixed(self.states, groups(self.slots, &picks)).with(self.settings.clone());
        self.entry(picks, self.fit(trainer, self.corpus)?)
    }

    /// Fits these families from the parameters that a path gives them.
    fn follow(&self, picks: Vec<usize>, path: &Corpus) -> Result<Entry> {
        let on_path = Trainer::mixed(None, groups(self.slots, &picks)).with(self.settings_on_path());
        let Some(start) = self.fit(on_path, path)? else { return self.entry(picks, None) };
        let onward = Trainer::from_model(start.model).with(Settings { restarts: Some(1), ..self.settings.clone() });
        self.entry(picks, self.fit(onward, self.corpus)?)
    }

    fn fit(&self, trainer: Trainer, corpus: &Corpus) -> Result<Option<Fit>> {
        attempt(trainer.fit_observed(corpus, self.observer))
    }

    fn entry(&self, picks: Vec<usize>, fit: Option<Fit>) -> Result<Entry> {
        Ok(Entry { score: score(fit.as_ref(), &groups(self.slots, &picks), self.corpus)?, picks, fit })
    }

    /// The sample, labelled with a path drawn from the fit's posterior.
    fn draw(&self, entry: &Entry) -> Result<Option<Corpus>> {
        let Some(Fit { model, .. }) = &entry.fit else { return Ok(None) };
        let packing = Packing { labels: true, unseen: Unseen::Missing, ..Packing::default() };
        let paths =
            Packed::new(model, self.corpus, packing).and_then(|packed| packed.draw_paths(model, 1, self.settings.seed));
        let Some(paths) = attempt(paths)? else { return Ok(None) };
        let names: Vec<String> = (0..model.states()).map(|state| model.name(state)).collect();
        let labels = Symbols::collect(names, paths[0].iter().map(|state| u32::from(state) + 1))?;
        self.corpus.clone().with_labels(labels).map(Some)
    }
}

fn score(fit: Option<&Fit>, groups: &[Group], corpus: &Corpus) -> Result<Score> {
    let Some(fit) = fit.filter(|fit| !fit.is_degenerate()) else { return Ok(Score::LOST) };
    let offset = probability::offset(groups, corpus)? - probability::excess(fit, corpus)?;
    Ok(Score {
        bic: fit.bic() - 2.0 * fit.replication * offset,
        log_likelihood: fit.log_likelihood + offset,
        observations: fit.sample_size,
        is_floored: fit.is_floored,
    })
}

/// One column on a known path, where order no longer matters: each distinct pair of a state and a value is a sequence
/// of one step, weighted by how often it occurs.
fn tally(path: &Corpus, column: &str) -> Result<Corpus> {
    let Some(labels) = path.labels() else { return Ok(path.clone()) };
    let weights = path.lengths().zip(path.weights()).flat_map(|(length, weight)| std::iter::repeat_n(weight, length));
    let mut totals = BTreeMap::new();
    for ((state, value), weight) in labels.codes().iter().zip(path.column(column)?.as_numbers()).zip(weights) {
        if !value.is_nan() {
            *totals.entry((state, value.to_bits())).or_insert(0.0) += weight;
        }
    }
    let values = totals.keys().map(|&(_, bits)| f64::from_bits(bits)).collect();
    let states = Symbols::collect(labels.alphabet().clone(), totals.keys().map(|&(state, _)| state))?;
    let pairs = Corpus::new(vec![Column::numbers(column, values)], vec![1; totals.len()])?;
    pairs.with_labels(states)?.with_weights(totals.into_values().collect())
}
