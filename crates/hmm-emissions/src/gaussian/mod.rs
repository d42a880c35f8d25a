//! Gaussian, with diagonal, spherical, full or tied covariances.
//!
//! Moments are accumulated about each state's current mean, so no large offset is ever squared.

mod diagonal;
mod estimate;
mod full;
mod kernels;
mod missing;

use std::sync::Arc;

pub(crate) use diagonal::{Normal, VARIANCE_FLOOR};
use hmm_core::emission::{Emission, Factor, Family, Moments, Schema, Support};
use hmm_core::{Domain, Error, Facts, Parameter, Random, Result, Shape};

use crate::columnwise::Columns;

/// The Gaussian family. Its parameters are `means`, and `variances` or `covariances`, each by state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaussian {
    /// A variance for each state and column.
    Diagonal,
    /// One variance for each state, repeated for every column.
    Spherical,
    /// A covariance matrix for each state.
    Full,
    /// One covariance matrix, repeated for every state.
    Tied,
}

impl Gaussian {
    /// An emission over `columns`. `means` and `spreads` (variances or matrices) run state after state.
    pub fn factor(self, columns: &[&str], means: Vec<f64>, spreads: Vec<f64>) -> Result<Factor> {
        let states = means.len() / columns.len().max(1);
        Factor::new(Arc::new(self), Schema::numbers(columns.iter().copied()), states, vec![means, spreads])
    }

    /// The emission for `means` and spreads with any leading axes, in which each `group` of consecutive Gaussians
    /// shares its covariance if that is tied.
    pub(crate) fn over_groups(self, parameters: &Arc<[Parameter]>, group: usize) -> Result<Box<dyn Emission>> {
        Ok(match self {
            Self::Diagonal => Box::new(Columns::<Normal>::new(parameters)),
            Self::Spherical => Box::new(diagonal::Spherical(Columns::new(parameters))),
            Self::Full => Box::new(full::Full::new(parameters, 1)?),
            Self::Tied => Box::new(full::Full::new(parameters, group)?),
        })
    }

    pub(crate) fn parse(option: &str) -> Result<Self> {
        match option {
            "diag" | "diagonal" => Ok(Self::Diagonal),
            "spherical" => Ok(Self::Spherical),
            "full" => Ok(Self::Full),
            "tied" => Ok(Self::Tied),
            _ => Err(Error::Settings(format!("the covariance {option:?} is not diag, full, tied or spherical"))),
        }
    }

    pub(crate) fn covariance(self) -> &'static str {
        match self {
            Self::Diagonal => "diag",
            Self::Spherical => "spherical",
            Self::Full => "full",
            Self::Tied => "tied",
        }
    }
}

impl Family for Gaussian {
    fn name(&self) -> &'static str {
        "gaussian"
    }

    fn alias(&self) -> Option<&'static str> {
        Some("normal")
    }

    fn about(&self) -> &'static str {
        "Measurements. Covariance: gaussian (diagonal), gaussian:full, gaussian:tied or gaussian:spherical"
    }

    fn support(&self) -> Support {
        Support::Reals
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        vec![("covariance", self.covariance().into())]
    }

    fn spec(&self) -> String {
        if *self == Self::Diagonal { self.name().into() } else { format!("{}:{}", self.name(), self.covariance()) }
    }

    fn with_option(&self, option: &str) -> Result<Arc<dyn Family>> {
        Ok(Arc::new(Self::parse(option)?))
    }

    fn suggestions(&self, columns: &[Facts]) -> Vec<&'static str> {
        if columns.len() > 1 { vec!["diag", "full"] } else { vec!["diag"] }
    }

    fn shapes(&self, states: usize, schema: &Schema) -> Vec<Shape> {
        let columns = schema.columns.len();
        let variances = Shape::new("variances", Domain::Positive, [states, columns]);
        let covariances = Shape::new("covariances", Domain::Covariance, [states, columns, columns]);
        let spread = match self {
            Self::Diagonal => variances,
            Self::Spherical => Shape { tie: Some(1), ..variances },
            Self::Full => covariances,
            Self::Tied => Shape { tie: Some(0), ..covariances },
        };
        vec![Shape::new("means", Domain::Real, [states, columns]), spread]
    }

    fn guess(&self, _: &Schema, columns: &[Moments], _: &mut Random) -> Vec<Vec<f64>> {
        let size = columns.len();
        let variances: Vec<_> = columns.iter().map(|column| column.deviation.powi(2)).collect();
        let spread = match self {
            Self::Diagonal => variances,
            Self::Spherical => vec![variances.iter().sum::<f64>() / size as f64; size],
            Self::Full | Self::Tied => (0..size * size)
                .map(|entry| if entry % (size + 1) == 0 { variances[entry / size] } else { 0.0 })
                .collect(),
        };
        vec![columns.iter().map(|column| column.mean).collect(), spread]
    }

    fn emission(&self, _: &Schema, parameters: &Arc<[Parameter]>) -> Result<Box<dyn Emission>> {
        self.over_groups(parameters, parameters[0].shape.axes[0])
    }
}
