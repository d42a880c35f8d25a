//! What can be wrong with data, and where.

use std::fmt;
use std::path::Path;

use itertools::Itertools;

use super::input;

/// Why data could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// A file cannot be read, or its content is malformed, ambiguous or not what was asked for.
    #[error("{location}: {cause}")]
    Input {
        /// Where the trouble is.
        location: Box<Location>,
        /// What it is and, where there is one, the remedy.
        cause: String,
    },
    /// The options are unusable, whatever the data.
    #[error("{0}")]
    Options(String),
    /// The values do not make a corpus.
    #[error(transparent)]
    Corpus(#[from] hmm_core::Error),
}

/// A place in a file or a frame, as exact as is known. Numbers count from 1, but a frame's rows from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The path as given, `standard input`, or nothing for a frame.
    pub file: String,
    /// The line of a text file.
    pub line: Option<usize>,
    /// The row of a binary file or a frame.
    pub row: Option<usize>,
    /// The id of a FASTA record.
    pub record: Option<String>,
    /// The position in a line, row or record that holds a whole sequence.
    pub position: Option<usize>,
    /// The column's name.
    pub column: Option<String>,
}

impl Location {
    pub(super) fn fault(self, cause: impl Into<String>) -> Fault {
        DataError::Input { location: Box::new(self), cause: cause.into() }.into()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn part(label: &str, value: Option<impl fmt::Display>) -> Option<String> {
            value.map(|value| format!("{label} {value}"))
        }
        let parts = [
            Some(self.file.clone()).filter(|file| !file.is_empty()),
            part("line", self.line),
            part("row", self.row),
            part("record", self.record.as_ref()),
            part("position", self.position),
            part("column", self.column.as_ref()),
        ];
        let text = parts.into_iter().flatten().join(", ");
        f.write_str(if text.is_empty() { "the data" } else { &text })
    }
}

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// An error on its way up, while its place is filled in. Boxed, to keep results in hot loops small.
#[derive(Debug)]
pub(super) struct Fault(Box<(DataError, Option<Retry>)>);

/// What a second attempt could do about a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Retry {
    /// Read this observed column as symbols.
    AsSymbols(usize),
    /// Look at whole rows, to see why times repeat.
    ExplainTies,
    /// Go on without this file, which is empty.
    SkipFile,
}

impl Fault {
    #[cold]
    pub fn new(cause: impl fmt::Display) -> Self {
        Location::default().fault(cause.to_string())
    }

    pub fn no_observations() -> Self {
        Self::new("the input has no observations").with_retry(Retry::SkipFile)
    }

    fn placed(mut self, change: impl FnOnce(&mut Location)) -> Self {
        if let DataError::Input { location, .. } = &mut self.0.0 {
            change(location);
        }
        self
    }

    pub fn on_line(self, line: usize) -> Self {
        self.placed(|location| location.line = Some(line))
    }

    pub fn in_column(self, name: &str) -> Self {
        self.placed(|location| location.column = Some(name.to_owned()))
    }

    /// Binary files and frames have rows where text has lines.
    pub fn counting_rows(self) -> Self {
        self.placed(|location| location.row = location.line.take())
    }

    pub fn in_file(self, path: &Path) -> Self {
        self.placed(|location| location.file = input::name(path))
    }

    pub fn with_retry(mut self, retry: Retry) -> Self {
        self.0.1 = Some(retry);
        self
    }

    pub fn retry(&self) -> Option<Retry> {
        self.0.1
    }

    /// The fault with more said about its cause.
    pub fn adding(mut self, more: &str) -> Self {
        if let DataError::Input { cause, .. } = &mut self.0.0 {
            cause.push_str("; ");
            cause.push_str(more);
        }
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(f)
    }
}

impl From<DataError> for Fault {
    fn from(error: DataError) -> Self {
        Self(Box::new((error, None)))
    }
}

impl From<Fault> for DataError {
    fn from(fault: Fault) -> Self {
        fault.0.0
    }
}

impl From<hmm_core::Error> for Fault {
    fn from(error: hmm_core::Error) -> Self {
        DataError::Corpus(error).into()
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::new(format_args!("cannot be read: {error}"))
    }
}

/// A user's text as a message shows it: quoted, escaped and not too long.
pub(super) fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(60);
    format!("{:?}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

/// Names joined by commas, the middle of a long list left out.
pub fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 24;
    let mut names: Vec<_> = names.into_iter().map(|name| name.as_ref().replace(char::is_control, " ")).collect();
    if names.len() > SHOWN {
        names.splice(SHOWN - 2..names.len() - 1, ["…".to_owned()]);
    }
    names.join(", ")
}
