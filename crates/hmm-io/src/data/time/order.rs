//! The order that times give to the rows of each sequence.

use bytemuck::Pod;
use hmm_core::{Result, Store};
use itertools::Itertools;

use super::{DAY, Form, HOUR, Moment, Reading};

/// A clock that goes back by more than this has passed midnight, and a date without its year has passed New Year.
const WRAP: u64 = 12 * HOUR as u64;
/// A two-digit year that goes back by more than this has been put in the wrong century.
const CENTURY_WRAP: u64 = 90 * 365 * DAY as u64;
const SIGN: u64 = 1 << 63;
const ROWS_AT_ONCE: usize = 1 << 14;

/// The forms that occur among some times.
#[derive(Clone, Copy)]
pub struct Forms(u8);

impl Forms {
    pub fn of(times: &Store<Moment>) -> Self {
        let of_chunk = |chunk: &[Moment]| chunk.iter().fold(0, |forms, time| forms | 1 << time.form() as u8);
        Self(times.chunks().fold(0, |forms, chunk| forms | of_chunk(&chunk)))
    }

    pub fn has(self, form: Form) -> bool {
        self.0 & 1 << form as u8 != 0
    }

    /// Whether every known time has this form.
    pub fn are_all(self, form: Form) -> bool {
        self.0 & !(1 << Form::Unknown as u8) == 1 << form as u8
    }

    /// The readings of the day and the month that fit every date, and differ from each other.
    pub fn readings(self) -> &'static [Reading] {
        match (self.has(Form::DayFirst), self.has(Form::MonthFirst)) {
            (true, true) => &[],
            (true, false) => &[Reading::DayFirst],
            (false, false) if self.has(Form::EitherFirst) => &[Reading::MonthFirst, Reading::DayFirst],
            (false, _) => &[Reading::MonthFirst],
        }
    }
}

/// How the times run within sequences, as they stand.
#[derive(Default)]
pub struct Direction {
    /// The steps forward less the steps back, in all sequences.
    balance: isize,
    /// The sign of that in each sequence.
    balances: Store<i8>,
    /// The first row whose time is before that of the row before.
    pub first_back: Option<usize>,
    /// The first such row in a sequence that goes back more often than forward.
    pub first_reversed: Option<usize>,
    /// The first such row in a sequence whose cyclic times have come round again.
    pub first_wrapped: Option<usize>,
    /// Whether any sequence goes both ways.
    pub is_shuffled: bool,
}

/// The steps of one sequence in one direction.
#[derive(Default)]
struct Steps {
    count: isize,
    first: Option<usize>,
    first_leap: Option<usize>,
}

impl Steps {
    fn add(&mut self, row: usize, is_leap: bool) {
        self.count += 1;
        self.first = self.first.or(Some(row));
        self.first_leap = self.first_leap.or(is_leap.then_some(row));
    }
}

/// The steps forward and the steps back in each sequence.
fn steps<'a>(times: &'a Store<Moment>, lengths: &'a Store<usize>) -> impl Iterator<Item = (Steps, Steps)> + 'a {
    let mut times = times.iter().enumerate();
    lengths.iter().map(move |length| {
        let (mut forward, mut back) = <(Steps, Steps)>::default();
        let mut latest = None;
        for (row, time) in times.by_ref().take(length).filter(|(_, time)| time.is_known()) {
            let Some(previous) = latest.replace(time) else { continue };
            let distance = time.whole().abs_diff(previous.whole());
            let is_leap =
                time.form() == Form::Cyclic && distance > WRAP || time.has_short_year() && distance > CENTURY_WRAP;
            if time.ticks() > previous.ticks() {
                forward.add(row, is_leap);
            } else if time.ticks() < previous.ticks() {
                back.add(row, is_leap);
            }
        }
        (forward, back)
    })
}

/// The commonest case, which is much quicker to check than to describe.
fn never_fall(times: &Store<Moment>, lengths: &Store<usize>) -> bool {
    let mut times = times.iter().map(|time| (time.whole(), time.fraction()));
    lengths.iter().all(|length| times.by_ref().take(length).is_sorted())
}

