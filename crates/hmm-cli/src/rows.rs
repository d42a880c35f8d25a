//! CSV output with a row for each observation.

use std::io::{self, Write};
use std::ops::Range;

use hmm_core::Model;
use hmm_io::output::ColumnType;
use rayon::prelude::*;
use serde::Serialize;

/// The bytes that one thread formats at a time.
const BLOCK_BYTES: usize = 1 << 17;

/// The most bytes of a probability and its comma, in text and in memory.
pub const PROBABILITY_BYTES: usize = 32;

/// Formats blocks of rows of about `row_bytes` each in parallel, and writes them in order.
pub fn write_in_order(
    rows: usize,
    row_bytes: usize,
    out: &mut dyn Write,
    format: impl Fn(Range<usize>, &mut Vec<u8>) + Sync,
) -> io::Result<()> {
    let block_rows = BLOCK_BYTES.div_ceil(row_bytes);
    let fill = |first: usize, text: &mut Vec<u8>| {
        text.clear();
        format(first.min(rows)..rows.min(first + block_rows), text);
    };
    if rows <= block_rows {
        let mut text = Vec::new();
        fill(0, &mut text);
        return out.write_all(&text);
    }
    let mut ready = vec![Vec::new(); 4 * rayon::current_num_threads()];
    let mut next = ready.clone();
    // One round is written while the next is formatted, so there is a last round with nothing to format.
    for first in (0..rows + ready.len() * block_rows).step_by(ready.len() * block_rows) {
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                next.par_iter_mut().enumerate().for_each(|(block, text)| fill(first + block * block_rows, text))
            });
            ready.iter().try_for_each(|text| out.write_all(text))
        })?;
        std::mem::swap(&mut ready, &mut next);
    }
    Ok(())
}

/// The shortest text that reads back as the same number.
pub fn write_number(value: f64, text: &mut Vec<u8>) {
    let mut buffer = zmij::Buffer::new();
    let digits = buffer.format(value);
    text.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
}

/// How text is put in a CSV cell.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// With an apostrophe before what a spreadsheet would run.
    Guarded,
    /// As it is, for CSV that goes on to become another format.
    Verbatim,
}

impl Spelling {
    pub fn write_cell(self, cell: &str, text: &mut Vec<u8>) {
        match self {
            Self::Guarded => hmm_io::data::write_cell(cell, text),
            Self::Verbatim => {
                text.push(b'"');
                text.extend_from_slice(cell.replace('"', "\"\"").as_bytes());
                text.push(b'"');
            }
        }
    }

    pub fn write_row(self, cells: impl IntoIterator<Item = impl AsRef<str>>, text: &mut Vec<u8>) {
        for (index, cell) in cells.into_iter().enumerate() {
            text.extend((index > 0).then_some(b','));
            self.write_cell(cell.as_ref(), text);
        }
        text.push(b'\n');
    }
}

/// States are numbers unless they have names.
pub fn state_type(model: &Model) -> ColumnType {
    if model.names().is_some() { ColumnType::Text } else { ColumnType::Id }
}

/// Writes the entries of a JSON list without its brackets, as they come.
pub fn write_entries(entries: impl IntoIterator<Item = impl Serialize>, out: &mut dyn Write) -> io::Result<()> {
    for (index, entry) in entries.into_iter().enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        serde_json::to_writer(&mut *out, &entry)?;
    }
    Ok(())
}

/// The cells that follow an observation's own: a state, and perhaps probabilities.
pub struct Answers {
    /// Each state's name as a cell, after a comma.
    states: Vec<Vec<u8>>,
    pub spelling: Spelling,
}

impl Answers {
    pub fn new(model: &Model, spelling: Spelling) -> Self {
        let cell = |state: usize| {
            let mut text = vec![b','];
            spelling.write_cell(&model.name(state), &mut text);
            text
        };
        Self { states: (0..model.states()).map(cell).collect(), spelling }
    }

    /// An input column with the name of an answer becomes `input_` and that name, so that the answer can be found.
    pub fn header(&self, mut own: Vec<String>, probabilities: usize, draws: usize) -> Vec<u8> {
        let numbered = |prefix: &'static str, count: usize| (0..count).map(move |number| format!("{prefix}{number}"));
        let answers: Vec<_> = std::iter::once("state".into())
            .chain(numbered("p", probabilities))
            .chain(numbered("draw", draws))
            .collect();
        own.iter_mut().filter(|name| answers.contains(name)).for_each(|name| name.insert_str(0, "input_"));
        let mut text = Vec::new();
        self.spelling.write_row(own.iter().chain(&answers), &mut text);
        text
    }

    pub fn write(&self, state: usize, probabilities: &[f64], text: &mut Vec<u8>) {
        text.extend_from_slice(&self.states[state]);
        for &probability in probabilities {
            text.push(b',');
            write_number(probability, text);
        }
    }
}
