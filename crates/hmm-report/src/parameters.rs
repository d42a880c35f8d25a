//! Tables of the chain and of every family's parameters.

use hmm_core::emission::Factor;
use hmm_core::{Domain, Model, Parameter};
use maud::{Markup, html};

use crate::states::{PALETTE, States, css};
use crate::text::{counted, figure, left_out, name, probability, span};

/// The most factors, and the most rows and columns in the table of one parameter.
const FACTORS: usize = 6;
const ROWS: usize = 48;
const COLUMNS: usize = 12;

pub fn section(model: &Model, states: &States) -> Markup {
    let stationary = model.stationary();
    html! {
        h3 { "States" }
        p.note { "Dwell time is the expected length of a visit, in steps. Stationary shares are those of the long run." (states.left_out()) }
        table {
            tr { th {} th { "share of the data" } th { "start" } @if stationary.is_some() { th { "stationary" } } th { "dwell time" } }
            @for &state in &states.shown {
                tr {
                    th { (states.key(state)) }
                    td { (probability(states.shares[state])) }
                    td { (probability(model.start()[state])) }
                    @if let Some(shares) = &stationary { td { (probability(shares[state])) } }
                    td { (figure(model.dwell_time(state))) }
                }
            }
        }
        h3 { "Transitions" small { "from the row's state to the column's" } }
        table.crowded[states.shown.len() > COLUMNS] {
            tr { th {} @for &to in &states.shown { th { (states.names[to]) } } }
            @for &from in &states.shown {
                tr {
                    th { (states.key(from)) }
                    @for &to in &states.shown {
                        @let value = model.chain()[1].of_state(from)[to];
                        td style={ "background:" (css(PALETTE[4], 0.8 * value.sqrt())) } title=(probability(value)) {
                            @if states.shown.len() > COLUMNS { (format!("{value:.2}")) } @else { (probability(value)) }
                        }
                    }
                }
            }
        }
        @for factor in model.factors().iter().take(FACTORS) {
            @let columns = &factor.schema().columns;
            h3 { "Emissions of " (span(&columns[0], &columns[columns.len() - 1])) small { (factor.family().spec()) } }
            div.panels { @for parameter in factor.parameters() { div.parameter { (table(factor, parameter, states)) } } }
        }
        p.note {
            (left_out("first", FACTORS, model.factors().len(), "emission"))
            " " code { "hmm show" } " prints the parameters, and the model file holds every digit."
        }
    }
}

/// The last axis runs across. The states and any axes between, such as a mixture's components, run down.
fn table(factor: &Factor, parameter: &Parameter, states: &States) -> Markup {
    let (shape, schema) = (&parameter.shape, factor.schema());
    let width = if shape.axes.len() > 1 { shape.row_length() } else { 1 };
    let (inner, is_matrix) = (shape.per_state() / width, shape.domain == Domain::Covariance);
    // A distribution in a family that also has a component axis gives the components' weights.
    let is_weights =
        shape.domain == Domain::Distribution && factor.parameters().iter().any(|other| other.shape.axes.len() > 2);
    let labels = if schema.symbols.is_empty() { &schema.columns[..] } else { &schema.symbols[..] };
    let across = |index: usize| {
        if labels.len() == width && !is_weights { name(&labels[index]) } else { format!("component {index}") }
    };
    let down = |line: usize| match is_matrix {
        true if inner == width => across(line),
        true => format!("component {}, {}", line / width, across(line % width)),
        false => format!("component {line}"),
    };
    let spell = if matches!(shape.domain, Domain::Probability | Domain::Distribution) { probability } else { figure };
    let rows = states.shown.iter().flat_map(|&state| (0..inner).map(move |line| (state, line)));
    html! {
        @if schema.symbols.len() > COLUMNS {
            p.note { "The alphabet has " (counted(width, "symbol")) ", too many for a table. Each state's likeliest are plotted above." }
        } @else {
            table {
                tr { th { (shape.name.replace('_', " ")) } @if inner > 1 { th {} } @for index in 0..width.min(COLUMNS) { th { (across(index)) } } }
                @for (state, line) in rows.take(ROWS) {
                    tr {
                        th { @if line == 0 { (states.key(state)) } }
                        @if inner > 1 { th { (down(line)) } }
                        @for &value in &parameter.of_state(state)[line * width..][..width.min(COLUMNS)] { td { (spell(value)) } }
                    }
                }
            }
            p.note { (left_out("first", COLUMNS, width, "column")) (left_out("first", ROWS, states.shown.len() * inner, "row")) }
        }
    }
}
