//! `hmm train`

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use hmm_core::emission::Support;
use hmm_core::{Symbols, Unseen};
use hmm_em::{Choice, Chooser, Chosen, ClassFit, Fit, Group, Settings, Stop, Trainer, Verdict};
use hmm_io::data::{Dataset, ReadOptions, Spec, listed};
use hmm_io::model::ModelFile;
use hmm_io::model::classes::ClassDirectory;
use hmm_io::output::Form;
use serde_json::{Value, json};

use super::show;
use crate::args::{DataArgs, TrainingArgs};
use crate::console::{self, Interrupted, is_same_file, number, print_line};
use crate::destination::{Destination, MODEL, Summary, is_dash, protect_inputs, refuse_streamed_checkpoint};
use crate::input::{self, locate};
use crate::tables::table;
use crate::{Context, usage};

/// The most columns whose choice of family gets a line.
const SHOWN_VERDICTS: usize = 12;

/// Learn a model from sequences
#[derive(Args)]
#[command(after_help = "\
Examples:
  hmm train words.txt --states 17 -o model.json
  hmm train genome.fa.gz --states 2 -o model.bin
  hmm train tracks.csv --sequence id --family x,y=gaussian:full --family mode=categorical --states 3 -o model.json
  hmm train words.txt --labels tags.txt --min-count 2 --pseudocount 0.01 -o tagger.json
  hmm train counts.csv --init start.json --plain --max-iterations 30 --tolerance 0 --json")]
pub struct Train {
    /// Number of hidden states
    #[arg(long, short = 'n', value_name = "N", required_unless_present_any = ["init", "labels"], value_parser = clap::value_parser!(u64).range(1..))]
    states: Option<u64>,
    /// Emission family, as [COLUMNS=]NAME[:OPTIONS]; repeat it for other columns [default: chosen by fit]
    #[arg(long, value_name = "SPEC")]
    family: Vec<String>,
    /// Start from this model. Zeros in its start and transition probabilities stay zeros
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,
    /// Known states, for some or all steps: a column, or a parallel text file with _ for unknown
    #[arg(long, value_name = "COLUMN_OR_FILE")]
    labels: Option<String>,
    /// Keep parts of the starting model: start, transitions, emission, or a parameter's name
    #[arg(long, value_name = "PARTS", value_delimiter = ',', requires = "init")]
    freeze: Vec<String>,
    /// Fit a model for each value of this column, and save them in the directory of -o
    #[arg(long, value_name = "COLUMN", requires = "output")]
    by: Option<String>,
    /// Save the model here: JSON, or binary for .bin; .gz or .zst compresses it
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    data: DataArgs,
}

/// The data, and a trainer for it.
struct Prepared {
    trainer: Trainer,
    options: ReadOptions,
    dataset: Dataset,
    /// The families that were chosen by fit.
    verdicts: Vec<Verdict>,
}

impl Train {
    pub fn run(self, context: &Context) -> Result<()> {
        let labels_file = self.labels.as_ref().map(PathBuf::from);
        let destination = self.destination(self.data.data.iter().chain(&labels_file))?;
        let summary = Summary::beside(&destination, context)?;
        refuse_streamed_checkpoint(self.training.checkpoint.as_deref())?;
        self.check_resumable()?;
        let other_files = self.data.data.iter().chain(&self.output).chain(&self.init).chain(&labels_file);
        self.training.check_checkpoint(other_files, context)?;
        let Prepared { trainer, options, dataset, verdicts } = self.prepare(context)?;
        let settings = Settings {
            freeze: self.freeze.clone(),
            unseen: self.data.unseen_or(Unseen::Refuse),
            ..self.training.settings(context.seed)
        };
        if let (Some(classes), Some(directory)) = (&dataset.classes, &self.output) {
            verdicts
                .iter()
                .take(SHOWN_VERDICTS)
                .for_each(|verdict| context.console.note(format_args!("chose {verdict}")));
            return self.train_classes(&trainer.with(settings), classes, directory, &options, &dataset, context);
        }
        if self.output.is_none() {
            context.console.note("the model will not be saved; -o MODEL saves it");
        }
        let monitor = context.console.monitor(settings.max_iterations)?;
        let fit = trainer.with(settings).fit_observed(&dataset.corpus, &|progress| monitor.observe(progress));
        drop(monitor);
        let fit = fit.map_err(|error| locate(error, &dataset))?;

        let file = input::model_file(&fit, &options, &dataset);
        destination.as_ref().map(|destination| destination.save(&file)).transpose()?;
        context.console.warn(&console::warnings(&fit));
        if context.json {
            let mut description = describe(&fit, dataset.corpus.sequences(), dataset.corpus.recorded());
            description["chosen"] = verdicts.iter().map(describe_verdict).collect();
            print_line(description)?;
        } else {
            summary.print(context, |out| {
                summarise(&fit, &verdicts, self.training.tolerance, out)?;
                match &destination {
                    Some(destination) => writeln!(out, "Saved           {}", destination.name()),
                    None => writeln!(out).and_then(|()| show::describe(&file.model, show::TOP, out)),
                }
            })?;
        }
        if fit.stop == Stop::Interrupted { Err(Interrupted::BestSoFar.into()) } else { Ok(()) }
    }