impl Direction {
    pub fn of(times: &Store<Moment>, lengths: &Store<usize>) -> Result<Self> {
        let mut all = Self::default();
        if never_fall(times, lengths) {
            return Ok(all);
        }
        for (forward, back) in steps(times, lengths) {
            let is_reversed = back.count > forward.count;
            let against = if is_reversed { &forward } else { &back };
            all.balance += forward.count - back.count;
            all.balances.push((forward.count - back.count).signum() as i8)?;
            all.first_back = all.first_back.or(back.first);
            all.first_reversed = all.first_reversed.or(back.first.filter(|_| is_reversed));
            all.first_wrapped = all.first_wrapped.or(against.first_leap);
            all.is_shuffled |= against.count > 0;
        }
        Ok(all)
    }
}

/// Sorts the times within each sequence, and gives the row that each came from. Ties keep their order, unless the
/// sequence came newest first.
pub fn sort(times: &mut Store<Moment>, lengths: &Store<usize>, direction: &Direction) -> Result<Store<usize>> {
    // Shorter keys sort faster.
    if times.iter().all(|time| time.fraction() == 0) {
        sort_by_keys::<3>(times, lengths, direction)
    } else {
        sort_by_keys::<4>(times, lengths, direction)
    }
}

/// A row's key is its sequence, the whole part of its time, its fraction if there is room, and lastly what breaks
/// ties: the row, or its complement.
fn sort_by_keys<const WORDS: usize>(
    times: &mut Store<Moment>,
    lengths: &Store<usize>,
    direction: &Direction,
) -> Result<Store<usize>>
where
    [u64; WORDS]: Pod,
{
    let mut keys = Store::with_capacity(times.len())?;
    let mut rows = (0_u64..).zip(times.iter());
    for ((sequence, length), balance) in (0_u64..).zip(lengths.iter()).zip(direction.balances.iter()) {
        let is_newest_first = if balance == 0 { direction.balance < 0 } else { balance < 0 };
        let key = |(row, time): (u64, Moment)| {
            let mut key = [time.fraction(); WORDS];
            key[0] = sequence;
            key[1] = time.whole() as u64 ^ SIGN;
            key[WORDS - 1] = if is_newest_first { !row } else { row };
            key
        };
        keys.extend(rows.by_ref().take(length).map(key))?;
    }
    let keys = keys.sorted()?;
    let form = times.get(0).form();
    let time = |key: [u64; WORDS]| Moment::new((key[1] ^ SIGN) as i64, if WORDS > 3 { key[2] } else { 0 }, form);
    times.edit(0..keys.len(), ROWS_AT_ONCE, |first, part| {
        let sorted = keys.iter_over(first..first + part.len()).map(time);
        part.iter_mut().zip(sorted).for_each(|(place, time)| *place = time);
    })?;
    let row = |tie: u64| if tie & SIGN == 0 { tie as usize } else { !tie as usize };
    let mut order = Store::with_capacity(keys.len())?;
    order.extend(keys.iter().map(|key| row(key[WORDS - 1])))?;
    Ok(order)
}

/// Whether dates with two-digit years would be in order, one way or the other, if the year were first.
pub fn follow_years_first(times: &Store<Moment>, lengths: &Store<usize>) -> bool {
    let mut days = times.iter().map(Moment::year_first);
    lengths.iter().all(|length| {
        let (mut rises, mut falls) = (false, false);
        for (previous, day) in days.by_ref().take(length).tuple_windows() {
            if previous.is_none() || day.is_none() {
                return false;
            }
            rises |= day > previous;
            falls |= day < previous;
        }
        !(rises && falls)
    })
}

/// The gap in ticks, if every one within a sequence is the same and above 0.
pub fn even_gap(times: &Store<Moment>, lengths: &Store<usize>) -> Option<i128> {
    let mut ticks = times.iter().map(Moment::ticks);
    let mut step = None;
    let is_even = lengths.iter().all(|length| {
        let mut gaps = ticks.by_ref().take(length).tuple_windows().map(|(earlier, later)| later - earlier);
        gaps.all(|gap| gap == *step.get_or_insert(gap))
    });
    step.filter(|&gap| is_even && gap > 0)
}
