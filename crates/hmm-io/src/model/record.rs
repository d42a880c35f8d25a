//! A model as plain data, common to both formats, and its validation.
//!
//! The binary format is these types in field order. Changing them needs a new version and a migration.

use hmm_core::emission::{Factor, Families, Schema, Support};
use hmm_core::{Column, Domain, Model, Parameter, Result, Shape};
use serde::{Deserialize, Serialize};

use super::{ModelFile, Provenance, invalid};

/// Sums this close to 1 are kept bit for bit.
const EXACT: f64 = 1e-9;
/// Sums this close to 1 come from single precision, and are renormalised without a note.
const SINGLE: f64 = 1e-6;
/// Sums this close to 1 are taken for rounded figures, such as three times 0.33.
const ROUNDED: f64 = 0.021;

/// A model that has not been validated.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// The states' names.
    pub states: Option<Vec<String>>,
    /// `start` and `transitions`.
    pub chain: Vec<Array>,
    /// One for each group of columns.
    pub emissions: Vec<EmissionRecord>,
    /// Where it came from.
    pub provenance: Provenance,
}

/// A family with its columns and parameters.
#[derive(Serialize, Deserialize)]
pub struct EmissionRecord {
    /// The family's name.
    pub family: String,
    /// The family's options.
    pub options: Vec<(String, String)>,
    /// The columns' names.
    pub columns: Vec<String>,
    /// The alphabet, for a column of symbols.
    pub symbols: Vec<String>,
    /// The parameters, in any order.
    pub arrays: Vec<Array>,
}

/// One parameter.
#[derive(Serialize, Deserialize)]
pub struct Array {
    /// Its name.
    pub name: String,
    /// The length of each axis. One along which the values are shared may be left out.
    pub axes: Vec<usize>,
    /// Its entries, in row-major order.
    pub values: Vec<f64>,
    /// The entries held fixed, each as an index on the leading axes. An empty index is the whole array.
    pub frozen: Vec<Vec<usize>>,
}

impl Array {
    fn of(parameter: &Parameter) -> Self {
        let mut frozen = Vec::new();
        if let Some(fixed) = &parameter.fixed {
            list_frozen(fixed, &parameter.shape.axes, &mut Vec::new(), &mut frozen);
        }
        Self {
            name: parameter.shape.name.into(),
            axes: parameter.shape.axes.clone(),
            values: parameter.values.clone(),
            frozen,
        }
    }

    fn into_parameter(self, shape: Shape, notes: &mut Vec<String>) -> Result<Parameter> {
        let (name, axes) = (shape.name, &shape.axes);
        let without = |axis: usize, instead: &[usize]| [&axes[..axis], instead, &axes[axis + 1..]].concat();
        let values = match shape.tie {
            _ if self.axes == *axes => self.values,
            // Shared values may be written once.
            Some(axis) if self.axes == without(axis, &[]) || self.axes == without(axis, &[1]) => self
                .values
                .chunks(axes[axis + 1..].iter().product())
                .flat_map(|shared| shared.repeat(axes[axis]))
                .collect(),
            _ => {
                return Err(invalid(format!(
                    "{name} must have the shape {axes:?}, state first, but has the shape {:?}",
                    self.axes
                )));
            }
        };
        let mut parameter = Parameter::new(shape, values);
        if parameter.shape.domain == Domain::Distribution {
            renormalise(&mut parameter, notes);
        }
        parameter.validate()?;
        parameter.freeze(&self.frozen)?;
        Ok(parameter)
    }
}

/// Lists the largest blocks that are fixed throughout.
fn list_frozen(fixed: &[bool], axes: &[usize], index: &mut Vec<usize>, frozen: &mut Vec<Vec<usize>>) {
    if !fixed.contains(&false) {
        frozen.push(index.clone());
    } else if fixed.contains(&true) {
        for (position, part) in fixed.chunks_exact(fixed.len() / axes[0]).enumerate() {
            index.push(position);
            list_frozen(part, &axes[1..], index, frozen);
            index.pop();
        }
    }
}

