//! Observations one at a time, as their lines arrive.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::block::{Block, Cells};
use super::chunks::{Carry, Chunker};
use super::dataset::name_or_index;
use super::error::{Fault, Result};
use super::formats::{self, Parser};
use super::input::{self, Stream};
use super::obeyed::Unused;
use super::origin::Source;
use super::pace::Pace;
use super::plan::Plan;
use super::records::{number_text, write_place, write_row};
use super::schema::{Prefix, Schema};
use super::sequences::Sequencer;
use super::symbols::{self, Meaning};
use super::{DataError, Format, Gaps, Location, ReadOptions};

/// How many lines of title to wait through for a header that fits the options.
const PATIENCE: usize = 8;

/// One observed cell.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A number, NaN if it is missing.
    Number(f64),
    /// A symbol, unless it is missing.
    Symbol(Option<String>),
}

/// One time step of one sequence.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// The sequence's index, in order of first appearance.
    pub sequence: usize,
    /// The sequence's name, as [`Dataset::sequence_name`](super::Dataset::sequence_name) gives it.
    pub name: String,
    /// The position within the sequence, from 0.
    pub step: usize,
    /// How many absent steps come just before it. They are missing observations, and not among the `step`s.
    pub holes: usize,
    /// Whether a hole has ended the sequence, so that it starts anew here.
    pub restarts: bool,
    /// A value for each of [`Live::columns`].
    pub values: Vec<Value>,
    /// The cells under [`Live::record_header`] as CSV, without a line end.
    pub record: Vec<u8>,
    /// Where it was read.
    pub location: Location,
}

/// Reads any text format in file order, never waiting for a line beyond the one that it answers.
///
/// Memory grows only with the number of distinct ids in a sequence column. Rows cannot be reordered, so
/// dates that run backwards are an error, and a `time` column is refused unless it is only remembered. Holes are
/// those of the model's grid.
pub struct Live {
    path: PathBuf,
    chunker: Chunker,
    carry: Carry,
    parser: Parser,
    schema: Schema,
    sequencer: Sequencer,
    ready: VecDeque<Observation>,
    notes: Vec<String>,
    source: Source,
    options: ReadOptions,
    /// How each sequence moves through time, if the file has times.
    paces: HashMap<usize, Pace>,
    /// The fault that follows the ready observations.
    fault: Option<Fault>,
    failed: bool,
}

