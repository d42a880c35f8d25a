//! The whole job, from a corpus to a fit.

use std::ops::ControlFlow;
use std::sync::Arc;

use hmm_core::emission::Family;
use hmm_core::markov::StartEvidence;
use hmm_core::{Corpus, Error, Model, Packed, Result, catch_failed_reads, memory};

use crate::checkpoint::{Identity, Step, resumable};
use crate::climb::Problem;
use crate::footprint::TRAINING;
use crate::maximise::Rules;
use crate::search::Plan;
use crate::solve::{Solution, solve};
use crate::subset::Subset;
use crate::watch::Watch;
use crate::{
    Fit, Group, Progress, Remote, Settings, Stop, Summary, Topology, Warning, count, diagnose, footprint, order,
    template,
};

/// Is told of every update, and may end training by breaking. During long work it is also shown [`Progress::WAITING`].
pub type Observer<'a> = dyn Fn(Progress) -> ControlFlow<()> + Sync + 'a;

/// Fits a model to a corpus. If the corpus has labels or weights, they are used.
#[derive(Clone, Debug)]
pub struct Trainer {
    form: Form,
    settings: Settings,
    /// Set within a selection, with the fit that has one state fewer, if there is one.
    growing: Option<Option<Model>>,
    /// The whole corpus, if this fits one of its classes.
    all_classes: Option<Corpus>,
    /// Whether it takes up a run on the same corpus, whose small probabilities are therefore right.
    resuming: bool,
}

#[derive(Clone, Debug)]
enum Form {
    /// To be worked out from the corpus.
    Open { states: Option<usize>, groups: Vec<Group> },
    /// That of a model, whose values are the first start if `start` is set.
    Given { model: Model, start: bool },
}

impl Trainer {
    /// Fits `states` states with one family for all columns.
    pub fn new(states: usize, family: impl Family + 'static) -> Self {
        Self::mixed(Some(states), vec![Group { columns: Vec::new(), family: Arc::new(family) }])
    }

    /// Fits a family to each group of columns. Without `states`, there is one state for each of the corpus's labels.
    pub fn mixed(states: Option<usize>, groups: Vec<Group>) -> Self {
        Self::of(Form::Open { states, groups })
    }

    /// Goes on from `model`. Zeros in its start and transition probabilities, and its frozen entries, are constraints.
    pub fn from_model(model: Model) -> Self {
        Self::of(Form::Given { model, start: true })
    }

    /// Fits a model with the families, alphabets and constraints of `template`, from fresh starts.
    pub fn from_template(template: Model) -> Self {
        Self::of(Form::Given { model: template, start: false })
    }

    fn of(form: Form) -> Self {
        Self { form, settings: Settings::default(), growing: None, all_classes: None, resuming: false }
    }

