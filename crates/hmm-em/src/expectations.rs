//! The E-step: expected sufficient statistics, as a map-reduce over batches of sequences.

use std::ops::Range;

use hmm_core::emission::NEGLIGIBLE;
use hmm_core::vector::{Lanes, Tile, WIDTH};
use hmm_core::{Collector, Model, Packed, Result, Smoothed};

/// Below this, a value's square times a negligible posterior is still negligible.
const HUGE: f64 = 1e15;

/// Where each part of a model's statistics lies in one flat list. Each starts on a cache line.
#[derive(Clone, Debug, PartialEq)]
struct Sections(Vec<Range<usize>>);

impl Sections {
    const STARTS: usize = 0;
    const TRANSITIONS: usize = 1;
    const FACTORS: usize = 2;

    fn of(model: &Model) -> Self {
        let emissions = model.factors().iter().map(|factor| factor.emission().statistics());
        Self::sized([model.states(), model.transitions().len()].into_iter().chain(emissions))
    }

    fn sized(lengths: impl Iterator<Item = usize>) -> Self {
        let mut end = 0_usize;
        let place = |length: usize| {
            let start = end.next_multiple_of(WIDTH);
            end = start + length;
            start..end
        };
        Self(lengths.map(place).collect())
    }

    fn size(&self) -> usize {
        self.0.last().map_or(0, |last| last.end)
    }

    fn get(&self, section: usize) -> Range<usize> {
        self.0[section].clone()
    }
}

/// The map: adds each chunk's expected counts to its task's totals.
struct Counter<'a> {
    model: &'a Model,
    sections: &'a Sections,
    is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Collector for Counter<'_> {
    fn size(&self) -> usize {
        self.sections.size()
    }

    fn weighted(&self) -> bool {
        true
    }

    fn is_cancelled(&self) -> bool {
        (self.is_cancelled)()
    }

    fn collect(&self, chunk: &mut Smoothed, totals: &mut [f64]) {
        chunk.count_starts(&mut totals[self.sections.get(Sections::STARTS)]);
        chunk.count_transitions(&mut totals[self.sections.get(Sections::TRANSITIONS)]);
        let posteriors = chunk.posteriors();
        for (index, factor) in self.model.factors().iter().enumerate() {
            let statistics = &mut totals[self.sections.get(Sections::FACTORS + index)];
            let block = chunk.block(index);
            if block.facts.max.max(-block.facts.min) > HUGE {
                let flushed = flushed(posteriors);
                let width = posteriors.width();
                factor.emission().accumulate(&block, Tile::new(&flushed, width, width), statistics);
            } else {
                factor.emission().accumulate(&block, posteriors, statistics);
            }
        }
    }
}

/// The posteriors with 0 for those that are no evidence. The E-step's floor leaves every state a trace of every value,
/// and the square of a huge value would make that trace a state's whole variance.
fn flushed(posteriors: Tile) -> Vec<Lanes> {
    let flush = |lanes: &Lanes| Lanes(lanes.0.map(|weight| if weight < NEGLIGIBLE { 0.0 } else { weight }));
    posteriors.rows().flat_map(|row| row[..posteriors.width()].iter().map(flush)).collect()
}

/// The expected counts and sums of a corpus under one model. [`Statistics`](crate::Statistics) add what it takes
/// to send them elsewhere.
#[derive(Clone, Debug)]
pub struct Expectations {
    log_likelihood: f64,
    totals: Vec<f64>,
    sections: Sections,
}

impl Expectations {
    /// Runs the E-step. Fails if a sequence is impossible under the model.
    pub fn new(model: &Model, packed: &Packed) -> Result<Self> {
        Self::unless(model, packed, &|| false)
    }

    /// The same, which also fails soon after it `is_cancelled`.
    pub(crate) fn unless(model: &Model, packed: &Packed, is_cancelled: &(dyn Fn() -> bool + Sync)) -> Result<Self> {
        let sections = Sections::of(model);
        let sweep = packed.smooth(model, &Counter { model, sections: &sections, is_cancelled })?;
        Ok(Self { log_likelihood: sweep.log_likelihood, totals: sweep.totals, sections })
    }

    /// The starts, the transitions and each factor's statistics.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &[f64]> {
        self.sections.0.iter().map(|section| &self.totals[section.clone()])
    }

    /// The inverse of [`parts`](Self::parts), if they could be those of a model.
    pub(crate) fn from_parts(log_likelihood: f64, parts: &[Vec<f64>]) -> Option<Self> {
        let [starts, transitions, _, ..] = parts else { return None };
        if starts.is_empty() || starts.len().checked_pow(2) != Some(transitions.len()) {
            return None;
        }
        let sections = Sections::sized(parts.iter().map(Vec::len));
        let mut totals = vec![0.0; sections.size()];
        parts.iter().enumerate().for_each(|(section, part)| totals[sections.get(section)].copy_from_slice(part));
        Some(Self { log_likelihood, totals, sections })
    }

    /// Whether they have the sizes of this model's.
    pub(crate) fn suit(&self, model: &Model) -> bool {
        self.sections == Sections::of(model)
    }

    /// Whether another corpus's can be added to them.
    pub(crate) fn are_like(&self, other: &Self) -> bool {
        self.sections == other.sections
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.log_likelihood += other.log_likelihood;
        self.totals.iter_mut().zip(&other.totals).for_each(|(total, more)| *total += more);
    }

    /// ln P(corpus), or ln P(corpus, labels) if it was packed with labels.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The expected number of sequences that start in each state.
    pub fn starts(&self) -> &[f64] {
        &self.totals[self.sections.get(Sections::STARTS)]
    }

    /// The expected number of transitions from `i` to `j`, at `i * states + j`.
    pub fn transitions(&self) -> &[f64] {
        &self.totals[self.sections.get(Sections::TRANSITIONS)]
    }

    /// One factor's statistics, in its family's own layout.
    pub fn emission(&self, factor: usize) -> &[f64] {
        &self.totals[self.sections.get(Sections::FACTORS + factor)]
    }

    /// The expected number of observations in each state: those that start there or arrive there.
    pub fn occupancy(&self) -> Vec<f64> {
        let mut occupancy = self.starts().to_vec();
        for row in self.transitions().chunks_exact(occupancy.len()) {
            occupancy.iter_mut().zip(row).for_each(|(total, arrivals)| *total += arrivals);
        }
        occupancy
    }

    /// The expected number of transitions out of each state, into itself or another.
    pub fn departures(&self) -> Vec<f64> {
        self.transitions().chunks_exact(self.starts().len()).map(|row| row.iter().sum()).collect()
    }
}
