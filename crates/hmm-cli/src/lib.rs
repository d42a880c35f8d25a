//! The `hmm` command as a library, so that a crate with families of its own can build its own binary:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     hmm_cli::run(hmm_emissions::families() /* .with(MyFamily) */)
//! }
//! ```

mod args;
mod commands;
mod console;
mod destination;
mod input;
mod resources;
mod rows;
mod tables;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use hmm_core::emission::Families;
use hmm_io::data::DataError;

use crate::args::Cli;
use crate::console::Console;

const BAD_INPUT: u8 = 1;
const BAD_USAGE: u8 = 2;
const INTERRUPTED: u8 = 130;

/// What every command is given.
struct Context {
    families: Families,
    console: Console,
    json: bool,
    seed: u64,
}

/// Runs the command line of this process, knowing `families`.
pub fn run(families: Families) -> ExitCode {
    // The Parquet library panics on some damaged files, which the reader then reports as an ordinary error.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|location| location.file().contains("parquet-")) {
            report_panic(panic);
        }
    }));
    let names = families.iter().map(|family| family.name()).collect::<Vec<_>>().join(", ");
    let list_families = |arg: clap::Arg| match (arg.get_id() == "family", arg.get_help()) {
        (true, Some(help)) => arg.clone().help(format!("{help}. Names: {names}")),
        _ => arg,
    };
    let command = Cli::command().mut_subcommands(|command| command.mut_args(list_families));
    let cli = Cli::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit());
    let context = Context { families, console: Console::new(cli.quiet), json: cli.json, seed: cli.seed };
    let run = |()| hmm_core::catch_failed_reads(|| commands::run(cli.command, &context));
    match resources::claim(cli.memory, cli.threads).and_then(run).map_err(resources::with_limit) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            console::error(&error);
            ExitCode::from(status(&error))
        }
    }
}

/// A reader such as `head` has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn status(error: &anyhow::Error) -> u8 {
    if console::is_interruption(error) {
        INTERRUPTED
    } else if matches!(error.downcast_ref(), Some(hmm_core::Error::Settings(_)))
        || matches!(error.downcast_ref(), Some(DataError::Options(_)))
    {
        BAD_USAGE
    } else {
        BAD_INPUT
    }
}

/// An error in how the command was called.
fn usage(message: impl Into<String>) -> anyhow::Error {
    hmm_core::Error::Settings(message.into()).into()
}
