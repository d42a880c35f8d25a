//! Parquet tables, read a batch of rows at a time and only in the columns needed. Nested columns are not seen.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use hmm_core::memory;
use jiff::Timestamp;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescPtr;

use crate::data::assemble::Assembler;
use crate::data::error::{Fault, Result};
use crate::data::head::{Head, SAMPLE_ROWS};
use crate::data::input::{self, Stream};
use crate::data::plan::Row;
use crate::data::records::number_text;
use crate::data::{Format, ReadOptions};

const BATCH_CELLS: usize = 1 << 16;
/// The most memory that a column's dictionary usually takes: writers stop adding to one at 1 MiB.
const DICTIONARY_BYTES: usize = 3 << 19;

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::new(format_args!("cannot be read as Parquet: {error}"))
    }
}

enum Cell {
    Null,
    Integer(i64),
    Float(f64),
    Text(ByteArray),
    /// Nanoseconds since 1970.
    Time(i128),
}

impl Cell {
    /// Text shares the memory of its whole page, unless it is copied.
    fn detached(self) -> Self {
        if let Self::Text(bytes) = &self { Self::Text(bytes.data().to_vec().into()) } else { self }
    }

    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Integer(value) => value.to_string().into(),
            Self::Float(value) => number_text(*value),
            Self::Text(bytes) => String::from_utf8_lossy(bytes.data()),
            Self::Time(nanoseconds) => Timestamp::from_nanosecond(*nanoseconds)
                .map_or(nanoseconds.to_string(), |time| time.to_string().trim_end_matches("T00:00:00Z").to_owned())
                .into(),
        }
    }
}

/// One column of one row group.
struct Column {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
}

impl Column {
    fn open(group: &dyn RowGroupReader, leaf: usize) -> Result<Self> {
        Ok(Self {
            reader: group.get_column_reader(leaf)?,
            descriptor: group.metadata().column(leaf).column_descr_ptr(),
        })
    }

    /// The memory that an open column takes: its dictionary, and a page both as stored and unpacked.
    fn bytes(group: &dyn RowGroupReader, leaf: usize) -> Result<usize> {
        let (mut pages, chunk) = (group.get_column_page_reader(leaf)?, group.metadata().column(leaf));
        if pages.peek_next_page()?.is_some_and(|page| page.is_dict) {
            pages.skip_next_page()?;
        }
        let values = pages.peek_next_page()?.and_then(|page| page.num_levels).unwrap_or(0);
        let share = (values as f64 / chunk.num_values() as f64).min(1.0);
        let page = share * (chunk.uncompressed_size() as f64 + chunk.compressed_size() as f64);
        Ok((page + (chunk.uncompressed_size() as f64).min(DICTIONARY_BYTES as f64)) as usize)
    }

    fn skip(mut self, rows: usize) -> Result<Self> {
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::Int32ColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::Int64ColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::Int96ColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::FloatColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::DoubleColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::ByteArrayColumnReader(reader) => reader.skip_records(rows),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => reader.skip_records(rows),
        }?;
        Ok(self)
    }

    /// The next `rows` cells, or as many as are left.
    fn read(&mut self, rows: usize) -> Result<Vec<Cell>> {
        let stored_as = self.descriptor.converted_type();
        let tick: Option<i128> = match (self.descriptor.logical_type_ref(), stored_as) {
            (_, ConvertedType::DATE) => Some(86_400_000_000_000),
            (Some(LogicalType::Timestamp(time)), _) => Some(match time.unit {
                TimeUnit::MILLIS => 1_000_000,
                TimeUnit::MICROS => 1_000,
                TimeUnit::NANOS => 1,
            }),
            _ => None,
        };
        let scale = (stored_as == ConvertedType::DECIMAL).then(|| 10_f64.powi(self.descriptor.type_scale()));
        let integer = |value: i64| match (tick, scale, stored_as) {
            (Some(tick), ..) => Cell::Time(i128::from(value) * tick),
            (_, Some(scale), _) => Cell::Float(value as f64 / scale),
            (.., ConvertedType::UINT_32) => Cell::Integer(i64::from(value as u32)),
            (.., ConvertedType::UINT_64) if value < 0 => Cell::Text((value as u64).to_string().as_str().into()),
            _ => Cell::Integer(value),
        };
        let is_half = matches!(self.descriptor.logical_type_ref(), Some(LogicalType::Float16));
        if is_half {
            return Err(Fault::new("16-bit floats are not supported").in_column(self.descriptor.name()));
        }
        // A decimal in bytes is a big-endian two's complement integer.
        let bytes = |bytes: ByteArray| match (scale, bytes.data()) {
            (Some(scale), [top, rest @ ..]) => Cell::Float(
                rest.iter().fold(i128::from(*top as i8), |n, &byte| n << 8 | i128::from(byte)) as f64 / scale,
            ),
            _ => Cell::Text(bytes),
        };
        match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => cells(reader, rows, |value| Cell::Integer(value.into())),
            ColumnReader::Int32ColumnReader(reader) => cells(reader, rows, |value| integer(value.into())),
            ColumnReader::Int64ColumnReader(reader) => cells(reader, rows, integer),
            ColumnReader::Int96ColumnReader(reader) => cells(reader, rows, |time| Cell::Time(time.to_nanos().into())),
            ColumnReader::FloatColumnReader(reader) => cells(reader, rows, |value| Cell::Float(value.into())),
            ColumnReader::DoubleColumnReader(reader) => cells(reader, rows, Cell::Float),
            ColumnReader::ByteArrayColumnReader(reader) => cells(reader, rows, bytes),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => cells(reader, rows, |value| bytes(value.into())),
        }
    }
}

