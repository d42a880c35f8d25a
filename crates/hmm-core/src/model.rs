//! A hidden Markov model: start and transition probabilities, and emissions.

use std::sync::Arc;

use crate::emission::{Factor, Schema, repeated};
use crate::engine::Chains;
use crate::{Domain, Error, Parameter, Result, Shape, limits, markov};

/// A validated model. It is immutable, and clones are cheap.
#[derive(Clone, Debug)]
pub struct Model {
    /// The start distribution, then the transition matrix.
    chain: Arc<[Parameter; 2]>,
    factors: Vec<Factor>,
    names: Option<Arc<[String]>>,
    pub(crate) compiled: Arc<Chains>,
}

impl Model {
    /// Takes P(first state), P(next state | state) row after row, and the emissions.
    pub fn new(start: Vec<f64>, transitions: Vec<f64>, factors: Vec<Factor>) -> Result<Self> {
        let [start_shape, transitions_shape] = Self::chain_shapes(start.len())?;
        Self::build([Parameter::new(start_shape, start), Parameter::new(transitions_shape, transitions)], factors)
    }

    /// The shapes of the start distribution and the transition matrix.
    pub fn chain_shapes(states: usize) -> Result<[Shape; 2]> {
        limits::check("states", states, limits::MAX_STATES)?;
        if states == 0 {
            return Err(Error::Model("a model needs at least 1 state".into()));
        }
        Ok([
            Shape::new("start", Domain::Distribution, [states]),
            Shape::new("transitions", Domain::Distribution, [states, states]),
        ])
    }

    fn build(chain: [Parameter; 2], factors: Vec<Factor>) -> Result<Self> {
        chain.iter().try_for_each(Parameter::validate)?;
        let states = chain[0].values.len();
        if factors.is_empty() {
            return Err(Error::Model("a model needs an emission".into()));
        }
        if let Some(factor) = factors.iter().find(|factor| factor.states() != states) {
            return Err(Error::Model(format!("start has {states} states, but the emission has {}", factor.states())));
        }
        if let Some(column) = repeated(factors.iter().flat_map(|factor| &factor.schema().columns)) {
            return Err(Error::Model(format!("the column {column} is modelled twice")));
        }
        Ok(Self { chain: Arc::new(chain), factors, names: None, compiled: Arc::default() })
    }

    /// Takes `start` and `transitions` as parameters, which may have frozen entries.
    pub fn from_parameters(chain: Vec<Parameter>, factors: Vec<Factor>) -> Result<Self> {
        let shapes = Self::chain_shapes(chain.first().map_or(0, |start| start.values.len()))?;
        match <[Parameter; 2]>::try_from(chain) {
            Ok(chain) if shapes.iter().eq(chain.iter().map(|given| &given.shape)) => Self::build(chain, factors),
            _ => Err(Error::Model("these are not a start distribution and its transition matrix".into())),
        }
    }

    /// The same families and columns with other values, listed as [`parameters`](Self::parameters) lists them.
    pub fn with_parameters(&self, parameters: Vec<Parameter>) -> Result<Self> {
        if parameters.len() != self.parameters().count() {
            return Err(Error::Model("these are not the parameters of this model".into()));
        }
        let mut parameters = parameters.into_iter();
        let chain = parameters.by_ref().take(self.chain.len()).collect();
        let rebuild =
            |factor: &Factor| factor.with_parameters(parameters.by_ref().take(factor.parameters().len()).collect());
        let mut model = Self::from_parameters(chain, self.factors.iter().map(rebuild).collect::<Result<_>>()?)?;
        model.names = self.names.clone().filter(|names| names.len() == model.states());
        Ok(model)
    }

    /// The model with another start distribution.
    pub fn with_start(&self, start: Vec<f64>) -> Result<Self> {
        let chain = [Parameter { values: start, ..self.chain[0].clone() }, self.chain[1].clone()];
        Ok(Self { names: self.names.clone(), ..Self::build(chain, self.factors.clone())? })
    }

    /// The model with its columns, in order, under other names.
    pub fn with_columns(&self, names: &[String]) -> Result<Self> {
        let mut names = names.iter().cloned();
        let renamed = |factor: &Factor| {
            let schema = Schema {
                columns: names.by_ref().take(factor.schema().columns.len()).collect(),
                symbols: factor.schema().symbols.clone(),
            };
            Factor::from_parameters(factor.family().clone(), schema, factor.parameters().to_vec())
        };
        let factors = self.factors.iter().map(renamed).collect::<Result<_>>()?;
        Ok(Self { names: self.names.clone(), ..Self::from_parameters(self.chain.to_vec(), factors)? })
    }

    /// The model with a distinct name for each state.
    pub fn with_names(mut self, names: Vec<String>) -> Result<Self> {
        if names.len() != self.states() {
            return Err(Error::Model(format!("{} state names for {} states", names.len(), self.states())));
        }
        if let Some(name) = repeated(&names) {
            return Err(Error::Model(format!("two states are named {name:?}")));
        }
        self.names = Some(names.into());
        Ok(self)
    }

