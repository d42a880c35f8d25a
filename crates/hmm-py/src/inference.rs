//! Questions to ask of a model.

use std::path::PathBuf;

use hmm_core::emission::{Factor, Support};
use hmm_core::{Packing, Posteriors, Random, Scores, Unseen, limits};
use hmm_emissions::draw_multinomial;
use hmm_report::{Report, StepLabels};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rand::SeedableRng;
use rayon::prelude::*;

use crate::corpus::{Corpus, Vector};
use crate::errors::value_error;
use crate::model::{Model, os_error};
use crate::room::require;
use crate::threads::Threads;

/// The bytes that a sequence's place in the layout takes, or its results.
const PER_SEQUENCE: usize = 64;

pub fn unseen(skip: bool) -> Unseen {
    if skip { Unseen::Missing } else { Unseen::Refuse }
}

/// A corpus checked against a model, and laid out for it.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Packed {
    inner: hmm_core::Packed,
    model: hmm_core::Model,
    threads: Threads,
    /// What the threads of a pass take.
    working_memory: usize,
}

impl Packed {
    /// Raises `MemoryError` unless there is room for a pass that keeps `per_row` bytes for each row.
    fn require(&self, what: &str, per_row: usize) -> PyResult<()> {
        let corpus = self.inner.corpus();
        let results = corpus.observations() * per_row + corpus.sequences() * PER_SEQUENCE;
        require(what, 1, results + self.working_memory)
    }
}

/// The states' probabilities, and then for each column its mean and quantiles, or its likeliest symbols.
type Step = (Vec<f64>, Vec<(f64, Vec<f64>)>, Vec<Vec<(String, f64)>>);

#[pymethods]
impl Packed {
    #[new]
    fn new(py: Python, model: &Model, corpus: &Corpus, skip_unseen: bool) -> PyResult<Self> {
        let (model, threads) = (model.0.model.clone(), corpus.threads);
        let packing = Packing { unseen: unseen(skip_unseen), labels: true, ..Packing::default() };
        require("laying out the sequences", corpus.inner.sequences(), PER_SEQUENCE)?;
        threads.run(py, || {
            let inner = hmm_core::Packed::new(&model, &corpus.inner, packing)?;
            Ok(Self { working_memory: inner.working_memory(&model), inner, model, threads })
        })
    }

    #[getter]
    fn unseen(&self) -> usize {
        self.inner.unseen()
    }

