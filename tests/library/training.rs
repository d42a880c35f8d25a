//! Properties of whole fits.

use std::ops::ControlFlow;

use hmm_core::{Column, Corpus, Model, Random, Symbols, Values};
use hmm_em::{Settings, Stop, Topology, Trainer};
use hmm_emissions::{Categorical, Gaussian, Poisson};
use rand::{RngExt, SeedableRng};

use crate::generate::{Case, SPECS, Size, chain, factor};
use crate::{assert_close, for_seeds};

fn values(model: &Model) -> Vec<f64> {
    model.parameters().flat_map(|parameter| parameter.values.clone()).collect()
}

fn simple(spec: &str, states: usize, width: usize, spread: f64, seed: u64) -> Model {
    let mut random = Random::seed_from_u64(seed);
    chain(0, states, vec![factor(spec, "x", states, width, spread, &mut random)], &mut random)
}

#[test]
fn the_likelihood_never_falls_and_is_that_of_the_model_returned() {
    for_seeds(150, |seed| {
        let Case { model, corpus, mut random } = Case::new(seed, Size::Ordinary);
        let stationary = model.stationary().is_some() && random.random_bool(0.3);
        let settings = Settings { plain: random.random(), stationary, ..Settings::textbook(20) };
        let fit = match Trainer::from_model(model).with(settings).fit(&corpus) {
            Err(error) if error.to_string().contains("has no values") => return,
            fit => fit.unwrap(),
        };
        // A matrix held at its floor has a log-determinant that is only good to about 1e-8.
        let slack = if fit.is_degenerate() { 1e-7 } else { 1e-11 } * corpus.observations() as f64;
        assert!(fit.trace.windows(2).all(|pair| pair[1] >= pair[0] - slack), "{:?}", fit.trace);
        assert_eq!((fit.iterations(), fit.stop), (20, Stop::MaxIterations));
        assert_close(&[fit.log_likelihood], &[fit.model.score(&corpus).unwrap().log_likelihood], 1e-10, "final score");
    });
}

#[test]
fn the_same_bits_come_from_any_number_of_threads() {
    for (index, spec) in SPECS.into_iter().enumerate() {
        let lengths: Vec<_> = [9000].into_iter().chain((0..300).map(|k| 1 + k * 7 % 90)).collect();
        let truth = simple(spec, 3 + index, 3, 1.5, 5);
        let corpus = truth.sample(&lengths, 2).unwrap().corpus;
        let trainer = Trainer::from_template(truth).with(Settings {
            max_iterations: 30,
            restarts: Some(4),
            ..Settings::default()
        });
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            values(&pool.install(|| trainer.fit(&corpus)).unwrap().model)
        };
        let alone = on(1);
        assert!(alone == on(2) && alone == on(7), "{spec}");
    }
}

#[test]
fn units_and_offsets_do_not_change_the_path() {
    for family in [Gaussian::Diagonal, Gaussian::Tied, Gaussian::Full] {
        for_seeds(8, |seed| {
            let mut random = Random::seed_from_u64(seed);
            let corpus = simple("gaussian:full", 3, 2, 3.0, seed).sample(&[150, 90], seed).unwrap().corpus;
            let path =
                |corpus: &Corpus| Trainer::new(3, family).fit(corpus).unwrap().model.viterbi(corpus).unwrap().states;
            let (changed, power) = (random.random_range(0..2), random.random_range(-9.0..9.0));
            let expected = path(&corpus);
            for (scale, shift) in
                [(1e-9, 0.0), (1e9, 0.0), (1.0, 1e9), (10_f64.powf(power), -(10_f64.powf(power + power.abs())))]
            {
                let mut columns = corpus.columns().to_vec();
                let Values::Numbers(numbers) = corpus.columns()[changed].values() else { unreachable!() };
                columns[changed] =
                    Column::numbers("moved", numbers.values().iter().map(|x| x * scale + shift).collect());
                assert_eq!(
                    path(&Corpus::new(columns, corpus.lengths()).unwrap()),
                    expected,
                    "{family:?} × {scale} + {shift}"
                );
            }
        });
    }
}

