//! Arguments, output and errors.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::{Shell, assert_within, number, numbers};

const COUNTS: &str = r#"{"start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
    "emission": {"family": "poisson", "columns": ["count"], "rates": [[10], [30]]}}"#;
const LETTERS: &str = r#"{"start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.1, 0.9]],
    "emission": {"family": "categorical", "symbols": ["a", "b"], "probabilities": [[0.9, 0.1], [0.1, 0.9]]}}"#;

pub fn with_models() -> Shell {
    let shell = Shell::new();
    shell.write("counts.json", COUNTS);
    shell.write("letters.json", LETTERS);
    shell
}

#[test]
fn training_on_a_sample_recovers_the_model_and_remembers_how_to_read() {
    let shell = with_models();
    shell.run("sample counts.json --sequences 200 --length 100 -o data.csv");
    let fit = shell.json("train data.csv --sequence sequence --states 2 -o fit.bin");
    assert_eq!(
        (&fit["family"], &fit["stop"], number(&fit["sequences"]), number(&fit["parameters"])),
        (&"poisson".into(), &"converged".into(), 200.0, 5.0)
    );
    assert_eq!(numbers(&fit["trace"]).len() as f64, number(&fit["iterations"]) + 1.0);
    let model = shell.json("show fit.bin");
    assert_within(&numbers(&model["emission"]["rates"]), &[10.0, 30.0], 0.2);
    assert_within(&numbers(&model["transitions"]), &[0.9, 0.1, 0.1, 0.9], 0.01);
    let score = shell.json("score fit.bin data.csv");
    assert_within(&numbers(&score["log_likelihood"]), &numbers(&fit["log_likelihood"]), 1e-7);
    assert_eq!(numbers(&score["per_sequence"]).len(), 200);
    assert!(shell.run("decode fit.bin data.csv --posteriors").stdout.starts_with("sequence,count,state,p0,p1\n"));
}

#[test]
fn samples_of_text_read_back_in_every_style() {
    let shell = with_models();
    shell.write("letters.json", LETTERS.replace("\"a\", \"b\"", "\"A\", \"C\""));
    shell.fails("sample letters.json -o a.npy", 2, &["not .npy"]);
    shell.fails("sample counts.json -o a.txt", 2, &[".csv"]);
    for (file, length) in [("a.txt", 1), ("b.txt", 9), ("c.fa", 150), ("d.csv", 9), ("e.txt", 70_000)] {
        shell.run(&format!("sample letters.json --sequences 3 --length {length} -o {file}"));

        let fit = shell.json(&format!("train {file} --states 1"));
        assert_eq!([number(&fit["sequences"]), number(&fit["observations"])], [3.0, 3.0 * f64::from(length)], "{file}");
    }
}

#[test]
fn model_bytes_do_not_depend_on_threads_or_conversion() {
    let shell = with_models();
    shell.run("sample letters.json --sequences 40 --length 3000 -o data.txt");
    for threads in [1, 2, 7] {
        shell.run(&format!("train data.txt --states 3 --max-iterations 40 --threads {threads} -o {threads}.json"));
    }
    shell.run("show 2.json -o converted.bin");
    shell.run("show converted.bin -o converted.json");
    assert!(["2.json", "7.json", "converted.json"].iter().all(|name| shell.read(name) == shell.read("1.json")));
}

