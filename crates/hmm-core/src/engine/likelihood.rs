//! From observations to P(observation | state), in the form that a semiring wants.

use std::ops::Range;

use super::semiring::{LN_FLOOR, Semiring};
use super::source::Unpacked;
use super::{HALVES, Packed, stride};
use crate::emission::{Block, Emission};
use crate::vector::*;
use crate::{Model, hints};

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
                    score_streaming(emission, &block, out, states);
                }
                Some(emission) => {
                    self.extra.resize(out.len(), Lanes::default());
                    score_streaming(emission, &block, &mut self.extra, states);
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

/// Scores a few rows at a time, asking for those further on in between, so that memory and arithmetic overlap.
fn score_streaming(emission: &dyn Emission, block: &Block, out: &mut [Lanes], states: usize) {
    /// About as many cache lines as a core can wait for at once.
    const IN_FLIGHT: usize = 48;
    let (width, stride) = (block.numbers.width(), stride(states));
    if width < 3 {
        return emission.log_densities(block, &mut TileMut::new(out, states, stride));
    }
    let at_once = (IN_FLIGHT / width).max(1).next_multiple_of(HALVES);
    for (first, out) in (0..).step_by(at_once).zip(out.chunks_mut(at_once * stride)) {
        let numbers = block.numbers.slice(first..first + out.len() / stride);
        hints::prefetch(
            numbers.row(0).as_ptr().wrapping_add(2 * at_once * width),
            at_once * width * size_of::<Lanes>(),
        );
        emission.log_densities(&Block { numbers, ..*block }, &mut TileMut::new(out, states, stride));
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
