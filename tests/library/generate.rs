//! Random models and corpora, many of them hard: zeros, tiny probabilities, far-apart states, slow forgetting.

use hmm_core::emission::{Factor, Schema};
use hmm_core::{Codes, Column, Corpus, Domain, Model, Random, Shape, Symbols, Values};
use nalgebra::DMatrix;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub const SPECS: [&str; 6] =
    ["categorical", "poisson", "gaussian", "gaussian:spherical", "gaussian:full", "gaussian:tied"];

#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Enumerable,
    Ordinary,
}

pub struct Case {
    pub model: Model,
    pub corpus: Corpus,
    pub random: Random,
}

fn normalised(mut rows: Vec<f64>, length: usize) -> Vec<f64> {
    for row in rows.chunks_mut(length) {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|entry| *entry /= sum);
    }
    rows
}

/// `spread` sets how far apart the states are.
fn values(shape: &Shape, spread: f64, random: &mut Random) -> Vec<f64> {
    let (row, mut uniform) = (shape.row_length(), || random.random::<f64>());
    let mut draw = |entry: &dyn Fn(f64) -> f64| (0..shape.size()).map(|_| entry(uniform())).collect::<Vec<_>>();
    let values = match shape.domain {
        Domain::Real | Domain::Angle => draw(&|u| spread * (2.0 * u - 1.0)),
        Domain::Positive => draw(&|u| 0.5 + u),
        Domain::NonNegative => draw(&|u| 0.1 + 5.0 * spread * u),
        Domain::Probability => draw(&|u| 0.05 + 0.9 * u),
        Domain::Distribution => normalised(draw(&|u| (0.01 + u).powf(spread)), row),
        Domain::Covariance => {
            let square = |root: &[f64]| {
                let root = DMatrix::from_row_slice(row, row, root);
                (&root * root.transpose() + DMatrix::identity(row, row) * 0.3).as_slice().to_vec()
            };
            draw(&|u| u - 0.5).chunks(row * row).flat_map(square).collect()
        }
    };
    (0..values.len()).map(|index| values[shape.leader(index)]).collect()
}

pub fn factor(spec: &str, name: &str, states: usize, width: usize, spread: f64, random: &mut Random) -> Factor {
    let family = hmm_emissions::families().find(spec).unwrap();
    let schema = match spec {
        "categorical" => {
            Schema { columns: vec![name.into()], ..Schema::symbols((0..width + 1).map(|k| format!("s{k}"))) }
        }
        _ => Schema::numbers((0..width).map(|column| format!("{name}{column}"))),
    };
    let values = family.shapes(states, &schema).iter().map(|shape| values(shape, spread, random)).collect();
    Factor::new(family, schema, states, values).unwrap()
}

/// Kind 0 is dense and 1 is sticky; the others have zeros or nearly zeros.
pub fn chain(kind: usize, states: usize, factors: Vec<Factor>, random: &mut Random) -> Model {
    let mut entry = |from: usize, to: usize| {
        let weight = 0.05 + random.random::<f64>();
        match kind {
            0 => weight + f64::from(from == to) * states as f64 * 0.5,
            _ if from == to => 1.0,
            1 => weight * 1e-4,
            2 => weight * 0.2 * f64::from(to == from + 1),
            3 => weight * f64::from(to == (from + 1) % states || random.random_range(0..states) == 0),
            4 => 10_f64.powf(-random.random_range(0.0..320.0)),
            _ => 0.0,
        }
    };
    let start = (0..states).map(|to| entry(0, to) + f64::from(kind == 5)).collect();
    let transitions = (0..states * states).map(|index| entry(index / states, index % states)).collect();
    Model::new(normalised(start, states), normalised(transitions, states), factors).unwrap()
}

/// The corpus with each cell missing with probability `share`.
pub fn with_gaps(corpus: &Corpus, share: f64, random: &mut Random) -> Corpus {
    let holed = |column: &Column| match column.values() {
        Values::Numbers(numbers) => Column::numbers(
            column.name(),
            numbers.values().iter().map(|x| if random.random_bool(share) { f64::NAN } else { x }).collect(),
        ),
        Values::Symbols(symbols) => {
            let mut codes = Codes::default();
            (0..corpus.observations())
                .for_each(|row| codes.push(symbols.codes().get(row) * u32::from(!random.random_bool(share))));
            Column::symbols(column.name(), Symbols::new(symbols.alphabet().clone(), codes))
        }
    };
    Corpus::new(corpus.columns().iter().map(holed).collect(), corpus.lengths()).unwrap()
}

impl Case {
    pub fn new(seed: u64, size: Size) -> Self {
        let mut random = Random::seed_from_u64(seed);
        let (states, lengths): (usize, Vec<usize>) = if size == Size::Enumerable {
            (random.random_range(1..=3), (0..random.random_range(1..20)).map(|_| random.random_range(1..=6)).collect())
        } else {
            let states = *[1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 16, 17, 24].choose(&mut random).unwrap();
            let (count, longest) = *[(1, 900), (3, 400), (19, 70), (40, 9)].choose(&mut random).unwrap();
            (states, (0..count).map(|_| random.random_range(1..=longest)).collect())
        };
        let spread = *[0.2, 2.0, 2.0, 15.0].choose(&mut random).unwrap();
        let group = |name: &&str| {
            factor(SPECS.choose(&mut random).unwrap(), name, states, random.random_range(1..11), spread, &mut random)
        };
        let factors: Vec<_> = ["x", "y"][..1 + usize::from(seed.is_multiple_of(5))].iter().map(group).collect();
        let model = chain(random.random_range(0..6), states, factors.clone(), &mut random);
        // Data from another chain goes where the model thinks it cannot.
        let source = if random.random_bool(0.5) { model.clone() } else { chain(0, states, factors, &mut random) };
        let mut corpus = source.sample(&lengths, seed).unwrap().corpus;
        if random.random_bool(0.3) {
            corpus = with_gaps(&corpus, 0.2, &mut random);
        }
        Self { model, corpus, random }
    }
}
