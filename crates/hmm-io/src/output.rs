//! Writing a file so that it is either whole or untouched.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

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

/// Has `fill` write a temporary file beside `path`, and then renames that into place.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
    let buffered = |file: &File| {
        let mut writer = BufWriter::with_capacity(1 << 16, file);
        fill(&mut writer).and_then(|()| writer.flush())
    };
    let written = draft(path).and_then(|draft| match draft {
        Some((temporary, target)) => {
            buffered(temporary.as_file())?;
            temporary.as_file().sync_data()?;
            temporary.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => buffered(&File::options().write(true).open(path)?),
    });
    written.map_err(|cause| WriteError { path: path.into(), cause })
}

/// A temporary file and the path that it is to replace, or `None` for a device or pipe, which is written in place.
fn draft(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(fs::Metadata::is_dir) || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return Ok(None);
    }
    // Replacing a link would cut it, so replace what it points to.
    let target = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let directory = target.parent().unwrap_or(&target);
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let temporary = tempfile::Builder::new().prefix(".hmm-").make_in(directory, create)?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    Ok(Some((temporary, target)))
}
