//! Named arrays of numbers. Files, tables, acceleration and constraints handle every family through these.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::{Error, Result, bulk};

/// How far a distribution's sum may be from 1 through floating-point rounding alone.
const ROUNDING: f64 = 1e-9;

/// The values that a parameter may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Any finite number.
    Real,
    /// A direction in radians.
    Angle,
    /// Above 0.
    Positive,
    /// 0 or above. EM never moves an entry away from 0.
    NonNegative,
    /// From 0 to 1.
    Probability,
    /// Probabilities that sum to 1 along the last axis.
    Distribution,
    /// Symmetric positive-definite matrices along the last two axes.
    Covariance,
}

/// A parameter's name and form, without its values.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// Its key in a model file, in the plural.
    pub name: &'static str,
    /// What its entries may be.
    pub domain: Domain,
    /// The length of each axis. The first runs over states.
    pub axes: Vec<usize>,
    /// An axis along which the entries are one and the same number, such as 0 for a value that all states share.
    pub tie: Option<usize>,
    /// Whether it may be left out of a model file, meaning all zeros. Zeros then are not free parameters.
    pub optional: bool,
}

impl Shape {
    /// A required parameter with separate entries.
    pub fn new(name: &'static str, domain: Domain, axes: impl Into<Vec<usize>>) -> Self {
        Self { name, domain, axes: axes.into(), tie: None, optional: false }
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, &axis| size.saturating_mul(axis))
    }

    /// The length of the last axis.
    pub fn row_length(&self) -> usize {
        self.axes.last().copied().unwrap_or(1)
    }

    /// Entries for each state.
    pub fn per_state(&self) -> usize {
        self.axes[1..].iter().product()
    }

    /// The first of the entries that are tied to entry `index`.
    pub fn leader(&self, index: usize) -> usize {
        let Some(axis) = self.tie else { return index };
        let below: usize = self.axes[axis + 1..].iter().product();
        index - index / below % self.axes[axis] * below
    }

    /// Names the part of the parameter that holds entry `index`, for messages.
    pub fn describe(&self, index: usize) -> String {
        match self.name {
            "start" => "start".into(),
            "transitions" => format!("transitions row {}", index / self.per_state()),
            name => format!("{name} of state {}", index / self.per_state()),
        }
    }
}

/// A parameter's values, in row-major order, and which of them training must leave alone.
#[derive(Debug, PartialEq)]
pub struct Parameter {
    /// Its name and form.
    pub shape: Shape,
    /// Its entries.
    pub values: Vec<f64>,
    /// For each entry, whether it is held fixed. `None` holds none.
    pub fixed: Option<Arc<[bool]>>,
}

impl Clone for Parameter {
    fn clone(&self) -> Self {
        Self { shape: self.shape.clone(), values: bulk::copy(&self.values), fixed: self.fixed.clone() }
    }
}

impl Parameter {
    /// A parameter with no entry held fixed.
    pub fn new(shape: Shape, values: Vec<f64>) -> Self {
        Self { shape, values, fixed: None }
    }

    /// The entries of one state.
    pub fn of_state(&self, state: usize) -> &[f64] {
        &self.values[state * self.shape.per_state()..][..self.shape.per_state()]
    }

    /// Whether training must leave an entry alone.
    #[inline]
    pub fn is_fixed(&self, index: usize) -> bool {
        self.fixed.as_ref().is_some_and(|fixed| fixed[index])
    }

    /// Also holds fixed the entries for which `hold(index, value)` is true.
    pub fn fix(&mut self, hold: impl Fn(usize, f64) -> bool) {
        let held = |(index, &value): (usize, &f64)| self.is_fixed(index) || hold(index, value);
        let fixed: Arc<[bool]> = self.values.iter().enumerate().map(held).collect();
        self.fixed = fixed.contains(&true).then_some(fixed);
    }

    /// Also holds fixed all that lies below each of `indices`, which give positions on the leading axes.
    pub fn freeze(&mut self, indices: &[impl AsRef<[usize]>]) -> Result<()> {
        let Shape { name, axes, .. } = &self.shape;
        let mut held = vec![false; self.values.len()];
        for index in indices.iter().map(AsRef::as_ref) {
            if index.len() > axes.len() || index.iter().zip(axes).any(|(position, axis)| position >= axis) {
                return Err(Error::Model(format!(
                    "{name} has the shape {axes:?}, so it has no entry {index:?} to freeze"
                )));
            }
            let below: usize = axes[index.len()..].iter().product();
            let number = index.iter().zip(axes).fold(0, |number, (position, axis)| number * axis + position);
            held[number * below..][..below].fill(true);
        }
        self.fix(|entry, _| held[entry]);
        Ok(())
    }

    /// The parameter with state `k` taken from state `order[k]`.
    pub fn of_states(&self, order: &[usize]) -> Self {
        let size = self.shape.per_state();
        let entries = || order.iter().flat_map(|&state| state * size..(state + 1) * size);
        let mut shape = self.shape.clone();
        shape.axes[0] = order.len();
        let fixed = self.fixed.as_ref().map(|fixed| entries().map(|index| fixed[index]).collect());
        Self { shape, values: entries().map(|index| self.values[index]).collect(), fixed }
    }

