//! The default family is chosen by fit. The right values come from a separate NumPy implementation.

use crate::*;

fn selected(shell: &Shell, arguments: &str) -> (String, u64) {
    let winner = &shell.json(&format!("select {arguments}"))["candidates"][0];
    (winner["family"].as_str().unwrap().into(), winner["states"].as_u64().unwrap())
}

#[test]
fn whole_numbers_and_zeros_get_the_family_that_fits() {
    for (folder, file, states, family, expected) in [
        ("integer_heart_rate", "hr.csv", 3, "gaussian", 0.993),
        ("integer_codes", "codes.csv", 2, "categorical", 0.980),
        ("integer_volume", "v.csv --columns ret,volume", 2, "volume=log-normal ret=gaussian", 0.990),
        ("chromhmm_missing_2", "cell_chr1_binary.txt --missing 2", 2, "bernoulli", 0.965),
        ("zero_returns", "r.csv", 2, "gaussian:zeros", 0.935),
    ] {
        let shell = Shell::of_fault(folder);
        let fit = shell.json(&format!("train {file} -n {states} -o m.bin"));
        assert_eq!(fit["family"], family);
        let data = file.split(' ').next().unwrap();
        assert_within(&[shell.agreement(&format!("decode m.bin {data}"))], &[expected], 0.01);
        assert_within(
            &numbers(&shell.json(&format!("score m.bin {data}"))["log_likelihood"]),
            &numbers(&fit["log_likelihood"]),
            1e-8,
        );
        assert_eq!(selected(&shell, &format!("{file} --states 1..4 --report r.html")), (family.into(), states));
        shell.run(&format!("forecast m.bin {data}"));
    }
}

#[test]
fn the_summary_says_what_won() {
    let shell = Shell::of_fault("integer_heart_rate");
    assert!(shell.run("train hr.csv -n 3").stdout.contains("gaussian for bpm, which beats poisson by 35"));
    assert!(!shell.run("train hr.csv -n 3 --family poisson").stdout.contains("Chosen"));
    assert_eq!(
        selected(&shell, "hr.csv --states 3 --family poisson --family categorical --family gaussian").0,
        "gaussian"
    );
}

#[test]
fn one_columns_twos_leave_the_others_binary() {
    let fit = Shell::of_fault("chromhmm_missing_2").json("train cell_chr1_binary.txt --columns markA..meth -n 2");
    assert!(fit["family"].as_str().unwrap().starts_with("markA,markB=bernoulli"));
}

#[test]
fn price_ticks_are_not_states() {
    let shell = Shell::of_fault("select_price_ticks");
    assert_eq!(selected(&shell, "ticks.csv --states 1..4"), selected(&shell, "unrounded.csv --states 1..4"));
    assert_eq!(selected(&shell, "ticks.csv --states 1..4").1, 2);
}

#[test]
fn a_first_zero_is_unseen() {
    let shell = Shell::of_fault("gamma_new_zero");
    for family in ["gamma", "log-normal"] {
        shell.run(&format!("train steps.csv --family {family} -n 2 -o m.json"));
        let run = shell.run("decode m.json new.csv");
        assert_eq!(run.column("state"), ["0"; 4]);
        assert!(run.stderr.contains("treated as missing"));
        shell.fails("score m.json new.csv", 1, &["line 4", "never seen a 0", "--unseen missing"]);
        shell.run("score m.json new.csv --unseen missing");
    }
}

#[test]
fn one_choice_serves_all_classes() {
    let shell = Shell::new();
    let row = |step: usize| format!("{0},{0},{1}\n", step / 150, 100 * (1 + step / 150) + step * step % 7);
    shell.write("d.csv", format!("id,class,x\n{}", (0..450).map(row).collect::<String>()));
    shell.run("train d.csv --sequence id --by class --columns x -n 1 -o models");
    let families =
        ["0", "1", "2"].map(|class| shell.read_json(&format!("models/{class}.json"))["emission"]["family"].clone());
    assert!(families.iter().all_equal() && families[0] != "poisson", "{families:?}");
    assert_eq!(shell.run("classify models d.csv").column("class"), ["0", "1", "2"]);
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn real_counts_stay_poisson_and_real_angles_are_angles() {
    let shell = Shell::new();
    for states in 2..=4 {
        assert_eq!(shell.json(&format!("train $DATA/earthquakes.csv -n {states}"))["family"], "poisson");
    }
    assert_eq!(selected(&shell, "$DATA/earthquakes.csv").0, "poisson");
    let elk = shell.json("train $DATA/elk_steps.csv --columns step,angle --sequence ID -n 2");
    assert_eq!(elk["family"], "step=gamma angle=von-mises");
    assert_within(&numbers(&elk["chosen"][0]["margin"]), &[2.0 * 244.0], 2.0);
}
