//! Which columns of a table have which job.

use foldhash::HashSet;
use itertools::Itertools;

use super::error::{Fault, Result, listed};
use super::head::Head;
use super::schema::is_general;
use super::{Layout, ReadOptions};

/// The first column of a table from `hmm sample`.
const SAMPLED: &str = "sequence";

/// Whether this is a table that `hmm sample` drew from a wide model. It has a row for each step.
pub fn is_sampled_wide(head: &Head) -> bool {
    head.is_table() && matches!(&head.names[..], [first, second, ..] if first == SAMPLED && is_general(second))
}

/// A remembered wide layout yields to such a table, and to a frame.
pub fn layout(head: &Head, options: &ReadOptions) -> Layout {
    let yields = options.remembered.layout && (is_sampled_wide(head) || head.format.is_none());
    options.layout.filter(|_| head.is_table() && !head.is_track() && !yields).unwrap_or(Layout::Long)
}

/// The columns that no option gives another job.
fn unclaimed(head: &Head, options: &ReadOptions, asked: &[String]) -> Vec<usize> {
    let names = options.roles().chain(asked.iter().map(String::as_str)).filter(|name| head.has(name));
    let claimed: HashSet<usize> = names.filter_map(|name| head.find(name).ok()).collect();
    (0..head.names.len()).filter(|column| !claimed.contains(column) && !head.index.contains(column)).collect()
}

/// Whether these are names that columns get for want of their own.
fn are_made_up(names: &[String]) -> bool {
    let is_position = |(name, position): (&String, usize)| name.trim_start_matches('x').parse() == Ok(position);
    names.iter().zip(0..).all(is_position) || matches!(names, [only] if is_general(only))
}

/// Where the observed columns are. They go by position only if one side has no names, or if there is just one.
pub fn locate(head: &mut Head, options: &ReadOptions, names: &[String]) -> Result<Vec<usize>> {
    let is_model = options.remembered.observed;
    if !names.iter().all(|name| head.has(name)) {
        let mut free = unclaimed(head, options, &[]);
        if !head.named && free.len() == names.len() {
            return Ok(free);
        }
        if matches!(names, [name] if is_general(name) || is_model && are_made_up(names))
            && let Ok(only @ [_]) = only_choice(head, options, &[]).as_deref()
        {
            return Ok(only.to_vec());
        }
        if is_model && (names.len() == 1 || are_made_up(names)) && !names.iter().any(|name| head.has(name)) {
            free.retain(|&column| !head.holds_times(column));
            if free.len() == names.len() {
                head.notes.push(format!("{} stands in for the model's {}", head.list(free.clone()), listed(names)));
                return Ok(free);
            }
        }
        if is_model && !head.named && head.names.len() > 1 {
            let (count, found) = (names.len(), free.len());
            let cause = format!("the model has {count} column(s), {}, but the data has {found}", listed(names));
            return Err(Fault::new(cause));
        }
    }
    names.iter().map(|name| head.find(name)).collect()
}

/// What a request without names means.
pub fn only_choice(head: &mut Head, options: &ReadOptions, asked: &[String]) -> Result<Vec<usize>> {
    let free = unclaimed(head, options, asked);
    if !head.customary.is_empty() {
        return Ok(head.customary.iter().copied().filter(|column| free.binary_search(column).is_ok()).collect());
    }
    let is_empty = |column| head.sample_rows() > 0 && head.cells(column).next().is_none();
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
        _ => {
            let columns = options.voice.option("columns");
            Err(Fault::new(format_args!("choose what to model with {columns}; {}", head.inventory())))
        }
    }
}

/// The column that names the rows of a wide table, if one seems to.
fn apparent_row_names(head: &Head) -> Option<usize> {
    let by_name = (0..head.names.len()).find(|&column| head.is_id(column));
    by_name.or_else(|| head.starts_with_row_names().then_some(0))
}

pub fn row_names(head: &mut Head, options: &ReadOptions) -> Result<Option<usize>> {
    let names = Vec::from_iter(options.sequence.as_deref());
    let stated = optional(head, options.remembered.sequence, &names, "it does not name the sequences")?;
    Ok(stated.first().copied().or_else(|| apparent_row_names(head)))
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
    let names = apparent_row_names(head);
    let mut columns = unclaimed(head, options, &[]);
    columns.retain(|&column| Some(column) != names && !head.is_bookkeeping(column));
    Ok(columns)
}

/// Finds columns that a file must have if the user names them, and may lack if the model does.
fn optional(head: &mut Head, remembered: bool, names: &[&str], otherwise: &str) -> Result<Vec<usize>> {
    if let Some(name) = names.iter().find(|name| remembered && !head.has(name)) {
        if head.is_table() {
            head.notes.push(format!("there is no column {name}, so {otherwise}"));
        }
        return Ok(Vec::new());
    }
    names.iter().map(|name| head.find(name)).collect()
}

/// The columns that the options name for the time.
pub fn time_columns(head: &mut Head, options: &ReadOptions) -> Result<Vec<usize>> {
    let names = match options.time.as_deref() {
        Some(list) if !head.has(list) => list.split(',').map(str::trim).collect(),
        name => Vec::from_iter(name),
    };
    optional(head, options.remembered.time, &names, "rows stay in order")
}

/// A column of dates that has no job, and so can show whether the rows are in order.
pub fn date_column(head: &Head, used: &HashSet<usize>) -> Option<usize> {
    let mut candidates = head.index.iter().copied().chain(0..head.names.len());
    candidates.find(|column| head.is_table() && !used.contains(column) && head.is_date(*column))
}

pub fn sequence_column(head: &mut Head, options: &ReadOptions, used: &HashSet<usize>) -> Result<Option<usize>> {
    if let Some(name) = &options.sequence {
        if options.remembered.sequence && !head.has(name) && head.has(SAMPLED) {
            head.notes.push(format!("there is no column {name}, so column {SAMPLED} tells the sequences apart"));
            return head.find(SAMPLED).map(Some);
        }
        return Ok(optional(head, options.remembered.sequence, &[name], "the file is one sequence")?.pop());
    }
    if head.format.is_none() || !head.is_table() {
        return Ok(None);
    }
    // Tables from `hmm sample` begin with two rows of sequence 0.
    if head.names.len() > 1 && head.names[0] == SAMPLED && head.cells(0).take(2).eq(["0", "0"]) && !used.contains(&0) {
        head.notes.push(format!("column {SAMPLED} tells the sequences apart"));
        return Ok(Some(0));
    }
    let repeats = |column| head.cells(column).tuple_windows().any(|(cell, next)| cell == next);
    let is_unused_id = |&column: &usize| head.is_id(column) && !used.contains(&column);
    if let Some(column) = (0..head.names.len()).filter(is_unused_id).find(|&column| repeats(column)) {
        let name = &head.names[column];
        head.notes.push(format!("the file is read as one sequence; --sequence {name} would split it by that column"));
    }
    Ok(None)
}
