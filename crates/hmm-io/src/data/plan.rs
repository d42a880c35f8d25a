//! How the rows of one file go into blocks, whatever the format.

use std::borrow::Cow;
use std::path::Path;

use super::block::{Block, Cells, Lines};
use super::cell::{Decimal, Flaw, is_missing, without_zero_fraction};
use super::error::{Fault, Result, quoted};
use super::head::Head;
use super::schema::{self, Field, Role, SAMPLED, Schema};
use super::{BlankLines, Format, Kind, Layout, ReadOptions, records, time};

/// The cells of one row of a file. Those past its end are empty.
pub trait Row {
    fn width(&self) -> usize;

    fn text(&self, column: usize) -> Cow<'_, str>;

    /// The cell's value, if the file stores it as a number.
    fn number(&self, _column: usize) -> Option<f64> {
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

/// The schema and the options, resolved against one file's head.
pub struct Plan {
    pub format: Format,
    /// The file's column names.
    pub names: Vec<String>,
    named: bool,
    /// Each field with the column that it comes from.
    fields: Vec<(Field, usize)>,
    /// In a wide table, the columns that the first field comes from in turn.
    steps: Option<Vec<usize>>,
    pub sequence: Option<usize>,
    /// The column given by `--time`, or else a column of dates whose direction is to be checked.
    pub time: Option<usize>,
    pub sorts: bool,
    pub sequence_per_line: bool,
    /// Whether `NA` and `3.0` are symbols as they stand.
    literal: bool,
    decimal: Decimal,
    /// The columns to keep for each row; empty to keep none.
    kept: Vec<Option<usize>>,
    verbatim: bool,
}

impl Plan {
    pub fn new(head: &mut Head, schema: &Schema, options: &ReadOptions) -> Result<Self> {
        let wide = schema::layout(head, options) == Layout::Wide;
        let steps = wide.then(|| schema::wide_columns(head, options)).transpose()?;
        let observed: Vec<String> = schema.observed().map(String::from).collect();
        let mut columns = match steps.as_deref() {
            None => schema::locate(head, options, &observed)?,
            Some(&[first, ..]) if observed.len() == 1 => vec![first],
            Some(_) => return Err(Fault::new(format_args!("choose the steps with --columns; {}", head.inventory()))),
        };
        for field in &schema.fields[observed.len()..] {
            let hint =
                |_| Fault::new(format_args!("{} is no column or file; {}", quoted(&field.name), head.inventory()));
            let column = head.find(&field.name);
            columns.push(if field.role == Role::Labels && !head.named { column.map_err(hint) } else { column }?);
        }
        let fields: Vec<_> = schema.fields.iter().cloned().zip(columns.iter().copied()).collect();

        let numeric = fields.iter().filter(|(field, _)| field.kind != Kind::Symbols).map(|(_, column)| column);
        let numeric = numeric.chain(steps.iter().flatten().filter(|_| fields[0].0.kind != Kind::Symbols));
        let decimal = Decimal::new(options.decimal, numeric.flat_map(|&column| head.cells(column)));
        if decimal == Decimal::SeemsComma {
            head.notes.push("commas in numbers are read as decimal marks".into());
        }

        let sequence = if wide { row_names(head, options)? } else { sequence_column(head, options, &columns)? };
        let sorted_by = if wide {
            None
        } else {
            optional(head, options.remembered.time, options.time.as_deref(), "rows stay in order")?
        };
        let is_clock = |&column: &usize| !columns.contains(&column) && Some(column) != sequence && head.is_date(column);
        let dates = || (0..head.names.len()).filter(|_| head.is_table() && !wide).find(is_clock);
        let time = sorted_by.or_else(dates);

        let kept = match &schema.own_columns {
            _ if !options.keep_records || wide => Vec::new(),
            own if *own == head.names => (0..own.len()).map(Some).collect(),
            own => own.iter().map(|name| head.find(name).ok()).collect(),
        };
        Ok(Self {
            format: head.format,
            names: head.names.clone(),
            named: head.named,
            fields,
            steps,
            sequence,
            time,
            sorts: sorted_by.is_some(),
            sequence_per_line: head.sequence_per_line || wide,
            literal: !head.is_table(),
            decimal,
            kept,
            verbatim: options.verbatim,
        })
    }

    pub fn block(&self) -> Block {
        let columns = self.fields.iter().map(|(field, _)| field.empty()).collect();
        Block { columns, lines: Lines::new(self.sequence_per_line), ..Block::default() }
    }

    /// The name of the sequence that the file starts with: the file's own, if the file is one sequence.
    pub fn first_name(&self, path: &Path, options: &ReadOptions) -> String {
        let is_divided = self.literal || self.is_wide() || self.sequence.is_some();
        let is_whole = !is_divided && options.blank_lines != Some(BlankLines::Separator);
        path.file_name().filter(|&name| is_whole && name != "-").unwrap_or_default().to_string_lossy().into()
    }

    pub fn is_wide(&self) -> bool {
        self.steps.is_some()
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
        let others = [&self.sequence, &self.time].into_iter().chain(&self.kept).flatten();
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
            match row.text(column).as_ref() {
                "" => return Err(Fault::new("the row has no sequence id").in_column(&self.names[column])),
                name => block.resume(name),
            }
        }
        for (field, (cells, &(_, column))) in block.columns.iter_mut().zip(&self.fields).enumerate() {
            self.push_cell(row, column, field, cells)?;
        }
        if let Some(column) = self.time {
            block.times.push(self.moment(row, column)?);
        }
        if !self.kept.is_empty() {
            let cells = self.kept.iter().map(|column| column.map_or("".into(), |column| row.text(column)));
            block.records.push_with(|out| block.formulas += records::write_row(cells, self.verbatim, out));
        }
        block.lines.mark(block.rows, line);
        block.rows += 1;
        Ok(())
    }

    fn push_sequence(&self, row: &(impl Row + ?Sized), steps: &[usize], line: usize, block: &mut Block) -> Result<()> {
        // Without a header, a row may be longer than any that the head showed.
        let is_open = !self.named && steps.last() == Some(&(self.names.len() - 1));
        let columns = steps.iter().copied().chain(self.names.len()..if is_open { row.width() } else { 0 });
        let is_empty = |&column: &usize| row.number(column).map_or_else(|| is_missing(&row.text(column)), f64::is_nan);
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

    /// Adds one cell to the cells of a field.
    #[inline(always)]
    pub fn push_cell(&self, row: &(impl Row + ?Sized), column: usize, field: usize, cells: &mut Cells) -> Result<()> {
        match cells {
            Cells::Numbers(values) => match self.number(row, column) {
                Ok(value) => values.push(value),
                Err(flaw) => return Err(self.refuse(flaw, &row.text(column), column, field)),
            },
            Cells::Symbols(dictionary, codes) => codes.push(match row.text(column).as_ref() {
                "" => 0,
                "_" if self.fields[field].0.role == Role::Labels => 0,
                text if self.literal => dictionary.code(text),
                text if is_missing(text) => 0,
                text => dictionary.code(without_zero_fraction(text)),
            }),
        }
        Ok(())
    }

    #[inline(always)]
    fn number(&self, row: &(impl Row + ?Sized), column: usize) -> Result<f64, Flaw> {
        match row.number(column) {
            Some(value) if value.is_infinite() => Err(Flaw::Infinite),
            Some(value) => Ok(value),
            None => self.decimal.parse(&row.text(column)),
        }
    }

    #[cold]
    fn refuse(&self, flaw: Flaw, text: &str, column: usize, field: usize) -> Fault {
        let mut fault = flaw.fault(text);
        if let Some(name) = self.names.get(column).filter(|_| self.named || self.names.len() > 1) {
            fault = fault.in_column(name);
        }
        if flaw == Flaw::Text && self.fields[field].0.kind == Kind::Auto {
            fault.cured_by_symbols(field)
        } else {
            fault
        }
    }

    fn moment(&self, row: &(impl Row + ?Sized), column: usize) -> Result<time::Moment> {
        let number = || self.number(row, column).ok().filter(|value| !value.is_nan()).map(|value| [value; 2]);
        let date = if row.number(column).is_some() { None } else { time::parse(&row.text(column)) };
        match date.or_else(number) {
            None if self.sorts => {
                let cause = format!("{} is not a number or a date such as 2024-01-31", quoted(&row.text(column)));
                Err(Fault::new(cause).in_column(&self.names[column]))
            }
            moment => Ok(moment.unwrap_or(time::UNKNOWN)),
        }
    }
}

/// Finds a column that a file must have if a flag names it, and may lack if the model does.
fn optional(head: &mut Head, remembered: bool, name: Option<&str>, otherwise: &str) -> Result<Option<usize>> {
    match name {
        Some(name) if remembered && !head.has(name) => {
            if head.is_table() {
                head.notes.push(format!("there is no column {name}, so {otherwise}"));
            }
            Ok(None)
        }
        name => name.map(|name| head.find(name)).transpose(),
    }
}

fn row_names(head: &mut Head, options: &ReadOptions) -> Result<Option<usize>> {
    let stated =
        optional(head, options.remembered.sequence, options.sequence.as_deref(), "it does not name the sequences")?;
    Ok(stated.or_else(|| schema::row_names(head)))
}

fn sequence_column(head: &mut Head, options: &ReadOptions, used: &[usize]) -> Result<Option<usize>> {
    if let Some(name) = &options.sequence {
        if options.remembered.sequence && !head.has(name) && head.has(SAMPLED) {
            head.notes.push(format!("there is no column {name}, so column {SAMPLED} tells the sequences apart"));
            return head.find(SAMPLED).map(Some);
        }
        return optional(head, options.remembered.sequence, Some(name), "the file is one sequence");
    }
    if schema::is_sampled(head) && !used.contains(&0) {
        head.notes.push(format!("column {SAMPLED} tells the sequences apart"));
        return Ok(Some(0));
    }
    let repeats = |column| head.cells(column).zip(head.cells(column).skip(1)).any(|(a, b)| a == b);
    let is_unused_id = |&column: &usize| head.is_table() && head.is_id(column) && !used.contains(&column);
    if let Some(column) = (0..head.names.len()).filter(is_unused_id).find(|&column| repeats(column)) {
        let name = &head.names[column];
        head.notes.push(format!("the file is read as one sequence; --sequence {name} would split it by that column"));
    }
    Ok(None)
}
