//! Lists as long as a corpus, which move to a temporary file when they outgrow the [memory budget](crate::memory).

mod part;
mod scratch;
mod window;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
pub(crate) use part::Part;
use rayon::prelude::*;
pub use scratch::{catch_failed_reads, temporary_file};
pub(crate) use window::Window;

use self::scratch::Extent;
use crate::memory::{self, Lease};
use crate::{Result, hints};

/// The bytes that a pass over a store reads from the file at a time.
const CHUNK: usize = 1 << 16;

/// A list of plain values, in memory or in the temporary file. Writing fails when the disk is full. For reading, see
/// [`catch_failed_reads`].
///
/// In the file, each call costs about a microsecond, so long passes go by [`chunks`](Self::chunks) or
/// [`iter`](Self::iter) rather than by [`get`](Self::get).
pub struct Store<T> {
    /// The first entries, if it has moved.
    filed: Option<Extent>,
    /// The other entries.
    held: Vec<T>,
    /// The bytes that `held` may grow to without asking.
    room: usize,
    lease: Lease,
    _counted: Counted,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// Entries that are in memory already stay there, outside the budget.
impl<T> From<Vec<T>> for Store<T> {
    fn from(held: Vec<T>) -> Self {
        Self { filed: None, held, room: 0, lease: Lease::for_store(), _counted: Counted::new() }
    }
}

impl<T: Pod> fmt::Debug for Store<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("len", &self.len()).field("in_memory", &self.filed.is_none()).finish()
    }
}

impl<T: Pod + PartialEq> PartialEq for Store<T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// Counts the stores that exist.
struct Counted;

static STORES: AtomicUsize = AtomicUsize::new(0);

impl Counted {
    fn new() -> Self {
        STORES.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        STORES.fetch_sub(1, Relaxed);
    }
}

/// The bytes that any store may hold without asking, which also gather small appends into one write. Together they
/// come to an eighth of the stores' budget, however many columns there are.
fn allowance() -> usize {
    (memory::budget().for_stores / 8 / STORES.load(Relaxed).max(512)).clamp(64, 1 << 15)
}

impl<T: Pod> Store<T> {
    /// An empty store, placed for `length` entries.
    pub fn with_capacity(length: usize) -> Result<Self> {
        let mut store = Self::placed(length)?;
        store.held = hints::in_huge_pages(Vec::with_capacity(if store.filed.is_some() { 0 } else { length }));
        Ok(store)
    }

    /// `length` entries, each of which must be written before it is read.
    pub(crate) fn blank(length: usize) -> Result<Self>
    where
        T: Default,
    {
        let mut store = Self::placed(length)?;
        match &mut store.filed {
            Some(extent) => extent.grow(length * size_of::<T>()),
            None => store.held = hints::zeros(length),
        }
        Ok(store)
    }

    fn placed(length: usize) -> Result<Self> {
        let mut store = Self { room: length * size_of::<T>(), ..Self::default() };
        if store.room > allowance() && !store.lease.grow(store.room, true) {
            (store.filed, store.room) = (Some(Extent::new()?), allowance());
        }
        Ok(store)
    }

    /// A store of these entries.
    pub fn collect(entries: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut store = Self::default();
        store.extend(entries).map(|()| store)
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.filed_length() + self.held.len()
    }

    /// The bytes that they take.
    pub fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn filed_length(&self) -> usize {
        self.filed.as_ref().map_or(0, |extent| extent.length / size_of::<T>())
    }

