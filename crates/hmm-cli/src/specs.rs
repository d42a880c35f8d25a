//! `--family [COLUMNS=]NAME[:OPTIONS]`, and what it says about how to read the columns.

use std::sync::Arc;

use anyhow::Result;
use hmm_core::emission::{Families, Family, Support};
use hmm_io::data::{Kind, Request};

use crate::usage;

/// Some columns, as the user wrote them, and the families offered for them. None leaves the choice to their values.
pub struct Spec {
    pub columns: String,
    pub families: Vec<Arc<dyn Family>>,
}

pub fn kind(family: &dyn Family) -> Kind {
    if family.support() == Support::Symbols { Kind::Symbols } else { Kind::Numbers }
}

impl Spec {
    /// One spec for each group of columns. Those of `--columns` that no spec names go to the specs that name none.
    pub fn parse_all(texts: &[String], columns: Option<&str>, families: &Families) -> Result<Vec<Self>> {
        let named: Vec<_> = texts.iter().map(|text| text.rsplit_once('=').unwrap_or(("", text))).collect();
        let claimed =
            |item: &&str| named.iter().any(|(columns, _)| columns.split(',').any(|named| named.trim() == item.trim()));
        let rest = columns.unwrap_or_default().split(',').filter(|item| !claimed(item)).collect::<Vec<_>>().join(",");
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

    pub fn request(&self) -> Result<Request> {
        let kind = self.families.first().map_or(Kind::Auto, |family| kind(family.as_ref()));
        if self.families.iter().any(|family| self::kind(family.as_ref()) != kind) {
            return Err(usage(
                "a column is read either as symbols or as numbers, so a probability mass over the one cannot be ranked against a likelihood of the other",
            ));
        }
        Ok(Request { columns: self.columns.clone(), kind })
    }
}
