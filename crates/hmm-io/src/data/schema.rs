//! The columns of the corpus: chosen from the first file, and then looked for in each.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use hmm_core::{Codes, Column, limits};

use super::block::Cells;
use super::cell::{Missing, is_fraction, is_text};
use super::error::{Fault, Result, quoted};
use super::head::{self, Head};
use super::strings::Dictionary;
use super::{Format, Kind, Layout, ReadOptions, Request, StringKind, Tokens, Typed, choose};

/// The name of a column of numbers that has none of its own.
pub const VALUE: &str = "value";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Observed,
    Labels,
    Weights,
    Class,
}

/// One column of the corpus.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// [`Kind::Auto`] here means numbers, until a cell shows otherwise.
    pub kind: Kind,
    pub role: Role,
    /// Whether it was left to the cells to say what they are, so that symbols may be a mistake.
    pub is_guessed: bool,
    /// Whether `NA` and `3.0` are symbols as they stand.
    pub is_literal: bool,
    /// The alphabet of the model that the data is for.
    pub alphabet: Option<Arc<[String]>>,
}

impl Field {
    pub fn empty(&self) -> Cells {
        match self.kind {
            Kind::Symbols => Cells::Symbols(Dictionary::default(), Codes::default()),
            Kind::Numbers | Kind::Auto => Cells::Numbers(Vec::new(), 0),
        }
    }
}

/// What says where a row is, before its cells in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    /// Nothing, since a table's own cells do.
    None,
    /// Its sequence and its step.
    Step,
    /// Its chromosome, start and end.
    Bases,
}

/// What all files of a corpus share.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The observed columns come first.
    pub fields: Vec<Field>,
    pub groups: Vec<Vec<String>>,
    pub format: Option<Format>,
    /// Whether the format is one of words or letters.
    pub is_prose: bool,
    pub tokens: Option<Tokens>,
    pub layout: Layout,
    pub separator: Option<char>,
    pub missing: Missing,
    pub description: String,
    /// The first file's columns, if rows have cells of their own to show.
    pub own_columns: Vec<String>,
    pub prefix: Prefix,
}

/// The columns that one observed field takes its cells from, and its name if it has one.
type Choice = (Option<String>, Vec<usize>);

impl Schema {
    /// `symbolic` lists the fields of [`Kind::Auto`] that are known to hold text.
    pub fn new(head: &mut Head, options: &ReadOptions, symbolic: &[usize]) -> Result<Self> {
        let layout = choose::layout(head, options);
        let is_table = head.is_table() && layout == Layout::Long && head.format != Some(Format::Npy);
        let has_cells = is_table && !head.is_track() || head.format == Some(Format::Conllu);
        let mut schema = Self {
            fields: Vec::new(),
            groups: Vec::new(),
            format: head.format,
            is_prose: matches!(head.format, Some(Format::Text | Format::Fasta | Format::Conllu)),
            tokens: head.tokens,
            layout,
            separator: head.separator,
            missing: Missing::new(&options.missing),
            description: head.description.clone(),
            own_columns: if has_cells && options.keep_records { head.names.clone() } else { Vec::new() },
            prefix: match is_table {
                true if head.is_track() => Prefix::Bases,
                true => Prefix::None,
                false => Prefix::Step,
            },
        };
        schema.add_observed(head, options, symbolic)?;
        let labels = options.labels.as_ref().filter(|name| head.has(name) || !Path::new(name).exists());
        let others = [
            (labels, Kind::Symbols, Role::Labels),
            (options.weights.as_ref(), Kind::Numbers, Role::Weights),
            (options.class.as_ref(), Kind::Symbols, Role::Class),
        ];
        for (name, kind, role) in others {
            let Some(name) = name.cloned() else { continue };
            let is_literal = head.find(&name).is_ok_and(|column| is_literal(head, column));
            schema.fields.push(Field { name, kind, role, is_guessed: false, is_literal, alphabet: None });
        }
        Ok(schema)
    }

    fn add_observed(&mut self, head: &mut Head, options: &ReadOptions, symbolic: &[usize]) -> Result<()> {
        let anything = [Request { columns: String::new(), kind: Kind::Auto }];
        let requests = if options.observed.is_empty() { &anything } else { &options.observed[..] };
        let choices = match self.layout {
            Layout::Wide => wide_choices(head, options, requests)?,
            Layout::Long => long_choices(head, options, requests)?,
        };
        let mut taken = HashSet::default();
        for (index, (request, choices)) in requests.iter().zip(choices).enumerate() {
            let mut group = Vec::new();
            for (name, columns) in choices {
                let kind = match request.kind {
                    Kind::Auto if symbolic.contains(&self.fields.len()) => Kind::Symbols,
                    Kind::Auto => self.settle(head, &columns),
                    kind => kind,
                };
                let name = name.unwrap_or_else(|| if kind == Kind::Symbols { Column::SYMBOL } else { VALUE }.into());
                group.push(name.clone());
                if !taken.insert((name.clone(), kind == Kind::Symbols)) {
                    continue;
                }
                let first = columns.first().copied().unwrap_or_default();
                let is_declared = head.string_kind(first) == Some(StringKind::Categories);
                self.fields.push(Field {
                    name,
                    kind,
                    role: Role::Observed,
                    is_guessed: request.kind == Kind::Auto && !self.is_prose && !is_declared,
                    is_literal: is_literal(head, first),
                    alphabet: options.alphabets.get(index).cloned().flatten(),
                });
            }
            self.groups.push(group);
        }
        if self.fields.is_empty() {
            return Err(Fault::new(format_args!("no column is chosen; {}", head.inventory())));
        }
        Ok(())
    }

