//! Files whose rows must be regrouped and reordered.

use std::fmt::Write;
use std::path::PathBuf;

use hmm_core::{Place, Random};
use hmm_io::data::{self, Dataset, Kind, ReadOptions, Request};
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::alike;

fn write(directory: &tempfile::TempDir, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = directory.path().join(name);
    std::fs::write(&path, content).unwrap();
    path
}

fn records(dataset: &Dataset) -> String {
    let mut text = Vec::new();
    dataset.write_records(0..dataset.corpus.observations(), &mut text, |_, _| ());
    String::from_utf8(text).unwrap()
}

#[test]
fn shuffled_rows_in_several_files_come_together_in_time_order() {
    const IDS: usize = 700;
    const STEPS: usize = 9;
    let line = |(id, step): (usize, usize)| {
        format!("u{id},{},{id}.{step},w{},{},c{}\n", step as f64 - 4.5, id * step % 301, id % 3, id % 2)
    };
    let mut rows: Vec<_> = (0..IDS * STEPS).map(|row| (row / STEPS, row % STEPS)).collect();
    rows.shuffle(&mut Random::seed_from_u64(0));
    let directory = tempfile::tempdir().unwrap();
    let file = |(number, rows): (usize, &[_])| {
        write(
            &directory,
            &format!("{number}.csv"),
            rows.iter().fold("id,t,x,word,weight,class\n".to_owned(), |text, &row| text + &line(row)),
        )
    };
    let files: Vec<_> = rows.chunks(1000).enumerate().map(file).collect();
    let options = ReadOptions {
        observed: vec![Request { columns: "x,word".into(), kind: Kind::Auto }],
        sequence: Some("id".into()),
        time: Some("t".into()),
        weights: Some("weight".into()),
        class: Some("class".into()),
        keep_records: true,
        ..ReadOptions::default()
    };
    let mut ids = Vec::new();
    rows.iter().for_each(|&(id, _)| ids.extend((!ids.contains(&id)).then_some(id)));
    let in_order = || ids.iter().flat_map(|&id| (0..STEPS).map(move |step| (id, step)));

    alike(|budgeted| {
        let dataset = data::read(&files, &options).unwrap();
        assert_eq!(dataset.corpus.is_in_memory(), !budgeted);
        assert!(records(&dataset) == in_order().map(line).collect::<String>());
        let values = in_order().map(|(id, step)| format!("{id}.{step}").parse::<f64>().unwrap());
        assert!(dataset.corpus.columns()[0].as_numbers().eq(values));
        assert!(dataset.sequence_names(0..IDS).eq(ids.iter().map(|id| format!("u{id}"))));
        assert!(dataset.corpus.weights().eq(ids.iter().map(|id| (id % 3) as f64)));
        assert!(dataset.classes.as_ref().unwrap().codes().iter().eq(ids.iter().map(|id| 1 + *id as u32 % 2)));
        let read = rows.iter().position(|&row| row == (ids[500], 3)).unwrap();
        let place = dataset.locate(Place { sequence: 500, step: 3 });
        assert!(place.ends_with(&format!("{}.csv, line {}", read / 1000, read % 1000 + 2)), "{place}");
        (dataset.corpus.digest(), dataset.notes)
    });
}

#[test]
fn text_with_a_file_of_labels_and_an_alphabet_that_outgrows_a_byte() {
    let (mut words, mut tags) = (String::new(), String::new());
    for row in 0..150_000 {
        let end = if row % 7 == 6 { '\n' } else { ' ' };
        write!(words, "w{}{end}", row / 500).and(write!(tags, "{}{end}", ["N", "_", "V"][row % 3])).unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    let labels = write(&directory, "tags.txt", tags).to_str().map(String::from);
    let files = [write(&directory, "words.txt", words)];
    let (_, records) = alike(|_| {
        let dataset = data::read(&files, &ReadOptions { labels: labels.clone(), ..ReadOptions::default() }).unwrap();
        assert!(dataset.corpus.labels().unwrap().codes().iter().eq((0..150_000).map(|row| [1, 0, 2][row % 3])));
        (dataset.corpus.digest(), records(&dataset))
    });
    assert!(records.lines().eq((0..150_000).map(|row| format!("{},{},w{}", row / 7, row % 7, row / 500))));
}

#[test]
fn an_array_in_column_order() {
    let header = "{'descr': '<f8', 'fortran_order': True, 'shape': (3000, 2), }\n";
    let values: Vec<u8> = (0..6000).flat_map(|value| f64::from(value).to_le_bytes()).collect();
    let directory = tempfile::tempdir().unwrap();
    let bytes = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &values].concat();
    let files = [write(&directory, "data.npy", bytes)];
    let second = alike(|_| {
        data::read(&files, &ReadOptions::default()).unwrap().corpus.columns()[1].as_numbers().collect::<Vec<_>>()
    });
    assert!(second.into_iter().eq((3000..6000).map(f64::from)));
}
