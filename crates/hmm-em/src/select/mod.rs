//! Choosing the emission family and the number of states.

mod candidate;
mod comparable;
mod folds;
mod forms;

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use candidate::{Candidate, Criterion, Fitted, Selection};
use hmm_core::emission::{Families, Family};
use hmm_core::{Corpus, Error, Model, Result, memory};

use self::folds::Folds;
use self::forms::Form;
use crate::checkpoint::{Identity, Step, resumable};
use crate::trainer::Observer;
use crate::{Fit, Group, Progress, Settings, Stop, Trainer, footprint};

/// The most combinations of family and state count.
const MOST_CANDIDATES: usize = 2000;
/// On a large corpus, a candidate first stops at this gain per observation, which is far too little to change its rank.
const ROUGH_TOLERANCE: f64 = 2e-6;
/// Corpora from this size up are large.
const LARGE: usize = 50_000;
/// Candidates within this much of the best, and a little more on a very large corpus, are then fitted in full.
const CONTENDING: f64 = 12.0;

/// Some columns, and the families to try for them.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The columns' names.
    pub columns: Vec<String>,
    /// The alternatives. None means every family that suits the columns' values.
    pub families: Vec<Arc<dyn Family>>,
}

/// Fits every combination of families at every state count, and ranks the fits.
///
/// ```
/// use hmm_em::{Model, Selector};
/// use hmm_emissions::{Poisson, families};
///
/// let emission = Poisson::factor(&["count"], vec![vec![2.0, 20.0]])?;
/// let corpus = Model::new(vec![0.5, 0.5], vec![0.9, 0.1, 0.1, 0.9], vec![emission])?.sample(&[1000], 1)?.corpus;
///
/// let selection = Selector::new(1..=3, families()).select(&corpus)?;
/// let best = &selection.winner().unwrap().fit.model;
/// assert_eq!((best.spec().as_str(), best.states()), ("poisson", 2));
/// # Ok::<(), hmm_em::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Selector {
    /// The state counts to try.
    pub states: RangeInclusive<usize>,
    /// The families to suggest from.
    pub families: Families,
    /// The groups of columns. None means one group of all the corpus's columns.
    pub choices: Vec<Choice>,
    /// What to rank by.
    pub criterion: Criterion,
    /// How each candidate is trained.
    pub settings: Settings,
}

impl Selector {
    /// Ranks by BIC all of `families` that suit the data.
    pub fn new(states: RangeInclusive<usize>, families: Families) -> Self {
        Self { states, families, choices: Vec::new(), criterion: Criterion::Bic, settings: Settings::default() }
    }

    /// Fits and ranks. A candidate that fails is listed with its error.
    pub fn select(&self, corpus: &Corpus) -> Result<Selection> {
        self.select_observed(corpus, &|_| ControlFlow::Continue(()))
    }

    /// [`select`](Self::select), with an observer as in [`Trainer::fit_observed`].
    pub fn select_observed(&self, corpus: &Corpus, observer: &Observer) -> Result<Selection> {
        self.settings.validate()?;
        if self.states.is_empty() || *self.states.start() == 0 {
            return Err(Error::Settings("the range of states must run upwards from at least 1".into()));
        }
        Model::chain_shapes(*self.states.end())?;
        let folds = match self.criterion {
            Criterion::CrossValidation(_)
                if self.settings.topology != crate::Topology::Ergodic && corpus.sequences() == 1 =>
            {
                return Err(Error::Settings(
                    "one sequence cannot be cross-validated under a left-right topology".into(),
                ));
            }
            Criterion::CrossValidation(count) => Some(Folds::new(corpus, count, self.settings.seed)?),
            _ => None,
        };
        let interrupted = AtomicBool::new(false);
        let observer = &|progress: Progress| {
            let verdict = observer(Progress { searching: true, ..progress });
            verdict.map_break(|()| interrupted.store(true, Ordering::Relaxed))
        };
        let forms = self.forms(corpus, observer)?;
        // A choice that was cut short could differ from the full one, and must not reach the checkpoint.
        if interrupted.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        let template = |groups: &Vec<Group>, states| {
            Trainer::mixed(Some(states), groups.clone()).with(self.settings.clone()).template(corpus)
        };
        let (mut bytes_to_keep, mut bytes_to_fit) = (0, 0);
        for largest in forms.iter().filter_map(|form| template(&form.groups, *self.states.end()).ok()) {
            // Sizes grow at least in proportion to the states.
            bytes_to_keep += footprint::kept(&largest) * self.states.clone().sum::<usize>() / largest.states();
            bytes_to_fit = footprint::fit(&largest).max(bytes_to_fit);
        }
        let _lease = memory::reserve("comparing models of this size", bytes_to_keep + bytes_to_fit)?;
        let job = Job { corpus, folds: folds.as_ref(), observer, bytes_to_fit };

        let select = |step: &Step| {
            let of_form = |form: &Form| {
                let states = self.states.clone().take(form.counts);
                let templates: Vec<_> = states.map(|states| template(&form.groups, states)).collect();
                self.candidates(form, &templates, &job, &step.part(&form.name))
            };
            let candidates = memory::map_within(&forms, job.bytes_to_fit, of_form).concat();
            let selection = Selection::ranked(candidates, self.criterion);
            selection.check()?;
            if interrupted.load(Ordering::Relaxed) {
                return Ok(selection.without_folds());
            }
            let is_rough = self.rough(corpus).tolerance != self.settings.tolerance;
            let selection = if is_rough { self.refine(selection, &job, &step.part("refined")) } else { selection };
            selection.check().map(|()| selection)
        };
        let identity = || {
            let names: Vec<_> = forms.iter().map(|form| form.name.clone()).collect();
            Ok(Identity::new("select", corpus, &self.settings)
                .with("states", format_args!("{}..{}", self.states.start(), self.states.end()))
                .with("family", names.join("; "))
                .with("criterion", format_args!("{:?}", self.criterion)))
        };
        let mut selection = rayon::scope(|_| resumable(self.settings.checkpoint.as_ref(), identity, select))?;
        selection.interrupted = interrupted.into_inner();
        let method = folds.iter().map(|folds| match selection.criterion {
            Criterion::CrossValidation(_) => folds.describe(),
            other => format!("cross-validation was interrupted, so the ranks are by {other}"),
        });
        let mut notes: Vec<String> = method.collect();
        if let Some(default) = forms.iter().find(|form| form.is_incumbent) {
            notes.extend(selection.defend(&default.name));
        }
        if forms.iter().any(|form| form.offset != 0.0) {
            notes.push(format!(
                "the criteria weigh densities by the data's resolution, to compare them with {}",
                forms[0].name
            ));
        }
        notes.extend(selection.remarks(&self.states));
        selection.notes = notes;
        Ok(selection)
    }