    /// The model with one entry of a parameter held at its present value in training.
    ///
    /// `index` has a number for each axis, such as `[0, 2]` for the transition from state 0 to state 2.
    /// A shorter index holds everything below it: `[0]` is the whole row, and `[]` the whole parameter.
    pub fn freeze(&self, name: &str, index: &[usize]) -> Result<Self> {
        let mut parameters: Vec<_> = self.parameters().cloned().collect();
        let mut found = false;
        for parameter in parameters.iter_mut().filter(|parameter| parameter.shape.name == name) {
            parameter.freeze(&[index])?;
            found = true;
        }
        if !found {
            return Err(Error::Settings(format!("the model has no parameter named {name}")));
        }
        self.with_parameters(parameters)
    }

    /// The same model with state `k` being the present state `order[k]`, a permutation.
    pub fn reordered(&self, order: &[usize]) -> Result<Self> {
        let states = self.states();
        let mut parameters: Vec<_> = self.parameters().map(|parameter| parameter.of_states(order)).collect();
        let rows = parameters[1].clone();
        let sources = || (0..states).flat_map(|from| order.iter().map(move |&to| from * states + to));
        parameters[1].values = sources().map(|index| rows.values[index]).collect();
        parameters[1].fixed = rows.fixed.map(|fixed| sources().map(|index| fixed[index]).collect());
        let mut model = self.with_parameters(parameters)?;
        model.names = self.names.as_ref().map(|names| order.iter().map(|&state| names[state].clone()).collect());
        Ok(model)
    }

    /// The number of hidden states.
    pub fn states(&self) -> usize {
        self.start().len()
    }

    /// P(first state).
    pub fn start(&self) -> &[f64] {
        &self.chain[0].values
    }

    /// P(next state `j` | state `i`), at `i * states + j`.
    pub fn transitions(&self) -> &[f64] {
        &self.chain[1].values
    }

    /// The start distribution and the transition matrix, as parameters.
    pub fn chain(&self) -> &[Parameter; 2] {
        &self.chain
    }

    /// The emissions: one factor for each group of columns.
    pub fn factors(&self) -> &[Factor] {
        &self.factors
    }

    /// The states' names, if they have any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// A state's name, or its number if it has none.
    pub fn name(&self, state: usize) -> String {
        self.names().map_or_else(|| state.to_string(), |names| names[state].clone())
    }

    /// Start, transitions, and then the parameters of each factor.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.chain.iter().chain(self.factors.iter().flat_map(Factor::parameters))
    }

    /// The first parameter with this name, such as `means` or `rates`.
    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters().find(|parameter| parameter.shape.name == name)
    }

    /// The bytes of its parameters.
    pub fn bytes(&self) -> usize {
        self.parameters().map(|parameter| size_of_val(&parameter.values[..])).sum()
    }

    /// The bytes of its statistics, which is also about the size of the tables that a sweep makes of it.
    pub fn table_bytes(&self) -> usize {
        let emissions = self.factors.iter().map(|factor| factor.emission().statistics()).sum::<usize>();
        size_of::<f64>() * (2 * self.transitions().len() + emissions)
    }

    /// Roughly the memory that it takes once it has scored and decoded, with its alphabets.
    pub fn bytes_in_use(&self) -> usize {
        let symbols: usize = self.factors.iter().map(|factor| factor.schema().symbols.len()).sum();
        self.bytes() + 2 * self.table_bytes() + 96 * symbols
    }

    /// How many numbers training is free to choose.
    pub fn free_parameters(&self) -> usize {
        self.parameters().map(Parameter::free).sum()
    }

    /// Its families as `--family` would give them: `poisson`, or `step=gamma angle=von-mises` if they differ.
    pub fn spec(&self) -> String {
        let specs: Vec<_> = self.factors.iter().map(|factor| factor.family().spec()).collect();
        if specs.iter().all(|spec| *spec == specs[0]) {
            return specs[0].clone();
        }
        let named = |(factor, spec): (&Factor, String)| format!("{}={spec}", factor.schema().columns.join(","));
        self.factors.iter().zip(specs).map(named).collect::<Vec<_>>().join(" ")
    }

    /// The expected number of steps in a visit to a state: 1 / P(leaving it).
    pub fn dwell_time(&self, state: usize) -> f64 {
        let others = self.chain[1].of_state(state).iter().enumerate().filter(|&(to, _)| to != state);
        others.fold(0.0, |leaving, (_, probability)| leaving + probability).recip()
    }

    /// The long-run share of time in each state, if every state can reach every other.
    pub fn stationary(&self) -> Option<Vec<f64>> {
        markov::stationary(self.transitions(), self.states())
    }
}
