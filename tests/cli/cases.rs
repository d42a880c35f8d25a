//! The hard inputs in `tests/cases`, whose `expected.json` files say what must hold.

use serde_json::Value;

use crate::{Shell, assert_within, number, numbers, repository};

struct Case {
    name: String,
    shell: Shell,
    expected: Value,
    /// The data file, with the flags that read it.
    data: String,
}

impl Case {
    fn new(name: &str) -> Self {
        let shell = Shell::beside(&repository().join("tests/cases").join(name));
        let data = match std::fs::read_to_string(shell.path("data.csv")) {
            Ok(table) => {
                format!("data.csv --sequence seq --columns {}", &table.lines().next().unwrap()["seq,".len()..])
            }
            Err(_) => "data.txt".into(),
        };
        Self { name: name.into(), expected: shell.read_json("expected.json"), shell, data }
    }

    fn all(fits: bool) -> Vec<Self> {
        let entries = std::fs::read_dir(repository().join("tests/cases")).unwrap().map(Result::unwrap);
        let names = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("fit_") == fits).map(|name| Self::new(&name)).collect()
    }

    fn with_model(&self, command: &str) -> String {
        format!("{command} model.json {}", self.data)
    }

    fn train(&self, flags: &str) -> String {
        let text = |key: &str| self.expected[key].as_str();
        let form = match (text("init"), text("covariance")) {
            (Some(init), _) => format!("--init {init}"),
            (None, option) => format!(
                "--states {} --family {}:{}",
                self.expected["states"],
                text("family").unwrap(),
                option.unwrap_or("")
            ),
        };
        format!("train {} {form} -o fit.json {flags}", self.data)
    }

    fn fitted_path(&self) -> Vec<String> {
        self.shell.run(&format!("decode fit.json {}", self.data)).column("state")
    }
}

#[test]
fn fixed_models_give_the_exact_values() {
    let cases: Vec<_> =
        Case::all(false).into_iter().filter(|case| case.expected.get("log_likelihood").is_some()).collect();
    assert_eq!(cases.len(), 18);
    for case in cases {
        println!("{}", case.name);
        let (expected, score) = (&case.expected, case.shell.json(&case.with_model("score")));
        let tolerance = number(&expected["relative_tolerance"]) * number(&expected["log_likelihood"]).abs().min(1e4);
        for key in ["log_likelihood", "per_sequence"].into_iter().filter(|key| expected.get(key).is_some()) {
            assert_within(
                &numbers(&score[key]),
                &numbers(&expected[key]),
                if case.name == "impossible_sequence" { 1e-12 } else { tolerance },
            );
        }
        let Some(path) = expected.get("viterbi") else { continue };
        let decoded = case.shell.run(&case.with_model("decode --posteriors"));
        assert_eq!(decoded.numbers("state"), numbers(path));
        let sequences = case.shell.json(&case.with_model("decode"))["sequences"].clone();
        let best = sequences.as_array().unwrap().iter().map(|sequence| number(&sequence["log_probability"])).sum();
        assert_within(&[best], &numbers(&expected["viterbi_log_probability"]), tolerance);
        let counts = numbers(&expected["expected_state_counts"]);
        let by_state: Vec<_> = (0..counts.len()).map(|state| decoded.numbers(&format!("p{state}"))).collect();
        assert_within(&by_state.iter().map(|column| column.iter().sum()).collect::<Vec<_>>(), &counts, 1e-9);
        if let Some(posteriors) = expected.get("posteriors") {
            let by_row: Vec<_> =
                (0..by_state[0].len()).flat_map(|row| by_state.iter().map(move |column| column[row])).collect();
            assert_within(&by_row, &numbers(posteriors), 1e-9);
        }
    }
}

#[test]
fn bad_models_and_values_are_named() {
    for (name, command, mentions) in [
        ("impossible_sequence", "decode", &["line 2, position 3", "sequence 1, step 2", "impossible"][..]),
        ("impossible_sequence", "decode --posteriors", &["line 2, position 3"]),
        ("impossible_sequence", "train --init", &["line 2, position 3"]),
        ("infinite_value", "score", &["data.csv, line 3", "column x"]),
        ("model_negative_probability", "score", &["model.json", "transitions row 0"]),
        ("model_not_positive_definite", "score", &["covariances of state 1", "not positive definite"]),
        ("poisson_fractional_count", "score", &["line 3", "column n", "2.5"]),
        ("square_overflow", "decode", &["line 3"]),
        ("square_overflow", "train --init", &["line 3", "column x"]),
        ("unseen_symbol", "score", &["\"z\"", "line 2, position 2", "--min-count", "--unseen missing"]),
    ] {
        let case = Case::new(name);
        case.shell.fails(&case.with_model(command), 1, mentions);
    }
    let overflow = Case::new("square_overflow");
    assert_eq!(overflow.shell.json(&overflow.with_model("score"))["log_likelihood"], "-inf");
}

#[test]
fn rounded_rows_are_renormalised_with_a_note() {
    let case = Case::new("model_rounded_rows");
    assert!(case.shell.run(&case.with_model("score")).stderr.contains("renormalised"));
    assert_within(
        &numbers(&case.shell.json(&case.with_model("score"))["log_likelihood"]),
        &[4.0 * 0.5_f64.ln()],
        1e-12,
    );
}

