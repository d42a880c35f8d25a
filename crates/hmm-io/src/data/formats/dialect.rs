//! Finds a table's separator, title and header from its first lines.

use std::borrow::Cow;

use super::split::Splitter;
use crate::data::cell::{Decimal, is_fraction, is_number, is_text};
use crate::data::head::{SAMPLE_ROWS, is_id_name, is_place_name};
use crate::data::{Format, Kind, Layout, ReadOptions, time};

/// The most lines of title above a header.
const MAX_TITLE_ROWS: usize = 50;
/// How many rows below a possible header it is compared with.
const COMPARED_ROWS: usize = 20;

/// The most rows of a header after its first.
const MAX_SUBHEADERS: usize = 3;

/// A record that is not empty.
#[derive(Clone)]
pub struct Record<'a> {
    /// Without the empty cells at its end.
    pub cells: Vec<Cow<'a, str>>,
    /// The number of cells with them.
    pub width: usize,
    pub line: usize,
    /// Where the next record starts in the text.
    pub end: usize,
}

impl Record<'_> {
    /// Whether this is a comment, or Excel's line that names the separator.
    fn is_remark(&self) -> bool {
        self.cells[0].starts_with("# ") || self.cells[0].starts_with("sep=")
    }
}

/// How a table is laid out.
pub struct Dialect<'a> {
    pub separator: u8,
    pub title: Vec<Record<'a>>,
    pub header: Option<Record<'a>>,
    /// Further rows of the header, such as units.
    pub subheaders: Vec<Record<'a>>,
    pub rows: Vec<Record<'a>>,
}

/// [`Format::Text`] stands for a file that need not be a table at all.
pub fn sniff<'a>(text: &'a str, format: Format, options: &ReadOptions) -> Dialect<'a> {
    let usual = if format == Format::Tsv { b'\t' } else { b',' };
    // A model's separator yields to a file that has none of it.
    let is_used =
        |&separator: &char| !options.remembered.separator || text.lines().take(2).all(|line| line.contains(separator));
    let (separator, rows) = match options.separator.filter(is_used).and_then(|stated| u8::try_from(stated).ok()) {
        Some(separator) => (separator, records(text, separator)),
        None => separate(text, usual, options),
    };
    if format == Format::Text && rows.iter().all(|row| row.width == 1) && needs_table(options, &rows) {
        let spaced = records(text, b' ');
        if spaced.first().is_some_and(|first| first.cells.len() > 1) {
            return Dialect::new(b' ', spaced, options);
        }
    }
    Dialect::new(separator, rows, options)
}

/// Whether the options ask for columns that prose would not have.
fn needs_table(options: &ReadOptions, rows: &[Record]) -> bool {
    let first_words = || rows.iter().take(1).flat_map(|row| row.cells[0].split(' ')).take(SAMPLE_ROWS);
    let has_header = options.tokens.is_none() && first_words().any(|word| options.mentions(word));
    options.names_columns() || options.observed.len() > 1 && options.remembered.observed || has_header
}

fn records(text: &str, separator: u8) -> Vec<Record<'_>> {
    let (mut splitter, mut records) = (Splitter::new(text, separator, 1, true), Vec::new());
    while records.len() < SAMPLE_ROWS {
        let (line, mut cells) = (splitter.line, Vec::new());
        // A malformed record ends the sample; reading the file proper reports it.
        let Ok(true) = splitter.next(&mut cells) else { break };
        let width = cells.len();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if !cells.is_empty() {
            records.push(Record { cells, width, line, end: splitter.offset });
        }
    }
    records
}

/// The commonest of some sizes, the larger in a tie, and how often it occurs.
fn commonest(sizes: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut sizes: Vec<usize> = sizes.collect();
    sizes.sort_unstable();
    sizes.chunk_by(usize::eq).map(|run| (run[0], run.len())).max_by_key(|&(_, count)| count).unwrap_or_default()
}

