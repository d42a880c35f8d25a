//! A corpus that Python code holds elsewhere, as the trainer sees it.

use std::sync::Arc;

use hmm_core::binary::Format;
use hmm_core::{Error, Result};
use hmm_em::{Remote, Summary};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::model::Model;
use crate::shard::Statistics;
use crate::threads::Caller;

/// A shard's summary and its samples. It only passes between the processes of one fit.
pub type Outline = (Summary, Vec<Vec<f64>>);
pub const OUTLINE: Format = Format { name: "outline of a shard", magic: *b"\x89HMO\r\n\x1a\n", version: 1 };

/// The attributes of `hmmfit._native.Cluster`.
#[derive(FromPyObject)]
pub struct Cluster {
    outlines: Vec<PyBackedBytes>,
    statistics: Py<PyAny>,
    cross_fit: Py<PyAny>,
}

impl Cluster {
    /// Agrees on the summary of the whole, and from then on asks `caller` to make the calls.
    pub fn through(self, caller: Caller) -> Result<Elsewhere> {
        let decode = |bytes: &PyBackedBytes| OUTLINE.decode(bytes).map_err(|error| Error::Fault(error.to_string()));
        let mut outlines = self.outlines.iter().map(decode);
        let (mut summary, mut samples): Outline =
            outlines.next().unwrap_or_else(|| Err(Error::Corpus("the corpus has no observations".into())))?;
        for outline in outlines {
            let (other, more) = outline?;
            summary.merge(&other)?;
            samples.iter_mut().zip(more).for_each(|(sample, more)| sample.extend(more));
        }
        Ok(Elsewhere { summary: summary.with_samples(samples)?, cluster: Arc::new(self), caller })
    }
}

/// A cluster during a fit.
pub struct Elsewhere {
    summary: Summary,
    cluster: Arc<Cluster>,
    caller: Caller,
}

impl Remote for Elsewhere {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn statistics(&self, model: &hmm_core::Model) -> Result<hmm_em::Statistics> {
        let (cluster, model) = (self.cluster.clone(), Model(model.clone().into()));
        self.caller
            .ask(move |py| Ok(cluster.statistics.bind(py).call1((model,))?.cast::<Statistics>()?.get().0.clone()))
    }

    fn cross_fit(&self, model: &hmm_core::Model) -> Result<Vec<f64>> {
        let (cluster, model) = (self.cluster.clone(), Model(model.clone().into()));
        self.caller.ask(move |py| cluster.cross_fit.bind(py).call1((model,))?.extract())
    }
}
