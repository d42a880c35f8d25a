//! Each reader and each command.

use std::fs::{self, File};
use std::io::BufWriter;

use anyhow::Result;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::bench::Bench;
use crate::case::Case;
use crate::formats::{self, create};
use crate::ours;
use crate::process::{Timed, Usage, store};
use crate::table::{Row, Table, Target, number};
use crate::workload::{GENOME, Kind, Lengths, REGIMES, SPEECH, WORDS, Workload};

const NUMBERS: Workload = Workload { lengths: Lengths::Equal, ..Workload::new("", Kind::Gaussian, 4, 4, [1, 100]) };
const SYMBOLS: Workload = Workload { lengths: Lengths::Equal, states: 4, ..WORDS };
const TABLE: &str = "--family gaussian --columns x0..x3 --sequence sequence";
const SMALL: usize = 200;
const LARGE: usize = 1_000_000;

type Writer = fn(&Case, &mut BufWriter<File>) -> Result<()>;

/// Each reader's name, file, corpus, flags and writer.
const READERS: [(&str, &str, Workload, &str, Writer); 13] = [
    ("csv", "data.csv", NUMBERS, TABLE, comma_separated),
    ("tsv", "data.tsv", NUMBERS, TABLE, |case, out| formats::table(case, out, "\t", 1)),
    ("gzip", "data.csv.gz", NUMBERS, TABLE, |case, out| {
        formats::table(case, &mut BufWriter::new(GzEncoder::new(out, flate2::Compression::fast())), ",", 1)
    }),
    ("zstd", "data.csv.zst", NUMBERS, TABLE, |case, out| {
        formats::table(case, &mut BufWriter::new(zstd::Encoder::new(out, 0)?.auto_finish()), ",", 1)
    }),
    ("stdin", "data.csv", NUMBERS, TABLE, comma_separated),
    ("directory", "directory/data.csv", NUMBERS, TABLE, comma_separated),
    ("parquet", "data.parquet", NUMBERS, TABLE, formats::parquet),
    ("jsonl", "data.jsonl", NUMBERS, TABLE, formats::jsonl),
    ("npy", "data.npy", NUMBERS, "--family gaussian", formats::npy),
    ("wide", "data.csv", SYMBOLS, "--family categorical --layout wide --columns t0..t19", formats::wide),
    ("text", "data.txt", SYMBOLS, "", formats::text),
    ("conllu", "data.conllu", SYMBOLS, "", formats::conllu),
    ("fasta", "data.fa", GENOME, "", |case, out| formats::fasta(case, out, 1)),
];

/// Each command's name and arguments. `DATA` and `COUNT` stand for the file and its number of sequences.
const COMMANDS: [(&str, &str); 13] = [
    ("train", "train DATA --init model.json --plain --max-iterations 10 -o trained.json"),
    ("score", "score model.json DATA"),
    ("decode", "decode model.json DATA"),
    ("posteriors", "decode model.json DATA --posteriors"),
    ("filtered", "decode model.json DATA --filtered"),
    ("segments", "decode model.json DATA --segments"),
    ("sample", "sample model.json --sequences COUNT --length 100"),
    ("show", "show model.json"),
    ("families", "families"),
    ("select", "select DATA --states 2..4 --family gaussian --columns x0..x3 --sequence sequence"),
    ("forecast", "forecast model.json DATA --steps 10"),
    ("classify", "classify classes DATA"),
    ("report", "report model.json DATA -o report.html"),
];

pub fn run(bench: &mut Bench) {
    large_csv(bench);
    let sizes = [("small", SMALL), ("large", bench.scaled(LARGE).max(SMALL))];
    let both = format!("on {SMALL} observations and on {}, with the peak memory of the larger", sizes[1].1);
    readers(bench, sizes, &both);
    commands(bench, sizes, &both);
    large_report(bench);
}

fn comma_separated(case: &Case, out: &mut BufWriter<File>) -> Result<()> {
    formats::table(case, out, ",", 1)
}

/// Saves a 4-state `model.json` that remembers how the data is read.
fn prepare_model(data: &str, flags: &str) -> Result<Usage> {
    Timed::hmm(&format!("train {data} {flags} --states 4 --plain --max-iterations 2 -o model.json"))?.run()
}

/// Shows the time at each size, and the peak memory at the last.
fn at_sizes(row: &mut Row, sizes: [(&str, usize); 2], time: impl Fn(&str, usize) -> Result<Usage>) -> Result<()> {
    let mut megabytes = 0.0;
    for (size, observations) in sizes {
        let usage = time(size, observations)?;
        row.show(size, number(1e3 * usage.seconds));
        megabytes = usage.megabytes;
    }
    row.check("memory", megabytes, " MB", Target::None);
    Ok(())
}

