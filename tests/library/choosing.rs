//! Resolutions, masses at zero, and the choice of a family on simulated data.

use hmm_core::emission::{Factor, Schema};
use hmm_core::{Column, Corpus, Model};
use hmm_em::{Choice, Chooser, Group, Selector, Settings, Trainer};
use hmm_emissions::families;
use statrs::distribution::{Continuous, Discrete, NegativeBinomial, Normal, Poisson};

fn factor(spec: &str, parameters: &[&[f64]]) -> Factor {
    let family = families().find(spec).unwrap();
    let schema = match spec {
        "categorical" => Schema { columns: vec!["x0".into()], symbols: (1..=6).map(|face| face.to_string()).collect() },
        _ => Schema::numbers(["x0"]),
    };
    Factor::new(family, schema, 2, parameters.iter().map(|values| values.to_vec()).collect()).unwrap()
}

fn sticky(emission: Factor) -> Model {
    Model::new(vec![0.5, 0.5], vec![0.97, 0.03, 0.03, 0.97], vec![emission]).unwrap()
}

fn fit(corpus: &Corpus, spec: &str, settings: Settings) -> hmm_em::Fit {
    let group = Group { columns: Vec::new(), family: families().find(spec).unwrap() };
    Trainer::mixed(Some(2), vec![group]).with(settings).fit(corpus).unwrap()
}

#[test]
fn a_resolution_divides_all_differences() {
    let resolution = |value: &dyn Fn(f64) -> f64| {
        Column::numbers("x", (0..200).map(|row| value(f64::from(row * row % 1009))).collect()).resolution()
    };
    assert_eq!(resolution(&|k| 7.0 + 5.0 * k), Some(5.0));
    assert_eq!(resolution(&|k| 1000.03 + 0.1 * k), Some(0.1));
    assert_eq!(resolution(&|k| f64::from((0.01 * k) as f32)), Some(0.01));
    assert_eq!(resolution(&|k| k / 3.0), Some(0.333_333));
    assert_eq!(resolution(&|k| k.sqrt()), None);
    assert_eq!(resolution(&|k| k % 4.0), None);
}

#[test]
fn a_rounded_spread_stays_above_half_the_resolution() {
    let narrow = |step: usize| f64::from(step.is_multiple_of(5));
    let values: Vec<f64> =
        (0..400).map(|step| if step / 50 % 2 == 0 { narrow(step) } else { 20.0 + (step * step % 11) as f64 }).collect();
    let corpus = Corpus::from_numbers(&[values]).unwrap();
    let least =
        |fit: &hmm_em::Fit| fit.model.parameter("variances").unwrap().values.iter().copied().fold(f64::MAX, f64::min);
    let rounded = fit(&corpus, "gaussian", Settings::default());
    assert!(least(&rounded) == 0.25 && !rounded.is_degenerate());
    assert!((least(&fit(&corpus, "gaussian", Settings { plain: true, ..Settings::default() })) - 0.16).abs() < 1e-6);
}

#[test]
fn a_mass_at_zero_has_the_textbook_likelihood() {
    let alike = |spec, parameters: &[&[f64]]| {
        Model::new(vec![1.0, 0.0], vec![1.0, 0.0, 0.0, 1.0], vec![factor(spec, parameters)]).unwrap()
    };
    let corpus = Corpus::from_numbers(&[[0.0, 3.0, f64::NAN]]).unwrap();
    let counts = Poisson::new(2.0).unwrap();
    let expected = ((0.3 + 0.7 * counts.pmf(0)) * 0.7 * counts.pmf(3)).ln();
    let found = alike("poisson:zeros", &[&[2.0, 9.0], &[0.3, 0.1]]).score(&corpus).unwrap().log_likelihood;
    assert!((found - expected).abs() < 1e-12, "{found} {expected}");
    let counts = NegativeBinomial::new(4.0, 4.0 / 6.0).unwrap();
    let expected = ((0.3 + 0.7 * counts.pmf(0)) * 0.7 * counts.pmf(3)).ln();
    let model = alike("negative-binomial:zeros", &[&[2.0, 9.0], &[4.0, 1.0], &[0.3, 0.1]]);
    let found = model.score(&corpus).unwrap().log_likelihood;
    assert!((found - expected).abs() < 1e-12, "{found} {expected}");
    let expected = (0.3 * 0.7 * Normal::new(1.0, 2.0).unwrap().pdf(3.0)).ln();
    let found =
        alike("gaussian:zeros", &[&[1.0, 9.0], &[4.0, 1.0], &[0.3, 0.1]]).score(&corpus).unwrap().log_likelihood;
    assert!((found - expected).abs() < 1e-12, "{found} {expected}");
}

