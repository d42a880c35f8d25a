use std::process::Command;

use hmm_core::emission::Factor;
use hmm_weibull::Weibull;
use statrs::distribution::Continuous;

#[test]
fn it_conforms() {
    let example = Weibull::factor(&["speed"], vec![vec![1.3, 4.0], vec![2.0, 15.0], vec![0.0, 0.0]]).unwrap();
    let oracle = |factor: &Factor, state: usize, x: &[f64]| {
        let [shape, scale] = [0, 1].map(|parameter| factor.parameters()[parameter].values[state]);
        if x[0].is_nan() { 0.0 } else { statrs::distribution::Weibull::new(shape, scale).unwrap().ln_pdf(x[0]) }
    };
    hmm_conformance::check(&hmm_emissions::families().with(Weibull::FAMILY), &example, &oracle).unwrap();
}

#[test]
fn its_binary_lists_it() {
    let output = Command::new(env!("CARGO_BIN_EXE_hmm-weibull")).arg("families").output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("weibull"));
}
