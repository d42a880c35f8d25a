//! Writes cells as CSV.

use std::borrow::Cow;

/// Somewhere to append text.
pub trait Sink {
    fn put(&mut self, text: &str);
}

impl Sink for String {
    fn put(&mut self, text: &str) {
        self.push_str(text);
    }
}

impl Sink for Vec<u8> {
    fn put(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }
}

/// Appends `text` as one CSV cell, quoted where it must be.
///
/// The text is unchanged unless a spreadsheet would run it, in which case an apostrophe goes before it. That is
/// `=` followed by any letter or digit, and `+`, `-` or `@` followed by those and a call (`(`) or a link (`|`, `!`).
/// Numbers, punctuation and tokens such as `-ing` or `@name` are left alone.
pub fn write_cell(text: &str, out: &mut Vec<u8>) {
    write_row([text.into()].into_iter(), false, out);
}

pub(super) fn is_formula(text: &str) -> bool {
    let from_first_word = || text.trim_start_matches(|c: char| !c.is_alphanumeric());
    match text.trim_ascii_start().as_bytes() {
        [b'=', ..] => !from_first_word().is_empty(),
        [b'+' | b'-' | b'@', rest @ ..] if rest.iter().any(|byte| b"(|!".contains(byte)) => {
            from_first_word().trim_end_matches('!').contains(['(', '|', '!'])
        }
        _ => false,
    }
}

/// Appends cells with commas between them, and counts those marked as text.
pub(super) fn write_row<'a>(cells: impl Iterator<Item = Cow<'a, str>>, verbatim: bool, out: &mut impl Sink) -> usize {
    let mut formulas = 0;
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            out.put(",");
        }
        let mark = if !verbatim && is_formula(&cell) { "'" } else { "" };
        formulas += mark.len();
        let is_special = |byte| matches!(byte, b',' | b'"' | b'\n' | b'\r' | b';' | b'\t');
        if cell.bytes().any(is_special) || cell.starts_with(' ') || cell.ends_with(' ') {
            ["\"", mark, &cell.replace('"', "\"\""), "\""].into_iter().for_each(|piece| out.put(piece));
        } else {
            out.put(mark);
            out.put(&cell);
        }
    }
    formulas
}

/// A number in the fewest digits that give it back; nothing if it is missing.
pub(super) fn number_text(value: f64) -> Cow<'static, str> {
    if value.is_nan() { "".into() } else { value.to_string().into() }
}

/// Appends `sequence,step,`.
pub(super) fn write_place(name: &str, step: u64, verbatim: bool, out: &mut Vec<u8>) {
    write_row([name, itoa::Buffer::new().format(step), ""].into_iter().map(Cow::from), verbatim, out);
}
