//! Joins blocks into a dataset.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use hmm_core::{Column, Corpus, Values};

use super::block::{Block, Cells, Lines};
use super::dataset::{Dataset, Origin, Source};
use super::error::{Fault, Result};
use super::head::Head;
use super::plan::Plan;
use super::schema::{Field, Role, Schema};
use super::sequences::Sequencer;
use super::strings::Strings;
use super::time::{self, Moment};
use super::{DataError, ReadOptions, input, labels, records};

/// Takes the blocks of each file in order.
#[derive(Default)]
pub struct Assembler<'a> {
    symbolic: &'a [usize],
    schema: Option<Schema>,
    rows: usize,
    columns: Vec<Cells>,
    times: Vec<Moment>,
    /// The column of those times, and whether it is to order the rows.
    time_column: Option<(String, bool)>,
    sequencer: Sequencer,
    lengths: Vec<usize>,
    /// The sequence and length of each run of rows, in the order read.
    runs: Vec<(usize, usize)>,
    /// The number of sequences before the current file.
    earlier_sequences: usize,
    spans_files: bool,
    origin: Origin,
    records: Strings,
    formulas: usize,
    empty_rows: usize,
    notes: Vec<String>,
    /// Notes on single files, each of which is given for the first file only.
    noted: BTreeSet<String>,
}

impl<'a> Assembler<'a> {
    /// `symbolic` lists the columns of [`Kind::Auto`](super::Kind::Auto) that are known to hold text.
    pub fn new(symbolic: &'a [usize], notes: Vec<String>) -> Self {
        Self { symbolic, notes, ..Self::default() }
    }

    /// Starts a file, and says how to read it.
    pub fn begin_file(&mut self, path: &Path, mut head: Head, options: &ReadOptions) -> Result<Plan> {
        let schema = match &self.schema {
            Some(schema) => schema,
            None => {
                let schema = Schema::new(&mut head, options, self.symbolic)?;
                self.columns = schema.fields.iter().map(Field::empty).collect();
                self.schema.insert(schema)
            }
        };
        let plan = Plan::new(&mut head, schema, options)?;
        let file = input::name(path);
        let fresh = head.notes.into_iter().filter(|note| self.noted.insert(note.clone()));
        self.notes.extend(fresh.map(|note| format!("{file}: {note}")));
        if let Some(column) = plan.time.filter(|_| self.time_column.as_ref().is_none_or(|(_, sorts)| !sorts)) {
            self.time_column = Some((plan.names[column].clone(), plan.sorts));
        }
        self.sequencer.switch(&plan.first_name(path, options), false);
        self.earlier_sequences = self.lengths.len();
        let lines = Lines::new(plan.sequence_per_line);
        self.origin.sources.push(Source { file, format: plan.format, first_row: self.rows, lines });
        Ok(plan)
    }

    pub fn push(&mut self, mut block: Block) -> Result<()> {
        block.fault.take().map_or(Ok(()), Err)?;
        self.columns.iter_mut().zip(&block.columns).try_for_each(|(cells, more)| cells.append(more))?;
        if !block.times.is_empty() {
            self.times.resize(self.rows, time::UNKNOWN);
            self.times.extend(&block.times);
        }
        self.sequencer.assign(&block, |stretch| {
            if stretch.step == 0 {
                self.lengths.push(0);
                self.origin.names.push(stretch.name);
            }
            self.spans_files |= stretch.sequence < self.earlier_sequences;
            self.lengths[stretch.sequence] += stretch.rows.len();
            match self.runs.last_mut() {
                Some((sequence, length)) if *sequence == stretch.sequence => *length += stretch.rows.len(),
                _ => self.runs.push((stretch.sequence, stretch.rows.len())),
            }
        });
        if let Some(source) = self.origin.sources.last_mut() {
            source.lines.append(&block.lines, self.rows);
        }
        self.records.append(&block.records);
        self.formulas += block.formulas;
        self.empty_rows += block.empty_rows;
        self.rows += block.rows;
        Ok(())
    }

    pub fn end_file(&self) -> Result<()> {
        let is_empty = self.origin.sources.last().is_none_or(|source| source.first_row == self.rows);
        if is_empty { Err(Fault::no_observations()) } else { Ok(()) }
    }

