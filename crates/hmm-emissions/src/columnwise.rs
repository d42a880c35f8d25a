//! The loops around a [`Univariate`] family's formulas.

use std::marker::PhantomData;
use std::sync::Arc;

use hmm_core::emission::{Block, Emission, NEGLIGIBLE, Update};
use hmm_core::vector::*;
use hmm_core::{Parameter, Random};

use crate::univariate::{Cell, Coefficients, TERMS, Terms, Univariate};

/// Rows scored together, sharing each broadcast coefficient. Blocks always have an even number.
const ROWS: usize = 2;

/// Parameters whose first two axes are state and column.
#[derive(Debug)]
pub(crate) struct Columns<U> {
    pub states: usize,
    pub columns: usize,
    parameters: Arc<[Parameter]>,
    /// For ordinary and for large values.
    forms: [Form; 2],
    family: PhantomData<U>,
}

#[derive(Debug, Default)]
struct Form {
    /// At `column * states + state`.
    coefficients: Vec<Coefficients>,
    /// Each state's constants, summed over the columns.
    constants: Vec<f64>,
}

/// Calls `$method::<_, J>(…)` for blocks of `J` states, where `$first` is the first state of each.
macro_rules! for_state_blocks {
    ($states:expr, $largest:expr, $first:ident, $this:ident.$method:ident::<$($flag:ident),*>($($argument:expr),*)) => {
        let mut $first = 0;
        while $first < $states {
            let size = next_block($states - $first, $largest);
            match size {
                4 if $largest >= 4 => $this.$method::<_, 4, $($flag),*>($($argument),*),
                3 if $largest >= 3 => $this.$method::<_, 3, $($flag),*>($($argument),*),
                2 if $largest >= 2 => $this.$method::<_, 2, $($flag),*>($($argument),*),
                _ => $this.$method::<_, 1, $($flag),*>($($argument),*),
            }
            $first += size;
        }
    };
}

impl<U: Univariate> Columns<U> {
    /// Statistics for each column of each state: the total weight, and then the family's sums.
    pub const CELL: usize = 1 + U::STATISTICS;

    pub fn new(parameters: &Arc<[Parameter]>) -> Self {
        let columns = parameters[0].shape.row_length();
        let states = parameters[0].values.len() / columns;
        let mut this =
            Self { states, columns, parameters: parameters.clone(), forms: Default::default(), family: PhantomData };
        for large in 0..if U::LARGE.is_finite() { 2 } else { 1 } {
            let mut form = Form { coefficients: Vec::with_capacity(states * columns), constants: vec![0.0; states] };
            for column in 0..columns {
                for (state, constant) in form.constants.iter_mut().enumerate() {
                    let coefficients = U::coefficients(&this.cell(state, column), large == 1);
                    *constant += coefficients.constant;
                    form.coefficients.push(coefficients);
                }
            }
            this.forms[large] = form;
        }
        this
    }

    pub fn cell(&self, state: usize, column: usize) -> [f64; TERMS] {
        std::array::from_fn(|index| {
            self.parameters.get(index).map_or(0.0, |of| of.values[state * self.columns + column])
        })
    }

    /// How many states share a register block.
    #[inline(always)]
    const fn block_size<S: Simd>() -> usize {
        if roomy::<S>() { 4 } else { 2 }
    }

    #[inline(never)]
    fn score<const GAPS: bool, const LARGE: bool>(&self, block: &Block, out: &mut TileMut) {
        #[inline(always)]
        fn blocks<S: Simd, U: Univariate, const GAPS: bool, const LARGE: bool>(
            simd: S,
            this: &Columns<U>,
            block: &Block,
            out: &mut TileMut,
        ) {
            let largest = if LARGE { 1 } else { Columns::<U>::block_size::<S>() };
            let mut fetch =
                block.upcoming.spread_over(this.states.div_ceil(largest) * this.columns * block.numbers.height());
            for_state_blocks!(
                this.states,
                largest,
                first,
                this.score_states::<GAPS, LARGE>(simd, first, block.numbers, out, &mut fetch)
            );
        }
        dispatch!(block.level, simd => blocks::<_, U, GAPS, LARGE>(simd, self, block, out));
    }

    #[inline(always)]
    fn score_states<S: Simd, const J: usize, const GAPS: bool, const LARGE: bool>(
        &self,
        simd: S,
        first: usize,
        numbers: Tile,
        out: &mut TileMut,
        fetch: &mut impl FnMut(),
    ) {
        let form = &self.forms[usize::from(LARGE)];
        let mut initial = [splat(simd, 0.0); J];
        for (initial, &constant) in initial.iter_mut().zip(if GAPS { &[] } else { &form.constants[first..][..J] }) {
            *initial = splat(simd, constant);
        }
        let (mut inputs, mut outputs) = (numbers.rows(), out.rows());
        while let (Some(upper), Some(lower)) = (inputs.next(), inputs.next()) {
            let mut sums = [initial; ROWS];
            let values = upper.chunks_exact(U::FEATURES).zip(lower.chunks_exact(U::FEATURES));
            for ((upper, lower), coefficients) in values.zip(form.coefficients[first..].chunks(self.states)) {
                let coefficients = &coefficients[..J];
                for (sums, features) in sums.iter_mut().zip([load::<S, U>(simd, upper), load::<S, U>(simd, lower)]) {
                    fetch();
                    for (sum, cell) in sums.iter_mut().zip(coefficients) {
                        *sum = if GAPS {
                            features[0]
                                .is_nan()
                                .select(*sum, U::log_density(&features, &cell.terms, LARGE, *sum + cell.constant))
                        } else {
                            U::log_density(&features, &cell.terms, LARGE, *sum)
                        };
                    }
                }
            }
            // Iterating by value would move the sums through memory, which made scoring four times slower with AVX2.
            for sums in &sums {
                let Some(out) = outputs.next() else { return };
                for (out, sum) in out[first..][..J].iter_mut().zip(sums) {
                    out.store(*sum);
                }
            }
        }
    }

