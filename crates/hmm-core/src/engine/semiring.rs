//! The three number systems that the recursions run in.

use std::f64::consts::LN_2;

use fearless_simd::u64x8;

use crate::vector::*;

/// The floor ε that [`Scaled`] adds to every state at every step. Its square is still a normal number.
pub(super) const FLOOR: f64 = 1e-150;
/// ln ε, rounded down.
pub(super) const LN_FLOOR: f64 = -345.4;
/// The floor adds ε·β to the relative error of a likelihood, so scaled results stand while every β is below this.
pub(super) const TRUSTED: f64 = 1e80;
/// Log-densities at or below this stand for −∞.
pub(super) const IMPOSSIBLE: f64 = -1e300;

/// ln Σ exp, which is −∞ for no terms.
pub(crate) fn log_sum(logs: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = logs.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        largest
    } else {
        largest + logs.map(|log| (log - largest).exp()).sum::<f64>().ln()
    }
}

/// A way to hold probabilities, with ⊗ to chain them and ⊕ to combine alternatives.
pub(super) trait Semiring: 'static {
    /// Which of a model's compiled chains belongs to it.
    const INDEX: usize;
    /// Whether numbers are probabilities rather than their logarithms.
    const LINEAR: bool = false;
    /// Whether ⊕ is a single instruction, which makes dense register blocks worthwhile.
    const BLOCKED: bool = true;
    const ZERO: f64 = f64::NEG_INFINITY;
    const ONE: f64 = 0.0;

    fn encode(probability: f64) -> f64 {
        probability.ln()
    }

    fn to_log(value: f64) -> f64 {
        value
    }

    fn from_log(log: f64) -> f64 {
        log
    }

    /// ⊕ over plain logarithms.
    fn combine_logs(logs: impl Iterator<Item = f64> + Clone) -> f64 {
        logs.fold(f64::NEG_INFINITY, f64::max)
    }

    /// Whether two entries of normalised messages are the same but for rounding.
    fn agree(a: f64, b: f64) -> bool {
        a == b || (a - b).abs() <= 1e-12 + 1e-14 * a.abs().min(b.abs())
    }

    #[inline(always)]
    fn times<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a + b
    }

    /// A cheap measure of size: ⊕ itself, where that is cheap.
    #[inline(always)]
    fn gauge<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a.max(b)
    }

    /// a ⊗ b ⊕ sum, if [`BLOCKED`](Self::BLOCKED).
    #[inline(always)]
    fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        Self::gauge(Self::times(a, b), sum)
    }

    /// ⊕ over `term(0..count)`, each a pair to multiply.
    #[inline(always)]
    fn dot<S: Simd>(simd: S, count: usize, term: impl Fn(usize) -> (Vector<S>, Vector<S>)) -> Vector<S> {
        let mut sum = splat(simd, Self::ZERO);
        for index in 0..count {
            let (a, b) = term(index);
            sum = Self::multiply_add(a, b, sum);
        }
        sum
    }

    /// A factor that brings `size` near one, and the logarithm of what it divides out.
    #[inline(always)]
    fn rescale<S: Simd>(size: Vector<S>) -> (Vector<S>, Vector<S>) {
        (size.simd_gt(IMPOSSIBLE).select(-size, splat(size.simd, 0.0)), size)
    }

    /// The inverse of `size`, finite even if that is zero, and the logarithm of `size`.
    #[inline(always)]
    fn invert<S: Simd>(size: Vector<S>) -> (Vector<S>, Vector<S>) {
        Self::rescale(size)
    }

    /// A family's likelihood times a factor from [`rescale`](Self::rescale).
    #[inline(always)]
    fn weigh<S: Simd>(likelihood: Vector<S>, factor: Vector<S>) -> Vector<S> {
        likelihood.simd_gt(IMPOSSIBLE).select(likelihood + factor, splat(factor.simd, Self::ZERO))
    }

    /// A state's mass times its weighed likelihood.
    #[inline(always)]
    fn emit<S: Simd>(mass: Vector<S>, likelihood: Vector<S>) -> Vector<S> {
        mass + likelihood
    }

    #[inline(always)]
    fn probability<S: Simd>(value: Vector<S>) -> Vector<S> {
        exp(value)
    }
}

