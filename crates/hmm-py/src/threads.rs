//! Where work runs: without the GIL, on `n_jobs` threads, and never in a pool inherited through a fork.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hmm_core::{Error, memory};
use hmm_em::{Observer, Progress};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rayon::{BroadcastContext, ThreadPool, ThreadPoolBuilder};

use crate::errors::value_error;
use crate::room::{MIB, is_granted, no_threads};

/// How often a long job looks for Ctrl-C and shows its progress.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// The pools that are kept for later calls, besides rayon's global one.
const KEPT_POOLS: usize = 2;
/// A thread's stack and buffers.
const THREAD_BYTES: usize = 4 * MIB;
/// The address space that glibc takes for a thread's own heap, and as much again while it aligns it.
const HEAP_BYTES: usize = 128 * MIB;

/// Holding the GIL with this lock keeps a fork from copying it locked.
static POOLS: Mutex<Pools> = Mutex::new(Pools { process: None, global: Global::Unstarted, kept: Vec::new() });

struct Pools {
    /// The process whose threads these are.
    process: Option<u32>,
    global: Global,
    /// By thread count, with the one that was used last at the end.
    kept: Vec<(usize, Arc<ThreadPool>)>,
}

/// Rayon's global pool, which can be started only once.
#[derive(PartialEq)]
enum Global {
    Unstarted,
    Running,
    Lost,
}

type Errand = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

/// The Python thread that waits for a job. It alone sees Ctrl-C, so the job has it make the calls that may block.
pub struct Caller(mpsc::Sender<Errand>);

impl Caller {
    /// A `ValueError` comes back as an error about the model. Any other exception is a fault, and ends the job.
    pub fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> hmm_core::Result<T> {
        let (reply, answer) = mpsc::channel();
        let errand = move |py: Python| {
            let outcome = match call(py) {
                Ok(value) => Ok(value),
                Err(error) if error.is_instance_of::<PyValueError>(py) => {
                    Err(Error::Model(error.value(py).to_string()))
                }
                Err(error) => return Err(error),
            };
            reply.send(outcome).ok();
            Ok(())
        };
        // An errand that fails, or is never run, drops its end of the channel.
        self.0.send(Box::new(errand)).ok();
        answer.recv().unwrap_or_else(|_| Err(Error::Fault("the job was cut short".into())))
    }
}

/// A number of threads. 0 is one for each core.
#[derive(Clone, Copy)]
pub struct Threads(pub usize);

impl Threads {
    /// `None` is rayon's global pool, which lets a small job finish on the calling thread.
    fn pool(self, _: Python) -> PyResult<Option<Arc<ThreadPool>>> {
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        let process = std::process::id();
        if pools.process.replace(process).is_some_and(|before| before != process) {
            // A forked child has none of its parent's threads, not even to tell them to end.
            std::mem::forget(std::mem::take(&mut pools.kept));
            pools.global = Global::Lost;
        }
        if self.0 == 0 && pools.global == Global::Unstarted {
            let builder = self.builder()?;
            pools.global = Global::Lost;
            builder.build_global().map_err(no_threads)?;
            rayon::broadcast(claim_heap);
            pools.global = Global::Running;
        }
        if self.0 == 0 && pools.global == Global::Running {
            return Ok(None);
        }
        let pool = match pools.kept.iter().position(|(count, _)| *count == self.0) {
            Some(index) => pools.kept.remove(index).1,
            None => self.new_pool()?,
        };
        if pools.kept.len() == KEPT_POOLS {
            // Its threads end when the calls that use it have.
            pools.kept.remove(0);
        }
        pools.kept.push((self.0, pool.clone()));
        Ok(Some(pool))
    }

    /// Fails if there is no room for the threads.
    fn builder(self) -> PyResult<ThreadPoolBuilder> {
        let count = match self.0 {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            count => count,
        };
        if !is_granted(count * THREAD_BYTES) {
            return Err(no_threads(format!("there is no room for {count} stacks")));
        }
        if !has_address_space(count) {
            memory::share_heap();
        }
        Ok(ThreadPoolBuilder::new().num_threads(self.0))
    }

