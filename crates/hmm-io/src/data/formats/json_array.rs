//! A file that is one JSON array, turned into JSON Lines as it is read.

use std::io::{self, Read};
use std::path::Path;

use super::jsonl;

/// Whether the text is one array, rather than an array on each line.
pub fn recognises(text: &str, path: &Path) -> bool {
    let text = text.trim();
    let Some(inside) = text.strip_prefix('[').map(str::trim_start) else { return false };
    let is_json = path.to_string_lossy().to_lowercase().split('.').skip(1).any(|extension| extension == "json");
    match text.split_once('\n') {
        None => is_json && inside.starts_with('{'),
        Some((first, _)) => (is_json || inside.starts_with('{')) && is_unfinished(first.trim_end()),
    }
}

fn is_unfinished(line: &str) -> bool {
    !line.ends_with(']') && jsonl::parse(line, 1).is_err()
}

/// Gives each element of the array a line of its own.
pub struct Elements<Text> {
    text: Text,
    /// How many brackets and braces are open.
    depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl<Text> Elements<Text> {
    pub fn new(text: Text) -> Self {
        Self { text, depth: 0, in_string: false, is_escaped: false }
    }

    fn respell(&mut self, byte: u8) -> u8 {
        if self.in_string {
            self.in_string = byte != b'"' || self.is_escaped;
            self.is_escaped = byte == b'\\' && !self.is_escaped;
            return byte;
        }
        let outer_depth = self.depth;
        match byte {
            b'"' => self.in_string = true,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        match (byte, outer_depth) {
            (b'\n' | b'\r', _) | (b'[', 0) => b' ',
            (b',' | b']', 1) => b'\n',
            _ => byte,
        }
    }
}

impl<Text: Read> Read for Elements<Text> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.depth > 0 {
            return Err(io::Error::other("the JSON array is cut short"));
        }
        for byte in &mut buffer[..length] {
            *byte = self.respell(*byte);
        }
        Ok(length)
    }
}
