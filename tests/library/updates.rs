//! One update against the formulas, with posteriors from enumerating all paths.

use hmm_core::emission::Factor;
use hmm_core::vector::levels;
use hmm_core::{Packing, Random};
use hmm_em::{Settings, Shard};
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use crate::generate::{SPECS, chain, factor, with_gaps};
use crate::reference::enumerate;
use crate::{assert_close, for_seeds, oracle};

/// E[x] and Cov[x] given the values present, under a normal distribution.
fn completed(mean: &[f64], covariance: &DMatrix<f64>, x: &[f64]) -> (DVector<f64>, DMatrix<f64>) {
    let present: Vec<_> = (0..x.len()).filter(|&column| !x[column].is_nan()).collect();
    let across = covariance.select_columns(&present);
    let gain = &across * across.select_rows(&present).try_inverse().unwrap();
    let deviation = DVector::from_iterator(present.len(), present.iter().map(|&column| x[column] - mean[column]));
    (DVector::from_column_slice(mean) + &gain * deviation, covariance - gain * across.transpose())
}

/// The emission parameters that maximise Q, given each observation and its weight in each state.
fn maximiser(factor: &Factor, observations: &[Vec<f64>], weights: &[f64]) -> Vec<f64> {
    let (states, width, spec) = (factor.states(), observations[0].len(), factor.family().spec());
    let weighted = |state: usize| observations.iter().zip(weights.iter().skip(state).step_by(states));
    let total = |state, column: usize, of: &dyn Fn(f64) -> f64| -> f64 {
        weighted(state).filter(|(x, _)| !x[column].is_nan()).map(|(x, weight)| weight * of(x[column])).sum()
    };
    let count = |state, column| total(state, column, &|_| 1.0);
    let mean = |state, column| total(state, column, &|x| x) / count(state, column);
    let squares = |state, column| {
        let mean = mean(state, column);
        total(state, column, &|x| (x - mean).powi(2))
    };
    let table = |width: usize, entry: &dyn Fn(usize, usize) -> f64| {
        (0..states * width).map(|k| entry(k / width, k % width)).collect::<Vec<_>>()
    };
    let pooled =
        |state| (0..width).map(|c| squares(state, c)).sum::<f64>() / (0..width).map(|c| count(state, c)).sum::<f64>();
    match spec.as_str() {
        "categorical" => table(factor.schema().symbols.len(), &|state, k| {
            total(state, 0, &|x| f64::from(x == k as f64)) / count(state, 0)
        }),
        "poisson" => table(width, &mean),
        "gaussian" => [table(width, &mean), table(width, &|state, c| squares(state, c) / count(state, c))].concat(),
        "gaussian:spherical" => [table(width, &mean), table(width, &|state, _| pooled(state))].concat(),
        _ => {
            let moments = |state: usize| {
                let old = |parameter: usize| factor.parameters()[parameter].of_state(state);
                let covariance = DMatrix::from_row_slice(width, width, old(1));
                let rows: Vec<_> =
                    weighted(state).map(|(x, &weight)| (completed(old(0), &covariance, x), weight)).collect();
                let count: f64 = rows.iter().map(|row| row.1).sum();
                let mean = rows.iter().map(|((x, _), weight)| x * *weight).sum::<DVector<f64>>() / count;
                let scatter: DMatrix<f64> = rows
                    .iter()
                    .map(|((x, doubt), weight)| ((x - &mean) * (x - &mean).transpose() + doubt) * *weight)
                    .sum();
                (count, mean, scatter)
            };
            let all: Vec<_> = (0..states).map(moments).collect();
            let tied =
                all.iter().map(|state| &state.2).sum::<DMatrix<f64>>() / all.iter().map(|state| state.0).sum::<f64>();
            let covariance =
                |state: usize, k: usize| if spec == "gaussian:tied" { tied[k] } else { all[state].2[k] / all[state].0 };
            [table(width, &|state, c| all[state].1[c]), table(width * width, &covariance)].concat()
        }
    }
}

#[test]
fn one_update_equals_the_one_from_enumerating_all_paths() {
    for spec in SPECS {
        for_seeds(12, |seed| {
            let mut random = Random::seed_from_u64(seed);
            let (states, width) = (random.random_range(1..=5), random.random_range(1..12));
            let model = chain(0, states, vec![factor(spec, "x", states, width, 0.7, &mut random)], &mut random);
            let lengths: Vec<_> = (0..70).map(|_| random.random_range(1..=4)).collect();
            let corpus =
                with_gaps(&model.sample(&lengths, seed).unwrap().corpus, [0.0, 0.2][seed as usize % 2], &mut random);
            let corpus =
                corpus.with_weights(lengths.iter().map(|_| random.random_range(0..4).into()).collect()).unwrap();

            let (mut chain_counts, mut weights) = (vec![0.0; states + states * states], Vec::new());
            for sequence in 0..corpus.sequences() {
                let (truth, weight) =
                    (enumerate(&model, &oracle::densities(&model, &corpus, sequence)), corpus.weight(sequence));
                let counts = truth.posteriors[..states].iter().chain(&truth.transitions);
                chain_counts.iter_mut().zip(counts).for_each(|(total, count)| *total += weight * count);
                weights.extend(truth.posteriors.iter().map(|posterior| weight * posterior));
            }
            let factor = &model.factors()[0];
            let observations: Vec<_> =
                (0..corpus.observations()).map(|row| oracle::observation(factor, &corpus, row)).collect();
            let shares =
                chain_counts.chunks(states).flat_map(|row| row.iter().map(|count| count / row.iter().sum::<f64>()));
            let expected: Vec<_> = shares.chain(maximiser(factor, &observations, &weights)).collect();

            for level in levels() {
                let packing = Packing { level: Some(level), keep: true, ..Packing::default() };
                let statistics = Shard::packed_as(&model, &corpus, packing).unwrap().statistics(&model).unwrap();
                let updated = statistics.update(&model, &Settings::default()).unwrap();
                let found: Vec<_> = updated.parameters().flat_map(|parameter| parameter.values.clone()).collect();
                assert_close(&found, &expected, 1e-10, &format!("{spec} at {level:?}"));
            }
        });
    }
}
