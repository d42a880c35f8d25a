//! Tracks along a genome: from intervals to bins, and from steps back to bases.

use hmm_core::{Corpus, Facts, Store, limits};
use itertools::Itertools;

use super::error::Result;
use super::origin::Origin;
use super::rearrange::Order;
use super::steps::{HOLES_PER_ROW, MAX_ADDED_STEPS, Placement, Steps, pick};
use super::time::Moment;
use super::time::order::{self, Direction};
use super::{Gaps, Location, ReadOptions};

/// The bases in a row of ChromHMM's files, unless it was told otherwise.
pub const CHROMHMM_BIN: u64 = 200;

/// The first base, counted from 0, and the one past the last.
pub type Interval = [u64; 2];

/// Where on their chromosomes the sequences lie.
#[derive(Debug)]
pub struct Genome {
    /// The bases in a step.
    pub bin: u64,
    /// One for each sequence, or none if all start at base 0 and end with a whole bin.
    pub extents: Store<Interval>,
}

/// Where on a chromosome one sequence lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Locus {
    /// The chromosome's name.
    pub chromosome: String,
    pub(super) bin: u64,
    pub(super) extent: Interval,
}

impl Locus {
    /// A base for each step, from the first on.
    pub(super) fn of_steps(chromosome: String) -> Self {
        Self { chromosome, bin: 1, extent: [0, u64::MAX] }
    }

    /// The base at which a step starts, and so the one before it ends.
    pub fn base(&self, step: usize) -> u64 {
        let [start, end] = self.extent;
        start.saturating_add(self.bin.saturating_mul(step as u64)).min(end)
    }
}

/// The order of each chromosome's intervals by their starts.
pub fn order(intervals: &Store<Interval>, lengths: &Store<usize>) -> hmm_core::Result<Order> {
    let mut starts = Store::collect(intervals.iter().map(|[start, _]| Moment::of_integer(start as i64)))?;
    let direction = Direction::of(&starts, lengths)?;
    if direction.first_back.is_none() {
        return Ok(Order::default());
    }
    Ok(Order::new(order::sort(&mut starts, lengths, &direction)?))
}

/// The sorted intervals of a corpus that has a row for each.
pub struct Track<'a> {
    pub intervals: &'a Store<Interval>,
    pub lengths: &'a Store<usize>,
    pub origin: &'a Origin,
    pub options: &'a ReadOptions,
}

impl Track<'_> {
    /// A step for each bin.
    pub fn bins(&self, corpus: &Corpus, notes: &mut Vec<String>) -> Result<(Steps, Genome)> {
        let bin = self.bin()?;
        let gaps = self.options.gaps.unwrap_or(Gaps::Missing);
        let mut covered: usize = 0;
        let mut uncovered: usize = 0;
        for Placement { holes, copies } in self.placements(bin, gaps) {
            covered = covered.saturating_add(copies);
            uncovered = uncovered.saturating_add(holes);
        }
        if gaps == Gaps::Ignore && uncovered > 0
            || gaps == Gaps::Zero && corpus.columns().iter().any(|c| c.facts().is_none())
        {
            return Err(self.whole().fault(format!(
                "--gaps {gaps} does not suit this track; its uncovered bins can be missing or split it"
            )));
        }
        if self.options.gaps.is_none() && uncovered > 0 {
            self.check_uncovered(corpus, covered, uncovered)?;
        }
        let added = if gaps == Gaps::Split { covered } else { covered.saturating_add(uncovered) };
        limits::check("bins", added, MAX_ADDED_STEPS)
            .map_err(|error| self.whole().fault(format!("{error}, at {bin} base(s) each")))?;
        notes.push(format!("a step is a bin of {bin} base(s)"));
        if uncovered > 0 && gaps != Gaps::Split {
            notes.push(format!("uncovered bins that are read as {gaps}: {uncovered}"));
        }
        let steps = Steps::new(self.lengths, self.placements(bin, gaps), gaps)?;
        let extents = self.extents(&steps, gaps)?;
        Ok((steps, Genome { bin, extents }))
    }

    fn whole(&self) -> Location {
        Location { line: None, ..self.origin.locate(0, "", 0) }
    }

    /// Each interval, with the end of the one before it on its chromosome.
    fn in_turn(&self) -> impl Iterator<Item = (Option<u64>, Interval)> {
        let are_first = self.lengths.iter().flat_map(|length| (0..length).map(|step| step == 0));
        let mut end = 0;
        self.intervals.iter().zip(are_first).map(move |(interval, is_first)| {
            let previous = std::mem::replace(&mut end, interval[1]);
            ((!is_first).then_some(previous), interval)
        })
    }

    /// The stated size, or else the largest that divides all starts.
    fn bin(&self) -> Result<u64> {
        let mut divisor = 0;
        for (row, (previous_end, [start, _])) in self.in_turn().enumerate() {
            let refuse = |cause: String| Err(self.origin.locate(row, "", 0).fault(cause));
            if previous_end.is_some_and(|end| start < end) {
                return refuse("the interval overlaps another, but a track has one value for each base".into());
            }
            match self.options.bin_size {
                Some(bin) if start % bin != 0 => {
                    return refuse(format!(
                        "the start {start} is not that of a bin of {bin} bases; --bin-size sets their size"
                    ));
                }
                _ => divisor = greatest_common_divisor(start, divisor),
            }
        }
        let shortest = || self.intervals.iter().map(|[_, end]| end).min().unwrap_or(1);
        Ok(self.options.bin_size.unwrap_or_else(|| if divisor > 0 { divisor } else { shortest() }))
    }

    fn placements(&self, bin: u64, gaps: Gaps) -> impl Iterator<Item = Placement> {
        self.in_turn().map(move |(previous_end, [start, end])| {
            // Zeros that were left out begin with the chromosome.
            let previous_end = previous_end.unwrap_or(if gaps == Gaps::Zero { 0 } else { start });
            Placement {
                holes: (start / bin - previous_end.div_ceil(bin)) as usize,
                copies: (end.div_ceil(bin) - start / bin) as usize,
            }
        })
    }

    fn check_uncovered(&self, corpus: &Corpus, covered: usize, uncovered: usize) -> Result<()> {
        let are_counts_above_zero = |facts: Facts| facts.whole && facts.min >= 1.0;
        let is_training = !self.options.remembered.observed;
        if is_training && corpus.columns().iter().all(|column| column.facts().is_some_and(are_counts_above_zero)) {
            return Err(self.whole().fault(format!(
                "{uncovered} bins are uncovered and no count is 0, so zeros may have been left out; pass --gaps zero or --gaps missing"
            )));
        }
        if uncovered > HOLES_PER_ROW.saturating_mul(covered) {
            return Err(self.whole().fault(format!(
                "{uncovered} bins are uncovered and only {covered} covered; --gaps missing, zero or split says what they are"
            )));
        }
        Ok(())
    }

    fn extents(&self, steps: &Steps, gaps: Gaps) -> hmm_core::Result<Store<Interval>> {
        let intervals = pick(self.intervals.iter(), steps.first_and_last_rows().flatten());
        Store::collect(
            intervals.tuples().map(|([start, _], [_, end])| [if gaps == Gaps::Zero { 0 } else { start }, end]),
        )
    }
}

fn greatest_common_divisor(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
