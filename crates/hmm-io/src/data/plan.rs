//! How the rows of one file go into blocks, whatever the format.

use std::borrow::Cow;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::block::{Block, Cells, Lines};
use super::cell::{Decimal, Flaw, Missing, composed, is_missing, missing_hint};
use super::error::{Fault, Result, Retry, quoted};
use super::head::Head;
use super::schema::{Field, Role, Schema};
use super::time::{Form, LastDay, Moment, Notation, Patterns};
use super::{BlankLines, Kind, Layout, ReadOptions, StringKind, Typed, Voice, choose, records};

/// The cells of one row of a file. Those past its end are empty.
pub trait Row {
    fn width(&self) -> usize;

    fn text(&self, column: usize) -> Cow<'_, str>;

    /// The cell's value, if the file stores it as a number.
    fn number(&self, _column: usize) -> Option<f64> {
        None
    }

    /// The cell's time, if the file stores it as one or as a number.
    fn moment(&self, _column: usize) -> Option<Moment> {
        None
    }
}

impl<T: AsRef<str>> Row for [T] {
    fn width(&self) -> usize {
        self.len()
    }

    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.get(column).map_or("", AsRef::as_ref).into()
    }
}

/// One row of some typed columns.
struct TypedRow<'a>(&'a [Typed], usize);

impl Row for TypedRow<'_> {
    fn width(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.0[column].text(self.1)
    }

    #[inline]
    fn number(&self, column: usize) -> Option<f64> {
        self.0[column].number(self.1)
    }

    #[inline]
    fn moment(&self, column: usize) -> Option<Moment> {
        self.0[column].moment(self.1)
    }
}

/// Where a file has its times.
pub struct Clock {
    /// One column, or a date's and a time of day's.
    pub columns: Vec<usize>,
    /// Whether the options name them. If not, they only show whether the rows are in order.
    pub is_named: bool,
    patterns: Patterns,
}

impl Clock {
    fn new(head: &Head, columns: Vec<usize>, is_named: bool, options: &ReadOptions) -> Self {
        let example = columns.iter().filter_map(|&column| head.cells(column).next()).join(" ");
        let mut patterns = Patterns::new(options.time_format.as_deref().filter(|_| is_named), &example);
        if patterns.is_stated()
            && options.remembered.time_format
            && patterns.parse(&example, &mut LastDay::default()).is_none()
        {
            patterns = Patterns::new(None, &example);
        }
        Self { columns, is_named, patterns }
    }
}

/// The schema and the options, resolved against one file's head.
pub struct Plan {
    /// The file's column names.
    pub names: Vec<String>,
    named: bool,
    /// Each field with the column that it comes from.
    pub fields: Vec<(Field, usize)>,
    /// In a wide table, the columns that the first field comes from in turn.
    steps: Option<Vec<usize>>,
    pub sequence: Option<usize>,
    pub clock: Option<Clock>,
    pub sequence_per_line: bool,
    is_table: bool,
    /// Whether two fields come from one column.
    shares_columns: bool,
    decimal: Decimal,
    missing: Missing,
    /// The columns to keep for each row; empty to keep none.
    kept: Vec<Option<usize>>,
    verbatim: bool,
    voice: Voice,
}

