//! `-o`: its formats, and the files that it must not harm.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use rand::{RngExt, SeedableRng};

use crate::commands::with_models;
use crate::{Run, Shell, assert_within, repository};

const DECODED: &str = "count,state\n10,0\n30,1\n";

/// Each state has a symbol of its own, so the path can be read off the data.
fn certain_model(names: &str, first: &str, second: &str) -> String {
    format!(
        r#"{{{names} "start": [0.5, 0.5], "transitions": [[0.5, 0.5], [0.5, 0.5]], "emission": {{"family": "categorical",
        "symbols": ["{first}", "{second}"], "probabilities": [[1, 0], [0, 1]]}}}}"#
    )
}

fn prepared() -> Shell {
    let shell = with_models();
    shell.write("d.csv", "count\n10\n30\n");
    shell.write("dna.json", certain_model("", "A", "C"));
    shell.write("g.fa", ">chr1\nAAACC\n");
    shell
}

impl Shell {
    /// Runs a line of `sh`, for its redirections.
    fn script(&self, line: &str) -> Run {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("umask 022; hmm() {{ \"$0\" \"$@\"; }}; {line}"), env!("CARGO_BIN_EXE_hmm")]);
        let output = command.current_dir(self.path(".")).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Run { status: output.status.code().unwrap(), stdout, stderr: String::from_utf8(output.stderr).unwrap() }
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o777
    }

    fn entries(&self, folder: &str) -> Option<usize> {
        fs::read_dir(self.path(folder)).ok().map(Iterator::count)
    }

    fn parquet_column(&self, file: &str, name: &str) -> Vec<Field> {
        let reader = SerializedFileReader::new(fs::File::open(self.path(file)).unwrap()).unwrap();
        let cell = |row: parquet::record::Row| row.into_columns().into_iter().find(|(own, _)| own == name).unwrap().1;
        reader.into_iter().map(|row| cell(row.unwrap())).collect()
    }
}

fn strings(cells: &[&str]) -> Vec<Field> {
    cells.iter().map(|&cell| Field::Str(cell.into())).collect()
}

#[test]
fn a_redirected_file_is_added_to() {
    let shell = prepared();
    for output in ["/dev/stdout >> log", "- >> log", "log >> log", "/dev/stderr 2>> log", "/dev/fd/3 3>> log"] {
        shell.write("log", "earlier\n");
        shell.script(&format!("hmm decode counts.json d.csv -q -o {output}"));
        assert_eq!(shell.text("log"), format!("earlier\n{DECODED}"), "{output}");
    }
    shell.script("{ echo before; hmm decode counts.json d.csv -o /dev/stdout; echo after; } > log");
    assert_eq!(shell.text("log"), format!("before\n{DECODED}after\n"));
}

#[test]
fn an_input_is_never_replaced() {
    let shell = prepared();
    let data = shell.text("d.csv");
    shell.write("d.json", &data);
    fs::create_dir(shell.path("parts")).unwrap();
    shell.write("parts/one.csv", &data);
    fs::hard_link(shell.path("parts/one.csv"), shell.path("hard.csv")).unwrap();
    symlink("parts/one.csv", shell.path("soft.csv")).unwrap();
    for line in [
        "train - --states 1 -o d.csv < d.csv",
        "train - --states 1 -o d.json < d.json",
        "select /dev/stdin -o d.json < d.json",
        "decode counts.json - --filtered -o d.csv < d.csv",
        "decode counts.json d.csv -o /dev/stdout >> d.csv",
        "decode counts.json parts -o parts/one.csv",
        "decode counts.json parts -o hard.csv",
        "decode counts.json parts -o soft.csv",
        "forecast counts.json soft.csv -o hard.csv",
        "show counts.json -o counts.json",
    ] {
        let run = shell.script(&format!("hmm {line}"));
        assert!(run.status == 2 && run.stderr.contains("also an input"), "{line}: {run:?}");
    }
    for name in ["d.csv", "d.json", "parts/one.csv", "hard.csv"] {
        assert_eq!(shell.text(name), data);
    }
    shell.write("a.json", "kind,count\na,1\na,2\n");
    fs::create_dir(shell.path("models")).unwrap();
    fs::rename(shell.path("a.json"), shell.path("models/a.json")).unwrap();
    shell.fails("train models/a.json --format csv --columns count --by kind -n 1 -o models", 2, &["also an input"]);
}