#[test]
fn full_labels_give_the_counts() {
    let corpus = Corpus::from_symbols(&[&["a", "b", "b", "a"][..], &["b", "a"]]).unwrap();
    let corpus = corpus.with_labels(Symbols::encode(["X", "X", "Y", "Y", "X", "Y"].map(Some))).unwrap();
    let counting = Settings { smoothing: false, ..Settings::default() };
    let fit = Trainer::new(2, Categorical).with(counting).fit(&corpus).unwrap();
    assert_eq!(fit.model.names().unwrap(), ["X", "Y"]);
    let (third, two_thirds) = (1.0 / 3.0, 2.0 / 3.0);
    assert_close(
        &values(&fit.model),
        &[1.0, 0.0, third, two_thirds, 0.0, 1.0, third, two_thirds, two_thirds, third],
        1e-14,
        "counts",
    );
    assert_eq!(fit.model.start()[1], 0.0);

    let smoothed =
        Trainer::new(2, Categorical).with(Settings { pseudocount: 1.0, ..Settings::default() }).fit(&corpus).unwrap();
    assert_close(
        &values(&smoothed.model),
        &[0.75, 0.25, 0.4, 0.6, third, two_thirds, 0.4, 0.6, 0.6, 0.4],
        1e-14,
        "smoothed counts",
    );
}

#[test]
fn a_few_labels_name_the_states() {
    let emission = Gaussian::Diagonal.factor(&["x"], vec![5.0, -5.0, 0.0], vec![1.0; 3]).unwrap();
    let sample = chain(0, 3, vec![emission], &mut Random::seed_from_u64(1)).sample(&[600], 1).unwrap();
    let label =
        |(row, &state): (usize, &u16)| (row % 50 == 0 && state < 2).then_some(["high", "low", ""][state as usize]);
    let corpus = sample.corpus.with_labels(Symbols::encode(sample.states.iter().enumerate().map(label))).unwrap();
    let model = Trainer::new(3, Gaussian::Diagonal).fit(&corpus).unwrap().model;
    for (state, mean) in model.parameter("means").unwrap().values.iter().enumerate() {
        let expected = [("high", 5.0), ("low", -5.0)]
            .iter()
            .find(|known| known.0 == model.name(state))
            .map_or(0.0, |known| known.1);
        assert!((mean - expected).abs() < 0.3, "{} has mean {mean}", model.name(state));
    }
}

#[test]
fn frozen_entries_stay_and_the_rest_is_maximised() {
    for spec in ["gaussian", "gaussian:full", "categorical", "poisson"] {
        let corpus = simple(spec, 3, 2, 2.0, 1).sample(&[300, 300], 1).unwrap().corpus;
        let free = simple(spec, 3, 2, 2.0, 2);
        let name = free.factors()[0].parameters()[0].shape.name;
        let start = free.freeze("transitions", &[0, 1]).unwrap().freeze(name, &[2, 0]).unwrap();
        let settings = Settings { freeze: vec!["start".into()], tolerance: 1e-13, ..Settings::default() };
        let fit = Trainer::from_model(start.clone()).with(settings).fit(&corpus).unwrap();
        let held = |model: &Model| {
            (model.start().to_vec(), model.transitions()[1], model.parameter(name).unwrap().of_state(2)[0])
        };
        assert_eq!(held(&fit.model), held(&start), "{spec}");
        assert_eq!(fit.parameters, free.free_parameters() - 4, "{spec}");
        for step in [-1e-3, 1e-3].into_iter().filter(|_| spec != "categorical") {
            let mut nudged: Vec<_> = fit.model.parameters().cloned().collect();
            nudged[2].values[5] += step;
            assert!(
                fit.model.with_parameters(nudged).unwrap().score(&corpus).unwrap().log_likelihood < fit.log_likelihood,
                "{spec}"
            );
        }
    }
}

