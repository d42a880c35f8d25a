//! A state vector for each lane of a batch: α or β where one window or piece meets the next.

use super::kernels::PerLane;
use super::semiring::Semiring;
use super::{HALVES, LANES, stride};
use crate::vector::*;

/// Some of a batch's lanes, a bit each.
pub(super) type LaneSet = u16;

/// The lanes for which `member` is true.
#[inline]
pub(super) fn lanes_where(member: impl Fn(usize) -> bool) -> LaneSet {
    (0..LANES).fold(0, |set, lane| set | LaneSet::from(member(lane)) << lane)
}

#[inline(always)]
pub(super) fn mask<S: Simd>(simd: S, lanes: LaneSet, half: usize) -> Mask<S> {
    Mask::from_bitmask(simd, u64::from(lanes >> (half * WIDTH) & 0xff))
}

/// Copies the chosen lanes of a step, or of one number per lane.
#[inline(always)]
pub(super) fn blend<S: Simd>(simd: S, lanes: LaneSet, from: &[Lanes], into: &mut [Lanes]) {
    let stride = into.len() / HALVES;
    for half in 0..HALVES {
        let chosen = mask(simd, lanes, half);
        for (into, from) in into[half * stride..][..stride].iter_mut().zip(&from[half * stride..]) {
            into.store(chosen.select(from.load(simd), into.load(simd)));
        }
    }
}

/// One lane's entry.
#[inline]
pub(super) fn of_lane(values: &PerLane, lane: usize) -> f64 {
    values[lane / WIDTH].0[lane % WIDTH]
}

/// Laid out like one step of a tile.
#[derive(Clone, Debug, Default)]
pub(super) struct Message {
    pub step: Vec<Lanes>,
    states: usize,
}

impl Message {
    pub fn filled(states: usize, value: f64) -> Self {
        Self { step: vec![Lanes::all(value); HALVES * stride(states)], states }
    }

    pub fn lane(&self, lane: usize) -> impl Iterator<Item = f64> + Clone {
        self.step[lane / WIDTH * stride(self.states)..][..self.states].iter().map(move |lanes| lanes.0[lane % WIDTH])
    }

    pub fn set_lane(&mut self, lane: usize, values: impl Iterator<Item = f64>) {
        let row = &mut self.step[lane / WIDTH * stride(self.states)..][..self.states];
        row.iter_mut().zip(values).for_each(|(lanes, value)| lanes.0[lane % WIDTH] = value);
    }

    /// Makes a lane certain of one state.
    pub fn pin<R: Semiring>(&mut self, lane: usize, state: usize) {
        self.set_lane(lane, (0..self.states).map(|other| if other == state { R::ONE } else { R::ZERO }));
    }

    /// Whether a lane is the same as one of `other` but for rounding.
    pub fn agrees<R: Semiring>(&self, lane: usize, other: &Self, other_lane: usize) -> bool {
        self.lane(lane).zip(other.lane(other_lane)).all(|(a, b)| R::agree(a, b))
    }

    /// [`agrees`](Self::agrees), lane for lane.
    pub fn agrees_in<R: Semiring>(&self, lanes: LaneSet, other: &Self) -> bool {
        (0..LANES).all(|lane| lanes >> lane & 1 == 0 || self.agrees::<R>(lane, other, lane))
    }

    /// Divides each lane by its sum, and returns the logarithms of the sums.
    #[inline(always)]
    pub fn normalise<S: Simd, R: Semiring>(&mut self, simd: S) -> PerLane {
        let mut logs = PerLane::default();
        for (row, log) in self.step.chunks_exact_mut(stride(self.states)).zip(&mut logs) {
            log.store(normalise::<S, R>(simd, &mut row[..self.states]));
        }
        logs
    }
}

/// Divides a row of states by its sum, and returns the logarithm of the sum.
#[inline(always)]
pub(super) fn normalise<S: Simd, R: Semiring>(simd: S, row: &mut [Lanes]) -> Vector<S> {
    let (inverse, log) = R::invert(R::dot(
        simd,
        row.len(),
        #[inline(always)]
        |state| (row[state].load(simd), splat(simd, R::ONE)),
    ));
    for entry in row {
        entry.store(R::times(entry.load(simd), inverse));
    }
    log
}
