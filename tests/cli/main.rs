//! Tests of the `hmm` command, run as a user would run it.

mod answers;
mod cases;
mod choosing;
mod commands;
mod docs;
mod identity;
#[cfg(unix)]
mod interruptions;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(unix)]
mod outputs;
mod reading;
mod real_data;
mod report;
mod starts;

use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A scratch directory to run commands in.
struct Shell {
    directory: tempfile::TempDir,
}

#[derive(Debug)]
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Shell {
    fn new() -> Self {
        Self { directory: tempfile::tempdir().unwrap() }
    }

    /// With copies of the files in `source`.
    fn beside(source: &Path) -> Self {
        let shell = Self::new();
        for entry in std::fs::read_dir(source).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
            shell.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
        }
        shell
    }

    /// With the files of one folder of `tests/faults`.
    fn of_fault(name: &str) -> Self {
        Self::beside(&repository().join("tests/faults").join(name))
    }

    /// The share of the decoded states that match `truth.txt`, under their best renaming.
    fn agreement(&self, decode: &str) -> f64 {
        let truth: Vec<usize> =
            String::from_utf8(self.read("truth.txt")).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        agreement(&self.run(decode).numbers("state"), &truth)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn read_json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// `arguments` are split at spaces. `$DATA` stands for the directory of real data.
    fn command(&self, arguments: &str) -> Command {
        let expand = |word: &str| match word.strip_prefix("$DATA/") {
            Some(name) => real_data::directory().join(name).into_os_string(),
            None => word.into(),
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_hmm"));
        command.current_dir(self.directory.path()).args(arguments.split_whitespace().map(expand));
        command
    }

    fn attempt(&self, arguments: &str) -> Run {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Run {
        let run = self.attempt(arguments);
        assert_eq!(run.status, 0, "hmm {arguments}: {}", run.stderr);
        run
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json")).stdout).unwrap()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, mentions: &[&str]) {
        let run = self.attempt(arguments);
        assert_eq!(run.status, status, "hmm {arguments}: {run:?}");
        assert!(mentions.iter().all(|words| run.stderr.contains(words)), "hmm {arguments}: {}", run.stderr);
    }
}

impl Run {
    /// A column of the CSV on standard output.
    fn column(&self, name: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_reader(self.stdout.as_bytes());
        let index = reader.headers().unwrap().iter().position(|header| header == name).unwrap();
        reader.records().map(|record| record.unwrap()[index].to_owned()).collect()
    }

    fn numbers(&self, name: &str) -> Vec<f64> {
        self.column(name).iter().map(|cell| cell.parse().unwrap()).collect()
    }
}

fn agreement(states: &[f64], truth: &[usize]) -> f64 {
    assert_eq!(states.len(), truth.len());
    let count = 1 + truth.iter().copied().chain(states.iter().map(|&state| state as usize)).max().unwrap();
    let matches = |names: Vec<usize>| {
        states.iter().zip(truth).filter(|&(&state, &true_state)| names[state as usize] == true_state).count()
    };
    (0..count).permutations(count).map(matches).max().unwrap() as f64 / truth.len() as f64
}

/// Every number in a JSON value, in order.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(entries) => entries.iter().flat_map(numbers).collect(),
        Value::String(text) => vec![text.parse().unwrap()],
        other => vec![other.as_f64().unwrap()],
    }
}

fn number(value: &Value) -> f64 {
    numbers(value)[0]
}

#[track_caller]
fn assert_within(found: &[f64], expected: &[f64], tolerance: f64) {
    let close = |(found, expected): (&f64, &f64)| found == expected || (found - expected).abs() <= tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(close),
        "found {found:?}, expected {expected:?}"
    );
}
