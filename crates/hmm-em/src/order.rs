//! The order of a fresh fit's states: by what tells them apart, so that fits to similar data agree on it.
//!
//! That is the mean of the first column in which means really differ. States whose means differ only by noise, as in
//! regimes of volatility, go by their spread, and failing that by a correlation.

use hmm_core::emission::{Emission, Factor, Support};
use hmm_core::{Domain, Model};

/// Means this many standard deviations apart differ whatever the spreads are.
const CLEAR_SHIFT: f64 = 1.0;
/// A smaller shift counts from here up, if it is also [`SIGNIFICANT`] and says more than the spreads do.
const LEAST_SHIFT: f64 = 0.25;
/// In standard errors.
const SIGNIFICANT: f64 = 3.0;
/// The least ratio of standard deviations that tells states apart.
const SPREAD_RATIO: f64 = 1.25;
/// The same for a difference of correlations.
const CORRELATION_GAP: f64 = 0.3;
/// The same for the total variation between distributions of symbols.
const VARIATION: f64 = 0.05;
/// Differences below this share of a column's scale are rounding.
const ROUNDING: f64 = 1e-6;
/// A normal distribution's mass below the mean less one standard deviation.
const LOWER_TAIL: f64 = 0.158_655;

/// One column in every state.
struct Profile<'a> {
    factor: &'a Factor,
    /// A symbol counts as its index.
    means: Vec<f64>,
    /// NaN where the family does not tell.
    deviations: Vec<f64>,
    scale: f64,
}

impl<'a> Profile<'a> {
    fn new(factor: &'a Factor, column: usize, scale: f64) -> Self {
        let emission = factor.emission();
        let support = factor.family().support();
        let mean = |state: usize| match support {
            Support::Symbols => (0..).zip(factor.parameters()[0].of_state(state)).map(|(k, p)| f64::from(k) * p).sum(),
            _ => emission.mean(state, column),
        };
        let means: Vec<f64> = (0..factor.states()).map(mean).collect();
        let deviation = |(state, &mean): (usize, &f64)| match support {
            Support::Symbols | Support::Shares => f64::NAN,
            Support::Binary => (mean * (1.0 - mean)).sqrt(),
            Support::Counts => mean.sqrt(),
            _ => {
                let at = |share| quantile(emission, state, column, share, scale);
                (at(1.0 - LOWER_TAIL) - at(LOWER_TAIL)) / 2.0
            }
        };
        let deviations = means.iter().enumerate().map(deviation).collect();
        Self { factor, means, deviations, scale }
    }

    fn means_differ(&self, a: usize, b: usize) -> bool {
        (self.means[a] - self.means[b]).abs() > ROUNDING * self.scale
    }

    /// Whether the means tell two states apart.
    fn separates(&self, a: usize, b: usize, occupancy: &[f64]) -> bool {
        if !self.means_differ(a, b) {
            return false;
        }
        let support = self.factor.family().support();
        if support == Support::Symbols {
            let probabilities = &self.factor.parameters()[0];
            let pairs = probabilities.of_state(a).iter().zip(probabilities.of_state(b));
            return pairs.map(|(p, q)| (p - q).abs()).sum::<f64>() / 2.0 >= VARIATION;
        }
        let [variance_a, variance_b] = [a, b].map(|state| self.deviations[state].powi(2));
        let gap = (self.means[a] - self.means[b]).abs();
        let shift = gap / variance_a.midpoint(variance_b).sqrt();
        if shift.is_nan() || shift >= CLEAR_SHIFT {
            return true;
        }
        // The divergence of two normals is about shift² / 2 + ln²(σa / σb). Under a bound, spread follows the mean.
        let stretch = if support == Support::Reals { (variance_a / variance_b).ln().abs() / 2_f64.sqrt() } else { 0.0 };
        let standard_error = (variance_a / occupancy[a] + variance_b / occupancy[b]).sqrt();
        shift >= LEAST_SHIFT.max(stretch) && gap >= SIGNIFICANT * standard_error
    }
}