    /// Where a single model is saved, if one is.
    fn destination<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Option<Destination>> {
        let Some(path) = &self.output else { return Ok(None) };
        if self.by.is_none() {
            return Destination::new(Some(path), "a model", MODEL, inputs).map(Some);
        }
        if is_dash(path) || !path.is_dir() && (path.exists() || Form::of(path).is_some()) {
            return Err(usage(format!(
                "--by saves a model for each class, so -o must name a directory, not {}",
                path.display()
            )));
        }
        Ok(None)
    }

    /// What a run saves must not spoil its own resumption.
    fn check_resumable(&self) -> Result<()> {
        let (Some(checkpoint), Some(output)) = (&self.training.checkpoint, &self.output) else { return Ok(()) };
        if self.init.as_ref().is_some_and(|init| is_same_file(init, output)) {
            return Err(usage("a checkpoint resumes only with the same --init, so -o must name another file"));
        }
        let checkpoint = std::path::absolute(checkpoint)?;
        if self.by.is_some() && checkpoint.parent().is_some_and(|directory| is_same_file(directory, output)) {
            return Err(usage(format!(
                "{} is for the classes' models; put the checkpoint elsewhere",
                output.display()
            )));
        }
        Ok(())
    }

    fn train_classes(
        &self,
        trainer: &Trainer,
        classes: &Symbols,
        directory: &Path,
        options: &ReadOptions,
        dataset: &Dataset,
        context: &Context,
    ) -> Result<()> {
        // The first count is of sequences with no class.
        let counted = classes.alphabet().iter().zip(classes.counts().into_iter().skip(1));
        let present: Vec<_> = counted.filter(|&(_, count)| count > 0).map(|(class, _)| class.clone()).collect();
        let class_directory = ClassDirectory::prepare(directory, &present)?;
        let labels_file = self.labels.as_ref().map(PathBuf::from);
        protect_inputs(class_directory.files(), self.data.data.iter().chain(&labels_file))?;
        let (corpus, monitor) = (&dataset.corpus, context.console.monitor(self.training.max_iterations)?);
        let fits = trainer
            .fit_classes(corpus, classes, &|progress| monitor.observe(progress))
            .map_err(|error| locate(error, dataset))?;
        drop(monitor);
        if fits.iter().any(|class| class.fit.stop == Stop::Interrupted) {
            return Err(Interrupted::ClassesUnsaved.into());
        }
        class_directory.save(fits.iter().map(|class| {
            let mut file = input::model_file(&class.fit, options, dataset);
            file.provenance.class = Some(class.class.clone());
            file.provenance.share = Some(class.share);
            file
        }))?;
        let mut entries = Vec::new();
        let mut rows = Vec::new();
        let mut warnings = Vec::new();
        for &ClassFit { ref class, sequences, observations, ref fit, .. } in &fits {
            let mut entry = describe(fit, sequences, observations);
            entry["class"] = class.as_str().into();
            entries.push(entry);
            rows.push(vec![
                class.clone(),
                sequences.to_string(),
                format!("{:.3}", fit.log_likelihood),
                fit.iterations().to_string(),
                fit.stop.to_string(),
            ]);
            warnings.extend(console::warnings(fit).iter().map(|warning| format!("class {class}: {warning}")));
        }
        context.console.warn(&warnings);
        if context.json {
            let total: f64 = fits.iter().map(|class| class.fit.log_likelihood).sum();
            return print_line(json!({"log_likelihood": total, "classes": entries}));
        }
        let table = table(["class", "sequences", "log-likelihood", "updates", "stopped"], rows, 1);
        print_line(format_args!("{table}\nSaved in {}", directory.display()))
    }