/// Probabilities, rescaled at every step. The fast path.
///
/// Underflow only ever loses less than the floor adds, so results are upper bounds whose error can be measured.
pub(super) struct Scaled;

impl Semiring for Scaled {
    const INDEX: usize = 0;
    const LINEAR: bool = true;
    const ZERO: f64 = 0.0;
    const ONE: f64 = 1.0;

    fn encode(probability: f64) -> f64 {
        if probability < FLOOR { 0.0 } else { probability }
    }

    fn to_log(value: f64) -> f64 {
        value.ln()
    }

    fn from_log(log: f64) -> f64 {
        Self::encode(log.exp())
    }

    fn combine_logs(logs: impl Iterator<Item = f64> + Clone) -> f64 {
        log_sum(logs)
    }

    fn agree(a: f64, b: f64) -> bool {
        (a - b).abs() <= 1e-12 * a + 1e-20 / TRUSTED
    }

    #[inline(always)]
    fn times<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a * b
    }

    #[inline(always)]
    fn gauge<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        a + b
    }

    #[inline(always)]
    fn multiply_add<S: Simd>(a: Vector<S>, b: Vector<S>, sum: Vector<S>) -> Vector<S> {
        a.mul_add(b, sum)
    }

    /// A power of two, which needs neither a division nor a logarithm, and does not round.
    #[inline(always)]
    fn rescale<S: Simd>(size: Vector<S>) -> (Vector<S>, Vector<S>) {
        const TWO_TO_52: f64 = (1_u64 << 52) as f64;
        let biased = size.bitcast::<u64x8<S>>() >> 52;
        let factor = ((u64x8::splat(size.simd, 2046) - biased) << 52).bitcast();
        let exponent = (biased | TWO_TO_52.to_bits()).bitcast::<Vector<S>>() - (TWO_TO_52 + 1023.0);
        (factor, exponent * LN_2)
    }

    #[inline(always)]
    fn invert<S: Simd>(size: Vector<S>) -> (Vector<S>, Vector<S>) {
        let size = size.max(f64::MIN_POSITIVE);
        (size.recip(), ln(size))
    }

    #[inline(always)]
    fn weigh<S: Simd>(likelihood: Vector<S>, factor: Vector<S>) -> Vector<S> {
        likelihood * factor
    }

    #[inline(always)]
    fn emit<S: Simd>(mass: Vector<S>, likelihood: Vector<S>) -> Vector<S> {
        mass.mul_add(likelihood, FLOOR)
    }

    #[inline(always)]
    fn probability<S: Simd>(value: Vector<S>) -> Vector<S> {
        value
    }
}

/// Logarithms of probabilities. The exact fallback, for which no mass is too small.
pub(super) struct Log;

impl Semiring for Log {
    const INDEX: usize = 1;
    const BLOCKED: bool = false;

    fn combine_logs(logs: impl Iterator<Item = f64> + Clone) -> f64 {
        log_sum(logs)
    }

    #[inline(always)]
    fn dot<S: Simd>(simd: S, count: usize, term: impl Fn(usize) -> (Vector<S>, Vector<S>)) -> Vector<S> {
        let mut largest = splat(simd, Self::ZERO);
        for index in 0..count {
            let (a, b) = term(index);
            largest = largest.max(a + b);
        }
        let mut sum = splat(simd, 0.0);
        for index in 0..count {
            let (a, b) = term(index);
            sum += exp(a + b - largest);
        }
        // The sum is at least 1 unless every term is −∞.
        largest + ln(sum.max(1.0))
    }
}

/// Logarithms under max instead of sum, which turns the forward recursion into Viterbi's.
pub(super) struct Max;

impl Semiring for Max {
    const INDEX: usize = 2;
}
