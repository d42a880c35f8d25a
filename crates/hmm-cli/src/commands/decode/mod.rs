//! `hmm decode`

mod filtered;
mod json;
mod segments;

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::{Decoded, Decoding, Model, Shard, Store, Unseen, limits};
use hmm_io::data::{Dataset, ReadOptions};

use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::console::{check_output, emit_checked};
use crate::rows::{Answers, PROBABILITY_BYTES, write_in_order};

/// The most states drawn for `--draws`.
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

/// The answers for every row of a shard, which is part of `dataset`.
struct Answered<'a> {
    model: &'a Model,
    dataset: &'a Dataset,
    shard: &'a Shard,
    decoded: Decoded,
    draws: Vec<Store<u16>>,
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
        let draws = self.draws.map_or(0, usize::from);
        limits::check("drawn states", draws.saturating_mul(dataset.corpus.observations()), MOST_DRAWN_STATES)?;
        let decoding = match (self.filtered, self.posteriors) {
            (true, _) => Decoding::Filtered,
            (_, true) => Decoding::Posteriors,
            _ => Decoding::Path,
        };
        emit_checked(output, |out| {
            self.data.each_shard((model, Unseen::Missing), &dataset, context, |shard, packed| {
                if row_by_row {
                    return filtered::answer_all(model, &dataset, shard, out);
                }
                // Each shard numbers its sequences from 0, so it needs random numbers of its own.
                let seed = context.seed ^ (shard.first_sequence as u64).reverse_bits();
                let decoded = packed.decode(model, decoding)?;
                let draws = if draws > 0 { packed.draw_paths(model, draws, seed)? } else { Vec::new() };
                let answered = Answered { model, dataset: &dataset, shard, decoded, draws };
                Ok(match (context.json, self.segments) {
                    (true, _) => json::write(&answered, out),
                    (_, true) => segments::write(&answered, out),
                    _ => answered.write_rows(out),
                }?)
            })?;
            Ok(out.write_all(if context.json { json::END } else { b"" })?)
        })
    }
}

impl Answered<'_> {
    /// The probabilities for each row: one for each state, or none.
    fn width(&self) -> usize {
        self.decoded.probabilities.len() / self.decoded.states.len()
    }

    /// The name and the rows of each of the shard's sequences.
    fn sequences(&self) -> impl Iterator<Item = (String, Range<usize>)> {
        let Shard { corpus, first_sequence, .. } = self.shard;
        self.dataset.sequence_names(*first_sequence..first_sequence + corpus.sequences()).zip(corpus.spans())
    }

    fn write_rows(&self, out: &mut dyn Write) -> io::Result<()> {
        let (answers, width, first_row) = (Answers::new(self.model), self.width(), self.shard.first_row);
        if first_row == 0 {
            out.write_all(&Answers::header(self.dataset.record_header(), width, self.draws.len()))?;
        }
        let row_bytes = self.dataset.record_size() + PROBABILITY_BYTES * width + 8 * self.draws.len();
        write_in_order(self.decoded.states.len(), row_bytes, out, |rows, text| {
            let states = self.decoded.states.read(rows.clone());
            let probabilities = self.decoded.probabilities.read(rows.start * width..rows.end * width);
            let draws: Vec<_> = self.draws.iter().map(|draw| draw.read(rows.clone())).collect();
            self.dataset.write_records(first_row + rows.start..first_row + rows.end, text, |row, text| {
                let index = row - first_row - rows.start;
                answers.write(states[index].into(), &probabilities[index * width..][..width], text);
                draws.iter().for_each(|draw| answers.write(draw[index].into(), &[], text));
            });
        })
    }
}