/// The separator that gives most records the same number of cells, and those records.
fn separate<'a>(text: &'a str, usual: u8, options: &ReadOptions) -> (u8, Vec<Record<'a>>) {
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty()).take(SAMPLE_ROWS);
    // One name over numbers such as `1,5` is a single column with decimal commas.
    let is_one_column = lines().next().is_some_and(|name| is_text(name) && !name.contains([',', '\t', '|']))
        && lines().skip(1).all(|line| Decimal::Comma.parse(line).is_ok())
        && lines().any(|line| line.contains(','));
    let usual = if is_one_column { b';' } else { usual };
    // In rising order of preference: a comma inside a cell is likelier than a semicolon or a tab.
    let present =
        b"|,;\t".iter().filter(|&&byte| !is_one_column && lines().any(|line| line.contains(char::from(byte))));
    let agreement = |records: &[Record]| {
        let divided = || records.iter().map(|record| record.width).filter(|&width| width > 1);
        if 2 * divided().count() >= records.len() { commonest(divided()).1 } else { 0 }
    };
    let tried = present.map(|&separator| (separator, records(text, separator)));
    let best = tried.filter(|(_, records)| agreement(records) > 0).max_by_key(|(_, records)| agreement(records));
    // One name directly over lists of words, such as `A|B`, is a single column too.
    let is_cell_content = |(separator, records): &(u8, Vec<Record>)| match &records[..] {
        [name, below, ..] if name.width == 1 && ![usual, b'\t'].contains(separator) => {
            let is_bare_word = !name.cells[0].contains([' ', '=', '#']) && below.line == name.line + 1;
            let are_words = || !records.iter().flat_map(|record| &record.cells).any(|cell| is_value(cell));
            let names_below = below.cells.iter().any(|cell| options.mentions(cell));
            options.mentions(&name.cells[0]) || is_bare_word && are_words() && !names_below
        }
        _ => false,
    };
    best.filter(|best| !is_cell_content(best)).unwrap_or_else(|| (usual, records(text, usual)))
}

fn column<'a>(rows: &'a [Record], index: usize) -> impl Iterator<Item = &'a str> + Clone {
    rows.iter().filter_map(move |row| row.cells.get(index)).map(AsRef::as_ref)
}

fn is_value(cell: &str) -> bool {
    is_number(cell) || time::is_date(cell)
}

/// Whether a word of the row stands over a column of numbers or dates.
fn heads_values(row: &Record, below: &[Record]) -> bool {
    row.cells.iter().enumerate().any(|(index, cell)| {
        let mut below = column(below, index).take(COMPARED_ROWS);
        is_text(cell) && !is_value(cell) && below.clone().any(is_value) && below.all(|c| is_value(c) || !is_text(c))
    })
}

fn is_header(row: &Record, below: &[Record]) -> bool {
    let cells = || row.cells.iter().map(AsRef::as_ref).enumerate();
    // A data frame without names writes 0, 1, 2, … over its columns.
    let counts_columns =
        cells().filter(|(_, cell)| !cell.is_empty()).zip(0..).all(|((_, cell), n)| cell.parse() == Ok(n))
            && row.cells.len() > 1
            && (row.cells[0].is_empty() || cells().all(|(index, _)| column(below, index).any(is_fraction)));
    let recurs = |(index, cell)| column(below, index).any(|other| other == cell);
    let is_all_words = || !cells().any(|(_, cell)| is_value(cell)) && !cells().any(recurs);
    counts_columns || is_id_name(&row.cells[0]) || heads_values(row, below) || is_all_words()
}

/// Whether the row numbers the steps of a wide table, as `name,2001,2002,2003` does.
fn numbers_steps(row: &Record, below: &[Record]) -> bool {
    let steps: Option<Vec<u32>> = row.cells[1..].iter().map(|cell| cell.parse().ok()).collect();
    let recurs = |(index, cell): (usize, &Cow<str>)| column(below, index).any(|other| other == cell);
    is_text(&row.cells[0])
        && steps.is_some_and(|steps| steps.len() > 1 && steps.is_sorted_by(|a, b| a < b))
        && !row.cells.iter().enumerate().any(recurs)
}

