//! Storage for many lanes.

use super::{Lanes, WIDTH};
use crate::hints;

/// [`Lanes`] that start out as zeros. Unlike an over-aligned `Vec`, it touches no page before it is used,
/// so huge pages can back it and the threads that fill it share the page faults.
#[derive(Debug, Default)]
pub(crate) struct Buffer {
    numbers: Vec<f64>,
    /// Where the first whole cache line starts.
    first: usize,
    length: usize,
}

impl Buffer {
    pub fn zeros(length: usize) -> Self {
        if length == 0 {
            return Self::default();
        }
        let numbers = hints::zeros((length + 1) * WIDTH);
        Self { first: bytemuck::pod_align_to::<_, Lanes>(&numbers).0.len(), numbers, length }
    }

    #[inline]
    pub fn numbers(&self) -> &[f64] {
        &self.numbers[self.first..][..self.length * WIDTH]
    }

    #[inline]
    pub fn numbers_mut(&mut self) -> &mut [f64] {
        &mut self.numbers[self.first..][..self.length * WIDTH]
    }

    #[inline]
    pub fn lanes(&self) -> &[Lanes] {
        if self.length == 0 { &[] } else { bytemuck::cast_slice(self.numbers()) }
    }
}
