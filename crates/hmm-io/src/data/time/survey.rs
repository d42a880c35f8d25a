//! What the gaps between times show, and the grid that follows from it.

use std::ops::Range;

use foldhash::HashMap;
use hmm_core::Store;
use serde::{Deserialize, Serialize};

use super::moment::seconds;
use super::timetable::Timetable;
use super::{DAY, Form, Grid, Moment, Notation, Unit};

/// The least share of the gaps that the commonest must have, for it to be the step of a grid.
const COMMONEST_SHARE: f64 = 0.4;
/// A grid with this many different gaps would have over a hundred million holes.
const MOST_GAPS: usize = 1 << 14;
/// Repeated times are "many" above this share of the rows.
const TIED_SHARE: f64 = 0.1;

/// A summary of the times of some sequences. Those of a corpus's parts merge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    rows: usize,
    ties: usize,
    /// How often each gap occurs, in ticks.
    gaps: HashMap<i128, usize>,
    has_fractions: bool,
    /// The greatest last two digits of any whole number, and the greatest last three.
    endings: [i64; 2],
    pub(crate) notation: Option<Notation>,
    /// When dates occur; `None` for numbers.
    timetable: Option<Timetable>,
}

impl Survey {
    /// The times are known, and in rising order within sequences of these lengths.
    pub(crate) fn of(times: &Store<Moment>, lengths: &Store<usize>) -> Self {
        let mut survey = Self::default();
        let is_dated = times.iter().next().is_some_and(|first| first.form() != Form::Number);
        let mut for_gaps = times.iter();
        let mut for_timetable = times.iter();
        for length in lengths.iter() {
            survey.add(for_gaps.by_ref().take(length));
            if is_dated {
                survey.timetable.get_or_insert_default().add(for_timetable.by_ref().take(length));
            }
        }
        survey
    }

    fn add(&mut self, times: impl Iterator<Item = Moment>) {
        let mut previous: Option<Moment> = None;
        // The first gap to come twice running is likely the commonest, so it is counted apart.
        let mut usual = 0;
        let mut repeats = 0;
        for time in times {
            self.rows += 1;
            self.has_fractions |= time.fraction() != 0;
            if time.form() == Form::Number {
                self.note_endings([time.whole() % 100, time.whole() % 1000]);
            }
            if let Some(previous) = previous {
                let gap = time.ticks() - previous.ticks();
                if gap == usual {
                    repeats += 1;
                } else if repeats > 1 {
                    self.count(gap, 1);
                } else {
                    self.count(usual, repeats);
                    usual = gap;
                    repeats = 1;
                }
            }
            previous = Some(time);
        }
        self.count(usual, repeats);
    }

    fn note_endings(&mut self, [two, three]: [i64; 2]) {
        self.endings = [self.endings[0].max(two), self.endings[1].max(three)];
    }

    /// Whether whole numbers leap to the next hundred or thousand, as 0959 to 1000, 202352 to 202401 and 2023365 to
    /// 2024001 do. Such leaps are not holes.
    fn are_calendar_codes(&self, step: f64, gaps: &[(f64, usize)]) -> bool {
        let leaps = |lengths: Range<f64>| gaps.iter().any(|(gap, _)| *gap > step && lengths.contains(gap));
        let [two, three] = self.endings;
        let carries = (12..60).contains(&two) && leaps((100 - two) as f64..100.0)
            || (365..367).contains(&three) && leaps(635.0..1000.0);
        carries && self.timetable.is_none() && !self.has_fractions && step <= 30.0
    }

    fn count(&mut self, gap: i128, times: usize) {
        if gap == 0 {
            self.ties += times;
        } else if gap > 0 && self.gaps.len() < MOST_GAPS {
            *self.gaps.entry(gap).or_default() += times;
        }
    }

