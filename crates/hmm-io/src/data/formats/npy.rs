//! NumPy arrays: steps, steps × columns, or sequences × steps × columns.

use std::io::{self, BufRead, Read};
use std::path::Path;

use hmm_core::{Store, limits};
use npyz::{DType, NpyFile, TypeChar};

use crate::data::assemble::Assembler;
use crate::data::error::{Fault, Result};
use crate::data::head::Head;
use crate::data::input::Stream;
use crate::data::rearrange::Order;
use crate::data::{Format, Layout, ReadOptions, Typed};

const BLOCK_VALUES: usize = 1 << 15;
/// The fewest rows in a block, which repay the making of its columns.
const BLOCK_ROWS: usize = 32;

/// Appends so many values of the array to a list, each as 64 bits.
type Values = Box<dyn FnMut(usize, &mut Vec<i64>) -> io::Result<()>>;

/// What those bits are.
#[derive(Clone, Copy)]
enum Element {
    Float,
    Integer,
    Unsigned,
    /// An integer of which the least is NaT.
    Time,
}

impl Element {
    fn column(self, bits: impl Iterator<Item = i64>) -> Typed {
        match self {
            Self::Float => Typed::Floats(bits.map(|bits| f64::from_bits(bits as u64)).collect()),
            Self::Integer => Typed::Integers(bits.collect()),
            Self::Unsigned => {
                Typed::Decimals { digits: bits.map(|bits| Some((bits as u64).into())).collect(), scale: 0 }
            }
            Self::Time => Typed::Decimals {
                digits: bits.map(|bits| (bits != i64::MIN).then_some(bits.into())).collect(),
                scale: 0,
            },
        }
    }
}

fn values(file: NpyFile<Stream>) -> Result<(Values, Element)> {
    /// Reads elements of `SIZE` bytes, which `widen` gets in little-endian order.
    fn of<const SIZE: usize>(
        mut stream: Stream,
        is_big_endian: bool,
        widen: impl Fn([u8; SIZE]) -> i64 + 'static,
    ) -> Values {
        let mut elements = Vec::new();
        Box::new(move |count, out| {
            elements.resize(count, [0; SIZE]);
            stream.read_exact(elements.as_flattened_mut())?;
            if is_big_endian {
                elements.iter_mut().for_each(|element| element.reverse());
            }
            out.extend(elements.iter().map(|&element| widen(element)));
            Ok(())
        })
    }
    let dtype = file.dtype();
    let refusal = || Fault::new(format_args!("the array holds {}, not plain numbers", dtype.descr()));
    let DType::Plain(plain) = &dtype else { return Err(refusal()) };
    let big = plain.endianness() == npyz::Endianness::Big;
    let stream = file.into_inner();
    let bits = |value: f64| value.to_bits() as i64;
    Ok(match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 8) => (of(stream, big, i64::from_le_bytes), Element::Float),
        (TypeChar::Float, 4) => (of(stream, big, move |x| bits(f32::from_le_bytes(x).into())), Element::Float),
        (TypeChar::Float, 2) => (of(stream, big, move |x| bits(half::f16::from_le_bytes(x).into())), Element::Float),
        (TypeChar::Int, 8) => (of(stream, big, i64::from_le_bytes), Element::Integer),
        (TypeChar::Int, 4) => (of(stream, big, |x| i32::from_le_bytes(x).into()), Element::Integer),
        (TypeChar::Int, 2) => (of(stream, big, |x| i16::from_le_bytes(x).into()), Element::Integer),
        (TypeChar::Int, 1) => (of(stream, big, |x| i8::from_le_bytes(x).into()), Element::Integer),
        (TypeChar::Uint, 8) => (of(stream, big, i64::from_le_bytes), Element::Unsigned),
        (TypeChar::Uint, 4) => (of(stream, big, |x| u32::from_le_bytes(x).into()), Element::Integer),
        (TypeChar::Uint, 2) => (of(stream, big, |x| u16::from_le_bytes(x).into()), Element::Integer),
        (TypeChar::Uint | TypeChar::Bool, 1) => (of(stream, big, |[x]| x.into()), Element::Integer),
        (TypeChar::DateTime | TypeChar::TimeDelta, 8) => (of(stream, big, i64::from_le_bytes), Element::Time),
        _ => return Err(refusal()),
    })
}

