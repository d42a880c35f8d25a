//! What the start of a file shows: its columns, and what each of them seems to be.

use std::borrow::Cow;

use hmm_core::limits;

use super::cell::{Decimal, is_fraction, is_missing};
use super::error::{Fault, Result, listed, quoted};
use super::{Format, Tokens, time};

/// How many rows the guesses go by.
pub const SAMPLE_ROWS: usize = 200;

const ID_NAMES: [&str; 10] =
    ["id", "seq", "sequence", "subject", "series", "trial", "session", "track", "participant", "utterance"];
const DATE_NAMES: [&str; 5] = ["date", "datetime", "timestamp", "year", "yr"];
const INDEX_NAMES: [&str; 8] = ["", "index", "idx", "row", "rownames", "t", "time", "__index_level_0__"];

/// A file of any format, seen as a table.
pub struct Head<'a> {
    pub format: Format,
    /// The format and dialect, in words.
    pub description: String,
    pub names: Vec<String>,
    /// Whether the names are the file's own, not `x0`, `x1`, …
    pub named: bool,
    pub sample: Vec<Vec<Cow<'a, str>>>,
    /// The columns observed unless others are asked for, where the format has a custom.
    pub customary: Vec<usize>,
    /// Whether a line holds a whole sequence.
    pub sequence_per_line: bool,
    pub tokens: Option<Tokens>,
    /// The length of the title and header.
    pub skipped_bytes: usize,
    pub notes: Vec<String>,
}

impl<'a> Head<'a> {
    pub fn named(format: Format, description: impl Into<String>, names: Vec<String>) -> Self {
        let (sample, customary, notes) = Default::default();
        let (named, sequence_per_line, tokens, skipped_bytes) = (true, false, None, 0);
        let description = description.into();
        Self { format, description, names, named, sample, customary, sequence_per_line, tokens, skipped_bytes, notes }
    }

    pub fn unnamed(format: Format, description: impl Into<String>, width: usize) -> Self {
        Self { named: false, ..Self::named(format, description, (0..width).map(|c| format!("x{c}")).collect()) }
    }

    /// Whether rows are observations with cells of their own to show, and the usual rules of tables hold.
    pub fn is_table(&self) -> bool {
        !self.sequence_per_line && !matches!(self.format, Format::Text | Format::Conllu)
    }

