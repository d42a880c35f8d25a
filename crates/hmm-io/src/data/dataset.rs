//! A corpus, with what is needed to talk about it in the terms of its files.

use std::borrow::Cow;
use std::ops::Range;

use hmm_core::{Codes, Corpus, Place, Symbols, Values};

use super::error::listed;
use super::genome::{Genome, Locus};
use super::origin::Origin;
use super::plan::Plan;
use super::rearrange::Rows;
use super::records::{number_text, write_place, write_row};
use super::schema::{Prefix, Role, Schema};
use super::steps::{Step, pick};
use super::texts::Texts;
use super::{Format, Grid, Layout, Location, Survey, Tokens};

/// The columns of the source that have a job, under its own names.
#[derive(Clone, Debug, Default)]
pub struct SourceColumns {
    /// One for each of the corpus's.
    pub observed: Vec<String>,
    /// The column that tells the sequences apart.
    pub sequence: Option<String>,
    /// The columns that hold the time.
    pub time: Vec<String>,
    /// If there are none, a column of dates that was only checked.
    pub dates: Option<String>,
}

impl SourceColumns {
    /// Takes from a file's plan what the earlier files lacked.
    pub(super) fn add(&mut self, plan: &Plan) {
        let name = |&column: &usize| plan.names[column].clone();
        if self.observed.is_empty() {
            let observed = plan.fields.iter().filter(|(field, _)| field.role == Role::Observed);
            self.observed = observed.map(|(_, column)| name(column)).collect();
        }
        self.sequence = self.sequence.take().or_else(|| plan.sequence.as_ref().map(name));
        match &plan.clock {
            Some(clock) if clock.is_named && self.time.is_empty() => {
                self.time = clock.columns.iter().map(name).collect()
            }
            Some(clock) if !clock.is_named && self.dates.is_none() => self.dates = clock.columns.first().map(name),
            _ => {}
        }
    }
}

/// What [`read`](super::read) gives. With several files, `format`, `tokens` and `layout` are those of the first.
#[derive(Debug)]
pub struct Dataset {
    /// The observed columns in the order requested, with any labels and weights.
    pub corpus: Corpus,
    /// The names of the columns of each request.
    pub groups: Vec<Vec<String>>,
    /// The format as read; `None` for a frame.
    pub format: Option<Format>,
    /// How text must be cut to give symbols like these; `None` for tables and for one value a line.
    pub tokens: Option<Tokens>,
    /// The layout as read.
    pub layout: Layout,
    /// The class of each sequence, if a class column was named.
    pub classes: Option<Symbols>,
    /// Which of the source's columns had which job.
    pub columns: SourceColumns,
    /// The grid that its times were read by, unless they only ordered the rows.
    pub grid: Option<Grid>,
    /// What its times show, if they were to be [surveyed](super::Spacing::Surveyed).
    pub survey: Option<Survey>,
    /// Every decision that a user might not expect.
    pub notes: Vec<String>,
    /// Signs that the data is not what it was read as.
    pub warnings: Vec<String>,
    pub(super) genome: Option<Genome>,
    pub(super) schema: Schema,
    pub(super) origin: Origin,
    /// The rows' own cells, if they were kept.
    pub(super) records: Texts,
    pub(super) verbatim: bool,
}

impl Dataset {
    /// The sequence's id, FASTA record id or file name, or else its index.
    pub fn sequence_name(&self, sequence: usize) -> String {
        name_or_index(&self.origin.names.get(sequence), sequence).into_owned()
    }

    /// [`sequence_name`](Self::sequence_name) for consecutive sequences, which are read together.
    pub fn sequence_names(&self, sequences: Range<usize>) -> impl Iterator<Item = String> {
        let names = self.origin.names.load(sequences.clone());
        let name =
            move |(index, sequence)| name_or_index(&String::from_utf8_lossy(names.get(index)), sequence).into_owned();
        sequences.enumerate().map(name)
    }

    /// Where an observation was read, as in `data.csv, line 3` or `a.txt, line 2, position 2`.
    pub fn locate(&self, place: Place) -> String {
        self.location(place).to_string()
    }

    /// The same as data. A hole has the place of the row after it.
    pub fn location(&self, Place { sequence, step }: Place) -> Location {
        self.origin.locate(self.corpus.rows(sequence).start + step, &self.origin.names.get(sequence), step)
    }

    /// For each row of the corpus, its number among the rows as they were read, or nothing for a hole.
    /// `None` if the two are the same throughout.
    pub fn source_rows(&self) -> Option<Vec<Option<usize>>> {
        let as_read = self.origin.order.rows_as_read();
        let Some(steps) = &self.origin.steps else {
            return (self.origin.order != Default::default()).then(|| as_read.map(Some).collect());
        };
        let rows = pick(as_read, steps.iter().map(Step::row));
        Some(rows.zip(steps.iter()).map(|(row, step)| (!step.is_hole()).then_some(row)).collect())
    }

