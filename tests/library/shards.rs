//! A corpus in parts against the corpus in one piece.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use hmm_core::emission::{Factor, Schema};
use hmm_core::{Column, Corpus, Error, Model, Random, Result};
use hmm_em::{Fit, Remote, Settings, Shard, Statistics, Summary, Topology, Trainer};
use hmm_emissions::{Gaussian, families};
use rand::{RngExt, SeedableRng};

use crate::families::examples;
use crate::generate::{Case, Size, chain, factor, with_gaps};
use crate::{assert_close, for_seeds};

fn values(model: &Model) -> Vec<f64> {
    model.parameters().flat_map(|parameter| parameter.values.clone()).collect()
}

/// Shards of `each` sequences.
fn shards(model: &Model, corpus: &Corpus, each: usize, settings: &Settings) -> Vec<Shard> {
    let sequences: Vec<_> = (0..corpus.sequences()).map(|sequence| corpus.rows(sequence)).collect();
    sequences.chunks(each).map(|part| Shard::new(model, &corpus.excerpt(part).unwrap(), settings).unwrap()).collect()
}

fn merged(shards: &[Shard], model: &Model) -> Result<Statistics> {
    let mut all = shards[0].statistics(model)?;
    for shard in &shards[1..] {
        all.merge(&Statistics::from_bytes(&shard.statistics(model)?.to_bytes()).unwrap())?;
    }
    Ok(all)
}

fn example(spec: &str, sequences: usize) -> (Model, Corpus) {
    let mut random = Random::seed_from_u64(3);
    let model = chain(0, 3, vec![factor(spec, "x", 3, 2, 2.0, &mut random)], &mut random);
    let corpus = model.sample(&vec![101; sequences], 1).unwrap().corpus;
    (model, corpus)
}

#[track_caller]
fn assert_same_update(model: &Model, corpus: &Corpus, each: usize, settings: Settings) {
    let settings = Settings { max_iterations: 1, plain: true, ..settings };
    let whole = Trainer::from_model(model.clone()).with(settings.clone()).fit(corpus).unwrap();
    let statistics = merged(&shards(model, corpus, each, &settings), model).unwrap();
    let next = statistics.update(model, &settings).unwrap();
    assert_close(&[statistics.log_likelihood()], &whole.trace[..1], 1e-11, &model.spec());
    assert_close(&values(&next), &values(&whole.model), 1e-8, &model.spec());
    assert_eq!(next.free_parameters(), whole.model.free_parameters());
}

#[test]
fn an_update_from_shards_is_that_of_the_whole_in_every_family() {
    let mut random = Random::seed_from_u64(0);
    for emission in examples() {
        let model = chain(0, 2, vec![emission], &mut random);
        // Shards this small differ in whether they have gaps or large counts, and so in their kernels.
        let corpus = with_gaps(&model.sample(&[6; 90], 1).unwrap().corpus, 0.05, &mut random);
        let corpus = corpus.with_weights((0..90).map(|_| random.random_range(0.5..3.0)).collect()).unwrap();
        assert_same_update(&model, &corpus, 1, Settings::default());
    }
}

#[test]
fn an_update_keeps_to_the_settings_and_to_zeros() {
    let (model, corpus) = example("categorical", 12);
    let (settings, mut random) = (Settings { pseudocount: 2.0, ..Settings::default() }, Random::seed_from_u64(0));
    assert_same_update(&model, &corpus, 5, Settings { freeze: vec!["emission".into()], ..settings.clone() });
    assert_same_update(&model.freeze("transitions", &[1]).unwrap(), &corpus, 5, settings.clone());
    assert_same_update(&chain(2, 3, model.factors().to_vec(), &mut random), &corpus, 5, settings.clone());
    let steady = model.with_start(model.stationary().unwrap()).unwrap();
    assert_same_update(&steady, &corpus, 5, Settings { stationary: true, ..settings.clone() });

    let ordered = Settings { topology: Topology::LeftRight, ..settings };
    let next = merged(&shards(&model, &corpus, 5, &ordered), &model).unwrap().update(&model, &ordered).unwrap();
    assert_eq!((next.start(), &next.transitions()[6..]), (&[1.0, 0.0, 0.0][..], &[0.0, 0.0, 1.0][..]));
}