#[test]
fn permissions_are_never_widened() {
    let shell = prepared();
    symlink("model.json", shell.path("to-model")).unwrap();
    symlink("progress", shell.path("to-progress")).unwrap();
    let train = "hmm train d.csv --states 1 -o to-model --checkpoint to-progress";
    assert_eq!(shell.script(train).status, 0);
    assert!(shell.path("to-model").is_symlink() && shell.path("to-progress").is_symlink());
    assert_eq!([shell.mode("model.json"), shell.mode("progress")], [0o644; 2]);

    shell.write("kinds.csv", "kind,count\na,1\na,2\n");
    let train_classes = "hmm train kinds.csv --columns count --by kind --states 1 -o models";
    shell.script(train_classes);
    let private = ["model.json", "progress", "models/a.json"];
    for name in private {
        fs::set_permissions(shell.path(name), Permissions::from_mode(0o600)).unwrap();
    }
    assert_eq!(shell.script(&format!("{train} && {train_classes}")).status, 0);
    assert_eq!(private.map(|name| shell.mode(name)), [0o600; 3]);
}

#[test]
fn a_dash_is_standard_output() {
    let shell = prepared();
    assert_eq!(shell.run("decode counts.json d.csv -o -").stdout, DECODED);
    shell.run("train d.csv --states 1 -o model.json");
    let run = shell.run("train d.csv --states 1 -o -");
    assert_eq!(run.stdout, shell.text("model.json"));
    assert!(run.stderr.contains("Log-likelihood"));
    assert_eq!(shell.run("show model.json -o -").stdout, run.stdout);
    assert!(shell.run("select d.csv --states 1 -o -").stdout.starts_with('{'));
    shell.fails("train d.csv --states 1 -o - --json", 2, &["--json", "standard output"]);
    shell.fails("train d.csv --states 1 --by count -o -", 2, &["--by", "directory"]);
    shell.fails("train d.csv --states 1 --checkpoint -", 2, &["--checkpoint"]);
    shell.fails("select d.csv -o - --report -", 2, &["the same file"]);
    assert!(!shell.path("-").exists());
}

#[test]
fn a_format_that_does_not_suit_is_refused_before_the_data_is_read() {
    let shell = prepared();
    for (command, output, cause) in [
        ("score counts.json absent.csv", "x.bed", "not .bed"),
        ("train absent.csv --states 1", "m.PARQUET", "not .parquet"),
        ("train absent.csv --states 1 --by kind", "m.parquet", "directory"),
        ("select absent.csv", "m.csv.gz", "not .csv"),
        ("show counts.json", "m.html", "not .html"),
        ("report counts.json absent.csv", "x.csv", "not .csv"),
        ("forecast counts.json absent.csv", "x.conllu", "not .conllu"),
        ("decode counts.json absent.csv", "x.npy", "not .npy"),
        ("decode counts.json absent.csv", "x.csv.xz", "not .xz"),
        ("decode counts.json absent.csv", "x.bed", "genome coordinates"),
        ("decode counts.json absent.csv", "x.conllu", "words"),
        ("decode counts.json absent.csv --json", "x.csv", "--json"),
        ("decode counts.json absent.csv --segments", "x.json", "--segments"),
        ("decode dna.json absent.fa --draws 1", "x.bed", "--draws"),
        ("decode dna.json g.fa", "x.conllu", "words"),
    ] {
        shell.fails(&format!("{command} -o {output}"), 2, &[output, cause]);
        assert!(!shell.path(output).exists());
    }
}