#[test]
fn a_stationary_fit_is_a_maximum_along_every_transition() {
    let corpus = simple("poisson", 3, 1, 6.0, 4).sample(&[6; 60], 1).unwrap().corpus;
    let settings = Settings { stationary: true, tolerance: 1e-14, ..Settings::default() };
    let fit = Trainer::new(3, Poisson::FAMILY).with(settings).fit(&corpus).unwrap();
    assert_close(
        &hmm_core::markov::step(fit.model.transitions(), fit.model.start()),
        fit.model.start(),
        1e-14,
        "start",
    );
    assert_eq!(fit.parameters, 9);
    for (gainer, loser) in (0..9).flat_map(|k| [(k, k / 3 * 3 + (k + 1) % 3), (k / 3 * 3 + (k + 1) % 3, k)]) {
        let mut transitions = fit.model.transitions().to_vec();
        let step = 1e-3 * transitions[loser];
        (transitions[gainer], transitions[loser]) = (transitions[gainer] + step, transitions[loser] - step);
        let nudged = Model::new(
            hmm_core::markov::stationary(&transitions, 3).unwrap(),
            transitions,
            fit.model.factors().to_vec(),
        );
        assert!(nudged.unwrap().score(&corpus).unwrap().log_likelihood < fit.log_likelihood + 1e-9);
    }
}

#[test]
fn a_left_right_fit_keeps_its_order_and_zeros() {
    let emission = Gaussian::Diagonal.factor(&["x"], vec![9.0, 0.0, 4.0], vec![1.0; 3]).unwrap();
    let truth =
        Model::new(vec![1.0, 0.0, 0.0], vec![0.9, 0.1, 0.0, 0.0, 0.9, 0.1, 0.0, 0.0, 1.0], vec![emission]).unwrap();
    let corpus = truth.sample(&[40; 60], 1).unwrap().corpus;
    let settings = Settings { topology: Topology::LeftRight, pseudocount: 0.1, ..Settings::default() };
    let fit = Trainer::new(3, Gaussian::Diagonal).with(settings).fit(&corpus).unwrap();
    assert_close(&values(&fit.model), &values(&truth), 0.15, "parameters");
    assert!(
        values(&fit.model).iter().zip(values(&truth)).take(12).all(|(&found, truth)| (found == 0.0) == (truth == 0.0))
    );
    assert_eq!(fit.parameters, 8);
}

#[test]
fn a_start_that_collapses_onto_a_few_equal_points_loses() {
    let mut values: Vec<f64> = Vec::new();
    let noise = Gaussian::Diagonal.factor(&["x"], vec![0.0, 1.5], vec![1.0; 2]).unwrap();
    let corpus =
        Model::new(vec![0.5; 2], vec![0.9, 0.1, 0.1, 0.9], vec![noise]).unwrap().sample(&[100], 3).unwrap().corpus;
    let Values::Numbers(numbers) = corpus.columns()[0].values() else { unreachable!() };
    values.extend(numbers.values().iter().chain([4.0; 4]));
    let corpus = Corpus::from_numbers(&[values]).unwrap();
    let spike = Gaussian::Diagonal.factor(&["x0"], vec![0.7, 4.0], vec![1.5, 0.01]).unwrap();
    let collapsed =
        Trainer::from_model(Model::new(vec![0.5; 2], vec![0.5; 4], vec![spike]).unwrap()).fit(&corpus).unwrap();
    let sound = Trainer::new(2, Gaussian::Diagonal).fit(&corpus).unwrap();
    assert!(collapsed.is_degenerate() && !sound.is_degenerate() && collapsed.log_likelihood > sound.log_likelihood);
}