impl Plan {
    pub fn new(head: &mut Head, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let wide = choose::layout(head, options) == Layout::Wide;
        let steps = wide.then(|| choose::wide_columns(head, options)).transpose()?;
        let columns = field_columns(head, schema, options, steps.as_deref())?;
        let fields: Vec<_> = schema.fields.iter().cloned().zip(columns.iter().copied()).collect();

        let numeric = fields.iter().filter(|(field, _)| field.kind != Kind::Symbols).map(|(_, column)| column);
        let numeric = numeric.chain(steps.iter().flatten().filter(|_| fields[0].0.kind != Kind::Symbols));
        let spelled = numeric.filter(|&&column| head.string_kind(column).is_some());
        let decimal = Decimal::new(options.decimal, spelled.flat_map(|&column| head.cells(column)));
        if decimal == Decimal::SeemsComma {
            head.notes.push("commas in numbers are read as decimal marks".into());
        }

        let mut used: HashSet<usize> = columns.into_iter().collect();
        let shares_columns = used.len() < fields.len();
        let sequence = if head.is_track() {
            Some(0)
        } else if wide {
            choose::row_names(head, options)?
        } else {
            choose::sequence_column(head, options, &used)?
        };
        used.extend(sequence);
        let mut clock = None;
        if !wide && !head.is_track() {
            let named = choose::time_columns(head, options)?;
            clock = match named[..] {
                [] => choose::date_column(head, &used).map(|column| Clock::new(head, vec![column], false, options)),
                _ => Some(Clock::new(head, named, true, options)),
            };
        }

        let kept = match &schema.own_columns {
            _ if wide => Vec::new(),
            own if *own == head.names => (0..own.len()).map(Some).collect(),
            own => own.iter().map(|name| head.has(name).then(|| head.find(name).ok()).flatten()).collect(),
        };
        Ok(Self {
            names: head.names.clone(),
            named: head.named,
            fields,
            steps,
            sequence,
            clock,
            sequence_per_line: head.sequence_per_line || wide,
            is_table: head.is_table(),
            shares_columns,
            decimal,
            missing: schema.missing.clone(),
            kept,
            verbatim: options.verbatim,
            voice: options.voice,
        })
    }

    pub fn block(&self) -> Block {
        let columns = self.fields.iter().map(|(field, _)| field.empty()).collect();
        Block { columns, lines: Lines::new(self.sequence_per_line), ..Block::default() }
    }

    /// The name of the sequence that the file starts with: the file's own, if the file is one sequence.
    pub fn first_name(&self, path: &Path, options: &ReadOptions) -> String {
        let is_divided = !self.is_table || self.is_wide() || self.sequence.is_some();
        let is_whole = !is_divided && options.blank_lines != Some(BlankLines::Separator);
        path.file_name().filter(|&name| is_whole && name != "-").unwrap_or_default().to_string_lossy().into()
    }

    pub fn is_wide(&self) -> bool {
        self.steps.is_some()
    }

    /// Whether the options name its time.
    pub fn is_timed(&self) -> bool {
        self.clock.as_ref().is_some_and(|clock| clock.is_named)
    }

    /// Whether a row of this table could be all empty and yet be an observation.
    pub fn observes_every_column(&self) -> bool {
        let observed = self.fields.iter().filter(|(field, _)| field.role == Role::Observed);
        !self.is_wide() && observed.count() == self.names.len()
    }

    /// For each column, whether its cells are ever looked at.
    pub fn used_columns(&self) -> Vec<bool> {
        let mut used = vec![false; self.names.len()];
        let fields = self.fields.iter().map(|(_, column)| column).chain(self.steps.iter().flatten());
        let times = self.clock.iter().flat_map(|clock| &clock.columns);
        let others = self.sequence.iter().chain(times).chain(self.kept.iter().flatten());
        fields.chain(others).for_each(|&column| used[column] = true);
        used
    }

    /// Adds a row of the file: one observation, or in a wide table one sequence.
    #[inline]
    pub fn push(&self, row: &(impl Row + ?Sized), line: usize, block: &mut Block) -> Result<()> {
        match &self.steps {
            None => self.push_observation(row, line, block),
            Some(steps) => self.push_sequence(row, steps, line, block),
        }
        .map_err(|fault| fault.on_line(line))
    }

    #[inline]
    fn push_observation(&self, row: &(impl Row + ?Sized), line: usize, block: &mut Block) -> Result<()> {
        if let Some(column) = self.sequence {
            self.push_id(row, column, block)?;
        }
        for (field, (cells, &(_, column))) in block.columns.iter_mut().zip(&self.fields).enumerate() {
            self.push_cell(row, column, field, cells)?;
        }
        if let Some(clock) = &self.clock {
            block.times.push(self.moment(row, clock, &mut block.last_day)?);
        }
        if !self.kept.is_empty() {
            self.push_record(row, block);
        }
        block.lines.mark(block.rows, line);
        block.rows += 1;
        Ok(())
    }

