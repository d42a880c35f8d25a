//! Categorical: a probability for each symbol in each state.

use std::sync::{Arc, OnceLock};

use hmm_core::bulk::{cached, map_parts};
use hmm_core::emission::{Block, Emission, Factor, Family, Moments, Schema, Support, Update, possible};
use hmm_core::vector::{Table, Tile, TileMut, scatter};
use hmm_core::{Domain, Parameter, Random, Result, RowSampler, Shape};

/// Any strings as symbols. Its parameter is `probabilities`, by state and symbol.
#[derive(Clone, Copy, Debug)]
pub struct Categorical;

impl Categorical {
    /// An emission over `symbols` with a row of probabilities for each state.
    pub fn factor(symbols: &[impl AsRef<str>], probabilities: &[impl AsRef<[f64]>]) -> Result<Factor> {
        let schema = Schema::symbols(symbols.iter().map(AsRef::as_ref));
        let values = probabilities.iter().flat_map(AsRef::as_ref).copied().collect();
        Factor::new(Arc::new(Self), schema, probabilities.len(), vec![values])
    }
}

impl Family for Categorical {
    fn name(&self) -> &'static str {
        "categorical"
    }

    fn alias(&self) -> Option<&'static str> {
        Some("discrete")
    }

    fn about(&self) -> &'static str {
        "Words, letters, bases or categories"
    }

    fn support(&self) -> Support {
        Support::Symbols
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        vec![Shape::new("probabilities", Domain::Distribution, [states, schema.symbols.len()])]
    }

    fn guess(&self, schema: &Schema, _: &[Moments], _: &mut Random) -> Vec<Vec<f64>> {
        vec![vec![1.0 / schema.symbols.len() as f64; schema.symbols.len()]]
    }

    fn emission(&self, schema: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        Ok(Box::new(Tables {
            states: parameters[0].shape.axes[0],
            symbols: schema.symbols.len(),
            parameters: parameters.clone(),
            masses: OnceLock::new(),
            logs: OnceLock::new(),
            sampler: OnceLock::new(),
        }))
    }
}

/// The probabilities in each form that is asked for, built on first use.
#[derive(Debug)]
struct Tables {
    states: usize,
    symbols: usize,
    parameters: Arc<[Parameter]>,
    masses: OnceLock<Table>,
    logs: OnceLock<Table>,
    sampler: OnceLock<RowSampler>,
}

impl Tables {
    /// Code 0 is a missing value, which every state explains with probability 1.
    fn table(&self, convert: impl Fn(f64) -> f64 + Sync) -> Table {
        let probabilities = &self.parameters[0].values;
        Table::new(self.symbols + 1, self.states, |code, state| {
            convert(if code == 0 { 1.0 } else { probabilities[state * self.symbols + code - 1] })
        })
    }
}

impl Emission for Tables {
    fn log_densities(&self, block: &Block, out: &mut TileMut) {
        cached(&self.logs, || self.table(f64::ln)).gather(block.level, block.codes, out);
    }

    fn masses(&self, block: &Block, out: &mut TileMut) -> bool {
        // The engine's floor covers anything this small, and products of such numbers would be subnormal.
        let flushed = |probability| if probability < 1e-150 { 0.0 } else { probability };
        cached(&self.masses, || self.table(flushed)).gather(block.level, block.codes, out);
        true
    }

    /// The expected count of each code in each state.
    fn statistics(&self) -> usize {
        (self.symbols + 1) * Table::stride(self.states)
    }

    fn accumulate(&self, block: &Block, posteriors: Tile, statistics: &mut [f64]) {
        scatter(block.level, block.codes, posteriors, statistics);
    }

    fn maximise(&self, statistics: &[f64], update: &mut Update) {
        let stride = Table::stride(self.states);
        let occurs = |_, rows: &[f64]| {
            rows.chunks_exact(stride).map(|counts| counts.iter().any(|&count| count > 0.0)).collect::<Vec<_>>()
        };
        let occurs = map_parts(&statistics[stride..], stride, occurs).concat();
        update.set_distributions(0, |state, symbol| {
            if occurs[symbol] { possible(statistics[(symbol + 1) * stride + state]) } else { 0.0 }
        });
    }

    fn sample(&self, state: usize, random: &mut Random, out: &mut [f64]) {
        let sampler = self.sampler.get_or_init(|| RowSampler::new(&self.parameters[0].values, self.symbols));
        out[0] = sampler.draw(state, random) as f64;
    }
}
