//! `hmm score`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::Unseen;
use hmm_io::data::{ReadOptions, write_cell};
use serde_json::json;

use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::console::{check_output, emit, emit_json, number};

/// Compute the log-likelihood of sequences under a model
#[derive(Args)]
#[command(after_help = "\
Examples:
  hmm score model.json heldout.txt
  hmm score model.json tracks.csv --per-sequence -o scores.csv")]
pub struct Score {
    #[command(flatten)]
    model: ModelArgs,
    /// Print a CSV row for each sequence instead of the total
    #[arg(long, conflicts_with = "json")]
    per_sequence: bool,
    /// A column with a weight for each sequence, applied to the total
    #[arg(long, value_name = "COLUMN")]
    weights: Option<String>,
    /// Write the result here
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Score {
    pub fn run(self, context: &Context) -> Result<()> {
        let output = self.output.as_deref();
        check_output(output, self.data.data.iter().chain([&self.model.model]))?;
        let file = self.model.load(context)?;
        let dataset =
            self.data.read(&ReadOptions { weights: self.weights, ..self.data.options_for(&file)? }, context)?;
        let scores = self.data.pack(&file.model, &dataset, Unseen::Refuse, context)?.score(&file.model)?;
        let (corpus, total) = (&dataset.corpus, scores.log_likelihood);
        let mut impossible = (0..corpus.sequences()).filter(|&sequence| scores.per_sequence[sequence].is_infinite());
        if let Some(first) = impossible.next() {
            let (count, name) = (1 + impossible.count(), dataset.sequence_name(first));
            context.console.note(format_args!(
                "{count} sequence(s) are impossible under the model, the first being sequence {name}"
            ));
        }
        if context.json {
            let per_sequence: Vec<_> = scores.per_sequence.iter().copied().map(number).collect();
            let (sequences, observations) = (corpus.sequences(), corpus.observations());
            let result = json!({"log_likelihood": number(total), "per_sequence": per_sequence, "sequences": sequences, "observations": observations});
            return emit_json(output, &result);
        }
        emit(output, |out| {
            if !self.per_sequence {
                writeln!(out, "Log-likelihood  {total:.5} ({:.5} per observation)", total / corpus.sample_size())?;
                return writeln!(
                    out,
                    "Data            {} sequence(s), {} observations",
                    corpus.sequences(),
                    corpus.observations()
                );
            }
            let mut text = b"sequence,observations,log_likelihood\n".to_vec();
            for (sequence, score) in scores.per_sequence.iter().enumerate() {
                write_cell(&dataset.sequence_name(sequence), &mut text);
                text.extend(format!(",{},{score}\n", corpus.rows(sequence).len()).bytes());
            }
            out.write_all(&text)
        })
    }
}
