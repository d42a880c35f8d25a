//! A source that is kept in lanes, in memory or in the temporary file.

use std::ops::Range;

use bytemuck::Pod;
use rayon::prelude::*;

use super::layout::{Batch, Layout, parts};
use super::source::{Source, Unpacked};
use super::{HALVES, LANES};
use crate::emission::{Block, Upcoming};
use crate::store::{Part, Window};
use crate::vector::*;
use crate::{Column, Facts, Result, Store, StoredCodes, hints, with_codes};

/// The most bytes of a source that are read from the file at one go.
pub(super) const MOST_STAGED: usize = 2 << 20;

/// Every batch in lanes, one after another.
#[derive(Debug)]
pub(super) struct Stored {
    lanes: Form,
    /// Entries in a row of lanes, as a family sees it.
    width: usize,
    facts: Facts,
}

/// Codes are as narrow as they can be.
#[derive(Debug)]
enum Form {
    /// With the entries to skip, to start on a cache line.
    Numbers(Store<f64>, usize),
    /// Small counts plus 1, with 0 for a missing one. Widening them costs less than streaming them from memory.
    Counts(StoredCodes),
    Symbols(StoredCodes),
}

/// Has `work` fill in each batch's part of `out`, in parallel. `share` gives the entries for a run of batches.
pub(super) fn fill<T: Pod + Send>(
    layout: &Layout,
    mut out: Part<T>,
    share: impl Fn(&Range<usize>) -> usize,
    work: impl Fn(&Batch, &mut Part<T>, &mut Unpacked) -> Result<()> + Sync,
) -> Result<()> {
    const LEAST_TASK: usize = 1 << 8;
    let all = 0..layout.batches.len();
    let tasks = layout.split(all.clone(), (layout.steps(&all) / LEAST_TASK).clamp(1, 256));
    let tasks: Vec<_> = tasks.into_iter().map(|batches| (out.take(share(&batches)), batches)).collect();
    tasks.into_par_iter().try_for_each(|(mut out, batches)| {
        let mut room = Unpacked::default();
        layout.batches.iter_over(batches).try_for_each(|batch| work(&batch, &mut out, &mut room))
    })
}

impl Stored {
    pub fn new(source: &Source, level: Level, layout: &Layout) -> Result<Self> {
        let width = source.width();
        let packer = Packer { source, level, layout, per_step: LANES * width.max(1) };
        let length = layout.steps(&(0..layout.batches.len())) * packer.per_step;
        let blank = |largest| Ok(with_codes!(map StoredCodes::holding(largest), _empty => Store::blank(length)?));
        let (lanes, facts) = match source {
            Source::Numbers { family, facts, .. }
                if family.features() == 1
                    && facts.whole
                    && facts.min >= 0.0
                    && facts.max < u16::MAX.into()
                    && width > 2 =>
            {
                let mut codes: StoredCodes = blank(facts.max as u32 + 1)?;
                with_codes!(&mut codes, codes => packer.pack(codes.into(), |block, out| {
                    // NaN converts to 0.
                    let counts = bytemuck::cast_slice::<_, f64>(&block.numbers);
                    out.iter_mut().zip(counts).for_each(|(code, count)| *code = (count + 1.0) as _);
                }))?;
                (Form::Counts(codes), *facts)
            }
            Source::Numbers { facts, .. } => {
                let mut numbers = Store::<f64>::blank(length + WIDTH)?;
                let skipped = numbers.in_memory().map_or(0, |all| bytemuck::pod_align_to::<_, Lanes>(all).0.len());
                let mut out = Part::from(&mut numbers);
                out.take(skipped);
                let lanes = out.take(length);
                out.fill(0..WIDTH - skipped, |_| ())?;
                packer.pack(lanes, |block, out| out.copy_from_slice(bytemuck::cast_slice(&block.numbers)))?;
                (Form::Numbers(numbers, skipped), *facts)
            }
            Source::Symbols { recode, .. } => {
                let mut codes: StoredCodes = blank(recode.iter().copied().max().unwrap_or(0))?;
                with_codes!(&mut codes, codes => packer.pack(codes.into(), |block, out| {
                    out.iter_mut().zip(block.codes.as_flattened()).for_each(|(narrow, &code)| *narrow = code as _);
                }))?;
                (Form::Symbols(codes), Facts::NONE)
            }
        };
        Ok(Self { lanes, width, facts })
    }

