//! Dates in their usual spellings, and the order that they give to rows.

use hmm_core::Store;
use jiff::civil::{Date, date};

/// Seconds since 1970 if the day is written before the month, and if after. NaN where that reading fails.
pub type Moment = [f64; 2];

pub const UNKNOWN: Moment = [f64::NAN; 2];

/// Reads a date, a time of day or both: `2024-01-31T08:30Z`, `31.01.2024`, `1/31/24 8:30 PM`, `Jan 2024`.
pub fn parse(text: &str) -> Option<Moment> {
    plain_iso(text.as_bytes()).map(|seconds| [seconds; 2]).or_else(|| any_spelling(text))
}

/// `2024-01-31` or `2024-01-31 08:30:00`, which large files use, read at fixed positions.
fn plain_iso(text: &[u8]) -> Option<f64> {
    let pair = |at: usize| match text[at..] {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ..] => Some((10 * (tens - b'0') + (ones - b'0')) as i8),
        _ => None,
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..] = text else { return None };
    let seconds = match clock {
        [] => 0,
        [b' ' | b'T', _, _, b':', _, _, b':', _, _] => {
            3600 * i32::from(pair(11)?) + 60 * i32::from(pair(14)?) + i32::from(pair(17)?)
        }
        _ => return None,
    };
    Some(start_of_day(100 * i16::from(pair(0)?) + i16::from(pair(2)?), pair(5)?, pair(8)?)? + f64::from(seconds))
}

fn start_of_day(year: i16, month: i8, day: i8) -> Option<f64> {
    Some(Date::new(year, month, day).ok()?.duration_since(date(1970, 1, 1)).as_secs() as f64)
}

fn any_spelling(text: &str) -> Option<Moment> {
    let (day, seconds) = match text.find(':') {
        None => (text, 0.0),
        Some(colon) => match text[..colon].rfind([' ', 'T']) {
            Some(gap) => (&text[..gap], clock(&text[gap + 1..])?),
            None => return Some([clock(text)?; 2]),
        },
    };
    let mut fields = day.split(['-', '/', '.', ' ', ',']).filter(|field| !field.is_empty());
    let is_name = |field: &str| field.starts_with(char::is_alphabetic);
    let readings = match [fields.next()?, fields.next()?, fields.next().unwrap_or(""), fields.next().unwrap_or("")] {
        [month, year, "", ""] if is_name(month) => [midnight(year, month, "1"); 2],
        [year, month, "", ""] if year.len() == 4 && !day.contains(['.', ',', ' ']) => [midnight(year, month, "1"); 2],
        [month, day, year, ""] if is_name(month) => [midnight(year, month, day); 2],
        [year, month, day, ""] if year.len() == 4 => [midnight(year, month, day); 2],
        [day, month, year, ""] if is_name(month) => [midnight(year, month, day); 2],
        [first, second, year, ""] => [midnight(year, second, first), midnight(year, first, second)],
        _ => return None,
    };
    readings.iter().any(Option::is_some).then(|| readings.map(|day| day.map_or(f64::NAN, |day| day + seconds)))
}

fn midnight(year: &str, month: &str, day: &str) -> Option<f64> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let year = match (year.len(), year.parse::<i16>().ok()?) {
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        (4, year) => year,
        _ => return None,
    };
    let by_name = || (1..).zip(MONTHS).find(|(_, name)| month.get(..3).is_some_and(|m| m.eq_ignore_ascii_case(name)));
    let month = month.parse().ok().or_else(|| Some(by_name()?.0))?;
    start_of_day(year, month, day.parse().ok()?)
}

