//! Cuts a stream of text into chunks, and parses them in parallel.
//!
//! A cut at a line end can fall inside a quoted cell. Finding out would take a serial pass, so every chunk is
//! parsed as if it began with a record. When one ends in an unfinished record, that is put before the next chunk,
//! which is parsed again.

use std::io::{self, BufRead, Read};
use std::mem;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use hmm_core::memory;
use memchr::{memchr_iter, memrchr};
use rayon::prelude::*;

use super::block::Block;
use super::error::{Fault, Result};
use super::formats::Parser;
use super::input::Stream;

/// Small enough that a chunk and its block stay in a core's cache.
const CHUNK_BYTES: usize = 1 << 19;
/// The most memory that a byte of text is likely to take, with the block that it becomes.
const EXPANSION: usize = 8;
/// The longest line of a table, or word of a text.
const MAX_LINE_BYTES: usize = 1 << 27;
/// The longest record that runs over several lines.
const MAX_RECORD_BYTES: usize = 1 << 24;

/// A stretch of a file.
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// The line on which it starts.
    pub line: usize,
    /// Whether it starts in the middle of that line.
    pub continues: bool,
    /// Whether the file ends with it.
    pub last: bool,
}

fn count(byte: u8, bytes: &[u8]) -> usize {
    memchr_iter(byte, bytes).count()
}

/// The text of `bytes`, which start on line `line`.
pub fn text(bytes: &[u8], line: usize) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        Fault::new("the text is not UTF-8; name its encoding, as in --encoding windows-1252")
            .on_line(line + count(b'\n', &bytes[..error.valid_up_to()]))
    })
}

/// A source of chunks.
pub struct Chunker {
    stream: Box<dyn Read + Send>,
    /// What has been read and not yet handed out.
    ahead: Chunk,
    /// Whether to hand out lines as they arrive, without waiting for a full chunk.
    live: bool,
    /// Whether lines end in a bare carriage return, once a line end has been seen.
    bare_returns: Option<bool>,
    finished: bool,
}

impl Chunker {
    pub fn new(mut stream: Stream, encoding: Option<&str>, live: bool) -> Result<Self> {
        let unknown = |label| Fault::new(format_args!("--encoding {label} is unknown; try windows-1252 or utf-16le"));
        let encoding = encoding.map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)));
        let encoding = encoding.transpose()?.filter(|&encoding| encoding != UTF_8);
        // The decoder waits for three bytes, which would stall a pipe whose first line is shorter.
        let stream: Box<dyn Read + Send> = if live && encoding.is_none() && stream.fill_buf()?.is_ascii() {
            Box::new(stream)
        } else {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(encoding.is_none());
            Box::new(decoder.build(stream))
        };
        let ahead = Chunk { bytes: Vec::new(), line: 1, continues: false, last: false };
        Ok(Self { stream, ahead, live, bare_returns: None, finished: false })
    }

    /// Reads a chunk's worth more or, when live, up to the end of a line. False once the input has ended.
    pub fn fill(&mut self) -> Result<bool> {
        let Chunk { bytes, line, last, .. } = &mut self.ahead;
        let start = bytes.len();
        if *last {
            return Ok(false);
        } else if start > MAX_LINE_BYTES {
            let cause = format!("the line is longer than the limit of {} MB", MAX_LINE_BYTES >> 20);
            return Err(Fault::new(cause).on_line(*line));
        } else if self.live {
            let mut arrived = [0; 1 << 13];
            while !*last && bytes.len() - start < CHUNK_BYTES {
                let length = self.stream.read(&mut arrived)?;
                bytes.extend_from_slice(&arrived[..length]);
                *last = length == 0;
                if arrived[..length].contains(&b'\n') {
                    break;
                }
            }
        } else {
            // Doubling keeps the search for the end of a very long line linear.
            let wanted = CHUNK_BYTES.max(start);
            memory::check("a line this long", if start > CHUNK_BYTES { EXPANSION * start } else { 0 })
                .map_err(|error| Fault::new(error).on_line(*line))?;
            bytes.reserve(wanted);
            *last = self.stream.by_ref().take(wanted as u64).read_to_end(bytes)? < wanted;
        }
        if self.bare_returns.is_none() && memchr::memchr2(b'\r', b'\n', bytes).is_some() {
            self.bare_returns = Some(count(b'\r', bytes) > 2 * count(b'\n', bytes));
        }
        if self.bare_returns == Some(true) {
            bytes[start..].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Ok(true)
    }

    /// Passes all the text, from its start, through a filter.
    pub fn filter(&mut self, wrap: impl FnOnce(Box<dyn Read + Send>) -> Box<dyn Read + Send>) {
        let read = io::Cursor::new(mem::take(&mut self.ahead.bytes));
        let rest = mem::replace(&mut self.stream, Box::new(io::empty()));
        self.stream = wrap(Box::new(read.chain(rest)));
        self.ahead.last = false;
        self.bare_returns = Some(false);
    }

    /// Reads on until a table's header and first row can be seen whole.
    pub fn fill_two_lines(&mut self) -> Result<()> {
        while !self.live && count(b'\n', &self.ahead.bytes) < 2 && self.fill()? {}
        Ok(())
    }

    /// The text read so far, which may end within a line.
    pub fn peek(&self) -> Result<&str> {
        let bytes = &self.ahead.bytes;
        if memchr::memchr(0, bytes).is_some() {
            return Err(Fault::new(
                "this is not UTF-8 text, since it holds zero bytes; name its encoding, as in --encoding utf-16le",
            ));
        }
        let is_whole = self.ahead.last || bytes.last().is_some_and(u8::is_ascii);
        text(if is_whole { bytes } else { &bytes[..last_character(bytes).unwrap_or(0)] }, 1)
    }

    /// The whole lines read so far.
    pub fn peek_lines(&self) -> Result<&str> {
        let text = self.peek()?;
        Ok(if self.ahead.last { text } else { &text[..text.rfind('\n').map_or(0, |newline| newline + 1)] })
    }

    /// Hands out the first `length` bytes.
    pub fn take(&mut self, length: usize) -> Chunk {
        let rest = self.ahead.bytes.split_off(length);
        let bytes = mem::replace(&mut self.ahead.bytes, rest);
        let chunk = Chunk { bytes, last: self.ahead.last && self.ahead.bytes.is_empty(), ..self.ahead };
        self.ahead.line += count(b'\n', &chunk.bytes);
        self.ahead.continues = chunk.bytes.last().is_some_and(|&byte| byte != b'\n');
        chunk
    }

    pub fn next(&mut self, parser: &Parser) -> Result<Option<Chunk>> {
        while !self.ahead.last {
            let bytes = &self.ahead.bytes;
            let within_line = || if bytes.len() >= CHUNK_BYTES { parser.syntax.cut(bytes) } else { None };
            match memrchr(b'\n', bytes).map(|newline| newline + 1).or_else(within_line) {
                Some(length @ 1..) => return Ok(Some(self.take(length))),
                _ => self.fill()?,
            };
        }
        Ok((!mem::replace(&mut self.finished, true)).then(|| self.take(self.ahead.bytes.len())))
    }
}

