//! One file for each command, with its arguments.

mod classify;
mod decode;
mod families;
mod forecast;
mod report;
mod sample;
mod score;
mod select;
mod show;
mod train;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

use crate::Context;
use crate::args::Cli;
use crate::console::print;

#[derive(Subcommand)]
pub enum Command {
    Train(train::Train),
    Select(select::Select),
    Score(score::Score),
    Decode(decode::Decode),
    Forecast(forecast::Forecast),
    Classify(classify::Classify),
    Sample(sample::Sample),
    Report(report::Report),
    Show(show::Show),
    /// List the emission families
    Families,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  hmm completions bash > ~/.local/share/bash-completion/completions/hmm")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn run(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::Train(train) => train.run(context),
        Command::Select(select) => select.run(context),
        Command::Score(score) => score.run(context),
        Command::Decode(decode) => decode.run(context),
        Command::Forecast(forecast) => forecast.run(context),
        Command::Classify(classify) => classify.run(context),
        Command::Sample(sample) => sample.run(context),
        Command::Report(report) => report.run(context),
        Command::Show(show) => show.run(context),
        Command::Families => families::run(context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hmm", &mut script);
            print(|out| Ok(out.write_all(&script)?))
        }
    }
}
