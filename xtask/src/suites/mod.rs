//! The suites. To add one, write a file with a `run` function and list it here.

mod cluster;
mod families;
mod files;
mod fits;
mod inference;
mod memory;
mod python;
mod real;
mod shapes;
mod stress;
mod updates;

use crate::bench::Bench;

pub struct Suite {
    pub name: &'static str,
    /// Its heading in the document.
    pub title: &'static str,
    pub run: fn(&mut Bench),
}

pub const SUITES: &[Suite] = &[
    Suite { name: "updates", title: "One update", run: updates::run },
    Suite { name: "inference", title: "Score, Viterbi and posteriors", run: inference::run },
    Suite { name: "similar", title: "Shapes like the workloads", run: shapes::similar },
    Suite { name: "shapes", title: "Random shapes", run: shapes::whole_range },
    Suite { name: "stress", title: "Hard cases", run: stress::run },
    Suite { name: "real", title: "Real data", run: real::run },
    Suite { name: "fits", title: "Whole fits", run: fits::run },
    Suite { name: "files", title: "Files and commands", run: files::run },
    Suite { name: "memory", title: "Corpora larger than memory", run: memory::run },
    Suite { name: "families", title: "Families and selection", run: families::run },
    Suite { name: "python", title: "Python", run: python::run },
    Suite { name: "cluster", title: "A Dask cluster", run: cluster::run },
];

/// The list of suites, for `--help`.
pub fn help() -> String {
    SUITES.iter().fold("Suites:".into(), |help, suite| format!("{help}\n  {:<11}{}", suite.name, suite.title))
}
