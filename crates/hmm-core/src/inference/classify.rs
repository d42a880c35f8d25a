//! Which of several models each sequence came from.

use crate::engine::log_sum;
use crate::{Corpus, Error, Model, Packed, Packing, Place, Result, Scores, Unseen};

/// P(model | sequence) for each sequence, given each model with its prior weight.
/// A sequence that is impossible under every model is an error, placed at its first step.
pub fn classify(models: &[(&Model, f64)], corpus: &Corpus, unseen: Unseen) -> Result<Vec<Vec<f64>>> {
    let score =
        |(model, _): &(&Model, f64)| Packed::new(model, corpus, Packing { unseen, ..Packing::default() })?.score(model);
    let scores: Vec<Scores> = models.iter().map(score).collect::<Result<_>>()?;
    let of_sequence = |sequence: usize| {
        let joint = models.iter().zip(&scores).map(|((_, prior), scores)| prior.ln() + scores.per_sequence[sequence]);
        let total = log_sum(joint.clone());
        if total == f64::NEG_INFINITY {
            return Err(Error::Impossible(Place { sequence, step: 0 }));
        }
        Ok(joint.map(|log| (log - total).exp()).collect())
    };
    (0..corpus.sequences()).map(of_sequence).collect()
}