    /// Whether its steps are bases or bins of a genome.
    pub fn is_genomic(&self) -> bool {
        self.genome.is_some() || self.format == Some(Format::Fasta)
    }

    /// Where a sequence of this name lies, if the data [is genomic](Self::is_genomic).
    pub fn locus(&self, sequence: usize, name: String) -> Locus {
        let mut locus = Locus::of_steps(name);
        let Some(genome) = &self.genome else { return locus };
        locus.bin = genome.bin;
        if genome.extents.is_empty() {
            let file = self.origin.file_of(self.origin.row_as_read(self.corpus.rows(sequence).start));
            locus.chromosome = self.origin.sources[file].chromosome.clone().unwrap_or_default();
        } else {
            locus.extent = genome.extents.get(sequence);
        }
        locus
    }

    /// One line that says what was read.
    pub fn summary(&self) -> String {
        let counted = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let files = match &self.origin.sources[..] {
            [only] => only.file.clone(),
            all => counted(all.len(), "file"),
        };
        let columns = match (self.layout, self.format) {
            (Layout::Wide, _) => "; one sequence a row".into(),
            (_, Some(Format::Text | Format::Fasta)) => String::new(),
            _ => format!("; observing {}", listed(self.schema.observed())),
        };
        let sequences = counted(self.corpus.sequences(), "sequence");
        let observations = counted(self.corpus.recorded(), "observation");
        format!("{files}: {}{columns}; {sequences}, {observations}", self.schema.description)
    }

    /// The names of the cells that [`write_records`](Self::write_records) writes.
    pub fn record_header(&self) -> Vec<String> {
        self.schema.record_header()
    }

    /// About how long a row's cells are in [`write_records`](Self::write_records), and in the reading of them.
    pub fn record_size(&self) -> usize {
        16 + if self.schema.own_columns.is_empty() {
            24 * self.corpus.columns().len()
        } else {
            self.records.size() / self.records.rows()
        }
    }

    /// Writes a CSV line for each of the corpus's `rows` but holes: its cells, then whatever `append` adds (starting
    /// with its own comma), then a newline.
    pub fn write_records(&self, rows: Range<usize>, out: &mut Vec<u8>, mut append: impl FnMut(usize, &mut Vec<u8>)) {
        enum Cells<'a> {
            Numbers(Cow<'a, [f64]>),
            Symbols(&'a [String], Codes),
        }
        if rows.is_empty() {
            return;
        }
        let steps = self.origin.steps.as_ref().map(|steps| steps.read(rows.clone()));
        let record_of = |index: usize| steps.as_ref().map_or(rows.start + index, |steps| steps[index].row());
        let kept = record_of(0)..record_of(rows.len() - 1) + 1;
        let records = (!self.schema.own_columns.is_empty()).then(|| self.records.load(kept.clone()));
        let columns = self.corpus.columns().iter().filter(|_| records.is_none()).map(|column| match column.values() {
            Values::Numbers(numbers) => Cells::Numbers(numbers.values().read(rows.clone())),
            Values::Symbols(symbols) => Cells::Symbols(symbols.alphabet(), symbols.codes().read(rows.clone())),
        });
        let columns: Vec<_> = columns.collect();
        let sequences = match self.schema.prefix {
            Prefix::None => 0..0,
            _ => self.corpus.place(rows.start).sequence..self.corpus.place(rows.end - 1).sequence + 1,
        };
        let loci = sequences.clone().zip(self.sequence_names(sequences.clone()));
        let loci = loci.map(|(sequence, name)| match self.schema.prefix {
            Prefix::Bases => self.locus(sequence, name),
            _ => Locus::of_steps(name),
        });
        let mut sequences = self.corpus.spans_of(sequences).zip(loci).peekable();
        for ((index, row), is_recorded) in rows.clone().enumerate().zip(self.corpus.are_recorded(rows.clone())) {
            sequences.next_if(|(span, _)| span.end == row);
            if !is_recorded {
                continue;
            }
            if let Some((span, locus)) = sequences.peek() {
                let step = row - span.start;
                write_place(&locus.chromosome, locus.base(step), self.verbatim, out);
                if self.schema.prefix == Prefix::Bases {
                    out.extend_from_slice(itoa::Buffer::new().format(locus.base(step + 1)).as_bytes());
                    out.push(b',');
                }
            }
            if let Some(records) = &records {
                out.extend_from_slice(records.get(record_of(index) - kept.start));
            } else {
                let cells = columns.iter().map(|cells| match cells {
                    Cells::Numbers(values) => number_text(values[index]),
                    Cells::Symbols(alphabet, codes) => {
                        (codes.get(index) as usize).checked_sub(1).map_or("", |symbol| &alphabet[symbol]).into()
                    }
                });
                write_row(cells, self.verbatim, out);
            }
            append(row, out);
            out.push(b'\n');
        }
    }
}

pub(super) fn name_or_index(name: &str, sequence: usize) -> Cow<'_, str> {
    if name.is_empty() { sequence.to_string().into() } else { name.into() }
}
