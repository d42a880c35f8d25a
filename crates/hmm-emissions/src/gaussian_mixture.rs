//! Gaussian mixtures: each state's density is Σₖ wₖ N(x; μₖ, Σₖ).
//!
//! Every component of every state is a state of one ordinary Gaussian emission, whose kernels and M-step are reused.

use std::cell::Cell;
use std::sync::Arc;

use hmm_core::emission::{Block, Collapse, Emission, Family, Moments, Schema, Support, Update};
use hmm_core::vector::*;
use hmm_core::{Domain, Error, Facts, Parameter, Random, Result, RowSampler, Shape};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Gaussian;

/// The most components in a state.
const MOST_COMPONENTS: usize = 1024;
/// Follows the Gaussian's own two parameters.
const WEIGHTS: usize = 2;

/// A mixture of Gaussians in each state. Its parameters are [`Gaussian`]'s, by state and component, and `weights`.
#[derive(Clone, Copy, Debug)]
pub struct GaussianMixture {
    /// Components in each state.
    pub components: usize,
    /// Their kind of covariance. Tied ones are shared within a state.
    pub covariance: Gaussian,
}

impl Default for GaussianMixture {
    fn default() -> Self {
        Self { components: 2, covariance: Gaussian::Diagonal }
    }
}

impl Family for GaussianMixture {
    fn name(&self) -> &'static str {
        "gaussian-mixture"
    }

    fn about(&self) -> &'static str {
        "Measurements with several modes in a state. Components and covariance: gaussian-mixture:3, gaussian-mixture:3:full"
    }

    fn support(&self) -> Support {
        Support::Reals
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        [vec![("components", self.components.to_string())], self.covariance.options()].concat()
    }

    fn spec(&self) -> String {
        format!(
            "{}:{}{}",
            self.name(),
            self.components,
            self.covariance.spec().trim_start_matches(self.covariance.name())
        )
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Family>> {
        Ok(Arc::new(match option.parse() {
            Ok(components @ 1..=MOST_COMPONENTS) => Self { components, ..*self },
            Ok(_) => {
                return Err(Error::Settings(format!(
                    "a mixture has from 1 to {MOST_COMPONENTS} components, not {option}"
                )));
            }
            Err(_) => Self { covariance: Gaussian::parse(option)?, ..*self },
        }))
    }

    fn suggestions(&self, _: &[Facts]) -> Vec<&'static str> {
        Vec::new()
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        let in_each_state = |shape: Shape| Shape {
            axes: [vec![states], shape.axes].concat(),
            tie: shape.tie.map(|axis| axis + 1),
            ..shape
        };
        let weights = Shape::new("weights", Domain::Distribution, [states, self.components]);
        self.covariance.shapes(self.components, schema).into_iter().map(in_each_state).chain([weights]).collect()
    }

    fn guess(&self, schema: &Schema, columns: &[Moments], random: &mut Random) -> Vec<Vec<f64>> {
        let narrower: Vec<_> =
            columns.iter().map(|column| Moments { deviation: 0.8 * column.deviation, ..*column }).collect();
        let spreads = self.covariance.guess(schema, &narrower, random).remove(1).repeat(self.components);
        let scattered = |column: &Moments| column.mean + column.deviation * random.sample::<f64, _>(StandardNormal);
        let means = narrower.repeat(self.components).iter().map(scattered).collect();
        vec![means, spreads, vec![1.0 / self.components as f64; self.components]]
    }

    fn emission(&self, _: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        let weights = parameters[WEIGHTS].values.clone();
        Ok(Box::new(Mixtures {
            gaussians: self.covariance.over_groups(&parameters[..WEIGHTS].into(), self.components)?,
            components: self.components,
            log_weights: weights.iter().map(|weight| weight.ln()).collect(),
            chooser: RowSampler::new(&weights, self.components),
            weights,
        }))
    }
}

#[derive(Debug)]
struct Mixtures {
    gaussians: Box<dyn Emission>,
    components: usize,
    weights: Vec<f64>,
    log_weights: Vec<f64>,
    chooser: RowSampler,
}

