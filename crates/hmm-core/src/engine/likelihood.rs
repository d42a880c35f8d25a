//! From observations to P(observation | state), in the form that a semiring wants.

use std::ops::Range;

use super::layout::{Batch, Piece};
use super::semiring::{LN_FLOOR, Semiring};
use super::source::Unpacked;
use super::{HALVES, LANES, Packed, stride};
use crate::Model;
use crate::emission::Block;
use crate::vector::*;

/// Scratch space for scoring a chunk.
#[derive(Default)]
pub(super) struct Scorer {
    pub unpacked: Unpacked,
    /// For each row, the logarithm of what was divided out of its likelihoods.
    pub shifts: Vec<Lanes>,
    /// The log-densities of a further factor.
    extra: Vec<Lanes>,
    /// The likelihoods of a lone sequence's steps, side by side.
    folded: Vec<Lanes>,
}

impl Scorer {
    /// Fills `out` with the likelihoods of some steps of a batch.
    pub fn score<R: Semiring>(
        &mut self,
        packed: &Packed,
        model: &Model,
        (batch, before): (&Batch, usize),
        steps: Range<usize>,
        out: &mut [Lanes],
    ) {
        let [only, next, ..] = batch;
        if next.length > 0 || packed.packing.keep {
            return self.score_blocks::<R>(packed, model, out, |packed, source, room| {
                packed.block((batch, before), source, steps.clone(), room)
            });
        }
        // A lone sequence would leave fifteen lanes idle, so its steps are scored side by side, and then spread out.
        let (stride, per_lane) = (stride(model.states()), steps.len().div_ceil(LANES));
        let folded: Batch = std::array::from_fn(|lane| {
            let first = steps.end.min(steps.start + lane * per_lane);
            Piece { first_row: only.first_row + first, length: per_lane.min(steps.end - first), ..*only }
        });
        let mut scored = std::mem::take(&mut self.folded);
        scored.resize(per_lane * HALVES * stride, Lanes::default());
        self.score_blocks::<R>(packed, model, &mut scored, |packed, source, room| {
            packed.sources[source].block(packed.level, &folded, 0..per_lane, room)
        });
        let shifts = std::mem::replace(&mut self.shifts, Vec::with_capacity(HALVES * steps.len()));
        dispatch!(packed.level, simd => {
            for (step, out) in out.chunks_exact_mut(HALVES * stride).enumerate() {
                let (row, lane) = (step % per_lane * HALVES + step / per_lane / WIDTH, step / per_lane % WIDTH);
                self.shifts.extend([Lanes::all(shifts[row].0[lane]); HALVES]);
                for out in out.chunks_exact_mut(stride) {
                    for (out, scored) in out.iter_mut().zip(&scored[row * stride..]) {
                        out.store(splat(simd, scored.0[lane]));
                    }
                }
            }
        });
        self.folded = scored;
    }

    /// Combines the likelihoods of each source's `block`.
    fn score_blocks<R: Semiring>(
        &mut self,
        packed: &Packed,
        model: &Model,
        out: &mut [Lanes],
        block: impl for<'b> Fn(&'b Packed, usize, &'b mut Unpacked) -> Block<'b>,
    ) {
        let (level, states, stride) = (packed.level, model.states(), stride(model.states()));
        self.shifts.clear();
        self.shifts.resize(out.len() / stride, Lanes::default());
        for source in 0..packed.sources.len() {
            let block = block(packed, source, &mut self.unpacked);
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
        for (step, shifts) in logs.chunks_exact_mut(HALVES * stride(states)).zip(shifts.as_chunks_mut::<HALVES>().0) {
            let (upper, lower) = step.split_at_mut(stride(states));
            // A row of impossible values stays at the floor, which sends the sweep to the exact fallback.
            let mut largest = [splat(simd, -1e300); HALVES];
            for (upper, lower) in upper[..states].iter().zip(&*lower) {
                largest = [at_least(upper.load(simd), largest[0]), at_least(lower.load(simd), largest[1])];
            }
            shifts[0].store(largest[0]);
            shifts[1].store(largest[1]);
            for (upper, lower) in upper[..states].iter_mut().zip(lower) {
                upper.store(exp_in_range(at_least(upper.load(simd) - largest[0], floor)));
                lower.store(exp_in_range(at_least(lower.load(simd) - largest[1], floor)));
            }
        }
    });
}
