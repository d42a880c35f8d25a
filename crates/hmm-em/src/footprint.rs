//! The memory that training takes besides the corpus, counted in copies of a model and of its tables or statistics.

use hmm_core::{Model, Packed, Result, Shape, memory};

pub(crate) const TRAINING: &str = "training a model of this size";

/// Fails if there is no room even to build a model with these emission parameters, and says what a fit would take.
pub(crate) fn check_blank(states: usize, shapes: &[Shape]) -> Result<()> {
    /// The copies that are made while a model is built.
    const TO_BUILD: usize = 4;
    /// What [`fit`] comes to, at most, where tables are twice the size of the model.
    const TO_FIT: usize = 36;
    let bytes = size_of::<f64>() * (states * states + shapes.iter().map(Shape::size).sum::<usize>());
    memory::check(TRAINING, TO_BUILD * bytes).or_else(|_| memory::check(TRAINING, TO_FIT * bytes))
}

/// A fit that is kept, with its templates.
pub(crate) fn kept(model: &Model) -> usize {
    2 * model.bytes() + model.bytes_in_use()
}

/// A run between updates: three models, two of them with the tables of an E-step.
pub(crate) fn waiting_run(model: &Model) -> usize {
    3 * model.bytes() + 2 * model.table_bytes()
}

/// A run in the middle of a jump, with two more pairs of models and the tasks' statistics.
pub(crate) fn run(model: &Model) -> usize {
    waiting_run(model) + 5 * model.bytes() + 5 * model.table_bytes()
}

/// A whole fit with one run at a time, beside the best so far.
pub(crate) fn fit(model: &Model) -> usize {
    kept(model) + waiting_run(model) + run(model)
}

/// The same, with the threads' share.
pub(crate) fn fit_on(packed: &Packed, model: &Model) -> usize {
    fit(model) + packed.working_memory(model)
}
