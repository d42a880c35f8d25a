//! Every family against a diagonal Gaussian, and the jobs that other families make possible against their peers.

use std::f64::consts::{PI, TAU};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hmm_core::emission::Support;
use hmm_em::{Group, Settings, Trainer};
use hmm_emissions::families;

use crate::bench::Bench;
use crate::case::Case;
use crate::formats;
use crate::input::{Input, Trained};
use crate::ours::{self, Operation};
use crate::peers::Peer;
use crate::process::{Timed, store};
use crate::table::{Table, Target, number};
use crate::workload::{EVENTS, Kind, Workload};

const SHAPE: Workload = Workload::new("families", Kind::Gaussian, 8, 4, [2000, 250]);
const MIXTURES: [&str; 2] = ["gaussian-mixture:3", "gaussian-mixture:3:full"];
const COMPONENTS: f64 = 3.0;

pub fn run(bench: &mut Bench) {
    costs(bench);
    mixtures(bench);
    select(bench);
    chromatin(bench);
}

/// A corpus that suits the family, with the trainer's own start, and the Gaussian case that it was made from.
fn suited(bench: &Bench, spec: &str) -> Result<(Case, Case)> {
    let family = families().find(spec)?;
    let support = family.support();
    if support == Support::Symbols {
        let symbols = Workload { kind: Kind::Categorical, width: 256, ..SHAPE };
        return Ok((bench.case(&symbols)?, bench.case(&Workload { width: 1, ..SHAPE })?));
    }
    let gaussian = bench.case(&SHAPE)?;
    let Case { corpus, .. } = gaussian.map(|x| match support {
        Support::Binary => f64::from(x > 0.0),
        Support::Counts | Support::Shares => (1.5 + 0.5 * x).exp().floor(),
        Support::NonNegative | Support::Positive => (0.5 * x).exp(),
        Support::Angles => x.rem_euclid(TAU) - PI,
        Support::Reals | Support::Symbols => x,
    })?;
    let trainer = Trainer::mixed(Some(SHAPE.states), vec![Group { columns: Vec::new(), family }]);
    let model = trainer.with(Settings::textbook(0)).fit(&corpus)?.model;
    Ok((Case { name: spec.into(), model, corpus }, gaussian))
}

fn costs(bench: &mut Bench) {
    let about = format!(
        "Nanoseconds per observation for one update with {} states and {} columns (one column, for symbols), and for \
         a diagonal Gaussian of the same size. A mixture's cost is per component.",
        SHAPE.states, SHAPE.width
    );
    bench.table(Table::new("costs", about));
    for family in families().iter() {
        let specs = match family.name() {
            "gaussian" => vec!["gaussian", "gaussian:spherical", "gaussian:tied", "gaussian:full"],
            "gaussian-mixture" => MIXTURES.to_vec(),
            name => vec![name],
        };
        for spec in specs {
            bench.row(spec, |bench, row| {
                let (case, gaussian) = suited(bench, spec)?;
                let ratio = ours::compare(row, [("Gaussian", &gaussian), ("this family", &case)])?;
                let components = if MIXTURES.contains(&spec) { COMPONENTS } else { 1.0 };
                row.check("cost", ratio / components, "×", Target::AtMost(4.0));
                Ok(())
            });
        }
    }
}

fn mixtures(bench: &mut Bench) {
    let about = "Nanoseconds per observation for one update of the same mixtures, against hmmlearn's `GMMHMM`.";
    bench.table(Table::new("mixtures", about));
    for spec in MIXTURES {
        bench.row(spec, |bench, row| {
            let (case, _) = suited(bench, spec)?;
            let race = bench.peers.race(row, &case, Operation::Update, &[Peer::Log, Peer::Scaling])?;
            row.speed_up(race.ratio, Target::AtLeast(25.0));
            Ok(())
        });
    }
}

fn select(bench: &mut Bench) {
    const SELECT: &str = "select --states 1..6 --family poisson --family negative-binomial";
    let about = format!(
        "Seconds for the whole process of `hmm {SELECT}` on the events workload, and for 10 updates of one 3-state \
         Poisson model by hmmlearn (scaling), worked out from its time per observation."
    );
    bench.table(Table::new("select", about));
    bench.row("select", |bench, row| {
        let case = bench.case(&EVENTS)?;
        let ours = formats::csv(&case, "data.csv", 1)?.hmm(SELECT)?.run()?.seconds;
        let nanoseconds = bench.peers.nanoseconds(Peer::Scaling, &case, Operation::Update, None)?;
        let theirs = nanoseconds.map(|each| 10.0 * each * case.corpus.observations() as f64 / 1e9);
        row.show("observations", case.corpus.observations());
        row.show("ours", number(ours));
        bench.peers.show(row, "hmmlearn", theirs.map(number));
        row.speed_up(theirs.map(|theirs| theirs / ours), Target::AtLeast(1.0));
        Ok(())
    });
}

fn chromatin(bench: &mut Bench) {
    const MARKS: &str = "CTCF,H3K27ac,H3K27me3,H3K36me3,H3K4me1,H3K4me2,H3K4me3,H3K9ac,H4K20me1,WCE";
    let iterations = bench.scaled(200).min(200);
    let about = format!(
        "Seconds for the whole process of a default 10-state Bernoulli `hmm train` on ChromHMM's sample data, and of \
         `ChromHMM LearnModel` with {iterations} iterations on as many threads, writing only its model."
    );
    bench.table(Table::new("chromatin", about));
    bench.row("chromatin", |bench, row| {
        let input = Input { columns: Some(MARKS.into()), ..Input::real("chromatin")? };
        let (usage, ours) = input.hmm("train --states 10 --family bernoulli --json -o fit.json")?.json::<Trained>()?;
        row.show("our LL", format!("{:.3}", ours.log_likelihood));
        row.show("ours", number(usage.seconds));
        let theirs = bench.peers.recall(format!("ChromHMM {iterations}"), |_| chromhmm(&input.path, iterations))?;
        bench.peers.show(row, "ChromHMM LL", theirs.map(|(_, value)| format!("{value:.3}")));
        bench.peers.show(row, "ChromHMM", theirs.map(|(seconds, _)| number(seconds)));
        row.speed_up(theirs.map(|(seconds, _)| seconds / usage.seconds), Target::AtLeast(10.0));
        row.as_likely(ours.log_likelihood, theirs.map(|(_, value)| value));
        Ok(())
    });
}

/// ChromHMM's seconds and log-likelihood.
fn chromhmm(data: &Path, iterations: usize) -> Result<(f64, f64)> {
    let installed = Command::new("ChromHMM").arg("Version").output().is_ok();
    ensure!(installed, "ChromHMM is not installed; Debian's package is chromhmm");
    let (mut command, output) = (Timed::new("ChromHMM")?, store("chromhmm")?);
    let options = format!("LearnModel -p {} -r {iterations}", rayon::current_num_threads());
    command.0.args(options.split(' ')).args(["-nobed", "-nobrowser", "-noenrich", "-noimage", "-noautoopen"]);
    command.0.arg(data).arg(&output).args(["10", "hg18"]);
    let seconds = command.run()?.seconds;
    // The first line holds the states, marks, ordering, log-likelihood and iterations.
    let model = fs::read_to_string(output.join("model_10.txt"))?;
    Ok((seconds, model.split('\t').nth(3).context("ChromHMM's model has no log-likelihood")?.parse()?))
}
