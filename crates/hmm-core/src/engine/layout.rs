//! Which stretch of which sequence goes into each lane. It depends on the data, never on the thread count.

use std::cmp::Reverse;
use std::ops::Range;

use super::LANES;
use crate::Corpus;

/// Shorter pieces would spend most of their time on their joins.
const SHORTEST_PIECE: usize = 64;
/// The most equal parts that a corpus's observations are divided into to find a longest piece.
const MOST_PARTS: usize = 256;
/// What a batch's joins typically cost, in steps.
const JOIN_COST: usize = 64;

/// A whole sequence, or part of a long one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Piece {
    pub first_row: usize,
    /// 0 in a lane that is not in use.
    pub length: usize,
    pub sequence: usize,
    /// Whether an earlier piece of the sequence leads into this one.
    pub continues: bool,
}

impl Piece {
    pub fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.length
    }
}

/// Pieces from the longest to the shortest, so that those side by side end at nearly the same step.
pub(super) type Batch = [Piece; LANES];

#[derive(Debug)]
pub(super) struct Layout {
    pub batches: Vec<Batch>,
    /// Where each piece is, in the corpus's order. Position `p` is lane `p % 16` of batch `p / 16`.
    pub positions: Vec<usize>,
    /// The positions of consecutive pieces of one sequence, in the corpus's order.
    pub links: Vec<(usize, usize)>,
    /// How many batches at the front hold all the linked pieces.
    pub linked: usize,
    /// Entry `b` counts the steps in all batches before batch `b`.
    pub steps_before: Vec<usize>,
}

impl Layout {
    /// `longest_piece` overrides the choice of where to cut. A chain that `forgets` its past makes joins cheap.
    pub fn new(corpus: &Corpus, longest_piece: Option<usize>, forgets: impl FnOnce() -> bool) -> Self {
        let longest = longest_piece.unwrap_or_else(|| best_cut(corpus, forgets)).max(1);
        let mut pieces = Vec::with_capacity(corpus.sequences() + LANES);
        for sequence in 0..corpus.sequences() {
            let rows = corpus.rows(sequence);
            let mut first_row = rows.start;
            for length in cut(rows.len(), longest) {
                pieces.push(Piece { first_row, length, sequence, continues: first_row > rows.start });
                first_row += length;
            }
        }
        let mut order: Vec<_> = pieces.iter().enumerate().map(|(index, piece)| (!piece.length, index)).collect();
        radsort::sort_by_key(&mut order, |entry| entry.0);

        let mut batches = vec![Batch::default(); pieces.len().div_ceil(LANES)];
        let mut positions = vec![0; pieces.len()];
        for (position, &(_, index)) in order.iter().enumerate() {
            batches[position / LANES][position % LANES] = pieces[index];
            positions[index] = position;
        }
        let continuing = (0..pieces.len()).filter(|&index| pieces[index].continues);
        let links: Vec<_> = continuing.map(|index| (positions[index - 1], positions[index])).collect();
        let linked = links.iter().map(|&(earlier, later)| earlier.max(later) / LANES + 1).max().unwrap_or(0);

        let mut steps_before = vec![0];
        for (index, batch) in batches.iter().enumerate() {
            steps_before.push(steps_before[index] + batch[0].length);
        }
        Self { batches, positions, links, linked, steps_before }
    }

    /// Splits `batches` into at most `count` runs with about the same number of steps.
    pub fn split(&self, batches: Range<usize>, count: usize) -> Vec<Range<usize>> {
        let (first, last) = (self.steps_before[batches.start], self.steps_before[batches.end]);
        let bound =
            |part: usize| self.steps_before.partition_point(|&steps| steps < first + (last - first) * part / count);
        (0..count).map(|part| bound(part)..bound(part + 1)).filter(|run| !run.is_empty()).collect()
    }
}

/// `steps` in near-equal parts of at most `longest`.
pub(super) fn parts(steps: Range<usize>, longest: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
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
