//! `hmm report` and `hmm select --report`.

use serde_json::{Value, json};

use crate::{Shell, repository};

fn write_model(shell: &Shell, name: &str, emission: Value) {
    let model = json!({"start": [0.5, 0.5], "transitions": [[0.95, 0.05], [0.05, 0.95]], "emission": emission});
    shell.write(name, model.to_string());
}

/// With `model.json`, and `length` counts from it in `counts.csv`.
fn counts(length: usize) -> Shell {
    let shell = Shell::new();
    write_model(&shell, "model.json", json!({"family": "poisson", "columns": ["count"], "rates": [[5], [20]]}));
    shell.run(&format!("sample model.json --sequences 1 --length {length} -o counts.csv"));
    shell
}

fn page(shell: &Shell, arguments: &str) -> String {
    shell.run(&format!("report {arguments}")).stdout
}

fn verdicts(page: &str) -> Vec<&str> {
    page.split("<b>").skip(1).map(|rest| rest.split_once(':').unwrap().0).collect()
}

#[test]
fn the_verdicts_tell_the_true_model_from_wrong_ones() {
    let shell = counts(3000);
    let right = page(&shell, "model.json counts.csv");
    assert_eq!(verdicts(&right), ["No misfit found"; 2]);
    assert!(right.contains("There is no training curve"));

    shell.run("train counts.csv --columns count --family poisson --states 1 -o one.json");
    let wrong = page(&shell, "one.json counts.csv");
    assert_eq!(verdicts(&wrong), ["Misfit"; 2]);
    assert!(wrong.contains("the log-likelihood went from"));
}

#[test]
fn a_large_corpus_gives_a_small_page_that_judges_by_effect_size() {
    let shell = counts(300_000);
    write_model(&shell, "near.json", json!({"family": "poisson", "columns": ["count"], "rates": [[5.1], [20.2]]}));
    let near = page(&shell, "near.json counts.csv --threads 1");
    assert_eq!(verdicts(&near)[0], "Slight misfit");
    assert!(near.len() < 1_000_000 && near.contains("100,000 observations in evenly spread stretches"));
    assert!(near == page(&shell, "near.json counts.csv --threads 3"));
}

#[test]
fn users_text_stays_text() {
    let (shell, markup) = (Shell::new(), |kind: &str| format!("<{kind}>&'"));
    let [sequence, time, date, number, word, symbol, label] = ["q", "t", "d", "n", "w", "s", "l"].map(markup);
    let row = |step: usize| format!("{sequence},{step}{date},{},{symbol}{},{label}{}\n", step % 7, step % 3, step / 20);
    let rows: String = (0..40).map(row).collect();
    shell.write("<f>.csv", format!("id,date,{number},{word},{time}\n{rows}"));
    shell.run(&format!(
        "train <f>.csv --sequence id --family {number}=gaussian --family {word}=categorical --labels {time} -o m.json"
    ));
    let page = page(&shell, "m.json <f>.csv");
    for kind in ["f", "q", "d", "n", "w", "s", "l"] {
        assert!(!page.contains(&format!("<{kind}>")) && page.contains(&format!("&lt;{kind}&gt;")), "{kind}");
    }
    let local = page.replace("http://www.w3.org/2000/svg", "");
    assert!(["<script", "://", "src=", "url(", "@import"].iter().all(|fetch| !local.contains(fetch)));
}

#[test]
fn select_reports_the_comparison_and_its_winner() {
    let shell = counts(500);
    let select = "select counts.csv --columns count --family poisson --states 1..3";
    let ranked = shell.json(&format!("{select} --report page.html"));
    let page = String::from_utf8(shell.read("page.html")).unwrap();
    let place = |candidate: &Value| page.find(&format!("<td>{:.2}</td>", candidate["aic"].as_f64().unwrap())).unwrap();
    assert!(ranked["candidates"].as_array().unwrap().iter().map(place).is_sorted());
    assert!(page.contains("2 states, poisson") && page.contains("The criterion by number of states"));
    shell.fails(&format!("{select} --report counts.csv"), 2, &["also an input"]);
    shell.fails(&format!("{select} --report same -o ./same"), 2, &["the same file"]);
}

#[test]
fn every_hard_case_that_decodes_has_a_report() {
    let mut pages = 0;
    for case in std::fs::read_dir(repository().join("tests/cases")).unwrap().map(|entry| entry.unwrap().path()) {
        if !case.join("model.json").exists() {
            continue;
        }
        let (shell, data) =
            (Shell::beside(&case), if case.join("data.csv").exists() { "data.csv" } else { "data.txt" });
        let [decode, report] =
            ["decode", "report"].map(|command| shell.attempt(&format!("{command} model.json {data}")));
        assert_eq!((report.status, &report.stderr), (decode.status, &decode.stderr), "{case:?}");
        assert!(!report.stdout.contains("NaN"), "{case:?}");
        pages += usize::from(report.status == 0);
    }
    assert!(pages >= 15);
}