    /// The sample cells of a column that are not missing.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.sample.iter().filter_map(move |row| row.get(column)).map(AsRef::as_ref).filter(|cell| !is_missing(cell))
    }

    /// The columns of this name: spelled exactly so, or failing that in any letter case.
    fn matches(&self, name: &str) -> Vec<usize> {
        let all = || 0..self.names.len();
        let exact: Vec<_> = all().filter(|&c| self.names[c] == name).collect();
        let loose = |name: &str| name.trim().to_lowercase();
        if exact.is_empty() { all().filter(|&c| loose(&self.names[c]) == loose(name)).collect() } else { exact }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.matches(name).is_empty()
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        let cause = match self.matches(name)[..] {
            [column] => return Ok(column),
            [] if !self.named && self.names.len() == 1 => {
                format!("there is no column {}: the file was read as {}", quoted(name), self.description)
            }
            [] => {
                let likeness = |other: &String| strsim::jaro(&name.to_lowercase(), &other.to_lowercase());
                let nearest = self.names.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
                let hint =
                    nearest.filter(|other| likeness(other) > 0.7).map(|other| format!(" (did you mean {other}?)"));
                format!("there is no column {}{}; {}", quoted(name), hint.unwrap_or_default(), self.inventory())
            }
            _ => format!("several columns are named {}", quoted(name)),
        };
        Err(Fault::new(cause))
    }

    pub fn inventory(&self) -> String {
        let lead = if self.named { "the columns are" } else { "with no header, the columns are called" };
        format!("{lead} {}", self.list(0..self.names.len()))
    }

    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        listed(columns.into_iter().map(|c| if self.names[c].is_empty() { "(unnamed)" } else { &self.names[c] }))
    }

    /// The names in a list such as `a,b,c1..c12`. A range counts if its ends differ only in a final number and
    /// the file has all those columns; otherwise it takes the columns from one end to the other.
    pub fn expand(&self, list: &str) -> Result<Vec<String>> {
        if self.has(list) {
            return Ok(vec![list.to_owned()]);
        }
        let mut names = Vec::new();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let Some((first, last)) = item.split_once("..").filter(|_| !self.has(item)) else {
                names.push(item.to_owned());
                continue;
            };
            match counted(first, last) {
                Some(counted) if !self.named || counted.iter().all(|name| self.has(name)) => names.extend(counted),
                _ => match self.names.get(self.find(first)?..=self.find(last)?) {
                    Some(between @ [_, ..]) => names.extend_from_slice(between),
                    _ => return Err(Fault::new(format_args!("the range {item} runs backwards; {}", self.inventory()))),
                },
            }
        }
        Ok(names)
    }

    /// Whether the column seems to tell sequences apart.
    pub fn is_id(&self, column: usize) -> bool {
        is_id_name(&self.names[column])
    }

    pub fn is_date(&self, column: usize) -> bool {
        let mut cells = self.cells(column).take(10).peekable();
        DATE_NAMES.iter().any(|name| name.eq_ignore_ascii_case(&self.names[column]))
            || cells.peek().is_some() && cells.all(|cell| time::parse(cell).is_some())
    }

    /// Whether the column is an id, a date or an index: something that says which row this is.
    pub fn is_bookkeeping(&self, column: usize) -> bool {
        let name = self.names[column].to_lowercase();
        let is_index = INDEX_NAMES.contains(&name.as_str()) || name.starts_with("unnamed:");
        is_index || self.is_id(column) || self.is_date(column) || self.named && self.holds_years(column)
    }

    /// Whether the column holds rising whole numbers that could be years, in whatever language it is named.
    fn holds_years(&self, column: usize) -> bool {
        let years: Option<Vec<u16>> =
            self.cells(column).map(|cell| cell.parse().ok().filter(|year| (1000..=2200).contains(year))).collect();
        years.is_some_and(|years| years.len() >= 5 && years.is_sorted_by(|a, b| a < b))
    }

    /// Whether the column mostly rises in equal steps, as row numbers and years do.
    pub fn is_counter(&self, column: usize) -> bool {
        let values: Vec<f64> = self.cells(column).map_while(|cell| Decimal::SeemsPoint.parse(cell).ok()).collect();
        let [first, second, _, ..] = values[..] else { return false };
        let is_step = |pair: &&[f64]| (pair[1] - pair[0] - (second - first)).abs() < 1e-6 * (second - first);
        2 * values.windows(2).filter(is_step).count() >= values.len()
    }

    /// Whether the first column of a wide table names its rows: its values occur once, and not in the next column.
    pub fn starts_with_row_names(&self) -> bool {
        let once = |cell| self.cells(0).chain(self.cells(1)).filter(|&other| other == cell).count() == 1;
        matches!(&self.names[..], [first, second, ..] if stem(first) != stem(second))
            && self.sample.len() > 1
            && self.cells(0).all(|cell| !is_fraction(cell) && once(cell))
    }
}

pub fn is_id_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    ID_NAMES.contains(&lower.as_str()) || ["_id", " id", ".id"].iter().any(|suffix| lower.ends_with(suffix))
}

/// A name without its final number.
fn stem(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
}

/// `c08`, `c09`, `c10` for `c08` and `c10`.
fn counted(first: &str, last: &str) -> Option<Vec<String>> {
    let prefix = stem(first);
    let digits = first.len() - prefix.len();
    let (from, to): (usize, usize) = (first[prefix.len()..].parse().ok()?, last.strip_prefix(prefix)?.parse().ok()?);
    let names = (from..=to).map(|number| format!("{prefix}{number:0digits$}"));
    (to.checked_sub(from)? < limits::MAX_COLUMNS && digits < 20).then(|| names.collect())
}
