//! A probability mass at exactly 0, beside any family of one column.
//!
//! With π the mass and f the family, P(0) = π + (1 − π) f(0) for counts, and π for a density. Any other value has
//! (1 − π) f(x). In the E-step a zero is owed to the mass with probability π / P(0), and the family gets the rest.

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;

use super::{Block, Emission, Family, Moments, NEGLIGIBLE, Schema, Support, Update};
use crate::vector::{Lanes, Level, Tile, TileMut};
use crate::{Domain, Error, Facts, Parameter, Random, Result, Shape};

/// The option that adds the mass to a family, as in `poisson:zeros`.
pub const ZEROS: &str = "zeros";
/// The name of its parameter, also in the families that have such a mass of their own.
pub const ZERO_PROBABILITIES: &str = "zero_probabilities";
const FIRST_GUESS: f64 = 0.1;

#[derive(Debug)]
struct ZeroInflated(Arc<dyn Family>);

/// The family with a mass at 0, unless it has one already.
pub fn with_zeros(family: Arc<dyn Family>) -> Result<Arc<dyn Family>> {
    match family.support() {
        _ if family.has_zero_mass() => Ok(family),
        Support::Symbols | Support::Binary | Support::Shares => {
            Err(Error::Settings(format!("the {} family cannot take a mass at zero", family.name())))
        }
        _ => Ok(Arc::new(ZeroInflated(family))),
    }
}

impl Family for ZeroInflated {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn about(&self) -> &'static str {
        self.0.about()
    }

    fn support(&self) -> Support {
        match self.0.support() {
            Support::Positive => Support::NonNegative,
            other => other,
        }
    }

    fn has_zero_mass(&self) -> bool {
        true
    }

    fn is_for_one_column(&self) -> bool {
        true
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        let mut options = self.0.options();
        options.push(("mass", ZEROS.into()));
        options
    }

    fn spec(&self) -> String {
        format!("{}:{ZEROS}", self.0.spec())
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Family>> {
        with_zeros(self.0.with_option(option)?)
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        let mut shapes = self.0.shapes(states, schema);
        shapes.push(Shape::new(ZERO_PROBABILITIES, Domain::Probability, [states, 1]));
        shapes
    }

    fn guess(&self, schema: &Schema, columns: &[Moments], random: &mut Random) -> Vec<Vec<f64>> {
        let mut moments = columns[0];
        if self.0.support() == Support::Positive {
            // A state of zeros alone has the mean 0.
            moments.mean = moments.mean.max(FIRST_GUESS * moments.deviation);
        }
        let mut parameters = self.0.guess(schema, &[moments], random);
        parameters.push(vec![FIRST_GUESS]);
        parameters
    }

    /// The family's own, and then a copy of the value, since the family may recode the first.
    fn features(&self) -> usize {
        self.0.features() + 1
    }

    fn prepare(&self, level: Level, numbers: &mut [Lanes]) {
        let copy = self.0.features();
        for features in numbers.chunks_exact_mut(copy + 1) {
            features[copy] = features[0];
            self.0.prepare(level, &mut features[..copy]);
        }
    }

    fn constant(&self, columns: &[&[f64]], facts: Facts, rows: Range<usize>) -> f64 {
        let nonzero: Vec<f64> = columns[0][rows].iter().copied().filter(|&x| x != 0.0).collect();
        self.0.constant(&[&nonzero], facts, 0..nonzero.len())
    }

    fn emission(&self, schema: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        let mass_parameter = parameters.len() - 1;
        let family = self.0.emission(schema, &parameters[..mass_parameter].into())?;
        let support = self.0.support();
        let state = |(state, &mass): (usize, &f64)| {
            let own_zero = if support.is_discrete() { family.cumulative(state, 0, 0.0) } else { 0.0 };
            let zero = mass + (1.0 - mass) * own_zero;
            let owed = if zero > 0.0 { mass / zero } else { 1.0 };
            State { mass, log_zero: zero.ln(), log_rest: (-mass).ln_1p(), owed }
        };
        let states = parameters[mass_parameter].values.iter().enumerate().map(state).collect();
        Ok(Box::new(Inflated { family, support, states, mass_parameter, copy: self.0.features() }))
    }
}