#[test]
fn structural_zeros_are_not_parameters() {
    let case = Case::new("bic_structural_zeros");
    let fit = case.shell.json(&case.with_model("train --max-iterations 0 --init"));
    assert_eq!(fit["parameters"], case.expected["free_parameters"]);
    assert_within(
        &["aic", "bic"].map(|key| number(&fit[key])),
        &["aic", "bic"].map(|key| number(&case.expected[key])),
        1e-9,
    );
}

#[test]
fn every_fit_holds_for_ten_seeds() {
    let base = Case::new("fit_base");
    let base_fit = number(&base.shell.json(&base.train(""))["log_likelihood"]);
    let cases = Case::all(true);
    assert_eq!(cases.len(), 25);
    for (case, seed) in cases.iter().flat_map(|case| (0..10).map(move |seed| (case, seed))) {
        println!("{} with seed {seed}", case.name);
        let train = case.train(&format!("--seed {seed}"));
        if case.name == "fit_more_states_than_points" {
            case.shell.fails(&train, 1, &["5 states", "3 observations"]);
            continue;
        }
        let fit = case.shell.json(&train);
        let (model, reached) = (case.shell.read_json("fit.json"), number(&fit["log_likelihood"]));
        let warns = |words: &[&str]| {
            let all_in = |warning: &Value| words.iter().all(|word| warning.as_str().unwrap().contains(word));
            assert!(fit["warnings"].as_array().unwrap().iter().any(all_in), "{}", fit["warnings"]);
        };
        let rescored = case.shell.json(&format!("score fit.json {}", case.data));
        assert_within(&numbers(&rescored["log_likelihood"]), &[reached], 1e-9 * reached.abs().max(1.0));
        assert!(
            numbers(&fit["trace"]).windows(2).all(|pair| pair[1] >= pair[0] - 1e-9 * pair[0].abs().max(1.0)),
            "{}",
            fit["trace"]
        );
        if let Some(reference) = case.expected.get("reference_fit_log_likelihood") {
            assert!(reached > number(reference) - 0.1, "reached {reached}");
        }
        match case.name.trim_start_matches("fit_") {
            "all_length_one" => warns(&["transitions were not estimated"]),
            "base" | "big_offset" | "tiny_scale" => {
                let units = if case.name == "fit_tiny_scale" { 80.0 * 20.0 * 2_f64.ln() } else { 0.0 };
                assert_within(&[reached - units], &[base_fit], 1e-5);
                assert_eq!(case.fitted_path(), base.fitted_path());
            }
            "collinear_columns" | "constant_column" => {
                warns(&[if case.name.contains("constant") { "column k" } else { "column y" }]);
                assert_eq!(case.fitted_path(), base.fitted_path());
            }
            "dead_state" => {
                warns(&["state 2", "unused"]);
                assert!(reached > base_fit - 0.1);
            }
            "left_right_zeros" => {
                case.shell.run(&case.train("--pseudocount 1"));
                let zeros = |model: &Value| {
                    ["start", "transitions"]
                        .map(|key| numbers(&model[key]).iter().map(|&p| p == 0.0).collect::<Vec<_>>())
                };
                assert!(
                    [&model, &case.shell.read_json("fit.json")]
                        .iter()
                        .all(|fitted| zeros(fitted) == zeros(&case.shell.read_json("model.json")))
                );
                assert!(numbers(&model["emission"]["means"]).is_sorted());
            }
            "local_optima" => {
                assert_eq!(case.shell.json(&format!("{train} --max-iterations 2"))["stop"], "max-iterations")
            }
            "more_dims_than_points" | "more_states_than_values" => warns(&["collapsed"]),
            "outlier" => {
                warns(&["state 2", "its 1 observation"]);
                assert_within(&numbers(&model["emission"]["means"])[..2], &[0.0, 6.0], 0.5);
                assert_within(&numbers(&model["emission"]["variances"])[..2], &[1.0, 1.0], 0.5);
            }
            "poisson_all_zero" | "single_symbol" => assert_within(&[reached], &[0.0], 1e-9),
            "sparse_codes" => assert_eq!(fit["parameters"], case.expected["free_parameters"]),
            "symmetric_start" => warns(&["states 0 and 1", "identical"]),
            "variance_collapse" => {
                warns(&["state 0", "column x"]);
                let table = String::from_utf8(case.shell.read("data.csv")).unwrap();
                let scaled = table
                    .lines()
                    .skip(1)
                    .map(|line| format!("{}{}\n", &line[..3], line[3..].parse::<f64>().unwrap() * 1000.0));
                case.shell.write("scaled.csv", format!("seq,x\n{}", scaled.collect::<String>()));
                let refit = case.shell.json(&train.replace("data.csv", "scaled.csv"));
                assert_within(&numbers(&refit["log_likelihood"]), &[reached - 80.0 * 1000_f64.ln()], 1e-6);
            }
            "zero_start_heldout" => {
                assert!(!number(&case.shell.json("score fit.json heldout.txt")["log_likelihood"]).is_nan());
                case.shell.run(&format!("{train} --pseudocount 0.01"));
                assert!(number(&case.shell.json("score fit.json heldout.txt")["log_likelihood"]) > -20.0);
            }
            _ => {}
        }
    }
}
