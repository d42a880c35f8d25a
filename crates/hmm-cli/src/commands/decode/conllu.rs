//! `decode -o FILE.conllu`: each word's line, with the answers added to its MISC field.

use std::io::{self, BufRead, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use csv::StringRecord;
use hmm_core::Values;
use hmm_io::data::{Dataset, Format, ReadOptions, Tokens};
use itertools::Itertools;

use super::Answered;
use crate::Context;
use crate::destination::is_dash;
use crate::rows::write_number;

const FIELDS: usize = 10;
const ID: usize = 0;
const FORM: usize = 1;
const UPOS: usize = 3;
const MISC: usize = 9;
const UNSPECIFIED: &str = "_";

const UNIVERSAL_TAGS: [&str; 17] = [
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN", "PUNCT", "SCONJ",
    "SYM", "VERB", "X",
];

/// Rows whose cells are fetched together.
const BLOCK_ROWS: usize = 1024;

/// Whether the dataset's steps are words.
pub(super) fn suits(dataset: &Dataset) -> bool {
    let has_symbols = matches!(dataset.corpus.columns(), [only] if matches!(only.values(), Values::Symbols(_)));
    let is_words = dataset.format == Some(Format::Text) && dataset.tokens != Some(Tokens::Chars) && has_symbols;
    is_words || dataset.format == Some(Format::Conllu)
}

type Lines = Box<dyn Iterator<Item = Result<String>>>;

pub(super) struct Writer {
    /// The rest of the input, read again for what a dataset leaves out: comments, multiword tokens and empty nodes.
    original: Option<Lines>,
}

impl Writer {
    pub fn new(dataset: &Dataset, inputs: &[PathBuf], options: &ReadOptions, context: &Context) -> Result<Self> {
        if dataset.format != Some(Format::Conllu) {
            return Ok(Self { original: None });
        }
        let files = hmm_io::data::files(inputs)?;
        let is_as_written = options.sequence.is_none() && options.time.is_none() && options.encoding.is_none();
        if is_as_written && files.iter().all(|file| file.is_file() && !is_dash(file)) {
            return Ok(Self { original: Some(Box::new(files.into_iter().flat_map(lines_of))) });
        }
        context.console.warn(&["comments, multiword tokens and empty nodes are left out; they are copied only from \
                                files that are read without --sequence, --time or --encoding"]);
        Ok(Self { original: None })
    }

    pub fn write(&mut self, answered: &Answered, out: &mut dyn Write) -> Result<()> {
        let Answered { model, dataset, shard, decoded, draws } = answered;
        let mut records = records_of(dataset, shard.first_row..shard.first_row + decoded.states.len());
        let mut states = decoded.states.iter();
        let mut probabilities = decoded.probabilities.iter();
        let mut draws: Vec<_> = draws.iter().map(|draw| draw.iter()).collect();
        let name_of = |state: u16| model.name(state.into()).replace(|c: char| c == '|' || c.is_whitespace(), "_");
        for (name, rows) in answered.sequences() {
            if self.original.is_none() {
                writeln!(out, "# sent_id = {}", name.replace(char::is_whitespace, "_"))?;
            }
            for ((step, record), state) in (0..rows.len()).zip(&mut records).zip(&mut states) {
                let mut fields = fields_of(&record?, step, dataset.format);
                self.copy_up_to(Some(&fields), out)?;
                let state = name_of(state);
                let mut attributes = vec![format!("State={state}")];
                for (number, probability) in probabilities.by_ref().take(answered.width()).enumerate() {
                    let mut text = format!("P{number}=").into_bytes();
                    write_number(probability, &mut text);
                    attributes.push(String::from_utf8(text)?);
                }
                for (number, drawn) in draws.iter_mut().filter_map(Iterator::next).enumerate() {
                    attributes.push(format!("Draw{number}={}", name_of(drawn)));
                }
                fields[MISC] = with_attributes(&fields[MISC], &attributes);
                if fields[UPOS] == UNSPECIFIED && UNIVERSAL_TAGS.contains(&state.as_str()) {
                    fields[UPOS] = state;
                }
                writeln!(out, "{}", fields.join("\t"))?;
            }
            if self.original.is_none() {
                writeln!(out)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut dyn Write) -> Result<()> {
        self.copy_up_to(None, out)
    }

    /// Copies the input's lines up to that of the next word, which must be `word`.
    fn copy_up_to(&mut self, word: Option<&[String]>, out: &mut dyn Write) -> Result<()> {
        let Some(original) = &mut self.original else { return Ok(()) };
        let mut found = None;
        for line in original {
            let line = line?;
            let id = line.split('\t').next().unwrap_or_default();
            if !line.is_empty() && !id.starts_with('#') && !id.contains(['-', '.']) {
                found = Some(id.to_owned());
                break;
            }
            writeln!(out, "{line}")?;
        }
        if found.as_ref() != word.map(|fields| &fields[ID]) {
            bail!("the CoNLL-U input changed while it was being decoded");
        }
        Ok(())
    }
}

/// A file's lines, ending in a blank one so that its last sentence is closed.
fn lines_of(path: PathBuf) -> Lines {
    let lines: Box<dyn Iterator<Item = io::Result<String>>> = match hmm_io::compression::open(&path) {
        Ok(file) => Box::new(file.lines().chain([Ok(String::new())])),
        Err(cause) => Box::new([Err(cause)].into_iter()),
    };
    let tidy = move |line: io::Result<String>| match line {
        Ok(line) => Ok(line.trim_start_matches('\u{feff}').trim_ascii().to_owned()),
        Err(cause) => Err(anyhow!("cannot read {} again: {cause}", path.display())),
    };
    let is_blank = |line: &Result<String>| line.as_ref().is_ok_and(String::is_empty);
    Box::new(lines.map(tidy).dedup_by(move |one, next| is_blank(one) && is_blank(next)))
}

fn records_of(dataset: &Dataset, rows: Range<usize>) -> impl Iterator<Item = csv::Result<StringRecord>> {
    rows.clone().step_by(BLOCK_ROWS).flat_map(move |first| {
        let mut text = Vec::new();
        dataset.write_records(first..rows.end.min(first + BLOCK_ROWS), &mut text, |_, _| {});
        csv::ReaderBuilder::new().has_headers(false).from_reader(io::Cursor::new(text)).into_records()
    })
}

/// A record ends in the ten fields of CoNLL-U input, or in the word of a text.
fn fields_of(record: &StringRecord, step: usize, format: Option<Format>) -> Vec<String> {
    let specified = |cell: &str| if cell.is_empty() { UNSPECIFIED.into() } else { cell.to_owned() };
    let mut fields = vec![UNSPECIFIED.to_owned(); FIELDS];
    if format == Some(Format::Conllu) {
        for (field, cell) in fields.iter_mut().rev().zip(record.iter().rev()) {
            *field = specified(cell);
        }
    } else {
        fields[ID] = (step + 1).to_string();
        fields[FORM] = specified(record.iter().next_back().unwrap_or_default());
    }
    fields
}

/// Adds attributes to a MISC field, in place of any with the same keys from an earlier decoding.
fn with_attributes(misc: &str, attributes: &[String]) -> String {
    fn key(attribute: &str) -> Option<&str> {
        attribute.split_once('=').map(|(key, _)| key)
    }
    let is_kept = |old: &&str| *old != UNSPECIFIED && attributes.iter().all(|new| key(new) != key(old));
    misc.split('|').filter(is_kept).chain(attributes.iter().map(String::as_str)).join("|")
}
