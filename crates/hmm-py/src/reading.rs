//! Python's keywords as the reader's options.

use hmm_core::binary::Format;
use hmm_emissions::families;
use hmm_io::data::{DataError, Gaps, Kind, Layout, ReadOptions, Request, Spacing, Spec, Survey, Voice};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::errors::{data_error, value_error};
use crate::model::Model;

/// These only pass between the processes of one job.
pub const SURVEY: Format = Format { name: "survey of times", magic: *b"\x89HMT\r\n\x1a\n", version: 1 };
const GRID: Format = Format { name: "grid of times", magic: *b"\x89HMG\r\n\x1a\n", version: 1 };

/// Column names, and the specs of the families offered for them.
pub type Group = (Vec<String>, Vec<String>);

/// The attributes of `hmmfit._reading.Reading`.
#[derive(FromPyObject)]
pub struct Reading {
    sequence: Option<String>,
    time: Option<String>,
    time_format: Option<String>,
    gaps: Option<String>,
    missing: Vec<String>,
    decimal: Option<char>,
    labels: Option<String>,
    weights: Option<String>,
    model: Option<Py<Model>>,
    training: bool,
    families: Vec<String>,
    columns: Option<Vec<String>>,
    kinds: Option<Vec<(String, Option<bool>)>>,
    surveying: bool,
    grid: Option<PyBackedBytes>,
}

/// The reader's options, and what the families have to do with its requests.
pub struct Resolved {
    pub options: ReadOptions,
    specs: Vec<Spec>,
    /// For each request that a spec has made, the index of that spec.
    owners: Vec<usize>,
}

impl Reading {
    /// If the table `has_lengths`, they take the place of a sequence column that the model remembers.
    pub fn resolve(&self, has_lengths: bool) -> Result<Resolved, DataError> {
        let options = ReadOptions {
            sequence: self.sequence.clone(),
            time: self.time.clone(),
            time_format: self.time_format.clone(),
            gaps: self.gaps.as_deref().map(str::parse).transpose()?,
            missing: self.missing.clone(),
            decimal: self.decimal,
            labels: self.labels.clone(),
            weights: self.weights.clone(),
            layout: Some(Layout::Long),
            voice: Voice::Keywords,
            ..ReadOptions::default()
        };
        let mut resolved = Resolved { options, specs: Vec::new(), owners: Vec::new() };
        if let Some(model) = &self.model {
            resolved.options = self.for_model(resolved.options, model.get())?;
        } else if let Some(kinds) = &self.kinds {
            let request = |(name, symbolic): &(String, _)| Request { columns: name.clone(), kind: kind(*symbolic) };
            resolved.options.observed = kinds.iter().map(request).collect();
        } else {
            resolved.request(&self.families, self.columns.as_deref())?;
        }
        let options = &mut resolved.options;
        if has_lengths && self.sequence.is_none() {
            options.sequence = None;
        }
        if let Some(grid) = &self.grid {
            options.spacing = Spacing::Known(GRID.decode(grid).map_err(|error| DataError::Options(error.to_string()))?);
        } else if self.surveying {
            options.spacing = Spacing::Surveyed;
        }
        Ok(resolved)
    }

    fn for_model(&self, options: ReadOptions, Model(file): &Model) -> Result<ReadOptions, DataError> {
        let mut options =
            if self.training { options.for_training_from(file, None)? } else { options.for_model(file, None)? };
        // A model of text asks for any one column, which for a frame would mean all of them.
        if let [only] = &mut options.observed[..] {
            only.columns.clone_from(&file.model.factors()[0].schema().columns[0]);
        }
        Ok(options)
    }
}

/// From whether a column holds symbols, if that is known.
fn kind(symbolic: Option<bool>) -> Kind {
    match symbolic {
        Some(true) => Kind::Symbols,
        Some(false) => Kind::Numbers,
        None => Kind::Auto,
    }
}

impl Resolved {
    /// The `columns` that no spec names go to the spec that names none. Each is a request, as it may hold a comma.
    fn request(&mut self, texts: &[String], columns: Option<&[String]>) -> Result<(), DataError> {
        self.specs = Spec::parse_all(texts, None, &families())?;
        if columns.is_some() && self.specs.iter().all(|spec| !spec.columns.is_empty()) {
            self.specs.push(Spec { columns: String::new(), families: Vec::new() });
        }
        let claimed: Vec<&str> = self.specs.iter().flat_map(|spec| spec.columns.split(',')).map(str::trim).collect();
        for (owner, spec) in self.specs.iter().enumerate() {
            let request = spec.request()?;
            match columns.filter(|_| spec.columns.is_empty()) {
                None => self.options.observed.push(request),
                Some(columns) => {
                    let rest = columns.iter().filter(|name| !claimed.contains(&name.as_str()));
                    self.options.observed.extend(rest.map(|name| Request { columns: name.clone(), ..request }));
                }
            }
            self.owners.resize(self.options.observed.len(), owner);
        }
        Ok(())
    }

    /// The columns of each spec that has any, from those that the reader `found` for each request.
    pub fn groups(&self, found: &[Vec<String>]) -> Vec<Group> {
        let found_for = |owner: usize| {
            let own = self.owners.iter().zip(found).filter(move |&(&other, _)| other == owner);
            own.flat_map(|(_, columns)| columns)
        };
        let naming = (0..self.specs.len()).filter(|&owner| !self.specs[owner].columns.is_empty());
        let claimed: Vec<&String> = naming.flat_map(found_for).collect();
        let group = |(owner, spec): (usize, &Spec)| {
            let columns = found_for(owner).filter(|name| !spec.columns.is_empty() || !claimed.contains(name));
            (columns.cloned().collect(), spec.families.iter().map(|family| family.spec()).collect())
        };
        self.specs.iter().enumerate().map(group).filter(|(columns, _): &Group| !columns.is_empty()).collect()
    }

    /// Whether the step of any times would come from the data.
    pub fn infers_grid(&self) -> bool {
        match (&self.options.spacing, self.options.gaps) {
            (_, Some(Gaps::Ignore)) => false,
            (Spacing::Inferred | Spacing::Surveyed, _) => true,
            (Spacing::Known(grid), gaps) => gaps.is_some() && !grid.is_regular(),
            (Spacing::Unknown, gaps) => gaps.is_some(),
        }
    }
}

/// Whether a family is one of symbols.
#[pyfunction]
pub fn is_symbolic(spec: &str) -> PyResult<bool> {
    Ok(Kind::of(families().find(spec).map_err(value_error)?.as_ref()) == Kind::Symbols)
}

/// The grid of a corpus whose parts gave these surveys.
#[pyfunction]
pub fn grid(surveys: Vec<PyBackedBytes>, reading: Reading) -> PyResult<Vec<u8>> {
    let mut whole = Survey::default();
    for survey in &surveys {
        whole.merge(&SURVEY.decode(survey).map_err(|error| PyValueError::new_err(error.to_string()))?);
    }
    let is_forced = reading.resolve(false).map_err(data_error)?.options.gaps.is_some();
    Ok(GRID.to_bytes(&whole.grid(is_forced)))
}
