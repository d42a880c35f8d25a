//! Writing out α itself, normalised, and the likelihoods that go into it.

use super::layout::parts;
use super::message::{Message, normalise};
use super::semiring::{IMPOSSIBLE, Log, Semiring};
use super::source::Source;
use super::walk::{Evidence, Walk};
use super::{HALVES, Output, Packed, Packing, Unseen};
use crate::vector::{Lanes, Tile, WIDTH, dispatch};
use crate::{Corpus, Model, Posteriors, Result};

/// What a filtering sweep writes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Filtered {
    Probabilities,
    Logs,
    /// The probabilities at each piece's last step only.
    Last,
}

impl<R: Semiring> Walk<'_, R> {
    /// Carries `alpha` over the whole batch, writing the filtered distributions to `output`.
    pub fn filter(&mut self, alpha: &mut Message, output: &Output<f64>, form: Filtered) -> Evidence {
        let probability = |value: f64| Posteriors::reported(if R::LINEAR { value } else { value.exp() });
        if form == Filtered::Last {
            let evidence = self.traverse(0..self.length(), alpha);
            output.write(self.index, 0..1, |lane, out| {
                out.iter_mut().zip(alpha.lane(lane)).for_each(|(out, value)| *out = probability(value))
            });
            return evidence;
        }
        let (mut evidence, states, stride) = (Evidence::default(), self.model.states(), self.pitch / HALVES);
        for window in parts(0..self.length(), self.window()) {
            evidence.add(self.advance(window.clone(), alpha, true));
            let alphas = &mut self.space.alphas[self.pitch..][..window.len() * self.pitch];
            dispatch!(self.packed.level, simd => {
                for row in alphas.chunks_exact_mut(stride) {
                    normalise::<_, R>(simd, &mut row[..states]);
                }
            });
            let convert = |value| if form == Filtered::Logs { R::to_log(value) } else { probability(value) };
            output.write_tile(self.index, window, Tile::new(alphas, states, stride), convert);
        }
        evidence
    }
}

impl Model {
    /// ln P(observation | state) for every row of a corpus, at `row * states + state`, up to a constant for each row.
    /// A row's result has the same bits whatever other rows come with it. Also counts unseen symbols.
    pub fn evidence(&self, observations: &Corpus, unseen: Unseen) -> Result<(Vec<f64>, usize)> {
        let (rows, states) = (observations.observations(), self.states());
        let cuts = Some((rows.div_ceil(HALVES * WIDTH), usize::MAX));
        let mut packed = Packed::new(self, observations, Packing { unseen, cuts, ..Packing::default() })?;
        for source in &mut packed.sources {
            // Families choose formulas by these facts, so give them the ones that call for the most general.
            if let Source::Numbers { facts, .. } = source {
                (facts.gaps, facts.max) = (true, f64::MAX);
            }
        }
        let mut logs = vec![0.0; rows * states];
        let output = Output::new(&packed, &mut logs, states);
        for batch in 0..packed.layout.batches.len() {
            Walk::<Log>::with(&packed, self, batch, |walk| {
                for chunk in parts(0..walk.length(), walk.chunk()) {
                    walk.score(chunk.clone(), 0);
                    let scored: &[Lanes] = &walk.space.likelihoods[..chunk.len() * walk.pitch];
                    let convert = |log| if log > IMPOSSIBLE { log } else { f64::NEG_INFINITY };
                    output.write_tile(batch, chunk, Tile::new(scored, states, walk.pitch / HALVES), convert);
                }
            });
        }
        Ok((logs, packed.unseen()))
    }
}