fn renormalise(parameter: &mut Parameter, notes: &mut Vec<String>) {
    let mut adjusted = Vec::new();
    for (number, row) in parameter.values.chunks_mut(parameter.shape.row_length()).enumerate() {
        let sum: f64 = row.iter().sum();
        if (EXACT..ROUNDED).contains(&(sum - 1.0).abs()) && row.iter().all(|&probability| probability >= 0.0) {
            row.iter_mut().for_each(|probability| *probability /= sum);
            adjusted.extend(((sum - 1.0).abs() > SINGLE).then_some((number * row.len(), sum)));
        }
    }
    if let Some(&(index, sum)) = adjusted.first() {
        let others =
            if adjusted.len() > 1 { format!(", as were {} more rows", adjusted.len() - 1) } else { String::new() };
        notes.push(format!(
            "{} summed to {} and was renormalised{others}",
            parameter.shape.describe(index),
            sum as f32
        ));
    }
}

/// Matches arrays to shapes by name.
fn parameters(
    mut arrays: Vec<Array>,
    shapes: Vec<Shape>,
    owner: &str,
    notes: &mut Vec<String>,
) -> Result<Vec<Parameter>> {
    if let Some(extra) = arrays.iter().find(|array| shapes.iter().all(|shape| shape.name != array.name)) {
        let names: Vec<_> = shapes.iter().map(|shape| shape.name).collect();
        return Err(invalid(format!("{owner} has no {:?}; its parameters are {}", extra.name, names.join(" and "))));
    }
    let mut matched: Vec<Parameter> = Vec::new();
    for shape in shapes {
        matched.push(match arrays.iter().position(|array| array.name == shape.name) {
            Some(position) => arrays.swap_remove(position).into_parameter(shape, notes)?,
            None if shape.optional => Parameter::new(shape.clone(), vec![0.0; shape.size()]),
            None => return Err(invalid(format!("{owner} lacks {:?}", shape.name))),
        });
    }
    Ok(matched)
}

impl Record {
    /// The contents of `file`.
    pub fn of(file: &ModelFile) -> Self {
        let emission = |factor: &Factor| EmissionRecord {
            family: factor.family().name().into(),
            options: factor.family().options().into_iter().map(|(key, value)| (key.into(), value)).collect(),
            columns: factor.schema().columns.clone(),
            symbols: factor.schema().symbols.to_vec(),
            arrays: factor.parameters().iter().map(Array::of).collect(),
        };
        Self {
            states: file.model.names().map(<[String]>::to_vec),
            chain: file.model.chain().iter().map(Array::of).collect(),
            emissions: file.model.factors().iter().map(emission).collect(),
            provenance: file.provenance.clone(),
        }
    }

    /// Validates the model, renormalising rounded probabilities.
    pub fn into_file(self, families: &Families) -> Result<ModelFile> {
        let start = self
            .chain
            .iter()
            .find(|array| array.name == "start")
            .ok_or_else(|| invalid("the model lacks \"start\""))?;
        let (states, mut notes) = (start.values.len(), Vec::new());
        let chain = parameters(self.chain, Model::chain_shapes(states)?.into(), "the model", &mut notes)?;
        let factors = self.emissions.into_iter().map(|emission| emission.into_factor(states, families, &mut notes));
        let mut model = Model::from_parameters(chain, factors.collect::<Result<_>>()?)?;
        if let Some(names) = self.states {
            model = model.with_names(names)?;
        }
        let provenance = self.provenance.checked(&model)?;
        Ok(ModelFile { model, provenance, notes })
    }
}

impl EmissionRecord {
    fn into_factor(mut self, states: usize, families: &Families, notes: &mut Vec<String>) -> Result<Factor> {
        let spec = self.options.iter().fold(self.family, |spec, (_, value)| format!("{spec}:{value}"));
        let family = families.find(&spec).map_err(|error| invalid(error.to_string()))?;
        if let Some((key, _)) = self.options.iter().find(|(key, _)| family.options().iter().all(|known| known.0 != key))
        {
            return Err(invalid(format!("the {} emission has no {key:?}", family.name())));
        }
        if self.columns.is_empty() && family.support() == Support::Symbols {
            self.columns.push(Column::SYMBOL.into());
        }
        let schema = Schema { columns: self.columns, symbols: self.symbols.into() };
        let owner = format!("the {} emission", family.spec());
        let parameters = parameters(self.arrays, schema.shapes(family.as_ref(), states)?, &owner, notes)?;
        Factor::from_parameters(family, schema, parameters)
    }
}
