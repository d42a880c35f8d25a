//! Parts of a corpus that stand for the whole.

use std::ops::Range;

use hmm_core::{Corpus, Random, Result};
use rand::RngExt;

/// Enough stretches to fill the lanes twice.
const FEWEST: usize = 32;

/// Stretches of the corpus, spread evenly over it, that hold about `rows` observations; `None` if that is over half.
pub(crate) fn sample(corpus: &Corpus, rows: usize, random: &mut Random) -> Result<Option<Corpus>> {
    let total = corpus.observations();
    if total <= 2 * rows {
        return Ok(None);
    }
    let longest = rows / FEWEST;
    let typical = (total / corpus.sequences()).min(longest);
    let (mut stretches, mut taken): (Vec<Range<usize>>, _) = (Vec::new(), 0);
    let mut next = 0;
    while next < total {
        // Skips ahead to keep the share of rows taken constant, on average.
        let due = ((taken as f64 + random.random::<f64>() * typical as f64) / rows as f64 * total as f64) as usize;
        let row = due.max(next);
        if row >= total {
            break;
        }
        let sequence = corpus.rows(corpus.place(row).sequence);
        let first = if sequence.len() <= longest { sequence.start } else { row.min(sequence.end - longest).max(next) };
        next = sequence.end.min(first + longest);
        taken += next - first;
        stretches.push(first..next);
    }
    corpus.excerpt(&stretches).map(Some)
}

/// A corpus of about `rows` observations that keeps the course of its sequences, and every label: some of the
/// sequences, with evenly spaced blocks left out of them if they are long. `None` if that is over half.
pub(super) fn thinned(corpus: &Corpus, rows: usize) -> Result<Option<Corpus>> {
    const BLOCK: usize = 32;
    let share = corpus.observations() / rows;
    if share < 2 {
        return Ok(None);
    }
    let every_sequence = share.min(corpus.sequences() / FEWEST).max(1);
    let mut labels = corpus.labels().map(|labels| labels.codes().iter());
    // Rows with a label are also taken until there are this many of each.
    let alphabet = corpus.labels().map_or(0, |labels| labels.alphabet().len());
    let mut wanted: Vec<_> =
        (0..=alphabet).map(|code| if code > 0 { rows.div_ceil(8 * alphabet) } else { 0 }).collect();
    let (mut stretches, mut lengths, mut taken) = (Vec::<Range<usize>>::new(), Vec::new(), 0);
    for (sequence, span) in corpus.spans().enumerate() {
        // The longest of these sequences may hold far more than its part.
        let every_block = (share / every_sequence).max(span.len() * FEWEST / (4 * rows)).max(1);
        let before = taken;
        for (step, row) in span.enumerate() {
            let label = labels.as_mut().and_then(Iterator::next).unwrap_or(0) as usize;
            let regular = sequence.is_multiple_of(every_sequence) && (step / BLOCK).is_multiple_of(every_block);
            if regular && taken < 2 * rows || wanted[label] > 0 {
                (wanted[label], taken) = (wanted[label].saturating_sub(1), taken + 1);
                match stretches.last_mut() {
                    Some(last) if last.end == row => last.end += 1,
                    _ => stretches.push(row..row + 1),
                }
            }
        }
        lengths.extend((taken > before).then_some(taken - before));
    }
    corpus.recut(stretches.into_iter(), lengths.into_iter()).map(Some)
}