    /// How many numbers training is free to choose.
    pub fn free(&self) -> usize {
        let (row, states) = (self.shape.row_length(), self.shape.axes[0]);
        let in_use = |index: usize| {
            !self.shape.optional || (0..states).any(|state| self.of_state(state)[index % self.shape.per_state()] != 0.0)
        };
        let free_in_row = |number: usize| {
            let width = if self.shape.domain == Domain::Covariance { number % row + 1 } else { row };
            let entries = (number * row..number * row + width).filter(|&index| self.shape.leader(index) == index);
            let free = entries.filter(|&index| !self.is_fixed(index) && in_use(index));
            free.count().saturating_sub(usize::from(self.shape.domain == Domain::Distribution))
        };
        if self.fixed.is_none() && self.shape.domain == Domain::Distribution {
            return self.values.len() - self.values.len() / row;
        }
        (0..self.values.len() / row).map(free_in_row).sum()
    }

    /// Checks the size, the domain and the ties.
    pub fn validate(&self) -> Result<()> {
        let Shape { name, domain, .. } = self.shape;
        let size = self.shape.size();
        if self.values.len() != size || self.fixed.as_ref().is_some_and(|fixed| fixed.len() != size) || size == 0 {
            let (axes, found) = (&self.shape.axes, self.values.len());
            return Err(Error::Model(format!("{name} must have the shape {axes:?}, but has {found} entries")));
        }
        let (least, most, wanted) = match domain {
            Domain::Real | Domain::Angle | Domain::Covariance => (f64::MIN, f64::MAX, "a finite number"),
            Domain::Positive => (f64::MIN_POSITIVE, f64::MAX, "a finite number above 0"),
            Domain::NonNegative => (0.0, f64::MAX, "a finite number of at least 0"),
            Domain::Probability => (0.0, 1.0, "a probability from 0 to 1"),
            Domain::Distribution => (0.0, 1.0 + ROUNDING, "a probability from 0 to 1"),
        };
        let outside = |&value: &f64| !((least <= value) & (value <= most));
        let first_outside = |first: usize, part: &[f64]| {
            // A scan with no early exit vectorises.
            part.iter()
                .fold(false, |any, value| any | outside(value))
                .then(|| first + part.iter().take_while(|value| !outside(value)).count())
        };
        if let Some(index) = bulk::map_parts(&self.values, 1, first_outside).into_iter().flatten().next() {
            return Err(self.fault(index, format!("{} is not {wanted}", self.values[index])));
        }
        match domain {
            Domain::Distribution => self.validate_sums()?,
            Domain::Covariance => self.validate_covariances()?,
            _ => {}
        }
        self.validate_ties()
    }

    fn validate_sums(&self) -> Result<()> {
        let length = self.shape.row_length();
        let first_wrong = |first: usize, rows: &[f64]| {
            (first..)
                .step_by(length)
                .zip(rows.chunks(length).map(bulk::sum))
                .find(|(_, sum)| (sum - 1.0).abs() > ROUNDING)
        };
        match bulk::map_parts(&self.values, length, first_wrong).into_iter().flatten().next() {
            Some((index, sum)) => Err(self.fault(index, format!("the probabilities sum to {sum}, not 1"))),
            None => Ok(()),
        }
    }

    fn validate_covariances(&self) -> Result<()> {
        let side = self.shape.row_length();
        for (number, entries) in self.values.chunks(side * side).enumerate() {
            let first = number * entries.len();
            let matrix = DMatrix::from_row_slice(side, side, entries);
            let scale = |i: usize, j: usize| matrix[(i, i)].abs().sqrt() * matrix[(j, j)].abs().sqrt();
            let lopsided = |i: usize, j: usize| (matrix[(i, j)] - matrix[(j, i)]).abs() > ROUNDING * scale(i, j);
            if (0..side).any(|i| (0..i).any(|j| lopsided(i, j))) {
                return Err(self.fault(first, "the covariance matrix is not symmetric".into()));
            }
            if matrix.cholesky().is_none() {
                return Err(self.fault(first, "the covariance matrix is not positive definite".into()));
            }
            if (first..first + entries.len()).any(|index| self.is_fixed(index) != self.is_fixed(first)) {
                return Err(self.fault(first, "a covariance matrix can only be frozen whole".into()));
            }
        }
        Ok(())
    }

    fn validate_ties(&self) -> Result<()> {
        let Some(axis) = self.shape.tie else { return Ok(()) };
        let over = if axis == 0 {
            "state"
        } else if axis + 1 == self.shape.axes.len() {
            "column"
        } else {
            "component"
        };
        let twin = |index: usize| self.shape.leader(index);
        let differs = |index: usize| {
            self.values[index] != self.values[twin(index)] || self.is_fixed(index) != self.is_fixed(twin(index))
        };
        match (0..self.values.len()).find(|&index| differs(index)) {
            Some(index) => {
                Err(self.fault(index, format!("the values are shared, so must be the same for every {over}")))
            }
            None => Ok(()),
        }
    }

    fn fault(&self, index: usize, cause: String) -> Error {
        Error::Model(format!("{}: {cause}", self.shape.describe(index)))
    }
}
