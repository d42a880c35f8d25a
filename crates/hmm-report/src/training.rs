//! How the model came about: the training curve, and the comparison with other candidates.

use hmm_em::{Candidate, Criterion, Selection, Stop};
use maud::{Markup, html};

use crate::plot::{Axis, INK, Mark, PAGE_WIDTH, Plot};
use crate::states::{PALETTE, key};
use crate::text::{clip, counted, figure, left_out};
use crate::{Result, spread};

/// The most points on the training curve, and candidates in the table.
const POINTS: usize = 400;
const CANDIDATES: usize = 40;

pub fn curve(trace: &[f64]) -> Result<Markup> {
    let [.., before, last] = *trace else {
        return Ok(
            html! { p { "There is no training curve: the model records no updates, as when it is written by hand." } },
        );
    };
    let updates = trace.len() - 1;
    let points: Vec<_> =
        spread(updates, POINTS).chain([updates]).map(|update| (update as f64, trace[update])).collect();
    let x = Axis::around("update", points.iter().map(|point| point.0), 10, 1.0);
    let mut plot = Plot::new(x, Axis::around("log-likelihood", points.iter().map(|point| point.1), 6, 0.0));
    plot.add(Mark::Line(points.clone(), 1.5), INK);
    plot.add(Mark::Dots(points, 2.0), INK);
    Ok(html! {
        p {
            "On the training data, with its labels if it had any, the log-likelihood went from " (format!("{:.3} to {last:.3}", trace[0])) " in "
            (counted(updates, "update")) ". The last changed it by " (figure(last - before))
            ". A flat end means a local maximum, which need not be the best one."
        }
        (plot.draw("The log-likelihood after each update", PAGE_WIDTH * 2 / 3, 230)?)
    })
}

pub fn selection(selection: &Selection) -> Result<Markup> {
    let sound = || {
        selection
            .candidates
            .iter()
            .filter_map(|candidate| Some((candidate, candidate.sound()?.value(selection.criterion))))
    };
    let mut families: Vec<&str> = Vec::new();
    for (candidate, _) in sound() {
        if !families.contains(&candidate.family.as_str()) {
            families.push(&candidate.family);
        }
    }
    let plotted =
        || sound().filter(|entry| families.iter().take(PALETTE.len()).any(|family| *family == entry.0.family));
    let x = Axis::around("states", plotted().map(|entry| entry.0.states as f64), 12, 1.0);
    let mut plot = Plot::new(x, Axis::around(&selection.criterion.to_string(), plotted().map(|entry| entry.1), 7, 0.0));
    plot.add(Mark::Dots(sound().take(1).map(|(best, value)| (best.states as f64, value)).collect(), 6.5), INK);
    for (family, colour) in families.iter().zip(PALETTE).rev() {
        let own = sound().filter(|entry| entry.0.family == *family);
        let mut points: Vec<_> = own.map(|(candidate, value)| (candidate.states as f64, value)).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        plot.add(Mark::Line(points.clone(), 1.5), colour);
        plot.add(Mark::Dots(points, 4.0), colour);
    }
    let (header, rows) = comparison(selection);
    let failed = selection.candidates.len() - rows.len();
    Ok(html! {
        p {
            "Candidates are ranked by " (selection.criterion) ", and lower is better. The rest of this page describes the winner, which is ringed."
            (left_out("best", CANDIDATES, rows.len(), "candidate"))
            @if families.len() > PALETTE.len() { " The plot has the best " (PALETTE.len()) " of " (families.len()) " families." }
            @if failed > 0 { " " (counted(failed, "candidate")) " could not be fitted." }
        }
        p.legend { @for (family, colour) in families.iter().zip(PALETTE) { (key(colour, &clip(family, 80))) } }
        (plot.draw("The criterion by number of states", PAGE_WIDTH * 2 / 3, 260)?)
        table {
            tr { @for cell in &header { th { (cell) } } }
            @for (rank, row) in rows.iter().take(CANDIDATES).enumerate() {
                tr.best[rank == 0] { th { (clip(&row[0], 80)) } @for cell in &row[1..] { td { (cell) } } }
            }
        }
        @for note in selection.notes.iter().take(CANDIDATES) { p.note { "Note: " (clip(note, 400)) } }
    })
}

/// The header and rows of the table of fitted candidates.
pub fn comparison(selection: &Selection) -> (Vec<String>, Vec<Vec<String>>) {
    let cross_validated = matches!(selection.criterion, Criterion::CrossValidation(_));
    let mut header: Vec<_> =
        ["family", "states", "log-likelihood", "parameters", "AIC", "BIC", "ICL"].map(String::from).into();
    header.extend(cross_validated.then(|| "held-out".into()));
    header.extend([format!("Δ {}", selection.criterion), String::new()]);
    let row = |candidate: &Candidate| {
        let fitted = candidate.outcome.as_ref().ok()?;
        let fit = &fitted.fit;
        let mut cells = vec![
            candidate.family.clone(),
            candidate.states.to_string(),
            format!("{:.3}", fit.log_likelihood),
            fit.parameters.to_string(),
        ];
        cells.extend(
            [Criterion::Aic, Criterion::Bic, Criterion::Icl]
                .map(|criterion| fitted.value(criterion))
                .into_iter()
                .chain(fitted.held_out)
                .map(|value| format!("{value:.2}")),
        );
        cells.push(selection.distance(candidate).map_or("-".into(), |distance| format!("{distance:.2}")));
        cells.push(match fit.stop {
            _ if fit.is_degenerate() => "degenerate".into(),
            Stop::Converged => String::new(),
            _ => "not converged".into(),
        });
        Some(cells)
    };
    (header, selection.candidates.iter().filter_map(row).collect())
}
