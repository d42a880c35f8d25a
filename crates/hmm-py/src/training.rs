//! Training and selection.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use hmm_core::emission::Prior;
use hmm_core::{Error, Result};
use hmm_em::{Choice, Chooser, Criterion, Observer, Progress, Selector, Settings, Stop, Topology, Trainer};
use hmm_emissions::families;
use hmm_io::model::{ModelFile, Provenance};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::corpus::Corpus;
use crate::errors::value_error;
use crate::inference::unseen;
use crate::model::Model;
use crate::reading::Group;
use crate::remote::{Cluster, Elsewhere};
use crate::room::{Allowance, require_model};

/// The attributes of `hmmfit._training.Options`.
#[derive(FromPyObject)]
pub struct Options {
    max_iterations: Option<usize>,
    tolerance: Option<f64>,
    /// hmmlearn's rule: make one more update after the first that gains less than this.
    least_gain: Option<f64>,
    plain: bool,
    rounding: bool,
    restarts: Option<usize>,
    seed: u64,
    pseudocount: Option<f64>,
    min_count: usize,
    freeze: Vec<String>,
    topology: String,
    stationary: bool,
    priors: Vec<(String, Vec<f64>, Vec<f64>)>,
    skip_unseen: bool,
    show: Option<Py<PyAny>>,
}

impl Options {
    pub fn settings(&self) -> Result<Settings> {
        let defaults = Settings::default();
        let prior = |(parameter, sums, counts)| Prior { parameter, sums, counts };
        Ok(Settings {
            max_iterations: self.max_iterations.unwrap_or(defaults.max_iterations),
            tolerance: self.tolerance.unwrap_or(defaults.tolerance),
            plain: self.plain,
            rounding: self.rounding,
            restarts: self.restarts,
            seed: self.seed,
            pseudocount: self.pseudocount.unwrap_or(0.0),
            smoothing: self.pseudocount.is_none(),
            min_count: self.min_count,
            freeze: self.freeze.clone(),
            topology: match &self.topology[..] {
                "ergodic" => Topology::Ergodic,
                "left-right" => Topology::LeftRight,
                "left-right-skips" => Topology::LeftRightSkips,
                other => {
                    let cause = format!("topology is {other:?}, not ergodic, left-right or left-right-skips");
                    return Err(Error::Settings(cause));
                }
            },
            stationary: self.stationary,
            priors: self.priors.iter().cloned().map(prior).collect(),
            unseen: unseen(self.skip_unseen),
            checkpoint: None,
        })
    }
}

/// A fit as a dictionary. `hmmfit._native.Fit` types it.
#[derive(IntoPyObject)]
pub struct Fit {
    model: Model,
    trace: Vec<f64>,
    converged: bool,
    parameters: usize,
    warnings: Vec<String>,
}

impl Fit {
    fn new(fit: &hmm_em::Fit, before: &Provenance) -> Self {
        let provenance = Provenance {
            class: None,
            share: None,
            smoothing: fit.smoothing,
            trace: fit.trace.clone(),
            ..before.clone()
        };
        let provenance = provenance.with_start(&fit.model, &fit.start_evidence);
        Self {
            model: Model(ModelFile { provenance, ..fit.model.clone().into() }),
            trace: fit.trace.clone(),
            converged: fit.stop == Stop::Converged,
            parameters: fit.parameters,
            warnings: fit.warnings.iter().map(|warning| warning.with_remedy("missing=")).collect(),
        }
    }
}

fn choice((columns, specs): Group) -> Result<Choice> {
    Ok(Choice { columns, families: specs.iter().map(|spec| families().find(spec)).collect::<Result<_>>()? })
}

/// The groups with one family each, and what won those that had none.
#[pyfunction]
pub fn choose(
    py: Python,
    corpus: &Corpus,
    states: Option<usize>,
    groups: Vec<Group>,
    options: Options,
) -> PyResult<(Vec<Group>, Vec<String>)> {
    require_model(&corpus.inner, states, &groups)?;
    let (chosen, exception) = corpus.threads.watch(py, None, |observer| {
        let _allowance = Allowance::for_job(usize::MAX)?;
        let choices = groups.into_iter().map(choice).collect::<Result<Vec<_>>>()?;
        let chooser = Chooser { settings: options.settings()?, ..Chooser::new(states, families()) };
        chooser.choose_observed(&corpus.inner, None, &choices, observer)
    })?;
    exception.map_or(Ok(()), Err)?;
    let groups = chosen.groups.into_iter().map(|group| (group.columns, vec![group.family.spec()]));
    Ok((groups.collect(), chosen.verdicts.iter().map(|verdict| format!("chose {verdict}")).collect()))
}

