//! A result with entries for every observation, which batches fill in from different threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{HALVES, LANES, Packed};
use crate::vector::{Tile, WIDTH};

/// The result, split into one slice for each piece.
pub(crate) struct Output<'a, T> {
    batches: Vec<Mutex<[&'a mut [T]; LANES]>>,
    per_step: usize,
}

impl<'a, T> Output<'a, T> {
    /// `entries` has `per_step` entries for each row of the corpus.
    pub fn new(packed: &Packed, entries: &'a mut [T], per_step: usize) -> Self {
        Self::split(packed, entries, per_step, usize::MAX)
    }

    /// `entries` has `per_step` entries for each of [`Packed::pieces`], as if it had a single step.
    pub fn per_piece(packed: &Packed, entries: &'a mut [T], per_step: usize) -> Self {
        Self::split(packed, entries, per_step, 1)
    }

    fn split(packed: &Packed, mut entries: &'a mut [T], per_step: usize, most_steps: usize) -> Self {
        let layout = &packed.layout;
        let mut batches: Vec<[&mut [T]; LANES]> = layout.batches.iter().map(|_| Default::default()).collect();
        for &piece in &layout.positions {
            let (batch, lane) = (piece / LANES, piece % LANES);
            (batches[batch][lane], entries) =
                entries.split_at_mut(layout.batches[batch][lane].length.min(most_steps) * per_step);
        }
        Self { batches: batches.into_iter().map(Mutex::new).collect(), per_step }
    }

    /// Calls `fill(lane, entries)` with the entries of each lane's share of `steps`.
    #[inline(always)]
    pub fn write(&self, batch: usize, steps: Range<usize>, mut fill: impl FnMut(usize, &mut [T])) {
        let mut lanes = self.batches[batch].lock().unwrap_or_else(PoisonError::into_inner);
        for (lane, entries) in lanes.iter_mut().enumerate() {
            let end = entries.len().min(steps.end * self.per_step);
            fill(lane, &mut entries[end.min(steps.start * self.per_step)..end]);
        }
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
