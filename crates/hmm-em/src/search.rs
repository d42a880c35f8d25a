//! Looking for the best of many local maxima: many brief runs, of which ever fewer go on, and then attempts to
//! improve the winner by moving a state that adds little to where one is needed.
//!
//! The effort follows from the sizes of the data and the model, never from the clock, so that runs repeat.

use hmm_core::{Model, Packed, Packing, Random, Result, RowSampler, Unseen, memory};
use rand::{RngExt, SeedableRng};

use crate::checkpoint::{Journal, Step};
use crate::climb::{Climb, Problem, Saved, attempt};
use crate::diagnose::Redundancy;
use crate::moves::{soften, split};
use crate::race::{Begin, Race};
use crate::starts::{Proposer, sample};
use crate::template::filled;
use crate::{Stop, Warning, footprint};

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

/// The most starts that race together. More run in further heats, so that memory does not grow with their number.
const HEAT: usize = 240;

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
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    /// Whether the template's own values are the first start.
    pub given: bool,
    /// Whether its vanishing probabilities are lifted first.
    pub lifts: bool,
    /// A fit with one state fewer. Splitting each of its states gives a start.
    pub smaller: Option<&'a Model>,
    pub restarts: Option<usize>,
    /// Whether this is one search of many, which share a budget.
    pub brief: bool,
}

/// Finds a good model to go on from.
pub(crate) fn search(whole: &Problem, step: &Step, plan: &Plan) -> Result<Found> {
    if let Some((climb, starts, starts_at_best)) = step.recall::<(Saved, _, _)>()? {
        return Ok(Found { climb: climb.restored(whole)?, starts, starts_at_best });
    }
    let found = search_anew(whole, step, plan)?;
    step.record(|| (found.climb.saved(), found.starts, found.starts_at_best))?;
    Ok(found)
}

fn search_anew(whole: &Problem, step: &Step, &Plan { given, smaller, restarts, brief, .. }: &Plan) -> Result<Found> {
    let (corpus, template, settings) = (whole.packed.corpus(), whole.template, whole.settings);
    let proposer = Proposer::new(whole)?;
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
    if restarts == Some(1) || proposer.fully_labelled {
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
    let starts = restarts.unwrap_or((budget as usize / COST_OF_A_START).clamp(6, HEAT).max(grown + 3));
    // Runs that do not all fit in memory wait in a journal, which can hold them in the temporary file.
    let most_waiting = starts.min(2 * HEAT).div_ceil(3);
    let (room, lease) = memory::admit(footprint::waiting_run(template), most_waiting);
    let (waiting, _lease) = if room < most_waiting { (Some(Journal::default()), None) } else { (None, Some(lease)) };
    let step = waiting.as_ref().filter(|_| !step.remembers()).map_or(step.clone(), Step::root);

    let race = compete(&part, step.part("starts"), starts.min(HEAT), (&begin, proposer.bytes_to_propose))?;
    let mut merits = race.merits();
    let first_heat =
        Found { climb: race.climb(0)?, starts: starts.min(HEAT), starts_at_best: reaching(&race, merits[0], &part) };
    let champion = further_heats(&part, &step.part("heats"), first_heat, starts, (&begin, proposer.bytes_to_propose))?;
    let raced_merit = champion.climb.merit(&part);
    let mut winner = champion.climb;
    if !settings.plain && !winner.is_shunned(&part) {
        winner = improve(&part, &step.part("moves"), &proposer, winner, (starts / 4).clamp(2, 16), &mut random)?;
    }
    let best = winner.merit(&part);
    let starts_at_best = if alike(raced_merit, best, &part) { champion.starts_at_best } else { 1 };
    if sampled.is_some() {
        // A sample can rank close rivals wrongly, so they meet again on the whole corpus.
        merits[0] = best;
        let mut rivals: Vec<_> = (0..merits.len()).collect();
        rivals.dedup_by(|next, kept| alike(merits[*next], merits[*kept], &part));
        rivals.retain(|&rival| best - merits[rival] < 20.0 + 2e-3 * part.size);
        rivals.truncate(3);
        let begin = |index: usize| {
            let model = if index == 0 { &winner.point.model } else { &race.climb(rivals[index])?.point.model };
            soften(model, 1e-5, 1e-4)
        };
        // Without a first E-step on the whole corpus, an interruption would lose all that the search has found.
        let patient = Problem { cancellable: false, ..*whole };
        let mut last = Race::new(&patient, step.part("rivals"), rivals.len(), (&begin, 0));
        last.round(if rivals.len() > 1 { ROUNDS[0] } else { 0 }, 1)?;
        return Ok(Found { climb: last.climb(0)?, starts, starts_at_best });
    }
    Ok(Found { climb: winner, starts, starts_at_best })
}

/// Whether two merits are those of one maximum.
fn alike(merit: f64, other: f64, problem: &Problem) -> bool {
    (merit - other).abs() < 0.01 + 1e-6 * problem.size
}

/// How many of a race's starts were seen to reach a merit.
fn reaching(race: &Race, best: f64, problem: &Problem) -> usize {
    race.merits().iter().chain(race.dropped()).filter(|&&merit| alike(merit, best, problem)).count().max(1)
}

/// Races the starts that the `champion` has not met, a heat at a time, and keeps only the best run so far.
fn further_heats(problem: &Problem, step: &Step, mut champion: Found, starts: usize, begin: Begin) -> Result<Found> {
    if let Some((climb, starts, starts_at_best)) = step.recall::<(Saved, _, _)>()? {
        champion = Found { climb: climb.restored(problem)?, starts, starts_at_best };
    }
    while champion.starts < starts && !problem.watch.is_interrupted() {
        let first = champion.starts;
        let size = HEAT.min(starts - first);
        let begin_in_heat = |index: usize| begin.0(first + index);
        if let Some(race) = attempt(compete(problem, step.part(first), size, (&begin_in_heat, begin.1)))? {
            let merit = race.merits()[0];
            let best = champion.climb.merit(problem);
            if alike(merit, best, problem) {
                champion.starts_at_best += reaching(&race, merit, problem);
            } else if merit > best {
                champion.starts_at_best = reaching(&race, merit, problem);
            }
            if merit > best {
                champion.climb = race.climb(0)?;
            }
        }
        champion.starts += size;
        step.record(|| (champion.climb.saved(), champion.starts, champion.starts_at_best))?;
    }
    Ok(champion)
}

/// Successive halving.
fn compete<'a>(problem: &'a Problem, step: Step<'a>, starts: usize, begin: Begin<'a>) -> Result<Race<'a>> {
    let mut race = Race::new(problem, step, starts, begin);
    race.round(ROUNDS[0], starts.div_ceil(3).max(4))?;
    for (e_steps, fewest) in [(ROUNDS[1], 3), (ROUNDS[2], 2)] {
        race.round(e_steps, race.merits().len().div_ceil(3).max(fewest))?;
    }
    race.round(FINAL_ROUND, usize::MAX).map(|()| race)
}

