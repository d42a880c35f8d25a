//! The data coloured by state: an overview of many sequences, tracks along a few, and symbols as running text.

use std::ops::Range;

use hmm_core::emission::Support;
use hmm_core::{Corpus, Observed, Symbols, Values};
use maud::{Markup, html};
use plotters::style::{Color, RGBColor};

use crate::plot::{Axis, INK, Mark, PAGE_WIDTH, Plot};
use crate::states::{GREY, css, largest, mean_posteriors};
use crate::text::{clip, counted, grouped, left_out, name};
use crate::{Decoded, Result, spread};

/// The most sequences in the overview, as tracks, and as running text.
const OVERVIEW: usize = 30;
const TRACKED: usize = 4;
const QUOTED: usize = 12;
/// The most columns with a track or a running text.
const COLUMNS: usize = 4;
/// The most bins along a track, and along a row of the overview.
const BINS: usize = 500;
const OVERVIEW_BINS: usize = 120;
/// The most dots in a track, and in all tracks of whole sequences.
const TRACK_DOTS: usize = 2500;
const ALL_DOTS: usize = 6000;
/// The steps in a close-up, and in a quotation of words.
const CLOSE_UP: usize = 300;
const WORDS: usize = 60;
/// Room for the labels left of a track, the same for all so that they line up.
const GUTTER: u32 = 84;

pub fn section(decoded: &Decoded) -> Result<Markup> {
    let corpus = decoded.corpus();
    let (symbolic, numeric): (Vec<_>, Vec<_>) =
        decoded.columns.iter().partition(|column| column.support() == Support::Symbols);
    let shown = numeric.len().min(COLUMNS) + symbolic.len().min(COLUMNS);
    let (symbolic, numeric) = (&symbolic[..symbolic.len().min(COLUMNS)], &numeric[..numeric.len().min(COLUMNS)]);
    // Short texts say all there is to say as running text.
    let is_prose =
        numeric.is_empty() && corpus.sequences() > TRACKED && corpus.observations() < CLOSE_UP * corpus.sequences();
    let most = if is_prose {
        QUOTED / symbolic.len()
    } else if shown > 2 {
        TRACKED / 2
    } else {
        TRACKED
    };
    let chosen: Vec<_> = spread(corpus.sequences(), most).collect();
    let dots = TRACK_DOTS.min(ALL_DOTS / (chosen.len() * numeric.len()).max(1));
    Ok(html! {
        p {
            "Colours show the likeliest (Viterbi) path of states. A posterior is the probability of a state at one step, given the whole sequence."
            @if chosen.len() < corpus.sequences() {
                " Shown in detail: " (chosen.len()) " of " (counted(corpus.sequences(), "sequence")) ", spread over the data."
            }
            (left_out("first", shown, decoded.columns.len(), "column"))
            @if !symbolic.is_empty() { " The paler a symbol's background, the less certain its state; point at it for the posterior." }
        }
        (decoded.states.legend())
        @for &sequence in &chosen {
            @let rows = corpus.rows(sequence);
            h3 { "Sequence " (decoded.sequence_name(sequence)) small { (counted(rows.len(), "step")) } }
            @if !is_prose { (decoded.tracks(rows.clone(), numeric, dots)?) }
            @if !numeric.is_empty() && rows.len() > dots.max(2 * CLOSE_UP) && sequence == chosen[0] {
                @let close = decoded.around_change(rows.clone(), CLOSE_UP);
                h3 { "Close-up" small { (decoded.steps(&close)) } }
                (decoded.tracks(close, numeric, CLOSE_UP)?)
            }
            @for column in symbolic {
                @if let Values::Symbols(symbols) = column.column.values() {
                    @if shown > 1 { p.note { (name(column.column.name())) } }
                    (decoded.quotation(rows.clone(), symbols))
                }
            }
        }
        @if chosen.len() < corpus.sequences() { (decoded.overview()?) }
    })
}

/// `rows` cut into at most `most` nearly equal parts.
fn bins(rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    let parts = rows.len().min(most);
    (0..parts).map(move |part| rows.start + part * rows.len() / parts..rows.start + (part + 1) * rows.len() / parts)
}

