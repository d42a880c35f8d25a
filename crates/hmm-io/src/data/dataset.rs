//! A corpus, with what is needed to talk about it in the terms of its files.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::{Codes, Corpus, Place, Symbols, Values};

use super::error::listed;
use super::origin::Origin;
use super::rearrange::Rows;
use super::records::{number_text, write_place, write_row};
use super::schema::Schema;
use super::texts::Texts;
use super::{Format, Layout, Tokens};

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
    pub classes: Option<Symbols>,
    /// Every decision that a user might not expect.
    pub notes: Vec<String>,
    pub(super) schema: Schema,
    pub(super) origin: Origin,
    /// The rows' own cells, if they were kept.
    pub(super) records: Texts,
    pub(super) verbatim: bool,
}

impl Dataset {
    /// The sequence's id, FASTA record id or file name, or else its index.
    pub fn sequence_name(&self, sequence: usize) -> String {
        name_or_index(&self.origin.names.get(sequence), sequence).into_owned()
    }

    /// [`sequence_name`](Self::sequence_name) for consecutive sequences, which are read together.
    pub fn sequence_names(&self, sequences: Range<usize>) -> impl Iterator<Item = String> {
        let names = self.origin.names.load(sequences.clone());
        let name =
            move |(index, sequence)| name_or_index(&String::from_utf8_lossy(names.get(index)), sequence).into_owned();
        sequences.enumerate().map(name)
    }

    /// Where an observation was read, as in `data.csv, line 3` or `a.txt, line 2, position 2`.
    pub fn locate(&self, Place { sequence, step }: Place) -> String {
        self.origin.locate(self.corpus.rows(sequence).start + step, &self.origin.names.get(sequence), step).to_string()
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

    /// About how long a row's cells are in [`write_records`](Self::write_records), and in the reading of them.
    pub fn record_size(&self) -> usize {
        16 + if self.schema.own_columns.is_empty() {
            24 * self.corpus.columns().len()
        } else {
            self.records.size() / self.records.rows()
        }
    }

    /// Writes a CSV line for each of the corpus's `rows`: its cells, then whatever `append` adds (starting with
    /// its own comma), then a newline.
    pub fn write_records(&self, rows: Range<usize>, out: &mut Vec<u8>, mut append: impl FnMut(usize, &mut Vec<u8>)) {
        enum Cells<'a> {
            Numbers(Cow<'a, [f64]>),
            Symbols(&'a [String], Codes),
        }
        if rows.is_empty() {
            return;
        }
        let records = (!self.schema.own_columns.is_empty()).then(|| self.records.load(rows.clone()));
        let columns = self.corpus.columns().iter().filter(|_| records.is_none()).map(|column| match column.values() {
            Values::Numbers(numbers) => Cells::Numbers(numbers.values().read(rows.clone())),
            Values::Symbols(symbols) => Cells::Symbols(symbols.alphabet(), symbols.codes().read(rows.clone())),
        });
        let columns: Vec<_> = columns.collect();
        let sequences = match self.schema.numbered {
            true => self.corpus.place(rows.start).sequence..self.corpus.place(rows.end - 1).sequence + 1,
            false => 0..0,
        };
        let mut sequences = self.corpus.spans_of(sequences.clone()).zip(self.sequence_names(sequences)).peekable();
        for (index, row) in rows.enumerate() {
            sequences.next_if(|(span, _)| span.end == row);
            if let Some((span, name)) = sequences.peek() {
                write_place(name, row - span.start, self.verbatim, out);
            }
            if let Some(records) = &records {
                out.extend_from_slice(records.get(index));
            } else {
                let cells = columns.iter().map(|cells| match cells {
                    Cells::Numbers(values) => number_text(values[index]),
                    Cells::Symbols(alphabet, codes) => {
                        (codes.get(index) as usize).checked_sub(1).map_or("", |symbol| &alphabet[symbol]).into()
                    }
                });
                write_row(cells, self.verbatim, out);
            }
            append(row, out);
            out.push(b'\n');
        }
    }
}

pub(super) fn name_or_index(name: &str, sequence: usize) -> Cow<'_, str> {
    if name.is_empty() { sequence.to_string().into() } else { name.into() }
}
