//! BED, bedGraph and the files of ChromHMM.

use crate::*;

const TRACK: &str = "browser position chr1\ntrack type=bedGraph name=\"a b\"\n\
                     chr1\t300\t500\t2\nchr2\t0\t100\t0\nchr1\t100\t200\t1\nchr1\t500\t530\t4\n";

#[test]
fn a_track_has_a_step_for_each_bin() {
    let dataset = read("t.bedgraph", TRACK, "records");
    assert_eq!(show(&dataset), "1 ? 2 2 4 | 0");
    let bins = "chr1,100,200,1\nchr1,300,400,2\nchr1,400,500,2\nchr1,500,530,4\nchr2,0,100,0\n";
    assert_eq!(written(&dataset), format!("chrom,start,end,value\n{bins}"));
    assert_located(&dataset, 0, 3, "line 3");
    gives("piped", TRACK, "bin=50 gaps=split", "1 1 | 2 2 2 2 4 | 0 0");
    gives("t.bed", "chr1\t0\t20\tpeak\t7\t+\nchr1\t20\t30\tpeak\t0\t-\n", "bin=10", "7 7 0");
    gives("t.bed", "#chrom\tstart\tend\ta\tb\nchr1\t0\t10\t1\t2\n", "", "1/2");
}

#[test]
fn counts_with_no_zero_must_say_what_is_uncovered() {
    const SPARSE: &str = "chr1\t10\t20\t3\nchr1\t30\t40\t1\n";
    refuses("t.bg", SPARSE, "", "--gaps zero or --gaps missing");
    gives("t.bg", SPARSE, "gaps=zero", "0 3 0 1");
    gives("t.bg", SPARSE, "gaps=missing", "3 ? 1");
    gives("t.bg", SPARSE.replace("\t3\n", "\t3.5\n"), "", "3.5 ? 1");
}

#[test]
fn a_bad_track_is_refused_at_its_line() {
    refuses("t.bg", "chr1\t0\t20\t3\nchr1\t10\t30\t1\n", "", "line 2: the interval overlaps");
    refuses("t.bg", TRACK, "bin=200", "line 5: the start 100 is not that of a bin");
    refuses("t.bg", "chr1\t0\tx\t3\n", "", "line 1, column end");
    refuses("t.bg", "chr1\t1\t4000000000\t3\n", "", "more than the limit");
    refuses("t.bed", "chr1\t0\t10\n", "", "no values");
}

#[test]
fn the_same_chromosome_in_two_files_is_two_sequences() {
    let folder = Folder::new();
    let files = ["a.bg", "b.bg"].map(|name| folder.write(name, "chr1\t0\t10\t0\nchr1\t10\t20\t1\n"));
    assert_eq!(show(&folder.read(&files, "").unwrap()), "0 1 | 0 1");
}

#[test]
fn chromhmm_names_its_chromosome_in_the_title() {
    let dataset = read("t.txt", "cell\tchr7\nA\tB\n0\t1\n1\t1\n", "");
    assert_eq!(show(&dataset), "0/1 1/1");
    let locus = dataset.locus(0, dataset.sequence_name(0));
    assert_eq!((locus.base(2), locus.chromosome.as_str()), (400, "chr7"));
}
