//! The M-step when sequences start from the chain's stationary distribution π(A).
//!
//! Q(A) = Σᵢ sᵢ ln πᵢ(A) + Σᵢⱼ nᵢⱼ ln Aᵢⱼ has no closed-form maximum. The first sum's slope in Aᵢⱼ is πᵢ hⱼ, where
//! h solves (I − A + 1π) h = s / π. So at the maximum Aᵢⱼ ∝ nᵢⱼ + Aᵢⱼ πᵢ (hⱼ − min h), which is iterated here,
//! halving any step that does not raise Q.

use hmm_core::{Parameter, markov};
use nalgebra::{DMatrix, DVector};

use crate::Expectations;
use crate::maximise::Rules;

const MOST_STEPS: usize = 100;
const MOST_HALVINGS: usize = 20;

/// The new start distribution and transition matrix.
pub(crate) fn maximise(rules: &Rules, chain: &[Parameter; 2], statistics: &Expectations) -> Vec<Parameter> {
    let (starts, counts) = (statistics.starts(), statistics.transitions());
    let states = starts.len();
    let estimator = &rules.estimator;
    let pseudocounts: Vec<_> = (0..states).map(|from| estimator.pseudocount_in(&chain[1], from)).collect();
    let weight =
        |index: usize| counts[index] + pseudocounts[index / states] + estimator.imagined(&chain[1], index, &[]).0;
    let quality = |start: &[f64], transitions: &[f64]| {
        let term = |weight: f64, probability: f64| if weight > 1e-50 { weight * probability.ln() } else { 0.0 };
        let free = (0..transitions.len()).filter(|&index| !chain[1].is_fixed(index));
        starts.iter().zip(start).map(|(&count, &share)| term(count, share)).sum::<f64>()
            + free.map(|index| term(weight(index), transitions[index])).sum::<f64>()
    };
    let mut best = chain.to_vec();
    let mut best_quality = quality(&best[0].values, &best[1].values);
    for _ in 0..MOST_STEPS {
        let (start, transitions) = (&best[0].values, &best[1].values);
        let system =
            DMatrix::from_fn(states, states, |i, j| f64::from(i == j) - transitions[i * states + j] + start[j]);
        let pull = DVector::from_fn(states, |i, _| if start[i] > 0.0 { starts[i] / start[i] } else { 0.0 });
        let Some(slopes) = system.lu().solve(&pull) else { break };
        let least = slopes.min();
        let pulled = |index: usize| {
            counts[index] + transitions[index] * start[index / states] * (slopes[index % states] - least)
        };
        let mut trial =
            rules.maximise_chain(&best, starts, &(0..counts.len()).map(pulled).collect::<Vec<_>>()).remove(1).values;
        let improved = (0..MOST_HALVINGS).find_map(|_| {
            let found = markov::stationary(&trial, states).map(|start| (quality(&start, &trial), start));
            let found = found.filter(|(quality, _)| *quality >= best_quality);
            if found.is_none() {
                trial.iter_mut().zip(transitions).for_each(|(trial, &old)| *trial = trial.midpoint(old));
            }
            found
        });
        let Some((quality, start)) = improved else { break };
        (best[0].values, best[1].values) = (start, trial);
        if quality - std::mem::replace(&mut best_quality, quality) <= 1e-14 * quality.abs() {
            break;
        }
    }
    best
}
