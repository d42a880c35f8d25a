//! `hmm select`

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{Args, ValueEnum};
use hmm_em::{Candidate, Choice, Criterion, Selection, Selector};
use hmm_io::data::{Dataset, ReadOptions, Spec};

use hmm_report::comparison;
use serde_json::{Value, json};

use super::report::{self, Page, with_cells};
use crate::args::{DataArgs, TrainingArgs};
use crate::console::{Interrupted, is_same_file, number, print_line, printable};
use crate::destination::{Destination, MODEL, PAGE, Summary, refuse_streamed_checkpoint};
use crate::input::{self, locate};
use crate::tables::table;
use crate::{Context, usage};

/// Choose the emission family and the number of states
#[derive(Args)]
#[command(after_help = "\
Examples:
  hmm select counts.csv --columns count --states 1..6 -o best.json
  hmm select returns.csv --columns return --family gaussian --family student-t --criterion cv
  hmm select elk.csv --sequence id --family step=gamma --family step=log-normal --family angle=von-mises")]
pub struct Select {
    /// State counts to try, both ends included
    #[arg(long, short = 'n', value_name = "A..B", default_value = "1..6", value_parser = parse_range)]
    states: RangeInclusive<usize>,
    /// A family to try, as [COLUMNS=]NAME[:OPTIONS]; specs for the same columns are alternatives [default: all that suit]
    #[arg(long, value_name = "SPEC")]
    family: Vec<String>,
    /// What to rank by
    #[arg(long, default_value = "bic", ignore_case = true)]
    criterion: CriterionArg,
    /// Folds for cross-validation
    #[arg(long, value_name = "K", default_value_t = 5)]
    folds: usize,
    /// Save the winner here
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Write an HTML page on the comparison and the winner here
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum CriterionArg {
    Bic,
    Aic,
    Icl,
    /// Cross-validation
    #[value(alias = "cross-validation")]
    Cv,
}

fn parse_range(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (first, last) = ["..=", "..", "-"].iter().find_map(|mark| text.split_once(mark)).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a number or a rising range from at least 1, such as 1..6".into()),
    }
}

impl Select {
    pub fn run(self, context: &Context) -> Result<()> {
        let open = |path: Option<&Path>, what, forms| {
            path.map(|path| Destination::new(Some(path), what, forms, &self.data.data)).transpose()
        };
        let saved_model = open(self.output.as_deref(), "a model", MODEL)?;
        let saved_page = open(self.report.as_deref(), "a report", PAGE)?;
        let summary = Summary::beside(saved_model.iter().chain(&saved_page), context)?;
        refuse_streamed_checkpoint(self.training.checkpoint.as_deref())?;
        self.training.check_checkpoint(self.data.data.iter().chain(&self.output).chain(&self.report), context)?;
        let both_print =
            [&saved_model, &saved_page].iter().all(|saved| saved.as_ref().is_some_and(Destination::is_standard_output));
        if both_print
            || self
                .report
                .as_ref()
                .zip(self.output.as_ref())
                .is_some_and(|(report, output)| is_same_file(report, output))
        {
            return Err(usage("--report and --output name the same file"));
        }
        let specs = Spec::parse_all(&self.family, self.data.columns.as_deref(), &context.families)?;
        let requests = specs.iter().map(Spec::request).collect::<Result<_, _>>()?;
        let options = ReadOptions { weights: self.training.weights.clone(), ..self.data.options(requests) };
        let options = if self.report.is_some() { with_cells(options) } else { options };
        let dataset = self.data.read(&options, context)?;
        if self.report.is_some() {
            report::reserve(*self.states.end(), &dataset.corpus)?;
        }
        let choice =
            |(spec, columns): (Spec, &Vec<String>)| Choice { columns: columns.clone(), families: spec.families };
        let selector = Selector {
            choices: specs.into_iter().zip(&dataset.groups).map(choice).collect(),
            criterion: match self.criterion {
                CriterionArg::Bic => Criterion::Bic,
                CriterionArg::Aic => Criterion::Aic,
                CriterionArg::Icl => Criterion::Icl,
                CriterionArg::Cv => Criterion::CrossValidation(self.folds),
            },
            settings: self.training.settings(context.seed),
            ..Selector::new(self.states.clone(), context.families.clone())
        };
        let monitor = context.console.monitor(selector.settings.max_iterations)?;
        let selection = selector.select_observed(&dataset.corpus, &|progress| monitor.observe(progress));
        drop(monitor);
        let selection = selection.map_err(|error| locate(error, &dataset))?;
        if let Err(error) = &selection.candidates[0].outcome {
            return Err(locate(error.clone(), &dataset).context("no candidate could be fitted"));
        }
        if let Some(winner) = selection.winner() {
            let file = input::model_file(&winner.fit, &options, &dataset);
            saved_model.as_ref().map(|destination| destination.save(&file)).transpose()?;
            context.console.warn(&crate::console::warnings(&winner.fit));
            if let Some(destination) = &saved_page {
                let page = Page {
                    file: &file,
                    start: self.training.start.unwrap_or_default(),
                    data: &self.data,
                    options: &options,
                    dataset: &dataset,
                };
                page.write(Some(&selection), destination, context)?;
            }
        }
        if context.json {
            print_line(describe(&selection, &dataset))?;
        } else {
            summary.print(context, |out| self.summarise(&selection, &dataset, out))?;
        }
        match selection.winner() {
            _ if selection.is_interrupted() => Err(Interrupted::BestSoFar.into()),
            None => Err(anyhow!(
                "every fit is degenerate, so none wins: a state collapsed onto a point in each; `hmm train` names the column"
            )),
            Some(_) => Ok(()),
        }
    }

