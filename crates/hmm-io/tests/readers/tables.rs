//! Delimited tables as people save them.

use crate::*;

const CLEAN: &str = "id,x,n\na,1.5,3\na,-2.25,0\nb,1000.5,7\n";

/// A test for each way of saving `CLEAN`, both with its columns named and with all left to be found.
macro_rules! variations {
    ($($name:ident: $content:expr,)+) => {$(
        #[test]
        fn $name() {
            gives("t.csv", $content, "numbers=x,n sequence=id", "1.5/3 -2.25/0 | 1000.5/7");
            let message = attempt("t.csv", $content, "").unwrap_err().to_lowercase();
            assert!(message.ends_with("id, x, n"), "{message}");
        }
    )+};
}

fn utf16(bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect()
}

variations! {
    clean: CLEAN,
    byte_order_mark: format!("\u{feff}{CLEAN}"),
    utf16_little_endian: utf16(u16::to_le_bytes),
    utf16_big_endian: utf16(u16::to_be_bytes),
    crlf: CLEAN.replace('\n', "\r\n"),
    bare_carriage_returns: CLEAN.replace('\n', "\r"),
    no_final_line_end: CLEAN.trim_end(),
    tabs: CLEAN.replace(',', "\t"),
    bars: CLEAN.replace(',', "|"),
    semicolons_with_decimal_commas: CLEAN.replace(',', ";").replace('.', ","),
    thousands_beside_a_decimal_mark: CLEAN.replace("1000.5", "\"1,000.5\""),
    quoted_cells: "\"id\",\"x\",\"n\"\r\n\"a\",\"1.5\",\"3\"\r\n\"a\", \"-2.25\" ,0\r\nb,1000.5,\"7\"",
    spaces_around_cells: CLEAN.replace(',', " , "),
    header_in_capitals: CLEAN.replace("id,x,n", " ID,X ,N"),
    title: format!("Results, 2024\n\n{CLEAN}"),
    padded_title: format!("Results,,\n,,\n{CLEAN}"),
    excel_separator_line: format!("sep=;\n{}", CLEAN.replace(',', ";")),
    empty_rows: CLEAN.replace("\nb", "\n\n  \n,,\nb") + ",,\n\n",
    trailing_separators: CLEAN.replace('\n', ",\n"),
    unnamed_index: ",id,x,n\n0,a,1.5,3\n1,a,-2.25,0\n2,b,1000.5,7\n",
    row_numbers_missing_from_the_header: "id,x,n\n1,a,1.5,3\n2,a,-2.25,0\n3,b,1000.5,7\n",
    interleaved_sequences: "id,x,n\na,1.5,3\nb,1000.5,7\na,-2.25,0\n",
    counts_with_a_point: CLEAN.replace(",3", ",3.0"),
    typographic_minus: CLEAN.replace('-', "−"),
    gzipped_in_two_members: [gzip(&CLEAN.as_bytes()[..9]), gzip(&CLEAN.as_bytes()[9..])].concat(),
    zstd_compressed: zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
}

#[test]
fn ids_are_text() {
    let dataset = read("t.csv", "id,x\n007,1\n7,5\n007,2\n", "numbers=x sequence=id");
    assert_eq!(show(&dataset), "1 2 | 5");
    assert_eq!([dataset.sequence_name(0), dataset.sequence_name(1)], ["007", "7"]);
    assert_located(&dataset, 0, 1, "t.csv, line 4");
}

#[test]
fn no_header() {
    let dataset = read("t.csv", "1.5,3\n2,4\n", "numbers=speed,count");
    assert_eq!(show(&dataset), "1.5/3 2/4");
    assert_notes(&dataset, "--header yes");
    gives("t.csv", "a,1.5\nb,2\n", "numbers=x1 sequence=x0", "1.5 | 2");
    gives("t.csv", "H\nT\nH\n", "", "H T H");
    gives("t.csv", "up\ndown\n", "header=no", "up down");
    gives("t.csv", "7\n1\n5\n", "header=yes", "1 5");
    gives("t.csv", "0,1\n0.5,1.5\n2.5,3.5\n", "numbers=0,1", "0.5/1.5 2.5/3.5");
    gives("t.csv", "# x,y\n1,2\n3,5\n", "numbers=x,y", "1/2 3/5");
}

#[test]
fn missing_values() {
    gives("t.csv", "id,x,s\na,,NA\na,nan,b\na,Na,\n", "numbers=x symbols=s", "?/? ?/b ?/?");
    gives("t.csv", "x,y\n1,2\n,\n3,4\n,\n", "numbers=x,y", "1/2 ?/? 3/4");
    gives("t.csv", "x\n1\n\"\"\n3\n", "", "1 ? 3");
}

#[test]
fn a_blank_line_in_one_column_is_ambiguous() {
    const GAP: &str = "x\n1\n\n5\n";
    refuses("t.csv", GAP, "", "t.csv, line 3: a blank line in a table of one column may be a missing value");
    gives("t.csv", GAP, "blank=missing", "1 ? 5");
    gives("t.csv", GAP, "blank=separator", "1 | 5");
    gives("t.csv", GAP, "blank=skip", "1 5");
    gives("t.csv", "x\n1\n5\n\n\n", "", "1 5");
}