#[test]
fn a_mass_at_zero_is_recovered() {
    for (spec, parameters) in [
        ("poisson:zeros", &[&[1.5, 12.0][..], &[0.4, 0.1]][..]),
        ("negative-binomial:zeros", &[&[3.0, 40.0], &[5.0, 8.0], &[0.4, 0.1]]),
        ("student-t:zeros", &[&[-1.0, 5.0], &[1.0, 1.0], &[5.0, 5.0], &[0.4, 0.1]]),
    ] {
        let truth = sticky(factor(spec, parameters));
        let corpus = truth.sample(&[20_000], 1).unwrap().corpus;
        let fitted = fit(&corpus, spec, Settings::default());
        let masses = &fitted.model.parameter("zero_probabilities").unwrap().values;
        assert!((masses[0] - 0.4).abs() < 0.03 && (masses[1] - 0.1).abs() < 0.02, "{spec}: {masses:?}");
        assert!(fitted.log_likelihood >= truth.score(&corpus).unwrap().log_likelihood);
    }
}

/// Whole numbers of each kind, with the model that they come from.
fn kinds() -> Vec<(&'static str, Model)> {
    let loaded = [[1.0 / 6.0; 6], [0.1, 0.1, 0.1, 0.1, 0.1, 0.5]].concat();
    [
        ("gaussian", &[&[60.0, 68.0][..], &[4.0, 9.0]][..]),
        ("categorical", &[&loaded]),
        ("negative-binomial", &[&[3.0, 25.0], &[2.0, 2.0]]),
        ("log-normal", &[&[12.0, 13.2], &[0.25, 0.25], &[0.0, 0.0]]),
        ("poisson", &[&[2.0, 7.0]]),
    ]
    .map(|(spec, parameters)| (spec, sticky(factor(spec, parameters))))
    .into()
}

fn rounded_sample(model: &Model, seed: u64) -> (Corpus, Vec<u16>) {
    let sample = model.sample(&[2000], seed).unwrap();
    let values: Vec<f64> = sample.corpus.columns()[0].as_numbers().map(f64::round).collect();
    (Corpus::from_numbers(&[values]).unwrap(), sample.states)
}

