//! `hmm decode`

mod conllu;
mod filtered;
mod json;
mod segments;
mod types;

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::{Decoded, Decoding, Model, Shard, Store, Unseen, limits};
use hmm_io::data::{Dataset, Format, ReadOptions, format_of};
use hmm_io::output::Form;

use self::types::Types;
use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::destination::Destination;
use crate::rows::{Answers, PROBABILITY_BYTES, Spelling, write_in_order};

/// The most states drawn for `--draws`.
const MOST_DRAWN_STATES: usize = 1_000_000_000;

const FORMS: &[Form] = &[Form::Csv, Form::Tsv, Form::Parquet, Form::Json, Form::Bed, Form::Conllu];

const NOT_A_GENOME: &str =
    "BED needs data with genome coordinates, such as FASTA or bedGraph; --segments gives a table of runs";
const NOT_WORDS: &str = "CoNLL-U needs data that is CoNLL-U, or text cut into words";

/// Find the likeliest state at each step
#[derive(Args)]
#[command(after_help = "\
Prints CSV: each observation's own cells, and then `state`, its state on the likeliest (Viterbi) path.

Examples:
  hmm decode model.json sentences.txt
  hmm decode model.json returns.csv --posteriors -o regimes.csv
  hmm decode model.json genome.fa -o islands.bed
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
    /// Print a row for each run of one state, as BED for genomes
    #[arg(long, conflicts_with_all = ["draws", "json"])]
    segments: bool,
    /// Add draw0, draw1, …: K whole paths drawn from the posterior
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(1..))]
    draws: Option<u16>,
    /// Leave cells that a spreadsheet would run as formulas as they are
    #[arg(long)]
    verbatim: bool,
    /// Write the result here: .csv, .tsv, .parquet, .json, .bed or .conllu; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

/// What is written.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Rows,
    Segments,
    Json,
    Conllu,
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
        let inputs = self.data.data.iter().chain([&self.model.model]);
        let destination = Destination::new(self.output.as_deref(), "decoded states", FORMS, inputs)?;
        let shape = self.shape(&destination, context)?;
        let file = self.model.load(context)?;
        let options = ReadOptions {
            keep_records: shape != Shape::Json,
            verbatim: self.verbatim || destination.spelling() == Spelling::Verbatim,
            ..self.data.options_for(&file)?
        };
        let row_by_row = self.filtered && shape == Shape::Rows;
        if let Some(pipe) = filtered::pipe(&self.data, &options).filter(|_| row_by_row) {
            let unseen = self.data.unseen_or(Unseen::Missing);
            let model = self.model.for_new_data(&file, context)?;
            return filtered::answer_live(&model, pipe, &options, unseen, &destination, context);
        }
        let dataset = self.data.read(&options, context)?;
        let model = &if self.filtered {
            self.model.for_new_data(&file, context)?
        } else {
            self.model.for_corpus(&file, &dataset.corpus, context)?
        };
        let is_genome = dataset.is_genomic();
        let mut sentences = None;
        match destination.form {
            Some(Form::Bed) if !is_genome => return Err(destination.refuse(NOT_A_GENOME)),
            Some(Form::Conllu) if !conllu::suits(&dataset) => return Err(destination.refuse(NOT_WORDS)),
            Some(Form::Conllu) => sentences = Some(conllu::Writer::new(&dataset, &self.data.data, &options, context)?),
            _ => {}
        }
        let bed = is_genome && (destination.is_plain() || destination.form == Some(Form::Bed));
        let draws = self.draws.map_or(0, usize::from);
        limits::check("drawn states", draws.saturating_mul(dataset.corpus.observations()), MOST_DRAWN_STATES)?;
        let decoding = match (self.filtered, self.posteriors) {
            (true, _) => Decoding::Filtered,
            (_, true) => Decoding::Posteriors,
            _ => Decoding::Path,
        };
        let answers = Answers::new(model, destination.spelling());
        let types = Types::new(model, &options, Some(&dataset), self.filtered || self.posteriors, draws);
        destination.write_table(&|name| types.of(name), |out| {
            self.data.each_shard((model, Unseen::Missing), &dataset, context, |shard, packed| {
                if row_by_row {
                    return filtered::answer_all(model, &answers, &dataset, shard, out);
                }
                // Each shard numbers its sequences from 0, so it needs random numbers of its own.
                let seed = context.seed ^ (shard.first_sequence as u64).reverse_bits();
                let decoded = packed.decode(model, decoding)?;
                let draws = if draws > 0 { packed.draw_paths(model, draws, seed)? } else { Vec::new() };
                let answered = Answered { model, dataset: &dataset, shard, decoded, draws };
                match (shape, &mut sentences) {
                    (_, Some(sentences)) => sentences.write(&answered, out)?,
                    (Shape::Json, _) => json::write(&answered, out)?,
                    (Shape::Segments, _) if bed => segments::write_bed(&answered, out)?,
                    (Shape::Segments, _) => segments::write_table(&answered, &answers, out)?,
                    _ => answered.write_rows(&answers, out)?,
                }
                Ok(())
            })?;
            if shape == Shape::Json {
                out.write_all(json::END)?;
            }
            sentences.map_or(Ok(()), |mut sentences| sentences.finish(out))
        })
    }

    /// What the flags and the output's name ask for, if they agree.
    fn shape(&self, destination: &Destination, context: &Context) -> Result<Shape> {
        let json = destination.wants_json(context)?;
        // The names of these files rule out genomes and sentences, which saves reading them to find out.
        let is_table = |path: &PathBuf| {
            matches!(self.data.format.or_else(|| format_of(path)), Some(Format::Csv | Format::Parquet | Format::Npy))
        };
        let reads_tables = self.data.data.iter().any(is_table);
        let refusal = match destination.form {
            Some(Form::Bed) if reads_tables => NOT_A_GENOME,
            Some(Form::Bed) if self.draws.is_some() => "BED holds one path, so it has no place for --draws",
            Some(Form::Bed) => return Ok(Shape::Segments),
            Some(Form::Json | Form::Conllu) if self.segments => "--segments writes a table or BED",
            Some(Form::Conllu) if reads_tables => NOT_WORDS,
            Some(Form::Conllu) => return Ok(Shape::Conllu),
            _ if json => return Ok(Shape::Json),
            _ if self.segments => return Ok(Shape::Segments),
            _ => return Ok(Shape::Rows),
        };
        Err(destination.refuse(refusal))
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

    fn write_rows(&self, answers: &Answers, out: &mut dyn Write) -> io::Result<()> {
        let width = self.width();
        let first_row = self.shard.first_row;
        if first_row == 0 {
            out.write_all(&answers.header(self.dataset.record_header(), width, self.draws.len()))?;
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
