//! The parallel map-reduce over batches, and the retries that keep it exact.
//!
//! Batches are grouped into tasks by the data alone, and tasks merge in a fixed binary tree, so the result has the
//! same bits at any thread count. A task first runs in scaled arithmetic with guessed warm-ups. It runs again
//! without guesses if one fails its check, and in logarithms if the floor turns out to have mattered.

use std::ops::Range;
use std::sync::PoisonError;

use rayon::prelude::*;

use super::chain::Chain;
use super::joins::{Joins, measure_overlap};
use super::message::{Message, of_lane};
use super::semiring::{Log, Max, Scaled, Semiring};
use super::traceback::Trail;
use super::walk::{Evidence, Walk};
use super::{Collector, Filtered, LANES, Output, Packed, Smoothed};
use crate::vector::{Buffer, WIDTH};
use crate::{Error, Model, Packing, Place, Result, bulk, memory};

/// The most tasks in a sweep, and so the most threads it can keep busy.
const MOST_TASKS: usize = 64;
/// The least work for a task, in vector operations: some tens of microseconds.
const LEAST_TASK: usize = 150_000;
/// The vectors in a window from which asking whether the pass is cancelled costs next to nothing.
const WORTH_ASKING: usize = 1024;

/// What a sweep is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a, 'out> {
    Score,
    Smooth(&'a dyn Collector),
    Filter(&'a Output<'out, f64>, Filtered),
    Trace(&'a Output<'out, u16>),
}

/// The outcome of a sweep.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The sum of ln P(sequence) over the sequences, each times its weight.
    pub log_likelihood: f64,
    /// Its terms before weighting, if they were asked for.
    pub(crate) per_sequence: Vec<f64>,
    /// The collector's totals.
    pub totals: Vec<f64>,
}

/// What a batch found at the ends of its pieces.
pub(super) struct Ends {
    /// α at each piece's last step.
    pub alpha: Message,
    /// β just before each piece.
    pub beta: Message,
    pub trail: Trail,
}

/// Why a pass must be run again.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Setback {
    /// A warm-up was too short.
    Mismatch,
    /// The floor may have changed the result.
    Floor,
    /// The collector wants no more.
    Cancelled,
}

type Pass<T> = std::result::Result<T, Setback>;

/// The results of consecutive batches.
#[derive(Default)]
struct Harvest {
    /// Weighted.
    log_likelihood: f64,
    /// The first of their sequences that is impossible.
    impossible: Option<usize>,
    /// Only if each sequence's is wanted.
    log_likelihoods: Vec<[f64; LANES]>,
    /// Only for linked batches.
    ends: Vec<Ends>,
    totals: Buffer,
}

/// Runs the backward pass only for its check of the floor.
struct Nothing;

impl Collector for Nothing {
    fn size(&self) -> usize {
        0
    }

    fn collect(&self, _: &mut Smoothed, _: &mut [f64]) {}
}

impl Packed {
    /// Runs the forward and backward passes under `model`, and reduces the collector's totals over all batches.
    /// Fails if a sequence is impossible.
    pub fn smooth(&self, model: &Model, collector: &dyn Collector) -> Result<Sweep> {
        self.run(model, Goal::Smooth(collector), false)
    }

    /// A sweep that also gives each sequence's log-likelihood.
    pub(crate) fn sweep(&self, model: &Model, goal: Goal) -> Result<Sweep> {
        self.run(model, goal, true)
    }

    /// Without `per_sequence`, its memory does not grow with the corpus.
    pub(crate) fn run(&self, model: &Model, goal: Goal, per_sequence: bool) -> Result<Sweep> {
        crate::catch_failed_reads(|| self.map_reduce(model, goal, per_sequence))
    }

