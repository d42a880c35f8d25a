//! Writing a file so that it is either whole or untouched.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

/// A file that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// Fails if [`write`] could not even begin, without changing anything. Call it before long work.
pub fn check(path: &Path) -> Result<(), WriteError> {
    draft(path).map(drop).map_err(|cause| WriteError { path: path.into(), cause })
}

/// Has `fill` write a temporary file beside `path`, and then renames that into place. On Linux the file has no name
/// until it is whole, so not even a killed process leaves part of one.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
    let buffered = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        fill(&mut writer).and_then(|()| writer.flush())
    };
    let written = draft(path).and_then(|draft| match draft {
        Some(draft) => buffered(draft.as_file()).and_then(|()| draft.commit()),
        None => buffered(&File::options().write(true).open(path)?),
    });
    written.map_err(|cause| WriteError { path: path.into(), cause })
}

/// A temporary file that is to replace `path`, or `None` for a device or pipe, which is written in place.
fn draft(path: &Path) -> io::Result<Option<AtomicWriteFile>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Ok(None);
    }
    // Replacing a link would cut it, so replace what it points to.
    let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    AtomicWriteFile::open(target).map(Some)
}
