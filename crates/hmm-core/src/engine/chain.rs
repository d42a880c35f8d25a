//! The transition matrix, laid out for multiplying sixteen state vectors at once.

use std::sync::OnceLock;

use super::semiring::Semiring;
use super::{HALVES, stride};
use crate::Model;
use crate::vector::*;

/// Up to this many states, kernels are compiled for the exact count and keep the state vectors in registers.
const UNROLLED: usize = 8;
/// Output states in a register block of a larger matrix: twelve accumulators.
const PANEL: usize = 6;

/// A model's chain in each semiring, compiled on first use.
#[derive(Debug, Default)]
pub(crate) struct Chains([OnceLock<Chain>; 3]);

#[derive(Debug)]
pub(super) struct Chain {
    pub start: Vec<f64>,
    /// Takes α to the prediction for the next step.
    pub forward: Matrix,
    /// Takes the next step's weighted β to this step's β.
    pub backward: Matrix,
    /// ln P(code | state), for tracing a path back.
    arrivals: OnceLock<Table>,
}

impl Chain {
    pub fn of<R: Semiring>(model: &Model) -> &Self {
        model.compiled.0[R::INDEX].get_or_init(|| {
            let states = model.states();
            let entry = |from: usize, to: usize| R::encode(model.transitions()[from * states + to]);
            let nonzeros = model.transitions().iter().filter(|&&probability| probability > 0.0).count();
            // A sparse entry costs about three dense ones.
            let [forward, backward] = if R::BLOCKED && (states <= UNROLLED || 3 * nonzeros > states * states) {
                [Entries::dense(states, entry), Entries::dense(states, |to, from| entry(from, to))]
            } else {
                let mut listed = Vec::with_capacity(nonzeros);
                for (from, row) in model.transitions().chunks_exact(states).enumerate() {
                    listed.extend(
                        row.iter().enumerate().filter(|(_, probability)| **probability > 0.0).map(|(to, _)| (from, to)),
                    );
                }
                let backward = Entries::sparse(states, listed.iter().map(|&(from, to)| (from, (to, entry(from, to)))));
                listed.sort_by_key(|&(_, to)| to);
                [Entries::sparse(states, listed.iter().map(|&(from, to)| (to, (from, entry(from, to))))), backward]
            };
            Self {
                start: model.start().iter().map(|&probability| R::encode(probability)).collect(),
                forward: Matrix { states, entries: forward },
                backward: Matrix { states, entries: backward },
                arrivals: OnceLock::new(),
            }
        })
    }

    pub fn arrivals(&self, model: &Model) -> &Table {
        let states = model.states();
        crate::bulk::cached(&self.arrivals, || {
            Table::new(states, states, |to, from| model.transitions()[from * states + to].ln())
        })
    }
}

/// Computes output(j) = ⊕ᵢ input(i) ⊗ entry(i, j).
#[derive(Debug)]
pub(super) struct Matrix {
    pub states: usize,
    pub entries: Entries,
}

#[derive(Debug)]
pub(super) enum Entries {
    /// Panel after panel of a few outputs, each `[input][output]`, in the order that the product reads them.
    Dense(Vec<f64>),
    /// Output `j` has the inputs and weights `terms[bounds[j]..bounds[j + 1]]`.
    Sparse { bounds: Vec<usize>, terms: Vec<(usize, f64)> },
}

impl Entries {
    fn dense(states: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut panels = Vec::with_capacity(states * states);
        let mut first = 0;
        while first < states {
            let width = if states <= UNROLLED { states } else { next_block(states - first, PANEL) };
            (0..states).for_each(|input| panels.extend((first..first + width).map(|output| entry(input, output))));
            first += width;
        }
        Self::Dense(panels)
    }

    /// Takes each term with its output, in order of output.
    fn sparse(states: usize, listed: impl Iterator<Item = (usize, (usize, f64))>) -> Self {
        let (outputs, terms): (Vec<_>, _) = listed.unzip();
        Self::Sparse {
            bounds: (0..=states).map(|output| outputs.partition_point(|&own| own < output)).collect(),
            terms,
        }
    }
}

impl Matrix {
    pub fn is_sparse(&self) -> bool {
        matches!(self.entries, Entries::Sparse { .. })
    }

    /// Multiplications in one product.
    pub fn cost(&self) -> usize {
        match &self.entries {
            Entries::Dense(panels) => panels.len(),
            Entries::Sparse { terms, .. } => 3 * terms.len(),
        }
    }

