//! Puts lists that are in the order read into the corpus's order.
//!
//! A list in the temporary file cannot be read at random. So its rows are first dealt, a lot at a time, into one
//! bucket for each lot of the result, and each bucket is then put in order in memory.

use std::iter::once;
use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::Pod;
use hmm_core::{Result, Store, memory};

/// A list with an entry for each row.
pub trait Rows: Default + 'static {
    fn rows(&self) -> usize;

    /// Its bytes.
    fn size(&self) -> usize;

    fn is_in_memory(&self) -> bool;

    /// Appends to each of the `hands` its rows, which count from the start of `range`.
    fn deal<'a>(&self, range: Range<usize>, hands: impl Iterator<Item = (&'a mut Self, &'a [usize])>) -> Result<()>;
}

impl<T: Pod> Rows for Store<T> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn size(&self) -> usize {
        self.bytes()
    }

    fn is_in_memory(&self) -> bool {
        self.in_memory().is_some()
    }

    fn deal<'a>(&self, range: Range<usize>, hands: impl Iterator<Item = (&'a mut Self, &'a [usize])>) -> Result<()> {
        let loaded = self.read(range);
        hands.into_iter().try_for_each(|(hand, rows)| hand.extend(rows.iter().map(|&row| loaded[row])))
    }
}

/// The corpus's order of rows. By default it is the order read.
#[derive(Debug, Default)]
pub struct Order {
    /// For each row of the corpus, its number as read.
    sources: Option<Store<usize>>,
    /// The other way round, once it has been needed.
    destinations: OnceLock<Store<usize>>,
}

impl PartialEq for Order {
    fn eq(&self, other: &Self) -> bool {
        self.sources == other.sources
    }
}

impl Order {
    pub fn new(sources: Store<usize>) -> Self {
        Self { sources: (!sources.iter().is_sorted()).then_some(sources), destinations: OnceLock::new() }
    }

    /// This order, and then `next` applied to its result.
    pub fn then(self, next: Self) -> Result<Self> {
        match self.sources {
            Some(sources) if next.sources.is_some() => Ok(Self::new(next.arrange(sources)?)),
            Some(_) => Ok(self),
            None => Ok(next),
        }
    }

    pub fn row_as_read(&self, row: usize) -> usize {
        self.sources.as_ref().map_or(row, |sources| sources.get(row))
    }

    /// [`row_as_read`](Self::row_as_read) for each row in turn.
    pub fn rows_as_read(&self) -> impl Iterator<Item = usize> {
        let mut sources = self.sources.as_ref().map(Store::iter);
        (0..).map_while(move |row| sources.as_mut().map_or(Some(row), Iterator::next))
    }

    pub fn arrange<List: Rows>(&self, list: List) -> Result<List> {
        let (rows, mut arranged) = (list.rows(), List::default());
        let Some(sources) = self.sources.as_ref().filter(|_| rows > 0) else { return Ok(list) };
        if list.is_in_memory() {
            sources.chunks().try_for_each(|chunk| list.deal(0..rows, once((&mut arranged, &*chunk))))?;
            return Ok(arranged);
        }
        let lot = memory::lot().div_ceil(list.size() / rows + 2 * size_of::<usize>());
        let lots = (0..rows).step_by(lot).map(|first| first..rows.min(first + lot));
        let (mut buckets, mut places): (Vec<List>, Vec<Store<usize>>) =
            lots.clone().map(|_| Default::default()).unzip();
        let destinations = self.destinations(sources)?;
        for range in lots {
            let mut dealt = vec![Vec::new(); buckets.len()];
            destinations.iter_over(range.clone()).enumerate().for_each(|(row, to)| dealt[to / lot].push(row));
            list.deal(range.clone(), buckets.iter_mut().zip(dealt.iter().map(Vec::as_slice)))?;
            destinations.deal(range, places.iter_mut().zip(dealt.iter().map(Vec::as_slice)))?;
        }
        drop(list);
        for (bucket, places) in buckets.into_iter().zip(places) {
            let mut order = vec![0; places.len()];
            places.iter().enumerate().for_each(|(row, to)| order[to % lot] = row);
            bucket.deal(0..order.len(), once((&mut arranged, &order[..])))?;
        }
        Ok(arranged)
    }

    fn destinations(&self, sources: &Store<usize>) -> Result<&Store<usize>> {
        if let Some(destinations) = self.destinations.get() {
            return Ok(destinations);
        }
        let pairs = Store::collect(sources.iter().enumerate().map(|(row, source)| [source, row]))?.sorted()?;
        let destinations = Store::collect(pairs.iter().map(|[_, row]| row))?;
        Ok(self.destinations.get_or_init(|| destinations))
    }
}
