//! Why times repeat, as far as whole rows can show.

use foldhash::HashSet;
use itertools::Itertools;

use super::formats::split_record;
use super::time::is_date;
use super::{Dataset, ReadOptions};

/// How many of the first rows, in order of time, are looked at.
const LOOKED_AT: usize = 20_000;

/// The likely cause and its remedy. `dataset` was read with its records, and with ties allowed.
pub fn explain(dataset: Option<&Dataset>, options: &ReadOptions) -> String {
    let voice = options.voice;
    let cause = dataset.and_then(|dataset| cause(dataset, options)).unwrap_or_else(|| {
        format!(
            "a column may separate the sequences ({}), rows may be duplicated, or the time may lack its date or its clock ({})",
            voice.option("sequence"),
            voice.setting("time", "date,clock"),
        )
    });
    format!("{cause}; if each row is a step of its own, pass {}", voice.setting("gaps", "ignore"))
}

fn cause(dataset: &Dataset, options: &ReadOptions) -> Option<String> {
    let header = dataset.record_header();
    let position = |name: &String| header.iter().position(|other| other == name);
    let times: Vec<usize> = dataset.columns.time.iter().map(position).collect::<Option<_>>()?;
    let mut rows = Vec::new();
    let mut ties = Vec::new();
    for span in dataset.corpus.spans().take_while(|span| span.start < LOOKED_AT) {
        for row in span.clone().take(LOOKED_AT) {
            let mut record = Vec::new();
            dataset.write_records(row..row + 1, &mut record, |_, _| {});
            let cells =
                Some(split_record(&String::from_utf8_lossy(&record))).filter(|cells| cells.len() == header.len())?;
            let is_tied = |earlier: &Vec<String>| times.iter().all(|&column| earlier[column] == cells[column]);
            if row > span.start && rows.last().is_some_and(is_tied) {
                ties.push(rows.len());
            }
            rows.push(cells);
        }
    }
    let differing = |column: usize| ties.iter().filter(|&&row| rows[row][column] != rows[row - 1][column]).count();
    let distinct = |column: usize| rows.iter().map(|cells| &cells[column]).collect::<HashSet<_>>().len();
    let separates = |&column: &usize| 10 * differing(column) >= 9 * ties.len();
    let candidates = (0..header.len()).filter(|&column| dataset.corpus.column(&header[column]).is_err());
    let candidates = candidates.filter(separates).collect_vec();
    let time = &header[*times.first()?];
    let example = &rows[*ties.first()?];
    let voice = options.voice;

    if let Some(&other) = candidates.iter().find(|&&column| is_date(&example[column])) {
        let other_name = &header[other];
        let (lack, both) = match example[other].contains(':') {
            true => ("a date without its clock", format!("{time},{other_name}")),
            false => ("a clock without its date", format!("{other_name},{time}")),
        };
        return Some(format!("{time} is {lack}, so pass {}", voice.setting("time", &both)));
    }
    // Each value of a column of ids comes back many times, unlike a row number or a measurement.
    let ids = candidates.into_iter().map(|column| (distinct(column), column)).min();
    if let Some((_, column)) = ids.filter(|&(values, _)| 2 * values <= rows.len()) {
        let name = &header[column];
        return Some(format!("column {name} tells those rows apart, so pass {}", voice.setting("sequence", name)));
    }
    let observed: Vec<usize> = dataset.columns.observed.iter().filter_map(position).collect();
    let is_copy = |&&row: &&usize| observed.iter().all(|&column| rows[row][column] == rows[row - 1][column]);
    let copies = ties.iter().filter(is_copy).count();
    if 10 * copies >= 9 * ties.len() {
        return Some("they are duplicated rows, so remove the repeats".into());
    }
    let [only] = times[..] else { return None };
    let lack = match example[only].split([' ', 'T']).next()?.contains(':') {
        true => "a clock without its date",
        false if is_date(&example[only]) && !example[only].contains(':') => "a date without its clock",
        false => return None,
    };
    Some(format!("{time} is {lack}, and {} would name both", voice.setting("time", "date,clock")))
}
