//! Sums of outer products over all the observations of a block, in register blocks.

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
    let mut i = 0;
    while i < left.width() {
        let height = next_block(left.width() - i, if roomy::<S>() { 6 } else { 2 });
        match height {
            6 if roomy::<S>() => band::<S, 6>(simd, left, i, right, totals),
            5 if roomy::<S>() => band::<S, 5>(simd, left, i, right, totals),
            4 if roomy::<S>() => band::<S, 4>(simd, left, i, right, totals),
            3 if roomy::<S>() => band::<S, 3>(simd, left, i, right, totals),
            2 => band::<S, 2>(simd, left, i, right, totals),
            _ => band::<S, 1>(simd, left, i, right, totals),
        }
        i += height;
    }
}

/// `I` columns of `left`, which stay in the first-level cache, against all of `right`.
#[inline(always)]
fn band<S: Simd, const I: usize>(simd: S, left: Tile, i: usize, right: Tile, totals: &mut Totals) {
    let mut j = 0;
    while j < right.width() {
        let width = next_block(right.width() - j, if roomy::<S>() { 4 } else { 2 });
        match width {
            4 if roomy::<S>() => block::<S, I, 4>(simd, left, i, right, j, totals),
            3 if roomy::<S>() => block::<S, I, 3>(simd, left, i, right, j, totals),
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
    for (left, right) in left.rows().zip(right.rows()) {
        let (left, right) = (&left[first_i..][..I], &right[first_j..][..J]);
        for i in 0..I {
            for j in 0..J {
                sums[i][j] = left[i].load(simd).mul_add(right[j].load(simd), sums[i][j]);
            }
        }
    }
    for (i, sums) in sums.iter().enumerate() {
        let first = (first_i + i) * right.width() + first_j;
        let factors = totals.factors.map_or(&[1.0; J][..], |factors| &factors[first..][..J]);
        let totals = &mut totals.sums[first..][..J];
        for j in 0..J {
            totals[j] += factors[j] * sums[j].reduce_sum();
        }
    }
}
