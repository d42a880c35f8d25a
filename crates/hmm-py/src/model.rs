//! A model: its parameters as arrays, and its files.

use std::path::PathBuf;

use hmm_core::emission::{Factor, Support};
use hmm_core::{Column, Parameter, markov};
use hmm_emissions::families;
use hmm_io::model::{Array, EmissionRecord, ModelError, ModelFile, Provenance, Record};
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::corpus::Alphabet;
use crate::errors::value_error;
use crate::room::{Allowance, require};
use crate::threads::Threads;

/// An immutable, validated model.
#[pyclass(frozen, module = "hmmfit._native")]
pub struct Model(pub ModelFile);

/// The copies of the parameters that building a model makes, with its tables.
const COPIES: usize = 6;

/// Parameters by key: the name, after the columns and a dot if the model has several emissions.
type Arrays<'py> = Vec<(String, PyReadonlyArrayDyn<'py, f64>)>;

fn prefix(columns: &[String], emissions: usize) -> String {
    if emissions > 1 { columns.join(",") + "." } else { String::new() }
}

/// A parameter without the axis along which its values are shared.
fn compact<'py>(py: Python<'py>, Parameter { shape, values, .. }: &Parameter) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    let Some(tie) = shape.tie else { return PyArray1::from_slice(py, values).reshape(&shape.axes[..]) };
    let leaders = (0..values.len()).filter(|&index| shape.leader(index) == index).map(|index| values[index]);
    PyArray1::from_iter(py, leaders).reshape([&shape.axes[..tie], &shape.axes[tie + 1..]].concat())
}

/// Puts `arrays` into the record, in place of those of the same names, and validates it.
fn assemble(py: Python, mut record: Record, arrays: Arrays, threads: usize) -> PyResult<Model> {
    require("a model of this size", arrays.iter().map(|(_, array)| array.len()).sum(), COPIES * size_of::<f64>())?;
    let emissions = record.emissions.len();
    for (key, array) in arrays {
        let in_emission = |emission: &'_ EmissionRecord| key.strip_prefix(&prefix(&emission.columns, emissions));
        let (list, name) = match record.emissions.iter_mut().find_map(|own| Some((in_emission(own)?, own))) {
            _ if key == "start" || key == "transitions" => (&mut record.chain, &key[..]),
            Some((name, emission)) => (&mut emission.arrays, name),
            None => return Err(PyValueError::new_err(format!("the model has no parameter {key:?}"))),
        };
        let old = list.iter().position(|old| old.name == name).map(|index| list.swap_remove(index));
        let (axes, frozen) = (array.shape().to_vec(), old.map(|old| old.frozen).unwrap_or_default());
        list.push(Array { name: name.into(), axes, values: array.as_slice()?.to_vec(), frozen });
    }
    Threads(threads).run(py, || record.into_file(&families()).map(Model))
}

/// Keeps the kind of a failure to read or write, such as `FileNotFoundError`.
pub fn os_error(cause: &std::io::Error, message: &dyn ToString) -> PyErr {
    std::io::Error::new(cause.kind(), message.to_string()).into()
}

fn long_run(transitions: &[f64], states: usize) -> PyResult<Vec<f64>> {
    let cause = "a stationary distribution needs a chain in which every state can reach every other";
    markov::stationary(transitions, states).ok_or_else(|| PyValueError::new_err(cause))
}

/// The stationary distribution of a transition matrix, given row after row.
#[pyfunction]
pub fn stationary(transitions: PyReadonlyArray1<f64>, states: usize) -> PyResult<Vec<f64>> {
    long_run(transitions.as_slice()?, states)
}

