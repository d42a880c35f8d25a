//! From paths to streams of bytes: directories, standard input and compression.

use std::fs;
use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::Format;
use super::error::{Fault, Result, listed};
use crate::compression;
pub use crate::compression::Stream;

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
pub fn list(inputs: &[PathBuf], notes: &mut Vec<String>) -> Result<Vec<PathBuf>> {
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
        "pq" | "parq" => Some(Format::Parquet),
        "bg" | "bdg" => Some(Format::BedGraph),
        other => other.parse().ok(),
    }
}

/// Opens a file or standard input, decompressing it if it starts with the magic number of gzip or zstd.
pub fn open(path: &Path) -> Result<Stream> {
    let mut stream =
        if is_standard_input(path) { compression::decompress(io::stdin()) } else { compression::open(path) }?;
    if stream.fill_buf()?.starts_with(b"PK\x03\x04") {
        return Err(Fault::new(
            "this is a zip archive, as .npz and .xlsx files are; unpack it, or save it as .npy or .csv",
        ));
    }
    Ok(stream)
}

/// The columns that a partitioned table keeps in the names of its directories, as in `user=a/part-0.parquet`.
pub fn partition_keys(path: &Path) -> Vec<(String, String)> {
    const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let directories = path.parent().into_iter().flat_map(Path::iter);
    let pairs = directories.filter_map(|name| name.to_str()?.split_once('='));
    pairs.map(|(key, value)| (decoded(key), if value == NULL { String::new() } else { decoded(value) })).collect()
}
