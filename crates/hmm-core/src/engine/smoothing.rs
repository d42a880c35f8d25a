//! The backward pass over a window, and what it shows to whoever collects its posteriors.

use std::marker::PhantomData;
use std::ops::Range;

use super::chain::{Entries, Matrix};
use super::kernels::{Backward, PerLane};
use super::layout::{Batch, parts};
use super::message::{LaneSet, Message, blend, lanes_where, mask};
use super::semiring::{Log, Scaled, Semiring, TRUSTED};
use super::source::Unpacked;
use super::walk::{Walk, Workspace, room};
use super::{HALVES, LANES, Packed};
use crate::Model;
use crate::emission::Block;
use crate::vector::*;

/// The map of a map-reduce over posteriors. Its totals start at zero and merge by addition.
pub trait Collector: Sync {
    /// The length of its totals.
    fn size(&self) -> usize;

    /// Whether posteriors are multiplied by their sequence's weight.
    fn weighted(&self) -> bool {
        false
    }

    /// Asked often, from any thread. Once it is true it must stay so, and the pass ends with an error.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Adds one chunk to the totals. A chunk comes again, with fresh totals, if its first pass proves inexact.
    fn collect(&self, chunk: &mut Smoothed, totals: &mut [f64]);
}

/// Some steps of sixteen pieces, after the backward pass.
pub struct Smoothed<'a> {
    pub(crate) index: usize,
    pub(crate) steps: Range<usize>,
    packed: &'a Packed,
    model: &'a Model,
    batch: &'a Batch,
    /// The steps in all earlier batches.
    earlier: usize,
    matrix: &'a Matrix,
    linear: bool,
    /// How many steps on, in the packed corpus, the window to be run next lies.
    onward: isize,
    /// αₜ₋₁ and wₜ, row for row: P(i at t − 1, j at t) = αₜ₋₁(i) A(i, j) wₜ(j).
    before: Tile<'a>,
    after: Tile<'a>,
    posteriors: Tile<'a>,
    unpacked: &'a mut Unpacked,
}

impl<'a> Smoothed<'a> {
    /// P(state | whole sequence), with a column for each state.
    pub fn posteriors(&self) -> Tile<'a> {
        self.posteriors
    }

    /// The observations of one of the model's factors, row for row with the posteriors.
    pub fn block(&mut self, factor: usize) -> Block<'_> {
        let mut block = self.packed.block((self.batch, self.earlier), factor, self.steps.clone(), self.unpacked);
        // The rest of this window is in the cache already, so look to the same steps of the next one.
        let (steps, upcoming) = (self.steps.len(), &mut block.upcoming);
        upcoming.address = upcoming
            .address
            .wrapping_add_signed((self.onward - steps.cast_signed()) * (upcoming.bytes / steps).cast_signed());
        block
    }

    /// Adds the expected number of sequences that start in each state.
    pub fn count_starts(&self, counts: &mut [f64]) {
        if self.steps.start > 0 {
            return;
        }
        let starting = lanes_where(|lane| !self.batch[lane].continues());
        dispatch!(self.packed.level, simd => {
            for (state, count) in counts.iter_mut().enumerate() {
                let mut sum = splat(simd, 0.0);
                for half in 0..HALVES {
                    sum = mask(simd, starting, half).select(sum + self.posteriors.row(half)[state].load(simd), sum);
                }
                *count += sum.reduce_sum();
            }
        });
    }

    /// Adds the expected number of transitions from `i` to `j` at `i * states + j`.
    pub fn count_transitions(&self, counts: &mut [f64]) {
        let level = self.packed.level;
        match &self.matrix.entries {
            Entries::Dense(_) => {
                let totals = Totals { sums: counts, factors: Some(self.model.transitions()) };
                add_outer_products(level, self.before, self.after, totals);
            }
            Entries::Sparse { bounds, terms } if self.linear => {
                dispatch!(level, simd => self.count_sparse::<_, Scaled>(simd, bounds, terms, counts));
            }
            Entries::Sparse { bounds, terms } => {
                dispatch!(level, simd => self.count_sparse::<_, Log>(simd, bounds, terms, counts));
            }
        }
    }

    #[inline(always)]
    fn count_sparse<S: Simd, R: Semiring>(
        &self,
        simd: S,
        bounds: &[usize],
        terms: &[(usize, f64)],
        counts: &mut [f64],
    ) {
        for (from, (bounds, counts)) in bounds.windows(2).zip(counts.chunks_exact_mut(self.matrix.states)).enumerate() {
            for &(to, weight) in &terms[bounds[0]..bounds[1]] {
                let mut sum = splat(simd, 0.0);
                for (before, after) in self.before.rows().zip(self.after.rows()) {
                    let (before, after) = (before[from].load(simd), after[to].load(simd));
                    sum = if R::LINEAR { before.mul_add(after, sum) } else { sum + exp(before + weight + after) };
                }
                counts[to] += sum.reduce_sum() * if R::LINEAR { weight } else { 1.0 };
            }
        }
    }
}

