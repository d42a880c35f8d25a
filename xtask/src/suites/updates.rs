//! One update on each of the eight workloads: against the peers, the machine's peak, one thread and the memory bound.

use std::collections::HashMap;

use crate::bench::Bench;
use crate::case::Case;
use crate::machine::Peak;
use crate::ours::{self, Operation};
use crate::peers::Peer;
use crate::table::{Summary, Table, Target, number};
use crate::workload::{WIDE, WORKLOADS};

const PEERS: [Peer; 4] = [Peer::Log, Peer::Scaling, Peer::HmmlearnRs, Peer::Dynamax];
/// The copies of the parameters that each thread may hold.
const COPIES: usize = 4;

pub fn run(bench: &mut Bench) {
    let peak = Peak::measure();
    let about = format!(
        "Nanoseconds per observation for one update, and the speed-up over the fastest peer. The share of the peak \
         ({peak}) counts 3N² multiply-adds per observation."
    );
    bench.table(Table::new("speed", about).with(Summary::GeometricMean(40.0)));
    let mut drawn = HashMap::new();
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| {
            row.show("shape", workload.scaled(bench.scale));
            let case = bench.case(&workload)?;
            drawn.insert(workload.name, case.clone());
            let race = bench.peers.race(row, &case, Operation::Update, &PEERS)?;
            row.speed_up(race.ratio, Target::AtLeast(25.0));
            let target = if workload.name == WIDE.name { Target::AtLeast(70.0) } else { Target::None };
            row.check("peak", peak.share(workload.chain_work(), race.nanoseconds), "%", target);
            Ok(())
        });
    }

    let about = format!(
        "Nanoseconds per observation for one update on one thread and on two, and the peak memory of the process on \
         two. Its bound is twice the corpus, {COPIES} copies of the parameters for each thread, and 64 MB."
    );
    bench.table(Table::new("threads", about));
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| {
            let case = drawn.remove(workload.name).map_or_else(|| bench.case(&workload), Ok)?;
            let on = |threads| ours::time(&case, Operation::Update, Some(threads), None);
            let (one, two) = (on(1)?, on(2)?);
            row.show("one thread", number(one.nanoseconds()));
            row.show("two threads", number(two.nanoseconds()));
            row.speed_up(Some(one.nanoseconds() / two.nanoseconds()), Target::AtLeast(1.7));
            row.check("memory", two.megabytes, " MB", Target::AtMost(memory_bound(&case, 2)));
            Ok(())
        });
    }
}

fn memory_bound(case: &Case, threads: usize) -> f64 {
    let parameters: usize = case.model.parameters().map(|parameter| size_of_val(parameter.values.as_slice())).sum();
    (2 * case.corpus.bytes() + COPIES * threads * parameters) as f64 / 1e6 + 64.0
}
