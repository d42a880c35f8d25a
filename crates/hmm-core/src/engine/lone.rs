//! Scoring and decoding one short sequence, which in a sweep would leave fifteen of sixteen lanes idle.
//!
//! Here the lanes run across steps for the likelihoods, and across states for the recursion. Whatever is out of the
//! ordinary, such as an impossible step, is left to the sweep.

use super::chain::Chain;
use super::layout::Layout;
use super::semiring::{IMPOSSIBLE, Max};
use super::source::Unpacked;
use super::{HALVES, LANES, Packed};
use crate::Model;
use crate::vector::*;

/// A longer sequence is cut into pieces that fill the lanes.
const LONGEST: usize = 128;
/// Likelihoods this far below a step's largest, in logarithms, count as 0.
const DEPTH: f64 = 400.0;
/// While every predicted mass is above this, dropping those changes none by more than e⁻⁴⁰⁰ / 1e-100 of itself.
const LEAST_MASS: f64 = 1e-50;

/// ln P(observation | state), with each step in whole [`Lanes`], padded with −∞. The first step includes the start.
pub(crate) struct Lone<'a> {
    packed: &'a Packed,
    model: &'a Model,
    logs: Vec<Lanes>,
    groups: usize,
}

impl Packed {
    /// `None` unless the corpus is one short sequence without labels, packed for this model.
    pub(crate) fn lone<'a>(&'a self, model: &'a Model) -> Option<Lone<'a>> {
        let (length, states) = (self.corpus.observations(), model.states());
        let plain = self.window.is_none() && self.sources.len() == model.factors().len();
        if self.layout.positions.len() > 1 || length > LONGEST || !plain || self.check(model).is_err() {
            return None;
        }
        let (steps, groups) = (length.div_ceil(LANES), states.div_ceil(WIDTH));
        let layout = Layout::new(&self.corpus, Some(steps), || true);
        let mut logs = vec![Lanes::all(f64::NEG_INFINITY); length * groups];
        logs.chunks_exact_mut(groups).for_each(|step| flat(step)[..states].fill(0.0));
        flat(&mut logs)[..states].copy_from_slice(&Chain::of::<Max>(model).start);
        let (mut room, mut scored) = (Unpacked::default(), vec![Lanes::default(); steps * HALVES * states]);
        for (source, factor) in self.sources.iter().zip(model.factors()) {
            let block = source.block(self.level, &layout, 0, None, 0..steps, &mut room);
            factor.emission().log_densities(&block, &mut TileMut::new(&mut scored, states, states));
            for (lane, piece) in layout.batches[0].iter().enumerate() {
                for (step, row) in piece.rows().enumerate() {
                    let scored = &scored[(step * HALVES + lane / WIDTH) * states..][..states];
                    for (sum, scored) in flat(&mut logs[row * groups..]).iter_mut().zip(scored) {
                        let log = *sum + scored.0[lane % WIDTH];
                        *sum = if log > IMPOSSIBLE { log } else { f64::NEG_INFINITY };
                    }
                }
            }
        }
        Some(Lone { packed: self, model, logs, groups })
    }
}

#[inline(always)]
fn flat(lanes: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(lanes)
}

/// Subtracts the largest entry from all, and returns it.
#[inline(always)]
fn centre<S: Simd>(simd: S, logs: &mut [Lanes]) -> f64 {
    let mut largest = splat(simd, f64::NEG_INFINITY);
    for log in &*logs {
        largest = largest.max(log.load(simd));
    }
    let largest = largest.reduce_max();
    for log in logs {
        log.store(log.load(simd) - largest);
    }
    largest
}

impl Lone<'_> {
    /// ln P(sequence), by the scaled forward recursion.
    pub fn score(mut self) -> Option<f64> {
        let (states, transitions) = (self.model.states(), self.model.transitions());
        let (mut predicted, mut total) = (vec![Lanes::all(1.0); self.groups], self.packed.constants(0)[0]);
        let mut safe = true;
        dispatch!(self.packed.level, simd => {
            for alpha in self.logs.chunks_exact_mut(self.groups) {
                let (largest, mut sum) = (centre(simd, alpha), splat(simd, 0.0));
                for (alpha, predicted) in alpha.iter_mut().zip(&predicted) {
                    let log = alpha.load(simd);
                    alpha.store(log.simd_gt(-DEPTH).select(exp(log) * predicted.load(simd), splat(simd, 0.0)));
                    sum += alpha.load(simd);
                }
                let (scale, predicted) = (sum.reduce_sum(), &mut flat(&mut predicted)[..states]);
                total += largest + scale.ln();
                predicted.fill(0.0);
                for (row, alpha) in transitions.chunks_exact(states).zip(flat(alpha)) {
                    let mass = *alpha / scale;
                    let ((vectors, rest), (entries, last)) = (predicted.as_chunks_mut::<WIDTH>(), row.as_chunks());
                    for (sum, entries) in vectors.iter_mut().zip(entries) {
                        let (before, entries) = (Vector::load_array_ref(simd, sum), Vector::load_array_ref(simd, entries));
                        entries.mul_add(mass, before).store_array(sum);
                    }
                    for (sum, entry) in rest.iter_mut().zip(last) {
                        *sum += mass * entry;
                    }
                }
                safe = predicted.iter().fold(true, |safe, &mass| safe & (mass > LEAST_MASS));
                if !safe {
                    break;
                }
            }
        });
        (safe && total.is_finite()).then_some(total)
    }

    /// The Viterbi path, and ln P(sequence, path). The lowest state wins a tie.
    pub fn viterbi(mut self) -> Option<(Vec<u16>, f64)> {
        let (states, groups) = (self.model.states(), self.groups);
        let arrivals = Chain::of::<Max>(self.model).arrivals(self.model);
        let (mut total, mut best) = (self.packed.constants(0)[0], vec![Lanes::default(); groups]);
        dispatch!(self.packed.level, simd => {
            for scores in self.logs.chunks_exact_mut(groups) {
                total += centre(simd, scores);
                for (score, best) in scores.iter_mut().zip(&best) {
                    score.store(score.load(simd) + best.load(simd));
                }
                total += centre(simd, scores);
                for (to, best) in flat(&mut best)[..states].iter_mut().enumerate() {
                    let mut largest = splat(simd, f64::NEG_INFINITY);
                    for (score, arrival) in scores.iter().zip(arrivals.row(to)) {
                        largest = largest.max(score.load(simd) + arrival.load(simd));
                    }
                    *best = largest.reduce_max();
                }
            }
        });
        best.fill(Lanes::default());
        let (mut path, mut onward) = (vec![0; self.logs.len() / groups], &best[..]);
        for (state, scores) in path.iter_mut().zip(self.logs.chunks_exact_mut(groups)).rev() {
            let mut highest = f64::NEG_INFINITY;
            for (from, (score, onward)) in (0..).zip(flat(scores).iter().zip(bytemuck::cast_slice::<_, f64>(onward))) {
                if score + onward > highest {
                    (*state, highest) = (from, score + onward);
                }
            }
            onward = arrivals.row(usize::from(*state));
        }
        total.is_finite().then_some((path, total))
    }
}