/// The header is the row that has the most names from the options; failing that, the first that is as wide as
/// the rows below it, if it looks like a header.
fn find_header(rows: &[Record], options: &ReadOptions) -> Option<usize> {
    let top = || 0..rows.len().min(MAX_TITLE_ROWS);
    let width = commonest(rows.iter().map(|row| row.cells.len())).0;
    let first_full = top().find(|&index| rows[index].cells.len() >= width && !rows[index].is_remark());
    let follows_gap = |&index: &usize| index > 0 && rows[index].line > rows[index - 1].line + 1;
    let is_wordy = |&index: &usize| !rows[index].cells.iter().any(|cell| is_value(cell));
    let passes = |test: fn(&Record, &[Record]) -> bool| move |&index: &usize| test(&rows[index], &rows[index + 1..]);

    let has_values = || rows.last().is_some_and(|last| last.cells.iter().any(|cell| is_value(cell)));
    let could_head = |&index: &usize| match index.checked_sub(1) {
        Some(above) if index > first_full.unwrap_or(0) => {
            follows_gap(&index) || (is_wordy(&above) || is_wordy(&index) && has_values()) && rows[index].cells.len() > 1
        }
        _ => true,
    };
    let mentions = |&index: &usize| rows[index].cells.iter().take(100).filter(|cell| options.mentions(cell)).count();
    (top().rev().filter(could_head).max_by_key(mentions).filter(|index| mentions(index) > 0))
        .or_else(|| first_full.filter(passes(heads_values)))
        .or_else(|| top().find(follows_gap).filter(is_wordy).filter(passes(heads_values)))
        .or_else(|| first_full.filter(passes(is_header)))
        .or_else(|| first_full.filter(|_| options.layout == Some(Layout::Wide)).filter(passes(numbers_steps)))
        // NumPy writes the header as a comment, and a header too short for its rows must be seen to be refused.
        .or_else(|| first_full?.checked_sub(1).filter(passes(heads_values)))
        .or_else(|| top().next().filter(|_| options.header == Some(true)))
}

/// How many rows under a header say more about its columns. Such a row has no value where the table has values.
fn count_subheaders(rows: &[Record], options: &ReadOptions) -> usize {
    let count =
        rows.iter().take(MAX_SUBHEADERS + 1).take_while(|row| !row.cells.iter().any(|cell| is_value(cell))).count();
    let (candidates, below) = rows.split_at(count);
    let Some(first) = below.first().filter(|_| count <= MAX_SUBHEADERS) else { return 0 };
    let values = first.cells.iter().filter(|cell| is_value(cell)).count();
    let wants_symbols = options.observed.iter().any(|request| request.kind == Kind::Symbols);
    let is_unit = |cell: &Cow<str>| cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    // Whether the row has a cell over each value of some kind.
    let cells_over = |row: &'_ Record<'_>, is_kind: fn(&str) -> bool| {
        let columns = (0..first.cells.len()).filter(|&column| is_kind(&first.cells[column]));
        columns.map(|column| row.cells.get(column).is_some_and(|cell| !cell.is_empty())).collect::<Vec<_>>()
    };
    let is_subheader = |row: &&Record| {
        // Over a single column of values, a word may as well be a symbol or a mistake.
        let has_words = heads_values(row, below) && (values > 1 || !wants_symbols && row.cells.iter().any(is_unit));
        let has_undated_marks =
            cells_over(row, time::is_date).contains(&false) && cells_over(row, is_number).contains(&true);
        has_words || has_undated_marks
    };
    candidates.iter().take_while(is_subheader).count()
}

