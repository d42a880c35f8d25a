//! Times one update of hmmlearn-rs. `xtask/src/server.rs` asks, and `xtask/src/case.rs` describes the files.

use std::collections::HashMap;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use hmmlearn::core::params::Implementation;
use hmmlearn::covariance::{CovarStore, CovarianceType};
use hmmlearn::models::{CategoricalHmm, GaussianHmm, PoissonHmm};
use hmmlearn::ndarray::{Array, Array2, ArrayD, Dimension};
use serde_json::{Value, from_value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Case {
    family: String,
    data: Array2<f64>,
    lengths: Vec<usize>,
    parameters: HashMap<String, ArrayD<f64>>,
}

impl Case {
    fn load(path: &Path) -> Result<Self> {
        let mut header: Value = serde_json::from_slice(&fs::read(path)?)?;
        let lengths: Vec<usize> = from_value(header["lengths"].take())?;
        let bytes = fs::read(path.with_extension("bin"))?;
        let (cells, rows) = (bytes.as_chunks().0, lengths.iter().sum());
        let cell = |(row, column): (usize, usize)| f64::from_ne_bytes(cells[column * rows + row]);
        let data = Array2::from_shape_fn((rows, cells.len() / rows), cell);
        let mut parameters = HashMap::new();
        for (name, axes, values) in from_value::<Vec<(String, Vec<usize>, Vec<f64>)>>(header["parameters"].take())? {
            parameters.insert(name, ArrayD::from_shape_vec(axes, values)?);
        }
        Ok(Self { family: from_value(header["family"].take())?, data, lengths, parameters })
    }

    fn get<D: Dimension>(&self, name: &str) -> Result<Array<f64, D>> {
        Ok(self.parameters[name].clone().into_dimensionality()?)
    }

    /// The seconds that `fit` takes for so many updates with priors off, and the log-likelihood after them if asked.
    fn fit(&self, updates: usize, score: bool) -> Result<(f64, Option<f64>)> {
        let (data, lengths, states) = (self.data.view(), Some(&self.lengths[..]), self.parameters["start"].len());
        // The builders have the same methods, but no trait in common.
        macro_rules! fit {
            ($builder:expr) => {{
                let chain = $builder.start_prob(self.get("start")?).trans_mat(self.get("transitions")?);
                let model = chain.implementation(Implementation::Scaling).init_params("").n_iter(updates);
                let began = Instant::now();
                let fitted = model.fit(data, lengths)?;
                (began.elapsed().as_secs_f64(), score.then(|| fitted.score(data, lengths)).transpose()?)
            }};
        }
        Ok(match self.family.as_str() {
            "categorical" => {
                let probabilities: Array2<f64> = self.get("probabilities")?;
                fit!(CategoricalHmm::new(states).n_features(probabilities.ncols()).emissionprob(probabilities))
            }
            "poisson" => fit!(PoissonHmm::new(states).lambdas(self.get("rates")?)),
            family => {
                let (kind, covariances) = match family {
                    "gaussian" => (CovarianceType::Diag, CovarStore::Diag(self.get("variances")?)),
                    _ => (CovarianceType::Full, CovarStore::Full(self.get("covariances")?)),
                };
                let model = GaussianHmm::new(states).covariance_type(kind).covars_prior(0.0);
                fit!(model.means(self.get("means")?).covars(covariances))
            }
        })
    }
}

fn main() -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let case = Case::load(Path::new(request["case"].as_str().ok_or("no case")?))?;
        let (mut set_up, mut whole, mut log_likelihoods) = (f64::MAX, f64::MAX, Vec::new());
        for repeat in 0..request["repeats"].as_u64().ok_or("no repeats")? {
            let (empty, before) = case.fit(0, repeat == 0)?;
            let (full, after) = case.fit(1, repeat == 0 && request["verify"] == true)?;
            (set_up, whole) = (set_up.min(empty), whole.min(full));
            log_likelihoods.extend(before.into_iter().chain(after));
        }
        println!("{}", json!({"seconds": whole - set_up, "log_likelihoods": log_likelihoods}));
    }
    Ok(())
}
