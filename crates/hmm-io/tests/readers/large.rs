//! Files of many chunks, where the joins can go wrong.

use crate::*;

/// Reads with several numbers of threads, checking each result.
fn on_any_pool(name: &str, content: &str, settings: &str, check: impl Fn(Dataset)) {
    for threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        check(pool.install(|| read(name, content, settings)));
    }
}

#[test]
fn quoted_line_ends_across_chunks() {
    // Nearly every line end is inside a cell, and what follows it looks like a row.
    let rows = (0..40_000).map(|n| format!("s{},{n},\"{}\"\n", n / 1000, "\nq,1,\"\"".repeat(9)));
    let content = format!("id,x,note\n{}", rows.collect::<String>());
    on_any_pool("t.csv", &content, "numbers=x sequence=id records", |dataset| {
        assert_eq!(dataset.corpus.sequences(), 40);
        assert!(written(&dataset) == content);
        assert_located(&dataset, 39, 999, "line 399992");
    });
}

#[test]
fn the_first_error_is_reported() {
    let good = "1.25,7\n".repeat(200_000);
    refuses("t.csv", format!("x,y\n{good}oops,1\n{good}1\n"), "numbers=x", "line 200002, column x: \"oops\"");
}

#[test]
fn empty_rows_across_chunks() {
    let content = format!("x,y\n1,2\n{0}3,4\n{0}", ",\n".repeat(400_000));
    assert_eq!(read("t.csv", content, "numbers=x,y").corpus.observations(), 400_002);
}

#[test]
fn a_large_alphabet_on_very_long_lines() {
    let line = (0..150_000).map(|n| (n * 7 % 150_000).to_string()).collect::<Vec<_>>().join(" ");
    on_any_pool("t.txt", &format!("{line}\n{line}"), "", |dataset| {
        assert!(show(&dataset) == format!("{line} | {line}"));
        assert!(alphabet(&dataset).iter().zip(0..150_000).all(|(symbol, n)| *symbol == n.to_string()));
        assert_located(&dataset, 1, 149_999, "line 2, position 150000");
    });
}

#[test]
fn unwrapped_characters_across_chunks() {
    let lengths = |dataset: Dataset| [0, 1].map(|sequence| dataset.corpus.rows(sequence).len());
    assert_eq!(lengths(read("t.fa", format!(">a\n{}\n>b\nAC\n", "ACGTn".repeat(400_000)), "")), [2_000_000, 2]);
    assert_eq!(lengths(read("t.txt", format!("{}\r\nab\r\n", "é 字".repeat(400_000)), "tokens=chars")), [1_200_000, 2]);
}
