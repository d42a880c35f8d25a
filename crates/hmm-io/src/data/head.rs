//! What the start of a file shows: its columns, and what each of them seems to be.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;
use hmm_core::limits;

use super::cell::{Decimal, is_fraction, is_missing, is_text};
use super::error::{Fault, Result, listed, quoted};
use super::time::{self, Moment};
use super::{Format, StringKind, Tokens, Typed};

/// How many rows the guesses go by.
pub const SAMPLE_ROWS: usize = 200;
/// The most columns of a table with an observation in each row, whether or not they are used.
const MAX_TABLE_COLUMNS: usize = 10 * limits::MAX_COLUMNS;

const ID_NAMES: [&str; 10] =
    ["id", "seq", "sequence", "subject", "series", "trial", "session", "track", "participant", "utterance"];
const DATE_NAMES: [&str; 5] = ["date", "datetime", "timestamp", "year", "yr"];
const EPOCH_NAMES: [&str; 4] = ["time", "t", "ts", "epoch"];
const INDEX_NAMES: [&str; 8] = ["", "index", "idx", "row", "rownames", "t", "time", "__index_level_0__"];

/// A file of any format or a frame, seen as a table.
pub struct Head {
    /// `None` for a frame.
    pub format: Option<Format>,
    /// The format and dialect, in words.
    pub description: String,
    pub names: Vec<String>,
    /// The columns of each name, in lower case.
    by_name: OnceCell<HashMap<String, Vec<usize>>>,
    /// Whether the names are the file's own, not `x0`, `x1`, …
    pub named: bool,
    /// The first cells of each column, if the format can show any.
    pub sample: Vec<Typed>,
    /// The columns observed unless others are asked for, where the format has a custom.
    pub customary: Vec<usize>,
    /// The columns that only say which row this is: a frame's index, or the keys of a partition.
    pub index: Vec<usize>,
    /// Whether a line holds a whole sequence.
    pub sequence_per_line: bool,
    pub tokens: Option<Tokens>,
    /// A separator that later files would not show by themselves.
    pub separator: Option<char>,
    /// The chromosome that a file of ChromHMM covers.
    pub chromosome: Option<String>,
    /// Whether its lines are the elements of one JSON array, and so not the file's.
    pub is_array: bool,
    /// The length of the title and header.
    pub skipped_bytes: usize,
    pub notes: Vec<String>,
}

/// Refuses a table that is too wide, before anything is done for each of its columns.
pub fn check_width(columns: usize) -> Result<()> {
    limits::check("columns", columns, MAX_TABLE_COLUMNS).map_err(Fault::new)
}

impl Head {
    pub fn named(format: impl Into<Option<Format>>, description: impl Into<String>, names: Vec<String>) -> Self {
        Self {
            format: format.into(),
            description: description.into(),
            names,
            by_name: OnceCell::new(),
            named: true,
            sample: Vec::new(),
            customary: Vec::new(),
            index: Vec::new(),
            sequence_per_line: false,
            tokens: None,
            separator: None,
            chromosome: None,
            is_array: false,
            skipped_bytes: 0,
            notes: Vec::new(),
        }
    }

    pub fn unnamed(format: Format, description: impl Into<String>, width: usize) -> Self {
        Self { named: false, ..Self::named(format, description, (0..width).map(|c| format!("x{c}")).collect()) }
    }

    /// Takes the first rows of a text format.
    pub fn set_sample<Cell: AsRef<str>>(&mut self, rows: &[Vec<Cell>]) {
        let column = |index| Typed::of_cells(rows.iter().map(|row| row.get(index).map_or("", AsRef::as_ref)));
        self.sample = (0..self.names.len()).map(column).collect();
    }

    /// Whether rows are observations with cells of their own to show, and the usual rules of tables hold.
    pub fn is_table(&self) -> bool {
        !self.sequence_per_line && !matches!(self.format, Some(Format::Text | Format::Conllu))
    }

    pub fn is_track(&self) -> bool {
        matches!(self.format, Some(Format::Bed | Format::BedGraph))
    }

    /// Whether its lines stand for rows that are not lines of text.
    pub fn counts_rows(&self) -> bool {
        self.is_array || matches!(self.format, None | Some(Format::Npy | Format::Parquet))
    }

    pub fn sample_rows(&self) -> usize {
        self.sample.first().map_or(0, Typed::rows)
    }

    /// What the column's strings are, if it holds strings.
    pub fn string_kind(&self, column: usize) -> Option<StringKind> {
        match self.sample.get(column) {
            Some(&Typed::Strings { kind, .. }) => Some(kind),
            Some(_) => None,
            None => Some(StringKind::Cells),
        }
    }

