//! Splits delimited text into cells.
//!
//! This is RFC 4180, allowing spaces around cells. Unlike the `csv` crate it borrows cells from the text, shows
//! blank lines, which can be data here, and reports a record that the text ends in the middle of.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter};

use crate::data::error::{Fault, Result};

/// A position in delimited text.
pub struct Splitter<'a> {
    text: &'a str,
    separator: u8,
    /// Whether no more text follows.
    is_whole: bool,
    /// Where the next record starts.
    pub offset: usize,
    pub line: usize,
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a str, separator: u8, line: usize, is_whole: bool) -> Self {
        Self { text, separator, is_whole, offset: 0, line }
    }

    /// Puts the next record's cells in `cells`. False at the end, and before a quote that is not closed.
    #[inline]
    pub fn next(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<bool> {
        let bytes = self.text.as_bytes();
        let (mut start, mut line) = (self.offset, self.line);
        cells.clear();
        if start == bytes.len() {
            return Ok(false);
        }
        loop {
            while bytes.get(start) == Some(&b' ') {
                start += 1;
            }
            let quoted = if bytes.get(start) == Some(&b'"') { Some(self.quoted(start + 1)) } else { None };
            let end = match quoted {
                Some(Quoted::Closed { cell, end, lines }) => {
                    cells.push(cell);
                    line += lines;
                    end
                }
                Some(Quoted::Open) if self.separator != b'\t' || !self.is_whole => return Ok(false),
                // Tab-separated files are often written with no quoting at all, and `"` is then a plain character.
                Some(Quoted::Stray) if self.separator != b'\t' => {
                    return Err(Fault::new("text follows the closing quote of a cell").on_line(line));
                }
                _ => {
                    let end = find(bytes, start, [self.separator, b'\n']);
                    cells.push(self.text[start..end].trim_ascii_end().into());
                    end
                }
            };
            start = end + 1;
            if bytes.get(end).is_none_or(|&byte| byte == b'\n') {
                (self.offset, self.line) = (start.min(bytes.len()), line + 1);
                return Ok(true);
            }
        }
    }

    /// Reads the cell whose content starts at `start`, just after its opening quote.
    #[inline]
    fn quoted(&self, start: usize) -> Quoted<'a> {
        let bytes = self.text.as_bytes();
        let (mut close, mut is_plain) = (find(bytes, start, [b'"', b'\n']), true);
        loop {
            close = match bytes[close..] {
                [b'"', b'"', ..] => find(bytes, close + 2, [b'"', b'\n']),
                [b'"', ..] => break,
                [b'\n', ..] => memchr(b'"', &bytes[close..]).map_or(bytes.len(), |i| close + i),
                _ => return Quoted::Open,
            };
            is_plain = false;
            if self.separator == b'\t' && spans_rows(&bytes[start..close]) {
                return Quoted::Stray;
            }
        }
        let is_padding = |&&byte: &&u8| byte == b'\r' || byte == b' ' && self.separator != b' ';
        let end = close + 1 + bytes[close + 1..].iter().take_while(is_padding).count();
        let cell = &self.text[start..close];
        match bytes.get(end) {
            Some(&byte) if byte != self.separator && byte != b'\n' => Quoted::Stray,
            _ if is_plain => Quoted::Closed { cell: cell.into(), end, lines: 0 },
            _ => {
                let lines = memchr_iter(b'\n', cell.as_bytes()).count();
                Quoted::Closed { cell: cell.replace("\"\"", "\"").into(), end, lines }
            }
        }
    }
}

/// Whether what follows a quote in a tab-separated file is further rows, rather than a cell of several lines.
fn spans_rows(quoted: &[u8]) -> bool {
    memchr(b'\n', quoted).is_some() && (memchr(b'\t', quoted).is_some() || matches!(quoted, [b'\n' | b'\r', ..]))
}

/// The cells of one line of CSV.
pub fn split_record(line: &str) -> Vec<String> {
    let mut cells = Vec::new();
    let is_record = Splitter::new(line, b',', 1, true).next(&mut cells).unwrap_or(false);
    cells.into_iter().filter(|_| is_record).map(Cow::into_owned).collect()
}

enum Quoted<'a> {
    /// `end` is at the separator or line end after the cell, which has `lines` line ends inside it.
    Closed {
        cell: Cow<'a, str>,
        end: usize,
        lines: usize,
    },
    Open,
    Stray,
}

/// The position of the next of two bytes, or the end. Cells are too short to repay a call to `memchr`, so this
/// tests eight bytes at a time in a register.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, wanted: [u8; 2]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // The lowest bit set is the top bit of the first zero byte.
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & ONES << 7;
    while let Some(&word) = bytes[at..].first_chunk() {
        let [first, second] = wanted.map(|byte| zero_bytes(u64::from_le_bytes(word) ^ (ONES * u64::from(byte))));
        if first | second != 0 {
            return at + (first | second).trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..].iter().take_while(|byte| !wanted.contains(byte)).count()
}
