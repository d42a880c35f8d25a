//! Whole paths drawn from P(path | sequence): filter forwards, then sample backwards.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::engine::Filtered;
use crate::{Model, Packed, Random, Result};

impl Packed {
    /// `count` independent draws, each with a state for every row of the corpus.
    pub fn draw_paths(&self, model: &Model, count: usize, seed: u64) -> Result<Vec<Vec<u16>>> {
        let (corpus, states) = (self.corpus(), model.states());
        let filtered = self.filter_steps(model, Filtered::Logs)?;
        let arrivals: Vec<_> =
            (0..states * states).map(|k| model.transitions()[k % states * states + k / states].ln()).collect();
        let draw_sequence = |(draw, sequence): (usize, usize)| {
            let mut random = Random::seed_from_u64(
                seed ^ (((draw as u64) << 40) + sequence as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
            );
            let (mut path, mut weights): (Vec<u16>, Vec<f64>) = Default::default();
            for row in corpus.rows(sequence).rev() {
                // P(state i | the next state j, the past) ∝ filtered(i) A(i, j).
                let onward =
                    |state: usize| path.last().map_or(0.0, |&next| arrivals[usize::from(next) * states + state]);
                weights.clear();
                weights.extend(filtered.at(row).iter().enumerate().map(|(state, log)| log + onward(state)));
                let (largest, mut sum) = (weights.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
                for weight in &mut weights {
                    sum += (*weight - largest).exp();
                    *weight = sum;
                }
                let target = (1.0 - random.random::<f64>()) * sum;
                path.push(weights.partition_point(|&sum| sum < target) as u16);
            }
            path.into_iter().rev()
        };
        let draw = |draw: usize| {
            (0..corpus.sequences()).into_par_iter().flat_map_iter(|sequence| draw_sequence((draw, sequence))).collect()
        };
        Ok((0..count).into_par_iter().map(draw).collect())
    }
}
