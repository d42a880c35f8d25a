//! The format that an output's name asks for.

use std::path::Path;

use crate::compression::Compression;
use crate::data::{Format, format_of};

/// Well-known formats that nothing here writes. Other programs would fail on a CSV file under such a name.
const FOREIGN: [&str; 21] = [
    "7z", "arrow", "bedgraph", "bgz", "bigwig", "bw", "bz2", "feather", "h5", "lz4", "npz", "pdf", "pkl", "png", "svg",
    "tar", "tgz", "xls", "xlsx", "xz", "zip",
];

/// A kind of file, as an extension names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Text of any kind.
    Text,
    /// A table separated by commas.
    Csv,
    /// A table separated by tabs.
    Tsv,
    /// An Apache Parquet table.
    Parquet,
    /// Stretches of a genome.
    Bed,
    /// Annotated sentences.
    Conllu,
    /// Nucleotide or protein sequences.
    Fasta,
    /// One JSON value.
    Json,
    /// A model in binary.
    Binary,
    /// A web page.
    Html,
    /// A format that is known, but never written.
    Unwritten,
}

impl Form {
    /// What the extension under any compression suffix names, in any letter case; `None` if it is unknown.
    pub fn of(path: &Path) -> Option<Self> {
        let plain = without_compression(path);
        Some(match extension(path)?.as_str() {
            "json" => Self::Json,
            "bin" => Self::Binary,
            "html" | "htm" => Self::Html,
            "bed" => Self::Bed,
            other if FOREIGN.contains(&other) || Compression::of(plain).is_some() => Self::Unwritten,
            _ => match format_of(plain)? {
                Format::Text => Self::Text,
                Format::Csv => Self::Csv,
                Format::Tsv => Self::Tsv,
                Format::Parquet => Self::Parquet,
                Format::Conllu => Self::Conllu,
                Format::Fasta => Self::Fasta,
                _ => Self::Unwritten,
            },
        })
    }

    /// The usual extension, with its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Text => ".txt",
            Self::Csv => ".csv",
            Self::Tsv => ".tsv",
            Self::Parquet => ".parquet",
            Self::Bed => ".bed",
            Self::Conllu => ".conllu",
            Self::Fasta => ".fa",
            Self::Json => ".json",
            Self::Binary => ".bin",
            Self::Html => ".html",
            Self::Unwritten => "",
        }
    }
}

/// The extension under any compression suffix, in lower case.
pub fn extension(path: &Path) -> Option<String> {
    Some(without_compression(path).extension()?.to_str()?.to_ascii_lowercase())
}

fn without_compression(path: &Path) -> &Path {
    match (Compression::of(path), path.file_stem()) {
        (Some(_), Some(stem)) => Path::new(stem),
        _ => path,
    }
}
