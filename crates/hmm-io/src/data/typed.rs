//! Columns whose source knows their type: those of Parquet, arrays and data frames.

use std::borrow::Cow;

use super::records::number_text;
use super::strings::{Dictionary, Strings};
use super::time::Moment;

/// What the source says that some strings are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StringKind {
    /// Nothing, so they are read as a CSV's cells are.
    Cells,
    /// Strings, in a source that has numbers and nulls as well. They are symbols as they stand.
    Strings,
    /// Categories or tokens. They are symbols, however many there are and whatever they look like.
    Categories,
}

/// What the source says that some times are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeStyle {
    /// Days.
    Date,
    /// Times of day.
    Clock,
    /// Times on some local clock.
    Local,
    /// Times in UTC.
    Utc,
}

impl TimeStyle {
    /// As ISO 8601 writes it.
    fn text(self, moment: Moment) -> String {
        match (self, moment.civil()) {
            (_, None) => moment.whole().to_string(),
            (Self::Date, Some(civil)) => civil.date().to_string(),
            (Self::Clock, Some(civil)) => civil.time().to_string(),
            (Self::Local, Some(civil)) => civil.to_string(),
            (Self::Utc, Some(civil)) => format!("{civil}Z"),
        }
    }
}

/// Consecutive cells of one column.
#[derive(Clone, Debug)]
pub enum Typed {
    /// NaN is missing.
    Floats(Vec<f64>),
    /// None is missing.
    Integers(Vec<i64>),
    /// Exact numbers that may be missing, or too large for [`Integers`](Self::Integers).
    Decimals {
        /// Each number without its decimal point.
        digits: Vec<Option<i128>>,
        /// How many of the digits follow the point.
        scale: u8,
    },
    /// As numbers they are 1 and 0.
    Booleans(Vec<Option<bool>>),
    /// Dates, or times of day.
    Times {
        /// [`Moment::UNKNOWN`] is missing.
        moments: Vec<Moment>,
        /// How they are written.
        style: TimeStyle,
    },
    /// Text.
    Strings {
        /// The strings that may occur.
        strings: Strings,
        /// For each row, 1 more than the index of its string, or 0 if it is missing.
        codes: Vec<u32>,
        /// What they are.
        kind: StringKind,
    },
}

impl Typed {
    pub(super) fn of_cells<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let strings: Strings = cells.collect();
        Self::Strings { codes: (1..=strings.len() as u32).collect(), strings, kind: StringKind::Cells }
    }

    /// Strings, each stored once. An empty one is missing.
    pub fn of_strings(cells: impl Iterator<Item = impl AsRef<str>>, kind: StringKind) -> Self {
        let mut dictionary = Dictionary::default();
        let mut previous = 0;
        let mut code = |cell: &str| {
            // Ids come in runs.
            if previous == 0 || dictionary.strings().get(previous as usize - 1) != cell {
                previous = if cell.is_empty() { 0 } else { dictionary.code(cell) };
            }
            previous
        };
        let codes = cells.map(|cell| code(cell.as_ref())).collect();
        Self::Strings { strings: dictionary.into_strings(), codes, kind }
    }

    /// The number of cells.
    pub fn rows(&self) -> usize {
        match self {
            Self::Floats(values) => values.len(),
            Self::Integers(values) => values.len(),
            Self::Decimals { digits, .. } => digits.len(),
            Self::Booleans(values) => values.len(),
            Self::Times { moments, .. } => moments.len(),
            Self::Strings { codes, .. } => codes.len(),
        }
    }

    /// Whether every code is that of a string.
    pub(super) fn is_valid(&self) -> bool {
        let Self::Strings { strings, codes, .. } = self else { return true };
        codes.iter().max().is_none_or(|&code| code as usize <= strings.len())
    }

    /// The cell as a file would spell it, with every digit; nothing if it is missing.
    #[inline]
    pub(super) fn text(&self, row: usize) -> Cow<'_, str> {
        match self {
            Self::Strings { strings, codes, .. } => {
                (codes[row] as usize).checked_sub(1).map_or("", |index| strings.get(index)).into()
            }
            Self::Floats(values) => number_text(values[row]),
            Self::Integers(values) => values[row].to_string().into(),
            Self::Decimals { digits, scale } => digits[row].map_or("".into(), |digits| decimal(digits, *scale).into()),
            Self::Booleans(values) => values[row].map_or("", |value| if value { "true" } else { "false" }).into(),
            Self::Times { moments, style } if moments[row].is_known() => style.text(moments[row]).into(),
            Self::Times { .. } => "".into(),
        }
    }

    /// The cell's value, if the column holds numbers.
    #[inline]
    pub(super) fn number(&self, row: usize) -> Option<f64> {
        match self {
            Self::Floats(values) => Some(values[row]),
            Self::Integers(values) => Some(values[row] as f64),
            Self::Decimals { digits, scale } => {
                Some(digits[row].map_or(f64::NAN, |digits| digits as f64 / 10_f64.powi((*scale).into())))
            }
            Self::Booleans(values) => Some(values[row].map_or(f64::NAN, f64::from)),
            Self::Times { .. } | Self::Strings { .. } => None,
        }
    }

    /// The cell as a time, if that takes no reading of text.
    #[inline]
    pub(super) fn moment(&self, row: usize) -> Option<Moment> {
        match self {
            Self::Times { moments, .. } => Some(moments[row]),
            Self::Integers(values) => Some(Moment::of_integer(values[row])),
            Self::Decimals { digits, scale: 0 } => Some(Moment::of_integer(digits[row]?.try_into().ok()?)),
            _ => Moment::of_float(self.number(row)?),
        }
    }

    /// A number that two cells share only if they have the same text.
    #[inline]
    pub(super) fn key(&self, row: usize) -> Option<u64> {
        match self {
            Self::Strings { codes, .. } => Some(codes[row].into()),
            Self::Floats(values) => Some(values[row].to_bits()),
            Self::Integers(values) => Some(values[row] as u64),
            Self::Decimals { digits, .. } => digits[row]?.try_into().ok(),
            Self::Booleans(values) => values[row].map(u64::from),
            Self::Times { moments, .. } => {
                let moment = moments[row];
                (moment.is_known() && moment.fraction() == 0).then_some(moment.whole() as u64)
            }
        }
    }
}

fn decimal(digits: i128, scale: u8) -> String {
    let scale = usize::from(scale);
    let mut text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
    if scale > 0 {
        text.insert(text.len() - scale, '.');
    }
    if digits < 0 {
        text.insert(0, '-');
    }
    text
}
