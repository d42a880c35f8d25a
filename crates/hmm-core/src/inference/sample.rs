//! Drawing sequences from a model.

use rand::{RngExt, SeedableRng};

use crate::emission::Support;
use crate::{Codes, Column, Corpus, Model, Random, Result, Symbols};

/// Sequences drawn from a model, with the states that produced them.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The observations.
    pub corpus: Corpus,
    /// The state at each row.
    pub states: Vec<u16>,
}

/// Draws from the rows of a matrix of probabilities by bisecting their running sums.
#[derive(Clone, Debug)]
pub struct RowSampler {
    sums: Vec<f64>,
    length: usize,
}

impl RowSampler {
    /// Takes rows of `length` probabilities, one after another.
    pub fn new(probabilities: &[f64], length: usize) -> Self {
        let mut sums = probabilities.to_vec();
        for row in sums.chunks_exact_mut(length) {
            (1..length).for_each(|index| row[index] += row[index - 1]);
        }
        Self { sums, length }
    }

    /// An index into `row`. One with probability 0 is never drawn.
    pub fn draw(&self, row: usize, random: &mut Random) -> usize {
        let sums = &self.sums[row * self.length..][..self.length];
        let target = (1.0 - random.random::<f64>()) * sums[self.length - 1];
        sums.partition_point(|&sum| sum < target).min(self.length - 1)
    }
}

/// Draws a sequence a part at a time, so that its length is not bounded by memory.
#[derive(Debug)]
pub struct Sampler<'a> {
    model: &'a Model,
    start: RowSampler,
    transitions: RowSampler,
    random: Random,
    state: Option<usize>,
}

impl<'a> Sampler<'a> {
    /// A sampler whose draws depend only on `seed`.
    pub fn new(model: &'a Model, seed: u64) -> Self {
        let rows = |probabilities| RowSampler::new(probabilities, model.states());
        let random = Random::seed_from_u64(seed);
        Self { model, start: rows(model.start()), transitions: rows(model.transitions()), random, state: None }
    }

    /// Draws stretches of the given lengths. Each starts a new sequence, except that with `resume` the first one
    /// carries on from the last stretch drawn.
    pub fn draw(&mut self, lengths: &[usize], resume: bool) -> Result<Sample> {
        let factors = self.model.factors();
        let mut values: Vec<_> = factors.iter().map(|factor| vec![Vec::new(); factor.schema().columns.len()]).collect();
        let (mut states, mut drawn) = (Vec::new(), Vec::new());
        for (stretch, &length) in lengths.iter().enumerate() {
            self.state = self.state.filter(|_| resume && stretch == 0);
            for _ in 0..length {
                let state = match self.state {
                    Some(previous) => self.transitions.draw(previous, &mut self.random),
                    None => self.start.draw(0, &mut self.random),
                };
                self.state = Some(state);
                states.push(state as u16);
                for (factor, columns) in factors.iter().zip(&mut values) {
                    drawn.resize(columns.len(), 0.0);
                    factor.emission().sample(state, &mut self.random, &mut drawn);
                    columns.iter_mut().zip(&drawn).for_each(|(column, &value)| column.push(value));
                }
            }
        }
        let mut columns = Vec::new();
        for (factor, values) in factors.iter().zip(values) {
            let schema = factor.schema();
            for (name, values) in schema.columns.iter().zip(values) {
                columns.push(if factor.family().support() == Support::Symbols {
                    let mut codes = Codes::default();
                    codes.extend(schema.symbols.len() as u32, values.iter().map(|&index| index as u32 + 1));
                    Column::symbols(name, Symbols::new(schema.symbols.clone(), codes))
                } else {
                    Column::numbers(name, values)
                });
            }
        }
        Ok(Sample { corpus: Corpus::new(columns, lengths.iter().copied())?, states })
    }
}

impl Model {
    /// Draws one sequence of each of the given lengths.
    pub fn sample(&self, lengths: &[usize], seed: u64) -> Result<Sample> {
        Sampler::new(self, seed).draw(lengths, false)
    }
}
