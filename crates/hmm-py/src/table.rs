//! Hands a table to the reader, and gives Python what comes of it.

use std::cell::RefCell;

use hmm_core::Place;
use hmm_io::data::{self, DataError, Frame, Kind, ReadOptions, Spacing, Typed};
use hmm_io::model::{ModelFile, Provenance};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::cells::{Cells, Purpose};
use crate::corpus::{Corpus, Vector};
use crate::errors::data_error;
use crate::model::Model;
use crate::reading::{Group, Reading, Resolved, SURVEY};
use crate::threads::Threads;

/// The attributes of `hmmfit._table.Table`.
#[derive(FromPyObject)]
pub struct Table {
    names: Vec<String>,
    named: bool,
    index: Vec<usize>,
    rows: usize,
    #[pyo3(from_py_with = lengths)]
    lengths: Option<Vec<usize>>,
    cells: Py<PyAny>,
}

fn lengths(array: &Bound<PyAny>) -> PyResult<Option<Vec<usize>>> {
    let array: Option<PyReadonlyArray1<i64>> = array.extract()?;
    Ok(array.map(|array| array.as_array().iter().map(|&length| length as usize).collect()))
}

impl Table {
    fn purpose(&self, column: usize, options: &ReadOptions) -> Purpose {
        let time = options.time.as_deref().unwrap_or_default();
        let is_it = |name: &str| name.trim().eq_ignore_ascii_case(self.names[column].trim());
        if time.split_once(',').is_some_and(|(_, clock)| is_it(clock)) {
            Purpose::Clock
        } else if is_it(time) || self.index.contains(&column) {
            Purpose::Time
        } else {
            Purpose::Other
        }
    }

    fn fetch(&self, py: Python, columns: &[usize], rows: usize, options: &ReadOptions) -> PyResult<Vec<Typed>> {
        let fetch = |&column: &usize| {
            let cells = self.cells.bind(py).call1((column, rows))?;
            cells.cast::<Cells>()?.borrow_mut().take(py, self.purpose(column, options))
        };
        columns.iter().map(fetch).collect()
    }

    fn is_even(&self, py: Python, column: usize) -> PyResult<bool> {
        self.cells.bind(py).call1((column, self.rows))?.cast::<Cells>()?.borrow().is_even(py)
    }

    /// Does some `work` on the table, and holds the GIL only while cells are fetched.
    fn lend<T: Send>(
        &self,
        py: Python,
        threads: Threads,
        options: &ReadOptions,
        work: impl FnOnce(&Frame, &ReadOptions) -> Result<T, DataError> + Send,
    ) -> PyResult<T> {
        let (outcome, exception) = threads.run(py, || {
            let exception = RefCell::new(None);
            let fetch = |columns: &[usize], rows| {
                Python::attach(|py| self.fetch(py, columns, rows, options)).map_err(|error| {
                    exception.replace(Some(error));
                    DataError::Options("the cells could not be fetched".into())
                })
            };
            let frame = Frame {
                names: self.names.clone(),
                named: self.named,
                index: self.index.clone(),
                rows: self.rows,
                lengths: self.lengths.as_deref(),
                fetch: &fetch,
                // An error here comes again when the column is fetched.
                is_even: &|column| Python::attach(|py| self.is_even(py, column)).unwrap_or(false),
            };
            Ok((work(&frame, options), exception.take()))
        })?;
        exception.map_or_else(|| outcome.map_err(data_error), Err)
    }
}

/// Where a model's columns are among those of an array.
#[pyfunction]
pub fn match_array(columns: Vec<String>, width: usize) -> PyResult<Vec<usize>> {
    data::match_array(&columns, width).map_err(data_error)
}

/// What reading would do with each column. `hmmfit._native.Plan` types it.
#[derive(IntoPyObject)]
pub struct Plan {
    kinds: Vec<(String, Option<bool>)>,
    observed: Vec<String>,
    sequence: Option<String>,
    used: Vec<String>,
    infers_grid: bool,
}

