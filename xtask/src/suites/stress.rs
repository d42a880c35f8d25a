//! Where trainers slow down: late updates, structured chains, more data, missing values, slow convergence.

use std::fs::{self, File};
use std::ops::ControlFlow;

use anyhow::Result;
use hmm_core::{Model, Random};
use hmm_em::{Progress, Settings, Trainer};
use rand::{RngExt, SeedableRng};

use crate::bench::Bench;
use crate::case::Case;
use crate::formats;
use crate::ours::{self, Operation};
use crate::peers::Peer;
use crate::process::{Timed, store};
use crate::table::{Summary, Table, Target, median, number};
use crate::workload::{Chain, GENOME, Kind, Lengths, SENSORS, SPEECH, SPIKES, WORDS, WORKLOADS, Workload};

pub fn run(bench: &mut Bench) {
    late_updates(bench);
    left_right(bench);
    sparse(bench);
    growth(bench);
    chromosome(bench);
    missing(bench);
    acceleration(bench);
}

fn late_updates(bench: &mut Bench) {
    let about = "Nanoseconds per observation early and late in one run, on a quarter of each workload: the medians of \
                 updates 2 to 6 and 196 to 200.";
    bench.table(Table::new("late", about));
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| {
            let runs = ours::time(&bench.case(&workload.scaled(0.25))?, Operation::Update, None, Some(200))?.runs;
            let (early, late) = (median(&runs[..5]), median(&runs[runs.len() - 5..]));
            row.show("update 2", number(early));
            row.show("update 200", number(late));
            row.check("ratio", late / early, "×", Target::AtMost(1.3));
            Ok(())
        });
    }
}

fn left_right(bench: &mut Bench) {
    let dense = Workload::new("left-right", Kind::Gaussian, 20, 4, [400, 500]);
    let workload = Workload { chain: Chain::LeftRight, lengths: Lengths::Equal, ..dense };
    let about = "Nanoseconds per observation for one update of a left-to-right model with well-separated states.";
    bench.table(Table::new(workload.name, about));
    bench.row(workload.name, |bench, row| {
        row.show("shape", workload.scaled(bench.scale));
        let case = bench.case(&workload)?;
        let race = bench.peers.race(row, &case, Operation::Update, &[Peer::Log])?;
        row.speed_up(race.ratio, Target::AtLeast(25.0));
        Ok(())
    });
}

fn sparse(bench: &mut Bench) {
    let workload =
        Workload { chain: Chain::Sparse, ..Workload::new("sparse", Kind::Categorical, 1000, 20, [320, 100]) };
    let about = "Nanoseconds per observation for one update with 5 nonzero transitions a row, and with every zero \
                 replaced by 1e-30, which takes the dense path.";
    bench.table(Table::new(workload.name, about));
    bench.row(workload.name, |bench, row| {
        row.show("shape", workload.scaled(bench.scale));
        let sparse = bench.case(&workload)?;
        let filled = sparse.model.transitions().iter().map(|probability| probability.max(1e-30)).collect();
        let model = Model::new(sparse.model.start().into(), filled, sparse.model.factors().into())?;
        let ratio = ours::compare(row, [("sparse", &sparse), ("dense", &Case { model, ..sparse.clone() })])?;
        row.speed_up(Some(ratio), Target::AtLeast(30.0));
        Ok(())
    });
}

fn growth(bench: &mut Bench) {
    let about = "Nanoseconds per observation for one update on 0.4 and 4 times a workload, and the ratio of the \
                 whole times.";
    bench.table(Table::new("growth", about));
    for workload in [WORDS, GENOME, SPEECH] {
        bench.row(workload.name, |bench, row| {
            let large = bench.case(&workload.scaled(4.0))?;
            let small = large.prefix(large.corpus.observations().div_ceil(10))?;
            let ratio = ours::compare(row, [("small", &small), ("ten times the data", &large)])?;
            row.check("ratio", 10.0 * ratio, "×", Target::AtMost(11.0));
            Ok(())
        });
    }
}

fn chromosome(bench: &mut Bench) {
    const TRAIN: &str = "train chromosome.fa --states 4 --plain --max-iterations 2 -o chromosome.json";
    bench.table(Table::new("chromosome", format!("The whole process of `hmm {TRAIN}`, on one sequence.")));
    bench.row("chromosome", |bench, row| {
        let path = store("chromosome.fa")?;
        formats::fasta(&GENOME.sized(1_000_000).draw(bench.seed)?, &mut File::create(&path)?, bench.scaled(250))?;
        let usage = Timed::hmm(TRAIN).and_then(|mut hmm| hmm.run());
        fs::remove_file(path)?;
        let usage = usage?;
        row.show("million bases", bench.scaled(250));
        row.show("seconds", number(usage.seconds));
        row.check("memory", usage.megabytes, " MB", Target::AtMost(1000.0));
        Ok(())
    });
}

fn missing(bench: &mut Bench) {
    let about =
        "Nanoseconds per observation for one update on half a workload, whole and with 10% of its cells missing.";
    bench.table(Table::new("missing", about));
    for workload in [SPEECH, SENSORS, SPIKES, WORDS] {
        bench.row(workload.name, |bench, row| {
            let (whole, mut random) = (bench.case(&workload.scaled(0.5))?, Random::seed_from_u64(bench.seed));
            let gappy = whole.map(|value| if random.random_bool(0.1) { f64::NAN } else { value })?;
            row.show("family", workload.kind.spec());
            let ratio = ours::compare(row, [("whole", &whole), ("10% missing", &gappy)])?;
            let target = if workload.kind == Kind::FullGaussian { Target::None } else { Target::AtMost(2.0) };
            row.check("ratio", ratio, "×", target);
            Ok(())
        });
    }
}

fn acceleration(bench: &mut Bench) {
    let about = "E-steps that plain EM takes to stop, and that the default run takes to come within the tolerance of \
                 that value from the same start, on 1% of each workload with three seeds. The saving is their median \
                 ratio; a run that ends lower counts as 0.";
    bench.table(Table::new("acceleration", about).with(Summary::Median(2.0)));
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| {
            let (mut plain, mut accelerated, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
            for offset in 0..3 {
                let case = workload.scaled(0.01 * bench.scale).draw(bench.seed.wrapping_add(offset))?;
                let (slow, fast) = e_steps(case)?;
                plain.push(slow.to_string());
                accelerated.push(fast.map_or("lower".into(), |steps| steps.to_string()));
                ratios.push(fast.map_or(0.0, |fast| slow as f64 / fast as f64));
            }
            row.show("plain", plain.join(", "));
            row.show("default", accelerated.join(", "));
            row.ratio = Some(median(&ratios));
            row.check("saving", row.ratio, "×", Target::None);
            Ok(())
        });
    }
}

/// Plain EM's E-steps, and those of the default run if it reaches the same value.
fn e_steps(Case { model, corpus, .. }: Case) -> Result<(usize, Option<usize>)> {
    let (trainer, defaults) = (Trainer::from_model(model), Settings::default());
    let plain = trainer.clone().with(Settings { plain: true, ..Settings::default() }).fit(&corpus)?;
    let goal = plain.log_likelihood - defaults.tolerance * plain.sample_size;
    let stop = |at: Progress| {
        if !at.searching && at.log_likelihood >= goal { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let accelerated = trainer.fit_observed(&corpus, &stop)?;
    Ok((plain.e_steps, (accelerated.log_likelihood >= goal).then_some(accelerated.e_steps)))
}
