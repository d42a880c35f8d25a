//! Fills a block one typed column at a time.

use std::borrow::Cow;

use foldhash::HashMap;

use super::{Plan, Row};
use crate::data::block::{Block, Cells};
use crate::data::error::{Fault, Result, Retry};
use crate::data::schema::{Field, Role};
use crate::data::time::Moment;
use crate::data::{Kind, StringKind, Typed};

/// One row of some typed columns.
struct TypedRow<'a>(&'a [Typed], usize);

impl Row for TypedRow<'_> {
    fn width(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn text(&self, column: usize) -> Cow<'_, str> {
        self.0[column].text(self.1)
    }

    #[inline]
    fn number(&self, column: usize) -> Option<f64> {
        self.0[column].number(self.1)
    }

    #[inline]
    fn moment(&self, column: usize) -> Option<Moment> {
        self.0[column].moment(self.1)
    }
}

impl Plan {
    /// Fills a block that has no cells yet with typed columns, as [`push`](Self::push) would with each of their rows.
    /// Only the columns in use need have the `rows`. The caller marks the lines, unless the table is wide.
    pub fn push_columns(
        &self,
        mut columns: Vec<Typed>,
        rows: usize,
        line_of: impl Fn(usize) -> usize,
        block: &mut Block,
    ) -> Result<()> {
        if self.is_wide() {
            return (0..rows).try_for_each(|row| self.push(&TypedRow(&columns, row), line_of(row), block));
        }
        let on_line = |(row, fault): (usize, Fault)| fault.on_line(line_of(row));
        if let Some(column) = self.sequence {
            let mut previous = None;
            for row in 0..rows {
                let key = columns[column].key(row);
                if key.is_none() || key != previous {
                    block.rows = row;
                    self.push_id(&TypedRow(&columns, row), column, block).map_err(|fault| on_line((row, fault)))?;
                }
                previous = key;
            }
        }
        block.rows = rows;
        if let Some(moments) = self.take_moments(&mut columns) {
            block.times = moments;
        } else if let Some(clock) = &self.clock {
            block.times.reserve(rows);
            for row in 0..rows {
                block.times.push(
                    self.moment(&TypedRow(&columns, row), clock, &mut block.last_day)
                        .map_err(|fault| on_line((row, fault)))?,
                );
            }
        }
        if !self.kept.is_empty() {
            (0..rows).for_each(|row| self.push_record(&TypedRow(&columns, row), block));
        }
        // The fields come last, since a column may give up its values to one.
        for (field, cells) in block.columns.iter_mut().enumerate() {
            self.push_column(&mut columns, field, cells).map_err(on_line)?;
        }
        Ok(())
    }

    /// The times, if one column has them as integers, or has them ready and nothing else needs it.
    fn take_moments(&self, columns: &mut [Typed]) -> Option<Vec<Moment>> {
        let clock = self.clock.as_ref()?;
        let [column] = clock.columns[..] else { return None };
        if let Typed::Integers(numbers) = &columns[column] {
            return (!clock.patterns.is_stated()).then(|| numbers.iter().copied().map(Moment::of_integer).collect());
        }
        let Typed::Times { moments, .. } = &mut columns[column] else { return None };
        let is_spare = self.kept.is_empty() && self.fields.iter().all(|&(_, other)| other != column);
        (is_spare && moments.iter().all(|moment| moment.is_known())).then(|| std::mem::take(moments))
    }

    /// A fault comes with its row.
    fn push_column(&self, columns: &mut [Typed], field: usize, cells: &mut Cells) -> Result<(), (usize, Fault)> {
        let (Field { role, kind, .. }, column) = self.fields[field];
        let is_plain = role == Role::Observed && self.missing.is_empty();
        let is_finite = |values: &[f64]| !values.iter().fold(false, |any, value| any | value.is_infinite());
        match (&mut columns[column], &mut *cells) {
            (Typed::Floats(values), Cells::Numbers(numbers, _)) if is_plain && is_finite(values) => {
                *numbers = if self.shares_columns { values.clone() } else { std::mem::take(values) };
            }
            (Typed::Integers(values), Cells::Numbers(numbers, _)) if is_plain => {
                numbers.extend(values.iter().map(|&value| value as f64));
            }
            (Typed::Strings { kind: StringKind::Strings | StringKind::Categories, .. }, _) if kind == Kind::Auto => {
                let fault = Fault::new("the column holds strings here, but not in an earlier file");
                return Err((0, fault.in_column(&self.names[column]).with_retry(Retry::AsSymbols(field))));
            }
            (typed, Cells::Symbols(dictionary, codes)) => {
                let mut known = HashMap::default();
                for row in 0..typed.rows() {
                    let mut look_up =
                        || Some(typed.text(row)).filter(|text| !text.is_empty()).map(|text| dictionary.code(&text));
                    let code = match typed.key(row) {
                        Some(key) => *known.entry(key).or_insert_with(look_up),
                        None => look_up(),
                    };
                    codes.push(code.unwrap_or(0));
                }
            }
            _ => {
                for row in 0..columns[column].rows() {
                    self.push_cell(&TypedRow(columns, row), column, field, cells).map_err(|fault| (row, fault))?;
                }
            }
        }
        Ok(())
    }
}
