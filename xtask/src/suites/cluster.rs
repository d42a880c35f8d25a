//! `hmmfit.dask` on two worker processes against one process, and the costs that limit a larger cluster.

use anyhow::Result;
use hmm_em::{Settings, Shard};
use hmm_io::model::ModelFile;
use serde_json::json;

use crate::bench::Bench;
use crate::case::Case;
use crate::ours::{self, Operation};
use crate::peers::agree;
use crate::server::Answer;
use crate::table::{Table, Target, number};
use crate::workload::{SENSORS, SPIKES, WIDE, WORDS, Workload};

/// With these many states, a second's worth of observations fits in memory several times over.
const WORKLOADS: [Workload; 4] = [
    WIDE,
    Workload { states: 96, ..WORDS },
    Workload { states: 64, ..SENSORS },
    Workload { states: 128, width: 8, ..SPIKES },
];
const UPDATES: usize = 8;
/// The numbers of shards between which the cost of one more is measured.
const SHARDS: [usize; 2] = [2, 50];
/// The cluster that is projected to, and the seconds that its update would take on one worker.
const PROJECTED_WORKERS: f64 = 100.0;
const PROJECTED_WORK: f64 = 1000.0;

/// What an update costs besides the E-step. Times are in seconds.
struct Overhead {
    workload: &'static str,
    model_bytes: usize,
    fixed: f64,
    each_shard: f64,
}

pub fn run(bench: &mut Bench) {
    compare(bench);
    let overheads = overheads(bench);
    project(bench, &overheads);
}

fn compare(bench: &mut Bench) {
    let about = "Seconds for one update in one process with two threads, and on two Dask workers with one thread each. \
                 The set-up is the seconds from the call to the first update: reading Parquet, shuffling and packing.";
    bench.table(Table::new("workers", about));
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| {
            let on_two_threads = |case: &Case| ours::time(case, Operation::Update, Some(2), Some(UPDATES));
            let pace = on_two_threads(&workload.sized(100_000).draw(bench.seed)?)?.nanoseconds();
            let workload = workload.sized((1e9 / pace) as usize);
            row.show("shape", workload.scaled(bench.scale));
            let case = bench.case(&workload)?;
            let process = on_two_threads(&case)?.nanoseconds() * case.corpus.observations() as f64 / 1e9;
            let workers = on_workers(bench, &case, None, UPDATES)?;
            row.show("set-up", number(workers.figures["set-up"]));
            row.show("one process", number(process));
            row.show("two workers", number(workers.seconds));
            row.check("ratio", workers.seconds / process, "×", Target::AtMost(1.3));
            Ok(())
        });
    }
}

fn overheads(bench: &mut Bench) -> Vec<Overhead> {
    let ([few, many], mut overheads) = (SHARDS, Vec::new());
    let about = format!(
        "The kilobytes of the model that goes out to each shard and of the statistics that come back, and the \
         milliseconds that an update takes on a corpus too small to count: a fixed part *F*, and a part *s* for each \
         shard, from runs with {few} and {many} shards."
    );
    bench.table(Table::new("overhead", about));
    for workload in [SPIKES].into_iter().map(|small| Workload { name: "small", ..small }).chain(WORKLOADS) {
        bench.row(workload.name, |bench, row| {
            let workload = Workload { sequences: 10 * many, length: 10, ..workload };
            let case = workload.draw(bench.seed)?;
            let (model, mut out) = (&case.model, Vec::new());
            ModelFile::from(model.clone()).write_binary(&mut out)?;
            let back = Shard::new(model, &case.corpus, &Settings::default())?.statistics(model)?.to_bytes();
            row.show("shape", workload);
            row.show("kB out", number(out.len() as f64 / 1e3));
            row.show("kB back", number(back.len() as f64 / 1e3));
            let least = on_workers(bench, &case, Some(few), 4 * UPDATES)?.seconds;
            let each_shard = (on_workers(bench, &case, Some(many), UPDATES)?.seconds - least) / (many - few) as f64;
            let fixed = least - few as f64 * each_shard;
            row.show("fixed", number(1e3 * fixed));
            row.show("each shard", number(1e3 * each_shard));
            overheads.push(Overhead { workload: workload.name, model_bytes: out.len(), fixed, each_shard });
            Ok(())
        });
    }
    overheads
}

fn project(bench: &mut Bench, overheads: &[Overhead]) {
    let about = format!(
        "A projection, not a measurement, to *W* = {PROJECTED_WORKERS} workers and an update that takes one worker \
         *C* = {PROJECTED_WORK} s: the megabytes of models sent out, the overhead *F* + *W* *s* in seconds, and the whole \
         update *C* / *W* + *F* + *W* *s*."
    );
    bench.table(Table::new("projection", about));
    for Overhead { workload, model_bytes, fixed, each_shard } in overheads {
        bench.row(workload, |_, row| {
            let overhead = fixed + PROJECTED_WORKERS * each_shard;
            let update = PROJECTED_WORK / PROJECTED_WORKERS + overhead;
            row.show("MB out", number(PROJECTED_WORKERS * *model_bytes as f64 / 1e6));
            row.show("projected overhead", number(overhead));
            row.show("projected update", number(update));
            row.show("projected speed-up", format!("{}×", number(PROJECTED_WORK / update)));
            Ok(())
        });
    }
}

fn on_workers(bench: &mut Bench, case: &Case, shards: Option<usize>, updates: usize) -> Result<Answer> {
    let answer = bench.peers.ask("dask", &json!({"case": case.save()?, "shards": shards, "updates": updates}))?;
    agree(&Operation::Update.apply(case)?, &answer.log_likelihoods, 1e-9)?;
    Ok(answer)
}
