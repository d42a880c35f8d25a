//! Observations one at a time, as their lines arrive.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use super::block::{Block, Cells};
use super::cell::composed;
use super::chunks::{Carry, Chunker};
use super::dataset::name_or_index;
use super::error::{Fault, Result};
use super::formats::{self, Parser};
use super::input::{self, Stream};
use super::origin::Source;
use super::plan::Plan;
use super::records::{number_text, write_place, write_row};
use super::schema::Schema;
use super::sequences::Sequencer;
use super::time::Trend;
use super::{DataError, Format, Location, ReadOptions};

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
/// dates that run backwards are an error, and a `time` column is refused unless it is only remembered.
pub struct Live {
    path: PathBuf,
    chunker: Chunker,
    carry: Carry,
    parser: Parser,
    schema: Schema,
    sequencer: Sequencer,
    ready: VecDeque<Observation>,
    notes: Vec<String>,
    verbatim: bool,
    /// Each sequence's direction in time, if the file has dates.
    trends: HashMap<usize, Trend>,
    /// The fault that follows the ready observations.
    fault: Option<Fault>,
    failed: bool,
}

impl Live {
    /// Opens a file, or standard input for `-`, and waits for its first line.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, DataError> {
        input::open(path).and_then(|stream| Self::start(path, stream, options)).map_err(|fault| fault.in_file(path))
    }

    /// Reads uncompressed text from `reader`, as if from a file called `name`.
    pub fn new(name: &Path, reader: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self, DataError> {
        Self::start(name, BufReader::new(Box::new(reader)), options).map_err(|fault| fault.in_file(name))
    }

    fn start(path: &Path, mut stream: Stream, options: &ReadOptions) -> Result<Self> {
        if options.time.is_some() && !options.remembered.time {
            return Err(Fault::new("--time cannot reorder rows that are answered as they arrive"));
        }
        let options = &ReadOptions { keep_records: true, ..options.clone() };
        let format = formats::declared(path, &mut stream, options)?;
        if let Some(format @ (Format::Npy | Format::Parquet)) = format {
            return Err(Fault::new(format_args!("the {format} format cannot be read a line at a time")));
        }
        let mut chunker = Chunker::new(stream, options.encoding.as_deref(), true)?;
        let (parser, schema, notes, skipped_bytes) = loop {
            let has_more = chunker.fill()?;
            let opened = formats::open(&mut chunker, format, options).and_then(|(mut head, syntax)| {
                let schema = Schema::new(&mut head, options, &[])?;
                let plan = Plan::new(&mut head, &schema, options)?;
                Ok((Parser { plan, syntax }, schema, head.notes, head.skipped_bytes))
            });
            if opened.is_ok() || !has_more || chunker.peek()?.lines().count() >= PATIENCE {
                break opened?;
            }
        };
        chunker.take(skipped_bytes);
        let mut sequencer = Sequencer::default();
        sequencer.switch(&parser.plan.first_name(path, options), false);
        let (path, verbatim, (carry, ready, trends, fault, failed)) =
            (path.to_owned(), options.verbatim, Default::default());
        Ok(Self { path, chunker, carry, parser, schema, sequencer, ready, notes, verbatim, trends, fault, failed })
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
        let (file, format) = (input::name(&self.path), self.schema.format);
        let source = Source { file, format, first_row: 0, lines_hold_sequences: block.lines.hold_sequences };
        let observed = &block.columns[..self.schema.observed().count()];
        let in_order = self.sequencer.assign(&block, |stretch| {
            let name = name_or_index(stretch.name, stretch.sequence);
            for (row, step) in stretch.rows.zip(stretch.step..) {
                let location = source.locate(row, block.lines.find(row), &name, step);
                if block
                    .times
                    .get(row)
                    .is_some_and(|&time| self.trends.entry(stretch.sequence).or_default().runs_backwards(time))
                {
                    return Err(location.line.unwrap_or_default());
                }
                let values: Vec<Value> = observed.iter().map(|cells| Value::new(cells, row)).collect();
                let mut record = Vec::new();
                if self.schema.numbered {
                    write_place(&name, step, self.verbatim, &mut record);
                }
                if self.schema.own_columns.is_empty() {
                    write_row(values.iter().map(Value::text), self.verbatim, &mut record);
                } else {
                    record.extend_from_slice(block.records.get(row).as_bytes());
                }
                let sequence = stretch.sequence;
                self.ready.push_back(Observation { sequence, name: name.to_string(), step, values, record, location });
            }
            Ok(())
        });
        if let Err(line) = in_order {
            self.fault = Some(Fault::new(format_args!(
                "the dates run backwards at line {line}; --time COLUMN sorts them, once all rows have arrived"
            )));
        }
    }
}

impl Iterator for Live {
    type Item = Result<Observation, DataError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.failed { Ok(None) } else { self.advance() };
        self.failed |= next.is_err();
        next.map_err(|fault| fault.in_file(&self.path)).transpose()
    }
}

impl Value {
    fn new(cells: &Cells, row: usize) -> Self {
        match cells {
            Cells::Numbers(values) => Self::Number(values[row]),
            Cells::Symbols(dictionary, codes) => {
                let index = (codes.get(row) as usize).checked_sub(1);
                Self::Symbol(index.map(|index| composed(dictionary.strings().get(index)).into_owned()))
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
