//! One column of Python values, in the types that the reader knows.

use hmm_io::data::{Moment, StringKind, TimeStyle, Typed};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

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
    /// Times that are yet to be converted. Without a style, they are durations.
    Ticks {
        counts: Py<PyArray1<i64>>,
        per_second: i64,
        style: Option<TimeStyle>,
    },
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
    pub fn take(&mut self, py: Python, purpose: Purpose) -> PyResult<Typed> {
        let empty = Content::Typed(Typed::Floats(Vec::new()));
        let (counts, per_second, style) = match std::mem::replace(&mut self.content, empty) {
            Content::Typed(typed) => return Ok(typed),
            Content::Ticks { counts, per_second, style } => (counts.into_bound(py).try_readonly()?, per_second, style),
        };
        let counts = counts.as_slice()?;
        let seconds = |&count: &i64| if count == NOT_A_TIME { f64::NAN } else { count as f64 / per_second as f64 };
        Ok(match (style, purpose) {
            (Some(style), _) => times(counts, per_second, style),
            (None, Purpose::Time) => times(counts, per_second, TimeStyle::Local),
            (None, Purpose::Clock) => times(counts, per_second, TimeStyle::Clock),
            (None, Purpose::Other) => Typed::Floats(counts.iter().map(seconds).collect()),
        })
    }

    /// Whether they are times that rise by the same amount in every row.
    pub fn is_even(&self, py: Python) -> PyResult<bool> {
        let Content::Ticks { counts, .. } = &self.content else { return Ok(false) };
        let counts = counts.bind(py).try_readonly()?;
        let counts @ &[first, second, .., last] = counts.as_slice()? else { return Ok(false) };
        let step = second.wrapping_sub(first);
        let span = i128::from(last) - i128::from(first);
        let may_be_even = first != NOT_A_TIME && step > 0 && span == i128::from(step) * (counts.len() as i128 - 1);
        let gaps = counts[1..].iter().zip(counts).map(|(later, earlier)| later.wrapping_sub(*earlier));
        Ok(may_be_even && gaps.fold(0, |differences, gap| differences | (gap ^ step)) == 0)
    }
}

fn times(counts: &[i64], per_second: i64, style: TimeStyle) -> Typed {
    // Dividing by a constant is several times as fast.
    let moments = match per_second {
        1 => moments::<1>(counts, style),
        1_000 => moments::<1_000>(counts, style),
        1_000_000 => moments::<1_000_000>(counts, style),
        _ => moments::<1_000_000_000>(counts, style),
    };
    Typed::Times { moments, style }
}

fn moments<const PER_SECOND: i64>(counts: &[i64], style: TimeStyle) -> Vec<Moment> {
    let moment = |&count: &i64| match style {
        _ if count == NOT_A_TIME => Moment::UNKNOWN,
        TimeStyle::Clock => Moment::since_midnight(count, PER_SECOND),
        _ => Moment::since_epoch(count, PER_SECOND),
    };
    counts.iter().map(moment).collect()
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

    /// Ticks since 1970 began, since midnight for a `clock`, or in a `duration`. They are seconds, or thousandths,
    /// millionths or billionths of one.
    #[staticmethod]
    fn times(counts: Py<PyArray1<i64>>, per_second: i64, style: &str) -> PyResult<Self> {
        let style = match style {
            "date" => Some(TimeStyle::Date),
            "clock" => Some(TimeStyle::Clock),
            "local" => Some(TimeStyle::Local),
            "utc" => Some(TimeStyle::Utc),
            "duration" => None,
            _ => return Err(PyValueError::new_err(format!("{style:?} is no style of times"))),
        };
        Ok(Self { content: Content::Ticks { counts, per_second, style }, is_numeric: false })
    }

    /// Nothing, unless every value is a string in Unicode, or None.
    #[staticmethod]
    fn strings(values: Vec<Bound<PyAny>>, kind: &str) -> PyResult<Option<Self>> {
        let mut are_strings = true;
        let texts = values.iter().map_while(|value| {
            let text = if value.is_none() {
                Some("")
            } else {
                value.cast::<PyString>().ok().and_then(|text| text.to_str().ok())
            };
            are_strings &= text.is_some();
            text
        });
        let typed = Typed::of_strings(texts, string_kind(kind)?);
        Ok(are_strings.then(|| typed.into()))
    }

    /// For each row, the index of one of these cells, or −1 if it is missing.
    fn coded(&mut self, py: Python, indices: PyReadonlyArray1<i64>, kind: &str) -> PyResult<Self> {
        let codes = indices.as_slice()?.iter().map(|&index| (index as u32).wrapping_add(1)).collect();
        let typed = Typed::of_codes(&self.take(py, Purpose::Other)?, codes, string_kind(kind)?);
        Ok(Self { is_numeric: self.is_numeric, ..typed.into() })
    }
}
