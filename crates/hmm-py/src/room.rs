//! Whether there is memory for a request. A failed allocation would end the interpreter, so large ones are tried first.
//!
//! Limits such as `ulimit -v` show as a refused reservation. The machine's and the container's memory do not, since
//! the system promises more than it has, so on Linux they are looked up.

use std::sync::atomic::{AtomicUsize, Ordering};

use hmm_core::emission::{Schema, Support};
use hmm_core::memory::{self, Budget};
use hmm_core::{Corpus, Error, Model, Values};
use hmm_emissions::families;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::errors::memory_error;
use crate::reading::Group;

pub const MIB: usize = 1 << 20;
/// Smaller requests belong to calls so short that trying them first would show.
const LEAST_TRIED: usize = 2 * MIB;
/// The same for looking up the machine's memory.
const LEAST_LOOKED_UP: usize = 64 * MIB;
/// Left over for the many small allocations that nobody counts.
const SLACK: usize = 32 * MIB;
/// More than any machine has.
const BOUNDLESS: usize = usize::MAX / 4;

/// Whether the allocator grants this much at once. The pages are never touched.
pub fn is_granted(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes.saturating_add(SLACK)).is_ok();
    std::hint::black_box(&trial);
    is_granted
}

/// The free memory and swap, or the container's limit if that is less.
fn physical() -> usize {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let table = read("/proc/meminfo");
    let entry = |name| {
        let line = table.lines().find_map(|line| line.strip_prefix(name))?;
        line.trim_end_matches("kB").trim().parse::<usize>().ok()
    };
    let free = entry("MemAvailable:").map(|kib| (kib + entry("SwapFree:").unwrap_or(0)).saturating_mul(1024));
    let container = read("/sys/fs/cgroup/memory.max").trim().parse().unwrap_or(BOUNDLESS);
    free.unwrap_or(BOUNDLESS).min(container)
}

/// The most that could be allocated now.
fn available() -> usize {
    let mut refused = physical();
    if is_granted(refused) {
        return refused;
    }
    let mut granted = 0;
    while refused - granted > MIB {
        let middle = granted.midpoint(refused);
        if is_granted(middle) {
            granted = middle;
        } else {
            refused = middle;
        }
    }
    granted
}

/// Raises `MemoryError` unless `what` (a noun phrase) can have `count` items of `each` bytes.
#[pyfunction]
pub fn require(what: &str, count: usize, each: usize) -> PyResult<()> {
    let bytes = count.saturating_mul(each);
    if bytes < LEAST_TRIED || (is_granted(bytes) && (bytes < LEAST_LOOKED_UP || bytes <= physical())) {
        return Ok(());
    }
    Err(memory_error(what, bytes, available()))
}

/// The same for a model that has yet to be built, since the engine measures only those that exist.
pub fn require_model(corpus: &Corpus, states: Option<usize>, groups: &[Group]) -> PyResult<()> {
    /// The copies of the parameters that exist before training begins.
    const COPIES: usize = 6;
    let states = states.or(corpus.labels().map(|labels| labels.alphabet().len())).unwrap_or(1);
    // Whatever is wrong with the form itself, the engine says.
    let Ok(chain) = Model::chain_shapes(states) else { return Ok(()) };
    let mut shapes = Vec::from(chain);
    for (columns, specs) in groups {
        let family = specs.first().and_then(|spec| families().find(spec).ok());
        if let Some(family) = family.filter(|family| family.support() != Support::Symbols) {
            let schema = Schema::numbers(columns.iter().map(String::as_str));
            shapes.extend(schema.shapes(family.as_ref(), states).unwrap_or_default());
        }
    }
    let mut entries: usize = shapes.iter().map(|shape| shape.size()).sum();
    for column in corpus.columns() {
        if let Values::Symbols(symbols) = column.values() {
            entries += states * symbols.alphabet().len();
        }
    }
    require("a model of this size", entries, COPIES * size_of::<f64>())
}

/// The jobs that hold an [`Allowance`].
static JOBS: AtomicUsize = AtomicUsize::new(0);

/// Keeps the engine within the memory that is available now, until it is dropped.
pub struct Allowance(());

impl Allowance {
    /// For work on `bytes` of data and parameters. Measuring the room would show in a small job, so it gets none.
    pub fn for_job(bytes: usize) -> hmm_core::Result<Option<Self>> {
        const SMALL_JOB: usize = MIB / 2;
        if bytes < SMALL_JOB {
            return Ok(None);
        }
        // The budget covers the stores that exist already, which a refusal shows.
        let stored = match memory::check("everything", usize::MAX) {
            Err(Error::Memory { free, .. }) => memory::budget().total.saturating_sub(free),
            _ => 0,
        };
        JOBS.fetch_add(1, Ordering::SeqCst);
        // As in the command, a quarter is left for what the engine does not count.
        memory::set_budget(Budget::new(stored + available() / 4 * 3));
        let allowance = Self(());
        memory::check("getting started", MIB)?;
        Ok(Some(allowance))
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        if JOBS.fetch_sub(1, Ordering::SeqCst) == 1 {
            memory::set_budget(Budget { total: usize::MAX, for_stores: usize::MAX });
        }
    }
}

/// A failure to start threads, which is for want of address space or of processes.
pub fn no_threads(cause: impl std::fmt::Display) -> PyErr {
    PyMemoryError::new_err(format!("could not start the threads: {cause}; n_jobs sets their number"))
}
