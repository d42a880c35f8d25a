//! What a column of times does to the rows: their order, and the holes between them.

use hmm_core::{Store, limits};
use itertools::Itertools;

use super::error::{Fault, Result, Retry};
use super::origin::Origin;
use super::rearrange::Order;
use super::steps::{HOLES_PER_ROW, MAX_ADDED_STEPS, Placement, Steps};
use super::time::order::{self, Direction, Forms};
use super::time::{Form, Grid, Moment, Notation, Reading, Survey};
use super::{Gaps, ReadOptions, Spacing, Voice};

/// Data for a fitted model may be a few rows, so it may always have this many holes.
const FEW_HOLES: usize = 10_000;

/// A column of times, with its rows in the order of their sequences.
pub struct Timeline<'a> {
    pub column: &'a str,
    pub lengths: &'a Store<usize>,
    pub origin: &'a Origin,
    pub options: &'a ReadOptions,
}

/// What comes of the times.
#[derive(Default)]
pub struct Timed {
    /// The order of the rows, counted as they stand now.
    pub order: Order,
    pub steps: Option<Steps>,
    pub grid: Option<Grid>,
    pub survey: Option<Survey>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// The times under one reading of their days and months, in rising order within each sequence.
struct Sorted {
    times: Store<Moment>,
    order: Order,
    survey: Survey,
    /// `None` if time only orders the rows.
    grid: Option<Grid>,
    /// The number of holes, or the first row that is off the grid.
    holes: Result<usize, usize>,
}

impl Sorted {
    /// Lower for the likelier reading of some dates.
    fn irregularity(&self) -> usize {
        let is_regular = self.grid.as_ref().is_some_and(Grid::is_regular);
        self.holes.ok().filter(|_| is_regular).unwrap_or(usize::MAX)
    }
}

/// Whether holes are too many to fill without being told to.
pub fn are_too_many(holes: usize, rows: usize, is_training: bool) -> bool {
    holes > HOLES_PER_ROW * rows && (is_training || holes > FEW_HOLES)
}

/// The complaint about a time that is no whole number of steps after the one before.
pub fn off_grid(grid: &Grid, voice: Voice) -> String {
    format!(
        "the model's step is {grid}, and this time is no whole number of steps after the one before; {} rounds it, and {} makes each row a step",
        voice.setting("gaps", "missing"),
        voice.setting("gaps", "ignore"),
    )
}

impl Timeline<'_> {
    fn refuse(&self, row: usize, cause: impl Into<String>) -> Fault {
        self.origin.locate_cell(row, self.column).fault(cause)
    }

    /// Sorts the rows by times that the user has named, and finds the holes.
    pub fn follow(&self, times: Store<Moment>) -> Result<Timed> {
        let voice = self.options.voice;
        let forms = Forms::of(&times);
        if forms.has(Form::Unknown) {
            let first = times.iter().position(|time| !time.is_known()).unwrap_or(0);
            return Err(self.refuse(first, "this file lacks the time, which the others have"));
        }
        if forms.has(Form::Number) && !forms.are_all(Form::Number) {
            let is_number = |time: Moment| time.form() == Form::Number;
            let other = times.iter().position(|time| time.is_known() && is_number(time) != is_number(times.get(0)));
            return Err(self.refuse(other.unwrap_or(0), "some times are dates and some are numbers"));
        }
        let (times, notation) = self.numbers_as_dates(times, forms)?;
        let pattern = voice.option("time-format");
        let mut timed = Timed::default();
        let readings = match (forms.readings(), self.known_notation()) {
            ([_, _], Some(Notation::MonthFirst)) => &[Reading::MonthFirst],
            ([_, _], Some(Notation::DayFirst)) => &[Reading::DayFirst],
            (readings, _) => readings,
        };
        let sorted = match *readings {
            [Reading::MonthFirst] => {
                self.sort(times, notation.or(forms.has(Form::MonthFirst).then_some(Notation::MonthFirst)))?
            }
            [reading] => self.sort(read(&times, reading)?, Some(Notation::DayFirst))?,
            [_, other] => {
                let day_first = self.sort(read(&times, other)?, None)?;
                let month_first = self.sort(times, None)?;
                if day_first.order != month_first.order {
                    let cause = format!(
                        "the dates' order depends on whether the day or the month is first; {pattern} says which"
                    );
                    return Err(self.refuse(0, cause));
                }
                let is_day_first = day_first.irregularity() < month_first.irregularity();
                if day_first.irregularity() != month_first.irregularity() {
                    let first = if is_day_first { "day" } else { "month" };
                    timed.notes.push(format!(
                        "the dates are read with the {first} first, which is the more regular; {pattern} chooses"
                    ));
                }
                if is_day_first { day_first } else { month_first }
            }
            _ => {
                return Err(
                    self.refuse(0, "some dates have the day first and some the month; write them as 2024-01-31")
                );
            }
        };
        if let Some(grid) = &sorted.grid {
            self.check_ties(&sorted, &mut timed)?;
            timed.steps = self.fill(&sorted, grid, &mut timed.notes)?;
        }
        timed.order = sorted.order;
        timed.grid = sorted.grid;
        timed.survey = matches!(self.options.spacing, Spacing::Surveyed).then_some(sorted.survey);
        Ok(timed)
    }