#[derive(Debug)]
struct State {
    /// π
    mass: f64,
    /// ln P(0)
    log_zero: f64,
    /// ln (1 − π)
    log_rest: f64,
    /// P(the mass | a zero)
    owed: f64,
}

#[derive(Debug)]
struct Inflated {
    family: Box<dyn Emission>,
    support: Support,
    states: Vec<State>,
    mass_parameter: usize,
    /// The feature that holds the value as it was read.
    copy: usize,
}

impl Inflated {
    /// Has `work` use the block as the family can take it. To a family of positive numbers, zeros are missing.
    fn for_family(&self, block: &Block, work: impl FnOnce(&Block)) {
        let width = self.copy;
        if self.support != Support::Positive {
            return work(&Block { numbers: block.numbers.narrowed(width), ..*block });
        }
        let mut lanes = Vec::with_capacity(block.numbers.height() * width);
        for row in block.numbers.rows() {
            let without_zeros = |feature: &Lanes| {
                Lanes(std::array::from_fn(
                    |lane| if row[self.copy].0[lane] == 0.0 { f64::NAN } else { feature.0[lane] },
                ))
            };
            lanes.extend(row[..width].iter().map(without_zeros));
        }
        work(&Block { numbers: Tile::new(&lanes, width, width), facts: Facts { gaps: true, ..block.facts }, ..*block });
    }
}

impl Emission for Inflated {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        self.for_family(block, |block| self.family.log_densities(block, out));
        for (numbers, logs) in block.numbers.rows().zip(out.rows()) {
            for (state, logs) in self.states.iter().zip(logs) {
                for (log, &x) in logs.0.iter_mut().zip(&numbers[self.copy].0) {
                    let rest = if x.is_nan() { 0.0 } else { state.log_rest };
                    *log = if x == 0.0 { state.log_zero } else { *log + rest };
                }
            }
        }
    }

    /// For each state the weight owed to the mass and that owed to the family, and then the family's own.
    fn statistics(&self) -> usize {
        2 * self.states.len() + self.family.statistics()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        let count = self.states.len();
        let (own, of_family) = statistics.split_at_mut(2 * count);
        let mut weights = Vec::with_capacity(posteriors.height() * count);
        let mut sums = vec![[Lanes::default(); 2]; count];
        for (numbers, row) in block.numbers.rows().zip(posteriors.rows()) {
            for ((state, posterior), [to_mass, to_family]) in self.states.iter().zip(row).zip(&mut sums) {
                let mut weight = *posterior;
                for (lane, &x) in numbers[self.copy].0.iter().enumerate() {
                    let owed = if x == 0.0 { state.owed * posterior.0[lane] } else { 0.0 };
                    weight.0[lane] -= owed;
                    to_mass.0[lane] += owed;
                    to_family.0[lane] += if x.is_nan() { 0.0 } else { weight.0[lane] };
                }
                weights.push(weight);
            }
        }
        for (total, lanes) in own.iter_mut().zip(sums.as_flattened()) {
            *total += lanes.0.iter().sum::<f64>();
        }
        self.for_family(block, |block| self.family.accumulate(block, Tile::new(&weights, count, count), of_family));
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        let (own, of_family) = statistics.split_at(2 * self.states.len());
        self.family.maximise(of_family, update);
        for (state, &[to_mass, to_family]) in own.as_chunks().0.iter().enumerate() {
            if to_mass + to_family > NEGLIGIBLE {
                let (prior_sum, prior_count) = update.prior(self.mass_parameter, state);
                update.set(self.mass_parameter, state, (to_mass + prior_sum) / (to_mass + to_family + prior_count));
            }
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        if random.random_bool(self.states[state].mass) {
            out[0] = 0.0;
        } else {
            self.family.sample(state, random, out);
        }
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        let share = if self.support == Support::Angles { 1.0 } else { 1.0 - self.states[state].mass };
        share * self.family.mean(state, column)
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        let mass = self.states[state].mass;
        let rest =
            if self.support == Support::Positive && x <= 0.0 { 0.0 } else { self.family.cumulative(state, column, x) };
        (1.0 - mass) * rest + if x >= 0.0 { mass } else { 0.0 }
    }
}