    /// What [`Kind::Auto`] comes to for these columns, going by their type or else their first cells.
    fn settle(&self, head: &mut Head, columns: &[usize]) -> Kind {
        match columns.first().and_then(|&column| head.sample.get(column)) {
            None | Some(Typed::Strings { kind: StringKind::Cells, .. }) => {}
            Some(Typed::Strings { .. } | Typed::Times { .. }) => return Kind::Symbols,
            Some(_) => return Kind::Auto,
        }
        let cells = || columns.iter().flat_map(|&column| head.cells(column)).filter(|cell| !self.missing.has(cell));
        let mostly_numbers = 2 * cells().filter(|cell| is_text(cell)).count() < cells().count();
        let is_prose = self.is_prose && (!head.named || head.format == Some(Format::Conllu));
        let has_fractions = cells().any(|cell| is_fraction(&cell));
        let first_text = cells().find(|cell| is_text(cell)).map(|cell| quoted(&cell));
        match first_text {
            // Among measurements, text is a mistake and not a category.
            text if mostly_numbers && has_fractions && (text.is_none() || !is_prose) => Kind::Numbers,
            Some(text) if mostly_numbers && head.is_table() => {
                let names = head.list(columns.to_vec());
                head.notes.push(format!("{text} is not a number, so {names} is read as symbols"));
                Kind::Symbols
            }
            None if !is_prose => Kind::Auto,
            _ => Kind::Symbols,
        }
    }

    pub fn record_header(&self) -> Vec<String> {
        let place: &[&str] = match self.prefix {
            Prefix::None => &[],
            Prefix::Step => &["sequence", "step"],
            Prefix::Bases => &["chrom", "start", "end"],
        };
        let values = self.observed().filter(|_| self.own_columns.is_empty());
        place.iter().copied().chain(values).map(String::from).chain(self.own_columns.iter().cloned()).collect()
    }

    pub fn observed(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|field| field.role == Role::Observed).map(|field| field.name.as_str())
    }
}

/// Whether the name is one that a column gets for want of its own.
pub fn is_general(name: &str) -> bool {
    name == Column::SYMBOL || name == VALUE
}

fn is_literal(head: &Head, column: usize) -> bool {
    !head.is_table() || matches!(head.string_kind(column), Some(StringKind::Strings | StringKind::Categories))
}

/// For each request, the one field whose steps lie across the table.
fn wide_choices(head: &mut Head, options: &ReadOptions, requests: &[Request]) -> Result<Vec<Vec<Choice>>> {
    let columns = choose::wide_columns(head, options)?;
    if head.named && requests[0].columns.is_empty() {
        head.notes.push(format!("the steps are columns {}", head.list(columns.clone())));
    }
    let name = |request: &Request| Some(request.columns.clone()).filter(|name| is_general(name));
    Ok(requests.iter().map(|request| vec![(name(request), columns.clone())]).collect())
}

/// For each request, a field for each of its columns.
fn long_choices(head: &mut Head, options: &ReadOptions, requests: &[Request]) -> Result<Vec<Vec<Choice>>> {
    head::check_width(head.names.len())?;
    if options.layout == Some(Layout::Wide) && choose::is_sampled_wide(head) {
        return Ok(vec![vec![(Some(head.names[1].clone()), vec![1])]]);
    }
    let expand = |request: &Request| match request.columns.as_str() {
        "" => Ok(Vec::new()),
        name if options.remembered.observed => Ok(vec![name.to_owned()]),
        list => head.expand(list),
    };
    let lists = requests.iter().map(expand).collect::<Result<Vec<_>>>()?;
    let asked = lists.concat();
    let too_many = |count| limits::check("columns", count, limits::MAX_COLUMNS).map_err(Fault::new);
    too_many(asked.len())?;
    let mut found = choose::locate(head, options, &asked)?.into_iter();
    let mut choices = Vec::new();
    for (request, names) in requests.iter().zip(lists) {
        if !request.columns.is_empty() {
            choices.push(names.into_iter().zip(&mut found).map(|(name, column)| (Some(name), vec![column])).collect());
            continue;
        }
        let columns = choose::only_choice(head, options, &asked)?;
        too_many(asked.len() + columns.len())?;
        let is_bare = match head.format {
            Some(Format::Conllu) => true,
            format => format.is_some() && !head.named && head.names.len() == 1,
        };
        let choice = |column: usize| ((!is_bare).then(|| head.names[column].clone()), vec![column]);
        choices.push(columns.into_iter().map(choice).collect());
    }
    Ok(choices)
}
