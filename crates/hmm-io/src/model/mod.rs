//! Model files. JSON is for people and other programs; the binary form is smaller and quicker.
//! Both hold every bit of a model. `docs/model-files.md` describes them.

pub mod classes;
mod fitted_start;
mod json;
mod record;
mod start;
mod version1;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use hmm_core::binary::Format;
use hmm_core::emission::Families;
use hmm_core::{Model, memory};
use serde::{Deserialize, Serialize};

pub use self::fitted_start::FittedStart;
pub use self::record::{Array, EmissionRecord, Record};
pub use self::start::{Clues, Start, Starts};
use crate::data::Grid;
use crate::output::{self, WriteError};

/// The version of both formats that this release writes.
pub const VERSION: u32 = 2;

/// A [`Record`] behind a magic number that a text-mode copy would damage.
const BINARY: Format = Format { name: "model", magic: *b"\x89HMM\r\n\x1a\n", version: VERSION };

const LOADING: &str = "loading this model";

/// A file that does not hold a valid model.
#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    /// The file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The contents are damaged or invalid.
    #[error("{}: {cause}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The place in it, and what is wrong there.
        cause: String,
    },
}

/// Where a model came from, and above all how its training data was read, so that new data needs no flags.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provenance {
    /// The column that names each row's sequence.
    pub sequence: Option<String>,
    /// The column that holds each row's time, or a date's and a clock's with a comma between them.
    pub time: Option<String>,
    /// The pattern of its cells, if one was given.
    pub time_format: Option<String>,
    /// What a hole is, if that was given: `missing`, `split`, `ignore` or `zero`.
    pub gaps: Option<String>,
    /// The step of the times, and when they have none. Without it, time only orders the rows.
    pub grid: Option<Grid>,
    /// The cells that were said to mean missing.
    pub missing: Vec<String>,
    /// The separator of a table, if it was given or a later file might not show it.
    pub separator: Option<char>,
    /// The bases in a step, if the data was a genome track.
    pub bin_size: Option<u64>,
    /// `long` or `wide`, if the data was a table.
    pub layout: Option<String>,
    /// The columns that hold the steps of a wide table, or the field of an annotated text, if they were named.
    pub cells: Option<String>,
    /// `words` or `chars`, if the data was text.
    pub tokens: Option<String>,
    /// How many sequences the start distribution was estimated from, if it was.
    pub sequences: Option<u64>,
    /// What else is known of that estimate. Files of version 1 have only `sequences`.
    pub fitted_start: Option<FittedStart>,
    /// The class that it models, if it is one of a set.
    pub class: Option<String>,
    /// That class's share of the training sequences, by weight.
    pub share: Option<f64>,
    /// The weight, in observations, that default smoothing gave each distribution, if it did.
    pub smoothing: Option<f64>,
    /// The log-likelihood after each update of its training.
    pub trace: Vec<f64>,
}

/// The contents of a model file.
#[derive(Clone, Debug)]
pub struct ModelFile {
    /// The model.
    pub model: Model,
    /// How its training data was read.
    pub provenance: Provenance,
    /// What was adjusted on loading, such as rounded probabilities. Not saved.
    pub notes: Vec<String>,
}

impl From<Model> for ModelFile {
    fn from(model: Model) -> Self {
        Self { model, provenance: Provenance::default(), notes: Vec::new() }
    }
}

impl ModelFile {
    /// Reads and validates a file of either format, compressed or not, whatever its name.
    pub fn load(path: &Path, families: &Families) -> Result<Self, ModelError> {
        let refuse = |cause: hmm_core::Error| ModelError::Invalid { path: path.into(), cause: cause.to_string() };
        let unreadable = |cause| ModelError::Read { path: path.into(), cause };
        // A compressed file does not tell its size, so the budget is checked as it unpacks.
        const PIECE_BYTES: u64 = 1 << 20;
        let mut file = crate::compression::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        let size = usize::try_from(path.metadata().map_or(0, |found| found.len())).unwrap_or(usize::MAX);
        while file.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes).map_err(unreadable)? > 0 {
            memory::check(LOADING, size.max(bytes.len()).saturating_mul(4)).map_err(refuse)?;
        }
        Self::from_bytes(&bytes, families).map_err(refuse)
    }

    /// Decodes and validates the bytes of either format.
    pub fn from_bytes(bytes: &[u8], families: &Families) -> hmm_core::Result<Self> {
        let record: Record = if version1::is_binary(bytes) {
            version1::decode(bytes).map_err(|error| invalid(error.to_string()))?
        } else if bytes.first() == BINARY.magic.first() {
            BINARY.decode(bytes).map_err(|error| invalid(error.to_string()))?
        } else {
            json::decode(bytes)?
        };
        record.into_file(families)
    }

    /// Writes the file atomically: binary if its name ends in `.bin`, and JSON otherwise. A further `.gz` or `.zst`
    /// compresses it.
    pub fn save(&self, path: &Path) -> Result<(), WriteError> {
        let binary = output::Form::of(path) == Some(output::Form::Binary);
        output::write(path, |out| if binary { self.write_binary(out) } else { self.write_json(out) })
    }

    /// Writes the JSON form.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json::encode(&Record::of(self), out)
    }

    /// Writes the binary form.
    pub fn write_binary(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&BINARY.to_bytes(&Record::of(self)))
    }
}

fn invalid(cause: impl Into<String>) -> hmm_core::Error {
    hmm_core::Error::Model(cause.into())
}

fn check_version(version: u64) -> hmm_core::Result<()> {
    // The JSON of version 1 is that of today without the later keys.
    if version == 1 {
        return Ok(());
    }
    BINARY.check_version(version).map_err(|error| invalid(error.to_string()))
}
