//! Moves one factor's columns from the corpus into lanes.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::HALVES;
use super::layout::{Batch, Layout, Piece, parts};
use crate::emission::{Block, Family, Upcoming};
use crate::vector::*;
use crate::{Codes, Column, Facts, Values, hints, with_codes};

/// Columns that have been checked against a family.
#[derive(Debug)]
pub(super) enum Source {
    Numbers {
        columns: Vec<Column>,
        family: Arc<dyn Family>,
        facts: Facts,
    },
    /// `recode` takes the column's codes to the model's.
    Symbols {
        column: Column,
        recode: Vec<u32>,
    },
}

/// Every batch in lanes, one after another, with codes as narrow as they can be.
#[derive(Debug)]
pub(super) enum Stored {
    Numbers(Buffer),
    /// Small counts plus 1, with 0 for a missing one. Widening them costs less than streaming them from memory.
    Counts(Codes),
    Symbols(Codes),
}

/// Room for a block that is not stored as a family reads it.
#[derive(Default)]
pub(super) struct Unpacked {
    numbers: Vec<Lanes>,
    codes: Vec<[u32; WIDTH]>,
}

/// The piece whose data a lane shows, and the row at `step`. Past its end a lane repeats its last observation,
/// and an unused lane follows the first, so families only ever see values that are really in the corpus.
#[inline(always)]
fn shown(batch: &Batch, lane: usize) -> &Piece {
    if batch[lane].length > 0 { &batch[lane] } else { &batch[0] }
}

/// The values that a lane shows in `steps`, as far as it has any, and the one that pads the rest.
#[inline(always)]
fn lane_values<'a, T: Copy>(values: &'a [T], batch: &Batch, lane: usize, steps: &Range<usize>) -> (&'a [T], T) {
    let values = &values[shown(batch, lane).rows()];
    (&values[steps.start.min(values.len())..steps.end.min(values.len())], values[values.len() - 1])
}

fn numbers(column: &Column) -> &[f64] {
    match column.values() {
        Values::Numbers(numbers) => numbers.values(),
        Values::Symbols(_) => &[],
    }
}

impl Source {
    /// Entries in a row of lanes.
    pub fn width(&self) -> usize {
        match self {
            Self::Numbers { columns, family, .. } => columns.len() * family.features(),
            Self::Symbols { .. } => 0,
        }
    }

    /// Adds the parameter-free part of each piece's log-likelihood.
    pub fn add_constants(&self, batch: &Batch, constants: &mut [f64]) {
        if let Self::Numbers { columns, family, facts } = self {
            let columns: Vec<_> = columns.iter().map(numbers).collect();
            for (piece, constant) in batch.iter().zip(constants) {
                *constant += family.constant(&columns, *facts, piece.rows());
            }
        }
    }

    /// Packs the whole corpus to keep.
    pub fn store(&self, level: Level, layout: &Layout) -> Stored {
        let rows = HALVES * layout.steps_before[layout.batches.len()];
        match self {
            Self::Numbers { family, facts, .. }
                if family.features() == 1
                    && facts.whole
                    && facts.min >= 0.0
                    && facts.max < u16::MAX.into()
                    && self.width() > 2 =>
            {
                let mut codes = Codes::holding(facts.max as u32 + 1);
                with_codes!(&mut codes, codes => {
                    *codes = hints::zeros(rows * self.width() * WIDTH);
                    self.pack_all(level, layout, codes, |room, out| {
                        // NaN converts to 0.
                        out.iter_mut().zip(bytemuck::cast_slice::<_, f64>(&room.numbers)).for_each(|(code, count)| *code = (count + 1.0) as _);
                    });
                });
                Stored::Counts(codes)
            }
            Self::Numbers { .. } => {
                let mut numbers = Buffer::zeros(rows * self.width());
                self.pack_all(level, layout, numbers.lanes_mut(), |room, out| out.copy_from_slice(&room.numbers));
                Stored::Numbers(numbers)
            }
            Self::Symbols { recode, .. } => {
                let mut codes = Codes::holding(recode.iter().copied().max().unwrap_or(0));
                with_codes!(&mut codes, codes => {
                    *codes = hints::zeros(rows * WIDTH);
                    self.pack_all(level, layout, codes, |room, out| {
                        out.iter_mut().zip(room.codes.as_flattened()).for_each(|(narrow, &code)| *narrow = code as _);
                    });
                });
                Stored::Symbols(codes)
            }
        }
    }

