//! Ctrl-C, SIGKILL and full disks.

use std::collections::BTreeSet;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng};

use crate::{Shell, repository};

const TRAIN: &str = "train data.csv --columns return --states 4 --restarts 12 --tolerance 0 --max-iterations 600";

fn prepared() -> Shell {
    let shell = Shell::beside(&repository().join("examples/data"));
    shell.run("sample returns.json --sequences 300 --length 500 -o data.csv");
    shell
}

fn files(shell: &Shell) -> BTreeSet<String> {
    std::fs::read_dir(shell.path(".")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn start(shell: &Shell, arguments: &str) -> Child {
    shell.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn killed_at_twenty_moments_and_resumed() {
    let (shell, began) = (prepared(), Instant::now());
    shell.run(&format!("{TRAIN} -o undisturbed.json"));
    let (whole, before) = (began.elapsed(), files(&shell));
    let resume = format!("{TRAIN} --checkpoint progress -o model.json");
    let (mut random, mut kills, mut checkpoints) = (hmm_core::Random::seed_from_u64(0), 0, BTreeSet::new());
    while kills < 20 {
        let mut child = start(&shell, &resume);
        std::thread::sleep(whole.mul_f64(random.random_range(0.0..0.15)));
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();
        // Anything half written would be refused, or lie about under another name.
        assert!(matches!(output.status.code(), None | Some(0)), "{}", String::from_utf8_lossy(&output.stderr));
        for name in files(&shell).difference(&before) {
            let bytes = shell.read(name);
            if bytes.starts_with(b"{") {
                assert!(bytes == shell.read("undisturbed.json"), "{name}");
                continue;
            }
            shell.write("copy", &bytes);
            shell.fails(&format!("{TRAIN} --checkpoint copy --seed 1"), 1, &["seed 0, not 1"]);
            std::fs::remove_file(shell.path("copy")).unwrap();
            checkpoints.insert(bytes);
        }
        kills += usize::from(output.status.code().is_none());
        if output.status.success() {
            std::fs::remove_file(shell.path("progress")).unwrap();
        }
    }
    assert!(checkpoints.len() > 3, "only {} different checkpoints were seen", checkpoints.len());
    shell.run(&resume);
    assert!(shell.read("model.json") == shell.read("undisturbed.json"));
}

#[test]
fn ctrl_c_saves_the_best_model_so_far_and_the_way_on() {
    let shell = prepared();
    let command = format!("{TRAIN} --checkpoint progress -o model.json --json");
    let mut child = start(&shell, &command);
    while !shell.path("progress").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
    let fit: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(fit["stop"], "interrupted");
    let score = shell.json("score model.json data.csv");
    crate::assert_within(&crate::numbers(&score["log_likelihood"]), &crate::numbers(&fit["log_likelihood"]), 1e-6);

    assert!(shell.run(&command).stderr.contains("resuming from progress"));
    shell.run(&format!("{TRAIN} -o undisturbed.json"));
    assert!(shell.read("model.json") == shell.read("undisturbed.json"));
}

/// A limit on the size of files fails a write as a full disk does.
#[test]
fn a_full_disk_leaves_earlier_files_whole() {
    let shell = prepared();
    shell.run("sample weather.json --sequences 600000 --length 4 -o many.txt");
    let train = "train weather.txt --states 30 --plain --max-iterations 3";
    shell.run(&format!("{train} --checkpoint progress -o model.json"));
    let contents = || files(&shell).into_iter().map(|name| (shell.read(&name), name)).collect::<Vec<_>>();
    let before = contents();
    for (arguments, victim) in [
        (&*format!("{train} --seed 1 -o model.json"), "model.json"),
        (&format!("{train} --checkpoint progress -o model.json"), "checkpoint progress"),
        ("decode weather.json weather.txt -o model.json", "model.json"),
        ("train many.txt --states 2 --memory 32M -o model.json", "temporary file"),
    ] {
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!("ulimit -f 4; exec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_hmm")]);
        let output = limited.current_dir(shell.path(".")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains("cannot write") && message.contains(victim),
            "{message}"
        );
        assert!(contents() == before, "hmm {arguments}");
    }
}

#[test]
fn a_checkpoint_never_replaces_another_file() {
    let shell = prepared();
    shell.fails("train weather.txt --states 2 --checkpoint ./weather.txt", 2, &["cannot also be the checkpoint"]);
    shell.fails("train weather.txt --states 2 --checkpoint m.json -o m.json", 2, &["cannot also be the checkpoint"]);
    shell.fails("train weather.txt --states 2 --checkpoint returns.json", 1, &["returns.json", "not a checkpoint"]);
    shell.fails("train weather.txt --init weather.json -o weather.json --checkpoint c", 2, &["the same --init"]);
    shell.fails("train data.csv --states 2 --by sequence -o classes --checkpoint classes/0.json", 2, &["elsewhere"]);
    shell.fails("train weather.txt --states 2 --checkpoint nowhere/progress", 1, &["cannot write nowhere/progress"]);
}
