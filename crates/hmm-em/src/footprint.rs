//! The memory that training takes besides the corpus, counted in copies of the model's parameters.

use hmm_core::Model;

/// The bytes of a model's parameters, or of its statistics if those are more.
fn copy(model: &Model) -> usize {
    let parameters: usize = model.parameters().map(|parameter| parameter.values.len()).sum();
    let statistics: usize = model.factors().iter().map(|factor| factor.emission().statistics()).sum();
    size_of::<f64>() * parameters.max(statistics)
}

/// A fit that is kept, with its template and the tables of a pass.
pub(crate) fn kept(model: &Model) -> usize {
    4 * copy(model)
}

/// A run between updates: three models, two of them with the tables of an E-step.
pub(crate) fn waiting_run(model: &Model) -> usize {
    6 * copy(model)
}

/// A run in the middle of a jump, with two more such pairs of models and the tasks' statistics.
pub(crate) fn run(model: &Model) -> usize {
    waiting_run(model) + 8 * copy(model)
}

/// A whole fit with one run at a time: its templates, and the best run so far beside the one in progress.
pub(crate) fn fit(model: &Model) -> usize {
    kept(model) + waiting_run(model) + run(model)
}
