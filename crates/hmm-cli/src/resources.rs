//! The threads and the memory that a command may use.

use std::num::NonZero;

use anyhow::{Result, anyhow, bail};
use hmm_core::memory::{self, Budget};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

const MIB: usize = 1 << 20;
/// The least budget.
const LEAST: usize = 32 * MIB;
/// The program's code, and buffers of a fixed size.
const PROGRAM: usize = 12 * MIB;
/// The addresses of the program, its libraries and its first stack.
const MAPPED: usize = 32 * MIB;
/// A thread's stack, its buffers, and what the allocator holds back for it.
const THREAD: usize = 4 * MIB;
/// The least of the budget for each thread.
const THREAD_SHARE: usize = 32 * MIB;
/// With this much for each thread, the budget's slack covers what heaps of their own hold back.
const OWN_HEAP_SHARE: usize = 1024 * MIB;

/// A size such as `256M` or `1.5GB`. As in `ulimit`, Slurm and Docker, K, M, G and T are powers of 1024.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let config = parse_size::Config::new().with_binary();
    let size = config.parse_size(text.trim()).map_err(|_| "expected a size such as 512M or 4G")?;
    match usize::try_from(size).unwrap_or(usize::MAX) {
        ..LEAST => Err(format!("the least budget is {}M", LEAST / MIB)),
        size => Ok(size),
    }
}

/// Three quarters of the memory that is available, or of the limit on the container or job if that is less.
fn safe_share() -> usize {
    let Ok(mut system) = System::new() else { return usize::MAX };
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        let only = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only, false, ProcessRefreshKind::nothing().without_tasks());
        system.process(pid)?.cgroup_limits()
    });
    let limits = own.map(|limits| limits.total_memory).into_iter().chain([system.available_memory()]);
    let allowed = limits.filter(|&bytes| bytes > 0).min().and_then(|bytes| bytes.try_into().ok());
    allowed.map_or(usize::MAX, |bytes: usize| (bytes / 4 * 3).max(LEAST))
}

/// The least of the limits that `ulimit -v` and `ulimit -d` set, past which an allocation would abort the process.
fn address_space() -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, getrlimit};
        let limits = [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current);
        limits.min().and_then(|bytes| bytes.try_into().ok())
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// The largest budget within a limit on addresses. A growing list holds up to twice the addresses that it uses.
fn budget_within(limit: usize) -> usize {
    limit.saturating_sub(MAPPED) / 2
}

/// Adds to a refusal for want of memory that `--memory` alone will not help, if that is so.
pub fn with_limit(error: anyhow::Error) -> anyhow::Error {
    match address_space() {
        Some(limit) if format!("{error:#}").contains("memory budget") => anyhow!(
            "{error:#}; but ulimit holds the budget to {}M, so raise that limit to twice the budget and {}M more",
            budget_within(limit) / MIB,
            MAPPED / MIB
        ),
        _ => error,
    }
}

/// Sets the library's budget, and starts no more threads than that has room for.
pub fn claim(memory: Option<usize>, threads: Option<u16>) -> Result<()> {
    let limit = address_space();
    let memory = memory.unwrap_or_else(safe_share).min(limit.map_or(usize::MAX, budget_within));
    if memory < LEAST {
        bail!("ulimit leaves too little memory; the command needs a limit of {}M or more", (2 * LEAST + MAPPED) / MIB);
    }
    let wanted = threads.map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), usize::from);
    let afforded = wanted.min(memory / THREAD_SHARE);
    memory::set_budget(Budget::new(memory - PROGRAM - afforded * THREAD));
    // A thread's own heap takes 64 MiB of addresses at a time, used or not.
    if memory / afforded < OWN_HEAP_SHARE || limit.is_some() {
        memory::share_heap();
    }
    if threads.is_some() || afforded < wanted {
        rayon::ThreadPoolBuilder::new().num_threads(afforded).use_current_thread().build_global()?;
    }
    // Past a limit on the size of files, a write then fails like one to a full disk, rather than ending the process.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
    Ok(())
}
