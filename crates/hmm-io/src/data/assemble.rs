//! Joins blocks into a dataset.

use std::collections::BTreeSet;
use std::mem::take;
use std::path::Path;

use hmm_core::{Column, Corpus, Store, Symbols, Values};

use super::block::{Block, Lines};
use super::cell::missing_hint;
use super::columns::Growing;
use super::dataset::{Dataset, SourceColumns};
use super::error::{Fault, Result, Retry, listed};
use super::genome::{self, CHROMHMM_BIN, Genome, Interval, Track};
use super::grouping::{Grouped, Grouper};
use super::head::Head;
use super::obeyed::Unused;
use super::origin::{Origin, Source};
use super::plan::Plan;
use super::rearrange::{Order, Rows};
use super::schema::{Prefix, Role, Schema};
use super::steps::Steps;
use super::texts::Texts;
use super::time::Moment;
use super::timeline::{Timed, Timeline};
use super::{DataError, Gaps, Grid, ReadOptions, Spacing, input, labels, records, review, ties};

/// Has `feed` give an assembler all the input. If the input `can_repeat`, some faults get another attempt.
pub fn read(
    options: &ReadOptions,
    can_repeat: bool,
    feed: impl Fn(&mut Assembler, &ReadOptions) -> Result<()>,
) -> Result<Dataset, DataError> {
    options.check()?;
    let attempt = |symbolic: &[usize], notes: &[String], options: &ReadOptions| {
        let mut assembler = Assembler { symbolic, notes: notes.to_vec(), ..Assembler::default() };
        feed(&mut assembler, options)?;
        assembler.finish(options)
    };
    // `Kind::Auto` goes by the first rows. Text further down means starting again, with that column as symbols.
    let mut symbolic = Vec::new();
    let mut notes = Vec::new();
    loop {
        let fault = match attempt(&symbolic, &notes, options) {
            Ok(dataset) => return Ok(dataset),
            Err(fault) => fault,
        };
        match fault.retry() {
            Some(Retry::AsSymbols(field)) if can_repeat => {
                symbolic.push(field);
                notes.push(format!("{fault}, so the column is read as symbols"));
            }
            Some(Retry::ExplainTies) => {
                let in_full = ReadOptions { keep_records: true, gaps: Some(Gaps::Ignore), ..options.clone() };
                let dataset = can_repeat.then(|| attempt(&symbolic, &[], &in_full).ok()).flatten();
                return Err(fault.adding(&ties::explain(dataset.as_ref(), options)).into());
            }
            Some(Retry::AsSymbols(_)) => {
                let remedy = options.voice.setting("family", "categorical");
                return Err(fault
                    .adding(&format!("{}, and for symbols pass {remedy}", missing_hint(options.voice)))
                    .into());
            }
            _ => return Err(fault.into()),
        }
    }
}

/// Takes the blocks of each file in order.
#[derive(Default)]
pub struct Assembler<'a> {
    /// The fields of [`Kind::Auto`](super::Kind::Auto) that are known to hold text.
    symbolic: &'a [usize],
    schema: Option<Schema>,
    source_columns: SourceColumns,
    unused: Option<Unused>,
    rows: usize,
    columns: Vec<Growing>,
    times: Store<Moment>,
    intervals: Store<Interval>,
    grouper: Grouper,
    /// The current file's last mark.
    lines: Lines,
    origin: Origin,
    records: Texts,
    formulas: usize,
    empty_rows: usize,
    /// The grid, if it is known without the rows' times.
    pub grid: Option<Grid>,
    pub notes: Vec<String>,
    /// Notes on single files, each of which is given for the first file only.
    noted: BTreeSet<String>,
    warnings: Vec<String>,
}

