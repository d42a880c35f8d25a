//! Which distribution sequences start from. `hmm_io::model::Starts` has the rule.

use hmm_core::Fingerprint;
use hmm_io::model::{Clues, ModelFile, Start};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::corpus::Corpus;
use crate::model::Model;
use crate::threads::Threads;

/// A [`Fingerprint`] as it travels between processes: sequences, steps and digest.
pub type Print = (u64, u64, Option<u64>);

fn to_print(Fingerprint { sequences, steps, digest }: Fingerprint) -> Print {
    (sequences, steps, digest)
}

pub fn from_print((sequences, steps, digest): Print) -> Fingerprint {
    Fingerprint { sequences, steps, digest }
}

/// The argument `start`.
pub fn parse_start(name: Option<&str>) -> PyResult<Start> {
    match name {
        None | Some("auto") => Ok(Start::Auto),
        Some("fitted") => Ok(Start::Fitted),
        Some("stationary") => Ok(Start::Stationary),
        Some(other) => Err(PyValueError::new_err(format!("start is {other:?}, not auto, fitted or stationary"))),
    }
}

/// The fingerprint of a part of a training corpus.
#[pyfunction]
pub fn fingerprint(py: Python, model: &Model, corpus: &Corpus, threads: usize) -> PyResult<Print> {
    Threads(threads).run(py, || Fingerprint::of(&model.0.model, &corpus.inner).map(to_print))
}

/// A model under each of its start distributions.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Starts {
    pub inner: hmm_io::model::Starts,
    pub model: Py<Model>,
}

#[pymethods]
impl Starts {
    #[new]
    fn new(model: Py<Model>) -> Self {
        Self { inner: hmm_io::model::Starts::new(&model.get().0), model }
    }

    /// The model for data that is not the training corpus, with that start as if it were hand-written.
    fn for_new_data(&self, py: Python, start: Option<&str>, threads: usize) -> PyResult<Model> {
        let start = parse_start(start)?;
        let model = Threads(threads).run(py, || self.inner.for_new_data(start).cloned())?;
        let provenance = self.model.get().0.provenance.clone().hand_written();
        Ok(Model(ModelFile { provenance, ..model.into() }))
    }

    /// Whether the training corpus may start differently from other data.
    #[getter]
    fn is_thin(&self) -> bool {
        self.inner.is_thin()
    }

    /// Whether so many rows may be the training corpus. Times, which the user or the model names, may add holes.
    fn may_be_training(&self, rows: u64, names_time: bool) -> bool {
        let may_have_holes = names_time || self.model.get().0.provenance.time.is_some();
        self.inner.may_be_training(|steps| steps == rows || (may_have_holes && steps > rows))
    }

    /// What `is_training` needs to know of a part of a corpus.
    fn clues(&self, py: Python, corpus: &Corpus) -> PyResult<Option<(Print, f64)>> {
        let clues = corpus.threads.run(py, || Ok(self.inner.clues(&corpus.inner)))?;
        Ok(clues.map(|clues| (to_print(clues.fingerprint), clues.log_likelihood)))
    }

    /// Whether the parts with these clues make up the training corpus.
    fn is_training(&self, parts: Vec<(Print, f64)>) -> bool {
        let clues =
            parts.into_iter().map(|(print, log_likelihood)| Clues { fingerprint: from_print(print), log_likelihood });
        clues.reduce(Clues::join).is_some_and(|whole| self.inner.is_training(&whole))
    }
}