    fn push_sequence(&self, row: &(impl Row + ?Sized), steps: &[usize], line: usize, block: &mut Block) -> Result<()> {
        // Without a header, a row may be longer than any that the head showed.
        let is_open = !self.named && steps.last() == Some(&(self.names.len() - 1));
        let columns = steps.iter().copied().chain(self.names.len()..if is_open { row.width() } else { 0 });
        let is_empty = |&column: &usize| match (row.number(column), row.text(column)) {
            (Some(number), _) => number.is_nan(),
            (None, text) => text.is_empty() || is_missing(&text) && !self.fields[0].0.is_literal,
        };
        let length = columns.clone().count() - columns.clone().rev().take_while(is_empty).count();
        block.begin(&self.sequence.map_or("".into(), |column| row.text(column)));
        block.lines.mark(block.rows, line);
        for step in columns.take(length) {
            for (field, (cells, &(_, column))) in block.columns.iter_mut().zip(&self.fields).enumerate() {
                self.push_cell(row, if field == 0 { step } else { column }, field, cells)?;
            }
        }
        block.rows += length;
        Ok(())
    }

    /// Fills a block that has no cells yet with typed columns, as [`push`](Self::push) would with each of their rows.
    /// Only the columns in use need have the `rows`. The caller marks the lines, unless the table is wide.
    pub fn push_columns(
        &self,
        mut columns: Vec<Typed>,
        rows: usize,
        line_of: impl Fn(usize) -> usize,
        block: &mut Block,
    ) -> Result<()> {
        if self.is_wide() {
            return (0..rows).try_for_each(|row| self.push(&TypedRow(&columns, row), line_of(row), block));
        }
        let on_line = |(row, fault): (usize, Fault)| fault.on_line(line_of(row));
        if let Some(column) = self.sequence {
            let mut previous = None;
            for row in 0..rows {
                let key = columns[column].key(row);
                if key.is_none() || key != previous {
                    block.rows = row;
                    self.push_id(&TypedRow(&columns, row), column, block).map_err(|fault| on_line((row, fault)))?;
                }
                previous = key;
            }
        }
        block.rows = rows;
        if let Some(moments) = self.take_moments(&mut columns) {
            block.times = moments;
        } else if let Some(clock) = &self.clock {
            block.times.reserve(rows);
            for row in 0..rows {
                block.times.push(
                    self.moment(&TypedRow(&columns, row), clock, &mut block.last_day)
                        .map_err(|fault| on_line((row, fault)))?,
                );
            }
        }
        if !self.kept.is_empty() {
            (0..rows).for_each(|row| self.push_record(&TypedRow(&columns, row), block));
        }
        // The fields come last, since a column may give up its values to one.
        for (field, cells) in block.columns.iter_mut().enumerate() {
            self.push_column(&mut columns, field, cells).map_err(on_line)?;
        }
        Ok(())
    }

    /// The times, if one column has them as integers, or has them ready and nothing else needs it.
    fn take_moments(&self, columns: &mut [Typed]) -> Option<Vec<Moment>> {
        let clock = self.clock.as_ref()?;
        let [column] = clock.columns[..] else { return None };
        if let Typed::Integers(numbers) = &columns[column] {
            return (!clock.patterns.is_stated()).then(|| numbers.iter().copied().map(Moment::of_integer).collect());
        }
        let Typed::Times { moments, .. } = &mut columns[column] else { return None };
        let is_spare = self.kept.is_empty() && self.fields.iter().all(|&(_, other)| other != column);
        (is_spare && moments.iter().all(|moment| moment.is_known())).then(|| std::mem::take(moments))
    }