#[test]
fn the_default_family_decodes_as_the_true_one_does() {
    let choices = [Choice { columns: vec!["x0".into()], families: Vec::new() }];
    for ((spec, truth), seed) in kinds().iter().flat_map(|kind| (0..10).map(move |seed| (kind, seed))) {
        let (corpus, states) = rounded_sample(truth, seed);
        let agreement = |model: &Model| {
            let same = model.viterbi(&corpus).unwrap().of(0).iter().zip(&states).filter(|(a, b)| a == b).count();
            same.max(states.len() - same) as f64 / states.len() as f64
        };
        let groups = Chooser::new(Some(2), families()).choose(&corpus, &choices).unwrap().groups;
        let chosen = groups[0].family.spec();
        assert_eq!(chosen == "poisson", *spec == "poisson", "{spec}, seed {seed}");
        if chosen != *spec {
            let default = Trainer::mixed(Some(2), groups).fit(&corpus).unwrap();
            let named = fit(&corpus, spec, Settings::default());
            assert!(agreement(&default.model) > agreement(&named.model) - 0.02, "{spec}, seed {seed}: {chosen}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn select_finds_the_states_in_whole_numbers() {
    for (spec, truth) in kinds() {
        let is_right = |&seed: &u64| {
            let selection = Selector::new(1..=3, families()).select(&rounded_sample(&truth, seed).0).unwrap();
            selection.winner().unwrap().fit.model.states() == 2
        };
        assert!((0..10).filter(is_right).count() >= 9, "{spec}");
    }
}

#[test]
fn each_of_many_columns_gets_its_own_family() {
    let wide = |(index, (_, model)): (usize, &(&str, Model))| {
        model.with_columns(&[format!("c{index}")]).unwrap().factors()[0].clone()
    };
    let kinds = kinds();
    let truth =
        Model::new(vec![0.5, 0.5], vec![0.97, 0.03, 0.03, 0.97], kinds.iter().enumerate().map(wide).collect()).unwrap();
    let sample = truth.sample(&[3000], 3).unwrap().corpus;
    let rounded = |column: &Column| Column::numbers(column.name(), column.as_numbers().map(f64::round).collect());
    let corpus = Corpus::new(sample.columns().iter().map(rounded).collect(), [3000]).unwrap();
    let choices = [Choice { columns: (0..5).map(|index| format!("c{index}")).collect(), families: Vec::new() }];
    let verdicts = Chooser::new(Some(2), families()).choose(&corpus, &choices).unwrap().verdicts;
    assert!(verdicts.iter().map(|verdict| &verdict.family).eq(kinds.iter().map(|kind| kind.0)), "{verdicts:?}");
}

#[test]
fn students_freedom_ends_at_200() {
    // Even steps have lighter tails than any Student's, so the likelihood rises with the freedom for ever.
    let values: Vec<f64> =
        (0..2000).map(|step| f64::from(step * 37 % 101) / 7.0 + f64::from(step / 100 % 2 * 50)).collect();
    let fitted = fit(&Corpus::from_numbers(&[values]).unwrap(), "student-t", Settings::default());
    let freedoms = &fitted.model.parameter("degrees_of_freedom").unwrap().values;
    assert!(freedoms.iter().all(|freedom| (150.0..=200.0).contains(freedom)), "{freedoms:?}");
}

#[test]
fn a_density_gains_nothing_by_peaking_on_a_count() {
    let choices = [Choice { columns: vec!["x0".into()], families: Vec::new() }];
    for (rate, seed) in [0.7, 1.0, 1.3].into_iter().zip(0..) {
        let corpus = sticky(factor("poisson", &[&[rate, 30.0]])).sample(&[16_000], seed).unwrap().corpus;
        for states in 2..=4 {
            let groups = Chooser::new(Some(states), families()).choose(&corpus, &choices).unwrap().groups;
            assert_eq!(groups[0].family.spec(), "poisson", "rate {rate}, {states} states");
        }
    }
}

/// The family and the state count that `select` gives to a sample of `model`, changed by `record`.
fn selected(model: &Model, record: impl Fn(f64) -> f64) -> (String, usize) {
    let values: Vec<f64> = model.sample(&[2000], 0).unwrap().corpus.columns()[0].as_numbers().map(record).collect();
    let selection = Selector::new(1..=4, families()).select(&Corpus::from_numbers(&[values]).unwrap()).unwrap();
    let model = &selection.winner().unwrap().fit.model;
    (model.spec(), model.states())
}

#[test]
fn select_sees_through_coarse_instruments() {
    let tips = sticky(factor("poisson", &[&[0.1, 3.0]]));
    // No density is the true family of a gauge's tips, so a third state may pay. The dry state must not be refused.
    assert!((2..=3).contains(&selected(&tips, |tips| tips / 5.0).1));
    let opinions = sticky(factor("gaussian", &[&[2.2, 4.3], &[0.81, 0.81]]));
    assert_eq!(selected(&opinions, |opinion| opinion.round().clamp(1.0, 5.0)), ("categorical".into(), 2));
    let winds = sticky(factor("von-mises", &[&[0.0, 3.0], &[4.0, 4.0]]));
    let in_tens_of_degrees = |angle: f64| ((angle.to_degrees() / 10.0).round().rem_euclid(36.0) * 10.0).to_radians();
    assert_eq!(selected(&winds, in_tens_of_degrees), ("von-mises".into(), 2));
}
