//! Emission densities from statrs and nalgebra, one value at a time.

use hmm_core::emission::Factor;
use hmm_core::{Corpus, Model, Values};
use nalgebra::{DMatrix, DVector};
use statrs::distribution::{
    Bernoulli, Continuous, Discrete, Gamma, LogNormal, NegativeBinomial, Normal, Poisson, StudentsT,
};
use statrs::function::factorial::ln_factorial;

/// A factor's values at one row: numbers, or the index of a symbol. NaN is missing.
pub fn observation(factor: &Factor, corpus: &Corpus, row: usize) -> Vec<f64> {
    let value = |name: &String| match corpus.columns().iter().find(|column| column.name() == name).unwrap().values() {
        Values::Numbers(numbers) => numbers.values().get(row),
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

fn with_zeros(mass: f64, x: f64, positive: impl Continuous<f64, f64>) -> f64 {
    if x == 0.0 { mass.ln() } else { (1.0 - mass).ln() + positive.ln_pdf(x) }
}

pub fn log_density(factor: &Factor, state: usize, x: &[f64]) -> f64 {
    let of = |parameter: usize| factor.parameters()[parameter].of_state(state);
    let columns = |density: &dyn Fn(usize, f64) -> f64| {
        (0..x.len()).filter(|&c| !x[c].is_nan()).map(|c| density(c, x[c])).sum::<f64>()
    };
    match factor.family().spec().as_str() {
        "categorical" => columns(&|_, x| of(0)[x as usize].ln()),
        "poisson" => {
            columns(&|c, x| Poisson::new(of(0)[c]).map_or(f64::from(x == 0.0).ln(), |poisson| poisson.ln_pmf(x as u64)))
        }
        "gaussian" | "gaussian:spherical" => columns(&|c, x| Normal::new(of(0)[c], of(1)[c].sqrt()).unwrap().ln_pdf(x)),
        "gaussian:full" | "gaussian:tied" => multivariate_normal(of(0), of(1), x),
        "bernoulli" => columns(&|c, x| Bernoulli::new(of(0)[c]).unwrap().pmf(x as u64).ln()),
        "negative-binomial" => {
            columns(&|c, x| NegativeBinomial::new(of(1)[c], of(1)[c] / (of(1)[c] + of(0)[c])).unwrap().ln_pmf(x as u64))
        }
        "multinomial" => {
            let (total, mass): (f64, f64) = (columns(&|_, x| x), columns(&|c, _| of(0)[c]));
            ln_factorial(total as u64) + columns(&|c, x| x * (of(0)[c] / mass).ln() - ln_factorial(x as u64))
        }
        "student-t" => columns(&|c, x| StudentsT::new(of(0)[c], of(1)[c], of(2)[c]).unwrap().ln_pdf(x)),
        "gamma" => columns(&|c, x| with_zeros(of(2)[c], x, Gamma::new(of(0)[c], 1.0 / of(1)[c]).unwrap())),
        "log-normal" => columns(&|c, x| with_zeros(of(2)[c], x, LogNormal::new(of(0)[c], of(1)[c].sqrt()).unwrap())),
        "von-mises" => columns(&|c, x| {
            // The trapezoid rule converges geometrically on a periodic function.
            let (height, step) = (|angle: f64| of(1)[c] * (angle.cos() - 1.0), std::f64::consts::TAU / 512.0);
            height(x - of(0)[c]) - (0..512).map(|k| height(f64::from(k) * step).exp() * step).sum::<f64>().ln()
        }),
        mixture if mixture.starts_with("gaussian-mixture") => {
            let (size, spreads) = (x.len(), of(1).chunks(of(1).len() / of(2).len()));
            let matrix = |spread: &[f64]| match spread.len() == size {
                true => DMatrix::from_diagonal(&DVector::from_column_slice(spread)).as_slice().to_vec(),
                false => spread.to_vec(),
            };
            let components = of(0).chunks(size).zip(spreads).zip(of(2));
            components
                .map(|((mean, spread), weight)| weight * multivariate_normal(mean, &matrix(spread), x).exp())
                .sum::<f64>()
                .ln()
        }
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
