//! Moves one factor's columns from the corpus into lanes.

use std::ops::Range;
use std::sync::Arc;

use super::HALVES;
use super::layout::{Batch, Piece};
use crate::emission::{Block, Family};
use crate::vector::*;
use crate::{Codes, Column, Facts, Values, with_codes};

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

/// A whole batch in lanes, with codes as narrow as they can be.
#[derive(Debug)]
pub(super) enum Stored {
    Numbers(Vec<Lanes>),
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

    /// Packs a whole batch to keep.
    pub fn store(&self, level: Level, batch: &Batch) -> Stored {
        const STEPS_AT_ONCE: usize = 256;
        let (length, mut room) = (batch[0].length, Unpacked::default());
        let mut stored = match self {
            Self::Numbers { .. } => Stored::Numbers(Vec::with_capacity(length * HALVES * self.width())),
            Self::Symbols { .. } => Stored::Symbols(Codes::default()),
        };
        for first in (0..length).step_by(STEPS_AT_ONCE) {
            self.pack(level, batch, first..length.min(first + STEPS_AT_ONCE), &mut room);
            match &mut stored {
                Stored::Numbers(lanes) => lanes.extend_from_slice(&room.numbers),
                Stored::Symbols(codes) => {
                    let more = room.codes.as_flattened();
                    codes.extend(more.iter().copied().max().unwrap_or(0), more.iter().copied());
                }
            }
        }
        if let Stored::Symbols(codes) = &mut stored {
            with_codes!(codes, codes => codes.shrink_to_fit());
        }
        stored
    }

    /// Some steps of a batch: from `stored` if it was kept, or else straight from the corpus.
    pub fn block<'a>(
        &self,
        level: Level,
        batch: &Batch,
        stored: Option<&'a Stored>,
        steps: Range<usize>,
        room: &'a mut Unpacked,
    ) -> Block<'a> {
        let (width, rows) = (self.width(), steps.start * HALVES..steps.end * HALVES);
        match stored {
            None => self.pack(level, batch, steps, room),
            Some(Stored::Numbers(_)) => {}
            Some(Stored::Symbols(codes)) => {
                room.codes.resize(rows.len(), [0; WIDTH]);
                let wide = room.codes.as_flattened_mut();
                with_codes!(codes, codes => {
                    wide.iter_mut().zip(&codes[rows.start * WIDTH..]).for_each(|(wide, &code)| *wide = code.into());
                });
            }
        }
        let (numbers, codes, facts): (&[Lanes], &[[u32; WIDTH]], _) = match (self, stored) {
            (Self::Numbers { facts, .. }, Some(Stored::Numbers(lanes))) => {
                (&lanes[rows.start * width..rows.end * width], &[], *facts)
            }
            (Self::Numbers { facts, .. }, _) => (&room.numbers, &[], *facts),
            (Self::Symbols { .. }, _) => (&[], &room.codes, Facts::NONE),
        };
        Block { level, numbers: Tile::new(numbers, width, width), codes, facts }
    }

    fn pack(&self, level: Level, batch: &Batch, steps: Range<usize>, room: &mut Unpacked) {
        match self {
            Self::Numbers { columns, family, .. } => {
                let width = self.width();
                room.numbers.resize(steps.len() * HALVES * width, Lanes::default());
                dispatch!(level, simd => {
                    for (index, column) in columns.iter().enumerate() {
                        for half in 0..HALVES {
                            let out = &mut room.numbers[half * width + index * family.features()..];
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
