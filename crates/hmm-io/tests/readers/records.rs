//! What `decode` prints beside its answers.

use crate::*;

#[test]
fn a_table_keeps_its_own_cells() {
    let dataset =
        read("t.tsv", "id\tx\tnote\n007\t-1.50\ta, \"b\"\n7\tNA\t-\n007\t2\t\n", "numbers=x sequence=id records");
    assert_eq!(written(&dataset), "id,x,note\n007,-1.50,\"a, \"\"b\"\"\"\n007,2,\n7,NA,-\n");
}

#[test]
fn text_is_numbered() {
    let dataset = read("t.txt", "a ,\n= b\n", "records");
    assert_eq!(dataset.record_header(), ["sequence", "step", "symbol"]);
    let mut out = Vec::new();
    dataset.write_records(1..4, &mut out, |row, out| out.extend(format!(",{row}").bytes()));
    assert_eq!(out, b"0,1,\",\",1\n1,0,=,2\n1,1,b,3\n");
}

#[test]
fn only_formulas_are_altered() {
    let cell = |text: &str| {
        let mut out = Vec::new();
        data::write_cell(text, &mut out);
        String::from_utf8(out).unwrap()
    };
    for text in ["-1.5e-3", "+4", "-", "=", "==>", "-LRB-", "@name", "-(", "-wow!", "f(x)"] {
        assert_eq!(cell(text), text);
    }
    for text in ["=1+1", "=A1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+SUM(A1)"] {
        assert_eq!(cell(text), format!("'{text}"));
    }
}

#[test]
fn altered_cells_are_counted_unless_verbatim() {
    for (name, content) in [("t.csv", "word\n=A1\nb\n=A1\n"), ("t.txt", "=A1 b =A1\n")] {
        let guarded = read(name, content, "records");
        assert_eq!(written(&guarded).matches("'=A1").count(), 2);
        assert_notes(&guarded, "(--verbatim keeps them): 2");
        assert!(!written(&read(name, content, "records verbatim")).contains('\''));
    }
}