    fn known_notation(&self) -> Option<Notation> {
        let Spacing::Known(grid) = &self.options.spacing else { return None };
        grid.notation
    }

    /// Numbers such as 20240131, or seconds since 1970, have weekends and months as dates do.
    fn numbers_as_dates(&self, times: Store<Moment>, forms: Forms) -> Result<(Store<Moment>, Option<Notation>)> {
        let stays_numeric = matches!(&self.options.spacing, Spacing::Known(grid) if !grid.is_dated());
        if !forms.are_all(Form::Number) || stays_numeric {
            return Ok((times, None));
        }
        // Any counter passes through the serial numbers of days, so those take a name.
        let serial = self.column.to_lowercase().contains("date").then_some(Notation::Serial);
        let mut notations = self.known_notation().into_iter().chain([Notation::Digits, Notation::Epoch]).chain(serial);
        match notations.find(|&notation| times.iter().all(|time| time.as_date(notation).is_some())) {
            Some(notation) => {
                Ok((Store::collect(times.iter().filter_map(|time| time.as_date(notation)))?, Some(notation)))
            }
            None => Ok((times, None)),
        }
    }

    fn sort(&self, mut times: Store<Moment>, notation: Option<Notation>) -> Result<Sorted> {
        let voice = self.options.voice;
        let direction = Direction::of(&times, self.lengths)?;
        if let Some(row) = direction.first_wrapped {
            let cause = format!(
                "the time starts again, like a clock without its date, or a date without its year or century; write it in full, or name two columns as in {}",
                voice.setting("time", "date,clock")
            );
            return Err(self.refuse(row, cause));
        }
        if direction.is_shuffled && order::follow_years_first(&times, self.lengths) {
            let cause = format!(
                "the dates are in order only if the year is first; {} says which part it is",
                voice.option("time-format")
            );
            return Err(self.refuse(direction.first_back.unwrap_or(0), cause));
        }
        let mut order = Order::default();
        if direction.first_back.is_some() {
            order = Order::new(order::sort(&mut times, self.lengths, &direction)?);
        }

        let is_stated = self.options.gaps.is_some();
        let is_only_order = matches!(self.options.spacing, Spacing::Unknown) && !is_stated;
        if is_only_order || self.options.gaps == Some(Gaps::Ignore) {
            return Ok(Sorted { times, order, survey: Survey::default(), grid: None, holes: Ok(0) });
        }
        let is_whole = !matches!(self.options.spacing, Spacing::Surveyed);
        let mut survey = match order::even_gap(&times, self.lengths).filter(|_| is_whole) {
            Some(gap) => Survey::of_even(&times, self.lengths, gap),
            None => Survey::of(&times, self.lengths),
        };
        survey.notation = notation;
        let grid = match &self.options.spacing {
            Spacing::Known(grid) if !is_stated => grid.clone(),
            Spacing::Known(grid) if grid.is_regular() => grid.always_open(),
            _ => survey.grid(is_stated),
        };
        let holes = survey.holes(&grid).map_or_else(|| self.count_holes(&times, &grid), Ok);
        Ok(Sorted { times, order, survey, grid: Some(grid), holes })
    }

