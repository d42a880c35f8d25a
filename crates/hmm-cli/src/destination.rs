//! Where a result goes, and in which format: what `-o` means for every command.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use hmm_io::model::ModelFile;
use hmm_io::output::{self, BUFFER_BYTES, ColumnType, CsvToTsv, Form, is_same_file};
use itertools::Itertools;

use crate::rows::Spelling;
use crate::{Context, console, usage};

/// The formats of a command that prints a table, or JSON with `--json`.
pub const TABLE_OR_JSON: &[Form] = &[Form::Csv, Form::Tsv, Form::Parquet, Form::Json];
pub const MODEL: &[Form] = &[Form::Json, Form::Binary];
pub const PAGE: &[Form] = &[Form::Html];

/// A file that has been checked, or standard output.
pub struct Destination {
    path: Option<PathBuf>,
    /// What the file's name asks for, if anything.
    pub form: Option<Form>,
}

impl Destination {
    /// Fails now if `output` cannot be written later, would replace one of the `inputs`, or names a format that is not
    /// one of those that suit `what` is written. Any result can be text.
    pub fn new<'a>(
        output: Option<&Path>,
        what: &str,
        suitable: &[Form],
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let Some(path) = output.filter(|path| !is_dash(path)) else { return Ok(Self { path: None, form: None }) };
        protect_inputs([path.to_owned()], inputs)?;
        let destination = Self { path: Some(path.into()), form: Form::of(path) };
        if destination.form.is_some_and(|form| form != Form::Text && !suitable.contains(&form)) {
            let choices = suitable.iter().map(|form| form.suffix()).join(", ");
            let extension = output::extension(path).unwrap_or_default();
            return Err(destination.refuse(&format!("{what} can be written as {choices}, but not .{extension}")));
        }
        output::check(path)?;
        Ok(destination)
    }

    /// The error for a name that does not suit what was asked for.
    pub fn refuse(&self, cause: &str) -> anyhow::Error {
        usage(format!("cannot write {}: {cause}", self.name()))
    }

    pub fn name(&self) -> String {
        self.path.as_ref().map_or("standard output".into(), |path| path.display().to_string())
    }

    pub fn is_standard_output(&self) -> bool {
        self.path.as_deref().is_none_or(is_standard_output)
    }

    /// Whether the name leaves the format to the command.
    pub fn is_plain(&self) -> bool {
        matches!(self.form, None | Some(Form::Text))
    }

    /// Whether `--json` or the name asks for JSON. They may not disagree.
    pub fn wants_json(&self, context: &Context) -> Result<bool> {
        let is_named_json = self.form == Some(Form::Json);
        if context.json && !is_named_json && !self.is_plain() {
            return Err(self.refuse("--json writes JSON, so name the file .json or leave the flag out"));
        }
        Ok(context.json || is_named_json)
    }

    /// Only what a spreadsheet opens needs guarding against formulas.
    pub fn spelling(&self) -> Spelling {
        match self.form {
            Some(Form::Parquet | Form::Conllu | Form::Bed) => Spelling::Verbatim,
            _ => Spelling::Guarded,
        }
    }

    /// Writes what `fill` gives. If that fails on the way, a file is left as it was.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(path) = &self.path else { return console::print(fill) };
        let mut failure = None;
        let written = output::write(path, |out| {
            fill(out).map_err(|error| {
                error.downcast::<io::Error>().unwrap_or_else(|other| {
                    failure = Some(other);
                    io::ErrorKind::Other.into()
                })
            })
        });
        match failure {
            Some(error) => Err(error),
            None => Ok(written?),
        }
    }

    /// [`write`](Self::write), but the CSV that `fill` gives becomes TSV or Parquet if the name asks for that.
    pub fn write_table(
        &self,
        type_of: &dyn Fn(&str) -> ColumnType,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        match (self.form, &self.path) {
            (Some(Form::Tsv), _) => self.write(|out| fill(&mut CsvToTsv::new(out))),
            (Some(Form::Parquet), Some(path)) => {
                // A column's type is known only once all its cells are.
                let csv = hmm_core::temporary_file()?;
                let mut out = BufWriter::with_capacity(BUFFER_BYTES, &csv);
                match fill(&mut out).and_then(|()| Ok(out.flush()?)) {
                    Err(error) if error.is::<io::Error>() => Err(error).with_context(|| {
                        format!("cannot write the temporary file for {} (TMPDIR says where)", path.display())
                    }),
                    filled => filled,
                }?;
                Ok(output::write(path, |out| output::parquet::convert(&csv, type_of, out))?)
            }
            _ => self.write(fill),
        }
    }

    pub fn save(&self, model: &ModelFile) -> Result<()> {
        match &self.path {
            Some(path) => Ok(model.save(path)?),
            None => console::print(|out| Ok(model.write_json(out)?)),
        }
    }
}

pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

fn is_standard_output(path: &Path) -> bool {
    is_dash(path) || path == Path::new("/dev/stdout") || output::is_standard_output(path)
}

/// Fails if one of the `outputs` is a file that the `inputs` stand for, under any name.
pub fn protect_inputs<'a>(
    outputs: impl IntoIterator<Item = PathBuf>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let existing: Vec<_> = outputs.into_iter().filter(|output| output.is_file()).collect();
    if existing.is_empty() {
        return Ok(());
    }
    let inputs = hmm_io::data::files(&inputs.into_iter().cloned().collect::<Vec<_>>())?;
    // Comparing sizes first spares opening every pair of files.
    let size = |path: &Path| path.metadata().map(|found| found.len()).ok();
    let inputs_by_size = inputs.iter().into_group_map_by(|input| size(input));
    let reads_standard_input = inputs.iter().any(|input| is_dash(input));
    for output in &existing {
        let mut candidates = inputs_by_size.get(&size(output)).into_iter().flatten();
        if candidates.any(|input| is_same_file(input, output))
            || reads_standard_input && output::is_standard_input(output)
        {
            return Err(usage(format!("the output {} is also an input, and would be overwritten", output.display())));
        }
    }
    Ok(())
}

/// A checkpoint is replaced again and again, and read back, which no stream allows.
pub fn refuse_streamed_checkpoint(checkpoint: Option<&Path>) -> Result<()> {
    match checkpoint {
        Some(path) if is_standard_output(path) || output::is_standard_input(path) => {
            Err(usage(format!("--checkpoint needs a file of its own, but {} is a standard stream", path.display())))
        }
        _ => Ok(()),
    }
}

/// Where `train` and `select` tell of their work: standard output, unless a file that they save goes there.
pub struct Summary {
    is_displaced: bool,
}

impl Summary {
    pub fn beside<'a>(saved: impl IntoIterator<Item = &'a Destination>, context: &Context) -> Result<Self> {
        let is_displaced = saved.into_iter().any(Destination::is_standard_output);
        if is_displaced && context.json {
            return Err(usage("--json prints to standard output, so a model or a page cannot go there too"));
        }
        Ok(Self { is_displaced })
    }

    pub fn print(&self, context: &Context, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.is_displaced {
            context.console.aside(fill);
            return Ok(());
        }
        console::print(|out| Ok(fill(out)?))
    }
}
