//! The benchmark's files, and whole processes with their time and peak memory.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use crate::ours::repeat;
use crate::table::median;

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// A path in `target/bench`, which holds the peers, the generated files and the results.
pub fn store(name: &str) -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let directory = program.parent().context("xtask is not in a target directory")?.with_file_name("bench");
    fs::create_dir_all(&directory)?;
    Ok(directory.join(name))
}

/// Replaces a file atomically.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    Ok(hmm_io::output::write(path, |out| out.write_all(contents))?)
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    replace(path, &serde_json::to_vec(value)?)
}

/// What [`save`] wrote, if it has.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = || serde_json::from_slice(&fs::read(path)?).with_context(|| format!("delete {}", path.display()));
    path.exists().then(parse).transpose()
}

/// Runs a step of setting up, with its messages on the terminal.
pub fn prepare(command: &mut Command) -> Result<()> {
    let status = command.stdout(std::io::stderr()).status().with_context(|| format!("could not run {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// `cargo build --release`.
pub fn cargo_build() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--quiet"]).current_dir(repository("."));
    cargo
}

/// What a whole process took.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub megabytes: f64,
}

/// A command that is to be timed. It runs under a small process of its own, `xtask watch`, because a child's peak
/// memory starts from its parent's.
pub struct Timed(pub Command);

impl Timed {
    pub fn new(program: impl AsRef<OsStr>) -> Result<Self> {
        let mut watcher = Command::new(std::env::current_exe()?);
        watcher.arg("watch").arg(store("usage.json")?).arg(program).arg("--");
        Ok(Self(watcher))
    }

    /// `hmm`, built from this checkout, with these space-separated arguments. It runs in the [`store`].
    pub fn hmm(arguments: &str) -> Result<Self> {
        static BUILT: OnceLock<bool> = OnceLock::new();
        let built = BUILT.get_or_init(|| prepare(cargo_build().args(["--package", "hmm-cli"])).is_ok());
        ensure!(built, "the hmm command could not be built");
        let mut timed = Self::new(store("../release/hmm")?)?;
        timed.0.args(arguments.split_whitespace()).current_dir(store(".")?);
        Ok(timed)
    }

    /// Runs it and discards its output.
    pub fn run(&mut self) -> Result<Usage> {
        Ok(self.finish(Stdio::null())?.0)
    }

    /// Runs it enough times for a steady figure: the median time, and the largest peak.
    pub fn steady(mut make: impl FnMut() -> Result<Self>) -> Result<Usage> {
        let mut megabytes = 0.0_f64;
        let run =
            || make()?.run().inspect(|usage| megabytes = megabytes.max(usage.megabytes)).map(|usage| usage.seconds);
        Ok(Usage { seconds: median(&repeat(run)?), megabytes })
    }

    /// Runs it and parses its output.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<(Usage, T)> {
        let (usage, output) = self.finish(Stdio::piped())?;
        Ok((usage, serde_json::from_slice(&output)?))
    }

    fn finish(&mut self, stdout: Stdio) -> Result<(Usage, Vec<u8>)> {
        let output = self.0.stdout(stdout).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok((load(&store("usage.json")?)?.context("the process left no report")?, output.stdout))
    }
}

/// The watcher's side of [`Timed`].
pub fn watch(report: &Path, program: &OsStr, arguments: &[OsString]) -> Result<()> {
    let began = Instant::now();
    let ended = Command::new(program).args(arguments).spawn()?.wait4()?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(ended.status.success(), "the process ended with {}", ended.status);
    save(report, &Usage { seconds, megabytes: ended.rusage.maxrss as f64 / 1e6 })
}
