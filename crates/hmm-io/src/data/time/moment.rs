//! One row's time, exact to the last digit that the source has.

use bytemuck::{Pod, Zeroable};
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, datetime};

use super::{DAY, Notation, WEEK};

/// The ticks in a second, or in one unit of a column of numbers.
pub const TICKS: i128 = 1_000_000_000_000_000_000;
const NANOSECOND: u64 = 1_000_000_000;
const MICROSECOND: u64 = 1000 * NANOSECOND;
const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// The low bits of [`Moment::rest`] hold the form and this flag.
const TAG_BITS: u32 = 4;
const SHORT_YEAR: u64 = 8;

/// How a time was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Unknown,
    Number,
    /// A date that can be read in one way only.
    Date,
    /// A clock without its date, or a date without its year.
    Cyclic,
    /// Such as `01/02/2024`. It is held as if the month were first.
    EitherFirst,
    /// Such as `31/01/2024`, which shows how to read the others.
    DayFirst,
    MonthFirst,
}

/// Which of the first two numbers of a date is the day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    MonthFirst,
    DayFirst,
}

/// A number, or the seconds since 1970 began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Moment {
    whole: i64,
    /// The ticks past `whole`, and below them the tag.
    rest: u64,
}

impl Moment {
    /// A missing time.
    pub const UNKNOWN: Self = Self { whole: 0, rest: 0 };

    pub(super) fn new(whole: i64, ticks: u64, form: Form) -> Self {
        Self { whole, rest: ticks << TAG_BITS | form as u64 }
    }

    /// The time `count` ticks after 1970 began, where `per_second` ticks, at most 10⁹, make a second.
    #[inline]
    pub fn since_epoch(count: i64, per_second: i64) -> Self {
        let tick = TICKS as u64 / per_second as u64;
        Self::new(count.div_euclid(per_second), count.rem_euclid(per_second) as u64 * tick, Form::Date)
    }

    /// The time of day `count` ticks after midnight.
    pub fn since_midnight(count: i64, per_second: i64) -> Self {
        Self::since_epoch(count, per_second).in_form(Form::Cyclic)
    }

    pub(crate) fn of_integer(value: i64) -> Self {
        Self::new(value, 0, Form::Number)
    }

    /// `None` for NaN, and for a number past the range of 64-bit integers.
    pub(crate) fn of_float(value: f64) -> Option<Self> {
        let whole = value.floor();
        let ticks = (((value - whole) * TICKS as f64) as u64).min(TICKS as u64 - 1);
        (whole.abs() < i64::MAX as f64).then(|| Self::new(whole as i64, ticks, Form::Number))
    }

    /// A local time that is `ahead` seconds ahead of UTC.
    #[inline]
    pub(crate) fn of_civil(local: DateTime, ahead: i32, form: Form) -> Self {
        let clock = Self::of_clock(local.time(), ahead);
        Self::new(local.date().duration_since(EPOCH.date()).as_secs() + clock.whole, clock.fraction(), form)
    }

    #[inline]
    pub(crate) fn of_clock(local: Time, ahead: i32) -> Self {
        let seconds = 3600 * i64::from(local.hour()) + 60 * i64::from(local.minute()) + i64::from(local.second());
        Self::new(seconds - i64::from(ahead), local.subsec_nanosecond() as u64 * NANOSECOND, Form::Cyclic)
    }

    /// This time and as much again as has passed on a clock.
    pub(crate) fn plus(self, clock: Self) -> Self {
        let ticks = self.fraction() + clock.fraction();
        let whole = self.whole.saturating_add(clock.whole).saturating_add((ticks / TICKS as u64) as i64);
        Self { whole, rest: (ticks % TICKS as u64) << TAG_BITS | self.rest & ((1 << TAG_BITS) - 1) }
    }

    pub(crate) fn shifted(self, seconds: i64) -> Self {
        Self { whole: self.whole.saturating_add(seconds), rest: self.rest }
    }

    pub(crate) fn has_short_year(self) -> bool {
        self.rest & SHORT_YEAR != 0
    }

    pub(crate) fn in_form(self, form: Form) -> Self {
        Self { whole: self.whole, rest: self.rest & !(SHORT_YEAR - 1) | form as u64 }
    }

    pub(crate) fn with_short_year(self) -> Self {
        Self { whole: self.whole, rest: self.rest | SHORT_YEAR }
    }

    #[inline]
    pub(crate) fn form(self) -> Form {
        match self.rest & (SHORT_YEAR - 1) {
            1 => Form::Number,
            2 => Form::Date,
            3 => Form::Cyclic,
            4 => Form::EitherFirst,
            5 => Form::DayFirst,
            6 => Form::MonthFirst,
            _ => Form::Unknown,
        }
    }

    #[inline]
    pub(crate) fn is_known(self) -> bool {
        self.form() != Form::Unknown
    }

    #[inline]
    pub(crate) fn whole(self) -> i64 {
        self.whole
    }

