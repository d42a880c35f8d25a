//! The order that times give to the rows of each sequence.

use hmm_core::{Result, Store};
use itertools::Itertools;

use super::{Form, HOUR, Moment, Reading};

/// A clock that goes back by more than this has passed midnight, and a date without its year has passed New Year.
const WRAP: i64 = 12 * HOUR;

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
            let is_leap = time.form() == Form::Cyclic && time.whole().abs_diff(previous.whole()) > WRAP as u64;
            if time.ticks() > previous.ticks() {
                forward.add(row, is_leap);
            } else if time.ticks() < previous.ticks() {
                back.add(row, is_leap);
            }
        }
        (forward, back)
    })
}

impl Direction {
    pub fn of(times: &Store<Moment>, lengths: &Store<usize>) -> Self {
        let mut all = Self::default();
        for (forward, back) in steps(times, lengths) {
            let is_reversed = back.count > forward.count;
            let against = if is_reversed { &forward } else { &back };
            all.balance += forward.count - back.count;
            all.first_back = all.first_back.or(back.first);
            all.first_reversed = all.first_reversed.or(back.first.filter(|_| is_reversed));
            all.first_wrapped = all.first_wrapped.or(against.first_leap);
            all.is_shuffled |= against.count > 0;
        }
        all
    }
}

/// The rows sorted by time within each sequence. Ties keep their order, unless the sequence came newest first.
pub fn sort(times: &Store<Moment>, lengths: &Store<usize>, direction: &Direction) -> Result<Store<usize>> {
    const SIGN: u64 = 1 << 63;
    let mut entries = Store::with_capacity(times.len())?;
    let mut rows = (0_u64..).zip(times.iter());
    for ((sequence, length), (forward, back)) in (0_u64..).zip(lengths.iter()).zip(steps(times, lengths)) {
        let balance = if forward.count == back.count { direction.balance } else { forward.count - back.count };
        let flip = if balance < 0 { u64::MAX } else { 0 };
        let entry = |(row, time): (u64, Moment)| [sequence, time.whole() as u64 ^ SIGN, time.fraction(), row ^ flip];
        entries.extend(rows.by_ref().take(length).map(entry))?;
    }
    let row = |[.., tie]: [u64; 4]| if tie & SIGN == 0 { tie as usize } else { !tie as usize };
    Store::collect(entries.sorted()?.iter().map(row))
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

/// Whether every gap within a sequence is the same.
pub fn are_evenly_spaced(times: &Store<Moment>, lengths: &Store<usize>) -> bool {
    let mut ticks = times.iter().map(Moment::ticks);
    let mut step = None;
    lengths.iter().all(|length| {
        let mut gaps = ticks.by_ref().take(length).tuple_windows().map(|(earlier, later)| later - earlier);
        gaps.all(|gap| gap == *step.get_or_insert(gap))
    })
}
