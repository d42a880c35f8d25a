//! One run of the benchmark: its options, what the suites share, and the saved results.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use serde::{Deserialize, Serialize};

use crate::case::Case;
use crate::peers::Peers;
use crate::process::{load, save, store};
use crate::suites::{SUITES, Suite};
use crate::table::{Row, Table};
use crate::workload::Workload;
use crate::{document, machine};

#[derive(clap::Args)]
pub struct Options {
    /// The suites to run [default: all, or none with --write]
    #[arg(value_name = "SUITE", hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|suite| suite.name)))]
    suites: Vec<String>,
    /// Run only the rows or tables with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Multiply the size of each corpus
    #[arg(long, value_name = "F", default_value_t = 1.0)]
    scale: f64,
    /// The seed of the corpora, starting models and random shapes
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Time only our side, show the peers' last times, and save nothing
    #[arg(long)]
    no_peers: bool,
    /// Write the saved results into the docs
    #[arg(long)]
    write: bool,
}

/// The results of one suite.
#[derive(Serialize, Deserialize)]
pub struct Results {
    pub machine: String,
    pub scale: f64,
    pub seed: u64,
    pub tables: Vec<Table>,
}

impl Results {
    /// The suite's latest results with its peers, if there are any.
    pub fn saved(suite: &Suite) -> Result<Option<Self>> {
        load(&Self::path(suite)?)
    }

    fn path(suite: &Suite) -> Result<PathBuf> {
        store(&format!("results-{}.json", suite.name))
    }

    /// Takes the place of `earlier`, but keeps the rows that were not run again if the settings are the same.
    fn over(self, mut earlier: Self) -> Self {
        if (&self.machine, self.scale, self.seed) != (&earlier.machine, earlier.scale, earlier.seed) {
            return self;
        }
        for table in self.tables {
            match earlier.tables.iter_mut().find(|old| old.name == table.name) {
                Some(old) => old.update(table),
                None => earlier.tables.push(table),
            }
        }
        earlier
    }
}

/// What a suite works with.
pub struct Bench {
    pub scale: f64,
    pub seed: u64,
    pub peers: Peers,
    only: Vec<String>,
    tables: Vec<Table>,
}

impl Bench {
    /// Starts a table. The rows that follow go into it.
    pub fn table(&mut self, table: Table) {
        self.tables.push(table);
    }

    /// Adds a row, unless `--only` leaves it out. If `fill` fails, the row says why and the run goes on.
    pub fn row(&mut self, name: &str, fill: impl FnOnce(&mut Self, &mut Row) -> Result<()>) {
        let table = self.tables.len() - 1;
        if !self.only.is_empty() && !self.only.iter().any(|only| only == name || *only == self.tables[table].name) {
            return;
        }
        let (mut row, began) = (Row::new(name), Instant::now());
        row.error = fill(self, &mut row)
            .err()
            .map(|error| format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "));
        let outcome = row.error.as_ref().map(|error| format!(", FAILED: {error}")).unwrap_or_default();
        eprintln!("{} {name}: {:.1} s{outcome}", self.tables[table].name, began.elapsed().as_secs_f64());
        self.tables[table].rows.push(row);
    }

    /// Draws the workload at this run's scale and seed.
    pub fn case(&self, workload: &Workload) -> Result<Case> {
        workload.scaled(self.scale).draw(self.seed)
    }

    /// A count at this run's scale, at least 1.
    pub fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }

    fn run(&mut self, suite: &Suite) -> Results {
        (suite.run)(self);
        let tables = self.tables.drain(..).filter(|table| !table.rows.is_empty()).collect();
        Results { machine: machine::describe(), scale: self.scale, seed: self.seed, tables }
    }
}

/// Runs the suites. A missed target is only reported; a row that could not be measured, or disagrees, is an error.
pub fn run(options: Options) -> Result<()> {
    let Options { suites, only, scale, seed, no_peers, write } = options;
    ensure!(scale > 0.0 && scale <= 1000.0, "--scale must be above 0 and at most 1000");
    let mut bench = Bench { scale, seed, peers: Peers::new(!no_peers)?, only, tables: Vec::new() };
    let chosen = |suite: &&Suite| if suites.is_empty() { !write } else { suites.iter().any(|name| name == suite.name) };
    let (mut rows, mut failed) = (0, 0);
    for suite in SUITES.iter().filter(chosen) {
        let results = bench.run(suite);
        for table in &results.tables {
            println!("\n{} {}: {}\n\n{}", suite.name, table.name, table.about, table.render());
            rows += table.rows.len();
            failed += table.rows.iter().filter(|row| row.error.is_some()).count();
        }
        if !no_peers && !results.tables.is_empty() {
            let results = match Results::saved(suite)? {
                Some(earlier) if !bench.only.is_empty() => results.over(earlier),
                _ => results,
            };
            save(&Results::path(suite)?, &results)?;
        }
    }
    if no_peers {
        println!("* A peer's figure from an earlier run. Nothing was saved.");
    }
    ensure!(rows > 0 || bench.only.is_empty(), "no row or table is named {}", bench.only.join(" or "));
    ensure!(failed == 0, "{failed} of {rows} rows failed");
    if write { document::write() } else { Ok(()) }
}
