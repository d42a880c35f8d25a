//! `hmm decode`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::Unseen;
use hmm_io::data::ReadOptions;
use serde_json::json;

use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::console::{check_output, emit, emit_json};
use crate::input::locate;
use crate::rows::{Answers, write_in_order};

/// Find the likeliest state at each step
#[derive(Args)]
#[command(after_help = "\
Prints CSV: each observation's own cells, and then `state`, its state on the likeliest (Viterbi) path.

Examples:
  hmm decode model.json sentences.txt
  hmm decode model.json returns.csv --posteriors -o regimes.csv")]
pub struct Decode {
    #[command(flatten)]
    model: ModelArgs,
    /// Add p0, p1, …: each state's probability given the whole sequence
    #[arg(long)]
    posteriors: bool,
    /// Write the result here
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Decode {
    pub fn run(self, context: &Context) -> Result<()> {
        let output = self.output.as_deref();
        check_output(output, self.data.data.iter().chain([&self.model.model]))?;
        let file = self.model.load(context)?;
        let (model, options) =
            (&file.model, ReadOptions { keep_records: !context.json, ..self.data.options_for(&file)? });
        let dataset = self.data.read(&options, context)?;
        let packed = self.data.pack(model, &dataset, Unseen::Missing, context)?;
        let paths = packed.viterbi(model).map_err(|error| locate(error, &dataset))?;
        let posteriors =
            self.posteriors.then(|| packed.posteriors(model)).transpose().map_err(|error| locate(error, &dataset))?;
        if context.json {
            let sequence = |index: usize| {
                let mut entry = json!({"sequence": dataset.sequence_name(index), "path": paths.of(index), "log_probability": paths.log_probabilities[index]});
                if let Some(posteriors) = &posteriors {
                    entry["posteriors"] = dataset.corpus.rows(index).map(|row| posteriors.at(row)).collect();
                }
                entry
            };
            let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
            return emit_json(
                output,
                &json!({"states": names, "sequences": (0..dataset.corpus.sequences()).map(sequence).collect::<Vec<_>>()}),
            );
        }
        let answers = Answers::new(model);
        emit(output, |out| {
            out.write_all(&Answers::header(dataset.record_header(), if self.posteriors { model.states() } else { 0 }))?;
            write_in_order(dataset.corpus.observations(), out, |rows, text| {
                dataset.write_records(rows, text, |row, text| {
                    answers.write(
                        paths.states[row].into(),
                        posteriors.as_ref().map_or(&[], |posteriors| posteriors.at(row)),
                        text,
                    );
                });
            })
        })
    }
}
