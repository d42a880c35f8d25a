//! `decode --json`, written as it comes: `{"states": […], "sequences": [{"sequence", "path", …}, …]}`.

use std::io::{self, Write};
use std::ops::Range;

use hmm_core::Corpus;
use serde_json::json;

use super::Answered;
use crate::rows::write_entries;

/// What follows the last shard.
pub(super) const END: &[u8] = b"]}\n";

pub(super) fn write(answered: &Answered, out: &mut dyn Write) -> io::Result<()> {
    let (Answered { model, shard, decoded, draws, .. }, width) = (answered, answered.width());
    let corpus = &shard.corpus;
    if shard.first_sequence == 0 {
        let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
        write!(out, r#"{{"states":{},"sequences":["#, json!(names))?;
    }
    let (mut states, mut probabilities) = (decoded.states.iter(), decoded.probabilities.iter());
    for (index, (name, rows)) in answered.sequences().enumerate() {
        let comma = if shard.first_sequence + index > 0 { "," } else { "" };
        write!(out, r#"{comma}{{"sequence":{},"path":["#, json!(name))?;
        write_entries(recorded(corpus, &rows, &mut states), out)?;
        out.write_all(b"]")?;
        if let Some(log_probability) = decoded.log_probabilities.get(index) {
            write!(out, r#","log_probability":{}"#, json!(log_probability))?;
        }
        if width > 0 {
            out.write_all(br#","probabilities":["#)?;
            let each = std::iter::repeat_with(|| probabilities.by_ref().take(width).collect::<Vec<_>>());
            write_entries(recorded(corpus, &rows, each), out)?;
            out.write_all(b"]")?;
        }
        for (number, draw) in draws.iter().enumerate() {
            out.write_all(if number == 0 { br#","draws":[["# } else { b",[" })?;
            write_entries(recorded(corpus, &rows, draw.iter_over(rows.clone())), out)?;
            out.write_all(if number + 1 == draws.len() { b"]]" } else { b"]" })?;
        }
        out.write_all(b"}")?;
    }
    Ok(())
}

/// Takes an answer for each of the rows, and leaves out those of holes.
fn recorded<T>(corpus: &Corpus, rows: &Range<usize>, answers: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
    corpus.are_recorded(rows.clone()).zip(answers).filter_map(|(is_recorded, answer)| is_recorded.then_some(answer))
}
