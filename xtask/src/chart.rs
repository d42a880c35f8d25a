//! The document's chart: the speed-up on each workload.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::table::{Table, number};

/// The blue of Okabe and Ito's palette. Each bar is labelled, so nothing rests on colour.
const BAR: RGBColor = RGBColor(0, 114, 178);

/// An SVG with a bar for each row's ratio.
pub fn draw(table: &Table) -> Result<String> {
    let measured = table.rows.iter().filter(|row| row.error.is_none());
    let mut bars: Vec<_> = measured.filter_map(|row| Some((row.name.as_str(), row.ratio?))).collect();
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let longest = bars.first().map_or(1.0, |bar| bar.1);

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (720, 110 + 32 * bars.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption("One Baum-Welch update, against the fastest peer", ("sans-serif", 22))
        .margin(12)
        .x_label_area_size(48)
        .y_label_area_size(80)
        .build_cartesian_2d(0.0..1.12 * longest, -0.6..bars.len() as f64 - 0.4)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .y_labels(0)
        .max_light_lines(0)
        .label_style(("sans-serif", 17))
        .x_label_formatter(&|ratio| format!("{ratio}×"))
        .x_desc("times faster")
        .draw()?;
    let text = |side| TextStyle::from(("sans-serif", 17)).pos(Pos::new(side, VPos::Center));
    for (index, (name, ratio)) in bars.into_iter().enumerate() {
        let y = index as f64;
        chart.draw_series([Rectangle::new([(0.0, y - 0.35), (ratio, y + 0.35)], BAR.filled())])?;
        let [(left, middle), (right, _)] = [0.0, ratio].map(|x| chart.backend_coord(&(x, y)));
        area.draw_text(name, &text(HPos::Right), (left - 8, middle))?;
        area.draw_text(&format!("{}×", number(ratio)), &text(HPos::Left), (right + 6, middle))?;
    }
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
