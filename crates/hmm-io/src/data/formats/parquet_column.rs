//! One column of one row group of a Parquet file, in the type that the file declares.

use std::borrow::Cow;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{DataType, Int96};
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::data::error::{Fault, Result};
use crate::data::{Moment, StringKind, TimeStyle, Typed};

/// The most memory that a column's dictionary usually takes: writers stop adding to one at 1 MiB.
const DICTIONARY_BYTES: usize = 3 << 19;
const SECONDS_PER_DAY: i64 = 86_400;

pub struct Column {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
    is_categorical: bool,
}

/// Values as they are stored, without their nulls.
struct Stored<T> {
    values: Vec<T>,
    /// 0 for each row that is null. A column that cannot be null has none.
    levels: Vec<i16>,
    rows: usize,
}

impl<T> Stored<T> {
    fn read<D: DataType<T = T>>(reader: &mut ColumnReaderImpl<D>, rows: usize) -> Result<Self> {
        let mut levels = Vec::new();
        let mut values = Vec::new();
        let (rows, ..) = reader.read_records(rows, Some(&mut levels), None, &mut values)?;
        Ok(Self { values, levels, rows })
    }

    fn cells(&self) -> impl Iterator<Item = Option<&T>> {
        let mut values = self.values.iter();
        (0..self.rows).map(move |row| if self.levels.get(row) == Some(&0) { None } else { values.next() })
    }

    fn map<U: Copy>(&self, null: U, convert: impl Fn(&T) -> U) -> Vec<U> {
        if self.values.len() == self.rows {
            return self.values.iter().map(convert).collect();
        }
        self.cells().map(|cell| cell.map_or(null, &convert)).collect()
    }
}

impl Column {
    pub fn open(group: &dyn RowGroupReader, leaf: usize, is_categorical: bool) -> Result<Self> {
        let descriptor = group.metadata().column(leaf).column_descr_ptr();
        Ok(Self { reader: group.get_column_reader(leaf)?, descriptor, is_categorical })
    }

    /// The memory that an open column takes: its dictionary, and a page both as stored and unpacked.
    pub fn bytes(group: &dyn RowGroupReader, leaf: usize) -> Result<usize> {
        let mut pages = group.get_column_page_reader(leaf)?;
        let chunk = group.metadata().column(leaf);
        if pages.peek_next_page()?.is_some_and(|page| page.is_dict) {
            pages.skip_next_page()?;
        }
        let values = pages.peek_next_page()?.and_then(|page| page.num_levels).unwrap_or(0);
        let share = (values as f64 / chunk.num_values() as f64).min(1.0);
        let page = share * (chunk.uncompressed_size() as f64 + chunk.compressed_size() as f64);
        Ok((page + (chunk.uncompressed_size() as f64).min(DICTIONARY_BYTES as f64)) as usize)
    }

