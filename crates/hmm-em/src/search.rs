//! Looking for the best of many local maxima: many brief runs, of which ever fewer go on, and then attempts to
//! improve the winner by moving a state that adds little to where one is needed.
//!
//! The effort follows from the sizes of the data and the model, never from the clock, so that runs repeat.

use hmm_core::{Model, Packed, Packing, Random, Result, RowSampler, Unseen};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::climb::{Climb, Problem, attempt};
use crate::diagnose::Redundancy;
use crate::moves::{soften, split};
use crate::starts::{Proposer, sample};
use crate::template::filled;
use crate::{Stop, Warning};

/// Runs compete after this many E-steps each, and a third of them go on.
const ROUNDS: [usize; 3] = [8, 24, 64];
/// The E-steps that the last few runs get.
const FINAL_ROUND: usize = 160;
/// What the rounds cost in all, in E-steps for each start.
const COST_OF_A_START: usize = 28;
/// The E-steps that an attempt at improvement gets to show its worth.
const TRIAL: usize = 24;
/// The most states of a smaller fit that are tried split in two.
const MOST_SPLITS: usize = 8;
/// Attempts that are compared with each other.
const ATTEMPTS: usize = 4;

/// The winner of a search.
pub(crate) struct Found {
    pub climb: Climb,
    pub starts: usize,
    pub starts_at_best: usize,
}

/// Roughly what an update costs, in nanoseconds of one recent core.
fn cost(model: &Model, observations: usize) -> f64 {
    let emission: usize = model
        .factors()
        .iter()
        .filter(|factor| factor.schema().symbols.is_empty())
        .flat_map(|factor| factor.parameters())
        .map(|parameter| parameter.values.len())
        .sum();
    let parameters: usize = model.parameters().map(|parameter| parameter.values.len()).sum();
    let per_observation =
        0.06 * model.transitions().len() as f64 + 0.5 * model.states() as f64 + 0.04 * emission as f64;
    // Short corpora leave most lanes idle.
    (observations as f64 + 1500.0) * per_observation + 6.0 * parameters as f64 + 5e3
}

/// Which starts to try besides the proposed ones, and how many.
pub(crate) struct Plan<'a> {
    /// Whether the template's own values are the first start.
    pub given: bool,
    /// A fit with one state fewer. Splitting each of its states gives a start.
    pub smaller: Option<&'a Model>,
    pub restarts: Option<usize>,
    /// Whether this is one search of many, which share a budget.
    pub brief: bool,
}