    /// A fault comes with its row.
    fn push_column(&self, columns: &mut [Typed], field: usize, cells: &mut Cells) -> Result<(), (usize, Fault)> {
        let (Field { role, kind, .. }, column) = self.fields[field];
        let is_plain = role == Role::Observed && self.missing.is_empty();
        let is_finite = |values: &[f64]| !values.iter().fold(false, |any, value| any | value.is_infinite());
        match (&mut columns[column], &mut *cells) {
            (Typed::Floats(values), Cells::Numbers(numbers, _)) if is_plain && is_finite(values) => {
                *numbers = if self.shares_columns { values.clone() } else { std::mem::take(values) };
            }
            (Typed::Integers(values), Cells::Numbers(numbers, _)) if is_plain => {
                numbers.extend(values.iter().map(|&value| value as f64));
            }
            (Typed::Strings { kind: StringKind::Strings | StringKind::Categories, .. }, _) if kind == Kind::Auto => {
                let fault = Fault::new("the column holds strings here, but not in an earlier file");
                return Err((0, fault.in_column(&self.names[column]).with_retry(Retry::AsSymbols(field))));
            }
            (typed, Cells::Symbols(dictionary, codes)) => {
                let mut known = HashMap::default();
                for row in 0..typed.rows() {
                    let mut look_up =
                        || Some(typed.text(row)).filter(|text| !text.is_empty()).map(|text| dictionary.code(&text));
                    let code = match typed.key(row) {
                        Some(key) => *known.entry(key).or_insert_with(look_up),
                        None => look_up(),
                    };
                    codes.push(code.unwrap_or(0));
                }
            }
            _ => {
                for row in 0..columns[column].rows() {
                    self.push_cell(&TypedRow(columns, row), column, field, cells).map_err(|fault| (row, fault))?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn push_id(&self, row: &(impl Row + ?Sized), column: usize, block: &mut Block) -> Result<()> {
        let id = row.text(column);
        if id.is_empty() {
            return Err(Fault::new("the row has no sequence id").in_column(&self.names[column]));
        }
        if block.names.last() != Some(&id) {
            block.resume(&composed(&id));
        }
        Ok(())
    }

    #[inline]
    fn push_record(&self, row: &(impl Row + ?Sized), block: &mut Block) {
        let cells = self.kept.iter().map(|column| column.map_or("".into(), |column| row.text(column)));
        block.records.push_with(|out| block.formulas += records::write_row(cells, self.verbatim, out));
    }

    /// Adds one cell to the cells of a field. A symbol is taken as it is spelled, and respelled once with its like.
    #[inline(always)]
    pub fn push_cell(&self, row: &(impl Row + ?Sized), column: usize, field: usize, cells: &mut Cells) -> Result<()> {
        match cells {
            Cells::Numbers(values, placeholders) => match self.number(row, column) {
                Ok(value) if self.missing.has_number(value) && self.is_observed(field) => values.push(f64::NAN),
                Ok(value) => values.push(value),
                Err(flaw) => {
                    *placeholders += usize::from(self.excuse(flaw, &row.text(column), column, field)?);
                    values.push(f64::NAN);
                }
            },
            Cells::Symbols(dictionary, codes) => codes.push(match row.text(column).as_ref() {
                "" => 0,
                text => dictionary.code(text),
            }),
        }
        Ok(())
    }

    fn is_observed(&self, field: usize) -> bool {
        self.fields[field].0.role == Role::Observed
    }

    #[inline(always)]
    fn number(&self, row: &(impl Row + ?Sized), column: usize) -> Result<f64, Flaw> {
        match row.number(column) {
            Some(value) if value.is_infinite() => Err(Flaw::Infinite),
            Some(value) => Ok(value),
            None => self.decimal.parse(&row.text(column)),
        }
    }

    /// Refuses a cell that is no number, unless it is missing. True if that is by custom, not by the user's word.
    #[cold]
    fn excuse(&self, flaw: Flaw, text: &str, column: usize, field: usize) -> Result<bool> {
        if self.missing.has(text) {
            return Ok(false);
        }
        if flaw == Flaw::Placeholder {
            return Ok(true);
        }
        let mut fault = flaw.fault(text, self.voice);
        if let Some(name) = self.names.get(column).filter(|_| self.named || self.names.len() > 1) {
            fault = fault.in_column(name);
        }
        Err(match flaw {
            Flaw::Text if self.fields[field].0.kind == Kind::Auto => fault.with_retry(Retry::AsSymbols(field)),
            Flaw::Text => fault.adding(&missing_hint(self.voice)),
            _ => fault,
        })
    }

    #[inline]
    fn moment(&self, row: &(impl Row + ?Sized), clock: &Clock, last: &mut LastDay) -> Result<Moment> {
        let joined = || clock.columns.iter().map(|&column| row.text(column)).join(" ");
        let moment = match clock.columns[..] {
            [column] => self.moment_in(row, column, &clock.patterns, last),
            _ if clock.patterns.is_stated() => clock.patterns.parse(&joined(), last),
            [date, time] => {
                let date =
                    self.moment_in(row, date, &clock.patterns, last).and_then(|date| date.as_date(Notation::Digits));
                let time = self.moment_in(row, time, &clock.patterns, last).filter(|time| time.form() == Form::Cyclic);
                date.filter(|date| date.form() != Form::Cyclic).zip(time).map(|(date, time)| date.plus(time))
            }
            _ => None,
        };
        match moment.filter(|moment| moment.is_known()) {
            None if clock.is_named => Err(self.refuse_time(joined().trim(), clock)),
            moment => Ok(moment.unwrap_or(Moment::UNKNOWN)),
        }
    }

    #[inline]
    fn moment_in(
        &self,
        row: &(impl Row + ?Sized),
        column: usize,
        patterns: &Patterns,
        last: &mut LastDay,
    ) -> Option<Moment> {
        if let Some(moment) = row.moment(column).filter(|time| time.form() != Form::Number || !patterns.is_stated()) {
            return Some(moment);
        }
        let text = row.text(column);
        if patterns.is_stated() {
            return patterns.parse(&text, last);
        }
        let number = || self.decimal.parse(&text).ok().and_then(Moment::of_float);
        if patterns.expects_dates() {
            return patterns.parse(&text, last).or_else(number);
        }
        text.parse().ok().map(Moment::of_integer).or_else(number).or_else(|| patterns.parse(&text, last))
    }

    #[cold]
    fn refuse_time(&self, text: &str, clock: &Clock) -> Fault {
        let option = self.voice.option("time-format");
        let cause = if is_missing(text) {
            "the time is missing".into()
        } else if clock.patterns.is_stated() {
            format!("{} does not fit the pattern of {option}", quoted(text))
        } else {
            format!("{} is not a number or a date such as 2024-01-31; {option} gives another pattern", quoted(text))
        };
        Fault::new(cause).in_column(&clock.columns.iter().map(|&column| &self.names[column]).join(","))
    }
}

/// The column that each of the schema's fields comes from in this file.
fn field_columns(
    head: &mut Head,
    schema: &Schema,
    options: &ReadOptions,
    steps: Option<&[usize]>,
) -> Result<Vec<usize>> {
    let observed: Vec<String> = schema.observed().map(String::from).collect();
    let mut columns = match steps {
        None => choose::locate(head, options, &observed)?,
        Some(&[first, ..]) if observed.len() == 1 => vec![first],
        Some(_) => return Err(Fault::new(format_args!("choose the steps with --columns; {}", head.inventory()))),
    };
    for field in &schema.fields[observed.len()..] {
        if field.role == Role::Labels && !head.named && !head.has(&field.name) {
            return Err(Fault::new(format_args!("{} is no column or file; {}", quoted(&field.name), head.inventory())));
        }
        columns.push(head.find(&field.name)?);
    }
    Ok(columns)
}
