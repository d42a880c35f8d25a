//! Plain text: one sequence a line, or one value a line.

use itertools::Itertools;

use super::{Opened, Syntax};
use crate::data::block::Block;
use crate::data::cell::{composed, is_number, is_text};
use crate::data::chunks::{Chunk, last_character};
use crate::data::error::{Fault, Result};
use crate::data::head::{Head, SAMPLE_ROWS};
use crate::data::plan::Plan;
use crate::data::{BlankLines, Format, Kind, ReadOptions, Tokens, Typed};

/// Digits on a line of their own are taken for a sequence from this many up.
const LONG_DIGITS: usize = 8;

pub fn open(text: &str, options: &ReadOptions) -> Result<Opened> {
    let is_column = || text.lines().all(|line| line.split_whitespace().nth(1).is_none());
    let tokens = match options.tokens {
        None if is_column() => return open_column(text, options),
        tokens => tokens.unwrap_or(Tokens::Words),
    };
    let unit = if tokens == Tokens::Words { "words" } else { "characters" };
    let mut head = Head::unnamed(Format::Text, format!("text, one sequence of {unit} a line"), 1);
    (head.sequence_per_line, head.tokens) = (true, Some(tokens));
    if tokens == Tokens::Words {
        head.sample = sample(text);
    }
    Ok((head, Box::new(tokens)))
}

fn sample(text: &str) -> Vec<Typed> {
    vec![Typed::of_cells(text.split_whitespace().take(SAMPLE_ROWS))]
}

/// Whether each line is a long run of digits that hardly any other line has, which no one means as one symbol.
fn are_digit_strings(text: &str) -> bool {
    let lines: Vec<&str> = text.split_whitespace().take(SAMPLE_ROWS).collect();
    let is_padded = |line: &&str| line.len() > LONG_DIGITS / 2 && line.starts_with('0');
    let digits: usize = lines.iter().map(|line| line.len()).sum();
    lines.iter().all(|line| line.bytes().all(|byte| byte.is_ascii_digit()))
        && (digits >= LONG_DIGITS * lines.len() || lines.iter().any(is_padded))
        && 2 * lines.iter().unique().count() > lines.len()
}

impl Syntax for Tokens {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        for (content, line) in text.lines().zip(chunk.line..) {
            let continues = chunk.continues && line == chunk.line;
            if !continues {
                block.begin("");
            }
            if !continues && content.trim().is_empty() {
                continue;
            }
            block.lines.mark(block.rows, line);
            let mut push =
                |token: &str| plan.push_cell(&[token][..], 0, 0, &mut block.columns[0]).map(|()| block.rows += 1);
            match self {
                Self::Words if content.is_ascii() => content.split_ascii_whitespace().try_for_each(push),
                Self::Words => content.split_whitespace().try_for_each(push),
                Self::Chars => composed(content).chars().try_for_each(|symbol| push(symbol.encode_utf8(&mut [0; 4]))),
            }
            .map_err(|fault| fault.on_line(line))?;
        }
        Ok(())
    }

    fn cut(&self, line: &[u8]) -> Option<usize> {
        match self {
            Self::Words => line.iter().rposition(u8::is_ascii_whitespace),
            Self::Chars => last_character(line),
        }
    }
}

/// One value a line.
struct Column(BlankLines);

fn open_column(text: &str, options: &ReadOptions) -> Result<Opened> {
    let wants_numbers = options.observed.iter().any(|request| request.kind == Kind::Numbers);
    if !wants_numbers && !options.remembered.observed && options.header.is_none() && are_digit_strings(text) {
        return Err(Fault::new(
            "each line is a run of digits; pass --tokens chars if it is a sequence of them, or a --family of numbers if it is one number",
        ));
    }
    let (first, rest) = text.trim_start().split_once('\n').unwrap_or((text, ""));
    let (first, below) = (first.trim(), || rest.split_whitespace().take(SAMPLE_ROWS));
    let heads_numbers = || is_text(first) && below().any(is_number) && !below().any(is_text);
    let description = "text, one value a line";
    let mut head = Head::unnamed(Format::Text, description, 1);
    if options.header.unwrap_or_else(|| options.mentions(first) || heads_numbers()) {
        head = Head::named(Format::Text, format!("{description} under a header"), vec![first.to_owned()]);
        head.skipped_bytes = text.len() - rest.len();
    } else if is_text(first) {
        let note = "each line has one word, so lines are read as steps; --tokens chars or words makes them sequences";
        head.notes.push(note.into());
    }
    head.sample = sample(&text[head.skipped_bytes..]);
    let has_gaps = text.trim().lines().any(|line| line.trim().is_empty());
    if has_gaps && options.blank_lines.is_none() {
        head.notes.push("blank lines are read as the ends of sequences; --blank-lines says otherwise".into());
    }
    Ok((head, Box::new(Column(options.blank_lines.unwrap_or(BlankLines::Separator)))))
}

impl Syntax for Column {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        for (value, line) in text.lines().map(str::trim).zip(chunk.line..) {
            match self.0 {
                BlankLines::Separator if value.is_empty() => block.begin(""),
                BlankLines::Skip if value.is_empty() => {}
                _ if value.contains(char::is_whitespace) => {
                    let cause = "several values follow lines of one; if each line is a sequence, pass --tokens words";
                    return Err(Fault::new(cause).on_line(line));
                }
                _ => plan.push(&[value][..], line, block)?,
            }
        }
        Ok(())
    }
}
