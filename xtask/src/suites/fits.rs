//! The default `hmm train` against the best of ten hmmlearn starts, as whole processes.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::json;

use crate::bench::Bench;
use crate::formats;
use crate::input::{Input, Trained};
use crate::server::Server;
use crate::table::{Row, Table, Target, number};
use crate::workload::{Kind, WORKLOADS};

const STARTS: usize = 10;
/// The observations of each workload: so few that hmmlearn's starts take seconds, in which our fixed effort
/// shows. The target is meant for `--scale 10`, where they take minutes.
const SIZES: [usize; 8] = [2000, 10_000, 400, 10_000, 3000, 1500, 1000, 2000];

pub fn run(bench: &mut Bench) {
    let about = "Seconds for the whole process of a default `hmm train`, and of one Python process that runs hmmlearn \
                 from its own starts to its default tolerance (at most 10,000 updates, scaling, data already parsed). \
                 LL is the log-likelihood, for hmmlearn that of its best start.";
    bench.table(Table::new("fits", about));
    let real = [
        ("earthquakes", "earthquakes.csv", Some(("count", "seq")), Kind::Poisson, 4, 5.0),
        ("cockroach", "cockroach_50ms.csv", Some(("n1..n4", "trial")), Kind::Poisson, 3, 50.0),
        ("alice", "alice.letters.txt", None, Kind::Categorical, 2, 50.0),
        ("vowels", "vowels/train.csv", Some(("c1..c12", "seq")), Kind::Gaussian, 3, 50.0),
    ];
    for (name, file, table, kind, states, target) in real {
        bench.row(name, |bench, row| {
            let input = match table {
                Some((columns, sequence)) => Input::real(file)?.table(columns, sequence),
                None => Input { characters: true, ..Input::real(file)? },
            };
            race(bench, row, &input, (kind, states), target)
        });
    }
    for (workload, size) in WORKLOADS.into_iter().zip(SIZES) {
        bench.row(workload.name, |bench, row| {
            let case = workload.sized(bench.scaled(size).max(2 * workload.states)).draw(bench.seed)?;
            race(bench, row, &formats::csv(&case, "fit.csv", 1)?, (workload.kind, workload.states), 50.0)
        });
    }
}

fn race(bench: &mut Bench, row: &mut Row, input: &Input, (kind, states): (Kind, usize), target: f64) -> Result<()> {
    let (case, starts) = (input.case(kind, states, 0)?, bench.scaled(STARTS).min(STARTS));
    let observations = case.corpus.observations();
    let train = format!("train --states {states} --family {} --json -o fit.json", kind.spec());
    let (usage, ours) = input.hmm(&train)?.json::<Trained>()?;

    let key = format!("{}: {starts} fits of {observations} observations, seed {}", row.name, bench.seed);
    let theirs = bench.peers.recall(key, |peers| {
        let request =
            |starts| Ok::<_, anyhow::Error>(json!({"case": case.save()?, "operation": "fit", "starts": starts}));
        // This installs hmmlearn and compiles its imports, before the clock starts.
        peers.ask("hmmlearn", &request(0)?)?;
        let (request, began) = (request(starts)?, Instant::now());
        let fits = Server::start("hmmlearn")?.ask(&request)?.log_likelihoods;
        let best = fits.into_iter().flatten().reduce(f64::max).context("every hmmlearn start broke down")?;
        Ok((began.elapsed().as_secs_f64(), best))
    })?;

    row.show("shape", format!("{} N={states}, {observations}", kind.spec()));
    row.show("our LL", format!("{:.3}", ours.log_likelihood));
    bench.peers.show(row, "hmmlearn LL", theirs.map(|(_, best)| format!("{best:.3}")));
    row.show("starts", starts);
    row.show("ours", number(usage.seconds));
    bench.peers.show(row, "hmmlearn", theirs.map(|(seconds, _)| number(seconds)));
    row.speed_up(theirs.map(|(seconds, _)| seconds / usage.seconds), Target::AtLeast(target));
    row.as_likely(ours.log_likelihood, theirs.map(|(_, best)| best));
    Ok(())
}
