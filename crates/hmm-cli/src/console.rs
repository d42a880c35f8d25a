//! Standard error: notes, warnings and progress. And standard output or `-o`, for results.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use hmm_em::Progress;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use signal_hook::consts::SIGINT;

use crate::{INTERRUPTED, usage};

/// Warnings shown in full. The rest are counted.
const MOST_WARNINGS: usize = 20;

pub struct Console {
    quiet: bool,
}

/// Users' text with control characters spelt out, so that it cannot drive the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}

fn say(kind: &str, message: impl Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&message.to_string()));
}

pub fn error(error: &anyhow::Error) {
    say(if error.is::<Interrupted>() { "interrupted" } else { "error" }, format_args!("{error:#}"));
}

impl Console {
    pub fn new(quiet: bool) -> Self {
        Self { quiet }
    }

    pub fn note(&self, message: impl Display) {
        if !self.quiet {
            say("note", message);
        }
    }

    pub fn warn(&self, warnings: &[impl Display]) {
        warnings.iter().take(MOST_WARNINGS).for_each(|warning| say("warning", warning));
        if warnings.len() > MOST_WARNINGS {
            say("warning", format_args!("and {} more; --json lists them all", warnings.len() - MOST_WARNINGS));
        }
    }

    /// Starts showing progress, on a terminal, and listening for Ctrl-C. A second Ctrl-C exits at once.
    pub fn monitor(&self, updates: usize) -> Result<Monitor> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED.into(), interrupted.clone())?;
        signal_hook::flag::register(SIGINT, interrupted.clone())?;
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(updates as u64) };
        if !bar.is_hidden() {
            bar.set_style(ProgressStyle::with_template("{elapsed:>4} [{bar:20}] {wide_msg}")?.progress_chars("=> "));
        }
        Ok(Monitor { bar, interrupted })
    }
}

/// Watches training until it is dropped.
pub struct Monitor {
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Monitor {
    pub fn observe(&self, Progress { searching, iteration, log_likelihood, .. }: Progress) -> ControlFlow<()> {
        if !self.bar.is_hidden() {
            let stage = if searching { "comparing starts".into() } else { format!("update {iteration}") };
            self.bar.set_position(if searching { 0 } else { iteration as u64 });
            self.bar.set_message(format!("{stage}, log-likelihood {log_likelihood:.3}"));
        }
        if self.interrupted.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Ctrl-C ended training early.
#[derive(Debug)]
pub struct Interrupted;

impl Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the result is the best model so far")
    }
}

impl std::error::Error for Interrupted {}

/// Fails now if `output` cannot be written later, or would replace one of the `inputs`.
pub fn check_output<'a>(output: Option<&Path>, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    if let Some(target) = output.canonicalize().ok().filter(|target| target.is_file())
        && hmm_io::data::files(&inputs.into_iter().cloned().collect::<Vec<_>>())?
            .iter()
            .any(|input| input.canonicalize().is_ok_and(|input| input == target))
    {
        return Err(usage(format!("the output {} is also an input, and would be overwritten", output.display())));
    }
    Ok(hmm_io::output::check(output)?)
}

/// Whether two paths, which need not exist yet, lead to one file.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        path.canonicalize().ok().or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
    };
    resolved(one).is_some_and(|one| Some(one) == resolved(other))
}

/// Writes a result to a file, atomically, or to standard output.
pub fn emit(output: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if let Some(path) = output {
        return Ok(hmm_io::output::write(path, fill)?);
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    fill(&mut out)?;
    Ok(out.flush()?)
}

/// [`emit`] for a result that may fail on the way. A file is then left as it was.
pub fn emit_checked(output: Option<&Path>, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut failure = None;
    let written = emit(output, |out| {
        fill(out).map_err(|error| {
            error.downcast::<io::Error>().unwrap_or_else(|other| {
                failure = Some(other);
                io::ErrorKind::Other.into()
            })
        })
    });
    failure.map_or(written, Err)
}

pub fn emit_json(output: Option<&Path>, value: &Value) -> Result<()> {
    emit(output, |out| writeln!(out, "{value}"))
}

/// JSON has no infinities, so they are the strings `"inf"` and `"-inf"`.
pub fn number(value: f64) -> Value {
    if value.is_infinite() { value.to_string().into() } else { value.into() }
}
