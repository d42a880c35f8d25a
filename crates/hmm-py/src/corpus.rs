//! NumPy arrays as a corpus.

use std::collections::HashMap;
use std::sync::Arc;

use hmm_core::{Codes, Column, Store, Symbols, Values, bulk, limits};
use numpy::ndarray::{ArrayView2, Axis};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rayon::prelude::*;

use crate::errors::value_error;
use crate::room::require;
use crate::threads::Threads;

pub type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// A short string, with its place in an alphabet and in the tables that look it up.
const SYMBOL_BYTES: usize = 128;

/// Distinct symbols, converted from Python once and then shared.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Alphabet(pub Arc<[String]>);

#[pymethods]
impl Alphabet {
    #[new]
    fn new(symbols: Vec<String>) -> Self {
        Self(symbols.into())
    }

    /// The symbols 0, 1, 2, …
    #[staticmethod]
    pub fn numbered(size: usize) -> PyResult<Self> {
        limits::check("symbols", size, limits::MAX_SYMBOLS).map_err(value_error)?;
        require("an alphabet of this size", size, SYMBOL_BYTES)?;
        Ok(Self((0..size).map(|symbol| symbol.to_string()).collect()))
    }

    /// Whether every index is that of a symbol.
    fn covers(&self, indices: PyReadonlyArray1<i64>) -> PyResult<bool> {
        // An index within the range leaves the sign bit clear in both terms.
        let last = self.0.len() as i64 - 1;
        Ok(indices.as_slice()?.iter().fold(0, |signs, &index| signs | index | last.wrapping_sub(index)) >= 0)
    }

    fn is_numbered(&self) -> bool {
        self.0.iter().enumerate().all(|(index, symbol)| *symbol == index.to_string())
    }

    fn symbols(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }

    fn __getnewargs__(&self) -> (Vec<&str>,) {
        (self.symbols(),)
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }
}

/// An alphabet and an index into it for each row, −1 being a missing value.
type Encoded<'py> = (Bound<'py, Alphabet>, PyReadonlyArray1<'py, i64>);

fn symbols((alphabet, indices): &Encoded) -> PyResult<Symbols> {
    require("a copy of the symbols", indices.as_slice()?.len(), size_of::<u32>())?;
    let (alphabet, mut codes) = (alphabet.get().0.clone(), Codes::default());
    codes.extend(alphabet.len() as u32, indices.as_slice()?.iter().map(|&index| (index as u32).wrapping_add(1)));
    Ok(Symbols::new(alphabet, codes))
}

/// The inverse of [`symbols`], if the column holds symbols.
fn encoded<'py>(py: Python<'py>, column: &Column) -> Option<(Alphabet, Bound<'py, PyArray1<i64>>)> {
    let Values::Symbols(symbols) = column.values() else { return None };
    let indices = column.as_numbers().map(|index| if index.is_nan() { -1 } else { index as i64 });
    Some((Alphabet(symbols.alphabet().clone()), PyArray1::from_iter(py, indices)))
}

fn rows(column: &Column) -> usize {
    match column.values() {
        Values::Numbers(numbers) => numbers.values().len(),
        Values::Symbols(symbols) => symbols.codes().len(),
    }
}

/// The labels that stand for an unknown state.
const UNKNOWN_LABELS: [&str; 2] = ["_", "-1"];

/// The symbols, among which the `unknown` ones are missing. Their alphabet is `numbered` if that has all the others.
fn respelled(symbols: &Symbols, numbered: Option<&Alphabet>, unknown: &[&str]) -> hmm_core::Result<Symbols> {
    let known = symbols.alphabet().iter().filter(|symbol| !unknown.contains(&symbol.as_str()));
    let covers = |numbered: &&Alphabet| {
        known.clone().all(|symbol| symbol.parse().is_ok_and(|index: usize| numbered.0.get(index) == Some(symbol)))
    };
    let alphabet = numbered.filter(covers).map_or_else(|| known.clone().cloned().collect(), |all| all.0.clone());
    if alphabet == *symbols.alphabet() {
        return Ok(symbols.clone());
    }
    let code_of: HashMap<&String, u32> = alphabet.iter().zip(1..).collect();
    let mut new_codes = vec![0];
    new_codes.extend(symbols.alphabet().iter().map(|symbol| code_of.get(symbol).copied().unwrap_or(0)));
    Symbols::collect(alphabet.clone(), symbols.codes().iter().map(|code| new_codes[code as usize]))
}