    /// Packs a few steps at a time, and has `keep` move each lot into its share of `out`.
    fn pack_all<T: Send>(
        &self,
        level: Level,
        layout: &Layout,
        mut out: &mut [T],
        keep: impl Fn(&Unpacked, &mut [T]) + Sync,
    ) {
        const STEPS_AT_ONCE: usize = 128;
        const LEAST_TASK: usize = 1 << 14;
        let per_step = out.len() / layout.steps_before[layout.batches.len()];
        let tasks = (out.len() / LEAST_TASK).clamp(1, 256);
        let mut shares = Vec::new();
        for batches in layout.split(0..layout.batches.len(), tasks) {
            let share;
            (share, out) =
                out.split_at_mut((layout.steps_before[batches.end] - layout.steps_before[batches.start]) * per_step);
            shares.push((batches, share));
        }
        shares.into_par_iter().for_each(|(batches, mut out)| {
            let mut room = Unpacked::default();
            for batch in &layout.batches[batches] {
                for steps in parts(0..batch[0].length, STEPS_AT_ONCE) {
                    let lot;
                    (lot, out) = out.split_at_mut(steps.len() * per_step);
                    self.pack(level, batch, steps, &mut room);
                    keep(&room, lot);
                }
            }
        });
    }

    /// Some steps of a batch that has `before` steps of others before it: from `stored` if the corpus was
    /// kept, or else straight from its columns.
    pub fn block<'a>(
        &self,
        level: Level,
        (batch, before): (&Batch, usize),
        stored: Option<&'a Stored>,
        steps: Range<usize>,
        room: &'a mut Unpacked,
    ) -> Block<'a> {
        let width = self.width();
        let rows = (before + steps.start) * HALVES..(before + steps.end) * HALVES;
        match stored {
            None => self.pack(level, batch, steps, room),
            Some(Stored::Numbers(_)) => {}
            Some(Stored::Counts(codes)) => {
                room.numbers.resize(rows.len() * width, Lanes::default());
                with_codes!(codes, codes => widen_counts(level, &codes[rows.start * width * WIDTH..], &mut room.numbers));
            }
            Some(Stored::Symbols(codes)) => {
                room.codes.resize(rows.len(), [0; WIDTH]);
                let wide = room.codes.as_flattened_mut();
                with_codes!(codes, codes => {
                    hints::prefetch(codes.as_ptr().wrapping_add(rows.end * WIDTH), size_of_val(&codes[..wide.len()]));
                    wide.iter_mut().zip(&codes[rows.start * WIDTH..]).for_each(|(wide, &code)| *wide = code.into());
                });
            }
        }
        let (numbers, codes, facts): (&[Lanes], &[[u32; WIDTH]], _) = match (self, stored) {
            (Self::Numbers { facts, .. }, Some(Stored::Numbers(numbers))) => {
                (&numbers.lanes()[rows.start * width..rows.end * width], &[], *facts)
            }
            (Self::Numbers { facts, .. }, _) => (&room.numbers, &[], *facts),
            (Self::Symbols { .. }, _) => (&[], &room.codes, Facts::NONE),
        };
        // Only numbers that are kept come straight from memory, one block after another.
        let bytes = if matches!(stored, Some(Stored::Numbers(_))) { size_of_val(numbers) } else { 0 };
        let upcoming = Upcoming { address: numbers.as_ptr_range().end.addr(), bytes };
        Block { level, numbers: Tile::new(numbers, width, width), codes, facts, upcoming }
    }

    fn pack(&self, level: Level, batch: &Batch, steps: Range<usize>, room: &mut Unpacked) {
        match self {
            Self::Numbers { columns, family, .. } => {
                let width = self.width();
                room.numbers.resize(steps.len() * HALVES * width, Lanes::default());
                dispatch!(level, simd => {
                    for (index, column) in columns.iter().enumerate() {
                        // Each lane of each column is a stream of its own, too many for the hardware to follow.
                        let (next, ahead) = columns.get(index + 1).map_or((&columns[0], steps.len()), |next| (next, 0));
                        for piece in batch.iter().filter(|piece| piece.length > steps.start + ahead) {
                            let first = piece.first_row + steps.start + ahead;
                            hints::prefetch(numbers(next)[first..].as_ptr(), (steps.len() + WIDTH - 1) * size_of::<f64>());
                        }
                        for half in 0..HALVES { let out = &mut room.numbers[half * width + index * family.features()..];
                            pack_numbers(simd, numbers(column), batch, half, &steps, out, HALVES * width);
                        }
                    }
                });
                family.prepare(level, &mut room.numbers);
            }
            Self::Symbols { column, recode } => {
                let Values::Symbols(symbols) = column.values() else { return };
                room.codes.resize(steps.len() * HALVES, [0; WIDTH]);
                let (out, _) = room.codes.as_chunks_mut::<HALVES>();
                with_codes!(symbols.codes(), codes => {
                    for lane in 0..HALVES * WIDTH {
                        let (codes, padding) = lane_values(codes, batch, lane, &steps);
                        let (real, padded) = out.split_at_mut(codes.len());
                        for (step, &code) in real.iter_mut().zip(codes) {
                            step[lane / WIDTH][lane % WIDTH] = recode[code as usize];
                        }
                        padded.iter_mut().for_each(|step| step[lane / WIDTH][lane % WIDTH] = recode[padding as usize]);
                    }
                });
            }
        }
    }
}

