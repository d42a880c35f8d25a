//! The regular times at which a series takes its steps.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{DAY, Form, HOUR, Moment, WEEK};

/// The mean length of a month, in seconds.
const MONTH: f64 = 365.2425 / 12.0 * DAY as f64;

/// What a grid's step is counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// The times were on no grid, and only order the rows.
    #[default]
    Irregular,
    /// The time column's own numbers.
    Number,
    /// Seconds.
    Seconds,
    /// Days, of which one may be an hour longer or shorter, as when clocks change.
    Days,
    /// Calendar months, marked by any day of them that stays within five days of its place.
    Months,
}

impl Unit {
    /// In seconds, or in the column's numbers.
    pub(super) fn length(self) -> f64 {
        match self {
            Self::Irregular | Self::Number | Self::Seconds => 1.0,
            Self::Days => DAY as f64,
            Self::Months => MONTH,
        }
    }

    /// How far a gap may be from a multiple of a step of this `length`.
    pub(super) fn slack(self, length: f64) -> f64 {
        match self {
            // Fractions have been rounded to binary, and perhaps to a few decimals.
            Self::Number if length.fract() != 0.0 => 1e-3 * length,
            Self::Irregular | Self::Number | Self::Seconds => (1e-6 * length).min(1e-3),
            Self::Days => HOUR as f64,
            Self::Months => 5.0 * DAY as f64,
        }
    }
}

/// How times were written, where another reading is possible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notation {
    /// `01/31/2024`
    MonthFirst,
    /// `31/01/2024`
    DayFirst,
    /// `20240131`
    Digits,
    /// Seconds since 1970, or fractions of them.
    Epoch,
    /// A spreadsheet's days since 1900, such as `45322`.
    Serial,
}

/// What training decided about the times of its data. Later data is read by it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grid {
    /// The time from one step to the next.
    pub step: f64,
    /// What that is counted in.
    pub unit: Unit,
    /// The stretches of the week that have no steps, such as nights and weekends. Each runs from one second to
    /// another, counted from the start of Monday.
    pub closed: Vec<[u32; 2]>,
    /// If whole days may be absent without being holes, as holidays are, the steps in a working day; otherwise 0.
    pub working_day: u64,
    /// How the times were written, if that could be read in another way.
    pub notation: Option<Notation>,
}

impl Grid {
    /// Whether there is a step at all.
    pub fn is_regular(&self) -> bool {
        self.unit != Unit::Irregular && self.step > 0.0
    }

    pub(crate) fn is_dated(&self) -> bool {
        matches!(self.unit, Unit::Seconds | Unit::Days | Unit::Months)
    }

    /// The grid on which every absent step is a hole.
    pub(crate) fn always_open(&self) -> Self {
        Self { step: self.step, unit: self.unit, notation: self.notation, ..Self::default() }
    }

    pub(super) fn length(&self) -> f64 {
        self.step * self.unit.length()
    }

    /// Whether a gap, in seconds or the column's numbers, is a whole number of steps.
    pub(super) fn divides(&self, gap: f64) -> bool {
        let steps = (gap / self.length()).round();
        let rounding = gap * 1e-12;
        steps >= 1.0 && (gap - steps * self.length()).abs() <= self.unit.slack(self.length()) + rounding
    }

    /// The number of absent steps between two rows. A gap that is no whole number of steps gives `None`, unless
    /// it `rounds` to the nearest.
    #[inline]
    pub(crate) fn holes(&self, earlier: Moment, later: Moment, rounds: bool) -> Option<usize> {
        let gap = later.since(earlier);
        let has_unit = self.is_dated() != (later.form() == Form::Number);
        if gap <= 0.0 || gap == self.length() && has_unit {
            return Some(0);
        }
        if !has_unit || !rounds && !self.divides(gap) {
            return None;
        }
        if self.closed.is_empty() {
            return Some((gap / self.length() - 1.0).round() as usize);
        }
        if self.working_day == 1 {
            return Some(0);
        }
        // A row at a closed time shows that the clocks have changed since training.
        let is_closed = |time: Moment| self.closed_before(time.shifted(1)) > self.closed_before(time);
        let shifts: &[i64] = if is_closed(earlier) || is_closed(later) { &[0, HOUR, -HOUR] } else { &[0] };
        let open = shifts.iter().map(|&shift| gap - self.excused(earlier.shifted(shift), later.shifted(shift)) as f64);
        Some((open.fold(f64::INFINITY, f64::min) / self.length() - 1.0).round() as usize)
    }

    /// The seconds between the end of one row's step and the next row that are closed, or lie in holidays.
    fn excused(&self, earlier: Moment, later: Moment) -> i128 {
        let closed = |from: Moment, to: Moment| self.closed_before(to) - self.closed_before(from);
        let step_end = earlier.shifted(self.length() as i64);
        // A working day begins a little before it opens, which leaves room for a change of the clocks.
        let night = DAY as f64 - self.working_day as f64 * self.length();
        let dawn = i64::from(self.closed[0][1]) - ((night / 2.0) as i64).clamp(0, 2 * HOUR);
        let dawn_before = |time: Moment| time.shifted(-(time.second_of_week() - dawn).rem_euclid(DAY));
        let first_absent = dawn_before(earlier).shifted(DAY);
        let present = dawn_before(later);
        if self.working_day == 0 || present.whole() <= first_absent.whole() {
            return closed(step_end, later);
        }
        let holidays = i128::from(present.whole()) - i128::from(first_absent.whole());
        closed(step_end, first_absent) + holidays + closed(present, later)
    }

    /// The closed seconds since some Monday long ago.
    fn closed_before(&self, time: Moment) -> i128 {
        let second = i128::from(time.second_of_week());
        let weeks = i128::from(time.whole().saturating_sub(time.second_of_week()).div_euclid(WEEK));
        let closed_in = |&[from, to]: &[u32; 2]| {
            let length = (i128::from(to) - i128::from(from)).max(0);
            weeks * length + (second - i128::from(from)).clamp(0, length)
        };
        self.closed.iter().map(closed_in).sum()
    }
}

/// The step in words, such as `15 minutes`.
impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, noun) = match self.unit {
            Unit::Irregular | Unit::Number => return write!(f, "{}", self.step),
            Unit::Seconds if self.step % HOUR as f64 == 0.0 => (self.step / HOUR as f64, "hour"),
            Unit::Seconds if self.step % 60.0 == 0.0 => (self.step / 60.0, "minute"),
            Unit::Seconds => (self.step, "second"),
            Unit::Days => (self.step, "day"),
            Unit::Months => (self.step, "month"),
        };
        write!(f, "{count} {noun}{}", if count == 1.0 { "" } else { "s" })
    }
}