    fn map_reduce(&self, model: &Model, goal: Goal, per_sequence: bool) -> Result<Sweep> {
        self.check(model)?;
        memory::check("a pass with this model", self.working_memory(model) + model.bytes_in_use())?;
        let tracing = matches!(goal, Goal::Trace(_));
        model.factors().iter().for_each(|factor| factor.prime(tracing || self.sources.len() > 1));
        if tracing {
            Chain::of::<Max>(model).arrivals(model);
        }
        let overlap = match goal {
            Goal::Trace(_) => measure_overlap::<Max>(self, model, true),
            _ => measure_overlap::<Scaled>(self, model, matches!(goal, Goal::Smooth(_))),
        };
        let run = Run { packed: self, model, goal, per_sequence };
        // Linked batches depend on each other, so their tasks succeed or fail as one.
        let linked = run.tasks(0..self.layout.linked);
        let free = run.tasks(self.layout.linked..self.layout.batches.len());
        let groups: Vec<_> =
            std::iter::once(&linked[..]).filter(|tasks| !tasks.is_empty()).chain(free.chunks(1)).collect();
        let harvest = run.reduce(&groups, &|tasks| run.exactly(tasks, overlap));
        // Logarithms with computed joins meet no other setback.
        let harvest = harvest.map_err(|_| Error::Interrupted)?;

        let mut per_sequence = vec![0.0; if per_sequence { self.corpus.sequences() } else { 0 }];
        for (batch, found) in
            self.layout.batches.read(0..harvest.log_likelihoods.len()).iter().zip(&harvest.log_likelihoods)
        {
            batch.iter().zip(found).for_each(|(piece, found)| per_sequence[piece.sequence] += found);
        }
        if let Some(sequence) = harvest.impossible.filter(|_| !matches!(goal, Goal::Score)) {
            return Err(Error::Impossible(Place { sequence, step: self.first_impossible_step(model, sequence)? }));
        }
        let totals = bulk::copy(&harvest.totals.numbers()[..run.totals()]);
        run.recycle(harvest.totals);
        Ok(Sweep { log_likelihood: harvest.log_likelihood, per_sequence, totals })
    }

    /// Bisects on the length of the sequence's longest possible prefix.
    fn first_impossible_step(&self, model: &Model, sequence: usize) -> Result<usize> {
        let rows = self.corpus.rows(sequence);
        let (mut possible, mut impossible) = (0, rows.len());
        while impossible - possible > 1 {
            let middle = possible.midpoint(impossible).min(2 * possible + 1);
            let prefix = self.corpus.excerpt(std::iter::once(rows.start..rows.start + middle))?;
            let packed = Self::new(model, &prefix, Packing { keep: false, ..self.packing })?;
            if packed.sweep(model, Goal::Score)?.per_sequence[0] == f64::NEG_INFINITY {
                impossible = middle;
            } else {
                possible = middle;
            }
        }
        Ok(possible)
    }
}

#[derive(Clone, Copy)]
struct Run<'a, 'out> {
    packed: &'a Packed,
    model: &'a Model,
    goal: Goal<'a, 'out>,
    per_sequence: bool,
}

impl Run<'_, '_> {
    fn totals(&self) -> usize {
        if let Goal::Smooth(collector) = self.goal { collector.size() } else { 0 }
    }

    fn check_cancelled(&self) -> Pass<()> {
        match self.goal {
            Goal::Smooth(collector) if collector.is_cancelled() => Err(Setback::Cancelled),
            _ => Ok(()),
        }
    }

    /// A power of two of tasks, each with enough work to outweigh clearing and merging its totals.
    fn tasks(&self, batches: Range<usize>) -> Vec<Range<usize>> {
        let (layout, states) = (&self.packed.layout, self.model.states());
        let steps = layout.steps(&batches);
        let features: usize = self.packed.sources.iter().map(|source| source.width()).sum();
        let matrix = match self.goal {
            Goal::Trace(_) => &Chain::of::<Max>(self.model).forward,
            _ => &Chain::of::<Scaled>(self.model).forward,
        };
        let work = steps * (6 * matrix.cost() + states * (40 + 12 * features) + 100);
        let count = (work / LEAST_TASK.max(120 * self.totals()))
            .max(usize::from(work > 2 * LEAST_TASK + 2 * self.totals()) + 1);
        layout.split(batches, 1 << count.min(MOST_TASKS).ilog2())
    }

