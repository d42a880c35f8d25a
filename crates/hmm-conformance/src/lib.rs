//! The test that every emission family must pass, built in or not. `docs/families.md` shows it in use.

use hmm_core::emission::{Factor, Families, Support};
use hmm_core::vector::levels;
use hmm_core::{Codes, Column, Corpus, Domain, Model, Packed, Packing, Symbols, Values};
use hmm_em::{Settings, Shard, Trainer};
use hmm_io::model::ModelFile;

/// How a family fell short.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// A check found a wrong value.
    #[error("{0}")]
    Wrong(String),
    /// The engine refused the family's parameters or samples.
    #[error(transparent)]
    Refused(#[from] hmm_core::Error),
    /// A model could not be encoded.
    #[error(transparent)]
    Unwritten(#[from] std::io::Error),
}

type Checked = Result<(), Failure>;

/// ln P(observation | state), computed independently of the family. It gets the factor, the state, and a number for
/// each column: NaN if it is missing, and a symbol's index in the alphabet.
pub type Oracle<'a> = &'a dyn Fn(&Factor, usize, &[f64]) -> f64;

/// Checks the family of `example`, an emission with two or three well-separated states, which `families` must list:
///
/// - its density equals the oracle's at every vector width, with and without missing values;
/// - its means and distribution functions agree with its samples;
/// - its statistics split and merge, and its updates never lower the likelihood;
/// - the default fit recovers its parameters from its own samples;
/// - it comes through both file formats bit for bit.
pub fn check(families: &Families, example: &Factor, oracle: Oracle) -> Checked {
    let states = example.states();
    let transitions = (0..states * states).map(|k| 0.2 / states as f64 + if k % (states + 1) == 0 { 0.8 } else { 0.0 });
    let truth = Model::new(vec![1.0 / states as f64; states], transitions.collect(), vec![example.clone()])?;
    let complete = truth.sample(&(0..60).map(|k| 1 + k % 23).collect::<Vec<_>>(), 1)?.corpus;
    for corpus in [with_gaps(&complete)?, complete] {
        density(&truth, &corpus, oracle)?;
        merging(&truth, &corpus)?;
        ascent(&truth, &corpus)?;
    }
    distribution(&truth)?;
    round_trip(&recovery(&truth)?, families)
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Failure::Wrong(otherwise())) }
}

fn close(found: f64, expected: f64, tolerance: f64) -> bool {
    found == expected || expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs().max(1.0)
}

/// The corpus with about a fifth of its cells missing, and some whole rows.
fn with_gaps(corpus: &Corpus) -> hmm_core::Result<Corpus> {
    let holed = |(index, column): (usize, &Column)| {
        let kept = |row: usize| !(row + index).is_multiple_of(7 + index) && !row.is_multiple_of(19);
        let rows = 0..corpus.observations();
        match column.values() {
            Values::Numbers(_) => Column::numbers(
                column.name(),
                rows.map(|row| if kept(row) { column.number(row) } else { f64::NAN }).collect(),
            ),
            Values::Symbols(symbols) => {
                let codes = rows.map(|row| symbols.codes().get(row) * u32::from(kept(row)));
                Column::symbols(column.name(), Symbols::new(symbols.alphabet().clone(), Codes::U32(codes.collect())))
            }
        }
    };
    Corpus::new(corpus.columns().iter().enumerate().map(holed).collect(), corpus.lengths())
}

/// The model with every sequence starting in `state`.
fn starting_in(model: &Model, state: usize) -> hmm_core::Result<Model> {
    model.with_start((0..model.states()).map(|other| f64::from(other == state)).collect())
}

fn density(model: &Model, corpus: &Corpus, oracle: Oracle) -> Checked {
    let singles = Corpus::new(corpus.columns().to_vec(), std::iter::repeat_n(1, corpus.observations()))?;
    for (state, level) in (0..model.states()).flat_map(|state| levels().into_iter().map(move |level| (state, level))) {
        let packed = Packed::new(model, &singles, Packing { level: Some(level), ..Packing::default() })?;
        for (row, found) in packed.score(&starting_in(model, state)?)?.per_sequence.into_iter().enumerate() {
            let observation: Vec<_> = corpus.columns().iter().map(|column| column.number(row)).collect();
            let expected = oracle(&model.factors()[0], state, &observation);
            require(close(found, expected, 1e-10), || {
                format!("ln P({observation:?} | state {state}) is {found} at {level:?}, not {expected}")
            })?;
        }
    }
    Ok(())
}

fn values(model: &Model) -> impl Iterator<Item = f64> {
    model.parameters().flat_map(|parameter| parameter.values.iter().copied())
}

