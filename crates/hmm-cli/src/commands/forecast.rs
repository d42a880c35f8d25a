//! `hmm forecast`

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::emission::Support;
use hmm_core::{Forecast as Step, Model, Store, Unseen, limits};
use hmm_io::output::ColumnType;
use rayon::prelude::*;
use serde_json::{Map, Value};

use crate::Context;
use crate::args::{DataArgs, ModelArgs};
use crate::destination::{Destination, TABLE_OR_JSON};
use crate::rows::write_entries;

/// The most rows of forecasts: sequences times steps.
const MOST_ROWS: usize = 10_000_000;

/// Predict the states and observations after the end of each sequence
#[derive(Args)]
#[command(after_help = "\
Prints CSV with a row for each sequence and step ahead: the states' probabilities p0, p1, …, and then each
numeric column's mean and quantiles, or each symbol column's likeliest symbols.

Example:
  hmm forecast model.json counts.csv --steps 10 --quantiles 0.1,0.9")]
pub struct Forecast {
    #[command(flatten)]
    model: ModelArgs,
    /// How many steps ahead
    #[arg(long, value_name = "H", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
    /// The quantiles of numeric columns
    #[arg(long, value_name = "LEVELS", value_delimiter = ',', default_value = "0.05,0.5,0.95", value_parser = parse_level)]
    quantiles: Vec<f64>,
    /// How many of the likeliest symbols to give
    #[arg(long, value_name = "K", default_value_t = 3)]
    top: usize,
    /// Write the result here: .csv, .tsv, .parquet or .json; .gz or .zst compresses it
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: DataArgs,
}

fn parse_level(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|level| 0.0 < *level && *level < 1.0)
        .ok_or("expected a level between 0 and 1, such as 0.95")
}

/// A column's type, from its cell in any row.
fn column_type(name: &str, cell: &Value) -> ColumnType {
    match cell {
        _ if name == "sequence" => ColumnType::Id,
        Value::String(_) => ColumnType::Text,
        _ if cell.is_u64() => ColumnType::Number,
        _ => ColumnType::Real,
    }
}

fn cell_text(cell: &Value) -> String {
    match cell {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

impl Forecast {
    pub fn run(self, context: &Context) -> Result<()> {
        const CELLS_AT_ONCE: usize = 1 << 14;
        let inputs = self.data.data.iter().chain([&self.model.model]);
        let destination = Destination::new(self.output.as_deref(), "forecasts", TABLE_OR_JSON, inputs)?;
        let json = destination.wants_json(context)?;
        let file = self.model.load(context)?;
        let model = &self.model.for_new_data(&file, context)?;
        let steps = self.steps as usize;
        let dataset = self.data.read(&self.data.options_for(&file)?, context)?;
        limits::check("rows of forecasts", steps.saturating_mul(dataset.corpus.sequences()), MOST_ROWS)?;
        let mut finals = Store::default();
        self.data.each_shard((model, Unseen::Missing), &dataset, context, |_, packed| {
            Ok(finals.extend(packed.final_states(model)?.into_iter().flatten())?)
        })?;

        let of_sequence = |sequence: usize| {
            let last = finals.read(sequence * model.states()..(sequence + 1) * model.states());
            (1..=steps).zip(model.forecast(&last)).map(move |(ahead, step)| (sequence, ahead, step))
        };
        let mut pending = (0..dataset.corpus.sequences()).flat_map(of_sequence);
        let row = |(sequence, ahead, step): (usize, usize, Step)| {
            let place = [("sequence".into(), dataset.sequence_name(sequence).into()), ("ahead".into(), ahead.into())];
            place.into_iter().chain(self.cells(model, &step)).collect::<Map<String, Value>>()
        };
        let at_once = CELLS_AT_ONCE.div_ceil(model.states() + 4 * dataset.corpus.columns().len());
        let parts = std::iter::repeat_with(|| pending.by_ref().take(at_once).collect::<Vec<_>>())
            .take_while(|part| !part.is_empty());
        let mut rows = parts.flat_map(|part| part.into_par_iter().map(row).collect::<Vec<_>>()).peekable();
        let types: HashMap<_, _> =
            rows.peek().into_iter().flatten().map(|(name, cell)| (name.clone(), column_type(name, cell))).collect();
        let spelling = destination.spelling();
        let type_of = |name: &str| types.get(name).copied().unwrap_or(ColumnType::Unknown);
        destination.write_table(&type_of, |out| {
            if json {
                out.write_all(br#"{"forecasts":["#)?;
                write_entries(rows, out)?;
                return Ok(out.write_all(b"]}\n")?);
            }
            for (index, row) in rows.enumerate() {
                let mut text = Vec::new();
                if index == 0 {
                    spelling.write_row(row.keys(), &mut text);
                }
                spelling.write_row(row.values().map(cell_text), &mut text);
                out.write_all(&text)?;
            }
            Ok(())
        })
    }

    fn cells(&self, model: &Model, step: &Step) -> Vec<(String, Value)> {
        let mut cells: Vec<_> = step
            .states
            .iter()
            .enumerate()
            .map(|(state, &probability)| (format!("p{state}"), probability.into()))
            .collect();
        for (index, factor) in model.factors().iter().enumerate() {
            let support = factor.family().support();
            for (column, name) in factor.schema().columns.iter().enumerate() {
                if support == Support::Symbols {
                    for (rank, (symbol, probability)) in (1..).zip(step.likeliest(index, self.top)) {
                        cells.extend([
                            (format!("{name}_{rank}"), symbol.into()),
                            (format!("{name}_{rank}_p"), probability.into()),
                        ]);
                    }
                    continue;
                }
                cells.push((format!("{name}_mean"), step.mean(index, column).into()));
                for &level in self.quantiles.iter().filter(|_| support != Support::Shares) {
                    let quantile = step.quantile(index, column, level);
                    cells.push((
                        format!("{name}_q{level}"),
                        if support.is_discrete() { (quantile as u64).into() } else { quantile.into() },
                    ));
                }
            }
        }
        cells
    }
}