    pub fn skip(mut self, rows: usize) -> Result<Self> {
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
    pub fn read(&mut self, rows: usize) -> Result<Typed> {
        let descriptor = &*self.descriptor;
        let typed = match &mut self.reader {
            ColumnReader::BoolColumnReader(reader) => {
                Typed::Booleans(Stored::read(reader, rows)?.map(None, |&value| Some(value)))
            }
            ColumnReader::Int32ColumnReader(reader) => integers(&Stored::read(reader, rows)?, descriptor),
            ColumnReader::Int64ColumnReader(reader) => integers(&Stored::read(reader, rows)?, descriptor),
            ColumnReader::Int96ColumnReader(reader) => Typed::Times {
                moments: Stored::read(reader, rows)?.map(Moment::UNKNOWN, julian_time),
                style: TimeStyle::Local,
            },
            ColumnReader::FloatColumnReader(reader) => {
                Typed::Floats(Stored::read(reader, rows)?.map(f64::NAN, |&value| value.into()))
            }
            ColumnReader::DoubleColumnReader(reader) => {
                Typed::Floats(Stored::read(reader, rows)?.map(f64::NAN, |&value| value))
            }
            ColumnReader::ByteArrayColumnReader(reader) => bytes(&Stored::read(reader, rows)?, descriptor)?,
            ColumnReader::FixedLenByteArrayColumnReader(reader) => bytes(&Stored::read(reader, rows)?, descriptor)?,
        };
        Ok(match typed {
            _ if !self.is_categorical => typed,
            Typed::Strings { strings, codes, .. } => Typed::Strings { strings, codes, kind: StringKind::Categories },
            _ => Typed::of_strings((0..typed.rows()).map(|row| typed.text(row)), StringKind::Categories),
        })
    }
}

fn scale(descriptor: &ColumnDescriptor) -> u8 {
    descriptor.type_scale().clamp(0, u8::MAX.into()) as u8
}

fn integers<T: Copy + Into<i64>>(stored: &Stored<T>, descriptor: &ColumnDescriptor) -> Typed {
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::MILLIS => 1_000,
        TimeUnit::MICROS => 1_000_000,
        TimeUnit::NANOS => 1_000_000_000,
    };
    let times = |style, per_second, ticks_per_value| {
        let of_ticks = if style == TimeStyle::Clock { Moment::since_midnight } else { Moment::since_epoch };
        let moment = |&value: &T| of_ticks(value.into().saturating_mul(ticks_per_value), per_second);
        Typed::Times { moments: stored.map(Moment::UNKNOWN, moment), style }
    };
    let exact = |widen: fn(i64) -> i128, scale| Typed::Decimals {
        digits: stored.map(None, |&value| Some(widen(value.into()))),
        scale,
    };
    match (descriptor.logical_type_ref(), descriptor.converted_type()) {
        (Some(LogicalType::Timestamp(time)), _) => {
            times(if time.is_adjusted_to_u_t_c { TimeStyle::Utc } else { TimeStyle::Local }, per_second(&time.unit), 1)
        }
        (Some(LogicalType::Time(time)), _) => times(TimeStyle::Clock, per_second(&time.unit), 1),
        (_, ConvertedType::TIMESTAMP_MILLIS) => times(TimeStyle::Utc, per_second(&TimeUnit::MILLIS), 1),
        (_, ConvertedType::TIMESTAMP_MICROS) => times(TimeStyle::Utc, per_second(&TimeUnit::MICROS), 1),
        (_, ConvertedType::DATE) => times(TimeStyle::Date, 1, SECONDS_PER_DAY),
        (_, ConvertedType::DECIMAL) => exact(i128::from, scale(descriptor)),
        (_, ConvertedType::UINT_32) => exact(|value| (value as u32).into(), 0),
        (_, ConvertedType::UINT_64) => exact(|value| (value as u64).into(), 0),
        _ if stored.values.len() < stored.rows => exact(i128::from, 0),
        _ => Typed::Integers(stored.map(0, |&value| value.into())),
    }
}

/// The nanoseconds of a day, and then its Julian number. Their sum in nanoseconds would overflow in 2262.
fn julian_time(time: &Int96) -> Moment {
    const DAY_OF_EPOCH: i64 = 2_440_588;
    let &[low, high, day] = time.data() else { return Moment::UNKNOWN };
    let midnight = Moment::since_epoch((i64::from(day as i32) - DAY_OF_EPOCH) * SECONDS_PER_DAY, 1);
    midnight.plus(Moment::since_epoch((u64::from(high) << 32 | u64::from(low)) as i64, 1_000_000_000))
}

fn bytes<T: AsRef<[u8]>>(stored: &Stored<T>, descriptor: &ColumnDescriptor) -> Result<Typed> {
    let strings = |spell: fn(&[u8]) -> Cow<str>| {
        Typed::of_strings(
            stored.cells().map(|cell| cell.map_or("".into(), |bytes| spell(bytes.as_ref()))),
            StringKind::Strings,
        )
    };
    Ok(match (descriptor.logical_type_ref(), descriptor.converted_type()) {
        (Some(LogicalType::Float16), _) => {
            let half =
                |bytes: &T| bytes.as_ref().try_into().map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into());
            Typed::Floats(stored.map(f64::NAN, half))
        }
        (Some(LogicalType::Uuid), _) => strings(|bytes| uuid(bytes).into()),
        (_, ConvertedType::DECIMAL) => {
            let digits = stored.map(None, |bytes| big_endian(bytes.as_ref()));
            if digits.iter().flatten().count() < stored.values.len() {
                return Err(Fault::new("a decimal has more than 38 digits").in_column(descriptor.name()));
            }
            Typed::Decimals { digits, scale: scale(descriptor) }
        }
        _ => strings(|bytes| str::from_utf8(bytes).map_or_else(|_| hexadecimal(bytes).into(), Cow::from)),
    })
}

/// An integer in two's complement, if it fits.
fn big_endian(bytes: &[u8]) -> Option<i128> {
    let (&top, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(top as i8), |high, &byte| high.checked_mul(256)?.checked_add(byte.into()))
}

fn hexadecimal(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

fn uuid(bytes: &[u8]) -> String {
    let mut text = hexadecimal(bytes);
    for dash in [8, 13, 18, 23].into_iter().filter(|_| bytes.len() == 16) {
        text.insert(dash, '-');
    }
    text
}
