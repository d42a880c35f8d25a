//! Standard error: notes, warnings and progress. And standard output, for results.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use hmm_em::Progress;
use hmm_io::output::BUFFER_BYTES;
pub use hmm_io::output::is_same_file;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value;
use signal_hook::consts::SIGINT;

use crate::INTERRUPTED;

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

/// Whether Ctrl-C is why the command failed.
pub fn is_interruption(error: &anyhow::Error) -> bool {
    error.is::<Interrupted>() || matches!(error.downcast_ref(), Some(hmm_core::Error::Interrupted))
}

/// A fit's warnings, with the command's remedies.
pub fn warnings(fit: &hmm_em::Fit) -> Vec<String> {
    fit.warnings.iter().map(|warning| warning.with_remedy("--missing=")).collect()
}

pub fn error(error: &anyhow::Error) {
    say(if is_interruption(error) { "interrupted" } else { "error" }, format_args!("{error:#}"));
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

    /// Text for people that would be on standard output, if that were free.
    pub fn aside(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        if !self.quiet {
            let _ = fill(&mut io::stderr());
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
        if iteration > 0 && !self.bar.is_hidden() {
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
pub enum Interrupted {
    BestSoFar,
    /// Some classes may not even have been begun.
    ClassesUnsaved,
}

impl Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BestSoFar => "the result is the best model so far",
            Self::ClassesUnsaved => "no class was saved, and the directory is as it was; --checkpoint keeps progress",
        })
    }
}

impl std::error::Error for Interrupted {}

/// Writes a result to standard output.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
    fill(&mut out)?;
    Ok(out.flush()?)
}

pub fn print_line(line: impl Display) -> Result<()> {
    print(|out| Ok(writeln!(out, "{line}")?))
}

/// JSON has no infinities, so they are the strings `"inf"` and `"-inf"`.
pub fn number(value: f64) -> Value {
    if value.is_infinite() { value.to_string().into() } else { value.into() }
}
