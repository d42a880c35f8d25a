//! The suites. To add one, write a file with a `run` function, list it here, and give its page the heading.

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
    /// The page that shows its results, and the heading of its section there.
    pub page: &'static str,
    pub title: &'static str,
    pub run: fn(&mut Bench),
}

const PERFORMANCE: &str = "docs/performance.md";
const SCALING: &str = "docs/scaling.md";

pub const SUITES: &[Suite] = &[
    Suite { name: "updates", page: PERFORMANCE, title: "One update", run: updates::run },
    Suite { name: "inference", page: PERFORMANCE, title: "Score, Viterbi and posteriors", run: inference::run },
    Suite { name: "similar", page: PERFORMANCE, title: "Shapes like the workloads", run: shapes::similar },
    Suite { name: "shapes", page: PERFORMANCE, title: "Random shapes", run: shapes::whole_range },
    Suite { name: "stress", page: PERFORMANCE, title: "Hard cases", run: stress::run },
    Suite { name: "real", page: PERFORMANCE, title: "Real data", run: real::run },
    Suite { name: "fits", page: PERFORMANCE, title: "Whole fits", run: fits::run },
    Suite { name: "files", page: PERFORMANCE, title: "Files and commands", run: files::run },
    Suite { name: "memory", page: SCALING, title: "What streaming costs", run: memory::run },
    Suite { name: "families", page: PERFORMANCE, title: "Families and selection", run: families::run },
    Suite { name: "python", page: PERFORMANCE, title: "Python", run: python::run },
    Suite { name: "cluster", page: SCALING, title: "What a cluster costs", run: cluster::run },
];

/// The list of suites, for `--help`.
pub fn help() -> String {
    SUITES.iter().fold("Suites:".into(), |help, suite| format!("{help}\n  {:<11}{}", suite.name, suite.title))
}
