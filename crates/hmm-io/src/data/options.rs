//! What the caller can say about the data.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{DataError, Grid};

/// Declares an enum whose values are spelled as words in flags and model files.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => $word,)+ })
            }
        }

        impl FromStr for $name {
            type Err = DataError;

            fn from_str(word: &str) -> Result<Self, DataError> {
                match word.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(DataError::Options(format!("{word:?} is not one of {}", [$($word),+].join(", ")))),
                }
            }
        }
    };
}

keywords! {
    /// A kind of data file.
    Format {
        /// One sequence a line, or one value a line.
        Text = "text",
        /// A table; the separator is found from the content.
        Csv = "csv",
        /// A table separated by tabs.
        Tsv = "tsv",
        /// Nucleotide or protein sequences.
        Fasta = "fasta",
        /// A Universal Dependencies treebank.
        Conllu = "conllu",
        /// One JSON value a line.
        Jsonl = "jsonl",
        /// A NumPy array.
        Npy = "npy",
        /// An Apache Parquet table.
        Parquet = "parquet",
        /// Intervals of a genome, with a name and a score.
        Bed = "bed",
        /// Intervals of a genome, with values.
        BedGraph = "bedgraph",
    }
}

keywords! {
    /// How a line of text is cut into symbols.
    Tokens {
        /// At white space.
        Words = "words",
        /// Into characters, spaces included.
        Chars = "chars",
    }
}

keywords! {
    /// What a row of a table holds.
    Layout {
        /// One observation.
        Long = "long",
        /// One sequence.
        Wide = "wide",
    }
}

keywords! {
    /// What an empty row of a table means.
    BlankLines {
        /// A time step at which nothing was observed.
        Missing = "missing",
        /// The end of a sequence.
        Separator = "separator",
        /// Nothing.
        Skip = "skip",
    }
}

keywords! {
    /// What a hole in time, or an uncovered stretch of a genome, is.
    Gaps {
        /// Steps at which nothing was observed.
        Missing = "missing",
        /// The end of a sequence.
        Split = "split",
        /// Nothing: time only orders the rows, and may repeat.
        Ignore = "ignore",
        /// Bins of a genome track whose value is 0.
        Zero = "zero",
    }
}

/// Where the step of the times comes from.
#[derive(Clone, Debug, Default)]
pub enum Spacing {
    /// From the data, as in training.
    #[default]
    Inferred,
    /// From a model.
    Known(Grid),
    /// From nowhere, as for a model that has none: time only orders the rows, unless `gaps` says what a hole is.
    Unknown,
    /// From a larger corpus. The times of this part are only surveyed.
    Surveyed,
}

/// How messages spell the options that they recommend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Voice {
    /// `--time-format`
    #[default]
    Flags,
    /// `time_format=`
    Keywords,
}

impl Voice {
    pub(super) fn option(self, name: &str) -> String {
        match self {
            Self::Flags => format!("--{name}"),
            Self::Keywords => format!("{}=", name.replace('-', "_")),
        }
    }

    pub(super) fn setting(self, name: &str, value: &str) -> String {
        match self {
            Self::Flags if value.contains(' ') => format!("--{name} '{value}'"),
            Self::Flags => format!("--{name} {value}"),
            Self::Keywords => format!("{}{value:?}", self.option(name)),
        }
    }
}

/// What a column is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Numbers; text is an error.
    Numbers,
    /// Strings from an alphabet.
    Symbols,
    /// What the source declares, or else numbers if every cell present is one, and otherwise symbols. But symbols
    /// that look like measurements or ids are an error, and whole numbers in plain text are symbols.
    Auto,
}

/// A group of observed columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// One name, a list such as `a,b,c1..c12`, or empty for the only column that could be meant.
    pub columns: String,
    /// What the columns are read as.
    pub kind: Kind,
}

/// For each of the [`ReadOptions`] of the same name, whether it comes from a saved model rather than from the user.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs)]
pub struct Remembered {
    pub observed: bool,
    pub sequence: bool,
    pub time: bool,
    pub time_format: bool,
    pub gaps: bool,
    pub separator: bool,
    pub bin_size: bool,
    pub tokens: bool,
    pub layout: bool,
}