    /// Runs a kernel compiled for this matrix's size and the given instruction set.
    pub fn run<R: Semiring>(&self, level: Level, kernel: impl Kernel) {
        #[inline(never)]
        fn sized<const N: usize>(level: Level, kernel: impl Kernel) {
            dispatch!(level, simd => kernel.run::<_, N>(simd));
        }
        if !R::BLOCKED {
            return sized::<0>(level, kernel);
        }
        match self.states {
            1 => sized::<1>(level, kernel),
            2 => sized::<2>(level, kernel),
            3 => sized::<3>(level, kernel),
            4 => sized::<4>(level, kernel),
            5 => sized::<5>(level, kernel),
            6 => sized::<6>(level, kernel),
            7 => sized::<7>(level, kernel),
            UNROLLED => sized::<UNROLLED>(level, kernel),
            _ => sized::<0>(level, kernel),
        }
    }

    /// The state count and the row stride, as constants unless `N` is 0.
    #[inline(always)]
    pub fn sizes<const N: usize>(&self) -> (usize, usize) {
        let states = if N > 0 { N } else { self.states };
        (states, stride(states))
    }

    /// Multiplies both halves of a step.
    #[inline(always)]
    pub fn apply<S: Simd, R: Semiring, const N: usize>(&self, simd: S, input: &[Lanes], output: &mut [Lanes]) {
        let (states, stride) = self.sizes::<N>();
        match &self.entries {
            Entries::Dense(panels) if N > 0 => panel::<S, R, N>(simd, panels, states, input, output),
            Entries::Dense(panels) if R::BLOCKED => {
                let mut first = 0;
                while first < states {
                    let width = next_block(states - first, PANEL);
                    let (weights, output) = (&panels[first * states..], &mut output[first..]);
                    match width {
                        PANEL => panel::<S, R, PANEL>(simd, weights, states, input, output),
                        5 => panel::<S, R, 5>(simd, weights, states, input, output),
                        _ => panel::<S, R, 4>(simd, weights, states, input, output),
                    }
                    first += width;
                }
            }
            Entries::Sparse { bounds, terms } if N == 0 && R::BLOCKED => {
                let (inputs, (upper, lower)) =
                    ([&input[..states], &input[stride..][..states]], output.split_at_mut(stride));
                for ((upper, lower), bounds) in upper.iter_mut().zip(lower).zip(bounds.windows(2)) {
                    let mut sums = [splat(simd, R::ZERO); HALVES];
                    for &(source, weight) in &terms[bounds[0]..bounds[1]] {
                        for half in 0..HALVES {
                            sums[half] =
                                R::multiply_add(inputs[half][source].load(simd), splat(simd, weight), sums[half]);
                        }
                    }
                    upper.store(sums[0]);
                    lower.store(sums[1]);
                }
            }
            Entries::Sparse { bounds, terms } if N == 0 => {
                for half in 0..HALVES {
                    let input = &input[half * stride..][..states];
                    for (output, bounds) in output[half * stride..].iter_mut().zip(bounds.windows(2)) {
                        let terms = &terms[bounds[0]..bounds[1]];
                        output.store(R::dot(
                            simd,
                            terms.len(),
                            #[inline(always)]
                            |term| (input[terms[term].0].load(simd), splat(simd, terms[term].1)),
                        ));
                    }
                }
            }
            _ => unreachable!("`run` picks N to suit the entries"),
        }
    }
}

/// Code that multiplies by a [`Matrix`] of `N` states, or of any size if `N` is 0.
pub(super) trait Kernel {
    fn run<S: Simd, const N: usize>(self, simd: S);
}

/// `J` outputs for both halves: together if the accumulators fit in registers, or else one half after the other.
#[inline(always)]
fn panel<S: Simd, R: Semiring, const J: usize>(
    simd: S,
    weights: &[f64],
    states: usize,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    let (weights, stride) = (&weights.as_chunks::<J>().0[..states], stride(states));
    if roomy::<S>() {
        block::<S, R, J, HALVES>(simd, weights, stride, input, output);
    } else {
        for half in 0..HALVES {
            block::<S, R, J, 1>(simd, weights, stride, &input[half * stride..], &mut output[half * stride..]);
        }
    }
}

#[inline(always)]
fn block<S: Simd, R: Semiring, const J: usize, const H: usize>(
    simd: S,
    weights: &[[f64; J]],
    stride: usize,
    input: &[Lanes],
    output: &mut [Lanes],
) {
    let inputs: [&[Lanes]; H] = std::array::from_fn(|half| &input[half * stride..][..weights.len()]);
    let mut sums = [[splat(simd, R::ZERO); J]; H];
    for (i, weights) in weights.iter().enumerate() {
        for half in 0..H {
            for j in 0..J {
                sums[half][j] = R::multiply_add(inputs[half][i].load(simd), splat(simd, weights[j]), sums[half][j]);
            }
        }
    }
    for (half, sums) in sums.iter().enumerate() {
        let output = &mut output[half * stride..][..J];
        for j in 0..J {
            output[j].store(sums[j]);
        }
    }
}
