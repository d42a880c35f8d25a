//! The messages between the pieces of a long sequence: the α that enters each piece and the β that leaves it.
//!
//! Most chains forget their past within tens of steps, so a short warm-up over the neighbouring piece gives its
//! message, and the sweep checks it for free. Otherwise the messages are computed outright: from each piece's
//! transfer matrix if states are few, or else by passing them along until they stop changing.

use rayon::prelude::*;

use super::layout::parts;
use super::message::{Message, of_lane};
use super::semiring::{Max, Semiring};
use super::sweep::Ends;
use super::walk::Walk;
use super::{LANES, Packed};
use crate::Model;

/// A transfer matrix costs a pass for each state. Past this many, passing messages along is usually cheaper.
const MOST_TRANSFER_STATES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    Backward,
}

/// For each linked batch, α just before its pieces and β at their last steps.
#[derive(Default)]
pub(super) struct Joins {
    pub entries: Vec<Message>,
    pub exits: Vec<Message>,
    guessed: bool,
}

/// How many steps of warm-up make α independent of where it began, with a margin. `None` if too many to be useful,
/// or if the corpus needs no warm-ups.
pub(super) fn measure_overlap<R: Semiring>(packed: &Packed, model: &Model, windowed: bool) -> Option<usize> {
    Walk::<R>::with(packed, model, 0, |walk| {
        let useful = match (packed.layout.linked, windowed && walk.length() > walk.window()) {
            (0, false) => return None,
            (0, true) => walk.window() / 2,
            // A guess may fail, so it must be much cheaper than the transfer matrices' pass for each state.
            _ => walk.length() * model.states().min(8) / 16,
        };
        let useful = useful.max(walk.length().min(walk.window()) / 2);
        let mut flat = Message::filled(model.states(), R::ONE);
        let mut pinned = flat.clone();
        (0..LANES).for_each(|lane| pinned.pin::<R>(lane, lane % model.states()));
        let mut steps = 1..1;
        while steps.end < useful {
            steps = steps.end..useful.min(steps.end + (steps.end / 4).max(8));
            walk.advance(steps.clone(), &mut flat, false);
            walk.advance(steps.clone(), &mut pinned, false);
            if flat.agrees_in::<R>(walk.active(steps.end - 1), &pinned) {
                // Sums forget at a steady rate, but best paths merge by chance, which takes far longer now and then.
                return Some(if R::LINEAR { steps.end + steps.end / 4 + 12 } else { 3 * steps.end + 12 });
            }
        }
        None
    })
}

impl Joins {
    /// Guesses the messages from `overlap` steps of warm-up, or computes them if there is none.
    pub fn new<R: Semiring>(packed: &Packed, model: &Model, overlap: Option<usize>, backward: bool) -> Self {
        let flat = vec![Message::filled(model.states(), R::ONE); packed.layout.linked];
        let mut joins = Self { entries: flat.clone(), exits: flat, guessed: overlap.is_some() };
        for (entry, batch) in joins.entries.iter_mut().zip(packed.layout.batches.iter()) {
            for lane in (0..LANES).filter(|&lane| !batch[lane].continues()) {
                entry.set_lane(lane, std::iter::repeat(R::ZERO));
            }
        }
        if overlap.is_none() && model.states() <= MOST_TRANSFER_STATES {
            joins.transfer::<R>(packed, model);
        } else {
            let Self { entries, exits, .. } = &mut joins;
            rayon::join(
                || relax::<R>(packed, model, Direction::Forward, overlap, entries),
                || backward.then(|| relax::<R>(packed, model, Direction::Backward, overlap, exits)),
            );
        }
        joins
    }

    /// Whether every guessed message equals the one that the sweep then found on the other side of its join.
    pub fn confirmed<R: Semiring>(&self, packed: &Packed, ends: &[Ends], backward: bool) -> bool {
        let holds = |&(earlier, later): &(usize, usize)| {
            let ((left, left_lane), (right, right_lane)) = (lane_of(earlier), lane_of(later));
            self.entries[right].agrees::<R>(right_lane, &ends[left].alpha, left_lane)
                && (!backward || self.exits[left].agrees::<R>(left_lane, &ends[right].beta, right_lane))
        };
        !self.guessed || packed.layout.links.iter().all(holds)
    }

    /// Pins the last state of each piece whose Viterbi path does not lead into the next piece's, as happens when
    /// paths tie. Returns the batches to trace again.
    pub fn reconcile(&mut self, packed: &Packed, ends: &[Ends]) -> Vec<usize> {
        let mut changed = Vec::new();
        for &(earlier, later) in &packed.layout.links {
            let ((left, left_lane), (right, right_lane)) = (lane_of(earlier), lane_of(later));
            let needed = ends[right].trail.before[right_lane];
            let possible = ends[left].alpha.lane(left_lane).nth(needed as usize) != Some(Max::ZERO);
            if ends[left].trail.last[left_lane] != needed && possible {
                self.exits[left].pin::<Max>(left_lane, needed as usize);
                changed.push(left);
            }
        }
        changed.sort_unstable();
        changed.dedup();
        changed
    }

