//! Tables for people to read.

use comfy_table::{CellAlignment, Table};

use crate::console::printable;

/// Aligned columns under a header. The first `labels` columns are text, and the rest are numbers.
pub fn table(
    header: impl IntoIterator<Item = impl AsRef<str>>,
    rows: impl IntoIterator<Item = Vec<String>>,
    labels: usize,
) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table.add_row(header.into_iter().map(|cell| printable(cell.as_ref())));
    table.add_rows(rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    table.column_iter_mut().skip(labels).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table.trim_fmt()
}

/// Five significant digits, and every digit before the point up to a trillion.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !size.is_finite() => value.to_string(),
        size if !(1e-3..1e12).contains(&size) => format!("{value:.3e}"),
        size => format!("{value:.*}", (4.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// Four decimals, with exact zeros and tiny values told apart.
pub fn probability(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        ..5e-5 => format!("{value:.0e}"),
        _ if value > 0.99995 && value < 1.0 - 1e-9 => format!("{value:.9}").trim_end_matches('0').into(),
        _ => format!("{value:.4}"),
    }
}
