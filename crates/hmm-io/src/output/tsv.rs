//! Turns CSV into TSV as it is written.

use std::io::{self, Write};

/// Takes CSV in any pieces, and writes it with tabs. A cell keeps its quotes only if it still needs them.
pub struct CsvToTsv<W> {
    out: W,
    /// The cell so far, as CSV spells it.
    cell: Vec<u8>,
    in_quotes: bool,
    converted: Vec<u8>,
}

impl<W: Write> CsvToTsv<W> {
    /// Every line of the CSV must end in a newline.
    pub fn new(out: W) -> Self {
        Self { out, cell: Vec::new(), in_quotes: false, converted: Vec::new() }
    }

    fn end_cell(&mut self, separator: u8) {
        let cell = match &self.cell[..] {
            [b'"', inner @ .., b'"'] if !needs_quotes(inner) => inner,
            cell => cell,
        };
        self.converted.extend_from_slice(cell);
        self.converted.push(separator);
        self.cell.clear();
    }
}

fn needs_quotes(cell: &[u8]) -> bool {
    cell.iter().any(|byte| b"\"\t\n\r".contains(byte)) || cell.starts_with(b" ") || cell.ends_with(b" ")
}

impl<W: Write> Write for CsvToTsv<W> {
    fn write(&mut self, csv: &[u8]) -> io::Result<usize> {
        self.converted.clear();
        for &byte in csv {
            // A doubled quote leaves the quotes and enters them again.
            self.in_quotes ^= byte == b'"';
            match byte {
                b',' if !self.in_quotes => self.end_cell(b'\t'),
                b'\n' if !self.in_quotes => self.end_cell(b'\n'),
                _ => self.cell.push(byte),
            }
        }
        self.out.write_all(&self.converted)?;
        Ok(csv.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