/// Restarts each of `spares` in turn as half of a busy state, and lets `climb` take over the best result if that is
/// a real gain. Returns whether it did.
fn reseat(
    problem: &Problem,
    step: &Step,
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
    let best_attempt = || {
        let mut race = Race::new(problem, step.part("attempts"), plans.len(), (&begin, 0));
        let Some(()) = attempt(race.round(TRIAL, 1))? else { return Ok(None) };
        let best = race.climb(0)?;
        if best.merit(problem) < climb.merit(problem) + problem.least_real_gain()
            || best.point.objective < climb.point.objective
        {
            return Ok(None);
        }
        let best = Climb::run(problem, &step.part("best"), || Ok(best), FINAL_ROUND, true)?;
        let only_collapses = best.point.has_state_on_a_point() && !climb.point.has_state_on_a_point();
        Ok((best.merit(problem) > climb.merit(problem) && !only_collapses).then_some(best))
    };
    let better = match step.recall::<Option<Saved>>()? {
        Some(saved) => saved.map(|saved| saved.restored(problem)).transpose()?,
        None => best_attempt()?,
    };
    step.record(|| better.as_ref().map(Climb::saved))?;
    Ok(better.map(|better| climb.adopt(better)).is_some())
}

/// Moves the most dispensable states, for at most `rounds` of attempts and until six of those have failed.
fn improve(
    problem: &Problem,
    step: &Step,
    proposer: &Proposer,
    mut climb: Climb,
    rounds: usize,
    random: &mut Random,
) -> Result<Climb> {
    let states = climb.point.model.states();
    let (mut failures, mut order) = (0, Vec::new());
    for round in 0..if states > 2 { rounds } else { 0 } {
        if failures == 6 || !has_updates_left(problem, &climb) {
            break;
        }
        if order.is_empty() {
            order = Redundancy::new(&climb.point, problem)?.most_dispensable();
        }
        if reseat(problem, &step.part(round), proposer, &mut climb, &order[..states.min(2 + failures)], random)? {
            order.clear();
        } else {
            failures += 1;
        }
    }
    Ok(climb)
}

fn has_updates_left(problem: &Problem, climb: &Climb) -> bool {
    climb.trace.len() <= problem.settings.max_iterations && !problem.watch.is_interrupted()
}

/// Restarts the unused or duplicate states of a converged run where that helps, and says which it restarted.
pub(crate) fn revive(problem: &Problem, step: &Step, mut climb: Climb) -> Result<(Climb, Vec<Warning>)> {
    /// Rounds of attempts for one state.
    const PATIENCE: usize = 3;
    let (template, settings, mut revived) = (problem.template, problem.settings, Vec::new());
    let (mut proposer, mut random) = (None, Random::seed_from_u64(settings.seed));
    for step in (0..template.states()).map(|round| step.part(round)) {
        if climb.stop(problem) != Some(Stop::Converged) || !has_updates_left(problem, &climb) {
            break;
        }
        let Some(&flaw) = climb.flaws(problem)?.first() else { break };
        let proposer = match &mut proposer {
            Some(proposer) => proposer,
            None => proposer.insert(Proposer::new(problem)?),
        };
        let mut attempts = (0..PATIENCE)
            .map(|round| reseat(problem, &step.part(round), proposer, &mut climb, &[flaw.spare()], &mut random));
        if attempts.find(|outcome| *outcome != Ok(false)).transpose()?.is_none() {
            break;
        }
        revived.push(Warning::Revived(Box::new(flaw.warning(template))));
        climb = Climb::run(problem, &step.part("run"), || Ok(climb), usize::MAX, false)?;
    }
    Ok((climb, revived))
}
