//! Families whose columns are independent given the state, described by one column in one state.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use hmm_core::emission::{Emission, Factor, Family, Moments, Schema, Support, Update};
use hmm_core::vector::*;
use hmm_core::{Domain, Facts, Parameter, Random, Result, Shape};

use crate::columnwise::Columns;

/// The most features, statistics or coefficients that a [`Univariate`] family has.
pub(crate) const TERMS: usize = 6;

/// A few vectors: the features of eight values, or running sums. Unused ones cost nothing.
pub type Terms<S> = [Vector<S>; TERMS];

/// What the kernels need of one column's parameters in one state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coefficients {
    /// The part of the log-density that does not depend on the value.
    pub constant: f64,
    /// Whatever else the family wants at hand.
    pub terms: [f64; TERMS],
}

impl Coefficients {
    /// Takes up to six terms.
    pub fn new<const COUNT: usize>(constant: f64, given: [f64; COUNT]) -> Self {
        let mut terms = [0.0; TERMS];
        terms[..COUNT].copy_from_slice(&given);
        Self { constant, terms }
    }
}

/// One column's distribution in one state. [`Columnwise`] turns it into a family over any number of columns and
/// states, with missing values and register blocking. Mark the vector methods `#[inline(always)]`.
pub trait Univariate: Debug + Send + Sync + Sized + 'static {
    /// See [`Family::name`].
    const NAME: &'static str;
    /// See [`Family::about`].
    const ABOUT: &'static str;
    /// See [`Family::support`].
    const SUPPORT: Support;
    /// Each parameter's name and domain. `parameters` arguments below list values in this order.
    const PARAMETERS: &'static [(&'static str, Domain)];
    /// How many of the last parameters a model file may leave out, meaning 0.
    const OPTIONAL: usize = 0;
    /// How many features [`prepare`](Self::prepare) leaves, the value itself included.
    const FEATURES: usize = 1;
    /// How many sums [`accumulate`](Self::accumulate) keeps.
    const STATISTICS: usize;
    /// In a corpus with values above this, the methods below get `large = true`, to use formulas that do not cancel.
    const LARGE: f64 = f64::INFINITY;

    /// See [`Family::guess`].
    fn guess(moments: Moments) -> Vec<f64>;

    /// Derives `features[1..]` from the value in `features[0]`, once per corpus.
    #[inline(always)]
    fn prepare<S: Simd>(_features: &mut Terms<S>) {}

    /// For a discrete family, the part of the log-mass that no parameter touches, such as −ln x!.
    #[inline(always)]
    fn constant(_x: f64, _large: bool) -> f64 {
        0.0
    }

    /// Works out, once per update, all that depends on the parameters alone.
    fn coefficients(parameters: &[f64], large: bool) -> Coefficients;

    /// `sum` plus the rest of the log-density.
    fn log_density<S: Simd>(features: &Terms<S>, terms: &[f64; TERMS], large: bool, sum: Vector<S>) -> Vector<S>;

    /// Adds the weighted sufficient statistics of eight values to `sums`.
    fn accumulate<S: Simd>(features: &Terms<S>, terms: &[f64; TERMS], weight: Vector<S>, sums: &mut Terms<S>);

    /// Sets parameters that raise Q, from the total weight `count` and the merged `sums`.
    fn maximise(count: f64, sums: &[f64], cell: &mut Cell);

    /// Draws a value.
    fn sample(parameters: &[f64], random: &mut Random) -> f64;

    /// The expected value.
    fn mean(parameters: &[f64]) -> f64;

    /// P(value ≤ x).
    fn cumulative(parameters: &[f64], x: f64) -> f64;

    /// Whether to try this family on a column when the user names none.
    fn suits(_column: Facts) -> bool {
        true
    }
}

/// The parameters of one column in one state, during an M-step.
#[derive(Debug)]
pub struct Cell<'a, 'u> {
    pub(crate) update: &'a mut Update<'u>,
    pub(crate) state: usize,
    pub(crate) column: usize,
}

impl Cell<'_, '_> {
    fn index(&self) -> usize {
        self.state * self.update.parameter(0).shape.row_length() + self.column
    }

    /// A parameter's value as it stands.
    pub fn get(&self, parameter: usize) -> f64 {
        self.update.parameter(parameter).values[self.index()]
    }

    /// Whether the user holds a parameter fixed.
    pub fn is_fixed(&self, parameter: usize) -> bool {
        self.update.parameter(parameter).is_fixed(self.index())
    }

    /// Sets a parameter unless it is fixed, and returns the value now in force.
    pub fn set(&mut self, parameter: usize, value: f64) -> f64 {
        self.update.set(parameter, self.index(), value)
    }

