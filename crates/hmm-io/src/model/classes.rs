//! A directory with a model file for each class.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::ModelError;
use crate::output::{self, WriteError};

/// The longest part of a file's name that comes from its class.
const LONGEST_NAME: usize = 80;

/// The model files in a directory, by name.
pub fn list(directory: &Path) -> Result<Vec<PathBuf>, ModelError> {
    let entries = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let mut paths = entries.map_err(|cause| ModelError::Read { path: directory.into(), cause })?;
    let hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| {
        !hidden(path) && path.extension().is_some_and(|extension| extension == "json" || extension == "bin")
    });
    paths.sort();
    Ok(paths)
}

/// Makes the directory, and gives each class a path in it that is safe and distinct on any file system.
/// Fails if other models are there, since they would be taken for classes.
pub fn prepare(directory: &Path, classes: &[&str]) -> Result<Vec<PathBuf>, WriteError> {
    let failure = |cause| WriteError { path: directory.into(), cause };
    let mut taken = HashSet::new();
    let path = |class: &&str| {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let mut name: String = class.chars().take(LONGEST_NAME).map(safe).collect();
        let (stem, mut copies) = (name.clone(), 1);
        while name.is_empty() || !taken.insert(name.to_lowercase()) {
            copies += 1;
            name = format!("{stem}~{copies}");
        }
        directory.join(name + ".json")
    };
    let paths: Vec<_> = classes.iter().map(path).collect();
    fs::create_dir_all(directory).map_err(failure)?;
    let (ours, existing): (HashSet<_>, _) =
        (paths.iter().collect(), list(directory).map_err(|error| failure(io::Error::other(error)))?);
    if let Some(other) = existing.iter().find(|path| !ours.contains(path)) {
        let cause = format!(
            "it holds {}, which would be taken for one more class; move that, or choose another directory",
            other.display()
        );
        return Err(failure(io::Error::other(cause)));
    }
    paths.first().map(|path| output::check(path)).transpose()?;
    Ok(paths)
}
