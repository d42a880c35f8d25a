//! Observations as points to cluster.
//!
//! Numbers are standardised. A symbol is placed by the company it keeps: the average of random vectors given to the
//! symbols just before and just after it, which brings together symbols that play the same role. Averaging over
//! blocks of steps instead finds regimes that single observations are too weak to show.

use hmm_core::{Corpus, Random, Result, Symbols, Values};
use rand::RngExt;
use rand::seq::index;

use super::kmeans::Points;
use crate::spread::median;
use crate::watch::Watch;

/// What all starts share: the numeric columns in standard units.
pub(super) struct Space {
    /// Missing values sit at the centre, 0.
    numbers: Vec<Vec<f32>>,
    /// The dimension of a symbol's random vector.
    projections: usize,
}

impl Space {
    pub fn new(corpus: &Corpus, scales: &[f64], states: usize) -> Self {
        let standardise = |(column, &scale): (&hmm_core::Column, &f64)| {
            let Values::Numbers(numbers) = column.values() else { return None };
            let mut present: Vec<_> = numbers.values().iter().filter(|x| !x.is_nan()).collect();
            let centre = median(&mut present).unwrap_or(0.0);
            // The clamp keeps squares finite in single precision.
            let standard = |x: f64| if x.is_nan() { 0.0 } else { ((x - centre) / scale).clamp(-1e6, 1e6) as f32 };
            Some(numbers.values().iter().map(standard).collect())
        };
        Self {
            numbers: corpus.columns().iter().zip(scales).filter_map(standardise).collect(),
            projections: (2 * states).clamp(4, 16),
        }
    }
}

/// Things to cluster: rows, blocks of rows, or the symbols of a lone symbol column.
pub(super) struct Items {
    points: Points,
    /// The item of each row.
    of_row: Vec<u32>,
    /// Rows in a block.
    pub block: usize,
}

impl Items {
    /// The items for start number `index`. Every third start averages over blocks of a random length.
    pub fn new(space: &Space, corpus: &Corpus, index: usize, states: usize, random: &mut Random) -> Self {
        let rows = corpus.observations();
        let longest_block = (rows / corpus.sequences() / 2).min(rows / (4 * states)).clamp(1, 512);
        let block = if index % 3 == 1 {
            (longest_block as f64).powf(random.random_range(0.3..1.0)).round() as usize
        } else {
            1
        };
        let symbols = corpus.columns().iter().filter_map(|column| match column.values() {
            Values::Symbols(symbols) => Some(symbols),
            Values::Numbers(_) => None,
        });
        // Blocks compare which symbols occur, and the last start of three groups symbols at random.
        let by_context = block == 1 && index.is_multiple_of(3);
        let mut placed: Vec<_> =
            symbols.map(|symbols| (symbols, place(symbols, corpus, space.projections, by_context, random))).collect();
        if let (1, 1, Some((symbols, _))) = (block, corpus.columns().len(), placed.first()) {
            let of_row = symbols.codes().iter().collect();
            return Self { points: placed.remove(0).1, of_row, block };
        }

        // A block also has a spread, which tells calm regimes from wild ones.
        let per_number = if block > 1 { 2 } else { 1 };
        let dimension =
            per_number * space.numbers.len() + placed.iter().map(|(_, points)| points.dimension).sum::<usize>();
        let (mut coordinates, mut of_row) = (Vec::with_capacity(rows / block * dimension), Vec::with_capacity(rows));
        for sequence in corpus.spans() {
            for rows in sequence.clone().step_by(block).map(|first| first..sequence.end.min(first + block)) {
                let share = 1.0 / rows.len() as f32;
                of_row.resize(rows.end, (coordinates.len() / dimension) as u32);
                for values in space.numbers.iter().map(|column| &column[rows.clone()]) {
                    let mean = values.iter().sum::<f32>() * share;
                    coordinates
                        .extend(&[mean, values.iter().map(|x| (x - mean).abs()).sum::<f32>() * share][..per_number]);
                }
                for (symbols, points) in &placed {
                    let first = coordinates.len();
                    coordinates.resize(first + points.dimension, 0.0);
                    for point in rows.clone().map(|row| points.get(symbols.codes().get(row) as usize)) {
                        coordinates[first..].iter_mut().zip(point).for_each(|(sum, x)| *sum += x * share);
                    }
                }
            }
        }
        Self { points: Points { coordinates, dimension }, of_row, block }
    }

    /// Each row's cluster plus 1. Early starts cluster with care; later ones less, so that they differ more.
    pub fn divide(&self, states: usize, index: usize, random: &mut Random, watch: &Watch) -> Result<Vec<u32>> {
        let count = (self.of_row.len() / self.block).clamp(1, (64 * states).max(512));
        let rows = index::sample(random, self.of_row.len(), count);
        let coordinates = rows.iter().flat_map(|row| self.points.get(self.of_row[row] as usize)).copied().collect();
        let chosen = Points { coordinates, dimension: self.points.dimension };
        let (trials, rounds) = if index < 6 { (2 + states.ilog2() as usize, 4) } else { (1, index % 2) };
        let centres = chosen.centres(states, trials, rounds, random, watch)?;
        let clusters = centres.nearest_to_each(&self.points, watch)?;
        Ok(self.of_row.iter().map(|&item| clusters[item as usize] as u32 + 1).collect())
    }
}

/// A point of length about 1 for each code: its own random vector, or the direction in which its neighbours' vectors
/// differ from those of all symbols.
fn place(symbols: &Symbols, corpus: &Corpus, projections: usize, by_context: bool, random: &mut Random) -> Points {
    let (codes, size) = (symbols.codes(), symbols.alphabet().len() + 1);
    let unit = (projections as f32).sqrt().recip();
    let own = Points {
        coordinates: (0..size * projections).map(|_| unit * random.random_range(-1.7..1.7)).collect(),
        dimension: projections,
    };
    if !by_context {
        return own;
    }
    let counts = symbols.counts();
    let mut average = vec![0.0; projections];
    for (point, &count) in own.iter().zip(&counts) {
        average.iter_mut().zip(point).for_each(|(sum, x)| *sum += x * count as f32 / codes.len() as f32);
    }
    let mut contexts = vec![0.0_f32; size * 2 * projections];
    for rows in corpus.spans() {
        for (before, after) in
            (rows.start + 1..rows.end).map(|row| (codes.get(row - 1) as usize, codes.get(row) as usize))
        {
            for (slot, neighbour) in [(2 * before, after), (2 * after + 1, before)] {
                let sums = contexts[slot * projections..].iter_mut().zip(own.get(neighbour)).zip(&average);
                sums.for_each(|((sum, x), average)| *sum += x - average);
            }
        }
    }
    for context in contexts.chunks_exact_mut(2 * projections) {
        let length = context.iter().map(|x| x * x).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        context.iter_mut().for_each(|x| *x /= length);
    }
    Points { coordinates: contexts, dimension: 2 * projections }
}
