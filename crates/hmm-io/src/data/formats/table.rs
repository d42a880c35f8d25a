//! CSV and its relatives.

use std::borrow::Cow;

use itertools::Itertools;

use super::dialect::{Dialect, Record};
use super::split::Splitter;
use super::{Opened, Syntax};
use crate::data::block::{Block, Cells};
use crate::data::chunks::Chunk;
use crate::data::error::{Fault, Result, quoted};
use crate::data::head::{Head, check_width};
use crate::data::plan::Plan;
use crate::data::{BlankLines, Format, Layout, ReadOptions};

struct Table {
    separator: u8,
    has_header: bool,
    blank_lines: Option<BlankLines>,
}

pub fn open(dialect: Dialect, options: &ReadOptions) -> Result<Opened> {
    let chromosome = dialect.chromosome();
    let Dialect { separator, title, header, subheaders, rows } = dialect;
    let (format, description) = match separator {
        b'\t' => (Format::Tsv, "table separated by tabs"),
        b';' => (Format::Csv, "table separated by semicolons"),
        b'|' => (Format::Csv, "table separated by bars"),
        b',' => (Format::Csv, "table separated by commas"),
        b' ' => (Format::Csv, "table separated by spaces"),
        _ => (Format::Csv, "table"),
    };
    let filled = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let mut head = match (&header, rows.first()) {
        (Some(header), _) => {
            let name = |cell: &Cow<str>| cell.trim_start_matches("# ").trim().to_owned();
            let mut names: Vec<String> = header.cells.iter().map(name).collect();
            names.resize(names.len().max(filled.min(header.width)), String::new());
            // R's `write.table` leaves its row numbers out of the header.
            let is_numbered =
                rows.iter().zip(1..).all(|(row, n)| row.width == header.width + 1 && row.cells[0].parse() == Ok(n));
            if is_numbered && rows.len() > 2 && filled > header.width {
                names.insert(0, String::new());
            }
            name_from_subheaders(&mut names, &subheaders);
            Head::named(format, description, names)
        }
        (None, Some(first)) => {
            let width = if options.layout == Some(Layout::Wide) { filled } else { filled.min(first.width) };
            let mut head = Head::unnamed(format, format!("{description}, with no header"), width);
            if options.header.is_none() {
                head.notes.push(format!("line {} is read as data; if it is a header, pass --header yes", first.line));
            }
            head
        }
        (None, None) => {
            return Err(Fault::new("the input has no observations, or a quote on its first line is left open"));
        }
    };
    if chromosome.is_some() {
        head.customary = (0..head.names.len()).collect();
        head.chromosome = chromosome;
    } else if let Some(first) = title.first() {
        head.notes.push(format!("the title above the table is skipped, from {} on", quoted(&first.cells.join(" "))));
    }
    if let Some(first) = subheaders.first() {
        head.notes.push(format!(
            "{} more row(s) of the header are skipped, from line {} on",
            subheaders.len(),
            first.line
        ));
    }
    head.separator = (header.is_none() || separator == b' ').then_some(separator.into());
    head.skipped_bytes = subheaders.last().or(header.as_ref()).or(title.last()).map_or(0, |record| record.end);
    if options.layout != Some(Layout::Wide) {
        check_width(head.names.len())?;
    }
    head.set_sample(&rows.into_iter().map(|row| row.cells).collect::<Vec<_>>());
    Ok((head, Box::new(Table { separator, has_header: header.is_some(), blank_lines: options.blank_lines })))
}

/// pandas writes each level of its columns' names as a row, and then a row with only the name of the index.
fn name_from_subheaders(names: &mut [String], subheaders: &[Record]) {
    for Record { cells, .. } in subheaders {
        if let [index] = &cells[..] {
            if names.len() > 1 {
                names[0] = index.to_string();
            }
        } else if !names.iter().all_unique() {
            for (name, level) in names.iter_mut().zip(cells).skip(1).filter(|(_, level)| !level.is_empty()) {
                *name = format!("{name} {level}");
            }
        }
    }
}

/// An empty row whose meaning depends on whether data follows it.
struct Held {
    offset: usize,
    line: usize,
    /// Whether it has no separator or quotes to show that cells were meant.
    is_bare: bool,
}

impl Syntax for Table {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        let mut splitter = Splitter::new(text, self.separator, chunk.line, chunk.last);
        let (mut cells, mut held) = (Vec::new(), Vec::new());
        let could_be_missing = plan.observes_every_column();
        let (mut totals, mut last_line) = (Vec::new(), 0);
        loop {
            let (offset, line) = (splitter.offset, splitter.line);
            if !splitter.next(&mut cells)? {
                break;
            }
            if cells.iter().all(|cell| cell.is_empty()) {
                let is_bare = cells.len() == 1 && !text[offset..splitter.offset].contains('"');
                match self.blank_lines {
                    Some(BlankLines::Missing) => plan.push(&cells[..], line, block)?,
                    Some(BlankLines::Separator) if plan.sequence.is_none() => block.begin(""),
                    None if could_be_missing && (!is_bare || plan.names.len() == 1) => {
                        held.push(Held { offset, line, is_bare });
                    }
                    _ => {}
                }
                continue;
            }
            if !held.is_empty() {
                release(&mut held, plan, block)?;
            }
            if cells.len() != plan.names.len() {
                self.check_width(&cells, plan).map_err(|fault| fault.on_line(line))?;
            }
            if cells[0].eq_ignore_ascii_case("total") {
                totals.push(line);
            }
            plan.push(&cells[..], line, block)?;
            last_line = line;
        }
        if !chunk.last {
            block.unread_bytes = text.len() - held.first().map_or(splitter.offset, |first| first.offset);
        } else if splitter.offset < text.len() {
            return Err(Fault::new("a quote is opened and never closed").on_line(splitter.line));
        } else if totals == [last_line] && cells_are_sums(block) {
            return Err(Fault::new("the last row is a total, not an observation; delete it").on_line(last_line));
        }
        Ok(())
    }
}

/// Whether the block has numbers, and rows before the last to add up.
fn cells_are_sums(block: &Block) -> bool {
    block.rows > 1 && matches!(block.columns[0], Cells::Numbers(..))
}

/// Settles the empty rows that turned out to lie before more data.
fn release(held: &mut Vec<Held>, plan: &Plan, block: &mut Block) -> Result<()> {
    for Held { line, is_bare, .. } in held.drain(..) {
        if is_bare {
            let cause = "a blank line in a table of one column may be a missing value; \
                         pass --blank-lines missing, separator or skip";
            return Err(Fault::new(cause).on_line(line));
        }
        plan.push(&[""][..], line, block)?;
        block.empty_rows += 1;
    }
    Ok(())
}

impl Table {
    /// Empty cells may be added to any row, and the rows of a wide table may stop early.
    fn check_width(&self, cells: &[Cow<str>], plan: &Plan) -> Result<()> {
        let (found, expected) = (cells.len(), plan.names.len());
        let fits = match cells.get(expected..) {
            Some(extra) => extra.iter().all(|cell| cell.is_empty()) || plan.is_wide() && !self.has_header,
            None => plan.is_wide(),
        };
        let model = if self.has_header { "the header" } else { "the first row" };
        if fits {
            Ok(())
        } else {
            Err(Fault::new(format_args!("{model} has {expected} cells, but this row has {found}")))
        }
    }
}