    fn score<'py>(&self, py: Python<'py>) -> PyResult<(f64, Vector<'py, f64>)> {
        self.require("scoring", 0)?;
        let scores = self.threads.run(py, || self.inner.score(&self.model))?;
        Ok((scores.log_likelihood, PyArray1::from_vec(py, scores.per_sequence)))
    }

    fn viterbi<'py>(&self, py: Python<'py>) -> PyResult<(f64, Vector<'py, u16>)> {
        self.require("decoding", size_of::<u16>())?;
        let paths = self.threads.run(py, || self.inner.viterbi(&self.model))?;
        let total = Scores::new(self.inner.corpus(), paths.log_probabilities).log_likelihood;
        Ok((total, PyArray1::from_vec(py, paths.states)))
    }

    fn posteriors<'py>(&self, py: Python<'py>, filtered: bool) -> PyResult<(f64, Bound<'py, PyArray2<f64>>)> {
        self.require("a probability for each row and state", self.model.states() * size_of::<f64>())?;
        let method = if filtered { hmm_core::Packed::filter } else { hmm_core::Packed::posteriors };
        let Posteriors { probabilities, states, scores } = self.threads.run(py, || method(&self.inner, &self.model))?;
        let shape = [probabilities.len() / states, states];
        Ok((scores.log_likelihood, PyArray1::from_vec(py, probabilities).reshape(shape)?))
    }

    /// The HTML page on `model`, which this was packed for. `names` gives the name of a sequence, and `times` a
    /// title and the label of a row.
    fn report(
        &self,
        py: Python,
        model: &Model,
        title: String,
        names: Py<PyAny>,
        times: Option<(String, Py<PyAny>)>,
        path: Option<PathBuf>,
    ) -> PyResult<String> {
        /// What a report holds for each row, besides the states' probabilities.
        const OTHER_NUMBERS: usize = 4;
        let numbers = self.model.states() + OTHER_NUMBERS + self.inner.corpus().columns().len();
        self.require("a report on this much data", numbers * size_of::<f64>())?;
        let ask = |call: &Py<PyAny>, index: usize| {
            Python::attach(|py| call.call1(py, (index,)).map_or_else(|_| index.to_string(), |text| text.to_string()))
        };
        let page = self.threads.run(py, || {
            let of_row = |row: usize| times.as_ref().map(|(_, call)| ask(call, row)).unwrap_or_default();
            let report = Report {
                filtering: &model.0.for_filtering(),
                title: &title,
                sequence_name: Some(&|sequence| ask(&names, sequence)),
                step_labels: times.as_ref().map(|(title, _)| StepLabels { title, of_row: &of_row }),
                trace: &model.0.provenance.trace,
                ..Report::new(&self.model, &self.inner)
            };
            match report.render() {
                Err(hmm_report::Error::Inference(error)) => Err(error),
                page => Ok(page.map_err(|error| PyRuntimeError::new_err(error.to_string()))),
            }
        })??;
        let written = path.map(|path| hmm_io::output::write(&path, |out| out.write_all(page.as_bytes())));
        written.transpose().map_err(|error| os_error(&error.cause, &error))?;
        Ok(page)
    }

    /// `steps` steps for each sequence in turn.
    fn forecast(&self, py: Python, steps: usize, levels: Vec<f64>, top: usize) -> PyResult<Vec<Step>> {
        const MOST_STEPS: usize = 10_000_000;
        let describe = |step: hmm_core::Forecast| {
            let (mut numbers, mut symbols) = (Vec::new(), Vec::new());
            for (index, factor) in self.model.factors().iter().enumerate() {
                if factor.family().support() == Support::Symbols {
                    symbols.push(step.likeliest(index, top).into_iter().map(|(name, p)| (name.into(), p)).collect());
                    continue;
                }
                for column in 0..factor.schema().columns.len() {
                    let quantiles = levels.iter().map(|&level| step.quantile(index, column, level));
                    numbers.push((step.mean(index, column), quantiles.collect()));
                }
            }
            (step.states, numbers, symbols)
        };
        let all_steps = steps.saturating_mul(self.inner.corpus().sequences());
        limits::check("steps of forecasts", all_steps, MOST_STEPS).map_err(value_error)?;
        self.require("filtering", 0)?;
        require("a forecast of this length", all_steps, step_bytes(&self.model, levels.len(), top))?;
        self.threads.run(py, || {
            let finals = self.inner.final_states(&self.model)?;
            Ok(finals.par_iter().flat_map_iter(|last| self.model.forecast(last).take(steps).map(describe)).collect())
        })
    }
}

/// The memory of one [`Step`], here and as Python's objects.
fn step_bytes(model: &hmm_core::Model, levels: usize, top: usize) -> usize {
    const NUMBER: usize = 64;
    const LIST: usize = 256;
    let of_emission = |factor: &Factor| {
        let schema = factor.schema();
        schema.columns.len() * (LIST + NUMBER * (1 + levels)) + top.min(schema.symbols.len()) * 2 * LIST
    };
    3 * LIST + NUMBER * model.states() + model.factors().iter().map(of_emission).sum::<usize>()
}

/// Draws a sequence: its states, and a row of values for each, with a symbol as its index.
/// `trials` is the total of each row of a multinomial model.
#[pyfunction]
pub fn sample<'py>(
    py: Python<'py>,
    model: &Model,
    length: usize,
    seed: u64,
    trials: Option<u64>,
    threads: usize,
) -> PyResult<(Vector<'py, u16>, Vector<'py, f64>)> {
    const MOST_VALUES: usize = 2_000_000_000;
    let model = &model.0.model;
    let width: usize = model.factors().iter().map(|factor| factor.schema().columns.len()).sum();
    // Columns that grow by doubling, their copy as rows, and the states.
    require("a sample of this length", length, (3 * width + 1) * size_of::<f64>())?;
    let (states, rows) = Threads(threads).run(py, || {
        limits::check("sampled values", length.saturating_mul(width), MOST_VALUES)?;
        let (sample, mut random) = (model.sample(&[length], seed)?, Random::seed_from_u64(!seed));
        let mut rows = vec![0.0; length * width];
        for (step, row) in rows.chunks_exact_mut(width).enumerate() {
            if let Some(trials) = trials {
                let probabilities = model.factors()[0].parameters()[0].of_state(sample.states[step].into());
                draw_multinomial(probabilities, trials, &mut random, row);
                continue;
            }
            for (cell, column) in row.iter_mut().zip(sample.corpus.columns()) {
                *cell = column.number(step);
            }
        }
        Ok((sample.states, rows))
    })?;
    Ok((PyArray1::from_vec(py, states), PyArray1::from_vec(py, rows)))
}