    fn rough(&self, corpus: &Corpus) -> Settings {
        let loosen = corpus.observations() >= LARGE && self.settings.tolerance > 0.0;
        Settings {
            tolerance: self.settings.tolerance.max(if loosen { ROUGH_TOLERANCE } else { 0.0 }),
            ..self.settings.clone()
        }
    }

    /// One combination of families at every state count.
    fn candidates(&self, form: &Form, templates: &[Result<Model>], job: &Job, step: &Step) -> Vec<Candidate> {
        let fits = self.ladder(templates, job.corpus, &step.part("whole"), job.observer);
        let of_fold = |fold: usize, part: &Corpus| self.ladder(templates, part, &step.part(fold), job.observer);
        let held_out = job.folds.map(|folds| folds.score(job.bytes_to_fit, of_fold));
        let candidate = |(index, fit): (usize, Result<Fit>)| {
            let held_out =
                held_out.as_ref().map(|scores| scores.as_ref().map_err(Clone::clone)?[index].clone()).transpose();
            let outcome = fit.and_then(|fit| Fitted::new(fit, job.corpus, held_out?, form.offset));
            Candidate { family: form.name.clone(), states: self.states.start() + index, outcome }
        };
        fits.into_iter().enumerate().map(candidate).collect()
    }

    /// Fits the templates in turn, each also starting from the fit before it with one state split in two.
    fn ladder(
        &self,
        templates: &[Result<Model>],
        corpus: &Corpus,
        step: &Step,
        observer: &Observer,
    ) -> Vec<Result<Fit>> {
        let mut fits: Vec<Result<Fit>> = Vec::new();
        for template in templates {
            let smaller = fits.last().and_then(|fit| fit.as_ref().ok()).map(|fit| fit.model.clone());
            let trainer = template
                .clone()
                .map(|template| Trainer::from_template(template).with(self.rough(corpus)).growing(smaller));
            fits.push(trainer.and_then(|trainer| trainer.train(corpus, None, &step.part(fits.len()), observer)));
        }
        fits
    }

    /// Takes the contenders on to the full tolerance.
    fn refine(
        &self,
        selection: Selection,
        &Job { corpus, observer, bytes_to_fit, .. }: &Job,
        step: &Step,
    ) -> Selection {
        let Some(best) = selection.winner().map(|winner| winner.value(self.criterion)) else { return selection };
        let margin = CONTENDING + 10.0 * ROUGH_TOLERANCE * corpus.sample_size();
        let refine = |candidate: &Candidate| {
            let contends =
                |fitted: &&Fitted| fitted.fit.stop == Stop::Converged && fitted.value(self.criterion) < best + margin;
            let Some(fitted) = candidate.outcome.as_ref().ok().filter(contends) else { return candidate.clone() };
            let step = step.part(&candidate.family).part(candidate.states);
            let refined = Trainer::resume(&fitted.fit, &self.settings, corpus, &step, observer);
            Candidate {
                outcome: refined.and_then(|fit| Fitted::new(fit, corpus, fitted.held_out, fitted.offset)),
                ..candidate.clone()
            }
        };
        Selection::ranked(memory::map_within(&selection.candidates, bytes_to_fit, refine), self.criterion)
    }
}

/// What all candidates share.
struct Job<'a> {
    corpus: &'a Corpus,
    folds: Option<&'a Folds<'a>>,
    observer: &'a Observer<'a>,
    /// The memory that the largest fit takes.
    bytes_to_fit: usize,
}
