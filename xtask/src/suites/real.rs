//! One update on a real treebank and a real genome.

use anyhow::Result;
use hmm_core::Model;
use hmm_core::emission::{Factor, Schema};
use hmm_em::{Settings, Trainer};

use crate::bench::Bench;
use crate::case::Case;
use crate::input::Input;
use crate::ours::Operation;
use crate::peers::Peer;
use crate::table::{Table, Target};
use crate::workload::Kind;

pub fn run(bench: &mut Bench) {
    let about = "Nanoseconds per observation for one update: on the English Web Treebank's training words from a \
                 random start, and on the genome of *C. diphtheriae* with sticky states near convergence.";
    bench.table(Table::new("real", about));
    let rows = [("ewt", "ewt/train.words.txt", 17, 40.0), ("diphtheriae", "c_diphtheriae.fa.gz", 2, 15.0)];
    for (name, file, states, target) in rows {
        bench.row(name, |bench, row| {
            let whole = Input::real(file)?.case(Kind::Categorical, states, bench.seed)?;
            let case = whole.prefix(bench.scaled(whole.corpus.observations()))?;
            let case = if name == "ewt" { case } else { sticky(case)? };
            row.show("states", states);
            row.show("observations", case.corpus.observations());
            let race = bench.peers.race(row, &case, Operation::Update, &[Peer::Log, Peer::Scaling])?;
            row.speed_up(race.ratio, Target::AtLeast(target));
            Ok(())
        });
    }
}

/// The fit of an AT-rich and a GC-rich state that start out switching once in a thousand bases.
fn sticky(case: Case) -> Result<Case> {
    let (family, schema) = (case.factor().family().clone(), Schema::clone(case.factor().schema()));
    let rich = |pair: &'static str| schema.symbols.iter().map(move |base| if pair.contains(base) { 0.3 } else { 0.2 });
    let probabilities = rich("AT").chain(rich("GC")).collect();
    let factor = Factor::new(family, schema, 2, vec![probabilities])?;
    let start = Model::new(vec![0.5; 2], vec![0.999, 0.001, 0.001, 0.999], vec![factor])?;
    let settings = Settings { plain: true, max_iterations: 300, ..Settings::default() };
    Ok(Case { model: Trainer::from_model(start).with(settings).fit(&case.corpus)?.model, ..case })
}
