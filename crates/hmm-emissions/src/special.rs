//! Special functions in the forms that do not cancel, and the one-dimensional ascent that M-steps share.

use std::f64::consts::TAU;

use hmm_core::vector::*;
use statrs::function::erf::erfc;
use statrs::function::gamma::{gamma_ur, ln_gamma};

/// x ln x − x − ln Γ(x + 1): for a count, its Poisson log-mass at rate x. Stirling's series takes over where the
/// terms would cancel.
pub(crate) fn ln_mass_at_mean(x: f64) -> f64 {
    if x < 30.0 {
        return if x == 0.0 { 0.0 } else { x * x.ln() - x - ln_gamma(x + 1.0) };
    }
    let square = (x * x).recip();
    -0.5 * (TAU * x).ln() - (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 1260.0 - square / 1680.0))) / x
}

/// ln x − ψ(x), which falls from ∞ to 0 like 1 / 2x.
pub(crate) fn ln_less_digamma(x: f64) -> f64 {
    let steps = (20.0 - x).ceil().max(0.0);
    let (far, square) = (x + steps, (x + steps).powi(-2));
    let series = 1.0 / 12.0 - square * (1.0 / 120.0 - square * (1.0 / 252.0 - square * (1.0 / 240.0 - square / 132.0)));
    0.5 / far + square * series - (steps / x).ln_1p()
        + (0..steps as u32).map(|k| (x + f64::from(k)).recip()).sum::<f64>()
}

/// P(Gamma(shape, 1) > x). The library's series takes about √shape terms, so for a large shape this takes the cube
/// root as normal (Wilson and Hilferty), which is then good to 1e-7.
pub(crate) fn gamma_tail(shape: f64, x: f64) -> f64 {
    if shape < 1e5 {
        return gamma_ur(shape, x.clamp(f64::MIN_POSITIVE, 1e300));
    }
    0.5 * erfc(((x / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape)) * (4.5 * shape).sqrt())
}

/// ln `ratio`, given also `excess` = ratio − 1, which near 1 still has digits that the ratio has lost.
#[inline(always)]
pub(crate) fn ln_ratio<S: Simd>(ratio: Vector<S>, excess: Vector<S>) -> Vector<S> {
    let lost = (excess - (ratio - 1.0)) * (splat(ratio.simd, 2.0) - ratio);
    ln(ratio.max(f64::MIN_POSITIVE)) + excess.abs().simd_lt(0.25).select(lost, splat(ratio.simd, 0.0))
}

/// Climbs from `start` to the nearest maximum of a function of a positive number, given its `slope`, without leaving
/// `least..=most` (or going further out than `start`). The function never falls on the way.
pub fn ascend(start: f64, least: f64, most: f64, slope: impl Fn(f64) -> f64) -> f64 {
    let (mut near, mut near_slope) = (start, slope(start));
    let (rising, mut factor) = (near_slope > 0.0, 1.1_f64);
    let beyond = |slope: f64| !(if rising { slope > 0.0 } else { slope < 0.0 });
    let (mut far, mut far_slope) = loop {
        let trial = if rising { (near * factor).min(most.max(start)) } else { (near / factor).max(least.min(start)) };
        let trial_slope = slope(trial);
        if trial == near || beyond(near_slope) {
            return near;
        } else if beyond(trial_slope) {
            break (trial, trial_slope);
        }
        (near, near_slope, factor) = (trial, trial_slope, (factor * factor).min(4.0));
    };
    // False position, halving the weight of an end that stays, so that both ends close in.
    let mut moved_far = false;
    for _ in 0..60 {
        let trial = near + (far - near) * (near_slope / (near_slope - far_slope));
        if trial.is_nan() || (far - near).abs() <= 1e-13 * near {
            break;
        }
        let trial_slope = slope(trial);
        if trial_slope == 0.0 {
            return trial;
        }
        if std::mem::replace(&mut moved_far, beyond(trial_slope)) == moved_far {
            *(if moved_far { &mut near_slope } else { &mut far_slope }) /= 2.0;
        }
        if moved_far { (far, far_slope) = (trial, trial_slope) } else { (near, near_slope) = (trial, trial_slope) }
    }
    near
}

#[cfg(test)]
mod tests {
    use statrs::function::gamma::digamma;

    use super::*;

    #[test]
    fn series_match_statrs_where_it_is_accurate() {
        for x in [0.01, 0.7, 3.0, 19.5, 29.9, 30.0, 200.0] {
            assert!((ln_less_digamma(x) - (x.ln() - digamma(x))).abs() < 1e-11, "{x}");
            assert!((ln_mass_at_mean(x) - (x * x.ln() - x - ln_gamma(x + 1.0))).abs() < 1e-12, "{x}");
        }
    }

    #[test]
    fn the_gamma_tail_is_continuous_where_its_method_changes() {
        for x in [99_000.0, 99_900.0, 100_400.0] {
            assert!((gamma_tail(1e5, x) - gamma_ur(1e5, x)).abs() < 1e-7, "{x}");
        }
    }

    #[test]
    fn ascent_finds_the_peak_or_the_bound() {
        for (start, peak, expected) in
            [(1.0, 37.0, 37.0), (90.0, 0.3, 0.3), (1.0, 500.0, 100.0), (200.0, 500.0, 200.0), (2.0, 2.0, 2.0)]
        {
            assert!((ascend(start, 0.1, 100.0, |x| 1.0 / x - 1.0 / peak) - expected).abs() < 1e-10);
        }
    }
}
