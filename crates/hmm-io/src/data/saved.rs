//! What a model remembers of how its data was read, and how later data is read by that.

use std::str::FromStr;

use foldhash::HashMap;
use hmm_core::{Column, Model};

use super::{DataError, Dataset, Kind, Layout, ReadOptions, Remembered, Request, Spacing};
use crate::model::{ModelFile, Provenance};

impl ReadOptions {
    /// These options, with what the model remembers where they are silent. `columns` lists those to read in place of
    /// the model's own.
    pub fn for_model(mut self, file: &ModelFile, columns: Option<&str>) -> Result<Self, DataError> {
        let saved = &file.provenance;
        self.remembered = Remembered {
            observed: columns.is_none(),
            sequence: self.sequence.is_none(),
            time: self.time.is_none(),
            time_format: self.time_format.is_none(),
            gaps: self.gaps.is_none(),
            separator: self.separator.is_none(),
            bin_size: self.bin_size.is_none(),
            tokens: self.tokens.is_none(),
            layout: self.layout.is_none(),
        };
        self.sequence = self.sequence.or_else(|| saved.sequence.clone());
        self.time = self.time.or_else(|| saved.time.clone());
        self.time_format = self.time_format.or_else(|| saved.time_format.clone());
        self.gaps = self.gaps.or(keyword("gaps", &saved.gaps)?);
        self.spacing = saved.grid.clone().map_or(Spacing::Unknown, Spacing::Known);
        self.separator = self.separator.or(saved.separator);
        self.bin_size = self.bin_size.or(saved.bin_size);
        self.tokens = self.tokens.or(keyword("tokens", &saved.tokens)?);
        self.layout = self.layout.or(keyword("layout", &saved.layout)?);
        let is_new = |token: &&String| !self.missing.contains(token);
        self.missing = saved.missing.iter().filter(is_new).chain(&self.missing).cloned().collect();
        self.observe(&file.model, saved, columns);
        Ok(self)
    }

    /// [`for_model`](Self::for_model) for training that starts from it. Times that the user names have their own grid.
    pub fn for_training_from(self, file: &ModelFile, columns: Option<&str>) -> Result<Self, DataError> {
        let mut options = self.for_model(file, columns)?;
        if !options.remembered.time {
            options.spacing = Spacing::Inferred;
        }
        Ok(options)
    }

    fn observe(&mut self, model: &Model, saved: &Provenance, columns: Option<&str>) {
        let mut own = Vec::new();
        for factor in model.factors() {
            let kind = Kind::of(factor.family().as_ref());
            let alphabet = (kind == Kind::Symbols).then(|| factor.schema().symbols.clone());
            own.extend(factor.schema().columns.iter().map(|name| (name.as_str(), kind, alphabet.clone())));
        }
        let is_text = matches!(own[..], [(Column::SYMBOL, ..)]) && saved.layout.as_deref() != Some("long");
        let like = |list, (_, kind, alphabet): &(_, Kind, Option<_>)| (list, *kind, alphabet.clone());
        let wanted = match columns {
            Some(list) if list.split(',').count() == own.len() => {
                let by_name: HashMap<_, _> = own.iter().map(|column| (column.0, column)).collect();
                let names = list.split(',').zip(&own);
                names.map(|(name, in_place)| like(name, by_name.get(name).unwrap_or(&in_place))).collect()
            }
            Some(list) => vec![like(list, &own[0])],
            None if self.layout == Some(Layout::Wide) => vec![like(saved.cells.as_deref().unwrap_or(""), &own[0])],
            // The symbols of a text have no column, so a table's one plausible column stands in.
            None if is_text => vec![like("", &own[0])],
            None => own,
        };
        let request = |(list, kind, alphabet): (&str, _, _)| (Request { columns: list.into(), kind }, alphabet);
        (self.observed, self.alphabets) = wanted.into_iter().map(request).unzip();
    }
}

/// An option that a model file holds as a word.
fn keyword<T: FromStr<Err = DataError>>(option: &str, word: &Option<String>) -> Result<Option<T>, DataError> {
    let refuse = |error| hmm_core::Error::Model(format!("the model's {option}: {error}")).into();
    word.as_deref().map(str::parse).transpose().map_err(refuse)
}

impl Dataset {
    /// What a model fitted to this data, which was read with `options`, is to remember.
    pub fn provenance(&self, options: &ReadOptions) -> Provenance {
        let is_wide = self.layout == Layout::Wide;
        let cells = options.observed.first().map(|request| request.columns.clone());
        Provenance {
            sequence: options.sequence.clone(),
            time: options.time.clone(),
            time_format: options.time_format.clone(),
            gaps: options.gaps.map(|gaps| gaps.to_string()),
            grid: self.grid.clone(),
            missing: options.missing.clone(),
            separator: options.separator.or(self.schema.separator),
            bin_size: self.genome.as_ref().map(|genome| genome.bin),
            layout: (!self.schema.is_prose || is_wide).then(|| self.layout.to_string()),
            cells: cells.filter(|columns| is_wide && !columns.is_empty()),
            tokens: self.tokens.map(|tokens| tokens.to_string()),
            ..Provenance::default()
        }
    }
}
