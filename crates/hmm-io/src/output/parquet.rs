//! Turns a CSV file into Parquet in two passes: one finds each column's type, and one writes a row group at a time.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;

use csv::StringRecord;
use hmm_core::memory;
use itertools::Itertools;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::typing::{ColumnType, Storage, Survey};

/// The memory of one row group's cells. It does not follow the budget, so that the file does not depend on that.
const GROUP_BYTES: usize = 3 << 20;
/// The memory that each column of each row group keeps until the file's footer is written.
const FOOTER_ENTRY_BYTES: usize = 640;
/// Beyond this a column has too many distinct values to gain from a dictionary.
const DICTIONARY_BYTES: usize = 1 << 17;
/// Cells converted at a time.
const BATCH_ROWS: usize = 1024;

/// Writes the table in `csv`, which has a header, as Parquet. `type_of` says what is known of a column by its name.
pub fn convert(csv: &File, type_of: &dyn Fn(&str) -> ColumnType, out: &mut (dyn Write + Send)) -> io::Result<()> {
    let mut reader = from_start(csv)?;
    let names = reader.headers()?.clone();
    let mut columns: Vec<_> = names.iter().map(|name| Survey::new(type_of(name))).collect();
    let mut record = StringRecord::new();
    let mut table_bytes = 0;
    while reader.read_record(&mut record)? {
        table_bytes += bytes_of(&record);
        for (column, cell) in columns.iter_mut().zip(&record) {
            column.observe(cell);
        }
    }
    let footer_bytes = table_bytes.div_ceil(GROUP_BYTES) * columns.len() * FOOTER_ENTRY_BYTES;
    let _lease =
        memory::reserve("writing this table as Parquet", GROUP_BYTES + footer_bytes).map_err(io::Error::other)?;

    let mut writer = begin(&names, &columns, out).map_err(to_io)?;
    let mut reader = from_start(csv)?;
    // The cells of a row group, row after row.
    let mut group = StringRecord::new();
    while reader.read_record(&mut record)? {
        group.extend(&record);
        if bytes_of(&group) >= GROUP_BYTES {
            write_group(&group, &columns, &mut writer).map_err(to_io)?;
            group.clear();
        }
    }
    if !group.is_empty() {
        write_group(&group, &columns, &mut writer).map_err(to_io)?;
    }
    writer.close().map(drop).map_err(to_io)
}

fn from_start(mut csv: &File) -> io::Result<csv::Reader<&File>> {
    csv.rewind()?;
    Ok(csv::Reader::from_reader(csv))
}

fn bytes_of(cells: &StringRecord) -> usize {
    cells.as_slice().len() + cells.len() * size_of::<usize>()
}

/// Shows a full disk as itself, without the library's wrapping.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    }
}

fn begin<W: Write + Send>(names: &StringRecord, columns: &[Survey], out: W) -> Result<SerializedFileWriter<W>> {
    let mut fields = Vec::new();
    let mut taken = HashSet::new();
    for (name, column) in names.iter().zip(columns) {
        // Readers refuse a file in which two columns share a name.
        let mut name = name.to_owned();
        while !taken.insert(name.clone()) {
            name.push('_');
        }
        let (physical, logical) = match column.storage() {
            Storage::Integer => (Physical::INT64, None),
            Storage::Double => (Physical::DOUBLE, None),
            Storage::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let field = Type::primitive_type_builder(&name, physical)
            .with_logical_type(logical)
            .with_repetition(Repetition::OPTIONAL);
        fields.push(Arc::new(field.build()?));
    }
    let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))
}

fn write_group<W: Write + Send>(
    group: &StringRecord,
    columns: &[Survey],
    writer: &mut SerializedFileWriter<W>,
) -> Result<()> {
    let mut group_writer = writer.next_row_group()?;
    let mut index = 0;
    while let Some(mut out) = group_writer.next_column()? {
        let column = &columns[index];
        let cells = (index..group.len()).step_by(columns.len()).map(|at| &group[at]);
        let cells = cells.map(|cell| (!column.is_null(cell)).then_some(cell));
        match column.storage() {
            Storage::Integer => write_column::<Int64Type>(cells.map(|cell| cell?.parse().ok()), &mut out)?,
            Storage::Double => write_column::<DoubleType>(cells.map(|cell| column.double(cell?)), &mut out)?,
            Storage::Text => write_column::<ByteArrayType>(cells.map(|cell| cell.map(Into::into)), &mut out)?,
        }
        out.close()?;
        index += 1;
    }
    group_writer.close().map(drop)
}

fn write_column<T: DataType>(
    cells: impl Iterator<Item = Option<T::T>>,
    out: &mut SerializedColumnWriter,
) -> Result<()> {
    for batch in &cells.chunks(BATCH_ROWS) {
        // A null has level 0 and no value.
        let mut levels = Vec::new();
        let mut values = Vec::new();
        for cell in batch {
            levels.push(i16::from(cell.is_some()));
            values.extend(cell);
        }
        out.typed::<T>().write_batch(&values, Some(&levels), None)?;
    }
    Ok(())
}
