//! Sequences of observations, stored column by column.

mod categories;
mod codes;
mod column;
mod holes;
mod numbers;
mod parts;
mod resolution;
mod symbols;

use std::ops::Range;
use std::sync::Arc;

pub use codes::{ByWidth, Codes, StoredCodes};
pub use column::{Column, Values};
use foldhash::HashMap;
use itertools::Itertools;
pub use numbers::{Facts, Numbers};
pub use parts::Shard;
pub use symbols::Symbols;

use crate::emission::repeated;
use crate::{Error, Place, Result, Store, limits, with_codes};

/// Any number of sequences of any lengths. A *row* numbers the observations of all sequences end to end.
#[derive(Clone, Debug)]
pub struct Corpus {
    columns: Vec<Column>,
    /// Sequence `s` holds rows `offsets[s]..offsets[s + 1]`.
    offsets: Arc<Store<usize>>,
    weights: Option<Arc<Store<f64>>>,
    labels: Option<Column>,
    /// 1 for each row that is a hole.
    holes: Option<Arc<Store<u8>>>,
}

impl Corpus {
    /// Cuts columns of equal length into sequences of the given lengths, each at least 1.
    pub fn new(columns: Vec<Column>, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        limits::check("columns", columns.len(), limits::MAX_COLUMNS)?;
        let mut offsets = Store::from(vec![0_usize]);
        let mut rows = 0_usize;
        for length in lengths {
            if length == 0 {
                return Err(Error::Corpus(format!("sequence {} is empty", offsets.len() - 1)));
            }
            rows = rows.saturating_add(length);
            offsets.push(rows)?;
        }
        if rows == 0 || columns.is_empty() {
            return Err(Error::Corpus("the corpus has no observations".into()));
        }
        let corpus = Self { columns, offsets: offsets.into(), weights: None, labels: None, holes: None };
        if let Some(name) = repeated(corpus.columns.iter().map(Column::name)) {
            return Err(Error::Corpus(format!("two columns are named {name}")));
        }
        for column in &corpus.columns {
            corpus.check(column)?;
        }
        Ok(corpus)
    }

    /// Sequences of strings, in a column named [`Column::SYMBOL`].
    pub fn from_symbols<T: AsRef<str>>(sequences: &[impl AsRef<[T]>]) -> Result<Self> {
        let tokens = sequences.iter().flat_map(|sequence| sequence.as_ref().iter().map(Some));
        let column = Column::symbols(Column::SYMBOL, Symbols::encode(tokens));
        Self::new(vec![column], sequences.iter().map(|sequence| sequence.as_ref().len()))
    }

    /// Sequences of single numbers, in a column named `x0`.
    pub fn from_numbers(sequences: &[impl AsRef<[f64]>]) -> Result<Self> {
        let values = sequences.iter().flat_map(AsRef::as_ref).copied().collect();
        Self::new(vec![Column::numbers("x0", values)], sequences.iter().map(|sequence| sequence.as_ref().len()))
    }

    /// Sequences of vectors, in columns named `x0`, `x1`, …
    pub fn from_vectors<T: AsRef<[f64]>>(sequences: &[impl AsRef<[T]>]) -> Result<Self> {
        let rows = || sequences.iter().flat_map(AsRef::as_ref).map(AsRef::as_ref);
        let width = rows().next().map_or(0, <[f64]>::len);
        for (sequence, vectors) in sequences.iter().enumerate() {
            if let Some(step) = vectors.as_ref().iter().position(|vector| vector.as_ref().len() != width) {
                let place = Place { sequence, step };
                return Err(Error::Corpus(format!("{place}: expected {width} values, as in the first observation")));
            }
        }
        let columns = (0..width).map(|c| Column::numbers(format!("x{c}"), rows().map(|row| row[c]).collect()));
        Self::new(columns.collect(), sequences.iter().map(|sequence| sequence.as_ref().len()))
    }

    /// Counts sequence `s` `weights[s]` times in training.
    pub fn with_weights(self, weights: Vec<f64>) -> Result<Self> {
        self.with_stored_weights(weights.into())
    }

    /// [`with_weights`](Self::with_weights) that may be more than fit in memory.
    pub fn with_stored_weights(mut self, weights: Store<f64>) -> Result<Self> {
        if weights.len() != self.sequences() {
            return Err(Error::Corpus(format!("{} weights for {} sequences", weights.len(), self.sequences())));
        }
        if let Some(sequence) = weights.iter().position(|weight| !(0.0..f64::INFINITY).contains(&weight)) {
            let cause = format!("the weight {} is not a finite number of at least 0", weights.get(sequence));
            return Err(Error::Value { place: Place { sequence, step: 0 }, column: "weights".into(), cause });
        }
        let largest = weights.iter().fold(0.0, f64::max);
        if largest > 1e15 {
            return Err(Error::Corpus(format!("the largest weight is {largest:e}, but must be at most 1e15")));
        }
        self.weights = Some(weights.into());
        Ok(self)
    }

