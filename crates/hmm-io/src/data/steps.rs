//! From rows to steps, where there is not one for each: holes come between rows, and an interval covers many bins.

use std::iter::repeat_n;

use bytemuck::{Pod, Zeroable};
use hmm_core::{Column, Corpus, Result, Store, Symbols, Values};

use super::Gaps;

/// The most steps that holes and intervals may add to a corpus.
pub const MAX_ADDED_STEPS: usize = 500_000_000;
/// Without being told what they are, holes may outnumber the rows by this factor.
pub const HOLES_PER_ROW: usize = 10;

/// The steps of one row.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The absent steps before it.
    pub holes: usize,
    /// The steps that it fills.
    pub copies: usize,
}

/// The row that a step has its values from, or for a hole the row after it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Step(usize);

impl Step {
    fn new(row: usize, is_hole: bool) -> Self {
        Self(2 * row + usize::from(is_hole))
    }

    pub fn row(self) -> usize {
        self.0 / 2
    }

    pub fn is_hole(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The steps of all sequences.
pub struct Steps {
    pub steps: Store<Step>,
    lengths: Store<usize>,
    /// For each new sequence, the one that it is a part of.
    owners: Store<usize>,
    gaps: Gaps,
}

impl Steps {
    /// Takes a placement for each row of sequences of these `lengths`.
    pub fn new(lengths: &Store<usize>, placements: impl Iterator<Item = Placement>, gaps: Gaps) -> Result<Self> {
        let mut laid = Self { steps: Store::default(), lengths: Store::default(), owners: Store::default(), gaps };
        let mut rows = placements.enumerate();
        for (sequence, length) in lengths.iter().enumerate() {
            let mut first = laid.steps.len();
            for (row, Placement { holes, copies }) in rows.by_ref().take(length) {
                match gaps {
                    _ if holes == 0 => {}
                    Gaps::Missing | Gaps::Zero => laid.steps.extend(repeat_n(Step::new(row, true), holes))?,
                    Gaps::Split => first = laid.end_sequence(sequence, first)?,
                    Gaps::Ignore => {}
                }
                (0..copies).try_for_each(|_| laid.steps.push(Step::new(row, false)))?;
            }
            laid.end_sequence(sequence, first)?;
        }
        Ok(laid)
    }

    /// Ends the sequence that began at step `first`, and gives the step at which the next begins.
    fn end_sequence(&mut self, owner: usize, first: usize) -> Result<usize> {
        self.lengths.push(self.steps.len() - first)?;
        self.owners.push(owner)?;
        Ok(self.steps.len())
    }

    /// The first and the last row of each new sequence.
    pub fn first_and_last_rows(&self) -> impl Iterator<Item = [usize; 2]> {
        let mut end = 0;
        self.lengths.iter().map(move |length| {
            end += length;
            [end - length, end - 1].map(|step| self.steps.get(step).row())
        })
    }

    /// The corpus with a row for each step.
    pub fn spread(&self, corpus: &Corpus) -> Result<Corpus> {
        let absent = if self.gaps == Gaps::Zero { 0.0 } else { f64::NAN };
        let spread_symbols =
            |symbols: &Symbols| Symbols::collect(symbols.alphabet().clone(), self.fill(symbols.codes().iter(), 0));
        let column = |column: &Column| match column.values() {
            Values::Numbers(numbers) => {
                Ok(Column::stored_numbers(column.name(), Store::collect(self.fill(numbers.values().iter(), absent))?))
            }
            Values::Symbols(symbols) => Ok(Column::symbols(column.name(), spread_symbols(symbols)?)),
        };
        let columns = corpus.columns().iter().map(column).collect::<Result<_>>()?;
        let mut spread = Corpus::new(columns, self.lengths.iter())?;
        if let Some(labels) = corpus.labels() {
            spread = spread.with_labels(spread_symbols(labels)?)?;
        }
        if corpus.is_weighted() {
            spread = spread.with_stored_weights(Store::collect(self.for_parts(corpus.weights()))?)?;
        }
        if self.gaps == Gaps::Missing {
            spread = spread.with_holes(Store::collect(self.steps.iter().map(|step| step.is_hole().into()))?)?;
        }
        Ok(spread)
    }

    /// From a value for each row, one for each step.
    fn fill<T: Copy>(&self, values: impl Iterator<Item = T>, absent: T) -> impl Iterator<Item = T> {
        let of_rows = pick(values, self.steps.iter().map(Step::row));
        of_rows.zip(self.steps.iter()).map(move |(value, step)| if step.is_hole() { absent } else { value })
    }

    /// From a value for each sequence, one for each of their parts.
    pub fn for_parts<T: Clone>(&self, values: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        pick(values, self.owners.iter())
    }
}

/// The values at some indices, which never fall.
pub fn pick<T: Clone>(
    values: impl Iterator<Item = T>,
    indices: impl Iterator<Item = usize>,
) -> impl Iterator<Item = T> {
    let mut values = values.enumerate().peekable();
    indices.map_while(move |wanted| {
        while values.next_if(|(index, _)| *index < wanted).is_some() {}
        values.peek().map(|(_, value)| value.clone())
    })
}
