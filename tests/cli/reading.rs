//! Files that are easy to misread, from `tests/faults`. The right values come from a separate NumPy implementation.

use std::io::Write;
use std::process::Stdio;

use crate::*;

fn stays(shell: &Shell) -> Vec<f64> {
    let transitions = numbers(&shell.read_json("m.json")["transitions"]);
    vec![transitions[0], transitions[3]]
}

fn formats() -> Shell {
    Shell::of_fault("formats")
}

fn pipe(shell: &Shell, arguments: &str, file: &str) -> String {
    let mut child = shell.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&shell.read(file)).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn absent_hours_are_missing_steps() {
    let shell = Shell::of_fault("time_gaps");
    assert_eq!(shell.json("train gaps.csv --time time -n 2 -o m.json")["observations"], 212);
    assert_within(&stays(&shell), &[0.920, 0.904], 0.001);
    assert_eq!(shell.run("decode m.json gaps.csv").column("state").len(), 212);
    assert_eq!(
        numbers(&shell.json("decode m.json gaps.csv --posteriors --draws 1")["sequences"][0]["probabilities"]).len(),
        424
    );
    assert_eq!(shell.run("decode m.json gaps.csv --segments").numbers("end").last(), Some(&212.0));
    assert_eq!(
        pipe(&shell, "decode m.json - --filtered", "gaps.csv"),
        shell.run("decode m.json gaps.csv --filtered").stdout
    );
    assert!(shell.run("report m.json gaps.csv").stdout.contains("212 observations"));

    assert!(shell.run("train gaps.csv -n 2").stderr.contains("warning: the dates in time skip 187"));
    shell.run("train gaps.csv --time time --gaps ignore -n 2 -o m.json");
    assert_within(&stays(&shell), &[0.87, 0.85], 0.01);
    shell.run("train gaps.csv --time time --gaps split -n 2 -o m.json");
    assert_eq!(
        pipe(&shell, "decode m.json - --filtered", "gaps.csv"),
        shell.run("decode m.json gaps.csv --filtered").stdout
    );
}

#[test]
fn deleted_rows_fit_and_score_as_empty_ones() {
    let shell = formats();
    let row = |hour: usize, cell: String| format!("2023-05-{:02} {:02}:00,{cell}\n", 1 + hour / 24, hour % 24);
    let value = |hour: usize| (6.0 * (hour / 11 % 2) as f64 + (hour as f64 * 1.7).sin()).to_string();
    let is_kept = |hour: &usize| hour * hour % 13 < 9 && !(100..140).contains(hour);
    let deleted: String = (0..=390).filter(is_kept).map(|hour| row(hour, value(hour))).collect();
    let empty: String =
        (0..=390).map(|hour| row(hour, if is_kept(&hour) { value(hour) } else { String::new() })).collect();
    let fit = |name: &str, rows: &str| {
        shell.write(name, format!("t,x\n{rows}"));
        shell.run(&format!("train {name} --time t --init model.json --plain -o m.json"));
        let model = shell.read_json("m.json");
        let score = shell.json(&format!("score m.json {name}"));
        let parts =
            [&model["transitions"], &model["emission"]["means"], &model["data"]["trace"], &score["log_likelihood"]];
        parts.map(numbers).concat()
    };
    assert_within(&fit("deleted.csv", &deleted), &fit("empty.csv", &empty), 1e-10);
}

#[test]
fn a_model_without_a_grid_never_infers_one() {
    let shell = formats();
    shell.write("d.csv", "t,x\n1,0\n2,6\n3,0\n9,6\n");
    assert_eq!(shell.json("score model.json d.csv --time t"), shell.json("score model.json d.csv"));
    assert_ne!(shell.json("score model.json d.csv --time t --gaps missing"), shell.json("score model.json d.csv"));
}

#[test]
fn daily_prices_fit_as_they_do_without_a_time() {
    let shell = Shell::of_fault("percent_as_symbols");
    assert_eq!(shell.json("train quotes.csv -n 2 --time Date"), shell.json("train quotes.csv -n 2"));
}

#[test]
fn repeated_times_name_their_cause() {
    let shell = Shell::of_fault("time_interleaves_animals");
    let train = "train tracks.csv --columns ground-speed --time timestamp -n 2 -o m.json";
    shell.fails(train, 1, &["--sequence individual-local-identifier"]);
    shell.run(&format!("{train} --sequence individual-local-identifier"));
    assert_within(&stays(&shell), &[0.923, 0.923], 0.001);
    Shell::of_fault("time_duplicates").fails("train twice.csv --time time -n 2", 1, &["line 102", "duplicated rows"]);
}

