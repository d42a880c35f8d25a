//! How the rows of one file go into blocks, whatever the format.

mod clock;
mod columns;
mod rows;

use std::path::Path;

use foldhash::HashSet;

pub use self::clock::Clock;
pub use self::rows::Row;
use super::block::{Block, Lines};
use super::cell::{Decimal, Missing};
use super::error::{Fault, Result, quoted};
use super::head::Head;
use super::schema::{Field, Role, Schema};
use super::{BlankLines, Kind, Layout, ReadOptions, Voice, choose};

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
