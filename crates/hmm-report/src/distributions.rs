//! Each state's fitted distribution, over the data weighted by that state's posterior.

use std::f64::consts::PI;

use hmm_core::Observed;
use hmm_core::emission::{Support, wrapped};
use maud::{Markup, html};
use plotters::style::Color;

use crate::plot::{Axis, INK, Mark, PAGE_WIDTH, Plot};
use crate::states::largest;
use crate::text::{clip, grouped, left_out, name, probability, span};
use crate::{Decoded, Result, SAMPLE, spread};

/// The most plots in the section, and the most columns with histograms.
const PLOTS: usize = 72;
const GROUPS: usize = 12;
/// The most bars for symbols, marks or shares.
const BARS: usize = 10;
/// The share of a state's weight that a histogram may leave off at each end, so that an outlier does not flatten it.
const TAIL: f64 = 0.002;
/// A state with less weight than this has nothing to plot.
const LEAST_WEIGHT: f64 = 1e-6;

pub fn section(decoded: &Decoded) -> Result<Markup> {
    let observations = decoded.corpus().observations();
    let panels = Panels { decoded, rows: spread(observations, SAMPLE).collect() };
    // A factor's marks or shares go side by side in one plot.
    let together = |_: &Observed, next: &Observed| next.index > 0 && is_proportion(next);
    let most = (PLOTS / decoded.states.shown.len()).min(GROUPS);
    let groups: Vec<_> = decoded.columns.chunk_by(together).take(most).collect();
    Ok(html! {
        p {
            "Coloured bars are the data, each observation counted by its posterior for the state. The black line or dots are what the state's fitted distribution expects."
            @if groups.iter().any(|group| group[0].support() != Support::Symbols && !is_proportion(&group[0])) {
                " A histogram may leave off " (100.0 * TAIL) "% of the data at each end."
            }
            @if observations > SAMPLE { " The bars come from " (grouped(SAMPLE)) " evenly spread observations." }
            (decoded.states.left_out())
            (left_out("first", groups.iter().map(|group| group.len()).sum(), decoded.columns.len(), "column"))
        }
        @for group in groups {
            @let first = &group[0];
            @let outcomes = group.len().max(first.factor.schema().symbols.len());
            h3 {
                (span(first.column.name(), group[group.len() - 1].column.name()))
                small { (first.factor.family().spec()) @if outcomes > BARS { ", each state's top " (BARS) " of " (grouped(outcomes)) } }
            }
            @if first.support() == Support::Symbols { (panels.symbols(first)?) }
            @else if is_proportion(first) { (panels.proportions(group)?) }
            @else { (panels.histograms(first)?) }
        }
    })
}

fn is_proportion(column: &Observed) -> bool {
    matches!(column.support(), Support::Binary | Support::Shares)
}

struct Panels<'a> {
    decoded: &'a Decoded<'a>,
    /// The sampled rows.
    rows: Vec<usize>,
}

/// A plot, if there is anything to plot, and a remark on it.
type Panel = Option<(Plot, String)>;

