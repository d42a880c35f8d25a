//! `decode --segments`: a row for each run of one state. `start` counts from 0 and `end` is one past the last step.

use std::io::{self, Write};

use hmm_core::Model;
use hmm_io::data::{Dataset, Format, write_cell};

use super::Decoded;
use crate::rows::{Answers, write_number, write_row};

pub(super) fn write(decoded: &Decoded, model: &Model, dataset: &Dataset, out: &mut dyn Write) -> io::Result<()> {
    let (bed, answers, mut text) = (dataset.format == Format::Fasta, Answers::new(model), Vec::new());
    // A table's own cells at the start of a run say when it began.
    let own = Some(dataset.record_header()).filter(|header| !header.starts_with(&["sequence".into(), "step".into()]));
    if !bed {
        let names = ["sequence", "start", "end", "state"]
            .into_iter()
            .chain(decoded.probabilities.as_ref().map(|_| "probability"));
        write_row(names.map(String::from).chain(own.iter().flatten().map(|name| format!("first_{name}"))), &mut text);
    }
    for sequence in 0..dataset.corpus.sequences() {
        let (rows, name, mut start) = (dataset.corpus.rows(sequence), dataset.sequence_name(sequence), 0);
        for run in decoded.states[rows.clone()].chunk_by(|a, b| a == b) {
            let (state, first, end) = (usize::from(run[0]), rows.start + start, start + run.len());
            let mean = decoded
                .probabilities
                .as_ref()
                .map(|of| (first..first + run.len()).map(|row| of.at(row)[state]).sum::<f64>() / run.len() as f64);
            if bed {
                write!(text, "{name}\t{start}\t{end}\t{}", model.name(state).replace(char::is_whitespace, "_"))?;
                mean.map(|mean| write!(text, "\t{:.0}", 1000.0 * mean)).transpose()?;
            } else {
                write_cell(&name, &mut text);
                for bound in [start, end] {
                    text.push(b',');
                    write_number(bound as f64, &mut text);
                }
                answers.write(state, mean.as_slice(), &mut text);
            }
            if own.is_some() && !bed {
                text.push(b',');
                dataset.write_records(first..first + 1, &mut text, |_, _| {});
            } else {
                text.push(b'\n');
            }
            out.write_all(&text)?;
            text.clear();
            start = end;
        }
    }
    Ok(())
}