#[test]
fn an_observer_can_interrupt() {
    let model = simple("poisson", 3, 2, 1.0, 1);
    let corpus = model.sample(&[500], 1).unwrap().corpus;
    let observer = |progress: hmm_em::Progress| {
        if progress.iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    for trainer in [Trainer::from_model(model.clone()), Trainer::from_template(model)] {
        let fit = trainer.fit_observed(&corpus, &observer).unwrap();
        assert!(fit.stop == Stop::Interrupted && fit.iterations() <= 3);
    }
}

#[test]
fn an_alphabet_of_150_000_symbols_trains() {
    let words: Vec<Vec<String>> =
        (0..15_000).map(|line| (0..20).map(|k| format!("w{}", (line * 20 + k) % 150_000)).collect()).collect();
    let fit = Trainer::new(1, Categorical).fit(&Corpus::from_symbols(&words).unwrap()).unwrap();
    assert_close(&[fit.log_likelihood], &[-300_000.0 * 150_000_f64.ln()], 1e-12, "uniform likelihood");
}

#[test]
fn a_long_fit_never_makes_new_orders_of_known_symbols_impossible() {
    let corpus = Corpus::from_symbols(&[["a", "b", "c"].repeat(30)]).unwrap();
    let reversed = Corpus::from_symbols(&[["c", "c", "b", "a", "a"]]).unwrap();
    for plain in [true, false] {
        let fit =
            Trainer::new(3, Categorical).with(Settings { plain, ..Settings::textbook(300) }).fit(&corpus).unwrap();
        assert_close(&[fit.log_likelihood], &[0.0], 1e-12, "a cycle is certain");
        assert!(fit.model.score(&reversed).unwrap().log_likelihood.is_finite() && fit.model.viterbi(&reversed).is_ok());
    }
}

#[test]
fn a_column_that_one_state_never_shows_does_not_collapse() {
    let emission = Gaussian::Diagonal.factor(&["x", "y"], vec![0.0, 0.0, 3.0, 0.0], vec![1.0; 4]).unwrap();
    let truth = Model::new(vec![0.5; 2], vec![0.9, 0.1, 0.1, 0.9], vec![emission]).unwrap();
    for seed in 0..16 {
        let sample = truth.sample(&[600], seed).unwrap();
        let Values::Numbers(y) = sample.corpus.columns()[1].values() else { unreachable!() };
        // The first state shows y once.
        let stray = sample.states.iter().position(|&state| state == 0).unwrap();
        let shown =
            (0..600).map(|row| if sample.states[row] == 1 || row == stray { y.values().get(row) } else { f64::NAN });
        let corpus =
            Corpus::new(vec![sample.corpus.columns()[0].clone(), Column::numbers("y", shown.collect())], [600])
                .unwrap();
        assert!(!Trainer::new(2, Gaussian::Diagonal).fit(&corpus).unwrap().is_degenerate(), "seed {seed}");
    }
}

#[test]
fn weights_of_zero_remove_sequences_and_shares_keep_the_criteria() {
    let near: Vec<f64> = (0..60).map(|t| f64::from(t / 10 % 2) * 5.0 + f64::from(t * 7 % 11) / 10.0).collect();
    let far: Vec<_> = near.iter().map(|x| x * 1e3 + 1e5).collect();
    let fit = |sequences: &[&[f64]], weights: &[f64]| {
        Trainer::new(2, Gaussian::Diagonal)
            .fit(&Corpus::from_numbers(sequences).unwrap().with_weights(weights.to_vec()).unwrap())
            .unwrap()
    };
    let alone = fit(&[&near], &[1.0]);
    assert_eq!(values(&fit(&[&far, &near], &[0.0, 1.0]).model), values(&alone.model));
    assert_close(&[fit(&[&near], &[0.001]).bic()], &[alone.bic()], 1e-6, "BIC");
}

#[test]
fn left_right_labels_take_the_order_in_which_they_occur() {
    let labels = Symbols::encode(["middle", "late", "early", "middle"].map(Some));
    let corpus = Corpus::from_symbols(&[["a", "b", "c", "c"], ["a", "a", "b", "c"]]).unwrap();
    let codes = hmm_core::Codes::U8(vec![3, 1, 2, 2, 3, 0, 1, 2]);
    let corpus = corpus.with_labels(Symbols::new(labels.alphabet().clone(), codes)).unwrap();
    let fit = Trainer::new(3, Categorical)
        .with(Settings { topology: Topology::LeftRight, ..Settings::default() })
        .fit(&corpus);
    assert_eq!(fit.unwrap().model.names().unwrap(), ["early", "middle", "late"]);
}
