//! Filtering, segments, draws, forecasts and classes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::commands::with_models;
use crate::{Shell, assert_within};

fn poisson(rate: f64, count: u32) -> f64 {
    (1..=count).fold((-rate).exp(), |mass, k| mass * rate / f64::from(k))
}

#[test]
fn filtering_a_prefix_gives_the_prefix_to_the_last_digit() {
    let shell = with_models();
    let table = shell.run("sample counts.json --sequences 2 --length 700").stdout;
    // Later rows bring a gap and a huge count, each of which changes the formula that a family would choose.
    shell.write("all.csv", format!("{table}1,NA\n1,50000\n"));
    let filtered = |file: &str| shell.run(&format!("decode counts.json {file} --sequence sequence --filtered")).stdout;
    let whole = filtered("all.csv");
    for lines in [2, 3, 500, 1200] {
        shell.write("prefix.csv", table.split_inclusive('\n').take(lines).collect::<String>());
        assert_eq!(filtered("prefix.csv"), whole.split_inclusive('\n').take(lines).collect::<String>());
    }
    let piped = shell
        .command("decode counts.json - --sequence sequence --filtered")
        .stdin(std::fs::File::open(shell.path("all.csv")).unwrap())
        .output();
    assert_eq!(piped.unwrap().stdout, whole.as_bytes());
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    let shell = with_models();
    let mut command = shell.command("decode counts.json - --filtered");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap));
    input.write_all(b"id,count\na,18\n").unwrap();
    assert_eq!(answers.next().unwrap(), "id,count,state,p0,p1");
    let first: f64 = answers.next().unwrap().split(',').nth(3).unwrap().parse().unwrap();
    assert_within(&[first], &[poisson(10.0, 18) / (poisson(10.0, 18) + poisson(30.0, 18))], 1e-13);
    input.write_all(b"b,40\n").unwrap();
    assert!(answers.next().unwrap().starts_with("b,40,1,"));
    input.write_all(b"c,9\nd,-1\n").unwrap();
    assert!(answers.next().unwrap().starts_with("c,9,0,"));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(1) && String::from_utf8(output.stderr).unwrap().contains("line 5"));
}

#[test]
fn a_newest_first_download_is_never_filtered_backwards() {
    let shell = with_models();
    shell.write("days.csv", "date,count\n2024-01-03,9\n2024-01-02,11\n2024-01-01,33\n");
    shell.fails("decode counts.json days.csv --filtered", 1, &["backwards", "--time"]);
    let piped = |flags: &str| {
        let days = std::fs::File::open(shell.path("days.csv")).unwrap();
        shell.command(&format!("decode counts.json - --filtered {flags}")).stdin(days).output().unwrap()
    };
    assert!(String::from_utf8(piped("").stderr).unwrap().contains("line 3: the dates run backwards"));
    assert!(piped("--time date").stdout.starts_with(b"date,count,state,p0,p1\n2024-01-01,33,1,"));
}

#[test]
fn a_fit_to_one_sequence_filters_from_the_stationary_distribution() {
    let shell = with_models();
    shell.run("sample counts.json --length 300 -o one.csv");
    shell.run("train one.csv --columns count --states 2 -o fit.json");
    shell.write("new.csv", "count\n18\n");
    let (default, fitted) = (
        shell.run("decode fit.json new.csv --filtered"),
        shell.run("decode fit.json new.csv --filtered --start fitted"),
    );
    assert!(default.stderr.contains("long-run shares") && (0.1..0.9).contains(&default.numbers("p0")[0]));
    assert!(!(1e-6..1.0 - 1e-6).contains(&fitted.numbers("p0")[0]));
}