impl<R: Semiring> Walk<'_, R> {
    /// Smooths the window whose α is in the workspace, carrying `beta` from each lane's last step in it to just
    /// before it. If the window is `suspect`, returns false on finding that the floor affected it.
    pub fn smooth(
        &mut self,
        steps: Range<usize>,
        beta: &mut Message,
        suspect: bool,
        collector: &dyn Collector,
        totals: &mut [f64],
    ) -> bool {
        let (level, pitch, states) = (self.packed.level, self.pitch, self.model.states());
        let (mut weights, mut encoded) = ([Lanes::all(1.0); HALVES], [Lanes::all(R::ONE); HALVES]);
        for lane in 0..if collector.weighted() && self.packed.corpus.is_weighted() { LANES } else { 0 } {
            let weight = self.batch[if self.batch[lane].length > 0 { lane } else { 0 }].weight;
            weights[lane / WIDTH].0[lane % WIDTH] = weight;
            encoded[lane / WIDTH].0[lane % WIDTH] = R::encode(weight);
        }
        self.space.cursor.carried.fill(Lanes::all(R::ZERO));
        let (matrix, onward) = (&self.chain.backward, self.onward(&steps));
        for chunk in parts(steps.clone(), self.smoothing_chunk()).rev() {
            let span = |from: &Range<usize>, origin: usize| (from.start - origin) * pitch..(from.end - origin) * pitch;
            room(&mut self.space.posteriors, chunk.len() * pitch);
            let mut stretch = chunk.end..chunk.end;
            while stretch.start > chunk.start {
                stretch = self.last_stretch(chunk.start..stretch.start);
                let ending = self.ending(stretch.end, &steps);
                let Workspace { likelihoods, alphas, posteriors, cursor, .. } = &mut *self.space;
                let alphas = &alphas[pitch..][span(&stretch, steps.start)];
                if ending != 0 {
                    let last = &alphas[alphas.len() - pitch..];
                    dispatch!(level, simd => enter::<_, R>(simd, ending, states, last, beta, &encoded, &mut cursor.carried));
                }
                let kernel = Backward::<R> {
                    matrix,
                    betas: &mut cursor.carried,
                    likelihoods: &mut likelihoods[span(&stretch, steps.start)],
                    alphas,
                    posteriors: &mut posteriors[span(&stretch, chunk.start)],
                    semiring: PhantomData,
                };
                matrix.run::<R>(level, kernel);
            }
            let Workspace { likelihoods, alphas, posteriors, scorer, .. } = &mut *self.space;
            let tile = |lanes| Tile::new(lanes, states, pitch / HALVES);
            let posteriors = tile(&posteriors[span(&chunk, chunk.start)]);
            if suspect
                && !floor_is_harmless(level, tile(&alphas[pitch..][span(&chunk, steps.start)]), posteriors, &weights)
            {
                return false;
            }
            let mut smoothed = Smoothed {
                index: self.index,
                packed: self.packed,
                model: self.model,
                batch: self.batch,
                earlier: self.before,
                matrix,
                linear: R::LINEAR,
                onward,
                before: tile(&alphas[span(&chunk, steps.start)]),
                after: tile(&likelihoods[span(&chunk, steps.start)]),
                posteriors,
                unpacked: &mut scorer.unpacked,
                steps: chunk,
            };
            collector.collect(&mut smoothed, totals);
        }
        if steps.start > 0 || self.index < self.packed.layout.linked {
            dispatch!(level, simd => {
                blend(simd, self.active(steps.start), &self.space.cursor.carried, &mut beta.step);
                beta.normalise::<_, R>(simd);
            });
        }
        true
    }
}

/// Starts the backward pass of `lanes`, scaling β so that their posteriors α ⊙ β sum to their weights.
#[inline(always)]
fn enter<S: Simd, R: Semiring>(
    simd: S,
    lanes: LaneSet,
    states: usize,
    alphas: &[Lanes],
    beta: &Message,
    weights: &PerLane,
    carried: &mut [Lanes],
) {
    let stride = carried.len() / HALVES;
    for half in 0..HALVES {
        let (alphas, betas) = (&alphas[half * stride..][..states], &beta.step[half * stride..][..states]);
        let (inverse, _) = R::invert(R::dot(
            simd,
            states,
            #[inline(always)]
            |state| (alphas[state].load(simd), betas[state].load(simd)),
        ));
        let factor = R::times(inverse, weights[half].load(simd));
        for (carried, beta) in carried[half * stride..].iter_mut().zip(betas) {
            carried.store(mask(simd, lanes, half).select(R::times(beta.load(simd), factor), carried.load(simd)));
        }
    }
}

/// Whether every β = γ / α is below [`TRUSTED`].
fn floor_is_harmless(level: Level, alphas: Tile, posteriors: Tile, weights: &PerLane) -> bool {
    dispatch!(level, simd => {
        let (states, mut harmless) = (alphas.width(), Mask::splat(simd, true));
        for (row, (alphas, posteriors)) in alphas.rows().zip(posteriors.rows()).enumerate() {
            let limit = weights[row % HALVES].load(simd).max(1e-60) * TRUSTED;
            for (alpha, posterior) in alphas[..states].iter().zip(posteriors) {
                harmless &= posterior.load(simd).simd_le(alpha.load(simd) * limit);
            }
        }
        harmless.all_true()
    })
}
