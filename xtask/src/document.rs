//! Writes the saved results into the docs. Each suite has a section there, and the rest is left as it is.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::bench::Results;
use crate::chart;
use crate::process::{replace, repository};
use crate::suites::{SUITES, Suite};

pub fn write() -> Result<()> {
    for suite in SUITES {
        match Results::saved(suite)? {
            Some(results) => write_section(suite, results)?,
            None => eprintln!("The suite {} has no saved results, so its section stays", suite.name),
        }
    }
    Ok(())
}

fn write_section(suite: &Suite, Results { machine, scale, seed, tables }: Results) -> Result<()> {
    let scale = if scale == 1.0 { String::new() } else { format!(" --scale {scale}") };
    let seed = if seed == 0 { String::new() } else { format!(" --seed {seed}") };
    let mut section = format!("\n`cargo xtask bench {}{scale}{seed}` on {machine}.\n", suite.name);
    for table in &tables {
        write!(section, "\n**{}.** {}\n\n{}", table.name, table.about, table.render())?;
        if (suite.name, table.name.as_str()) == ("updates", "speed") {
            replace(&repository("docs/performance.svg"), chart::draw(table)?.as_bytes())?;
        }
    }
    let (path, heading) = (repository(suite.page), format!("# {}\n", suite.title));
    let page = std::fs::read_to_string(&path)?;
    let (before, rest) = page.split_once(&heading).with_context(|| format!("{} lacks {heading:?}", suite.page))?;
    let after = rest.find("\n#").map_or("", |next_heading| &rest[next_heading..]);
    replace(&path, [before, &heading, &section, after].concat().as_bytes())?;
    eprintln!("Wrote “{}” in {}", suite.title, suite.page);
    Ok(())
}
