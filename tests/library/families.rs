//! Every family through the conformance test, and selection among them.

use hmm_core::emission::{Factor, Schema};
use hmm_core::{Corpus, Model, Random};
use hmm_em::{Choice, Criterion, Selector};
use hmm_emissions::{Gamma, Gaussian, families};
use rand::SeedableRng;

use crate::generate::chain;
use crate::{assert_close, oracle};

fn emission(spec: &str, states: usize, columns: usize, values: &[&[f64]]) -> Factor {
    let schema = match spec {
        "categorical" => Schema::symbols((0..columns).map(|k| format!("s{k}"))),
        _ => Schema::numbers((0..columns).map(|k| format!("x{k}"))),
    };
    Factor::new(families().find(spec).unwrap(), schema, states, values.iter().map(|values| values.to_vec()).collect())
        .unwrap()
}

/// Two states over two columns, or over three where the columns are outcomes.
pub fn examples() -> Vec<Factor> {
    let (means, mixed_means) = (&[0.0, 1.0, 6.0, -4.0][..], &[0.0, 1.0, 5.0, 2.0, 12.0, -4.0, 18.0, -9.0][..]);
    let (first, second) = ([1.0, 0.6, 0.6, 2.0], [1.5, -0.5, -0.5, 1.0]);
    let (shares, weights) = (&[0.7, 0.2, 0.1, 0.05, 0.15, 0.8][..], &[0.3, 0.7, 0.55, 0.45][..]);
    let two = |spec, values: &[&[f64]]| emission(spec, 2, 2, values);
    vec![
        emission("categorical", 2, 3, &[shares]),
        emission("multinomial", 2, 3, &[shares]),
        two("bernoulli", &[&[0.1, 0.8, 0.9, 0.0]]),
        two("poisson", &[&[0.5, 20.0, 7.0, 400.0]]),
        two("poisson", &[&[0.5, 20_000.0, 7.0, 21_000.0]]),
        two("negative-binomial", &[&[1.0, 20.0, 15.0, 3.0], &[0.8, 5.0, 3.0, 2.0]]),
        two("negative-binomial", &[&[400.0, 20.0, 9000.0, 600.0], &[2.0, 5.0, 0.7, 60.0]]),
        two("gaussian", &[means, &[1.0, 2.0, 0.5, 3.0]]),
        two("gaussian:spherical", &[means, &[1.0, 1.0, 3.0, 3.0]]),
        two("gaussian:full", &[means, &[first, second].concat()]),
        two("gaussian:tied", &[means, &first.repeat(2)]),
        two("gaussian-mixture:2", &[mixed_means, &[1.0, 2.0, 0.5, 1.0, 1.0, 1.5, 2.0, 1.0], weights]),
        two("gaussian-mixture:2:spherical", &[mixed_means, &[1.0, 1.0, 0.5, 0.5, 1.5, 1.5, 2.0, 2.0], weights]),
        two("gaussian-mixture:2:full", &[mixed_means, &[first, second, second, first].concat(), weights]),
        two("gaussian-mixture:2:tied", &[mixed_means, &[first, first, second, second].concat(), weights]),
        two("student-t", &[means, &[1.0, 2.0, 0.5, 1.0], &[3.0, 5.0, 4.0, 2.5]]),
        two("gamma", &[&[0.7, 3.0, 40.0, 2.0], &[1.0, 2.0, 0.5, 30.0], &[0.0; 4]]),
        two("gamma", &[&[0.7, 3.0, 40.0, 2.0], &[1.0, 2.0, 0.5, 30.0], &[0.2, 0.0, 0.01, 0.0]]),
        two("log-normal", &[means, &[1.0, 0.2, 0.5, 2.0], &[0.1, 0.0, 0.3, 0.05]]),
        two("von-mises", &[&[0.0, 3.0, 2.0, -1.0], &[0.8, 40.0, 700.0, 5.0]]),
    ]
}

#[test]
fn every_family_conforms() {
    let examples = examples();
    for family in families().iter() {
        assert!(
            examples.iter().any(|example| example.family().name() == family.name()),
            "{} has no example",
            family.name()
        );
    }
    for example in examples {
        if let Err(failure) = hmm_conformance::check(&families(), &example, &oracle::log_density) {
            panic!("{}: {failure}", example.family().spec());
        }
    }
}

