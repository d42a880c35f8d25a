//! Sums of outer products over all the observations of a block, in register blocks.

use std::ops::Range;

use super::*;

/// Adds Σ over rows and lanes of `left[i] · right[j]` to `totals[i * right.width() + j]`.
pub fn outer_products(level: Level, left: Tile, right: Tile, totals: &mut [f64]) {
    add_outer_products(level, left, right, Totals { sums: totals, factors: None });
}

/// Where the sums go, each multiplied by its factor if there are any.
pub(crate) struct Totals<'a> {
    pub sums: &'a mut [f64],
    pub factors: Option<&'a [f64]>,
}

pub(crate) fn add_outer_products(level: Level, left: Tile, right: Tile, mut totals: Totals) {
    dispatch!(level, simd => blocks(simd, left, right, &mut totals));
}

#[inline(always)]
fn blocks<S: Simd>(simd: S, left: Tile, right: Tile, totals: &mut Totals) {
    let panel = (256 << 10) / (size_of::<Lanes>() * right.height().max(1));
    let mut first = 0;
    while first < right.width() {
        // Each panel of `right` stays in the second-level cache while all of `left` passes.
        let width = next_block(right.width() - first, panel.max(8)).next_multiple_of(4).min(right.width() - first);
        bands(simd, left, right, first..first + width, totals);
        first += width;
    }
}

#[inline(always)]
fn bands<S: Simd>(simd: S, left: Tile, right: Tile, panel: Range<usize>, totals: &mut Totals) {
    let mut i = 0;
    while i < left.width() {
        let height = next_block(left.width() - i, if roomy::<S>() { 6 } else { 2 });
        match height {
            6 if roomy::<S>() => band::<S, 6>(simd, left, i, right, panel.clone(), totals),
            5 if roomy::<S>() => band::<S, 5>(simd, left, i, right, panel.clone(), totals),
            4 if roomy::<S>() => band::<S, 4>(simd, left, i, right, panel.clone(), totals),
            3 if roomy::<S>() => band::<S, 3>(simd, left, i, right, panel.clone(), totals),
            2 => band::<S, 2>(simd, left, i, right, panel.clone(), totals),
            _ => band::<S, 1>(simd, left, i, right, panel.clone(), totals),
        }
        i += height;
    }
}

/// `I` columns of `left`, which stay in the first-level cache, against a panel of `right`.
#[inline(always)]
fn band<S: Simd, const I: usize>(simd: S, left: Tile, i: usize, right: Tile, panel: Range<usize>, totals: &mut Totals) {
    let mut j = panel.start;
    while j < panel.end {
        let width = next_block(panel.end - j, if roomy::<S>() { 4 } else { 3 });
        match width {
            4 if roomy::<S>() => block::<S, I, 4>(simd, left, i, right, j, totals),
            3 => block::<S, I, 3>(simd, left, i, right, j, totals),
            2 => block::<S, I, 2>(simd, left, i, right, j, totals),
            _ => block::<S, I, 1>(simd, left, i, right, j, totals),
        }
        j += width;
    }
}

#[inline(always)]
fn block<S: Simd, const I: usize, const J: usize>(
    simd: S,
    left: Tile,
    first_i: usize,
    right: Tile,
    first_j: usize,
    totals: &mut Totals,
) {
    let mut sums = [[splat(simd, 0.0); J]; I];
    let (mut left_rows, mut right_rows) = (left.rows(), right.rows());
    while let (Some(left), Some(right)) = (left_rows.next(), right_rows.next()) {
        let (left, right) = (&left[first_i..][..I], &right[first_j..][..J]);
        for i in 0..I {
            for j in 0..J {
                sums[i][j] = left[i].load(simd).mul_add(right[j].load(simd), sums[i][j]);
            }
        }
    }
    let mut reduced = [[0.0; 4]; I];
    for i in 0..I {
        reduced[i] = sum_lanes(sums[i]);
    }
    for (i, sums) in reduced.iter().enumerate() {
        let first = (first_i + i) * right.width() + first_j;
        let factors: [f64; J] =
            totals.factors.and_then(|factors| factors[first..].first_chunk().copied()).unwrap_or([1.0; J]);
        let totals = &mut totals.sums[first..][..J];
        for j in 0..J {
            totals[j] += factors[j] * sums[j];
        }
    }
}

/// The sum of the lanes of each of up to four vectors, which share their shuffles.
#[inline(always)]
fn sum_lanes<S: Simd, const J: usize>(vectors: [Vector<S>; J]) -> [f64; 4] {
    #[inline(always)]
    fn neighbours<S: Simd>(a: Vector<S>, b: Vector<S>) -> Vector<S> {
        let (even, odd) = a.deinterleave(b);
        even + odd
    }
    let halves = neighbours(neighbours(vectors[0], vectors[1 % J]), neighbours(vectors[2 % J], vectors[3 % J]));
    neighbours(halves, halves).split().0.to_array()
}
