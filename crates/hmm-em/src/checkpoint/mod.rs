//! Resuming a job where it was cut off.
//!
//! A job is deterministic, so it is resumed by running it again with a *journal* of what is known: the results of
//! finished steps, and the state of each run. Every step has a key, which is its path in the job, and takes its
//! result from the journal if it is there. A finished step replaces the entries below it, so the journal stays small.

mod file;
mod identity;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hmm_core::{Error, Result, Store, catch_failed_reads};
pub(crate) use identity::Identity;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The longest wait between saves, unless they are slow.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// The wait is at least this many times what the last save took.
const WAIT_PER_SAVE: u32 = 10;

/// Encoded values by key. They are stores, because the runs of a search may be more than fit in memory.
type Entries = BTreeMap<String, Arc<Store<u8>>>;

/// What is known of a job. Without a file, it only holds runs that wait their turn.
#[derive(Default)]
pub(crate) struct Journal {
    entries: Mutex<Entries>,
    file: Option<(PathBuf, Identity, Mutex<Schedule>)>,
}

struct Schedule {
    began: Instant,
    /// When the next save is due. After an interruption there is none, as steps then end before they are finished.
    due: Option<Instant>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `job` with the journal in the file at `path`, if there is a path, and leaves its last state there.
pub(crate) fn resumable<T>(
    path: Option<&PathBuf>,
    identity: impl FnOnce() -> Result<Identity>,
    job: impl FnOnce(&Step) -> Result<T>,
) -> Result<T> {
    catch_failed_reads(|| {
        let Some(path) = path else { return job(&Step::default()) };
        let identity = identity()?;
        let began = Instant::now();
        let entries = file::read(path, &identity)?.into();
        let schedule = Schedule { began, due: Some(began) };
        let journal = Journal { entries, file: Some((path.clone(), identity, schedule.into())) };
        let outcome = job(&Step::root(&journal))?;
        journal.save(true).map(|()| outcome)
    })
}

impl Journal {
    /// Saves if that is due, or for the `last` time. Early saves come sooner, so that short sittings add up too.
    fn save(&self, last: bool) -> Result<()> {
        let Some((path, identity, schedule)) = &self.file else { return Ok(()) };
        let (mut schedule, now) = (locked(schedule), Instant::now());
        if schedule.due.is_none_or(|due| now < due && !last) {
            return Ok(());
        }
        let entries = locked(&self.entries).clone();
        file::write(path, identity, &entries)?;
        let wait = (schedule.began.elapsed() / 4).min(LONGEST_WAIT).max(WAIT_PER_SAVE * now.elapsed());
        schedule.due = (!last).then(|| Instant::now() + wait);
        Ok(())
    }
}

/// One step of a job. The default has no journal, so it remembers nothing and costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Step<'a> {
    journal: Option<&'a Journal>,
    /// Ends in a slash, so that the steps below it are those whose keys begin with it.
    key: String,
}

impl<'a> Step<'a> {
    pub fn root(journal: &'a Journal) -> Self {
        Self { journal: Some(journal), key: "/".into() }
    }

    /// A part of this step.
    pub fn part(&self, name: impl Display) -> Self {
        Self { key: self.journal.map(|_| format!("{}{name}/", self.key)).unwrap_or_default(), ..*self }
    }

    /// Whether what is recorded can be recalled.
    pub fn remembers(&self) -> bool {
        self.journal.is_some()
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let entry = self.journal.and_then(|journal| locked(&journal.entries).get(&self.key).cloned());
        let decoded = entry.map(|bytes| file::FORMAT.decode(&bytes.read(0..bytes.len())));
        decoded.transpose().map_err(|error| Error::Fault(error.to_string()))
    }

    /// Replaces all that is known of this step and its parts.
    pub fn record<T: Serialize>(&self, value: impl FnOnce() -> T) -> Result<()> {
        if self.remembers() {
            let mut entry = Store::default();
            entry.append(&file::FORMAT.to_bytes(&value()))?;
            self.replace(Some(entry));
        }
        Ok(())
    }

    /// Saves the journal for the last time.
    pub fn close(&self) -> Result<()> {
        self.journal.map_or(Ok(()), |journal| journal.save(true))
    }

    pub fn forget(&self) {
        self.replace(None);
    }

    fn replace(&self, entry: Option<Store<u8>>) {
        let Some(mut entries) = self.journal.map(|journal| locked(&journal.entries)) else { return };
        entries.extract_if(self.key.clone()..format!("{}{}", self.key, char::MAX), |_, _| true).for_each(drop);
        entries.extend(entry.map(|entry| (self.key.clone(), entry.into())));
    }

    /// After each update of a run: records its `state` if it has not been since the save that is next was planned,
    /// and saves if that is due or the job is `interrupted` here. `recorded` is for the run to keep.
    pub fn keep_up<T: Serialize>(
        &self,
        recorded: &mut Option<Instant>,
        interrupted: bool,
        state: impl FnOnce() -> T,
    ) -> Result<()> {
        let Some(journal @ Journal { file: Some((.., schedule)), .. }) = self.journal else { return Ok(()) };
        let due = locked(schedule).due;
        if interrupted || due.is_some_and(|due| due <= Instant::now()) || due != *recorded {
            self.record(state)?;
            journal.save(interrupted)?;
            *recorded = due;
        }
        Ok(())
    }
}
