//! JSON Lines. A line without arrays is one observation, and a line with arrays is one sequence.

use std::borrow::Cow;

use foldhash::HashMap;
use hmm_core::limits;
use serde_json::Value;

use super::{Opened, Syntax};
use crate::data::Format;
use crate::data::block::Block;
use crate::data::chunks::Chunk;
use crate::data::error::{Fault, Result, quoted};
use crate::data::head::{Head, SAMPLE_ROWS};
use crate::data::plan::{Plan, Row};
use crate::data::time::Moment;

/// The key given to values that have none.
const UNNAMED: &str = "x";

/// The column of each name.
#[derive(Default)]
struct JsonLines(HashMap<String, usize>);

pub fn recognises(text: &str) -> bool {
    text.starts_with("{\"")
        || text.starts_with(['{', '[']) && text.lines().next().is_some_and(|line| parse(line, 1).is_ok())
}

/// The line with what JSON parsers refuse or round put in quotes: Python's `NaN` and `Infinity`, and long integers.
fn with_quotes(content: &str) -> String {
    const EXACT_DIGITS: usize = 18;
    let mut respelled = String::new();
    let mut rest = content;
    while let Some(first) = rest.chars().next() {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
        let length = match first {
            '"' => string_length(rest),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let magnitude = token.trim_start_matches('-');
        let is_long = magnitude.len() > EXACT_DIGITS && magnitude.bytes().all(|byte| byte.is_ascii_digit());
        match magnitude {
            "NaN" => respelled.push_str("null"),
            _ if is_long || magnitude == "Infinity" => respelled.extend(["\"", token, "\""]),
            _ => respelled.push_str(token),
        }
        rest = after;
    }
    respelled
}

/// The length of the string that the text starts with, quotes included.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !is_escaped {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    text.len()
}

pub fn parse(content: &str, line: usize) -> Result<Value> {
    let is_rounded = |value: &Value| value.is_f64() && value.as_f64().is_some_and(|x| x.abs() >= i64::MAX as f64);
    let parsed = match serde_json::from_str(content) {
        Ok(Value::Object(object)) if object.values().any(is_rounded) => serde_json::from_str(&with_quotes(content)),
        parsed => parsed.or_else(|error| serde_json::from_str(&with_quotes(content)).map_err(|_| error)),
    };
    parsed.map_err(|error: serde_json::Error| {
        let cause = error.to_string().replace("line 1 column", "character");
        Fault::new(format_args!("the line is not one JSON value: {cause}")).on_line(line)
    })
}

fn content_lines(text: &str, first: usize) -> impl Iterator<Item = (&str, usize)> {
    text.lines().zip(first..).filter(|(content, _)| !content.trim().is_empty())
}

/// The values of a line, by key.
fn members(line: &Value) -> Vec<(&str, &Value)> {
    match line {
        Value::Object(object) => object.iter().map(|(key, value)| (key.as_str(), value)).collect(),
        other => vec![(UNNAMED, other)],
    }
}

/// Visits the cells of one step: arrays give their element, other values are repeated. A vector under the key `c`
/// fills columns `c0`, `c1`, …, and an object the columns of its keys.
fn visit<'a>(members: &[(&str, &'a Value)], step: usize, mut each: impl FnMut(&str, &'a Value)) {
    for &(key, value) in members {
        match value.as_array().map(|steps| steps.get(step).unwrap_or(&Value::Null)) {
            Some(Value::Array(vector)) => vector.iter().zip(0..).for_each(|(cell, n)| each(&format!("{key}{n}"), cell)),
            Some(Value::Object(object)) => object.iter().for_each(|(key, cell)| each(key, cell)),
            Some(Value::Null) => {}
            element => each(key, element.unwrap_or(value)),
        }
    }
}

