//! What training did not see stays possible, states keep their identity, and counts and stops are honest.

use serde_json::{Value, json};

use crate::{Shell, assert_within, number, numbers};

fn emission(shell: &Shell, model: &str, parameter: &str) -> Vec<f64> {
    numbers(&shell.read_json(model)["emission"][parameter])
}

fn warnings(fit: &Value) -> String {
    fit["warnings"].to_string()
}

/// Evenly spread numbers from 0 to 1, in a scrambled order.
fn scrambled(index: usize) -> f64 {
    (index as f64 * 0.618_033_988_749_895).fract()
}

#[test]
fn one_unseen_symbol_does_not_rule_out_a_class() {
    let shell = Shell::of_fault("classify_zero_probability");
    let train = "train train.csv --sequence id --by cls --columns sym -n 1";
    shell.run(&format!("{train} -o smoothed"));
    assert_eq!(shell.run("classify smoothed new.csv").column("class"), ["A"]);
    shell.run(&format!("{train} --pseudocount 0 -o counted"));
    assert_eq!(shell.run("classify counted new.csv").column("class"), ["B"]);
}

#[test]
fn a_default_tagger_tags_new_sentences() {
    let shell = Shell::of_fault("tagger_default");
    shell.run("train words.txt --labels tags.txt -o tagger.json");
    assert_eq!(shell.run("decode tagger.json new.txt").column("state"), ["D", "N", "V", "N", "V"]);
    // All three sentences start with D, and the one imagined start is shared by three states.
    assert_within(&numbers(&shell.read_json("tagger.json")["start"]), &[10.0 / 12.0, 1.0 / 12.0, 1.0 / 12.0], 1e-12);
    assert_eq!(shell.read_json("tagger.json")["data"]["smoothing"], 1.0);
    shell.run("train words.txt --labels tags.txt --pseudocount 0 -o counted.json");
    assert_eq!(numbers(&shell.read_json("counted.json")["start"]), [1.0, 0.0, 0.0]);
}

#[test]
fn smoothing_keeps_structural_zeros_and_lifts_rates_and_marks() {
    let shell = Shell::new();
    shell.write("d.csv", "tag,mark,count\na,0,0\na,0,0\na,0,0\nb,1,4\nb,1,4\n");
    let families = "--family mark=bernoulli --family count=poisson";
    shell.run(&format!("train d.csv --labels tag {families} --topology left-right -o m.json"));
    let model = shell.read_json("m.json");
    assert_within(&numbers(&model["transitions"]), &[2.5 / 4.0, 1.5 / 4.0, 0.0, 1.0], 1e-12);
    assert_within(&numbers(&model["emission"][0]["probabilities"]), &[0.5 / 4.0, 2.5 / 3.0], 1e-12);
    // The column's scale is 4.
    assert_within(&numbers(&model["emission"][1]["rates"]), &[0.5 / 3.125, 8.5 / 2.125], 1e-12);
}

#[test]
fn the_volatile_state_has_one_number_in_every_window() {
    let shell = Shell::of_fault("rolling_state_order");
    let text = String::from_utf8(shell.read("r.csv")).unwrap();
    let rows: Vec<_> = text.lines().skip(1).collect();
    for first in (0..=600).step_by(60) {
        shell.write("window.csv", format!("r\n{}\n", rows[first..first + 500].join("\n")));
        shell.run("train window.csv --family gaussian -n 2 -o m.json");
        let variances = emission(&shell, "m.json", "variances");
        assert!(variances[0] < variances[1], "from row {first}: {variances:?}");
    }
}

#[test]
fn a_state_on_one_value_is_named_with_its_remedy() {
    let shell = Shell::new();
    let value = |row: usize| if row % 10 == 3 { -77.25 } else { scrambled(row) };
    shell.write("d.csv", (0..200).fold("x\n".to_owned(), |text, row| format!("{text}{}\n", value(row))));
    let fit = shell.json("train d.csv --family gaussian -n 2");
    assert!(warnings(&fit).contains("the value -77.25") && warnings(&fit).contains("--missing=-77.25"), "{fit}");
    assert_eq!(warnings(&shell.json("train d.csv --family gaussian -n 1 --missing=-77.25")), "[]");
}

