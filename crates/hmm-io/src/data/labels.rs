//! Known states from a text file that runs parallel to the data.

use std::path::Path;

use hmm_core::{Corpus, Place, Store, Symbols, Values};

use super::error::Result;
use super::origin::Origin;
use super::{Format, Kind, Location, ReadOptions, Request, Tokens};

/// Reads a label for each row: one line for each sequence, or one list for all rows in the order read.
pub fn read(path: &Path, corpus: &Corpus, origin: &Origin, tokens: Option<Tokens>) -> Result<Symbols> {
    let read_as = |tokens| {
        let observed = vec![Request { columns: String::new(), kind: Kind::Symbols }];
        let options = ReadOptions { format: Some(Format::Text), header: Some(false), ..ReadOptions::default() };
        super::read(&[path.to_owned()], &ReadOptions { tokens, observed, ..options })
    };
    let mut file = read_as(None)?;
    if file.tokens.is_none() && file.corpus.observations() != corpus.observations() && tokens == Some(Tokens::Chars) {
        file = read_as(tokens)?;
    }
    let (found, expected) = (&file.corpus, corpus);
    let Values::Symbols(labels) = found.columns()[0].values() else { unreachable!("symbols were requested") };
    // `_` is a missing label.
    let mut alphabet = labels.alphabet().to_vec();
    let unknown = alphabet.iter().position(|label| label == "_").map_or(u32::MAX, |index| index as u32 + 1);
    alphabet.retain(|label| label != "_");
    let codes = labels.codes().iter().map(|code| if code == unknown { 0 } else { code - u32::from(code > unknown) });
    if found.sequences() == 1 && found.observations() == expected.observations() {
        return Ok(Symbols::collect(alphabet, origin.order.arrange(Store::collect(codes)?)?.iter())?);
    }
    let refuse = |file, cause: String| Err(Location { file, ..Location::default() }.fault(cause));
    for (sequence, (labels, steps)) in found.lengths().zip(expected.lengths()).enumerate() {
        if labels != steps {
            let cause = format!("{labels} labels start here, for a sequence of {steps} observations");
            return refuse(file.locate(Place { sequence, step: 0 }), cause);
        }
    }
    if found.sequences() != expected.sequences() {
        let cause = format!("labels for {} sequences, but the data has {}", found.sequences(), expected.sequences());
        return refuse(path.display().to_string(), cause);
    }
    Ok(Symbols::collect(alphabet, codes)?)
}
