//! BED and bedGraph: a chromosome, a start and an end on each line, and then values.

use super::{Opened, Syntax};
use crate::data::Format;
use crate::data::block::Block;
use crate::data::cell::{is_number, is_text};
use crate::data::chunks::Chunk;
use crate::data::error::{Fault, Result, quoted};
use crate::data::head::{Head, SAMPLE_ROWS, check_width};
use crate::data::plan::Plan;
use crate::data::schema::VALUE;

const PLACE: [&str; 3] = ["chrom", "start", "end"];
const BED_FIELDS: [&str; 3] = ["name", "score", "strand"];
/// No chromosome is this long.
const MAX_POSITION: u64 = 1 << 48;

struct Bed;

/// Whether the line is a comment, or settings for a genome browser.
fn is_remark(line: &str) -> bool {
    line.starts_with('#') || matches!(line.split_ascii_whitespace().next(), None | Some("track" | "browser"))
}

fn split<'a>(line: &'a str, cells: &mut Vec<&'a str>) {
    cells.clear();
    if line.contains('\t') {
        cells.extend(line.trim_ascii_end().split('\t').map(str::trim_ascii));
    } else {
        cells.extend(line.split_ascii_whitespace());
    }
    // R puts text in quotes.
    cells.iter_mut().for_each(|cell| *cell = cell.trim_matches('"'));
}

fn interval(cells: &[&str]) -> Result<[u64; 2]> {
    let position = |column: usize| {
        let cell = cells.get(column).copied().unwrap_or("");
        let refuse = || Fault::new(format_args!("{} is not a position", quoted(cell))).in_column(PLACE[column]);
        // R writes round numbers as 1e+05.
        let whole =
            || cell.parse().ok().filter(|&value: &f64| value >= 0.0 && value.fract() == 0.0).map(|value| value as u64);
        cell.parse().ok().or_else(whole).filter(|&position| position < MAX_POSITION).ok_or_else(refuse)
    };
    let [start, end] = [position(1)?, position(2)?];
    if start >= end {
        return Err(Fault::new(format_args!("the interval from {start} to {end} is empty")));
    }
    Ok([start, end])
}

/// Whether the text starts with intervals that have values, under a `track` line or on a chromosome called `chr…`.
pub fn recognises(text: &str) -> bool {
    let mut cells = Vec::new();
    let has_track_line = text.lines().take_while(|line| is_remark(line)).any(|line| line.starts_with("track "));
    let Some(first) = text.lines().find(|line| !is_remark(line)) else { return false };
    split(&first[..first.floor_char_boundary(1000)], &mut cells);
    cells.len() > PLACE.len() && (has_track_line || cells[0].starts_with("chr")) && interval(&cells).is_ok()
}

pub fn open(text: &str, format: Format) -> Result<Opened> {
    let cells_of = |line| {
        let mut cells = Vec::new();
        split(line, &mut cells);
        cells
    };
    let mut rows: Vec<_> = text.lines().filter(|line| !is_remark(line)).take(SAMPLE_ROWS).map(cells_of).collect();
    let is_header =
        |cells: &Vec<&str>| cells.len() > PLACE.len() && cells[..PLACE.len()].iter().all(|cell| is_text(cell));
    let plain_header = rows.first().is_some_and(is_header).then(|| rows.remove(0));
    let width = rows.first().ok_or_else(Fault::no_observations)?.len();
    check_width(width)?;
    if width <= PLACE.len() {
        return Err(Fault::new("the intervals have no values to model"));
    }
    let last_remark = text.lines().take_while(|line| is_remark(line)).last();
    let commented = last_remark.and_then(|line| line.strip_prefix('#')).map(cells_of);
    let header = plain_header.clone().or(commented.filter(|cells| is_header(cells) && cells.len() == width));

    let has_names = rows.iter().filter_map(|row| row.get(PLACE.len())).any(|cell| !is_number(cell));
    let has_bed_fields = width > PLACE.len() + 1 && (format == Format::Bed || has_names) && header.is_none();
    let name = |column: usize| match (column.checked_sub(PLACE.len()), header.as_ref().and_then(|own| own.get(column)))
    {
        (None, _) => PLACE[column].to_owned(),
        (_, Some(&name)) => name.to_owned(),
        (Some(field @ 0..3), None) if has_bed_fields => BED_FIELDS[field].to_owned(),
        (Some(0), None) => VALUE.to_owned(),
        (Some(field), None) => format!("{VALUE}{}", field + 1),
    };
    let mut head = Head::named(format, "genome track", (0..width).map(name).collect());
    head.index = (0..PLACE.len()).collect();
    head.customary = match head.find("score") {
        Ok(score) => vec![score],
        Err(_) => (PLACE.len()..width).collect(),
    };
    if plain_header.is_some() {
        let remarks = text.split_inclusive('\n').take_while(|line| is_remark(line)).count();
        head.skipped_bytes = text.split_inclusive('\n').take(remarks + 1).map(str::len).sum();
    }
    head.set_sample(&rows);
    Ok((head, Box::new(Bed)))
}

impl Syntax for Bed {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        let mut cells = Vec::new();
        for (content, line) in text.lines().zip(chunk.line..).filter(|(content, _)| !is_remark(content)) {
            split(content, &mut cells);
            if cells.len() != plan.names.len() {
                let cause =
                    format!("the first interval has {} cells, but this one has {}", plan.names.len(), cells.len());
                return Err(Fault::new(cause).on_line(line));
            }
            block.intervals.push(interval(&cells).map_err(|fault| fault.on_line(line))?);
            plan.push(&cells[..], line, block)?;
        }
        Ok(())
    }
}
