//! The times of a sequence whose rows come one by one, and cannot be sorted.

use super::error::{Fault, Result};
use super::steps::MAX_ADDED_STEPS;
use super::time::{Form, Grid, Moment, Notation, Reading, are_many_ties};
use super::timeline::{are_too_many, off_grid};
use super::{Gaps, ReadOptions, Spacing};

/// Repeated times are judged from this many rows on.
const ENOUGH_ROWS: usize = 20;
const READINGS: [Reading; 2] = [Reading::MonthFirst, Reading::DayFirst];

/// What a sequence has done so far.
pub struct Pace {
    previous: Moment,
    rows: usize,
    ties: usize,
    /// Steps forward less steps back, under each reading of the dates; `None` once a reading has failed.
    balances: [Option<isize>; 2],
}

impl Default for Pace {
    fn default() -> Self {
        Self { previous: Moment::UNKNOWN, rows: 0, ties: 0, balances: [Some(0); 2] }
    }
}

/// The grid whose holes count, if there is one.
fn grid(options: &ReadOptions) -> Option<Grid> {
    let Spacing::Known(grid) = &options.spacing else { return None };
    match options.gaps {
        _ if !grid.is_regular() => None,
        None => Some(grid.clone()),
        Some(Gaps::Ignore) => None,
        Some(_) => Some(grid.always_open()),
    }
}

impl Pace {
    /// Refuses to look for holes without a step, which only all the rows could show.
    pub fn check(options: &ReadOptions) -> Result<()> {
        match options.gaps {
            Some(gaps @ (Gaps::Missing | Gaps::Split)) if grid(options).is_none() => Err(Fault::new(format_args!(
                "--gaps {gaps} needs a model that has a step, when rows are answered as they arrive"
            ))),
            _ => Ok(()),
        }
    }

    /// Takes the next time, and gives the holes before it. Only a time that `is_named` has any.
    pub fn advance(&mut self, mut time: Moment, is_named: bool, options: &ReadOptions) -> Result<usize, String> {
        if !time.is_known() {
            return Ok(0);
        }
        let grid = grid(options).filter(|_| is_named);
        match grid.as_ref().and_then(|grid| grid.notation) {
            Some(Notation::MonthFirst) if time.form() == Form::EitherFirst && self.balances[0].is_some() => {
                self.balances[1] = None
            }
            Some(Notation::DayFirst) if time.form() == Form::EitherFirst && self.balances[1].is_some() => {
                self.balances[0] = None
            }
            Some(notation) => time = time.as_date(notation).unwrap_or(time),
            None => {}
        }
        let previous = std::mem::replace(&mut self.previous, time);
        self.rows += 1;
        let mut gaps = Vec::new();
        for (balance, reading) in self.balances.iter_mut().zip(READINGS) {
            match (balance.as_mut(), previous.read(reading), time.read(reading)) {
                (Some(balance), Some(earlier), Some(later)) if earlier.is_known() => {
                    *balance += later.ticks().cmp(&earlier.ticks()) as isize;
                    gaps.push((earlier, later));
                }
                (_, _, None) => *balance = None,
                _ => {}
            }
        }
        let is_forward = |(earlier, later): &(Moment, Moment)| earlier.ticks() <= later.ticks();
        // A file would be sorted by a time that the model knows, so here no row may go back.
        let is_strict = is_named && matches!(options.spacing, Spacing::Known(_)) && options.gaps != Some(Gaps::Ignore);
        let goes_back = !gaps.is_empty() && !gaps.iter().any(is_forward);
        if is_strict && goes_back || self.balances.iter().flatten().max().is_some_and(|&kindest| kindest < 0) {
            return Err("the dates run backwards; --time COLUMN sorts them, once all rows have arrived".into());
        }
        self.ties += usize::from(time == previous);
        if is_strict && self.rows >= ENOUGH_ROWS && are_many_ties(self.ties, self.rows) {
            return Err(format!(
                "{} of {} rows repeat a time; if each row is a step of its own, pass --gaps ignore",
                self.ties, self.rows
            ));
        }

        let Some(grid) = grid.filter(|_| gaps.iter().any(is_forward)) else { return Ok(0) };
        let is_stated = options.gaps.is_some();
        let each = gaps
            .iter()
            .filter(|gap| is_forward(gap))
            .filter_map(|&(earlier, later)| grid.holes(earlier, later, is_stated));
        let holes = each.min().ok_or_else(|| off_grid(&grid, options.voice))?;
        if !is_stated && are_too_many(holes, self.rows, false)
            || holes > MAX_ADDED_STEPS && options.gaps != Some(Gaps::Split)
        {
            return Err(format!(
                "{holes} steps of {grid} are absent before this row; --gaps missing|split|ignore says what they are"
            ));
        }
        Ok(holes)
    }
}
