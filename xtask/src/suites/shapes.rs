//! One update on shapes drawn from the seed.

use hmm_core::Random;
use rand::{RngExt, SeedableRng};

use crate::bench::Bench;
use crate::machine::Peak;
use crate::ours::Operation;
use crate::peers::Peer;
use crate::table::{Summary, Table, Target};
use crate::workload::{Kind, Lengths, Workload};

const KINDS: [Kind; 4] = [Kind::Categorical, Kind::Gaussian, Kind::Poisson, Kind::FullGaussian];
/// A shape that reaches this percentage of the peak needs no speed-up.
const SHARE: f64 = 50.0;

/// Where shapes are drawn from, and what is asked of them.
struct Range {
    name: &'static str,
    count: usize,
    states: usize,
    columns: usize,
    lengths: Lengths,
    speed_up: f64,
}

pub fn similar(bench: &mut Bench) {
    let range = Range { name: "similar", count: 15, states: 50, columns: 40, lengths: Lengths::Gamma, speed_up: 25.0 };
    run(bench, &range, |table| table.with(Summary::GeometricMean(40.0)));
}

pub fn whole_range(bench: &mut Bench) {
    let lengths = Lengths::HeavyTailed;
    run(bench, &Range { name: "shape", count: 20, states: 300, columns: 100, lengths, speed_up: 15.0 }, |table| table);
}

fn run(bench: &mut Bench, range: &Range, finish: fn(Table) -> Table) {
    let Range { name, count, states, columns, speed_up, .. } = *range;
    let peak = Peak::measure();
    let tails = if matches!(range.lengths, Lengths::HeavyTailed) { " Lengths are heavy-tailed." } else { "" };
    let about = format!(
        "Nanoseconds per observation for one update, with 2 to {states} states and 1 to {columns} columns, from a \
         few long sequences to many short ones.{tails} The share of the peak ({peak}) counts the emission's \
         multiply-adds as well as 3N² per observation: 2ND for Poisson, 4ND for a diagonal Gaussian, ND(D + 3) for a \
         full one, and none for symbols."
    );
    bench.table(finish(Table::new(name, about)));
    let random = &mut Random::seed_from_u64(bench.seed ^ (count as u64) << 32);
    for index in 0..count {
        let workload = draw(range, index, random);
        bench.row(&format!("{name}-{index}"), |bench, row| {
            row.show("shape", workload.scaled(bench.scale));
            let mut case = bench.case(&workload)?;
            case.name = workload.to_string();
            let peers = [Peer::Scaling, Peer::HmmlearnRs, Peer::Dynamax];
            let race = bench.peers.race(row, &case, Operation::Update, &peers)?;
            let share = peak.share(workload.chain_work() + workload.emission_work(), race.nanoseconds);
            row.speed_up(race.ratio, Target::None);
            row.check("peak", share, "%", Target::None);
            let margins = [race.ratio.map(|ratio| ratio / speed_up), (share >= SHARE).then_some(share / SHARE)];
            row.goal(format!("{speed_up}× or {SHARE}%"), margins.into_iter().flatten().reduce(f64::max));
            Ok(())
        });
    }
}

/// Families and lengths take turns, so that every seed covers them all. Sizes are uniform in their logarithm.
fn draw(range: &Range, index: usize, random: &mut Random) -> Workload {
    let mut between = |least: usize, most: usize| {
        random.random_range((least as f64).ln()..(most as f64 + 1.0).ln()).exp().max(least as f64) as usize
    };
    let kind = KINDS[index % KINDS.len()];
    let width = if kind == Kind::Categorical { between(2, 5000) } else { between(1, range.columns) };
    let unit = Workload { lengths: range.lengths, ..Workload::new("", kind, between(2, range.states), width, [1, 1]) };
    // About as much work and memory as the eight workloads have.
    let columns = if kind == Kind::Categorical { 1 } else { width };
    let observations = (5_000_000_000 / (unit.chain_work() + unit.emission_work())).min(8_000_000 / columns);
    let observations = observations.clamp(20_000, 1_000_000);
    let sequences = match index % 3 {
        0 => between(1, 12),
        1 => observations / between(100, 1000),
        _ => observations / between(5, 100),
    };
    Workload { sequences, length: observations / sequences, ..unit }
}
