//! One column of Python values, in the types that the reader knows.

use hmm_io::data::{Moment, StringKind, TimeStyle, Typed};
use numpy::{PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};

/// NumPy's NaT.
const NOT_A_TIME: i64 = i64::MIN;

/// What a column of durations is for, which decides what they are read as.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// The time since some beginning.
    Time,
    /// The time since midnight, beside a column of dates.
    Clock,
    /// A number of seconds.
    Other,
}

enum Content {
    Typed(Typed),
    Durations { counts: Vec<i64>, per_second: i64 },
}

/// Consecutive cells of one column. The reader takes them over.
#[pyclass(module = "hmmfit._native")]
pub struct Cells {
    content: Content,
    /// Whether they are numbers, or categories that are.
    #[pyo3(get)]
    is_numeric: bool,
}

impl From<Typed> for Cells {
    fn from(typed: Typed) -> Self {
        let is_numeric = matches!(typed, Typed::Floats(_) | Typed::Integers(_) | Typed::Decimals { .. });
        Self { content: Content::Typed(typed), is_numeric }
    }
}

impl Cells {
    /// Leaves no cells behind.
    pub fn take(&mut self, purpose: Purpose) -> Typed {
        let empty = Content::Typed(Typed::Floats(Vec::new()));
        let (counts, per_second) = match std::mem::replace(&mut self.content, empty) {
            Content::Typed(typed) => return typed,
            Content::Durations { counts, per_second } => (counts, per_second),
        };
        let seconds = |count| if count == NOT_A_TIME { f64::NAN } else { count as f64 / per_second as f64 };
        match purpose {
            Purpose::Time => times(&counts, per_second, TimeStyle::Local),
            Purpose::Clock => times(&counts, per_second, TimeStyle::Clock),
            Purpose::Other => Typed::Floats(counts.into_iter().map(seconds).collect()),
        }
    }
}

fn times(counts: &[i64], per_second: i64, style: TimeStyle) -> Typed {
    let moment = |&count: &i64| match style {
        _ if count == NOT_A_TIME => Moment::UNKNOWN,
        TimeStyle::Clock => Moment::since_midnight(count, per_second),
        _ => Moment::since_epoch(count, per_second),
    };
    Typed::Times { moments: counts.iter().map(moment).collect(), style }
}

fn string_kind(word: &str) -> PyResult<StringKind> {
    match word {
        "cells" => Ok(StringKind::Cells),
        "strings" => Ok(StringKind::Strings),
        "categories" => Ok(StringKind::Categories),
        _ => Err(PyValueError::new_err(format!("{word:?} is no kind of strings"))),
    }
}

/// Each value, unless it is marked as `absent`.
fn present<T: Copy, U: From<T>>(values: &[T], absent: Option<PyReadonlyArray1<bool>>) -> PyResult<Vec<Option<U>>> {
    let Some(absent) = absent else { return Ok(values.iter().map(|&value| Some(value.into())).collect()) };
    let marked = values.iter().zip(absent.as_slice()?);
    Ok(marked.map(|(&value, &is_absent)| (!is_absent).then(|| value.into())).collect())
}

#[pymethods]
impl Cells {
    #[staticmethod]
    fn floats(values: PyReadonlyArray1<f64>) -> PyResult<Self> {
        Ok(Typed::Floats(values.to_vec()?).into())
    }

    #[staticmethod]
    fn integers(values: PyReadonlyArray1<i64>, absent: Option<PyReadonlyArray1<bool>>) -> PyResult<Self> {
        if absent.is_none() {
            return Ok(Typed::Integers(values.to_vec()?).into());
        }
        Ok(Self::decimals(present(values.as_slice()?, absent)?, 0))
    }

    #[staticmethod]
    fn unsigned(values: PyReadonlyArray1<u64>, absent: Option<PyReadonlyArray1<bool>>) -> PyResult<Self> {
        Ok(Self::decimals(present(values.as_slice()?, absent)?, 0))
    }

    /// Numbers whose last `scale` digits follow the point.
    #[staticmethod]
    fn decimals(digits: Vec<Option<i128>>, scale: u8) -> Self {
        Typed::Decimals { digits, scale }.into()
    }

    #[staticmethod]
    fn booleans(values: PyReadonlyArray1<bool>, absent: Option<PyReadonlyArray1<bool>>) -> PyResult<Self> {
        Ok(Typed::Booleans(present(values.as_slice()?, absent)?).into())
    }

    /// Ticks since 1970 began, since midnight for a `clock`, or in a `duration`.
    #[staticmethod]
    fn times(counts: PyReadonlyArray1<i64>, per_second: i64, style: &str) -> PyResult<Self> {
        let style = match style {
            "date" => TimeStyle::Date,
            "clock" => TimeStyle::Clock,
            "local" => TimeStyle::Local,
            "utc" => TimeStyle::Utc,
            "duration" => {
                return Ok(Self {
                    content: Content::Durations { counts: counts.to_vec()?, per_second },
                    is_numeric: false,
                });
            }
            _ => return Err(PyValueError::new_err(format!("{style:?} is no style of times"))),
        };
        Ok(times(counts.as_slice()?, per_second, style).into())
    }

    /// Whatever is not a string is missing.
    #[staticmethod]
    fn strings(values: &Bound<PyList>, kind: &str) -> PyResult<Self> {
        let values: Vec<_> = values.iter().collect();
        let mut failure = None;
        let texts = values.iter().map(|value| {
            let text = value.cast::<PyString>().map_or(Ok(""), |text| text.to_str());
            text.map_err(|error| failure = Some(error)).unwrap_or_default()
        });
        let typed = Typed::of_strings(texts, string_kind(kind)?);
        failure.map_or(Ok(typed.into()), Err)
    }

    /// For each row, the index of one of these cells, or −1 if it is missing.
    fn coded(&mut self, indices: PyReadonlyArray1<i64>, kind: &str) -> PyResult<Self> {
        let codes = indices.as_slice()?.iter().map(|&index| (index as u32).wrapping_add(1)).collect();
        let typed = Typed::of_codes(&self.take(Purpose::Other), codes, string_kind(kind)?);
        Ok(Self { is_numeric: self.is_numeric, ..typed.into() })
    }
}
