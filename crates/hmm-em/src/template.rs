//! The form of the model to be fitted: its families, alphabets, state names and fixed entries.

use std::sync::Arc;

use hmm_core::emission::{Factor, Families, Family, Moments, Schema, Support};
use hmm_core::{Column, Corpus, Domain, Error, Model, Parameter, Random, Result, Symbols, Values};
use itertools::Itertools;
use rand::SeedableRng;

use crate::{Choice, Settings, Topology};

/// A family and the columns that it describes.
#[derive(Clone, Debug)]
pub struct Group {
    /// The columns' names. Empty means all that no other group names.
    pub columns: Vec<String>,
    /// Their family.
    pub family: Arc<dyn Family>,
}

/// The columns of indicators, of counts, of amounts with exact zeros, of other numbers and of symbols, each with the
/// families that suit them.
pub(crate) fn by_kind(columns: &[&Column], families: &Families) -> Result<Vec<Choice>> {
    let kind = |column: &Column| match column.facts() {
        None => Support::Symbols,
        Some(facts) if Support::Binary.holds(facts) => Support::Binary,
        Some(facts) if Support::Counts.holds(facts) => Support::Counts,
        Some(facts) if facts.min == 0.0 => Support::NonNegative,
        Some(_) => Support::Reals,
    };
    let mut choices = Vec::new();
    for wanted in [Support::Binary, Support::Counts, Support::NonNegative, Support::Reals, Support::Symbols] {
        let alike: Vec<_> = columns.iter().copied().filter(|column| kind(column) == wanted).collect();
        if !alike.is_empty() {
            let (columns, families): (Vec<_>, _) =
                (alike.iter().map(|column| column.name().to_owned()).collect(), families.suited_to(&alike)?);
            if families.is_empty() {
                return Err(Error::Corpus(format!("no family suits the values of {}", columns.join(", "))));
            }
            choices.push(Choice { columns, families });
        }
    }
    Ok(choices)
}

/// A model of the right form for the corpus, with placeholder values.
pub(crate) fn blank(states: Option<usize>, groups: &[Group], corpus: &Corpus, settings: &Settings) -> Result<Model> {
    let labels = corpus.labels().map_or(&[][..], |labels| labels.alphabet());
    let states = match states {
        None if labels.is_empty() => {
            return Err(Error::Settings("the number of states is needed when there are no labels".into()));
        }
        Some(states) if states < labels.len() => {
            return Err(Error::Corpus(format!(
                "there are {} different labels, but only {states} states",
                labels.len()
            )));
        }
        states => states.unwrap_or(labels.len()),
    };
    Model::chain_shapes(states)?;
    let mut factors = Vec::new();
    for Group { columns, family } in groups {
        let claimed =
            |column: &&Column| groups.iter().any(|group| group.columns.iter().any(|name| name == column.name()));
        let columns: Vec<_> = if columns.is_empty() {
            corpus.columns().iter().filter(|column| !claimed(column)).collect()
        } else {
            corpus.columns_named(columns)?
        };
        columns.iter().try_for_each(|column| family.support().check(family.name(), corpus, column))?;
        for columns in columns.chunks(if family.is_for_one_column() { 1 } else { columns.len().max(1) }) {
            let mut schema = Schema::numbers(columns.iter().map(|column| column.name()));
            if family.support() == Support::Symbols
                && let Values::Symbols(symbols) = columns[0].to_symbols()?.values()
            {
                schema.symbols = alphabet(symbols, settings);
            }
            crate::footprint::check_blank(states, &schema.shapes(family.as_ref(), states)?)?;
            let moments = vec![Moments { mean: 0.5, deviation: 0.5 }; columns.len()];
            let one_state = family.guess(&schema, &moments, &mut Random::seed_from_u64(0));
            factors.push(Factor::new(
                family.clone(),
                schema,
                states,
                one_state.iter().map(|values| values.repeat(states)).collect(),
            )?);
        }
    }
    let uniform = 1.0 / states as f64;
    let model = Model::new(vec![uniform; states], vec![uniform; states * states], factors)?;
    if labels.is_empty() {
        return Ok(model);
    }
    let unused = (0..).map(|number| format!("unlabelled-{number}")).filter(|name| !labels.contains(name));
    let mut order: Vec<_> = (0..labels.len()).collect();
    if let Some(labels) = corpus.labels().filter(|_| settings.topology != Topology::Ergodic) {
        let successors = successors(corpus, labels);
        order.sort_by_key(|&label| std::cmp::Reverse(successors[label]));
    }
    model.with_names(order.iter().map(|&label| labels[label].clone()).chain(unused).take(states).collect())
}

