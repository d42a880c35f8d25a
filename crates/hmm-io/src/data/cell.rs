//! What one cell of a table means.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::Voice;
use super::error::{Fault, quoted};

#[inline]
pub fn is_missing(text: &str) -> bool {
    text.is_empty() || text.eq_ignore_ascii_case("na") || text.eq_ignore_ascii_case("nan")
}

/// Whether the cell is one of the usual ways to leave out a number. Among symbols it is a symbol.
pub fn is_placeholder(text: &str) -> bool {
    const SPELLINGS: [&str; 17] = [
        ".", "..", "-", "--", "–", "—", "?", "null", "none", "nil", "n/a", "n.a.", "#n/a", "#na", "<na>", "\\n",
        "missing",
    ];
    SPELLINGS.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

/// What `true` or `false` says, in any letter case.
pub fn boolean(text: &str) -> Option<bool> {
    [("true", true), ("false", false)].iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, value)| value)
}

/// Whether the cell is there and is a number in some spelling.
pub fn is_number(text: &str) -> bool {
    !is_missing(text) && !is_placeholder(text) && !is_text(text)
}

/// The cells that the user says are missing.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    words: Vec<String>,
    /// Each also as a float of 32 bits would hold it.
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(tokens: &[String]) -> Self {
        let numbers = tokens.iter().filter_map(|token| read(token.trim(), '.'));
        Self {
            words: tokens.iter().map(|token| token.trim().to_owned()).collect(),
            numbers: numbers.flat_map(|number| [number, f64::from(number as f32)]).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline]
    pub fn has_number(&self, value: f64) -> bool {
        !self.numbers.is_empty() && self.numbers.contains(&value)
    }

    pub fn has(&self, text: &str) -> bool {
        self.words.iter().any(|word| word == text)
            || !self.numbers.is_empty() && read(text, '.').is_some_and(|value| self.has_number(value))
    }
}

/// Whether the cell is there and is not a number in any spelling.
pub fn is_text(text: &str) -> bool {
    Decimal::SeemsPoint.parse(text) == Err(Flaw::Text)
}

pub fn is_fraction(text: &str) -> bool {
    Decimal::SeemsPoint.parse(text).is_ok_and(|x| x.fract().abs() > 0.0)
}

/// `3` for `3.0`, which is how a column of whole numbers with gaps comes out of a data frame.
#[inline]
pub fn without_zero_fraction(text: &str) -> &str {
    let is_whole = |whole: &&str| whole.parse::<i64>().is_ok();
    text.strip_suffix(".0").filter(is_whole).unwrap_or(text)
}

/// Unicode's composed form (NFC), in which an accented letter has one spelling.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

pub fn missing_hint(voice: Voice) -> String {
    format!("if it marks a missing value, list it in {}", voice.option("missing"))
}

/// Why a cell is not a usable number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Text,
    Placeholder,
    Infinite,
    Ambiguous,
}

impl Flaw {
    pub(super) fn fault(self, text: &str, voice: Voice) -> Fault {
        let complaint = match self {
            Self::Text | Self::Placeholder => "is not a number".into(),
            Self::Infinite => "is not finite".into(),
            Self::Ambiguous => format!(
                "may have a decimal mark or a thousands separator; pass {} or {}",
                voice.setting("decimal", ","),
                voice.setting("decimal", ".")
            ),
        };
        Fault::new(format_args!("{} {complaint}", quoted(text)))
    }
}

/// A file's decimal mark. Most numbers show their own; this settles `1,234` and `1.234`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
    SeemsPoint,
    SeemsComma,
    /// Some cell, such as `1,234.5` or `1,234,567`, has commas between its thousands.
    CommasGroup,
}

impl Decimal {
    /// The mark that was stated, or else the one that sample cells suggest.
    pub fn new(stated: Option<char>, sample: impl Iterator<Item = impl AsRef<str>>) -> Self {
        if let Some(mark) = stated {
            return if mark == ',' { Self::Comma } else { Self::Point };
        }
        let mut decimal = Self::SeemsPoint;
        for text in sample.filter(|text| text.as_ref().contains(',')) {
            match (read(text.as_ref(), '.'), read(text.as_ref(), ',')) {
                (None, Some(_)) => return Self::SeemsComma,
                (Some(_), None) => decimal = Self::CommasGroup,
                _ => {}
            }
        }
        decimal
    }

