//! The data readers, tested on files that the tests write.

mod binary;
mod cells;
mod columns;
mod damage;
mod genomes;
mod large;
mod lines;
mod live;
mod real_data;
mod records;
mod tables;
mod times;

use std::path::PathBuf;

use hmm_core::Values;
use hmm_io::data::{self, Dataset, Kind, ReadOptions, Remembered, Request};

/// An allocation that trusts a damaged size field aborts the tests.
#[global_allocator]
static ALLOCATOR: cap::Cap<std::alloc::System> = cap::Cap::new(std::alloc::System, 1 << 30);

/// Options from a string such as `numbers=x,y sequence=id`.
fn options(settings: &str) -> ReadOptions {
    let mut options = ReadOptions::default();
    for setting in settings.split_whitespace() {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        let text = Some(value.to_owned());
        let mut observe = |kind| options.observed.push(Request { columns: value.into(), kind });
        match key {
            "auto" => observe(Kind::Auto),
            "numbers" => observe(Kind::Numbers),
            "symbols" => observe(Kind::Symbols),
            "format" => options.format = Some(value.parse().unwrap()),
            "tokens" => options.tokens = Some(value.parse().unwrap()),
            "layout" => options.layout = Some(value.parse().unwrap()),
            "blank" => options.blank_lines = Some(value.parse().unwrap()),
            "decimal" => options.decimal = value.chars().next(),
            "header" => options.header = Some(value == "yes"),
            "sequence" => options.sequence = text,
            "time" => options.time = text,
            "time-format" => options.time_format = Some(value.replace('_', " ")),
            "gaps" => options.gaps = Some(value.parse().unwrap()),
            "missing" => options.missing = value.split(',').map(String::from).collect(),
            "separator" => options.separator = value.chars().next(),
            "bin" => options.bin_size = value.parse().ok(),
            "labels" => options.labels = text,
            "weights" => options.weights = text,
            "class" => options.class = text,
            "encoding" => options.encoding = text,
            "remembered" => {
                options.remembered = Remembered {
                    observed: true,
                    sequence: true,
                    time: true,
                    tokens: true,
                    layout: true,
                    ..Remembered::default()
                }
            }
            "records" => options.keep_records = true,
            "verbatim" => options.verbatim = true,
            _ => panic!("unknown setting {key}"),
        }
    }
    options
}

/// A temporary directory whose path is left out of messages.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, paths: &[PathBuf], settings: &str) -> Result<Dataset, String> {
        let prefix = format!("{}{}", self.0.path().display(), std::path::MAIN_SEPARATOR);
        data::read(paths, &options(settings)).map_err(|error| error.to_string().replace(&prefix, ""))
    }
}

fn attempt(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Result<Dataset, String> {
    let folder = Folder::new();
    folder.read(&[folder.write(name, content)], settings)
}

#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Dataset {
    attempt(name, content, settings).unwrap()
}

/// The corpus as text: `|` between sequences, spaces between steps, `/` between columns and `?` for missing.
fn show(dataset: &Dataset) -> String {
    let corpus = &dataset.corpus;
    let step = |row: usize| {
        let cells = corpus.columns().iter().map(|column| match column.values() {
            Values::Numbers(numbers) => numbers.values().get(row).to_string().replace("NaN", "?"),
            Values::Symbols(symbols) => symbols.get(row).unwrap_or("?").to_owned(),
        });
        cells.collect::<Vec<_>>().join("/")
    };
    let sequence = |sequence| corpus.rows(sequence).map(step).collect::<Vec<_>>().join(" ");
    (0..corpus.sequences()).map(sequence).collect::<Vec<_>>().join(" | ")
}

#[track_caller]
fn gives(name: &str, content: impl AsRef<[u8]>, settings: &str, expected: &str) {
    assert_eq!(show(&read(name, content, settings)), expected);
}

#[track_caller]
fn refuses(name: &str, content: impl AsRef<[u8]>, settings: &str, expected: &str) {
    let message = attempt(name, content, settings).map(|dataset| show(&dataset)).unwrap_err();
    assert!(message.contains(expected), "{message}");
}

#[track_caller]
fn assert_notes(dataset: &Dataset, expected: &str) {
    let said = [&dataset.notes[..], &dataset.warnings[..]].concat();
    assert!(said.iter().any(|note| note.contains(expected)), "{said:?}");
}

#[track_caller]
fn assert_located(dataset: &Dataset, sequence: usize, step: usize, expected: &str) {
    let location = dataset.locate(hmm_core::Place { sequence, step });
    assert!(location.ends_with(expected), "{location}");
}

/// The first column's alphabet, or nothing if it holds numbers.
fn alphabet(dataset: &Dataset) -> &[String] {
    match dataset.corpus.columns()[0].values() {
        Values::Symbols(symbols) => symbols.alphabet(),
        Values::Numbers(_) => &[],
    }
}

fn labels(dataset: &Dataset) -> String {
    let labels = dataset.corpus.labels().unwrap();
    (0..dataset.corpus.observations()).map(|row| labels.get(row).unwrap_or("?")).collect::<Vec<_>>().join(" ")
}

/// The header and all records.
fn written(dataset: &Dataset) -> String {
    let mut out = format!("{}\n", dataset.record_header().join(",")).into_bytes();
    dataset.write_records(0..dataset.corpus.observations(), &mut out, |_, _| {});
    String::from_utf8(out).unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, content).unwrap();
    encoder.finish().unwrap()
}
