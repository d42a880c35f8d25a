//! Where work runs: without the GIL, on `n_jobs` threads, and never in a pool inherited through a fork.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hmm_core::Error;
use hmm_em::{Observer, Progress};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::value_error;

/// How often a long job looks for Ctrl-C and shows its progress.
const HEARTBEAT: Duration = Duration::from_millis(50);

/// The process that first did any work, and the pools by process and thread count. A forked child has none of its
/// parent's threads, so it leaves those entries alone. Holding the GIL with this lock keeps a fork from copying it
/// locked.
static POOLS: Mutex<(Option<u32>, Vec<Entry>)> = Mutex::new((None, Vec::new()));
type Entry = ((u32, usize), Arc<ThreadPool>);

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
        let (first, pools) = &mut *POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (std::process::id(), self.0);
        if key == (*first.get_or_insert(key.0), 0) {
            return Ok(None);
        }
        if pools.iter().all(|pool| pool.0 != key) {
            pools.push((key, self.new_pool()?));
        }
        Ok(pools.iter().find(|pool| pool.0 == key).map(|pool| pool.1.clone()))
    }

    fn new_pool(self) -> PyResult<Arc<ThreadPool>> {
        let pool = ThreadPoolBuilder::new().num_threads(self.0).build();
        pool.map(Arc::new).map_err(|error| PyOSError::new_err(error.to_string()))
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
            let worker = scope.spawn(move || install(pool, || work(observer, Caller(caller))));
            let mut running = true;
            while running && exception.is_none() {
                let errand = errands.recv_timeout(HEARTBEAT);
                running = !matches!(errand, Err(RecvTimeoutError::Disconnected));
                exception = Python::attach(|py| attend(py, errand.ok())).err();
            }
            stopped.store(true, Ordering::Relaxed);
            drop(errands);
            (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), exception)
        })
    });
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
