//! Two-dimensional views of lanes: a row per eight observations, a column per state or feature.

use std::ops::Range;

use super::Lanes;

/// Rows of `width` [`Lanes`] each.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'a> {
    lanes: &'a [Lanes],
    width: usize,
    stride: usize,
}

impl<'a> Tile<'a> {
    /// Rows of `width` that start every `stride` entries.
    pub fn new(lanes: &'a [Lanes], width: usize, stride: usize) -> Self {
        Self { lanes, width, stride: stride.max(1) }
    }

    /// Entries in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.lanes.len() / self.stride
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [Lanes] {
        &self.lanes[row * self.stride..][..self.width]
    }

    /// Some of the rows.
    #[inline(always)]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { lanes: &self.lanes[rows.start * self.stride..rows.end * self.stride], ..*self }
    }

    /// The first `width` entries of each row.
    pub(crate) fn narrowed(&self, width: usize) -> Self {
        Self { width, ..*self }
    }

    /// Every row, possibly followed by padding.
    #[inline(always)]
    pub fn rows(&self) -> std::slice::ChunksExact<'a, Lanes> {
        self.lanes.chunks_exact(self.stride)
    }
}

/// A [`Tile`] to write into.
#[derive(Debug)]
pub struct TileMut<'a> {
    lanes: &'a mut [Lanes],
    width: usize,
    stride: usize,
}

impl<'a> TileMut<'a> {
    /// Rows of `width` that start every `stride` entries.
    pub fn new(lanes: &'a mut [Lanes], width: usize, stride: usize) -> Self {
        Self { lanes, width, stride: stride.max(1) }
    }

    /// Entries in a row.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.width
    }

    /// One row.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [Lanes] {
        &mut self.lanes[row * self.stride..][..self.width]
    }

    /// Every row, possibly followed by padding.
    #[inline(always)]
    pub fn rows(&mut self) -> std::slice::ChunksExactMut<'_, Lanes> {
        self.lanes.chunks_exact_mut(self.stride)
    }
}
