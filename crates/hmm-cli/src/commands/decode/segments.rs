//! `decode --segments`: a row for each run of one state. `start` counts from 0 and `end` is one past the last step.

use std::io::{self, Write};

use hmm_io::data::{Dataset, Format};
use itertools::Itertools;

use super::Answered;
use crate::rows::{Answers, write_number};

/// Whether the dataset's steps are places in a genome, so that its segments can be BED.
pub(super) fn has_genome_coordinates(dataset: &Dataset) -> bool {
    dataset.format == Format::Fasta
}

pub(super) fn write(answered: &Answered, answers: &Answers, bed: bool, out: &mut dyn Write) -> io::Result<()> {
    let Answered { model, dataset, shard, decoded, .. } = answered;
    let width = answered.width();
    let mut text = Vec::new();
    // A table's own cells at the start of a run say when it began.
    let own = Some(dataset.record_header()).filter(|header| !header.starts_with(&["sequence".into(), "step".into()]));
    if !bed && shard.first_row == 0 {
        let names = ["sequence", "start", "end", "state"].into_iter().chain((width > 0).then_some("probability"));
        answers.spelling.write_row(
            names.map(String::from).chain(own.iter().flatten().map(|name| format!("first_{name}"))),
            &mut text,
        );
    }
    let (mut states, mut probabilities) = (decoded.states.iter(), decoded.probabilities.iter());
    for (name, rows) in answered.sequences() {
        let mut start = 0;
        for (length, state) in states.by_ref().take(rows.len()).dedup_with_count() {
            let (state, first, end) = (usize::from(state), shard.first_row + rows.start + start, start + length);
            let of_state =
                probabilities.by_ref().take(length * width).enumerate().filter(|(index, _)| index % width == state);
            let mean = (width > 0).then(|| of_state.map(|(_, probability)| probability).sum::<f64>() / length as f64);
            if bed {
                write!(text, "{name}\t{start}\t{end}\t{}", model.name(state).replace(char::is_whitespace, "_"))?;
                mean.map(|mean| write!(text, "\t{:.0}", 1000.0 * mean)).transpose()?;
            } else {
                answers.spelling.write_cell(&name, &mut text);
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