    fn entries(&self, steps: &Range<usize>) -> Range<usize> {
        let (per_step, skipped) =
            (LANES * self.width.max(1), if let Form::Numbers(_, skipped) = self.lanes { skipped } else { 0 });
        skipped + steps.start * per_step..skipped + steps.end * per_step
    }

    /// Reads steps from the file into the window of source number `source`, unless they are too many.
    pub fn stage(&self, steps: Range<usize>, source: usize, room: &mut Unpacked) {
        fn stage<T: Pod>(store: &Store<T>, entries: Range<usize>, window: &mut Window) {
            if entries.len() * size_of::<T>() <= MOST_STAGED {
                store.view(entries, window);
            }
        }
        let (entries, window) = (self.entries(&steps), window(&mut room.windows, source));
        match &self.lanes {
            Form::Numbers(numbers, _) => stage(numbers, entries, window),
            Form::Counts(codes) | Form::Symbols(codes) => with_codes!(codes, codes => stage(codes, entries, window)),
        }
    }

    /// Some steps, counted from the start of the first batch.
    pub fn block<'a>(&'a self, level: Level, steps: Range<usize>, source: usize, room: &'a mut Unpacked) -> Block<'a> {
        let (entries, window, mut upcoming) =
            (self.entries(&steps), window(&mut room.windows, source), Upcoming::default());
        let (numbers, codes): (&[Lanes], &[[u32; WIDTH]]) = match &self.lanes {
            Form::Numbers(store, _) => {
                let numbers = store.view(entries, window);
                // Only numbers that are kept in memory come straight from there, one block after another.
                let bytes = if store.in_memory().is_some() { size_of_val(numbers) } else { 0 };
                upcoming = Upcoming { address: numbers.as_ptr_range().end.addr(), bytes };
                (bytemuck::cast_slice(numbers), &[])
            }
            Form::Counts(codes) => {
                room.numbers.resize(entries.len() / WIDTH, Lanes::default());
                with_codes!(codes, codes => widen_counts(level, codes.view(entries, window), &mut room.numbers));
                (&room.numbers, &[])
            }
            Form::Symbols(codes) => {
                room.codes.resize(steps.len() * HALVES, [0; WIDTH]);
                with_codes!(codes, codes => {
                    let codes = codes.view(entries, window);
                    hints::prefetch(codes.as_ptr_range().end, size_of_val(codes));
                    room.codes.as_flattened_mut().iter_mut().zip(codes).for_each(|(wide, &code)| *wide = code.into());
                });
                (&[], &room.codes)
            }
        };
        Block { level, numbers: Tile::new(numbers, self.width, self.width), codes, facts: self.facts, upcoming }
    }
}

fn window(windows: &mut Vec<Window>, source: usize) -> &mut Window {
    if windows.len() <= source {
        windows.resize_with(source + 1, Window::default);
    }
    &mut windows[source]
}

struct Packer<'a> {
    source: &'a Source,
    level: Level,
    layout: &'a Layout,
    /// Entries in one step of a batch.
    per_step: usize,
}

impl Packer<'_> {
    /// Packs a few steps at a time, and has `keep` move each lot into its share of `out`.
    fn pack<T: Pod + Send>(&self, out: Part<T>, keep: impl Fn(&Unpacked, &mut [T]) + Sync) -> Result<()> {
        // A lot stays in the cache, unless it must be long because its lanes are read from the file one by one.
        let most = if self.source.columns().iter().all(Column::is_in_memory) { 128 } else { usize::MAX };
        let at_once = (MOST_STAGED / size_of::<f64>() / self.per_step / 2).clamp(WIDTH, most);
        fill(
            self.layout,
            out,
            |batches| self.layout.steps(batches) * self.per_step,
            |batch, out, room| {
                parts(0..batch[0].length, at_once).try_for_each(|steps| {
                    let length = steps.len() * self.per_step;
                    self.source.pack(self.level, batch, steps, room);
                    out.take(length).fill(0..length, |out| keep(room, out))
                })
            },
        )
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
