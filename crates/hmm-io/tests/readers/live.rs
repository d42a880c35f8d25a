//! Reading from a pipe that is still being written.

use std::io::{self, Read};
use std::path::Path;

use hmm_io::data::{Live, Value};

use crate::*;

/// Gives one piece to each read. Reading past the last is an error, where a real pipe would block.
struct Pipe(std::vec::IntoIter<&'static str>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.next().ok_or_else(|| io::Error::other("would block"))?.as_bytes().read(buffer)
    }
}

fn live(pieces: &[&'static str], settings: &str) -> Live {
    Live::new(Path::new("-"), Pipe(Vec::from(pieces).into_iter()), &options(settings)).unwrap()
}

#[test]
fn each_line_is_answered_before_the_next_arrives() {
    let pieces = ["Prices\n", "id;x\n", "a;1,", "5\n", "b;NA\n", "a;3\n"];
    for (arrived, sequence, step, record) in [(4, 0, 0, "a,\"1,5\""), (5, 1, 0, "b,NA"), (6, 0, 1, "a,3")] {
        let last = live(&pieces[..arrived], "numbers=x sequence=id format=csv").nth(arrived - 4).unwrap().unwrap();
        assert_eq!((last.sequence, last.step, &last.record[..]), (sequence, step, record.as_bytes()));
    }
    assert_eq!(live(&["7\n"], "numbers=count").next().unwrap().unwrap().values, [Value::Number(7.0)]);
    assert_eq!(live(&["id,x\n", "a,2\n"], "numbers=x").next().unwrap().unwrap().values, [Value::Number(2.0)]);
    let word = live(&["a b\n"], "symbols=symbol tokens=words remembered").nth(1).unwrap().unwrap();
    assert_eq!(word.values, [Value::Symbol(Some("b".into()))]);
    assert_eq!(word.location.to_string(), "standard input, line 1, position 2");
}

#[test]
fn rows_before_a_bad_one_are_answered() {
    let mut live = live(&["x\n1\n2\noops\n4\n"], "numbers=x");
    assert_eq!(live.by_ref().take(2).flatten().count(), 2);
    assert_eq!(
        live.next().unwrap().unwrap_err().to_string(),
        "standard input, line 4, column x: \"oops\" is not a number; if it marks a missing value, list it in --missing"
    );
    assert!(live.next().is_none());
}

#[test]
fn records_equal_those_of_a_whole_file() {
    for (name, content, settings) in [
        ("t.csv", "id,x\na,1\na,\"2\"\nb,3", "sequence=id"),
        ("t.csv", "id,t1,t2\np,a,b\nq,b,\n", "layout=wide"),
        ("t.txt", "a b\n\nc\n", ""),
        ("t.fa", ">a\nAC\nN\n>b\nG\n", ""),
        ("t.conllu", lines::TREEBANK, ""),
        ("t.jsonl", "[1, 2.5]\n[3]\n", ""),
    ] {
        let folder = Folder::new();
        let live = Live::open(&folder.write(name, content), &options(settings)).unwrap();
        let header = live.record_header().join(",") + "\n";
        let records: String = live.map(|next| String::from_utf8(next.unwrap().record).unwrap() + "\n").collect();
        assert_eq!(header + &records, written(&read(name, content, &format!("{settings} records"))));
    }
}
