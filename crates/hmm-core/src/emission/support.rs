//! The values that a family describes, and the check that a column holds only those.

use std::f64::consts::TAU;

use crate::{Column, Corpus, Error, Facts, Result, Values};

/// Above 2⁵³ a float no longer tells whole numbers apart.
const LARGEST_COUNT: f64 = 9_007_199_254_740_992.0;

/// The same direction, from −π to π.
#[inline]
pub fn wrapped(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}

/// The values that a family describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// Strings. Each column is a factor of its own.
    Symbols,
    /// 0 and 1.
    Binary,
    /// 0, 1, 2, …
    Counts,
    /// Counts, given the total of their row.
    Shares,
    /// Real numbers from 0 up, with a probability mass at exactly 0.
    NonNegative,
    /// Real numbers above 0.
    Positive,
    /// All real numbers.
    Reals,
    /// Directions in radians.
    Angles,
}

impl Support {
    /// Whether likelihoods are probabilities rather than densities.
    pub fn is_discrete(self) -> bool {
        matches!(self, Self::Symbols | Self::Binary | Self::Counts | Self::Shares)
    }

    /// Whether a numeric column with these facts lies within the support.
    pub fn holds(self, facts: Facts) -> bool {
        match self {
            Self::Symbols => false,
            Self::Binary => facts.whole && facts.min >= 0.0 && facts.max <= 1.0,
            Self::Counts | Self::Shares => facts.whole && facts.min >= 0.0 && facts.max <= LARGEST_COUNT,
            Self::NonNegative => facts.min >= 0.0,
            Self::Positive => facts.min > 0.0,
            Self::Reals => true,
            // The slack admits 2π rounded up in print.
            Self::Angles => facts.min >= -TAU - 0.02 && facts.max <= TAU + 0.02,
        }
    }

    /// Fails at the first value of `column` that the family called `family` cannot describe.
    pub fn check(self, family: &str, corpus: &Corpus, column: &Column) -> Result<()> {
        let mismatch = |holds: &str, needs: &str| {
            Err(Error::Corpus(format!("column {} holds {holds}, but the {family} family needs {needs}", column.name())))
        };
        match (column.values(), self) {
            (Values::Symbols(_), Self::Symbols) => Ok(()),
            (Values::Symbols(_), _) => mismatch("symbols", "numbers"),
            (Values::Numbers(numbers), Self::Symbols) if numbers.facts().whole => Ok(()),
            (Values::Numbers(_), Self::Symbols) => mismatch("numbers", "symbols"),
            (Values::Numbers(numbers), _) if self.holds(numbers.facts()) => Ok(()),
            (Values::Numbers(_), _) => {
                let wanted = match self {
                    Self::Binary => "0 or 1",
                    Self::Counts | Self::Shares => "a count (a whole number from 0 to 2^53)",
                    Self::NonNegative => "0 or more",
                    Self::Positive => "above 0",
                    _ => "an angle in radians, within ±2π (is it in degrees?)",
                };
                let complaint = format!("is not {wanted}, which the {family} family needs");
                corpus.require(column, |x| self.holds(Facts::of(x)), &complaint)
            }
        }
    }
}
