//! Negative binomial, with mean μ and size r, so variance μ + μ² / r:
//! P(x) = Γ(x + r) / (Γ(r) x!) · (r / (r + μ))ʳ · (μ / (r + μ))ˣ.
//!
//! Γ(x + r) ties the data to a parameter, so it cannot leave the iteration. Small counts are therefore looked up in
//! a table, and their statistics are a histogram. Large ones use Stirling's series; for the M-step, the cubic Taylor
//! polynomial of ln Γ(x + r) in r stands in for it, being a lower bound that touches at the current r.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hmm_core::bulk::cached;
use hmm_core::emission::{Block, Emission, Family, Moments, NEGLIGIBLE, Schema, Support, Update};
use hmm_core::vector::*;
use hmm_core::{Domain, Facts, Parameter, Random, Result, Shape};
use rand_distr::Distribution;
use statrs::function::beta::beta_reg;

use crate::columnwise::Columns;
use crate::gaussian::Normal;
use crate::special::{ascend, gamma_tail, ln_less_digamma, ln_mass_at_mean, ln_ratio};
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate, poisson};

/// Independent overdispersed counts. The parameters are `means` and `sizes`, by state and column.
#[derive(Clone, Copy, Debug)]
pub struct NegativeBinomial;

const MEAN: usize = 0;
const SIZE: usize = 1;

/// Table lengths, of which the shortest that will do is built. Counts from the last one up are large.
const LENGTHS: [usize; 4] = [8, 32, 128, 512];
const SMALL: usize = LENGTHS[3];
/// Past the largest size, the distribution is Poisson for all purposes.
const SIZE_RANGE: (f64, f64) = (1e-6, 1e8);

impl Family for NegativeBinomial {
    fn name(&self) -> &'static str {
        Large::NAME
    }

    fn about(&self) -> &'static str {
        Large::ABOUT
    }

    fn support(&self) -> Support {
        Large::SUPPORT
    }

    fn suggestions(&self, columns: &[Facts]) -> Vec<&'static str> {
        if columns.iter().any(|column| column.max > 1.0) { vec![""] } else { Vec::new() }
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        Columnwise::<Large>::FAMILY.shapes(states, schema)
    }

    fn guess(&self, schema: &Schema, columns: &[Moments], random: &mut Random) -> Vec<Vec<f64>> {
        Columnwise::<Large>::FAMILY.guess(schema, columns, random)
    }

    fn features(&self) -> usize {
        Large::FEATURES
    }

    fn prepare(&self, level: Level, numbers: &mut [Lanes]) {
        Columnwise::<Large>::FAMILY.prepare(level, numbers);
    }

    fn constant(&self, columns: &[&[f64]], facts: Facts, rows: Range<usize>) -> f64 {
        if facts.max < SMALL as f64 { 0.0 } else { Columnwise::<Large>::FAMILY.constant(columns, facts, rows) }
    }

    fn emission(&self, _: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        Ok(Box::new(Counts { large: Columns::new(parameters), tables: Default::default() }))
    }
}

#[derive(Debug)]
struct Counts {
    large: Columns<Large>,
    /// For each length, a table for each column. Code x + 1 is the count x, and code 0 a large or missing one.
    tables: [OnceLock<Vec<Table>>; LENGTHS.len()],
}

impl Counts {
    fn table(&self, column: usize, length: usize) -> Table {
        let logs = |state: usize| {
            let [mean, size, ..] = self.large.cell(state, column);
            let next = |log: &mut f64, x: usize| {
                let ratio = (size + x as f64) / (size + mean) * mean / (x + 1) as f64;
                Some(std::mem::replace(log, *log + ratio.ln()))
            };
            std::iter::once(0.0).chain((0..length).scan(-size * (mean / size).ln_1p(), next)).collect::<Vec<_>>()
        };
        let logs: Vec<_> = (0..self.large.states).map(logs).collect();
        Table::new(length + 1, logs.len(), |code, state| logs[state][code])
    }

    fn histogram_size(&self) -> usize {
        (SMALL + 1) * Table::stride(self.large.states)
    }
}

/// One column's codes, which [`Large::prepare`] left in its second feature.
fn codes(block: &Block, column: usize, codes: &mut Vec<[u32; WIDTH]>) {
    codes.clear();
    codes.extend(block.numbers.rows().map(|row| row[2 * column + 1].0.map(|code| code.to_bits() as u32)));
}