/// Where the last character of UTF-8 text starts.
pub fn last_character(bytes: &[u8]) -> Option<usize> {
    bytes.iter().rposition(|byte| byte & 0xc0 != 0x80)
}

/// The unfinished record at the end of the chunks accepted so far.
#[derive(Default)]
pub struct Carry(Option<Chunk>);

impl Carry {
    /// The block of the next chunk. `guess` is the result of parsing that chunk alone, if that has been done.
    pub fn accept(&mut self, mut chunk: Chunk, mut guess: Option<Block>, parser: &Parser) -> Result<Block> {
        if let Some(mut unfinished) = self.0.take() {
            unfinished.bytes.append(&mut chunk.bytes);
            (chunk, guess) = (Chunk { last: chunk.last, ..unfinished }, None);
        }
        let block = guess.unwrap_or_else(|| parser.parse(&chunk));
        if block.unread_bytes > 0 {
            let read = chunk.bytes.len() - block.unread_bytes;
            chunk.line += count(b'\n', &chunk.bytes[..read]);
            if block.unread_bytes > MAX_RECORD_BYTES {
                let cause = format!("no row ends in the next {} MB; is a quote left open?", MAX_RECORD_BYTES >> 20);
                return Err(Fault::new(cause).on_line(chunk.line));
            }
            chunk.bytes.drain(..read);
            self.0 = Some(chunk);
        }
        Ok(block)
    }
}

/// Gives `sink` the blocks of a file in order. While one batch of chunks is parsed, the one before it is consumed
/// and the one after it read.
pub fn parse_all(
    mut chunker: Chunker,
    parser: &Parser,
    mut sink: impl FnMut(Block) -> Result<()> + Send,
) -> Result<()> {
    let mut carry = Carry::default();
    let mut batch = Vec::from_iter(chunker.next(parser)?);
    if let Some(only) = batch.pop_if(|chunk| chunk.last) {
        return sink(carry.accept(only, None, parser)?);
    }
    // Each chunk in a batch stands for one that is being read, one being parsed and one being consumed.
    let (batch_size, _lease) = memory::admit((1 + 2 * EXPANSION) * CHUNK_BYTES, 4 * rayon::current_num_threads());
    let mut parsed = Vec::new();
    while !(batch.is_empty() && parsed.is_empty()) {
        let consume = || parsed.into_iter().try_for_each(|(guess, chunk)| sink(carry.accept(chunk, guess, parser)?));
        let read = || (0..batch_size).map_while(|_| chunker.next(parser).transpose()).collect::<Result<Vec<_>>>();
        let parse = || batch.into_par_iter().with_max_len(1).map(|chunk| (Some(parser.parse(&chunk)), chunk)).collect();
        let ((consumed, next), fresh) = rayon::join(|| rayon::join(consume, read), parse);
        consumed?;
        (batch, parsed) = (next?, fresh);
    }
    Ok(())
}
