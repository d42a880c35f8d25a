//! The JSON format. Reading is lenient about what people leave out, and strict about what they misspell.

use std::io::{self, Read, Write};

use hmm_core::{Result, memory};
use serde::Serialize;
use serde_json::{Map, Value};

use super::record::{Array, EmissionRecord, Record};
use super::{LOADING, VERSION, check_version, invalid};

type Object = Map<String, Value>;

pub(super) fn decode(bytes: &[u8]) -> Result<Record> {
    let entries = memchr::memchr_iter(b',', bytes).count();
    memory::check(LOADING, 2 * bytes.len() + entries * (size_of::<Value>() + 24))?;
    let mut text = String::new();
    let read = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes).read_to_string(&mut text);
    read.map_err(|_| invalid("this is neither a JSON model nor a binary one"))?;
    let value =
        serde_json::from_str(&text).map_err(|error| invalid(format!("this is not a valid JSON model: {error}")))?;
    let mut top = object(value, "the model")?;
    if let Some(version) = top.shift_remove("version") {
        check_version(version.as_u64().ok_or_else(|| invalid("\"version\" must be a whole number"))?)?;
    }
    let emissions = match top.shift_remove("emission").ok_or_else(|| invalid("the model lacks \"emission\""))? {
        Value::Array(emissions) => emissions,
        emission => vec![emission],
    };
    let provenance = top.shift_remove("data").map(serde_json::from_value).transpose();
    Ok(Record {
        states: top.shift_remove("states").map(|names| strings(names, "states")).transpose()?,
        emissions: emissions.into_iter().map(emission).collect::<Result<_>>()?,
        provenance: provenance.map_err(|error| invalid(format!("\"data\": {error}")))?.unwrap_or_default(),
        chain: arrays(top)?,
    })
}

fn object(value: Value, what: &str) -> Result<Object> {
    match value {
        Value::Object(object) => Ok(object),
        _ => Err(invalid(format!("{what} must be a JSON object"))),
    }
}

/// A string, or a number as it is spelt.
fn word(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn strings(value: Value, key: &str) -> Result<Vec<String>> {
    let words = value.as_array().and_then(|values| values.iter().map(word).collect());
    words.ok_or_else(|| invalid(format!("{key:?} must be a list of strings")))
}

fn emission(value: Value) -> Result<EmissionRecord> {
    let mut fields = object(value, "\"emission\"")?;
    let family = fields
        .shift_remove("family")
        .as_ref()
        .and_then(word)
        .ok_or_else(|| invalid("the emission lacks \"family\""))?;
    let mut list = |key: &str| fields.shift_remove(key).map_or(Ok(Vec::new()), |value| strings(value, key));
    let (columns, symbols) = (list("columns")?, list("symbols")?);
    let options: Vec<_> = fields.iter().filter_map(|(key, value)| Some((key.clone(), word(value)?))).collect();
    fields.retain(|_, value| word(value).is_none());
    Ok(EmissionRecord { family, options, columns, symbols, arrays: arrays(fields)? })
}

/// Every remaining key as an array of numbers, with its share of `frozen`.
fn arrays(mut fields: Object) -> Result<Vec<Array>> {
    let frozen = fields.shift_remove("frozen").map_or(Ok(Object::new()), |frozen| object(frozen, "\"frozen\""))?;
    let mut arrays = Vec::new();
    for (name, value) in fields {
        let first_entries = std::iter::successors(value.as_array(), |list| list.first()?.as_array());
        let (axes, mut values): (Vec<_>, _) = (first_entries.map(Vec::len).collect(), Vec::new());
        if !axes.is_empty() {
            flatten(&value, &axes, &mut values).map_err(|cause| invalid(format!("{name}{cause}")))?;
        }
        arrays.push(Array { name, axes, values, frozen: Vec::new() });
    }
    for (name, entries) in frozen {
        let array = arrays.iter_mut().find(|array| array.name == name);
        array.ok_or_else(|| invalid(format!("\"frozen\" names {name:?}, which is not beside it")))?.frozen =
            match entries {
                Value::Bool(whole) => Vec::from_iter(whole.then(Vec::new)),
                entries => serde_json::from_value(entries).map_err(|_| {
                    invalid(format!("frozen {name} must be true, or a list of indices such as [[0, 1], [2]]"))
                })?,
            };
    }
    Ok(arrays)
}

/// The error continues the array's name with the index of the fault.
fn flatten(value: &Value, axes: &[usize], out: &mut Vec<f64>) -> std::result::Result<(), String> {
    match (axes.split_first(), value.as_array()) {
        (None, _) => value.as_f64().map(|number| out.push(number)).ok_or_else(|| " must be a number".into()),
        (Some((&length, inner)), Some(list)) if list.len() == length => {
            let entry = |(index, value)| flatten(value, inner, out).map_err(|cause| format!("[{index}]{cause}"));
            list.iter().enumerate().try_for_each(entry)
        }
        (Some((length, _)), _) => Err(format!(" must be a list of {length} entries, like the first")),
    }
}

/// Writes an object a field a line, and its arrays a row a line.
struct Fields<'a> {
    out: &'a mut dyn Write,
    depth: usize,
    separator: &'static str,
}

