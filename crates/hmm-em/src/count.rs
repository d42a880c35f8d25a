//! How many parameters a fit has: the free ones that its data can touch.

use hmm_core::emission::NEGLIGIBLE;
use hmm_core::{Model, Parameter};

use crate::climb::{Point, Problem};

/// The free parameters, less the transitions of states that no sequence can leave and the emissions of states that
/// none can reach. A state that merely went unused still counts, since the data could have used it.
pub(crate) fn parameters(point: &Point, problem: &Problem) -> usize {
    let model = &point.model;
    let states = model.states();
    let longest = match problem.remote.map(|remote| remote.summary()) {
        // The other sequences have a step each, at least.
        Some(summary) => summary.observations().saturating_sub(summary.sequences()) + 1,
        None => problem.packed.corpus().lengths().max().unwrap_or(0),
    };
    let earliest = earliest_steps(model, problem.rules.stationary);
    let is_known = problem.rules.estimator.counting;
    let is_reached = |state: usize| earliest[state] < longest && !(is_known && point.occupancy[state] <= NEGLIGIBLE);
    let is_left = |state: usize| earliest[state] < longest - 1 && !(is_known && point.departures[state] <= NEGLIGIBLE);

    let [start, transitions] = model.chain();
    let mut chain = start.free() + free_among(transitions, is_left);
    if problem.rules.stationary && longest == 1 {
        // The transitions show only through their stationary distribution.
        chain = transitions.free().min(states - 1);
    }
    chain + model.parameters().skip(2).map(|parameter| free_among(parameter, is_reached)).sum::<usize>()
}

fn free_among(parameter: &Parameter, counts: impl Fn(usize) -> bool) -> usize {
    let all = parameter.shape.axes[0];
    let states: Vec<_> = (0..all).filter(|&state| counts(state)).collect();
    match states.len() {
        0 => 0,
        some if some == all => parameter.free(),
        _ => parameter.of_states(&states).free(),
    }
}

/// The first step at which the chain's structure allows each state, or `usize::MAX`.
fn earliest_steps(model: &Model, stationary: bool) -> Vec<usize> {
    let states = model.states();
    let allows = |parameter: &Parameter, index: usize| parameter.values[index] > 0.0 || !parameter.is_fixed(index);
    let [start, transitions] = model.chain();
    let mut earliest = vec![usize::MAX; states];
    let mut frontier: Vec<_> = (0..states).filter(|&state| stationary || allows(start, state)).collect();
    let mut step = 0;
    while !frontier.is_empty() {
        frontier.iter().for_each(|&state| earliest[state] = step);
        let follows = |to: usize| frontier.iter().any(|from| allows(transitions, from * states + to));
        frontier = (0..states).filter(|&to| earliest[to] == usize::MAX && follows(to)).collect();
        step += 1;
    }
    earliest
}
