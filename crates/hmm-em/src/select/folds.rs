//! Cross-validation, with folds of whole sequences or, when those are few, of contiguous blocks.

use std::ops::Range;

use hmm_core::{Corpus, Error, Model, Packed, Packing, Random, Result, Store, memory};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::Fit;
use crate::moves::soften;

const MOST_FOLDS: usize = 100;
/// Sequences are dealt into folds this many at a time.
const DEALT_TOGETHER: usize = 1 << 16;

pub(super) struct Folds<'a> {
    corpus: &'a Corpus,
    count: usize,
    /// Each sequence's fold, unless every sequence is cut into blocks instead.
    of_sequence: Option<Store<u8>>,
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
        let (mut of_sequence, mut random) =
            (Store::collect((0..count as u8).cycle().take(corpus.sequences()))?, Random::seed_from_u64(seed));
        of_sequence.edit(0..corpus.sequences(), DEALT_TOGETHER, |_, folds| folds.shuffle(&mut random))?;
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

    /// The rows of each sequence, and those of them that are held out.
    fn split(&self, fold: usize) -> impl Iterator<Item = [Range<usize>; 2]> + Clone {
        let (mut folds, count) = (self.of_sequence.as_ref().map(Store::iter), self.count);
        self.corpus.spans().map(move |rows| {
            let bound = |fold: usize| rows.start + rows.len() * fold / count;
            let held = match folds.as_mut().and_then(Iterator::next) {
                Some(own) if usize::from(own) == fold => rows.clone(),
                Some(_) => 0..0,
                None => bound(fold)..bound(fold + 1),
            };
            [rows.clone(), if held.is_empty() { rows.end..rows.end } else { held }]
        })
    }

    /// For each of the fits that `train` makes of a fold, in `bytes` of memory, the held-out log-likelihood summed
    /// over the folds.
    pub fn score(
        &self,
        bytes: usize,
        train: impl Fn(usize, &Corpus) -> Vec<Result<Fit>> + Sync,
    ) -> Result<Vec<Result<f64>>> {
        let of_fold = |&fold: &usize| {
            let rest = self.split(fold).flat_map(|[rows, held]| [rows.start..held.start, held.end..rows.end]);
            let training = self.corpus.excerpt(rest.filter(|rows| !rows.is_empty()))?;
            let held_out =
                self.corpus.excerpt(self.split(fold).map(|[_, held]| held).filter(|rows| !rows.is_empty()))?;
            let score = |fit: Result<Fit>| {
                let model = self.for_new_data(&fit?.model, &training)?;
                Packed::new(&model, &held_out, Packing::default())?.log_likelihood(&model)
            };
            Ok(train(fold, &training).into_iter().map(score).collect())
        };
        let folds = memory::map_within(&Vec::from_iter(0..self.count), bytes, of_fold);
        let folds: Vec<Vec<Result<f64>>> = folds.into_iter().collect::<Result<_>>()?;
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
