//! The process's one temporary file, made on first use and shared out in pages.

use std::fs::File;
use std::io;
use std::ops::Range;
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

fn failure(cause: io::Error) -> Error {
    Error::Fault(format!(
        "cannot write the temporary file in {}: {cause}; TMPDIR chooses another directory",
        std::env::temp_dir().display()
    ))
}

/// A new file in the system's temporary directory. Only its owner may read it, and it has no name, so the system
/// frees it however the process ends.
pub fn temporary_file() -> Result<File> {
    let file = tempfile::tempfile().map_err(failure)?;
    #[cfg(unix)]
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)).map_err(failure)?;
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
        stretches.try_for_each(|(position, part)| self.file.write_all_at(&bytes[part], position)).map_err(failure)
    }

    /// Only failing hardware loses what was written, so like failing memory that is not an error to be handled.
    pub fn read(&self, first: usize, bytes: &mut [u8]) {
        for (position, part) in self.stretches(first, bytes.len()) {
            self.file.read_exact_at(&mut bytes[part], position).expect("the temporary file cannot be read back");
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
