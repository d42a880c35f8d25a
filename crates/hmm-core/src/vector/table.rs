//! Look-ups by symbol. Eight table rows are loaded whole and transposed in registers, which beats a gather.

use super::*;

/// A number for every pair of a code and a state, with each code's numbers side by side.
#[derive(Debug)]
pub struct Table {
    lanes: Buffer,
    states: usize,
}

impl Table {
    /// How many numbers a code occupies, here and in the totals of [`scatter`]: `states` rounded up to whole lanes.
    pub fn stride(states: usize) -> usize {
        states.next_multiple_of(WIDTH)
    }

    /// Tabulates `entry(code, state)`.
    pub fn new(codes: usize, states: usize, entry: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        /// Codes filled in together, state by state, so that reads of a state-major source are consecutive.
        const TOGETHER: usize = 32;
        let (stride, mut lanes) = (Self::stride(states), Buffer::zeros(codes * states.div_ceil(WIDTH)));
        crate::bulk::for_parts(lanes.numbers_mut(), stride, |first, part| {
            for (first, rows) in (first / stride..).step_by(TOGETHER).zip(part.chunks_mut(TOGETHER * stride)) {
                for state in 0..states {
                    (first..)
                        .zip(rows.chunks_exact_mut(stride))
                        .for_each(|(code, row)| row[state] = entry(code, state));
                }
            }
        });
        Self { lanes, states }
    }

    /// The table's rows, for [`Rows::look_up`].
    #[inline(always)]
    pub(crate) fn rows(&self) -> Rows<'_> {
        Rows { lanes: self.lanes.lanes(), groups: self.states.div_ceil(WIDTH) }
    }

    /// Writes `entry(code, state)` for the codes of each row into that row of `out`.
    pub fn gather(&self, level: Level, codes: &[[u32; WIDTH]], out: &mut TileMut) {
        self.fetch::<false>(level, codes, out);
    }

    /// Adds those entries to `out` instead.
    pub fn add(&self, level: Level, codes: &[[u32; WIDTH]], out: &mut TileMut) {
        self.fetch::<true>(level, codes, out);
    }

    fn fetch<const ADD: bool>(&self, level: Level, codes: &[[u32; WIDTH]], out: &mut TileMut) {
        dispatch!(level, simd => {
            let rows = self.rows();
            for (codes, out) in codes.iter().zip(out.rows()) {
                for (group, out) in out[..self.states].chunks_mut(WIDTH).enumerate() {
                    for (state, &vector) in rows.look_up(simd, codes, group).iter().enumerate() {
                        let Some(out) = out.get_mut(state) else { break };
                        out.store(if ADD { out.load(simd) + vector } else { vector });
                    }
                }
            }
        });
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    lanes: &'a [Lanes],
    groups: usize,
}

impl Rows<'_> {
    /// The entries of eight codes, for the states from `8 * group` on: a vector for each state.
    #[inline(always)]
    pub fn look_up<S: Simd>(self, simd: S, codes: &[u32; WIDTH], group: usize) -> [Vector<S>; WIDTH] {
        let mut rows = [splat(simd, 0.0); WIDTH];
        for lane in 0..WIDTH {
            rows[lane] = self.lanes[codes[lane] as usize * self.groups + group].load(simd);
        }
        transpose(rows)
    }
}

/// Adds each observation's weights to `totals[code * Table::stride(states) + state]`.
pub fn scatter(level: Level, codes: &[[u32; WIDTH]], weights: Tile, totals: &mut [f64]) {
    let groups = weights.width().div_ceil(WIDTH);
    let (totals, _) = totals.as_chunks_mut::<WIDTH>();
    dispatch!(level, simd => {
        for (codes, row) in codes.iter().zip(weights.rows()) {
            for (group, row) in row[..weights.width()].chunks(WIDTH).enumerate() {
                let vectors = transpose(load_padded(simd, row));
                for lane in 0..WIDTH {
                    let total = &mut totals[codes[lane] as usize * groups + group];
                    (Vector::load_array_ref(simd, total) + vectors[lane]).store_array(total);
                }
            }
        }
    });
}

/// Up to eight vectors, and zeros after them.
#[inline(always)]
pub(crate) fn load_padded<S: Simd>(simd: S, row: &[Lanes]) -> [Vector<S>; WIDTH] {
    let mut vectors = [splat(simd, 0.0); WIDTH];
    for (index, vector) in vectors.iter_mut().enumerate() {
        let Some(lanes) = row.get(index) else { break };
        *vector = lanes.load(simd);
    }
    vectors
}

/// An 8 × 8 transposition: three rounds of the perfect shuffle.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(mut rows: [Vector<S>; WIDTH]) -> [Vector<S>; WIDTH] {
    for _ in 0..3 {
        let before = rows;
        for pair in 0..WIDTH / 2 {
            (rows[2 * pair], rows[2 * pair + 1]) = before[pair].interleave(before[pair + WIDTH / 2]);
        }
    }
    rows
}