#[test]
fn ties_in_a_newest_first_file_are_reversed_with_it() {
    let shell = Shell::of_fault("time_ties_newest_first");
    shell.fails("train trades.csv --time date -n 3", 1, &["repeat the time", "--gaps ignore"]);
    shell.run("train trades.csv --time date --gaps ignore -n 3 -o m.json");
    let states = shell.run("decode m.json trades.csv --segments").numbers("state");
    assert!(states.len() > 3 && states.windows(2).all(|pair| pair[1] == (pair[0] + 1.0) % 3.0), "{states:?}");
    Shell::of_fault("newest_first_unchecked").fails("train epoch.csv -n 3", 1, &["run backwards", "--time time"]);
}

#[test]
fn numbers_stay_numbers() {
    for (folder, arguments, expected) in [
        ("percent_as_symbols", "quotes.csv", 0.955),
        ("missing_token_in_integers", "fred.csv", 0.990),
        ("sentinel_999", "temp.csv --missing -999", 0.985),
    ] {
        let shell = Shell::of_fault(folder);
        shell.run(&format!("train {arguments} -n 2 -o m.json"));
        let file = arguments.split(' ').next().unwrap();
        assert_within(&[shell.agreement(&format!("decode m.json {file}"))], &[expected], 0.01);
    }
    assert!(Shell::of_fault("sentinel_999").run("train temp.csv -n 2").stderr.contains("--missing -999"));
    for column in ["Close", "Volume", "Return"] {
        let fit = Shell::of_fault("yfinance_header").json(&format!("train acme.csv --columns {column} -n 2"));
        assert_eq!(fit["observations"], 30);
    }
}

#[test]
fn text_is_a_table_or_digits_when_it_must_be() {
    let shell = Shell::of_fault("columns_ignored_in_text");
    let fit = shell.json("train sensor.txt --columns x1 -n 2 -o m.json");
    assert_eq!((&fit["sequences"], &fit["observations"]), (&1.into(), &40.into()));
    assert_within(&numbers(&shell.json("score m.json sensor.txt")["log_likelihood"]), &[-67.947], 0.001);
    let shell = Shell::of_fault("digit_strings");
    shell.fails("train actions.txt -n 2", 1, &["--tokens chars"]);
    assert_eq!(shell.json("train actions.txt -n 2 --tokens chars")["sequences"], 6);
}

#[test]
fn genome_tracks_are_segmented_in_bases() {
    let shell = Shell::of_fault("bedgraph");
    assert_eq!(shell.json("train cov.bedgraph -n 2 -o m.json")["observations"], 1000);
    assert_within(&numbers(&shell.read_json("m.json")["emission"]["rates"]), &[0.09, 5.1], 0.15);
    let ends = |bed: String| {
        let cells: Vec<_> = bed.lines().map(|line| line.split('\t').collect::<Vec<_>>()).collect();
        assert!(cells.windows(2).all(|pair| pair[0][2] == pair[1][1]));
        [cells[0][0], cells[0][1], cells[cells.len() - 1][2]].join(" ")
    };
    assert_eq!(ends(shell.run("decode m.json cov.bedgraph --segments").stdout), "chr1 0 100000");

    let shell = Shell::of_fault("chromhmm_missing_2");
    shell.run("train cell_chr1_binary.txt -n 2 --missing 2 --bin-size 50 -o m.json");
    assert_eq!(ends(shell.run("decode m.json cell_chr1_binary.txt --segments").stdout), "chr1 0 10000");
}

#[test]
fn unknown_spellings_of_time_are_refused() {
    let shell = formats();
    for file in ["syslog.csv", "ymd.csv", "elapsed.csv"] {
        shell.fails(&format!("decode model.json {file} --time t"), 1, &["line 2", "--time-format"]);
    }
    shell.run("train ymd.csv --time t --time-format %y-%m-%d --init model.json -o m.json");
    assert_eq!(shell.run("decode m.json ymd.csv").column("t"), ["24-01-30", "24-01-31", "24-02-01"]);
}

