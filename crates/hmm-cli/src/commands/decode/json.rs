//! `decode --json`, written as it comes: `{"states": […], "sequences": [{"sequence", "path", …}, …]}`.

use std::io::{self, Write};

use serde_json::json;

use super::Answered;
use crate::rows::write_entries;

/// What follows the last shard.
pub(super) const END: &[u8] = b"]}\n";

pub(super) fn write(answered: &Answered, out: &mut dyn Write) -> io::Result<()> {
    let (Answered { model, shard, decoded, draws, .. }, width) = (answered, answered.width());
    if shard.first_sequence == 0 {
        let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
        write!(out, r#"{{"states":{},"sequences":["#, json!(names))?;
    }
    let (mut states, mut probabilities) = (decoded.states.iter(), decoded.probabilities.iter());
    for (index, (name, rows)) in answered.sequences().enumerate() {
        let comma = if shard.first_sequence + index > 0 { "," } else { "" };
        write!(out, r#"{comma}{{"sequence":{},"path":["#, json!(name))?;
        write_entries(states.by_ref().take(rows.len()), out)?;
        out.write_all(b"]")?;
        if let Some(log_probability) = decoded.log_probabilities.get(index) {
            write!(out, r#","log_probability":{}"#, json!(log_probability))?;
        }
        if width > 0 {
            out.write_all(br#","probabilities":["#)?;
            write_entries(rows.clone().map(|_| probabilities.by_ref().take(width).collect::<Vec<_>>()), out)?;
            out.write_all(b"]")?;
        }
        for (number, draw) in draws.iter().enumerate() {
            out.write_all(if number == 0 { br#","draws":[["# } else { b",[" })?;
            write_entries(draw.iter_over(rows.clone()), out)?;
            out.write_all(if number + 1 == draws.len() { b"]]" } else { b"]" })?;
        }
        out.write_all(b"}")?;
    }
    Ok(())
}