impl Mixtures {
    /// Gives `work` every component's log-density, a row after another.
    fn with_components(&self, block: &Block, work: impl FnOnce(&mut [Lanes])) {
        thread_local!(static SCRATCH: Cell<Vec<Lanes>> = Cell::default());
        let (width, mut scratch) = (self.weights.len(), SCRATCH.take());
        let length = block.numbers.height() * width;
        scratch.resize(scratch.len().max(length), Lanes::default());
        self.gaussians.log_densities(block, &mut TileMut::new(&mut scratch[..length], width, width));
        work(&mut scratch[..length]);
        SCRATCH.set(scratch);
    }

    fn blend(&self, state: usize, of_component: impl Fn(usize) -> f64) -> f64 {
        (state * self.components..(state + 1) * self.components)
            .map(|index| self.weights[index] * of_component(index))
            .sum()
    }
}

/// Turns one state's component log-densities into weighted densities relative to the largest.
/// Returns that one's logarithm, and their sum.
#[inline(always)]
fn weigh<S: Simd>(simd: S, components: &mut [Lanes], log_weights: &[f64]) -> (Vector<S>, Vector<S>) {
    let (mut largest, mut sum) = (splat(simd, f64::NEG_INFINITY), splat(simd, 0.0));
    for (component, &log_weight) in components.iter().zip(log_weights) {
        largest = at_least(component.load(simd) + log_weight, largest);
    }
    for (component, &log_weight) in components.iter_mut().zip(log_weights) {
        let log = component.load(simd) + log_weight - largest;
        // Anything smaller would only make subnormal numbers when multiplied by a posterior.
        let density = log.simd_gt(-300.0).select(exp(log), splat(simd, 0.0));
        component.store(density);
        sum += density;
    }
    (largest, sum.max(1.0))
}

impl Emission for Mixtures {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        self.with_components(block, |scratch| {
            dispatch!(block.level, simd => {
                for (row, out) in scratch.chunks_exact_mut(self.weights.len()).zip(out.rows()) {
                    for ((components, log_weights), out) in row.chunks_exact_mut(self.components).zip(self.log_weights.chunks_exact(self.components)).zip(out) {
                        let (largest, sum) = weigh(simd, components, log_weights);
                        out.store(largest + ln(sum));
                    }
                }
            });
        });
    }

    /// Each component's total weight, and then the Gaussians' own.
    fn statistics(&self) -> usize {
        self.weights.len() + self.gaussians.statistics()
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        let width = self.weights.len();
        let (counts, statistics) = statistics.split_at_mut(width);
        self.with_components(block, |scratch| {
            dispatch!(block.level, simd => {
                for (row, posteriors) in scratch.chunks_exact_mut(width).zip(posteriors.rows()) {
                    for ((components, log_weights), posterior) in row.chunks_exact_mut(self.components).zip(self.log_weights.chunks_exact(self.components)).zip(posteriors) {
                        let share = posterior.load(simd) / weigh(simd, components, log_weights).1;
                        for component in components {
                            component.store(component.load(simd) * share);
                        }
                    }
                }
                for (index, count) in counts.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for row in scratch.chunks_exact(width) {
                        sum += row[index].load(simd);
                    }
                    *count += sum.reduce_sum();
                }
            });
            self.gaussians.accumulate(block, Tile::new(scratch, width, width), statistics);
        });
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        let (counts, statistics) = statistics.split_at(self.weights.len());
        update.set_distributions(WEIGHTS, |state, component| counts[state * self.components + component]);
        self.gaussians.maximise(statistics, update);
        for collapse in update.collapses() {
            *collapse = Collapse {
                state: collapse.state / self.components,
                observations: Some(if collapse.is_harmless() { 0.0 } else { counts[collapse.state] }),
                ..*collapse
            };
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        let component = self.chooser.draw(state, random);
        self.gaussians.sample(state * self.components + component, random, out);
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        self.blend(state, |component| self.gaussians.mean(component, column))
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        self.blend(state, |component| self.gaussians.cumulative(component, column, x))
    }
}
