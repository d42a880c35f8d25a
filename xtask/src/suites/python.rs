//! The Python package against hmmlearn, both through their public methods.

use anyhow::Result;
use serde_json::json;

use crate::bench::Bench;
use crate::case::Case;
use crate::peers::agree;
use crate::table::{Row, Table, Target, number};
use crate::workload::WORKLOADS;

pub fn run(bench: &mut Bench) {
    let about = "Milliseconds for `fit` with ten updates from given parameters, conversion of the input included. \
                 hmmlearn's are scaled up from a prefix that takes it about half a second.";
    bench.table(Table::new("fit", about));
    for workload in WORKLOADS {
        bench.row(workload.name, |bench, row| race(bench, row, &bench.case(&workload)?, "fit", (1e3, 25.0)));
    }
    for call in ["score", "predict"] {
        bench.table(Table::new(call, format!("Microseconds for `{call}` on one sequence of 50 steps.")));
        for workload in WORKLOADS {
            bench.row(workload.name, |bench, row| {
                let case = workload.sized(5000).draw(bench.seed)?.recut(vec![50])?;
                race(bench, row, &case, call, (1e6, 5.0))
            });
        }
    }
}

/// Shows the times in a unit, and the speed-up over hmmlearn's faster mode.
fn race(bench: &mut Bench, row: &mut Row, case: &Case, call: &str, (unit, target): (f64, f64)) -> Result<()> {
    let path = case.save()?;
    let request = |mode: &str| json!({"case": path, "call": call, "mode": mode});
    let ours = bench.peers.ask("hmmfit", &request("hmmfit"))?.seconds;
    row.show("ours", number(unit * ours));
    let mut fastest = None;
    for mode in ["log", "scaling"] {
        let seconds = bench.peers.recall(format!("{}: Python {call} in {mode} mode", case.name), |peers| {
            let answer = peers.ask("hmmfit", &request(mode))?;
            agree(&[answer.log_likelihoods[0].unwrap_or(f64::NAN)], &answer.log_likelihoods[1..], 1e-8)?;
            Ok(answer.seconds)
        })?;
        bench.peers.show(row, &format!("hmmlearn {mode}"), seconds.map(|seconds| number(unit * seconds)));
        fastest = fastest.into_iter().chain(seconds).reduce(f64::min);
    }
    row.speed_up(fastest.map(|fastest| fastest / ours), Target::AtLeast(target));
    Ok(())
}
