//! Fills a block one row at a time.

use std::borrow::Cow;

use super::Plan;
use crate::data::block::{Block, Cells};
use crate::data::cell::{Flaw, composed, is_missing, missing_hint};
use crate::data::error::{Fault, Result, Retry};
use crate::data::schema::Role;
use crate::data::time::Moment;
use crate::data::{Kind, records};

/// The cells of one row of a file. Those past its end are empty.
pub trait Row {
    fn width(&self) -> usize;

    fn text(&self, column: usize) -> Cow<'_, str>;

    /// The cell's value, if the file stores it as a number.
    fn number(&self, _column: usize) -> Option<f64> {
        None
    }

    /// The cell's time, if the file stores it as one or as a number.
    fn moment(&self, _column: usize) -> Option<Moment> {
        None
    }
}

impl<T: AsRef<str>> Row for [T] {
    fn width(&self) -> usize {
        self.len()
    }

    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.get(column).map_or("", AsRef::as_ref).into()
    }
}

impl Plan {
    /// Adds a row of the file: one observation, or in a wide table one sequence.
    #[inline]
    pub fn push(&self, row: &(impl Row + ?Sized), line: usize, block: &mut Block) -> Result<()> {
        match &self.steps {
            None => self.push_observation(row, line, block),
            Some(steps) => self.push_sequence(row, steps, line, block),
        }
        .map_err(|fault| fault.on_line(line))
    }

    #[inline]
    fn push_observation(&self, row: &(impl Row + ?Sized), line: usize, block: &mut Block) -> Result<()> {
        if let Some(column) = self.sequence {
            self.push_id(row, column, block)?;
        }
        for (field, (cells, &(_, column))) in block.columns.iter_mut().zip(&self.fields).enumerate() {
            self.push_cell(row, column, field, cells)?;
        }
        if let Some(clock) = &self.clock {
            block.times.push(self.moment(row, clock, &mut block.last_day)?);
        }
        if !self.kept.is_empty() {
            self.push_record(row, block);
        }
        block.lines.mark(block.rows, line);
        block.rows += 1;
        Ok(())
    }

    fn push_sequence(&self, row: &(impl Row + ?Sized), steps: &[usize], line: usize, block: &mut Block) -> Result<()> {
        // Without a header, a row may be longer than any that the head showed.
        let is_open = !self.named && steps.last() == Some(&(self.names.len() - 1));
        let columns = steps.iter().copied().chain(self.names.len()..if is_open { row.width() } else { 0 });
        let is_empty = |&column: &usize| match (row.number(column), row.text(column)) {
            (Some(number), _) => number.is_nan(),
            (None, text) => text.is_empty() || is_missing(&text) && !self.fields[0].0.is_literal,
        };
        let length = columns.clone().count() - columns.clone().rev().take_while(is_empty).count();
        block.begin(&self.sequence.map_or("".into(), |column| row.text(column)));
        block.lines.mark(block.rows, line);
        for step in columns.take(length) {
            for (field, (cells, &(_, column))) in block.columns.iter_mut().zip(&self.fields).enumerate() {
                self.push_cell(row, if field == 0 { step } else { column }, field, cells)?;
            }
        }
        block.rows += length;
        Ok(())
    }

    #[inline]
    pub(super) fn push_id(&self, row: &(impl Row + ?Sized), column: usize, block: &mut Block) -> Result<()> {
        let id = row.text(column);
        if id.is_empty() {
            return Err(Fault::new("the row has no sequence id").in_column(&self.names[column]));
        }
        if block.names.last() != Some(&id) {
            block.resume(&composed(&id));
        }
        Ok(())
    }

    #[inline]
    pub(super) fn push_record(&self, row: &(impl Row + ?Sized), block: &mut Block) {
        let cells = self.kept.iter().map(|column| column.map_or("".into(), |column| row.text(column)));
        block.records.push_with(|out| block.formulas += records::write_row(cells, self.verbatim, out));
    }

    /// Adds one cell to the cells of a field. A symbol is taken as it is spelled, and respelled once with its like.
    #[inline(always)]
    pub fn push_cell(&self, row: &(impl Row + ?Sized), column: usize, field: usize, cells: &mut Cells) -> Result<()> {
        match cells {
            Cells::Numbers(values, placeholders) => match self.number(row, column) {
                Ok(value) if self.missing.has_number(value) && self.is_observed(field) => values.push(f64::NAN),
                Ok(value) => values.push(value),
                Err(flaw) => {
                    *placeholders += usize::from(self.excuse(flaw, &row.text(column), column, field)?);
                    values.push(f64::NAN);
                }
            },
            Cells::Symbols(dictionary, codes) => codes.push(match row.text(column).as_ref() {
                "" => 0,
                text => dictionary.code(text),
            }),
        }
        Ok(())
    }

    fn is_observed(&self, field: usize) -> bool {
        self.fields[field].0.role == Role::Observed
    }

    #[inline(always)]
    fn number(&self, row: &(impl Row + ?Sized), column: usize) -> Result<f64, Flaw> {
        match row.number(column) {
            Some(value) if value.is_infinite() => Err(Flaw::Infinite),
            Some(value) => Ok(value),
            None => self.decimal.parse(&row.text(column)),
        }
    }

    /// Refuses a cell that is no number, unless it is missing. True if that is by custom, not by the user's word.
    #[cold]
    fn excuse(&self, flaw: Flaw, text: &str, column: usize, field: usize) -> Result<bool> {
        if self.missing.has(text) {
            return Ok(false);
        }
        if flaw == Flaw::Placeholder {
            return Ok(true);
        }
        let mut fault = flaw.fault(text, self.voice);
        if let Some(name) = self.names.get(column).filter(|_| self.named || self.names.len() > 1) {
            fault = fault.in_column(name);
        }
        Err(match flaw {
            Flaw::Text if self.fields[field].0.kind == Kind::Auto => fault.with_retry(Retry::AsSymbols(field)),
            Flaw::Text => fault.adding(&missing_hint(self.voice)),
            _ => fault,
        })
    }
}