#[test]
fn every_table_is_written_in_the_format_that_is_named() {
    let shell = prepared();
    shell.write("kinds.csv", "kind,count\na,1\na,2\n");
    shell.run("train kinds.csv --columns count --family poisson --by kind --states 1 -o models");
    for command in [
        "decode counts.json d.csv --posteriors --draws 2",
        "decode counts.json d.csv --segments",
        "decode counts.json d.csv --filtered",
        "forecast counts.json d.csv --steps 2",
        "classify models d.csv",
        "score counts.json d.csv --per-sequence",
        "sample counts.json --with-states",
    ] {
        let printed = shell.run(command);
        for name in ["x.unknown", "x.csv", "x.TSV", "x.tsv.GZ", "x.csv.zst", "x.Parquet"] {
            shell.run(&format!("{command} -o {name}"));
        }
        assert_eq!(shell.text("x.unknown"), printed.stdout);
        assert_eq!(shell.text("x.csv"), printed.stdout);
        assert_eq!(shell.text("x.TSV"), printed.stdout.replace(',', "\t"));
        let mut unpacked = String::new();
        flate2::read::GzDecoder::new(&shell.read("x.tsv.GZ")[..]).read_to_string(&mut unpacked).unwrap();
        assert_eq!(unpacked, shell.text("x.TSV"));
        assert_eq!(zstd::decode_all(&shell.read("x.csv.zst")[..]).unwrap(), printed.stdout.as_bytes());
        for name in printed.stdout.lines().next().unwrap().split(',') {
            let found = shell.parquet_column("x.Parquet", name);
            assert_eq!(found.len(), printed.column(name).len());
            for (field, cell) in found.into_iter().zip(printed.column(name)) {
                let expected = match field {
                    Field::Long(_) => Field::Long(cell.parse().unwrap()),
                    Field::Double(_) => Field::Double(cell.parse().unwrap()),
                    _ if cell.parse::<f64>().is_ok() => panic!("{command}: {name} is not numeric"),
                    _ => Field::Str(cell),
                };
                assert_eq!(field, expected, "{command}: {name}");
            }
        }
    }
    shell.run("score counts.json d.csv -o x.json");
    assert_eq!(shell.read_json("x.json"), shell.json("score counts.json d.csv"));
    shell.run("score counts.json d.csv -o x.csv");
    assert_eq!(shell.text("x.csv"), shell.run("score counts.json d.csv --per-sequence").stdout);
}