#[test]
fn one_step_sequences_have_no_transitions_to_count() {
    let shell = Shell::new();
    let row = |id: usize| format!("{id},{},{},{},{}\n", id % 2, id / 2 % 2, id % 3 % 2, id % 5 % 2);
    shell.write("d.csv", format!("id,a,b,c,d\n{}", (0..60).map(row).collect::<String>()));
    let train = "train d.csv --sequence id --columns a,b,c,d --family bernoulli -n 3";
    // Two free shares, and four probabilities in each of three classes.
    assert_eq!(shell.json(train)["parameters"], 14);
    assert_eq!(shell.json(&format!("{train} --stationary"))["parameters"], 14);
    assert_eq!(shell.json(&format!("{train} --topology left-right"))["parameters"], 4);
}

#[test]
fn huge_outliers_take_a_state_and_leave_the_other_its_own_moments() {
    let shell = Shell::new();
    for (outlier, rows) in [(1e20, &[10, 50, 51][..]), (1e90, &[40]), (-1e130, &[0, 99])] {
        let value = |row: usize| if rows.contains(&row) { outlier } else { scrambled(row) };
        let line = |row: usize| format!("{:e},{}\n", value(row), scrambled(row * row));
        shell.write("d.csv", format!("x,y\n{}", (0..100).map(line).collect::<String>()));
        let others: Vec<_> = (0..100).filter(|row| !rows.contains(row)).map(value).collect();
        let mean = others.iter().sum::<f64>() / others.len() as f64;
        let variance = others.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / others.len() as f64;
        for (family, spread, entries) in [("gaussian", "variances", 2), ("gaussian:full", "covariances", 4)] {
            for flags in ["", "--plain --tolerance 0 --max-iterations 40"] {
                let fit = shell.json(&format!("train d.csv --columns x,y --family {family} -n 2 -o m.json {flags}"));
                let trace = numbers(&fit["trace"]);
                assert!(trace.windows(2).all(|pair| pair[1] > pair[0] - 1e-4), "{outlier} {family} {trace:?}");
                assert!(!warnings(&fit).contains("stalled"), "{outlier} {family} {fit}");
                let state = usize::from(outlier < 0.0);
                assert_within(&[emission(&shell, "m.json", spread)[state * entries]], &[variance], 1e-9);
            }
        }
    }
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn named_states_keep_their_meaning_whichever_start_wins() {
    let shell = Shell::new();
    let start = json!({
        "states": ["low", "mid", "high"],
        "start": [0.34, 0.33, 0.33],
        "transitions": [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]],
        "emission": {"family": "poisson", "columns": ["count"], "rates": [[10], [20], [30]]},
    });
    shell.write("start.json", start.to_string());
    for seed in 0..5 {
        let flags = format!("--init start.json --restarts 10 --seed {seed} -o m.json");
        let fit = shell.json(&format!("train $DATA/earthquakes.csv --columns count {flags}"));
        assert_within(&[number(&fit["log_likelihood"])], &[-328.5275], 1e-3);
        assert_eq!(shell.read_json("m.json")["states"], start["states"]);
        assert_within(&emission(&shell, "m.json", "rates"), &[13.134, 19.713, 29.710], 0.01);
    }
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn latent_classes_of_the_balance_scale() {
    let data = "$DATA/../reference/balance_start/data.csv --sequence id --columns d1..d4 --family bernoulli";
    let best = &Shell::new().json(&format!("select {data} --states 1..4"))["candidates"][0];
    assert_eq!((&best["states"], &best["parameters"]), (&json!(3), &json!(14)));
}

#[test]
fn a_class_of_zeros_alone_or_of_none_can_still_win() {
    let shell = Shell::new();
    let amount = |step: usize| 10 + step * step % 17;
    let rows = |class: &str, value: &dyn Fn(usize) -> usize| -> String {
        (0..100).map(|step| format!("{class},{class},{}\n", value(step))).collect()
    };
    let half = rows("half", &|step| step % 2 * amount(step));
    shell.write("d.csv", format!("id,class,x\n{}{half}{}", rows("all", &|_| 0), rows("none", &amount)));
    let nearly_all = rows("p", &|step| usize::from(step == 50));
    let nearly_none = rows("q", &|step| if step == 50 { 0 } else { amount(step) });
    shell.write("new.csv", format!("id,class,x\n{nearly_all}{nearly_none}"));
    for family in ["negative-binomial", "gamma", "log-normal"] {
        shell.run(&format!("train d.csv --sequence id --by class --family x={family} -n 1 -o {family}"));
        assert_eq!(shell.run(&format!("classify {family} new.csv")).column("class"), ["all", "none"], "{family}");
    }
    assert_within(&emission(&shell, "gamma/none.json", "zero_probabilities"), &[0.5 / 101.0], 1e-12);
    assert_within(&emission(&shell, "gamma/all.json", "zero_probabilities"), &[100.5 / 101.0], 1e-12);
}