    /// Replaces the default settings.
    #[must_use]
    pub fn with(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The trainer with its form settled on `corpus`, for fitting parts of it.
    pub(crate) fn with_form_of(&self, corpus: &Corpus) -> Result<Self> {
        let start = matches!(self.form, Form::Given { start: true, .. });
        Ok(Self { form: Form::Given { model: self.template(corpus)?, start }, ..self.clone() })
    }

    pub(crate) fn by_class(self, whole: &Corpus) -> Self {
        Self { all_classes: Some(whole.clone()), ..self }
    }

    /// As one step of a selection: splits the states of the `smaller` fit for further starts, and proposes fewer.
    pub(crate) fn growing(self, smaller: Option<Model>) -> Self {
        Self { growing: Some(smaller), ..self }
    }

    /// Goes on from a fit to the same corpus, as if its run had had these settings' tolerance all along.
    pub(crate) fn resume(
        fit: &Fit,
        settings: &Settings,
        corpus: &Corpus,
        step: &Step,
        observer: &Observer,
    ) -> Result<Fit> {
        let max_iterations = settings.max_iterations.saturating_sub(fit.iterations());
        let more = Self { resuming: true, ..Self::from_model(fit.model.clone()) }
            .with(Settings { max_iterations, restarts: None, ..settings.clone() })
            .train(corpus, None, step, observer)?;
        let (trace, e_steps) = ([&fit.trace, &more.trace[1..]].concat(), fit.e_steps + more.e_steps);
        // Zeros that EM merely reached were constraints to the second run, but they still count as parameters.
        Ok(Fit {
            trace,
            e_steps,
            parameters: fit.parameters,
            start_evidence: StartEvidence { held: fit.start_evidence.held.clone(), ..more.start_evidence },
            starts: fit.starts,
            starts_at_best: fit.starts_at_best,
            ..more
        })
    }

    /// A model of the form that [`fit`](Self::fit) would return for this corpus. Fits of parts of the corpus
    /// [`from_template`](Self::from_template) share its alphabets.
    pub fn template(&self, corpus: &Corpus) -> Result<Model> {
        match &self.form {
            Form::Open { states, groups } => template::blank(*states, groups, corpus, &self.settings),
            Form::Given { model, .. } => Ok(model.clone()),
        }
    }

    /// Trains. The same corpus and settings give the same bits on any number of threads.
    pub fn fit(&self, corpus: &Corpus) -> Result<Fit> {
        self.fit_observed(corpus, &|_| ControlFlow::Continue(()))
    }

    /// Trains, telling `observer` of every update, possibly from several threads at once.
    /// If it breaks, the best model so far is returned with [`Stop::Interrupted`], or [`Error::Interrupted`] if there is
    /// none yet.
    pub fn fit_observed(&self, corpus: &Corpus, observer: &Observer) -> Result<Fit> {
        // Inside the pool, each E-step's tasks start without waking a sleeping thread.
        rayon::scope(|_| self.resumably(corpus, |identity| identity, |step| self.train(corpus, None, step, observer)))
    }

    /// Trains on a corpus that is elsewhere. `pilot` is a sample of its sequences, on which starts are proposed and
    /// raced; it also settles the model's form, unless that is given. Every update of the result is on `remote`.
    pub fn fit_remote(&self, remote: &dyn Remote, pilot: &Corpus, observer: &Observer) -> Result<Fit> {
        if self.settings.checkpoint.is_some() {
            return Err(Error::Settings("a checkpoint needs the corpus at hand, to tell it from any other".into()));
        }
        rayon::scope(|_| catch_failed_reads(|| self.train(pilot, Some(remote), &Step::default(), observer)))
    }

    /// Runs a job with the checkpoint of the settings, if they name one. `identify` adds what else it depends on.
    pub(crate) fn resumably<T>(
        &self,
        corpus: &Corpus,
        identify: impl FnOnce(Identity) -> Identity,
        job: impl FnOnce(&Step) -> Result<T>,
    ) -> Result<T> {
        let identity = || {
            let given = matches!(self.form, Form::Given { start: true, .. });
            Ok(identify(
                Identity::of("train", corpus, &self.settings, self.all_classes.is_some())
                    .with_model(&self.template(corpus)?, given),
            ))
        };
        resumable(self.settings.checkpoint.as_ref(), identity, job)
    }

    pub(crate) fn train(
        &self,
        corpus: &Corpus,
        remote: Option<&dyn Remote>,
        step: &Step,
        observer: &Observer,
    ) -> Result<Fit> {
        let settings = &self.settings;
        settings.validate()?;
        if corpus.is_weighted() && corpus.weights().any(|weight| weight == 0.0) && corpus.sample_size() > 0.0 {
            // Sequences that do not count must not steer the starts either.
            let counted = Subset::new(corpus, corpus.weights().map(|weight| weight > 0.0));
            // Places in a remote corpus are not the pilot's.
            let in_whole = |error| if remote.is_some() { error } else { counted.in_whole(error) };
            return self.train(&counted.corpus()?, remote, step, observer).map_err(in_whole);
        }
        let given = matches!(self.form, Form::Given { start: true, .. });
        if matches!(self.form, Form::Open { .. })
            && settings.freeze.iter().any(|name| name != "start" && name != "transitions")
        {
            return Err(Error::Settings("emissions can only be frozen at the values of a starting model".into()));
        }
        let declared = self.template(corpus)?;
        let states = declared.states();
        let observations = remote.map_or(corpus.observations(), |remote| remote.summary().observations());
        if !given && states > observations {
            return Err(Error::Corpus(format!("{states} states cannot be fitted to {observations} observations")));
        }
        let before_packing = memory::reserve(TRAINING, footprint::fit(&declared))?;
        let template = template::with_constraints(&declared, settings)?;
        let packed = Packed::new(&template, corpus, settings.packing())?;
        drop(before_packing);
        let _lease = memory::reserve(TRAINING, footprint::fit_on(&packed, &template))?;
        let summary = remote.map_or_else(|| Summary::of(&packed), |remote| Ok(remote.summary().clone()))?;
        let mut rules = Rules::new(&template, &summary, settings)?;
        if settings.rounding && !settings.plain {
            rules = rules.with_rounding(&packed);
        }
        if settings.smooths() && (self.all_classes.is_some() || corpus.labels().is_some()) {
            rules = rules.with_smoothing(&summary, &template, self.all_classes.as_ref().unwrap_or(corpus));
        }
        let watch = Watch::new(observer, step);
        let problem = Problem {
            packed: &packed,
            remote,
            template: &template,
            rules: &rules,
            settings,
            watch: &watch,
            size: summary.sample_size(),
            shuns_collapse: false,
            cancellable: true,
        };
        let plan = Plan {
            given,
            lifts: !settings.plain && !self.resuming,
            smaller: self.growing.as_ref().and_then(Option::as_ref),
            restarts: settings.restarts.or((given || settings.plain || states == 1).then_some(1)),
            brief: self.growing.is_some(),
        };
        let Solution { mut climb, starts, starts_at_best, revived, order } = solve(&problem, step, &plan)?;

        let symmetric = declared.names().is_none() && declared.parameters().all(|parameter| parameter.fixed.is_none());
        let is_sorted = !given && symmetric && settings.topology == Topology::Ergodic;
        // The numbers in earlier warnings would not match another order.
        let mut warnings = if is_sorted || order.is_some() { Vec::new() } else { revived };
        let order = match order {
            Some(order) => order,
            None if is_sorted => order::canonical(&climb.point.model, &rules.scales, &climb.point.occupancy),
            None => (0..states).collect(),
        };
        // Names and frozen entries stay in the places where they were declared.
        let reordered =
            if order.is_sorted() { climb.point.model.clone() } else { climb.point.model.reordered(&order)? };
        let model = template::released(&declared, &reordered)?;
        let flaws = climb.flaws(&problem)?;
        warnings.extend(diagnose::warnings(&climb.point, &problem, &flaws, &model, &order));
        let stop =
            if watch.is_interrupted() { Stop::Interrupted } else { climb.stop(&problem).unwrap_or(Stop::Interrupted) };
        if stop == Stop::MaxIterations && settings.tolerance > 0.0 {
            warnings.push(Warning::NotConverged(settings.max_iterations));
        }
        if climb.is_stalled() {
            warnings.push(Warning::Stalled);
        }
        Ok(Fit {
            start_evidence: problem.start_evidence(&summary, &climb.point, &model, &order)?,
            model,
            log_likelihood: climb.point.log_likelihood,
            stop,
            parameters: count::parameters(&climb.point, &problem),
            smoothing: rules.estimator.shared.then_some(rules.estimator.pseudocount),
            sample_size: if remote.is_some() { problem.size } else { corpus.recorded_size() },
            replication: summary.replication(),
            occupancy: order.iter().map(|&state| climb.point.occupancy[state]).collect(),
            starts,
            starts_at_best,
            e_steps: climb.e_steps,
            is_floored: !climb.point.collapses.is_empty(),
            trace: climb.trace,
            warnings,
        })
    }
}