/// The value that `share` of a state's observations lie below, or NaN if the family does not tell.
pub(crate) fn quantile(emission: &dyn Emission, state: usize, column: usize, share: f64, scale: f64) -> f64 {
    const WIDENING: f64 = 4.0;
    const HALVINGS: usize = 32;
    let cumulative = |x| emission.cumulative(state, column, x);
    let mean = emission.mean(state, column);
    let centre = if mean.is_finite() { mean } else { 0.0 };
    if cumulative(centre).is_nan() {
        return f64::NAN;
    }
    let mut reach = ROUNDING * scale;
    while reach.is_finite() && (cumulative(centre - reach) > share || cumulative(centre + reach) < share) {
        reach *= WIDENING;
    }
    let mut low = centre - reach;
    let mut high = centre + reach;
    for _ in 0..HALVINGS {
        let middle = low.midpoint(high);
        if cumulative(middle) < share {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// The states with the least and the greatest key.
fn extremes(states: &[usize], keys: &[f64]) -> (usize, usize) {
    let least = states.iter().min_by(|&&a, &&b| keys[a].total_cmp(&keys[b]));
    let greatest = states.iter().max_by(|&&a, &&b| keys[a].total_cmp(&keys[b]));
    (*least.unwrap_or(&0), *greatest.unwrap_or(&0))
}

fn sort(states: &mut [usize], keys: &[f64]) {
    states.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
}

/// Each state's correlation, for every pair of columns that has one.
fn correlations(model: &Model) -> impl Iterator<Item = Vec<f64>> {
    let matrices = model.parameters().filter(|parameter| parameter.shape.domain == Domain::Covariance);
    matrices.filter(|parameter| parameter.shape.axes.len() == 3).flat_map(move |parameter| {
        let size = parameter.shape.row_length();
        let pairs = (0..size).flat_map(|i| (0..i).map(move |j| (i, j)));
        pairs.map(move |(i, j)| {
            let correlation =
                |matrix: &[f64]| matrix[i * size + j] / matrix[i * size + i].sqrt() / matrix[j * size + j].sqrt();
            parameter.values.chunks_exact(size * size).map(correlation).collect()
        })
    })
}

/// Sorts states by the first spread, or else correlation, that differs among them, if one does.
fn sort_by_shape(states: &mut [usize], model: &Model, profiles: &[Profile]) {
    for profile in profiles.iter().filter(|profile| !profile.factor.family().support().is_discrete()) {
        let (narrow, wide) = extremes(states, &profile.deviations);
        if profile.deviations[wide] > SPREAD_RATIO * profile.deviations[narrow] {
            return sort(states, &profile.deviations);
        }
    }
    for correlations in correlations(model) {
        let (low, high) = extremes(states, &correlations);
        if correlations[high] - correlations[low] > CORRELATION_GAP {
            return sort(states, &correlations);
        }
    }
}

/// The order for [`Model::reordered`].
pub(crate) fn canonical(model: &Model, scales: &[Vec<f64>], occupancy: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..model.states()).collect();
    let mut profiles = Vec::new();
    for (factor, scales) in model.factors().iter().zip(scales) {
        profiles.extend(scales.iter().enumerate().map(|(column, &scale)| Profile::new(factor, column, scale)));
    }
    let separating = profiles.iter().find(|profile| {
        let (low, high) = extremes(&order, &profile.means);
        profile.separates(low, high, occupancy)
    });
    let differing = || profiles.iter().find(|profile| order.iter().any(|&state| profile.means_differ(0, state)));
    if let Some(profile) = separating.or_else(differing) {
        sort(&mut order, &profile.means);
    }
    let are_alike = |a: usize, b: usize| !profiles.iter().any(|profile| profile.separates(a, b, occupancy));
    let mut first = 0;
    while first < order.len() {
        // Neighbours of which no two differ in their means.
        let joins = |next: &usize| order[first..*next].iter().all(|&member| are_alike(member, order[*next]));
        let end = (first + 1..order.len()).find(|next| !joins(next)).unwrap_or(order.len());
        sort_by_shape(&mut order[first..end], model, &profiles);
        first = end;
    }
    order
}
