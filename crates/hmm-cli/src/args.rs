//! The arguments that several commands share. Each command's own are in its file.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Parser, ValueEnum};
use hmm_core::Unseen;
use hmm_em::{Settings, Topology};
use hmm_io::data::{BlankLines, Format, Gaps, Layout, Tokens};

use crate::commands::Command;
use crate::console::is_same_file;
use crate::{Context, usage};

/// Train, choose, score and decode hidden Markov models.
#[derive(Parser)]
#[command(
    name = "hmm",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  hmm train words.txt --states 17 -o model.json
  hmm train counts.csv --columns count --family poisson --states 3 -o model.json
  hmm select counts.csv --columns count --states 1..6 -o model.json
  hmm decode model.json counts.csv --posteriors

Exit status: 0 on success, 1 for bad data or a bad model, 2 for bad usage, 130 if interrupted."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print results as JSON
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// Threads to use [default: all cores]. Results do not depend on it
    #[arg(long, global = true, help_heading = "General", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The most memory to use, such as 512M or 4G; a larger corpus goes to a temporary file [default: 3/4 of what is available]
    #[arg(long, global = true, help_heading = "General", value_name = "SIZE", value_parser = crate::resources::parse_size)]
    pub memory: Option<usize>,
    /// Seed of random starts and samples
    #[arg(long, global = true, help_heading = "General", value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// Print no progress or notes. Warnings and errors remain
    #[arg(long, short, global = true, help_heading = "General")]
    pub quiet: bool,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading data")]
pub struct DataArgs {
    /// Data files, a directory, or - for standard input
    #[arg(required = true, help_heading = "Arguments")]
    pub data: Vec<PathBuf>,
    /// The observed columns, such as a,b,c1..c12
    #[arg(long, value_name = "NAMES")]
    pub columns: Option<String>,
    /// Rows with the same value in this column form a sequence [default: each file is one]
    #[arg(long, value_name = "COLUMN")]
    pub sequence: Option<String>,
    /// The column of each row's time, or DATE,CLOCK. It orders the rows, and absent steps are missing
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
    /// The times' strptime pattern, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "PATTERN")]
    pub time_format: Option<String>,
    /// What a hole in time is: missing, split or ignore. Uncovered bins of a genome track may also be zero
    #[arg(long, value_name = "MEANING")]
    pub gaps: Option<Gaps>,
    /// More cells that mean missing, such as -999
    #[arg(long, value_name = "TOKENS", value_delimiter = ',', allow_hyphen_values = true)]
    pub missing: Vec<String>,
    /// The character between a table's cells, or tab or space
    #[arg(long, value_name = "C", value_parser = parse_separator)]
    pub separator: Option<char>,
    /// The bases in a step of a genome track [default: the largest size that divides all starts; 200 for ChromHMM]
    #[arg(long, value_name = "B")]
    pub bin_size: Option<u64>,
    /// What a table's row holds: long (an observation) or wide (a sequence)
    #[arg(long)]
    pub layout: Option<Layout>,
    /// How text is cut into symbols: words or chars
    #[arg(long)]
    pub tokens: Option<Tokens>,
    /// Override the extension: text, csv, tsv, fasta, conllu, jsonl, npy, parquet, bed or bedgraph
    #[arg(long)]
    pub format: Option<Format>,
    /// The decimal mark, . or ,
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<char>,
    /// The text encoding, such as windows-1252 [default: UTF-8, or as the file's byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// What an empty row of a table means: missing, separator or skip
    #[arg(long, value_name = "MEANING")]
    pub blank_lines: Option<BlankLines>,
    /// Whether a table's first row names its columns
    #[arg(long, value_name = "yes|no", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true)]
    pub header: Option<bool>,
    /// What to do with a symbol that the model has never seen [default: error for likelihoods, else missing]
    #[arg(long)]
    pub unseen: Option<UnseenArg>,
}

fn parse_separator(text: &str) -> Result<char, &'static str> {
    match text.to_lowercase().as_str() {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "give one character, or tab or space"),
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum UnseenArg {
    Error,
    Missing,
}

