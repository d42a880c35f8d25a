//! Moves one factor's columns from the corpus into lanes.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::HALVES;
use super::layout::{Batch, Piece, parts};
use crate::emission::{Block, Family, Upcoming};
use crate::store::Window;
use crate::vector::*;
use crate::{Column, Facts, Store, Values, hints, with_codes};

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

/// Room for a block that is not in memory as a family reads it.
#[derive(Default)]
pub(super) struct Unpacked {
    pub numbers: Vec<Lanes>,
    pub codes: Vec<[u32; WIDTH]>,
    /// For each source that is in the temporary file.
    pub windows: Vec<Window>,
}

/// The piece whose data a lane shows, and the row at `step`. Past its end a lane repeats its last observation,
/// and an unused lane follows the first, so families only ever see values that are really in the corpus.
#[inline(always)]
fn shown(batch: &Batch, lane: usize) -> &Piece {
    if batch[lane].length > 0 { &batch[lane] } else { &batch[0] }
}

/// The values that a lane shows in `steps`, as far as it has any, and the one that pads the rest.
#[inline(always)]
fn lane_values<'a, T: Pod>(
    values: &'a Store<T>,
    batch: &Batch,
    lane: usize,
    steps: &Range<usize>,
) -> (Cow<'a, [T]>, T) {
    let &Piece { first_row, length, .. } = shown(batch, lane);
    let own = values.read(first_row + steps.start.min(length)..first_row + steps.end.min(length));
    let last = own.last().copied().unwrap_or_else(|| values.get(first_row + length - 1));
    (own, last)
}

fn numbers(column: &Column) -> &Store<f64> {
    match column.values() {
        Values::Numbers(numbers) => numbers.values(),
        Values::Symbols(_) => unreachable!("a family's columns are checked to be numbers"),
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

    pub fn columns(&self) -> &[Column] {
        match self {
            Self::Numbers { columns, .. } => columns,
            Self::Symbols { column, .. } => std::slice::from_ref(column),
        }
    }

    /// Whether its log-densities may have a parameter-free part.
    pub fn has_constants(&self) -> bool {
        matches!(self, Self::Numbers { .. })
    }

    /// Adds the parameter-free part of each piece's log-likelihood.
    pub fn add_constants(&self, batch: &Batch, constants: &mut [f64]) {
        /// The values looked at in one call.
        const AT_ONCE: usize = 1 << 16;
        let Self::Numbers { columns, family, facts } = self else { return };
        let whole: Option<Vec<_>> = columns.iter().map(|column| numbers(column).in_memory()).collect();
        for (piece, constant) in batch.iter().zip(constants) {
            for rows in parts(piece.first_row..piece.first_row + piece.length, AT_ONCE.div_ceil(columns.len())) {
                *constant += match &whole {
                    Some(whole) => family.constant(whole, *facts, rows),
                    None => {
                        let read: Vec<_> = columns.iter().map(|column| numbers(column).read(rows.clone())).collect();
                        family.constant(&read.iter().map(AsRef::as_ref).collect::<Vec<_>>(), *facts, 0..rows.len())
                    }
                };
            }
        }
    }

    /// Some steps of a batch, straight from the columns.
    pub fn block<'a>(&self, level: Level, batch: &Batch, steps: Range<usize>, room: &'a mut Unpacked) -> Block<'a> {
        self.pack(level, batch, steps, room);
        let (width, upcoming) = (self.width(), Upcoming::default());
        let (numbers, codes, facts): (&[Lanes], &[[u32; WIDTH]], _) = match self {
            Self::Numbers { facts, .. } => (&room.numbers, &[], *facts),
            Self::Symbols { .. } => (&[], &room.codes, Facts::NONE),
        };
        Block { level, numbers: Tile::new(numbers, width, width), codes, facts, upcoming }
    }

    /// Moves some steps of a batch into `room`.
    pub fn pack(&self, level: Level, batch: &Batch, steps: Range<usize>, room: &mut Unpacked) {
        match self {
            Self::Numbers { columns, family, .. } => {
                let width = self.width();
                room.numbers.resize(steps.len() * HALVES * width, Lanes::default());
                dispatch!(level, simd => {
                    for (index, column) in columns.iter().enumerate() {
                        // Each lane of each column is a stream of its own, too many for the hardware to follow.
                        let (next, ahead) = columns.get(index + 1).map_or((&columns[0], steps.len()), |next| (next, 0));
                        if let Some(next) = numbers(next).in_memory() {
                            for piece in batch.iter().filter(|piece| piece.length > steps.start + ahead) {
                                let first = piece.first_row + steps.start + ahead;
                                hints::prefetch(next[first..].as_ptr(), (steps.len() + WIDTH - 1) * size_of::<f64>());
                            }
                        }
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
                        for (step, &code) in real.iter_mut().zip(&*codes) {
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
    values: &Store<f64>,
    batch: &Batch,
    half: usize,
    steps: &Range<usize>,
    out: &mut [Lanes],
    stride: usize,
) {
    let lanes: [_; WIDTH] = std::array::from_fn(|lane| lane_values(values, batch, half * WIDTH + lane, steps));
    let lanes = lanes.each_ref().map(|(values, padding)| (&**values, *padding));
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
