//! The list of families that a program knows.

use std::sync::Arc;

use super::zeros::{ZEROS, with_zeros};
use super::{Family, Support};
use crate::{Column, Error, Facts, Result};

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
        let apply = |family: Arc<dyn Family>, option| {
            if option == ZEROS { with_zeros(family) } else { family.with_option(option) }
        };
        words.filter(|option| !option.is_empty()).try_fold(family.clone(), apply)
    }

    /// The families worth trying on columns of one kind, in the list's order. Their likelihoods are comparable:
    /// counts get only probability masses, and exact zeros are a mass in all of them or in none.
    pub fn suited_to(&self, columns: &[&Column]) -> Result<Vec<Arc<dyn Family>>> {
        let facts: Vec<_> = columns.iter().filter_map(|column| column.facts()).collect();
        let all = facts.iter().copied().fold(Facts::NONE, Facts::join);
        let suits = |support: Support| match support {
            _ if facts.is_empty() => support == Support::Symbols,
            _ if !support.holds(all) => false,
            _ if Support::Counts.holds(all) => support.is_discrete(),
            _ if all.min == 0.0 => matches!(support, Support::NonNegative | Support::Angles),
            _ => true,
        };
        let suited = |suits: &dyn Fn(Support) -> bool| {
            let forms = |family: &Arc<dyn Family>| {
                let form =
                    |option: &str| if option.is_empty() { Ok(family.clone()) } else { family.with_option(option) };
                family.suggestions(&facts).into_iter().map(form).collect::<Vec<_>>()
            };
            self.iter().filter(|family| suits(family.support())).flat_map(forms).collect::<Result<Vec<_>>>()
        };
        match suited(&suits)? {
            none if none.is_empty() && !facts.is_empty() => suited(&|support| support == Support::Reals),
            some => Ok(some),
        }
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
