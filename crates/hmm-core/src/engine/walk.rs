//! Takes one batch through time, in either direction.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;

use super::chain::Chain;
use super::kernels::{Cursor, Forward, PerLane, Product};
use super::layout::{Batch, parts};
use super::likelihood::Scorer;
use super::message::{LaneSet, Message, blend, lanes_where, mask};
use super::semiring::{Semiring, TRUSTED};
use super::stored::MOST_STAGED;
use super::{HALVES, LANES, Packed, stride};
use crate::Model;
use crate::store::Window;
use crate::vector::*;

/// The most steps in a chunk.
const CHUNK: usize = 32;

/// Buffers that a thread reuses from batch to batch.
#[derive(Default)]
pub(super) struct Workspace {
    pub likelihoods: Vec<Lanes>,
    /// The entering message, and then α for each step.
    pub alphas: Vec<Lanes>,
    pub posteriors: Vec<Lanes>,
    pub cursor: Cursor,
    pub scorer: Scorer,
    pub constants: Window,
}

/// All that a thread keeps between batches.
#[derive(Default)]
struct Kept {
    space: Workspace,
    /// On the layout's batches, and on the steps before each.
    batches: Window,
    bounds: Window,
}

thread_local! {
    static KEPT: Cell<Option<Box<Kept>>> = const { Cell::new(None) };
}

/// The first `length` entries of a buffer that only ever grows.
pub(super) fn room(buffer: &mut Vec<Lanes>, length: usize) -> &mut [Lanes] {
    if buffer.capacity() < length {
        // With many states a tile's rows are pages apart, more than the address cache holds.
        let mut larger = crate::hints::in_huge_pages(Vec::with_capacity(length.max(4 * buffer.capacity())));
        larger.append(buffer);
        *buffer = larger;
    }
    if buffer.len() < length {
        buffer.resize(length, Lanes::default());
    }
    &mut buffer[..length]
}

/// What a forward pass found.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// ln P(these steps | the earlier ones), without the families' constants.
    pub log_likelihoods: PerLane,
    /// Whether a predicted mass came so near the floor that only the backward pass can tell if the floor mattered.
    pub suspect: bool,
}

impl Evidence {
    pub fn add(&mut self, other: Self) {
        let sums = bytemuck::cast_slice_mut::<_, f64>(&mut self.log_likelihoods);
        sums.iter_mut()
            .zip(bytemuck::cast_slice::<_, f64>(&other.log_likelihoods))
            .for_each(|(sum, more)| *sum += more);
        self.suspect |= other.suspect;
    }
}

impl Packed {
    /// The most steps whose α is kept at once, in a batch of `length`: within the second-level cache for few states,
    /// since their arithmetic cannot hide slower memory, and bounded for many. The root bounds the checkpoints.
    fn window(&self, model: &Model, sparse: bool, length: usize) -> usize {
        let fitting = |bytes: usize| bytes / step_bytes(model);
        let steps = fitting(400 << 10).max(fitting(if sparse { 4 << 20 } else { 10 << 20 }).min(512)).max(32);
        self.window.unwrap_or_else(|| steps.max(length.isqrt()))
    }

    /// Roughly the most memory that the threads of a sweep take. Each has two tiles of a window, a message for each
    /// window, and a few chunks, and the observations of a window that comes from the file.
    pub fn working_memory(&self, model: &Model) -> usize {
        let length = self.layout.steps(&(0..1));
        let (window, chunk) = (self.window(model, false, length), length.min(CHUNK));
        let window = length.min(window + window / 4);
        let observed = LANES * size_of::<f64>() * self.sources.iter().map(|source| source.width()).sum::<usize>();
        let tiles = (2 * window + length / window + 3 * chunk) * step_bytes(model);
        let threads = if self.layout.batches.len() > 1 { rayon::current_num_threads() } else { 1 };
        threads * (tiles + 2 * chunk * observed + (window * observed).min(MOST_STAGED))
    }
}

/// The size of one step of a tile.
fn step_bytes(model: &Model) -> usize {
    HALVES * stride(model.states()) * size_of::<Lanes>()
}