    fn reduce<T: Sync>(&self, items: &[T], map: &(impl Fn(&T) -> Pass<Harvest> + Sync)) -> Pass<Harvest> {
        if let [item] = items {
            return map(item);
        }
        let (first, second) = items.split_at(items.len() / 2);
        let (first, second) = rayon::join(|| self.reduce(first, map), || self.reduce(second, map));
        let (mut first, second) = (first?, second?);
        first.log_likelihood += second.log_likelihood;
        first.impossible = first.impossible.into_iter().chain(second.impossible).min();
        first.log_likelihoods.extend(second.log_likelihoods);
        first.ends.extend(second.ends);
        bulk::for_parts(first.totals.numbers_mut(), 1, |offset, sums| {
            sums.iter_mut().zip(&second.totals.numbers()[offset..]).for_each(|(sum, more)| *sum += more);
        });
        self.recycle(second.totals);
        Ok(first)
    }

    fn recycle(&self, totals: Buffer) {
        if self.totals() > 0 {
            self.packed.spare.lock().unwrap_or_else(PoisonError::into_inner).push(totals);
        }
    }

    fn cleared_totals(&self) -> Buffer {
        let length = self.totals().div_ceil(WIDTH);
        let mut spare = self.packed.spare.lock().unwrap_or_else(PoisonError::into_inner);
        let reused =
            spare.iter().rposition(|totals| totals.lanes().len() == length).map(|index| spare.swap_remove(index));
        drop(spare);
        let Some(mut totals) = reused else { return Buffer::zeros(length) };
        totals.numbers_mut().fill(0.0);
        totals
    }

    /// Runs the tasks in the cheapest arithmetic that proves exact.
    fn exactly(&self, tasks: &[Range<usize>], overlap: Option<usize>) -> Pass<Harvest> {
        let scaled = |run: Self| run.joined::<Scaled>(tasks, overlap, &Walk::sum_over_paths);
        let logs = |_| self.joined::<Log>(tasks, None, &Walk::sum_over_paths);
        match self.goal {
            Goal::Score => {
                scaled(*self).or_else(|_| scaled(Self { goal: Goal::Smooth(&Nothing), ..*self })).or_else(logs)
            }
            Goal::Smooth(_) | Goal::Filter(..) => scaled(*self).or_else(logs),
            Goal::Trace(paths) => {
                self.joined::<Max>(tasks, overlap, &|walk, _, ends, overlap, _| walk.decode(ends, overlap, paths))
            }
        }
    }

    /// Runs the tasks with guessed messages, then with longer warm-ups, and then with computed messages.
    fn joined<R: Semiring>(&self, tasks: &[Range<usize>], overlap: Option<usize>, work: &Work<R>) -> Pass<Harvest> {
        let attempt = |overlap: Option<usize>| {
            self.check_cancelled()?;
            let linked = tasks[0].start < self.packed.layout.linked;
            let backward = matches!(self.goal, Goal::Smooth(_) | Goal::Trace(_));
            let mut joins =
                if linked { Joins::new::<R>(self.packed, self.model, overlap, backward) } else { Joins::default() };
            let mut harvest = self.reduce(tasks, &|task| self.task(task.clone(), &joins, overlap, work))?;
            if linked && !joins.confirmed::<R>(self.packed, &harvest.ends, matches!(self.goal, Goal::Smooth(_))) {
                return Err(Setback::Mismatch);
            }
            if linked && matches!(self.goal, Goal::Trace(_)) {
                while let changed @ [_, ..] = &joins.reconcile(self.packed, &harvest.ends)[..] {
                    let again = changed.par_iter().map(|&batch| self.task(batch..batch + 1, &joins, overlap, work));
                    for (&batch, mut again) in changed.iter().zip(again.collect::<Pass<Vec<_>>>()?) {
                        harvest.ends[batch] = again.ends.remove(0);
                    }
                }
            }
            Ok(harvest)
        };
        let longer = overlap.map(|overlap| 4 * overlap).filter(|&overlap| overlap < self.packed.layout.steps(&(0..1)));
        let mut guesses = [overlap, longer].into_iter().flatten().map(|overlap| attempt(Some(overlap)));
        guesses.find(|pass| !matches!(pass, Err(Setback::Mismatch))).unwrap_or_else(|| attempt(None))
    }

