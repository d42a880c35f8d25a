//! The peers' processes, installed under `target/bench`. Each answers a line of JSON with a line of JSON.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::process::{cargo_build, prepare, repository, store};

#[derive(Deserialize)]
pub struct Answer {
    /// The best of the repeats.
    pub seconds: f64,
    /// `None` stands for a value that is not finite.
    pub log_likelihoods: Vec<Option<f64>>,
    /// Any other measurements, by name.
    #[serde(default)]
    pub figures: HashMap<String, f64>,
}

pub struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
    log: PathBuf,
}

impl Server {
    /// Starts `hmmlearn-rs`, or `xtask/peers/time_NAME.py`, installing it first if need be.
    pub fn start(name: &str) -> Result<Self> {
        let mut command = if name == "hmmlearn-rs" { hmmlearn_rs()? } else { python(name)? };
        let log = store(&format!("{name}.log"))?;
        // These would hold OpenBLAS to the kernels of an older processor.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log)?).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("the peer has no output")?);
        Ok(Self { child, answers, log })
    }

    pub fn ask(&mut self, request: &Value) -> Result<Answer> {
        writeln!(self.child.stdin.as_ref().context("the peer has no input")?, "{request}")?;
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "the peer stopped; see {}", self.log.display());
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the peer's input, which ends it.
        self.child.wait().ok();
    }
}

fn python(name: &str) -> Result<Command> {
    let (python, installed) = (store("venv/bin/python")?, store("venv/requirements.txt")?);
    let requirements = repository("xtask/peers/requirements.txt");
    if fs::read(&installed).ok() != Some(fs::read(&requirements)?) {
        eprintln!("Installing the Python peers");
        prepare(Command::new("python3").args(["-m", "venv"]).arg(store("venv")?))?;
        prepare(Command::new(&python).args(["-m", "pip", "install", "-q", "--no-compile", "-r"]).arg(&requirements))?;
        fs::copy(requirements, installed)?;
    }
    if matches!(name, "hmmfit" | "dask") {
        eprintln!("Building the Python package");
        prepare(Command::new(&python).args(["-m", "pip", "install", "-q"]).arg(repository(".")))?;
    }
    let mut command = Command::new(python);
    command.arg(repository(&format!("xtask/peers/time_{name}.py")));
    Ok(command)
}

fn hmmlearn_rs() -> Result<Command> {
    let (manifest, target) = (repository("xtask/peers/hmmlearn-rs/Cargo.toml"), store("hmmlearn-rs")?);
    let mut build = cargo_build();
    build.env("RUSTFLAGS", "-C target-cpu=native").arg("--manifest-path").arg(manifest);
    prepare(build.arg("--target-dir").arg(&target))?;
    Ok(Command::new(target.join("release/time-hmmlearn-rs")))
}
