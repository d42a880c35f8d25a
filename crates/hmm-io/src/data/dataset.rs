//! A corpus, with what is needed to talk about it in the terms of its files.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::{Column, Corpus, Place, Values};

use super::block::Lines;
use super::error::listed;
use super::records::{number_text, write_place, write_row};
use super::schema::Schema;
use super::strings::Strings;
use super::{Format, Layout, Location, Tokens};

/// What [`read`](super::read) gives. With several files, `format`, `tokens` and `layout` are those of the first.
#[derive(Debug)]
pub struct Dataset {
    /// The observed columns in the order requested, with any labels and weights.
    pub corpus: Corpus,
    /// The names of the columns of each request.
    pub groups: Vec<Vec<String>>,
    /// The format as read.
    pub format: Format,
    /// How text must be cut to give symbols like these; `None` for tables and for one value a line.
    pub tokens: Option<Tokens>,
    /// The layout as read.
    pub layout: Layout,
    /// The class of each sequence, if a class column was named.
    pub classes: Option<Vec<String>>,
    /// Every decision that a user might not expect.
    pub notes: Vec<String>,
    pub(super) schema: Schema,
    pub(super) origin: Origin,
    /// The rows' own cells, in the order read.
    pub(super) records: Strings,
    pub(super) verbatim: bool,
}

impl Dataset {
    /// The sequence's id, FASTA record id or file name, or else its index.
    pub fn sequence_name(&self, sequence: usize) -> Cow<'_, str> {
        name_or_index(self.origin.names.get(sequence), sequence)
    }

    /// Where an observation was read, as in `data.csv, line 3` or `a.txt, line 2, position 2`.
    pub fn locate(&self, place: Place) -> String {
        let source = self.origin.source(self.corpus.rows(place.sequence).start + place.step);
        source.0.locate(source.1, self.origin.names.get(place.sequence), place.step).to_string()
    }

    /// One line that says what was read.
    pub fn summary(&self) -> String {
        let counted = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let files = match &self.origin.sources[..] {
            [only] => only.file.clone(),
            all => counted(all.len(), "file"),
        };
        let columns = match (self.layout, self.format) {
            (Layout::Wide, _) => "; one sequence a row".into(),
            (_, Format::Text | Format::Fasta) => String::new(),
            _ => format!("; observing {}", listed(self.schema.observed())),
        };
        let sequences = counted(self.corpus.sequences(), "sequence");
        let observations = counted(self.corpus.observations(), "observation");
        format!("{files}: {}{columns}; {sequences}, {observations}", self.schema.description)
    }

    /// The names of the cells that [`write_records`](Self::write_records) writes.
    pub fn record_header(&self) -> Vec<String> {
        self.schema.record_header()
    }

    /// Writes a CSV line for each of the corpus's `rows`: its cells, then whatever `append` adds (starting with
    /// its own comma), then a newline.
    pub fn write_records(&self, rows: Range<usize>, out: &mut Vec<u8>, mut append: impl FnMut(usize, &mut Vec<u8>)) {
        let (mut sequence, mut name) = (0..0, Cow::from(""));
        for row in rows {
            if self.schema.numbered {
                if !sequence.contains(&row) {
                    let index = self.corpus.place(row).sequence;
                    (sequence, name) = (self.corpus.rows(index), self.sequence_name(index));
                }
                write_place(&name, row - sequence.start, self.verbatim, out);
            }
            if self.schema.own_columns.is_empty() {
                let cells = self.corpus.columns().iter().map(|column| match column.values() {
                    Values::Numbers(numbers) => number_text(numbers.values()[row]),
                    Values::Symbols(symbols) => symbols.get(row).unwrap_or("").into(),
                });
                write_row(cells, self.verbatim, out);
            } else {
                out.extend_from_slice(self.records.get(self.origin.row_as_read(row)).as_bytes());
            }
            append(row, out);
            out.push(b'\n');
        }
    }
}

pub(super) fn name_or_index(name: &str, sequence: usize) -> Cow<'_, str> {
    if name.is_empty() { sequence.to_string().into() } else { name.into() }
}

/// One file's share of the rows.
#[derive(Debug)]
pub(super) struct Source {
    pub file: String,
    pub format: Format,
    pub first_row: usize,
    pub lines: Lines,
}

impl Source {
    /// The place of a row, counted as read, which is step `step` of the sequence `name`.
    pub fn locate(&self, row: usize, name: &str, step: usize) -> Location {
        let (line, position) = self.lines.find(row).map_or((None, None), |(line, position)| (Some(line), position));
        let file = Location { file: self.file.clone(), position, ..Location::default() };
        match self.format {
            Format::Fasta => Location { record: Some(name.to_owned()), position: Some(step + 1), ..file },
            Format::Npy | Format::Parquet => Location { row: line, ..file },
            _ => Location { line, ..file },
        }
    }
}

/// Where the corpus's rows came from.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub sources: Vec<Source>,
    /// The name of each sequence, or nothing.
    pub names: Strings,
    /// For each row of the corpus, its number as read; `None` if they are the same.
    pub order: Option<Vec<usize>>,
}

impl Origin {
    pub fn row_as_read(&self, row: usize) -> usize {
        self.order.as_ref().map_or(row, |order| order[row])
    }

    /// Puts a column that is in the order read into the corpus's order.
    pub fn arrange(&self, column: Column) -> Column {
        self.order.as_ref().map(|order| column.take(order.iter().copied())).unwrap_or(column)
    }

    /// The file of a row of the corpus, and the row's number as read.
    fn source(&self, row: usize) -> (&Source, usize) {
        let row = self.row_as_read(row);
        (&self.sources[self.sources.partition_point(|source| source.first_row <= row) - 1], row)
    }

    /// The place of a cell of a table.
    pub fn locate_cell(&self, row: usize, column: &str) -> Location {
        let (source, row) = self.source(row);
        Location { position: None, column: Some(column.to_owned()), ..source.locate(row, "", 0) }
    }
}
