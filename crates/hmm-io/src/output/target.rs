//! What a path leads to, and so whether it is replaced or added to.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

/// The longest chain of links that Linux follows.
const MOST_LINKS: usize = 40;

pub enum Target {
    /// A temporary file that is to take the path's place.
    Draft(AtomicWriteFile),
    /// The file behind standard output or error. Writing through the stream keeps the place that the shell chose.
    Stream(Handle),
    /// A device or a pipe.
    Device(PathBuf),
    /// A file that the caller holds open, such as `/dev/fd/3`.
    Descriptor(PathBuf),
}

impl Target {
    pub fn of(path: &Path) -> io::Result<Self> {
        if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if path.exists() && !path.is_file() {
            return Ok(Self::Device(path.into()));
        }
        let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
        if let Some(stream) = streams.find(|stream| leads_to(path, stream)) {
            return Ok(Self::Stream(stream));
        }
        let end = follow_links(path)?;
        if is_descriptor(&end) {
            return Ok(Self::Descriptor(end));
        }
        // Replacing a link would cut it, and give the new file the link's mode of 0777.
        AtomicWriteFile::open(end).map(Self::Draft)
    }

    pub fn write(self, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Draft(draft) => {
                fill(draft.as_file())?;
                draft.commit()
            }
            Self::Stream(stream) => fill(stream.as_file()),
            Self::Device(path) => fill(&File::options().write(true).open(path)?),
            Self::Descriptor(path) => fill(&File::options().append(true).open(path)?),
        }
    }
}

/// Where `path` ends, whether or not anything is there. A file descriptor is an end, although it looks like a link.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(directory), Some(name)) = (path.parent(), path.file_name()) else { return Ok(path) };
        let directory = directory.canonicalize()?;
        path = directory.join(name);
        if is_descriptor(&path) || !path.is_symlink() {
            return Ok(path);
        }
        path = directory.join(fs::read_link(&path)?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn is_descriptor(path: &Path) -> bool {
    path.starts_with("/dev/fd") || path.starts_with("/proc") && path.parent().is_some_and(|up| up.ends_with("fd"))
}

/// Only regular files are opened to compare them, since opening a pipe waits for its other end.
fn leads_to(path: &Path, file: &Handle) -> bool {
    path.is_file() && Handle::from_path(path).is_ok_and(|own| own == *file)
}

/// Whether `path` is the file that standard input was redirected from.
pub fn is_standard_input(path: &Path) -> bool {
    Handle::stdin().is_ok_and(|stream| leads_to(path, &stream))
}

/// Whether `path` is the file that standard output was redirected to.
pub fn is_standard_output(path: &Path) -> bool {
    Handle::stdout().is_ok_and(|stream| leads_to(path, &stream))
}

/// Whether two paths, which need not exist yet, lead to one file through any symbolic or hard links.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    if one.is_file() && Handle::from_path(one).is_ok_and(|one| leads_to(other, &one)) {
        return true;
    }
    matches!((follow_links(one), follow_links(other)), (Ok(one), Ok(other)) if one == other)
}