    /// Reads the data in the way that the starting model or the family specs call for.
    fn prepare(&self, context: &Context) -> Result<Prepared> {
        let states = self.states.map(|states| usize::try_from(states).unwrap_or(usize::MAX));
        states.map(hmm_core::Model::chain_shapes).transpose()?;
        let specs = Spec::parse_all(&self.family, self.data.columns.as_deref(), &context.families)?;
        if specs.iter().any(|spec| spec.families.len() > 1) {
            return Err(usage(
                "two families are given for the same columns; write COLUMNS=NAME for each, or compare them with `hmm select`",
            ));
        }
        let init = self.init.as_deref().map(|path| input::load(path, context)).transpose()?;
        let options = match &init {
            Some(init) => {
                self.check_agreement(init, states, &specs)?;
                self.data.options(Vec::new()).for_training_from(init, self.data.columns.as_deref())?
            }
            None => self.data.options(specs.iter().map(Spec::request).collect::<Result<_, _>>()?),
        };
        let options = ReadOptions {
            class: self.by.clone(),
            labels: self.labels.clone(),
            weights: self.training.weights.clone(),
            ..options
        };
        let dataset = self.data.read(&options, context)?;
        if let Some(init) = init {
            // The new model must remember the columns that it was really fitted to.
            let columns = init.model.columns_in(&dataset.corpus)?;
            let names: Vec<_> = columns.iter().map(|column| column.name().to_owned()).collect();
            let trainer = Trainer::from_model(init.model.with_columns(&names)?);
            return Ok(Prepared { trainer, options, dataset, verdicts: Vec::new() });
        }
        let choice =
            |(spec, columns): (Spec, &Vec<String>)| Choice { columns: columns.clone(), families: spec.families };
        let choices: Vec<Choice> = specs.into_iter().zip(&dataset.groups).map(choice).collect();
        let chooser = Chooser {
            settings: self.training.settings(context.seed),
            ..Chooser::new(states, context.families.clone())
        };
        let chosen = chooser
            .choose_observed(&dataset.corpus, dataset.classes.as_ref(), &choices, &|_| ControlFlow::Continue(()));
        let Chosen { groups, verdicts } = chosen.map_err(|error| locate(error, &dataset))?;
        let is_named = |group: &&Group| {
            choices.iter().any(|choice| !choice.families.is_empty() && choice.columns == group.columns)
        };
        for group in groups.iter().filter(|group| !is_named(group) && group.family.support() != Support::Symbols) {
            let columns = listed(&group.columns);
            let family = group.family.spec();
            context
                .console
                .note(format_args!("modelling {columns} as {family}; --family chooses, and `hmm select` compares"));
        }
        Ok(Prepared { trainer: Trainer::mixed(states, groups), options, dataset, verdicts })
    }

    fn check_agreement(&self, init: &ModelFile, states: Option<usize>, specs: &[Spec]) -> Result<()> {
        let own: Vec<_> = init.model.factors().iter().map(|factor| factor.family().spec()).collect();
        if let Some(states) = states.filter(|&states| states != init.model.states()) {
            return Err(usage(format!("--states is {states}, but the model of --init has {}", init.model.states())));
        }
        if let Some(family) = specs.iter().flat_map(|spec| &spec.families).find(|family| !own.contains(&family.spec()))
        {
            return Err(usage(format!(
                "--family is {}, but the model of --init is {}",
                family.spec(),
                own.join(" and ")
            )));
        }
        if self.training.min_count > 1 {
            return Err(usage("--min-count chooses an alphabet, but the model of --init already has one"));
        }
        Ok(())
    }
}

pub fn describe(fit: &Fit, sequences: usize, observations: usize) -> Value {
    json!({
        "log_likelihood": number(fit.log_likelihood),
        "trace": fit.trace,
        "iterations": fit.iterations(),
        "stop": fit.stop.to_string(),
        "sequences": sequences,
        "observations": observations,
        "states": fit.model.states(),
        "family": fit.model.spec(),
        "parameters": fit.parameters,
        "aic": fit.aic(),
        "bic": fit.bic(),
        "starts": fit.starts,
        "starts_at_best": fit.starts_at_best,
        "e_steps": fit.e_steps,
        "warnings": console::warnings(fit),
    })
}

fn describe_verdict(verdict: &Verdict) -> Value {
    json!({"column": verdict.column, "family": verdict.family, "rival": verdict.rival, "margin": number(verdict.margin)})
}

fn summarise(fit: &Fit, verdicts: &[Verdict], tolerance: f64, out: &mut dyn Write) -> io::Result<()> {
    let (updates, states) = (fit.iterations(), fit.model.states());
    let last_gain = fit
        .trace
        .last_chunk()
        .map_or(String::new(), |[before, after]| format!("; the last gained {:.1e}", after - before));
    let stop = match fit.stop {
        Stop::Converged => {
            format!("converged after {updates} update(s): the gain per observation fell below {tolerance:e}")
        }
        Stop::MaxIterations => format!("not converged: reached --max-iterations after {updates} update(s){last_gain}"),
        Stop::Stalled => format!("stalled after {updates} update(s): the next would have lost"),
        Stop::Interrupted => format!("interrupted after {updates} update(s){last_gain}"),
    };
    let spec = console::printable(&fit.model.spec());
    writeln!(out, "Model           {states} state(s), {spec}, {} free parameters", fit.parameters)?;
    for verdict in verdicts.iter().take(SHOWN_VERDICTS) {
        writeln!(out, "Chosen          {}", crate::console::printable(&verdict.to_string()))?;
    }
    if verdicts.len() > SHOWN_VERDICTS {
        writeln!(out, "Chosen          for {} more columns, which --json lists", verdicts.len() - SHOWN_VERDICTS)?;
    }
    writeln!(
        out,
        "Log-likelihood  {:.5} ({:.5} per observation)",
        fit.log_likelihood,
        fit.log_likelihood / fit.sample_size
    )?;
    writeln!(out, "AIC, BIC        {:.3}, {:.3}", fit.aic(), fit.bic())?;
    if fit.starts > 1 && fit.stop != Stop::Interrupted {
        writeln!(out, "Starts          {} of {} reached the best value", fit.starts_at_best, fit.starts)?;
    }
    writeln!(out, "Stopped         {stop}")
}