/// How to read data. The default finds out all that it can, and refuses what is ambiguous.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Overrides the file's extension and content.
    pub format: Option<Format>,
    /// Makes each line of text a sequence, cut this way.
    pub tokens: Option<Tokens>,
    /// The layout of tables.
    pub layout: Option<Layout>,
    /// The observed columns. No request at all stands for one empty request of [`Kind::Auto`].
    pub observed: Vec<Request>,
    /// The column whose equal values form a sequence.
    pub sequence: Option<String>,
    /// For each request, the alphabet of the model that the data is for. Its spellings prevail.
    pub alphabets: Vec<Option<Arc<[String]>>>,
    /// The column that holds each row's time, or a date's and a clock's with a comma between them.
    pub time: Option<String>,
    /// The times' pattern, as for `strptime`.
    pub time_format: Option<String>,
    /// What a hole in time is. By default it is missing steps, if the times are on a grid.
    pub gaps: Option<Gaps>,
    /// Where that grid comes from.
    pub spacing: Spacing,
    /// The bases in one step of a genome track.
    pub bin_size: Option<u64>,
    /// More cells that mean missing. Numbers among them match by value.
    pub missing: Vec<String>,
    /// The character between a table's cells. A space stands for any number of them.
    pub separator: Option<char>,
    /// Which of the options come from a saved model, and so yield to the file.
    pub remembered: Remembered,
    /// The column of known states, or the path of a parallel text file of them; `_` is an unknown state.
    pub labels: Option<String>,
    /// The column that holds each sequence's weight.
    pub weights: Option<String>,
    /// The column that holds each sequence's class.
    pub class: Option<String>,
    /// Keeps each row's own cells for [`Dataset::write_records`](super::Dataset::write_records).
    pub keep_records: bool,
    /// Leaves cells that look like spreadsheet formulas as they are in records.
    pub verbatim: bool,
    /// The decimal mark, `.` or `,`. The other one may then group thousands.
    pub decimal: Option<char>,
    /// A WHATWG encoding label, such as `windows-1252`, for files without a byte-order mark.
    pub encoding: Option<String>,
    /// What an empty row means.
    pub blank_lines: Option<BlankLines>,
    /// Whether a table's first row names its columns.
    pub header: Option<bool>,
    /// How messages spell these options.
    pub voice: Voice,
}

impl ReadOptions {
    /// Refuses what is wrong whatever the data.
    pub(super) fn check(&self) -> Result<(), DataError> {
        let refuse = |option, cause| Err(DataError::Options(format!("{} {cause}", self.voice.option(option))));
        if self.decimal.is_some_and(|mark| mark != '.' && mark != ',') {
            return refuse("decimal", "must be . or ,");
        }
        if self.separator.is_some_and(|separator| !separator.is_ascii() || "\"\n\r".contains(separator)) {
            return refuse("separator", "must be one ASCII character, other than a quote or a line end");
        }
        if self.bin_size == Some(0) {
            return refuse("bin-size", "must be at least 1");
        }
        Ok(())
    }

    /// The columns that are named for a job other than being observed.
    pub(super) fn roles(&self) -> impl Iterator<Item = &str> {
        let whole = [&self.sequence, &self.time, &self.labels, &self.weights, &self.class].into_iter().flatten();
        let parts_of_time = self.time.iter().flat_map(|list| list.split(',')).map(str::trim);
        whole.map(String::as_str).chain(parts_of_time)
    }

    /// Whether the user, rather than a model, has named columns.
    pub(super) fn names_columns(&self) -> bool {
        let is_column = |list: &str| !list.is_empty() && !super::schema::is_general(list);
        !self.remembered.observed && self.observed.iter().any(|request| is_column(&request.columns))
    }

    /// Whether `cell` is a column that these options name, which marks its row as the header.
    pub(super) fn mentions(&self, cell: &str) -> bool {
        let lists = self.observed.iter().map(|request| request.columns.as_str());
        let names = lists.clone().flat_map(|list| list.split(',')).flat_map(|item| item.split(".."));

        let mut names = lists.chain(names).chain(self.roles());
        !cell.is_empty() && names.any(|name| name.trim().eq_ignore_ascii_case(cell))
    }
}
