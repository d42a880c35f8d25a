//! Where work runs: without the GIL, on `n_jobs` threads, and never in a pool inherited through a fork.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hmm_em::{Observer, Progress};
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::value_error;

/// How often a long job looks for Ctrl-C and shows its progress.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// The process that first did any work, and the pools by process and thread count. A forked child has none of its
/// parent's threads, so it leaves those entries alone. Holding the GIL with this lock keeps a fork from copying it
/// locked.
static POOLS: Mutex<(Option<u32>, Vec<Entry>)> = Mutex::new((None, Vec::new()));
type Entry = ((u32, usize), Arc<ThreadPool>);

/// A number of threads. 0 is one for each core.
#[derive(Clone, Copy)]
pub struct Threads(pub usize);

impl Threads {
    /// `None` is rayon's global pool, which lets a small job finish on the calling thread.
    fn pool(self, _: Python) -> PyResult<Option<Arc<ThreadPool>>> {
        let (first, pools) = &mut *POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (std::process::id(), self.0);
        if key == (*first.get_or_insert(key.0), 0) {
            return Ok(None);
        }
        if pools.iter().all(|pool| pool.0 != key) {
            let pool = ThreadPoolBuilder::new().num_threads(self.0).build();
            pools.push((key, Arc::new(pool.map_err(|error| PyOSError::new_err(error.to_string()))?)));
        }
        Ok(pools.iter().find(|pool| pool.0 == key).map(|pool| pool.1.clone()))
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
        let (pool, stopped, mut exception) = (self.pool(py)?, AtomicBool::new(false), None);
        let (sender, updates) = mpsc::channel();
        let observer = |Progress { searching, iteration, log_likelihood, gain }| {
            show.map(|_| sender.send((searching, iteration, log_likelihood, gain)));
            if stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (result, exception) = py.detach(|| {
            let (updates, (finish, finished)) = (updates, mpsc::channel());
            let attend = |py: Python| {
                py.check_signals()?;
                show.map_or(Ok(()), |show| show.call1(py, (updates.try_iter().collect::<Vec<_>>(),)).map(drop))
            };
            std::thread::scope(|scope| {
                let (pool, observer) = (pool.as_deref(), &observer);
                let worker = scope.spawn(move || (install(pool, || work(observer)), drop::<mpsc::Sender<()>>(finish)));
                let mut running = true;
                while running && exception.is_none() {
                    running = finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout);
                    exception = Python::attach(attend).err();
                }
                stopped.store(true, Ordering::Relaxed);
                (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).0, exception)
            })
        });
        match (result, exception) {
            (Ok(result), exception) => Ok((result, exception)),
            (Err(error), exception) => Err(exception.unwrap_or_else(|| value_error(error))),
        }
    }
}

fn install<T: Send>(pool: Option<&ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
