//! Cross-validation, with folds of whole sequences or, when those are few, of contiguous blocks.

use std::ops::Range;

use hmm_core::{Corpus, Error, Model, Random, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::Fit;
use crate::moves::soften;

const MOST_FOLDS: usize = 100;

pub(super) struct Folds<'a> {
    corpus: &'a Corpus,
    count: usize,
    /// Each sequence's fold, unless every sequence is cut into blocks instead.
    of_sequence: Option<Vec<usize>>,
}

impl<'a> Folds<'a> {
    pub fn new(corpus: &'a Corpus, count: usize, seed: u64) -> Result<Self> {
        if !(2..=MOST_FOLDS).contains(&count) {
            return Err(Error::Settings(format!("cross-validation takes from 2 to {MOST_FOLDS} folds, not {count}")));
        }
        let longest = corpus.lengths().max().unwrap_or(0);
        // One sequence that holds most of the data would leave its fold's fit with little.
        let whole = corpus.sequences() >= count && (2 * longest <= corpus.observations() || longest < count);
        if !whole && longest < count {
            return Err(Error::Corpus(format!("there is too little data for {count} folds")));
        }
        let mut of_sequence: Vec<_> = (0..corpus.sequences()).map(|sequence| sequence % count).collect();
        of_sequence.shuffle(&mut Random::seed_from_u64(seed));
        Ok(Self { corpus, count, of_sequence: whole.then_some(of_sequence) })
    }

    pub fn describe(&self) -> String {
        match self.of_sequence {
            Some(_) => format!("cross-validated over {} folds of whole sequences", self.count),
            None => format!(
                "cross-validated over {} contiguous blocks of each sequence, starting each from the stationary distribution",
                self.count
            ),
        }
    }

    /// The stretches to train on, and those held out.
    fn split(&self, fold: usize) -> [Vec<Range<usize>>; 2] {
        let (mut training, mut held_out) = (Vec::new(), Vec::new());
        for (sequence, rows) in (0..self.corpus.sequences()).map(|sequence| self.corpus.rows(sequence)).enumerate() {
            let bound = |fold: usize| rows.start + rows.len() * fold / self.count;
            let held = match &self.of_sequence {
                Some(folds) if folds[sequence] == fold => rows.clone(),
                Some(_) => rows.end..rows.end,
                None => bound(fold)..bound(fold + 1),
            };
            if held.is_empty() {
                training.push(rows);
            } else {
                training
                    .extend([rows.start..held.start, held.end..rows.end].into_iter().filter(|rest| !rest.is_empty()));
                held_out.push(held);
            }
        }
        [training, held_out]
    }

    /// For each of the fits that `train` makes, the held-out log-likelihood summed over the folds.
    pub fn score(&self, train: impl Fn(&Corpus) -> Vec<Result<Fit>> + Sync) -> Result<Vec<Result<f64>>> {
        let of_fold = |fold: usize| {
            let [training, held_out] = self.split(fold);
            let (training, held_out) = (self.corpus.excerpt(&training)?, self.corpus.excerpt(&held_out)?);
            let score =
                |fit: Result<Fit>| Ok(self.for_new_data(&fit?.model, &training)?.score(&held_out)?.log_likelihood);
            Ok(train(&training).into_iter().map(score).collect())
        };
        let folds: Vec<Vec<Result<f64>>> = (0..self.count).into_par_iter().map(of_fold).collect::<Result<_>>()?;
        Ok((0..folds[0].len()).map(|index| folds.iter().map(|scores| scores[index].clone()).sum()).collect())
    }

    /// A maximum-likelihood fit calls whatever it has not seen impossible. Giving such outcomes about the weight of one
    /// observation keeps held-out scores finite.
    fn for_new_data(&self, model: &Model, training: &Corpus) -> Result<Model> {
        let share = |count: usize| 1.0 / (1.0 + count as f64);
        let softened = soften(model, share(training.observations()), share(training.observations()))?;
        let start = match softened.stationary() {
            Some(stationary) if self.of_sequence.is_none() => stationary,
            _ => soften(model, share(training.sequences()), 0.0)?.start().to_vec(),
        };
        softened.with_start(start)
    }
}
