//! Looks over a finished column for signs that it was misread.

use hmm_core::{Column, Numbers, Values};

use super::cell::missing_hint;
use super::error::{Result, Retry, quoted};
use super::origin::Origin;
use super::schema::Field;
use super::symbols::{self, Doubt};
use super::{Kind, Location, Voice};

/// The numbers that loggers and surveys write in place of a missing one, with either sign.
const SENTINELS: [f64; 12] =
    [9.0, 99.0, 999.0, 9999.0, 99_999.0, 999_999.0, 99.9, 99.99, 999.9, 999.99, 9999.9, 32_768.0];

/// Refuses symbols that were probably not meant as symbols, and numbers that are all placeholders.
/// The column is observed field number `index`.
pub fn check(
    column: &Column,
    field: &Field,
    index: usize,
    placeholders: usize,
    origin: &Origin,
    voice: Voice,
) -> Result<()> {
    let whole = || Location { line: None, row: None, ..origin.locate_cell(0, column.name()) };
    let symbols = match column.values() {
        Values::Numbers(numbers)
            if field.kind == Kind::Auto && placeholders > 0 && numbers.facts().min.is_infinite() =>
        {
            return Err(whole().fault("no cell is a number").with_retry(Retry::AsSymbols(index)));
        }
        Values::Symbols(symbols) if field.is_guessed => symbols,
        _ => return Ok(()),
    };
    let categorical = format!("if it holds categories, pass {}", voice.setting("family", "categorical"));
    match symbols::doubt(symbols) {
        None => Ok(()),
        Some(Doubt::Numbers(Some(row))) => Err(origin.locate_cell(row, column.name()).fault(format!(
            "{} is not a plain number, though the column seems to hold numbers; {}, and {categorical}",
            quoted(symbols.get(row).unwrap_or_default()),
            missing_hint(voice),
        ))),
        Some(Doubt::Numbers(None)) => Err(whole().fault(format!(
            "the column holds numbers stored as strings; name a family of numbers in {}, or {categorical}",
            voice.option("family"),
        ))),
        Some(Doubt::Distinct(distinct, cells)) => Err(whole().fault(format!(
            "{distinct} of its {cells} cells differ, such as {}, so it seems to hold ids, dates or numbers with units; \
             choose other columns with {}, or {categorical}",
            quoted(&symbols.alphabet()[0]),
            voice.option("columns"),
        ))),
    }
}

/// A warning if the least or the greatest value is a customary code for a missing one, far from all the others.
pub fn sentinel(column: &Column, voice: Voice) -> Option<String> {
    let Values::Numbers(numbers) = column.values() else { return None };
    let extremes = [numbers.facts().min, numbers.facts().max];
    // A 9 is an ordinary count.
    let is_code = |&value: &f64| value != 9.0 && SENTINELS.contains(&value.abs());
    let (code, count) = extremes.into_iter().filter(is_code).find_map(|code| Some((code, outliers(numbers, code)?)))?;
    let remedy = voice.setting("missing", &code.to_string());
    Some(format!(
        "column {} has {count} cell(s) of {code}, far from its other values; if they are missing, pass {remedy}",
        column.name()
    ))
}

/// How often an extreme occurs, if it is further from the other values than they are spread.
fn outliers(numbers: &Numbers, extreme: f64) -> Option<usize> {
    let mut count = 0;
    let mut least = f64::INFINITY;
    let mut most = f64::NEG_INFINITY;
    for value in numbers.values().iter() {
        if value == extreme {
            count += 1;
        } else {
            least = least.min(value);
            most = most.max(value);
        }
    }
    let distance = (least - extreme).max(extreme - most);
    let is_only_negative = extreme < 0.0 && least >= 0.0;
    (least < most && (distance > most - least || is_only_negative)).then_some(count)
}
