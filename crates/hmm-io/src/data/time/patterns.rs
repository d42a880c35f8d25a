//! The spellings of dates that are read without being told.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;

use super::{Form, Moment};
use crate::data::cell::is_number;

/// The dates besides those of ISO 8601. One that starts with `%m` may also have its day first.
const DATES: [&str; 24] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%m/%d/%Y",
    "%m/%d/%y",
    "%m-%d-%Y",
    "%d.%m.%Y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d %B %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d/%b/%Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%b-%d-%Y",
    "%Y-%b-%d",
    "%Y-%m",
    "%Y/%m",
    "%b %Y",
    "%B %Y",
    "%b-%Y",
];
const CLOCKS: [&str; 6] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f %z", "%H:%M:%S%.f %:z"];

/// `%Y` also takes one to three digits, which would make a year of the day in `24-01-30`.
const EARLIEST_YEAR: i16 = 1000;
/// The year of dates that have none. It has a 29 February.
const SOME_YEAR: i16 = 2000;

/// One way to write a date.
#[derive(Clone)]
struct Pattern {
    format: &'static str,
    /// The same with the day before the month, if that is a rival.
    day_first: Option<String>,
    has_short_year: bool,
}

/// How the cells of one column of times are read.
#[derive(Clone)]
pub struct Patterns {
    stated: Option<String>,
    /// Whether the example was a date, rather than a number.
    expects_dates: bool,
    dates: Vec<Pattern>,
    clocks: Vec<&'static str>,
}

/// The date of the row before, which the next one often shares.
#[derive(Default)]
pub struct LastDay {
    text: String,
    midnight: Option<Moment>,
}

static USUAL: LazyLock<Patterns> = LazyLock::new(Patterns::usual);

/// Whether the text is a date, a time of day or both.
pub fn is_date(text: &str) -> bool {
    let could_be = text.contains(|c: char| c.is_ascii_digit()) && text.contains(['-', '/', '.', ':', ' ', 'Q']);
    could_be && USUAL.parse(text, &mut LastDay::default()).is_some()
}

impl Patterns {
    fn usual() -> Self {
        let pattern = |format: &'static str| {
            let day_first = format.starts_with("%m").then(|| format!("%d{}%m{}", &format[2..3], &format[5..]));
            Pattern { format, day_first, has_short_year: format.ends_with("%y") }
        };
        Self { stated: None, expects_dates: true, dates: DATES.map(pattern).into(), clocks: CLOCKS.into() }
    }

    /// The `stated` pattern of `strptime`, or else the usual ones, with those that fit the `example` first.
    pub fn new(stated: Option<&str>, example: &str) -> Self {
        let mut patterns = USUAL.clone();
        patterns.stated = stated.map(String::from);
        patterns.expects_dates = !is_number(example);
        if patterns.expects_dates && stated.is_none() && plain_iso(example.as_bytes()).is_none() {
            let (day, clock) = split(example);
            patterns.dates.sort_by_cached_key(|pattern| pattern.parse(day).is_none());
            patterns.clocks.sort_by_cached_key(|format| time_of_day(format, clock).is_none());
        }
        patterns
    }

    pub fn expects_dates(&self) -> bool {
        self.expects_dates
    }

    pub fn is_stated(&self) -> bool {
        self.stated.is_some()
    }

    #[inline]
    pub fn parse(&self, text: &str, last: &mut LastDay) -> Option<Moment> {
        match &self.stated {
            Some(format) => by_format(format, text),
            None => plain_iso(text.as_bytes()).or_else(|| self.parse_usual(text, last)),
        }
    }

    fn parse_usual(&self, text: &str, last: &mut LastDay) -> Option<Moment> {
        let text = text.strip_suffix(" UTC").or_else(|| text.strip_suffix(" GMT")).unwrap_or(text);
        if matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..])
            && let Ok(pieces) = Pieces::parse(text)
        {
            let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
            let ahead = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
            return Some(Moment::of_civil(local, ahead, Form::Date));
        }
        let (day, clock) = split(text);
        if last.text != day && !day.is_empty() {
            last.midnight = self.dates.iter().find_map(|pattern| pattern.parse(day)).or_else(|| quarter(day));
            day.clone_into(&mut last.text);
        }
        let since_midnight = || self.clocks.iter().find_map(|format| time_of_day(format, clock));
        match (day, clock) {
            ("", _) => since_midnight(),
            (_, "") => last.midnight,
            _ => Some(last.midnight?.plus(since_midnight()?)),
        }
    }
}

