//! Writing a file in the format that its name asks for, so that it is either whole or untouched.

mod form;
pub mod parquet;
mod target;
mod tsv;
mod typing;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub use self::form::{Form, extension};
use self::target::Target;
pub use self::target::{is_same_file, is_standard_input, is_standard_output};
pub use self::tsv::CsvToTsv;
pub use self::typing::ColumnType;
use crate::compression::Compression;

/// The size of the buffer in front of an output.
pub const BUFFER_BYTES: usize = 1 << 16;

/// A file that could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// Fails if [`write()`] could not even begin, without changing anything. Call it before long work.
pub fn check(path: &Path) -> Result<(), WriteError> {
    Target::of(path).map(drop).map_err(|cause| WriteError { path: path.into(), cause })
}

/// Has `fill` write a temporary file beside `path`, and then renames that into place. On Linux the file has no name
/// until it is whole, so not even a killed process leaves part of one.
///
/// A name that ends in `.gz` or `.zst` is compressed. A device, a pipe, or a file that was redirected to this process
/// is written in place.
pub fn write(path: &Path, fill: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>) -> Result<(), WriteError> {
    let buffered = |out: &mut (dyn Write + Send)| {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        fill(&mut out)?;
        out.flush()
    };
    let written = Target::of(path).and_then(|target| {
        target.write(|mut file| match Compression::of(path) {
            Some(compression) => compression.encode(file, buffered),
            None => buffered(&mut file),
        })
    });
    written.map_err(|cause| WriteError { path: path.into(), cause })
}
