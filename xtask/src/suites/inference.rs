//! Score, Viterbi and posteriors on the eight workloads, against hmmlearn.

use crate::bench::Bench;
use crate::ours::Operation;
use crate::peers::Peer;
use crate::table::{Summary, Table, Target};
use crate::workload::WORKLOADS;

pub fn run(bench: &mut Bench) {
    let both = [Peer::Log, Peer::Scaling];
    let calls = [
        ("score", Operation::Score, "`score`", &both[..]),
        ("viterbi", Operation::Viterbi, "`decode`, which is the same in both modes", &[Peer::Log]),
        ("posteriors", Operation::Posteriors, "`score_samples`", &both),
    ];
    for (name, operation, theirs, peers) in calls {
        let about =
            format!("Nanoseconds per observation for `Model::{name}`, packing included, against hmmlearn's {theirs}.");
        bench.table(Table::new(name, about).with(Summary::GeometricMean(30.0)));
        for workload in WORKLOADS {
            bench.row(workload.name, |bench, row| {
                let case = bench.case(&workload)?;
                let race = bench.peers.race(row, &case, operation, peers)?;
                row.speed_up(race.ratio, Target::AtLeast(5.0));
                Ok(())
            });
        }
    }
}
