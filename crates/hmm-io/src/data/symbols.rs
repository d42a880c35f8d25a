//! What the distinct cells of a column of symbols mean. Each is looked at once, however often it occurs.

use std::borrow::Cow;
use std::cell::LazyCell;

use foldhash::HashSet;
use hmm_core::Symbols;

use super::cell::{Missing, boolean, composed, is_missing, is_number, is_placeholder, without_zero_fraction};
use super::records::is_formula;
use super::schema::{Field, Role};
use super::strings::Strings;

/// Mostly numbers are taken for measurements if they have more than this many values.
const MOST_CODES: usize = 20;
/// Symbols are taken for ids or unread numbers if over this share are distinct, among at least so many cells.
const MOST_DISTINCT: f64 = 0.9;
const ENOUGH_CELLS: usize = 50;

/// What a cell is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning<'a> {
    Symbol(Cow<'a, str>),
    Missing,
    /// Missing by custom, as `.` is among numbers.
    Placeholder,
}

/// The meaning of each of a field's distinct cells. The spellings of the field's model prevail.
pub fn meanings<'a>(cells: &'a Strings, field: &'a Field, missing: &Missing) -> Vec<Meaning<'a>> {
    let known = field.alphabet.as_deref();
    let in_model = LazyCell::new(|| known.into_iter().flatten().map(String::as_str).collect::<HashSet<_>>());
    let meaning = |cell: &'a str| {
        let respelled = if field.is_literal { Some(cell) } else { as_table_cell(cell) };
        match (field.role, respelled) {
            (Role::Observed, _) if missing.has(cell) => Meaning::Missing,
            (Role::Labels, Some("_")) => Meaning::Missing,
            (_, respelled) if respelled != Some(cell) && in_model.contains(cell) => Meaning::Symbol(cell.into()),
            (_, Some(respelled)) => Meaning::Symbol(composed(respelled)),
            (_, None) => Meaning::Missing,
        }
    };
    let mut meanings: Vec<_> = cells.iter().map(meaning).collect();
    if field.role != Role::Observed {
        return meanings;
    }

    // A model's alphabet shows what the column is, so that the meaning of one row does not depend on the others.
    let own = meanings.iter().filter(|_| known.is_none()).filter_map(Meaning::symbol);
    let all = known.into_iter().flatten().map(String::as_str).chain(own);
    let mut values = all.clone().filter(|symbol| !is_placeholder(symbol)).peekable();
    let are_numbers = !field.is_literal && values.peek().is_some() && values.all(is_number);
    let are_truths = all.clone().filter(|symbol| !is_placeholder(symbol)).all(|symbol| truth(symbol).is_some());
    let respells_truths =
        are_truths && (known.is_some() || !field.is_literal && all.clone().any(|s| boolean(s).is_some()));
    for meaning in &mut meanings {
        let Some(symbol) = meaning.symbol().filter(|_| are_numbers || respells_truths) else { continue };
        if are_numbers && is_placeholder(symbol) && !in_model.contains(symbol) {
            *meaning = Meaning::Placeholder;
        } else if let Some(value) = truth(symbol).filter(|_| respells_truths && !in_model.contains(symbol)) {
            let in_alphabet = known.into_iter().flatten().find(|other| truth(other) == Some(value));
            *meaning = Meaning::Symbol(in_alphabet.map_or_else(|| value.to_string().into(), Cow::from));
        }
    }
    meanings
}

impl Meaning<'_> {
    pub fn symbol(&self) -> Option<&str> {
        match self {
            Self::Symbol(symbol) => Some(symbol),
            Self::Missing | Self::Placeholder => None,
        }
    }
}

/// The symbol in a cell of a table, without what spreadsheets and data frames add; `None` if it is missing.
fn as_table_cell(cell: &str) -> Option<&str> {
    let unguarded = cell.strip_prefix('\'').filter(|rest| is_formula(rest));
    (!is_missing(cell)).then(|| unguarded.unwrap_or_else(|| without_zero_fraction(cell)))
}

fn truth(symbol: &str) -> Option<bool> {
    match symbol {
        "0" => Some(false),
        "1" => Some(true),
        word => boolean(word),
    }
}

/// Why a column is unlikely to hold categories.
pub enum Doubt {
    /// It is mostly numbers. This is the first row with something else, if there is one.
    Numbers(Option<usize>),
    /// Nearly every cell is different: so many of so many.
    Distinct(usize, usize),
}

/// Whether it is an amount such as `3 kr`, `3.1M` or `USD 3`. Codes such as `12A` and `J45.9` are not.
fn has_unit(symbol: &str) -> bool {
    const CURRENCY_LETTERS: usize = 3;
    let before_unit = symbol.trim_end_matches(|c: char| c.is_alphabetic() || "°/".contains(c));
    let is_currency = |code: &str| code.len() == CURRENCY_LETTERS && code.bytes().all(|byte| byte.is_ascii_uppercase());
    match symbol.split_once(' ') {
        Some((code, amount)) if is_currency(code) => is_number(amount),
        _ => before_unit.contains([' ', '.', ',']) && is_number(before_unit.trim_end()),
    }
}

/// Looks over symbols that nobody has declared to be symbols.
pub fn doubt(symbols: &Symbols) -> Option<Doubt> {
    let alphabet = symbols.alphabet();
    if alphabet.len() <= MOST_CODES {
        return None;
    }
    let counts = &symbols.counts()[1..];
    let could_be_number =
        |symbol: &String| symbol.contains(|c: char| c.is_ascii_digit()) && (is_number(symbol) || has_unit(symbol));
    let are_numbers: Vec<bool> = alphabet.iter().map(could_be_number).collect();
    let cells: usize = counts.iter().sum();
    let numbers: usize = counts.iter().zip(&are_numbers).filter(|pair| *pair.1).map(|pair| pair.0).sum();
    if 2 * numbers > cells {
        let are_numbers: Vec<bool> = alphabet.iter().map(|symbol| is_number(symbol)).collect();
        return Some(Doubt::Numbers(
            symbols.codes().iter().position(|code| code > 0 && !are_numbers[code as usize - 1]),
        ));
    }
    let is_too_varied = cells >= ENOUGH_CELLS && alphabet.len() as f64 > MOST_DISTINCT * cells as f64;
    is_too_varied.then_some(Doubt::Distinct(alphabet.len(), cells))
}