impl Live {
    /// Opens a file, or standard input for `-`, and waits for its first line.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, DataError> {
        input::open(path)
            .and_then(|stream| Self::start(path, stream, options))
            .map_err(|fault| fault.in_file(path).into())
    }

    /// Reads uncompressed text from `reader`, as if from a file called `name`.
    pub fn new(name: &Path, reader: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self, DataError> {
        Self::start(name, BufReader::new(Box::new(reader)), options).map_err(|fault| fault.in_file(name).into())
    }

    fn start(path: &Path, mut stream: Stream, options: &ReadOptions) -> Result<Self> {
        if options.time.is_some() && !options.remembered.time {
            return Err(Fault::new("--time cannot reorder rows that are answered as they arrive"));
        }
        options.check()?;
        let options = &ReadOptions { keep_records: true, ..options.clone() };
        let format = formats::declared(path, &mut stream, options)?;
        if let Some(format @ (Format::Npy | Format::Parquet)) = format {
            return Err(Fault::new(format_args!("the {format} format cannot be read a line at a time")));
        }
        let mut chunker = Chunker::new(stream, options.encoding.as_deref(), true)?;
        let (parser, schema, head) = loop {
            let has_more = chunker.fill()?;
            let opened = formats::open(&mut chunker, format, options).and_then(|(mut head, syntax)| {
                let schema = Schema::new(&mut head, options, &[])?;
                let plan = Plan::new(&mut head, &schema, options)?;
                Ok((Parser { plan, syntax }, schema, head))
            });
            if opened.is_ok() || !has_more || chunker.peek()?.lines().count() >= PATIENCE {
                break opened?;
            }
        };
        if head.is_track() {
            return Err(Fault::new("a genome track cannot be read a line at a time"));
        }
        Unused::of(&head, &parser.plan, options).refuse(&head.description, options)?;
        if parser.plan.is_timed() {
            Pace::check(options)?;
        }
        chunker.take(head.skipped_bytes);
        let mut sequencer = Sequencer::default();
        sequencer.switch(&parser.plan.first_name(path, options), false);
        Ok(Self {
            path: path.to_owned(),
            chunker,
            carry: Carry::default(),
            source: Source::new(input::name(path), &head, 0, parser.plan.sequence_per_line),
            parser,
            schema,
            sequencer,
            ready: VecDeque::new(),
            notes: head.notes,
            options: options.clone(),
            paces: HashMap::new(),
            fault: None,
            failed: false,
        })
    }

    /// The names of the observed columns.
    pub fn columns(&self) -> Vec<String> {
        self.schema.observed().map(String::from).collect()
    }

    /// The names of the cells of each [`Observation::record`].
    pub fn record_header(&self) -> Vec<String> {
        self.schema.record_header()
    }

    /// The decisions about the format that a user might not expect.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether the next observation may have to be waited for, which makes this the time to flush output.
    pub fn may_wait(&self) -> bool {
        self.ready.is_empty()
    }

    /// Whether a sequence may go on after another has begun, as happens only with a sequence column.
    pub fn may_interleave(&self) -> bool {
        self.parser.plan.sequence.is_some()
    }

    fn advance(&mut self) -> Result<Option<Observation>> {
        while self.ready.is_empty() {
            self.fault.take().map_or(Ok(()), Err)?;
            let Some(chunk) = self.chunker.next(&self.parser)? else { break };
            let block = self.carry.accept(chunk, None, &self.parser)?;
            self.enqueue(block);
        }
        Ok(self.ready.pop_front())
    }

    fn enqueue(&mut self, mut block: Block) {
        self.fault = block.fault.take();
        let schema = &self.schema;
        let options = &self.options;
        let observed = &block.columns[..schema.observed().count()];
        let meanings = observed.iter().zip(&schema.fields).map(|(cells, field)| match cells {
            Cells::Symbols(dictionary, _) => symbols::meanings(dictionary.strings(), field, &schema.missing),
            Cells::Numbers(..) => Vec::new(),
        });
        let meanings: Vec<_> = meanings.collect();
        let is_timed = self.parser.plan.is_timed();
        let outcome = self.sequencer.assign(&block, |stretch| {
            let sequence = stretch.sequence;
            let name = name_or_index(stretch.name, sequence);
            for (row, step) in stretch.rows.zip(stretch.step..) {
                let location = self.source.locate(row, block.lines.find(row), &name, step);
                let mut holes = 0;
                if let Some(&time) = block.times.get(row) {
                    let advanced = self.paces.entry(sequence).or_default().advance(time, is_timed, options);
                    holes = advanced.map_err(|cause| location.clone().fault(cause))?;
                }
                let values: Vec<_> =
                    observed.iter().zip(&meanings).map(|(cells, own)| Value::new(cells, own, row)).collect();
                let mut record = Vec::new();
                if schema.prefix == Prefix::Step {
                    write_place(&name, step as u64, options.verbatim, &mut record);
                }
                if schema.own_columns.is_empty() {
                    write_row(values.iter().map(Value::text), options.verbatim, &mut record);
                } else {
                    record.extend_from_slice(block.records.get(row).as_bytes());
                }
                let restarts = holes > 0 && options.gaps == Some(Gaps::Split);
                let holes = if restarts { 0 } else { holes };
                let name = name.to_string();
                self.ready.push_back(Observation { sequence, name, step, holes, restarts, values, record, location });
            }
            Ok(())
        });
        if let Err(fault) = outcome {
            self.fault = Some(fault);
        }
    }
}

impl Iterator for Live {
    type Item = Result<Observation, DataError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.failed { Ok(None) } else { self.advance() };
        self.failed |= next.is_err();
        next.map_err(|fault| fault.in_file(&self.path).into()).transpose()
    }
}

impl Value {
    fn new(cells: &Cells, meanings: &[Meaning], row: usize) -> Self {
        match cells {
            Cells::Numbers(values, _) => Self::Number(values[row]),
            Cells::Symbols(_, codes) => {
                let index = (codes.get(row) as usize).checked_sub(1);
                Self::Symbol(index.and_then(|index| meanings[index].symbol()).map(String::from))
            }
        }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(value) => number_text(*value),
            Self::Symbol(symbol) => symbol.as_deref().unwrap_or("").into(),
        }
    }
}
