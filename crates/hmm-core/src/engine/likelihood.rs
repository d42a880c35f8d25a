//! From observations to P(observation | state), in the form that a semiring wants.

use std::ops::Range;

use super::semiring::{LN_FLOOR, Semiring};
use super::source::Unpacked;
use super::{Packed, stride};
use crate::Model;
use crate::vector::*;

/// Scratch space for scoring a chunk.
#[derive(Default)]
pub(super) struct Scorer {
    pub unpacked: Unpacked,
    /// For each row, the logarithm of what was divided out of its likelihoods.
    pub shifts: Vec<Lanes>,
    /// The log-densities of a further factor.
    extra: Vec<Lanes>,
}

impl Scorer {
    /// Fills `out` with the likelihoods of some steps of a batch.
    pub fn score<R: Semiring>(
        &mut self,
        packed: &Packed,
        model: &Model,
        batch: usize,
        steps: Range<usize>,
        out: &mut [Lanes],
    ) {
        let (level, states, stride) = (packed.level, model.states(), stride(model.states()));
        self.shifts.clear();
        self.shifts.resize(out.len() / stride, Lanes::default());
        for source in 0..packed.sources.len() {
            let block = packed.block(batch, source, steps.clone(), &mut self.unpacked);
            let mut tile = TileMut::new(out, states, stride);
            match model.factors().get(source).map(|factor| factor.emission()) {
                Some(emission) if source == 0 => {
                    if R::LINEAR && packed.sources.len() == 1 && emission.masses(&block, &mut tile) {
                        return;
                    }
                    emission.log_densities(&block, &mut tile);
                }
                Some(emission) => {
                    self.extra.resize(out.len(), Lanes::default());
                    emission.log_densities(&block, &mut TileMut::new(&mut self.extra, states, stride));
                    dispatch!(level, simd => {
                        for (sum, extra) in out.iter_mut().zip(&self.extra) {
                            sum.store(sum.load(simd) + extra.load(simd));
                        }
                    });
                }
                None => dispatch!(level, simd => keep_labelled(simd, block.codes, &mut tile)),
            }
        }
        if R::LINEAR {
            exponentiate(level, out, states, &mut self.shifts);
        }
    }
}

/// Rules out every state but the labelled one, where there is a label.
#[inline(always)]
fn keep_labelled<S: Simd>(simd: S, labels: &[[u32; WIDTH]], logs: &mut TileMut) {
    let states = logs.width();
    for (labels, row) in labels.iter().zip(logs.rows()) {
        let labels = Lanes(labels.map(f64::from)).load(simd);
        for (state, log) in row[..states].iter_mut().enumerate() {
            let allowed = labels.simd_eq(0.0) | labels.simd_eq((state + 1) as f64);
            log.store(allowed.select(log.load(simd), splat(simd, f64::NEG_INFINITY)));
        }
    }
}

/// Replaces log-densities by densities relative to the row's largest, and never below the floor.
fn exponentiate(level: Level, logs: &mut [Lanes], states: usize, shifts: &mut [Lanes]) {
    dispatch!(level, simd => {
        let floor = splat(simd, LN_FLOOR);
        for (row, shift) in logs.chunks_exact_mut(stride(states)).zip(shifts) {
            // A row of impossible values stays at the floor, which sends the sweep to the exact fallback.
            let mut largest = splat(simd, -1e300);
            for log in &row[..states] {
                largest = at_least(log.load(simd), largest);
            }
            shift.store(largest);
            for log in row {
                log.store(at_least(log.load(simd) - largest, floor));
            }
        }
        // Independent polynomials side by side hide each other's latency.
        let (groups, rest) = logs.as_chunks_mut::<4>();
        for group in groups {
            for log in group {
                log.store(exp_in_range(log.load(simd)));
            }
        }
        for log in rest {
            log.store(exp_in_range(log.load(simd)));
        }
    });
}