/// The block as [`Large`] sees it, in which small counts are gaps, if it has any large ones.
fn large_part<'a>(block: &Block<'a>) -> Option<Block<'a>> {
    (block.facts.max >= SMALL as f64).then_some(Block { facts: Facts { gaps: true, ..block.facts }, ..*block })
}

impl Emission for Counts {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        let class = LENGTHS.iter().position(|&length| block.facts.max < length as f64).unwrap_or(LENGTHS.len() - 1);
        let tables = cached(&self.tables[class], || {
            (0..self.large.columns).map(|column| self.table(column, LENGTHS[class])).collect()
        });
        let (started, mut scratch) =
            (large_part(block).map(|large| self.large.log_densities(&large, out)).is_some(), Vec::new());
        for (column, table) in tables.iter().enumerate() {
            codes(block, column, &mut scratch);
            if started || column > 0 {
                table.add(block.level, &scratch, out)
            } else {
                table.gather(block.level, &scratch, out)
            }
        }
    }

    /// A histogram for each column, and then the sums of the large counts.
    fn statistics(&self) -> usize {
        self.large.columns * self.histogram_size() + self.large.statistics()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        let ((histograms, sums), mut scratch) =
            (statistics.split_at_mut(self.large.columns * self.histogram_size()), Vec::new());
        for (column, histogram) in histograms.chunks_exact_mut(self.histogram_size()).enumerate() {
            codes(block, column, &mut scratch);
            scatter(block.level, &scratch, posteriors, histogram);
        }
        if let Some(large) = large_part(block) {
            self.large.accumulate(&large, posteriors, sums);
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        let (histograms, sums) = statistics.split_at(self.large.columns * self.histogram_size());
        let stride = Table::stride(self.large.states);
        for (column, histogram) in histograms.chunks_exact(self.histogram_size()).enumerate() {
            let used = histogram.iter().rposition(|&weight| weight != 0.0).map_or(0, |last| last / stride);
            for state in 0..self.large.states {
                let small: Vec<_> = (1..=used).map(|code| histogram[code * stride + state]).collect();
                let large = &sums[(state * self.large.columns + column) * Columns::<Large>::CELL..];
                estimate(small, large[0], &large[1..], &mut Cell { update, state, column });
            }
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        self.large.sample(state, random, out);
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        self.large.mean(state, column)
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        self.large.cumulative(state, column, x)
    }
}

/// The M-step for one state and column, from the weight of each small count and the weight and sums of large ones.
fn estimate(mut small: Vec<f64>, large_count: f64, large: &[f64], cell: &mut Cell) {
    // Now entry k is the weight of the small counts from k up, and Σ ψ(x + r) − ψ(r) = Σₖ entry(k + 1) / (r + k).
    (1..small.len()).rev().for_each(|x| small[x - 1] += small[x]);
    let (count, above) = (small.first().unwrap_or(&0.0) + large_count, small.get(1..).unwrap_or_default());
    if count <= NEGLIGIBLE {
        return;
    }
    let total = above.iter().sum::<f64>() + large[0];
    let old = cell.get(SIZE);
    let prior = cell.prior(MEAN);
    let is_smoothed = prior != (0.0, 0.0);
    let mean = cell.set(MEAN, if is_smoothed { smoothed_mean(total, count, old, prior) } else { total / count });
    let slope = |size: f64| {
        let of_small: f64 = above.iter().enumerate().map(|(k, weight)| weight / (size + k as f64)).sum();
        let taylor = large[1] + (size - old) * (large[2] + (size - old) * large[3] / 2.0);
        let of_large = taylor - large_count * ((size / old).ln() - ln_less_digamma(size));
        of_small + of_large - count * (mean / size).ln_1p() + (count * mean - total) / (size + mean)
    };
    // On zeros alone the size would shrink until it had undone the smoothing.
    if mean > 0.0 && (total > NEGLIGIBLE || !is_smoothed) {
        cell.set(SIZE, ascend(old, SIZE_RANGE.0, SIZE_RANGE.1, slope));
    }
}

/// The maximum of Q + s ln μ − c μ, which is the positive root of c μ² + ((n + c) r − s) μ − (Σ x + s) r.
fn smoothed_mean(total: f64, count: f64, size: f64, (prior_sum, prior_count): (f64, f64)) -> f64 {
    let linear = (count + prior_count) * size - prior_sum;
    let constant = (total + prior_sum) * size;
    2.0 * constant / (linear + (linear * linear + 4.0 * prior_count * constant).sqrt())
}

/// The formulas for large counts, with z = x + r.
#[derive(Debug)]
struct Large;

impl Univariate for Large {
    const NAME: &'static str = "negative-binomial";
    const ABOUT: &'static str = "Counts whose variance exceeds their mean";
    const SUPPORT: Support = Support::Counts;
    const PARAMETERS: &'static [(&'static str, Domain)] =
        &[("means", Domain::NonNegative), ("sizes", Domain::Positive)];
    const FEATURES: usize = 2;
    /// Σ γ x, Σ γ (ψ(z) − ln r), Σ γ ψ′(z) and Σ γ ψ″(z).
    const STATISTICS: usize = 4;

    fn guess(Moments { mean, deviation }: Moments) -> Vec<f64> {
        let mean = mean.max(0.01);
        vec![mean, (mean * mean / (deviation * deviation - mean).max(0.1 * mean)).clamp(0.1, 1e6)]
    }

    /// A small count moves into the low bits of the second feature, plus 1, and leaves a gap in the first.
    #[inline(always)]
    fn prepare<S: Simd>(features: &mut Terms<S>) {
        const TWO_TO_52: f64 = (1_u64 << 52) as f64;
        let (x, small) = (features[0], features[0].simd_lt(SMALL as f64));
        features[0] = small.select(splat(x.simd, f64::NAN), x);
        features[1] = small.select(x + 1.0, splat(x.simd, 0.0)) + TWO_TO_52;
    }

    fn constant(x: f64, _: bool) -> f64 {
        if x < SMALL as f64 { 0.0 } else { ln_mass_at_mean(x) }
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        let (mean, size) = (parameters[MEAN], parameters[SIZE]);
        let constant = ln_mass_at_mean(size) + size.ln() + 0.5 * (std::f64::consts::TAU / (size + mean)).ln();
        Coefficients::new(
            if mean > 0.0 { constant } else { f64::NEG_INFINITY },
            [mean, size, (size + mean).recip(), size.recip()],
        )
    }

    /// x ln(μz / x(r + μ)) + (r − ½) ln(z / (r + μ)) + Stirling's correction for z.
    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        let (x, [mean, size, per_both, ..]) = (features[0], *terms);
        let (inverse, per_x) = ((x + size).recip(), x.recip());
        let (ratio, excess) = ((x + size) * per_both, (x - mean) * per_both);
        let correction = inverse * (inverse * inverse).mul_add(-1.0 / 360.0, 1.0 / 12.0);
        let of_count = ln_ratio(ratio * mean * per_x, excess * -size * per_x);
        x.mul_add(of_count, ln_ratio(ratio, excess).mul_add(size - 0.5, sum + correction))
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        let (x, [_, size, _, per_size, ..]) = (features[0], *terms);
        let inverse = (x + size).max(1.0).recip();
        let square = inverse * inverse;
        let digamma = ln_ratio(x.mul_add(per_size, 1.0), x * per_size)
            - inverse.mul_add(0.5, square * square.mul_add(-1.0 / 120.0, 1.0 / 12.0));
        sums[0] = weight.mul_add(x, sums[0]);
        sums[1] = weight.mul_add(digamma, sums[1]);
        sums[2] = weight.mul_add(square.mul_add(inverse.mul_add(1.0 / 6.0, 0.5), inverse), sums[2]);
        sums[3] = weight.mul_add(-square * square.mul_add(0.5, inverse + 1.0), sums[3]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        estimate(Vec::new(), count, sums, cell);
    }

    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        let rates = rand_distr::Gamma::new(parameters[SIZE], parameters[MEAN] / parameters[SIZE]);
        poisson::draw(rates.map_or(0.0, |rates| rates.sample(random)), random)
    }

    fn mean(parameters: &[f64]) -> f64 {
        parameters[MEAN]
    }

    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        let (mean, size) = (parameters[MEAN], parameters[SIZE]);
        let next = x.floor().min(1e300) + 1.0;
        // The library's continued fraction stops before it converges when both arguments are large.
        match x {
            ..0.0 => 0.0,
            _ if mean == 0.0 => 1.0,
            _ if size.min(next) >= 1e4 => {
                // Paulson's normal approximation, which is then good to 1e-6.
                let (root, of_size, of_count) = ((next / mean).cbrt(), (9.0 * size).recip(), (9.0 * next).recip());
                Normal::cumulative(&[1.0 - of_size, of_size + of_count * root * root], (1.0 - of_count) * root)
            }
            1e10.. => 1.0 - gamma_tail(size, next * size / mean),
            _ => beta_reg(size, next, size / (size + mean)),
        }
    }
}
