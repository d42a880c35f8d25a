//! Fits from a given model, and the ranking of starts.

use hmm_core::emission::Prior;
use hmm_core::{Corpus, Model};
use hmm_em::{Settings, Stop, Trainer};
use hmm_emissions::{Gaussian, Poisson};

use crate::assert_close;

/// Three Poisson states that each move to each other with probability `switch`.
fn counts(rates: [f64; 3], switch: f64) -> Model {
    let transitions = (0..9).map(|entry| if entry % 4 == 0 { 1.0 - 2.0 * switch } else { switch }).collect();
    let emission = Poisson::factor(&["count"], vec![rates.to_vec()]).unwrap();
    Model::new(vec![1.0 / 3.0; 3], transitions, vec![emission]).unwrap()
}

fn sample(model: &Model, length: usize, seed: u64) -> Corpus {
    model.sample(&[length], seed).unwrap().corpus
}

fn restarts(restarts: usize, seed: u64) -> Settings {
    Settings { restarts: Some(restarts), seed, ..Settings::default() }
}

#[test]
fn a_better_start_takes_over_the_given_states_in_their_order() {
    let corpus = sample(&counts([5.0, 30.0, 90.0], 0.05), 600, 1);
    let names = ["high", "low", "mid"].map(String::from).to_vec();
    // From here EM leaves a state unused, and a plain fit does not restart it.
    let given = counts([900.0, 4.0, 50.0], 0.1).with_names(names.clone()).unwrap();
    for seed in 0..6 {
        let settings = Settings { plain: true, ..restarts(10, seed) };
        let fit = Trainer::from_model(given.clone()).with(settings).fit(&corpus).unwrap();
        assert_eq!(fit.model.names().unwrap(), names);
        assert_close(&fit.model.parameter("rates").unwrap().values, &[90.0, 5.0, 30.0], 0.1, "rates");
    }
}

#[test]
fn vanished_transitions_grow_again_but_zeros_do_not() {
    let truth = counts([10.0, 16.0, 24.0], 0.05);
    let corpus = sample(&truth, 2000, 2);
    let mut parameters: Vec<_> = truth.parameters().cloned().collect();
    parameters[1].values = vec![1.0, 1e-90, 0.0, 0.05, 0.9, 0.05, 0.05, 0.05, 0.9];
    let fit = Trainer::from_model(truth.with_parameters(parameters.clone()).unwrap()).fit(&corpus).unwrap();
    parameters[1].values[..2].copy_from_slice(&[0.9, 0.1]);
    let open = Trainer::from_model(truth.with_parameters(parameters).unwrap()).fit(&corpus).unwrap();
    assert_close(&[fit.log_likelihood], &[open.log_likelihood], 1e-4, "log-likelihood");
    assert_eq!(fit.model.transitions()[2], 0.0);
}

#[test]
fn a_refit_never_ends_below_its_model_or_its_first_start() {
    for seed in 0..4 {
        let corpus = sample(&counts([10.0, 13.0, 24.0], 0.02), 150, seed);
        let fit = Trainer::new(3, Poisson::FAMILY).fit(&corpus).unwrap();
        for max_iterations in [0, 1, 2000] {
            let refit = |starts| {
                let settings = Settings { max_iterations, ..restarts(starts, seed) };
                Trainer::from_model(fit.model.clone()).with(settings).fit(&corpus).unwrap().log_likelihood
            };
            assert!(refit(1) >= fit.log_likelihood - 1e-9 && refit(5) >= refit(1));
        }
    }
}

#[test]
fn frozen_means_keep_a_state_that_is_constant_in_one_column() {
    let means = vec![0.0, 0.0, 3.0, 1.0, 6.0, -1.0];
    let variances = vec![1.0, 1e-60, 1.0, 1.0, 1.0, 1.0];
    let emission = Gaussian::Diagonal.factor(&["x", "y"], means.clone(), variances).unwrap();
    let chain = counts([1.0; 3], 0.05);
    let truth = Model::new(chain.start().to_vec(), chain.transitions().to_vec(), vec![emission]).unwrap();
    let corpus = sample(&truth, 900, 3);
    let blank = Gaussian::Full.factor(&["x", "y"], means, [1.0, 0.0, 0.0, 1.0].repeat(3)).unwrap();
    let template = Model::new(truth.start().to_vec(), truth.transitions().to_vec(), vec![blank]).unwrap();
    let fit = Trainer::from_template(template.freeze("means", &[]).unwrap()).fit(&corpus).unwrap();
    let covariances = &fit.model.parameter("covariances").unwrap().values;
    assert_close(covariances, &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0], 0.25, "covariances");
}

#[test]
fn starts_are_ranked_with_their_priors() {
    // Either labelling has the same likelihood, and the prior expects the high rate first.
    let corpus = Corpus::from_numbers(&[[[2.0; 50], [40.0; 50]].concat()]).unwrap();
    let blank = Poisson::factor(&[corpus.columns()[0].name()], vec![vec![1.0, 1.0]]).unwrap();
    let template = Model::new(vec![0.5; 2], vec![0.5; 4], vec![blank]).unwrap();
    let named = template.with_names(vec!["high".into(), "low".into()]).unwrap();
    let prior = Prior { parameter: "rates".into(), sums: vec![40.0, 2.0], counts: vec![1.0] };
    for seed in 0..4 {
        let settings = Settings { priors: vec![prior.clone()], ..restarts(20, seed) };
        let fit = Trainer::from_template(named.clone()).with(settings).fit(&corpus).unwrap();
        assert_close(&fit.model.parameter("rates").unwrap().values, &[40.0, 2.0], 1e-6, "rates");
    }
}

#[test]
fn starts_beyond_one_heat_all_count() {
    let corpus = sample(&counts([5.0, 30.0, 90.0], 0.05), 60, 4);
    let fit = Trainer::new(3, Poisson::FAMILY).with(restarts(700, 0)).fit(&corpus).unwrap();
    assert_eq!((fit.starts, fit.stop), (700, Stop::Converged));
    assert!(fit.starts_at_best > 480, "{}", fit.starts_at_best);
}