    /// The holes before each row; `None` if it is off the grid.
    fn holes<'a>(&'a self, times: &'a Store<Moment>, grid: &'a Grid) -> impl Iterator<Item = Option<usize>> + 'a {
        let rounds = self.options.gaps.is_some();
        let are_first = self.lengths.iter().flat_map(|length| (0..length).map(|step| step == 0));
        let mut previous = Moment::UNKNOWN;
        // Most gaps equal the one before. Unless the grid closes at times, they then have as many holes.
        let mut latest = None;
        times.iter().zip(are_first).map(move |(time, is_first)| {
            let earlier = std::mem::replace(&mut previous, time);
            if is_first || !time.is_known() {
                return Some(0);
            }
            let gap = time.ticks() - earlier.ticks();
            let alike = latest.filter(|&(other, _)| other == gap && grid.closed.is_empty());
            let holes = alike.map_or_else(|| grid.holes(earlier, time, rounds), |(_, holes)| holes);
            latest = Some((gap, holes));
            holes
        })
    }

    fn count_holes(&self, times: &Store<Moment>, grid: &Grid) -> Result<usize, usize> {
        let add = |total: usize, (row, holes): (usize, Option<usize>)| Ok(total.saturating_add(holes.ok_or(row)?));
        self.holes(times, grid).enumerate().try_fold(0, add)
    }

    fn check_ties(&self, sorted: &Sorted, timed: &mut Timed) -> Result<()> {
        let ties = sorted.survey.ties();
        if sorted.survey.has_many_ties() {
            let first =
                sorted.times.iter().tuple_windows().position(|(time, next)| time.ticks() == next.ticks()).unwrap_or(0);
            let cause = format!("{ties} of the {} rows repeat the time of another", sorted.times.len());
            return Err(self.refuse(sorted.order.row_as_read(first + 1), cause).with_retry(Retry::ExplainTies));
        }
        if ties > 0 {
            timed.notes.push(format!("rows that repeat a time, and are each a step all the same: {ties}"));
        }
        Ok(())
    }

    /// The steps, if there are any holes.
    fn fill(&self, sorted: &Sorted, grid: &Grid, notes: &mut Vec<String>) -> Result<Option<Steps>> {
        let ReadOptions { voice, gaps, spacing, .. } = self.options;
        let refuse = |row, cause| Err(self.refuse(sorted.order.row_as_read(row), cause));
        let holes = match sorted.holes {
            _ if matches!(spacing, Spacing::Surveyed) => return Ok(None),
            Err(row) => return refuse(row, off_grid(grid, *voice)),
            Ok(holes) => holes,
        };
        let is_training = matches!(spacing, Spacing::Inferred);
        if is_training && !grid.is_regular() && sorted.survey.has_gaps() {
            notes.push(format!("the times in {} are on no grid, so they only order the rows", self.column));
        }
        if holes == 0 {
            return Ok(None);
        }
        let rows = sorted.times.len();
        let each = || self.holes(&sorted.times, grid).flatten();
        if gaps.is_none() && are_too_many(holes, rows, is_training) {
            let cause = format!(
                "at a step of {grid} the {rows} rows have {holes} holes, and the longest ends here; \
                 {} says whether a hole is missing steps, a split between sequences or to be ignored",
                voice.setting("gaps", "missing|split|ignore")
            );
            return refuse(each().position_max().unwrap_or(0), cause);
        }
        if *gaps == Some(Gaps::Split) {
            notes.push(format!("the step is {grid}, and each hole ends a sequence"));
        } else {
            limits::check("missing steps", holes, MAX_ADDED_STEPS)?;
            notes.push(format!("the step is {grid}; absent steps that are read as missing: {holes}"));
        }
        let placements = each().map(|holes| Placement { holes, copies: 1 });
        Ok(Some(Steps::new(self.lengths, placements, gaps.unwrap_or(Gaps::Missing))?))
    }

    /// Checks that dates which nobody has named run forwards, and have no holes.
    pub fn watch(&self, times: Store<Moment>) -> Result<Timed> {
        let voice = self.options.voice;
        let forms = Forms::of(&times);
        let mut readings = Vec::new();
        if forms.readings().contains(&Reading::DayFirst) {
            readings.push(read(&times, Reading::DayFirst)?);
        }
        if forms.readings().contains(&Reading::MonthFirst) {
            readings.push(self.numbers_as_dates(times, forms)?.0);
        }
        let directions = readings.iter().map(|times| Direction::of(times, self.lengths));
        let directions = directions.collect::<hmm_core::Result<Vec<_>>>()?;
        let disorder = |direction: &&Direction| (direction.first_reversed.is_some(), direction.first_back.is_some());
        let Some(direction) = directions.iter().min_by_key(disorder) else { return Ok(Timed::default()) };

        let mut timed = Timed::default();
        let time = voice.setting("time", self.column);
        if let Some(row) = direction.first_reversed {
            return Err(self.refuse(row, format!("the dates run backwards; pass {time} to put the rows in order")));
        }
        if let Some(row) = direction.first_back {
            let location = self.origin.locate_cell(row, self.column);
            timed.warnings.push(format!(
                "{location}: the date goes back; pass {time} to put the rows in order, or {} if a new series starts",
                voice.option("sequence")
            ));
        } else if self.options.gaps.is_none() && !forms.has(Form::Unknown) {
            let in_order = readings.iter().zip(&directions).filter(|(_, direction)| direction.first_back.is_none());
            let holes = in_order.map(|(times, _)| self.apparent_holes(times)).min().unwrap_or(0);
            if holes > 0 {
                timed.warnings.push(format!(
                    "the dates in {} skip {holes} step(s), but each row is taken as the next; {time} reads those as missing, and {} as nothing",
                    self.column,
                    voice.setting("gaps", "ignore"),
                ));
            }
        }
        Ok(timed)
    }

    fn apparent_holes(&self, times: &Store<Moment>) -> usize {
        if order::even_gap(times, self.lengths).is_some() {
            return 0;
        }
        let survey = Survey::of(times, self.lengths);
        let grid = survey.grid(false);
        if survey.has_many_ties() {
            return 0;
        }
        survey.holes(&grid).or_else(|| self.count_holes(times, &grid).ok()).unwrap_or(0)
    }
}

fn read(times: &Store<Moment>, reading: Reading) -> hmm_core::Result<Store<Moment>> {
    Store::collect(times.iter().map(|time| time.read(reading).unwrap_or(Moment::UNKNOWN)))
}
