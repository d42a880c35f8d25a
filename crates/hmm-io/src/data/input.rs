//! From paths to streams of bytes: directories, standard input and compression.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::error::{Fault, Result, listed};
use super::{DataError, Format};

pub type Stream = BufReader<Box<dyn Read + Send>>;

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

/// How messages name an input.
pub fn name(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn can_reread(path: &Path) -> bool {
    !is_standard_input(path) && path.is_file()
}

/// The inputs, with each directory replaced by the data files under it.
pub fn list(inputs: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<PathBuf>, DataError> {
    let mut files = Vec::new();
    for input in inputs {
        if is_standard_input(input) || !input.is_dir() {
            files.push(input.clone());
            continue;
        }
        let mut found = Vec::new();
        walk(input, &mut found).map_err(|error| Fault::from(error).in_file(input))?;
        found.sort_by_cached_key(|path| (natural_key(&name(path)), path.clone()));
        let (data, others): (Vec<_>, Vec<_>) = found.into_iter().partition(|path| format_of(path).is_some());
        if data.is_empty() {
            return Err(Fault::new("the directory has no file with the extension of a data format").in_file(input));
        }
        if !others.is_empty() {
            notes.push(format!("skipped, as not data: {}", listed(others.iter().map(|path| name(path)))));
        }
        files.extend(data);
    }
    Ok(files)
}

fn walk(directory: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        match entry.file_name().as_encoded_bytes() {
            // Hidden files, and markers such as Spark's `_SUCCESS`.
            [b'.' | b'_', ..] => {}
            _ if entry.file_type()?.is_dir() => walk(&entry.path(), found)?,
            _ => found.push(entry.path()),
        }
    }
    Ok(())
}

/// Sorts `part2` before `part10`.
fn natural_key(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.to_vec())).collect()
}

/// The format that the extension, under any compression suffix, stands for.
pub fn format_of(path: &Path) -> Option<Format> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "gz" | "bgz" | "zst" | "zstd" => format_of(Path::new(path.file_stem()?)),
        "txt" => Some(Format::Text),
        "tab" => Some(Format::Tsv),
        "fa" | "fna" | "faa" | "ffn" | "fas" => Some(Format::Fasta),
        "ndjson" => Some(Format::Jsonl),
        "pq" => Some(Format::Parquet),
        other => other.parse().ok(),
    }
}

/// Opens a file or standard input, decompressing it if it starts with the magic number of gzip or zstd.
pub fn open(path: &Path) -> Result<Stream> {
    let mut raw: Stream =
        BufReader::new(if is_standard_input(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) });
    Ok(match raw.fill_buf()? {
        [0x1f, 0x8b, ..] => BufReader::new(Box::new(flate2::bufread::MultiGzDecoder::new(raw))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => BufReader::new(Box::new(zstd::Decoder::with_buffer(raw)?)),
        _ => raw,
    })
}