/// Whether the rows start as ChromHMM's do: a cell type and a chromosome, the marks, and then only 0, 1 and 2.
fn is_chromhmm(separator: u8, rows: &[Record]) -> bool {
    let [title, marks, calls @ ..] = rows else { return false };
    separator == b'\t'
        && title.cells.len() == 2
        && is_text(&title.cells[0])
        && marks.cells.iter().all(|mark| is_text(mark))
        && marks.line == title.line + 1
        && !calls.is_empty()
        && calls.iter().flat_map(|row| &row.cells).all(|cell| matches!(cell.as_ref(), "0" | "1" | "2"))
}

impl<'a> Dialect<'a> {
    fn new(separator: u8, mut rows: Vec<Record<'a>>, options: &ReadOptions) -> Self {
        let header = match options.header {
            Some(false) => None,
            _ if is_chromhmm(separator, &rows) => Some(1),
            _ => find_header(&rows, options),
        };
        // Names of groups may stand over those of the columns.
        let names_rows =
            |index: usize| rows.get(index).is_some_and(|row| row.cells.len() > 1 && is_place_name(&row.cells[0]));
        let is_over_names = |&index: &usize| {
            let is_wanted = rows[index].cells.iter().any(|cell| options.mentions(cell));
            !is_wanted
                && !names_rows(index)
                && names_rows(index + 1)
                && heads_values(&rows[index + 1], &rows[index + 2..])
        };
        let header = header.map(|index| index + usize::from(is_over_names(&index)));
        let comments = || rows.iter().take_while(|row| row.is_remark()).count();
        let title = rows.drain(..header.unwrap_or_else(comments)).collect();
        let header = header.map(|_| rows.remove(0));
        let is_long = header.is_some() && options.layout != Some(Layout::Wide);
        let subheaders = rows.drain(..if is_long { count_subheaders(&rows, options) } else { 0 }).collect();
        Self { separator, title, header, subheaders, rows }
    }

    /// The chromosome, if this is a file of ChromHMM.
    pub fn chromosome(&self) -> Option<String> {
        let ([title], Some(marks)) = (&self.title[..], &self.header) else { return None };
        let start: Vec<_> = [title, marks].into_iter().chain(&self.rows).cloned().collect();
        is_chromhmm(self.separator, &start).then(|| title.cells[1].to_string())
    }

    /// Whether a file that could be plain text is a table. `is_txt` says that its extension is that of text.
    pub fn is_convincing(&self, options: &ReadOptions, is_txt: bool) -> bool {
        let cells = || self.rows.iter().flat_map(|row| &row.cells);
        let Some(first) = self.header.as_ref().or(self.rows.first()).filter(|first| first.width > 1) else {
            return false;
        };
        let has_separator = options.separator == Some(self.separator.into());
        if has_separator || self.separator == b' ' || options.names_columns() {
            return true;
        }
        let is_regular = self.rows.iter().all(|row| row.width == first.width);
        let is_wide = options.layout == Some(Layout::Wide);
        if self.header.is_none() {
            let wants_numbers = options.observed.iter().any(|request| request.kind == Kind::Numbers);
            let are_numbers = !cells().any(|cell| is_text(cell));
            return is_wide
                || options.observed.len() > 1
                || is_regular && are_numbers && (self.separator != b'\t' || wants_numbers);
        }
        let has_phrases = first.cells.iter().chain(cells()).any(|cell| cell.contains(' '));
        let looks_it = heads_values(first, &self.rows) && (self.separator == b'\t' || !has_phrases || !is_txt)
            || self.title.is_empty() && !has_phrases && (self.separator == b'\t' || !is_txt);
        let is_named = first.cells.iter().any(|cell| options.mentions(cell));
        match options.tokens {
            _ if is_wide => true,
            Some(_) => is_named && is_regular,
            None => is_named || is_regular && !self.rows.is_empty() && looks_it,
        }
    }
}
