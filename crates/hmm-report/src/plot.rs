//! Plots as lists of marks, drawn as inline SVG by `plotters`.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::prelude::*;

use crate::Result;
use crate::text::{grouped, rounded};

/// `plotters` rounds to whole units, so plots are drawn this many times too large and the browser shrinks them.
const ZOOM: u32 = 4;
/// The width of the page's text, in pixels.
pub const PAGE_WIDTH: u32 = 1040;
pub const INK: RGBColor = RGBColor(40, 40, 40);

pub type Point = (f64, f64);

/// A linear axis with its own ticks.
#[derive(Clone, Default)]
pub struct Axis {
    pub title: String,
    pub range: Range<f64>,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    /// With up to `most` round ticks, at least `finest` apart.
    pub fn new(title: &str, range: Range<f64>, most: usize, finest: f64) -> Self {
        let least = (range.end / most as f64 - range.start / most as f64).max(finest);
        let power = 10_f64.powf(least.log10().floor());
        let gap =
            [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&gap| gap >= least).unwrap_or(10.0 * power);
        let values = (0..=most).map(|index| ((range.start / gap).ceil() + index as f64) * gap);
        let tick = |value: f64| match value.abs() {
            1e4..1e9 if gap >= 1.0 => {
                (value, format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(value.abs().round() as usize)))
            }
            _ => (value, rounded(value, (1.5 * gap).log10().floor())),
        };
        Self { title: title.into(), ticks: values.filter(|&value| value <= range.end).map(tick).collect(), range }
    }

    /// Around the finite `values`, with a margin.
    pub fn around(title: &str, values: impl Iterator<Item = f64>, most: usize, finest: f64) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let (low, high) = finite.map(|x| (x, x)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let margin = if high > low { 0.06 * high - 0.06 * low } else { (0.01 * high.abs()).max(0.5) };
        Self::new(title, low - margin..high + margin, most, finest)
    }

    /// A row for each label: label `k` is at `-k`, so that the first is on top.
    pub fn rows(labels: impl Iterator<Item = String>) -> Self {
        let ticks: Vec<_> = labels.enumerate().map(|(index, label)| (-(index as f64), label)).collect();
        Self { title: String::new(), range: 0.4 - ticks.len() as f64..0.6, ticks }
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let share = (value / 2.0 - self.range.start / 2.0) / (self.range.end / 2.0 - self.range.start / 2.0);
        first + (share.clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks.iter().map(|tick| tick.0).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map_or(String::new(), |tick| tick.1.clone())
    }
}

/// Something to draw. Points that are not finite are skipped.
pub enum Mark {
    /// Dots of this radius in pixels.
    Dots(Vec<Point>, f64),
    /// A line of this width in pixels.
    Line(Vec<Point>, f64),
    /// A filled polygon.
    Area(Vec<Point>),
    /// A filled rectangle, from corner to corner.
    Bar(Point, Point),
}

pub struct Plot {
    x: Axis,
    y: Axis,
    marks: Vec<(Mark, RGBAColor)>,
    /// The room for the y axis's labels, in pixels.
    pub gutter: u32,
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        let longest = y.ticks.iter().map(|tick| tick.1.chars().count() as u32).max().unwrap_or(0);
        let gutter = 14 + 7 * longest + if y.title.is_empty() { 0 } else { 20 };
        Self { x, y, marks: Vec::new(), gutter }
    }

    /// Adds a mark on top of the others.
    pub fn add(&mut self, mark: Mark, colour: impl Color) {
        self.marks.push((mark, colour.to_rgba()));
    }

    /// The picture, `width` by `height` pixels, described for screen readers by `about`.
    pub fn draw(self, about: &str, width: u32, height: u32) -> Result<Markup> {
        let mut svg = String::new();
        self.paint(SVGBackend::with_string(&mut svg, (width * ZOOM, height * ZOOM)))?;
        // These attributes only repeat SVG's defaults, and are a third of a dot. Quotes in text have been escaped.
        let svg = [r#" opacity="1""#, r#" stroke="none""#, r#" stroke-width="1""#]
            .iter()
            .fold(svg, |svg, default| svg.replace(default, ""));
        Ok(html! { div.plot role="img" aria-label=(about) style={ "width:" (width) "px" } { (PreEscaped(svg)) } })
    }

    fn paint(self, backend: SVGBackend) -> Result<()> {
        let (area, font) = (backend.into_drawing_area(), ("sans-serif", 15 * ZOOM).into_font().color(&INK));
        let (x_title, y_title) = (self.x.title.clone(), self.y.title.clone());
        let below = if self.x.ticks.is_empty() { 0 } else { 22 } + if x_title.is_empty() { 0 } else { 18 };
        let mut chart = ChartBuilder::on(&area)
            .margin(5 * ZOOM)
            .margin_right(24 * ZOOM)
            .x_label_area_size(below * ZOOM)
            .y_label_area_size(self.gutter * ZOOM)
            .build_cartesian_2d(self.x, self.y)?;
        chart
            .configure_mesh()
            .bold_line_style(INK.mix(0.08).stroke_width(ZOOM))
            .axis_style(INK.mix(0.5).stroke_width(ZOOM))
            .set_all_tick_mark_size(3 * ZOOM)
            .label_style(font)
            .x_desc(x_title)
            .y_desc(y_title)
            .draw()?;
        let finite =
            |points: Vec<Point>| points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect::<Vec<_>>();
        let units = |pixels: f64| (pixels * f64::from(ZOOM)) as u32;
        for (mark, colour) in self.marks {
            match mark {
                Mark::Dots(points, radius) => chart
                    .draw_series(finite(points).into_iter().map(|at| Circle::new(at, units(radius), colour.filled()))),
                Mark::Line(points, width) => {
                    chart.draw_series([PathElement::new(finite(points), colour.stroke_width(units(width)))])
                }
                Mark::Area(points) => chart.draw_series([Polygon::new(finite(points), colour.filled())]),
                Mark::Bar(from, to) => chart.draw_series([Rectangle::new([from, to], colour.filled())]),
            }?;
        }
        Ok(area.present()?)
    }
}
