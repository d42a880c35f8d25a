//! Changes to a model that work for any family, because every domain is convex.

use hmm_core::{Domain, Model, Parameter, Result};

use crate::template::constrained;

/// Moves probabilities and rates a share of the way to their average over states, and transitions and starts a
/// share of the way to uniform, so that nothing is impossible and EM can still change its mind.
pub(crate) fn soften(model: &Model, chain_share: f64, emission_share: f64) -> Result<Model> {
    /// The part of the average that is uniform, for outcomes that no state has seen.
    const UNSEEN: f64 = 0.01;
    let soften = |(number, parameter): (usize, &Parameter)| {
        let uniform = match parameter.shape.domain {
            Domain::Distribution => 1.0 / parameter.shape.row_length() as f64,
            Domain::Probability | Domain::NonNegative => 0.5,
            _ => return parameter.clone(),
        };
        let (share, mut target) =
            if number < 2 { (chain_share, vec![uniform]) } else { (emission_share, average(parameter)) };
        target.iter_mut().for_each(|target| *target += UNSEEN * (uniform - *target));
        let values =
            parameter.values.iter().zip(target.iter().cycle()).map(|(value, target)| value + share * (target - value));
        constrained(parameter, values.collect())
    };
    model.with_parameters(model.parameters().enumerate().map(soften).collect())
}

fn average(parameter: &Parameter) -> Vec<f64> {
    let (states, mut average) = (parameter.shape.axes[0], vec![0.0; parameter.shape.per_state()]);
    for state in 0..states {
        average.iter_mut().zip(parameter.of_state(state)).for_each(|(sum, value)| *sum += value / states as f64);
    }
    average
}

/// Splits `parent` in two. The new half takes the place of state `spare`, or is added if that is the state count.
/// Its emissions lean `lean` of the way towards those of state `donor.1` of another model, to break the symmetry.
pub(crate) fn split(model: &Model, parent: usize, spare: usize, donor: (&Model, usize), lean: f64) -> Result<Model> {
    let (before, states) = (model.states(), model.states().max(spare + 1));
    let sources: Vec<_> = (0..states).map(|state| if state == spare { parent } else { state }).collect();
    let share = |state: usize| if sources[state] == parent { 0.5 } else { 1.0 };
    // A little mass everywhere lets the states around the old one find their new neighbours.
    let row =
        |old: &[f64]| (0..states).map(|to| share(to) * old[sources[to]] + 0.02 / states as f64).collect::<Vec<_>>();
    let [start_shape, transitions_shape] = Model::chain_shapes(states)?;
    let mut proposal = vec![
        Parameter::new(start_shape, row(model.start())),
        Parameter::new(
            transitions_shape,
            sources.iter().flat_map(|&from| row(&model.transitions()[from * before..])).collect(),
        ),
    ];
    for (own, given) in model.parameters().zip(donor.0.parameters()).skip(2) {
        let mut parameter = own.of_states(&sources);
        let lean = if own.shape.tie == Some(0) { 0.0 } else { lean };
        let values = &mut parameter.values[spare * own.shape.per_state()..];
        values.iter_mut().zip(given.of_state(donor.1)).for_each(|(value, given)| *value += lean * (given - *value));
        proposal.push(parameter);
    }
    let within_rules = |(proposed, own): (Parameter, &Parameter)| {
        constrained(if states == before { own } else { &proposed }, proposed.values.clone())
    };
    model.with_parameters(proposal.into_iter().zip(model.parameters()).map(within_rules).collect())
}

/// The model with each vanishing probability or rate raised to where EM can make it grow, if it has any. Updates
/// multiply such a value, so from 1e-30 they gain nothing for so long that they seem to have converged. Zeros stay.
pub(crate) fn lifted(model: &Model) -> Result<Option<Model>> {
    const VANISHING: f64 = 1e-6;
    /// The most that a distribution gives up, over all its outcomes.
    const LIFT: f64 = 1e-2;
    let mut parameters = Vec::new();
    let mut has_changed = false;
    for parameter in model.parameters() {
        let domain = parameter.shape.domain;
        let outcomes = if domain == Domain::Distribution { parameter.shape.row_length() } else { 2 };
        let least = LIFT / outcomes as f64;
        let vanishes = |value: f64| 0.0 < value && value < VANISHING.min(least);
        let lift = |(index, &value): (usize, &f64)| match domain {
            _ if parameter.is_fixed(index) => value,
            Domain::Distribution | Domain::Probability | Domain::NonNegative if vanishes(value) => least,
            Domain::Probability if vanishes(1.0 - value) => 1.0 - least,
            _ => value,
        };
        let values: Vec<_> = parameter.values.iter().enumerate().map(lift).collect();
        has_changed |= values != parameter.values;
        parameters.push(constrained(parameter, values));
    }
    has_changed.then(|| model.with_parameters(parameters)).transpose()
}

/// The model that lies `share` of the way from one to another of the same form.
pub(crate) fn between(from: &Model, to: &Model, share: f64) -> Result<Model> {
    let blend = |(from, to): (&Parameter, &Parameter)| {
        let entry = |(&from, &to): (&f64, &f64)| from + share * (to - from);
        constrained(from, from.values.iter().zip(&to.values).map(entry).collect())
    };
    from.with_parameters(from.parameters().zip(to.parameters()).map(blend).collect())
}

/// Whether some entry of its emissions is held fixed.
pub(crate) fn has_frozen_emissions(model: &Model) -> bool {
    model.factors().iter().flat_map(|factor| factor.parameters()).any(|parameter| parameter.fixed.is_some())
}
