//! Published and independently computed results on public corpora, which are not part of the repository.
//! `docs/testing.md` lists them. Run with `HMM_DATA_DIR=… cargo test --release --workspace -- --ignored`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{Shell, assert_within, number, numbers, repository};

pub fn directory() -> PathBuf {
    repository().join(std::env::var_os("HMM_DATA_DIR").expect("HMM_DATA_DIR must name the directory of real data"))
}

const EARTHQUAKES: &str = "$DATA/earthquakes.csv --columns count --family poisson";

fn log_likelihood(shell: &Shell, arguments: &str) -> f64 {
    number(&shell.json(arguments)["log_likelihood"])
}

fn write_model(shell: &Shell, states: usize, switch: f64, emission: Value) {
    let row = |from| {
        (0..states).map(|to| if from == to { 1.0 - switch * (states - 1) as f64 } else { switch }).collect::<Vec<_>>()
    };
    let transitions: Vec<_> = (0..states).map(row).collect();
    shell.write(
        "start.json",
        json!({"start": vec![1.0 / states as f64; states], "transitions": transitions, "emission": emission})
            .to_string(),
    );
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn earthquake_traces_match_zucchini_and_macdonald() {
    let shell = Shell::new();
    let trace = |rates: &[[f64; 1]]| {
        write_model(&shell, rates.len(), 0.1, json!({"family": "poisson", "columns": ["count"], "rates": rates}));
        let fit = shell.json(
            "train $DATA/earthquakes.csv --init start.json --plain --max-iterations 30 --tolerance 0 -o fit.json",
        );
        ([0, 1, 2, 30].map(|update| number(&fit["trace"][update])), [number(&fit["aic"]), number(&fit["bic"])])
    };
    assert_within(&trace(&[[10.0], [30.0]]).0, &[-413.27542, -343.76023, -343.13618, -341.87871], 5e-6);
    let (three, criteria) = trace(&[[10.0], [20.0], [30.0]]);
    assert_within(&three, &[-342.90781, -332.12143, -330.63689, -328.52748], 5e-6);
    assert_within(&criteria, &[679.055, 708.456], 5e-4);
    assert_within(&numbers(&shell.read_json("fit.json")["emission"]["rates"]), &[13.134, 19.713, 29.710], 5e-4);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn earthquake_defaults_find_the_best_fits() {
    let shell = Shell::new();
    let reaches =
        |seed: &u64| log_likelihood(&shell, &format!("train {EARTHQUAKES} --states 4 --seed {seed}")) > -326.2855;
    assert!((0..10).filter(reaches).count() >= 9);
    let stationary =
        [2, 3, 4].map(|states| log_likelihood(&shell, &format!("train {EARTHQUAKES} --states {states} --stationary")));
    assert_within(&stationary, &[-342.31827, -329.46028, -327.8316], 5e-5);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn lambda_phage_has_the_known_boundaries() {
    let shell = Shell::new();
    let probabilities = [[0.3, 0.2, 0.2, 0.3], [0.2, 0.3, 0.3, 0.2]];
    write_model(
        &shell,
        2,
        0.001,
        json!({"family": "categorical", "symbols": ["A", "C", "G", "T"], "probabilities": probabilities}),
    );
    assert_within(
        &[log_likelihood(&shell, "train $DATA/lambda.fa --init start.json -o fit.json")],
        &[-66678.0713],
        5e-5,
    );
    let path = shell.run("decode fit.json $DATA/lambda.fa").column("state");
    let changes: Vec<_> = (1..path.len()).filter(|&step| path[step] != path[step - 1]).collect();
    assert_eq!(changes, [176, 22499, 31224, 33186, 38365, 46493]);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn default_fits_reach_the_best_known_values() {
    let shell = Shell::new();
    for (arguments, best, digits) in [
        ("$DATA/speed.csv --family rt=gaussian --states 2", -88.73, 5e-3),
        ("$DATA/speed.csv --family rt=gaussian --states 2 --sequence series", -84.34171, 5e-5),
        ("$DATA/cockroach_50ms.csv --sequence trial --family n1..n4=poisson --states 2", -19083.067, 1e-3),
        ("$DATA/cockroach_50ms.csv --sequence trial --family n1..n4=poisson --states 3", -18566.777, 1e-3),
        ("$DATA/alice.letters.txt --tokens chars --states 2", -364722.77, 0.23),
    ] {
        assert_within(&[log_likelihood(&shell, &format!("train {arguments}"))], &[best], digits);
    }
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn the_treebank_trains_without_labels_and_tags_with_them() {
    let shell = Shell::new();
    let fit = shell.json("train $DATA/ewt/train.words.txt --states 17 --max-iterations 150 --restarts 1 -o model.json");
    assert_eq!([number(&fit["sequences"]), number(&fit["observations"])], [12_544.0, 204_577.0]);
    let gold = std::fs::read_to_string(directory().join("ewt/dev.upos.txt")).unwrap();
    assert_eq!(
        shell.run("decode model.json $DATA/ewt/dev.words.txt").column("state").len(),
        gold.split_whitespace().count()
    );

    shell.run("train $DATA/ewt/train.words.txt --labels $DATA/ewt/train.upos.txt --min-count 2 --pseudocount 0.01 -o tagger.json");
    let tags = shell.run("decode tagger.json $DATA/ewt/dev.words.txt").column("state");
    let right = tags.iter().zip(gold.split_whitespace()).filter(|(tag, gold)| tag == gold).count();
    assert!(right as f64 >= 0.89 * tags.len() as f64, "{right} of {}", tags.len());
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn stationary_poisson_selection_picks_three_states_for_the_earthquakes() {
    let shell = Shell::new();
    let best =
        shell.json(&format!("select {EARTHQUAKES} --states 1..6 --stationary -o best.json"))["candidates"][0].clone();
    assert_within(
        &["states", "log_likelihood", "parameters"].map(|key| number(&best[key])),
        &[3.0, -329.46028, 9.0],
        5e-5,
    );
    assert_eq!(numbers(&shell.read_json("best.json")["start"]).len(), 3);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn mixed_columns_match_depmix_and_the_elk_fit() {
    let shell = Shell::new();
    let speed = json!({"start": [0, 1], "transitions": [[0.899, 0.101], [0.084, 0.916]], "emission": [
        {"family": "gaussian", "columns": ["rt"], "means": [[5.52], [6.39]], "variances": [[0.202 * 0.202], [0.24 * 0.24]]},
        {"family": "categorical", "columns": ["corr"], "symbols": ["cor", "inc"], "probabilities": [[0.528, 0.472], [0.902, 0.098]]},
    ]});
    shell.write("speed.json", speed.to_string());
    assert_within(
        &[log_likelihood(&shell, "score speed.json $DATA/speed.csv --sequence series")],
        &[-296.115107102],
        5e-10,
    );
    let elk = log_likelihood(
        &shell,
        "train $DATA/elk_steps.csv --sequence ID --family step=gamma --family angle=von-mises --states 2",
    );
    assert!(elk >= -1892.9745, "{elk}");
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn life_courses_fit_from_the_wide_file() {
    let shell = Shell::new();
    let fit =
        log_likelihood(&shell, "train $DATA/biofam_wide.csv --layout wide --init $DATA/biofam_start.json -o fit.json");
    assert_within(&[fit, log_likelihood(&shell, "score fit.json $DATA/biofam_wide.csv")], &[-16781.99; 2], 5e-3);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn speakers_are_recognised() {
    let shell = Shell::new();
    shell.run("train $DATA/vowels/train.csv --sequence seq --columns c1..c12 --by speaker --states 3 -o speakers");
    let table = std::fs::read_to_string(directory().join("vowels/test.csv")).unwrap();
    let classified = shell.run("classify speakers $DATA/vowels/test.csv");
    let is_right = |(name, class): &(String, String)| table.contains(&format!("\n{name},{class},"));
    let right = classified.column("sequence").into_iter().zip(classified.column("class")).filter(is_right).count();
    assert!(right as f64 >= 0.96 * 370.0, "{right} of 370");
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn the_earthquake_forecast_for_2007() {
    let shell = Shell::new();
    shell.run(&format!("train {EARTHQUAKES} --states 3 --stationary -o fit.json"));
    let forecast = shell.run("forecast fit.json $DATA/earthquakes.csv --steps 1");
    assert_within(&["p0", "p1", "p2"].map(|state| forecast.numbers(state)[0]), &[0.951, 0.028, 0.021], 5e-4);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn chromatin_and_conllu_are_read_as_they_are() {
    let shell = Shell::new();
    let marks = shell.json("train $DATA/chromatin --columns CTCF..WCE --states 10");
    assert!(
        marks["family"] == "bernoulli" && number(&marks["log_likelihood"]) >= -742_608.49,
        "{}",
        marks["log_likelihood"]
    );
    shell.run("train $DATA/ewt/dev.conllu.gz --labels upos -o tagger.json");
    let tagged = shell.run("decode tagger.json $DATA/ewt/dev.conllu.gz");
    assert_eq!(tagged.column("state"), shell.run("decode tagger.json $DATA/ewt/dev.words.txt").column("state"));
}