#[test]
fn segments_are_half_open_and_bed_for_fasta() {
    let shell = with_models();
    shell.write(
        "upper.json",
        String::from_utf8(shell.read("letters.json")).unwrap().replace("\"a\", \"b\"", "\"A\", \"C\""),
    );
    shell.write("genome.fa", ">one first\nAAAAAcc\nccNC\n>two\nCCC\n");
    assert_eq!(
        shell.run("decode upper.json genome.fa --segments").stdout,
        "one\t0\t5\t0\none\t5\t11\t1\ntwo\t0\t3\t1\n"
    );
    shell.write("days.csv", "date,count\n2024-01-01,9\n2024-01-02,11\n2024-01-03,33\n");
    let runs = shell.run("decode counts.json days.csv --segments");
    assert_eq!(
        ["start", "end", "state", "first_date"].map(|name| runs.column(name).join(" ")),
        ["0 2", "2 3", "0 1", "2024-01-01 2024-01-03"]
    );
}

#[test]
fn draws_follow_the_posterior() {
    let shell = with_models();
    shell.write("data.csv", "count\n18\n19\n");
    let run = shell.run("decode counts.json data.csv --posteriors --draws 1500");
    let share = (0..1500).map(|draw| run.numbers(&format!("draw{draw}"))[1]).sum::<f64>() / 1500.0;
    assert_within(&[share], &run.numbers("p1")[1..], 0.05);
}

#[test]
fn forecasts_mix_the_states() {
    let shell = with_models();
    shell.write("data.csv", "count\n0\n");
    let run = shell.run("forecast counts.json data.csv --steps 2 --quantiles 0.3,0.95");
    assert_within(&[run.numbers("p0"), run.numbers("count_mean")].concat(), &[0.9, 0.82, 12.0, 13.6], 1e-7);
    for (name, level) in [("count_q0.3", 0.3), ("count_q0.95", 0.95)] {
        let reached =
            |&most: &u32| (0..=most).map(|x| 0.9 * poisson(10.0, x) + 0.1 * poisson(30.0, x)).sum::<f64>() >= level;
        assert_eq!(run.numbers(name)[0], f64::from((0..).find(reached).unwrap()));
    }

    shell.write("data.txt", "b b\n");
    let symbols = shell.run("forecast letters.json data.txt");
    // P(state 1 | b b) = 0.738 / 0.756, and then one transition and one emission.
    let next = 0.1 + 0.8 * 0.738 / 0.756;
    assert_eq!(symbols.column("symbol_1"), ["b"]);
    assert_within(&symbols.numbers("symbol_1_p"), &[0.1 + 0.8 * next], 1e-12);

    let normal = r#"{"start": [1], "transitions": [[1]], "emission": {"family": "gaussian", "columns": ["count"], "means": [[5]], "variances": [[4]]}}"#;
    shell.write("normal.json", normal);
    assert_within(
        &shell.run("forecast normal.json data.csv --quantiles 0.975").numbers("count_q0.975"),
        &[5.0 + 2.0 * 1.959963984540054],
        1e-7,
    );
}

#[test]
fn classes_share_an_alphabet_and_keep_their_names() {
    let shell = Shell::new();
    shell.write("train.csv", "id,kind,word\n1,../up,a\n1,../up,a\n2,../up,a\n2,../up,b\n3,Up,b\n3,Up,c\n");
    shell.run("train train.csv --sequence id --columns word --by kind --states 1 --pseudocount 0 -o models");
    assert_eq!(std::fs::read_dir(shell.path("models")).unwrap().count(), 2);
    shell.write("new.csv", "id,word\nx,b\ny,c\n");
    let run = shell.run("classify models new.csv");
    assert_eq!(run.column("class")[1], "Up");
    assert_within(&run.numbers("p_../up"), &[0.5, 0.0], 1e-12);
    assert_within(&shell.run("classify models new.csv --equal-priors").numbers("p_../up"), &[1.0 / 3.0, 0.0], 1e-12);
    shell.write("mixed.csv", "id,word\nz,a\nz,c\n");
    shell.fails("classify models mixed.csv", 1, &["sequence z", "--pseudocount"]);
    shell.fails("train train.csv --sequence id --columns word --by id --states 1 -o models", 1, &["one more class"]);
}
