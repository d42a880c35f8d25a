//! A model for each class of sequences.

use std::collections::BTreeMap;

use hmm_core::{Corpus, Error, Place, Result};
use rayon::prelude::*;

use crate::{Fit, Observer, Trainer};

/// The fit to one class.
#[derive(Clone, Debug)]
pub struct ClassFit {
    /// The class's name.
    pub class: String,
    /// The corpus's sequences that belong to it.
    pub sequences: Vec<usize>,
    /// Their fit.
    pub fit: Fit,
}

impl Trainer {
    /// Fits each class on its own, given the class of every sequence. The models share their alphabets, so that
    /// [`hmm_core::classify`] can compare them. They are sorted by class, as numbers where the classes are numbers.
    pub fn fit_classes(&self, corpus: &Corpus, classes: &[String], observer: &Observer) -> Result<Vec<ClassFit>> {
        if classes.len() != corpus.sequences() {
            return Err(Error::Corpus(format!("{} classes for {} sequences", classes.len(), corpus.sequences())));
        }
        let mut members = BTreeMap::<_, Vec<usize>>::new();
        classes.iter().enumerate().for_each(|(sequence, class)| {
            members.entry((class.parse::<i64>().ok(), class)).or_default().push(sequence)
        });
        let trainer = self.with_form_of(corpus)?;
        let fit = |((_, class), sequences): ((_, &String), Vec<usize>)| {
            let stretches: Vec<_> = sequences.iter().map(|&sequence| corpus.rows(sequence)).collect();
            let fit =
                corpus.excerpt(&stretches).and_then(|own| trainer.fit_observed(&own, observer)).map_err(|error| {
                    match error {
                        Error::Corpus(cause) => Error::Corpus(format!("class {class}: {cause}")),
                        other => other.moved(|place| Place { sequence: sequences[place.sequence], ..place }),
                    }
                })?;
            Ok(ClassFit { class: class.clone(), sequences, fit })
        };
        members.into_par_iter().map(fit).collect::<Vec<_>>().into_iter().collect()
    }
}
