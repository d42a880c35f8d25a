//! The map and the reduce.

use std::borrow::Cow;

use hmm_io::model::{ModelFile, Provenance};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::corpus::Corpus;
use crate::errors::value_error;
use crate::model::Model;
use crate::remote::{OUTLINE, Outline};
use crate::threads::Threads;
use crate::training::Options;

/// A corpus packed for E-steps.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Shard(hmm_em::Shard);

#[pymethods]
impl Shard {
    #[new]
    fn new(py: Python, model: &Model, corpus: &Corpus, options: Options, threads: usize) -> PyResult<Self> {
        Threads(threads).run(py, || hmm_em::Shard::new(&model.0.model, &corpus.inner, &options.settings()?).map(Self))
    }

    fn statistics(&self, py: Python, model: &Model, threads: usize) -> PyResult<Statistics> {
        Threads(threads).run(py, || self.0.statistics(&model.0.model).map(Statistics))
    }

    fn cross_fit<'py>(&self, py: Python<'py>, model: &Model, threads: usize) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, Threads(threads).run(py, || self.0.cross_fit(&model.0.model))?))
    }

    /// What a fit needs to know of it, when `before` of the corpus's `rows` observations come before it.
    fn outline(&self, before: usize, rows: usize) -> Vec<u8> {
        let outline: Outline = (self.0.summary().clone(), self.0.samples(before, rows));
        OUTLINE.to_bytes(&outline)
    }
}

/// All that an update needs to know about some sequences under one model. They add up with `+` and `sum`.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Statistics(pub hmm_em::Statistics);

#[pymethods]
impl Statistics {
    #[new]
    fn new(bytes: Cow<[u8]>) -> PyResult<Self> {
        Self::from_bytes(bytes)
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (self.to_bytes(),)
    }

    /// The inverse of `to_bytes`. Damaged bytes are a `ValueError`.
    #[staticmethod]
    fn from_bytes(bytes: Cow<[u8]>) -> PyResult<Self> {
        hmm_em::Statistics::from_bytes(&bytes).map(Self).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    /// Every bit of them, behind a version and a checksum.
    fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// The statistics of both sets of sequences. It is a `ValueError` if they were computed under other parameters.
    fn merge(&self, other: &Self) -> PyResult<Self> {
        let mut merged = self.0.clone();
        merged.merge(&other.0).map_err(value_error)?;
        Ok(Self(merged))
    }

    fn __add__(&self, other: &Self) -> PyResult<Self> {
        self.merge(other)
    }

    /// `sum` starts from 0.
    fn __radd__(own: Py<Self>, py: Python, other: i64) -> Py<PyAny> {
        if other == 0 { own.into_any() } else { py.NotImplemented() }
    }

    /// The log-likelihood of the sequences under the model.
    #[getter]
    fn log_likelihood(&self) -> f64 {
        self.0.log_likelihood()
    }

    /// The number of sequences.
    #[getter]
    fn sequences(&self) -> usize {
        self.0.summary().sequences()
    }

    /// The number of observations.
    #[getter]
    fn observations(&self) -> usize {
        self.0.summary().observations()
    }

    fn __repr__(&self) -> String {
        let (sequences, observations) = (self.sequences(), self.observations());
        format!("<Statistics of {sequences} sequence(s), {observations} observation(s)>")
    }

    fn _update(&self, py: Python, model: &Model, options: Options, threads: usize) -> PyResult<Model> {
        let ModelFile { model, provenance, .. } = &model.0;
        let (next, evidence) = Threads(threads).run(py, || {
            let settings = options.settings()?;
            Ok((self.0.update(model, &settings)?, self.0.start_evidence(model, &settings)?))
        })?;
        let provenance =
            Provenance { smoothing: None, trace: Vec::new(), ..provenance.clone() }.with_start(&next, &evidence);
        Ok(Model(ModelFile { provenance, ..next.into() }))
    }
}