/// Finds a good model to go on from.
pub(crate) fn search(
    whole: &Problem,
    template: &Model,
    &Plan { given, smaller, restarts, brief }: &Plan,
) -> Result<Found> {
    let (corpus, settings) = (whole.packed.corpus(), whole.settings);
    let proposer = Proposer::new(template, whole.packed, whole.rules, settings.topology, settings.seed)?;
    let (given, grown) = (usize::from(given), smaller.map_or(0, |smaller| smaller.states().min(MOST_SPLITS)));
    let begin = |index: usize| match smaller {
        _ if index < given => Ok(template.clone()),
        Some(smaller) if (1..=grown).contains(&index) => {
            let parent = (index - 1) * smaller.states() / grown;
            let split = split(smaller, parent, smaller.states(), (&proposer.propose(index)?, parent), 0.3)?;
            soften(&filled(template, &split)?, 1e-3, 0.02)
        }
        _ => proposer.propose(if index > grown { index - grown - given } else { 0 }),
    };
    if restarts == Some(1) || proposer.is_fully_labelled() {
        let start = begin(0)?;
        return Ok(Found { climb: Climb::new(whole, start)?, starts: 1, starts_at_best: 1 });
    }
    let mut random = Random::seed_from_u64(settings.seed);
    let whole_sequences_matter = corpus.labels().is_some() || template.stationary().is_none();
    let rows = if whole_sequences_matter { usize::MAX / 4 } else { (20 * template.free_parameters()).max(50_000) };
    let packing = Packing { keep: true, unseen: Unseen::Missing, ..Packing::default() };
    let sampled =
        sample(corpus, rows, &mut random)?.map(|sample| Packed::new(template, &sample, packing)).transpose()?;
    let sampled = sampled.as_ref().or(whole.remote.map(|_| whole.packed));
    let part = sampled.map_or(*whole, |packed| Problem {
        packed,
        remote: None,
        size: packed.corpus().sample_size(),
        ..*whole
    });

    let update = cost(template, whole.remote.map_or(corpus.observations(), |remote| remote.summary().observations()));
    let effort = if brief { 4e7 + 20.0 * update } else { 6e7 + 200.0 * update };
    let budget = effort / cost(template, part.packed.corpus().observations());
    let starts = restarts.unwrap_or((budget as usize / COST_OF_A_START).clamp(6, 240).max(grown + 3));
    let (mut finalists, merits) = compete(&part, starts, begin)?;
    if !settings.plain {
        improve(&part, &proposer, &mut finalists[0], (starts / 4).clamp(2, 16), &mut random)?;
    }
    let best = finalists[0].merit();
    let alike = |merit: f64, other: f64| (merit - other).abs() < 0.01 + 1e-6 * part.size;
    let starts_at_best = merits.iter().filter(|&&merit| alike(merit, best)).count().max(1);
    if sampled.is_some() {
        // A sample can rank close rivals wrongly, so they meet again on the whole corpus.
        finalists.dedup_by(|next, kept| alike(next.merit(), kept.merit()));
        finalists.retain(|climb| best - climb.merit() < 20.0 + 2e-3 * part.size);
        finalists.truncate(3);
        let begin = |index: usize| soften(&finalists[index].point.model, 1e-5, 1e-4);
        let e_steps = if finalists.len() > 1 { ROUNDS[0] } else { 0 };
        finalists = first_round(whole, finalists.len(), e_steps, 1, begin)?.0;
    }
    Ok(Found { climb: finalists.swap_remove(0), starts, starts_at_best })
}

fn rank(climbs: &mut [Climb]) {
    climbs.sort_by(|a, b| b.merit().total_cmp(&a.merit()));
}

