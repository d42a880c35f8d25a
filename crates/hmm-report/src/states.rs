//! Which states the page shows, and their names and colours.

use hmm_core::{Model, Posteriors};
use maud::{Markup, html};
use plotters::style::RGBColor;

use crate::text;

/// Okabe and Ito's colours, which readers with any common kind of colour blindness can tell apart. Black is
/// kept for fitted curves, so Paul Tol's wine takes its place.
pub const PALETTE: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(240, 228, 66),
    RGBColor(136, 34, 85),
];
/// The colour of the states that the palette does not reach.
pub const GREY: RGBColor = RGBColor(180, 180, 180);
/// The most states in a table or a row of plots.
const MOST_SHOWN: usize = 24;

pub struct States {
    pub names: Vec<String>,
    /// The mean posterior of each state.
    pub shares: Vec<f64>,
    /// The most used states, in the model's order.
    pub shown: Vec<usize>,
    /// The states with a colour of their own, in the model's order.
    pub coloured: Vec<usize>,
}

/// The indices of the `most` largest values, largest first.
pub fn largest(values: &[f64], most: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order.truncate(most);
    order
}

/// Each state's mean posterior over `rows`.
pub fn mean_posteriors(posteriors: &Posteriors, rows: std::ops::Range<usize>) -> Vec<f64> {
    let mut sums = vec![0.0; posteriors.states];
    rows.clone().for_each(|row| sums.iter_mut().zip(posteriors.at(row)).for_each(|(sum, share)| *sum += share));
    sums.iter().map(|sum| sum / rows.len() as f64).collect()
}

/// A colour for a style sheet.
pub fn css(RGBColor(red, green, blue): RGBColor, opacity: f64) -> String {
    format!("rgba({red},{green},{blue},{opacity:.2})")
}

/// A legend's entry.
pub fn key(colour: RGBColor, label: &str) -> Markup {
    html! { span.key { i style={ "background:" (css(colour, 1.0)) } {} (label) } }
}

impl States {
    pub fn new(model: &Model, posteriors: &Posteriors) -> Self {
        let shares = mean_posteriors(posteriors, 0..posteriors.probabilities.len() / posteriors.states);
        let most_used = |most: usize| {
            let mut states = largest(&shares, most);
            states.sort_unstable();
            states
        };
        let names = (0..model.states()).map(|state| text::name(&model.name(state))).collect();
        Self { names, shown: most_used(MOST_SHOWN), coloured: most_used(PALETTE.len()), shares }
    }

    pub fn colour(&self, state: usize) -> RGBColor {
        self.coloured.binary_search(&state).map_or(GREY, |index| PALETTE[index])
    }

    /// The state's colour and name.
    pub fn key(&self, state: usize) -> Markup {
        let name = &self.names[state];
        key(self.colour(state), &if name.parse::<usize>().is_ok() { format!("state {name}") } else { name.clone() })
    }

    pub fn legend(&self) -> Markup {
        let others = self.names.len() - self.coloured.len();
        html! {
            p.legend {
                @for &state in &self.coloured { (self.key(state)) }
                @if others > 0 { (key(GREY, &text::counted(others, "less used state"))) }
            }
        }
    }

    pub fn left_out(&self) -> Markup {
        text::left_out("most used", self.shown.len(), self.names.len(), "state")
    }
}
