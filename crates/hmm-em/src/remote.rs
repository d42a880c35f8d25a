//! A corpus that is elsewhere, such as on a cluster.

use hmm_core::{Error, Model, Result};

use crate::{Expectations, Statistics, Summary};

/// A corpus in [`Shard`](crate::Shard)s that [`Trainer::fit_remote`](crate::Trainer::fit_remote) cannot see.
///
/// Calls may come from several threads at once. [`Error::Fault`] ends the fit. Any other error says that the model
/// is no good, and only ends the fit if there is no other to try.
pub trait Remote: Sync {
    /// The merged summaries of all shards. [`Summary::with_samples`] makes the fit that of the corpus in one piece.
    fn summary(&self) -> &Summary;

    /// The merged statistics of all shards.
    fn statistics(&self, model: &Model) -> Result<Statistics>;

    /// How well each state's emissions suit each other's observations: the sum, entry by entry, of every shard's
    /// [`cross_fit`](crate::Shard::cross_fit).
    fn cross_fit(&self, model: &Model) -> Result<Vec<f64>>;
}

/// A stale or partial answer would silently give a wrong fit.
pub(crate) fn expectations(remote: &dyn Remote, model: &Model) -> Result<Expectations> {
    let statistics = remote.statistics(model)?;
    statistics.check(model).map_err(|error| Error::Fault(error.to_string()))?;
    let (found, all) = (statistics.summary.observations(), remote.summary().observations());
    if found != all {
        return Err(Error::Fault(format!("the statistics cover {found} observations, but the corpus has {all}")));
    }
    Ok(statistics.expectations)
}

pub(crate) fn cross_fit(remote: &dyn Remote, model: &Model) -> Result<Vec<f64>> {
    let fits = remote.cross_fit(model)?;
    if fits.len() != model.transitions().len() {
        return Err(Error::Fault("the cross-fit does not have an entry for each pair of states".into()));
    }
    Ok(fits)
}
