//! A corpus with a starting model, and the pair of files in which other processes are handed one.
//!
//! `case.json` is a [`Header`]. `case.bin` is the corpus as native `f64`s, column after column, with a symbol as its
//! index and a missing value as NaN.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use hmm_core::emission::{Factor, Schema};
use hmm_core::{Codes, Column, Corpus, Model, Symbols};
use hmm_emissions::families;
use serde::{Deserialize, Serialize};

use crate::process::{save, store};

/// The model has one factor, whose columns and alphabet are the corpus's, in the same order.
#[derive(Clone)]
pub struct Case {
    /// What the peers' last times are saved under.
    pub name: String,
    pub model: Model,
    pub corpus: Corpus,
}

#[derive(Serialize, Deserialize)]
struct Header {
    family: String,
    columns: Vec<String>,
    symbols: Vec<String>,
    lengths: Vec<usize>,
    /// The name, axes and values of the start, the transitions, and each of the family's parameters.
    parameters: Vec<(String, Vec<usize>, Vec<f64>)>,
}

impl Case {
    pub fn factor(&self) -> &Factor {
        &self.model.factors()[0]
    }

    /// The number of symbols or columns.
    pub fn width(&self) -> usize {
        self.factor().schema().symbols.len().max(self.corpus.columns().len())
    }

    pub fn lengths(&self) -> Vec<usize> {
        self.corpus.lengths().collect()
    }

    /// The first observations, with the last sequence cut short.
    pub fn prefix(&self, observations: usize) -> Result<Self> {
        let sequences = (0..self.corpus.sequences()).map(|sequence| self.corpus.rows(sequence));
        let kept = sequences.take_while(|rows| rows.start < observations);
        self.recut(kept.map(|rows| rows.end.min(observations) - rows.start).collect())
    }

    /// The first observations, cut into sequences of other lengths.
    pub fn recut(&self, lengths: Vec<usize>) -> Result<Self> {
        let observations = lengths.iter().sum();
        Ok(Self { corpus: self.corpus.recut(std::iter::once(0..observations), lengths.into_iter())?, ..self.clone() })
    }

    /// The case with each value changed. Symbols are given as their indices, and NaN is a missing value.
    pub fn map(&self, mut change: impl FnMut(f64) -> f64) -> Result<Self> {
        let changed = |old: &Column| column(old.name(), self.factor().schema(), old.as_numbers().map(&mut change));
        let columns = self.corpus.columns().iter().map(changed).collect();
        Ok(Self { corpus: Corpus::new(columns, self.lengths())?, ..self.clone() })
    }

    /// Writes the files over those of the last case, and returns the header's path.
    pub fn save(&self) -> Result<PathBuf> {
        let (path, schema) = (store("case.json")?, self.factor().schema());
        let parameters = self.model.parameters();
        let header = Header {
            family: self.factor().family().spec(),
            columns: schema.columns.clone(),
            symbols: schema.symbols.to_vec(),
            lengths: self.lengths(),
            parameters: parameters.map(|p| (p.shape.name.into(), p.shape.axes.clone(), p.values.clone())).collect(),
        };
        save(&path, &header)?;
        let mut file = BufWriter::with_capacity(1 << 20, File::create(path.with_extension("bin"))?);
        self.corpus
            .columns()
            .iter()
            .flat_map(Column::as_numbers)
            .try_for_each(|value| file.write_all(&value.to_ne_bytes()))?;
        file.flush()?;
        Ok(path)
    }

    /// Reads the files without holding a second copy of the corpus, which would count as peak memory.
    pub fn load(path: &Path) -> Result<Self> {
        let header: Header = serde_json::from_slice(&fs::read(path)?)?;
        let schema = Schema { columns: header.columns, symbols: header.symbols.into() };
        let observations = header.lengths.iter().sum();
        let mut file = BufReader::new(File::open(path.with_extension("bin"))?);
        let mut next = |_| {
            let mut bytes = [0; 8];
            file.read_exact(&mut bytes).expect("the data is as long as its header says");
            f64::from_ne_bytes(bytes)
        };
        let columns = schema.columns.iter().map(|name| column(name, &schema, (0..observations).map(&mut next)));
        let corpus = Corpus::new(columns.collect(), header.lengths)?;
        let mut values: Vec<_> = header.parameters.into_iter().map(|(_, _, values)| values).collect();
        let (start, transitions) = (values.remove(0), values.remove(0));
        let factor = Factor::new(families().find(&header.family)?, schema, start.len(), values)?;
        Ok(Self { name: header.family, model: Model::new(start, transitions, vec![factor])?, corpus })
    }
}

fn column(name: &str, schema: &Schema, values: impl Iterator<Item = f64>) -> Column {
    if schema.symbols.is_empty() {
        return Column::numbers(name, values.collect());
    }
    let mut codes = Codes::default();
    codes.extend(schema.symbols.len() as u32, values.map(|index| if index.is_nan() { 0 } else { index as u32 + 1 }));
    Column::symbols(name, Symbols::new(schema.symbols.clone(), codes))
}