    /// Runs each piece from every state, then chains those matrices in both directions.
    fn transfer<R: Semiring>(&mut self, packed: &Packed, model: &Model) {
        let states = model.states();
        let of_batch = |(index, entry)| Walk::<R>::with(packed, model, index, |walk| transfer_matrices(walk, entry));
        let matrices: Vec<_> = self.entries.par_iter().enumerate().flat_map_iter(of_batch).collect();
        let carry = |messages: &mut [Message], from: usize, to: usize, entry: &dyn Fn(usize, usize) -> f64| {
            let mut input: Vec<f64> = messages[from / LANES].lane(from % LANES).map(R::to_log).collect();
            if input.iter().all(|&log| log == f64::NEG_INFINITY) {
                // A sequence's first piece has no entering α, and all rows of its matrix are the same.
                input[0] = 0.0;
            }
            let output: Vec<_> =
                (0..states).map(|j| R::combine_logs((0..states).map(|i| input[i] + entry(i, j)))).collect();
            let sum = R::combine_logs(output.iter().copied()).max(f64::MIN);
            messages[to / LANES].set_lane(to % LANES, output.iter().map(|log| R::from_log(log - sum)));
        };
        for &(earlier, later) in &packed.layout.links {
            carry(&mut self.entries, earlier, later, &|i, j| matrices[earlier][i * states + j]);
        }
        for &(earlier, later) in packed.layout.links.iter().rev() {
            carry(&mut self.exits, later, earlier, &|j, i| matrices[later][i * states + j]);
        }
    }
}

fn lane_of(position: usize) -> (usize, usize) {
    (position / LANES, position % LANES)
}

/// For each lane, ln P(the piece, state j at its end | state i just before it) at `i * states + j`, up to a constant.
fn transfer_matrices<R: Semiring>(walk: &mut Walk<R>, entry: &Message) -> Vec<Vec<f64>> {
    let states = walk.model.states();
    let mut rows = vec![(entry.clone(), [0.0; LANES]); states];
    for (state, (message, _)) in rows.iter_mut().enumerate() {
        (0..LANES).filter(|&lane| walk.batch[lane].continues()).for_each(|lane| message.pin::<R>(lane, state));
    }
    for window in parts(0..walk.length(), walk.window()) {
        let gains: Vec<_> = rows.iter_mut().map(|row| walk.advance(window.clone(), &mut row.0, false)).collect();
        for lane in 0..LANES {
            // Only differences between rows matter, and they stay small enough to add up without losing digits.
            let gains = gains.iter().map(|evidence| of_lane(&evidence.log_likelihoods, lane));
            let largest = gains.clone().fold(f64::MIN, f64::max);
            rows.iter_mut().zip(gains).for_each(|(row, gain)| row.1[lane] += gain - largest);
        }
    }
    let of_lane =
        |lane| rows.iter().flat_map(move |row| row.0.lane(lane).map(move |mass| row.1[lane] + R::to_log(mass)));
    (0..LANES).map(|lane| of_lane(lane).collect()).collect()
}

/// Passes messages from piece to piece: once over `overlap` steps, or else over whole pieces until none changes.
fn relax<R: Semiring>(
    packed: &Packed,
    model: &Model,
    direction: Direction,
    overlap: Option<usize>,
    inputs: &mut [Message],
) {
    let mut links = packed.layout.links.clone();
    if direction == Direction::Backward {
        links = links.into_iter().rev().map(|(earlier, later)| (later, earlier)).collect();
    }
    let mut stale = vec![true; inputs.len()];
    let mut due = stale.clone();
    for round in 1.. {
        let carry = |(index, input): (usize, &Message)| {
            due[index]
                .then(|| Walk::<R>::with(packed, model, index, |walk| carry(walk, direction, overlap, input.clone())))
        };
        let outputs: Vec<_> = inputs.par_iter().enumerate().map(carry).collect();
        stale.iter_mut().zip(&due).for_each(|(stale, due)| *stale &= !due);
        for &(from, to) in &links {
            let ((source, source_lane), (target, target_lane)) = (lane_of(from), lane_of(to));
            let Some(output) = &outputs[source] else { continue };
            if !inputs[target].agrees::<R>(target_lane, output, source_lane) {
                inputs[target].set_lane(target_lane, output.lane(source_lane));
                stale[target] = true;
            }
        }
        if overlap.is_some() || !stale.contains(&true) {
            return;
        }
        due = if round < LANES { stale.clone() } else { frontier(&links, &stale) };
    }
}

/// For each sequence, the first stale batch along it. Once speculation has cost as much as running the pieces one
/// at a time would have, only these are worth running.
fn frontier(links: &[(usize, usize)], stale: &[bool]) -> Vec<bool> {
    let mut due = vec![false; stale.len()];
    for sequence in links.chunk_by(|link, next| link.1 == next.0) {
        if let Some(batch) = sequence.iter().map(|link| link.1 / LANES).find(|&batch| stale[batch]) {
            due[batch] = true;
        }
    }
    due
}

fn carry<R: Semiring>(
    walk: &mut Walk<R>,
    direction: Direction,
    overlap: Option<usize>,
    mut message: Message,
) -> Message {
    let (length, steps) = (walk.length(), overlap.unwrap_or(usize::MAX));
    if direction == Direction::Backward {
        walk.retreat(length.min(steps), &mut message);
        return message;
    }
    let shortest = walk.batch.iter().map(|piece| piece.length).filter(|&length| length > 0).min();
    let first = shortest.unwrap_or(0).saturating_sub(steps);
    if first > 0 {
        message = Message::filled(walk.model.states(), R::ONE);
    }
    walk.traverse(first..length, &mut message);
    message
}