/// The columns of a matrix in any memory order.
fn transpose<T: Copy + Sync>(
    names: &[String],
    matrix: ArrayView2<T>,
    convert: impl Fn(T) -> f64 + Sync,
) -> Vec<Column> {
    /// Entries in a task, and in a block of rows that stays in the cache while each column is taken from it.
    const TASK: usize = 1 << 18;
    const BLOCK: usize = 1 << 12;
    let (rows, width) = (matrix.nrows(), matrix.ncols().max(1));
    let (task, block) = ((TASK / width).max(64), (BLOCK / width).max(8));
    let mut columns: Vec<Vec<f64>> = (0..matrix.ncols()).map(|_| bulk::zeros(rows)).collect();
    let mut parts: Vec<_> = columns.iter_mut().map(|column| column.chunks_mut(task)).collect();
    let next_task = |rows| (rows, parts.iter_mut().flat_map(Iterator::next).collect::<Vec<_>>());
    let mut tasks: Vec<_> = matrix.axis_chunks_iter(Axis(0), task).map(next_task).collect();
    let copy = |(rows, parts): &mut (ArrayView2<T>, Vec<&mut [f64]>)| {
        for (first, rows) in (0..).step_by(block).zip(rows.axis_chunks_iter(Axis(0), block)) {
            for (part, column) in parts.iter_mut().zip(rows.columns()) {
                let part = &mut part[first..][..column.len()];
                (0..part.len()).for_each(|row| part[row] = convert(column[row]));
            }
        }
    };
    match &mut tasks[..] {
        [only] => copy(only),
        tasks => tasks.par_iter_mut().for_each(copy),
    }
    names.iter().zip(columns).map(|(name, values)| Column::numbers(name, values)).collect()
}

/// Sequences, and the number of threads that work on them.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Corpus {
    pub inner: hmm_core::Corpus,
    pub threads: Threads,
}

#[pymethods]
impl Corpus {
    #[new]
    #[pyo3(signature = (numbers, tokens, lengths, threads, labels = None, weights = None, holes = None))]
    #[allow(clippy::too_many_arguments)]
    fn new(
        py: Python,
        numbers: Vec<(Vec<String>, Bound<PyAny>)>,
        tokens: Vec<(String, Encoded)>,
        lengths: Option<PyReadonlyArray1<i64>>,
        threads: usize,
        labels: Option<Encoded>,
        weights: Option<PyReadonlyArray1<f64>>,
        holes: Option<PyReadonlyArray1<bool>>,
    ) -> PyResult<Self> {
        let (threads, mut columns) = (Threads(threads), Vec::new());
        for (names, matrix) in &numbers {
            require("a copy of the data", matrix.len()?, names.len() * size_of::<f64>())?;
            columns.extend(if let Ok(counts) = matrix.cast::<PyArray2<i64>>() {
                let counts = counts.try_readonly()?;
                let counts = counts.as_array();
                threads.run(py, || Ok(transpose(names, counts, |count| count as f64)))?
            } else {
                let reals = matrix.cast::<PyArray2<f64>>()?.try_readonly()?;
                let reals = reals.as_array();
                threads.run(py, || Ok(transpose(names, reals, |real| real)))?
            });
        }
        for (name, encoded) in &tokens {
            columns.push(Column::symbols(name, symbols(encoded)?));
        }
        if let Some(lengths) = &lengths {
            require("a list of the sequences", lengths.as_slice()?.len(), 4 * size_of::<usize>())?;
        }
        let lengths = match lengths {
            Some(lengths) => lengths.as_slice()?.iter().map(|&length| length as usize).collect(),
            None => Vec::from_iter(columns.first().map(rows)),
        };
        let mut corpus = Self { inner: hmm_core::Corpus::new(columns, lengths).map_err(value_error)?, threads };
        if let Some(labels) = labels {
            corpus = corpus.with_labels(labels)?;
        }
        if let Some(weights) = weights {
            corpus = corpus.with_weights(weights)?;
        }
        if let Some(holes) = holes {
            corpus = corpus.with_holes(holes)?;
        }
        Ok(corpus)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let (corpus, mut numbers, mut tokens) = (&self.inner, Vec::new(), Vec::new());
        for column in corpus.columns() {
            if let Some(encoded) = encoded(py, column) {
                tokens.push((column.name(), encoded));
            } else {
                let values = PyArray1::from_iter(py, column.as_numbers());
                numbers.push(([column.name()], values.reshape([corpus.observations(), 1])?));
            }
        }
        let arguments =
            (numbers, tokens, self.lengths(py), self.threads.0, self.labels(py), self.weights(py), self.holes(py));
        arguments.into_pyobject(py)
    }

