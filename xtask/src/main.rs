//! `cargo xtask bench`: times the trainer against its peers and writes the figures into the docs.
//!
//! A [suite](suites) makes [tables](table). A row draws a [`Case`](case::Case) from a [workload], times
//! [our side](ours) in a child process and then the [peers], and holds the figures against their targets.

mod bench;
mod case;
mod chart;
mod document;
mod formats;
mod input;
mod machine;
mod ours;
mod peers;
mod process;
mod server;
mod suites;
mod table;
mod workload;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time the trainer against its peers
    #[command(after_help = suites::help())]
    Bench(bench::Options),
    /// Answer a request to time our side
    #[command(hide = true)]
    Measure { request: String },
    /// Run a command, and save its time and peak memory
    #[command(hide = true)]
    Watch {
        report: PathBuf,
        program: OsString,
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Bench(options) => bench::run(options),
        Task::Measure { request } => ours::answer(&request),
        Task::Watch { report, program, arguments } => process::watch(&report, &program, &arguments),
    };
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