    /// Takes in other sequences.
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.ties += other.ties;
        self.has_fractions |= other.has_fractions;
        self.note_endings(other.endings);
        self.notation = self.notation.or(other.notation);
        let mut gaps: Vec<_> = other.gaps.iter().collect();
        gaps.sort_unstable();
        for (&gap, &times) in gaps {
            self.count(gap, times);
        }
        if let Some(timetable) = &other.timetable {
            self.timetable.get_or_insert_default().merge(timetable);
        }
    }

    /// How many rows have the time of the row before.
    pub(crate) fn ties(&self) -> usize {
        self.ties
    }

    pub(crate) fn has_many_ties(&self) -> bool {
        are_many_ties(self.ties, self.rows)
    }

    /// Whether any two rows of a sequence differ in time.
    pub(crate) fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    /// The number of holes, if the lengths of the gaps are enough to tell.
    pub(crate) fn holes(&self, grid: &Grid) -> Option<usize> {
        let count = |total: usize, (&gap, &times): (&i128, &usize)| {
            let steps = grid.divides(seconds(gap)).then(|| (seconds(gap) / grid.length()).round() as usize)?;
            let is_open = steps == 1 || grid.closed.is_empty();
            is_open.then(|| total.saturating_add((steps - 1).saturating_mul(times)))
        };
        if !grid.is_regular() {
            return Some(0);
        }
        let is_complete = grid.is_dated() == self.timetable.is_some() && self.gaps.len() < MOST_GAPS;
        self.gaps.iter().try_fold(0, count).filter(|_| is_complete)
    }

    /// The grid of these times. If it is `forced`, as when the user says what a hole is, there is a step even for
    /// irregular times, and every absent step is a hole.
    pub fn grid(&self, forced: bool) -> Grid {
        Grid { notation: self.notation, ..self.steps(forced) }
    }

    fn steps(&self, forced: bool) -> Grid {
        let mut gaps: Vec<(f64, usize)> = self.gaps.iter().map(|(&gap, &times)| (seconds(gap), times)).collect();
        gaps.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        let total: usize = gaps.iter().map(|&(_, times)| times).sum();
        // Gaps of four weeks or of thirty days would pass for months.
        let all_are = |days: i64| total > 2 && gaps.iter().all(|&(gap, _)| gap % (days * DAY) as f64 == 0.0);
        let units: &[Unit] = match self.timetable {
            None => &[Unit::Number],
            Some(_) if all_are(28) || all_are(30) => &[Unit::Days],
            Some(_) => &[Unit::Months, Unit::Days, Unit::Seconds],
        };
        for &unit in units {
            let Some((grid, times)) = self.commonest(&gaps, unit) else { continue };
            let is_common = times as f64 >= COMMONEST_SHARE * total as f64 && gaps.len() < MOST_GAPS;
            let is_code = !forced && self.are_calendar_codes(grid.step, &gaps);
            if is_common && !is_code && gaps.iter().all(|&(gap, _)| grid.divides(gap)) {
                return match self.timetable.as_ref().filter(|_| !forced && times < total) {
                    Some(timetable) => timetable.close(grid, 1.0 - times as f64 / total as f64),
                    None => grid,
                };
            }
        }
        let mut below = 0;
        let median = gaps.iter().find(|&&(_, times)| {
            below += times;
            2 * below >= total
        });
        match median.filter(|_| forced) {
            Some(&(gap, _)) if self.timetable.is_some() => Grid { step: gap, unit: Unit::Seconds, ..Grid::default() },
            Some(&(gap, _)) => Grid { step: rounded(gap), unit: Unit::Number, ..Grid::default() },
            None => Grid::default(),
        }
    }

    /// The grid whose step is the commonest of the sorted gaps, the shortest in a tie, and how often that occurs.
    fn commonest(&self, mut gaps: &[(f64, usize)], unit: Unit) -> Option<(Grid, usize)> {
        let is_rounded = unit == Unit::Number && self.has_fractions;
        let mut best: Option<(f64, usize)> = None;
        while let Some(&(shortest, _)) = gaps.first() {
            let slack = if is_rounded { 1e-3 * shortest } else { 2.0 * unit.slack(shortest) };
            let (alike, rest) = gaps.split_at(gaps.partition_point(|&(gap, _)| gap <= shortest + slack));
            let times: usize = alike.iter().map(|&(_, times)| times).sum();
            if best.is_none_or(|(_, most)| times > most) {
                let excess: f64 = alike.iter().map(|&(gap, times)| (gap - shortest) * times as f64).sum();
                best = Some((shortest + excess / times as f64, times));
            }
            gaps = rest;
        }
        let (length, times) = best?;
        let step = match unit {
            Unit::Days | Unit::Months => (length / unit.length()).round(),
            _ if is_rounded => rounded(length),
            _ => length,
        };
        (step > 0.0).then_some((Grid { step, unit, ..Grid::default() }, times))
    }
}

pub fn are_many_ties(ties: usize, rows: usize) -> bool {
    ties > 1 && ties as f64 > TIED_SHARE * rows as f64
}

/// To nine significant digits, which turns 0.10000000000000003 back into 0.1.
fn rounded(value: f64) -> f64 {
    format!("{value:.8e}").parse().unwrap_or(value)
}