fn cells<T: DataType>(reader: &mut ColumnReaderImpl<T>, rows: usize, cell: impl Fn(T::T) -> Cell) -> Result<Vec<Cell>> {
    let (mut levels, mut values) = (Vec::new(), Vec::new());
    let (rows, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
    // Nulls have level 0 and no value; a column that cannot be null has no levels.
    let mut values = values.into_iter().map(cell);
    let next = |row| if levels.get(row) == Some(&0) { None } else { values.next() }.unwrap_or(Cell::Null);
    Ok((0..rows).map(next).collect())
}

/// One row of a batch of columns.
struct BatchRow<'a>(&'a [Vec<Cell>], usize);

impl Row for BatchRow<'_> {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn text(&self, column: usize) -> Cow<'_, str> {
        self.0[column].get(self.1).map_or("".into(), Cell::text)
    }

    fn number(&self, column: usize) -> Option<f64> {
        match self.0[column].get(self.1)? {
            Cell::Integer(value) => Some(*value as f64),
            Cell::Float(value) => Some(*value),
            _ => None,
        }
    }
}

pub fn read(path: &Path, mut stream: Stream, options: &ReadOptions, assembler: &mut Assembler) -> Result<()> {
    // The index is at the end, so a pipe or a compressed file has to be copied first.
    let mut magic = [0; 4];
    let is_plain = input::can_reread(path) && File::open(path)?.read_exact(&mut magic).is_ok() && &magic == b"PAR1";
    let mut file = if is_plain { File::open(path)? } else { hmm_core::temporary_file()? };
    if !is_plain {
        std::io::copy(&mut stream, &mut file)?;
    }
    let file = SerializedFileReader::new(file)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let is_flat =
        |&leaf: &usize| schema.column(leaf).path().parts().len() == 1 && schema.column(leaf).max_rep_level() == 0;
    let leaves: Vec<usize> = (0..schema.num_columns()).filter(is_flat).collect();
    let mut groups =
        (0..file.num_row_groups()).filter(|&group| file.metadata().row_group(group).num_rows() > 0).peekable();
    let first = file.get_row_group(*groups.peek().ok_or_else(Fault::no_observations)?)?;

    let names = leaves.iter().map(|&leaf| schema.column(leaf).name().trim().to_owned()).collect();
    let mut head = Head::named(Format::Parquet, "Parquet table", names);
    if leaves.len() < schema.num_columns() {
        head.notes.push("columns of lists or structures are left out".into());
    }
    // A column that cannot be read matters only if it is used, and is reported then.
    let sample = |&leaf: &usize| {
        let cells = Column::open(&*first, leaf).and_then(|mut column| column.read(SAMPLE_ROWS));
        cells.unwrap_or_default().into_iter().map(Cell::detached).collect()
    };
    let sample: Vec<Vec<_>> = leaves.iter().map(sample).collect();
    let rows = (0..sample.iter().map(Vec::len).max().unwrap_or(0)).map(|row| BatchRow(&sample, row));
    head.sample =
        rows.map(|row| (0..row.width()).map(|column| row.text(column).into_owned().into()).collect()).collect();
    let plan = assembler.begin_file(path, head, options)?;

    let used: Vec<_> = leaves.iter().zip(plan.used_columns()).map(|(&leaf, used)| used.then_some(leaf)).collect();
    let mut line = 0;
    for group in groups {
        read_group(&*file.get_row_group(group)?, &used, |batch, rows| {
            let mut block = plan.block();
            (0..rows).try_for_each(|row| plan.push(&BatchRow(batch, row), line + row + 1, &mut block))?;
            line += rows;
            assembler.push(block)
        })?;
    }
    Ok(())
}

/// Gives `sink` batches of the `used` leaves, each with its number of rows. Columns that the memory budget has no
/// room to keep open are opened anew for each batch, and batches are then as long as it allows.
fn read_group(
    group: &dyn RowGroupReader,
    used: &[Option<usize>],
    mut sink: impl FnMut(&[Vec<Cell>], usize) -> Result<()>,
) -> Result<()> {
    let count = used.iter().flatten().count().max(1);
    let each = used.iter().flatten().try_fold(0, |most, &leaf| Column::bytes(group, leaf).map(|own| own.max(most)))?;
    memory::check("a page of this Parquet file", each)?;
    // Half of the room is left to the batches, and to the columns that they are added to.
    let (kept, _lease) = memory::admit(each.saturating_mul(2), count);
    let cells = if kept < count { memory::lot() / size_of::<Cell>() } else { BATCH_CELLS };
    let (rows, batch_rows) = (group.metadata().num_rows() as usize, cells.div_ceil(count));
    let mut open: Vec<_> = std::iter::repeat_with(|| None).take(kept).collect();
    for first in (0..rows).step_by(batch_rows) {
        let (rows, mut seats) = (batch_rows.min(rows - first), open.iter_mut());
        let read = |leaf: &Option<usize>| {
            let Some(leaf) = *leaf else { return Ok(Vec::new()) };
            let mut seat = seats.next();
            let kept = seat.as_mut().and_then(|seat| seat.take());
            let mut column = kept.map_or_else(|| Column::open(group, leaf)?.skip(first), Ok)?;
            let cells = column.read(rows)?;
            if cells.len() != rows {
                return Err(Fault::new("a column ends before the table does; the file is damaged"));
            }
            let Some(seat) = seat else { return Ok(cells.into_iter().map(Cell::detached).collect()) };
            *seat = Some(column);
            Ok(cells)
        };
        sink(&used.iter().map(read).collect::<Result<Vec<_>>>()?, rows)?;
    }
    Ok(())
}