impl DataArgs {
    pub fn unseen_or(&self, default: Unseen) -> Unseen {
        self.unseen.map_or(default, |unseen| match unseen {
            UnseenArg::Error => Unseen::Refuse,
            UnseenArg::Missing => Unseen::Missing,
        })
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Start {
    /// The fitted one, but for new data blended with the states' long-run shares if few sequences taught it
    #[default]
    Auto,
    /// The model's own
    Fitted,
    /// The chain's long-run one
    Stationary,
}

#[derive(Args)]
pub struct ModelArgs {
    /// A model file, JSON or binary
    pub model: PathBuf,
    /// The distribution that sequences start from
    #[arg(long, default_value = "auto")]
    pub start: Start,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TopologyArg {
    /// Any state may follow any other
    Ergodic,
    /// Start in state 0; stay, or move on to the next state
    LeftRight,
    /// Start in state 0; stay, or move on to any later state
    LeftRightSkips,
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct TrainingArgs {
    /// Cap on updates
    #[arg(long, value_name = "K", default_value_t = Settings::default().max_iterations)]
    pub max_iterations: usize,
    /// Stop when the gain in log-likelihood per observation is below X; 0 runs all K updates
    #[arg(long, value_name = "X", default_value_t = Settings::default().tolerance)]
    pub tolerance: f64,
    /// Textbook Baum-Welch: one start, no acceleration, no revived states
    #[arg(long)]
    pub plain: bool,
    /// Number of starts [default: 1 with --init, else chosen by the data's size]
    #[arg(long, value_name = "R")]
    pub restarts: Option<usize>,
    /// Add C to the count of every start, transition and symbol [default: with --labels or --by, one observation for
    /// each distribution; else 0]
    #[arg(long, value_name = "C")]
    pub pseudocount: Option<f64>,
    /// Pool symbols seen fewer than M times into <unk>
    #[arg(long, value_name = "M", default_value_t = 1)]
    pub min_count: usize,
    /// A column with a weight for each sequence
    #[arg(long, value_name = "COLUMN")]
    pub weights: Option<String>,
    /// Which transitions are allowed
    #[arg(long, default_value = "ergodic")]
    pub topology: TopologyArg,
    /// Start sequences from the chain's stationary distribution
    #[arg(long)]
    pub stationary: bool,
    /// `stationary` is the same as --stationary
    #[arg(long, conflicts_with = "stationary", hide_possible_values = true, value_name = "fitted|stationary")]
    pub start: Option<Start>,
    /// Save progress here every few seconds; the same command then resumes from it
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
}

impl TrainingArgs {
    /// Fails now if the checkpoint cannot be written later, or is one of the command's `other` files.
    pub fn check_checkpoint<'a>(&self, other: impl IntoIterator<Item = &'a PathBuf>, context: &Context) -> Result<()> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        if other.into_iter().any(|other| is_same_file(other, checkpoint)) {
            return Err(usage(format!("{} cannot also be the checkpoint", checkpoint.display())));
        }
        if checkpoint.metadata().is_ok_and(|found| found.len() > 0) {
            context.console.note(format_args!("resuming from {}", checkpoint.display()));
        }
        Ok(hmm_io::output::check(checkpoint)?)
    }

    pub fn settings(&self, seed: u64) -> Settings {
        Settings {
            max_iterations: self.max_iterations,
            tolerance: self.tolerance,
            plain: self.plain,
            restarts: self.restarts,
            seed,
            pseudocount: self.pseudocount.unwrap_or(0.0),
            smoothing: self.pseudocount.is_none(),
            min_count: self.min_count,
            topology: match self.topology {
                TopologyArg::Ergodic => Topology::Ergodic,
                TopologyArg::LeftRight => Topology::LeftRight,
                TopologyArg::LeftRightSkips => Topology::LeftRightSkips,
            },
            stationary: self.stationary || self.start == Some(Start::Stationary),
            checkpoint: self.checkpoint.clone(),
            ..Settings::default()
        }
    }
}