#[test]
fn what_is_written_reads_back() {
    let shell = prepared();
    shell.write("odd.json", certain_model("", r#"a,\"b"#, r"c\td"));
    for model in ["counts.json", "odd.json"] {
        let fit_to = |name: &str| {
            // Long enough for several row groups of Parquet.
            shell.run(&format!("sample {model} --sequences 3 --length 70000 -o {name}"));
            shell.json(&format!("score {model} {name} --sequence sequence"))
        };
        let expected = fit_to("s.csv");
        for name in ["s.tsv", "s.tsv.gz", "s.csv.zst", "s.parquet", "s.parquet.gz"] {
            assert_eq!(fit_to(name), expected, "{model} as {name}");
        }
    }
    for name in ["m.json.gz", "m.BIN.zst"] {
        shell.run(&format!("show counts.json -o {name}"));
        assert_eq!(shell.json(&format!("show {name}")), shell.json("show counts.json"));
    }
    assert!(shell.read("m.json.gz").starts_with(b"\x1f\x8b"));
    assert!(zstd::decode_all(&shell.read("m.BIN.zst")[..]).unwrap().starts_with(b"\x89HMM"));
}

#[test]
fn parquet_has_real_types() {
    let shell = prepared();
    let rows = "1.10,007,12345678901234567890,=A1,1.5,10\n1.1,8,1,\"a,b\",NA,\n1.1,9,2,NA,2,30\n";
    shell.write("t.csv", format!("id,code,long,note,size,count\n{rows}"));
    for input in ["t.csv --posteriors", "- --filtered < t.csv"] {
        assert_eq!(shell.script(&format!("hmm decode counts.json --sequence id -o t.parquet {input}")).status, 0);
        let column = |name| shell.parquet_column("t.parquet", name);
        assert_eq!(column("id"), strings(&["1.10", "1.1", "1.1"]));
        assert_eq!(column("code"), strings(&["007", "8", "9"]));
        assert_eq!(column("long"), strings(&["12345678901234567890", "1", "2"]));
        assert_eq!(column("note"), strings(&["=A1", "a,b", "NA"]));
        assert_eq!(column("size"), [Field::Double(1.5), Field::Null, Field::Double(2.0)]);
        assert_eq!(column("count"), [Field::Long(10), Field::Null, Field::Long(30)]);
        assert_eq!(column("state")[2], Field::Long(1));
    }

    shell.write("signs.json", certain_model(r#""states": ["=low", "=high"],"#, "=x", "1"));
    shell.write("signs.txt", "=x 1\n");
    shell.run("decode signs.json signs.txt --posteriors -o t.parquet");
    assert_eq!(shell.parquet_column("t.parquet", "symbol"), strings(&["=x", "1"]));
    assert_eq!(shell.parquet_column("t.parquet", "state"), strings(&["=low", "=high"]));
    assert_eq!(shell.parquet_column("t.parquet", "p0"), [Field::Double(1.0), Field::Double(0.0)]);

    shell.write("commas.csv", "day;x\na;1,5\nb;2,125\n");
    shell.run("train commas.csv --columns x --family gaussian --states 1 -o x.json");
    shell.run("decode x.json commas.csv -o t.parquet");
    assert_eq!(shell.parquet_column("t.parquet", "x"), [Field::Double(1.5), Field::Double(2.125)]);
}

#[test]
fn bed_implies_segments() {
    let shell = prepared();
    shell.run("decode dna.json g.fa -o x.bed");
    assert_eq!(shell.text("x.bed"), "chr1\t0\t3\t0\nchr1\t3\t5\t1\n");
    shell.run("decode dna.json g.fa --segments -o x.csv");
    assert_eq!(shell.text("x.csv"), "sequence,start,end,state\nchr1,0,3,0\nchr1,3,5,1\n");
}

#[test]
fn conllu_gains_states_and_loses_nothing() {
    let shell = prepared();
    shell.write("tagger.json", certain_model(r#""states": ["ADP", "DET"],"#, "de", "=el"));
    let treebank = |first: &str, second: &str| {
        format!(
            "# sent_id = s1\n# text = del\n1-2\tdel\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tX\t_\t_\t0\troot\t_\t{first}\n\
             1.1\tes\t_\t_\t_\t_\t_\t_\t_\t_\n2\t=el\t\"el\"\tDET\t_\tCase=Acc,Nom\t1\tdet\t_\t{second}\n\n"
        )
    };
    shell.write("in.conllu", treebank("_", "SpaceAfter=No|State=old").trim_end());
    shell.run("decode tagger.json in.conllu in.conllu -o out.conllu");
    assert_eq!(shell.text("out.conllu"), treebank("State=ADP", "SpaceAfter=No|State=DET").repeat(2));
    let piped = shell.script("cat in.conllu | hmm decode tagger.json - -o out.conllu");
    assert!(piped.stderr.contains("multiword tokens"), "{piped:?}");
    assert_eq!(shell.text("out.conllu").lines().count(), 4);

    shell.write("words.txt", "de =el\n");
    shell.run("decode tagger.json words.txt --posteriors -o out.conllu");
    let words =
        "1\tde\t_\tADP\t_\t_\t_\t_\t_\tState=ADP|P0=1|P1=0\n2\t=el\t_\tDET\t_\t_\t_\t_\t_\tState=DET|P0=0|P1=1\n";
    assert_eq!(shell.text("out.conllu"), format!("# sent_id = 0\n{words}\n"));
}

const CLASSES: usize = 200;
const DRAFT: &str = "models/.models.draft";
const PENDING: &str = "models/models.pending.json";

fn train_classes(data: &str) -> String {
    format!("train {data} --sequence kind --columns count --family poisson --by kind --states 1 -o models")
}

fn classify(shell: &Shell) -> String {
    shell.run("classify models d.csv").stdout
}

/// A directory of models from `old.csv`, with a file of the user's. Each class differs in `new.csv`.
fn with_classes() -> Shell {
    let shell = prepared();
    for (name, least) in [("old.csv", 5), ("new.csv", 9)] {
        let rows: String = (0..CLASSES).map(|class| format!("k{class},{}\n", least + class % 20)).collect();
        shell.write(name, format!("kind,count\n{}", rows.repeat(2)));
    }
    shell.run(&train_classes("old.csv"));
    shell.write("models/notes.txt", "mine");
    shell
}

#[test]
fn classes_killed_at_twenty_moments_are_all_old_or_all_new() {
    let shell = with_classes();
    let old = classify(&shell);
    shell.run(&train_classes("new.csv"));
    let new = classify(&shell);
    assert_ne!(old, new);
    let mut random = rand::rngs::SmallRng::seed_from_u64(0);
    for _ in 0..20 {
        shell.run(&train_classes("old.csv"));
        assert_eq!(shell.entries("models"), Some(CLASSES + 1));
        // A moment is a count of the models that have been drafted and then moved up.
        let moment = random.random_range(0..2 * CLASSES);
        let progress = || shell.entries(DRAFT).or_else(|| Some(2 * CLASSES - shell.entries(PENDING)?));
        let mut command = shell.command(&train_classes("new.csv"));
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while child.try_wait().unwrap().is_none() && progress().is_none_or(|done| done < moment) {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        let found = classify(&shell);
        assert!(found == old || found == new, "at moment {moment}");
        assert_eq!(shell.text("models/notes.txt"), "mine");
    }
}

#[test]
fn classes_that_were_half_moved_in_are_all_new() {
    let shell = with_classes();
    let old_model = shell.read("models/k7.json");
    shell.run(&train_classes("new.csv"));
    let new = classify(&shell);
    fs::create_dir(shell.path(PENDING)).unwrap();
    for name in ["k7.json", "k8.json"] {
        fs::rename(shell.path("models").join(name), shell.path(PENDING).join(name)).unwrap();
    }
    shell.write("models/k7.json", old_model);
    assert_eq!(classify(&shell), new);
}

#[test]
fn a_full_disk_leaves_all_the_old_classes() {
    let shell = with_classes();
    let old = classify(&shell);
    // Only the last class's file is over the limit, by the length of its name.
    shell.write("more.csv", format!("{}{},3\n", shell.text("new.csv"), "z".repeat(9000)));
    let run = shell.script(&format!("ulimit -f 8; hmm {}", train_classes("more.csv")));
    assert!(run.status == 1 && run.stderr.contains("cannot write models"), "{run:?}");
    assert_eq!(classify(&shell), old);
    assert_eq!(shell.entries("models"), Some(CLASSES + 1));
}

#[test]
fn ctrl_c_leaves_all_the_old_classes() {
    let shell = with_classes();
    let old = classify(&shell);
    let endless = "--plain --tolerance 0 --max-iterations 1000000000 --checkpoint progress";
    let mut child =
        shell.command(&format!("{} {endless}", train_classes("new.csv"))).stderr(Stdio::piped()).spawn().unwrap();
    while !shell.path("progress").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    assert_eq!(shell.script(&format!("kill -INT {}", child.id())).status, 0);
    let last_line = BufReader::new(child.stderr.take().unwrap()).lines().last().unwrap().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(last_line.contains("no class was saved"), "{last_line}");
    assert_eq!(classify(&shell), old);
}

#[test]
fn classes_of_the_first_release_still_open() {
    let shell = Shell::beside(&repository().join("tests/formats/v1.classes"));
    shell.write("new.csv", "id,word\nx,a\ny,b\n");
    let run = shell.run("classify . new.csv");
    assert_eq!(run.column("class"), ["up", "down"]);
    assert_within(&run.numbers("p_up"), &[0.75, 0.25], 1e-12);
}