#[pymethods]
impl Model {
    /// From the bytes of either file format.
    #[new]
    #[pyo3(signature = (bytes, threads = 0))]
    fn new(py: Python, bytes: &[u8], threads: usize) -> PyResult<Self> {
        require("a model of this size", bytes.len(), COPIES)?;
        Threads(threads).run(py, || ModelFile::from_bytes(bytes, &families()).map(Self))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((self.to_bytes(py)?,))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::new();
        self.0.write_binary(&mut bytes).map_err(|error| PyOSError::new_err(error.to_string()))?;
        Ok(PyBytes::new(py, &bytes))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        let size = path.metadata().map_or(0, |file| file.len() as usize);
        require("a model of this size", size, COPIES)?;
        let load = || Allowance::for_job(size).map(|_allowance| ModelFile::load(&path, &families()));
        Threads(0).run(py, load)?.map(Self).map_err(|error| match &error {
            ModelError::Read { cause, .. } => os_error(cause, &error),
            ModelError::Invalid { .. } => PyValueError::new_err(error.to_string()),
        })
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        Threads(0).run(py, || Ok(self.0.save(&path)))?.map_err(|error| os_error(&error.cause, &error))
    }

    /// A model of one family over `width` numbered columns or symbols.
    #[staticmethod]
    fn of_arrays(py: Python, spec: String, width: usize, arrays: Arrays, threads: usize) -> PyResult<Self> {
        let (columns, symbols) = if families().find(&spec).map_err(value_error)?.support() == Support::Symbols {
            (vec![Column::SYMBOL.into()], Alphabet::numbered(width)?.0.to_vec())
        } else {
            ((0..width).map(|column| format!("x{column}")).collect(), Vec::new())
        };
        let emissions =
            vec![EmissionRecord { family: spec, options: Vec::new(), columns, symbols, arrays: Vec::new() }];
        assemble(
            py,
            Record { states: None, chain: Vec::new(), emissions, provenance: Provenance::default() },
            arrays,
            threads,
        )
    }

    /// The same form with other values for some parameters.
    fn with_arrays(&self, py: Python, arrays: Arrays, threads: usize) -> PyResult<Self> {
        let mut changed = assemble(py, Record::of(&self.0), arrays, threads)?;
        if changed.0.model.start() != self.0.model.start() {
            changed.0.provenance.sequences = None;
        }
        Ok(changed)
    }

    /// The model with the stationary start distribution. Unless `always`, only if it was fitted to one sequence.
    fn stationary_start(&self, always: bool) -> PyResult<Option<Self>> {
        let start = always.then(|| long_run(self.0.model.transitions(), self.0.model.states())).transpose()?;
        let model = start.map(|start| self.0.model.with_start(start)).transpose().map_err(value_error)?;
        Ok(model.or_else(|| self.0.stationary_if_single()).map(|model| Self(model.into())))
    }

    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Bound<'py, PyArrayDyn<f64>>)>> {
        let (chain, factors) = (self.0.model.chain(), self.0.model.factors());
        let emissions = factors.iter().map(|own| (prefix(&own.schema().columns, factors.len()), own.parameters()));
        let mut arrays = Vec::new();
        for (prefix, parameters) in [(String::new(), &chain[..])].into_iter().chain(emissions) {
            for parameter in parameters {
                arrays.push((format!("{prefix}{}", parameter.shape.name), compact(py, parameter)?));
            }
        }
        Ok(arrays)
    }

    /// Each emission's family, columns, alphabet if it has one, and whether its values are whole numbers.
    fn emissions(&self) -> Vec<(String, Vec<String>, Option<Alphabet>, bool)> {
        let describe = |factor: &Factor| {
            let (family, schema) = (factor.family(), factor.schema());
            let alphabet = (family.support() == Support::Symbols).then(|| Alphabet(schema.symbols.clone()));
            (family.spec(), schema.columns.clone(), alphabet, family.support().is_discrete())
        };
        self.0.model.factors().iter().map(describe).collect()
    }

    #[getter]
    fn spec(&self) -> String {
        self.0.model.spec()
    }

    #[getter]
    fn states(&self) -> Vec<String> {
        (0..self.0.model.states()).map(|state| self.0.model.name(state)).collect()
    }

    #[getter]
    fn free_parameters(&self) -> usize {
        self.0.model.free_parameters()
    }

    /// The cells that it remembers to be missing.
    #[getter]
    fn missing(&self) -> Vec<String> {
        self.0.provenance.missing.clone()
    }

    /// What was adjusted when it was built.
    #[getter]
    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }
}
