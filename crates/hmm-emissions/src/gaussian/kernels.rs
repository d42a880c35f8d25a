//! Vector kernels for a full covariance matrix. Both subtract the mean as they load, so they need no scratch space.

use hmm_core::vector::*;

/// Rows of the whitening matrix in a register block.
pub(super) const PANEL: usize = 8;

/// Observations, and the point that they deviate from.
#[derive(Clone, Copy)]
pub(super) struct Deviations<'a> {
    pub values: Tile<'a>,
    pub centre: &'a [f64],
}

/// Writes `constant` − |W d|² to one column of `out`. The lower-triangular `whitener` W comes in panels of eight
/// rows, each listed column by column up to the diagonal.
#[inline(always)]
pub(super) fn score<S: Simd>(
    simd: S,
    deviations: Deviations,
    whitener: &[[f64; PANEL]],
    constant: f64,
    state: usize,
    out: &mut TileMut,
) {
    let (mut inputs, mut outputs) = (deviations.values.rows(), out.rows());
    while let (Some(upper), Some(lower)) = (inputs.next(), inputs.next()) {
        let sums = if roomy::<S>() {
            distances(simd, whitener, deviations.centre, [upper, lower])
        } else {
            [
                distances(simd, whitener, deviations.centre, [upper])[0],
                distances(simd, whitener, deviations.centre, [lower])[0],
            ]
        };
        for &sum in &sums {
            let Some(out) = outputs.next() else { return };
            out[state].store(splat(simd, constant) - sum);
        }
    }
}

#[inline(always)]
fn distances<S: Simd, const R: usize>(
    simd: S,
    mut whitener: &[[f64; PANEL]],
    centre: &[f64],
    rows: [&[Lanes]; R],
) -> [Vector<S>; R] {
    let mut totals = [splat(simd, 0.0); R];
    for first in (0..centre.len()).step_by(PANEL) {
        let weights;
        (weights, whitener) = whitener.split_at(centre.len().min(first + PANEL));
        let height = centre.len() - first;
        match height {
            1..=2 => add_squares::<S, R, 0, 2>(simd, weights, first, centre, rows, &mut totals),
            5..=6 if roomy::<S>() => add_squares::<S, R, 0, 6>(simd, weights, first, centre, rows, &mut totals),
            7.. if roomy::<S>() => add_squares::<S, R, 0, PANEL>(simd, weights, first, centre, rows, &mut totals),
            _ => add_squares::<S, R, 0, 4>(simd, weights, first, centre, rows, &mut totals),
        }
        // Narrow registers hold only half a panel's sums.
        if height > 4 && !roomy::<S>() {
            add_squares::<S, R, 4, 4>(simd, weights, first + 4, centre, rows, &mut totals);
        }
    }
    totals
}

/// Adds the squares of `I` whitened deviations, from number `first` on, which is row `ROW` of its panel.
#[inline(always)]
fn add_squares<S: Simd, const R: usize, const ROW: usize, const I: usize>(
    simd: S,
    weights: &[[f64; PANEL]],
    first: usize,
    centre: &[f64],
    rows: [&[Lanes]; R],
    totals: &mut [Vector<S>; R],
) {
    let (rows, centre) = (rows.map(|row| &row[..weights.len()]), &centre[..weights.len()]);
    let mut whitened = [[splat(simd, 0.0); I]; R];
    for (column, weights) in weights[..first].iter().enumerate() {
        for r in 0..R {
            let deviation = rows[r][column].load(simd) - centre[column];
            for i in 0..I {
                whitened[r][i] = deviation.mul_add(weights[ROW + i], whitened[r][i]);
            }
        }
    }
    // The triangle on the diagonal.
    for k in 0..I {
        let Some(weights) = weights.get(first + k) else { break };
        for r in 0..R {
            let deviation = rows[r][first + k].load(simd) - centre[first + k];
            for i in k..I {
                whitened[r][i] = deviation.mul_add(weights[ROW + i], whitened[r][i]);
            }
        }
    }
    for (total, whitened) in totals.iter_mut().zip(&whitened) {
        for &value in whitened {
            *total = value.mul_add(value, *total);
        }
    }
}

/// Adds Σ γ, Σ γ d and the lower triangle of Σ γ d dᵀ to `totals`, where γ is one column of `posteriors`.
#[inline(always)]
pub(super) fn accumulate<S: Simd>(
    simd: S,
    deviations: Deviations,
    posteriors: Tile,
    state: usize,
    totals: &mut [f64],
    fetch: &mut impl FnMut(),
) {
    let mut count = splat(simd, 0.0);
    for weights in posteriors.rows() {
        count += weights[state].load(simd);
    }
    totals[0] += count.reduce_sum();
    let side = if roomy::<S>() { 4 } else { 2 };
    for i in (0..deviations.centre.len()).step_by(side) {
        for j in (0..=i).step_by(side) {
            match (roomy::<S>(), i == j) {
                (true, true) => moments::<S, 4, true>(simd, deviations, posteriors, state, (i, j), totals, fetch),
                (true, false) => moments::<S, 4, false>(simd, deviations, posteriors, state, (i, j), totals, fetch),
                (false, true) => moments::<S, 2, true>(simd, deviations, posteriors, state, (i, j), totals, fetch),
                (false, false) => moments::<S, 2, false>(simd, deviations, posteriors, state, (i, j), totals, fetch),
            }
        }
    }
}

/// One `B` × `B` block of the second moments. A block on the `DIAGONAL` also takes its columns' first moments.
#[inline(always)]
fn moments<S: Simd, const B: usize, const DIAGONAL: bool>(
    simd: S,
    Deviations { values, centre }: Deviations,
    posteriors: Tile,
    state: usize,
    (first_i, first_j): (usize, usize),
    totals: &mut [f64],
    fetch: &mut impl FnMut(),
) {
    let (size, zero) = (centre.len(), splat(simd, 0.0));
    // A block that overhangs the matrix repeats the last column.
    let down: [usize; B] = std::array::from_fn(|i| (first_i + i).min(size - 1));
    let (down_centre, across_centre) = (down.map(|column| centre[column]), &centre[first_j..]);
    let (mut firsts, mut seconds) = ([zero; B], [[zero; B]; B]);
    for (row, weights) in values.rows().zip(posteriors.rows()) {
        let (row, weight) = (&row[..size], weights[state].load(simd));
        let mut across = [zero; B];
        for j in 0..if DIAGONAL { 0 } else { B } {
            across[j] = weight * (row[first_j..][..B][j].load(simd) - across_centre[..B][j]);
        }
        fetch();
        for i in 0..B {
            let deviation = row[down[i]].load(simd) - down_centre[i];
            if DIAGONAL {
                across[i] = weight * deviation;
                firsts[i] += across[i];
            }
            for j in 0..B {
                if !DIAGONAL || j <= i {
                    seconds[i][j] = deviation.mul_add(across[j], seconds[i][j]);
                }
            }
        }
    }
    for i in 0..B {
        if first_i + i >= size {
            break;
        }
        if DIAGONAL {
            totals[1 + first_i + i] += firsts[i].reduce_sum();
        }
        for j in 0..B {
            if !DIAGONAL || j <= i {
                totals[1 + size + (first_i + i) * size + first_j + j] += seconds[i][j].reduce_sum();
            }
        }
    }
}
