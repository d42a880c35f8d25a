//! Known states from a text file that runs parallel to the data.

use std::path::Path;

use hmm_core::{Codes, Column, Corpus, Place, Symbols, Values};

use super::dataset::Origin;
use super::{DataError, Format, Kind, Location, ReadOptions, Request, Tokens};

/// Reads a label for each row: one line for each sequence, or one list for all rows in the order read.
pub fn read(path: &Path, corpus: &Corpus, origin: &Origin, tokens: Option<Tokens>) -> Result<Symbols, DataError> {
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
    let mut column: Column = found.columns()[0].clone();
    if found.sequences() == 1 && found.observations() == expected.observations() {
        column = origin.arrange(column);
    } else {
        let refuse = |file, cause: String| Err(Location { file, ..Location::default() }.error(cause));
        for sequence in 0..found.sequences().min(expected.sequences()) {
            let (labels, steps) = (found.rows(sequence).len(), expected.rows(sequence).len());
            if labels != steps {
                let cause = format!("{labels} labels start here, for a sequence of {steps} observations");
                return refuse(file.locate(Place { sequence, step: 0 }), cause);
            }
        }
        if found.sequences() != expected.sequences() {
            let cause =
                format!("labels for {} sequences, but the data has {}", found.sequences(), expected.sequences());
            return refuse(path.display().to_string(), cause);
        }
    }
    let Values::Symbols(labels) = column.values() else { unreachable!("symbols were requested") };
    Ok(without_unknown(labels))
}

/// Turns `_` into a missing label.
fn without_unknown(labels: &Symbols) -> Symbols {
    let mut alphabet = labels.alphabet().to_vec();
    let Some(index) = alphabet.iter().position(|label| label == "_") else { return labels.clone() };
    alphabet.remove(index);
    let (unknown, old) = (index as u32 + 1, labels.codes());
    let recode = |code: u32| if code == unknown { 0 } else { code - u32::from(code > unknown) };
    let mut codes = Codes::default();
    codes.extend(alphabet.len() as u32, (0..old.len()).map(|row| recode(old.get(row))));
    Symbols::new(alphabet, codes)
}
