//! The plain log-space algorithms, and the enumeration of all paths that checks them.

use hmm_core::Model;

/// Everything about one sequence.
#[derive(Debug, Default)]
pub struct Truth {
    pub log_likelihood: f64,
    pub best_path: f64,
    /// At `step * states + state`.
    pub posteriors: Vec<f64>,
    pub transitions: Vec<f64>,
    /// Like `posteriors`. Enumeration leaves it empty.
    pub filtered: Vec<f64>,
}

fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest == f64::NEG_INFINITY {
        largest
    } else {
        largest + terms.map(|term| (term - largest).exp()).sum::<f64>().ln()
    }
}

/// Subtracts the log-sum, which keeps long sequences accurate, and returns it.
fn normalise(logs: &mut [f64]) -> f64 {
    let sum = log_sum(logs.iter().copied());
    logs.iter_mut().filter(|_| sum.is_finite()).for_each(|log| *log -= sum);
    sum
}

/// `densities[step][state]` is ln P(observation | state).
pub fn log_space(model: &Model, densities: &[Vec<f64>]) -> Truth {
    let (n, steps) = (model.states(), densities.len());
    let logs: Vec<_> = model.transitions().iter().map(|p| p.ln()).collect();
    let a = |i: usize, j: usize| logs[i * n + j];
    let mut truth = Truth { transitions: vec![0.0; n * n], ..Truth::default() };
    let mut alphas: Vec<Vec<f64>> = vec![(0..n).map(|j| model.start()[j].ln() + densities[0][j]).collect()];
    let mut best = alphas[0].clone();
    truth.log_likelihood = normalise(&mut alphas[0]);
    for t in 1..steps {
        alphas.push((0..n).map(|j| log_sum((0..n).map(|i| alphas[t - 1][i] + a(i, j))) + densities[t][j]).collect());
        truth.log_likelihood += normalise(&mut alphas[t]);
        best = (0..n)
            .map(|j| (0..n).map(|i| best[i] + a(i, j)).fold(f64::NEG_INFINITY, f64::max) + densities[t][j])
            .collect();
    }
    truth.best_path = best.into_iter().fold(f64::NEG_INFINITY, f64::max);
    truth.filtered = alphas.iter().flatten().map(|log| log.exp()).collect();
    let mut betas = vec![vec![0.0; n]; steps];
    for t in (1..steps).rev() {
        betas[t - 1] = (0..n).map(|i| log_sum((0..n).map(|j| a(i, j) + densities[t][j] + betas[t][j]))).collect();
        normalise(&mut betas[t - 1]);
        let mut pairs: Vec<_> =
            (0..n * n).map(|k| alphas[t - 1][k / n] + logs[k] + densities[t][k % n] + betas[t][k % n]).collect();
        normalise(&mut pairs);
        truth.transitions.iter_mut().zip(pairs).for_each(|(count, log)| *count += log.exp());
    }
    for (alpha, beta) in alphas.iter().zip(&betas) {
        let mut joint: Vec<_> = alpha.iter().zip(beta).map(|(alpha, beta)| alpha + beta).collect();
        normalise(&mut joint);
        truth.posteriors.extend(joint.iter().map(|log| log.exp()));
    }
    truth
}

/// ln P(observations, path).
pub fn path_probability(model: &Model, densities: &[Vec<f64>], path: &[usize]) -> f64 {
    let moves = path.windows(2).map(|pair| model.transitions()[pair[0] * model.states() + pair[1]].ln());
    model.start()[path[0]].ln()
        + moves.sum::<f64>()
        + path.iter().zip(densities).map(|(&state, row)| row[state]).sum::<f64>()
}

/// The same from the definition: a sum over every path.
pub fn enumerate(model: &Model, densities: &[Vec<f64>]) -> Truth {
    let (n, steps) = (model.states(), densities.len() as u32);
    let paths: Vec<Vec<usize>> =
        (0..n.pow(steps)).map(|number| (0..steps).map(|t| number / n.pow(t) % n).collect()).collect();
    let mut logs: Vec<_> = paths.iter().map(|path| path_probability(model, densities, path)).collect();
    let best_path = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_likelihood = normalise(&mut logs);
    let mut truth = Truth {
        log_likelihood,
        best_path,
        posteriors: vec![0.0; n * steps as usize],
        transitions: vec![0.0; n * n],
        filtered: Vec::new(),
    };
    for (path, log) in paths.iter().zip(logs) {
        path.iter().enumerate().for_each(|(t, state)| truth.posteriors[t * n + state] += log.exp());
        path.windows(2).for_each(|pair| truth.transitions[pair[0] * n + pair[1]] += log.exp());
    }
    truth
}

#[test]
fn the_log_space_reference_equals_enumeration() {
    use crate::generate::{Case, Size};
    crate::for_seeds(200, |seed| {
        let Case { model, corpus, .. } = Case::new(seed, Size::Enumerable);
        let densities = crate::oracle::densities(&model, &corpus, 0);
        let (found, truth) = (log_space(&model, &densities), enumerate(&model, &densities));
        crate::assert_close(
            &[found.log_likelihood, found.best_path],
            &[truth.log_likelihood, truth.best_path],
            1e-12,
            "scores",
        );
        if truth.log_likelihood.is_finite() {
            crate::assert_close(&found.posteriors, &truth.posteriors, 1e-11, "posteriors");
            crate::assert_close(&found.transitions, &truth.transitions, 1e-11, "transitions");
        }
    });
}