    /// The sample cells of a column that are not missing.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = Cow<'_, str>> + Clone {
        let cells = self.sample.get(column).into_iter().flat_map(|typed| (0..typed.rows()).map(|row| typed.text(row)));
        cells.filter(|cell| !is_missing(cell))
    }

    /// The columns of this name: spelled exactly so, or failing that in any letter case.
    fn matches(&self, name: &str) -> Vec<usize> {
        let loose = |name: &str| name.trim().to_lowercase();
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::default();
            self.names
                .iter()
                .enumerate()
                .for_each(|(column, name)| by_name.entry(loose(name)).or_default().push(column));
            by_name
        });
        let alike = by_name.get(&loose(name)).map_or(&[][..], Vec::as_slice);
        let exact: Vec<_> = alike.iter().copied().filter(|&column| self.names[column] == name).collect();
        if exact.is_empty() { alike.to_vec() } else { exact }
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
                let start = |text: &str| text[..text.floor_char_boundary(100)].to_lowercase();
                let likenesses = self.names.iter().map(|other| (strsim::jaro(&start(name), &start(other)), other));
                let nearest = likenesses.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|&(likeness, _)| likeness > 0.7);
                let hint = nearest.map(|(_, other)| format!(" (did you mean {other}?)"));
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
            if names.len() > self.names.len() + limits::MAX_COLUMNS {
                return Err(Fault::new("the list names far more columns than there are"));
            }
        }
        Ok(names)
    }

    /// Whether the column seems to tell sequences apart.
    pub fn is_id(&self, column: usize) -> bool {
        is_id_name(&self.names[column])
    }

    /// Whether the column holds dates, by its type or its cells.
    pub fn holds_dates(&self, column: usize) -> bool {
        if self.string_kind(column).is_none() {
            return matches!(self.sample[column], Typed::Times { .. });
        }
        let mut cells = self.cells(column).take(10).peekable();
        cells.peek().is_some() && cells.all(|cell| is_text(&cell) && time::is_date(&cell))
    }

    /// Whether the column holds dates, is named for them, or counts the seconds since 1970.
    pub fn is_date(&self, column: usize) -> bool {
        self.is_named_one_of(column, &DATE_NAMES) || self.holds_dates(column) || self.holds_epochs(column)
    }

    fn is_named_one_of(&self, column: usize, names: &[&str]) -> bool {
        names.iter().any(|name| name.eq_ignore_ascii_case(&self.names[column]))
    }

    fn is_named_for_time(&self, column: usize) -> bool {
        self.is_named_one_of(column, &EPOCH_NAMES) || self.names[column].to_lowercase().contains("time")
    }

    /// Whether the column holds dates beyond doubt: by its type, its cells, or its name and its seconds since 1970.
    pub fn holds_times(&self, column: usize) -> bool {
        self.holds_dates(column) || self.is_named_for_time(column) && self.holds_epochs(column)
    }

    /// Large amounts look like such times too, so it takes a name or a steady direction.
    fn holds_epochs(&self, column: usize) -> bool {
        const STEADY_ROWS: usize = 20;
        let Some(typed) = self.sample.get(column) else { return false };
        let epoch = |row| {
            let number = typed.number(row).or_else(|| typed.text(row).parse().ok())?;
            Moment::of_float(number)?.epoch_date().map(|_| number)
        };
        let Some(times) = (0..typed.rows()).map(epoch).collect::<Option<Vec<_>>>() else { return false };
        let is_steady = times.len() >= STEADY_ROWS && (times.is_sorted() || times.iter().rev().is_sorted());
        let is_named = self.is_named_for_time(column);
        !times.is_empty() && (is_named || is_steady && !self.is_id(column) && times.first() != times.last())
    }

    /// Whether the column is an id, a date or an index: something that says which row this is.
    pub fn is_bookkeeping(&self, column: usize) -> bool {
        let name = self.names[column].to_lowercase();
        let is_index = INDEX_NAMES.contains(&name.as_str()) || name.starts_with("unnamed:");
        let is_index = is_index || self.index.contains(&column);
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
        let values: Vec<f64> = self.cells(column).map_while(|cell| Decimal::SeemsPoint.parse(&cell).ok()).collect();
        let [first, second, _, ..] = values[..] else { return false };
        let is_step = |pair: &&[f64]| (pair[1] - pair[0] - (second - first)).abs() < 1e-6 * (second - first);
        2 * values.windows(2).filter(is_step).count() >= values.len()
    }

    /// Whether the first column of a wide table names its rows: its values occur once, and not in the next column.
    pub fn starts_with_row_names(&self) -> bool {
        let once = |cell: &str| self.cells(0).chain(self.cells(1)).filter(|other| other == cell).count() == 1;
        matches!(&self.names[..], [first, second, ..] if stem(first) != stem(second))
            && self.sample_rows() > 1
            && self.cells(0).all(|cell| !is_fraction(&cell) && once(&cell))
    }
}

/// Whether a column of this name says which row this is.
pub fn is_place_name(name: &str) -> bool {
    is_id_name(name) || DATE_NAMES.iter().chain(&EPOCH_NAMES).any(|known| known.eq_ignore_ascii_case(name))
}

pub fn is_id_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    ID_NAMES.contains(&lower.as_str())
        || ["_id", " id", ".id", "-id", "identifier"].iter().any(|suffix| lower.ends_with(suffix))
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
