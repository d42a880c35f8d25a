//! Reads the time of a row.

use itertools::Itertools;

use super::{Plan, Row};
use crate::data::ReadOptions;
use crate::data::cell::is_missing;
use crate::data::error::{Fault, Result, quoted};
use crate::data::head::Head;
use crate::data::time::{Form, LastDay, Moment, Notation, Patterns};

/// Where a file has its times.
pub struct Clock {
    /// One column, or a date's and a time of day's.
    pub columns: Vec<usize>,
    /// Whether the options name them. If not, they only show whether the rows are in order.
    pub is_named: bool,
    pub(super) patterns: Patterns,
}

impl Clock {
    pub(super) fn new(head: &Head, columns: Vec<usize>, is_named: bool, options: &ReadOptions) -> Self {
        let example = columns.iter().filter_map(|&column| head.cells(column).next()).join(" ");
        let mut patterns = Patterns::new(options.time_format.as_deref().filter(|_| is_named), &example);
        if patterns.is_stated()
            && options.remembered.time_format
            && patterns.parse(&example, &mut LastDay::default()).is_none()
        {
            patterns = Patterns::new(None, &example);
        }
        Self { columns, is_named, patterns }
    }
}

impl Plan {
    #[inline]
    pub(super) fn moment(&self, row: &(impl Row + ?Sized), clock: &Clock, last: &mut LastDay) -> Result<Moment> {
        let joined = || clock.columns.iter().map(|&column| row.text(column)).join(" ");
        let moment = match clock.columns[..] {
            [column] => self.moment_in(row, column, &clock.patterns, last),
            _ if clock.patterns.is_stated() => clock.patterns.parse(&joined(), last),
            [date, time] => {
                let date =
                    self.moment_in(row, date, &clock.patterns, last).and_then(|date| date.as_date(Notation::Digits));
                let time = self.moment_in(row, time, &clock.patterns, last).filter(|time| time.form() == Form::Cyclic);
                date.filter(|date| date.form() != Form::Cyclic).zip(time).map(|(date, time)| date.plus(time))
            }
            _ => None,
        };
        match moment.filter(|moment| moment.is_known()) {
            None if clock.is_named => Err(self.refuse_time(joined().trim(), clock)),
            moment => Ok(moment.unwrap_or(Moment::UNKNOWN)),
        }
    }

    #[inline]
    fn moment_in(
        &self,
        row: &(impl Row + ?Sized),
        column: usize,
        patterns: &Patterns,
        last: &mut LastDay,
    ) -> Option<Moment> {
        if let Some(moment) = row.moment(column).filter(|time| time.form() != Form::Number || !patterns.is_stated()) {
            return Some(moment);
        }
        let text = row.text(column);
        if patterns.is_stated() {
            return patterns.parse(&text, last);
        }
        let number = || self.decimal.parse(&text).ok().and_then(Moment::of_float);
        if patterns.expects_dates() {
            return patterns.parse(&text, last).or_else(number);
        }
        text.parse().ok().map(Moment::of_integer).or_else(number).or_else(|| patterns.parse(&text, last))
    }

    #[cold]
    fn refuse_time(&self, text: &str, clock: &Clock) -> Fault {
        let option = self.voice.option("time-format");
        let cause = if is_missing(text) {
            "the time is missing".into()
        } else if clock.patterns.is_stated() {
            format!("{} does not fit the pattern of {option}", quoted(text))
        } else {
            format!("{} is not a number or a date such as 2024-01-31; {option} gives another pattern", quoted(text))
        };
        Fault::new(cause).in_column(&clock.columns.iter().map(|&column| &self.names[column]).join(","))
    }
}
