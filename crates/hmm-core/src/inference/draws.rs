//! Whole paths drawn from P(path | sequence): filter forwards, then sample backwards.

use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::engine::{Filtered, parts};
use crate::store::Part;
use crate::{Model, Packed, Random, Result, Store};

/// The filtered probabilities looked at together.
const AT_ONCE: usize = 1 << 14;

impl Packed {
    /// `count` independent draws, each with a state for every row of the corpus.
    pub fn draw_paths(&self, model: &Model, count: usize, seed: u64) -> Result<Vec<Store<u16>>> {
        let (corpus, states) = (self.corpus(), model.states());
        let mut filtered = Store::blank(corpus.observations() * states)?;
        self.filter_into(model, Filtered::Logs, &mut filtered)?;
        let arrivals: Vec<_> =
            (0..states * states).map(|k| model.transitions()[k % states * states + k / states].ln()).collect();
        let draw_sequence = |number: u64, first_row: usize, mut path: Part<u16>| {
            let mut random = Random::seed_from_u64(seed ^ number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let (mut next, mut weights) = (None::<u16>, Vec::new());
            let mut draw_state = |logs: &[f64]| {
                // P(state i | the next state j, the past) ∝ filtered(i) A(i, j).
                let onward = |state: usize| next.map_or(0.0, |next| arrivals[usize::from(next) * states + state]);
                weights.clear();
                weights.extend(logs.iter().enumerate().map(|(state, log)| log + onward(state)));
                let (largest, mut sum) = (weights.iter().copied().fold(f64::NEG_INFINITY, f64::max), 0.0);
                for weight in &mut weights {
                    sum += (*weight - largest).exp();
                    *weight = sum;
                }
                let target = (1.0 - random.random::<f64>()) * sum;
                *next.insert(weights.partition_point(|&sum| sum < target) as u16)
            };
            parts(0..path.len(), AT_ONCE.div_ceil(states)).rev().try_for_each(|steps| {
                let logs = filtered.read((first_row + steps.start) * states..(first_row + steps.end) * states);
                path.fill(steps, |path| {
                    path.iter_mut()
                        .zip(logs.chunks_exact(states))
                        .rev()
                        .for_each(|(state, logs)| *state = draw_state(logs))
                })
            })
        };
        let draw = |draw: u64| {
            let mut paths = Store::blank(corpus.observations())?;
            let mut rest = Part::from(&mut paths);
            let sequences =
                ((draw << 40)..).zip(corpus.spans()).map(|(number, rows)| (number, rows.start, rest.take(rows.len())));
            let sequences: Vec<_> = sequences.collect();
            sequences
                .into_par_iter()
                .try_for_each(|(number, first_row, path)| draw_sequence(number, first_row, path))?;
            Ok(paths)
        };
        (0..count as u64).into_par_iter().map(draw).collect()
    }
}