fn widen_counts<T: Copy + Into<u64>>(level: Level, codes: &[T], out: &mut [Lanes]) {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    hints::prefetch(codes.as_ptr().wrapping_add(out.len() * WIDTH), size_of_val(&codes[..out.len() * WIDTH]).min(4096));
    dispatch!(level, simd => {
        for (out, codes) in out.iter_mut().zip(codes.as_chunks::<WIDTH>().0) {
            let biased = Lanes(codes.map(|code| f64::from_bits(code.into() | TWO_TO_52.to_bits()))).load(simd);
            out.store(biased.simd_gt(TWO_TO_52).select(biased - (TWO_TO_52 + 1.0), splat(simd, f64::NAN)));
        }
    });
}

/// Writes one column of one half to every `stride`-th entry of `out`, transposing eight steps at a time.
#[inline(always)]
fn pack_numbers<S: Simd>(
    simd: S,
    values: &[f64],
    batch: &Batch,
    half: usize,
    steps: &Range<usize>,
    out: &mut [Lanes],
    stride: usize,
) {
    let lanes: [_; WIDTH] = std::array::from_fn(|lane| lane_values(values, batch, half * WIDTH + lane, steps));
    for first in (0..steps.len()).step_by(WIDTH) {
        let mut rows = [splat(simd, 0.0); WIDTH];
        for (row, &(values, padding)) in rows.iter_mut().zip(&lanes) {
            let values = &values[first.min(values.len())..];
            *row = match values.first_chunk() {
                Some(full) => Vector::load_array_ref(simd, full),
                None => Lanes(std::array::from_fn(|step| values.get(step).copied().unwrap_or(padding))).load(simd),
            };
        }
        for (step, &vector) in transpose(rows).iter().enumerate() {
            let Some(out) = out.get_mut((first + step) * stride) else { break };
            out.store(vector);
        }
    }
}
