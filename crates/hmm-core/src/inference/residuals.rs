//! One-step-ahead normal pseudo-residuals, and the statistics that check them.
//!
//! The residual of xₜ is Φ⁻¹(u), where u = Σₛ P(state s at t | the past) · P(X ≤ xₜ | s). Where xₜ has a mass of
//! its own, u is drawn uniformly between P(X < xₜ) and P(X ≤ xₜ). Under the true model a column's residuals are
//! independent N(0, 1). Those of different columns at the same step need not be independent.

use std::f64::consts::{PI, SQRT_2};

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::erf::{erfc, erfc_inv};

use crate::emission::{Factor, Support};
use crate::{Column, Corpus, Domain, Error, Model, Packed, Parameter, Random, Result, Values, markov};

/// Closer to 1 than this, u is mostly rounding. Both tails stop here, so residuals lie within ±7.94.
const SMALLEST_TAIL: f64 = 1e-15;
/// A lag with fewer pairs has no correlation worth the name.
const FEWEST_PAIRS: usize = 10;

/// One observed column, as a model sees it.
#[derive(Clone, Copy, Debug)]
pub struct Observed<'a> {
    /// The factor that describes it.
    pub factor: &'a Factor,
    /// Its position among that factor's columns.
    pub index: usize,
    /// The data.
    pub column: &'a Column,
    recode: &'a [u32],
}

impl Observed<'_> {
    /// The number at `row`, or the index of its symbol in the model's alphabet. NaN is a missing value.
    pub fn value(&self, row: usize) -> f64 {
        match self.column.values() {
            Values::Numbers(numbers) => numbers.values().get(row),
            Values::Symbols(symbols) => {
                self.recode[symbols.codes().get(row) as usize].checked_sub(1).map_or(f64::NAN, f64::from)
            }
        }
    }

    /// The values that its family describes.
    pub fn support(&self) -> Support {
        self.factor.family().support()
    }

    /// P(symbol | state), if the column holds symbols and its family has these as a parameter.
    pub fn symbol_probabilities(&self) -> Option<&Parameter> {
        let axes = [self.factor.states(), self.factor.schema().symbols.len()];
        let fits =
            |parameter: &&Parameter| parameter.shape.domain == Domain::Distribution && parameter.shape.axes == axes;
        self.factor.parameters().iter().find(fits)
    }

    /// A function from a state and a value to P(X < value) and P(X ≤ value). Symbols are in the alphabet's order.
    fn bounds(&self) -> impl Fn(usize, f64) -> [f64; 2] + Sync {
        let (support, size) = (self.support(), self.factor.schema().symbols.len());
        let mut sums = self.symbol_probabilities().map_or(Vec::new(), |parameter| parameter.values.clone());
        for row in sums.chunks_mut(size.max(1)) {
            (1..size).for_each(|symbol| row[symbol] += row[symbol - 1]);
        }
        move |state, x| {
            let up_to = |x: f64| match support {
                Support::Symbols => sums.get(state * size + x as usize).copied().unwrap_or(f64::NAN),
                _ => self.factor.emission().cumulative(state, self.index, x),
            };
            match support {
                _ if x == 0.0 && (support.is_discrete() || support == Support::NonNegative) => [0.0, up_to(x)],
                _ if x == 0.0 && self.factor.family().has_zero_mass() => [up_to(-f64::MIN_POSITIVE), up_to(x)],
                _ if support.is_discrete() => [up_to(x - 1.0), up_to(x)],
                _ => [up_to(x); 2],
            }
        }
    }
}

impl Packed {
    /// The model's columns, in its order.
    pub fn observed<'a>(&'a self, model: &'a Model) -> Vec<Observed<'a>> {
        let of_factor = |(number, factor): (usize, &'a Factor)| {
            (0..factor.schema().columns.len()).map(move |index| (number, factor, index))
        };
        let places = model.factors().iter().enumerate().flat_map(of_factor);
        let observed =
            |((number, factor, index), column)| Observed { factor, index, column, recode: self.recode(number) };
        places.zip(self.columns()).map(observed).collect()
    }

