//! Where sequences start: the fitted distribution on the training corpus, and a blend on other data.

use serde_json::{Value, json};

use crate::{Shell, assert_within, number, numbers};

const NOTE: &str = "long-run shares";

/// Runs of values about 0 or 10, as rows `id,x`. Each pair is a level and a number of steps.
fn rows(id: &str, runs: &[(u8, usize)]) -> String {
    let levels = runs.iter().flat_map(|&(level, steps)| std::iter::repeat_n(f64::from(level), steps));
    levels.enumerate().map(|(step, level)| format!("{id},{}\n", level + [-0.25, 0.5, 0.125][step % 3])).collect()
}

/// Starts low and ends low, with 30 low steps and 10 high ones.
const RETURNING: &[(u8, usize)] = &[(0, 10), (10, 5), (0, 10), (10, 5), (0, 10)];
/// Its chain leaves the low state 2 times in 29, and the high state 2 times in 10.
const LONG_RUN_HIGH: f64 = (2.0 / 29.0) / (2.0 / 29.0 + 2.0 / 10.0);

fn trained(data: &str, flags: &str) -> Shell {
    let shell = Shell::new();
    shell.write("train.csv", format!("id,x\n{data}"));
    shell.run(&format!("train train.csv --sequence id --columns x --states 2 -o m.json {flags}"));
    shell
}

/// The start that a command gives to new data: the probabilities at a first step that shows nothing.
fn start_of(shell: &Shell, model: &str, flags: &str) -> Vec<f64> {
    shell.write("blank.csv", "id,x\nnew,NA\n");
    let run = shell.run(&format!("decode {model} blank.csv {flags}"));
    vec![run.numbers("p0")[0], run.numbers("p1")[0]]
}

fn score(shell: &Shell, arguments: &str) -> f64 {
    number(&shell.json(&format!("score {arguments}"))["log_likelihood"])
}

fn edit(shell: &Shell, name: &str, change: impl FnOnce(&mut Value)) {
    let mut model = shell.read_json("m.json");
    change(&mut model);
    shell.write(name, model.to_string());
}

#[test]
fn the_class_of_a_sequence_does_not_hang_on_where_the_training_sequence_began() {
    let shell = Shell::of_fault("start_one_sequence");
    shell.run("train a.csv --states 2 -o a.json");
    shell.run("train b.csv --states 2 -o b.json");
    let scores = |flags: &str| ["a", "b"].map(|name| score(&shell, &format!("{name}.json new.csv {flags}")));
    assert_within(&scores(""), &[-7.69, -16.09], 0.006);
    assert_within(&scores("--start stationary"), &scores(""), 1e-9);
    assert_within(&scores("--start fitted"), &[-58.80, -14.98], 0.006);
    assert_eq!(shell.run("decode a.json new.csv").column("state").concat(), "1111110000");
}

#[test]
fn other_data_starts_from_the_blend_in_every_command() {
    let shell = trained(&["a", "b", "c"].map(|id| rows(id, RETURNING)).concat(), "");
    let high = LONG_RUN_HIGH / 3.0;
    for flags in ["--posteriors", "--filtered", "--posteriors --start auto"] {
        assert_within(&start_of(&shell, "m.json", flags), &[1.0 - high, high], 1e-6);
    }
    let ahead = shell.run("forecast m.json blank.csv").numbers("p1");
    assert_within(&ahead, &[(1.0 - high) * 2.0 / 29.0 + high * 0.8], 1e-6);
    let states = shell.run("sample m.json --sequences 20000 --length 1 --with-states").numbers("state");
    assert_within(&[states.iter().sum::<f64>() / 20000.0], &[high], 0.01);

    shell.write("new.csv", "id,x\nnew,10\nnew,0.25\n");
    let commands = ["score", "decode", "decode --segments", "decode --draws 1", "forecast", "report -o page.html"];
    for command in commands {
        assert!(shell.run(&format!("{command} m.json new.csv")).stderr.contains(NOTE), "{command}");
        assert!(!shell.run(&format!("{command} m.json new.csv --start fitted")).stderr.contains(NOTE), "{command}");
    }
}

