//! The E-step: expected sufficient statistics, as a map-reduce over batches of sequences.

use std::ops::Range;

use hmm_core::vector::WIDTH;
use hmm_core::{Collector, Error, Model, Packed, Result, Scores, Smoothed};

/// Where each part of a model's statistics lies in one flat list. Each starts on a cache line.
#[derive(Clone, Debug, PartialEq)]
struct Sections(Vec<Range<usize>>);

impl Sections {
    const STARTS: usize = 0;
    const TRANSITIONS: usize = 1;
    const FACTORS: usize = 2;

    fn of(model: &Model) -> Self {
        let emissions = model.factors().iter().map(|factor| factor.emission().statistics());
        let mut end = 0_usize;
        let place = |length: usize| {
            let start = end.next_multiple_of(WIDTH);
            end = start + length;
            start..end
        };
        Self([model.states(), model.transitions().len()].into_iter().chain(emissions).map(place).collect())
    }

    fn get(&self, section: usize) -> Range<usize> {
        self.0[section].clone()
    }
}

/// The map: adds each chunk's expected counts to its task's totals.
struct Expectation<'a> {
    model: &'a Model,
    sections: &'a Sections,
}

impl Collector for Expectation<'_> {
    fn size(&self) -> usize {
        self.sections.0.last().map_or(0, |last| last.end)
    }

    fn weighted(&self) -> bool {
        true
    }

    fn collect(&self, chunk: &mut Smoothed, totals: &mut [f64]) {
        chunk.count_starts(&mut totals[self.sections.get(Sections::STARTS)]);
        chunk.count_transitions(&mut totals[self.sections.get(Sections::TRANSITIONS)]);
        let posteriors = chunk.posteriors();
        for (index, factor) in self.model.factors().iter().enumerate() {
            let statistics = &mut totals[self.sections.get(Sections::FACTORS + index)];
            factor.emission().accumulate(&chunk.block(index), posteriors, statistics);
        }
    }
}

/// All that the M-step needs to know about a corpus under one model.
#[derive(Clone, Debug)]
pub struct Statistics {
    model: Model,
    log_likelihood: f64,
    totals: Vec<f64>,
    sections: Sections,
}

impl Statistics {
    /// Runs the E-step. Fails if a sequence is impossible under the model.
    pub fn expected(model: &Model, packed: &Packed) -> Result<Self> {
        let sections = Sections::of(model);
        let sweep = packed.smooth(model, &Expectation { model, sections: &sections })?;
        let log_likelihood = Scores::new(packed.corpus(), sweep.log_likelihoods).log_likelihood;
        Ok(Self { model: model.clone(), log_likelihood, totals: sweep.totals, sections })
    }

    /// Adds the statistics of another corpus. Fails unless they were computed under the same parameters.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check(&other.model)?;
        self.log_likelihood += other.log_likelihood;
        self.totals.iter_mut().zip(&other.totals).for_each(|(total, more)| *total += more);
        Ok(())
    }

    pub(crate) fn check(&self, model: &Model) -> Result<()> {
        if self.model.is_same(model) {
            return Ok(());
        }
        Err(Error::Settings("these statistics were computed under other parameters".into()))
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