#[test]
fn parquet_keeps_its_times_and_ids() {
    let shell = formats();
    let cells =
        |file: &str, name: &str| shell.run(&format!("decode model.json {file}.parquet --time {name}")).column(name);
    assert_eq!(cells("ns", "t"), ["2024-01-31T08:30:00", "2024-01-31T08:30:00.00000009"]);
    assert_eq!(cells("int96", "t"), ["2024-01-01T00:00:00", "9999-12-31T00:00:00"]);
    assert_eq!(cells("local", "t"), ["2024-01-01T23:00:00", "2024-01-02T00:00:00"]);
    let ids = |file: &str| {
        shell.run(&format!("score model.json {file}.parquet --sequence id --per-sequence")).column("sequence")
    };
    assert_eq!(ids("decimal"), ["1234567890123456789", "1234567890123456790"]);
    assert_eq!(ids("uuid"), ["00000000-0000-0000-0000-000000000080", "00000000-0000-0000-0000-000000000081"]);
}

#[test]
fn symbols_mean_the_same_in_every_format() {
    let shell = formats();
    shell.run("train na.parquet --columns s -n 1 -o m.json");
    assert_eq!(shell.read_json("m.json")["emission"]["symbols"].to_string(), r#"["AS","EU","NA"]"#);
    let files = ["booleans.csv", "booleans.jsonl", "booleans.parquet"];
    for (trained, family) in files.iter().cartesian_product(["", "--family categorical"]) {
        shell.run(&format!("train {trained} --columns s -n 1 {family} -o m.json"));
        let scores = files.map(|file| number(&shell.json(&format!("score m.json {file}"))["log_likelihood"]));
        assert_within(&scores, &[(4.0_f64 / 27.0).ln(); 3], 1e-9);
    }
    shell.run("train bar.csv --columns feats -n 1 -o m.json");
    assert_eq!(shell.read_json("m.json")["emission"]["symbols"].to_string(), r#"["A|B","A|C","D|B"]"#);
}

#[test]
fn a_models_own_spellings_prevail() {
    let shell = Shell::new();
    let model = r#"{"start": [1], "transitions": [[1]], "emission": {"family": "categorical", "columns": ["s"],
        "symbols": SYMBOLS, "probabilities": [[0.25, 0.75]]}}"#;
    for (symbols, cells) in
        [(r#"["False", "True"]"#, "true\n0"), (r#"["NA", "."]"#, "NA\n."), (r#"["=x", "y"]"#, "'=x\ny")]
    {
        shell.write("m.json", model.replace("SYMBOLS", symbols));
        shell.write("d.csv", format!("s\n{cells}\n"));
        assert_within(&numbers(&shell.json("score m.json d.csv")["log_likelihood"]), &[0.1875_f64.ln()], 1e-12);
        shell.run("sample m.json -o s.csv");
        shell.run("score m.json s.csv");
    }
}

#[test]
fn ordinary_files_are_read() {
    let shell = formats();
    for (file, expected) in [
        ("objects.jsonl", " 0.5 6.5"),
        ("records.json", "0.5 1.5 2.5 3.5 4.5"),
        ("nat.npy", "3 "),
        ("lz4.parquet", "0.1 6.2"),
        ("half.parquet", "0.1 6.2"),
        ("half.npy", "1 1"),
        ("p.csv.zst", "0.1 6.2"),
        ("newline.tsv", "0.1 6.2"),
        ("nan.jsonl", ""),
        ("comma.csv --time t", "0.5"),
    ] {
        assert_eq!(shell.run(&format!("decode model.json {file}")).column("x").join(" "), expected, "{file}");
    }
    assert_eq!(shell.run("decode model.json half.parquet --columns h").column("h"), ["1", "1"]);
    assert_eq!(shell.json("train vectors.jsonl -n 1")["observations"], 5);
    shell.fails("decode model.json a.npz", 1, &["archive"]);
    for directory in ["hive", "spark"] {
        let mut command = shell.command("score model.json --sequence user --per-sequence");
        let output = command.arg(repository().join("tests/faults/formats").join(directory)).output().unwrap();
        let rows: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().map(|line| &line[..4]).collect();
        assert_eq!(rows, ["sequ", "a,2,", "b,2,"]);
    }
}

#[test]
fn named_columns_match_by_position_only_if_there_is_one() {
    let shell = formats();
    shell.write("one.csv", "day,y\n2024-01-01,0\n");
    assert!(shell.run("score model.json one.csv").stderr.contains("y stands in for the model's x"));
    shell.write("two.csv", "a,b\n0.5,1.5\n2.5,0.1\n");
    shell.fails("score model.json two.csv", 1, &["no column \"x\""]);
    shell.write("bare.csv", "0.5,1.5\n2.5,0.1\n");
    shell.run("train bare.csv --columns x0,x1 -n 1 -o bare.json");
    assert_eq!(shell.json("score bare.json two.csv"), shell.json("score bare.json bare.csv"));
}
