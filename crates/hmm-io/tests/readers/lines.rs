//! Text, FASTA, CoNLL-U and JSON Lines.

use hmm_io::data::{Format, Tokens};

use crate::*;

pub const TREEBANK: &str = "# sent_id = s1\n1-2\tdon't\t_\t_\t_\t_\t_\t_\t_\t_\n1\tdo\tdo\tAUX\t_\t_\t0\troot\t_\t_\n\
    2\tNA\tnot\t_\t_\t_\t1\tdep\t_\t_\n2.1\tgo\tgo\tVERB\t_\t_\t_\t_\t_\t_\n\n1\t\"\t\"\tPUNCT\t_\t_\t0\troot\t_\t_\n";

#[test]
fn each_line_of_text_is_a_sequence() {
    let dataset = read("t.txt", "a NA  b\r\n\n \nb , a\n", "");
    assert_eq!((show(&dataset), dataset.tokens), ("a NA b | b , a".into(), Some(Tokens::Words)));
    assert_eq!(dataset.sequence_name(1), "1");
    assert_located(&dataset, 1, 2, "t.txt, line 4, position 3");
    assert_eq!(alphabet(&read("t.txt", "é a\n", "tokens=chars")), [" ", "a", "é"]);
    assert_eq!(alphabet(&read("t.txt", "3 1 3\n", "")), ["1", "3"]);
    gives("t.txt", "1 2.5\nNA 4\n", "numbers=", "1 2.5 | ? 4");
    refuses("t.txt", "1 2\n3 x\n", "numbers=", "t.txt, line 2: \"x\" is not a number");
}

#[test]
fn one_value_a_line_is_a_column() {
    let dataset = read("t.txt", "a\nb\n\n\nb\n", "");
    assert_eq!((show(&dataset), dataset.tokens), ("a b | b".into(), None));
    gives("t.txt", "count\n3\n1.5\n", "", "3 1.5");
    gives("t.txt", "3\n\n1\n", "numbers=count blank=missing", "3 ? 1");
    gives("t.txt", "ab\nb\n", "tokens=chars", "a b | b");
    gives("t.txt", "ab\nb\n", "tokens=words remembered", "ab | b");
}

#[test]
fn content_shows_the_format() {
    let format = |name, content: &str, settings| read(name, content, settings).format.unwrap();
    assert_eq!(format("t.txt", "cell\tchr1\nA\tB\tC\n0\t1\t0\n1\t1\t0\n", "numbers=A..C"), Format::Tsv);
    assert_eq!(format("t.txt", "year\tx\n1900\t4\n1901\t2\n", ""), Format::Tsv);
    assert_eq!(format("t.txt", "a\tb\nb\ta\na\ta\n", ""), Format::Text);
    assert_eq!(format("t.txt", "Well , yes\nNo , thanks a lot\n", ""), Format::Text);
    assert_eq!(format("t.txt", "year\tx\n1900\t4\n", "format=text"), Format::Text);
    assert_eq!(format("data", "id,x\na,1\n", ""), Format::Csv);
    assert_eq!(format("data", ">a\nACGT\n", ""), Format::Fasta);
    assert_eq!(format("data", "[1, 2]\n", ""), Format::Jsonl);
    assert_eq!(format("data", TREEBANK, ""), Format::Conllu);
}

#[test]
fn fasta_records() {
    let dataset = read("t.fa", "; old comment\n>one first\nACgt\r\nnN a\n>empty\n>two\n\nTT", "symbols=base");
    assert_eq!(show(&dataset), "A C G T ? ? A | T T");
    assert_eq!(alphabet(&dataset), ["A", "C", "G", "T"]);
    assert_located(&dataset, 1, 1, "t.fa, record two, position 2");
    assert_notes(&dataset, "no observations: 1");
    gives("t.fa", ">protein\nMNLn\n", "", "M N L N");
    refuses("t.fa", ">a\nAC\nA7\n", "", "t.fa, line 3: '7' is not a residue");
    refuses("t.fa", "ACGT\n", "", "line 1: a FASTA record must start with >");
}

#[test]
fn conllu_words() {
    let dataset = read("t.conllu", TREEBANK, "labels=UPOS");
    assert_eq!((show(&dataset), labels(&dataset)), ("do NA | \"".into(), "AUX ? PUNCT".into()));
    assert_eq!([dataset.sequence_name(0), dataset.sequence_name(1)], ["s1", "1"]);
    assert_located(&dataset, 1, 0, "line 7");
    gives("t.conllu", TREEBANK, "symbols=lemma", "do not | \"");
    gives("t.conllu", TREEBANK, "symbols=symbol", "do NA | \"");
    refuses("t.conllu", "1\tdo\n", "", "line 1: a word has 10 fields");
}

#[test]
fn json_lines() {
    const ROWS: &str = "{\"id\": 1, \"x\": 1.5}\n\n{\"x\": NaN, \"id\": 2}\n{\"id\": 1}\n";
    gives("t.jsonl", ROWS, "sequence=id", "1.5 ? | ?");
    gives("t.jsonl", "[\"a\", \"NA\"]\n[]\n[null, \"b\"]\n", "", "a NA | ? b");
    gives("t.jsonl", "[[1, 2], [3, 4]]\n[[5, 6]]\n", "", "1/2 3/4 | 5/6");
    let tagged = read("t.jsonl", r#"{"id": "s", "words": ["a", "b"], "tags": ["X", "Y"]}"#, "labels=tags");
    assert_eq!((show(&tagged), labels(&tagged)), ("a b".into(), "X Y".into()));
    refuses("t.jsonl", r#"{"w": [1, 2], "t": [3]}"#, "labels=t auto=w", "line 1: \"w\" has 2 values, but \"t\" has 1");
    refuses("t.jsonl", "[1]\n[2,\n", "", "line 2: the line is not one JSON value");
}