/// A model of the right form for the corpus, with placeholder values. Each group has one family.
#[pyfunction]
pub fn template(
    py: Python,
    corpus: &Corpus,
    states: Option<usize>,
    groups: Vec<Group>,
    options: Options,
) -> PyResult<Model> {
    require_model(&corpus.inner, states, &groups)?;
    corpus.threads.run(py, || {
        let choices = groups.into_iter().map(choice).collect::<Result<Vec<_>>>()?;
        let chosen = Chooser::new(states, families()).choose(&corpus.inner, &choices)?;
        Ok(Model(Trainer::mixed(states, chosen.groups).with(options.settings()?).template(&corpus.inner)?.into()))
    })
}

/// Goes on from `model` if it is the `start`, and otherwise fits its form afresh around the frozen parameters.
/// Also returns the exception that cut the fit short, if one did. With a `cluster`, the corpus is only its pilot.
#[pyfunction]
#[pyo3(signature = (model, corpus, start, options, cluster = None))]
pub fn fit(
    py: Python,
    model: &Model,
    corpus: &Corpus,
    start: bool,
    options: Options,
    cluster: Option<Cluster>,
) -> PyResult<(Fit, Option<Py<PyBaseException>>)> {
    let (stalled, converged) = (AtomicBool::new(false), AtomicBool::new(false));
    let before = &model.0.provenance;
    let train = |observer: &Observer, remote: Option<&Elsewhere>| {
        let model = model.0.model.clone();
        let _allowance = Allowance::for_job(model.bytes_in_use() + corpus.inner.bytes())?;
        let trainer = if start {
            Trainer::from_model(model)
        } else {
            // Freezing in the model itself keeps the states in their order.
            Trainer::from_template(options.freeze.iter().try_fold(model, |model, name| model.freeze(name, &[]))?)
        };
        let trainer = trainer.with(options.settings()?);
        let observer = |progress: Progress| {
            if !progress.is_update() {
                return observer(progress);
            }
            let last = stalled.swap(options.least_gain.is_some_and(|least| progress.gain < least), Ordering::Relaxed);
            converged.store(last, Ordering::Relaxed);
            observer(progress)?;
            if last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let fit = match remote {
            None => trainer.fit_observed(&corpus.inner, &observer)?,
            Some(remote) => trainer.fit_remote(remote, &corpus.inner, &observer)?,
        };
        Ok(Fit::new(&fit, before))
    };
    let (threads, show) = (corpus.threads, options.show.as_ref());
    let (mut fit, exception) = match cluster {
        None => threads.watch(py, show, |observer| train(observer, None))?,
        Some(cluster) => {
            threads.serve(py, show, |observer, caller| train(observer, Some(&cluster.through(caller)?)))?
        }
    };
    fit.converged |= converged.into_inner();
    Ok((fit, exception.map(|exception| exception.into_value(py))))
}

/// The fields of `hmmfit.Candidate`, and its fit.
#[derive(IntoPyObject)]
pub struct Candidate {
    family: String,
    states: usize,
    aic: f64,
    bic: f64,
    icl: f64,
    held_out: Option<f64>,
    distance: Option<f64>,
    fit: Fit,
}

/// The fitted candidates from the best down, and then notes, which include the failures.
#[pyfunction]
pub fn select(
    py: Python,
    corpus: &Corpus,
    states: (usize, usize),
    groups: Vec<Group>,
    criterion: (String, usize),
    options: Options,
) -> PyResult<(Vec<Candidate>, Vec<String>)> {
    require_model(&corpus.inner, Some(states.1), &groups)?;
    let (selection, exception) = corpus.threads.watch(py, options.show.as_ref(), |observer| {
        let _allowance = Allowance::for_job(usize::MAX)?;
        let selector = Selector {
            choices: groups.into_iter().map(choice).collect::<Result<_>>()?,
            criterion: match &criterion.0.to_lowercase()[..] {
                "bic" => Criterion::Bic,
                "aic" => Criterion::Aic,
                "icl" => Criterion::Icl,
                "cv" => Criterion::CrossValidation(criterion.1),
                other => return Err(Error::Settings(format!("criterion is {other:?}, not bic, aic, icl or cv"))),
            },
            settings: options.settings()?,
            ..Selector::new(states.0..=states.1, families())
        };
        selector.select_observed(&corpus.inner, observer)
    })?;
    exception.map_or(Ok(()), Err)?;
    let (mut candidates, mut notes) = (Vec::new(), selection.notes.clone());
    for candidate in &selection.candidates {
        let (family, states) = (candidate.family.clone(), candidate.states);
        match &candidate.outcome {
            Ok(fitted @ hmm_em::Fitted { fit, icl, held_out, .. }) => candidates.push(Candidate {
                family,
                states,
                aic: fitted.value(Criterion::Aic),
                bic: fitted.value(Criterion::Bic),
                icl: *icl,
                held_out: *held_out,
                distance: selection.distance(candidate),
                fit: Fit::new(fit, &Provenance::default()),
            }),
            Err(error) if candidates.is_empty() => return Err(value_error(error.clone())),
            Err(error) => notes.push(format!("{family} with {states} state(s) failed: {error}")),
        }
    }
    Ok((candidates, notes))
}
