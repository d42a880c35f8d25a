//! QQ and autocorrelation plots of the pseudo-residuals, each with a verdict.
//!
//! A departure counts as a misfit only if it is both beyond chance and large: with enough data every model is
//! significantly wrong. `docs/report.md` lists the thresholds.

use std::f64::consts::TAU;

use hmm_core::emission::Support;
use hmm_core::{Autocorrelation, Diagnostics, normal_quantile};
use maud::{Markup, html};
use plotters::style::Color;

use crate::plot::{Axis, INK, Mark, PAGE_WIDTH, Plot};
use crate::text::{counted, left_out, name};
use crate::{Report, Result, SAMPLE, spread};

/// The most columns checked, lags plotted, and dots in a QQ plot.
const COLUMNS: usize = 12;
const LAGS: usize = 20;
const DOTS: usize = 120;
/// A large corpus is sampled in stretches of this many rows, which keep neighbours together.
const STRETCH: usize = 500;
/// With fewer residuals there is no verdict, and with fewer than `MODEST` it comes with a warning.
const FEWEST: usize = 20;
const MODEST: usize = 300;
/// The least correlation that is a misfit.
const LARGE_CORRELATION: f64 = 0.1;

const NO_MISFIT: &str = "No misfit found";
const SLIGHT: &str = "Slight misfit";
const MISFIT: &str = "Misfit";
const NO_VERDICT: &str = "No verdict";

pub fn section(report: &Report) -> Result<Markup> {
    let (corpus, columns) = (report.packed.corpus(), report.packed.observed(report.model));
    let stretches = spread(corpus.observations().div_ceil(STRETCH), SAMPLE / STRETCH);
    let rows: Vec<_> =
        stretches.flat_map(|index| index * STRETCH..corpus.observations().min((index + 1) * STRETCH)).collect();
    let residuals = report.packed.residuals(report.filtering, COLUMNS, &rows, report.seed)?;
    let checked = || columns.iter().take(COLUMNS).map(|column| column.support());
    let summarise = |residuals: &Vec<f64>| Diagnostics::new(corpus, &rows, residuals, LAGS);
    Ok(html! {
        p {
            "A pseudo-residual says how high or low an observation is among those that the model expected, given the steps before it. If the model is right they are independent and standard normal: the dots follow the diagonal, and about 19 in 20 bars stay in the grey band. The checks are lenient on data that the model was fitted to."
            @if rows.len() < corpus.observations() { " They use " (counted(rows.len(), "observation")) " in evenly spread stretches." }
            @if report.filtering.start() != report.model.start() { " Predictions start from a blend with the states' long-run shares, since so few sequences cannot teach a start distribution." }
            (left_out("first", COLUMNS, columns.len(), "column"))
        }
        @if checked().any(|support| matches!(support, Support::Symbols | Support::Binary)) {
            p.note { "Symbols and 0/1 values get a random residual within their share of probability, with symbols in the alphabet's order. That hides much: take even a slight misfit seriously, and finding none as weak evidence." }
        }
        @for (column, diagnostics) in columns.iter().zip(residuals.iter().map(summarise)) {
            h3 { (name(column.column.name())) small { (counted(diagnostics.sorted.len(), "residual")) } }
            @if diagnostics.sorted.is_empty() {
                p.note { "Residuals need observed values and a distribution function for the single column, and here one of them is lacking." }
            } @else {
                div.panels {
                    (panel(quantiles(&diagnostics), "QQ plot of the residuals", shape(&diagnostics))?)
                    (panel(correlogram(&diagnostics), "Autocorrelation of the residuals", dependence(&diagnostics))?)
                }
            }
        }
    })
}

fn panel(plot: Plot, about: &str, (verdict, reason): (&str, String)) -> Result<Markup> {
    Ok(html! {
        figure style={ "width:" (PAGE_WIDTH / 2) "px" } {
            (plot.draw(about, PAGE_WIDTH / 2, 230)?)
            p.verdict.misfit[verdict == MISFIT] { b { (verdict) ":" } " " (reason) "." }
        }
    })
}

fn quantiles(diagnostics: &Diagnostics) -> Plot {
    let (sorted, count) = (&diagnostics.sorted, diagnostics.sorted.len() as f64);
    // Ranks are spaced evenly in log-odds, which keeps the tails.
    let rank = |dot: usize| (count / (1.0 + (2.0 * count).powf(1.0 - 2.0 * dot as f64 / DOTS as f64))) as usize;
    let mut ranks: Vec<_> =
        if sorted.len() <= DOTS { (0..sorted.len()).collect() } else { (0..=DOTS).map(rank).collect() };
    ranks.dedup();
    let share = |rank: usize| (rank as f64 + 0.5) / count;
    let dots: Vec<_> = ranks.iter().map(|&rank| (normal_quantile(share(rank)), sorted[rank])).collect();
    // A sample quantile's standard error is √(p (1 − p) / n) / φ(z).
    let limit = |rank: usize, side: f64| {
        let (p, z) = (share(rank), normal_quantile(share(rank)));
        (z, z + side * 1.96 * (p * (1.0 - p) / count * TAU).sqrt() * (z * z / 2.0).exp())
    };
    let band: Vec<_> =
        ranks.iter().map(|&rank| limit(rank, 1.0)).chain(ranks.iter().rev().map(|&rank| limit(rank, -1.0))).collect();
    let x = Axis::around("standard normal quantile", dots.iter().map(|dot| dot.0), 10, 0.0);
    let mut plot = Plot::new(x, Axis::around("residual", dots.iter().chain(&band).map(|dot| dot.1), 7, 0.0));
    plot.add(Mark::Area(band), INK.mix(0.12));
    plot.add(Mark::Line([dots[0].0, dots[dots.len() - 1].0].map(|z| (z, z)).into(), 1.0), INK.mix(0.6));
    plot.add(Mark::Dots(dots, 2.0), INK);
    plot
}

