//! `hmm decode`

mod filtered;
mod segments;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::{Model, Posteriors, Unseen, limits};
use hmm_io::data::{Dataset, ReadOptions};
use serde_json::{Value, json};

pub(super) use self::filtered::likeliest;
use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::console::{check_output, emit, emit_json};
use crate::input::locate;
use crate::rows::{Answers, write_in_order};

/// The most states held for `--draws`: 2 GB of them.
const MOST_DRAWN_STATES: usize = 1_000_000_000;

/// Find the likeliest state at each step
#[derive(Args)]
#[command(after_help = "\
Prints CSV: each observation's own cells, and then `state`, its state on the likeliest (Viterbi) path.

Examples:
  hmm decode model.json sentences.txt
  hmm decode model.json returns.csv --posteriors -o regimes.csv
  hmm decode model.json genome.fa --segments > islands.bed
  tail -n +1 -f readings.csv | hmm decode model.json - --filtered")]
pub struct Decode {
    #[command(flatten)]
    model: ModelArgs,
    /// Add p0, p1, …: each state's probability given the whole sequence
    #[arg(long)]
    posteriors: bool,
    /// Add p0, p1, … given only the past and present, and let them choose `state`. Answers a pipe line by line
    #[arg(long, conflicts_with_all = ["posteriors", "draws"])]
    filtered: bool,
    /// Print a row for each run of one state, as BED for FASTA
    #[arg(long, conflicts_with_all = ["draws", "json"])]
    segments: bool,
    /// Add draw0, draw1, …: K whole paths drawn from the posterior
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    /// Leave cells that a spreadsheet would run as formulas as they are
    #[arg(long)]
    verbatim: bool,
    /// Write the result here
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

/// The answers for every row of a corpus.
struct Decoded {
    states: Vec<u16>,
    /// For each sequence, if the states are its Viterbi path.
    log_probabilities: Vec<f64>,
    probabilities: Option<Posteriors>,
    draws: Vec<Vec<u16>>,
}

impl Decode {
    pub fn run(self, context: &Context) -> Result<()> {
        let output = self.output.as_deref();
        check_output(output, self.data.data.iter().chain([&self.model.model]))?;
        let file = if self.filtered { self.model.load_for_filtering(context)? } else { self.model.load(context)? };
        let model = &file.model;
        let options =
            ReadOptions { keep_records: !context.json, verbatim: self.verbatim, ..self.data.options_for(&file)? };
        let row_by_row = self.filtered && !self.segments && !context.json;
        if let Some(pipe) = filtered::pipe(&self.data, &options).filter(|_| row_by_row) {
            return filtered::answer_live(model, pipe, &options, self.data.unseen_or(Unseen::Missing), output, context);
        }
        let dataset = self.data.read(&options, context)?;
        let packed = self.data.pack(model, &dataset, Unseen::Missing, context)?;
        if row_by_row {
            return filtered::answer_all(model, &dataset, output);
        }
        let draws = self.draws.map_or(0, usize::from);
        limits::check("drawn states", draws.saturating_mul(dataset.corpus.observations()), MOST_DRAWN_STATES)?;
        let decode = || -> hmm_core::Result<_> {
            if self.filtered {
                let filtered = packed.filter(model)?;
                let states =
                    filtered.probabilities.chunks_exact(model.states()).map(|row| likeliest(row) as u16).collect();
                return Ok(Decoded {
                    states,
                    log_probabilities: Vec::new(),
                    probabilities: Some(filtered),
                    draws: Vec::new(),
                });
            }
            let paths = packed.viterbi(model)?;
            let probabilities = self.posteriors.then(|| packed.posteriors(model)).transpose()?;
            let draws = if draws > 0 { packed.draw_paths(model, draws, context.seed)? } else { Vec::new() };
            Ok(Decoded { states: paths.states, log_probabilities: paths.log_probabilities, probabilities, draws })
        };
        let decoded = decode().map_err(|error| locate(error, &dataset))?;
        if context.json {
            return emit_json(output, &decoded.describe(model, &dataset));
        }
        emit(output, |out| {
            if self.segments {
                segments::write(&decoded, model, &dataset, out)
            } else {
                decoded.write_rows(model, &dataset, out)
            }
        })
    }
}

impl Decoded {
    fn write_rows(&self, model: &Model, dataset: &Dataset, out: &mut dyn Write) -> io::Result<()> {
        let (answers, probabilities) = (Answers::new(model), self.probabilities.as_ref());
        out.write_all(&Answers::header(
            dataset.record_header(),
            probabilities.map_or(0, |_| model.states()),
            self.draws.len(),
        ))?;
        write_in_order(dataset.corpus.observations(), out, |rows, text| {
            dataset.write_records(rows, text, |row, text| {
                answers.write(
                    self.states[row].into(),
                    probabilities.map_or(&[], |probabilities| probabilities.at(row)),
                    text,
                );
                self.draws.iter().for_each(|draw| answers.write(draw[row].into(), &[], text));
            });
        })
    }

    fn describe(&self, model: &Model, dataset: &Dataset) -> Value {
        let sequence = |index: usize| {
            let rows = dataset.corpus.rows(index);
            let mut entry = json!({"sequence": dataset.sequence_name(index), "path": self.states[rows.clone()]});
            if let Some(&log_probability) = self.log_probabilities.get(index) {
                entry["log_probability"] = log_probability.into();
            }
            if let Some(probabilities) = &self.probabilities {
                entry["probabilities"] = rows.clone().map(|row| probabilities.at(row)).collect();
            }
            if !self.draws.is_empty() {
                entry["draws"] = self.draws.iter().map(|draw| &draw[rows.clone()]).collect();
            }
            entry
        };
        let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
        json!({"states": names, "sequences": (0..dataset.corpus.sequences()).map(sequence).collect::<Vec<_>>()})
    }
}
