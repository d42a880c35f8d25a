//! A model for each class of sequences.

use hmm_core::{Column, Corpus, Error, Result, Symbols, memory};

use crate::checkpoint::Step;
use crate::subset::Subset;
use crate::{Fit, Observer, Trainer, footprint};

const EACH_CLASS: &str = "a model for each class";

/// The fit to one class.
#[derive(Clone, Debug)]
pub struct ClassFit {
    /// The class's name.
    pub class: String,
    /// How many of the corpus's sequences belong to it.
    pub sequences: usize,
    /// Their observations.
    pub observations: usize,
    /// Their share of all sequences, by weight.
    pub share: f64,
    /// Their fit.
    pub fit: Fit,
}

impl Trainer {
    /// Fits each class on its own, given the class of every sequence. The models share their alphabets, so that
    /// [`hmm_core::classify`] can compare them. They are sorted by class, as numbers where the classes are numbers.
    pub fn fit_classes(&self, corpus: &Corpus, classes: &Symbols, observer: &Observer) -> Result<Vec<ClassFit>> {
        let counts = classes.counts();
        if classes.codes().len() != corpus.sequences() || counts[0] > 0 {
            let given = classes.codes().len() - counts[0];
            return Err(Error::Corpus(format!("{given} classes for {} sequences", corpus.sequences())));
        }
        let mut codes: Vec<_> =
            (1..).zip(classes.alphabet().iter()).filter(|&(code, _)| counts[code as usize] > 0).collect();
        codes.sort_by_key(|&(_, class)| (class.parse::<i64>().ok(), class));
        let by_class = self.clone().by_class(corpus);
        let trainer = by_class.with_form_of(corpus)?;
        let total: f64 = corpus.weights().sum();
        let template = trainer.template(corpus)?;
        let kept = codes.len() * footprint::kept(&template);
        memory::check(EACH_CLASS, kept + footprint::fit(&template))?;
        let _lease = memory::reserve(EACH_CLASS, kept)?;

        let fit = |step: &Step, &(code, class): &(u32, &String)| {
            let members = Subset::new(corpus, classes.codes().iter().map(|own| own == code));
            let own = members.corpus()?;
            let fit = trainer.train(&own, None, &step.part(code), observer).map_err(|error| match error {
                Error::Corpus(cause) => Error::Corpus(format!("class {class}: {cause}")),
                other => members.in_whole(other),
            })?;
            let (sequences, observations, share) =
                (own.sequences(), own.recorded(), own.weights().sum::<f64>() / total);
            Ok(ClassFit { class: class.clone(), sequences, observations, share, fit })
        };
        let fit_all = |step: &Step| {
            memory::map_within(&codes, footprint::fit(&template), |class| fit(step, class)).into_iter().collect()
        };
        let classes = Corpus::new(vec![Column::symbols("class", classes.clone())], [corpus.sequences()])?;
        by_class.resumably(corpus, |identity| identity.with_digest("other classes", classes.digest()), fit_all)
    }
}