#[test]
fn several_files_plain_or_gzipped_form_one_corpus() {
    let shell = with_models();
    shell.write("one.txt", "a b b\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"b a\n").unwrap();
    shell.write("two.txt.gz", gzip.finish().unwrap());
    shell.write("both.txt", "a b b\nb a\n");
    assert_eq!(shell.json("score letters.json one.txt two.txt.gz"), shell.json("score letters.json both.txt"));
}

#[test]
fn unseen_symbols_are_missing_in_decode_and_unknown_where_the_model_pools() {
    let shell = with_models();
    shell.write("new.txt", "a z \"q, a\n");
    let decoded = shell.run("decode letters.json new.txt");
    assert!(decoded.stderr.contains("2 unseen"));
    assert_eq!(decoded.column("symbol"), ["a", "z", "\"q,", "a"]);
    let skipped = shell.json("score letters.json new.txt --unseen missing");
    // Three steps apart, a state stays the same with probability (1 + 0.8³) / 2.
    assert_within(&numbers(&skipped["log_likelihood"]), &[(0.756_f64 * 0.41 + 0.244 * 0.09).ln()], 1e-12);

    shell.write("train.txt", "a a a x\n");
    shell.run("train train.txt --states 1 --min-count 2 -o pooled.json");
    assert_within(
        &numbers(&shell.json("score pooled.json new.txt")["log_likelihood"]),
        &[2.0 * (0.75_f64 * 0.25).ln()],
        1e-12,
    );
}

#[test]
fn labels_name_states_and_weights_count_sequences() {
    let shell = with_models();
    shell.write("words.txt", "the dog barks\nthe cat\n");
    shell.write("tags.txt", "DET NOUN VERB\nDET NOUN\n");
    shell.run("train words.txt --labels tags.txt -o tagger.json");
    assert_eq!(shell.run("decode tagger.json words.txt").column("state"), ["DET", "NOUN", "VERB", "DET", "NOUN"]);

    shell.write("weighted.csv", "id,w,count\na,2,9\na,2,31\nb,1,12\nb,1,8\nb,1,25\n");
    shell.write("repeated.csv", "id,count\na,9\na,31\nc,9\nc,31\nb,12\nb,8\nb,25\n");
    let fit = |data: &str| {
        shell.json(&format!("train {data} --sequence id --init counts.json --plain --max-iterations 3 --tolerance 0"))
    };
    let (weighted, repeated) = (fit("weighted.csv --weights w"), fit("repeated.csv"));
    ["trace", "bic"].iter().for_each(|key| assert_within(&numbers(&weighted[key]), &numbers(&repeated[key]), 1e-10));
}

#[test]
fn bad_input_names_the_place_and_the_cause() {
    let shell = with_models();
    for (contents, mentions) in [
        ("day,count\n1,3\n2,4,5\n3,1\n", &["line 3"][..]),
        ("day,count\n1,3\n2,many\n", &["line 3", "column count", "many"]),
        ("day,count\n1,3\n2,-4\n", &["line 3", "column count", "-4"]),
        ("day,total\n1,3\n", &["count", "total"]),
        ("day,count\n", &[]),
        ("", &[]),
    ] {
        shell.write("bad.csv", contents);
        shell.fails("score counts.json bad.csv", 1, &[&["bad.csv"], mentions].concat());
    }
    shell.write("good.csv", "count\n3\n4\n");
    shell.fails("score counts.json absent.csv", 1, &["absent.csv"]);
    shell.fails("score absent.json good.csv", 1, &["absent.json"]);
    shell.run("show counts.json -o whole.bin");
    shell.write("cut.bin", &shell.read("whole.bin")[..60]);
    shell.fails("show cut.bin", 1, &["cut.bin", "truncated or corrupt"]);
    shell.fails("train good.csv --states 1000000", 1, &["limit of 4096"]);
    shell.fails("train absent.csv --states 2 -o nowhere/model.json", 1, &["cannot write nowhere/model.json"]);
}

#[test]
fn bad_usage_exits_with_2_and_leaves_files_alone() {
    let shell = with_models();
    shell.write("good.csv", "count\n3\n4\n");
    shell.fails("train good.csv", 2, &["--states"]);
    shell.fails("train good.csv --states 2 --family poison", 2, &["did you mean poisson"]);
    shell.fails("train good.csv --states 3 --init counts.json", 2, &["--states is 3"]);
    shell.fails("train good.csv --init counts.json --freeze means", 2, &["cannot freeze"]);
    shell.fails("decode counts.json good.csv -o good.csv", 2, &["also an input"]);
    assert_eq!(shell.read("good.csv"), b"count\n3\n4\n");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let shell = with_models();
    let mut command = shell.command("sample counts.json --sequences 100000 --length 100000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "sequence,count");
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn show_gives_dwell_times_and_the_stationary_distribution() {
    let shell = Shell::new();
    shell.write("model.json", COUNTS.replace("[0.1, 0.9]", "[0.4, 0.6]"));
    let shown = shell.run("show model.json").stdout;
    let rows: Vec<Vec<_>> = shown.lines().map(|line| line.split_whitespace().collect()).collect();
    for row in
        [&["0", "0.5000", "0.8000", "10.000"][..], &["1", "0.5000", "0.2000", "2.5000"], &["1", "count", "30.000"]]
    {
        assert!(rows.contains(&row.to_vec()), "{shown}");
    }
    assert!(
        shell.run("families").stdout.contains("poisson") && shell.run("completions bash").stdout.contains("--states")
    );
}

#[test]
fn select_ranks_and_saves() {
    let shell = with_models();
    shell.run("sample counts.json --length 500 -o data.csv");
    let candidates = shell.json("select data.csv --columns count --states 1..3 -o best.json")["candidates"].clone();
    let bics: Vec<_> = candidates.as_array().unwrap().iter().map(|candidate| number(&candidate["bic"])).collect();
    let of_family = |family: &str| candidates.as_array().unwrap().iter().filter(|own| own["family"] == family).count();
    assert!(bics.is_sorted() && of_family("poisson") == 3 && of_family("negative-binomial") == 3);
    assert_eq!((&candidates[0]["family"], &candidates[0]["states"]), (&"poisson".into(), &2.into()));
    assert_within(
        &numbers(&shell.json("score best.json data.csv")["log_likelihood"]),
        &numbers(&candidates[0]["log_likelihood"]),
        1e-8,
    );
    assert!(
        shell.run("select data.csv --columns count --states 1..2 --criterion icl").stdout.contains("edge of the range")
    );
    let mixed = shell.json("select data.csv --columns count --states 2 --family gaussian --family poisson");
    assert_eq!(mixed["candidates"][0]["family"], "poisson");
    shell.fails("select data.csv --columns count --family von-mises", 1, &["line 2", "degrees"]);
}

#[test]
fn an_input_found_through_a_directory_is_not_overwritten() {
    let shell = with_models();
    std::fs::create_dir(shell.path("parts")).unwrap();
    shell.write("parts/one.csv", "count\n3\n4\n");
    shell.fails("train parts --states 1 -o parts/one.csv", 2, &["also an input"]);
    (0..2).for_each(|_| drop(shell.run("train parts --states 1 -o parts/model.json")));
}

#[test]
fn what_a_model_remembers_fits_its_data_and_yields_to_new_files() {
    let shell = with_models();
    shell.write("both.csv", "id,count,other\na,9,12\na,31,28\nb,12,7\nb,8,33\n");
    let fit = shell.json("train both.csv --init counts.json --sequence id --columns other --plain -o fit.json");
    assert_within(
        &numbers(&shell.json("score fit.json both.csv")["log_likelihood"]),
        &numbers(&fit["log_likelihood"]),
        1e-10,
    );
    shell.write("days.csv", "date,other\n2024-01-02,9\n2024-01-01,30\n");
    assert_eq!(shell.run("decode fit.json days.csv --time date").column("other"), ["30", "9"]);

    shell.write("wide.csv", "id,t1,t2,t3\n1,a,a,b\n2,b,b,a\n");
    for columns in ["", "--columns t1..t3"] {
        shell.run(&format!("train wide.csv --layout wide {columns} --states 1 -o wide.json"));
        shell.run("sample wide.json --sequences 2 --length 20 -o sampled.csv");
        assert_eq!(numbers(&shell.json("score wide.json sampled.csv")["per_sequence"]).len(), 2);
    }
}

#[test]
fn doubtful_columns_are_not_modelled_in_silence() {
    let shell = Shell::new();
    shell.write("years.csv", "Jahr\n1900\n1901\n1905\n1906\n1910\n");
    shell.fails("train years.csv --states 1", 1, &["--columns"]);
    shell.write("pressure.csv", format!("hpa\n{}", "1001\n999\n1010\n1012\n1000\n1004\n1006\n".repeat(3)));
    assert_eq!(shell.json("train pressure.csv --states 1")["family"], "gaussian");
    shell.write("mixed.csv", "rain,wind\n0,-1.5\n2.5,0.3\n0.7,2.1\n");
    assert_eq!(shell.json("train mixed.csv --columns rain,wind --states 1")["family"], "rain=gamma wind=gaussian");
}