impl<'a> Fields<'a> {
    fn open(out: &'a mut dyn Write, depth: usize) -> Self {
        Self { out, depth, separator: "{" }
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        write!(self.out, "{}\n{}", std::mem::replace(&mut self.separator, ","), "  ".repeat(self.depth))?;
        serde_json::to_writer(&mut *self.out, key)?;
        write!(self.out, ": ")
    }

    fn field(&mut self, key: &str, value: &impl Serialize) -> io::Result<()> {
        self.key(key)?;
        Ok(serde_json::to_writer(&mut *self.out, value)?)
    }

    fn arrays(&mut self, arrays: &[Array]) -> io::Result<()> {
        for array in arrays {
            self.key(&array.name)?;
            nest(self.out, &array.values, &array.axes, self.depth)?;
        }
        let with_frozen = arrays.iter().filter(|array| !array.frozen.is_empty());
        let entries =
            |array: &Array| if array.frozen[0].is_empty() { true.into() } else { array.frozen.clone().into() };
        let frozen: Object = with_frozen.map(|array| (array.name.clone(), entries(array))).collect();
        if frozen.is_empty() { Ok(()) } else { self.field("frozen", &frozen) }
    }

    fn close(self) -> io::Result<()> {
        write!(self.out, "\n{}}}", "  ".repeat(self.depth - 1))
    }
}

fn nest(out: &mut dyn Write, values: &[f64], axes: &[usize], depth: usize) -> io::Result<()> {
    if axes.len() == 1 {
        return out.write_all(&serde_json::to_vec(values)?);
    }
    for (index, part) in values.chunks_exact(values.len() / axes[0]).enumerate() {
        write!(out, "{}\n{}", if index == 0 { "[" } else { "," }, "  ".repeat(depth + 1))?;
        nest(out, part, &axes[1..], depth + 1)?;
    }
    write!(out, "\n{}]", "  ".repeat(depth))
}

pub(super) fn encode(record: &Record, out: &mut dyn Write) -> io::Result<()> {
    let mut top = Fields::open(out, 1);
    top.field("version", &VERSION)?;
    if let Some(names) = &record.states {
        top.field("states", names)?;
    }
    top.arrays(&record.chain)?;
    top.key("emission")?;
    let (open, close) = if record.emissions.len() > 1 { ("[", "]") } else { ("", "") };
    for (index, emission) in record.emissions.iter().enumerate() {
        write!(top.out, "{}", if index == 0 { open } else { ", " })?;
        let mut fields = Fields::open(top.out, 2);
        fields.field("family", &emission.family)?;
        for (key, value) in &emission.options {
            fields.field(key, &value.parse::<u64>().map_or_else(|_| Value::from(value.as_str()), Value::from))?;
        }
        fields.field("columns", &emission.columns)?;
        if !emission.symbols.is_empty() {
            fields.field("symbols", &emission.symbols)?;
        }
        fields.arrays(&emission.arrays)?;
        fields.close()?;
    }
    write!(top.out, "{close}")?;
    let mut provenance = object(serde_json::to_value(&record.provenance)?, "").map_err(io::Error::other)?;
    provenance.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
    if !provenance.is_empty() {
        top.field("data", &provenance)?;
    }
    top.close()?;
    writeln!(out)
}