    /// For each of the model's first `columns` columns, the pseudo-residual at each of `rows`, given all that comes
    /// before it in its sequence. It is NaN for a missing value, an angle of ±π, or a family with no distribution
    /// function.
    ///
    /// The random draws depend only on `seed`, the column and the row. Fails if a sequence is impossible.
    pub fn residuals(&self, model: &Model, columns: usize, rows: &[usize], seed: u64) -> Result<Vec<Vec<f64>>> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.corpus().observations()) {
            return Err(Error::Settings(format!("the corpus has no row {row}")));
        }
        let filtered = self.filter(model)?;
        let predict = |&row: &usize| match self.corpus().place(row).step {
            0 => model.start().to_vec(),
            _ => markov::step(model.transitions(), filtered.at(row - 1)),
        };
        let predictions: Vec<_> = rows.par_iter().map(predict).collect();
        let mut keys = Random::seed_from_u64(seed);
        let of_column = |observed: &Observed| {
            let (bounds, key) = (observed.bounds(), keys.random::<u64>());
            let residual = |(&row, prediction): (&usize, &Vec<f64>)| {
                let x = observed.value(row);
                // An angle of exactly ±π is both the least and the greatest value, so it has no rank.
                if x.is_nan() || observed.support() == Support::Angles && (x.abs() - PI).abs() < 1e-6 {
                    return f64::NAN;
                }
                let draw: f64 = Random::seed_from_u64(key.wrapping_add(row as u64)).random();
                let share = |(state, weight): (usize, &f64)| {
                    let [below, up_to] = bounds(state, x);
                    weight * (below + draw * (up_to - below))
                };
                normal_quantile(prediction.iter().enumerate().filter(|entry| *entry.1 > 0.0).map(share).sum())
            };
            rows.par_iter().zip(&predictions).map(residual).collect()
        };
        Ok(self.observed(model).iter().take(columns).map(of_column).collect())
    }
}

/// Φ⁻¹(probability).
pub fn normal_quantile(probability: f64) -> f64 {
    if probability.is_nan() {
        return probability;
    }
    -SQRT_2 * erfc_inv(2.0 * probability.clamp(SMALLEST_TAIL, 1.0 - SMALLEST_TAIL))
}

/// The correlation between residuals some steps apart in the same sequence.
#[derive(Clone, Copy, Debug)]
pub struct Autocorrelation {
    /// The distance in steps.
    pub lag: usize,
    /// The correlation. Under independence its standard error is 1 / √pairs.
    pub correlation: f64,
    /// How many pairs it rests on.
    pub pairs: usize,
}

/// How far one column's residuals are from independent N(0, 1).
#[derive(Clone, Debug)]
pub struct Diagnostics {
    /// The residuals that exist, in rising order.
    pub sorted: Vec<f64>,
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub deviation: f64,
    /// Their skewness.
    pub skewness: f64,
    /// Their kurtosis, less the normal's 3.
    pub excess_kurtosis: f64,
    /// Kolmogorov's distance: the largest gap between their distribution function and Φ.
    pub distance: f64,
    /// One for each lag that has enough pairs.
    pub autocorrelations: Vec<Autocorrelation>,
}

impl Diagnostics {
    /// Summarises the `residuals` at the rising `rows` of `corpus`, at lags from 1 to `lags`.
    pub fn new(corpus: &Corpus, rows: &[usize], residuals: &[f64], lags: usize) -> Self {
        let mut sorted: Vec<_> = residuals.iter().copied().filter(|z| !z.is_nan()).collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let count = sorted.len() as f64;
        let mean = sorted.iter().sum::<f64>() / count;
        let moment = |power: i32| sorted.iter().map(|z| (z - mean).powi(power)).sum::<f64>() / count;
        let deviation = moment(2).sqrt();
        let gap =
            |(rank, z): (usize, &f64)| ((rank as f64 + 0.5) / count - 0.5 * erfc(-z / SQRT_2)).abs() + 0.5 / count;
        let steps: Vec<_> = rows.iter().map(|&row| corpus.place(row).step).collect();
        let at_lag = |lag: usize| {
            let (mut pairs, mut product, mut squares) = (0, 0.0, [0.0; 2]);
            for later in
                (lag..rows.len()).filter(|&later| steps[later] >= lag && rows[later] - rows[later - lag] == lag)
            {
                let (a, b) = (residuals[later - lag] - mean, residuals[later] - mean);
                if !(a * b).is_nan() {
                    (pairs, product, squares) = (pairs + 1, product + a * b, [squares[0] + a * a, squares[1] + b * b]);
                }
            }
            let correlation = product / (squares[0] * squares[1]).sqrt();
            (pairs >= FEWEST_PAIRS && correlation.is_finite()).then_some(Autocorrelation { lag, correlation, pairs })
        };
        Self {
            mean,
            deviation,
            skewness: moment(3) / deviation.powi(3),
            excess_kurtosis: moment(4) / deviation.powi(4) - 3.0,
            distance: sorted.iter().enumerate().map(gap).fold(0.0, f64::max),
            autocorrelations: (1..=lags).filter_map(at_lag).collect(),
            sorted,
        }
    }

    /// The chance of autocorrelations at least this large under independence, where Σ pairs · correlation² is χ²
    /// with a degree of freedom for each lag.
    pub fn independence(&self) -> Option<f64> {
        let sum = self.autocorrelations.iter().map(|lag| lag.pairs as f64 * lag.correlation.powi(2)).sum();
        Some(ChiSquared::new(self.autocorrelations.len() as f64).ok()?.sf(sum))
    }
}