    #[inline]
    pub(crate) fn fraction(self) -> u64 {
        self.rest >> TAG_BITS
    }

    #[inline]
    pub(crate) fn ticks(self) -> i128 {
        i128::from(self.whole) * TICKS + i128::from(self.fraction())
    }

    /// The seconds, or the column's own units, since an earlier time.
    #[inline]
    pub(crate) fn since(self, earlier: Self) -> f64 {
        if self.fraction() == earlier.fraction() {
            return self.whole.saturating_sub(earlier.whole) as f64;
        }
        seconds(self.ticks() - earlier.ticks())
    }

    /// The seconds since the last Monday began.
    #[inline]
    pub(crate) fn second_of_week(self) -> i64 {
        // 1970 began on a Thursday.
        (self.whole.rem_euclid(WEEK) + 3 * DAY) % WEEK
    }

    /// The date and the time of day, within the years −9999 to 9999.
    pub(crate) fn civil(self) -> Option<DateTime> {
        EPOCH.checked_add(SignedDuration::new(self.whole, (self.fraction() / NANOSECOND) as i32)).ok()
    }

    /// The time under one reading of its day and month; `None` if it was written the other way round.
    #[inline]
    pub(crate) fn read(self, reading: Reading) -> Option<Self> {
        match (self.form(), reading) {
            (Form::DayFirst, Reading::MonthFirst) | (Form::MonthFirst, Reading::DayFirst) => None,
            (Form::EitherFirst, Reading::DayFirst) => {
                let held = self.civil()?;
                let swapped = Date::new(held.year(), held.day(), held.month()).ok()?;
                let whole = self.whole + swapped.duration_since(held.date()).as_secs();
                Some(Self { whole, rest: self.rest })
            }
            _ => Some(self),
        }
    }

    /// For a date such as `24/01/30`, the day that it is if its first number is the year.
    pub(crate) fn year_first(self) -> Option<Date> {
        let held = self.civil().filter(|_| self.has_short_year())?;
        let last = (held.year() % 100) as i8;
        match self.form() {
            Form::EitherFirst | Form::MonthFirst => Date::new(2000 + i16::from(held.month()), held.day(), last).ok(),
            _ => Date::new(2000 + i16::from(held.day()), held.month(), last).ok(),
        }
    }

    /// The date that a number stands for in some notation. A date stays as it is.
    pub(crate) fn as_date(self, notation: Notation) -> Option<Self> {
        match (self.form(), notation) {
            (Form::Number, Notation::Digits) => self.compact_date(),
            (Form::Number, Notation::Epoch) => self.epoch_date(),
            (Form::Number, Notation::Serial) => self.serial_date(),
            (Form::Number, _) => None,
            _ => Some(self),
        }
    }

    /// A spreadsheet's days since 1900, from 1954 to 2119, to the nearest second.
    fn serial_date(self) -> Option<Self> {
        const SERIAL_OF_1970: i64 = 25_569;
        let second = (seconds(self.fraction().into()) * DAY as f64).round() as i64;
        let date = || Self::since_epoch((self.whole - SERIAL_OF_1970) * DAY + second, 1);
        (20_000..80_000).contains(&self.whole).then(date)
    }

    /// 202401, 20240131, 2024013108, 202401310830 or 20240131083000.
    fn compact_date(self) -> Option<Self> {
        const ALL_DIGITS: u32 = 14;
        let length = self.whole.checked_ilog10().filter(|_| self.fraction() == 0)? + 1;
        let digits = match length {
            6 => (100 * self.whole + 1) * 1_000_000,
            8 | 10 | 12 | 14 => self.whole * 10_i64.pow(ALL_DIGITS - length),
            _ => return None,
        };
        let pair = |place: u32| (digits / 100_i64.pow(place) % 100) as i8;
        let year = Some((digits / 100_i64.pow(5)) as i16).filter(|year| (1700..2200).contains(year))?;
        let local = DateTime::new(year, pair(4), pair(3), pair(2), pair(1), pair(0), 0).ok()?;
        Some(Self::of_civil(local, 0, Form::Date))
    }

    /// Seconds since 1970, or thousandths, millionths or billionths of them, from 1973 on.
    pub(crate) fn epoch_date(self) -> Option<Self> {
        let per_second = match self.whole.checked_ilog10()? {
            8..=9 => 1,
            11..=12 => 1_000,
            14..=15 => 1_000_000,
            17..=18 => 1_000_000_000,
            _ => return None,
        };
        // A float of this size holds no more than microseconds.
        let microseconds = (self.fraction() / per_second as u64 + MICROSECOND / 2) / MICROSECOND;
        Some(Self::since_epoch(self.whole, per_second).plus(Self::since_epoch(microseconds as i64, 1_000_000)))
    }
}

/// A gap in ticks, as seconds or the column's numbers.
pub(super) fn seconds(ticks: i128) -> f64 {
    let whole = ticks / TICKS;
    whole as f64 + (ticks - whole * TICKS) as i64 as f64 / TICKS as f64
}