    /// Sets a parameter that measures spread, but not below `floor`, where the state counts as collapsed.
    /// A value that is below the floor already need not rise, so that Q never falls.
    pub fn set_above(&mut self, parameter: usize, value: f64, floor: f64) -> f64 {
        if value <= floor {
            self.collapsed();
        }
        self.set(parameter, value.max(floor.min(self.get(parameter))))
    }

    /// [`set_above`](Self::set_above) in a column that may be rounded. `deviation` is the standard deviation that
    /// `value` stands for, and `rounded` the value that stands for the [least](Self::least_deviation).
    pub fn set_spread(&mut self, parameter: usize, value: f64, floor: f64, deviation: f64, rounded: f64) -> f64 {
        if rounded <= floor {
            return self.set_above(parameter, value, floor);
        }
        self.note_deviation(deviation);
        self.set(parameter, value.max(rounded.min(self.get(parameter))))
    }

    /// See [`Update::least_deviation`].
    pub fn least_deviation(&self) -> f64 {
        self.update.least_deviation(self.column)
    }

    /// See [`Update::note_deviation`].
    pub fn note_deviation(&mut self, deviation: f64) {
        self.update.note_deviation(self.state, self.column, deviation);
    }

    /// See [`Update::at_limit`].
    pub fn at_limit(&mut self) {
        self.update.at_limit(self.state, self.column);
    }

    /// Notes that the state has shrunk onto a point in this column.
    pub fn collapsed(&mut self) {
        self.update.collapsed(self.state, self.column);
    }

    /// See [`Update::scale`].
    pub fn scale(&self) -> f64 {
        self.update.scale(self.column)
    }

    /// See [`Update::pseudocount`].
    pub fn pseudocount(&self) -> f64 {
        self.update.pseudocount()
    }

    /// See [`Update::prior`].
    pub fn prior(&self, parameter: usize) -> (f64, f64) {
        self.update.prior(parameter, self.index())
    }
}

/// The family in which every column follows `U`, independently given the state.
#[derive(Debug)]
pub struct Columnwise<U>(PhantomData<U>);

impl<U: Univariate> Columnwise<U> {
    /// The family, to put in a list or give to a trainer.
    pub const FAMILY: Self = Self(PhantomData);

    /// An emission over `columns`. Each of `parameters` has a value for every column, state after state.
    pub fn factor(columns: &[&str], parameters: Vec<Vec<f64>>) -> Result<Factor> {
        let states = parameters.first().map_or(0, Vec::len) / columns.len().max(1);
        Factor::new(Arc::new(Self::FAMILY), Schema::numbers(columns.iter().copied()), states, parameters)
    }
}

impl<U: Univariate> Family for Columnwise<U> {
    fn name(&self) -> &'static str {
        U::NAME
    }

    fn about(&self) -> &'static str {
        U::ABOUT
    }

    fn support(&self) -> Support {
        U::SUPPORT
    }

    fn suggestions(&self, columns: &[Facts]) -> Vec<&'static str> {
        if columns.iter().all(|&column| U::suits(column)) { vec![""] } else { Vec::new() }
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        let shape = |(index, &(name, domain))| Shape {
            optional: index + U::OPTIONAL >= U::PARAMETERS.len(),
            ..Shape::new(name, domain, [states, schema.columns.len()])
        };
        U::PARAMETERS.iter().enumerate().map(shape).collect()
    }

    fn guess(&self, _: &Schema, columns: &[Moments], _: &mut Random) -> Vec<Vec<f64>> {
        let guesses: Vec<_> = columns.iter().map(|&moments| U::guess(moments)).collect();
        (0..U::PARAMETERS.len()).map(|parameter| guesses.iter().map(|guess| guess[parameter]).collect()).collect()
    }

    fn features(&self) -> usize {
        U::FEATURES
    }

    fn prepare(&self, level: Level, numbers: &mut [Lanes]) {
        if U::FEATURES > 1 {
            dispatch!(level, simd => {
                for column in numbers.chunks_exact_mut(U::FEATURES) {
                    let mut features = [column[0].load(simd); TERMS];
                    U::prepare(&mut features);
                    for (lanes, feature) in column.iter_mut().zip(features) {
                        lanes.store(feature);
                    }
                }
            });
        }
    }

    fn constant(&self, columns: &[&[f64]], facts: Facts, rows: Range<usize>) -> f64 {
        if !U::SUPPORT.is_discrete() {
            return 0.0;
        }
        let of_value = |&x: &f64| if x.is_nan() { 0.0 } else { U::constant(x, facts.max > U::LARGE) };
        columns.iter().map(|column| column[rows.clone()].iter().map(of_value).sum::<f64>()).sum()
    }

    fn emission(&self, _: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        Ok(Box::new(Columns::<U>::new(parameters)))
    }
}
