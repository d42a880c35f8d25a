//! `hmm sample`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::emission::Support;
use hmm_core::{Column, Model, Sampler, Values};
use hmm_io::model::ModelFile;
use hmm_io::output::{ColumnType, Form};

use crate::args::ModelArgs;
use crate::destination::Destination;
use crate::rows::{Answers, Spelling, state_type, write_in_order, write_number};
use crate::{Context, usage};

/// Observations drawn at a time, which bounds memory.
const PART: usize = 1 << 16;

const FORMS: &[Form] = &[Form::Csv, Form::Tsv, Form::Parquet, Form::Text, Form::Fasta];

/// Draw sequences from a model
#[derive(Args)]
#[command(after_help = "\
Prints text for a model of text, and otherwise CSV with the sequence's number in a column named `sequence`.
With -o, the extensions .csv, .tsv, .parquet, .txt and .fa choose the format.

Example:
  hmm sample model.json --sequences 100 --length 50 --seed 1 > simulated.csv")]
pub struct Sample {
    #[command(flatten)]
    model: ModelArgs,
    /// Number of sequences
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    sequences: u32,
    /// Steps in each sequence
    #[arg(long, value_name = "T", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    length: u32,
    /// Print CSV with the true state of each step
    #[arg(long)]
    with_states: bool,
    /// Write the result here; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Table,
    Words,
    Chars,
    Fasta,
}

impl Sample {
    pub fn run(self, context: &Context) -> Result<()> {
        if context.json {
            return Err(usage("sample prints data that train reads back, not JSON"));
        }
        let destination = Destination::new(self.output.as_deref(), "a sample", FORMS, [&self.model.model])?;
        let file = self.model.load(context)?;
        let style = self.style(&file, &destination)?;
        let (sequences, length) = (self.sequences as usize, self.length as usize);
        let model = self.model.for_new_data(&file, context)?;
        let mut sampler = Sampler::new(&model, context.seed);
        let answers = Answers::new(&file.model, destination.spelling());
        destination.write_table(&|name| self.column_type(&file.model, name), |out| {
            if style == Style::Table {
                self.write_header(&file, &answers, out)?;
            }
            let at_once = PART.div_ceil(length);
            for (sequence, step) in (0..sequences)
                .step_by(at_once)
                .flat_map(|first| (0..length).step_by(PART).map(move |step| (first, step)))
            {
                let steps = PART.min(length - step);
                let sample = sampler
                    .draw(&vec![steps; at_once.min(sequences - sequence)], step > 0)
                    .map_err(io::Error::other)?;
                write_in_order(sample.states.len(), 8 + 24 * sample.corpus.columns().len(), out, |rows, text| {
                    for row in rows {
                        self.write_step(
                            style,
                            answers.spelling,
                            sample.corpus.columns(),
                            row,
                            (sequence + row / steps, step + row % steps),
                            text,
                        );
                        if self.with_states {
                            answers.write(sample.states[row].into(), &[], text);
                        }
                        text.extend((style == Style::Table).then_some(b'\n'));
                    }
                })?;
            }
            Ok(())
        })
    }

    fn style(&self, file: &ModelFile, destination: &Destination) -> Result<Style> {
        let (schema, saved) = (file.model.factors()[0].schema(), &file.provenance);
        let textual = file.model.factors().len() == 1 && !schema.symbols.is_empty() && !self.with_states;
        let letters = textual && schema.symbols.iter().all(|symbol| symbol.chars().count() == 1 && symbol != "\n");
        let words =
            textual && schema.symbols.iter().all(|symbol| !symbol.is_empty() && !symbol.contains(char::is_whitespace));
        let is_residue = |symbol: &String| symbol.chars().all(|c| c.is_ascii_uppercase() || c == '*' || c == '-');
        Ok(match destination.form {
            Some(Form::Fasta) if letters && schema.symbols.iter().all(is_residue) => Style::Fasta,
            Some(Form::Fasta) => {
                return Err(destination.refuse("FASTA can only hold a model's symbols if they are capital letters"));
            }
            Some(Form::Csv | Form::Tsv | Form::Parquet) => Style::Table,
            _ if letters && saved.tokens.as_deref() == Some("chars") => Style::Chars,
            _ if words && (saved.tokens.is_some() || saved.layout.is_none() && schema.columns == [Column::SYMBOL]) => {
                Style::Words
            }
            Some(Form::Text) => return Err(destination.refuse("this sample is a table, so name its file .csv")),
            _ => Style::Table,
        })
    }

    fn column_type(&self, model: &Model, name: &str) -> ColumnType {
        if self.with_states && name == "state" {
            return state_type(model);
        }
        let name = if self.with_states && name == "input_state" { "state" } else { name };
        let factor = model.factors().iter().find(|factor| factor.schema().columns.iter().any(|own| own == name));
        match factor.map(|factor| factor.family().support()) {
            Some(Support::Symbols) => ColumnType::Text,
            Some(_) => ColumnType::Number,
            None => ColumnType::Id,
        }
    }

    fn write_header(&self, file: &ModelFile, answers: &Answers, out: &mut dyn Write) -> io::Result<()> {
        let columns = file.model.factors().iter().flat_map(|factor| factor.schema().columns.iter().cloned());
        let names: Vec<_> = std::iter::once("sequence".into()).chain(columns).collect();
        if self.with_states {
            return out.write_all(&answers.header(names, 0, 0));
        }
        let mut text = Vec::new();
        answers.spelling.write_row(names, &mut text);
        out.write_all(&text)
    }

    fn write_step(
        &self,
        style: Style,
        spelling: Spelling,
        columns: &[Column],
        row: usize,
        (sequence, step): (usize, usize),
        text: &mut Vec<u8>,
    ) {
        match style {
            Style::Table => write_number(sequence as f64, text),
            Style::Fasta if step == 0 => text.extend(format!(">{sequence}\n").bytes()),
            _ => {}
        }
        for column in columns {
            text.extend((style == Style::Table).then_some(b','));
            match column.values() {
                Values::Numbers(numbers) => write_number(numbers.values().get(row), text),
                Values::Symbols(symbols) if style == Style::Table => {
                    spelling.write_cell(symbols.get(row).unwrap_or_default(), text)
                }
                Values::Symbols(symbols) => text.extend(symbols.get(row).unwrap_or_default().bytes()),
            }
        }
        let last = step + 1 == self.length as usize;
        text.extend(match style {
            Style::Table => &b""[..],
            // A lone word on every line would read back as one long sequence.
            Style::Words if self.length == 1 => b"\n\n",
            _ if last || style == Style::Fasta && step % 70 == 69 => b"\n",
            Style::Words => b" ",
            _ => b"",
        });
    }
}