fn large_csv(bench: &mut Bench) {
    let about = "Seconds to read a CSV file of a sequence number and 13 columns of decimals from the page cache: \
                 `hmm_io::data::read` against `pyarrow.csv.read_csv`.";
    bench.table(Table::new("large-csv", about));
    bench.row("large-csv", |bench, row| {
        // One copy is about 5 MB.
        let input = formats::csv(&SPEECH.sized(40_000).draw(bench.seed)?, "huge.csv", bench.scaled(100))?;
        let (path, bytes) = (input.path.clone(), fs::metadata(&input.path)?.len());
        let ours = ours::reading(input)?;
        let request = json!({"file": path, "repeats": 3});
        let theirs =
            bench.peers.recall(format!("{bytes} bytes"), |peers| Ok(peers.ask("pyarrow", &request)?.seconds))?;
        fs::remove_file(path)?;
        row.check("file", bytes as f64 / 1e6, " MB", Target::None);
        row.show("ours", number(ours));
        bench.peers.show(row, "pyarrow", theirs.map(number));
        row.speed_up(theirs.map(|theirs| theirs / ours), Target::AtLeast(1.0));
        Ok(())
    });
}

fn readers(bench: &mut Bench, sizes: [(&str, usize); 2], both: &str) {
    let about = format!(
        "Milliseconds for the whole process of `hmm score` with 4 states, {both}. The wide table, text, CoNLL-U and \
         FASTA hold symbols, and the others four columns of numbers."
    );
    bench.table(Table::new("readers", about));
    for (name, file, workload, flags, write) in READERS {
        bench.row(name, |bench, row| {
            fs::create_dir_all(store("directory")?)?;
            at_sizes(row, sizes, |_, observations| {
                let case = with_observations(workload, observations).draw(bench.seed)?;
                let path = create(file, |out| write(&case, out))?.path;
                prepare_model(file, flags)?;
                Timed::steady(|| match name {
                    "directory" => Timed::hmm("score model.json directory"),
                    "stdin" => {
                        let mut hmm = Timed::hmm("score model.json - --format csv")?;
                        hmm.0.stdin(File::open(&path)?);
                        Ok(hmm)
                    }
                    _ => Timed::hmm(&format!("score model.json {file}")),
                })
            })
        });
    }
}

/// Sequences keep their length, unless there is only the genome's one.
fn with_observations(workload: Workload, observations: usize) -> Workload {
    let length = workload.length.min(observations);
    Workload { sequences: observations / length, length, ..workload }
}

fn commands(bench: &mut Bench, sizes: [(&str, usize); 2], both: &str) {
    let about = format!(
        "Milliseconds for the whole process, with output discarded, {both}. The data is CSV with four columns of \
         numbers, in sequences of 100, and the model has 4 states; `classify` has two such."
    );
    bench.table(Table::new("commands", about));
    let mut prepared = false;
    for (name, arguments) in COMMANDS {
        bench.row(name, |bench, row| {
            if !prepared {
                for (size, observations) in sizes {
                    formats::csv(
                        &with_observations(NUMBERS, observations).draw(bench.seed)?,
                        &format!("{size}.csv"),
                        1,
                    )?;
                }
                prepare_model("large.csv", TABLE)?;
                fs::create_dir_all(store("classes")?)?;
                for class in ["classes/a.json", "classes/b.json"] {
                    fs::copy(store("model.json")?, store(class)?)?;
                }
                prepared = true;
            }
            row.show("command", format!("`hmm {arguments}`"));
            at_sizes(row, sizes, |size, observations| {
                let count = (observations / NUMBERS.length).to_string();
                Timed::steady(|| {
                    Timed::hmm(&arguments.replace("DATA", &format!("{size}.csv")).replace("COUNT", &count))
                })
            })
        });
    }
}

fn large_report(bench: &mut Bench) {
    let about = "Seconds for the whole process of `hmm report` and of `hmm decode --posteriors`, on one column.";
    bench.table(Table::new("large-report", about));
    bench.row("large-report", |bench, row| {
        let (case, copies) = (REGIMES.sized(100_000).draw(bench.seed)?, bench.scaled(100));
        formats::csv(&case, "data.csv", 1)?;
        prepare_model("data.csv", "--family gaussian --columns x0 --sequence sequence")?;
        let path = formats::csv(&case, "huge.csv", copies)?.path;
        let report = Timed::hmm("report model.json huge.csv -o report.html")?.run()?.seconds;
        let decode = Timed::hmm("decode model.json huge.csv --posteriors")?.run()?.seconds;
        fs::remove_file(path)?;
        row.show("observations", copies * case.corpus.observations());
        row.show("decode", number(decode));
        row.show("report", number(report));
        row.check("ratio", report / decode, "×", Target::AtMost(3.0));
        row.check("page", fs::metadata(store("report.html")?)?.len() as f64 / 1e6, " MB", Target::AtMost(3.0));
        Ok(())
    });
}
