//! Pseudo-residuals against hand calculation, and against the distribution that theory gives them.

use std::f64::consts::{PI, TAU};

use hmm_core::emission::Factor;
use hmm_core::{Column, Corpus, Diagnostics, Model, Packed, Packing};
use hmm_emissions::{Bernoulli, Categorical, Gamma, Gaussian, Poisson, StudentT, VonMises};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::assert_close;

fn gaussian(means: [f64; 2], variances: [f64; 2]) -> Factor {
    Gaussian::Diagonal.factor(&["x"], means.into(), variances.into()).unwrap()
}

fn sticky(factors: Vec<Factor>) -> Model {
    Model::new(vec![0.25, 0.75], vec![0.9, 0.1, 0.2, 0.8], factors).unwrap()
}

fn residuals(model: &Model, corpus: &Corpus, rows: &[usize], seed: u64) -> Vec<Vec<f64>> {
    Packed::new(model, corpus, Packing::default()).unwrap().residuals(model, usize::MAX, rows, seed).unwrap()
}

fn diagnose(model: &Model, corpus: &Corpus) -> Vec<Diagnostics> {
    let rows: Vec<_> = (0..corpus.observations()).collect();
    residuals(model, corpus, &rows, 0).iter().map(|column| Diagnostics::new(corpus, &rows, column, 5)).collect()
}

#[test]
fn residuals_match_a_hand_calculation() {
    let corpus = Corpus::from_numbers(&[vec![1.0, 0.0, f64::NAN, 2.0], vec![1.0]]).unwrap();
    let found = &residuals(&sticky(vec![gaussian([0.0, 2.0], [1.0, 1.0])]), &corpus, &[0, 1, 2, 3, 4], 0)[0];
    // Φ(1) and Φ(2), from tables.
    let (one, two) = (0.841_344_746, 0.977_249_868);
    // 1 is as likely in both states, so P(state 0) goes from 0.25 to 0.375. Then 0 is e² times as likely in state 0.
    let filtered = 0.375 / (0.375 + 0.625 * (-2.0_f64).exp());
    let two_on = 0.2 + 0.7 * (0.2 + 0.7 * filtered);
    let first = 0.25 * one + 0.75 * (1.0 - one);
    let expected = [first, 0.375 * 0.5 + 0.625 * (1.0 - two), two_on * two + (1.0 - two_on) * 0.5, first];
    assert_close(&[0, 1, 3, 4].map(|row| Normal::standard().cdf(found[row])), &expected, 1e-8, "P(X ≤ x | past)");
    assert!(found[2].is_nan());
}

#[test]
fn a_symbols_residual_is_drawn_within_its_share_of_the_models_alphabet() {
    let model = sticky(vec![Categorical::factor(&["a", "b", "c"], &[[0.6, 0.2, 0.2], [0.2, 0.2, 0.6]]).unwrap()]);
    let (corpus, rows) = (Corpus::from_symbols(&[["b"]; 500]).unwrap(), Vec::from_iter(0..500));
    let found = residuals(&model, &corpus, &rows, 7).remove(0);
    let shares = || found.iter().map(|&z| Normal::standard().cdf(z));
    assert_close(&[shares().fold(1.0, f64::min), shares().fold(0.0, f64::max)], &[0.3, 0.5], 0.003, "the range");
    assert_eq!(residuals(&model, &corpus, &[400], 7)[0], [found[400]]);
    assert_ne!(residuals(&model, &corpus, &[400], 8)[0], [found[400]]);
}

#[test]
fn residuals_are_independent_standard_normals_under_the_true_model() {
    let model = sticky(vec![
        Gaussian::Full
            .factor(&["u", "v"], vec![0.0, 0.0, 1.0, -1.0], vec![1.0, 0.8, 0.8, 2.0, 3.0, -1.0, -1.0, 1.0])
            .unwrap(),
        Poisson::factor(&["count"], vec![vec![0.5, 3.0]]).unwrap(),
        Bernoulli::factor(&["mark"], vec![vec![0.1, 0.6]]).unwrap(),
        Gamma::factor(&["step"], vec![vec![0.7, 3.0], vec![1.0, 2.0], vec![0.3, 0.05]]).unwrap(),
        VonMises::factor(&["angle"], vec![vec![3.0, 0.0], vec![0.5, 4.0]]).unwrap(),
        Categorical::factor(&["a", "b", "c"], &[[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]).unwrap(),
    ]);
    let corpus = model.sample(&[vec![10_000], vec![5; 2000]].concat(), 3).unwrap().corpus;
    let columns = diagnose(&model, &corpus);
    assert_eq!(columns.len(), 7);
    for found in columns {
        // Each is within about four standard errors at n = 20,000.
        assert_close(
            &[found.mean, found.deviation, found.skewness / 2.5, found.excess_kurtosis / 5.0],
            &[0.0, 1.0, 0.0, 0.0],
            0.03,
            "moments",
        );
        assert!(found.distance < 0.014 && found.independence().unwrap() > 0.001, "{:?}", found.autocorrelations);
        assert_eq!(found.autocorrelations[0].pairs, 9999 + 2000 * 4);
    }
}

#[test]
fn wrong_models_show_in_the_residuals() {
    let corpus = sticky(vec![gaussian([0.0, 2.0], [1.0, 1.0])]).sample(&[20_000], 1).unwrap().corpus;
    // The states explain 8/9 of a variance of 17/9, and their own autocorrelation is 0.7 to the power of the lag.
    let stateless = &diagnose(&sticky(vec![gaussian([2.0 / 3.0; 2], [1.0; 2])]), &corpus)[0];
    let found =
        [stateless.deviation, stateless.autocorrelations[0].correlation, stateless.autocorrelations[1].correlation];
    assert_close(&found, &[17.0_f64.sqrt() / 3.0, 0.7 * 8.0 / 17.0, 0.49 * 8.0 / 17.0], 0.025, "no states");
    assert!(stateless.independence().unwrap() < 1e-9);

    let heavy = sticky(vec![StudentT::factor(&["x"], vec![vec![0.0; 2], vec![1.0; 2], vec![5.0; 2]]).unwrap()]);
    let light =
        &diagnose(&sticky(vec![gaussian([0.0; 2], [5.0 / 3.0; 2])]), &heavy.sample(&[20_000], 1).unwrap().corpus)[0];
    assert!(light.excess_kurtosis > 2.0 && light.distance > 0.025);
}

#[test]
fn angles_wrap_and_one_on_the_cut_has_no_residual() {
    let model = sticky(vec![VonMises::factor(&["angle"], vec![vec![0.0; 2], vec![1.0, 3.0]]).unwrap()]);
    let found =
        &residuals(&model, &Corpus::from_numbers(&[[0.0], [1.0], [TAU - 1.0], [PI]]).unwrap(), &[0, 1, 2, 3], 0)[0];
    assert_close(&[found[0], found[1] + found[2]], &[0.0; 2], 1e-9, "symmetry about the mean");
    assert!(found[1] > 0.5 && found[3].is_nan());
}

#[test]
fn lags_never_span_a_gap_in_the_rows() {
    let corpus = Corpus::new(vec![Column::numbers("x", vec![0.0; 100])], [100]).unwrap();
    let rows: Vec<_> = (0..20).chain(50..70).collect();
    let alternating: Vec<_> = rows.iter().map(|&row| if row % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let lags = Diagnostics::new(&corpus, &rows, &alternating, 2).autocorrelations;
    assert_eq!(lags.iter().map(|lag| (lag.correlation, lag.pairs)).collect::<Vec<_>>(), [(-1.0, 38), (1.0, 36)]);
}
