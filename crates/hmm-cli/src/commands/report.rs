//! `hmm report`, and the page of `hmm select --report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::memory::{self, Lease};
use hmm_core::{Corpus, Packed, Unseen};
use hmm_em::Selection;
use hmm_io::data::{Dataset, ReadOptions};
use hmm_io::model::{ModelFile, Starts};
use hmm_report::StepLabels;

use crate::Context;
use crate::args::{DataArgs, ModelArgs, Start};
use crate::destination::{Destination, PAGE};
use crate::input::{locate, warn_of_unseen};

/// Without `--time`, a column with one of these names labels the steps.
const TIME_NAMES: [&str; 5] = ["date", "datetime", "timestamp", "time", "year"];

/// Write an HTML page with plots of a model, its data and its fit
#[derive(Args)]
#[command(after_help = "\
The page is one file, and needs neither a network nor JavaScript.

Example:
  hmm report model.json counts.csv -o report.html")]
pub struct Report {
    #[command(flatten)]
    model: ModelArgs,
    /// Write the page here
    #[arg(long, short, value_name = "REPORT.html")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Report {
    pub fn run(self, context: &Context) -> Result<()> {
        let inputs = self.data.data.iter().chain([&self.model.model]);
        let destination = Destination::new(self.output.as_deref(), "a report", PAGE, inputs)?;
        let file = self.model.load(context)?;
        let options = with_cells(self.data.options_for(&file)?);
        let dataset = self.data.read(&options, context)?;
        let page =
            Page { file: &file, start: self.model.start, data: &self.data, options: &options, dataset: &dataset };
        page.write(None, &destination, context)
    }
}

/// The options that also keep a table's own cells, so that dates can label the steps.
pub fn with_cells(options: ReadOptions) -> ReadOptions {
    ReadOptions { keep_records: true, verbatim: true, ..options }
}

/// A report holds its corpus, and each row's probabilities and residuals.
pub fn reserve(states: usize, corpus: &Corpus) -> hmm_core::Result<Lease> {
    let loaded = if corpus.is_in_memory() { 0 } else { corpus.bytes() };
    let per_row = size_of::<f64>() * (states + 4);
    memory::reserve("a report on this much data", loaded + corpus.observations() * per_row + corpus.sequences() * 256)
}

/// A model and its data, as a command holds them.
pub struct Page<'a> {
    pub file: &'a ModelFile,
    pub start: Start,
    pub data: &'a DataArgs,
    pub options: &'a ReadOptions,
    pub dataset: &'a Dataset,
}

impl Page<'_> {
    pub fn write(&self, selection: Option<&Selection>, destination: &Destination, context: &Context) -> Result<()> {
        let dataset = self.dataset;
        let starts = Starts::new(self.file);
        let model = starts.for_corpus(self.start.into(), &dataset.corpus)?;
        self.start.note(self.file, model, context);
        let _lease = reserve(model.states(), &dataset.corpus)?;
        let packed = Packed::new(model, &dataset.corpus.clone().loaded(), self.data.packing(Unseen::Missing))
            .map_err(|error| locate(error, dataset))?;
        warn_of_unseen(packed.unseen(), context);
        let header = dataset.record_header();
        let names = self.options.time.as_deref().map_or(TIME_NAMES.to_vec(), |time| vec![time]);
        let is_time = |title: &String| {
            names.iter().any(|name| name.eq_ignore_ascii_case(title.trim())) && dataset.corpus.column(title).is_err()
        };
        let time = header.iter().position(is_time);
        let of_row = |row: usize| time.and_then(|column| cell(dataset, row, column)).unwrap_or_default();
        let report = hmm_report::Report {
            filtering: starts.for_new_data(self.start.into())?,
            title: &title(&self.data.data),
            sequence_name: Some(&|sequence| dataset.sequence_name(sequence)),
            step_labels: time.map(|column| StepLabels { title: &header[column], of_row: &of_row }),
            trace: &self.file.provenance.trace,
            selection,
            seed: context.seed,
            ..hmm_report::Report::new(model, &packed)
        };
        let page = report.render().map_err(|error| match error {
            hmm_report::Error::Inference(error) => locate(error, dataset),
            other => other.into(),
        })?;
        destination.write(|out| Ok(out.write_all(page.as_bytes())?))
    }
}

/// Names files without their directories, since pages get passed on.
fn title(files: &[PathBuf]) -> String {
    let name = |path: &PathBuf| match path.file_name().unwrap_or(path.as_os_str()).to_string_lossy() {
        name if name == "-" => "standard input".into(),
        name => name.into_owned(),
    };
    format!("Hidden Markov model of {}", files.iter().map(name).collect::<Vec<_>>().join(", "))
}

fn cell(dataset: &Dataset, row: usize, column: usize) -> Option<String> {
    let mut line = Vec::new();
    dataset.write_records(row..row + 1, &mut line, |_, _| ());
    let record = csv::ReaderBuilder::new().has_headers(false).from_reader(&line[..]).into_records().next()?.ok()?;
    record.get(column).map(String::from)
}
