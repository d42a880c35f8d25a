//! The times of day and the weekdays at which a series has no steps, such as a market's nights and weekends.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{DAY, Grid, HOUR, Moment, WEEK};

/// The fewest days, or weeks, over which a time must never occur.
const MANY: i64 = 3;
/// A stretch is closed only if rows lost at random would leave one so long with less than this probability.
const BY_CHANCE: f64 = 1e-3;
/// The lengths of a weekend, from that of currency markets to that of a five-day office.
const WEEKEND: Range<i64> = 40 * HOUR..3 * DAY;
/// Early on Sunday in UTC, when it is the weekend in every time zone.
const SUNDAY: i64 = 6 * DAY + 6 * HOUR;

/// Which seconds of the week occur.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Timetable {
    /// A bit for each second.
    seen: Vec<u64>,
    /// The number of days with rows, summed over the sequences.
    days: i64,
    /// When the first and the last of those days opened.
    first: i64,
    last: i64,
    /// The longest time from the first row of a day to a later one.
    longest_day: i64,
}

impl Default for Timetable {
    fn default() -> Self {
        let seen = vec![0; WEEK as usize / 64];
        Self { seen, days: 0, first: i64::MAX, last: i64::MIN, longest_day: 0 }
    }
}

impl Timetable {
    /// Takes in the times of one sequence, in rising order.
    pub fn add(&mut self, times: impl Iterator<Item = Moment>) {
        // The first row of the present day, its second of the week, and the end of that day.
        let mut opening = 0;
        let mut opening_second = 0;
        let mut midnight = i64::MIN;
        for time in times {
            if time.whole() >= midnight || time.whole() < opening {
                opening = time.whole();
                opening_second = time.second_of_week();
                midnight = opening.saturating_add(DAY - opening_second % DAY);
                self.days += 1;
                self.first = self.first.min(opening);
                self.last = self.last.max(opening);
            }
            let elapsed = time.whole() - opening;
            let second = (opening_second + elapsed) as usize;
            self.seen[second / 64] |= 1 << (second % 64);
            self.longest_day = self.longest_day.max(elapsed);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.seen.iter_mut().zip(&other.seen).for_each(|(own, more)| *own |= more);
        self.days += other.days;
        self.longest_day = self.longest_day.max(other.longest_day);
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    /// The grid with its closed stretches. `absent` is about the share of its steps that have no row.
    pub fn close(&self, mut grid: Grid, absent: f64) -> Grid {
        let length = grid.length();
        let step = length.ceil() as i64;
        if step > DAY || DAY % step != 0 {
            return grid;
        }
        let span = self.last.saturating_sub(self.first);
        let days = self.days.min(span / DAY + 2);
        let is_no_accident = |stretch: &Range<i64>, rounds: i64| {
            let steps = (stretch.end - stretch.start) as f64 / length * rounds as f64;
            rounds >= MANY && DAY as f64 / length * absent.powf(steps) < BY_CHANCE
        };
        let seen: Vec<i64> = self.seconds().collect();

        let mut nights = Vec::new();
        if step < DAY {
            let times_of_day: Vec<i64> = seen.iter().map(|second| second % DAY).sorted_unstable().dedup().collect();
            nights = unseen(&times_of_day, DAY, step);
            nights.retain(|night| is_no_accident(night, days));
        }
        let mut days_off = unseen(&seen, WEEK, step);
        // A day off is at least a day long, though its clocks may change.
        days_off.retain(|stretch| stretch.end - stretch.start >= DAY - HOUR);
        let has_weekend = matches!(&days_off[..], [only] if WEEKEND.contains(&(only.end - only.start)));
        let is_office = has_weekend && (step == DAY || !nights.is_empty()) && days_off[0].contains(&SUNDAY);
        if !is_office {
            days_off.retain(|stretch| is_no_accident(stretch, (span / WEEK + 1).min(days)));
        }
        if has_weekend && !days_off.is_empty() {
            self.allow_for_summer_time(&mut nights, step);
            let closed: i64 = nights.iter().map(|night| night.end - night.start).sum();
            grid.working_day = ((DAY - closed) as f64 / length).round() as u64;
        }

        let on_each_day =
            |night: &Range<i64>| (0..7).map(|day| night.start + day * DAY..night.end + day * DAY).collect_vec();
        grid.closed = within_week(nights.iter().flat_map(on_each_day).chain(days_off));
        grid
    }

    /// In UTC, a session moves by an hour when the clocks change, so that its first and last hours are often absent.
    fn allow_for_summer_time(&self, nights: &mut [Range<i64>], step: i64) {
        let Some(night) = nights.iter_mut().max_by_key(|night| night.end - night.start) else { return };
        let session = DAY - (night.end - night.start) - step;
        let spans_midnight = night.end >= DAY;
        if spans_midnight && self.longest_day + HOUR == session && session > 2 * HOUR {
            *night = night.start - HOUR..night.end + HOUR;
        }
    }

    fn seconds(&self) -> impl Iterator<Item = i64> {
        let words = (0..).zip(&self.seen).filter(|&(_, &word)| word != 0);
        words.flat_map(|(index, word)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 64 * index + bit))
    }
}

/// The stretches of a cycle in which none of the sorted seconds starts a step. The last may run into the next cycle.
fn unseen(seen: &[i64], cycle: i64, step: i64) -> Vec<Range<i64>> {
    let next = seen.iter().skip(1).copied().chain(seen.first().map(|first| first + cycle));
    seen.iter().zip(next).map(|(&second, next)| second + step..next).filter(|stretch| !stretch.is_empty()).collect()
}

/// Stretches in order, cut at the end of the week and joined where they overlap.
fn within_week(stretches: impl Iterator<Item = Range<i64>>) -> Vec<[u32; 2]> {
    let pieces = stretches.flat_map(|stretch| [0, WEEK].map(|shift| [stretch.start - shift, stretch.end - shift]));
    let pieces = pieces.map(|piece| piece.map(|second| second.clamp(0, WEEK) as u32)).filter(|[from, to]| from < to);
    let join = |first: [u32; 2], second: [u32; 2]| {
        if second[0] <= first[1] { Ok([first[0], first[1].max(second[1])]) } else { Err((first, second)) }
    };
    pieces.sorted_unstable().coalesce(join).collect()
}
