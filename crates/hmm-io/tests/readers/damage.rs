//! Damaged input gives a dataset or an error: never a panic, and never an allocation past the allocator's cap.

use hmm_core::Place;
use hmm_io::data::Live;
use parquet::basic::Compression;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::*;

const TABLE: &str = "Title\n\nid,day,x\na,2024-01-31 10:00,1.5\n\"b\",1/2/24,\"2,5\"\na,3 Feb 2024,NA\n";

const SERIES: &str =
    "id,day,x\nu,,m/s\na,2024-01-05,1%\na,2024-01-08,.\na,2024-01-09,3\na,2024-01-11,4\na,2024-01-12,4\n";

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("t.csv", TABLE.into()),
        ("t.tsv", TABLE.replace(',', "\t").into()),
        ("t.csv.gz", gzip(TABLE.as_bytes())),
        ("t.csv.zst", zstd::encode_all(TABLE.as_bytes(), 1).unwrap()),
        ("data", "x\n1\n\n2\n".into()),
        ("t.txt", "a é b\n\nb a\n".into()),
        ("t.fa", ">a b\nACGTN\n>c\nacg\n".into()),
        ("t.conllu", lines::TREEBANK.into()),
        ("t.jsonl", "{\"id\":\"a\",\"x\":[1,2]}\n{\"id\":\"b\",\"x\":[[3],{\"day\":4}]}\n[5]\n".into()),
        ("t.csv", SERIES.into()),
        ("t.tsv", "id\tx\tday\n\"a\nb\"\t$1.5\t08:30\nc\t(2.0)\t9:30 PM\n".into()),
        (
            "t.json",
            "[\n{\"id\": \"a]\", \"x\": NaN, \"day\": 1},\n{\"id\": 12345678901234567890123, \"x\": 2, \"day\": 4}]"
                .into(),
        ),
        ("t.bedgraph", "track type=bedGraph\nchr1\t0\t10\t2\nchr1\t30\t50\t0\nchr2 10 20 1\n".into()),
        ("t.bed", "#chrom\tstart\tend\tx\nchr1\t20\t30\t1.5\nchr1\t0\t10\t2\n".into()),
        ("t.txt", "cell\tchr1\nx\ty\n0\t1\n2\t0\n".into()),
        ("t.npy", binary::npy("<i2", "True", "2, 3", &[1; 12])),
        ("t.parquet", binary::parquet(Compression::UNCOMPRESSED)),
        ("t.parquet", binary::parquet(Compression::SNAPPY)),
    ]
}

/// Where to cut, how many bytes, and what to put there.
fn edit() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let byte = || prop_oneof![3 => select(&b"\n\r\t \",;.:-#>[]{}0919e\0"[..]), 1 => any::<u8>()];
    let overwrite = (any::<Index>(), Just(1), prop::collection::vec(byte(), 1));
    prop_oneof![overwrite, (any::<Index>(), select(&[0, 1, 5, 1000][..]), prop::collection::vec(byte(), 0..6))]
}

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_reader_survives(
        (name, mut content) in select(samples()),
        edits in prop::collection::vec(edit(), 1..4),
        settings in select(&[
            "", "records", "numbers=x sequence=id time=day records", "layout=wide", "symbols=x labels=id class=id",
            "tokens=chars", "header=no blank=missing", "header=yes decimal=, blank=separator", "auto=x0..x1 weights=x2",
            "numbers=x time=day records", "time=day gaps=split missing=1,a", "gaps=zero bin=10 records",
            "auto=x time=id,day time-format=%s_%m/%d", "separator=; records",
        ][..]),
    ) {
        for (at, length, replacement) in edits {
            let start = at.index(content.len() + 1);
            content.splice(start..content.len().min(start + length), replacement);
        }
        let folder = Folder::new();
        let path = folder.write(name, &content);
        match folder.read(std::slice::from_ref(&path), settings) {
            Ok(dataset) => {
                prop_assert!(written(&dataset).lines().count() > dataset.corpus.recorded());
                let last = Place { sequence: dataset.corpus.sequences() - 1, step: 0 };
                prop_assert!(dataset.locate(last).contains(name));
            }
            Err(message) => prop_assert!(message.starts_with(name) || message.starts_with("--") || message.contains("weight"), "{message}"),
        }
        if let Ok(live) = Live::open(&path, &options(settings)) {
            prop_assert!(live.flatten().all(|observation| !observation.values.is_empty()));
        }
    }
}
