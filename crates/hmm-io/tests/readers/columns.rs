//! Which columns and files are read, and as what.

use crate::*;

#[test]
fn bookkeeping_is_never_modelled_by_accident() {
    for header in ["year", "Date", "id", "user_id", "", "Unnamed: 0", "n"] {
        gives("t.csv", format!("{header},x\n1,7\n2,3\n3,9\n"), "", "7 3 9");
    }
    refuses("t.csv", "year\n1900\n1901\n", "", "--columns; the columns are year");
    refuses("t.csv", "a,b\n1,7\n9,3\n", "", "--columns; the columns are a, b");
}

#[test]
fn lists_and_ranges() {
    const TABLE: &str = "c2,c1,z,c3,\"a,b\"\n2,1,0,3,4\n";
    assert_eq!(read("t.csv", TABLE, "numbers=c1..c3 symbols=z").groups, [vec!["c1", "c2", "c3"], vec!["z"]]);
    gives("t.csv", TABLE, "numbers=c2..z", "2/1/0");
    gives("t.csv", TABLE, "numbers=a,b", "4");
    refuses("t.csv", TABLE, "numbers=z..c2", "runs backwards");
    refuses("t.csv", "count,y\n1,2\n", "numbers=cuont", "no column \"cuont\" (did you mean count?)");
    refuses("t.csv", "x,x\n1,2\n", "numbers=x", "several columns are named \"x\"");
}

#[test]
fn auto_finds_the_kind() {
    assert!(alphabet(&read("t.csv", "x\n1\nNA\n7\n", "")).is_empty());
    assert_eq!(alphabet(&read("t.csv", "x\n1\n7\nmany\n", "auto=x")), ["1", "7", "many"]);
    refuses("t.csv", "x\n1.5\n7\nabout 3\n", "auto=x", "line 4, column x: \"about 3\" is not a number");
    let late = read("t.csv", format!("x\n{}many\n", "01\n".repeat(500)), "");
    assert_eq!(alphabet(&late), ["01", "many"]);
    assert_notes(&late, "line 502, column x: \"many\" is not a number, so the column is read as symbols");
}

#[test]
fn alphabets_are_sorted() {
    assert_eq!(alphabet(&read("t.csv", "x\n10\n-1\n9\n9.0\n", "symbols=x")), ["-1", "9", "10"]);
    assert_eq!(alphabet(&read("t.txt", "10 b 9 B e\u{301} é", "")), ["10", "9", "B", "b", "é"]);
}

#[test]
fn a_remembered_sequence_column_yields_to_the_file() {
    gives("t.csv", "sequence,x\n0,1\n1,2\n", "numbers=x sequence=id remembered", "1 | 2");
    let alone = read("t.csv", "x\n1\n2\n", "numbers=x sequence=id time=t remembered");
    assert_eq!((show(&alone), alone.sequence_name(0)), ("1 2".into(), "t.csv".into()));
    assert_notes(&alone, "there is no column id, so the file is one sequence");
    refuses("t.csv", "x\n1\n2\n", "numbers=x sequence=id", "no column \"id\"");
    gives("t.txt", "a b\nb\n", "symbols=word sequence=id layout=wide tokens=words remembered", "a b | b");
}

#[test]
fn labels_weights_and_classes_from_columns() {
    const SETTINGS: &str = "sequence=id labels=state weights=w class=k";
    let dataset = read("t.csv", "id,x,state,w,k\na,1,hot,2,p\nb,7,_,0.5,q\na,3,,2,p\nb,2,cold,0.5,q\n", SETTINGS);
    assert_eq!((show(&dataset), labels(&dataset)), ("1 3 | 7 2".into(), "hot ? ? cold".into()));
    assert_eq!([dataset.corpus.weight(0), dataset.corpus.weight(1)], [2.0, 0.5]);
    assert_eq!(dataset.classes.unwrap(), hmm_core::Symbols::encode([Some("p"), Some("q")]));
    refuses("t.csv", "id,x,state,w,k\na,1,s,2,p\na,3,s,2,q\n", SETTINGS, "line 3, column k: the value changes");
    refuses("t.csv", "id,x,state,w,k\na,1,s,-2,p\n", SETTINGS, "line 2, column w: the sequence needs a weight");
}

#[test]
fn labels_from_a_parallel_file() {
    let folder = Folder::new();
    let with = |name, data: &str, tags: &str, settings: &str| {
        let settings = format!("{settings} labels={}", folder.write("tags.txt", tags).display());
        folder.read(&[folder.write(name, data)], &settings).map(|dataset| labels(&dataset))
    };
    assert_eq!(with("t.txt", "a b\nc\n", "X _\nY\n", "").unwrap(), "X ? Y");
    assert_eq!(with("t.fa", ">a\nAC\n>b\nG\n", "io\ni\n", "").unwrap(), "i o i");
    assert_eq!(with("t.csv", "id,x\na,1\nb,5\na,2\n", "X\nY\nZ\n", "sequence=id").unwrap(), "X Z Y");
    let message = with("t.txt", "a b\nc\n", "X Y\nY X\n", "").unwrap_err();
    assert!(message.contains("tags.txt, line 2, position 1: 2 labels start here, for a sequence of 1"), "{message}");
}

#[test]
fn a_directory_is_its_data_files_in_natural_order() {
    let folder = Folder::new();
    folder.write("part10.csv.gz", gzip(b"X;id\n5,5;b\n"));
    folder.write("part2.CSV", "id,x\na,1\nb,2\n");
    folder.write("README.md", "Two parts");
    folder.write(".hidden.csv", "broken");
    let inputs = [folder.0.path().to_owned()];
    assert_eq!(show(&folder.read(&inputs, "").unwrap()), "1 2 | 5.5");
    let joined = folder.read(&inputs, "sequence=id records").unwrap();
    assert_eq!(written(&joined), "id,x\na,1\nb,2\nb,\"5,5\"\n");
    assert_located(&joined, 1, 1, "part10.csv.gz, line 2");
    assert_notes(&joined, "README.md");
    assert_notes(&joined, "in different files are joined");
    assert!(folder.read(&[inputs[0].join("absent.csv")], "").unwrap_err().starts_with("absent.csv: cannot be read"));
}