#[test]
fn a_start_that_every_state_has_shown_is_kept() {
    let shell = trained(&(rows("a", RETURNING) + &rows("b", RETURNING) + &rows("c", &[(10, 4), (0, 4)])), "");
    assert_within(&start_of(&shell, "m.json", "--posteriors"), &[2.0 / 3.0, 1.0 / 3.0], 1e-6);
    assert!(!shell.run("score m.json blank.csv").stderr.contains(NOTE));
}

#[test]
fn after_a_change_point_the_training_shares_stand_in() {
    let shell = trained(&rows("a", &[(0, 30), (10, 10)]), "");
    assert_within(&start_of(&shell, "m.json", "--posteriors"), &[0.75, 0.25], 1e-6);
}

#[test]
fn the_training_corpus_is_known_in_any_format_and_order() {
    let first = rows("a", RETURNING);
    let second = rows("b", &[(0, 6), (10, 6), (0, 3)]);
    let shell = trained(&format!("{first}{second}"), "");
    let fitted = *numbers(&shell.read_json("m.json")["data"]["trace"]).last().unwrap();
    shell.write("swapped.csv", format!("id,x\n{second}{first}"));
    shell.run("decode m.json train.csv -o train.parquet");
    shell.run("show m.json -o m.bin");
    for arguments in ["m.json train.csv", "m.json swapped.csv", "m.bin train.parquet"] {
        assert_within(&[score(&shell, arguments)], &[fitted], 1e-9);
        assert!(!shell.run(&format!("decode {arguments}")).stderr.contains(NOTE));
    }

    // The same size and the same values, but two of them have changed places.
    shell.write("other.csv", format!("id,x\n{first}{}", second.replacen("b,-0.25\nb,0.5", "b,0.5\nb,-0.25", 1)));
    assert!(score(&shell, "m.json other.csv") < fitted - 0.1);
    assert!(shell.run("decode m.json train.csv --filtered").stderr.contains(NOTE));
}

#[test]
fn symbols_are_known_by_their_spelling_even_if_some_were_pooled() {
    let shell = Shell::new();
    let lines = ["a a b a rare c d c d d a b b a\n", "b a a b d c c d odd c a b\n"];
    shell.write("train.txt", lines.concat());
    shell.write("swapped.txt", [lines[1], lines[0]].concat());
    let fit = shell.json("train train.txt --states 2 --min-count 2 -o m.json");
    assert_within(&[score(&shell, "m.json swapped.txt")], &[number(&fit["log_likelihood"])], 1e-9);
    shell.write("part.txt", lines[0]);
    assert!(shell.run("score m.json part.txt").stderr.contains(NOTE));
}

#[test]
fn smoothed_frozen_tied_and_edited_starts_are_used_as_they_are() {
    let shell = trained(&rows("a", RETURNING), "");
    shell.run("train train.csv --sequence id --columns x --states 2 --pseudocount 0.1 -o smoothed.json");
    shell.run("train train.csv --sequence id --columns x --states 2 --stationary -o tied.json");
    shell.run("train train.csv --init m.json --freeze start -o frozen.json");
    edit(&shell, "edited.json", |model| model["start"] = json!([0.9, 0.1]));
    for name in ["smoothed.json", "tied.json", "frozen.json", "edited.json"] {
        assert_within(&start_of(&shell, name, "--filtered"), &numbers(&shell.read_json(name)["start"]), 1e-6);
        assert!(!shell.run(&format!("score {name} blank.csv")).stderr.contains(NOTE), "{name}");
    }
    edit(&shell, "damaged.json", |model| model["data"]["fitted_start"]["held"] = json!([2]));
    shell.fails("score damaged.json blank.csv", 1, &["fitted_start"]);
}

