//! Emission densities from statrs and nalgebra, one value at a time.

use hmm_core::emission::Factor;
use hmm_core::{Corpus, Model, Values};
use nalgebra::{DMatrix, DVector};
use statrs::distribution::{Continuous, Discrete, Normal, Poisson};

/// A factor's values at one row: numbers, or the index of a symbol. NaN is missing.
pub fn observation(factor: &Factor, corpus: &Corpus, row: usize) -> Vec<f64> {
    let value = |name: &String| match corpus.columns().iter().find(|column| column.name() == name).unwrap().values() {
        Values::Numbers(numbers) => numbers.values()[row],
        Values::Symbols(symbols) => {
            let index =
                symbols.get(row).and_then(|symbol| factor.schema().symbols.iter().position(|known| known == symbol));
            index.map_or(f64::NAN, |index| index as f64)
        }
    };
    factor.schema().columns.iter().map(value).collect()
}

/// The marginal density of the values that are present.
pub fn multivariate_normal(mean: &[f64], covariance: &[f64], x: &[f64]) -> f64 {
    let present: Vec<_> = (0..x.len()).filter(|&column| !x[column].is_nan()).collect();
    if present.is_empty() {
        return 0.0;
    }
    let covariance =
        DMatrix::from_row_slice(x.len(), x.len(), covariance).select_rows(&present).select_columns(&present);
    let deviation = DVector::from_iterator(present.len(), present.iter().map(|&column| x[column] - mean[column]));
    let distance = deviation.dot(&covariance.clone().lu().solve(&deviation).unwrap());
    -0.5 * (distance + covariance.determinant().ln() + present.len() as f64 * std::f64::consts::TAU.ln())
}

pub fn log_density(factor: &Factor, state: usize, x: &[f64]) -> f64 {
    let of = |parameter: usize| factor.parameters()[parameter].of_state(state);
    let columns =
        |density: &dyn Fn(usize, f64) -> f64| (0..x.len()).filter(|&c| !x[c].is_nan()).map(|c| density(c, x[c])).sum();
    match factor.family().spec().as_str() {
        "categorical" => columns(&|_, x| of(0)[x as usize].ln()),
        "poisson" => {
            columns(&|c, x| Poisson::new(of(0)[c]).map_or(f64::from(x == 0.0).ln(), |poisson| poisson.ln_pmf(x as u64)))
        }
        "gaussian" | "gaussian:spherical" => columns(&|c, x| Normal::new(of(0)[c], of(1)[c].sqrt()).unwrap().ln_pdf(x)),
        "gaussian:full" | "gaussian:tied" => multivariate_normal(of(0), of(1), x),
        other => panic!("no oracle for {other}"),
    }
}

/// ln P(observation | state) for each step of a sequence.
pub fn densities(model: &Model, corpus: &Corpus, sequence: usize) -> Vec<Vec<f64>> {
    let of_row = |row| {
        let observed: Vec<_> =
            model.factors().iter().map(|factor| (factor, observation(factor, corpus, row))).collect();
        (0..model.states())
            .map(|state| observed.iter().map(|(factor, x)| log_density(factor, state, x)).sum())
            .collect()
    };
    corpus.rows(sequence).map(of_row).collect()
}