    /// All the entries, if they are in memory.
    #[inline]
    pub fn in_memory(&self) -> Option<&[T]> {
        self.filed.is_none().then_some(&self.held)
    }

    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: T) -> Result<()> {
        self.append(&[entry])
    }

    /// Adds entries.
    #[inline]
    pub fn append(&mut self, entries: &[T]) -> Result<()> {
        let bytes = size_of_val(&self.held[..]) + size_of_val(entries);
        if bytes > self.room && !self.make_room(bytes) {
            return self.file(entries);
        }
        self.held.extend_from_slice(entries);
        Ok(())
    }

    /// Adds entries as they come.
    pub fn extend(&mut self, entries: impl IntoIterator<Item = T>) -> Result<()> {
        let (mut entries, mut lot) = (entries.into_iter(), Vec::new());
        loop {
            lot.clear();
            lot.extend(entries.by_ref().take(CHUNK.div_ceil(size_of::<T>())));
            if lot.is_empty() {
                return Ok(());
            }
            self.append(&lot)?;
        }
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) -> bool {
        let wanted = bytes + bytes / 8;
        let granted = bytes > allowance() && self.filed.is_none() && self.lease.grow(wanted, false);
        self.room = if granted { wanted } else { allowance() };
        bytes <= self.room
    }

    /// Moves what is held, and then `entries`, to the end of the file's share.
    #[cold]
    fn file(&mut self, entries: &[T]) -> Result<()> {
        let extent = match &mut self.filed {
            Some(extent) => extent,
            None => self.filed.insert(Extent::new()?),
        };
        for bytes in [&self.held, entries].map(bytemuck::cast_slice::<T, u8>) {
            extent.grow(bytes.len());
            extent.write(extent.length - bytes.len(), bytes)?;
        }
        (self.held, self.lease) = (Vec::new(), Lease::for_store());
        Ok(())
    }

    /// One entry.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        let Some(held) = self.in_memory() else {
            let mut entry = [T::zeroed()];
            self.copy_to(index, &mut entry);
            return entry[0];
        };
        held[index]
    }

    /// Some entries, borrowed if they are in memory.
    #[inline]
    pub fn read(&self, range: Range<usize>) -> Cow<'_, [T]> {
        let Some(held) = self.in_memory() else {
            let mut entries = vec![T::zeroed(); range.len()];
            self.copy_to(range.start, &mut entries);
            return entries.into();
        };
        held[range].into()
    }

    #[inline(never)]
    fn copy_to(&self, first: usize, out: &mut [T]) {
        let filed = self.filed_length();
        let (from_file, from_memory) = out.split_at_mut(filed.saturating_sub(first).min(out.len()));
        if let Some(extent) = self.filed.as_ref().filter(|_| !from_file.is_empty()) {
            extent.read(first * size_of::<T>(), bytemuck::cast_slice_mut(from_file));
        }
        from_memory.copy_from_slice(&self.held[first.saturating_sub(filed)..][..from_memory.len()]);
    }

    /// All the entries, a slice at a time.
    pub fn chunks(&self) -> impl Iterator<Item = Cow<'_, [T]>> + Clone {
        let size = CHUNK.div_ceil(size_of::<T>());
        (0..self.len()).step_by(size).map(move |first| self.read(first..self.len().min(first + size)))
    }

    /// All the entries.
    pub fn iter(&self) -> Entries<'_, T> {
        self.iter_over(0..self.len())
    }

    /// Some of the entries.
    pub fn iter_over(&self, range: Range<usize>) -> Entries<'_, T> {
        Entries { store: self, chunk: Cow::default(), next: 0, rest: range, bytes_at_once: CHUNK }
    }

    /// The number of leading entries for which `before` holds. It must hold for none after them.
    pub fn partition_point(&self, before: impl Fn(T) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if before(self.get(middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Has `change` edit the entries in `range`, `at_once` at a time. It is told the index of the first of them.
    pub fn edit(&mut self, range: Range<usize>, at_once: usize, mut change: impl FnMut(usize, &mut [T])) -> Result<()> {
        if self.filed.is_some() {
            self.file(&[])?;
        }
        for first in range.clone().step_by(at_once) {
            let part = first..range.end.min(first.saturating_add(at_once));
            let Some(extent) = &self.filed else {
                change(first, &mut self.held[part]);
                continue;
            };
            let mut entries = self.read(part).into_owned();
            change(first, &mut entries);
            extent.write(first * size_of::<T>(), bytemuck::cast_slice(&entries))?;
        }
        Ok(())
    }

    /// The entries in ascending order: sorted in place, or in the file as runs that are then merged.
    pub fn sorted(mut self) -> Result<Self>
    where
        T: Ord + Send,
    {
        if self.iter().is_sorted() {
            return Ok(self);
        }
        let length = self.len();
        let run = if self.filed.is_none() { length } else { memory::lot().div_ceil(size_of::<T>()) };
        self.edit(0..length, run, |_, entries| entries.par_sort_unstable())?;
        if length <= run {
            return Ok(self);
        }
        let bytes_at_once = (memory::lot() / length.div_ceil(run)).clamp(1, CHUNK);
        let of_run = |first: usize| Entries { bytes_at_once, ..self.iter_over(first..length.min(first + run)) };
        Self::collect(itertools::kmerge((0..length).step_by(run).map(of_run)))
    }

    /// The given stretches, end to end. `length` is that of them all.
    pub(crate) fn gather(&self, stretches: impl Iterator<Item = Range<usize>>, length: usize) -> Result<Self> {
        let (mut gathered, mut window) = (Self::with_capacity(length)?, Window::default());
        for stretch in stretches {
            for first in stretch.clone().step_by(CHUNK) {
                gathered.append(self.view(first..stretch.end.min(first + CHUNK), &mut window))?;
            }
        }
        Ok(gathered)
    }
}

/// A pass over a [`Store`].
#[derive(Clone)]
pub struct Entries<'a, T: Pod> {
    store: &'a Store<T>,
    chunk: Cow<'a, [T]>,
    next: usize,
    /// The entries after the chunk.
    rest: Range<usize>,
    bytes_at_once: usize,
}

impl<T: Pod> Entries<'_, T> {
    #[cold]
    fn refill(&mut self) {
        let end = self.rest.end.min(self.rest.start + self.bytes_at_once.div_ceil(size_of::<T>()));
        (self.chunk, self.next, self.rest.start) = (self.store.read(self.rest.start..end), 0, end);
    }
}

impl<T: Pod> Iterator for Entries<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        if self.next == self.chunk.len() {
            self.refill();
        }
        let entry = *self.chunk.get(self.next)?;
        self.next += 1;
        Some(entry)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.chunk.len() - self.next + self.rest.len();
        (left, Some(left))
    }
}
