//! A result with entries for every observation, which batches fill in from different threads.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytemuck::Pod;

use super::{HALVES, LANES, Packed};
use crate::store::Part;
use crate::vector::{Tile, WIDTH};
use crate::{Error, Result};

/// The result, split into one part for each piece. The default one takes nothing in.
#[derive(Default)]
pub(crate) struct Output<'a, T> {
    batches: Vec<Mutex<[Part<'a, T>; LANES]>>,
    per_step: usize,
    failure: OnceLock<Error>,
}

impl<'a, T: Pod> Output<'a, T> {
    /// `entries` has `per_step` entries for each row of the corpus.
    pub fn new(packed: &Packed, entries: impl Into<Part<'a, T>>, per_step: usize) -> Self {
        Self::split(packed, entries.into(), per_step, usize::MAX)
    }

    /// `entries` has `per_step` entries for each of [`Packed::pieces`], as if it had a single step.
    pub fn per_piece(packed: &Packed, entries: impl Into<Part<'a, T>>, per_step: usize) -> Self {
        Self::split(packed, entries.into(), per_step, 1)
    }

    fn split(packed: &Packed, mut entries: Part<'a, T>, per_step: usize, most_steps: usize) -> Self {
        let mut batches: Vec<[Part<T>; LANES]> = (0..packed.layout.batches.len()).map(|_| Default::default()).collect();
        for (position, piece) in packed.layout.pieces() {
            batches[position / LANES][position % LANES] = entries.take(piece.length.min(most_steps) * per_step);
        }
        Self { batches: batches.into_iter().map(Mutex::new).collect(), per_step, failure: OnceLock::new() }
    }

    /// Calls `fill(lane, entries)` with the entries of each lane's share of `steps`.
    #[inline(always)]
    pub fn write(&self, batch: usize, steps: Range<usize>, mut fill: impl FnMut(usize, &mut [T])) {
        let Some(lanes) = self.batches.get(batch) else { return };
        for (lane, part) in lanes.lock().unwrap_or_else(PoisonError::into_inner).iter_mut().enumerate() {
            let end = part.len().min(steps.end * self.per_step);
            if let Err(error) = part.fill(end.min(steps.start * self.per_step)..end, |entries| fill(lane, entries)) {
                self.failure.get_or_init(|| error);
            }
        }
    }

    /// What `sweep` gives, unless some of what it wrote here was lost.
    pub fn filled<U>(self, sweep: impl FnOnce(&Self) -> Result<U>) -> Result<U> {
        let outcome = sweep(&self);
        self.failure.into_inner().map_or(outcome, Err)
    }
}

impl Output<'_, f64> {
    /// Writes the steps of a tile, with a column for each state, passing each entry through `convert`.
    #[inline(always)]
    pub fn write_tile(&self, batch: usize, steps: Range<usize>, tile: Tile, convert: impl Fn(f64) -> f64) {
        self.write(batch, steps, |lane, out| {
            for (step, out) in out.chunks_exact_mut(self.per_step).enumerate() {
                let row = tile.row(step * HALVES + lane / WIDTH);
                out.iter_mut().zip(row).for_each(|(out, lanes)| *out = convert(lanes.0[lane % WIDTH]));
            }
        });
    }
}