/// The date and the clock, of which one may be empty.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.bytes().position(|byte| byte == b':') else { return (text, "") };
    match text.as_bytes()[..colon].iter().rposition(|byte| matches!(byte, b' ' | b'T')) {
        Some(gap) => (text[..gap].trim_end_matches([' ', ',']), &text[gap + 1..]),
        None => ("", text),
    }
}

impl Pattern {
    fn parse(&self, text: &str) -> Option<Moment> {
        let in_format = |format: &str| {
            let fields = BrokenDownTime::parse(format, text).ok()?;
            let day = Date::new(fields.year()?, fields.month()?, fields.day().unwrap_or(1)).ok()?;
            (day.year() >= EARLIEST_YEAR).then_some(day)
        };
        let (day, form) = match (in_format(self.format), &self.day_first) {
            (day, None) => (day?, Form::Date),
            (Some(day), Some(_)) if day.day() <= 12 => (day, Form::EitherFirst),
            (Some(day), Some(_)) => (day, Form::MonthFirst),
            (None, Some(day_first)) => (in_format(day_first)?, Form::DayFirst),
        };
        let moment = Moment::of_civil(day.into(), 0, form);
        Some(if self.has_short_year { moment.with_short_year() } else { moment })
    }
}

fn time_of_day(format: &str, text: &str) -> Option<Moment> {
    let fields = BrokenDownTime::parse(format, text).ok()?;
    let ahead = fields.offset().map_or(0, |offset| offset.seconds());
    Some(Moment::of_clock(fields.to_time().ok()?, ahead))
}

/// `2024Q1`, `2024-Q1` or `2024 Q1`, which `strptime` has no pattern for.
fn quarter(text: &str) -> Option<Moment> {
    let (year, quarter) = text.split_once('Q')?;
    let year = year.trim_end_matches(['-', ' ']).parse().ok().filter(|&year| year >= EARLIEST_YEAR)?;
    let quarter: i8 = quarter.parse().ok().filter(|quarter| (1..=4).contains(quarter))?;
    Some(Moment::of_civil(Date::new(year, 3 * quarter - 2, 1).ok()?.into(), 0, Form::Date))
}

/// What the pattern leaves out is taken from the start of the day, the month or the year.
fn by_format(format: &str, text: &str) -> Option<Moment> {
    let fields = BrokenDownTime::parse(format, text).ok()?;
    if let Some(instant) = fields.timestamp() {
        return Some(Moment::since_epoch(instant.as_second(), 1));
    }
    let has_year = fields.year().or(fields.iso_week_year()).is_some();
    let day = if has_year && fields.month().is_none() && fields.weekday().is_some() || fields.day_of_year().is_some() {
        fields.to_date().ok()?
    } else {
        Date::new(fields.year().unwrap_or(SOME_YEAR), fields.month().unwrap_or(1), fields.day().unwrap_or(1)).ok()?
    };
    let hour = if fields.hour().is_some() { fields.to_time().ok()?.hour() } else { 0 };
    let nanosecond = fields.subsec_nanosecond().unwrap_or(0);
    let clock = Time::new(hour, fields.minute().unwrap_or(0), fields.second().unwrap_or(0), nanosecond).ok()?;
    let ahead = fields.offset().map_or(0, |offset| offset.seconds());
    Some(Moment::of_civil(day.to_datetime(clock), ahead, if has_year { Form::Date } else { Form::Cyclic }))
}

/// `2024-01-31` or `2024-01-31 08:30:00`, which large files use, read at fixed positions.
#[inline]
fn plain_iso(text: &[u8]) -> Option<Moment> {
    let pair = |at: usize| match text[at..] {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] => Some((10 * (tens - b'0') + (ones - b'0')) as i8),
        _ => None,
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..] = text else { return None };
    let [hour, minute, second] = match clock {
        [] => [0; 3],
        [b' ' | b'T', _, _, b':', _, _, b':', _, _] => [pair(11)?, pair(14)?, pair(17)?],
        _ => return None,
    };
    let year = 100 * i16::from(pair(0)?) + i16::from(pair(2)?);
    let local = DateTime::new(year, pair(5)?, pair(8)?, hour, minute, second, 0).ok()?;
    Some(Moment::of_civil(local, 0, Form::Date))
}
