//! The process's one temporary file, made on first use and shared out in pages.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::{Error, Result};

pub(super) const PAGE: usize = 1 << 20;

static FILE: OnceLock<File> = OnceLock::new();
/// How many pages the file has, and those of them that are free.
static PAGES: Mutex<(u64, Vec<u64>)> = Mutex::new((0, Vec::new()));

/// Bytes in the temporary file.
pub(super) struct Extent {
    /// Tells it from every other extent that there has been.
    pub id: u64,
    pub length: usize,
    file: &'static File,
    pages: Vec<u64>,
}

/// Runs `work`, and returns the error if it fails to read a [`Store`](super::Store) back from the temporary file.
/// Training, packing and passes over a corpus do this themselves.
pub fn catch_failed_reads<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast::<Error>() {
        Ok(error) => Err((*error).into()),
        Err(other) => panic::resume_unwind(other),
    })
}

fn write_failure(cause: io::Error) -> Error {
    failure("write", &cause)
}

fn failure(action: &str, cause: &io::Error) -> Error {
    Error::Fault(format!(
        "cannot {action} the temporary file in {}: {cause}; TMPDIR chooses another directory",
        std::env::temp_dir().display()
    ))
}

/// A new file in the system's temporary directory. Only its owner may read it, and it has no name, so the system
/// frees it however the process ends.
pub fn temporary_file() -> Result<File> {
    let file = tempfile::tempfile().map_err(write_failure)?;
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)).map_err(write_failure)?;
    Ok(file)
}

impl Extent {
    pub fn new() -> Result<Self> {
        static IDS: AtomicU64 = AtomicU64::new(1);
        let file = match FILE.get() {
            Some(file) => file,
            None => temporary_file().map(|file| FILE.get_or_init(|| file))?,
        };
        Ok(Self { id: IDS.fetch_add(1, Ordering::Relaxed), length: 0, file, pages: Vec::new() })
    }

    /// Adds bytes that must be written before they are read.
    pub fn grow(&mut self, bytes: usize) {
        self.length += bytes;
        while self.pages.len() * PAGE < self.length {
            let (count, free) = &mut *PAGES.lock().unwrap_or_else(PoisonError::into_inner);
            self.pages.push(free.pop().unwrap_or_else(|| std::mem::replace(count, *count + 1)));
        }
    }

    /// For each page under `length` bytes from `first`: the position in the file, and its share of `0..length`.
    fn stretches(&self, first: usize, length: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
        assert!(first + length <= self.length, "bytes {first}+{length} are outside a store of {}", self.length);
        (first / PAGE..(first + length).div_ceil(PAGE)).map(move |page| {
            let bytes = first.max(page * PAGE)..(first + length).min((page + 1) * PAGE);
            (self.pages[page] * PAGE as u64 + (bytes.start % PAGE) as u64, bytes.start - first..bytes.end - first)
        })
    }

    pub fn write(&self, first: usize, bytes: &[u8]) -> Result<()> {
        let mut stretches = self.stretches(first, bytes.len());
        stretches.try_for_each(|(position, part)| self.file.write_all_at(&bytes[part], position)).map_err(write_failure)
    }

    /// Reads are everywhere and only failing hardware fails one, so a failure unwinds to [`catch_failed_reads`].
    pub fn read(&self, first: usize, bytes: &mut [u8]) {
        for (position, part) in self.stretches(first, bytes.len()) {
            if let Err(cause) = self.file.read_exact_at(&mut bytes[part], position) {
                panic::resume_unwind(Box::new(failure("read", &cause)));
            }
        }
    }

    /// Has the system fetch a page from the disk in the background, if the extent has that page.
    pub fn fetch(&self, page: usize) {
        #[cfg(target_os = "linux")]
        if let Some(page) = self.pages.get(page) {
            use rustix::fs::{Advice, fadvise};
            // Advice that is not taken only costs time.
            let _ = fadvise(self.file, page * PAGE as u64, (PAGE as u64).try_into().ok(), Advice::WillNeed);
        }
        #[cfg(not(target_os = "linux"))]
        let _ = page;
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        // Reversed, so that the next extent gets them in the file's order.
        PAGES.lock().unwrap_or_else(PoisonError::into_inner).1.extend(self.pages.iter().rev());
    }
}

#[cfg(unix)]
use std::os::unix::fs::FileExt;

/// Unix's reads and writes at a position, for systems whose files have only a shared cursor.
#[cfg(not(unix))]
trait FileExt: Copy + io::Read + io::Write + io::Seek {
    fn at(mut self, position: u64, transfer: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        let _cursor = PAGES.lock();
        self.seek(io::SeekFrom::Start(position)).and_then(|_| transfer(&mut self))
    }

    fn read_exact_at(self, bytes: &mut [u8], position: u64) -> io::Result<()> {
        self.at(position, |file| file.read_exact(bytes))
    }

    fn write_all_at(self, bytes: &[u8], position: u64) -> io::Result<()> {
        self.at(position, |file| file.write_all(bytes))
    }
}

#[cfg(not(unix))]
impl FileExt for &File {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_read_on_any_thread_is_an_error() {
        let empty = Box::leak(Box::new(temporary_file().unwrap()));
        let mut extent = Extent::new().unwrap();
        extent.file = empty;
        extent.grow(8);
        let outcome: Result<_> = catch_failed_reads(|| Ok(rayon::join(|| (), || extent.read(0, &mut [0; 8]))));
        assert!(matches!(outcome, Err(Error::Fault(cause)) if cause.starts_with("cannot read the temporary file")));
    }
}
