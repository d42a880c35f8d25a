//! `hmm score`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::{Store, Unseen};
use hmm_io::data::ReadOptions;
use hmm_io::output::ColumnType;

use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::console::number;
use crate::destination::{Destination, TABLE_OR_JSON};
use crate::rows::{write_entries, write_in_order};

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
    /// Write the result here: .csv, .tsv, .parquet or .json; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Score {
    pub fn run(self, context: &Context) -> Result<()> {
        let inputs = self.data.data.iter().chain([&self.model.model]);
        let destination = Destination::new(self.output.as_deref(), "scores", TABLE_OR_JSON, inputs)?;
        let json = destination.wants_json(context)?;
        let file = self.model.load(context)?;
        let dataset =
            self.data.read(&ReadOptions { weights: self.weights, ..self.data.options_for(&file)? }, context)?;
        let corpus = &dataset.corpus;
        let model = self.model.for_corpus(&file, corpus, context)?;
        let mut total = 0.0;
        let mut scores = Store::default();
        self.data.each_shard((&model, Unseen::Refuse), &dataset, context, |_, packed| {
            let found = packed.score(&model)?;
            total += found.log_likelihood;
            Ok(scores.append(&found.per_sequence)?)
        })?;
        let mut impossible = scores.iter().enumerate().filter(|(_, score)| score.is_infinite());
        if let Some((first, _)) = impossible.next() {
            let (count, name) = (1 + impossible.count(), dataset.sequence_name(first));
            context.console.note(format_args!(
                "{count} sequence(s) are impossible under the model, the first being sequence {name}"
            ));
        }
        let (sequences, observations) = (corpus.sequences(), corpus.recorded());
        let type_of = |name: &str| if name == "log_likelihood" { ColumnType::Real } else { ColumnType::Id };
        destination.write_table(&type_of, |out| {
            if json {
                write!(out, r#"{{"log_likelihood":{},"per_sequence":["#, number(total))?;
                write_entries(scores.iter().map(number), out)?;
                return Ok(writeln!(out, r#"],"sequences":{sequences},"observations":{observations}}}"#)?);
            }
            if !self.per_sequence && destination.is_plain() {
                writeln!(out, "Log-likelihood  {total:.5} ({:.5} per observation)", total / corpus.recorded_size())?;
                return Ok(writeln!(out, "Data            {sequences} sequence(s), {observations} observations")?);
            }
            out.write_all(b"sequence,observations,log_likelihood\n")?;
            write_in_order(sequences, 64, out, |part, text| {
                let rows = dataset.sequence_names(part.clone()).zip(corpus.spans_of(part.clone()));
                for ((name, rows), score) in rows.zip(scores.iter_over(part)) {
                    destination.spelling().write_cell(&name, text);
                    text.extend(format!(",{},{score}\n", corpus.recorded_in(rows)).bytes());
                }
            })?;
            Ok(())
        })
    }
}