#[pyfunction]
pub fn plan(py: Python, table: Table, reading: Reading) -> PyResult<Plan> {
    let resolved = reading.resolve(table.lengths.is_some()).map_err(data_error)?;
    let data::FramePlan { columns, kinds, used } = table.lend(py, Threads(0), &resolved.options, data::plan_frame)?;
    let is_symbolic = |(name, kind)| (name, (kind != Kind::Auto).then_some(kind == Kind::Symbols));
    Ok(Plan {
        kinds: kinds.into_iter().map(is_symbolic).collect(),
        observed: columns.observed,
        sequence: columns.sequence,
        infers_grid: !columns.time.is_empty() && resolved.infers_grid(),
        used,
    })
}

#[pyfunction]
pub fn read(py: Python, table: Table, reading: Reading, threads: usize) -> PyResult<(Corpus, Dataset)> {
    let threads = Threads(threads);
    let resolved = reading.resolve(table.lengths.is_some()).map_err(data_error)?;
    let inner = table.lend(py, threads, &resolved.options, data::read_frame)?;
    Ok((Corpus { inner: inner.corpus.clone(), threads }, Dataset { inner, resolved }))
}

/// How a corpus came out of a table.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Dataset {
    inner: data::Dataset,
    resolved: Resolved,
}

#[pymethods]
impl Dataset {
    #[getter]
    fn groups(&self) -> Vec<Group> {
        self.resolved.groups(&self.inner.groups)
    }

    /// The table's column for each of the corpus's.
    #[getter]
    fn observed(&self) -> &[String] {
        &self.inner.columns.observed
    }

    #[getter]
    fn sequence(&self) -> Option<&str> {
        self.inner.columns.sequence.as_deref()
    }

    #[getter]
    fn time(&self) -> &[String] {
        &self.inner.columns.time
    }

    #[getter]
    fn notes(&self) -> &[String] {
        &self.inner.notes
    }

    #[getter]
    fn warnings(&self) -> &[String] {
        &self.inner.warnings
    }

    #[getter]
    fn survey(&self) -> Option<Vec<u8>> {
        self.inner.survey.as_ref().map(|survey| SURVEY.to_bytes(survey))
    }

    /// The id of each sequence, or else its index.
    fn names(&self) -> Vec<String> {
        self.inner.sequence_names(0..self.inner.corpus.sequences()).collect()
    }

    /// The table's row at a step of a sequence. A hole has the row after it.
    fn row(&self, sequence: usize, step: usize) -> Option<usize> {
        self.inner.location(Place { sequence, step }).row
    }

    /// For each of the table's rows, its row in the corpus, unless the two are the same throughout.
    fn steps<'py>(&self, py: Python<'py>) -> Option<Vector<'py, i64>> {
        let steps = py.detach(|| {
            let rows = self.inner.source_rows()?;
            let mut steps = vec![0; self.inner.corpus.recorded()];
            for (step, row) in rows.into_iter().enumerate() {
                if let Some(row) = row {
                    steps[row] = step as i64;
                }
            }
            Some(steps)
        });
        steps.map(|steps| PyArray1::from_vec(py, steps))
    }

    /// The model, remembering how this was read. Of an array, there are only the missing cells to remember.
    fn remembered_by(&self, model: &Model, is_frame: bool) -> Model {
        let file = &model.0;
        let options = &self.resolved.options;
        let mut provenance = Provenance { missing: options.missing.clone(), ..file.provenance.clone() };
        if is_frame {
            let Provenance { sequences, fitted_start, smoothing, trace, .. } = provenance;
            provenance = Provenance { sequences, fitted_start, smoothing, trace, ..self.inner.provenance(options) };
        }
        // Data without times says nothing against the grid that a model has.
        if let (Spacing::Known(grid), []) = (&options.spacing, self.time()) {
            provenance.grid = Some(grid.clone());
        }
        Model(ModelFile { provenance, ..file.clone() })
    }
}