impl Decoded<'_> {
    pub fn corpus(&self) -> &Corpus {
        self.report.packed.corpus()
    }

    fn sequence_name(&self, sequence: usize) -> String {
        self.report.sequence_name.map_or_else(|| sequence.to_string(), |name_of| name(&name_of(sequence)))
    }

    fn steps(&self, rows: &Range<usize>) -> String {
        let first = self.corpus().place(rows.start).step;
        format!("steps {} to {}", grouped(first), grouped(first + rows.len() - 1))
    }

    /// At most `length` of `rows`, around the first change of state after the middle, or else the last before it.
    fn around_change(&self, rows: Range<usize>, length: usize) -> Range<usize> {
        let (middle, path) = (rows.start.midpoint(rows.end), &self.paths.states);
        let mut outward = (middle.max(rows.start + 1)..rows.end).chain((rows.start + 1..middle).rev());
        let change = outward.find(|&row| path[row] != path[row - 1]).unwrap_or(rows.start);
        let length = length.min(rows.len());
        let first = change.saturating_sub(length / 2).clamp(rows.start, rows.end - length);
        first..first + length
    }

    /// Draws the path through `rows` as a ribbon at height `y`. Each bin takes its commonest state.
    fn ribbon(&self, plot: &mut Plot, rows: Range<usize>, most: usize, y: f64) {
        let origin = (rows.start - self.corpus().place(rows.start).step) as f64 + 0.5;
        let commonest = |bin: Range<usize>| {
            let mut counts = vec![0.0; self.posteriors.states];
            self.paths.states[bin.clone()].iter().for_each(|&state| counts[usize::from(state)] += 1.0);
            (bin, self.states.colour(largest(&counts, 1)[0]))
        };
        let cells: Vec<_> = bins(rows, most).map(commonest).collect();
        for run in cells.chunk_by(|a, b| a.1 == b.1) {
            let (from, to) = (run[0].0.start as f64 - origin, run[run.len() - 1].0.end as f64 - origin);
            plot.add(Mark::Bar((from, y - 0.4), (to, y + 0.4)), run[0].1);
        }
    }

    fn overview(&self) -> Result<Markup> {
        let corpus = self.corpus();
        let chosen: Vec<_> = spread(corpus.sequences(), OVERVIEW).collect();
        let longest = chosen.iter().map(|&sequence| corpus.rows(sequence).len()).max().unwrap_or(1);
        let names = chosen.iter().map(|&sequence| clip(&self.sequence_name(sequence), 16));
        let mut plot = Plot::new(Axis::new("step", -0.5..longest as f64 - 0.5, 10, 1.0), Axis::rows(names));
        for (line, &sequence) in chosen.iter().enumerate() {
            self.ribbon(&mut plot, corpus.rows(sequence), OVERVIEW_BINS, -(line as f64));
        }
        Ok(html! {
            h3 { "Paths through " (chosen.len()) " of " (counted(corpus.sequences(), "sequence")) }
            (self.states.legend())
            (plot.draw("The path of states through each sequence", PAGE_WIDTH, 50 + 14 * chosen.len() as u32)?)
            @if longest > OVERVIEW_BINS { p.note { "A long path is cut into " (OVERVIEW_BINS) " parts, each in the colour of its commonest state." } }
        })
    }

    /// The columns, the path and the posteriors over `rows` of one sequence, one above the other.
    fn tracks(&self, rows: Range<usize>, columns: &[&Observed], dots: usize) -> Result<Markup> {
        let origin = rows.start - self.corpus().place(rows.start).step;
        let step = |row: usize| (row - origin) as f64;
        let mut axis = Axis::new("step", step(rows.start) - 0.5..step(rows.end) - 0.5, 8, 1.0);
        if let Some(labels) = self.report.step_labels {
            axis.title = name(labels.title);
            axis.ticks
                .iter_mut()
                .for_each(|(step, label)| *label = clip(&(labels.of_row)(origin + *step as usize), 19));
        }
        let bare = Axis { range: axis.range.clone(), ..Axis::default() };
        let draw = |mut plot: Plot, about: &str, height: u32| {
            plot.gutter = GUTTER;
            plot.draw(about, PAGE_WIDTH, height)
        };
        let sampled: Vec<_> = spread(rows.len(), dots).map(|offset| rows.start + offset).collect();
        let of_column = |column: &Observed| {
            let points: Vec<_> = sampled.iter().map(|&row| (step(row), column.value(row))).collect();
            let (title, finest) = (clip(column.column.name(), 16), f64::from(column.support().is_discrete()));
            let mut plot = Plot::new(bare.clone(), Axis::around(&title, points.iter().map(|point| point.1), 5, finest));
            let is_sparse = rows.len() <= dots.min(2 * CLOSE_UP);
            for unbroken in points.split(|point| point.1.is_nan()).filter(|run| is_sparse && run.len() > 1) {
                plot.add(Mark::Line(unbroken.to_vec(), 1.0), INK.mix(0.25));
            }
            for (&row, point) in sampled.iter().zip(points) {
                let colour = self.states.colour(self.paths.states[row].into());
                plot.add(Mark::Dots(vec![point], if is_sparse { 2.75 } else { 1.75 }), colour);
            }
            draw(plot, &format!("{title}, coloured by state"), if columns.len() == 1 { 180 } else { 115 })
        };
        let mut path = Plot::new(bare.clone(), Axis::rows(std::iter::once("path".into())));
        self.ribbon(&mut path, rows.clone(), BINS, 0.0);

        let mut stack = Plot::new(axis, Axis::new("posterior", 0.0..1.0, 2, 0.0));
        let means: Vec<_> =
            bins(rows.clone(), BINS).map(|bin| (mean_posteriors(&self.posteriors, bin.clone()), bin)).collect();
        // Layers are painted from the top down, each over the last, so that no seam shows between them.
        let mut layer = |colour: RGBColor, height: &dyn Fn(&[f64]) -> f64| {
            let top =
                means.iter().flat_map(|(mean, bin)| [bin.start, bin.end].map(|row| (step(row) - 0.5, height(mean))));
            stack
                .add(Mark::Area(top.chain([rows.end, rows.start].map(|row| (step(row) - 0.5, 0.0))).collect()), colour);
        };
        if self.states.coloured.len() < self.posteriors.states {
            layer(GREY, &|_| 1.0);
        }
        for (index, &state) in self.states.coloured.iter().enumerate().rev() {
            layer(self.states.colour(state), &|mean| {
                self.states.coloured[..=index].iter().map(|&below| mean[below]).sum()
            });
        }
        Ok(html! {
            @for column in columns { (of_column(column)?) }
            (draw(path, "The likeliest path of states", 30)?)
            (draw(stack, "The posterior of each state, stacked", 125)?)
            @if rows.len() > BINS {
                p.note {
                    @if !columns.is_empty() && rows.len() > dots { "The dots are " (grouped(dots)) " evenly spread steps. " }
                    "The path shows the commonest state, and the posterior the mean, in each of " (BINS) " equal parts."
                }
            }
        })
    }

    /// A stretch of symbols as running text. Words have their state's name below them.
    fn quotation(&self, sequence: Range<usize>, symbols: &Symbols) -> Markup {
        let is_letters = symbols.alphabet().iter().all(|symbol| symbol.chars().count() == 1);
        let rows = self.around_change(sequence.clone(), if is_letters { CLOSE_UP } else { WORDS });
        html! {
            p.quotation.letters[is_letters] {
                @for row in rows.clone() {
                    @let state = usize::from(self.paths.states[row]);
                    @let (colour, posterior) = (self.states.colour(state), self.posteriors.at(row)[state]);
                    span style={ "border-color:" (css(colour, 1.0)) ";background:" (css(colour, 0.35 * posterior)) }
                        title={ "state " (self.states.names[state]) (format!(", posterior {posterior:.3}")) } {
                        (symbols.get(row).map_or("·".into(), name))
                        @if !is_letters { small { (self.states.names[state]) } }
                    }
                }
            }
            @if rows != sequence { p.note { "Quoted: " (self.steps(&rows)) "." } }
        }
    }
}