#[test]
fn structural_zeros_stay_zero() {
    let shell = trained(&rows("a", &[(0, 30), (10, 10)]), "--topology left-right");
    assert_eq!(start_of(&shell, "m.json", "--posteriors"), [1.0, 0.0]);

    // Each of three states is left once in ten steps, for the next one, so their long-run shares are equal.
    let cycle = [(0, 10), (10, 10), (20, 10), (0, 1)];
    shell.write("cycle.csv", format!("id,x\n{}", rows("a", &cycle)));
    let emission = json!({"family": "gaussian", "covariance": "diag", "columns": ["x"],
        "means": [[0], [10], [20]], "variances": [[1], [1], [1]]});
    let transitions = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]];
    let init = json!({"start": [0.5, 0.5, 0], "transitions": transitions, "emission": emission});
    shell.write("init.json", init.to_string());
    shell.run("train cycle.csv --sequence id --init init.json -o cycle.json");
    assert_within(&start_of(&shell, "cycle.json", "--posteriors"), &[0.5, 0.5], 1e-6);
}

#[test]
fn weights_are_repeats_unless_all_are_below_one() {
    for (weight, repeats) in [(4.0, 4.0), (0.25, 1.0)] {
        let shell = Shell::new();
        let data = rows("a", RETURNING).replace('\n', &format!(",{weight}\n"));
        shell.write("train.csv", format!("id,x,w\n{data}unused,10,0\n"));
        let fit = shell.json("train train.csv --sequence id --columns x --weights w --states 2 -o m.json");
        assert_within(&start_of(&shell, "m.json", "--posteriors")[1..], &[LONG_RUN_HIGH / repeats], 1e-6);
        assert_within(&[score(&shell, "m.json train.csv --weights w")], &[number(&fit["log_likelihood"])], 1e-9);
    }
}

#[test]
fn each_class_knows_its_own_sequences_but_classify_does_not_ask() {
    let shell = Shell::new();
    let low = rows("low", RETURNING);
    shell.write("train.csv", format!("id,x\n{low}{}", rows("high", &[(10, 10), (0, 5), (10, 10), (0, 5)])));
    shell.write("low.csv", format!("id,x\n{low}"));
    shell.run("train train.csv --sequence id --by id --columns x --states 2 --pseudocount 0 -o classes");
    assert!(!shell.run("score classes/low.json low.csv").stderr.contains(NOTE));
    for (flag, start) in [("auto", "stationary"), ("fitted", "fitted")] {
        let [own, other] =
            ["low", "high"].map(|name| score(&shell, &format!("classes/{name}.json low.csv --start {start}")));
        let run = shell.run(&format!("classify classes low.csv --start {flag}"));
        assert_within(&run.numbers("p_low"), &[1.0 / (1.0 + (other - own).exp())], 1e-6);
        assert_eq!(run.stderr.contains(NOTE), flag == "auto");
    }
}

#[test]
fn a_file_of_version_1_knows_its_training_corpus_by_the_trace() {
    let as_version_1 = |model: &mut Value| {
        model["version"] = json!(1);
        model["data"].as_object_mut().unwrap().remove("fitted_start");
    };
    let shell = trained(&rows("a", RETURNING), "");
    edit(&shell, "old.json", as_version_1);
    assert_eq!(score(&shell, "old.json train.csv"), score(&shell, "m.json train.csv --start fitted"));
    assert_within(&start_of(&shell, "old.json", "--posteriors")[1..], &[LONG_RUN_HIGH], 1e-6);

    // It has no training shares to fall back on.
    let shell = trained(&rows("a", &[(0, 30), (10, 10)]), "");
    edit(&shell, "old.json", as_version_1);
    assert_within(&start_of(&shell, "old.json", "--posteriors"), &[1.0, 0.0], 1e-6);
}