    /// The cell's number, NaN if it is missing.
    #[inline]
    pub fn parse(self, text: &str) -> Result<f64, Flaw> {
        // Counts and indicators are mostly one digit.
        if let &[digit @ b'0'..=b'9'] = text.as_bytes() {
            return Ok(f64::from(digit - b'0'));
        }
        let plain = match self {
            Self::Point | Self::SeemsPoint | Self::CommasGroup => fast_float2::parse(text).ok(),
            Self::Comma | Self::SeemsComma => read_plain_comma(text),
        };
        plain.filter(|x| x.is_finite()).map_or_else(|| self.parse_unusual(text), Ok)
    }

    fn parse_unusual(self, text: &str) -> Result<f64, Flaw> {
        let text = text.trim();
        if is_missing(text) {
            return Ok(f64::NAN);
        }
        if is_placeholder(text) {
            return Err(Flaw::Placeholder);
        }
        if let Some(value) = boolean(text) {
            return Ok(value.into());
        }
        let x = match (self, read(text, '.'), read(text, ',')) {
            (Self::Point, x, _) | (Self::Comma, _, x) | (_, x, None) | (_, None, x) => x.ok_or(Flaw::Text)?,
            (_, Some(x), Some(y)) if x.total_cmp(&y).is_eq() => x,
            (Self::CommasGroup, Some(x), _) => x,
            (Self::SeemsPoint, Some(x), _) if !text.contains(',') => x,
            (Self::SeemsComma, _, Some(x)) if !text.contains('.') => x,
            _ => return Err(Flaw::Ambiguous),
        };
        if x.is_infinite() { Err(Flaw::Infinite) } else { Ok(x) }
    }
}

/// The common case of [`read`] with a decimal comma, without allocating.
fn read_plain_comma(text: &str) -> Option<f64> {
    let mut buffer = [0; 32];
    let respelled = buffer.get_mut(..text.len())?;
    for (to, from) in respelled.iter_mut().zip(text.bytes()) {
        *to = match from {
            b'.' => return None,
            b',' => b'.',
            other => other,
        };
    }
    fast_float2::parse(respelled).ok()
}

/// The number that `text` spells if `mark` is its decimal mark, with thousands in proper groups or none.
fn read(text: &str, mark: char) -> Option<f64> {
    const GROUPING: [char; 6] = ['.', ',', ' ', '\'', '\u{a0}', '\u{202f}'];
    let (sign, digits) = unsigned(text);
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
    let mut groups = whole.split(GROUPING);
    let mut plain = [sign, groups.next()?].concat();
    let leads_groups = plain[sign.len()..].parse::<u16>().is_ok_and(|first| (1..1000).contains(&first));
    for group in groups {
        if !leads_groups || group.len() != 3 || group.parse::<u16>().is_err() {
            return None;
        }
        plain.push_str(group);
    }
    plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    fast_float2::parse(plain).ok()
}

/// The sign of an amount such as `-$1.50`, `(1.50)` or `1.5 %`, and its digits. A percentage keeps its figure.
fn unsigned(text: &str) -> (&str, &str) {
    const UNITS: [char; 11] = ['%', '$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '¢'];
    fn without_unit(text: &str) -> &str {
        text.strip_prefix(UNITS).or_else(|| text.strip_suffix(UNITS)).map_or(text, str::trim)
    }
    let amount = without_unit(text);
    let in_brackets = amount.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    // Accounts put a debt in brackets, but `(3)` may well be a code.
    let debt = in_brackets.filter(|_| text.contains(UNITS) || text.contains(['.', ',']));
    match debt.or_else(|| amount.strip_prefix(['-', '−'])) {
        Some(magnitude) => ("-", without_unit(magnitude)),
        None => ("", amount.strip_prefix('+').map_or(amount, without_unit)),
    }
}
