//! The list of families that a program knows.

use std::sync::Arc;

use super::Family;
use crate::{Error, Result};

/// The families that specs and model files may name.
#[derive(Clone, Debug, Default)]
pub struct Families(Vec<Arc<dyn Family>>);

impl Families {
    /// The list with one more family.
    #[must_use]
    pub fn with(mut self, family: impl Family + 'static) -> Self {
        self.0.push(Arc::new(family));
        self
    }

    /// Each family, with its default options.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<dyn Family>> {
        self.0.iter()
    }

    /// The family that `NAME[:OPTIONS]` names, such as `poisson` or `gaussian:full`.
    pub fn find(&self, spec: &str) -> Result<Arc<dyn Family>> {
        let spec = spec.to_lowercase().replace('_', "-");
        let mut words = spec.split([':', ',']).map(str::trim);
        let name = words.next().unwrap_or_default();
        let named = self.iter().find(|family| family.name() == name || family.alias() == Some(name));
        let family = named.ok_or_else(|| self.unknown(name))?;
        words.filter(|option| !option.is_empty()).try_fold(family.clone(), |family, option| family.with_option(option))
    }

    fn unknown(&self, name: &str) -> Error {
        let names: Vec<_> = self.iter().map(|family| family.name()).collect();
        let likeness = |known: &str| strsim::jaro_winkler(known, name);
        let nearest =
            names.iter().filter(|known| likeness(known) > 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint = nearest.map(|known| format!("did you mean {known}? ")).unwrap_or_default();
        Error::Settings(format!("there is no family {name:?}; {hint}the families are {}", names.join(", ")))
    }
}
