//! `hmm show`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hmm_core::emission::Factor;
use hmm_core::{Domain, Model, Parameter};

use crate::Context;
use crate::args::ModelArgs;
use crate::console::{print, printable};
use crate::destination::{Destination, MODEL};
use crate::tables::{figure, probability, table};

/// Symbols or transitions listed for each state, when there are too many for a table.
pub const TOP: usize = 10;
/// The most columns of numbers in a table.
const WIDEST: usize = 12;

/// Describe a model, or convert it between formats
#[derive(Args)]
#[command(after_help = "\
Examples:
  hmm show model.json
  hmm show model.bin -o model.json")]
pub struct Show {
    #[command(flatten)]
    model: ModelArgs,
    /// How many of a large alphabet's likeliest symbols to list for each state
    #[arg(long, value_name = "K", default_value_t = TOP)]
    top: usize,
    /// Save the model here instead: JSON, or binary for .bin; .gz or .zst compresses it
    #[arg(long, short, value_name = "OTHER")]
    output: Option<PathBuf>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<()> {
        let destination = Destination::new(self.output.as_deref(), "a model", MODEL, [&self.model.model])?;
        let file = self.model.load(context)?;
        if self.output.is_some() || context.json {
            return destination.save(&file);
        }
        print(|out| {
            writeln!(out, "{} state(s), {}\n", file.model.states(), printable(&file.model.spec()))?;
            Ok(describe(&file.model, self.top, out)?)
        })
    }
}

pub fn describe(model: &Model, top: usize, out: &mut dyn Write) -> io::Result<()> {
    let names: Vec<_> = (0..model.states()).map(|state| model.name(state)).collect();
    let stationary = model.stationary();
    let of_state = |state: usize| {
        let long_run = stationary.as_ref().map_or("-".into(), |shares| probability(shares[state]));
        vec![names[state].clone(), probability(model.start()[state]), long_run, figure(model.dwell_time(state))]
    };
    let states = table(["state", "start", "stationary", "expected dwell"], (0..names.len()).map(of_state), 1);
    writeln!(out, "States (dwell time in steps)\n{states}")?;
    if stationary.is_none() {
        writeln!(out, " Not every state can reach every other, so no stationary distribution is given.")?;
    }
    writeln!(
        out,
        "\nTransitions (from the row's state to the column's)\n{}",
        distributions(&model.chain()[1], &names, &names, top)
    )?;
    for factor in model.factors() {
        let columns = printable(&factor.schema().columns.join(", "));
        let body = match &factor.schema().symbols[..] {
            [] => numeric(factor, &names),
            symbols => distributions(&factor.parameters()[0], &names, symbols, top),
        };
        writeln!(out, "\nEmissions of {columns} ({})\n{body}", factor.family().spec())?;
    }
    Ok(())
}

/// A distribution for each state: whole if it is short, or else its likeliest outcomes.
fn distributions(parameter: &Parameter, states: &[String], outcomes: &[String], top: usize) -> String {
    let rows = |cells: &dyn Fn(&[f64]) -> Vec<String>| {
        let row = |(state, name): (usize, &String)| [vec![name.clone()], cells(parameter.of_state(state))].concat();
        states.iter().enumerate().map(row).collect::<Vec<_>>()
    };
    let label = |outcome: &String| {
        if outcome.trim() == outcome && !outcome.is_empty() { outcome.clone() } else { format!("{outcome:?}") }
    };
    if outcomes.len() <= WIDEST {
        let header = std::iter::once("state".into()).chain(outcomes.iter().map(label));
        return table(header, rows(&|row| row.iter().copied().map(probability).collect()), 1);
    }
    let likeliest = |row: &[f64]| {
        let mut order: Vec<_> = (0..row.len()).filter(|&index| row[index] > 0.0).collect();
        order.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
        vec![
            order
                .iter()
                .take(top)
                .map(|&index| format!("{} {}", label(&outcomes[index]), probability(row[index])))
                .collect::<Vec<_>>()
                .join("   "),
        ]
    };
    table(["state".into(), format!("likeliest of {}", outcomes.len())], rows(&likeliest), 2)
}

/// A row for each state, component and column, with every parameter that has an entry there.
fn numeric(factor: &Factor, states: &[String]) -> String {
    let columns = &factor.schema().columns;
    let is_matrix = |parameter: &Parameter| parameter.shape.domain == Domain::Covariance;
    // An axis between state and column runs over a mixture's components, and its distribution gives their weights.
    let first = &factor.parameters()[0];
    let is_mixture = first.shape.axes.len() == 3 && !is_matrix(first);
    let components = if is_mixture { first.shape.axes[1] } else { 1 };
    let is_weights = |parameter: &Parameter| is_mixture && parameter.shape.domain == Domain::Distribution;
    let mut lines: Vec<Vec<(String, String)>> = Vec::new();
    for (state, component, column) in (0..states.len() * components * columns.len())
        .map(|k| (k / columns.len() / components, k / columns.len() % components, k % columns.len()))
    {
        let mut cells = vec![("state".into(), states[state].clone()), ("column".into(), columns[column].clone())];
        cells.extend((components > 1).then(|| ("component".into(), component.to_string())));
        for parameter in factor.parameters() {
            let (name, values) = (parameter.shape.name, parameter.of_state(state));
            if is_weights(parameter) {
                cells.push((name.into(), probability(values[component])));
            } else if is_matrix(parameter) {
                let entry = |i: usize, j: usize| values[(component * columns.len() + i) * columns.len() + j];
                let correlation =
                    |other: usize| entry(column, other) / entry(column, column).sqrt() / entry(other, other).sqrt();
                cells.push(("sd".into(), figure(entry(column, column).sqrt())));
                let shown = columns.iter().enumerate().filter(|_| (2..=WIDEST).contains(&columns.len()));
                cells.extend(shown.map(|(other, name)| (format!("r({name})"), format!("{:.3}", correlation(other)))));
            } else {
                let value = values[component * columns.len() + column];
                cells.push((name.into(), figure(value)));
                cells.extend((name == "variances").then(|| ("sd".into(), figure(value.sqrt()))));
            }
        }
        let has_means = factor
            .parameters()
            .iter()
            .any(|parameter| ["means", "rates", "probabilities"].contains(&parameter.shape.name));
        cells.extend((!has_means).then(|| ("mean".into(), figure(factor.emission().mean(state, column)))));
        lines.push(cells);
    }
    let header: Vec<_> = lines[0].iter().map(|cell| cell.0.clone()).collect();
    table(header, lines.into_iter().map(|cells| cells.into_iter().map(|cell| cell.1).collect()), 2)
}
