//! `exp` and `ln` by range reduction and Chebyshev-fitted polynomials, good to a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::u64x8;

use super::*;

/// Adding 1.5·2⁵² rounds to an integer and leaves that integer in the low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// 2ʳ on |r| ≤ ½, highest power first.
#[allow(clippy::approx_constant)]
const EXP2: [f64; 11] = [
    7.072585949269223e-09,
    1.0208690299958306e-07,
    1.321544258792169e-06,
    1.5252657260200837e-05,
    0.0001540353044173605,
    0.0013333558230164974,
    0.009618129107606888,
    0.05550410866444772,
    0.24022650695910097,
    0.69314718055995,
    1.0,
];

/// (2 artanh(s) / s − 2) / s² as a polynomial in s² ≤ 0.0295, highest power first.
const ARTANH: [f64; 7] = [
    0.14619343453512615,
    0.15331487235865734,
    0.18182896183483085,
    0.2222221103781659,
    0.28571428626570206,
    0.3999999999989819,
    0.666666666666667,
];

/// Horner's rule on the even and the odd powers separately, which halves the chain of dependent operations.
#[inline(always)]
fn polynomial<S: Simd, const TERMS: usize>(x: Vector<S>, coefficients: &[f64; TERMS]) -> Vector<S> {
    let (square, mut sums) = (x * x, [splat(x.simd, coefficients[0]), splat(x.simd, coefficients[1])]);
    for term in 2..TERMS {
        sums[term % 2] = sums[term % 2].mul_add(square, coefficients[term]);
    }
    sums[TERMS % 2].mul_add(x, sums[1 - TERMS % 2])
}

/// eˣ for −708 ≤ x ≤ 709, as 2ᵏ · 2ʳ.
#[inline(always)]
pub(crate) fn exp_in_range<S: Simd>(x: Vector<S>) -> Vector<S> {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let power = polynomial(x.mul_sub(LOG2_E, rounded - ROUNDER), &EXP2);
    (power.bitcast::<u64x8<S>>() + (rounded.bitcast::<u64x8<S>>() << 52)).bitcast()
}

/// eˣ for x ≤ 709. Below e⁻⁷⁰⁸, where results turn subnormal, and for NaN, it is 0.
#[inline(always)]
pub fn exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    let least = splat(x.simd, -708.0);
    x.simd_gt(least).select(exp_in_range(at_least(x, least)), splat(x.simd, 0.0))
}

/// ln x for positive normal x, as k ln 2 + 2 artanh((m − 1) / (m + 1)) where x = 2ᵏ m and √½ ≤ m < √2.
#[inline(always)]
pub fn ln<S: Simd>(x: Vector<S>) -> Vector<S> {
    let shifted = x.bitcast::<u64x8<S>>() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = ((shifted >> 52) | ROUNDER.to_bits()).bitcast::<Vector<S>>() - (ROUNDER + 1023.0);
    let mantissa: Vector<S> = ((shifted & ((1_u64 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    exponent.mul_add(LN_2, ratio * polynomial(square, &ARTANH).mul_add(square, 2.0))
}

/// ln(1 + x) for x > −1, accurate for tiny x too.
#[inline(always)]
pub fn ln_1p<S: Simd>(x: Vector<S>) -> Vector<S> {
    let sum = x + 1.0;
    // The second term restores what rounding 1 + x dropped.
    ln(sum) + (x - (sum - 1.0)) / sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_match_the_standard_library_at_every_width() {
        for level in levels() {
            for k in -7070..7090 {
                let x = f64::from(k) * 0.1 + 0.012;
                let small = (x / 20.0).exp().min(0.9) * if k % 2 == 0 { 1.0 } else { -1.0 };
                let found = dispatch!(level, simd => {
                    [exp(splat(simd, x))[0], ln(splat(simd, x.exp()))[3], ln_1p(splat(simd, small))[7]]
                });
                assert!((found[0] / x.exp() - 1.0).abs() < 6e-16 + 2e-16 * x.abs(), "exp {x} at {level:?}");
                assert!((found[1] / x.exp().ln() - 1.0).abs() < 1e-15, "ln {x} at {level:?}");
                assert!((found[2] / small.ln_1p() - 1.0).abs() < 1e-15, "ln_1p {small} at {level:?}");
            }
            let edges = dispatch!(level, simd => [0.0, -800.0, f64::NEG_INFINITY].map(|x| exp(splat(simd, x))[0]));
            assert_eq!(edges, [1.0, 0.0, 0.0]);
        }
    }
}