    #[inline(never)]
    fn sum<const GAPS: bool>(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        #[inline(always)]
        fn blocks<S: Simd, U: Univariate, const GAPS: bool>(
            simd: S,
            this: &Columns<U>,
            block: &Block,
            posteriors: Tile,
            statistics: &mut [f64],
        ) {
            let largest = Columns::<U>::block_size::<S>();
            let mut fetch =
                block.upcoming.spread_over(this.states.div_ceil(largest) * this.columns * posteriors.height());
            for_state_blocks!(
                this.states,
                largest,
                first,
                this.sum_states::<GAPS>(simd, first, block.numbers, posteriors, statistics, &mut fetch)
            );
        }
        dispatch!(block.level, simd => blocks::<_, U, GAPS>(simd, self, block, posteriors, statistics));
    }

    #[inline(always)]
    fn sum_states<S: Simd, const J: usize, const GAPS: bool>(
        &self,
        simd: S,
        first: usize,
        numbers: Tile,
        posteriors: Tile,
        statistics: &mut [f64],
        fetch: &mut impl FnMut(),
    ) {
        let zero = splat(simd, 0.0);
        // Without gaps, every column has the same total weight.
        let mut counts = [0.0; J];
        if !GAPS {
            let mut sums = [zero; J];
            for row in posteriors.rows() {
                for (sum, weight) in sums.iter_mut().zip(&row[first..][..J]) {
                    *sum += weight.load(simd);
                }
            }
            for j in 0..J {
                counts[j] = sums[j].reduce_sum();
            }
        }
        for column in 0..self.columns {
            let cells = &self.forms[0].coefficients[column * self.states + first..][..J];
            let terms: [_; J] = std::array::from_fn(|j| cells[j].terms);
            let (mut sums, mut weights_present) = ([[zero; TERMS]; J], [zero; J]);
            for (values, weights) in numbers.rows().zip(posteriors.rows()) {
                let mut features = load::<S, U>(simd, &values[column * U::FEATURES..][..U::FEATURES]);
                let missing = features[0].is_nan();
                fetch();
                for feature in &mut features[..if GAPS { U::FEATURES } else { 0 }] {
                    *feature = missing.select(zero, *feature);
                }
                for (j, weight) in weights[first..][..J].iter().enumerate() {
                    let weight = if GAPS { missing.select(zero, weight.load(simd)) } else { weight.load(simd) };
                    weights_present[j] += weight;
                    U::accumulate(&features, &terms[j], weight, &mut sums[j]);
                }
            }
            for j in 0..J {
                let totals = &mut statistics[((first + j) * self.columns + column) * Self::CELL..][..Self::CELL];
                totals[0] += if GAPS { weights_present[j].reduce_sum() } else { counts[j] };
                for index in 0..U::STATISTICS {
                    totals[1 + index] += sums[j][index].reduce_sum();
                }
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd, U: Univariate>(simd: S, lanes: &[Lanes]) -> Terms<S> {
    let mut features = [splat(simd, 0.0); TERMS];
    for (feature, lanes) in features.iter_mut().zip(&lanes[..U::FEATURES]) {
        *feature = lanes.load(simd);
    }
    features
}

impl<U: Univariate> Emission for Columns<U> {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        if U::LARGE.is_finite() && block.facts.max > U::LARGE {
            self.score::<true, true>(block, out);
        } else if block.facts.gaps {
            self.score::<true, false>(block, out);
        } else {
            self.score::<false, false>(block, out);
        }
    }

    fn statistics(&self) -> usize {
        self.states * self.columns * Self::CELL
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        if block.facts.gaps {
            self.sum::<true>(block, posteriors, statistics);
        } else {
            self.sum::<false>(block, posteriors, statistics);
        }
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        for (index, sums) in statistics.chunks_exact(Self::CELL).enumerate().filter(|(_, sums)| sums[0] > NEGLIGIBLE) {
            let (state, column) = (index / self.columns, index % self.columns);
            if U::SUPPORT.is_discrete() || !update.is_unobserved(state, self.states, sums[0]) {
                U::maximise(sums[0], &sums[1..], &mut Cell { update, state, column });
            }
        }
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        out.iter_mut().enumerate().for_each(|(column, out)| *out = U::sample(&self.cell(state, column), random));
    }

    fn mean(&self, state: usize, column: usize) -> f64 {
        U::mean(&self.cell(state, column))
    }

    fn cumulative(&self, state: usize, column: usize, x: f64) -> f64 {
        U::cumulative(&self.cell(state, column), x)
    }
}
