//! Reads corpora from the files and frames that people have. `docs/data.md` gives the rules from the user's side.
//!
//! ```text
//! file ──► head ─► plan ─► chunks ═► blocks ─► assembler ─► sequences ─► order in time ─► steps ─► Dataset
//! frame ─►             └─► typed columns ─┘ └─► Live
//! ```
//!
//! The first rows of a file or a frame (its *head*) settle its columns, and matching them with the options gives a
//! *plan*. The rest of a text is cut into *chunks*, parsed in parallel into self-contained *blocks* of rows, and
//! joined in file order. Nothing depends on the number of threads, and a file of one chunk starts none. All that grows
//! with the rows or the sequences is kept in [`Store`](hmm_core::Store)s, and so within the memory budget.

mod assemble;
mod block;
pub(crate) mod cell;
mod choose;
mod chunks;
mod columns;
mod dataset;
mod error;
mod formats;
mod frame;
mod genome;
mod grouping;
mod head;
mod input;
mod labels;
mod live;
mod obeyed;
mod options;
mod origin;
mod pace;
mod plan;
mod rearrange;
mod records;
mod review;
mod saved;
mod schema;
mod sequences;
mod specs;
mod steps;
mod strings;
mod symbols;
mod texts;
mod ties;
mod time;
mod timeline;
mod typed;

use std::path::PathBuf;

pub use dataset::{Dataset, SourceColumns};
pub use error::{DataError, Location, listed};
pub use frame::{Fetch, Frame, FramePlan, match_array, plan_frame, read_frame};
pub use genome::Locus;
pub use input::format_of;
pub use live::{Live, Observation, Value};
pub use options::{BlankLines, Format, Gaps, Kind, Layout, ReadOptions, Remembered, Request, Spacing, Tokens, Voice};
pub use records::write_cell;
pub use specs::Spec;
pub use strings::Strings;
pub use time::{Grid, Moment, Notation, Survey, Unit};
pub use typed::{StringKind, TimeStyle, Typed};

use error::Retry;

/// The files that [`read`] takes `inputs` to stand for.
pub fn files(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, DataError> {
    Ok(input::list(inputs, &mut Vec::new())?)
}

/// Reads files, directories and standard input (`-`) as one corpus, on rayon's current pool.
pub fn read(inputs: &[PathBuf], options: &ReadOptions) -> Result<Dataset, DataError> {
    let mut skipped = Vec::new();
    let files = input::list(inputs, &mut skipped)?;
    assemble::read(options, files.iter().all(|path| input::can_reread(path)), |assembler, options| {
        assembler.notes.extend_from_slice(&skipped);
        let mut empty = Vec::new();
        for path in &files {
            match formats::read(path, options, assembler) {
                // A directory from a cluster has a file for each partition, even an empty one.
                Err(fault) if fault.retry() == Some(Retry::SkipFile) && !inputs.contains(path) => empty.push(path),
                outcome => outcome.map_err(|fault| fault.in_file(path))?,
            }
        }
        match empty[..] {
            [] => {}
            [first, ..] if assembler.rows() == 0 => return Err(error::Fault::no_observations().in_file(first)),
            _ => assembler
                .notes
                .push(format!("skipped, as empty: {}", listed(empty.iter().map(|path| input::name(path))))),
        }
        Ok(())
    })
}