    fn new_pool(self) -> PyResult<Arc<ThreadPool>> {
        let pool = self.builder()?.build().map_err(no_threads)?;
        pool.broadcast(claim_heap);
        Ok(Arc::new(pool))
    }

    /// Runs `work` to its end.
    pub fn run<T: Send>(self, py: Python, work: impl FnOnce() -> hmm_core::Result<T> + Send) -> PyResult<T> {
        let pool = self.pool(py)?;
        py.detach(|| install(pool.as_deref(), work)).map_err(value_error)
    }

    /// Runs `work` while this thread handles signals and passes the updates to `show`, a list at a time.
    /// An exception from either makes the observer break, and is returned with the result.
    pub fn watch<T: Send>(
        self,
        py: Python,
        show: Option<&Py<PyAny>>,
        work: impl FnOnce(&Observer) -> hmm_core::Result<T> + Send,
    ) -> PyResult<(T, Option<PyErr>)> {
        supervise(py, self.pool(py)?, show, |observer, caller| (work(observer), caller).0)
    }

    /// The same for work that has this thread call Python. It gets threads of its own, since they wait meanwhile,
    /// and what they wait for may need the shared ones.
    pub fn serve<T: Send>(
        self,
        py: Python,
        show: Option<&Py<PyAny>>,
        work: impl FnOnce(&Observer, Caller) -> hmm_core::Result<T> + Send,
    ) -> PyResult<(T, Option<PyErr>)> {
        supervise(py, Some(self.new_pool()?), show, work)
    }
}

/// Whether heaps of their own for so many threads would leave most of the address space to the work. They are tried
/// one by one, since the system may refuse their sum at once although it is never used.
fn has_address_space(threads: usize) -> bool {
    const SHARE: usize = 4;
    let mut trials = vec![Vec::<u8>::new(); threads + 1];
    let is_granted = trials.iter_mut().all(|trial| trial.try_reserve_exact(SHARE * HEAP_BYTES).is_ok());
    std::hint::black_box(&trials);
    is_granted
}

/// Has a new thread set up its heap now, and not after the room for a request was measured.
fn claim_heap(_: BroadcastContext) {
    std::hint::black_box(Box::new(0));
}

/// The work is taken to be over when it drops its [`Caller`].
fn supervise<T: Send>(
    py: Python,
    pool: Option<Arc<ThreadPool>>,
    show: Option<&Py<PyAny>>,
    work: impl FnOnce(&Observer, Caller) -> hmm_core::Result<T> + Send,
) -> PyResult<(T, Option<PyErr>)> {
    let (stopped, mut exception) = (AtomicBool::new(false), None);
    let (sender, updates) = mpsc::channel();
    let observer = |Progress { searching, iteration, log_likelihood, gain }| {
        show.map(|_| sender.send((searching, iteration, log_likelihood, gain)));
        if stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let (result, exception) = py.detach(|| {
        let (updates, (caller, errands)) = (updates, mpsc::channel());
        let attend = |py: Python, errand: Option<Errand>| {
            errand.map_or(Ok(()), |errand| errand(py))?;
            py.check_signals()?;
            show.map_or(Ok(()), |show| show.call1(py, (updates.try_iter().collect::<Vec<_>>(),)).map(drop))
        };
        std::thread::scope(|scope| {
            let (pool, observer) = (pool.as_deref(), &observer);
            let job = move || install(pool, || work(observer, Caller(caller)));
            let worker = std::thread::Builder::new().spawn_scoped(scope, job).map_err(no_threads)?;
            let mut running = true;
            while running && exception.is_none() {
                let errand = errands.recv_timeout(HEARTBEAT);
                running = !matches!(errand, Err(RecvTimeoutError::Disconnected));
                exception = Python::attach(|py| attend(py, errand.ok())).err();
            }
            stopped.store(true, Ordering::Relaxed);
            drop(errands);
            PyResult::Ok((worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), exception))
        })
    })?;
    match (result, exception) {
        (Ok(result), exception) => Ok((result, exception)),
        (Err(error), exception) => Err(exception.unwrap_or_else(|| value_error(error))),
    }
}

fn install<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
