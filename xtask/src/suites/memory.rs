//! Training under `--memory` against training in memory, on files many times the budget.

use std::fs;
use std::io::Write;

use anyhow::{Result, ensure};
use hmm_io::model::ModelFile;

use crate::bench::Bench;
use crate::case::Case;
use crate::formats::{self, create};
use crate::input::Input;
use crate::ours;
use crate::process::store;
use crate::table::{Row, Table, Target, number};
use crate::workload::{EVENTS, GENOME, Kind, REGIMES, SENSORS, SPEECH, SPIKES, WORDS};

const CORPUS_BYTES: usize = 4_000_000_000;
const BUDGET_MIB: usize = 256;
/// Enough to hold the corpus and its packed copy.
const PLENTY_MIB: usize = 24 << 10;

pub fn run(bench: &mut Bench) {
    let about = format!(
        "Each corpus repeats its workload until the file, or else the parsed columns, come to {} GB. The peak is that of \
         the whole process of `hmm train --memory {BUDGET_MIB}M`, whose model must have the same bytes as without the \
         budget. Updates are in seconds, with the temporary file in the page cache, and so is the whole command, \
         which reads the file and makes one update.",
        number(bench.scaled(CORPUS_BYTES) as f64 / 1e9)
    );
    bench.table(Table::new("budget", about));
    for workload in [WORDS, GENOME, REGIMES, SPEECH, SENSORS, SPIKES, EVENTS] {
        bench.row(workload.name, |bench, row| {
            let case = workload.draw(bench.seed)?;
            let write = |copies| write(&case, workload.kind, copies);
            let one_copy = (fs::metadata(write(1)?.path)?.len() as usize).max(case.corpus.bytes());
            let input = write(bench.scaled(CORPUS_BYTES).div_ceil(one_copy))?;
            fs::File::open(&input.path)?.sync_all()?;
            let outcome = compare(row, &case, &input);
            fs::remove_file(&input.path)?;
            outcome
        });
    }
}

fn write(case: &Case, kind: Kind, copies: usize) -> Result<Input> {
    match kind {
        Kind::Categorical if case.corpus.sequences() == 1 => create("huge.fa", |out| formats::fasta(case, out, copies)),
        Kind::Categorical => create("huge.txt", |out| {
            let mut text = Vec::new();
            formats::text(case, &mut text)?;
            Ok((0..copies).try_for_each(|_| out.write_all(&text))?)
        }),
        _ => formats::csv(case, "huge.csv", copies),
    }
}

fn compare(row: &mut Row, case: &Case, input: &Input) -> Result<()> {
    // FASTA spells the four symbols as bases.
    let mut start = Vec::new();
    ModelFile::from(case.model.clone()).write_json(&mut start)?;
    let mut start: serde_json::Value = serde_json::from_slice(&start)?;
    if case.corpus.sequences() == 1 {
        start["emission"]["symbols"] = ["A", "C", "G", "T"].into();
    }
    fs::write(store("start.json")?, start.to_string())?;

    let mut found = Vec::new();
    for (heading, mebibytes) in [("in memory", PLENTY_MIB), ("streamed", BUDGET_MIB)] {
        let train = format!("train --init start.json --plain --max-iterations 1 --memory {mebibytes}M -o trained.json");
        let usage = input.hmm(&train)?.run()?;
        let update = ours::update_on_file(input, &store("start.json")?, mebibytes << 20)?;
        row.show(&format!("update {heading}"), number(update));
        row.show(&format!("command {heading}"), number(usage.seconds));
        found.push((usage, update, fs::read(store("trained.json")?)?));
    }
    ensure!(found[0].2 == found[1].2, "the two models differ");
    row.check("file", fs::metadata(&input.path)?.len() as f64 / 1e9, " GB", Target::None);
    row.check("peak", found[1].0.megabytes * 1e6 / f64::from(1 << 20), " MiB", Target::AtMost(BUDGET_MIB as f64));
    row.check("ratio", found[1].1 / found[0].1, "×", Target::AtMost(1.5));
    Ok(())
}