#[test]
fn a_constant_or_missing_part_does_not_move_the_floor() {
    let schema = Schema::numbers(["x0"]);
    let emission = Factor::new(families().find("gaussian").unwrap(), schema, 2, vec![vec![2.0, 900.0], vec![1.0; 2]]);
    let model = Model::new(vec![0.5; 2], vec![0.5; 4], vec![emission.unwrap()]).unwrap();
    let (varied, constant, missing) = ([1.0, 2.0, 4.0, 3.0], [900.0; 4], [f64::NAN; 4]);
    let floor = |parts: &[[f64; 4]]| {
        let parts = shards(&model, &Corpus::from_numbers(parts).unwrap(), 1, &Settings::default());
        let next = merged(&parts, &model)?.update(&model, &Settings::default())?;
        Ok::<_, Error>(next.parameter("variances").unwrap().values[1])
    };
    let expected = floor(&[varied, constant]).unwrap();
    assert!(0.0 < expected && expected < 1e-9);
    assert_eq!(floor(&[missing, constant, varied, missing]), Ok(expected));
    assert!(floor(&[constant, [2.0; 4]]).unwrap() > 0.0);
    assert_eq!(floor(&[missing, missing]), Err(Error::Corpus("column x0 has no values".into())));
}

#[test]
fn statistics_under_other_parameters_are_refused() {
    let ((model, corpus), settings) = (example("poisson", 4), Settings::default());
    let shard = Shard::new(&model, &corpus, &settings).unwrap();
    let mut statistics = shard.statistics(&model).unwrap();
    let (next, before) = (statistics.update(&model, &settings).unwrap(), statistics.to_bytes());
    let refusal = Error::Settings("these statistics were computed under other parameters".into());
    assert_eq!(statistics.merge(&shard.statistics(&next).unwrap()), Err(refusal.clone()));
    assert_eq!(statistics.update(&next, &settings).unwrap_err(), refusal);
    assert_eq!(statistics.to_bytes(), before);
    assert_ne!(model.digest(), model.with_columns(&["x1".into(), "x0".into()]).unwrap().digest());
    assert!(shard.statistics(&example("gaussian", 1).0).is_err());
}

#[test]
fn bytes_hold_every_bit_and_damage_is_refused_without_a_panic() {
    for_seeds(300, |seed| {
        let (Case { model, corpus, mut random }, settings) = (Case::new(seed, Size::Enumerable), Settings::default());
        let statistics = Shard::new(&model, &corpus, &settings).unwrap().statistics(&model).unwrap();
        let mut bytes = statistics.to_bytes();
        assert_eq!(Statistics::from_bytes(&bytes).unwrap().to_bytes(), bytes);
        let cut = random.random_range(0..bytes.len());
        assert!(Statistics::from_bytes(&bytes[..cut]).is_err());
        bytes[cut] ^= random.random_range(1..=255_u8);
        assert!(Statistics::from_bytes(&bytes).is_err());
        // With a matching checksum the damage reaches the decoder, which may accept a changed number.
        let checksum = crc32fast::hash(&bytes[16..]).to_le_bytes();
        bytes[12..16].copy_from_slice(&checksum);
        if let Ok(mut damaged) = Statistics::from_bytes(&bytes) {
            let _ = (damaged.update(&model, &settings), damaged.merge(&statistics));
        }
    });
}

/// Every later release must go on reading this file, so it is never rewritten.
#[test]
fn the_stored_statistics_of_version_1_give_their_update() {
    let factor = |spec, schema, values| Factor::new(families().find(spec).unwrap(), schema, 2, values).unwrap();
    let factors = vec![
        factor("gaussian", Schema::numbers(["x"]), vec![vec![0.0, 100.0], vec![1.0; 2]]),
        factor("categorical", Schema::symbols(["a", "b"]), vec![vec![0.5; 4]]),
    ];
    let model = Model::new(vec![0.5; 2], vec![0.5; 4], factors).unwrap();
    // One sequence: 1 a, 3 a, 99 a, 103 b.
    let statistics = Statistics::from_bytes(include_bytes!("../formats/v1.statistics")).unwrap();
    let next = statistics.update(&model, &Settings::default()).unwrap();
    let expected = [1.0, 0.0, 0.5, 0.5, 0.0, 1.0, 2.0, 101.0, 1.0, 4.0, 1.0, 0.0, 0.5, 0.5];
    assert_close(&values(&next), &expected, 1e-12, "the update");
    assert_eq!((statistics.summary().sequences(), statistics.summary().observations()), (1, 4));
}