#[test]
fn a_comma_before_three_digits_is_ambiguous() {
    const THOUSAND: &str = "id;x\na;1,234\na;7\n";
    refuses("t.csv", THOUSAND, "", "line 2, column x: \"1,234\" may have a decimal mark or a thousands separator");
    gives("t.csv", THOUSAND, "decimal=,", "1.234 7");
    gives("t.csv", THOUSAND, "decimal=.", "1234 7");
    gives("t.csv", "x\n1,234\n0,5\n", "", "1.234 0.5");
    refuses("t.csv", "x\n1.234\n0,5\n", "", "--decimal");
}

#[test]
fn a_legacy_encoding_must_be_named() {
    refuses("t.csv", b"word\nthe\ncaf\xe9\n", "", "line 3: the text is not UTF-8; name its encoding");
    gives("t.csv", b"word\nthe\ncaf\xe9\n", "encoding=latin1", "the café");
    refuses("t.csv", &utf16(u16::to_le_bytes)[2..], "", "--encoding utf-16le");
}

#[test]
fn bad_tables_name_place_and_cause() {
    refuses("t.csv", "x,y\n1,2\n3\n4,5\n", "numbers=x", "t.csv, line 3: the header has 2 cells, but this row has 1");
    refuses("t.csv", "x,y\n1,2,3\n4,5,6\n", "", "choose what to model");
    refuses("t.csv", "x,y\n1,2,3\n4,5,6\n", "numbers=x", "line 2: the header has 2 cells, but this row has 3");
    refuses("t.csv", "x,y\n1,\"a\nb\"\nabc,c\n", "numbers=x", "t.csv, line 4, column x: \"abc\" is not a number");
    refuses("t.csv", "x\n1\n1e999\n", "", "line 3, column x: \"1e999\" is not finite");
    refuses("t.csv", "x,y\n1,a\n2,\"b\n3,c\n", "numbers=x", "line 3: a quote is opened and never closed");
    refuses("t.csv", "id,x\na,1\n,2\n", "sequence=id", "line 3, column id: the row has no sequence id");
    refuses("t.csv", "id,x\na,1\na,5\nTotal,6\n", "", "line 4: the last row is a total");
    for empty in ["", "\n\n", "x\n", "id,x\n,\n"] {
        refuses("t.csv", empty, "", "t.csv: the input has no observations");
    }
}

#[test]
fn a_quote_is_a_token_between_tabs() {
    gives("t.tsv", "word\ttag\n\"\tPUNCT\nhi\tX\n\"\tPUNCT\n", "symbols=word", "\" hi \"");
}

#[test]
fn wide_rows_are_sequences() {
    const WIDE: &str = "id,w,t1,t2,t3\np,2,a,,b\nq,1,b,a,\nr,3,a\n";
    let dataset = read("t.csv", WIDE, "layout=wide weights=w");
    assert_eq!(show(&dataset), "a ? b | b a | a");
    assert_eq!((dataset.sequence_name(2), dataset.corpus.weight(2)), ("r".into(), 3.0));
    assert_eq!(dataset.groups, [["symbol"]]);
    assert_located(&dataset, 1, 1, "line 3, position 2");
    gives("t.csv", WIDE, "layout=wide symbols=t2..t3", "? b | a");
    gives("t.csv", "who,2001,2002\nann,1.5,2\nbob,3,4\n", "layout=wide", "1.5 2 | 3 4");
    gives("t.csv", "1,2\n2,1,1,2\n", "layout=wide", "1 2 | 2 1 1 2");
    gives("t.csv", "sequence,symbol\n0,a\n0,b\n", "layout=wide symbols=symbol remembered", "a b");
}

#[test]
fn time_orders_each_sequence() {
    gives("t.csv", "id,t,x\na,2,5\nb,1,7\na,1,3\na,10,4\n", "sequence=id time=t gaps=ignore", "3 5 4 | 7");
    for [late, early] in [
        ["2024-02-01", "2024-01-31"],
        ["01.02.2024", "31.01.2024"],
        ["2/1/24", "1/31/24"],
        ["1 Feb 2024", "31 Jan 2024"],
        ["\"Feb 1, 2024\"", "\"January 31, 2024\""],
        ["2024-02", "2023-12"],
        ["2024-01-31 08:30:01", "2024-01-31T08:30:00.5"],
        ["2024-01-31T08:30:00.5", "2024-01-31 08:30:00"],
        ["2024-01-31 1:00 PM", "2024-01-31 12:30 AM"],
        ["2024-10-27T02:10:00+01:00", "2024-10-27T02:50:00+02:00"],
    ] {
        let table = format!("when,x\n{late},2\n{early},1\n");
        gives("t.csv", &table, "time=when", "1 2");
        refuses("t.csv", &table, "", "line 3, column when: the dates run backwards; pass --time when");
    }
    refuses("t.csv", "d,x\n01/02/2024,1\n02/01/2024,2\n", "time=d", "whether the day or the month is first");
    refuses("t.csv", "d,x\n2024-01-01,1\nsoon,2\n", "time=d", "line 3, column d: \"soon\" is not a number or a date");
}

#[test]
fn dates_may_start_again_with_each_sequence() {
    const PANEL: &str = "id,year,x\na,2001,1\na,2002,5\nb,2001,2\nb,2002,9\n";
    assert!(!read("t.csv", PANEL, "sequence=id").notes.concat().contains("goes back"));
    assert_notes(&read("t.csv", PANEL, ""), "line 4, column year: the date goes back");
}
