//! What can be wrong with data, and where.

use std::fmt;
use std::path::Path;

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

/// A place in a file, as exact as is known. Numbers count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The path as given, or `standard input`.
    pub file: String,
    /// The line of a text file.
    pub line: Option<usize>,
    /// The row of a binary file.
    pub row: Option<usize>,
    /// The id of a FASTA record.
    pub record: Option<String>,
    /// The position in a line, row or record that holds a whole sequence.
    pub position: Option<usize>,
    /// The column's name.
    pub column: Option<String>,
}

impl Location {
    pub(super) fn error(self, cause: impl Into<String>) -> DataError {
        DataError::Input { location: Box::new(self), cause: cause.into() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn part(f: &mut fmt::Formatter<'_>, label: &str, value: Option<impl fmt::Display>) -> fmt::Result {
            value.map_or(Ok(()), |value| write!(f, ", {label} {value}"))
        }
        f.write_str(&self.file)?;
        part(f, "line", self.line)?;
        part(f, "row", self.row)?;
        part(f, "record", self.record.as_ref())?;
        part(f, "position", self.position)?;
        part(f, "column", self.column.as_ref())
    }
}

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// An error on its way up to the caller that knows the file's name. Boxed, to keep results in hot loops small.
#[derive(Debug)]
pub(super) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    location: Location,
    cause: String,
    symbolic_column: Option<usize>,
}

impl Fault {
    #[cold]
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { location: Location::default(), cause: cause.to_string(), symbolic_column: None }))
    }

    pub fn no_observations() -> Self {
        Self::new("the input has no observations")
    }

    pub fn on_line(mut self, line: usize) -> Self {
        self.0.location.line = Some(line);
        self
    }

    pub fn in_column(mut self, name: &str) -> Self {
        self.0.location.column = Some(name.to_owned());
        self
    }

    /// Binary files have rows where text has lines.
    pub fn counting_rows(mut self) -> Self {
        self.0.location.row = self.0.location.line.take();
        self
    }

    /// Says that reading this observed column as symbols would cure the fault.
    pub fn cured_by_symbols(mut self, column: usize) -> Self {
        self.0.symbolic_column = Some(column);
        self
    }

    pub fn symbolic_column(&self) -> Option<usize> {
        self.0.symbolic_column
    }

    pub fn in_file(self, path: &Path) -> DataError {
        Location { file: input::name(path), ..self.0.location }.error(self.0.cause)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl From<hmm_core::Error> for Fault {
    fn from(error: hmm_core::Error) -> Self {
        Self::new(error)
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