    fn task<R: Semiring>(
        &self,
        batches: Range<usize>,
        joins: &Joins,
        overlap: Option<usize>,
        work: &Work<R>,
    ) -> Pass<Harvest> {
        self.check_cancelled()?;
        let mut harvest = Harvest { totals: self.cleared_totals(), ..Harvest::default() };
        let totals = &mut harvest.totals.numbers_mut()[..self.totals()];
        let (nothing, anything) =
            (Message::filled(self.model.states(), R::ZERO), Message::filled(self.model.states(), R::ONE));
        let mut ends = Ends { alpha: nothing.clone(), beta: anything.clone(), trail: Trail::default() };
        for index in batches {
            ends.alpha.step.copy_from_slice(&joins.entries.get(index).unwrap_or(&nothing).step);
            ends.beta.step.copy_from_slice(&joins.exits.get(index).unwrap_or(&anything).step);
            Walk::<R>::with(self.packed, self.model, index, |walk| {
                let evidence = work(walk, self.goal, &mut ends, overlap, totals)?;
                let constants = self.packed.constants(index, walk.batch, &mut walk.space.constants);
                let found = std::array::from_fn(|lane| of_lane(&evidence.log_likelihoods, lane) + constants[lane]);
                let mut sum = 0.0;
                for (piece, &found) in walk.batch.iter().zip(&found) {
                    sum += if piece.weight > 0.0 { piece.weight * found } else { 0.0 };
                    if found == f64::NEG_INFINITY {
                        harvest.impossible = Some(piece.sequence.min(harvest.impossible.unwrap_or(usize::MAX)));
                    }
                }
                harvest.log_likelihood += sum;
                harvest.log_likelihoods.extend(self.per_sequence.then_some(found));
                Ok(())
            })?;
            if index < joins.entries.len() {
                harvest.ends.push(Ends { alpha: ends.alpha.clone(), beta: ends.beta.clone(), trail: ends.trail });
            }
        }
        Ok(harvest)
    }
}

/// What is done to one batch. `Ends` goes in with the messages from its neighbours and comes out with its own.
type Work<'a, R> = dyn Fn(&mut Walk<R>, Goal, &mut Ends, Option<usize>, &mut [f64]) -> Pass<Evidence> + Sync + 'a;

impl<R: Semiring> Walk<'_, R> {
    fn sum_over_paths(
        walk: &mut Walk<R>,
        goal: Goal,
        ends: &mut Ends,
        overlap: Option<usize>,
        totals: &mut [f64],
    ) -> Pass<Evidence> {
        let Goal::Smooth(collector) = goal else {
            let evidence = match goal {
                Goal::Filter(output, form) => walk.filter(&mut ends.alpha, output, form),
                _ => walk.traverse(0..walk.length(), &mut ends.alpha),
            };
            return if evidence.suspect { Err(Setback::Floor) } else { Ok(evidence) };
        };
        let mut trusted = true;
        let evidence = walk.revisit(&mut ends.alpha, overlap, |walk, steps, evidence| {
            // The retry that this asks for finds the cancellation.
            let is_cancelled = steps.len() * walk.pitch >= WORTH_ASKING && collector.is_cancelled();
            trusted = !is_cancelled && walk.smooth(steps, &mut ends.beta, evidence.suspect, collector, totals);
            trusted
        });
        evidence.ok_or(if trusted { Setback::Mismatch } else { Setback::Floor })
    }
}

impl Walk<'_, Max> {
    fn decode(&mut self, ends: &mut Ends, overlap: Option<usize>, paths: &Output<u16>) -> Pass<Evidence> {
        let evidence = self.revisit(&mut ends.alpha, overlap, |walk, steps, _| {
            walk.trace(steps, &ends.beta, &mut ends.trail, paths);
            true
        });
        evidence.ok_or(Setback::Mismatch)
    }
}
