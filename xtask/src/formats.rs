//! Writes a corpus in each format that `hmm` reads.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use anyhow::Result;
use hmm_core::{Column, Values};
use npyz::WriterBuilder;
use parquet::basic::Compression;
use parquet::data_type::{DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::case::Case;
use crate::input::Input;
use crate::process::store;

/// A value as text. Fractions have six decimals.
fn cell(column: &Column, row: usize) -> String {
    match column.values() {
        Values::Symbols(symbols) => symbols.get(row).unwrap_or_default().into(),
        Values::Numbers(numbers) => {
            let decimals = if numbers.facts().whole { 0 } else { 6 };
            format!("{:.decimals$}", numbers.values().get(row))
        }
    }
}

/// The cells of one row.
fn cells(case: &Case, row: usize) -> Vec<String> {
    case.corpus.columns().iter().map(|column| cell(column, row)).collect()
}

/// The cells of the first column, for each sequence.
fn sequences(case: &Case) -> impl Iterator<Item = Vec<String>> {
    let column = &case.corpus.columns()[0];
    (0..case.corpus.sequences()).map(|sequence| case.corpus.rows(sequence).map(|row| cell(column, row)).collect())
}

/// The sequence of each row.
fn owners(case: &Case) -> impl Iterator<Item = usize> {
    (0..case.corpus.sequences()).flat_map(|sequence| case.corpus.rows(sequence).map(move |_| sequence))
}

/// Writes a file in the store.
pub fn create(name: &str, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<Input> {
    let path = store(name)?;
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&path)?);
    write(&mut file)?;
    file.flush()?;
    Ok(Input { path, ..Input::default() })
}

/// Writes a CSV file in the store, with so many copies of the corpus.
pub fn csv(case: &Case, name: &str, copies: usize) -> Result<Input> {
    Ok(create(name, |out| table(case, out, ",", copies))?.table(&case.factor().schema().columns.join(","), "sequence"))
}

/// A row for each observation, after a `sequence` column. Each copy's sequences get new numbers.
pub fn table(case: &Case, out: &mut impl Write, separator: &str, copies: usize) -> Result<()> {
    writeln!(out, "sequence{separator}{}", case.factor().schema().columns.join(separator))?;
    let lines: Vec<_> = (0..case.corpus.observations()).map(|row| cells(case, row).join(separator)).collect();
    for copy in 0..copies {
        for (sequence, line) in owners(case).zip(&lines) {
            writeln!(out, "{}{separator}{line}", copy * case.corpus.sequences() + sequence)?;
        }
    }
    Ok(())
}

/// A line for each sequence.
pub fn text(case: &Case, out: &mut impl Write) -> Result<()> {
    Ok(sequences(case).try_for_each(|cells| writeln!(out, "{}", cells.join(" ")))?)
}

/// A row for each sequence. They must be equally long.
pub fn wide(case: &Case, out: &mut impl Write) -> Result<()> {
    let header = case.corpus.rows(0).map(|step| format!("t{step}")).collect();
    Ok([header].into_iter().chain(sequences(case)).try_for_each(|cells| writeln!(out, "{}", cells.join(",")))?)
}

pub fn conllu(case: &Case, out: &mut impl Write) -> Result<()> {
    for (sentence, words) in sequences(case).enumerate() {
        writeln!(out, "# sent_id = {sentence}")?;
        (1..).zip(words).try_for_each(|(id, word)| writeln!(out, "{id}\t{word}\t{word}\tX\t_\t_\t0\tdep\t_\t_"))?;
        writeln!(out)?;
    }
    Ok(())
}

/// One record, with so many copies of a corpus of four symbols.
pub fn fasta(case: &Case, out: &mut impl Write, copies: usize) -> Result<()> {
    let bases: Vec<_> = case.corpus.columns()[0].as_numbers().map(|symbol| b"ACGT"[symbol as usize]).collect();
    let lines: Vec<_> = bases.chunks(80).flat_map(|line| line.iter().chain(b"\n")).copied().collect();
    out.write_all(b">chromosome\n")?;
    Ok((0..copies).try_for_each(|_| out.write_all(&lines))?)
}

/// An object for each observation of a numeric corpus.
pub fn jsonl(case: &Case, out: &mut impl Write) -> Result<()> {
    for (row, sequence) in owners(case).enumerate() {
        write!(out, "{{\"sequence\":{sequence}")?;
        case.corpus
            .columns()
            .iter()
            .try_for_each(|column| write!(out, ",\"{}\":{}", column.name(), cell(column, row)))?;
        writeln!(out, "}}")?;
    }
    Ok(())
}

/// Sequences × steps × columns. The sequences must be equally long.
pub fn npy(case: &Case, out: &mut impl Write) -> Result<()> {
    let shape = [case.corpus.sequences(), case.corpus.rows(0).len(), case.width()].map(|size| size as u64);
    let mut writer = npyz::WriteOptions::<f64>::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
    let mut columns: Vec<_> = case.corpus.columns().iter().map(Column::as_numbers).collect();
    for _ in 0..case.corpus.observations() {
        writer.extend(columns.iter_mut().filter_map(Iterator::next))?;
    }
    Ok(writer.finish()?)
}

/// A numeric corpus as one row group, with Snappy.
pub fn parquet(case: &Case, out: &mut (impl Write + Send)) -> Result<()> {
    let fields: String = case.factor().schema().columns.iter().map(|name| format!("required double {name};")).collect();
    let schema = parse_message_type(&format!("message table {{ required int64 sequence; {fields} }}"))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let mut group = writer.next_row_group()?;
    let owners: Vec<_> = owners(case).map(|sequence| sequence as i64).collect();
    let mut observed = [None].into_iter().chain(case.corpus.columns().iter().map(Some));
    while let Some(mut chunk) = group.next_column()? {
        match observed.next().flatten() {
            None => chunk.typed::<Int64Type>().write_batch(&owners, None, None)?,
            Some(column) => {
                chunk.typed::<DoubleType>().write_batch(&column.as_numbers().collect::<Vec<_>>(), None, None)?
            }
        };
        chunk.close()?;
    }
    group.close()?;
    writer.close()?;
    Ok(())
}
