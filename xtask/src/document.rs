//! Writes `docs/performance.md` and its chart from the saved results.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::bench::Results;
use crate::chart;
use crate::process::{replace, repository};
use crate::suites::SUITES;

const INTRODUCTION: &str = "\
# Performance

`cargo xtask bench --write` writes this page from the latest results of each suite. Tables list their worst row
first, and [Method](#method) says how the figures are taken. A shape gives the family, N states, M symbols or
D columns, and sequences × mean length.

![The speed-up of one update over the fastest peer, for each workload](performance.svg)
";

pub fn write() -> Result<()> {
    let (mut page, mut chart) = (INTRODUCTION.to_owned(), None);
    for suite in SUITES {
        let Some(Results { machine, scale, seed, tables }) = Results::saved(suite)? else {
            eprintln!("The suite {} has no saved results, and is left out", suite.name);
            continue;
        };
        let scale = if scale == 1.0 { String::new() } else { format!(" --scale {scale}") };
        let seed = if seed == 0 { String::new() } else { format!(" --seed {seed}") };
        writeln!(page, "\n## {}\n\n`cargo xtask bench {}{scale}{seed}` on {machine}.", suite.title, suite.name)?;
        for table in &tables {
            write!(page, "\n**{}.** {}\n\n{}", table.name, table.about, table.render())?;
            if (suite.name, table.name.as_str()) == ("updates", "speed") {
                chart = Some(chart::draw(table)?);
            }
        }
    }
    write!(page, "\n{}", include_str!("method.md"))?;
    let chart = chart.context("the chart needs the results of `cargo xtask bench updates`")?;
    std::fs::create_dir_all(repository("docs"))?;
    replace(&repository("docs/performance.svg"), chart.as_bytes())?;
    replace(&repository("docs/performance.md"), page.as_bytes())?;
    eprintln!("Wrote docs/performance.md and docs/performance.svg");
    Ok(())
}
