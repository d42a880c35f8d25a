//! Reads corpora from the files that people have. `docs/data.md` gives the rules from the user's side.
//!
//! ```text
//! input ─► head ─► plan ─► chunks ═► blocks ─► assembler ─► Dataset
//!                                       └────► Live
//! ```
//!
//! The first lines of a file (its *head*) settle its dialect and columns, and matching them with the options gives
//! a *plan*. The rest is cut into *chunks*, parsed in parallel into self-contained *blocks* of rows, and joined in
//! file order. Nothing depends on the number of threads, and a file of one chunk starts none. All that grows with
//! the rows or the sequences is kept in [`Store`](hmm_core::Store)s, and so within the memory budget.

mod assemble;
mod block;
mod cell;
mod chunks;
mod columns;
mod dataset;
mod error;
mod formats;
mod grouping;
mod head;
mod input;
mod labels;
mod live;
mod options;
mod origin;
mod plan;
mod rearrange;
mod records;
mod schema;
mod sequences;
mod specs;
mod strings;
mod texts;
mod time;

use std::path::PathBuf;

pub use dataset::Dataset;
pub use error::{DataError, Location, listed};
pub use input::format_of;
pub use live::{Live, Observation, Value};
pub use options::{BlankLines, Format, Kind, Layout, ReadOptions, Remembered, Request, Tokens};
pub use records::write_cell;
pub use specs::Spec;

use assemble::Assembler;

/// The files that [`read`] takes `inputs` to stand for.
pub fn files(inputs: &[PathBuf]) -> Result<Vec<PathBuf>, DataError> {
    input::list(inputs, &mut Vec::new())
}

/// Reads files, directories and standard input (`-`) as one corpus, on rayon's current pool.
pub fn read(inputs: &[PathBuf], options: &ReadOptions) -> Result<Dataset, DataError> {
    let mut notes = Vec::new();
    let files = input::list(inputs, &mut notes)?;
    // `Kind::Auto` goes by the first rows. Text further down means starting again, with that column as symbols.
    let mut symbolic = Vec::new();
    'attempt: loop {
        let mut assembler = Assembler::new(&symbolic, notes.clone());
        for (index, path) in files.iter().enumerate() {
            let Err(fault) = formats::read(path, options, &mut assembler) else { continue };
            match fault.symbolic_column() {
                Some(column) if files[..=index].iter().all(|path| input::can_reread(path)) => {
                    symbolic.push(column);
                    notes.push(format!("{}, so the column is read as symbols", fault.in_file(path)));
                    continue 'attempt;
                }
                _ => return Err(fault.in_file(path)),
            }
        }
        return assembler.finish(options);
    }
}