/// One batch under one model, in the semiring `R`.
pub(super) struct Walk<'a, R> {
    pub packed: &'a Packed,
    pub model: &'a Model,
    pub chain: &'a Chain,
    pub index: usize,
    pub batch: &'a Batch,
    /// The steps in all earlier batches.
    pub before: usize,
    /// The steps of the next batch, or 0.
    next_length: usize,
    pub space: &'a mut Workspace,
    /// Entries in one step of a tile.
    pub pitch: usize,
    semiring: PhantomData<R>,
}

impl<R: Semiring> Walk<'_, R> {
    /// Runs `work` on batch `index` with this thread's workspace.
    pub fn with<T>(packed: &Packed, model: &Model, index: usize, work: impl FnOnce(&mut Walk<R>) -> T) -> T {
        let mut owned = KEPT.take().unwrap_or_default();
        let (Kept { space, batches, bounds }, layout) = (&mut *owned, &packed.layout);
        let (chain, batch) = (Chain::of::<R>(model), &layout.batches.view(index..index + 1, batches)[0]);
        let bounds = layout.steps_before.view(index..layout.steps_before.len().min(index + 3), bounds);
        let (before, next_length) = (bounds[0], bounds[bounds.len() - 1] - bounds[1]);
        let pitch = HALVES * stride(model.states());
        space.cursor.carried.resize(pitch, Lanes::default());
        let semiring = PhantomData;
        let result =
            work(&mut Walk { packed, model, chain, index, batch, before, next_length, space, pitch, semiring });
        KEPT.set(Some(owned));
        result
    }

    /// The steps of the longest piece.
    pub fn length(&self) -> usize {
        self.batch[0].length
    }

    /// The most steps whose α is kept at once.
    pub fn window(&self) -> usize {
        self.packed.window(self.model, self.chain.forward.is_sparse(), self.length())
    }

    /// The windows of a batch of `length` steps. One that is only a little too long stays whole.
    fn windows(&self, length: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone + use<R> {
        let window = self.window();
        parts(0..length, if length <= window + window / 4 { length } else { window })
    }

    /// How many steps on, in the packed corpus, the window that is run after this one begins.
    pub fn onward(&self, window: &Range<usize>) -> isize {
        if window.start > 0 || self.next_length == 0 {
            return -window.len().cast_signed();
        }
        (self.length() + self.windows(self.next_length).next_back().map_or(0, |last| last.start)).cast_signed()
    }

    /// The most steps scored in one call: few enough to be in the cache still when the recursion reads them.
    pub fn chunk(&self) -> usize {
        self.fitting(192 << 10).clamp(2, CHUNK)
    }

    /// The most steps summed into statistics in one call. Dense counts need many to spread the cost of summing
    /// across lanes. Sparse ones jump about, so their steps must stay in the cache.
    pub fn smoothing_chunk(&self) -> usize {
        if self.chain.forward.is_sparse() { self.fitting(384 << 10).clamp(3, CHUNK) } else { CHUNK }
    }

    /// How many steps of a tile fit in `bytes`.
    fn fitting(&self, bytes: usize) -> usize {
        bytes / step_bytes(self.model)
    }

    /// The lanes that still have data at `step`.
    pub fn active(&self, step: usize) -> LaneSet {
        lanes_where(|lane| self.batch[lane].length > step)
    }

    /// The lanes whose last step within `steps` comes just before `end`.
    pub fn ending(&self, end: usize, steps: &Range<usize>) -> LaneSet {
        if end < steps.end && end < self.batch[LANES - 1].length {
            return 0;
        }
        lanes_where(|lane| self.batch[lane].length.min(steps.end) == end)
    }

    /// The first step of `steps` onwards, until a lane ends.
    fn first_stretch(&self, steps: Range<usize>) -> Range<usize> {
        let next = self.batch.iter().rev().map(|piece| piece.length).find(|&length| length > steps.start);
        steps.start..next.map_or(steps.end, |next| next.min(steps.end))
    }

    /// The last step of `steps` backwards, until a lane ends.
    pub fn last_stretch(&self, steps: Range<usize>) -> Range<usize> {
        if self.batch[LANES - 1].length >= steps.end {
            return steps;
        }
        let previous = self.batch.iter().map(|piece| piece.length).find(|&length| length < steps.end);
        previous.map_or(steps.start, |previous| previous.max(steps.start))..steps.end
    }

    fn stage(&mut self, steps: Range<usize>) {
        self.packed.stage(self.before + steps.start..self.before + steps.end, &mut self.space.scorer.unpacked);
    }

    /// Scores `chunk` into the tile at step `slot`.
    pub fn score(&mut self, chunk: Range<usize>, slot: usize) {
        room(&mut self.space.alphas, (slot + chunk.len() + 1) * self.pitch);
        let out = &mut room(&mut self.space.likelihoods, (slot + chunk.len()) * self.pitch)[slot * self.pitch..];
        self.space.scorer.score::<R>(self.packed, self.model, (self.batch, self.before), chunk, out);
    }

    /// Runs the forward kernel over steps `within` a scored chunk that sits in the tile at step `slot`.
    fn recur(&mut self, within: Range<usize>, slot: usize, reverse: bool) {
        let Workspace { likelihoods, alphas, cursor, scorer, .. } = &mut *self.space;
        let matrix = if reverse { &self.chain.backward } else { &self.chain.forward };
        let first = (slot + within.start) * self.pitch;
        let kernel = Forward::<R> {
            matrix,
            cursor,
            likelihoods: &mut likelihoods[first..],
            shifts: &scorer.shifts[within.start * HALVES..within.end * HALVES],
            alphas: &mut alphas[first + self.pitch..],
            reverse,
            semiring: PhantomData,
        };
        matrix.run::<R>(self.packed.level, kernel);
    }

    /// Sets the cursor to the prediction for `step`, given α just before it.
    fn predict(&mut self, step: usize, message: &Message) {
        let cursor = &mut self.space.cursor;
        let starting = if step == 0 { lanes_where(|lane| !self.batch[lane].continues()) } else { 0 };
        if starting != LaneSet::MAX {
            let matrix = &self.chain.forward;
            let kernel =
                Product::<R> { matrix, input: &message.step, output: &mut cursor.carried, semiring: PhantomData };
            matrix.run::<R>(self.packed.level, kernel);
        }
        dispatch!(self.packed.level, simd => {
            for (half, row) in cursor.carried.chunks_exact_mut(self.pitch / HALVES).enumerate() {
                for (predicted, &start) in row.iter_mut().zip(&self.chain.start) {
                    predicted.store(mask(simd, starting, half).select(splat(simd, start), predicted.load(simd)));
                }
            }
        });
        cursor.size = [Lanes::all(R::ONE); HALVES];
        cursor.removed = PerLane::default();
        cursor.least = [Lanes::all(1.0); HALVES];
    }

    /// Carries α from just before `steps` to each lane's last step within them, and normalises it.
    /// With `keep`, the workspace's tiles hold all the steps afterwards.
    pub fn advance(&mut self, steps: Range<usize>, message: &mut Message, keep: bool) -> Evidence {
        let (level, pitch) = (self.packed.level, self.pitch);
        room(&mut self.space.alphas, pitch).copy_from_slice(&message.step);
        self.stage(steps.clone());
        self.predict(steps.start, message);
        let (mut removed, mut least) = (PerLane::default(), [Lanes::all(1.0); HALVES]);
        for chunk in parts(steps.clone(), self.chunk()) {
            let slot = if keep { chunk.start - steps.start } else { 0 };
            self.score(chunk.clone(), slot);
            let mut stretch = chunk.start..chunk.start;
            while stretch.end < chunk.end {
                stretch = self.first_stretch(stretch.end..chunk.end);
                self.recur(stretch.start - chunk.start..stretch.end - chunk.start, slot, false);
                let ending = self.ending(stretch.end, &steps);
                if ending != 0 {
                    let last = &self.space.alphas[(slot + stretch.end - chunk.start) * pitch..];
                    dispatch!(level, simd => {
                        blend(simd, ending, last, &mut message.step);
                        blend(simd, ending, &self.space.cursor.removed, &mut removed);
                        blend(simd, ending, &self.space.cursor.least, &mut least);
                    });
                }
            }
        }
        let mut evidence = Evidence::default();
        dispatch!(level, simd => {
            let sums = message.normalise::<_, R>(simd);
            blend(simd, self.active(steps.start), &sums, &mut evidence.log_likelihoods);
            let suspect = least[0].load(simd).min(least[1].load(simd)).simd_lt(1.0 / TRUSTED).any_true();
            evidence.add(Evidence { log_likelihoods: removed, suspect });
        });
        evidence
    }

    /// [`advance`](Self::advance) over any number of steps. Summing window by window limits rounding.
    pub fn traverse(&mut self, steps: Range<usize>, message: &mut Message) -> Evidence {
        let mut evidence = Evidence::default();
        parts(steps, self.window()).for_each(|window| evidence.add(self.advance(window, message, false)));
        evidence
    }

    /// Carries β from each lane's last step before `end` to just before step 0, and normalises it.
    pub fn retreat(&mut self, end: usize, message: &mut Message) {
        let (level, ones) = (self.packed.level, [Lanes::all(R::ONE); HALVES]);
        self.space.cursor.carried.copy_from_slice(&message.step);
        self.space.cursor.size = ones;
        for chunk in parts(0..end, self.chunk()).rev() {
            self.score(chunk.clone(), 0);
            let mut stretch = chunk.end..chunk.end;
            while stretch.start > chunk.start {
                stretch = self.last_stretch(chunk.start..stretch.start);
                let (ending, cursor) = (self.ending(stretch.end, &(0..end)), &mut self.space.cursor);
                dispatch!(level, simd => {
                    blend(simd, ending, &message.step, &mut cursor.carried);
                    blend(simd, ending, &ones, &mut cursor.size);
                });
                self.recur(stretch.start - chunk.start..stretch.end - chunk.start, 0, true);
            }
        }
        message.step.copy_from_slice(&self.space.cursor.carried);
        dispatch!(level, simd => message.normalise::<_, R>(simd));
    }

    /// Visits the windows from last to first, with each one's α in the workspace.
    ///
    /// The α that enters a window comes from `overlap` steps of warm-up and is checked when the window before it
    /// is run; a failed check returns `None`. Without an overlap it comes from a first pass over the batch.
    /// `message` goes from the entering α to the leaving one.
    pub fn revisit(
        &mut self,
        message: &mut Message,
        overlap: Option<usize>,
        mut visit: impl FnMut(&mut Self, Range<usize>, Evidence) -> bool,
    ) -> Option<Evidence> {
        let (window, windows) = (self.window(), self.windows(self.length()));
        if windows.clone().nth(1).is_none() {
            let evidence = self.advance(0..self.length(), message, true);
            return visit(self, 0..self.length(), evidence).then_some(evidence);
        }

        let overlap = overlap.filter(|&overlap| 2 * overlap <= window);
        let mut checkpoints = vec![message.clone()];
        for steps in windows.clone().filter(|steps| overlap.is_none() && steps.end < self.batch[0].length) {
            self.advance(steps, message, false);
            checkpoints.push(message.clone());
        }
        let (mut total, mut guessed) = (Evidence::default(), None::<Message>);
        for steps in windows.rev() {
            let mut alpha = match overlap.filter(|_| steps.start > 0) {
                Some(overlap) => {
                    let first = steps.start.saturating_sub(overlap);
                    // Read apart, the warm-up and the window would look like a turn in the direction of travel.
                    self.stage(first..steps.end);
                    let mut guess = Message::filled(self.model.states(), R::ONE);
                    self.advance(first..steps.start, &mut guess, false);
                    guess
                }
                None => checkpoints.pop()?,
            };
            let later = std::mem::replace(&mut guessed, overlap.map(|_| alpha.clone()));
            let evidence = self.advance(steps.clone(), &mut alpha, true);
            let going_on = self.active(steps.end);
            if later.is_some_and(|later| !later.agrees_in::<R>(going_on, &alpha)) {
                return None;
            }
            let finished = self.active(steps.start) & !going_on;
            dispatch!(self.packed.level, simd => blend(simd, finished, &alpha.step, &mut message.step));
            total.add(evidence);
            if !visit(self, steps, evidence) {
                return None;
            }
        }
        Some(total)
    }
}