    /// Names the known state of each row for training; a missing label leaves the state hidden.
    pub fn with_labels(mut self, labels: Symbols) -> Result<Self> {
        let labels = Column::symbols("labels", labels);
        self.check(&labels)?;
        self.labels = Some(labels);
        Ok(self)
    }

    fn check(&self, column: &Column) -> Result<()> {
        let (name, rows) = (column.name(), self.observations());
        if column.len() != rows {
            let found = column.len();
            return Err(Error::Corpus(format!("column {name} has {found} values, but the lengths add up to {rows}")));
        }
        match column.values() {
            Values::Numbers(numbers)
                if numbers.facts().min == f64::NEG_INFINITY || numbers.facts().max == f64::INFINITY =>
            {
                self.require(column, f64::is_finite, "is not finite")
            }
            Values::Numbers(_) => Ok(()),
            Values::Symbols(symbols) => {
                let size = symbols.alphabet().len();
                limits::check("symbols", size, limits::MAX_SYMBOLS)?;
                let largest = with_codes!(symbols.codes(), codes => {
                    codes.chunks().filter_map(|chunk| chunk.iter().copied().max()).max().map_or(0, u32::from)
                });
                if largest as usize > size {
                    return Err(Error::Corpus(format!("column {name} has code {largest}, but only {size} symbols")));
                }
                Ok(())
            }
        }
    }

    /// Fails at the first number in `column` that `accept` rejects, saying "{value} {complaint}".
    pub fn require(&self, column: &Column, accept: impl Fn(f64) -> bool, complaint: &str) -> Result<()> {
        let Values::Numbers(numbers) = column.values() else { return Ok(()) };
        match numbers.values().iter().position(|x| !x.is_nan() && !accept(x)) {
            None => Ok(()),
            Some(row) => Err(Error::Value {
                place: self.place(row),
                column: column.name().into(),
                cause: format!("{} {complaint}", numbers.values().get(row)),
            }),
        }
    }

    /// The observed columns.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column with this name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        let found = self.columns.iter().find(|column| column.name() == name);
        found.ok_or_else(|| Error::Corpus(format!("the data has no column {name}")))
    }

    /// The columns with these names.
    pub fn columns_named(&self, names: &[String]) -> Result<Vec<&Column>> {
        let by_name: HashMap<_, _> = self.columns.iter().map(|column| (column.name(), column)).collect();
        let find = |name: &String| by_name.get(name.as_str()).copied().map_or_else(|| self.column(name), Ok);
        names.iter().map(find).collect()
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The number of rows in all sequences. [`recorded`](Self::recorded) leaves out the holes.
    pub fn observations(&self) -> usize {
        self.offsets.get(self.sequences())
    }

    /// The number of rows, each counted by its sequence's weight.
    pub fn sample_size(&self) -> f64 {
        let weighted = || self.weights().zip(self.lengths()).map(|(weight, length)| weight * length as f64).sum();
        if self.is_weighted() { weighted() } else { self.observations() as f64 }
    }

    /// The length of each sequence.
    pub fn lengths(&self) -> impl Iterator<Item = usize> + Clone {
        self.spans().map(|rows| rows.len())
    }

    /// The rows of each sequence.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.spans_of(0..self.sequences())
    }

    /// The rows of each of some sequences.
    pub fn spans_of(&self, sequences: Range<usize>) -> impl Iterator<Item = Range<usize>> + Clone {
        self.offsets.iter_over(sequences.start..sequences.end + 1).tuple_windows().map(|(first, end)| first..end)
    }

    /// The rows of one sequence.
    pub fn rows(&self, sequence: usize) -> Range<usize> {
        self.offsets.get(sequence)..self.offsets.get(sequence + 1)
    }

    /// The sequence and step of a row.
    pub fn place(&self, row: usize) -> Place {
        let sequence = self.offsets.partition_point(|offset| offset <= row) - 1;
        Place { sequence, step: row - self.offsets.get(sequence) }
    }

    /// The bytes that its columns take.
    pub fn bytes(&self) -> usize {
        self.columns.iter().chain(&self.labels).map(Column::bytes).sum()
    }

    /// Whether its columns are in memory, rather than in the temporary file.
    pub fn is_in_memory(&self) -> bool {
        self.columns.iter().chain(&self.labels).all(Column::is_in_memory)
    }

    /// Whether the sequences were given weights.
    pub fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    /// The weight of a sequence: 1 unless [`with_weights`](Self::with_weights) says otherwise.
    pub fn weight(&self, sequence: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights.get(sequence))
    }

    /// The weight of each sequence.
    pub fn weights(&self) -> impl Iterator<Item = f64> + Clone {
        let mut given = self.weights.as_deref().map(Store::iter);
        (0..self.sequences()).map(move |_| given.as_mut().and_then(Iterator::next).unwrap_or(1.0))
    }

    /// The known states, if any were given.
    pub fn labels(&self) -> Option<&Symbols> {
        match self.labels.as_ref()?.values() {
            Values::Symbols(labels) => Some(labels),
            Values::Numbers(_) => None,
        }
    }
}
