//! The way back through a window of Viterbi scores.
//!
//! No back-pointers are stored. Only the chosen state's best predecessor is needed at each step, and finding it
//! again costs one column of the matrix, where storing pointers would double the cost of the whole product.

use std::ops::Range;

use fearless_simd::u64x8;

use super::message::{Message, lanes_where};
use super::semiring::Max;
use super::walk::Walk;
use super::{HALVES, LANES, Output};
use crate::vector::*;

/// A state for each lane.
pub(super) type States = [u32; LANES];

/// How far a batch has been traced.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Trail {
    /// The state chosen for each piece's last step.
    pub last: States,
    /// The state just before the earliest step traced so far.
    pub before: States,
}

impl Walk<'_, Max> {
    /// Traces the window whose scores are in the workspace. `exit` scores what follows each piece's last step.
    pub fn trace(&mut self, steps: Range<usize>, exit: &Message, trail: &mut Trail, paths: &Output<u16>) {
        let (pitch, states) = (self.pitch, self.model.states());
        let arrivals = self.chain.arrivals(self.model).rows();
        let mut visited = vec![[0_u16; LANES]; steps.len()];
        let mut stretch = steps.end..steps.end;
        while stretch.start > steps.start {
            stretch = self.last_stretch(steps.start..stretch.start);
            let ending = lanes_where(|lane| self.batch[lane].length == stretch.end);
            // Row `step - steps.start` of the tile belongs to the step before `step`.
            let scores = |step: usize, half: usize| {
                &self.space.alphas[(step - steps.start) * pitch + half * pitch / HALVES..][..states]
            };
            dispatch!(self.packed.level, simd => {
                for half in 0..if ending == 0 { 0 } else { HALVES } {
                    let exit = exit.step[half * pitch / HALVES..][..states].chunks(WIDTH);
                    let mut best = Best::new(simd);
                    for (group, (scores, exit)) in scores(stretch.end, half).chunks(WIDTH).zip(exit).enumerate() {
                        best.consider(group, scores, load_padded(simd, exit));
                    }
                    for (lane, state) in (half * WIDTH..).zip(best.states()).filter(|(lane, _)| ending >> lane & 1 == 1) {
                        (trail.last[lane], trail.before[lane]) = (state, state);
                    }
                }
                for step in stretch.clone().rev() {
                    visited[step - steps.start] = trail.before.map(|state| state as u16);
                    for (half, current) in trail.before.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                        let mut best = Best::new(simd);
                        for (group, scores) in scores(step, half).chunks(WIDTH).enumerate() {
                            best.consider(group, scores, arrivals.look_up(simd, current, group));
                        }
                        *current = best.states();
                    }
                }
            });
        }
        paths.write(self.index, steps, |lane, path| {
            path.iter_mut().zip(&visited).for_each(|(state, visited)| *state = visited[lane]);
        });
    }
}

/// The highest score in each lane so far, and its state. The lowest state wins a tie.
struct Best<S: Simd> {
    score: Vector<S>,
    state: u64x8<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { score: splat(simd, f64::NEG_INFINITY), state: u64x8::splat(simd, 0) }
    }

    /// Considers the states from `8 * group` on, each with its score plus its `onward` term.
    #[inline(always)]
    fn consider(&mut self, group: usize, scores: &[Lanes], onward: [Vector<S>; WIDTH]) {
        let simd = self.score.simd;
        for (index, &onward) in onward.iter().enumerate() {
            let Some(score) = scores.get(index) else { break };
            let score = score.load(simd) + onward;
            self.state =
                score.simd_gt(self.score).select(u64x8::splat(simd, (group * WIDTH + index) as u64), self.state);
            self.score = self.score.max(score);
        }
    }

    #[inline(always)]
    fn states(&self) -> [u32; WIDTH] {
        self.state.to_array().map(|state| state as u32)
    }
}
