//! The type in which a column of cells is stored. A column falls back to text rather than lose anything.

use crate::data::cell::{Decimal, boolean, is_missing, is_placeholder};

/// Above this, a double cannot hold every whole number.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// What the writer of a table knows about one of its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    /// Doubles, even if all happen to be whole, as probabilities may be.
    Real,
    /// Cells that were read as numbers: integers if all are whole, and otherwise doubles.
    Number,
    /// Names: integers if all are spelled just as integers are, and otherwise text.
    Id,
    /// Text, whatever it looks like.
    Text,
    /// A table's symbols: text, in which `NA` is missing.
    Symbol,
    /// Nothing: numbers if all cells are, and none is an id such as `007` or a run of 20 digits.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Integer,
    Double,
    Text,
}

/// What a column's cells have shown so far.
pub struct Survey {
    declared: ColumnType,
    all_integers: bool,
    /// The decimal marks under which every cell is a number.
    marks: Vec<Decimal>,
    /// Whether a cell such as `1,234` is another number under each.
    depends_on_mark: bool,
}

impl Survey {
    pub fn new(declared: ColumnType) -> Self {
        use ColumnType::{Id, Number, Real, Unknown};
        Self {
            declared,
            all_integers: matches!(declared, Number | Id | Unknown),
            marks: match declared {
                Number => vec![Decimal::Point, Decimal::Comma],
                Real | Unknown => vec![Decimal::Point],
                _ => Vec::new(),
            },
            depends_on_mark: false,
        }
    }

    pub fn observe(&mut self, cell: &str) {
        if cell.is_empty() || self.declared != ColumnType::Id && self.spells_missing(cell) {
            return;
        }
        self.all_integers = self.all_integers && is_integer(cell);
        match self.declared {
            ColumnType::Number => self.marks.retain(|mark| mark.parse(cell).is_ok() && boolean(cell).is_none()),
            ColumnType::Unknown => self.marks.retain(|_| cell.parse().is_ok_and(|value| !is_id(cell, value))),
            _ => self.marks.retain(|_| cell.parse::<f64>().is_ok()),
        }
        if let [point, comma] = self.marks[..] {
            self.depends_on_mark |= cell.contains(',') && point.parse(cell) != comma.parse(cell);
        }
    }

    pub fn storage(&self) -> Storage {
        match self.marks[..] {
            _ if self.all_integers => Storage::Integer,
            [_] => Storage::Double,
            [_, _] if !self.depends_on_mark => Storage::Double,
            _ => Storage::Text,
        }
    }

    /// The number in a cell of a column of doubles.
    pub fn double(&self, cell: &str) -> Option<f64> {
        self.marks.first()?.parse(cell).ok().or_else(|| cell.parse().ok())
    }

    pub fn is_null(&self, cell: &str) -> bool {
        let has_spellings = self.declared == ColumnType::Symbol || self.storage() != Storage::Text;
        cell.is_empty() || has_spellings && self.spells_missing(cell)
    }

    fn spells_missing(&self, cell: &str) -> bool {
        is_missing(cell) || self.declared == ColumnType::Number && is_placeholder(cell)
    }
}

fn is_integer(cell: &str) -> bool {
    cell.parse::<i64>().is_ok_and(|value| itoa::Buffer::new().format(value) == cell)
}

/// Whether storing `cell` as `value` would lose digits that a name needs.
fn is_id(cell: &str, value: f64) -> bool {
    let digits = cell.trim_start_matches(['-', '+']).as_bytes();
    let is_whole = digits.iter().all(u8::is_ascii_digit);
    let is_padded = matches!(digits, [b'0', b'0'..=b'9', ..]);
    let overflows = value.is_infinite() && digits.iter().any(u8::is_ascii_digit);
    is_padded || overflows || is_whole && (cell.starts_with('+') || value.abs() >= LARGEST_EXACT)
}
