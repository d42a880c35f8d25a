//! `--family [COLUMNS=]NAME[:OPTIONS]`, and what it says about how to read the columns.

use std::sync::Arc;

use foldhash::HashSet;
use hmm_core::Result;
use hmm_core::emission::{Families, Family, Support};
use itertools::Itertools;

use super::{Kind, Request};

/// Some columns and the families offered for them.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The columns, as the user wrote them.
    pub columns: String,
    /// The families. None leaves the choice to the columns' values.
    pub families: Vec<Arc<dyn Family>>,
}

impl Kind {
    /// What a family needs its columns read as.
    pub fn of(family: &dyn Family) -> Self {
        if family.support() == Support::Symbols { Self::Symbols } else { Self::Numbers }
    }
}

impl Spec {
    /// One spec for each group of columns. Those of `--columns` that no spec names go to the specs that name none.
    pub fn parse_all(texts: &[String], columns: Option<&str>, families: &Families) -> Result<Vec<Self>> {
        let named: Vec<_> = texts.iter().map(|text| text.rsplit_once('=').unwrap_or(("", text))).collect();
        let claimed: HashSet<_> = named.iter().flat_map(|(columns, _)| columns.split(',')).map(str::trim).collect();
        let rest = columns.unwrap_or_default().split(',').filter(|item| !claimed.contains(item.trim())).join(",");
        let mut specs: Vec<Self> = Vec::new();
        for (columns, family) in named.iter().copied() {
            let (columns, family) = (if columns.is_empty() { &rest } else { columns }, families.find(family)?);
            match specs.iter_mut().find(|spec| spec.columns == columns) {
                Some(spec) => spec.families.push(family),
                None => specs.push(Self { columns: columns.into(), families: vec![family] }),
            }
        }
        if (specs.is_empty() || !rest.is_empty()) && specs.iter().all(|spec| spec.columns != rest) {
            specs.push(Self { columns: rest, families: Vec::new() });
        }
        Ok(specs)
    }

    /// How to read its columns.
    pub fn request(&self) -> Result<Request> {
        // Whole numbers can still become symbols, so numbers serve families of both kinds.
        let kinds = self.families.iter().map(|family| Kind::of(family.as_ref()));
        let kind = kinds.reduce(|first, next| if first == next { first } else { Kind::Numbers }).unwrap_or(Kind::Auto);
        Ok(Request { columns: self.columns.clone(), kind })
    }
}
