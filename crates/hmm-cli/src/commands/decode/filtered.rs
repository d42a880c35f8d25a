//! `decode --filtered`, a row at a time, so that no answer depends on a later row, even in its last digit.

use std::collections::HashMap;
use std::io::Write;
use std::iter::once;
use std::path::Path;

use anyhow::Result;
use hmm_core::{Belief, Column, Corpus, Decoded, Model, Place, Shard, Symbols, Unseen};
use hmm_io::data::{Dataset, Format, Live, Observation, ReadOptions, Value};

use super::types::Types;
use crate::Context;
use crate::args::DataArgs;
use crate::destination::Destination;
use crate::input::{explain, warn_of_unseen};
use crate::rows::{Answers, PROBABILITY_BYTES, write_in_order};

/// The most probabilities held at once.
const AT_ONCE: usize = 1 << 17;

/// The input, if it is a single pipe whose rows need no sorting and come as lines.
pub(super) fn pipe<'a>(data: &'a DataArgs, options: &ReadOptions) -> Option<&'a Path> {
    let [path] = &data.data[..] else { return None };
    let flows =
        path == Path::new("-") || path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
    (flows && data.time.is_none() && !matches!(options.format, Some(Format::Npy | Format::Parquet))).then_some(path)
}

pub(super) fn answer_all(
    model: &Model,
    answers: &Answers,
    dataset: &Dataset,
    shard: &Shard,
    out: &mut dyn Write,
) -> Result<()> {
    let corpus = &shard.corpus;
    let states = model.states();
    let mut belief = Belief::default();
    let mut places = corpus
        .lengths()
        .enumerate()
        .flat_map(|(sequence, length)| (0..length).map(move |step| Place { sequence, step }));
    if shard.first_row == 0 {
        out.write_all(&answers.header(dataset.record_header(), states, 0))?;
    }
    let (at_once, row_bytes) =
        (AT_ONCE.div_ceil(states + corpus.columns().len()), dataset.record_size() + PROBABILITY_BYTES * states);
    for rows in
        (0..corpus.observations()).step_by(at_once).map(|first| first..corpus.observations().min(first + at_once))
    {
        let (mut probabilities, _) =
            model.evidence(&corpus.recut(once(rows.clone()), once(rows.len()))?.loaded(), Unseen::Missing)?;
        for (row, place) in probabilities.chunks_exact_mut(states).zip(&mut places) {
            if place.step == 0 {
                belief = Belief::default();
            }
            let updated = belief.update(model, row).map_err(|error| error.moved(|_| place))?;
            row.copy_from_slice(updated);
        }
        let first = shard.first_row + rows.start;
        write_in_order(rows.len(), row_bytes, out, |part, text| {
            dataset.write_records(first + part.start..first + part.end, text, |row, text| {
                let probabilities = &probabilities[(row - first) * states..][..states];
                answers.write(Decoded::likeliest(probabilities), probabilities, text);
            });
        })?;
    }
    Ok(())
}

pub(super) fn answer_live(
    model: &Model,
    pipe: &Path,
    options: &ReadOptions,
    unseen: Unseen,
    destination: &Destination,
    context: &Context,
) -> Result<()> {
    let mut live = Live::open(pipe, options)?;
    live.notes().iter().for_each(|note| context.console.note(note));
    let answers = Answers::new(model, destination.spelling());
    let names = live.columns();
    let types = Types::new(model, options, None, true, 0);
    let no_evidence = vec![0.0; model.states()];
    let (mut beliefs, mut unseen_count) = (HashMap::<usize, Belief>::new(), 0);
    let (mut arrived, mut text) = (Vec::new(), answers.header(live.record_header(), model.states(), 0));
    destination.write_table(&|name| types.of(name), |out| {
        loop {
            out.write_all(&text)?;
            out.flush()?;
            text.clear();
            arrived.clear();
            // Whatever has already arrived is scored together. A fault waits until the rows before it are answered.
            while arrived.is_empty() || !live.may_wait() && arrived.len() * model.states() < AT_ONCE {
                let Some(observation) = live.next().transpose()? else { return Ok(()) };
                arrived.push(observation);
            }
            let mut answer = |observations: &[Observation], text: &mut Vec<u8>| -> Result<()> {
                let at = |row: usize| Place { sequence: observations[row].sequence, step: observations[row].step };
                let scored = as_corpus(&names, observations).and_then(|corpus| model.evidence(&corpus, unseen));
                let (evidence, skipped) =
                    scored.map_err(|error| explain(error, |place| observations[place.step].location.to_string()))?;
                unseen_count += skipped;
                for (row, (observation, evidence)) in
                    observations.iter().zip(evidence.chunks_exact(model.states())).enumerate()
                {
                    // Only a sequence column can bring an earlier sequence back.
                    if observation.step == 0 && !live.may_interleave() {
                        beliefs.clear();
                    }
                    let belief = beliefs.entry(observation.sequence).or_default();
                    if observation.restarts {
                        *belief = Belief::default();
                    }
                    for _ in 0..observation.holes {
                        belief.update(model, &no_evidence)?;
                    }
                    let updated = belief.update(model, evidence);
                    let probabilities = updated
                        .map_err(|error| explain(error.moved(|_| at(row)), |_| observation.location.to_string()))?;
                    text.extend_from_slice(&observation.record);
                    answers.write(Decoded::likeliest(probabilities), probabilities, text);
                    text.push(b'\n');
                }
                Ok(())
            };
            if let Err(error) = answer(&arrived, &mut text) {
                // If scoring refused a value, nothing has been answered yet, so go up to it one row at a time.
                let again =
                    if text.is_empty() { arrived.chunks(1).try_for_each(|one| answer(one, &mut text)) } else { Ok(()) };
                out.write_all(&text)?;
                return again.and(Err(error));
            }
        }
    })?;
    warn_of_unseen(unseen_count, context);
    Ok(())
}

fn as_corpus(names: &[String], observations: &[Observation]) -> hmm_core::Result<Corpus> {
    let column = |(index, name): (usize, &String)| {
        let (mut numbers, mut symbols) = (Vec::new(), Vec::new());
        for observation in observations {
            match &observation.values[index] {
                Value::Number(number) => numbers.push(*number),
                Value::Symbol(symbol) => symbols.push(symbol.as_deref()),
            }
        }
        if symbols.is_empty() {
            Column::numbers(name, numbers)
        } else {
            Column::symbols(name, Symbols::encode(symbols))
        }
    };
    Corpus::new(names.iter().enumerate().map(column).collect(), [observations.len()])
}
