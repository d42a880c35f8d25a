//! Passes over parameter-sized lists, which for a large alphabet rival the E-step. Long lists are shared among
//! threads in parts of a fixed size, so results do not depend on the thread count.

use std::sync::OnceLock;

use rayon::prelude::*;

pub use crate::hints::zeros;
use crate::vector::WIDTH;

/// Entries worth a task of their own.
const PART: usize = 1 << 15;

/// Calls `work(first, part)` for parts of `list` that each hold a whole number of `unit`s.
pub fn for_parts<T: Send>(list: &mut [T], unit: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let size = PART.next_multiple_of(unit.max(1));
    if list.len() <= size {
        return work(0, list);
    }
    list.par_chunks_mut(size).enumerate().for_each(|(index, part)| work(index * size, part));
}

/// `work(first, part)` for the same parts, in order.
pub fn map_parts<U: Send>(list: &[f64], unit: usize, work: impl Fn(usize, &[f64]) -> U + Sync) -> Vec<U> {
    let size = PART.next_multiple_of(unit.max(1));
    if list.len() <= size {
        return vec![work(0, list)];
    }
    list.par_chunks(size).enumerate().map(|(index, part)| work(index * size, part)).collect()
}

/// `cell.get_or_init(build)` for a `build` that uses threads. Holding the cell's lock meanwhile could deadlock,
/// since a waiting thread takes on other tasks, which may want the same cell.
pub fn cached<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let built = build();
        cell.get_or_init(|| built)
    })
}

/// A copy of `list`.
pub fn copy(list: &[f64]) -> Vec<f64> {
    let mut copy = zeros(list.len());
    for_parts(&mut copy, 1, |first, part| part.copy_from_slice(&list[first..][..part.len()]));
    copy
}

/// The sum, in eight interleaved chains so that additions overlap.
pub fn sum(list: &[f64]) -> f64 {
    let (mut sums, (eights, rest)) = ([0.0; WIDTH], list.as_chunks::<WIDTH>());
    eights.iter().for_each(|eight| (0..WIDTH).for_each(|k| sums[k] += eight[k]));
    sums.iter().chain(rest).sum()
}
