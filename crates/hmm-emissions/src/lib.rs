//! Emission families: one file each, and [`families`], the list of them.
//!
//! A family whose columns are independent given the state implements [`Univariate`], which describes one column in
//! one state. Others implement [`Family`](hmm_core::emission::Family) and
//! [`Emission`](hmm_core::emission::Emission) directly.

mod categorical;
mod columnwise;
mod gaussian;
mod poisson;
mod univariate;

pub use categorical::Categorical;
pub use gaussian::Gaussian;
use hmm_core::emission::Families;
pub use poisson::Poisson;
pub use univariate::{Cell, Coefficients, Columnwise, Terms, Univariate};

/// Every built-in family. The list drives `--family`, help, model loading, selection and the conformance test.
/// Where no family is named, the first one that suits the values is used.
pub fn families() -> Families {
    Families::default().with(Categorical).with(Poisson::FAMILY).with(Gaussian::Diagonal)
}
