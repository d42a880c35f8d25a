//! Public files, read as they are. Their sizes were counted with `awk`.

use crate::*;

fn real(name: &str, settings: &str) -> Dataset {
    let directory = std::env::var_os("HMM_DATA_DIR").expect("HMM_DATA_DIR must name the directory of real data");
    let repository = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..");
    data::read(&[repository.join(directory).join(name)], &options(settings)).unwrap()
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn chromatin_marks_under_a_title() {
    let corpus = real("chromatin", "numbers=CTCF..WCE").corpus;
    assert_eq!((corpus.columns().len(), corpus.sequences(), corpus.observations()), (10, 2, 2 * 672_261));
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn the_treebank_equals_its_plain_text() {
    let treebank = real("ewt/dev.conllu.gz", "labels=upos");
    assert!(show(&treebank) == show(&real("ewt/dev.words.txt", "")));
    assert!(labels(&treebank) == show(&real("ewt/dev.upos.txt", "")).replace(" | ", " "));
}

#[test]
#[ignore = "needs HMM_DATA_DIR"]
fn life_courses_one_a_row() {
    let dataset = real("biofam_wide.csv", "layout=wide symbols");
    assert_eq!(
        (dataset.corpus.sequences(), dataset.corpus.observations(), alphabet(&dataset).len()),
        (2000, 32_000, 8)
    );
}