/// Shards in this process, which fail on one call.
struct Parts {
    shards: Vec<Shard>,
    summary: Summary,
    calls: AtomicUsize,
    failing: usize,
}

impl Parts {
    fn new(model: &Model, corpus: &Corpus, failing: usize) -> Self {
        let shards = shards(model, corpus, 7, &Settings::default());
        let (mut samples, mut before) = (vec![Vec::new(); corpus.columns().len()], 0);
        for shard in &shards {
            samples.iter_mut().zip(shard.samples(before, corpus.observations())).for_each(|(all, own)| all.extend(own));
            before += shard.summary().observations();
        }
        let summary = merged(&shards, model).unwrap().summary().clone().with_samples(samples).unwrap();
        Self { shards, summary, calls: 0.into(), failing }
    }

    fn call(&self) -> Result<()> {
        if self.calls.fetch_add(1, Ordering::Relaxed) == self.failing {
            Err(Error::Fault("lost".into()))
        } else {
            Ok(())
        }
    }

    fn fit(&self, trainer: &Trainer, corpus: &Corpus) -> Result<Fit> {
        let pilot = corpus.excerpt(&[corpus.rows(0), corpus.rows(1), corpus.rows(2)])?;
        trainer.fit_remote(self, &pilot, &|_| ControlFlow::Continue(()))
    }
}

impl Remote for Parts {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn statistics(&self, model: &Model) -> Result<Statistics> {
        self.call().and_then(|()| merged(&self.shards, model))
    }

    fn cross_fit(&self, model: &Model) -> Result<Vec<f64>> {
        self.call()?;
        let mut all = vec![0.0; model.transitions().len()];
        for shard in &self.shards {
            all.iter_mut().zip(shard.cross_fit(model)?).for_each(|(total, more)| *total += more);
        }
        Ok(all)
    }
}

#[test]
fn a_remote_fit_is_that_of_the_whole() {
    for spec in ["categorical", "poisson", "gaussian:full"] {
        let (model, corpus) = example(spec, 130);
        let parts = Parts::new(&model, &corpus, usize::MAX);
        let whole = Shard::new(&model, &corpus, &Settings::default()).unwrap();
        assert_eq!(parts.summary(), whole.summary());
        let trainer = Trainer::from_model(model).with(Settings { max_iterations: 12, ..Settings::default() });
        let (found, expected) = (parts.fit(&trainer, &corpus).unwrap(), trainer.fit(&corpus).unwrap());
        assert_close(&found.trace, &expected.trace, 1e-12, spec);
        assert_close(&values(&found.model), &values(&expected.model), 1e-9, spec);
        assert_close(&[found.bic()], &[expected.bic()], 1e-12, spec);
    }
}

#[test]
fn a_remote_fit_searches_and_revives_and_swallows_no_fault() {
    let values = (0..600).map(|row| f64::from(row / 10 % 3) * 9.0 + f64::from(row * row % 7) / 3.0);
    let corpus = Corpus::new(vec![Column::numbers("x", values.collect())], [30; 20]).unwrap();
    // Under the floor for rounded data, a state on one of these few values would be a maximum of its own.
    let settings = Settings { rounding: false, ..Settings::default() };
    let fresh = Trainer::new(3, Gaussian::Diagonal).with(Settings { restarts: Some(4), ..settings.clone() });
    let (best, twins) = (fresh.fit(&corpus).unwrap(), fresh.template(&corpus).unwrap());
    for trainer in [fresh, Trainer::from_model(twins.clone()).with(settings)] {
        let parts = Parts::new(&twins, &corpus, usize::MAX);
        assert_close(&[parts.fit(&trainer, &corpus).unwrap().log_likelihood], &[best.log_likelihood], 1e-6, "the fit");
        for failing in 0..parts.calls.into_inner() {
            let outcome = Parts::new(&twins, &corpus, failing).fit(&trainer, &corpus);
            assert!(outcome.is_err_and(|error| error.is_fault()), "call {failing}");
        }
    }
}
