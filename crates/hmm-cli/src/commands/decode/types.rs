//! The types of `decode`'s columns, for formats that have types.

use std::collections::HashMap;

use hmm_core::emission::Support;
use hmm_core::{Model, Values};
use hmm_io::data::{Dataset, Format, ReadOptions};
use hmm_io::output::ColumnType;

use crate::rows::state_type;

/// What is known of the columns, by name.
pub(super) struct Types {
    answers: HashMap<String, ColumnType>,
    inputs: HashMap<String, ColumnType>,
}

impl Types {
    /// For live input there is no `dataset`, and the model alone says what is observed.
    pub fn new(
        model: &Model,
        options: &ReadOptions,
        dataset: Option<&Dataset>,
        probabilities: bool,
        draws: usize,
    ) -> Self {
        let mut answers = HashMap::from([("state".into(), state_type(model))]);
        answers.extend((0..draws).map(|draw| (format!("draw{draw}"), state_type(model))));
        if probabilities {
            answers.extend((0..model.states()).map(|state| (format!("p{state}"), ColumnType::Real)));
            answers.insert("probability".into(), ColumnType::Real);
        }

        let is_text = dataset.is_some_and(|dataset| matches!(dataset.format, Some(Format::Text | Format::Conllu)));
        let symbols = if is_text { ColumnType::Text } else { ColumnType::Symbol };
        let mut inputs = HashMap::from([("sequence".into(), ColumnType::Id)]);
        inputs.extend(options.sequence.clone().map(|name| (name, ColumnType::Id)));
        if let Some(dataset) = dataset {
            for column in dataset.corpus.columns() {
                let is_symbolic = matches!(column.values(), Values::Symbols(_));
                inputs.insert(column.name().into(), if is_symbolic { symbols } else { ColumnType::Number });
            }
        } else {
            for factor in model.factors() {
                let is_symbolic = factor.family().support() == Support::Symbols;
                let own = if is_symbolic { symbols } else { ColumnType::Number };
                inputs.extend(factor.schema().columns.iter().map(|name| (name.clone(), own)));
            }
        }
        Self { answers, inputs }
    }

    pub fn of(&self, name: &str) -> ColumnType {
        // Segments, and a clash with an answer's name, put a prefix before an input column's.
        let unprefixed = name.strip_prefix("first_").or_else(|| name.strip_prefix("input_"));
        let known = self.answers.get(name).or_else(|| self.inputs.get(name)).or_else(|| self.inputs.get(unprefixed?));
        known.copied().unwrap_or(ColumnType::Unknown)
    }
}