fn merging(model: &Model, corpus: &Corpus) -> Checked {
    let settings = Settings::default();
    let whole = Shard::new(model, corpus, &settings)?.statistics(model)?.update(model, &settings)?;
    let sequences: Vec<_> = (0..corpus.sequences()).map(|sequence| corpus.rows(sequence)).collect();
    for level in levels() {
        let packing = Packing { level: Some(level), ..Packing::default() };
        let of_part = |part| Shard::packed_as(model, &corpus.excerpt(part)?, packing)?.statistics(model);
        let mut merged = of_part(&sequences[..7])?;
        merged.merge(&of_part(&sequences[7..])?)?;
        let updated = merged.update(model, &settings)?;
        let same = values(&updated).zip(values(&whole)).all(|(found, expected)| close(found, expected, 1e-7));
        require(same, || {
            format!("statistics merged from two parts at {level:?} give another update than those of the whole")
        })?;
    }
    Ok(())
}

fn ascent(truth: &Model, corpus: &Corpus) -> Checked {
    for (seed, plain) in [(0, true), (1, true), (2, false)] {
        let settings = Settings { seed, plain, restarts: Some(1), ..Settings::textbook(40) };
        for trainer in [Trainer::from_template(truth.clone()), Trainer::from_model(truth.clone())] {
            let trace = trainer.with(settings.clone()).fit(corpus)?.trace;
            let rises = trace.windows(2).all(|pair| pair[1] >= pair[0] || close(pair[1], pair[0], 1e-11));
            require(rises && trace[40] > trace[0], || {
                format!("updates must raise the log-likelihood, but it went {trace:?}")
            })?;
        }
    }
    Ok(())
}

fn distribution(model: &Model) -> Checked {
    const DRAWS: usize = 20_000;
    let factor = &model.factors()[0];
    let support = factor.family().support();
    for state in (0..model.states()).filter(|_| !matches!(support, Support::Symbols | Support::Shares)) {
        let corpus = starting_in(model, state)?.sample(&[1; DRAWS], 2)?.corpus;
        for (index, column) in corpus.columns().iter().enumerate() {
            let draws: Vec<_> = (0..DRAWS).map(|row| column.number(row)).collect();
            for &x in &draws[..20] {
                let (found, share) = (
                    factor.emission().cumulative(state, index, x),
                    draws.iter().filter(|&&draw| draw <= x).count() as f64 / DRAWS as f64,
                );
                require((found - share).abs() < 0.015, || {
                    format!("P(x ≤ {x} | state {state}) is {found}, but {share} of the samples are")
                })?;
            }
            let mean = factor.emission().mean(state, index);
            let errors = draws.iter().map(|x| if support == Support::Angles { (x - mean).sin() } else { x - mean });
            let (sum, squares) =
                errors.fold((0.0, 0.0), |(sum, squares), error| (sum + error, squares + error * error));
            require(sum * sum <= 25.0 * squares, || {
                format!("the mean of state {state} is {mean}, but its samples disagree")
            })?;
        }
    }
    Ok(())
}

/// The fit must be at least as likely as the truth, by no more than its free parameters explain, and near the truth
/// in every parameter. States and components may come in any order, so sorted values are compared.
fn recovery(truth: &Model) -> Result<Model, Failure> {
    let corpus = truth.sample(&[200; 200], 3)?.corpus;
    let fit = Trainer::from_template(truth.clone()).fit(&corpus)?;
    let gain = fit.log_likelihood - truth.score(&corpus)?.log_likelihood;
    require((0.0..15.0 + fit.parameters as f64).contains(&gain), || {
        format!("the fit's log-likelihood is {gain} above that of the true model")
    })?;
    for (found, expected) in fit.model.parameters().zip(truth.parameters()).skip(1) {
        let [found_values, expected_values] = [found, expected].map(|parameter| {
            let mut values = parameter.values.clone();
            values.sort_by(f64::total_cmp);
            values
        });
        let tolerance =
            if matches!(expected.shape.domain, Domain::Distribution | Domain::Probability) { 0.03 } else { 0.15 };
        let near = found_values.iter().zip(expected_values).all(|(&found, expected)| close(found, expected, tolerance));
        require(near, || {
            format!("{} came out as {:?}, not near {:?}", expected.shape.name, found.values, expected.values)
        })?;
    }
    Ok(fit.model)
}

fn round_trip(model: &Model, families: &Families) -> Checked {
    let (file, mut json, mut binary) = (ModelFile::from(model.clone()), Vec::new(), Vec::new());
    file.write_json(&mut json)?;
    file.write_binary(&mut binary)?;
    for bytes in [json, binary] {
        require(ModelFile::from_bytes(&bytes, families)?.model.digest() == model.digest(), || {
            "a saved model came back changed".into()
        })?;
    }
    Ok(())
}
