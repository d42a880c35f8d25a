//! Our side of each comparison. It is timed in a fresh process, whose threads and peak memory are its own.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use hmm_core::memory::{self, Budget};
use hmm_em::{Settings, Trainer};
use hmm_io::model::ModelFile;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::input::Input;
use crate::process::Timed;
use crate::table::{Row, median, number};

/// The most repeats of a measurement.
const MOST_RUNS: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// An E-step and an M-step.
    Update,
    Score,
    Viterbi,
    Posteriors,
}

impl Operation {
    /// Does it once, and returns the log-likelihoods that a peer must reproduce: for an update, before and after.
    pub fn apply(self, Case { model, corpus, .. }: &Case) -> Result<Vec<f64>> {
        Ok(match self {
            Self::Update => Trainer::from_model(model.clone()).with(Settings::textbook(1)).fit(corpus)?.trace,
            Self::Score => vec![model.score(corpus)?.log_likelihood],
            Self::Viterbi => vec![black_box(model.viterbi(corpus)?).log_probabilities.iter().sum()],
            Self::Posteriors => vec![black_box(model.posteriors(corpus)?).scores.log_likelihood],
        })
    }
}

#[derive(Serialize, Deserialize)]
enum Request {
    /// `updates` is an exact number of them, in place of as many as make a steady figure.
    Apply {
        case: PathBuf,
        operation: Operation,
        updates: Option<usize>,
    },
    Read(Input),
    /// Updates of a saved model on a file, under a memory budget.
    Stream {
        input: Input,
        model: PathBuf,
        budget: usize,
    },
}

impl Request {
    fn child(&self) -> Result<Timed> {
        let mut child = Timed::new(std::env::current_exe()?)?;
        child.0.arg("measure").arg(serde_json::to_string(self)?);
        Ok(child)
    }
}

pub struct Timing {
    /// Nanoseconds per observation, for each run. Updates are listed from the second on.
    pub runs: Vec<f64>,
    pub megabytes: f64,
}

impl Timing {
    pub fn nanoseconds(&self) -> f64 {
        median(&self.runs)
    }
}

/// The median nanoseconds per observation, on all threads.
pub fn nanoseconds(case: &Case, operation: Operation) -> Result<f64> {
    Ok(time(case, operation, None, None)?.nanoseconds())
}

/// Shows the nanoseconds per observation of an update on each of two cases, and returns the second over the first.
pub fn compare(row: &mut Row, cases: [(&str, &Case); 2]) -> Result<f64> {
    let mut times = [0.0; 2];
    for (time, (heading, case)) in times.iter_mut().zip(cases) {
        *time = nanoseconds(case, Operation::Update)?;
        row.show(heading, number(*time));
    }
    Ok(times[1] / times[0])
}

pub fn time(case: &Case, operation: Operation, threads: Option<usize>, updates: Option<usize>) -> Result<Timing> {
    let mut child = Request::Apply { case: case.save()?, operation, updates }.child()?;
    child.0.envs(threads.map(|threads| ("RAYON_NUM_THREADS", threads.to_string())));
    let (usage, seconds) = child.json::<Vec<f64>>()?;
    ensure!(seconds.len() + 1 >= updates.unwrap_or(2), "training ended after {} updates", seconds.len() + 1);
    let runs = seconds.iter().map(|seconds| 1e9 * seconds / case.corpus.observations() as f64).collect();
    Ok(Timing { runs, megabytes: usage.megabytes })
}

/// The median seconds that the library takes to read a file.
pub fn reading(input: Input) -> Result<f64> {
    Ok(median(&Request::Read(input).child()?.json::<Vec<f64>>()?.1))
}

/// The median seconds of an update of the saved `model` on a file, when the library may use `budget` bytes.
pub fn update_on_file(input: &Input, model: &Path, budget: usize) -> Result<f64> {
    Ok(median(&Request::Stream { input: input.clone(), model: model.into(), budget }.child()?.json::<Vec<f64>>()?.1))
}

/// Whether so many runs, of so many seconds each, make a steady figure.
fn is_enough(seconds: &[f64]) -> bool {
    let total: f64 = seconds.iter().sum();
    total > 1.0 || (total > 0.15 && seconds.len() >= 3) || seconds.len() >= MOST_RUNS
}

/// The seconds of enough runs of something that times itself.
pub fn repeat(mut run: impl FnMut() -> Result<f64>) -> Result<Vec<f64>> {
    let mut seconds = Vec::new();
    while !is_enough(&seconds) {
        seconds.push(run()?);
    }
    Ok(seconds)
}

/// The seconds between one update's end and the next one's.
fn time_updates(case: Case, updates: Option<usize>) -> Result<Vec<f64>> {
    let clock = Mutex::new((None, Vec::new()));
    let trainer = Trainer::from_model(case.model).with(Settings::textbook(updates.unwrap_or(MOST_RUNS + 1)));
    trainer.fit_observed(&case.corpus, &|_| {
        let (last, seconds) = &mut *clock.lock().expect("the observer does not panic");
        seconds.extend(last.replace(Instant::now()).map(|last| last.elapsed().as_secs_f64()));
        if updates.is_none() && is_enough(seconds) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(clock.into_inner()?.1)
}

/// The seconds that a call takes, without those of dropping its result.
fn stopwatch<T>(call: impl Fn() -> Result<T>) -> Result<f64> {
    let began = Instant::now();
    call().map(|_result| began.elapsed().as_secs_f64())
}

/// The child's side of a [`Request`].
pub fn answer(request: &str) -> Result<()> {
    let seconds = match serde_json::from_str(request)? {
        Request::Apply { case, operation: Operation::Update, updates } => time_updates(Case::load(&case)?, updates)?,
        Request::Apply { case, operation, .. } => {
            let case = Case::load(&case)?;
            repeat(|| stopwatch(|| operation.apply(&case)))?
        }
        Request::Stream { input, model, budget } => {
            memory::set_budget(Budget::new(budget));
            let model = ModelFile::load(&model, &hmm_emissions::families())?.model;
            time_updates(Case { name: String::new(), model, corpus: input.read()? }, Some(4))?
        }
        Request::Read(input) => repeat(|| stopwatch(|| input.read()))?,
    };
    println!("{}", serde_json::to_string(&seconds)?);
    Ok(())
}