#[test]
fn the_conformance_test_notices_a_wrong_density() {
    let off = |factor: &Factor, state, x: &[f64]| oracle::log_density(factor, state, x) + 1e-6;
    assert!(hmm_conformance::check(&families(), &examples()[0], &off).unwrap_err().to_string().contains("ln P("));
}

/// Values from 60-digit arithmetic, where the textbook formula cancels.
#[test]
fn huge_negative_binomial_counts_keep_their_digits() {
    for (mean, size, count, expected) in HUGE {
        let model =
            Model::new(vec![1.0], vec![1.0], vec![emission("negative-binomial", 1, 1, &[&[mean], &[size]])]).unwrap();
        assert_close(
            &model.score(&Corpus::from_numbers(&[[count]]).unwrap()).unwrap().per_sequence,
            &[expected],
            1e-11,
            "log-mass",
        );
    }
}

/// The first `states` of four well-separated states.
fn separated(spec: &str, states: usize, seed: u64) -> Corpus {
    let values: &[[f64; 4]] = match spec {
        "poisson" => &[[2.0, 15.0, 45.0, 100.0]],
        "negative-binomial" => &[[3.0, 30.0, 200.0, 1200.0], [4.0, 8.0, 10.0, 12.0]],
        "gaussian" => &[[8.0, 16.0, 25.0, 34.0], [2.0, 3.0, 2.0, 4.0]],
        "student-t" => &[[0.0, 10.0, 20.0, 30.0], [1.0, 1.5, 1.0, 1.2], [3.0, 4.0, 5.0, 3.0]],
        "gamma" => &[[2.0, 6.0, 10.0, 12.0], [0.5, 2.0, 8.0, 40.0], [0.0; 4]],
        "log-normal" => &[[0.0, 2.5, 5.0, 7.5], [0.3, 0.2, 0.25, 0.3], [0.0; 4]],
        _ => &[[3.0, 0.0, 1.5, -1.5], [8.0, 10.0, 20.0, 20.0]],
    };
    let factor = emission(spec, states, 1, &values.iter().map(|values| &values[..states]).collect::<Vec<_>>());
    chain(0, states, vec![factor], &mut Random::seed_from_u64(seed)).sample(&[10_000], seed).unwrap().corpus
}

/// How many of `trials` seeded selections name the true family and state count.
fn recoveries(spec: &str, trials: usize) -> usize {
    let finds = |&trial: &usize| {
        let states = 2 + trial % 3;
        let selection =
            Selector::new(1..=states + 1, families()).select(&separated(spec, states, trial as u64)).unwrap();
        (selection.candidates[0].family.as_str(), selection.candidates[0].states) == (spec, states)
    };
    (0..trials).filter(finds).count()
}

const UNIVARIATE: [&str; 7] =
    ["poisson", "negative-binomial", "gaussian", "student-t", "gamma", "log-normal", "von-mises"];

#[test]
fn selection_names_each_true_family() {
    UNIVARIATE.iter().for_each(|spec| assert_eq!(recoveries(spec, 1), 1, "{spec}"));
}

#[test]
#[ignore = "takes a minute or two"]
fn selection_is_right_nine_times_in_ten() {
    for spec in UNIVARIATE {
        let right = recoveries(spec, 10);
        println!("{spec}: {right} of 10");
        assert!(right >= 9, "{spec}: {right} of 10");
    }
}

fn names(selector: &Selector, values: &[f64]) -> Vec<String> {
    let mut names: Vec<_> = selector
        .select(&Corpus::from_numbers(&[values]).unwrap())
        .unwrap()
        .candidates
        .into_iter()
        .map(|candidate| candidate.family)
        .collect();
    names.sort();
    names
}

