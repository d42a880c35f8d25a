//! The commands in the docs, run as they are written.

use std::path::Path;
use std::process::Command;

use crate::{Shell, real_data, repository};

/// Runs each line of a page's `sh` blocks that starts with `hmm`, and returns how many there were.
fn run_commands(page: &str, shell: &Shell, data: &Path) -> usize {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap());
    let lines = blocks.flat_map(str::lines).map(|line| line.replace("cargo run --release -p hmm-cli --", "hmm"));
    let run = |line: String| {
        let script =
            format!("set -o pipefail; hmm() {{ \"$HMM\" \"$@\"; }}; {}", line.replace("examples/", "\"$EXAMPLES\"/"));
        let mut bash = Command::new("bash");
        bash.current_dir(shell.path("."))
            .env("HMM", env!("CARGO_BIN_EXE_hmm"))
            .env("DATA", data)
            .env("EXAMPLES", repository().join("examples"));
        let output = bash.args(["-c", &script]).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    };
    lines.filter(|line| line.starts_with("hmm ")).map(run).count()
}

#[test]
fn the_readme_works_without_outside_data() {
    let shell = Shell::new();
    assert_eq!(run_commands("README.md", &shell, Path::new("")), 5);
    let model = shell.read_json("model.json");
    assert_eq!((&model["emission"]["family"], model["start"].as_array().unwrap().len()), (&"student-t".into(), 2));
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn the_recipes_work() {
    let shell = Shell::new();
    assert_eq!(run_commands("docs/recipes.md", &shell, &real_data::directory()), 14);
    let lines = |name: &str| String::from_utf8(shell.read(name)).unwrap().lines().count();
    assert_eq!([lines("tagged.csv"), lines("recognised.csv")], [25_148, 371]);
    assert!(lines("segments.bed") > 1 && lines("stages.csv") > 2000 && lines("counts.html") > 0);
}
