//! The forward and backward recursions over a stretch of steps.
//!
//! With bₜ the likelihoods and rₜ a factor that undoes the size of αₜ₋₁:
//!
//! ```text
//! forward    b′ₜ = bₜ rₜ      αₜ = predictedₜ ⊙ b′ₜ + ε     predictedₜ₊₁ = Aᵀ αₜ
//! backward   γₜ = αₜ ⊙ βₜ     wₜ = βₜ ⊙ b′ₜ + ε             βₜ₋₁ = A wₜ
//! ```
//!
//! Rescaling one step late keeps the sum over states off the critical path.

use std::marker::PhantomData;

use super::HALVES;
use super::chain::{Kernel, Matrix};
use super::semiring::Semiring;
use crate::vector::*;

/// A number for each of the sixteen lanes.
pub(super) type PerLane = [Lanes; HALVES];

/// What a recursion carries from step to step.
#[derive(Default)]
pub(super) struct Cursor {
    /// The matrix product of the last step: predicted masses, or β.
    pub carried: Vec<Lanes>,
    /// The size of the last α.
    pub size: PerLane,
    /// The logarithm of everything divided out so far.
    pub removed: PerLane,
    /// The least predicted mass so far. No β exceeds its inverse.
    pub least: PerLane,
}

/// Runs `steps` on a copy of the carried vectors that the compiler can keep in registers, if their count is known.
#[inline(always)]
fn in_registers<const N: usize>(carried: &mut [Lanes], steps: impl FnOnce(&mut [Lanes])) {
    if N == 0 {
        return steps(carried);
    }
    let mut local = [[Lanes::default(); N]; HALVES];
    local.as_flattened_mut().copy_from_slice(carried);
    steps(local.as_flattened_mut());
    carried.copy_from_slice(local.as_flattened());
}

/// Asks for the step `onward` from this one in its tile. With many states, tiles outgrow the second-level cache.
#[inline(always)]
fn prefetch_step(step: &[Lanes], onward: isize) {
    crate::hints::prefetch(step.as_ptr().wrapping_offset(onward * step.len().cast_signed()), size_of_val(step));
}

/// One matrix product.
pub(super) struct Product<'a, R> {
    pub matrix: &'a Matrix,
    pub input: &'a [Lanes],
    pub output: &'a mut [Lanes],
    pub semiring: PhantomData<R>,
}

impl<R: Semiring> Kernel for Product<'_, R> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        self.matrix.apply::<S, R, N>(simd, self.input, self.output);
    }
}

/// The forward recursion. Run in reverse with the transposed matrix, it yields β without needing α.
pub(super) struct Forward<'a, R> {
    pub matrix: &'a Matrix,
    pub cursor: &'a mut Cursor,
    /// b on entry, b′ on return.
    pub likelihoods: &'a mut [Lanes],
    /// For each row, the logarithm of what was divided out of its likelihoods.
    pub shifts: &'a [Lanes],
    pub alphas: &'a mut [Lanes],
    pub reverse: bool,
    pub semiring: PhantomData<R>,
}

impl<R: Semiring> Kernel for Forward<'_, R> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { matrix, cursor, likelihoods, shifts, alphas, reverse, .. } = self;
        let (states, stride) = matrix.sizes::<N>();
        let (shifts, _) = shifts.as_chunks::<HALVES>();
        let (mut size, mut removed, mut least) = (cursor.size, cursor.removed, cursor.least);
        in_registers::<N>(
            &mut cursor.carried,
            #[inline(always)]
            |predicted| {
                for count in 0..shifts.len() {
                    let step = if reverse { shifts.len() - 1 - count } else { count };
                    let likelihoods = &mut likelihoods[step * HALVES * stride..][..HALVES * stride];
                    let alphas = &mut alphas[step * HALVES * stride..][..HALVES * stride];
                    for half in 0..HALVES {
                        let (factor, log) = R::rescale(size[half].load(simd));
                        removed[half].store(removed[half].load(simd) + (log + shifts[step][half].load(simd)));
                        let likelihoods = &mut likelihoods[half * stride..][..states];
                        let alphas = &mut alphas[half * stride..][..states];
                        let predicted = &predicted[half * stride..][..states];
                        let mut sum = splat(simd, R::ZERO);
                        for state in 0..states {
                            let likelihood = R::weigh(likelihoods[state].load(simd), factor);
                            let alpha = R::emit(predicted[state].load(simd), likelihood);
                            likelihoods[state].store(likelihood);
                            alphas[state].store(alpha);
                            sum = if state == 0 { alpha } else { R::gauge(sum, alpha) };
                        }
                        size[half].store(sum);
                    }
                    if N == 0 && !matrix.is_sparse() {
                        prefetch_step(alphas, 1);
                    }
                    matrix.apply::<S, R, N>(simd, alphas, predicted);
                    for half in 0..if R::LINEAR { HALVES } else { 0 } {
                        let mut smallest = least[half].load(simd);
                        for mass in &predicted[half * stride..][..states] {
                            smallest = smallest.min(mass.load(simd));
                        }
                        least[half].store(smallest);
                    }
                }
            },
        );
        (cursor.size, cursor.removed, cursor.least) = (size, removed, least);
    }
}

/// The backward recursion, from the last step of the stretch to its first.
pub(super) struct Backward<'a, R> {
    pub matrix: &'a Matrix,
    pub betas: &'a mut [Lanes],
    /// b′ on entry, w on return.
    pub likelihoods: &'a mut [Lanes],
    pub alphas: &'a [Lanes],
    pub posteriors: &'a mut [Lanes],
    pub semiring: PhantomData<R>,
}

impl<R: Semiring> Kernel for Backward<'_, R> {
    #[inline(always)]
    fn run<S: Simd, const N: usize>(self, simd: S) {
        let Self { matrix, betas, likelihoods, alphas, posteriors, .. } = self;
        let (states, stride) = matrix.sizes::<N>();
        let steps = likelihoods.rchunks_exact_mut(HALVES * stride).zip(alphas.rchunks_exact(HALVES * stride));
        in_registers::<N>(
            betas,
            #[inline(always)]
            |betas| {
                for ((weighted, alphas), posteriors) in steps.zip(posteriors.rchunks_exact_mut(HALVES * stride)) {
                    for half in 0..HALVES {
                        let weighted = &mut weighted[half * stride..][..states];
                        let posteriors = &mut posteriors[half * stride..][..states];
                        let (alphas, betas) = (&alphas[half * stride..][..states], &betas[half * stride..][..states]);
                        for state in 0..states {
                            let beta = betas[state].load(simd);
                            posteriors[state].store(R::probability(R::times(alphas[state].load(simd), beta)));
                            let product = R::emit(beta, weighted[state].load(simd));
                            weighted[state].store(product);
                        }
                    }
                    if N == 0 && !matrix.is_sparse() {
                        prefetch_step(weighted, -1);
                        prefetch_step(alphas, -1);
                    }
                    matrix.apply::<S, R, N>(simd, weighted, betas);
                }
            },
        );
    }
}
