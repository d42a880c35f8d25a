//! Answers for every row, within the memory budget however long a sequence is.

use crate::engine::{Filtered, parts};
use crate::store::Part;
use crate::{Model, Packed, Result, Store};

/// What to work out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decoding {
    /// The Viterbi path.
    Path,
    /// The Viterbi path, and the posteriors.
    Posteriors,
    /// The filtered probabilities, and the likeliest state under them.
    Filtered,
}

/// The answers for every row of a corpus.
#[derive(Debug)]
pub struct Decoded {
    /// The state at each row.
    pub states: Store<u16>,
    /// ln P(sequence, its path) for each sequence, if the states are its Viterbi path.
    pub log_probabilities: Vec<f64>,
    /// The probability of `state` at `row`, at `row * states + state`, if they were asked for.
    pub probabilities: Store<f64>,
}

impl Decoded {
    /// The lowest of the likeliest states.
    pub fn likeliest(probabilities: &[f64]) -> usize {
        (1..probabilities.len())
            .fold(0, |best, state| if probabilities[state] > probabilities[best] { state } else { best })
    }
}

impl Packed {
    /// [`viterbi`](Self::viterbi), [`posteriors`](Self::posteriors) or [`filter`](Self::filter), into stores.
    pub fn decode(&self, model: &Model, decoding: Decoding) -> Result<Decoded> {
        let (rows, width) = (self.corpus().observations(), model.states());
        let mut states = Store::blank(rows)?;
        let mut probabilities = Store::blank(if decoding == Decoding::Path { 0 } else { rows * width })?;
        if decoding == Decoding::Filtered {
            self.filter_into(model, Filtered::Probabilities, &mut probabilities)?;
            let mut out = Part::from(&mut states);
            for rows in parts(0..rows, (1_usize << 14).div_ceil(width)) {
                let part = probabilities.read(rows.start * width..rows.end * width);
                let best = part.chunks_exact(width).map(|row| Decoded::likeliest(row) as u16);
                out.fill(rows, |out| out.iter_mut().zip(best).for_each(|(state, best)| *state = best))?;
            }
            return Ok(Decoded { states, log_probabilities: Vec::new(), probabilities });
        }
        let log_probabilities = self.trace_into(model, &mut states)?;
        if decoding == Decoding::Posteriors {
            self.smooth_into(model, &mut probabilities)?;
        }
        Ok(Decoded { states, log_probabilities, probabilities })
    }
}
