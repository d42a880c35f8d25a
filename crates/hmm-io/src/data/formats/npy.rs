//! NumPy arrays: steps, steps × columns, or sequences × steps × columns.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::path::Path;

use hmm_core::{Store, limits};
use npyz::{Deserialize, NpyFile, TypeRead};

use crate::data::assemble::Assembler;
use crate::data::error::{Fault, Result};
use crate::data::head::Head;
use crate::data::input::Stream;
use crate::data::plan::Row;
use crate::data::rearrange::Order;
use crate::data::records::number_text;
use crate::data::{Format, Layout, ReadOptions};

const BLOCK_VALUES: usize = 1 << 16;

/// Appends so many values of the array to a list.
type Values = Box<dyn FnMut(usize, &mut Vec<f64>) -> io::Result<()>>;

struct Numbers<'a>(&'a [f64]);

impl Row for Numbers<'_> {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn text(&self, column: usize) -> Cow<'_, str> {
        number_text(self.0[column])
    }

    fn number(&self, column: usize) -> Option<f64> {
        Some(self.0[column])
    }
}

fn values(file: NpyFile<Stream>) -> Result<Values> {
    /// The reader, if the array holds `T`s.
    fn of<T: Deserialize + 'static>(
        file: NpyFile<Stream>,
        widen: impl Fn(T) -> f64 + 'static,
    ) -> Result<Values, Box<NpyFile<Stream>>> {
        let Ok(decoder) = T::reader(&file.dtype()) else { return Err(file.into()) };
        let (mut stream, mut bytes) = (file.into_inner(), Vec::new());
        Ok(Box::new(move |count, out| {
            bytes.resize(count * size_of::<T>(), 0);
            stream.read_exact(&mut bytes)?;
            let mut decoded = bytes.chunks_exact(size_of::<T>()).map(|bytes| decoder.read_one(bytes));
            decoded.try_for_each(|value| value.map(|x| out.push(widen(x))))
        }))
    }
    of(file, |x: f64| x)
        .or_else(|file| of::<f32>(*file, f64::from))
        .or_else(|file| of(*file, |x: i64| x as f64))
        .or_else(|file| of::<i32>(*file, f64::from))
        .or_else(|file| of::<i16>(*file, f64::from))
        .or_else(|file| of::<i8>(*file, f64::from))
        .or_else(|file| of(*file, |x: u64| x as f64))
        .or_else(|file| of::<u32>(*file, f64::from))
        .or_else(|file| of::<u16>(*file, f64::from))
        .or_else(|file| of::<u8>(*file, f64::from))
        .or_else(|file| of::<bool>(*file, f64::from))
        .map_err(|file| Fault::new(format_args!("the array holds {}, not plain numbers", file.dtype().descr())))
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
    let mut values =
        if file.order() == npyz::Order::Fortran { transposed(values(file)?, shape)? } else { values(file)? };

    let mut head = Head::unnamed(Format::Npy, format!("NumPy array of shape {dimensions:?}"), width);
    head.customary = (0..width).collect();
    head.sequence_per_line = dimensions.len() == 3 || dimensions.len() == 2 && options.layout == Some(Layout::Wide);
    let plan = assembler.begin_file(path, head, options)?;
    let (rows, block_rows) = (sequences * steps, BLOCK_VALUES.div_ceil(width));
    let mut buffer = Vec::new();
    for first in (0..rows).step_by(block_rows) {
        let mut block = plan.block();
        buffer.clear();
        values(block_rows.min(rows - first) * width, &mut buffer)?;
        for (cells, row) in buffer.chunks_exact(width).zip(first..) {
            if plan.sequence_per_line && row % steps == 0 {
                block.begin("");
            }
            plan.push(&Numbers(cells), 1 + if plan.sequence_per_line { row / steps } else { row }, &mut block)?;
        }
        assembler.push(block)?;
    }
    Ok(())
}