pub fn open(text: &str) -> Result<Opened> {
    let (mut columns, mut head) = (JsonLines::default(), Head::named(Format::Jsonl, "JSON Lines", Vec::new()));
    let mut sample = Vec::new();
    for (content, line) in content_lines(text, 1).take(SAMPLE_ROWS) {
        let value = parse(content, line)?;
        let members = members(&value);
        let steps = members.iter().filter_map(|(_, value)| Some(value.as_array()?.len())).max();
        head.sequence_per_line |= steps.is_some();
        let first = value.as_array().map_or(Some(&value), |steps| steps.iter().find(|step| !step.is_null()));
        head.named = first.map_or(head.named, Value::is_object);
        for step in 0..steps.unwrap_or(1).min(SAMPLE_ROWS) {
            let mut row = Vec::new();
            visit(&members, step, |name, cell| {
                let column = *columns.0.entry(name.to_owned()).or_insert_with(|| {
                    head.names.push(name.to_owned());
                    head.names.len() - 1
                });
                row.resize(row.len().max(column + 1), Cow::from(""));
                row[column] = cell_text(cell).into_owned().into();
            });
            limits::check("columns", head.names.len(), limits::MAX_COLUMNS).map_err(Fault::new)?;
            if sample.len() < SAMPLE_ROWS {
                sample.push(row);
            }
        }
    }
    if head.names.is_empty() {
        return Err(Fault::no_observations());
    }
    head.set_sample(&sample);
    if !head.named {
        head.customary = (0..head.names.len()).collect();
    }
    head.description += if head.sequence_per_line { ", one sequence a line" } else { ", one observation a line" };
    Ok((head, Box::new(columns)))
}

fn cell_text(cell: &Value) -> Cow<'_, str> {
    match cell {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

struct Cells<'a>(Vec<&'a Value>);

impl Row for Cells<'_> {
    fn width(&self) -> usize {
        self.0.len()
    }

    fn text(&self, column: usize) -> Cow<'_, str> {
        cell_text(self.0[column])
    }

    fn number(&self, column: usize) -> Option<f64> {
        self.0[column].as_f64().or(self.0[column].as_bool().map(f64::from))
    }

    fn moment(&self, column: usize) -> Option<Moment> {
        self.0[column].as_i64().map(Moment::of_integer).or_else(|| Moment::of_float(self.0[column].as_f64()?))
    }
}

impl JsonLines {
    /// The common length of the arrays that feed the columns in use, if there are any.
    fn steps(&self, members: &[(&str, &Value)], used: &[bool]) -> Result<Option<usize>> {
        let mut first = None;
        for &(key, value) in members {
            let Some(array) = value.as_array() else { continue };
            let feeds = |name: &str| self.0.get(name).is_some_and(|&column| used[column]);
            let mut is_used = members.len() == 1 || feeds(key);
            for step in 0..array.len() {
                if is_used {
                    break;
                }
                visit(&[(key, value)], step, |name, _| is_used |= feeds(name));
            }
            if is_used
                && let (other, steps) = *first.get_or_insert((key, array.len()))
                && steps != array.len()
            {
                let (key, other) = (quoted(key), quoted(other));
                return Err(Fault::new(format_args!("{other} has {steps} values, but {key} has {}", array.len())));
            }
        }
        Ok(first.map(|(_, steps)| steps))
    }

    fn push(&self, value: &Value, line: usize, plan: &Plan, used: &[bool], block: &mut Block) -> Result<()> {
        let members = members(value);
        let steps = self.steps(&members, used)?;
        if plan.sequence_per_line && !plan.is_wide() && plan.sequence.is_none() {
            block.begin("");
        }
        let is_empty = members.iter().any(|(_, value)| value.as_array().is_some_and(Vec::is_empty));
        let mut row = Cells(vec![&Value::Null; self.0.len()]);
        for step in 0..steps.unwrap_or(usize::from(!is_empty)) {
            row.0.fill(&Value::Null);
            // An object may bring keys that the first lines lacked; a bare array may not bring more columns.
            let mut is_odd = steps.is_some() && !plan.sequence_per_line;
            visit(&members, step, |name, cell| match self.0.get(name) {
                Some(&column) => row.0[column] = cell,
                None => is_odd |= value.is_array(),
            });
            if is_odd {
                return Err(Fault::new("the line has another shape than the first lines"));
            }
            if let Some((_, column)) = plan.fields.iter().find(|(_, column)| row.0[*column].is_object()) {
                let cause = "the cell is an object; write one row a line, as pandas does with orient=\"records\"";
                return Err(Fault::new(cause).in_column(&plan.names[*column]));
            }
            plan.push(&row, line, block)?;
        }
        Ok(())
    }
}

impl Syntax for JsonLines {
    fn parse(&self, text: &str, chunk: &Chunk, plan: &Plan, block: &mut Block) -> Result<()> {
        let used = plan.used_columns();
        content_lines(text, chunk.line).try_for_each(|(content, line)| {
            self.push(&parse(content, line)?, line, plan, &used, block).map_err(|fault| fault.on_line(line))
        })
    }
}
