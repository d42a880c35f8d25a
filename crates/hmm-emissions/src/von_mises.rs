//! Von Mises, for directions: f(x) = e^(κ cos(x − μ)) / 2π I₀(κ).

use std::f64::consts::{PI, TAU};

use hmm_core::emission::{Moments, Support, wrapped};
use hmm_core::vector::*;
use hmm_core::{Domain, Facts, Random};
use rand::RngExt;

use crate::gaussian::Normal;
use crate::special::ascend;
use crate::{Cell, Coefficients, Columnwise, Terms, Univariate};

/// Independent angles in radians. The parameters are `means` and `concentrations`, by state and column.
pub type VonMises = Columnwise<VonMisesColumn>;

/// One column of [`VonMises`].
#[derive(Debug)]
pub struct VonMisesColumn;

const MEAN: usize = 0;
const CONCENTRATION: usize = 1;

/// From uniform for all purposes, to a spread of a ten-thousandth of a radian, where the state has collapsed.
const CONCENTRATION_RANGE: (f64, f64) = (1e-9, 1e8);

/// e^−x Iₙ(x), the scaled modified Bessel function of order 0 or 1: its power series, or for large x its
/// asymptotic one.
fn bessel(order: u32, x: f64) -> f64 {
    let sum = |first: f64, ratio: &dyn Fn(f64) -> f64| {
        let terms = (1..).scan(first, |term, k| Some(std::mem::replace(term, *term * ratio(f64::from(k)))));
        terms.take_while(|term| term.abs() > 1e-18 * first).sum::<f64>()
    };
    let order = f64::from(order);
    if x < 30.0 {
        sum((x / 2.0).powf(order), &|k| x * x / (4.0 * k * (k + order))) * (-x).exp()
    } else {
        sum(1.0, &|k| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k * x)) / (TAU * x).sqrt()
    }
}

/// The mass from the mean to `offset` from it, counting whole turns.
fn mass_to(concentration: f64, offset: f64) -> f64 {
    let (within, turns) = (wrapped(offset), (offset / TAU).round());
    if concentration > 500.0 {
        // 2√κ sin(x / 2) is standard normal, to within 0.03 / κ.
        return turns + Normal::cumulative(&[0.0, 1.0], 2.0 * concentration.sqrt() * (within / 2.0).sin()) - 0.5;
    }
    // The Fourier series, whose coefficients Iⱼ / I₀ are products of ratios that a backward recurrence gives.
    let (mut ratio, mut series) = (0.0, 0.0);
    for j in (1..12 + (8.0 * concentration.sqrt()) as u32).rev().map(f64::from) {
        ratio = concentration / (2.0 * j + concentration * ratio);
        series = ratio * ((j * within).sin() / j + series);
    }
    turns + within / TAU + series / PI
}

impl Univariate for VonMisesColumn {
    const NAME: &'static str = "von-mises";
    const ABOUT: &'static str = "Directions and turning angles, in radians";
    const SUPPORT: Support = Support::Angles;
    const PARAMETERS: &'static [(&'static str, Domain)] =
        &[("means", Domain::Angle), ("concentrations", Domain::NonNegative)];
    /// The angle, its cosine and its sine.
    const FEATURES: usize = 3;
    const STATISTICS: usize = 2;

    /// Angles lie within one turn, from −π or from 0, and cover much of it. Other small numbers would tie with a
    /// Gaussian, and leave the winner to chance.
    fn suits(column: Facts) -> bool {
        let within = |least: f64| least - 0.02 <= column.min && column.max <= least + TAU + 0.02;
        (within(-PI) || within(0.0)) && column.max - column.min > 2.5
    }

    fn guess(moments: Moments) -> Vec<f64> {
        vec![wrapped(moments.mean), moments.deviation.powi(-2).min(100.0)]
    }

    #[inline(always)]
    fn prepare<S: Simd>(features: &mut Terms<S>) {
        for (lane, angle) in features[0].to_array().into_iter().enumerate() {
            (features[2][lane], features[1][lane]) = angle.sin_cos();
        }
    }

    fn coefficients(parameters: &[f64], _: bool) -> Coefficients {
        let ((sine, cosine), concentration) = (parameters[MEAN].sin_cos(), parameters[CONCENTRATION]);
        Coefficients::new(
            -concentration - (TAU * bessel(0, concentration)).ln(),
            [concentration * cosine, concentration * sine],
        )
    }

    #[inline(always)]
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; 6], _: bool, sum: Vector<S>) -> Vector<S> {
        features[1].mul_add(terms[0], features[2].mul_add(terms[1], sum))
    }

    #[inline(always)]
    fn accumulate<S: Simd>(features: &Terms<S>, _: &[f64; 6], weight: Vector<S>, sums: &mut Terms<S>) {
        sums[0] = weight.mul_add(features[1], sums[0]);
        sums[1] = weight.mul_add(features[2], sums[1]);
    }

    fn maximise(count: f64, sums: &[f64], cell: &mut Cell) {
        let ((sine, cosine), (least, most)) = (cell.set(MEAN, sums[1].atan2(sums[0])).sin_cos(), CONCENTRATION_RANGE);
        let alignment = (sums[0] * cosine + sums[1] * sine) / count;
        let slope = |concentration: f64| alignment - bessel(1, concentration) / bessel(0, concentration);
        let old = cell.get(CONCENTRATION).max(least);
        let best = ascend(old, least, most, slope);
        // When it is narrow, the standard deviation is 1 / √κ.
        cell.note_deviation(best.sqrt().recip());
        if cell.set(CONCENTRATION, best.min(cell.least_deviation().powi(-2).max(old))) >= most {
            cell.collapsed();
        }
    }

    /// Best and Fisher's rejection from a wrapped Cauchy distribution.
    fn sample(parameters: &[f64], random: &mut Random) -> f64 {
        let concentration = parameters[CONCENTRATION].clamp(CONCENTRATION_RANGE.0, 1e14);
        let root = (1.0 + 1_f64.hypot(2.0 * concentration)) / (2.0 * concentration);
        loop {
            let angle = random.random_range(-PI..PI);
            let cosine = (1.0 + root * angle.cos()) / (root + angle.cos());
            let gap = concentration * (root - cosine);
            if random.random::<f64>() <= gap * (1.0 - gap).exp() {
                return wrapped(parameters[MEAN] + cosine.clamp(-1.0, 1.0).acos().copysign(angle));
            }
        }
    }

    fn mean(parameters: &[f64]) -> f64 {
        wrapped(parameters[MEAN])
    }

    /// From −π, where the circle is cut.
    fn cumulative(parameters: &[f64], x: f64) -> f64 {
        let up_to = |x: f64| mass_to(parameters[CONCENTRATION], x - parameters[MEAN]);
        (up_to(if x.abs() <= PI { x } else { wrapped(x) }) - up_to(-PI)).clamp(0.0, 1.0)
    }
}
