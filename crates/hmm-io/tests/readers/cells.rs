//! Numbers never silently become symbols, and an option is obeyed or refused.

use crate::*;

fn column(cells: impl IntoIterator<Item = impl ToString>) -> String {
    std::iter::once("x".to_owned())
        .chain(cells.into_iter().map(|cell| cell.to_string()))
        .map(|line| line + "\n")
        .collect()
}

#[test]
fn signs_of_units_are_read() {
    gives("t.csv", column(["0.2%", "-1 %", "+3%"]), "", "0.2 -1 3");
    gives("t.csv", column(["\"$1,234.50\"", "-$2", "$-3", "($4.00)", "\"1,000\""]), "", "1234.5 -2 -3 -4 1000");
    gives("t.csv", "id;x\na;1,5 €\nb;2 €\n", "", "1.5 2");
}

#[test]
fn placeholders_are_missing_only_among_numbers() {
    let dataset = read("t.csv", column([".", "1", "null", "#N/A", "-", "2"]), "");
    assert_eq!(show(&dataset), "? 1 ? ? ? 2");
    assert_notes(&dataset, "read as missing: 4 in x");
    gives("t.csv", column(["1", "-", "2"]), "symbols=x", "1 ? 2");
    gives("t.csv", column(["+", "-", "."]), "auto=x", "+ - .");
    gives("t.csv", column([".", "-", "."]), "auto=x", ". - .");
    gives("t.txt", "1 . 2\n", "", "1 . 2");
}

#[test]
fn stated_cells_are_missing() {
    gives("t.csv", column(["1.5", "-999.0", "bad", "2"]), "missing=-999,bad", "1.5 ? ? 2");
    gives("t.csv", column(["a", "?", "a"]), "missing=?", "a ? a");
    assert_eq!(alphabet(&read("t.csv", column(["a", "?", "a"]), "missing=?")), ["a"]);
    assert!(read("t.csv", column([3, 5, -999, 4]), "").warnings[0].contains("--missing -999"));
    assert!(read("t.csv", column([3, 500, 999, 800]), "").warnings.is_empty());
}

#[test]
fn symbols_that_look_like_measurements_or_ids_are_refused() {
    let counts = || (0..30).map(|count| count.to_string());
    let with_text = column(counts().chain(["<5".to_owned()]));
    refuses("t.csv", &with_text, "", "line 32, column x: \"<5\" is not a plain number");
    assert_eq!(alphabet(&read("t.csv", &with_text, "symbols=x")).len(), 31);
    assert_eq!(alphabet(&read("t.csv", column(counts().take(19).chain(["<5".to_owned()])), "")).len(), 20);
    refuses("t.csv", column((0..100).map(|row| format!("{}.5 kr", row % 30))), "auto=x", "line 2, column x");
    let weights = |rows| column((0..rows).map(|row| format!("{row}kg")));
    refuses("t.csv", weights(50), "auto=x", "50 of its 50 cells differ");
    assert_eq!(alphabet(&read("t.csv", weights(49), "auto=x")).len(), 49);
    assert_eq!(alphabet(&read("t.txt", weights(60), "")).len(), 61);
}

#[test]
fn further_rows_of_the_header_are_skipped() {
    gives("t.csv", "date,x\n,m/s\n2024-01-01,1.5\n2024-01-02,2\n", "", "1.5 2");
    gives("t.csv", "date,x\n,-\n2024-01-01,1.5\n2024-01-02,2\n", "", "1.5 2");
    assert_eq!(read("t.csv", "About,Values\nDate,x\n2024-01-01,1.5\n2024-01-02,2\n", "").groups, [["x"]]);
    gives("t.csv", "x\n[m/s]\n1.5\n2\n", "", "1.5 2");
    gives("t.csv", "TOA5,mast,2317\nday,n,x\nTS,RN,m/s\n2024-01-01,1,1.5\n2024-01-02,2,2\n", "auto=x", "1.5 2");
    let tickers = "Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-02,1,2\n2024-01-01,3,4\n";
    let mut wanted = options("time=Date");
    wanted.observed.push(Request { columns: "Close B".into(), kind: Kind::Auto });
    let folder = Folder::new();
    assert_eq!(show(&data::read(&[folder.write("t.csv", tickers)], &wanted).unwrap()), "4 2");
    gives("t.csv", "id,x\na,skip\na,1\na,2\n", "", "skip 1 2");
}

#[test]
fn named_columns_make_a_table() {
    gives("t.txt", "1.5  2.5 3.5\n 4.5 5.5 6.5\n", "auto=x1", "2.5 5.5");
    gives("t.txt", "a\tb\nb\ta\n", "auto=x1 header=no", "b a");
    gives("t.txt", "u v\n1 2\n3 4\n", "auto=v", "2 4");
    gives("t.dat", "u:v\n1:2\n3:4\n", "auto=v separator=:", "2 4");
}

#[test]
fn an_option_that_would_do_nothing_is_refused() {
    for (name, content, settings) in [
        ("t.csv", "x\n1\n", "tokens=chars"),
        ("t.csv", "x\n1\n", "gaps=split"),
        ("t.csv", "x\n1\n", "time-format=%Y"),
        ("t.csv", "x\n1\n", "bin=10"),
        ("t.csv", "t,x\n1,1\n", "time=t gaps=zero"),
        ("t.csv", "id,a,b\nu,1,2\n", "time=a layout=wide"),
        ("t.fa", ">a\nACGT\n", "tokens=words"),
        ("t.jsonl", "{\"x\": 1}\n", "separator=;"),
        ("t.bg", "chr1\t0\t10\t1\n", "sequence=start"),
    ] {
        refuses(name, content, settings, "would do nothing");
    }
}

#[test]
fn ids_keep_every_digit_and_one_spelling() {
    let ids = "{\"id\": 123456789012345678901, \"x\": 1}\n{\"id\": 123456789012345678902, \"x\": 2}\n";
    gives("t.jsonl", ids, "sequence=id", "1 | 2");
    gives("t.csv", "id,x\n\u{e9},1\ne\u{301},2\n", "sequence=id", "1 2");
}

#[test]
fn too_many_columns_are_refused() {
    let row = |cell: fn(usize) -> String| (0..200_000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let table = row(|column| format!("c{column}")) + &row(|column| (column % 7).to_string());
    refuses("t.csv", &table, "", "200000 columns is more than the limit");
    assert_eq!(read("t.csv", &table, "layout=wide").corpus.observations(), 200_000);
}
