//! FASTA: a sequence of residues under each `>` line.

use hmm_core::Codes;

use super::{Opened, Syntax};
use crate::data::block::{Block, Cells};
use crate::data::chunks::{Chunk, last_character};
use crate::data::error::{Fault, Result};
use crate::data::head::Head;
use crate::data::plan::Plan;
use crate::data::{Format, Tokens};

/// How many residues tell nucleotides from amino acids.
const SAMPLE_RESIDUES: usize = 10_000;

struct Fasta {
    /// Whether `N` is an unknown base, not asparagine.
    nucleotides: bool,
}

fn is_residues(line: &str) -> bool {
    !line.starts_with(['>', ';'])
}

pub fn open(text: &str) -> Result<Opened> {
    let mut content = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with(';'));
    if let Some((_, line)) = content.next().filter(|(first, _)| is_residues(first)) {
        return Err(Fault::new("a FASTA record must start with >; plain letters need --format text").on_line(line));
    }
    let letters = text.lines().filter(|line| is_residues(line)).flat_map(str::bytes).filter(u8::is_ascii_alphabetic);
    let sample: Vec<u8> = letters.take(SAMPLE_RESIDUES).map(|letter| letter.to_ascii_uppercase()).collect();
    let among = |set: &[u8]| sample.iter().filter(|letter| set.contains(letter)).count();
    if sample.is_empty() {
        return Err(Fault::no_observations());
    }
    // The second set holds the amino acids that are not also IUPAC codes for bases.
    let nucleotides = 4 * among(b"ACGTUN") >= 3 * sample.len() && among(b"EFILPQ") == 0;
    let description = if nucleotides { "FASTA nucleotides, with N as missing" } else { "FASTA amino acids" };
    let mut head = Head::unnamed(Format::Fasta, description, 1);
    (head.sequence_per_line, head.tokens) = (true, Some(Tokens::Chars));
    Ok((head, Box::new(Fasta { nucleotides })))
}

impl Syntax for Fasta {
    fn parse(&self, text: &str, chunk: &Chunk, _: &Plan, block: &mut Block) -> Result<()> {
        const UNSEEN: u8 = u8::MAX;
        let mut code_of = [UNSEEN; 256];
        for (content, line) in text.lines().zip(chunk.line..) {
            if let Some(title) = content.strip_prefix('>') {
                block.begin(title.split_whitespace().next().unwrap_or(""));
            }
            if !is_residues(content) {
                continue;
            }
            let Cells::Symbols(dictionary, Codes::U8(codes)) = &mut block.columns[0] else {
                return Err(Fault::new("FASTA holds symbols, but numbers were asked for"));
            };
            codes.extend(content.bytes().map(|byte| code_of[usize::from(byte)]));
            if memchr::memchr(UNSEEN, &codes[block.rows..]).is_some() {
                // The line has a new letter, a space or a mistake.
                codes.truncate(block.rows);
                for letter in content.chars().filter(|letter| !letter.is_whitespace()) {
                    code_of[letter as usize] = match letter.to_ascii_uppercase() {
                        'N' if self.nucleotides => 0,
                        upper @ ('A'..='Z' | '-' | '*' | '.') => dictionary.code(upper.encode_utf8(&mut [0; 4])) as u8,
                        _ => return Err(Fault::new(format_args!("{letter:?} is not a residue")).on_line(line)),
                    };
                    codes.push(code_of[letter as usize]);
                }
            }
            block.rows = codes.len();
        }
        Ok(())
    }

    fn cut(&self, line: &[u8]) -> Option<usize> {
        last_character(line).filter(|_| !matches!(line[0], b'>' | b';'))
    }
}
