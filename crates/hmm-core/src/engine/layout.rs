//! Which stretch of which sequence goes into each lane. It depends on the data, never on the thread count.

use std::cmp::Reverse;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use itertools::Itertools;

use super::LANES;
use crate::{Corpus, Result, Store};

/// Shorter pieces would spend most of their time on their joins.
const SHORTEST_PIECE: usize = 64;
/// The most equal parts that a corpus's observations are divided into to find a longest piece.
const MOST_PARTS: usize = 256;
/// What a batch's joins typically cost, in steps.
const JOIN_COST: usize = 64;
/// Pieces are sorted twice this many at a time, so that neighbours in a batch were near each other in the corpus.
const HELD_BACK: usize = 1 << 15;

/// A whole sequence, or part of a long one.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Piece {
    pub first_row: usize,
    /// 0 in a lane that is not in use.
    pub length: usize,
    pub sequence: usize,
    /// The steps of the sequence before this piece.
    pub first_step: usize,
    pub weight: f64,
}

impl Piece {
    /// Whether an earlier piece of the sequence leads into this one.
    #[inline]
    pub fn continues(&self) -> bool {
        self.first_step > 0
    }
}

/// Pieces from the longest to the shortest, so that those side by side end at nearly the same step.
pub(super) type Batch = [Piece; LANES];

#[derive(Debug)]
pub(super) struct Layout {
    pub batches: Store<Batch>,
    /// The positions of consecutive pieces of one sequence, in the corpus's order.
    /// Position `p` is lane `p % 16` of batch `p / 16`.
    pub links: Vec<(usize, usize)>,
    /// How many batches at the front hold all the linked pieces.
    pub linked: usize,
    /// Entry `b` counts the steps in all batches before batch `b`.
    pub steps_before: Store<usize>,
}

impl Layout {
    /// `longest_piece` overrides the choice of where to cut. A chain that `forgets` its past makes joins cheap.
    ///
    /// Whenever enough pieces have gathered, the shorter half of them is laid out. The longest of the whole corpus,
    /// which include all that are linked, are left at the end, and go into a space kept for them at the front.
    pub fn new(corpus: &Corpus, longest_piece: Option<usize>, forgets: impl FnOnce() -> bool) -> Result<Self> {
        let longest = longest_piece.unwrap_or_else(|| best_cut(corpus, forgets)).max(1);
        let at_once = if longest_piece.is_some() { usize::MAX } else { 2 * HELD_BACK };
        let mut batches = Store::<Batch>::with_capacity(corpus.sequences().div_ceil(LANES) + 2 * MOST_PARTS / LANES)?;
        let mut pieces = Vec::with_capacity(at_once.min(corpus.sequences() + LANES));
        for (sequence, (rows, weight)) in corpus.spans().zip(corpus.weights()).enumerate() {
            let mut first_step = 0;
            for length in cut(rows.len(), longest) {
                if pieces.len() == at_once {
                    sort(&mut pieces);
                    batches.append(pieces[if batches.is_empty() { 0 } else { HELD_BACK }..].as_chunks().0)?;
                    pieces.truncate(HELD_BACK);
                }
                pieces.push(Piece { first_row: rows.start + first_step, length, sequence, first_step, weight });
                first_step += length;
            }
        }
        sort(&mut pieces);
        let links = links(&pieces);
        let linked = links.iter().map(|&(earlier, later)| earlier.max(later) / LANES + 1).max().unwrap_or(0);
        pieces.resize(pieces.len().next_multiple_of(LANES), Piece::default());
        let (front, back) = pieces.as_chunks().0.split_at(batches.len().min(HELD_BACK / LANES));
        batches.edit(0..front.len(), LANES, |first, space| space.copy_from_slice(&front[first..][..space.len()]))?;
        batches.append(back)?;

        let mut steps_before = Store::from(vec![0]);
        let mut steps = 0;
        for batch in batches.chunks() {
            steps_before.extend(batch.iter().map(|batch| {
                steps += batch[0].length;
                steps
            }))?;
        }
        Ok(Self { batches, links, linked, steps_before })
    }

    /// Each piece with its position, in the corpus's order.
    pub fn pieces(&self) -> impl Iterator<Item = (usize, Piece)> {
        let batches = self.batches.read(0..self.batches.len());
        let mut firsts = vec![usize::MAX; batches.len() * LANES];
        for (position, piece) in batches.as_flattened().iter().enumerate() {
            if piece.length > 0 && !piece.continues() {
                firsts[piece.sequence] = position;
            }
        }
        let (mut firsts, mut links, mut last) = (firsts.into_iter(), self.links.iter().peekable(), usize::MAX);
        std::iter::from_fn(move || {
            last = links.next_if(|link| link.0 == last).map(|link| link.1).or_else(|| firsts.next())?;
            batches.as_flattened().get(last).map(|piece| (last, *piece))
        })
    }

