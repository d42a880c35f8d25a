//! Multinomial: P(x | n) = n! Π pₖ^xₖ / xₖ!, where n is the row's own total.
//!
//! The cells present in a partly missing row are multinomial too, given their own total, with their probabilities
//! rescaled to sum to 1. For the M-step, a missing cell is expected to hold n pₖ / Σ p of those present.

use std::ops::Range;
use std::sync::Arc;

use hmm_core::emission::{Block, Emission, Family, Moments, Schema, Support, Update};
use hmm_core::vector::*;
use hmm_core::{Domain, Facts, Parameter, Random, Result, Shape};
use rand_distr::{Binomial, Distribution};

use crate::columnwise::Columns;
use crate::poisson::{PoissonColumn, ln_factorial};

/// Counts that share out each row's total. The parameter is `probabilities`, by state and column.
#[derive(Clone, Copy, Debug)]
pub struct Multinomial;

/// The total of a sampled row. The model takes totals as given, so it has none of its own.
const SAMPLED_TOTAL: u64 = 20;

impl Family for Multinomial {
    fn name(&self) -> &'static str {
        "multinomial"
    }

    fn about(&self) -> &'static str {
        "Several count columns that share out a given total, such as word counts of documents"
    }

    fn support(&self) -> Support {
        Support::Shares
    }

    fn suggestions(&self, _: &[Facts]) -> Vec<&'static str> {
        Vec::new()
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        vec![Shape::new("probabilities", Domain::Distribution, [states, schema.columns.len()])]
    }

    fn guess(&self, _: &Schema, columns: &[Moments], _: &mut Random) -> Vec<Vec<f64>> {
        let total: f64 = columns.iter().map(|column| column.mean + 0.01).sum();
        vec![columns.iter().map(|column| (column.mean + 0.01) / total).collect()]
    }

    fn constant(&self, columns: &[&[f64]], _: Facts, rows: Range<usize>) -> f64 {
        let of_row = |row: usize| {
            let present = columns.iter().map(|column| column[row]).filter(|x| !x.is_nan());
            let (total, orderings) = present.fold((0.0, 0.0), |(total, sum), x| (total + x, sum + ln_factorial(x)));
            ln_factorial(total) - orderings
        };
        rows.map(of_row).sum()
    }

    fn emission(&self, _: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        Ok(Box::new(Shares { poisson: Columns::new(parameters), parameters: parameters.clone() }))
    }
}

#[derive(Debug)]
struct Shares {
    /// Poisson kernels with the probabilities as rates give Σ (x ln p − p) and Σ γ x.
    poisson: Columns<PoissonColumn>,
    parameters: Arc<[Parameter]>,
}

/// A row's total count, and the probability of its cells that are present.
#[inline(always)]
fn present<S: Simd>(simd: S, row: &[Lanes], probabilities: &[f64]) -> (Vector<S>, Vector<S>) {
    let (mut total, mut mass) = (splat(simd, 0.0), splat(simd, 0.0));
    for (count, &probability) in row.iter().zip(probabilities) {
        let count = count.load(simd);
        (total, mass) = (count.is_nan().select(total, total + count), count.is_nan().select(mass, mass + probability));
    }
    (total, mass.max(1e-280))
}

impl Emission for Shares {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        self.poisson.log_densities(&Block { facts: Facts { max: 0.0, ..block.facts }, ..*block }, out);
        dispatch!(block.level, simd => {
            for (row, out) in block.numbers.rows().zip(out.rows()) {
                for (out, probabilities) in out.iter_mut().zip(self.parameters[0].values.chunks_exact(self.poisson.columns)) {
                    if block.facts.gaps {
                        let (total, mass) = present(simd, row, probabilities);
                        out.store(out.load(simd) + mass - total * ln(mass));
                    } else {
                        out.store(out.load(simd) + 1.0);
                    }
                }
            }
        });
    }

    fn statistics(&self) -> usize {
        self.poisson.statistics()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        self.poisson.accumulate(block, posteriors, statistics);
        if !block.facts.gaps {
            return;
        }
        let mut missing = vec![Lanes::default(); self.poisson.columns];
        dispatch!(block.level, simd => {
            for (state, cells) in statistics.as_chunks_mut::<2>().0.chunks_exact_mut(missing.len()).enumerate() {
                let probabilities = self.parameters[0].of_state(state);
                missing.fill(Lanes::default());
                for (row, weights) in block.numbers.rows().zip(posteriors.rows()) {
                    let (total, mass) = present(simd, row, probabilities);
                    let rate = weights[state].load(simd) * total / mass;
                    for (sum, count) in missing.iter_mut().zip(row) {
                        sum.store(count.load(simd).is_nan().select(sum.load(simd) + rate, sum.load(simd)));
                    }
                }
                for ((cell, sum), probability) in cells.iter_mut().zip(&missing).zip(probabilities) {
                    cell[1] += probability * sum.load(simd).reduce_sum();
                }
            }
        });
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        update.set_distributions(0, |state, column| statistics[2 * (state * self.poisson.columns + column) + 1]);
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        draw_multinomial(self.parameters[0].of_state(state), SAMPLED_TOTAL, random, out);
    }

    /// The expected share of the total.
    fn mean(&self, state: usize, column: usize) -> f64 {
        self.parameters[0].of_state(state)[column]
    }
}

/// Shares out `total` among the entries of `out`.
pub fn draw_multinomial(probabilities: &[f64], mut total: u64, random: &mut Random, out: &mut [f64]) {
    let last = probabilities.iter().rposition(|&probability| probability > 0.0);
    let mut remaining = 1.0;
    for (index, (out, &probability)) in out.iter_mut().zip(probabilities).enumerate() {
        let share = if Some(index) == last { 1.0 } else { (probability / remaining).clamp(0.0, 1.0) };
        let count = Binomial::new(total, share).map_or(0, |binomial| binomial.sample(random));
        (*out, total, remaining) = (count as f64, total - count, remaining - probability);
    }
}
