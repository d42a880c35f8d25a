//! Which state of one model is which of another. Each answer is an order for [`Model::reordered`].

use hmm_core::{Domain, Model, Parameter, Result};

use crate::assignment::cheapest;
use crate::climb::{Point, Problem};
use crate::diagnose;

/// What a state gains by keeping its number, which settles ties.
const INERTIA: f64 = 1e-9;
/// The cost of a pair that must not be matched, and the most that any other costs.
const FORBIDDEN: f64 = 1e12;

/// The order in which the fit's states are most like those of the `given` model: that under which the given emissions
/// explain each state's observations best. Labels and constraints already name a state, so they are not moved.
pub(crate) fn to_given(given: &Model, point: &Point, problem: &Problem) -> Result<Vec<usize>> {
    let states = given.states();
    let fits = diagnose::cross_fit_with(&point.model, given, problem.packed)?;
    let labels = problem.packed.corpus().labels().map_or(&[][..], |labels| labels.alphabet());
    let is_labelled: Vec<_> = (0..states).map(|state| labels.contains(&given.name(state))).collect();
    // A stationary start follows the transitions wherever they go.
    let constraints = |model: &Model| -> Vec<Vec<Option<f64>>> {
        model.parameters().skip(usize::from(problem.rules.stationary)).map(fixed_values).collect()
    };
    let signatures: Vec<_> = (0..states).map(|state| signature(problem, state)).collect();
    let order = assign(states, |place, state| {
        let may_move = !is_labelled[place] && !is_labelled[state] && signatures[place] == signatures[state];
        if place == state || may_move { -fits[state * states + place] / point.occupancy[state] } else { FORBIDDEN }
    });
    let keeps_constraints = constraints(&problem.template.reordered(&order)?) == constraints(problem.template);
    Ok(if keeps_constraints { order } else { (0..states).collect() })
}

fn fixed_values(parameter: &Parameter) -> Vec<Option<f64>> {
    parameter.values.iter().enumerate().map(|(index, &value)| parameter.is_fixed(index).then_some(value)).collect()
}

/// A state's fixed entries, but for transitions, which depend on the order of the others.
fn signature(problem: &Problem, state: usize) -> Vec<Option<f64>> {
    let start = problem.template.parameters().take(usize::from(!problem.rules.stationary));
    let parameters = start.chain(problem.template.parameters().skip(2)).filter(|parameter| parameter.fixed.is_some());
    parameters.flat_map(|parameter| fixed_values(&parameter.of_states(&[state]))).collect()
}

/// The order in which a proposal's emissions are nearest to those that the template holds fixed.
pub(crate) fn to_frozen(template: &Model, proposal: &Model, scales: &[Vec<f64>]) -> Vec<usize> {
    assign(template.states(), |place, state| {
        let mut squares = 0.0;
        for ((frozen, proposed), scales) in template.factors().iter().zip(proposal.factors()).zip(scales) {
            for (frozen, proposed) in frozen.parameters().iter().zip(proposed.parameters()) {
                let first = place * frozen.shape.per_state();
                let pairs = frozen.of_state(place).iter().zip(proposed.of_state(state)).enumerate();
                for (entry, (a, b)) in pairs.filter(|(entry, _)| frozen.is_fixed(first + entry)) {
                    let distance = match frozen.shape.domain {
                        Domain::Real => (a - b) / scales[entry % scales.len()],
                        Domain::Angle => hmm_core::emission::wrapped(a - b),
                        Domain::Positive => (a / b).ln(),
                        Domain::NonNegative | Domain::Probability | Domain::Distribution => a.sqrt() - b.sqrt(),
                        Domain::Covariance => 0.0,
                    };
                    squares += distance * distance;
                }
            }
        }
        squares
    })
}

/// The state for each place, given `cost(place, state)`.
fn assign(states: usize, cost: impl Fn(usize, usize) -> f64) -> Vec<usize> {
    let mut costs = Vec::with_capacity(states * states);
    for place in 0..states {
        for state in 0..states {
            let cost = cost(place, state);
            // An unused state is no more like one than another.
            let cost = if cost.is_nan() { 0.0 } else { cost.clamp(-FORBIDDEN, FORBIDDEN) };
            costs.push(if place == state { cost - INERTIA } else { cost });
        }
    }
    cheapest(&costs, states)
}
