//! Reads data and prints what was read, or with `--time-only` how long that took.
//!
//! `cargo run --release -p hmm-io --example read -- data.csv --numbers x,y --sequence id`

use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use hmm_io::data::{self, Kind, ReadOptions, Request};

fn run() -> Result<(), Box<dyn Error>> {
    let (mut inputs, mut options, mut time_only) = (Vec::new(), ReadOptions::default(), false);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        let mut value = || arguments.next().ok_or(format!("{argument} needs a value"));
        match argument.as_str() {
            "--columns" => options.observed.push(Request { columns: value()?, kind: Kind::Auto }),
            "--numbers" => options.observed.push(Request { columns: value()?, kind: Kind::Numbers }),
            "--symbols" => options.observed.push(Request { columns: value()?, kind: Kind::Symbols }),
            "--format" => options.format = Some(value()?.parse()?),
            "--tokens" => options.tokens = Some(value()?.parse()?),
            "--layout" => options.layout = Some(value()?.parse()?),
            "--sequence" => options.sequence = Some(value()?),
            "--time" => options.time = Some(value()?),
            "--labels" => options.labels = Some(value()?),
            "--records" => options.keep_records = true,
            "--time-only" => time_only = true,
            _ => inputs.push(argument.into()),
        }
    }
    let started = Instant::now();
    let dataset = data::read(&inputs, &options)?;
    eprintln!("{}", dataset.summary());
    dataset.notes.iter().for_each(|note| eprintln!("note: {note}"));
    let mut out = Vec::new();
    if time_only {
        writeln!(out, "{:.6} s", started.elapsed().as_secs_f64())?;
    } else {
        writeln!(out, "{}", dataset.record_header().join(","))?;
        dataset.write_records(0..dataset.corpus.observations(), &mut out, |_, _| {});
    }
    Ok(std::io::stdout().write_all(&out)?)
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
