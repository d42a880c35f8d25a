//! The type in which a column of cells is stored. A column falls back to text rather than lose anything.

/// Above this, a double cannot hold every whole number.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// The digits that follow a thousands separator.
const GROUP_DIGITS: usize = 3;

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
    all_doubles: bool,
    /// Whether a cell such as `1,234` may have either a decimal comma or a thousands separator.
    doubtful_comma: bool,
    /// Whether a cell such as `1,5` settles that.
    decimal_comma: bool,
}

impl Survey {
    pub fn new(declared: ColumnType) -> Self {
        use ColumnType::{Id, Number, Real, Unknown};
        Self {
            declared,
            all_integers: matches!(declared, Number | Id | Unknown),
            all_doubles: matches!(declared, Number | Real | Unknown),
            doubtful_comma: false,
            decimal_comma: false,
        }
    }

    pub fn observe(&mut self, cell: &str) {
        if cell.is_empty() || self.declared != ColumnType::Id && spells_missing(cell) {
            return;
        }
        self.all_integers = self.all_integers && is_integer(cell);
        self.all_doubles = self.all_doubles
            && match self.declared {
                ColumnType::Unknown => cell.parse().is_ok_and(|value| !is_id(cell, value)),
                _ => double(cell).is_some(),
            };
        if let Some((_, fraction)) = cell.split_once(',') {
            self.doubtful_comma |= fraction.len() == GROUP_DIGITS;
            self.decimal_comma |= fraction.len() != GROUP_DIGITS;
        }
    }

    pub fn storage(&self) -> Storage {
        if self.all_integers {
            Storage::Integer
        } else if self.all_doubles && (self.decimal_comma || !self.doubtful_comma) {
            Storage::Double
        } else {
            Storage::Text
        }
    }

    pub fn is_null(&self, cell: &str) -> bool {
        let has_spellings = self.declared == ColumnType::Symbol || self.storage() != Storage::Text;
        cell.is_empty() || has_spellings && spells_missing(cell)
    }
}

/// The number in a cell with either decimal mark.
pub fn double(cell: &str) -> Option<f64> {
    cell.parse().or_else(|_| cell.replacen(',', ".", 1).parse()).ok()
}

fn spells_missing(cell: &str) -> bool {
    cell.eq_ignore_ascii_case("na") || cell.eq_ignore_ascii_case("nan")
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
