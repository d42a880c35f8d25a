//! The plug-in interface: what an emission family provides, and what it is given.
//!
//! A [`Family`] is a kind of distribution. Given parameter values it yields an [`Emission`], which covers all states
//! at once. A [`Factor`] is a family applied to some columns; a model's factors are independent given the state.
//! Families see [`Block`]s, unordered bags of observations, and never time, sequences or threads.

mod factor;
mod families;
mod support;
mod update;
mod zeros;

use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use factor::repeated;
pub use factor::{Factor, Schema};
pub use families::Families;
pub use support::{Support, wrapped};
pub use update::{Collapse, Estimator, NEGLIGIBLE, Prior, Update, possible};
pub use zeros::{ZERO_PROBABILITIES, with_zeros};

use crate::vector::{Lanes, Level, Tile, TileMut, WIDTH};
use crate::{Error, Facts, Parameter, Random, Result, Shape};

/// Observations in lanes. The last lanes may repeat others as padding; their posteriors are negligible.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    /// The instruction set to [`dispatch!`](crate::vector::dispatch) on.
    pub level: Level,
    /// Each row holds [`Family::features`] entries for every numeric column: as [`Family::prepare`] left them,
    /// or else just the value. NaN is a missing value.
    pub numbers: Tile<'a>,
    /// A row of [`Codes`](crate::Codes) into [`Schema::symbols`], for a column of symbols.
    pub codes: &'a [[u32; WIDTH]],
    /// The facts of all the numeric columns together, over the whole corpus.
    pub facts: Facts,
    /// Observations that will be needed soon.
    pub upcoming: Upcoming,
}

/// Memory that a family may ask for bit by bit while it computes, so that it has arrived when the engine needs it.
/// Ignoring it only costs time, and only when there are many columns and few states.
#[derive(Clone, Copy, Debug, Default)]
pub struct Upcoming {
    pub(crate) address: usize,
    pub(crate) bytes: usize,
}

impl Upcoming {
    /// A function that asks for the next part each time, and for all of it in about `calls` calls.
    #[inline(always)]
    pub fn spread_over(self, calls: usize) -> impl FnMut() {
        let (mut address, step) = (self.address, (self.bytes / calls.max(1)).min(size_of::<Lanes>()));
        #[inline(always)]
        move || {
            crate::hints::prefetch(std::ptr::without_provenance::<u8>(address), 1);
            address += step;
        }
    }
}

/// The mean and standard deviation of some of a column's values.
#[derive(Clone, Copy, Debug)]
pub struct Moments {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation, or a small share of the column's scale if they are all equal.
    pub deviation: f64,
}

/// A kind of emission distribution, with its options.
pub trait Family: Debug + Send + Sync {
    /// The name used by `--family` and in model files.
    fn name(&self) -> &'static str;

    /// Another name that is accepted for it.
    fn alias(&self) -> Option<&'static str> {
        None
    }

    /// One line for the list of families: what it suits, and its options.
    fn about(&self) -> &'static str;

    /// The values that it describes.
    fn support(&self) -> Support;

    /// Whether it gives exactly 0 a probability of its own, in a parameter named [`ZERO_PROBABILITIES`].
    fn has_zero_mass(&self) -> bool {
        self.support() == Support::NonNegative
    }

    /// Whether each column must be a factor of its own.
    fn is_for_one_column(&self) -> bool {
        self.support() == Support::Symbols
    }

    /// Its options, as keys and values of a model file.
    fn options(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// The shortest `NAME[:OPTIONS]` that [`Families::find`] turns back into this family.
    fn spec(&self) -> String {
        self.options().iter().fold(self.name().to_owned(), |spec, (_, value)| format!("{spec}:{value}"))
    }

    /// The family with one option's value applied, such as `full` in `gaussian:full`.
    fn with_option(&self, option: &str) -> Result<Arc<dyn Family>> {
        Err(Error::Settings(format!("the {} family takes no options, but was given {option:?}", self.name())))
    }

    /// The forms of this family to try when the user names none, given the columns' facts. Values outside
    /// [`support`](Self::support) have been ruled out already. An empty string is the family as it stands.
    fn suggestions(&self, _columns: &[Facts]) -> Vec<&'static str> {
        vec![""]
    }

    /// Its parameters, for `states` states over the given columns.
    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape>;

    /// Rough values of each parameter for one state whose observations have these moments, one per numeric column.
    /// Every value in the support must be possible under them. An update on the same observations refines them.
    fn guess(&self, schema: &Schema, columns: &[Moments], random: &mut Random) -> Vec<Vec<f64>>;

    /// How many numbers [`prepare`](Self::prepare) keeps for each value, the value included.
    fn features(&self) -> usize {
        1
    }

    /// Fills in the features that follow the first of each column. This runs once per corpus, not per update.
    fn prepare(&self, _level: Level, _numbers: &mut [Lanes]) {}

    /// The terms of the log-density that no parameter touches, such as −ln x!, summed over `rows`.
    /// `facts` are those that the blocks of these columns carry.
    fn constant(&self, _columns: &[&[f64]], _facts: Facts, _rows: Range<usize>) -> f64 {
        0.0
    }

    /// The distribution with these parameters, which match [`shapes`](Self::shapes) and their domains.
    fn emission(&self, schema: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>>;
}

/// A family with values for its parameters, in every state.
pub trait Emission: Debug + Send + Sync {
    /// Writes ln P(observation | state), less [`Family::constant`], with a column of `out` for each state.
    /// Missing values are marginalised out. Anything below −1e300, and NaN, counts as −∞.
    fn log_densities(&self, block: &Block, out: &mut TileMut);

    /// Writes P(observation | state) itself and returns true, if that is cheaper and never above 1.
    fn masses(&self, _block: &Block, _out: &mut TileMut) -> bool {
        false
    }

    /// The length of its sufficient statistics. They merge by addition and start at zero.
    fn statistics(&self) -> usize;

    /// Adds the block's statistics, weighted by `posteriors`, which has a column for each state.
    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]);

    /// Sets parameters that maximise Q given the statistics, or at least do not lower it.
    fn maximise(&self, statistics: &[f64], update: &mut Update);

    /// Draws one observation: a number per column, or the index of a symbol.
    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]);

    /// E[column | state] for a numeric column, where it exists; the mean direction for angles.
    fn mean(&self, _state: usize, _column: usize) -> f64 {
        f64::NAN
    }

    /// P(column ≤ x | state) for a numeric column, where the family defines it.
    fn cumulative(&self, _state: usize, _column: usize, _x: f64) -> f64 {
        f64::NAN
    }
}
