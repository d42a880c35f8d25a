//! NumPy arrays as a corpus.

use std::sync::Arc;

use hmm_core::{Codes, Column, Error, Symbols, Values, bulk, limits};
use hmm_emissions::families;
use hmm_io::data::{Kind, Spec};
use numpy::ndarray::{ArrayView2, Axis};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use rayon::prelude::*;

use crate::threads::Threads;
use crate::value_error;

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
    #[pyo3(signature = (numbers, tokens, lengths, threads, labels = None, weights = None))]
    fn new(
        py: Python,
        numbers: Vec<(Vec<String>, Bound<PyAny>)>,
        tokens: Vec<(String, Encoded)>,
        lengths: PyReadonlyArray1<i64>,
        threads: usize,
        labels: Option<Encoded>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let (threads, mut columns) = (Threads(threads), Vec::new());
        for (names, matrix) in &numbers {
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
        let lengths = lengths.as_slice()?.iter().map(|&length| length as usize);
        let mut corpus = Self { inner: hmm_core::Corpus::new(columns, lengths).map_err(value_error)?, threads };
        if let Some(labels) = labels {
            corpus = corpus.with_labels(labels)?;
        }
        if let Some(weights) = weights {
            corpus = corpus.with_weights(weights)?;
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
        let lengths = PyArray1::from_iter(py, corpus.lengths().map(|length| length as i64));
        let labels = corpus.labels().and_then(|labels| encoded(py, &Column::symbols("labels", labels.clone())));
        let weights = (0..corpus.sequences()).map(|sequence| corpus.weight(sequence));
        let weights = corpus.is_weighted().then(|| PyArray1::from_iter(py, weights));
        (numbers, tokens, lengths, self.threads.0, labels, weights).into_pyobject(py)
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

    #[getter]
    fn sample_size(&self) -> f64 {
        self.inner.sample_size()
    }
}

/// Column names, and the specs of the families offered for them.
pub type Group = (Vec<String>, Vec<String>);

/// Applies `[COLUMNS=]NAME` specs to a header. Columns that no spec names go to the specs that name none; if there
/// is no such spec they are left out, unless `all` are wanted. Each group comes with whether it holds symbols, if known.
#[pyfunction]
pub fn groups(specs: Vec<String>, header: Vec<String>, all: bool) -> PyResult<Vec<(Group, Option<bool>)>> {
    let group = |spec: &Spec| {
        let kind = spec.request()?.kind;
        let families = spec.families.iter().map(|family| family.spec()).collect();
        Ok::<_, Error>(((spec.among(&header)?, families), (kind != Kind::Auto).then_some(kind == Kind::Symbols)))
    };
    let specs = Spec::parse_all(&specs, None, &families()).map_err(value_error)?;
    let mut groups: Vec<(Group, _)> = specs.iter().map(group).collect::<Result<_, _>>().map_err(value_error)?;
    let unclaimed = |name: &&String| groups.iter().all(|((columns, _), _)| !columns.contains(name));
    let rest: Vec<_> = header.iter().filter(unclaimed).cloned().collect();
    match groups.iter_mut().find(|((columns, _), _)| columns.is_empty()) {
        Some(((columns, _), _)) => *columns = rest,
        None if all => groups.push(((rest, Vec::new()), None)),
        None => {}
    }
    groups.retain(|((columns, _), _)| !columns.is_empty());
    Ok(groups)
}

/// The names in a list such as `a,b,c1..c12`.
#[pyfunction]
pub fn columns(list: String, header: Vec<String>) -> PyResult<Vec<String>> {
    Spec { columns: list, families: Vec::new() }.among(&header).map_err(value_error)
}