/// The values of an array stored with its first index fastest, which must be read whole to be given row by row.
fn transposed(mut stored: Values, [sequences, steps, width]: [usize; 3]) -> Result<Values> {
    let (size, mut all, mut block) = (sequences * steps * width, Store::default(), Vec::new());
    for first in (0..size).step_by(BLOCK_VALUES) {
        block.clear();
        stored(BLOCK_VALUES.min(size - first), &mut block)?;
        all.append(&block)?;
    }
    let index = |n: usize| n / (steps * width) + sequences * (n / width % steps + steps * (n % width));
    let (all, mut first) = (Order::new(Store::collect((0..size).map(index))?).arrange(all)?, 0);
    Ok(Box::new(move |count, out| {
        first += count;
        out.extend_from_slice(&all.read(first - count..first));
        Ok(())
    }))
}

pub fn read(path: &Path, mut stream: Stream, options: &ReadOptions, assembler: &mut Assembler) -> Result<()> {
    // From version 2 the header's length has four bytes, and the library allocates whatever they say.
    if matches!(stream.fill_buf()?, [_, _, _, _, _, _, 2..=255, _, _, _, high, higher, ..] if high | higher != 0) {
        return Err(Fault::new("the array's header is longer than the limit of 64 kB"));
    }
    let file = NpyFile::new(stream)?;
    let dimensions: Vec<usize> = file.shape().iter().map(|&size| size as usize).collect();
    let shape @ [sequences, steps, width] = match dimensions[..] {
        _ if dimensions.contains(&0) => return Err(Fault::no_observations()),
        [steps] => [1, steps, 1],
        [sequences, steps] if options.layout == Some(Layout::Wide) => [sequences, steps, 1],
        [steps, width] => [1, steps, width],
        [sequences, steps, width] => [sequences, steps, width],
        _ => return Err(Fault::new(format_args!("the array has {} dimensions, not 1, 2 or 3", dimensions.len()))),
    };
    limits::check("columns", width, limits::MAX_COLUMNS).map_err(Fault::new)?;
    sequences
        .checked_mul(steps)
        .and_then(|rows| rows.checked_mul(width))
        .ok_or(Fault::new("the shape is impossible"))?;
    let is_transposed = file.order() == npyz::Order::Fortran;
    let (mut values, element) = values(file)?;
    if is_transposed {
        values = transposed(values, shape)?;
    }

    let mut head = Head::unnamed(Format::Npy, format!("NumPy array of shape {dimensions:?}"), width);
    head.customary = (0..width).collect();
    head.sequence_per_line = dimensions.len() == 3 || dimensions.len() == 2 && options.layout == Some(Layout::Wide);
    let plan = assembler.begin(Some(path), &mut head, options)?;
    let (rows, block_rows) = (sequences * steps, BLOCK_VALUES.div_ceil(width).max(BLOCK_ROWS));
    let mut buffer = Vec::new();
    for first in (0..rows).step_by(block_rows) {
        let mut block = plan.block();
        buffer.clear();
        values(block_rows.min(rows - first) * width, &mut buffer)?;
        let count = buffer.len() / width;
        let line_of = |row: usize| 1 + if plan.sequence_per_line { (first + row) / steps } else { first + row };
        block.lines.mark(0, line_of(0));
        if plan.sequence_per_line {
            for row in (first.next_multiple_of(steps) - first..count).step_by(steps) {
                block.rows = row;
                block.begin("");
                block.lines.mark(row, line_of(row));
            }
        }
        let column = |column: usize| element.column(buffer.chunks_exact(width).map(|row| row[column]));
        plan.push_columns((0..width).map(column).collect(), count, line_of, &mut block)?;
        assembler.push(block)?;
    }
    Ok(())
}
