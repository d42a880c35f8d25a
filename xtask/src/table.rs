//! Figures, their targets, and the Markdown tables that show them in the terminal and in the document.

use serde::{Deserialize, Serialize};

/// What a figure should be.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtLeast(f64),
    AtMost(f64),
}

/// A target, and the factor by which it is met: below 1 is a miss, and `None` means a figure is lacking.
#[derive(Serialize, Deserialize)]
struct Goal {
    text: String,
    margin: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    /// Each column's heading and text.
    cells: Vec<(String, String)>,
    goals: Vec<Goal>,
    /// The figure that the table's [`Summary`] and the chart use.
    pub ratio: Option<f64>,
    pub error: Option<String>,
}

impl Row {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn show(&mut self, heading: &str, text: impl ToString) {
        self.cells.push((heading.into(), text.to_string()));
    }

    /// Adds a target that [`check`](Self::check) cannot express.
    pub fn goal(&mut self, text: impl Into<String>, margin: Option<f64>) {
        self.goals.push(Goal { text: text.into(), margin });
    }

    /// Shows a figure and holds it against its target.
    pub fn check(&mut self, heading: &str, value: impl Into<Option<f64>>, unit: &str, target: Target) {
        let value = value.into();
        self.show(heading, value.map_or("?".into(), |value| number(value) + unit));
        let (sign, bound, margin) = match target {
            Target::None => return,
            Target::AtLeast(bound) => ('≥', bound, value.map(|value| value / bound)),
            Target::AtMost(bound) => ('≤', bound, value.map(|value| bound / value)),
        };
        self.goal(format!("{heading} {sign} {}{unit}", (bound * 10.0).round() / 10.0), margin);
    }

    /// Shows how many times faster we are.
    pub fn speed_up(&mut self, ratio: Option<f64>, target: Target) {
        self.ratio = ratio;
        self.check("speed-up", ratio, "×", target);
    }

    /// Requires our log-likelihood to be at least the peer's, to the three decimals shown.
    pub fn as_likely(&mut self, ours: f64, theirs: Option<f64>) {
        self.goal("LL no lower", theirs.map(|theirs| if ours >= theirs - 5e-4 { f64::MAX } else { 0.0 }));
    }

    /// Lower is worse. Rows without targets come last.
    fn margin(&self) -> f64 {
        let margins = self.goals.iter().filter_map(|goal| goal.margin);
        if self.error.is_some() { -1.0 } else { margins.fold(f64::INFINITY, f64::min) }
    }

    fn cell(&self, heading: &str) -> String {
        match heading {
            "name" => self.name.clone(),
            "target" => self.goals.iter().map(|goal| goal.text.as_str()).collect::<Vec<_>>().join(", "),
            "met" if self.error.is_some() => "FAILED".into(),
            "met" if self.goals.is_empty() => String::new(),
            "met" if self.margin() < 1.0 => "NO".into(),
            "met" => if self.goals.iter().all(|goal| goal.margin.is_some()) { "yes" } else { "?" }.into(),
            _ => self.cells.iter().find(|cell| cell.0 == heading).map(|cell| cell.1.clone()).unwrap_or_default(),
        }
    }
}

/// An average of the rows' ratios, with the least that it should be.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Summary {
    GeometricMean(f64),
    Median(f64),
}

#[derive(Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    /// What the figures are, and their units.
    pub about: String,
    pub rows: Vec<Row>,
    summary: Option<Summary>,
}

impl Table {
    pub fn new(name: &str, about: impl Into<String>) -> Self {
        Self { name: name.into(), about: about.into(), rows: Vec::new(), summary: None }
    }

    pub fn with(self, summary: Summary) -> Self {
        Self { summary: Some(summary), ..self }
    }

    /// Becomes `newer`, but keeps the rows that it lacks.
    pub fn update(&mut self, newer: Self) {
        for old in std::mem::replace(self, newer).rows {
            if self.rows.iter().all(|row| row.name != old.name) {
                self.rows.push(old);
            }
        }
    }

    /// Markdown with aligned columns, worst row first.
    pub fn render(&self) -> String {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by(|a, b| a.margin().total_cmp(&b.margin()));
        let mut headings = vec!["name"];
        for (heading, _) in self.rows.iter().flat_map(|row| &row.cells) {
            if !headings.contains(&heading.as_str()) {
                headings.push(heading);
            }
        }
        let used = |heading: &&str| rows.iter().any(|row| !row.cell(heading).is_empty());
        headings.extend(["target", "met"].into_iter().filter(used));

        let mut lines = vec![String::from("|"); rows.len() + 2];
        for heading in headings {
            let mut cells = vec![heading.to_owned(), "---".into()];
            cells.extend(rows.iter().map(|row| row.cell(heading)));
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            let words = ["name", "shape", "family", "command", "target", "met"].contains(&heading);
            cells[1] = "-".repeat(width - 1) + if words { "-" } else { ":" };
            for (line, cell) in lines.iter_mut().zip(cells) {
                *line += &if words { format!(" {cell:<width$} |") } else { format!(" {cell:>width$} |") };
            }
        }
        lines.join("\n") + "\n" + &self.summarise().unwrap_or_default()
    }

    fn summarise(&self) -> Option<String> {
        let ratios: Vec<_> = self.rows.iter().filter(|row| row.error.is_none()).filter_map(|row| row.ratio).collect();
        let count = ratios.len();
        let (name, value, target) = match self.summary.filter(|_| count > 0)? {
            Summary::Median(target) => ("Median", median(&ratios), target),
            Summary::GeometricMean(target) => {
                ("Geometric mean", ratios.iter().product::<f64>().powf(1.0 / count as f64), target)
            }
        };
        let verdict = if value >= target { "met" } else { "NOT met" };
        Some(format!("\n{name} of {count} rows: {}×. The target of {target}× is {verdict}.\n", number(value)))
    }
}

/// The middle of some values, of which there must be at least one.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// A figure to about three digits.
pub fn number(value: f64) -> String {
    let decimals = [100.0, 10.0, 1.0].iter().filter(|&&bound| value.abs() < bound).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(ratios: &[(&str, Option<f64>)]) -> Table {
        let mut table = Table::new("test", "").with(Summary::GeometricMean(40.0));
        for &(name, ratio) in ratios {
            let mut row = Row::new(name);
            row.speed_up(ratio, Target::AtLeast(25.0));
            table.rows.push(row);
        }
        table
    }

    #[test]
    fn the_worst_row_comes_first_and_a_lacking_figure_meets_nothing() {
        let expected = "\
| name | speed-up | target         | met |
| ---- | -------: | -------------- | --- |
| slow |    10.0× | speed-up ≥ 25× | NO  |
| fast |    90.0× | speed-up ≥ 25× | yes |
| new  |        ? | speed-up ≥ 25× | ?   |

Geometric mean of 2 rows: 30.0×. The target of 40× is NOT met.
";
        assert_eq!(table(&[("new", None), ("fast", Some(90.0)), ("slow", Some(10.0))]).render(), expected);
    }

    #[test]
    fn an_update_replaces_only_the_rows_that_ran_again() {
        let mut saved = table(&[("a", Some(1.0)), ("b", Some(2.0))]);
        saved.update(table(&[("b", Some(3.0))]));
        let ratios: Vec<_> = saved.rows.iter().map(|row| (row.name.as_str(), row.ratio)).collect();
        assert_eq!(ratios, [("b", Some(3.0)), ("a", Some(1.0))]);
    }
}
