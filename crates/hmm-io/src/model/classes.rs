//! A directory with a model file for each class, whose models change all at once.
//!
//! The new models are written in a hidden folder, which nothing reads. One rename then makes that the pending folder,
//! whose files stand in for their namesakes until each has been moved up. So the directory is all old before that
//! rename and all new after it, wherever the process stops, and its other files are never touched.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{ModelError, ModelFile};
use crate::output::{self, WriteError};

/// The longest part of a file's name that comes from its class.
const LONGEST_NAME: usize = 80;

const DRAFT: &str = ".models.draft";

/// It is named like a model so that a program that just reads `*.json` fails on it, rather than use a mixture.
/// No class has two dots in its file's name.
const PENDING: &str = "models.pending.json";

/// The model files in a directory, by name.
pub fn list(directory: &Path) -> Result<Vec<PathBuf>, ModelError> {
    current_models(directory).map_err(|cause| ModelError::Read { path: directory.into(), cause })
}

fn current_models(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut models = models_in(directory)?;
    if let Some(pending) = models.remove(Path::new(PENDING)) {
        models.extend(models_in(&pending)?);
    }
    Ok(models.into_values().collect())
}

/// The path of each entry that is named like a model, by its name.
fn models_in(folder: &Path) -> io::Result<BTreeMap<PathBuf, PathBuf>> {
    let mut models = BTreeMap::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = PathBuf::from(entry.file_name());
        let is_hidden = name.as_os_str().as_encoded_bytes().starts_with(b".");
        if !is_hidden && name.extension().is_some_and(|extension| extension == "json" || extension == "bin") {
            models.insert(name, entry.path());
        }
    }
    Ok(models)
}

/// A directory that is ready for the models of certain classes.
#[derive(Debug)]
pub struct ClassDirectory {
    path: PathBuf,
    /// The name of each class's file.
    names: BTreeMap<String, String>,
}

impl ClassDirectory {
    /// Makes the directory, and gives each class a file name that is safe and distinct on any file system.
    /// Fails if other models are there, since they would be taken for classes.
    pub fn prepare(path: &Path, classes: &[String]) -> Result<Self, WriteError> {
        let directory = Self { path: path.into(), names: file_names(classes) };
        let prepared = fs::create_dir_all(path).and_then(|()| directory.refuse_other_models());
        prepared.map_err(|cause| WriteError { path: path.into(), cause })?;
        directory.files().try_for_each(|file| output::check(&file))?;
        Ok(directory)
    }

    /// The files that [`save`](Self::save) replaces.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.names.values().map(|name| self.path.join(name))
    }

    /// Saves the model of every class as one change. Each model's provenance names its class.
    pub fn save(&self, models: impl IntoIterator<Item = ModelFile>) -> Result<(), WriteError> {
        // Two runs take turns, where the system can lock a directory.
        let _lock = File::open(&self.path).and_then(|directory| directory.lock().map(|()| directory));
        let draft = self.path.join(DRAFT);
        let saved = self.replace_models(&draft, models);
        if saved.is_err() {
            // If this fails too, the next run removes the draft.
            let _ = fs::remove_dir_all(&draft);
        }
        saved.map_err(|cause| WriteError { path: self.path.clone(), cause })
    }

    fn refuse_other_models(&self) -> io::Result<()> {
        let ours: HashSet<_> = self.names.values().map(|name| name.as_ref()).collect();
        let models = current_models(&self.path)?;
        match models.iter().find(|path| !path.file_name().is_some_and(|name| ours.contains(name))) {
            Some(other) => Err(io::Error::other(format!(
                "it holds {}, which would be taken for one more class; move that, or choose another directory",
                other.display()
            ))),
            None => Ok(()),
        }
    }

    fn replace_models(&self, draft: &Path, models: impl IntoIterator<Item = ModelFile>) -> io::Result<()> {
        // A run that was killed may have left either folder, and another run may have saved since `prepare`.
        self.move_pending_up()?;
        if draft.exists() {
            fs::remove_dir_all(draft)?;
        }
        self.refuse_other_models()?;

        fs::create_dir(draft)?;
        let mut unsaved = self.names.clone();
        for model in models {
            let name = model.provenance.class.as_ref().and_then(|class| unsaved.remove(class));
            let name = name.ok_or_else(|| io::Error::other("a model is of no class that awaits one"))?;
            write_successor(&model, &draft.join(&name), &self.path.join(&name))?;
        }
        if let Some(class) = unsaved.keys().next() {
            return Err(io::Error::other(format!("the class {class} has no model")));
        }
        sync_folder(draft);
        fs::rename(draft, self.path.join(PENDING))?;
        sync_folder(&self.path);
        self.move_pending_up()
    }

    fn move_pending_up(&self) -> io::Result<()> {
        let pending = self.path.join(PENDING);
        if !pending.is_dir() {
            return Ok(());
        }
        for (name, path) in models_in(&pending)? {
            fs::rename(path, self.path.join(name))?;
        }
        sync_folder(&self.path);
        fs::remove_dir_all(pending)
    }
}

fn file_names(classes: &[String]) -> BTreeMap<String, String> {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let mut names: BTreeMap<_, _> = classes.iter().map(|class| (class.clone(), String::new())).collect();
    let mut taken = HashSet::new();
    for (class, name) in &mut names {
        let stem: String = class.chars().take(LONGEST_NAME).map(safe).collect();
        let mut copies = 1;
        name.clone_from(&stem);
        while name.is_empty() || !taken.insert(name.to_lowercase()) {
            copies += 1;
            *name = format!("{stem}~{copies}");
        }
        name.push_str(".json");
    }
    names
}

/// Writes a model that is to replace `predecessor`, and so has the permissions of that file if it exists.
fn write_successor(model: &ModelFile, path: &Path, predecessor: &Path) -> io::Result<()> {
    let file = File::create_new(path)?;
    if let Ok(old) = predecessor.metadata() {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // As with any replaced file, the group and the owner are kept if this user may give them.
            let _ = fchown(&file, None, Some(old.gid()));
            let _ = fchown(&file, Some(old.uid()), None);
        }
        file.set_permissions(old.permissions())?;
    }
    let mut out = BufWriter::new(file);
    model.write_json(&mut out)?;
    out.into_inner()?.sync_all()
}

/// Keeps the steps in order through a power cut, where the system can sync a folder.
fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}