/// For each label, the most other labels that can come after it, which gives their order from left to right.
fn successors(corpus: &Corpus, labels: &Symbols) -> Vec<usize> {
    let mut moves = std::collections::BTreeSet::new();
    let mut codes = labels.codes().iter();
    for length in corpus.lengths() {
        let known = codes.by_ref().take(length).filter_map(|code| (code as usize).checked_sub(1));
        moves.extend(known.dedup().tuple_windows::<(_, _)>());
    }
    let mut successors = vec![0; labels.alphabet().len()];
    for _ in 0..successors.len() {
        moves.iter().for_each(|&(from, to)| successors[from] = successors[from].max(successors[to] + 1));
    }
    successors
}

/// The column's alphabet, with rare symbols replaced by one `<unk>`.
fn alphabet(symbols: &Symbols, settings: &Settings) -> Arc<[String]> {
    if settings.min_count <= 1 {
        return symbols.alphabet().clone();
    }
    let counted = symbols.alphabet().iter().zip(symbols.counts().into_iter().skip(1));
    let mut common: Vec<_> =
        counted.filter(|&(_, count)| count >= settings.min_count).map(|(symbol, _)| symbol.clone()).collect();
    // An `<unk>` that could never be emitted would make every new symbol impossible.
    let has_mass = common.len() < symbols.alphabet().len() || settings.pseudocount > 0.0;
    if has_mass && !common.iter().any(|symbol| symbol == Schema::UNKNOWN) {
        common.push(Schema::UNKNOWN.into());
    }
    common.into()
}

/// The model with everything that training must not change marked as fixed: frozen parameters, transitions that
/// the topology forbids, and zeros in its start and transition probabilities.
pub(crate) fn with_constraints(model: &Model, settings: &Settings) -> Result<Model> {
    let states = model.states();
    let mut parameters: Vec<_> = model.parameters().cloned().collect();
    if settings.topology != Topology::Ergodic {
        parameters[0].values = (0..states).map(|state| f64::from(state == 0)).collect();
        for (from, row) in parameters[1].values.chunks_exact_mut(states).enumerate() {
            (0..states).filter(|&to| !settings.topology.allows(from, to)).for_each(|to| row[to] = 0.0);
            let sum: f64 = row.iter().sum();
            if sum == 0.0 {
                return Err(Error::Model(format!("transitions row {from} has no entry that the topology allows")));
            }
            row.iter_mut().for_each(|probability| *probability /= sum);
        }
    }
    parameters[0].fix(|_, probability| probability == 0.0 || settings.stationary);
    parameters[1].fix(|_, probability| probability == 0.0);
    for name in &settings.freeze {
        let named = |&(index, ref parameter): &(usize, &mut Parameter)| {
            name == parameter.shape.name || name == "emission" && index >= 2
        };
        if parameters.iter_mut().enumerate().filter(named).map(|(_, parameter)| parameter.fix(|_, _| true)).count() == 0
        {
            let names: Vec<_> = parameters.iter().map(|parameter| parameter.shape.name).collect();
            return Err(Error::Settings(format!(
                "cannot freeze {name:?}: the model has emission, {}",
                names.join(", ")
            )));
        }
    }
    model.with_parameters(parameters)
}

/// `fitted` with the frozen entries that the user `declared`, but not the constraints of one run.
pub(crate) fn released(declared: &Model, fitted: &Model) -> Result<Model> {
    let release =
        |(fitted, declared): (&Parameter, &Parameter)| Parameter { fixed: declared.fixed.clone(), ..fitted.clone() };
    declared.with_parameters(fitted.parameters().zip(declared.parameters()).map(release).collect())
}

/// `values` as a parameter like `template`: fixed entries keep the template's values, and each distribution's free
/// entries share the rest of its mass in proportion.
pub(crate) fn constrained(template: &Parameter, mut values: Vec<f64>) -> Parameter {
    let length = template.shape.row_length();
    for (number, row) in values.chunks_exact_mut(length).enumerate() {
        let (old, mut held) = (&template.values[number * length..][..length], 0.0);
        let fixed = || {
            (0..if template.fixed.is_some() { length } else { 0 }).filter(|k| template.is_fixed(number * length + k))
        };
        for k in fixed() {
            row[k] = 0.0;
            held += old[k];
        }
        if template.shape.domain == Domain::Distribution {
            let share = (1.0 - held).max(0.0) / hmm_core::bulk::sum(row);
            row.iter_mut()
                .zip(old)
                .for_each(|(value, &old)| *value = if share.is_finite() { *value * share } else { old });
        }
        fixed().for_each(|k| row[k] = old[k]);
    }
    Parameter { shape: template.shape.clone(), values, fixed: template.fixed.clone() }
}

/// The template with the values of `proposal` wherever it leaves them free.
pub(crate) fn filled(template: &Model, proposal: &Model) -> Result<Model> {
    let parameters = template.parameters().zip(proposal.parameters());
    template.with_parameters(
        parameters.map(|(template, proposal)| constrained(template, proposal.values.clone())).collect(),
    )
}
