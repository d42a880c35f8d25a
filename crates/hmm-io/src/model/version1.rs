//! The models of version 1, which remembered less about their data.

use hmm_core::binary::{DecodeError, Format};
use hmm_core::markov::StartEvidence;
use hmm_core::{Fingerprint, Model};
use serde::Deserialize;

use super::{Array, BINARY, EmissionRecord, Provenance, Record};

const FORMAT: Format = Format { version: 1, ..BINARY };

/// A pseudocount keeps every expected count of starts above this, and without one a count in doubt falls below it.
const LEAST_SMOOTHED_COUNT: f64 = 1e-4;

#[derive(Deserialize)]
struct OldRecord {
    states: Option<Vec<String>>,
    chain: Vec<Array>,
    emissions: Vec<EmissionRecord>,
    provenance: OldProvenance,
}

#[derive(Deserialize)]
struct OldProvenance {
    sequence: Option<String>,
    time: Option<String>,
    layout: Option<String>,
    cells: Option<String>,
    tokens: Option<String>,
    sequences: Option<u64>,
    class: Option<String>,
    share: Option<f64>,
    trace: Vec<f64>,
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.strip_prefix(&FORMAT.magic).is_some_and(|rest| rest.starts_with(&FORMAT.version.to_le_bytes()))
}

pub fn decode(bytes: &[u8]) -> Result<Record, DecodeError> {
    let OldRecord { states, chain, emissions, provenance } = FORMAT.decode(bytes)?;
    let OldProvenance { sequence, time, layout, cells, tokens, sequences, class, share, trace } = provenance;
    let provenance =
        Provenance { sequence, time, layout, cells, tokens, sequences, class, share, trace, ..Provenance::default() };
    Ok(Record { states, chain, emissions, provenance })
}

/// What can be told of a fitted start from the number of sequences, which is all that version 1 recorded of it.
pub fn start_evidence(model: &Model, sequences: u64) -> StartEvidence {
    let start = &model.chain()[0];
    // Only labels, which name the states, could make a free probability exactly 0. Other zeros are structural.
    let is_held = |state: usize| start.is_fixed(state) || (start.values[state] == 0.0 && model.names().is_none());
    let weight = sequences.max(1) as f64;
    let has_vanished = |state: usize| !is_held(state) && weight * start.values[state] < LEAST_SMOOTHED_COUNT;
    StartEvidence {
        weight,
        shares: Vec::new(),
        held: (0..model.states()).map(is_held).collect(),
        smoothed: !(0..model.states()).any(has_vanished),
        corpus: Fingerprint { sequences, steps: 0, digest: None },
    }
}