impl Panels<'_> {
    fn weight(&self, row: usize, state: usize) -> f64 {
        self.decoded.posteriors.at(row)[state]
    }

    /// The sampled rows that have a value, with it.
    fn present(&self, column: &Observed) -> impl Iterator<Item = (usize, f64)> {
        self.rows.iter().map(|&row| (row, column.value(row))).filter(|entry| !entry.1.is_nan())
    }

    /// A plot for each state, in rows.
    fn per_state(&self, height: u32, panel: impl Fn(usize) -> Panel) -> Result<Markup> {
        let states = &self.decoded.states;
        let width = PAGE_WIDTH / states.shown.len().clamp(2, 4) as u32;
        Ok(html! {
            div.panels {
                @for &state in &states.shown {
                    figure style={ "width:" (width) "px" } {
                        figcaption { (states.key(state)) }
                        @if let Some((plot, remark)) = panel(state) {
                            (plot.draw("The fitted distribution over the weighted data", width, height)?)
                            p.note { (remark) }
                        } @else {
                            p.note { "No observed value falls in this state." }
                        }
                    }
                }
            }
        })
    }

    /// Bars for all outcomes if they are few, or else for those that the data or the model put highest.
    fn bars(
        &self,
        state: usize,
        title: &str,
        labels: &[String],
        observed: &[f64],
        fitted_in: impl Fn(usize) -> Vec<f64>,
    ) -> Plot {
        let fitted = &fitted_in(state);
        let higher: Vec<_> =
            observed.iter().zip(fitted).map(|(observed, fitted)| observed.max(*fitted).max(0.0)).collect();
        let is_whole = labels.len() <= BARS;
        let shown = if is_whole { (0..labels.len()).collect() } else { largest(&higher, BARS) };
        // States that show the same outcomes share an axis.
        let peers = self.decoded.states.shown.iter().filter(|_| is_whole).flat_map(|&peer| fitted_in(peer));
        let top = peers.chain(higher).fold(1e-6, f64::max);
        let names = shown.iter().map(|&index| clip(&name(&labels[index]), 11));
        let mut plot = Plot::new(Axis::new(title, 0.0..1.08 * top, 4, 0.0), Axis::rows(names));
        for (line, &index) in shown.iter().enumerate() {
            let y = -(line as f64);
            plot.add(
                Mark::Bar((0.0, y - 0.38), (observed[index], y + 0.38)),
                self.decoded.states.colour(state).mix(0.7),
            );
            plot.add(Mark::Dots(vec![(fitted[index], y)], 3.0), INK);
        }
        plot
    }

    fn symbols(&self, column: &Observed) -> Result<Markup> {
        let alphabet = &column.factor.schema().symbols;
        self.per_state(60 + 15 * alphabet.len().min(BARS) as u32, |state| {
            let mut observed = vec![0.0; alphabet.len()];
            self.present(column).for_each(|(row, symbol)| observed[symbol as usize] += self.weight(row, state));
            let total = Some(observed.iter().sum::<f64>()).filter(|&total| total > LEAST_WEIGHT)?;
            observed.iter_mut().for_each(|weight| *weight /= total);
            let unknown = || vec![f64::NAN; alphabet.len()];
            let fitted =
                |state| column.symbol_probabilities().map_or_else(unknown, |known| known.of_state(state).to_vec());
            Some((self.bars(state, "probability", alphabet, &observed, fitted), String::new()))
        })
    }

    /// How often each binary column is 1, or each column's share of the total in complete rows.
    fn proportions(&self, columns: &[Observed]) -> Result<Markup> {
        let is_shares = columns[0].support() == Support::Shares;
        let labels: Vec<_> = columns.iter().map(|column| column.column.name().to_owned()).collect();
        let total = |&row: &usize| if is_shares { columns.iter().map(|column| column.value(row)).sum() } else { 1.0 };
        let totals: Vec<f64> = self.rows.iter().map(total).collect();
        self.per_state(60 + 15 * columns.len().min(BARS) as u32, |state| {
            let weights: Vec<_> = self.rows.iter().map(|&row| self.weight(row, state)).collect();
            let proportion = |column: &Observed| {
                let terms = self
                    .rows
                    .iter()
                    .zip(&weights)
                    .zip(&totals)
                    .map(|((&row, weight), total)| (weight * column.value(row), weight * total));
                let (part, whole) =
                    terms.filter(|term| !(term.0 + term.1).is_nan()).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
                (whole > LEAST_WEIGHT).then_some(part / whole)
            };
            let observed: Vec<_> = columns.iter().map(proportion).collect();
            observed.iter().flatten().next()?;
            let observed: Vec<_> = observed.into_iter().map(Option::unwrap_or_default).collect();
            let fitted =
                |state| columns.iter().map(|column| column.factor.emission().mean(state, column.index)).collect();
            let title = if is_shares { "share of the total" } else { "probability of 1" };
            Some((self.bars(state, title, &labels, &observed, fitted), String::new()))
        })
    }

    /// The values between which all but the tails of a state's weight lie. `sorted` rises by value.
    fn bulk(&self, sorted: &[(usize, f64)], state: usize) -> Option<(f64, f64)> {
        let total: f64 = sorted.iter().map(|entry| self.weight(entry.0, state)).sum();
        let quantile = |share: f64| {
            let mut sum = 0.0;
            let reaches = |entry: &&(usize, f64)| {
                sum += self.weight(entry.0, state);
                sum >= share * total
            };
            Some(sorted.iter().find(reaches).filter(|_| total > LEAST_WEIGHT)?.1)
        };
        quantile(TAIL).zip(quantile(1.0 - TAIL))
    }

    fn histograms(&self, column: &Observed) -> Result<Markup> {
        let is_angle = column.support() == Support::Angles;
        let unwind = |x: f64| if is_angle && x.abs() > PI { wrapped(x) } else { x };
        let mut sorted: Vec<_> = self.present(column).map(|(row, x)| (row, unwind(x))).collect();
        sorted.sort_by(|a, b| a.1.total_cmp(&b.1));
        let bulks = self.decoded.states.shown.iter().filter_map(|&state| self.bulk(&sorted, state));
        let common =
            if is_angle { (-PI, PI) } else { bulks.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default() };
        self.per_state(175, |state| {
            // States share an axis, to be compared, unless that would squeeze one into a few bars.
            let own = self.bulk(&sorted, state)?;
            let is_narrow = own.0 < own.1 && 4.0 * (own.1 - own.0) < common.1 - common.0;
            let (plot, remark) = self.histogram(column, &sorted, state, if is_narrow { own } else { common });
            Some((plot, if is_narrow { format!("On a narrower axis of its own. {remark}") } else { remark }))
        })
    }

    fn histogram(
        &self,
        column: &Observed,
        values: &[(usize, f64)],
        state: usize,
        (low, high): (f64, f64),
    ) -> (Plot, String) {
        let (is_discrete, has_zeros) = (column.support().is_discrete(), column.support() == Support::NonNegative);
        let total: f64 = values.iter().map(|entry| self.weight(entry.0, state)).sum();
        let wanted = (2.0 * total.sqrt()).clamp(12.0, 40.0).round();
        let (first, width, bins) = if is_discrete {
            let width = ((high - low + 1.0) / wanted).ceil();
            (low - 0.5, width, ((high - low + 1.0) / width).ceil())
        } else if high > low {
            (low, high / wanted - low / wanted, wanted)
        } else {
            let width = if low == 0.0 { 1.0 } else { 0.01 * low.abs() };
            (low - width / 2.0, width, 1.0)
        };
        let (mut shares, mut zeros) = (vec![0.0; bins as usize], 0.0);
        for &(row, x) in values {
            *match x {
                0.0 if has_zeros => &mut zeros,
                _ if x < low || x > high => continue,
                _ => &mut shares[((x - first) / width).min(bins - 1.0) as usize],
            } += self.weight(row, state) / total;
        }
        // The fitted mass of a window as wide as a bar, so that line and bars compare exactly even at a sharp peak.
        let cumulative = |x: f64| column.factor.emission().cumulative(state, column.index, x);
        let edge = |bin: f64| (first + bin * width).min(if is_discrete || high == low { f64::MAX } else { high });
        let window = |bin: f64| (edge(bin + 0.5), cumulative(edge(bin + 1.0)) - cumulative(edge(bin)));
        let per_bin = if is_discrete { 1 } else { 4 };
        let fitted: Vec<_> =
            (0..=(shares.len() - 1) * per_bin).map(|index| window(index as f64 / per_bin as f64)).collect();

        let top = shares.iter().copied().chain(fitted.iter().map(|point| point.1)).fold(1e-6, f64::max);
        let x = Axis::new("", first..edge(bins), 6, f64::from(is_discrete));
        let mut plot = Plot::new(x, Axis::new("share", 0.0..1.08 * top, 4, 0.0));
        for (bin, &share) in shares.iter().enumerate().filter(|bin| *bin.1 > top / 500.0) {
            let bar = Mark::Bar((edge(bin as f64 + 0.04), 0.0), (edge(bin as f64 + 0.96), share));
            plot.add(bar, self.decoded.states.colour(state).mix(0.7));
        }
        plot.add(if is_discrete || bins == 1.0 { Mark::Dots(fitted, 2.5) } else { Mark::Line(fitted, 1.5) }, INK);
        let mut remarks = Vec::new();
        if is_discrete && width > 1.0 {
            remarks.push(format!("Each bar covers {} values.", grouped(width as usize)));
        }
        if has_zeros && zeros + cumulative(0.0) >= 5e-5 {
            remarks.push(format!(
                "Exactly 0: {} observed, {} fitted.",
                probability(zeros),
                probability(cumulative(0.0))
            ));
        }

        (plot, remarks.join(" "))
    }
}