/// Begins `starts` runs and returns the best `keep` of them after `e_steps`, with the merits of the rest.
/// A start under which the data is impossible is dropped, unless all are.
fn first_round(
    problem: &Problem,
    starts: usize,
    e_steps: usize,
    keep: usize,
    begin: impl Fn(usize) -> Result<Model> + Sync,
) -> Result<(Vec<Climb>, Vec<f64>)> {
    /// Bounds the models held at once.
    const AT_ONCE: usize = 64;
    let run = |index: usize| {
        let mut climb = Climb::new(problem, begin(index)?)?;
        climb.run(problem, e_steps, true).map(|()| climb)
    };
    let (mut climbs, mut dropped, mut failure) = (Vec::new(), Vec::new(), None);
    for first in (0..starts).step_by(AT_ONCE) {
        let wanted = |&index: &usize| index == 0 || !problem.watch.is_interrupted();
        for outcome in (first..starts.min(first + AT_ONCE)).into_par_iter().filter(wanted).map(run).collect::<Vec<_>>()
        {
            match outcome {
                Ok(climb) => climbs.push(climb),
                Err(error) if error.is_fault() => return Err(error),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        rank(&mut climbs);
        dropped.extend(climbs.drain(keep.min(climbs.len())..).map(|climb| climb.merit()));
    }
    failure.filter(|_| climbs.is_empty()).map_or(Ok((climbs, dropped)), Err)
}

/// Successive halving. Returns the finalists, best first, and the last merit of every start.
fn compete(
    problem: &Problem,
    starts: usize,
    begin: impl Fn(usize) -> Result<Model> + Sync,
) -> Result<(Vec<Climb>, Vec<f64>)> {
    let (mut climbs, mut merits) = first_round(problem, starts, ROUNDS[0], starts.div_ceil(3).max(4), begin)?;
    for (e_steps, fewest) in [(ROUNDS[1], 3), (ROUNDS[2], 2), (FINAL_ROUND, 2)] {
        climbs.par_iter_mut().try_for_each(|climb| climb.run(problem, e_steps, true))?;
        rank(&mut climbs);
        let keep = if e_steps == FINAL_ROUND { climbs.len() } else { climbs.len().div_ceil(3).max(fewest) };
        merits.extend(climbs.drain(keep.min(climbs.len())..).map(|climb| climb.merit()));
    }
    merits.extend(climbs.iter().map(Climb::merit));
    Ok((climbs, merits))
}

/// Restarts each of `spares` in turn as half of a busy state, and lets `climb` take over the best result if that is
/// a real gain. Returns whether it did.
fn reseat(
    problem: &Problem,
    proposer: &Proposer,
    climb: &mut Climb,
    spares: &[usize],
    random: &mut Random,
) -> Result<bool> {
    let (model, states) = (&climb.point.model, climb.point.model.states());
    let Some(donor) = attempt(proposer.propose(random.random_range(0..1 << 20)))? else { return Ok(false) };
    let plan = |&spare: &usize| {
        let mut weights = climb.point.occupancy.iter().map(|mass| mass * mass).collect::<Vec<_>>();
        weights[spare] = 0.0;
        let parent = RowSampler::new(&weights, states).draw(0, random);
        (parent, spare, random.random_range(0..states), random.random_range(0.1..0.7))
    };
    let plans: Vec<_> = spares.iter().cycle().take(ATTEMPTS).map(plan).collect();
    let begin = |index: usize| {
        let (parent, spare, giver, lean) = plans[index];
        soften(&split(model, parent, spare, (&donor, giver), lean)?, 0.0, 0.02)
    };
    let Some((mut attempts, _)) = attempt(first_round(problem, plans.len(), TRIAL, 1, begin))? else {
        return Ok(false);
    };
    let margin = 0.01 + 10.0 * problem.settings.tolerance * problem.size;
    if attempts[0].merit() < climb.merit() + margin || attempts[0].point.objective < climb.point.objective {
        return Ok(false);
    }
    attempts[0].run(problem, FINAL_ROUND, true)?;
    let better = attempts[0].merit() > climb.merit();
    if better {
        climb.adopt(attempts.swap_remove(0));
    }
    Ok(better)
}

/// Moves the most dispensable states, for at most `rounds` of attempts and until six of those have failed.
fn improve(
    problem: &Problem,
    proposer: &Proposer,
    climb: &mut Climb,
    rounds: usize,
    random: &mut Random,
) -> Result<()> {
    let states = climb.point.model.states();
    let (mut failures, mut order) = (0, Vec::new());
    for _ in 0..if states > 2 { rounds } else { 0 } {
        if failures == 6 || !has_updates_left(problem, climb) {
            break;
        }
        if order.is_empty() {
            order = Redundancy::new(&climb.point, problem)?.most_dispensable();
        }
        if reseat(problem, proposer, climb, &order[..states.min(2 + failures)], random)? {
            order.clear();
        } else {
            failures += 1;
        }
    }
    Ok(())
}

fn has_updates_left(problem: &Problem, climb: &Climb) -> bool {
    climb.trace.len() <= problem.settings.max_iterations && !problem.watch.is_interrupted()
}

/// Restarts the unused or duplicate states of a converged run where that helps, and says which it restarted.
pub(crate) fn revive(problem: &Problem, template: &Model, climb: &mut Climb) -> Result<Vec<Warning>> {
    /// Rounds of attempts for one state.
    const PATIENCE: usize = 3;
    let (settings, mut revived) = (problem.settings, Vec::new());
    let (mut proposer, mut random) = (None, Random::seed_from_u64(settings.seed));
    for _ in 0..template.states() {
        if climb.stop(problem) != Some(Stop::Converged) || !has_updates_left(problem, climb) {
            break;
        }
        let Some(&flaw) = climb.flaws(problem)?.first() else { break };
        let proposer = match &mut proposer {
            Some(proposer) => proposer,
            None => proposer.insert(Proposer::new(
                template,
                problem.packed,
                problem.rules,
                settings.topology,
                settings.seed,
            )?),
        };
        let mut attempts = (0..PATIENCE).map(|_| reseat(problem, proposer, climb, &[flaw.spare()], &mut random));
        if attempts.find(|outcome| *outcome != Ok(false)).transpose()?.is_none() {
            break;
        }
        revived.push(Warning::Revived(Box::new(flaw.warning(template))));
        climb.run(problem, usize::MAX, false)?;
    }
    Ok(revived)
}
