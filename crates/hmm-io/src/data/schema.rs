//! The columns of the corpus: chosen from the first file, and then looked for in each.

use std::path::Path;

use hmm_core::{Codes, Column, limits};

use super::block::Cells;
use super::cell::{is_fraction, is_text};
use super::error::{Fault, Result, quoted};
use super::head::Head;
use super::strings::Dictionary;
use super::{Format, Kind, Layout, ReadOptions, Request, Tokens};

/// The name of a column of numbers that has none of its own.
const VALUE: &str = "value";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Observed,
    Labels,
    Weights,
    Class,
}

/// One column of the corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    /// [`Kind::Auto`] here means numbers, until a cell shows otherwise.
    pub kind: Kind,
    pub role: Role,
}

impl Field {
    pub fn empty(&self) -> Cells {
        match self.kind {
            Kind::Symbols => Cells::Symbols(Dictionary::default(), Codes::default()),
            Kind::Numbers | Kind::Auto => Cells::Numbers(Vec::new()),
        }
    }
}

/// What all files of a corpus share.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The observed columns come first.
    pub fields: Vec<Field>,
    pub groups: Vec<Vec<String>>,
    pub format: Format,
    pub tokens: Option<Tokens>,
    pub layout: Layout,
    pub description: String,
    /// The first file's columns, if rows have cells of their own to show.
    pub own_columns: Vec<String>,
    /// Whether records need a sequence and a step before those cells.
    pub numbered: bool,
}

impl Schema {
    /// `symbolic` lists the columns of [`Kind::Auto`] that are known to hold text.
    pub fn new(head: &mut Head, options: &ReadOptions, symbolic: &[usize]) -> Result<Self> {
        let anything = [Request { columns: String::new(), kind: Kind::Auto }];
        let requests = if options.observed.is_empty() { &anything } else { &options.observed[..] };
        let layout = layout(head, options);
        let yields = options.layout == Some(Layout::Wide) && layout == Layout::Long && head.is_table();
        let instead = yields.then(|| [Request { columns: head.names[1].clone(), kind: requests[0].kind }]);
        let requests = instead.as_ref().map_or(requests, |instead| &instead[..]);
        let (mut fields, mut groups) = (Vec::<Field>::new(), Vec::new());
        // The field that takes the cells of `columns`, under its own name or else a general one.
        let mut add = |head: &mut Head, name: Option<&str>, columns: &[usize], kind: Kind| {
            let kind = match kind {
                Kind::Auto if symbolic.contains(&fields.len()) => Kind::Symbols,
                Kind::Auto => settle(head, columns),
                kind => kind,
            };
            let name = name.unwrap_or(if kind == Kind::Symbols { Column::SYMBOL } else { VALUE }).to_owned();
            let field = Field { name: name.clone(), kind, role: Role::Observed };
            if !fields.contains(&field) {
                fields.push(field);
            }
            limits::check("columns", fields.len(), limits::MAX_COLUMNS).map(|()| name).map_err(Fault::new)
        };
        if layout == Layout::Wide {
            let columns = wide_columns(head, options)?;
            if head.named && requests[0].columns.is_empty() {
                head.notes.push(format!("the steps are columns {}", head.list(columns.clone())));
            }
            for Request { columns: name, kind } in requests {
                groups.push(vec![add(head, is_general(name).then_some(name), &columns, *kind)?]);
            }
        } else {
            let lists = requests.iter().map(|request| &request.columns).filter(|list| !list.is_empty());
            let asked = lists.map(|list| head.expand(list)).collect::<Result<Vec<_>>>()?.concat();
            let mut found = locate(head, options, &asked)?.into_iter().zip(&asked);
            for Request { columns: list, kind } in requests {
                let mut group = Vec::new();
                if list.is_empty() {
                    for column in only_choice(head, options, &asked)? {
                        let is_bare = !head.named && head.names.len() == 1 || head.format == Format::Conllu;
                        let name = (!is_bare).then(|| head.names[column].clone());
                        group.push(add(head, name.as_deref(), &[column], *kind)?);
                    }
                } else {
                    for (column, name) in found.by_ref().take(head.expand(list)?.len()) {
                        group.push(add(head, Some(name), &[column], *kind)?);
                    }
                }
                groups.push(group);
            }
        }
        if fields.is_empty() {
            return Err(Fault::new(format_args!("no column is chosen; {}", head.inventory())));
        }
        let labels = options.labels.as_ref().filter(|name| head.has(name) || !Path::new(name).exists());
        let others = [
            (labels, Kind::Symbols, Role::Labels),
            (options.weights.as_ref(), Kind::Numbers, Role::Weights),
            (options.class.as_ref(), Kind::Symbols, Role::Class),
        ];
        fields.extend(
            others.into_iter().filter_map(|(name, kind, role)| Some(Field { name: name?.clone(), kind, role })),
        );
        let is_table = head.is_table() && layout == Layout::Long && head.format != Format::Npy;
        Ok(Self {
            fields,
            groups,
            format: head.format,
            tokens: head.tokens,
            layout,
            description: head.description.clone(),
            own_columns: if is_table || head.format == Format::Conllu { head.names.clone() } else { Vec::new() },
            numbered: !is_table,
        })
    }

    pub fn record_header(&self) -> Vec<String> {
        let place = ["sequence", "step"].into_iter().filter(|_| self.numbered);
        let values = self.observed().filter(|_| self.own_columns.is_empty());
        place.chain(values).map(String::from).chain(self.own_columns.iter().cloned()).collect()
    }

