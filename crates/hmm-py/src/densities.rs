//! The emissions' log-densities, which users of hmmlearn build their own filters on.

use hmm_core::{Facts, Unseen};
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

use crate::corpus::Corpus;
use crate::model::Model;
use crate::room::require;

/// ln P(observation | state), with a row for each row of the corpus.
#[pyfunction]
pub fn log_densities<'py>(py: Python<'py>, model: &Model, corpus: &Corpus) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let model = &model.0.model;
    let rows = corpus.inner.observations();
    let states = model.states();
    require("a density for each row and state", rows, size_of::<f64>() * (states + corpus.inner.columns().len()))?;
    let logs = corpus.threads.run(py, || {
        let (mut logs, _) = model.evidence(&corpus.inner, Unseen::Refuse)?;
        // The evidence lacks the terms that are the same in all states, such as −ln x!.
        let mut columns = model.columns_in(&corpus.inner)?.into_iter();
        for factor in model.factors() {
            let own: Vec<_> = columns.by_ref().take(factor.schema().columns.len()).collect();
            let Some(facts) = own[0].facts() else { continue };
            // These select the same formulas as they did for the evidence.
            let facts = Facts { gaps: true, max: f64::MAX, ..facts };
            let values: Vec<Vec<f64>> = own.iter().map(|column| column.as_numbers().collect()).collect();
            let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
            for (row, logs) in logs.chunks_exact_mut(states).enumerate() {
                let constant = factor.family().constant(&values, facts, row..row + 1);
                logs.iter_mut().for_each(|log| *log += constant);
            }
        }
        Ok(logs)
    })?;
    PyArray1::from_vec(py, logs).reshape([rows, states])
}