    fn summarise(&self, selection: &Selection, dataset: &Dataset, out: &mut dyn Write) -> io::Result<()> {
        let (header, rows) = comparison(selection);
        writeln!(out, "{}\n", table(header, rows, 1))?;
        for candidate in &selection.candidates {
            if let Some(error) = failure(candidate, dataset) {
                writeln!(
                    out,
                    "Failed: {}",
                    printable(&format!("{} with {} state(s): {error}", candidate.family, candidate.states))
                )?;
            }
        }
        if let Some(best) = selection.candidates.first().filter(|best| best.sound().is_some()) {
            let saved = self.output.as_ref().map_or(String::new(), |path| format!(", saved as {}", path.display()));
            writeln!(
                out,
                "Best by {}: {} with {} state(s){saved}",
                selection.criterion,
                printable(&best.family),
                best.states
            )?;
        }
        selection.notes.iter().try_for_each(|note| writeln!(out, "Note: {}", printable(note)))
    }
}

fn failure(candidate: &Candidate, dataset: &Dataset) -> Option<String> {
    candidate.outcome.as_ref().err().map(|error| locate(error.clone(), dataset).to_string())
}

fn describe(selection: &Selection, dataset: &Dataset) -> Value {
    let fitted = |candidate: &Candidate| {
        let fitted = candidate.outcome.as_ref().ok()?;
        let fit = &fitted.fit;
        Some(json!({
            "family": candidate.family,
            "states": candidate.states,
            "log_likelihood": fit.log_likelihood,
            "parameters": fit.parameters,
            "aic": fitted.value(Criterion::Aic),
            "bic": fitted.value(Criterion::Bic),
            "icl": fitted.icl,
            "held_out_log_likelihood": fitted.held_out.map(number),
            "distance": selection.distance(candidate),
            "degenerate": fit.is_degenerate(),
            "stop": fit.stop.to_string(),
            "warnings": crate::console::warnings(fit),
        }))
    };
    let failed = |candidate: &Candidate| {
        Some(json!({"family": candidate.family, "states": candidate.states, "error": failure(candidate, dataset)?}))
    };
    json!({
        "candidates": selection.candidates.iter().filter_map(fitted).collect::<Vec<_>>(),
        "failed": selection.candidates.iter().filter_map(failed).collect::<Vec<_>>(),
        "criterion": selection.criterion.to_string().to_lowercase(),
        "notes": selection.notes,
    })
}
