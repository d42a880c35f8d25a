//! Emission families: one file each, and [`families`], the list of them.
//!
//! A family whose columns are independent given the state implements [`Univariate`], which describes one column in
//! one state. Others implement [`Family`](hmm_core::emission::Family) and
//! [`Emission`](hmm_core::emission::Emission) directly.

mod bernoulli;
mod categorical;
mod columnwise;
mod gamma;
mod gaussian;
mod gaussian_mixture;
mod log_normal;
mod multinomial;
mod negative_binomial;
mod poisson;
mod special;
mod student_t;
mod univariate;
mod von_mises;
mod zero_mass;

pub use bernoulli::Bernoulli;
pub use categorical::Categorical;
pub use gamma::Gamma;
pub use gaussian::Gaussian;
pub use gaussian_mixture::GaussianMixture;
use hmm_core::emission::Families;
pub use log_normal::LogNormal;
pub use multinomial::{Multinomial, draw_multinomial};
pub use negative_binomial::NegativeBinomial;
pub use poisson::Poisson;
pub use special::ascend;
pub use student_t::StudentT;
pub use univariate::{Cell, Coefficients, Columnwise, Terms, Univariate};
pub use von_mises::VonMises;
pub use zero_mass::WithZeros;

/// Every built-in family. The list drives `--family`, help, model loading, selection and the conformance test.
/// Where no family is named, the first one that suits the values is used.
pub fn families() -> Families {
    Families::default()
        .with(Categorical)
        .with(Bernoulli::FAMILY)
        .with(Poisson::FAMILY)
        .with(NegativeBinomial)
        .with(Multinomial)
        .with(Gaussian::Diagonal)
        .with(GaussianMixture::default())
        .with(StudentT::FAMILY)
        .with(Gamma::FAMILY)
        .with(LogNormal::FAMILY)
        .with(VonMises::FAMILY)
}
