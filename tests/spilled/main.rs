//! Whatever goes through the temporary file gives the same bits as in memory.

#[allow(dead_code)]
#[path = "../library/generate.rs"]
mod generate;
mod reading;

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::sync::Mutex;

use generate::{Case, Size, chain, factor};
use hmm_core::memory::{self, Budget};
use hmm_core::{Corpus, Decoding, Model, Packed, Packing, Random, Store, Symbols};
use hmm_em::{Criterion, Expectations, Fit, Selector, Settings, Topology, Trainer};
use hmm_emissions::{Poisson, families};
use rand::{RngExt, SeedableRng};

/// Runs `job` without a budget and with little or no room for stores, and returns the one result that they give.
/// The job is told whether there is a budget.
#[track_caller]
fn alike<T: PartialEq + Debug>(job: impl Fn(bool) -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let with = |for_stores: usize| {
        memory::set_budget(Budget { total: usize::MAX, for_stores });
        job(for_stores < usize::MAX)
    };
    let expected = with(usize::MAX);
    for room in [0, 20_000] {
        assert!(with(room) == expected, "the result differs with {room} bytes for stores");
    }
    expected
}

/// The corpus in stores that follow the budget.
fn stored(corpus: &Corpus) -> Corpus {
    corpus.excerpt(corpus.spans()).unwrap()
}

fn counts(lengths: &[usize]) -> (Model, Corpus) {
    let random = &mut Random::seed_from_u64(1);
    let model = chain(0, 3, vec![factor("poisson", "x", 3, 3, 2.0, random)], random);
    let corpus = model.sample(lengths, 2).unwrap().corpus;
    (model, corpus)
}

fn outcome(fit: &Fit) -> (u128, Vec<f64>, usize) {
    (fit.model.digest(), fit.trace.clone(), fit.starts_at_best)
}

#[test]
fn a_store_behaves_as_a_list() {
    let random = &mut Random::seed_from_u64(0);
    let mut list: Vec<u64> = (0..300_000).map(|_| random.random_range(0..100_000)).collect();
    let sorted = alike(|budgeted| {
        let mut store = Store::collect(list[..299_995].iter().copied()).unwrap();
        list[299_995..].iter().for_each(|&entry| store.push(entry).unwrap());
        assert_eq!(store.in_memory().is_none(), budgeted);
        // These cross a page of the file, and the start of the entries that are still held.
        for range in [0..1, 131_000..132_000, 299_990..300_000, 299_999..300_000, 7..7] {
            assert_eq!(store.read(range.clone()), &list[range]);
        }
        store.sorted().unwrap().iter().collect::<Vec<_>>()
    });
    list.sort_unstable();
    assert!(sorted == list);
}

#[test]
fn every_kind_of_sweep() {
    let mut spilled = 0;
    for seed in 0..60 {
        let Case { model, corpus, .. } = Case::new(seed, Size::Ordinary);
        spilled += usize::from(corpus.bytes() > 20_000);
        _ = alike(|budgeted| {
            let corpus = stored(&corpus);
            assert!(corpus.bytes() <= 20_000 || corpus.is_in_memory() != budgeted);
            let packed = Packed::new(&model, &corpus, Packing::default()).unwrap();
            let decoded = [Decoding::Posteriors, Decoding::Filtered].map(|decoding| {
                packed
                    .decode(&model, decoding)
                    .map(|found| (found.states, found.log_probabilities, found.probabilities))
            });
            let expected =
                Expectations::new(&model, &packed).map(|found| [found.transitions(), found.emission(0)].concat());
            (packed.score(&model), decoded, packed.draw_paths(&model, 2, seed), expected)
        });
    }
    assert!(spilled > 10);
}

#[test]
fn more_sequences_than_are_sorted_at_once() {
    let lengths: Vec<_> =
        (0..140_000).map(|number| if number == 100_000 { 90_000 } else { 1 + number * 7 % 5 }).collect();
    let (model, corpus) = counts(&lengths);
    let (scores, path) = alike(|_| {
        let packed = Packed::new(&model, &stored(&corpus), Packing::default()).unwrap();
        (packed.score(&model).unwrap(), packed.viterbi(&model).unwrap().states)
    });
    let shards: Vec<_> = corpus.shards().map(Result::unwrap).collect();
    assert_eq!(shards.iter().map(|shard| shard.corpus.sequences()).sum::<usize>(), lengths.len());
    assert!(shards.len() > 2);
    for shard in shards {
        let own = model.score(&shard.corpus).unwrap().per_sequence;
        assert!(own.iter().zip(&scores.per_sequence[shard.first_sequence..]).all(|(a, b)| (a / b - 1.0).abs() < 1e-12));
        assert!(path[shard.first_row..].starts_with(&model.viterbi(&shard.corpus).unwrap().states));
    }
}

#[test]
fn fits_selections_and_classes() {
    let corpus = counts(&[40; 60]).1.with_weights((0..60).map(|number| f64::from(number % 4)).collect()).unwrap();
    for topology in [Topology::Ergodic, Topology::LeftRight] {
        let trainer =
            Trainer::new(3, Poisson::FAMILY).with(Settings { topology, restarts: Some(8), ..Settings::default() });
        alike(|_| outcome(&trainer.fit(&stored(&corpus)).unwrap()));
    }
    let settings = Settings { restarts: Some(2), ..Settings::default() };
    let selector = Selector { criterion: Criterion::CrossValidation(2), settings, ..Selector::new(2..=3, families()) };
    alike(|_| {
        let candidates = selector.select(&stored(&corpus)).unwrap().candidates.into_iter();
        let fitted = candidates.map(|candidate| candidate.outcome.unwrap());
        fitted.map(|fitted| (outcome(&fitted.fit), fitted.icl, fitted.held_out)).collect::<Vec<_>>()
    });
    let classes = Symbols::encode((0..60).map(|number| Some(["a", "b", "c"][number % 3])));
    alike(|_| {
        let trainer = Trainer::new(2, Poisson::FAMILY).with(selector.settings.clone());
        let fits = trainer.fit_classes(&stored(&corpus), &classes, &|_| ControlFlow::Continue(())).unwrap();
        fits.iter().map(|class| (outcome(&class.fit), class.share)).collect::<Vec<_>>()
    });
}

/// Starts come from a thinned corpus here, which must not lose a label that occurs in one place only.
#[test]
fn a_large_partly_labelled_corpus() {
    let rates = Poisson::factor(&["x"], vec![vec![1.0, 10.0, 40.0]]).unwrap();
    let model = Model::new(
        vec![0.4, 0.3, 0.3],
        [[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]].concat(),
        vec![rates],
    );
    let sample = model.unwrap().sample(&[300; 4000], 3).unwrap();
    let known =
        |row: usize| (600_301..600_600).contains(&row).then(|| ["low", "middle", "high"][sample.states[row] as usize]);
    let corpus = sample.corpus.clone().with_labels(Symbols::encode((0..1_200_000).map(known))).unwrap();
    let settings = Settings { restarts: Some(1), max_iterations: 6, ..Settings::default() };
    let rates = alike(|_| {
        let model = Trainer::new(3, Poisson::FAMILY).with(settings.clone()).fit(&stored(&corpus)).unwrap().model;
        let state = |name| (0..3).position(|state| model.name(state) == name).unwrap();
        ["low", "middle", "high"].map(|name| model.parameter("rates").unwrap().values[state(name)])
    });
    assert!(rates.iter().zip([1.0, 10.0, 40.0]).all(|(found, rate)| (found / rate - 1.0).abs() < 0.02), "{rates:?}");
}
