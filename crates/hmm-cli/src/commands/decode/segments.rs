//! `decode --segments`: a row for each run of one state. `start` counts from 0 and `end` is one past the last step
//! or base.

use std::io::{self, Write};
use std::ops::Range;

use hmm_io::data::Dataset;
use itertools::Itertools;

use super::Answered;
use crate::rows::{Answers, write_number};

/// Consecutive steps of one sequence in one state.
struct Run {
    state: usize,
    /// Its steps. Holes count only along a genome.
    steps: Range<usize>,
    /// The row of the shard at which it starts.
    first_row: usize,
    /// The mean probability of its state, if there are probabilities.
    probability: Option<f64>,
}

/// Gives `each` the runs of each sequence, with its number in the shard and its name.
fn for_runs(answered: &Answered, mut each: impl FnMut(usize, &str, Run) -> io::Result<()>) -> io::Result<()> {
    let Answered { dataset, shard, decoded, .. } = answered;
    let width = answered.width();
    let mut probabilities = decoded.probabilities.iter();
    let with_probability = |(row, state): (usize, u16)| {
        let own = probabilities.by_ref().take(width).enumerate().filter(|&(other, _)| other == usize::from(state));
        (row, usize::from(state), own.map(|(_, probability)| probability).sum::<f64>())
    };
    let mut steps = decoded.states.iter().enumerate().map(with_probability);
    for (sequence, (name, rows)) in answered.sequences().enumerate() {
        let counted = shard.corpus.are_recorded(rows.clone()).map(|is_recorded| is_recorded || dataset.is_genomic());
        let own = counted.zip(&mut steps).filter_map(|(counts, step)| counts.then_some(step));
        let mut start = 0;
        for (state, run) in &own.chunk_by(|&(_, state, _)| state) {
            let mut run = run.peekable();
            let first_row = run.peek().map_or(rows.start, |&(row, ..)| row);
            let (length, total) =
                run.fold((0, 0.0), |(length, total), (.., probability)| (length + 1, total + probability));
            let probability = (width > 0).then_some(total / length as f64);
            each(sequence, &name, Run { state, steps: start..start + length, first_row, probability })?;
            start += length;
        }
    }
    Ok(())
}

pub(super) fn write_bed(answered: &Answered, out: &mut dyn Write) -> io::Result<()> {
    for_runs(answered, |sequence, name, run| {
        let locus = answered.dataset.locus(answered.shard.first_sequence + sequence, name.into());
        let state = answered.model.name(run.state).replace(char::is_whitespace, "_");
        write!(out, "{}\t{}\t{}\t{state}", locus.chromosome, locus.base(run.steps.start), locus.base(run.steps.end))?;
        match run.probability {
            Some(probability) => writeln!(out, "\t{:.0}", 1000.0 * probability),
            None => writeln!(out),
        }
    })
}

pub(super) fn write_table(answered: &Answered, answers: &Answers, out: &mut dyn Write) -> io::Result<()> {
    let Answered { dataset, shard, .. } = answered;
    let mut text = Vec::new();
    let own = own_columns(dataset);
    if shard.first_row == 0 {
        let names =
            ["sequence", "start", "end", "state"].into_iter().chain((answered.width() > 0).then_some("probability"));
        let firsts = own.iter().map(|name| format!("first_{name}"));
        answers.spelling.write_row(names.map(String::from).chain(firsts), &mut text);
    }
    for_runs(answered, |sequence, name, run| {
        let mut bounds = [run.steps.start as u64, run.steps.end as u64];
        if dataset.is_genomic() {
            let locus = dataset.locus(shard.first_sequence + sequence, name.into());
            answers.spelling.write_cell(&locus.chromosome, &mut text);
            bounds = [locus.base(run.steps.start), locus.base(run.steps.end)];
        } else {
            answers.spelling.write_cell(name, &mut text);
        }
        for bound in bounds {
            text.push(b',');
            write_number(bound as f64, &mut text);
        }
        answers.write(run.state, run.probability.as_slice(), &mut text);
        if own.is_empty() {
            text.push(b'\n');
        } else {
            let first = shard.first_row + run.first_row;
            text.push(b',');
            dataset.write_records(first..first + 1, &mut text, |_, _| {});
        }
        out.write_all(&text)?;
        text.clear();
        Ok(())
    })
}

/// A table's own cells at the start of a run say when it began.
fn own_columns(dataset: &Dataset) -> Vec<String> {
    let header = dataset.record_header();
    let is_numbered = header.starts_with(&["sequence".into(), "step".into()]);
    if is_numbered || dataset.is_genomic() { Vec::new() } else { header }
}
