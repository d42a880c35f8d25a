//! Sizes past which input is refused before anything is allocated for it.

use crate::{Error, Result};

/// Most hidden states in a model.
pub const MAX_STATES: usize = 4096;
/// Most distinct symbols in one column.
pub const MAX_SYMBOLS: usize = 10_000_000;
/// Most observed columns.
pub const MAX_COLUMNS: usize = 10_000;
/// Most emission parameters in a model (2 GB of them).
pub const MAX_PARAMETERS: usize = 250_000_000;

/// Refuses `found` of `what` (a plural noun) when that is more than `limit`.
pub fn check(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found > limit {
        return Err(Error::Limit { what, found, limit });
    }
    Ok(())
}
