//! Loading models and data, and telling the library's errors in terms of the user's files.

use std::path::Path;

use anyhow::{Result, anyhow};
use hmm_core::{Column, Corpus, Error, Model, Packed, Packing, Place, Shard, Unseen};
use hmm_em::Fit;
use hmm_io::data::{self, Dataset, ReadOptions, Request};
use hmm_io::model::{ModelFile, Provenance, Starts};

use crate::Context;
use crate::args::{DataArgs, ModelArgs, Start};

pub fn load(path: &Path, context: &Context) -> Result<ModelFile> {
    let file = ModelFile::load(path, &context.families)?;
    file.notes.iter().for_each(|note| context.console.note(format_args!("{}: {note}", path.display())));
    Ok(file)
}

impl From<Start> for hmm_io::model::Start {
    fn from(start: Start) -> Self {
        match start {
            Start::Auto => Self::Auto,
            Start::Fitted => Self::Fitted,
            Start::Stationary => Self::Stationary,
        }
    }
}

impl Start {
    /// The model of the file at `path` for filtering, forecasting, classifying or sampling.
    pub fn for_new_data(self, file: &ModelFile, path: &Path) -> Result<Model> {
        let starts = Starts::new(file);
        let model = starts.for_new_data(self.into()).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        Ok(model.clone())
    }

    /// Says so if the default has given `chosen` another start than the file's.
    pub(crate) fn note(self, file: &ModelFile, chosen: &Model, context: &Context) {
        if self != Self::Auto || chosen.start() == file.model.start() {
            return;
        }
        let sequences = file.provenance.sequences.unwrap_or(1);
        context.console.note(format_args!(
            "the start distribution was fitted to only {sequences} sequence(s), so the states' long-run shares are \
             blended into it; --start fitted overrides"
        ));
    }
}

impl ModelArgs {
    /// The file as it is. A start that it cannot have is refused now, before any data is read.
    pub fn load(&self, context: &Context) -> Result<ModelFile> {
        let file = load(&self.model, context)?;
        if self.start == Start::Stationary {
            self.start.for_new_data(&file, &self.model)?;
        }
        Ok(file)
    }

    /// The model for filtering, forecasting or sampling, which never depends on the data.
    pub fn for_new_data(&self, file: &ModelFile, context: &Context) -> Result<Model> {
        let model = self.start.for_new_data(file, &self.model)?;
        self.start.note(file, &model, context);
        Ok(model)
    }

    /// The model for scoring or decoding `corpus`, which may be the one that it was trained on.
    pub fn for_corpus(&self, file: &ModelFile, corpus: &Corpus, context: &Context) -> Result<Model> {
        let model = Starts::new(file).for_corpus(self.start.into(), corpus)?.clone();
        self.start.note(file, &model, context);
        Ok(model)
    }
}

impl DataArgs {
    /// The flags as they stand.
    pub fn options(&self, observed: Vec<Request>) -> ReadOptions {
        ReadOptions {
            observed,
            format: self.format,
            tokens: self.tokens,
            layout: self.layout,
            sequence: self.sequence.clone(),
            time: self.time.clone(),
            time_format: self.time_format.clone(),
            gaps: self.gaps,
            missing: self.missing.clone(),
            separator: self.separator,
            bin_size: self.bin_size,
            decimal: self.decimal,
            encoding: self.encoding.clone(),
            blank_lines: self.blank_lines,
            header: self.header,
            ..ReadOptions::default()
        }
    }

    /// The flags, and what the model remembers where they are silent.
    pub fn options_for(&self, file: &ModelFile) -> Result<ReadOptions> {
        Ok(self.options(Vec::new()).for_model(file, self.columns.as_deref())?)
    }

    pub fn read(&self, options: &ReadOptions, context: &Context) -> Result<Dataset> {
        let dataset = data::read(&self.data, options)?;
        context.console.note(format_args!("read {}", dataset.summary()));
        dataset.notes.iter().for_each(|note| context.console.note(note));
        context.console.warn(&dataset.warnings);
        Ok(dataset)
    }

    /// Checks the data against the model, a shard at a time, and has `answer` deal with each in turn.
    /// Unless the flags say otherwise, unseen symbols are treated as `unseen`.
    pub fn each_shard(
        &self,
        (model, unseen): (&Model, Unseen),
        dataset: &Dataset,
        context: &Context,
        mut answer: impl FnMut(&Shard, &Packed) -> Result<()>,
    ) -> Result<()> {
        let mut skipped = 0;
        each_shard(dataset, |shard| {
            let packed = Packed::new(model, &shard.corpus, self.packing(unseen))?;
            skipped += packed.unseen();
            answer(shard, &packed)
        })?;
        warn_of_unseen(skipped, context);
        Ok(())
    }

    pub fn packing(&self, unseen: Unseen) -> Packing {
        Packing { unseen: self.unseen_or(unseen), ..Packing::default() }
    }
}

/// Has `answer` deal with each shard in turn, and tells the library's errors about it in terms of the files.
pub fn each_shard(dataset: &Dataset, mut answer: impl FnMut(&Shard) -> Result<()>) -> Result<()> {
    dataset.corpus.shards().try_for_each(|shard| {
        let shard = shard?;
        answer(&shard).map_err(|error| {
            error.downcast().map_or_else(|other| other, |error| locate(shard.in_whole(error), dataset))
        })
    })
}

/// A fit as a model file, which remembers how `dataset` was read.
pub fn model_file(fit: &Fit, options: &ReadOptions, dataset: &Dataset) -> ModelFile {
    let provenance = Provenance { smoothing: fit.smoothing, trace: fit.trace.clone(), ..dataset.provenance(options) };
    let provenance = provenance.with_start(&fit.model, &fit.start_evidence);
    ModelFile { provenance, ..fit.model.clone().into() }
}

pub fn warn_of_unseen(count: usize, context: &Context) {
    if count > 0 {
        context.console.warn(&[format!(
            "{count} unseen symbol(s) or zero(s), which the model has never met, were treated as missing"
        )]);
    }
}

/// Puts the file and line in place of a sequence and step, and adds the remedies.
pub fn locate(error: Error, dataset: &Dataset) -> anyhow::Error {
    explain(error, |place| dataset.locate(place))
}

/// [`locate`], given where each place was read.
pub fn explain(error: Error, source: impl Fn(Place) -> String) -> anyhow::Error {
    match error {
        Error::Value { place, column, cause } if column == "labels" => {
            anyhow!("{}, in the labels: {cause}", source(place))
        }
        Error::Value { place, column, cause } => anyhow!("{}, column {column}: {cause}", source(place)),
        Error::UnseenSymbol { place, column, symbol } => anyhow!(
            "{}{}: the model has never seen the symbol {symbol:?}; train with --min-count 2 so that it has an <unk> \
             for such symbols, or pass --unseen missing to skip them",
            source(place),
            if column == Column::SYMBOL { String::new() } else { format!(", column {column}") },
        ),
        Error::UnseenZero { place, column } => anyhow!(
            "{}, column {column}: the model has never seen a 0, and gives it no probability; pass --unseen missing to skip zeros",
            source(place),
        ),
        Error::Impossible(place) => anyhow!(
            "{} ({place}): this observation is impossible under the model, which gives the sequence probability 0; \
             if the cause is a probability that training estimated as 0, train with --pseudocount",
            source(place),
        ),
        other => other.into(),
    }
}
