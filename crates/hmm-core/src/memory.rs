//! The process's memory budget. There is none until [`set_budget`] is called.
//!
//! Two things draw on it. A [`Store`](crate::Store) stays in memory while there is room, and otherwise moves to a
//! temporary file. Work whose size follows from the model [`reserve`]s its memory, and runs fewer jobs at once when
//! there is little. Neither changes any result.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rayon::prelude::*;

pub use crate::hints::share_heap;
use crate::{Error, Result};

static TOTAL: AtomicUsize = AtomicUsize::new(usize::MAX);
static FOR_STORES: AtomicUsize = AtomicUsize::new(usize::MAX);
static STORED: AtomicUsize = AtomicUsize::new(0);
static RESERVED: AtomicUsize = AtomicUsize::new(0);
static OUTGROWN: AtomicBool = AtomicBool::new(false);

/// Bytes for the library's data and work. The program itself, and its threads' stacks, come on top.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The whole.
    pub total: usize,
    /// The most of it that stores may take.
    pub for_stores: usize,
}

impl Budget {
    /// Lets stores take half of `total`.
    pub fn new(total: usize) -> Self {
        Self { total, for_stores: total / 2 }
    }
}

/// Bounds what is allocated from now on.
pub fn set_budget(budget: Budget) {
    TOTAL.store(budget.total, Relaxed);
    FOR_STORES.store(budget.for_stores, Relaxed);
}

/// The budget in force.
pub fn budget() -> Budget {
    Budget { total: TOTAL.load(Relaxed), for_stores: FOR_STORES.load(Relaxed) }
}

/// The bytes that a pass over a store may work on at a time.
pub fn lot() -> usize {
    (budget().for_stores / 4).clamp(1 << 10, 1 << 30)
}

/// A part of the budget, which is given back when this is dropped.
#[derive(Debug)]
pub struct Lease {
    account: &'static AtomicUsize,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.account.fetch_sub(self.bytes, Relaxed);
        }
    }
}

impl Lease {
    /// No bytes yet, for a store.
    pub(crate) fn for_store() -> Self {
        Self { account: &STORED, bytes: 0 }
    }

    /// Grows to `bytes` if there is room. Once a store of unknown size has outgrown the budget, the rest of the
    /// corpus will too, so such stores then leave most of it to work.
    pub(crate) fn grow(&mut self, bytes: usize, size_is_known: bool) -> bool {
        let Budget { total, for_stores } = budget();
        let share = if !size_is_known && OUTGROWN.load(Relaxed) { for_stores / 8 } else { for_stores };
        let (most, more) = (share.min(total.saturating_sub(RESERVED.load(Relaxed))), bytes - self.bytes);
        let granted = STORED.try_update(Relaxed, Relaxed, |stored| stored.checked_add(more).filter(|&sum| sum <= most));
        match granted {
            Ok(_) => self.bytes = bytes,
            Err(_) => _ = OUTGROWN.fetch_or(!size_is_known, Relaxed),
        }
        granted.is_ok()
    }
}

/// Fails unless `what` (a noun phrase) could have `bytes` with no other work going on.
pub fn check(what: &'static str, bytes: usize) -> Result<()> {
    let free = budget().total.saturating_sub(STORED.load(Relaxed));
    if bytes > free { Err(Error::Memory { what, needed: bytes, free }) } else { Ok(()) }
}

/// A budget for a whole process, in MiB, that leaves `bytes` for work. Stores may take half of it, and the program and
/// its threads a fixed part and an eighth.
pub(crate) fn ample_mebibytes(bytes: usize) -> usize {
    const PROGRAM: usize = 32;
    (bytes.div_ceil(1 << 20) * 5 / 2 + PROGRAM).next_multiple_of(PROGRAM)
}

/// Sets `bytes` aside, if they pass the [`check`].
pub fn reserve(what: &'static str, bytes: usize) -> Result<Lease> {
    check(what, bytes)?;
    RESERVED.fetch_add(bytes, Relaxed);
    Ok(Lease { account: &RESERVED, bytes })
}

/// Sets memory aside for up to `most` jobs of `each` bytes, and says how many may run at once. One always may.
pub fn admit(each: usize, most: usize) -> (usize, Lease) {
    let free = budget().total.saturating_sub(STORED.load(Relaxed));
    let jobs = |reserved: usize| (free.saturating_sub(reserved) / each.max(1)).min(most).max(1);
    let jobs = jobs(RESERVED.update(Relaxed, Relaxed, |reserved| reserved + jobs(reserved) * each));
    (jobs, Lease { account: &RESERVED, bytes: jobs * each })
}

/// Maps `items` in parallel and in order, as many at once as there is room for at `each` bytes apiece.
pub fn map_within<T: Sync, U: Send>(items: &[T], each: usize, map: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let (at_once, _lease) = admit(each, items.len());
    items.chunks(at_once).flat_map(|items| items.par_iter().map(&map).collect::<Vec<_>>()).collect()
}
