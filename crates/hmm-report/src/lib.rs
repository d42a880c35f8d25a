//! One self-contained HTML page on a model and its data, with no script and nothing to fetch.
//!
//! Each section is a file. Each shows a bounded selection and says what it left out, so the page's size does not grow
//! with the corpus. `maud` escapes all text in HTML, and `plotters` all text in SVG.
//!
//! ```
//! use hmm_core::{Model, Packed, Packing};
//! use hmm_emissions::Poisson;
//! use hmm_report::Report;
//!
//! let emission = Poisson::factor(&["count"], vec![vec![2.0, 20.0]])?;
//! let model = Model::new(vec![0.5, 0.5], vec![0.9, 0.1, 0.1, 0.9], vec![emission])?;
//! let packed = Packed::new(&model, &model.sample(&[500], 1)?.corpus, Packing::default())?;
//!
//! let page = Report { title: "Calls an hour", ..Report::new(&model, &packed) }.render()?;
//! assert!(page.contains("<h1>Calls an hour</h1>"));
//! # Ok::<(), hmm_report::Error>(())
//! ```

mod checks;
mod data;
mod distributions;
mod parameters;
mod plot;
mod states;
mod text;
mod training;

use hmm_core::{Model, Observed, Packed, Paths, Posteriors};
use hmm_em::Selection;
use maud::{DOCTYPE, PreEscaped, html};
pub use training::comparison;

use crate::states::States;
use crate::text::{clip, counted};

/// The most observations behind a histogram or a residual check.
const SAMPLE: usize = 100_000;

/// Why there is no page.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model cannot decode the data.
    #[error(transparent)]
    Inference(#[from] hmm_core::Error),
    /// The plotting library failed.
    #[error("cannot draw the report: {0}")]
    Drawing(#[from] plotters::drawing::DrawingAreaErrorKind<std::io::Error>),
}

type Result<T> = std::result::Result<T, Error>;

/// Names for the steps on a time axis, such as dates.
#[derive(Clone, Copy)]
pub struct StepLabels<'a> {
    /// The axis's title.
    pub title: &'a str,
    /// The label of a row of the corpus. It is asked for only a few rows.
    pub of_row: &'a dyn Fn(usize) -> String,
}

/// What goes into a page. Start from [`Report::new`].
#[derive(Clone, Copy)]
pub struct Report<'a> {
    /// The model.
    pub model: &'a Model,
    /// The data, packed for it.
    pub packed: &'a Packed,
    /// The model that predicts each step for the residuals. It may differ from `model` in its start distribution.
    pub filtering: &'a Model,
    /// The page's heading.
    pub title: &'a str,
    /// The name of a sequence, if not its index.
    pub sequence_name: Option<&'a dyn Fn(usize) -> String>,
    /// Names for steps, if not their numbers.
    pub step_labels: Option<StepLabels<'a>>,
    /// The log-likelihood after each update of training, if known.
    pub trace: &'a [f64],
    /// The comparison that the model won, if any.
    pub selection: Option<&'a Selection>,
    /// The seed of the randomised residuals.
    pub seed: u64,
}

/// A report with the inference that its sections share.
struct Decoded<'a> {
    report: Report<'a>,
    columns: Vec<Observed<'a>>,
    paths: Paths,
    posteriors: Posteriors,
    states: States,
}

impl<'a> Report<'a> {
    /// A report with nothing but the model and the data.
    pub fn new(model: &'a Model, packed: &'a Packed) -> Self {
        let title = "Hidden Markov model";
        Self {
            model,
            packed,
            filtering: model,
            title,
            sequence_name: None,
            step_labels: None,
            trace: &[],
            selection: None,
            seed: 0,
        }
    }

    /// The page. Fails if a sequence is impossible under the model.
    pub fn render(&self) -> Result<String> {
        let (model, packed, corpus) = (self.model, self.packed, self.packed.corpus());
        // First, so that filtered and smoothed probabilities are never in memory together.
        let checks = checks::section(self)?;
        let posteriors = packed.posteriors(model)?;
        let states = States::new(model, &posteriors);
        let decoded = Decoded {
            report: *self,
            columns: packed.observed(model),
            paths: packed.viterbi(model)?,
            posteriors,
            states,
        };

        let mut sections = Vec::new();
        if let Some(selection) = self.selection {
            sections.push(("comparison", "Models compared", training::selection(selection)?));
        }
        sections.extend([
            ("data", "Data and states", data::section(&decoded)?),
            ("distributions", "Fitted distributions", distributions::section(&decoded)?),
            ("parameters", "Parameters", parameters::section(model, &decoded.states)),
            ("residuals", "Residual checks", checks),
            ("training", "Training", training::curve(self.trace)?),
        ]);
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                    link rel="icon" href="data:,";
                    title { (clip(self.title, 200)) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (clip(self.title, 200)) }
                    p.facts {
                        (counted(model.states(), "state")) ", " (clip(&model.spec(), 120))
                        " · " (counted(corpus.recorded(), "observation")) " in " (counted(corpus.sequences(), "sequence"))
                        " · log-likelihood " (format!("{:.3}", decoded.posteriors.scores.log_likelihood))
                    }
                    @if packed.unseen() > 0 {
                        p.note { "Treated as missing: " (counted(packed.unseen(), "symbol")) " that the model has never seen." }
                    }
                    @if corpus.is_weighted() {
                        p.note { "Log-likelihoods use the sequences' weights. The plots and checks count each sequence once." }
                    }
                    nav { @for (id, heading, _) in &sections { a href={ "#" (id) } { (heading) } } }
                    @for (id, heading, body) in &sections { section id=(id) { h2 { (heading) } (body) } }
                }
            }
        };
        Ok(page.into_string())
    }
}

/// At most `most` of `0..count`, one from each of equal parts. The golden ratio moves the place within the part,
/// so that a period in the data, such as a fixed sequence length, cannot bias the sample.
fn spread(count: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let parts = count.min(most);
    (0..parts).map(move |part| {
        let (first, end) = (part * count / parts, (part + 1) * count / parts);
        first + ((part as f64 * std::f64::consts::GOLDEN_RATIO).fract() * (end - first) as f64) as usize
    })
}
