//! `hmm sample`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::{Column, Sampler, Values};
use hmm_io::data::write_cell;
use hmm_io::model::ModelFile;

use crate::args::ModelArgs;
use crate::console::{check_output, emit};
use crate::rows::{Answers, write_in_order, write_number, write_row};
use crate::{Context, usage};

/// Observations drawn at a time, which bounds memory.
const PART: usize = 1 << 16;

/// Draw sequences from a model
#[derive(Args)]
#[command(after_help = "\
Prints text for a model of text, and otherwise CSV with the sequence's number in a column named `sequence`.
With -o, the extensions .csv and .fa choose the format.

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
    /// Write the result here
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
        check_output(self.output.as_deref(), [&self.model.model])?;
        let file = self.model.load(context)?;
        let style = self.style(&file)?;
        let (sequences, length) = (self.sequences as usize, self.length as usize);
        let (mut sampler, answers) = (Sampler::new(&file.model, context.seed), Answers::new(&file.model));
        emit(self.output.as_deref(), |out| {
            if style == Style::Table {
                self.write_header(&file, out)?;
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

    fn style(&self, file: &ModelFile) -> Result<Style> {
        let (schema, saved) = (file.model.factors()[0].schema(), &file.provenance);
        let textual = file.model.factors().len() == 1 && !schema.symbols.is_empty() && !self.with_states;
        let letters = textual && schema.symbols.iter().all(|symbol| symbol.chars().count() == 1 && symbol != "\n");
        let words =
            textual && schema.symbols.iter().all(|symbol| !symbol.is_empty() && !symbol.contains(char::is_whitespace));
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str()).map(str::to_lowercase);
        Ok(match extension.as_deref() {
            Some("fa" | "fasta" | "fna" | "faa")
                if letters
                    && schema
                        .symbols
                        .iter()
                        .all(|symbol| symbol.chars().all(|c| c.is_ascii_uppercase() || c == '*' || c == '-')) =>
            {
                Style::Fasta
            }
            Some("fa" | "fasta" | "fna" | "faa") => {
                return Err(usage("FASTA can only hold a model's symbols if they are capital letters"));
            }
            Some("csv") => Style::Table,
            Some(other @ ("gz" | "zst" | "tsv" | "tab" | "jsonl" | "ndjson" | "parquet" | "pq" | "npy" | "conllu")) => {
                return Err(usage(format!("sample writes .csv, .txt and .fa files, not .{other}")));
            }
            _ if letters && saved.tokens.as_deref() == Some("chars") => Style::Chars,
            _ if words && (saved.tokens.is_some() || saved.layout.is_none() && schema.columns == [Column::SYMBOL]) => {
                Style::Words
            }
            Some("txt") => return Err(usage("this sample is a table, so name its file .csv")),
            _ => Style::Table,
        })
    }

    fn write_header(&self, file: &ModelFile, out: &mut dyn Write) -> io::Result<()> {
        let columns = file.model.factors().iter().flat_map(|factor| factor.schema().columns.iter().cloned());
        let names: Vec<_> = std::iter::once("sequence".into()).chain(columns).collect();
        if self.with_states {
            return out.write_all(&Answers::header(names, 0, 0));
        }
        let mut text = Vec::new();
        write_row(names, &mut text);
        out.write_all(&text)
    }

    fn write_step(
        &self,
        style: Style,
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
                    write_cell(symbols.get(row).unwrap_or_default(), text)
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
