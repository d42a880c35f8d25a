//! Joins blocks into a dataset.

use std::collections::BTreeSet;
use std::path::Path;

use hmm_core::{Column, Corpus, Store, Symbols, Values};

use super::block::{Block, Lines};
use super::columns::Growing;
use super::dataset::Dataset;
use super::error::{Fault, Result};
use super::grouping::{Grouped, Grouper};
use super::head::Head;
use super::origin::{Origin, Source};
use super::plan::Plan;
use super::rearrange::{Order, Rows};
use super::schema::{Role, Schema};
use super::texts::Texts;
use super::time::{self, Moment};
use super::{DataError, ReadOptions, input, labels, records};

/// Takes the blocks of each file in order.
#[derive(Default)]
pub struct Assembler<'a> {
    symbolic: &'a [usize],
    schema: Option<Schema>,
    rows: usize,
    columns: Vec<Growing>,
    times: Store<Moment>,
    /// The column of those times, and whether it is to order the rows.
    time_column: Option<(String, bool)>,
    grouper: Grouper,
    /// The current file's last mark.
    lines: Lines,
    origin: Origin,
    records: Texts,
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
                self.columns = schema.fields.iter().map(|field| Growing::like(&field.empty())).collect();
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
        self.grouper.sequencer.switch(&plan.first_name(path, options), false);
        let lines_hold_sequences = plan.sequence_per_line;
        self.lines = Lines::new(lines_hold_sequences);
        self.origin.sources.push(Source { file, format: plan.format, first_row: self.rows, lines_hold_sequences });
        Ok(plan)
    }

    pub fn push(&mut self, mut block: Block) -> Result<()> {
        block.fault.take().map_or(Ok(()), Err)?;
        self.columns.iter_mut().zip(&block.columns).try_for_each(|(cells, more)| cells.append(more))?;
        if !block.times.is_empty() {
            self.pad_times()?;
            self.times.append(&block.times)?;
        }
        self.grouper.push(&block)?;
        let known = self.lines.marks.len();
        block.lines.marks.iter().for_each(|&[row, line]| self.lines.mark(self.rows + row, line));
        self.origin.marks.append(&self.lines.marks[known..])?;
        self.lines.marks.drain(..self.lines.marks.len().saturating_sub(1));
        self.records.append(&block.records)?;
        self.formulas += block.formulas;
        self.empty_rows += block.empty_rows;
        self.rows += block.rows;
        Ok(())
    }

    /// Rows from files without times have unknown ones.
    fn pad_times(&mut self) -> hmm_core::Result<()> {
        self.times.extend(std::iter::repeat_n(time::UNKNOWN, self.rows - self.times.len()))
    }

    pub fn end_file(&self) -> Result<()> {
        let is_empty = self.origin.sources.last().is_none_or(|source| source.first_row == self.rows);
        if is_empty { Err(Fault::no_observations()) } else { Ok(()) }
    }

    pub fn finish(mut self, options: &ReadOptions) -> Result<Dataset, DataError> {
        let mut schema = self.schema.take().ok_or_else(|| DataError::Options("no data was given".into()))?;
        self.grouper.sequencer.switch("", false);
        let empty_sequences = self.grouper.sequencer.empty;
        let Grouped { names, lengths, order, spans_files } =
            std::mem::take(&mut self.grouper).finish(|row| self.origin.file_of(row))?;
        (self.origin.names, self.origin.order) = (names, order);
        self.order_by_time(&lengths)?;

        let (mut observed, mut labels, mut weights, mut classes) = (Vec::new(), None, None, None);
        for (field, cells) in schema.fields.iter().zip(std::mem::take(&mut self.columns)) {
            let column = cells.into_column(&field.name, &self.origin.order)?;
            match (field.role, column.values()) {
                (Role::Observed, _) => observed.push(column),
                (Role::Labels, Values::Symbols(symbols)) => labels = Some(symbols.clone()),
                (_, Values::Symbols(symbols)) => {
                    let indices = self.per_sequence(&column, &lengths, "a class")?;
                    let codes = indices.iter().map(|index| index as u32 + 1);
                    classes = Some(Symbols::collect(symbols.alphabet().clone(), codes)?);
                }
                (_, Values::Numbers(_)) => {
                    weights = Some(self.per_sequence(&column, &lengths, "a weight of at least 0")?)
                }
            }
        }
        let mut corpus = Corpus::new(observed, lengths.iter())?;
        if let (None, Some(path)) = (&labels, &options.labels) {
            labels = Some(labels::read(Path::new(path), &corpus, &self.origin, schema.tokens)?);
        }
        if let Some(labels) = labels {
            corpus = corpus.with_labels(labels)?;
        }
        if let Some(weights) = weights {
            corpus = corpus.with_stored_weights(weights)?;
        }
        if self.records.rows() != self.rows {
            self.records = Texts::default();
            (schema.own_columns, schema.numbered) = (Vec::new(), true);
            let is_shown = options.keep_records && !options.verbatim;
            self.formulas = if is_shown { corpus.columns().iter().map(formulas).sum() } else { 0 };
        }
        self.note_counts(spans_files, empty_sequences);
        Ok(Dataset {
            corpus,
            groups: schema.groups.clone(),
            format: schema.format,
            tokens: schema.tokens,
            layout: schema.layout,
            classes,
            notes: self.notes,
            schema,
            records: self.origin.order.arrange(self.records)?,
            origin: self.origin,
            verbatim: options.verbatim,
        })
    }

    /// Sorts by the time column, or checks that a column of dates runs forwards.
    fn order_by_time(&mut self, lengths: &Store<usize>) -> Result<(), DataError> {
        let Some((column, sorts)) = self.time_column.take() else { return Ok(()) };
        self.pad_times()?;
        let times = self.origin.order.arrange(std::mem::take(&mut self.times))?;
        if sorts {
            let refuse =
                |cause| self.origin.locate_cell(0, &column).error(format!("{cause}; write them as 2024-01-31"));
            let sort = |reading| time::sort(&times, reading, self.origin.order.rows_as_read(), lengths);
            let mut sorted = time::readings(&times).into_iter().map(sort);
            let first = sorted.next().ok_or_else(|| refuse("some dates have the day first and some the month"))??;
            if sorted.next().transpose()?.is_some_and(|second| second != first) {
                return Err(refuse("the dates' order depends on whether the day or the month is first"));
            }
            self.origin.order = Order::new(first);
        } else if let Some(setback) = time::setback(&times, lengths) {
            let location = self.origin.locate_cell(setback.row, &column);
            let remedy = format!("pass --time {column} to put the rows in order");
            if setback.is_the_rule {
                return Err(location.error(format!("the dates run backwards; {remedy}")));
            }
            self.notes.push(format!("{location}: the date goes back; {remedy}, or --sequence if a new series starts"));
        }
        Ok(())
    }

    /// The one number of at least 0, or index of a symbol, that a column has in each sequence.
    fn per_sequence(&self, column: &Column, lengths: &Store<usize>, what: &str) -> Result<Store<f64>, DataError> {
        let refuse = |row, cause: String| Err(self.origin.locate_cell(row, column.name()).error(cause));
        let (mut values, mut found) = (column.as_numbers().enumerate(), Store::default());
        for length in lengths.iter() {
            let (row, first) = values.next().unwrap_or_default();
            if first.is_nan() || first < 0.0 {
                return refuse(row, format!("the sequence needs {what}"));
            }
            if let Some((row, _)) = values.by_ref().take(length - 1).find(|&(_, value)| value != first) {
                return refuse(row, "the value changes within a sequence; is --sequence right?".into());
            }
            found.push(first)?;
        }
        Ok(found)
    }

    fn note_counts(&mut self, spans_files: bool, empty_sequences: usize) {
        if spans_files {
            self.notes.push("rows with the same sequence id in different files are joined into one sequence".into());
        }
        let counts = [
            ("sequences left out for having no observations", empty_sequences),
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