fn correlogram(diagnostics: &Diagnostics) -> Plot {
    let lags = &diagnostics.autocorrelations;
    let chance = |lag: &Autocorrelation| 1.96 / (lag.pairs as f64).sqrt();
    let top = 1.1 * lags.iter().map(|lag| chance(lag).max(lag.correlation.abs())).fold(LARGE_CORRELATION, f64::max);
    let x = Axis::new("lag in steps", 0.5..lags.last().map_or(1, |lag| lag.lag) as f64 + 0.5, 10, 1.0);
    let mut plot = Plot::new(x, Axis::new("autocorrelation", -top..top, 6, 0.0));
    for lag in lags {
        let at = lag.lag as f64;
        plot.add(Mark::Bar((at - 0.5, -chance(lag)), (at + 0.5, chance(lag))), INK.mix(0.12));
        plot.add(Mark::Bar((at - 0.2, 0.0), (at + 0.2, lag.correlation)), INK);
    }
    plot
}

fn caution(count: usize) -> &'static str {
    if count < MODEST { ", though so few residuals would show only a gross misfit" } else { "" }
}

/// What the QQ plot says.
fn shape(diagnostics: &Diagnostics) -> (&'static str, String) {
    let Diagnostics { mean, deviation, skewness, excess_kurtosis: kurtosis, distance, .. } = *diagnostics;
    let count = diagnostics.sorted.len();
    if count < FEWEST {
        return (NO_VERDICT, "there are too few residuals to judge their distribution".into());
    }
    let pick = |value: f64, above, below| if value > 0.0 { above } else { below };
    // Each departure; √n times the most that chance explains; the least that matters; and its meaning.
    let departures = [
        (
            mean,
            3.0,
            0.1,
            format!(
                "the values run {} than the model predicts (mean residual {mean:.2}, not 0)",
                pick(mean, "higher", "lower")
            ),
        ),
        (
            deviation - 1.0,
            2.2,
            0.1,
            format!(
                "the values vary {} than the model predicts (residual standard deviation {deviation:.2}, not 1)",
                pick(deviation - 1.0, "more", "less")
            ),
        ),
        (
            skewness,
            7.5,
            0.3,
            format!(
                "the values reach further to the {} side than the model predicts (skewness {skewness:.2}, not 0)",
                pick(skewness, "high", "low")
            ),
        ),
        (
            kurtosis,
            18.0,
            0.6,
            format!(
                "extreme values are {} than the model predicts (excess kurtosis {kurtosis:.2}, not 0)",
                pick(kurtosis, "commoner", "rarer")
            ),
        ),
        (
            distance,
            1.8,
            0.05,
            format!(
                "the residuals' distribution is up to {:.1} percentage points away from the normal",
                100.0 * distance
            ),
        ),
    ];
    let beyond_chance =
        departures.into_iter().filter(|(size, chance, ..)| size.abs() * (count as f64).sqrt() > *chance);
    let relative: Vec<_> = beyond_chance.map(|(size, _, matters, meaning)| (size.abs() / matters, meaning)).collect();
    // Among large departures the simplest comes first, since it distorts the higher moments too.
    match (relative.iter().find(|entry| entry.0 >= 1.0), relative.iter().max_by(|a, b| a.0.total_cmp(&b.0))) {
        (Some((_, meaning)), _) => (MISFIT, meaning.clone()),
        (None, Some((_, meaning))) => (SLIGHT, format!("{meaning}, which is beyond chance but small")),
        (None, None) => (NO_MISFIT, format!("the residuals are as close to normal as chance allows{}", caution(count))),
    }
}

/// What the autocorrelation plot says.
fn dependence(diagnostics: &Diagnostics) -> (&'static str, String) {
    let evidence = |lag: &&Autocorrelation| lag.correlation.abs() * (lag.pairs as f64).sqrt();
    let clearest = diagnostics.autocorrelations.iter().max_by(|a, b| evidence(a).total_cmp(&evidence(b)));
    let count = diagnostics.sorted.len();
    let Some((&Autocorrelation { lag, correlation, pairs }, chance)) =
        clearest.zip(diagnostics.independence()).filter(|_| count >= FEWEST)
    else {
        return (NO_VERDICT, "there are too few neighbouring residuals to judge their dependence".into());
    };
    let found = format!("residuals {} apart have a correlation of {correlation:.3}", counted(lag, "step"));
    // One clear lag is enough, since the joint test would dilute it among the others.
    if chance >= 0.01 && correlation.abs() * (pairs as f64).sqrt() < 3.5 {
        (NO_MISFIT, format!("taken together, the correlations are within what chance gives{}", caution(count)))
    } else if correlation.abs() < LARGE_CORRELATION {
        (SLIGHT, format!("{found}, which is beyond chance but small"))
    } else {
        (MISFIT, format!("{found}, so the past holds information that these states miss"))
    }
}