    /// Roughly the bytes that it holds.
    fn __sizeof__(&self) -> usize {
        let width = |column: &Column| match column.values() {
            Values::Numbers(_) => size_of::<f64>(),
            Values::Symbols(symbols) => (symbols.alphabet().len().max(1).ilog(256) as usize + 1).next_power_of_two(),
        };
        self.inner.observations() * self.inner.columns().iter().map(width).sum::<usize>()
            + self.inner.sequences() * size_of::<usize>()
    }

    fn with_labels(&self, labels: Encoded) -> PyResult<Self> {
        Ok(Self { inner: self.inner.clone().with_labels(symbols(&labels)?).map_err(value_error)?, ..*self })
    }

    fn with_weights(&self, weights: PyReadonlyArray1<f64>) -> PyResult<Self> {
        Ok(Self { inner: self.inner.clone().with_weights(weights.to_vec()?).map_err(value_error)?, ..*self })
    }

    fn with_holes(&self, holes: PyReadonlyArray1<bool>) -> PyResult<Self> {
        let holes: Vec<u8> = holes.as_array().iter().map(|&is_hole| is_hole.into()).collect();
        Ok(Self { inner: self.inner.clone().with_holes(holes.into()).map_err(value_error)?, ..*self })
    }

    /// The corpus whose labels are the `numbered` states if they can be, and in which `_` and −1 are unknown.
    fn with_states(&self, numbered: Option<&Alphabet>) -> PyResult<Self> {
        let mut inner = self.inner.clone();
        if let Some(labels) = self.inner.labels() {
            let labels = respelled(labels, numbered, &UNKNOWN_LABELS).map_err(value_error)?;
            inner = inner.with_labels(labels).map_err(value_error)?;
        }
        Ok(Self { inner, ..*self })
    }

    /// The corpus in which a column has the `numbered` alphabet, if that has all its symbols.
    fn with_alphabet(&self, py: Python, name: &str, numbered: &Alphabet) -> PyResult<Self> {
        let old = &self.inner;
        let convert = |column: &Column| match column.values() {
            Values::Symbols(symbols) if column.name() == name => {
                Ok(Column::symbols(name, respelled(symbols, Some(numbered), &[])?))
            }
            _ => Ok(column.clone()),
        };
        self.threads.run(py, || {
            let columns = old.columns().iter().map(convert).collect::<hmm_core::Result<_>>()?;
            let mut inner = hmm_core::Corpus::new(columns, old.lengths())?;
            if let Some(labels) = old.labels() {
                inner = inner.with_labels(labels.clone())?;
            }
            if old.is_weighted() {
                inner = inner.with_weights(old.weights().collect())?;
            }
            if old.has_holes() {
                let holes = old.are_recorded(0..old.observations()).map(|is_recorded| u8::from(!is_recorded));
                inner = inner.with_holes(Store::collect(holes)?)?;
            }
            Ok(Self { inner, ..*self })
        })
    }

    /// The names of its columns.
    #[getter]
    fn columns(&self) -> Vec<&str> {
        self.inner.columns().iter().map(Column::name).collect()
    }

    /// A column's alphabet, if it holds symbols.
    fn alphabet(&self, name: &str) -> PyResult<Option<Alphabet>> {
        Ok(match self.inner.column(name).map_err(value_error)?.values() {
            Values::Symbols(symbols) => Some(Alphabet(symbols.alphabet().clone())),
            Values::Numbers(_) => None,
        })
    }

    /// A column's values, or its `first` ones. A symbol is its index, and NaN is missing.
    #[pyo3(signature = (name, first = usize::MAX))]
    fn numbers<'py>(&self, py: Python<'py>, name: &str, first: usize) -> PyResult<Vector<'py, f64>> {
        require("a copy of a column", self.inner.observations().min(first), 2 * size_of::<f64>())?;
        Ok(PyArray1::from_iter(py, self.inner.column(name).map_err(value_error)?.as_numbers().take(first)))
    }

    fn lengths<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        PyArray1::from_iter(py, self.inner.lengths().map(|length| length as i64))
    }

    fn labels<'py>(&self, py: Python<'py>) -> Option<(Alphabet, Vector<'py, i64>)> {
        encoded(py, &Column::symbols("labels", self.inner.labels()?.clone()))
    }

    fn weights<'py>(&self, py: Python<'py>) -> Option<Vector<'py, f64>> {
        self.inner.is_weighted().then(|| PyArray1::from_iter(py, self.inner.weights()))
    }

    fn holes<'py>(&self, py: Python<'py>) -> Option<Vector<'py, bool>> {
        let are_holes = self.inner.are_recorded(0..self.inner.observations()).map(|is_recorded| !is_recorded);
        self.inner.has_holes().then(|| PyArray1::from_iter(py, are_holes))
    }

    #[getter]
    fn sample_size(&self) -> f64 {
        self.inner.sample_size()
    }
}