/// Seconds since midnight, less any offset from UTC.
fn clock(text: &str) -> Option<f64> {
    let (time, suffix) = text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(text.len()));
    let fields = time.split(':').zip([3600.0, 60.0, 1.0]);
    let seconds: f64 =
        fields.map(|(field, unit)| Some(fast_float2::parse::<f64, _>(field).ok()? * unit)).sum::<Option<_>>()?;
    const NOON: f64 = 12.0 * 3600.0;
    match suffix.trim() {
        "" | "Z" | "UTC" => Some(seconds),
        "AM" | "am" => Some(seconds % NOON),
        "PM" | "pm" => Some(seconds % NOON + NOON),
        offset => {
            let (hours, minutes) = offset.strip_prefix(['+', '-'])?.split_at_checked(2)?;
            let minutes = if minutes.is_empty() { 0 } else { minutes.trim_start_matches(':').parse::<u8>().ok()? };
            let ahead = f64::from(hours.parse::<u8>().ok()?) * 3600.0 + f64::from(minutes) * 60.0;
            Some(if offset.starts_with('-') { seconds + ahead } else { seconds - ahead })
        }
    }
}

/// The readings, day first (0) or month first (1), that fit every known moment and differ from each other.
pub fn readings(times: &Store<Moment>) -> Vec<usize> {
    let (mut differ, mut fit) = (false, [true; 2]);
    for moment in times.iter().filter(|moment| !moment.iter().all(|time| time.is_nan())) {
        differ |= moment[0] != moment[1];
        fit = [0, 1].map(|reading| fit[reading] && !moment[reading].is_nan());
    }
    (0..=usize::from(differ)).filter(|&reading| fit[reading]).collect()
}

/// The rows as read, sorted by time within each sequence. Ties stay as they are.
/// `times` is in the order of `rows`, in which the sequences have these `lengths`.
pub fn sort(
    times: &Store<Moment>,
    reading: usize,
    rows: impl Iterator<Item = usize>,
    lengths: &Store<usize>,
) -> hmm_core::Result<Store<usize>> {
    // The bits of a float, in an order that agrees with its own.
    let key = |time: f64| if time.is_sign_negative() { !time.to_bits() } else { time.to_bits() | 1 << 63 };
    let sequences = (0..).zip(lengths.iter()).flat_map(|(sequence, length)| std::iter::repeat_n(sequence, length));
    let entries =
        sequences.zip(times.iter().zip(rows)).map(|(sequence, (time, row))| [sequence, key(time[reading]), row as u64]);
    Store::collect(Store::collect(entries)?.sorted()?.iter().map(|[_, _, row]| row as usize))
}

/// A row whose time is before that of the row before it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Setback {
    /// Whether its sequence goes back more often than forward.
    pub is_the_rule: bool,
    pub row: usize,
}

/// The worst setback within a sequence, under the kindest reading of the dates.
pub fn setback(times: &Store<Moment>, lengths: &Store<usize>) -> Option<Setback> {
    let worst = |reading: usize| {
        let mut times = times.iter().map(|moment| moment[reading]).enumerate();
        let in_sequence = |length: usize| {
            let (mut first, mut balance, mut previous) = (None, 0_isize, f64::NAN);
            for (row, time) in times.by_ref().take(length).filter(|(_, time)| !time.is_nan()) {
                first = first.or((time < previous).then_some(row));
                balance += isize::from(time > previous) - isize::from(time < previous);
                previous = time;
            }
            Some(Setback { is_the_rule: balance < 0, row: first? })
        };
        lengths.iter().filter_map(in_sequence).min_by_key(|setback| !setback.is_the_rule)
    };
    readings(times).into_iter().map(worst).min().flatten()
}

/// The direction of a sequence whose times come one by one.
pub struct Trend {
    previous: Moment,
    /// Steps forward less steps back, under each reading of the dates; `None` once a reading has failed.
    balances: [Option<isize>; 2],
}

impl Default for Trend {
    fn default() -> Self {
        Self { previous: UNKNOWN, balances: [Some(0); 2] }
    }
}

impl Trend {
    /// Takes the next time, and says whether the sequence has gone back more often than forward under every reading.
    pub fn runs_backwards(&mut self, time: Moment) -> bool {
        if time.iter().all(|time| time.is_nan()) {
            return false;
        }
        for ((balance, time), previous) in self.balances.iter_mut().zip(time).zip(self.previous) {
            *balance = balance
                .filter(|_| !time.is_nan())
                .map(|balance| balance + isize::from(time > previous) - isize::from(time < previous));
        }
        self.previous = time;
        self.balances.iter().flatten().max().is_some_and(|&kindest| kindest < 0)
    }
}
