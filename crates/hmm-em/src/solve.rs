//! From a problem to its final run. The search finds the highest maximum that it can, but two others may come first:
//! that of a model that the user gave, and one in which no state sits on a repeated value.

use hmm_core::Result;

use crate::checkpoint::Step;
use crate::climb::{Climb, Problem, attempt};
use crate::search::{Found, Plan, revive, search};
use crate::{Stop, Warning, matching, moves};

/// A collapsed fit has found a regime that really is constant if it still leads a sound one by this much for each
/// collapsed observation, once what the collapse gains is taken off.
const REAL_REGIME: f64 = 0.25;

/// A finished run.
pub(crate) struct Solution {
    pub climb: Climb,
    pub starts: usize,
    pub starts_at_best: usize,
    /// The states that were restarted.
    pub revived: Vec<Warning>,
    /// The order in which its states are those of the given model, if it came from another start.
    pub order: Option<Vec<usize>>,
}

pub(crate) fn solve(problem: &Problem, step: &Step, plan: &Plan) -> Result<Solution> {
    if plan.restarts == Some(1) {
        return from_first_start(problem, step, plan);
    }
    if plan.given || moves::has_frozen_emissions(problem.template) {
        return beside_first_start(problem, step, plan);
    }
    let solution = from_search(problem, step, plan)?;
    let may_improve = !problem.settings.plain && solution.starts > 1 && !problem.watch.is_interrupted();
    if !may_improve || !solution.climb.point.has_collapsed_on_repeats() {
        return Ok(solution);
    }
    let shunning = Problem { shuns_collapse: true, ..*problem };
    let Some(mut other) = attempt(from_search(&shunning, &step.part("sound"), plan))? else { return Ok(solution) };
    let is_sound = !other.climb.point.has_collapsed_on_repeats()
        && other.climb.stop(problem) == Some(Stop::Converged)
        && other.climb.flaws(problem)?.is_empty();
    let lead = solution.climb.merit(problem) - other.climb.merit(problem);
    let is_real_regime = lead > REAL_REGIME * solution.climb.point.collapsed_observations();
    Ok(if is_sound && !is_real_regime { other } else { solution })
}

fn from_search(problem: &Problem, step: &Step, plan: &Plan) -> Result<Solution> {
    let Found { climb, starts, starts_at_best } = search(problem, &step.part("search"), plan)?;
    Ok(Solution { starts, starts_at_best, ..finish(problem, step, || Ok(climb))? })
}

fn finish(problem: &Problem, step: &Step, begin: impl FnOnce() -> Result<Climb>) -> Result<Solution> {
    let climb = Climb::run(problem, &step.part("run"), begin, usize::MAX, problem.shuns_collapse)?;
    let (climb, revived) =
        if problem.settings.plain { (climb, Vec::new()) } else { revive(problem, &step.part("revival"), climb)? };
    Ok(Solution { climb, starts: 1, starts_at_best: 1, revived, order: None })
}

/// A given model has its vanishing probabilities lifted, unless the run would then end below that model.
fn from_first_start(problem: &Problem, step: &Step, plan: &Plan) -> Result<Solution> {
    if !plan.given {
        return from_search(problem, step, &Plan { restarts: Some(1), ..*plan });
    }
    let as_given = || Climb::new(problem, problem.template.clone());
    let lifted = if plan.lifts { moves::lifted(problem.template)? } else { None };
    let Some(lifted) = lifted else { return finish(problem, step, as_given) };
    let unlifted = as_given()?;
    let solution = attempt(finish(problem, &step.part("lifted"), || Climb::new(problem, lifted)))?;
    match solution {
        Some(solution) if solution.climb.point.objective >= unlifted.point.objective => Ok(solution),
        _ => finish(problem, step, || Ok(unlifted)),
    }
}

/// The first start runs to its end whatever the race makes of it, and only a better fit replaces it.
fn beside_first_start(problem: &Problem, step: &Step, plan: &Plan) -> Result<Solution> {
    let Some(first) = attempt(from_first_start(problem, &step.part("first"), plan))? else {
        return matched(problem, plan, from_search(problem, step, plan)?);
    };
    if problem.watch.is_interrupted() {
        return Ok(first);
    }
    let Some(other) = attempt(from_search(problem, step, plan))? else { return Ok(first) };
    let margin = problem.least_real_gain();
    let gain = other.climb.point.objective - first.climb.point.objective;
    let only_collapses = other.climb.point.has_state_on_a_point() && !first.climb.point.has_state_on_a_point();
    if gain > margin && other.climb.merit(problem) > first.climb.merit(problem) && !only_collapses {
        return matched(problem, plan, other);
    }
    let starts_at_best = if gain.abs() <= margin { other.starts_at_best } else { 1 };
    Ok(Solution { starts: other.starts, starts_at_best, ..first })
}

fn matched(problem: &Problem, plan: &Plan, solution: Solution) -> Result<Solution> {
    if !plan.given {
        return Ok(solution);
    }
    let order = matching::to_given(problem.template, &solution.climb.point, problem)?;
    Ok(Solution { order: Some(order), ..solution })
}
