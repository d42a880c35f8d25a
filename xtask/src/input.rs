//! A data file and how to read it, both for the library and as flags of `hmm`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use hmm_core::emission::Schema;
use hmm_core::{Corpus, Random, Values};
use hmm_io::data::{self, ReadOptions, Request, Tokens};
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::process::Timed;
use crate::workload::{Kind, Workload};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Input {
    pub path: PathBuf,
    /// The observed columns, as `--columns` takes them.
    pub columns: Option<String>,
    pub sequence: Option<String>,
    /// Whether each character is a symbol.
    pub characters: bool,
}

impl Input {
    /// A file or directory in `HMM_DATA_DIR`.
    pub fn real(name: &str) -> Result<Self> {
        let directory = std::env::var_os("HMM_DATA_DIR").context("set HMM_DATA_DIR to the directory of real data")?;
        let path = std::path::absolute(directory)?.join(name);
        ensure!(path.exists(), "HMM_DATA_DIR has no {name}");
        Ok(Self { path, ..Self::default() })
    }

    /// The same file as a table with these columns.
    pub fn table(self, columns: &str, sequence: &str) -> Self {
        Self { columns: Some(columns.into()), sequence: Some(sequence.into()), ..self }
    }

    pub fn read(&self) -> Result<Corpus> {
        let options = ReadOptions {
            observed: self
                .columns
                .iter()
                .map(|list| Request { columns: list.clone(), kind: data::Kind::Auto })
                .collect(),
            sequence: self.sequence.clone(),
            tokens: self.characters.then_some(Tokens::Chars),
            ..ReadOptions::default()
        };
        Ok(data::read(std::slice::from_ref(&self.path), &options)?.corpus)
    }

    /// The corpus, with a random start.
    pub fn case(&self, kind: Kind, states: usize, seed: u64) -> Result<Case> {
        let corpus = self.read()?;
        let mut schema = Schema::numbers(corpus.columns().iter().map(|column| column.name()));
        if let Values::Symbols(symbols) = corpus.columns()[0].values() {
            schema.symbols = symbols.alphabet().clone();
        }
        let model = Workload::new("", kind, states, 0, [1, 1]).model(schema, &mut Random::seed_from_u64(seed))?;
        Ok(Case { name: format!("{}, {states} states", self.path.display()), model, corpus })
    }

    /// `hmm` with these arguments, followed by the file and its flags.
    pub fn hmm(&self, arguments: &str) -> Result<Timed> {
        let mut hmm = Timed::hmm(arguments)?;
        hmm.0.arg(&self.path);
        hmm.0.args(self.columns.iter().flat_map(|columns| ["--columns", columns]));
        hmm.0.args(self.sequence.iter().flat_map(|sequence| ["--sequence", sequence]));
        hmm.0.args(self.characters.then_some("--tokens=chars"));
        Ok(hmm)
    }
}

/// What the benchmark uses of `hmm train --json`.
#[derive(Deserialize)]
pub struct Trained {
    pub log_likelihood: f64,
}
