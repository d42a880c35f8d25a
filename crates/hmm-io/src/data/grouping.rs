//! Which rows make up each sequence, however they are spread over the files.

use std::ops::Range;

use hmm_core::{Result, Store, memory};
use itertools::Itertools;

use super::block::Block;
use super::rearrange::{Order, Rows};
use super::sequences::Sequencer;
use super::texts::Texts;

/// Consecutive rows of one sequence: the sequence, the first row as read, and their number.
type Run = [usize; 3];

/// Notes the sequence of each row as it is read.
#[derive(Default)]
pub struct Grouper {
    pub sequencer: Sequencer,
    names: Texts,
    runs: Store<Run>,
    /// The run that may still grow.
    last: Run,
    /// The ids that did not fit in memory: the halves of each one's 128-bit hash, and its sequence.
    forgotten: Store<[u64; 3]>,
    /// The seed of those hashes. Ids under different seeds are different.
    seed: u64,
}

/// The sequences, in order of first appearance.
pub struct Grouped {
    pub names: Texts,
    pub lengths: Store<usize>,
    pub order: Order,
    /// Whether a sequence has rows in several files.
    pub spans_files: bool,
}

impl Grouper {
    pub fn push(&mut self, block: &Block) -> Result<()> {
        self.sequencer.assign(block, |stretch| {
            if stretch.step == 0 {
                self.names.push(stretch.name.as_bytes())?;
            }
            let [sequence, first, length] = self.last;
            if sequence != stretch.sequence {
                self.runs.push(std::mem::replace(&mut self.last, [stretch.sequence, first + length, 0]))?;
            }
            self.last[2] += stretch.rows.len();
            Ok(())
        })?;
        if self.sequencer.bytes() > memory::lot() { self.forget() } else { Ok(()) }
    }

    /// Makes the ids to come distinct from those so far.
    pub fn start_afresh(&mut self) -> Result<()> {
        self.forget()?;
        self.seed += 1;
        Ok(())
    }

    fn forget(&mut self) -> Result<()> {
        self.sequencer.forget(|id, sequence| {
            let hash = xxhash_rust::xxh3::xxh3_128_with_seed(id.as_bytes(), self.seed);
            self.forgotten.push([(hash >> 64) as u64, hash as u64, sequence as u64])
        })
    }

    /// `file_of` gives the file of a row as read.
    pub fn finish(mut self, file_of: impl Fn(usize) -> usize) -> Result<Grouped> {
        self.runs.push(self.last)?;
        if !self.forgotten.is_empty() {
            self.forget()?;
            self.join_namesakes()?;
        }
        let runs = self.runs.sorted()?;
        let rows = |[_, first, length]: Run| first..first + length;
        let (mut lengths, mut spans_files) = (Store::default(), false);
        for (_, runs) in &runs.iter().chunk_by(|run| run[0]) {
            let joined = |(span, length): (Range<usize>, usize), (next, more): (Range<usize>, usize)| {
                (span.start..next.end, length + more)
            };
            let (span, length) = runs.map(|run| (rows(run), run[2])).reduce(joined).unwrap_or_default();
            spans_files |= file_of(span.start) != file_of(span.end - 1);
            lengths.push(length)?;
        }
        let in_order = runs.iter().is_sorted_by_key(|run| run[1]);
        let order = if in_order { Order::default() } else { Order::new(Store::collect(runs.iter().flat_map(rows))?) };
        Ok(Grouped { names: self.names, lengths, order, spans_files })
    }

    /// An id that came again after it was forgotten began another sequence. This gives those rows to the first.
    fn join_namesakes(&mut self) -> Result<()> {
        let (ids, mut namesakes) = (std::mem::take(&mut self.forgotten).sorted()?, Store::default());
        for (_, same) in &ids.iter().dedup().chunk_by(|id| (id[0], id[1])) {
            let mut sequences = same.map(|id| id[2] as usize);
            let first = sequences.next().unwrap_or_default();
            sequences.try_for_each(|later| namesakes.push([later, first]))?;
        }
        if namesakes.is_empty() {
            return Ok(());
        }
        let (namesakes, runs) = (namesakes.sorted()?, std::mem::take(&mut self.runs).sorted()?);
        let mut pending = namesakes.iter().peekable();
        self.runs = Store::collect(runs.iter().map(|[sequence, first, length]| {
            while pending.next_if(|[later, _]| *later < sequence).is_some() {}
            [
                pending.peek().filter(|[later, _]| *later == sequence).map_or(sequence, |[_, first]| *first),
                first,
                length,
            ]
        }))?;

        let (names, mut pending) = (std::mem::take(&mut self.names), namesakes.iter().peekable());
        const AT_ONCE: usize = 4096;
        for first in (0..names.rows()).step_by(AT_ONCE) {
            let sequences = first..names.rows().min(first + AT_ONCE);
            let kept = sequences.clone().filter(|sequence| pending.next_if(|[later, _]| later == sequence).is_none());
            let kept: Vec<_> = kept.map(|sequence| sequence - first).collect();
            names.deal(sequences, std::iter::once((&mut self.names, &kept[..])))?;
        }
        Ok(())
    }
}