#[test]
fn only_like_is_ranked_with_like() {
    let mut selector = Selector::new(1..=1, families());
    assert_eq!(names(&selector, &[0.0, 3.0, 9.0]), ["negative-binomial", "poisson"]);
    assert_eq!(names(&selector, &[0.0, 3.5, 9.0]), ["gamma", "log-normal"]);
    assert_eq!(names(&selector, &[0.0, -3.5, 9.0]), ["gaussian", "student-t"]);
    assert_eq!(names(&selector, &[0.01, -0.02, 0.03]), ["gaussian", "student-t"]);
    assert_eq!(names(&selector, &[0.1, 3.5, 2.0]), ["gamma", "gaussian", "log-normal", "student-t", "von-mises"]);
    selector.choices = vec![Choice {
        columns: vec!["x0".into()],
        families: vec![std::sync::Arc::new(Gamma::FAMILY), std::sync::Arc::new(Gaussian::Diagonal)],
    }];
    assert_eq!(names(&selector, &[0.1, 3.5, 9.0]).len(), 2);
    assert_eq!(names(&selector, &[0.0, 3.5, 9.0]).len(), 2);
    selector.choices[0].families[0] = std::sync::Arc::new(hmm_emissions::Poisson::FAMILY);
    let error = selector.select(&Corpus::from_numbers(&[[0.0, 3.5, 9.0]]).unwrap()).unwrap_err();
    assert!(error.to_string().contains("a density"), "{error}");
}

#[test]
fn degenerate_and_failed_candidates_come_last() {
    let selection =
        Selector::new(1..=5, families()).select(&Corpus::from_numbers(&[[-1.5, -1.5, 7.25, 9.0]]).unwrap()).unwrap();
    let kinds: Vec<_> = selection
        .candidates
        .iter()
        .map(|candidate| (candidate.outcome.is_err(), candidate.sound().is_none()))
        .collect();
    assert!(
        kinds.is_sorted() && [(false, false), (false, true), (true, true)].iter().all(|kind| kinds.contains(kind)),
        "{kinds:?}"
    );
}

#[test]
fn cross_validation_is_finite_with_symbols_that_only_one_fold_has() {
    let line = |k: usize| {
        (0..40).map(|t| if t == 7 { format!("rare{k}") } else { format!("{}", t / 10 % 2) }).collect::<Vec<_>>()
    };
    for sequences in [(0..10).map(line).collect(), vec![(0..10).flat_map(line).collect::<Vec<_>>()]] {
        let selector = Selector { criterion: Criterion::CrossValidation(5), ..Selector::new(1..=2, families()) };
        let selection = selector.select(&Corpus::from_symbols(&sequences).unwrap()).unwrap();
        let held_out = selection
            .candidates
            .iter()
            .map(|candidate| candidate.sound().unwrap())
            .map(|fitted| (fitted.held_out.unwrap(), fitted.fit.log_likelihood));
        assert!(held_out.into_iter().all(|(held_out, fitted)| held_out.is_finite() && held_out < fitted));
        assert_eq!(selection.candidates[0].states, 2);
        assert!(selection.notes[0].contains(if sequences.len() == 1 { "blocks" } else { "whole sequences" }));
        assert!(selection.notes[1].contains("edge"));
    }
}

const HUGE: [(f64, f64, f64, f64); 4] = [
    (4e12, 2e0, 3e12, -29.418703188380622),
    (4e12, 1e8, 4.0001e12, -20.75719983629453),
    (3e0, 1e8, 6e2, -2586.1061831371017),
    (9e2, 1e8, 2e1, -806.2838493177572),
];

#[test]
fn distribution_functions_of_large_counts_equal_sums_of_their_masses() {
    for (spec, values) in [
        ("poisson", &[&[4e5][..]][..]),
        ("negative-binomial", &[&[4e5], &[1e8]]),
        ("negative-binomial", &[&[4e5], &[3e4]]),
    ] {
        let model = Model::new(vec![1.0], vec![1.0], vec![emission(spec, 1, 1, values)]).unwrap();
        let counts: Vec<_> = (380_000..=400_300).map(|count| [f64::from(count)]).collect();
        let sum: f64 = model
            .score(&Corpus::from_numbers(&counts).unwrap())
            .unwrap()
            .per_sequence
            .iter()
            .map(|log| log.exp())
            .sum();
        assert_close(&[model.factors()[0].emission().cumulative(0, 0, 400_300.0)], &[sum], 1e-6, spec);
    }
}