    pub fn finish(mut self, options: &ReadOptions) -> Result<Dataset, DataError> {
        let mut schema = self.schema.take().ok_or_else(|| DataError::Options("no data was given".into()))?;
        let ends = self.lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end));
        let sequences: Vec<Range<usize>> = ends.collect();
        self.gather(&sequences);
        self.order_by_time(&sequences)?;

        let (mut observed, mut labels, mut weights, mut classes) = (Vec::new(), None, None, None);
        for (field, cells) in schema.fields.iter().zip(std::mem::take(&mut self.columns)) {
            let column = self.origin.arrange(cells.into_column(&field.name));
            match (field.role, column.values()) {
                (Role::Observed, _) => observed.push(column),
                (Role::Labels, Values::Symbols(symbols)) => labels = Some(symbols.clone()),
                (_, Values::Symbols(symbols)) => {
                    let found = self.per_sequence(&column, &sequences, "a class", |row| symbols.get(row))?;
                    classes = Some(found.into_iter().map(String::from).collect());
                }
                (_, Values::Numbers(numbers)) => {
                    let weight = |row: usize| Some(numbers.values()[row]).filter(|&weight| weight >= 0.0);
                    weights = Some(self.per_sequence(&column, &sequences, "a weight of at least 0", weight)?);
                }
            }
        }
        let mut corpus = Corpus::new(observed, self.lengths.iter().copied())?;
        if let (None, Some(path)) = (&labels, &options.labels) {
            labels = Some(labels::read(Path::new(path), &corpus, &self.origin, schema.tokens)?);
        }
        if let Some(labels) = labels {
            corpus = corpus.with_labels(labels)?;
        }
        if let Some(weights) = weights {
            corpus = corpus.with_weights(weights)?;
        }
        if self.records.len() != self.rows {
            (schema.own_columns, schema.numbered) = (Vec::new(), true);
            let is_shown = options.keep_records && !options.verbatim;
            self.formulas = if is_shown { corpus.columns().iter().map(formulas).sum() } else { 0 };
        }
        self.note_counts();
        Ok(Dataset {
            corpus,
            groups: schema.groups.clone(),
            format: schema.format,
            tokens: schema.tokens,
            layout: schema.layout,
            classes,
            notes: self.notes,
            schema,
            origin: self.origin,
            records: self.records,
            verbatim: options.verbatim,
        })
    }

    /// Brings the rows of interleaved sequences together.
    fn gather(&mut self, sequences: &[Range<usize>]) {
        if self.runs.len() > sequences.len() {
            let mut next: Vec<usize> = sequences.iter().map(|rows| rows.start).collect();
            let mut order = vec![0; self.rows];
            let owners = self.runs.drain(..).flat_map(|(sequence, length)| std::iter::repeat_n(sequence, length));
            for (row, sequence) in owners.enumerate() {
                order[next[sequence]] = row;
                next[sequence] += 1;
            }
            self.origin.order = Some(order);
        }
    }

    /// Sorts by the time column, or checks that a column of dates runs forwards.
    fn order_by_time(&mut self, sequences: &[Range<usize>]) -> Result<(), DataError> {
        let Some((column, sorts)) = self.time_column.take() else { return Ok(()) };
        let mut times = std::mem::take(&mut self.times);
        times.resize(self.rows, time::UNKNOWN);
        if sorts {
            let order: Vec<usize> = (0..self.rows).map(|row| self.origin.row_as_read(row)).collect();
            let sorted = time::sort(&times, &order, sequences);
            let sorted = sorted.map_err(|cause| self.origin.locate_cell(0, &column).error(cause))?;
            if sorted != order {
                self.origin.order = Some(sorted);
            }
        } else if let Some(setback) = time::setback(&times, sequences, |row| self.origin.row_as_read(row)) {
            let location = self.origin.locate_cell(setback.row, &column);
            let remedy = format!("pass --time {column} to put the rows in order");
            if setback.is_the_rule {
                return Err(location.error(format!("the dates run backwards; {remedy}")));
            }
            self.notes.push(format!("{location}: the date goes back; {remedy}, or --sequence if a new series starts"));
        }
        Ok(())
    }

    /// The one value that a column has in each sequence.
    fn per_sequence<T: PartialEq>(
        &self,
        column: &Column,
        sequences: &[Range<usize>],
        what: &str,
        value: impl Fn(usize) -> Option<T>,
    ) -> Result<Vec<T>, DataError> {
        let refuse = |row, cause: String| self.origin.locate_cell(row, column.name()).error(cause);
        let of_sequence = |rows: &Range<usize>| {
            let first = value(rows.start).ok_or_else(|| refuse(rows.start, format!("the sequence needs {what}")))?;
            match rows.clone().find(|&row| value(row).as_ref() != Some(&first)) {
                Some(row) => Err(refuse(row, "the value changes within a sequence; is --sequence right?".into())),
                None => Ok(first),
            }
        };
        sequences.iter().map(of_sequence).collect()
    }

    fn note_counts(&mut self) {
        if self.spans_files {
            self.notes.push("rows with the same sequence id in different files are joined into one sequence".into());
        }
        self.sequencer.switch("", false);
        let counts = [
            ("sequences left out for having no observations", self.sequencer.empty),
            ("rows of empty cells read as missing observations (--blank-lines skip drops them)", self.empty_rows),
            ("cells given a leading ' so that spreadsheets do not run them (--verbatim keeps them)", self.formulas),
        ];
        self.notes
            .extend(counts.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}")));
    }
}

/// How many of a column's symbols a spreadsheet would run.
fn formulas(column: &Column) -> usize {
    let Values::Symbols(symbols) = column.values() else { return 0 };
    let counted = symbols.alphabet().iter().zip(symbols.counts().into_iter().skip(1));
    counted.filter(|(symbol, _)| records::is_formula(symbol)).map(|(_, count)| count).sum()
}