    pub fn observed(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter(|field| field.role == Role::Observed).map(|field| field.name.as_str())
    }
}

/// Whether the name is one that a column gets for want of its own.
fn is_general(name: &str) -> bool {
    name == Column::SYMBOL || name == VALUE
}

/// What [`Kind::Auto`] comes to for these columns, going by their first cells.
fn settle(head: &mut Head, columns: &[usize]) -> Kind {
    let cells = || columns.iter().flat_map(|&column| head.cells(column));
    let mostly_numbers = 2 * cells().filter(|cell| is_text(cell)).count() < cells().count();
    let is_prose = head.format == Format::Conllu || !head.named && matches!(head.format, Format::Text | Format::Fasta);
    let first_text = cells().find(|cell| is_text(cell)).map(quoted);
    match first_text {
        // Among measurements, text is a mistake and not a category.
        text if mostly_numbers && cells().any(is_fraction) && (text.is_none() || !is_prose) => Kind::Numbers,
        Some(text) if mostly_numbers && head.is_table() => {
            head.notes.push(format!("{text} is not a number, so {} is read as symbols", head.list(columns.to_vec())));
            Kind::Symbols
        }
        None if !is_prose => Kind::Auto,
        _ => Kind::Symbols,
    }
}

/// The first column of a table from `hmm sample`.
pub const SAMPLED: &str = "sequence";

/// Whether the table begins as those from `hmm sample` do, with two rows of sequence 0.
pub fn is_sampled(head: &Head) -> bool {
    head.is_table() && head.names.len() > 1 && head.names[0] == SAMPLED && head.cells(0).take(2).eq(["0", "0"])
}

/// A remembered wide layout yields to a file that has the column of a wide model, as `hmm sample` writes it.
pub fn layout(head: &Head, options: &ReadOptions) -> Layout {
    let is_long = options.remembered.layout
        && matches!(&head.names[..], [first, second, ..] if first == SAMPLED && is_general(second));
    options.layout.filter(|_| head.is_table() && !is_long).unwrap_or(Layout::Long)
}

/// The columns that no option gives another job.
fn unclaimed(head: &Head, options: &ReadOptions, asked: &[String]) -> Vec<usize> {
    let names = options.roles().chain(asked).filter(|name| head.has(name));
    let claimed: Vec<usize> = names.filter_map(|name| head.find(name).ok()).collect();
    (0..head.names.len()).filter(|column| !claimed.contains(column)).collect()
}

/// Where the observed columns are in this file. Columns without names go by position, if the numbers agree.
pub fn locate(head: &mut Head, options: &ReadOptions, names: &[String]) -> Result<Vec<usize>> {
    if !names.iter().all(|name| head.has(name)) {
        let free = unclaimed(head, options, &[]);
        if !head.named && free.len() == names.len() {
            return Ok(free);
        }
        if matches!(names, [name] if is_general(name))
            && let Ok(only @ [_]) = only_choice(head, options, &[]).as_deref()
        {
            return Ok(only.to_vec());
        }
    }
    names.iter().map(|name| head.find(name)).collect()
}

/// What a request without names means.
fn only_choice(head: &mut Head, options: &ReadOptions, asked: &[String]) -> Result<Vec<usize>> {
    let free = unclaimed(head, options, asked);
    if !head.customary.is_empty() {
        return Ok(head.customary.iter().copied().filter(|column| free.contains(column)).collect());
    }
    let is_empty = |column| !head.sample.is_empty() && head.cells(column).next().is_none();
    let is_candidate = |&column: &usize| !head.is_bookkeeping(column) && !is_empty(column);
    let mut candidates: Vec<usize> = free.iter().copied().filter(is_candidate).collect();
    if candidates.len() > 1 {
        candidates.retain(|&column| !head.is_counter(column));
    }
    match (&candidates[..], &free[..]) {
        (&[column], [_, _, ..]) => {
            let others = head.list(free.iter().copied().filter(|&other| other != column));
            head.notes.push(format!("the observations are column {}; left out: {others}", head.names[column]));
            Ok(candidates)
        }
        ([_], _) => Ok(candidates),
        ([], &[column]) if !head.named || !head.is_bookkeeping(column) => Ok(free),
        _ => Err(Fault::new(format_args!("choose what to model with --columns; {}", head.inventory()))),
    }
}

/// The column that names the rows of a wide table, if one seems to.
pub fn row_names(head: &Head) -> Option<usize> {
    let by_name = (0..head.names.len()).find(|&column| head.is_id(column));
    by_name.or_else(|| head.starts_with_row_names().then_some(0))
}

/// The columns whose cells are the steps of a wide table's sequences.
pub fn wide_columns(head: &Head, options: &ReadOptions) -> Result<Vec<usize>> {
    let list = options.observed.first().map_or("", |request| &request.columns);
    if options.observed.iter().any(|request| request.columns != list) {
        return Err(Fault::new("a wide table holds one observed variable, but several were asked for"));
    }
    if !list.is_empty() && !is_general(list) {
        return head.expand(list)?.iter().map(|name| head.find(name)).collect();
    }
    let (mut columns, names) = (unclaimed(head, options, &[]), row_names(head));
    columns.retain(|&column| Some(column) != names && !head.is_bookkeeping(column));
    Ok(columns)
}
