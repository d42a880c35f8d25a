//! Shapes of work, and the seeded random models that their corpora are drawn from.

use std::fmt;

use anyhow::Result;
use hmm_core::emission::{Factor, Schema};
use hmm_core::{Model, Random};
use hmm_emissions::families;
use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Gamma, LogNormal, StandardNormal};

use crate::case::Case;

/// The families that the peers have too.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Categorical,
    Gaussian,
    FullGaussian,
    Poisson,
}

impl Kind {
    pub fn spec(self) -> &'static str {
        match self {
            Self::Categorical => "categorical",
            Self::Gaussian => "gaussian",
            Self::FullGaussian => "gaussian:full",
            Self::Poisson => "poisson",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Lengths {
    /// Gamma-distributed with shape 4.
    Gamma,
    /// Log-normal with σ = 1.5: a few long sequences among many short ones.
    HeavyTailed,
    Equal,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Chain {
    /// Self-transitions near 0.7, and the rest spread over all other states.
    Dense,
    /// The same, spread over four other states.
    Sparse,
    /// Each state stays or moves on to the next, and the states are well apart.
    LeftRight,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub kind: Kind,
    pub states: usize,
    /// Symbols or columns.
    pub width: usize,
    pub sequences: usize,
    /// The mean length.
    pub length: usize,
    pub lengths: Lengths,
    pub chain: Chain,
}

pub const WORDS: Workload = Workload::new("words", Kind::Categorical, 16, 5000, [50_000, 20]);
pub const GENOME: Workload = Workload::new("genome", Kind::Categorical, 4, 4, [1, 2_000_000]);
pub const WIDE: Workload = Workload::new("wide", Kind::Categorical, 128, 256, [1000, 100]);
pub const REGIMES: Workload = Workload::new("regimes", Kind::Gaussian, 4, 1, [1000, 1000]);
pub const SPEECH: Workload = Workload::new("speech", Kind::Gaussian, 8, 13, [5000, 100]);
pub const SENSORS: Workload = Workload::new("sensors", Kind::FullGaussian, 8, 8, [2000, 250]);
pub const SPIKES: Workload = Workload::new("spikes", Kind::Poisson, 8, 16, [2000, 250]);
pub const EVENTS: Workload = Workload::new("events", Kind::Poisson, 3, 1, [20_000, 50]);
pub const WORKLOADS: [Workload; 8] = [WORDS, GENOME, WIDE, REGIMES, SPEECH, SENSORS, SPIKES, EVENTS];

impl Workload {
    pub const fn new(name: &'static str, kind: Kind, states: usize, width: usize, size: [usize; 2]) -> Self {
        let [sequences, length] = size;
        Self { name, kind, states, width, sequences, length, lengths: Lengths::Gamma, chain: Chain::Dense }
    }

    pub fn observations(&self) -> usize {
        self.sequences * self.length
    }

    /// More or fewer sequences; or, where they are few and long, longer or shorter ones.
    pub fn scaled(mut self, scale: f64) -> Self {
        let size = if self.sequences <= 16 { &mut self.length } else { &mut self.sequences };
        *size = (*size as f64 * scale).ceil() as usize;
        self
    }

    /// The same shape with about so many observations.
    pub fn sized(self, observations: usize) -> Self {
        self.scaled(observations as f64 / self.observations() as f64)
    }

    /// The multiply-adds per observation of the two recursions and the transition counts.
    pub fn chain_work(&self) -> usize {
        3 * self.states * self.states
    }

    /// The multiply-adds per observation of the emission's densities and statistics.
    pub fn emission_work(&self) -> usize {
        let per_column = match self.kind {
            Kind::Categorical => 0,
            Kind::Poisson => 2,
            Kind::Gaussian => 4,
            Kind::FullGaussian => self.width + 3,
        };
        per_column * self.width * self.states
    }

    /// A corpus from one random model, with a second as the start. A left-to-right corpus starts from its own model,
    /// since a random one would leave most states unvisited.
    pub fn draw(&self, seed: u64) -> Result<Case> {
        let random = &mut Random::seed_from_u64(seed);
        let names = |prefix: &'static str| (0..self.width).map(move |index| format!("{prefix}{index}"));
        let schema = match self.kind {
            Kind::Categorical => Schema::symbols(names("s")),
            _ => Schema::numbers(names("x")),
        };
        let source = self.model(schema.clone(), random)?;
        let model = if self.chain == Chain::LeftRight { source.clone() } else { self.model(schema, random)? };
        let corpus = source.sample(&self.draw_lengths(random)?, random.random())?.corpus;
        Ok(Case {
            name: format!("{} {}, {} states, {} wide", self.name, self.kind.spec(), self.states, self.width),
            model,
            corpus,
        })
    }

    fn draw_lengths(&self, random: &mut Random) -> Result<Vec<usize>> {
        let shares: Vec<f64> = match self.lengths {
            Lengths::Gamma => Gamma::new(4.0, 1.0)?.sample_iter(random).take(self.sequences).collect(),
            Lengths::HeavyTailed => LogNormal::new(0.0, 1.5)?.sample_iter(random).take(self.sequences).collect(),
            Lengths::Equal => vec![1.0; self.sequences],
        };
        let unit = self.observations() as f64 / shares.iter().sum::<f64>();
        Ok(shares.iter().map(|share| (share * unit).round().max(1.0) as usize).collect())
    }

    /// A random model over the given columns or symbols.
    pub fn model(&self, schema: Schema, random: &mut Random) -> Result<Model> {
        let states = self.states;
        let start = match self.chain {
            Chain::LeftRight => (0..states).map(|state| f64::from(state == 0)).collect(),
            _ => normalised((0..states).map(|_| random.random_range(0.5..1.5)).collect()),
        };
        let transitions = (0..states).flat_map(|from| self.transitions(from, random)).collect();
        let values = self.emission(schema.symbols.len().max(schema.columns.len()), random);
        let factor = Factor::new(families().find(self.kind.spec())?, schema, states, values)?;
        Ok(Model::new(start, transitions, vec![factor])?)
    }

    fn transitions(&self, from: usize, random: &mut Random) -> Vec<f64> {
        let (states, next) = (self.states, (from + 1) % self.states);
        let (stay, targets): (f64, Vec<_>) = match self.chain {
            Chain::LeftRight if next == 0 => (1.0, Vec::new()),
            Chain::LeftRight => (1.0 - states as f64 / self.length as f64, vec![next]),
            Chain::Dense => (random.random_range(0.65..0.75), (0..states).filter(|&to| to != from).collect()),
            Chain::Sparse => {
                let others = rand::seq::index::sample(random, states - 2, 3).into_iter();
                (0.7, others.map(|offset| (next + 1 + offset) % states).chain([next]).collect())
            }
        };
        let shares = normalised(targets.iter().map(|_| random.random_range(0.1..1.0)).collect());
        let mut row = vec![0.0; states];
        row[from] = stay;
        targets.into_iter().zip(shares).for_each(|(to, share)| row[to] = (1.0 - stay) * share);
        row
    }

    /// The family's parameters. States differ less in each column as columns are added, so that they keep overlapping.
    fn emission(&self, width: usize, random: &mut Random) -> Vec<Vec<f64>> {
        let apart = if self.chain == Chain::LeftRight { 6.0 } else { 2.0 } / (width as f64).sqrt();
        let mut draw = |count: usize, value: &dyn Fn(f64) -> f64| -> Vec<f64> {
            (0..count).map(|_| value(random.sample(StandardNormal))).collect()
        };
        let cells = self.states * width;
        match self.kind {
            Kind::Categorical => {
                let zipf = |row: &[f64]| normalised(row.iter().zip(1..).map(|(x, rank)| x / f64::from(rank)).collect());
                vec![draw(cells, &f64::exp).chunks(width).flat_map(zipf).collect()]
            }
            Kind::Poisson => vec![draw(cells, &|z| 4.0 * (0.4 * apart * z).exp())],
            Kind::Gaussian => vec![draw(cells, &|z| apart * z), draw(cells, &|z| (0.15 * apart * z).exp())],
            Kind::FullGaussian => {
                // I + vvᵀ is positive definite.
                let covariance = |v: &[f64]| -> Vec<f64> {
                    let entry = |i: usize, j: usize| f64::from(i == j) + v[i] * v[j];
                    (0..width * width).map(|index| entry(index / width, index % width)).collect()
                };
                let directions = draw(cells, &|z| 0.5 * apart * z);
                vec![draw(cells, &|z| apart * z), directions.chunks(width).flat_map(covariance).collect()]
            }
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { states, width, sequences, length, .. } = self;
        let letter = if self.kind == Kind::Categorical { 'M' } else { 'D' };
        write!(f, "{} N={states} {letter}={width}, {sequences} × {length}", self.kind.spec())
    }
}

fn normalised(weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}
