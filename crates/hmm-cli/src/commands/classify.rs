//! `hmm classify`

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Args;
use hmm_core::{Decoded, Error, Model, Place, Store, Unseen, memory};
use hmm_io::model::{ModelFile, classes};
use hmm_io::output::ColumnType;
use serde_json::json;

use crate::Context;
use crate::args::{DataArgs, Start};
use crate::destination::{Destination, TABLE_OR_JSON};
use crate::input::{self, each_shard};
use crate::rows::{PROBABILITY_BYTES, write_in_order, write_number};

/// Give each sequence its likeliest class
#[derive(Args)]
#[command(after_help = "\
Prints CSV: sequence, class, and each class's probability.

Example:
  hmm train speech.csv --sequence id --columns c1..c12 --by speaker --states 3 -o speakers
  hmm classify speakers unknown.csv")]
pub struct Classify {
    /// A directory with a model for each class, from `hmm train --by COLUMN -o MODEL_DIR`
    #[arg(value_name = "MODEL_DIR")]
    models: PathBuf,
    /// Take all classes to be equally common, instead of as common as they were in training
    #[arg(long)]
    equal_priors: bool,
    /// The distribution that sequences start from
    #[arg(long, default_value = "auto")]
    start: Start,
    /// Write the result here: .csv, .tsv, .parquet or .json; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

impl Classify {
    pub fn run(self, context: &Context) -> Result<()> {
        let paths = classes::list(&self.models)?;
        let inputs = self.data.data.iter().chain(&paths);
        let destination = Destination::new(self.output.as_deref(), "classes", TABLE_OR_JSON, inputs)?;
        let json = destination.wants_json(context)?;
        let files = self.load(&paths, context)?;
        let dataset = self.data.read(&self.data.options_for(&files[0].1)?, context)?;
        let by_share =
            !self.equal_priors && files.iter().all(|(_, file)| file.provenance.share.is_some_and(|share| share > 0.0));
        let models: Vec<_> = files
            .iter()
            .map(|(_, file)| (&file.model, file.provenance.share.filter(|_| by_share).unwrap_or(1.0)))
            .collect();
        let names: Vec<_> = files.iter().map(|(name, _)| name.as_str()).collect();
        let (mut probabilities, unseen) = (Store::default(), self.data.unseen_or(Unseen::Refuse));
        each_shard(&dataset, |shard| {
            let per_class = |(model, _): &(&Model, f64)| model.bytes_in_use() + 16 * shard.corpus.sequences();
            memory::check("comparing this many classes", models.iter().map(per_class).sum())?;
            let found = hmm_core::classify(&models, &shard.corpus, unseen).map_err(|error| match error {
                Error::Impossible(Place { sequence, step }) => anyhow!(
                    "{}: sequence {} is impossible under every class; train with --pseudocount, such as 0.01, so that no probability is 0",
                    dataset.locate(Place { sequence: shard.first_sequence + sequence, step }),
                    dataset.sequence_name(shard.first_sequence + sequence),
                ),
                other => other.into(),
            })?;
            Ok(probabilities.extend(found.into_iter().flatten())?)
        })?;
        let spelling = destination.spelling();
        let type_of = |name: &str| if name.starts_with("p_") { ColumnType::Real } else { ColumnType::Id };
        destination.write_table(&type_of, |out| {
            if json {
                write!(out, r#"{{"classes":{},"sequences":["#, json!(names))?;
            } else {
                let (mut header, own) = (Vec::new(), names.iter().map(|name| format!("p_{name}")));
                spelling.write_row(["sequence".into(), "class".into()].into_iter().chain(own), &mut header);
                out.write_all(&header)?;
            }
            write_in_order(
                dataset.corpus.sequences(),
                PROBABILITY_BYTES * (names.len() + 2),
                out,
                |sequences, text| {
                    let rows = probabilities.read(sequences.start * names.len()..sequences.end * names.len());
                    let named = sequences.clone().zip(dataset.sequence_names(sequences));
                    for ((sequence, name), row) in named.zip(rows.chunks_exact(names.len())) {
                        let class = names[Decoded::likeliest(row)];
                        if json {
                            text.extend((sequence > 0).then_some(b','));
                            text.extend(
                                json!({"sequence": name, "class": class, "probabilities": row}).to_string().bytes(),
                            );
                            continue;
                        }
                        spelling.write_cell(&name, text);
                        text.push(b',');
                        spelling.write_cell(class, text);
                        for &probability in row {
                            text.push(b',');
                            write_number(probability, text);
                        }
                        text.push(b'\n');
                    }
                },
            )?;
            Ok(out.write_all(if json { b"]}\n" } else { b"" })?)
        })
    }

    /// Each class and its model, in order of class.
    fn load(&self, paths: &[PathBuf], context: &Context) -> Result<Vec<(String, ModelFile)>> {
        let mut files = Vec::new();
        let mut blended = 0;
        for path in paths {
            let file = input::load(path, context)?;
            let class = file
                .provenance
                .class
                .clone()
                .unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
            let model = self.start.for_new_data(&file, path)?;
            blended += usize::from(self.start == Start::Auto && model.start() != file.model.start());
            files.push((class, ModelFile { model, ..file }));
        }
        if blended > 0 {
            context.console.note(format_args!(
                "the start distribution of {blended} class(es) was fitted to few sequences, so the states' long-run \
                 shares are blended into it; --start fitted overrides"
            ));
        }
        files.sort_by_cached_key(|(class, _)| (class.parse::<i64>().ok(), class.clone()));
        let form = |file: &ModelFile| {
            file.model
                .factors()
                .iter()
                .map(|factor| (factor.schema().clone(), factor.family().support().is_discrete()))
                .collect::<Vec<_>>()
        };
        let directory = self.models.display();
        for pair in files.windows(2) {
            let ((first, first_file), (second, second_file)) = (&pair[0], &pair[1]);
            if first == second {
                bail!("{directory} has two models of the class {first}");
            } else if form(first_file) != form(second_file) {
                bail!(
                    "{directory}: the models of {first} and {second} differ in their columns, symbols or kind of family, so they cannot be compared"
                );
            }
        }
        if files.is_empty() {
            bail!("{directory} holds no .json or .bin models");
        }
        Ok(files)
    }
}
