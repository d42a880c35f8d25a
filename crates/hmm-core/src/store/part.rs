//! Filling one list from many threads.

use std::ops::Range;

use bytemuck::Pod;

use super::Store;
use super::scratch::Extent;
use crate::Result;

/// Entries of a list that one thread at a time may write.
pub(crate) struct Part<'a, T>(Place<'a, T>);

enum Place<'a, T> {
    Memory(&'a mut [T]),
    File(&'a Extent, Range<usize>),
}

impl<T> Default for Part<'_, T> {
    fn default() -> Self {
        Self(Place::Memory(&mut []))
    }
}

impl<'a, T> From<&'a mut Vec<T>> for Part<'a, T> {
    fn from(entries: &'a mut Vec<T>) -> Self {
        Self(Place::Memory(entries))
    }
}

/// All of a [blank](Store::blank) store.
impl<'a, T: Pod> From<&'a mut Store<T>> for Part<'a, T> {
    fn from(store: &'a mut Store<T>) -> Self {
        let length = store.len();
        Self(store.filed.as_ref().map_or(Place::Memory(&mut store.held), |extent| Place::File(extent, 0..length)))
    }
}

impl<T: Pod> Part<'_, T> {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Place::Memory(entries) => entries.len(),
            Place::File(_, range) => range.len(),
        }
    }

    /// Splits off the first `length` entries.
    #[inline]
    pub fn take(&mut self, length: usize) -> Self {
        Self(match &mut self.0 {
            Place::Memory(entries) => Place::Memory(entries.split_off_mut(..length).expect("a part is long enough")),
            Place::File(extent, range) => {
                range.start += length;
                Place::File(extent, range.start - length..range.start)
            }
        })
    }

    /// Has `fill` write every entry in `range`.
    #[inline(always)]
    pub fn fill(&mut self, range: Range<usize>, fill: impl FnOnce(&mut [T])) -> Result<()> {
        let mut draft = Vec::new();
        fill(match &mut self.0 {
            Place::Memory(entries) => &mut entries[range.clone()],
            Place::File(..) => {
                draft.resize(range.len(), T::zeroed());
                &mut draft
            }
        });
        match &self.0 {
            Place::Memory(_) => Ok(()),
            Place::File(extent, own) => {
                extent.write((own.start + range.start) * size_of::<T>(), bytemuck::cast_slice(&draft))
            }
        }
    }
}