    /// The steps in these batches.
    pub fn steps(&self, batches: &Range<usize>) -> usize {
        self.steps_before.get(batches.end) - self.steps_before.get(batches.start)
    }

    /// Splits `batches` into at most `count` runs with about the same number of steps.
    pub fn split(&self, batches: Range<usize>, count: usize) -> Vec<Range<usize>> {
        let (first, steps) = (self.steps_before.get(batches.start), self.steps(&batches));
        let bound = |part: usize| self.steps_before.partition_point(|before| before < first + steps * part / count);
        (0..=count).map(bound).tuple_windows().map(|(start, end)| start..end).filter(|run| !run.is_empty()).collect()
    }
}

/// From the longest to the shortest, with ties as they are.
fn sort(pieces: &mut Vec<Piece>) {
    let mut order: Vec<_> = pieces.iter().enumerate().map(|(index, piece)| (!piece.length, index)).collect();
    radsort::sort_by_key(&mut order, |entry| entry.0);
    let mut sorted = Vec::with_capacity(pieces.capacity());
    sorted.extend(order.iter().map(|entry| pieces[entry.1]));
    *pieces = sorted;
}

fn links(pieces: &[Piece]) -> Vec<(usize, usize)> {
    let Some(last) = pieces.iter().rposition(Piece::continues) else { return Vec::new() };
    // The first piece of a sequence is never shorter than the others, so it comes before them.
    let in_order = (0..=last).sorted_unstable_by_key(|&position| pieces[position].first_row);
    in_order.tuple_windows().filter(|&(_, later)| pieces[later].continues()).collect()
}

/// `steps` in near-equal parts of at most `longest`.
pub(crate) fn parts(steps: Range<usize>, longest: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
    let count = steps.len().div_ceil(longest);
    let length = steps.len().div_ceil(count.max(1));
    (0..count).map(move |part| steps.start + part * length..steps.end.min(steps.start + (part + 1) * length))
}

/// The lengths of the fewest near-equal pieces, none above `longest`.
fn cut(length: usize, longest: usize) -> impl Iterator<Item = usize> {
    let count = if length <= longest { 1 } else { length.div_ceil(longest) };
    let (base, extra) = if count == 1 { (length, 0) } else { (length / count, length % count) };
    (0..count).map(move |piece| base + usize::from(piece < extra))
}

/// The longest piece for which idle lanes, idle threads and joins cost the least together.
fn best_cut(corpus: &Corpus, forgets: impl FnOnce() -> bool) -> usize {
    let total = corpus.observations();
    let shortest = total.div_ceil(MOST_PARTS).max(SHORTEST_PIECE);
    let long: Vec<usize> = corpus.lengths().filter(|&length| length > shortest).collect();
    if long.iter().all(|&length| length <= 2 * SHORTEST_PIECE) {
        return usize::MAX;
    }
    let other_steps = (total - long.iter().sum::<usize>()) / LANES;
    let passes = if forgets() { 1 } else { 3 };
    let time = |longest: usize| {
        let parts = |&length: &usize| cut(length, longest).map(move |piece| (piece, length > longest));
        let mut pieces: Vec<_> = long.iter().flat_map(parts).collect();
        pieces.sort_unstable_by_key(|&piece| Reverse(piece));
        // Two workers take the batches in turn; the short sequences then even out their loads.
        let mut loads = [0, 0];
        for batch in pieces.chunks(LANES) {
            let steps = if batch.iter().any(|piece| piece.1) { batch[0].0 * passes + JOIN_COST } else { batch[0].0 };
            loads[usize::from(loads[1] < loads[0])] += steps;
        }
        // The last term leans towards more batches, for machines with more cores.
        loads[0].max(loads[1]).max((loads[0] + loads[1] + other_steps) / 2) + pieces[0].0 / 16
    };
    let cuts =
        (LANES..=MOST_PARTS).step_by(LANES / 2).map(|parts| total.div_ceil(parts)).filter(|&cut| cut >= shortest);
    [usize::MAX, shortest].into_iter().chain(cuts).min_by_key(|&longest| time(longest)).unwrap_or(usize::MAX)
}
