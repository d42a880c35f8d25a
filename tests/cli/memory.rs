//! `--memory`: the same results as without it, within the budget.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use crate::{Shell, repository};

const BUDGET_KIB: usize = 32 << 10;

/// Runs a command with its temporary files in `tmp`. Returns its peak resident memory in KiB, and whether it had a
/// private file open there. None may have a name.
fn watch(shell: &Shell, arguments: &str) -> (usize, bool) {
    fs::create_dir_all(shell.path("tmp")).unwrap();
    let mut command = shell.command(&format!("{arguments} --quiet"));
    let mut child = command.env("TMPDIR", shell.path("tmp")).stdout(Stdio::null()).spawn().unwrap();
    let (mut peak, mut spilled) = (0, false);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = line.map_or(peak, |line| line.trim_end_matches("kB").trim().parse().unwrap());
        for file in
            fs::read_dir(format!("/proc/{}/fd", child.id())).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            if let (Ok(target), Ok(found)) = (fs::read_link(&file), fs::metadata(&file))
                && target.starts_with(shell.path("tmp"))
            {
                spilled = found.permissions().mode() & 0o077 == 0;
            }
        }
        assert_eq!(fs::read_dir(shell.path("tmp")).unwrap().count(), 0);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "hmm {arguments}");
    (peak, spilled)
}

#[track_caller]
fn check(shell: &Shell, arguments: &str) {
    let (free, spilled) = watch(shell, &format!("{arguments} -o free.out --memory 8G"));
    assert!(free > BUDGET_KIB && !spilled, "hmm {arguments} took only {free} KiB without the budget");
    let (bounded, spilled) = watch(shell, &format!("{arguments} -o bounded.out --memory 32M"));
    assert!(bounded <= BUDGET_KIB && spilled, "hmm {arguments} took {bounded} KiB");
    assert!(shell.read("free.out") == shell.read("bounded.out"), "hmm {arguments}");
}

fn examples() -> Shell {
    Shell::beside(&repository().join("examples/data"))
}

#[test]
fn converted_outputs() {
    let shell = examples();
    shell.run("sample weather.json --sequences 600000 --length 4 -o many.txt");
    for name in ["out.parquet", "out.tsv.zst", "out.conllu"] {
        let (peak, _) = watch(&shell, &format!("decode weather.json many.txt --posteriors -o {name} --memory 32M"));
        assert!(peak <= BUDGET_KIB, "{name} took {peak} KiB");
    }
}

#[test]
fn many_short_sequences() {
    let shell = examples();
    shell.run("sample weather.json --sequences 600000 --length 4 -o many.txt");
    check(&shell, "train many.txt --states 2 --restarts 4 --max-iterations 5");
    for command in ["score", "score --json", "decode", "decode --segments", "forecast --top 1"] {
        check(&shell, &format!("{command} weather.json many.txt"));
    }
}

#[test]
fn one_long_sequence() {
    let shell = examples();
    shell.run("sample returns.json --sequences 1 --length 2500000 -o long.csv");
    check(
        &shell,
        "select long.csv --columns return --family gaussian --states 1..2 --criterion cv --folds 2 --restarts 2 --max-iterations 3",
    );
    for command in ["decode --posteriors --segments", "decode --json --draws 1", "decode --filtered"] {
        check(&shell, &format!("{command} returns.json long.csv"));
    }
    shell.fails("report returns.json long.csv --memory 32M", 1, &["a report", "--memory"]);
}

#[test]
fn interleaved_sequences_with_the_newest_rows_first() {
    let shell = Shell::new();
    let line = |row: usize| format!("device-{},{},{}\n", row % 150_000, 9 - row / 150_000, row * row % 11);
    shell.write("log.csv", (0..750_000).map(line).fold("id,t,count\n".to_owned(), |text, line| text + &line));
    check(&shell, "train log.csv --sequence id --time t --columns count --states 2 --plain --max-iterations 2");
    fs::rename(shell.path("free.out"), shell.path("model.json")).unwrap();
    check(&shell, "decode model.json log.csv");
}

#[test]
fn a_budget_that_is_too_small_is_refused() {
    let shell = examples();
    shell.fails("train weather.txt --states 2 --memory 5M", 2, &["least budget"]);
    shell.fails("train weather.txt --states 2 --memory plenty", 2, &["512M"]);
    shell.fails("train weather.txt --states 500 --memory 32M", 1, &["a model of this size", "--memory"]);
    shell.run("train weather.txt --states 2 --memory 0.5gb");
}

#[test]
fn a_temporary_directory_that_cannot_be_used_is_named() {
    let shell = examples();
    shell.run("sample weather.json --sequences 600000 --length 4 -o many.txt");
    let output = shell
        .command("score weather.json many.txt --memory 32M")
        .env("TMPDIR", shell.path("nowhere"))
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("nowhere") && message.contains("TMPDIR"), "{message}");
}

#[test]
fn many_restarts() {
    let shell = Shell::new();
    shell.write("d.csv", "count\n1\n0\n2\n30\n28\n1\n");
    let (peak, _) =
        watch(&shell, "train d.csv --family poisson -n 2 --restarts 100000 --max-iterations 1 --memory 32M");
    assert!(peak <= BUDGET_KIB, "{peak} KiB");
}

#[test]
fn a_refusal_names_a_budget_that_does() {
    let shell = examples();
    shell.run("sample weather.json --length 700 -o d.txt");
    let train = "train d.txt -n 600 --plain --max-iterations 1 -o m.bin";
    let refusal = shell.attempt(&format!("{train} --memory 32M")).stderr;
    let advice = refusal.split_once("--memory ").unwrap().1.split(' ').next().unwrap();
    shell.run(&format!("{train} --memory {advice}"));
}

#[test]
fn a_limit_on_addresses_is_a_refusal_and_no_abort() {
    let shell = examples();
    shell.run("sample weather.json --length 5000 -o d.txt");
    let limited = |arguments: &str| {
        let script = format!("ulimit -v 200000; exec \"$0\" {arguments}");
        let mut command = std::process::Command::new("sh");
        command.current_dir(shell.path(".")).args(["-c", &script, env!("CARGO_BIN_EXE_hmm")]).output().unwrap()
    };
    assert!(limited("train d.txt -n 2").status.success());
    for arguments in ["train d.txt -n 4000", "train d.txt -n 1000 --memory 8G", "select d.txt --states 2000..2001"] {
        let output = limited(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("ulimit"), "{arguments}");
    }
}