impl Assembler<'_> {
    /// Starts a file, or a frame if there is no path, and says how to read it.
    pub fn begin(&mut self, path: Option<&Path>, head: &mut Head, options: &ReadOptions) -> Result<Plan> {
        let schema = match &self.schema {
            Some(schema) => schema,
            None => {
                let schema = Schema::new(head, options, self.symbolic)?;
                self.columns = schema.fields.iter().map(|field| field.empty().into()).collect();
                self.schema.insert(schema)
            }
        };
        if head.is_track() != (schema.prefix == Prefix::Bases) {
            return Err(Fault::new("genome tracks cannot be read together with other kinds of file"));
        }
        let plan = Plan::new(head, schema, options)?;
        self.unused = Some(Unused::of(head, &plan, options).and(self.unused.take()));
        self.source_columns.add(&plan);

        let file = path.map(input::name).unwrap_or_default();
        let lead = if file.is_empty() { String::new() } else { format!("{file}: ") };
        let fresh = take(&mut head.notes).into_iter().filter(|note| self.noted.insert(note.clone()));
        self.notes.extend(fresh.map(|note| format!("{lead}{note}")));
        let first_name = path.map(|path| plan.first_name(path, options)).unwrap_or_default();
        self.grouper.sequencer.switch(&first_name, false);
        if head.is_track() {
            // A chromosome in another file is that of another sample.
            self.grouper.start_afresh()?;
        }
        self.lines = Lines::new(plan.sequence_per_line);
        self.origin.sources.push(Source::new(file, head, self.rows, plan.sequence_per_line));
        Ok(plan)
    }

    pub fn push(&mut self, mut block: Block) -> Result<()> {
        block.fault.take().map_or(Ok(()), Err)?;
        self.columns.iter_mut().zip(&block.columns).try_for_each(|(cells, more)| cells.append(more))?;
        if !block.times.is_empty() {
            self.pad_times(self.rows)?;
            self.times.append(&block.times)?;
        }
        self.intervals.append(&block.intervals)?;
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

    /// [`push`](Self::push) for the only block, whose cells then need no copying.
    /// Its starts count the rows as they are once put in `order`.
    pub fn push_whole(&mut self, mut block: Block, order: Order) -> Result<()> {
        self.origin.order = order;
        self.columns = take(&mut block.columns).into_iter().map(Growing::from).collect();
        self.times = take(&mut block.times).into();
        self.push(block)
    }

    /// Rows from files without times have unknown ones.
    fn pad_times(&mut self, rows: usize) -> hmm_core::Result<()> {
        self.times.extend(std::iter::repeat_n(Moment::UNKNOWN, rows - self.times.len()))
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    fn finish(mut self, options: &ReadOptions) -> Result<Dataset> {
        let mut schema = self.schema.take().ok_or_else(|| DataError::Options("no data was given".into()))?;
        self.unused.iter().try_for_each(|unused| unused.refuse(&schema.description, options))?;
        self.grouper.sequencer.switch("", false);
        let empty_sequences = self.grouper.sequencer.empty;
        let Grouped { names, lengths, order, spans_files } =
            take(&mut self.grouper).finish(|row| self.origin.file_of(row))?;
        self.origin.names = names;
        self.origin.order = take(&mut self.origin.order).then(order)?;

        let mut timed = self.order_rows(&lengths, options)?;
        let (mut corpus, mut classes) = self.corpus(&schema, &lengths, options)?;
        let mut genome = None;
        if schema.prefix == Prefix::Bases {
            let track = Track { intervals: &self.intervals, lengths: &lengths, origin: &self.origin, options };
            let (steps, bases) = track.bins(&corpus, &mut self.notes)?;
            timed.steps = Some(steps);
            genome = Some(bases);
        } else if self.origin.sources.iter().all(|source| source.chromosome.is_some()) {
            genome = Some(Genome { bin: options.bin_size.unwrap_or(CHROMHMM_BIN), extents: Store::default() });
        }
        if let Some(steps) = timed.steps {
            corpus = steps.spread(&corpus)?;
            classes = classes
                .map(|all| Symbols::collect(all.alphabet().clone(), steps.for_parts(all.codes().iter())))
                .transpose()?;
            self.adopt(steps)?;
        }

        if self.records.rows() != self.rows {
            self.records = Texts::default();
            schema.own_columns = Vec::new();
            if schema.prefix == Prefix::None {
                schema.prefix = Prefix::Step;
            }
            let is_shown = options.keep_records && !options.verbatim;
            self.formulas = if is_shown { corpus.columns().iter().map(formulas).sum() } else { 0 };
        }
        self.note_counts(spans_files, empty_sequences);
        Ok(Dataset {
            corpus,
            groups: take(&mut schema.groups),
            format: schema.format,
            tokens: schema.tokens,
            layout: schema.layout,
            columns: self.source_columns,
            classes,
            grid: timed.grid.or(self.grid),
            survey: timed.survey,
            notes: self.notes,
            warnings: self.warnings,
            schema,
            genome,
            records: self.origin.order.arrange(self.records)?,
            origin: self.origin,
            verbatim: options.verbatim,
        })
    }

    /// Sorts each sequence by its intervals or its times, or checks that a column of dates runs forwards.
    fn order_rows(&mut self, lengths: &Store<usize>, options: &ReadOptions) -> Result<Timed> {
        let mut timed = Timed::default();
        if !self.intervals.is_empty() {
            let intervals = self.origin.order.arrange(take(&mut self.intervals))?;
            timed.order = genome::order(&intervals, lengths)?;
            self.intervals = timed.order.arrange(intervals)?;
        } else if !self.times.is_empty() {
            self.pad_times(self.rows)?;
            let times = self.origin.order.arrange(take(&mut self.times))?;
            let SourceColumns { time, dates, .. } = &self.source_columns;
            let column = if time.is_empty() { dates.clone().unwrap_or_default() } else { time.join(",") };
            let timeline = Timeline { column: &column, lengths, origin: &self.origin, options };
            timed = if time.is_empty() { timeline.watch(times)? } else { timeline.follow(times)? };
        }
        self.origin.order = take(&mut self.origin.order).then(take(&mut timed.order))?;
        self.notes.append(&mut timed.notes);
        self.warnings.append(&mut timed.warnings);
        Ok(timed)
    }

    /// The corpus with a row for each row read, and each sequence's class.
    fn corpus(
        &mut self,
        schema: &Schema,
        lengths: &Store<usize>,
        options: &ReadOptions,
    ) -> Result<(Corpus, Option<Symbols>)> {
        let mut observed = Vec::new();
        let mut labels = None;
        let mut weights = None;
        let mut classes = None;
        let mut with_placeholders = Vec::new();
        for (index, (field, cells)) in schema.fields.iter().zip(take(&mut self.columns)).enumerate() {
            let (column, placeholders) = cells.into_column(field, &schema.missing, &self.origin.order)?;
            review::check(&column, field, index, placeholders, &self.origin, options.voice)?;
            if placeholders > 0 {
                with_placeholders.push(format!("{placeholders} in {}", field.name));
            }
            match (field.role, column.values()) {
                (Role::Observed, _) => observed.push(column),
                (Role::Labels, Values::Symbols(symbols)) => labels = Some(symbols.clone()),
                (_, Values::Symbols(symbols)) => {
                    let indices = self.per_sequence(&column, lengths, "a class", options)?;
                    let codes = indices.iter().map(|index| index as u32 + 1);
                    classes = Some(Symbols::collect(symbols.alphabet().clone(), codes)?);
                }
                (_, Values::Numbers(_)) => {
                    weights = Some(self.per_sequence(&column, lengths, "a weight of at least 0", options)?);
                }
            }
        }
        if !with_placeholders.is_empty() {
            self.notes
                .push(format!("cells such as ., - or null that are read as missing: {}", listed(with_placeholders)));
        }
        if matches!(options.spacing, Spacing::Inferred | Spacing::Surveyed) {
            self.warnings.extend(observed.iter().filter_map(|column| review::sentinel(column, options.voice)));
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
        Ok((corpus, classes))
    }

    /// The one number of at least 0, or index of a symbol, that a column has in each sequence.
    fn per_sequence(
        &self,
        column: &Column,
        lengths: &Store<usize>,
        what: &str,
        options: &ReadOptions,
    ) -> Result<Store<f64>> {
        let refuse = |row, cause: String| Err(self.origin.locate_cell(row, column.name()).fault(cause));
        let mut values = column.as_numbers().enumerate();
        let mut found = Store::default();
        for length in lengths.iter() {
            let (row, first) = values.next().unwrap_or_default();
            if first.is_nan() || first < 0.0 {
                return refuse(row, format!("the sequence needs {what}"));
            }
            if let Some((row, _)) = values.by_ref().take(length - 1).find(|&(_, value)| value != first) {
                let sequence = options.voice.option("sequence");
                return refuse(row, format!("the value changes within a sequence; is {sequence} right?"));
            }
            found.push(first)?;
        }
        Ok(found)
    }

    /// Makes the origin that of the steps. The parts of a split sequence keep its name.
    fn adopt(&mut self, steps: Steps) -> hmm_core::Result<()> {
        let whole = take(&mut self.origin.names);
        for sequence in steps.for_parts(0..) {
            self.origin.names.push(whole.get(sequence).as_bytes())?;
        }
        self.origin.steps = Some(steps.steps);
        Ok(())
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
