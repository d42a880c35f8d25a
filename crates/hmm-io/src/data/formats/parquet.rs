//! Parquet tables, read a batch of rows at a time and only in the columns needed. Nested columns are not seen.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use hmm_core::memory;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use serde_json::Value;

use super::parquet_column::Column;
use crate::data::assemble::Assembler;
use crate::data::error::{Fault, Result};
use crate::data::head::{Head, SAMPLE_ROWS, check_width};
use crate::data::input::{self, Stream};
use crate::data::{Format, Layout, ReadOptions, StringKind, Typed};

const BATCH_CELLS: usize = 1 << 16;
/// The most memory that a cell of a batch is likely to take.
const CELL_BYTES: usize = 48;

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        Self::new(format_args!("cannot be read as Parquet: {error}"))
    }
}

/// Stands for a column whose cells are not needed.
const UNREAD: Typed = Typed::Floats(Vec::new());

/// A column that is not nested.
#[derive(Clone, Copy)]
struct Leaf {
    index: usize,
    is_categorical: bool,
}

impl Leaf {
    fn open(self, group: &dyn RowGroupReader) -> Result<Column> {
        Column::open(group, self.index, self.is_categorical)
    }
}

/// The columns that pandas wrote as categories.
fn categorical_columns(metadata: &FileMetaData) -> Option<Vec<String>> {
    let entry = metadata.key_value_metadata()?.iter().find(|entry| entry.key == "pandas")?;
    let pandas: Value =
        serde_json::from_str(entry.value.as_deref().filter(|text| text.contains("categorical"))?).ok()?;
    let columns = pandas["columns"].as_array()?.iter().filter(|column| column["pandas_type"] == "categorical");
    Some(columns.filter_map(|column| column["field_name"].as_str().map(String::from)).collect())
}

/// A column with one cell, which is read as a CSV's would be, in every row.
fn constant(cell: &str, rows: usize) -> Typed {
    Typed::Strings { strings: [cell].into_iter().collect(), codes: vec![1; rows], kind: StringKind::Cells }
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
    if options.layout != Some(Layout::Wide) {
        check_width(schema.num_columns())?;
    }
    let is_flat =
        |&leaf: &usize| schema.column(leaf).path().parts().len() == 1 && schema.column(leaf).max_rep_level() == 0;
    let leaves: Vec<usize> = (0..schema.num_columns()).filter(is_flat).collect();
    let mut groups =
        (0..file.num_row_groups()).filter(|&group| file.metadata().row_group(group).num_rows() > 0).peekable();
    let first = file.get_row_group(*groups.peek().ok_or_else(Fault::no_observations)?)?;

    let categorical = categorical_columns(file.metadata().file_metadata()).unwrap_or_default();
    let leaves: Vec<Leaf> = leaves
        .into_iter()
        .map(|index| Leaf { index, is_categorical: categorical.iter().any(|name| name == schema.column(index).name()) })
        .collect();
    let mut names: Vec<String> = leaves.iter().map(|leaf| schema.column(leaf.index).name().trim().to_owned()).collect();
    let mut keys = input::partition_keys(path);
    keys.retain(|(key, _)| !names.contains(key));
    names.extend(keys.iter().map(|(key, _)| key.clone()));
    let with_keys = |mut columns: Vec<Typed>, rows: usize| {
        columns.extend(keys.iter().map(|(_, value)| constant(value, rows)));
        columns
    };

    let mut head = Head::named(Format::Parquet, "Parquet table", names);
    head.index = (leaves.len()..head.names.len()).collect();
    if leaves.len() < schema.num_columns() {
        head.notes.push("columns of lists or structures are left out".into());
    }
    // A column that cannot be read matters only if it is used, and is reported then.
    let sample = |leaf: &Leaf| leaf.open(&*first).and_then(|mut column| column.read(SAMPLE_ROWS)).unwrap_or(UNREAD);
    let sample_rows = SAMPLE_ROWS.min(first.metadata().num_rows() as usize);
    head.sample = with_keys(leaves.iter().map(sample).collect(), sample_rows);
    let plan = assembler.begin(Some(path), &mut head, options)?;
    drop(head);

    let used: Vec<_> = leaves.iter().zip(plan.used_columns()).map(|(&leaf, used)| used.then_some(leaf)).collect();
    let mut line = 0;
    for group in groups {
        read_group(&*file.get_row_group(group)?, &used, |batch, rows| {
            let mut block = plan.block();
            if !plan.is_wide() {
                block.lines.mark(0, line + 1);
            }
            plan.push_columns(with_keys(batch, rows), rows, |row| line + row + 1, &mut block)?;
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
    used: &[Option<Leaf>],
    mut sink: impl FnMut(Vec<Typed>, usize) -> Result<()>,
) -> Result<()> {
    let count = used.iter().flatten().count().max(1);
    let each =
        used.iter().flatten().try_fold(0, |most, leaf| Column::bytes(group, leaf.index).map(|own| own.max(most)))?;
    memory::check("a page of this Parquet file", each)?;
    // Half of the room is left to the batches, and to the columns that they are added to.
    let (kept, _lease) = memory::admit(each.saturating_mul(2), count);
    let cells = if kept < count { memory::lot() / CELL_BYTES } else { BATCH_CELLS };
    let (rows, batch_rows) = (group.metadata().num_rows() as usize, cells.div_ceil(count));
    let mut open: Vec<_> = std::iter::repeat_with(|| None).take(kept).collect();
    for first in (0..rows).step_by(batch_rows) {
        let (rows, mut seats) = (batch_rows.min(rows - first), open.iter_mut());
        let read = |leaf: &Option<Leaf>| {
            let Some(leaf) = *leaf else { return Ok(UNREAD) };
            let mut seat = seats.next();
            let kept = seat.as_mut().and_then(|seat| seat.take());
            let mut column = kept.map_or_else(|| leaf.open(group)?.skip(first), Ok)?;
            let cells = column.read(rows)?;
            if cells.rows() != rows {
                return Err(Fault::new("a column ends before the table does; the file is damaged"));
            }
            if let Some(seat) = seat {
                *seat = Some(column);
            }
            Ok(cells)
        };
        sink(used.iter().map(read).collect::<Result<Vec<_>>>()?, rows)?;
    }
    Ok(())
}
