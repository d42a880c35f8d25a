//! The formats, and the choice between them. Each describes its file as a [`Head`] and turns the rest into blocks.

mod bed;
mod conllu;
mod dialect;
mod fasta;
mod json_array;
mod jsonl;
mod npy;
mod parquet;
mod parquet_column;
mod split;
mod table;
mod text;

use std::io::BufRead;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use self::split::split_record;
use super::assemble::Assembler;
use super::block::Block;
use super::chunks::{self, Chunk, Chunker};
use super::error::{Fault, Result};
use super::head::Head;
use super::input::{self, Stream};
use super::plan::Plan;
use super::{Format, Layout, ReadOptions};

/// The grammar of a format made of lines.
pub trait Syntax: Send + Sync {
    /// Adds the rows in `text`, the content of `chunk`, to `block`.
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()>;

    /// Where the start of a very long line may be cut off, if anywhere.
    fn cut(&self, _line: &[u8]) -> Option<usize> {
        None
    }
}

type Opened = (Head, Box<dyn Syntax>);

/// Turns the chunks of one file into blocks.
pub struct Parser {
    pub plan: Plan,
    pub syntax: Box<dyn Syntax>,
}

impl Parser {
    pub fn parse(&self, chunk: &Chunk) -> Block {
        let mut block = self.plan.block();
        let text = chunks::text(&chunk.bytes, chunk.line);
        block.fault = text.and_then(|text| self.syntax.parse(text, chunk, &self.plan, &mut block)).err();
        block
    }
}

/// Reads one file into the assembler.
pub fn read(path: &Path, options: &ReadOptions, assembler: &mut Assembler) -> Result<()> {
    let rows_before = assembler.rows();
    let mut stream = input::open(path)?;
    match declared(path, &mut stream, options)? {
        Some(Format::Npy) => binary(|| npy::read(path, stream, options, assembler))?,
        Some(Format::Parquet) => binary(|| parquet::read(path, stream, options, assembler))?,
        format => {
            let mut chunker = Chunker::new(stream, options.encoding.as_deref(), false)?;
            while chunker.fill()? && chunker.peek()?.trim().is_empty() {}
            if matches!(format, None | Some(Format::Jsonl)) && json_array::recognises(chunker.peek()?, path) {
                chunker.filter(|text| Box::new(json_array::Elements::new(text)));
                chunker.fill()?;
                read_lines(path, chunker, Some(Format::Jsonl), true, options, assembler)
                    .map_err(Fault::counting_rows)?;
            } else {
                read_lines(path, chunker, format, false, options, assembler)?;
            }
        }
    }
    if assembler.rows() == rows_before { Err(Fault::no_observations()) } else { Ok(()) }
}

fn read_lines(
    path: &Path,
    mut chunker: Chunker,
    format: Option<Format>,
    is_array: bool,
    options: &ReadOptions,
    assembler: &mut Assembler,
) -> Result<()> {
    let (mut head, syntax) = open(&mut chunker, format, options)?;
    if is_array {
        head.is_array = true;
        head.description = "JSON array".into();
    }
    let parser = Parser { plan: assembler.begin(Some(path), &mut head, options)?, syntax };
    chunker.take(head.skipped_bytes);
    drop(head);
    chunks::parse_all(chunker, &parser, |block| assembler.push(block))
}

/// Runs the reader of a binary format, whose library may assert what a damaged file does not honour.
fn binary(read: impl FnOnce() -> Result<()>) -> Result<()> {
    let result = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(Fault::new("the file is damaged")));
    result.map_err(Fault::counting_rows)
}

/// The format according to the options, a magic number or the extension.
pub fn declared(path: &Path, stream: &mut Stream, options: &ReadOptions) -> Result<Option<Format>> {
    Ok(options.format.or(match stream.fill_buf()? {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some(Format::Npy),
        [b'P', b'A', b'R', b'1', 0x15, ..] => Some(Format::Parquet),
        _ => input::format_of(path),
    }))
}

/// Works out how to read a file of lines from its first ones.
pub fn open(chunker: &mut Chunker, declared: Option<Format>, options: &ReadOptions) -> Result<Opened> {
    let is_wide = options.layout == Some(Layout::Wide);
    let start = chunker.peek()?.trim_start();
    let format = match declared {
        _ if start.is_empty() => return Err(Fault::no_observations()),
        None if start.starts_with('>') => Some(Format::Fasta),
        None if jsonl::recognises(start) => Some(Format::Jsonl),
        None if conllu::recognises(start) => Some(Format::Conllu),
        None | Some(Format::Text) if options.format.is_none() && bed::recognises(start) => Some(Format::BedGraph),
        declared => declared,
    };
    if is_wide || options.names_columns() || !matches!(format, None | Some(Format::Text | Format::Fasta)) {
        chunker.fill_two_lines()?;
    }
    let (start, lines) = (chunker.peek()?, chunker.peek_lines()?);
    match format {
        Some(Format::Fasta) => fasta::open(start),
        Some(Format::Conllu) => Ok(conllu::open(lines)),
        Some(Format::Jsonl) => jsonl::open(lines),
        Some(format @ (Format::Bed | Format::BedGraph)) => bed::open(lines, format),
        Some(format @ (Format::Csv | Format::Tsv)) => table::open(dialect::sniff(lines, format, options), options),
        _ if options.format.is_some() || options.tokens.is_some() && !options.remembered.tokens => {
            text::open(start, options)
        }
        _ => match dialect::sniff(lines, Format::Text, options) {
            table if table.is_convincing(options, declared.is_some()) => table::open(table, options),
            _ => text::open(start, options),
        },
    }
}
