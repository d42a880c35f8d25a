//! A family applied to particular columns, with values for its parameters.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Block, Emission, Family, Support};
use crate::vector::{Level, Tile, TileMut};
use crate::{Column, Error, Facts, Parameter, Result, Shape, limits};

/// The columns that a factor describes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// Their names.
    pub columns: Vec<String>,
    /// The alphabet, for a column of symbols.
    pub symbols: Arc<[String]>,
}

impl Schema {
    /// The symbol that stands for all those that a model has not seen, or has seen too rarely.
    pub const UNKNOWN: &str = "<unk>";

    /// Numeric columns.
    pub fn numbers(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), symbols: Arc::default() }
    }

    /// One column, named [`Column::SYMBOL`], over an alphabet.
    pub fn symbols(symbols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: vec![Column::SYMBOL.into()], symbols: symbols.into_iter().map(Into::into).collect() }
    }

    /// The parameters that `family` has over these columns, once the sizes are known to be within limits.
    pub fn shapes(&self, family: &dyn Family, states: usize) -> Result<Vec<Shape>> {
        limits::check("states", states, limits::MAX_STATES)?;
        limits::check("columns", self.columns.len(), limits::MAX_COLUMNS)?;
        limits::check("symbols", self.symbols.len(), limits::MAX_SYMBOLS)?;
        let name = family.name();
        let symbolic = family.support() == Support::Symbols;
        if states == 0 {
            return Err(Error::Model("a model needs at least 1 state".into()));
        }
        if self.columns.is_empty() || family.is_for_one_column() && self.columns.len() > 1 {
            let wanted = if family.is_for_one_column() { "exactly" } else { "at least" };
            return Err(Error::Model(format!("a {name} emission needs {wanted} one column")));
        }
        if symbolic == self.symbols.is_empty() {
            let wanted = if symbolic { "needs" } else { "takes no" };
            return Err(Error::Model(format!("a {name} emission {wanted} symbols")));
        }
        let shapes = family.shapes(states, self);
        let size = shapes.iter().map(Shape::size).fold(0, usize::saturating_add);
        limits::check("emission parameters", size, limits::MAX_PARAMETERS)?;
        Ok(shapes)
    }
}

/// The first name that occurs twice.
pub(crate) fn repeated<Name: Copy + Eq + std::hash::Hash>(names: impl IntoIterator<Item = Name>) -> Option<Name> {
    let mut seen = HashSet::default();
    names.into_iter().find(|&name| !seen.insert(name))
}

/// One group of columns in a model: its family and validated parameters. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Factor {
    family: Arc<dyn Family>,
    schema: Arc<Schema>,
    parameters: Arc<[Parameter]>,
    emission: Arc<dyn Emission>,
}

impl Factor {
    /// Takes the values of each of the family's parameters, in its order, state after state.
    pub fn new(family: Arc<dyn Family>, schema: Schema, states: usize, values: Vec<Vec<f64>>) -> Result<Self> {
        let shapes = schema.shapes(family.as_ref(), states)?;
        if shapes.len() != values.len() {
            let names: Vec<_> = shapes.iter().map(|shape| shape.name).collect();
            return Err(Error::Model(format!("a {} emission takes {}", family.name(), names.join(" and "))));
        }
        let parameters = shapes.into_iter().zip(values).map(|(shape, values)| Parameter::new(shape, values));
        Self::from_parameters(family, schema, parameters.collect())
    }

    /// Takes the family's parameters, which may have frozen entries.
    pub fn from_parameters(family: Arc<dyn Family>, schema: Schema, parameters: Vec<Parameter>) -> Result<Self> {
        if let Some(symbol) = repeated(schema.symbols.iter()) {
            return Err(Error::Model(format!("the symbol {symbol:?} is listed twice")));
        }
        Self::build(family, Arc::new(schema), parameters.into())
    }

    /// The same family and columns with other parameters, possibly for another number of states.
    pub fn with_parameters(&self, parameters: Vec<Parameter>) -> Result<Self> {
        Self::build(self.family.clone(), self.schema.clone(), parameters.into())
    }

    fn build(family: Arc<dyn Family>, schema: Arc<Schema>, parameters: Arc<[Parameter]>) -> Result<Self> {
        let states = parameters.first().and_then(|first| first.shape.axes.first().copied()).unwrap_or(0);
        if !schema.shapes(family.as_ref(), states)?.iter().eq(parameters.iter().map(|given| &given.shape)) {
            return Err(Error::Model(format!("these are not the parameters of this {} emission", family.name())));
        }
        parameters.iter().try_for_each(Parameter::validate)?;
        let emission = family.emission(&schema, &parameters)?.into();
        Ok(Self { family, schema, parameters, emission })
    }

    /// Its family.
    pub fn family(&self) -> &Arc<dyn Family> {
        &self.family
    }

    /// Its columns and alphabet.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Its parameters, in the family's order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The distribution that those parameters define.
    pub fn emission(&self) -> &dyn Emission {
        self.emission.as_ref()
    }

    /// Has the emission build the tables that it makes on first use, for log-densities or else for masses,
    /// so that the tasks of a sweep do not each build their own.
    pub fn prime(&self, logs: bool) {
        let nothing = Block {
            level: Level::new(),
            numbers: Tile::new(&[], 0, 0),
            codes: &[],
            facts: Facts::NONE,
            upcoming: Default::default(),
        };
        let mut out = TileMut::new(&mut [], self.states(), self.states());
        if logs || !self.emission.masses(&nothing, &mut out) {
            self.emission.log_densities(&nothing, &mut out);
        }
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.parameters[0].shape.axes[0]
    }
}
