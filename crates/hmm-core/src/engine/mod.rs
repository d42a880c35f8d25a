//! The one sweep that scoring, decoding and training all run on.
//!
//! From the outside in: [`layout`] cuts a corpus into *batches* of sixteen *pieces*, each a sequence or part of a
//! long one. [`sweep`] maps over batches in parallel, and [`joins`] connects the pieces of a long sequence.
//! [`walk`] takes one batch through cache-sized *windows*, in *chunks* that a family scores in one call. The
//! recursions in [`kernels`] are written once, over the number systems in [`semiring`].
//!
//! Tiles are laid out `[step][half][state][lane]`: a step is two rows of eight lanes, so that two independent
//! vectors are in flight and share each broadcast transition probability.

mod chain;
mod filtering;
mod joins;
mod kernels;
mod layout;
mod likelihood;
mod message;
mod output;
mod packing;
mod semiring;
mod smoothing;
mod source;
mod stored;
mod sweep;
mod traceback;
mod walk;

pub(crate) use chain::Chains;
pub(crate) use filtering::Filtered;
pub(crate) use layout::parts;
pub(crate) use output::Output;
pub use packing::{Packed, Packing, Unseen};
pub(crate) use semiring::log_sum;
pub use smoothing::{Collector, Smoothed};
pub(crate) use sweep::Goal;
pub use sweep::Sweep;

use crate::vector::WIDTH;

/// Rows of lanes in one step.
const HALVES: usize = 2;

/// Pieces in a batch.
const LANES: usize = HALVES * WIDTH;

/// The distance between rows of `states` entries. Multiples of 8 would crowd a column into a few cache sets.
const fn stride(states: usize) -> usize {
    if states >= 16 && states.is_multiple_of(8) { states + 1 } else { states }
}
