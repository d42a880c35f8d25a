//! A result with entries for every observation, which batches fill in from different threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{LANES, Packed};

/// The result, split into one slice for each piece.
pub(crate) struct Output<'a, T> {
    batches: Vec<Mutex<[&'a mut [T]; LANES]>>,
    per_step: usize,
}

impl<'a, T> Output<'a, T> {
    /// `entries` has `per_step` entries for each row of the corpus.
    pub fn new(packed: &Packed, mut entries: &'a mut [T], per_step: usize) -> Self {
        let layout = &packed.layout;
        let mut batches: Vec<[&mut [T]; LANES]> = layout.batches.iter().map(|_| Default::default()).collect();
        for &piece in &layout.positions {
            let (batch, lane) = (piece / LANES, piece % LANES);
            (batches[batch][lane], entries) = entries.split_at_mut(layout.batches[batch][lane].length * per_step);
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
