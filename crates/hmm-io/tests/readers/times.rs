//! Time as a quantity: grids, holes, ties and spellings.

use hmm_io::data::{Spacing, Unit};
use jiff::ToSpan;
use jiff::civil::{Date, DateTime, Weekday, date};

use crate::*;

fn table(times: impl IntoIterator<Item = impl ToString>) -> String {
    let rows = times.into_iter().enumerate().map(|(row, time)| format!("{},{}.5\n", time.to_string(), row % 7));
    std::iter::once("t,x\n".to_owned()).chain(rows).collect()
}

#[track_caller]
fn holes(times: impl IntoIterator<Item = impl ToString>, settings: &str) -> usize {
    let corpus = read("t.csv", table(times), &format!("time=t {settings}")).corpus;
    corpus.observations() - corpus.recorded()
}

/// Monday to Friday from 2 January 2024, without three holidays.
fn trading_days(count: usize) -> impl Iterator<Item = Date> + Clone {
    let holidays = [date(2024, 1, 15), date(2024, 3, 29), date(2024, 6, 19)];
    let is_open =
        move |day: &Date| !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday) && !holidays.contains(day);
    date(2024, 1, 2).series(1.day()).filter(is_open).take(count)
}

fn session(day: Date) -> impl Iterator<Item = DateTime> + Clone {
    day.at(9, 30, 0, 0).series(30.minutes()).take(13)
}

/// How far New York is behind UTC in the first half of 2024.
fn hours_behind(day: Date) -> i64 {
    if day < date(2024, 3, 10) { 5 } else { 4 }
}

#[test]
fn a_hole_is_what_the_options_say() {
    const TABLE: &str = "t,x\n1,5\n2,6\n5,7\n6,8\n";
    gives("t.csv", TABLE, "time=t", "5 6 ? ? 7 8");
    gives("t.csv", TABLE, "time=t gaps=split", "5 6 | 7 8");
    gives("t.csv", TABLE, "time=t gaps=ignore", "5 6 7 8");
    let dataset = read("t.csv", TABLE, "time=t records");
    assert_eq!(written(&dataset), TABLE);
    assert_located(&dataset, 0, 4, "line 4");
    assert_eq!(dataset.source_rows().unwrap(), [Some(0), Some(1), None, None, Some(2), Some(3)]);
}

#[test]
fn labels_weights_and_classes_follow_the_steps() {
    const TABLE: &str = "id,t,x,s,w\nb,7,1,v,3\na,1,5,u,2\na,2,6,v,2\na,4,7,u,2\nb,6,0,u,3\n";
    let settings = "numbers=x sequence=id time=t labels=s weights=w class=id";
    let filled = read("t.csv", TABLE, settings);
    assert_eq!((show(&filled), labels(&filled)), ("0 1 | 5 6 ? 7".into(), "u v u v ? u".into()));
    assert_eq!(filled.corpus.recorded_size(), 12.0);
    let split = read("t.csv", TABLE, &format!("{settings} gaps=split"));
    assert_eq!(split.corpus.weights().collect::<Vec<_>>(), [3.0, 2.0, 2.0]);
    assert_eq!(split.sequence_names(0..3).collect::<Vec<_>>(), ["b", "a", "a"]);
    assert_eq!(split.classes.unwrap().get(2), Some("a"));
}

#[test]
fn a_grid_needs_a_common_gap_that_divides_all() {
    assert_eq!(holes([0, 10, 20, 40, 70, 120], ""), 7);
    assert_eq!(holes([0, 10, 20, 40, 70, 120, 160], ""), 0);
    assert_eq!(holes([0, 10, 20, 30, 45], ""), 0);
    assert_notes(&read("t.csv", table([0, 10, 20, 30, 45]), "time=t"), "on no grid");
    assert_eq!(holes([0, 10, 21, 30, 59], "gaps=missing"), 2);
    assert_eq!(holes((0..100).filter(|step| step % 9 != 4).map(|step| 0.1 * f64::from(step)), ""), 11);
    assert_eq!(holes([0, 1, 2, 5].map(|step| 1.7e9 + 0.01 * f64::from(step)), ""), 2);
    assert_eq!(holes([0, 90, 180, 360].map(|tick| format!("2024-01-31 08:30:00.{tick:09}")), ""), 1);
}

#[test]
fn months_and_quarters_are_regular() {
    let months = || {
        date(2019, 1, 1)
            .series(1.month())
            .take(40)
            .enumerate()
            .filter(|(n, _)| ![7, 8, 25].contains(n))
            .map(|(_, day)| day)
    };
    assert_eq!(holes(months(), ""), 3);
    assert_eq!(holes(months().map(Date::last_of_month), ""), 3);
    for pattern in ["%Y-%m", "%b %Y", "%Y%m", "%d/%m/%Y", "%m/%d/%Y"] {
        assert_eq!(holes(months().map(|day| day.strftime(pattern)), ""), 3, "{pattern}");
    }
    assert_eq!(holes(["2023Q3", "2023Q4", "2024Q1", "2024Q3"], ""), 1);
    let years = read("t.csv", table(["2019-12-31", "2020-12-31", "2021-12-31", "2023-12-29"]), "time=t").grid.unwrap();
    assert_eq!((years.step, years.unit), (12.0, Unit::Months));
}

#[test]
fn markets_have_no_holes() {
    let days = trading_days(130);
    let in_utc = |time: DateTime| time + hours_behind(time.date()).hours();
    assert_eq!(holes(days.clone(), ""), 0);
    assert_eq!(holes(days.clone().take(8), ""), 0);
    assert_eq!(holes(days.clone().map(|day| day.strftime("%Y%m%d")), ""), 0);
    assert_eq!(holes(days.clone().map(|day| day.duration_since(date(1970, 1, 1)).as_millis()), ""), 0);
    assert_eq!(holes(days.clone().map(|day| format!("{day} 00:00:00-0{}:00", hours_behind(day))), ""), 0);
    assert_eq!(holes(days.clone().flat_map(session), ""), 0);
    assert_eq!(holes(days.clone().take(4).flat_map(session), ""), 0);
    assert_eq!(holes(days.clone().flat_map(session).map(in_utc), ""), 0);
    // Bars that are absent within the session are holes, at its ends too.
    let some = days.clone().flat_map(session).enumerate().filter(|(bar, _)| ![20, 25, 26].contains(bar));
    assert_eq!(holes(some.map(|(_, time)| time), ""), 3);
    assert_eq!(holes(days.clone().take(8), "gaps=missing"), 2);
    assert_eq!(read("t.csv", table(days.take(5).flat_map(session)), "time=t gaps=split").corpus.sequences(), 5);
}

#[test]
fn only_times_that_never_occur_are_closed() {
    let days = || date(2024, 1, 1).series(1.day()).take(70);
    let without_sundays = || days().filter(|day| day.weekday() != Weekday::Sunday);
    assert_eq!(holes(without_sundays(), ""), 0);
    assert_eq!(holes(without_sundays().filter(|day| day.day_of_year() != 10), ""), 1);
    assert_eq!(holes(days().filter(|day| ![6, 7].contains(&day.day_of_year())), ""), 2);
    let hours = date(2024, 1, 1).at(0, 0, 0, 0).series(1.hour()).take(250).enumerate();
    assert_eq!(holes(hours.filter(|(hour, _)| !(110..170).contains(hour)).map(|(_, time)| time), ""), 60);
}

#[test]
fn later_data_is_read_by_the_models_grid() {
    let grid = read("t.csv", table(trading_days(30).flat_map(session)), "time=t").grid.unwrap();
    let later = |times: &[&str], spacing: Spacing| {
        let folder = Folder::new();
        let outcome = data::read(&[folder.write("t.csv", table(times))], &ReadOptions { spacing, ..options("time=t") });
        outcome.map(|dataset| dataset.corpus.observations()).map_err(|error| error.to_string())
    };
    let sparse = ["2025-03-07 14:30", "2025-03-07 15:30", "2025-03-10 10:00"];
    assert_eq!(later(&sparse, Spacing::Known(grid.clone())), Ok(5));
    assert_eq!(later(&["1", "2", "3", "5", "5", "5"], Spacing::Unknown), Ok(6));
    assert!(
        later(&["2025-03-07 14:30", "2025-03-07 14:40"], Spacing::Known(grid))
            .unwrap_err()
            .contains("step is 30 minutes")
    );
}

#[test]
fn far_more_holes_than_rows_need_a_word() {
    refuses("t.csv", table([1, 2, 3, 100]), "time=t", "line 5, column t: at a step of 1 the 4 rows have 96 holes");
    assert_eq!(holes([1, 2, 3, 100], "gaps=missing"), 96);
    refuses("t.csv", table([1, 2, 3, 1_i64 << 60]), "time=t gaps=missing", "more than the limit");
}

#[test]
fn many_ties_name_their_cause() {
    let rows = |row: fn(usize) -> String| (0..40).map(row).collect::<String>();
    let clocks = rows(|n| format!("2024-01-0{},0{}:00,{}.5\n", 1 + n / 10, n % 10, n % 7));
    refuses("t.csv", format!("day,t,x\n{clocks}"), "time=t", "a clock without its date, so pass --time day,t");
    refuses("t.csv", format!("day,t,x\n{clocks}"), "time=day", "a date without its clock, so pass --time day,t");
    assert_eq!(read("t.csv", format!("day,t,x\n{clocks}"), "time=day,t").corpus.observations(), 40);
    let birds = rows(|n| format!("{n},{},{},{}.5\n", n % 20, n / 20, n % 7));
    refuses("t.csv", format!("row,t,bird,x\n{birds}"), "time=t numbers=x", "pass --sequence bird");
    assert_notes(&read("t.csv", table([1, 2, 2, 3]), "time=t"), "repeat a time");
    gives("t.csv", "t,x\n2,4\n2,3\n1,2\n1,1\n", "time=t gaps=ignore", "1 2 3 4");
    gives("t.csv", "t,x\n1,1\n1,2\n3,4\n2,3\n4,5\n", "time=t gaps=ignore", "1 2 3 4 5");
}

#[test]
fn rows_are_never_shuffled_by_a_guess() {
    refuses("t.csv", table(["22:00", "23:00", "00:00"]), "time=t", "a clock without its date");
    refuses("t.csv", table(["24/01/30", "24/01/31", "24/02/01", "24/02/02"]), "time=t", "--time-format");
    refuses("t.csv", table(["Dec 31", "Jan 01", "Jan 02"]), "time=t time-format=%b_%d", "without its year");
    gives("t.csv", table(["24-02-01", "24-01-30"]), "time=t time-format=%y-%m-%d gaps=ignore", "1.5 0.5");
    gives("t.csv", table(["59:58", "59:59"]), "time=t time-format=%M:%S", "0.5 1.5");
    refuses("t.csv", table(["1", "2024-01-01"]), "time=t", "some times are dates and some are numbers");
    refuses("t.csv", table(["1", ""]), "time=t", "line 3, column t: the time is missing");
}

#[test]
fn dates_that_nobody_named_are_watched() {
    let dataset = read("t.csv", table(["2024-01-01", "2024-01-02", "2024-01-04"]), "");
    assert_eq!(dataset.corpus.observations(), 3);
    assert!(dataset.warnings[0].contains("skip 1 step"));
    assert!(read("t.csv", table(trading_days(60)), "").warnings.is_empty());
    refuses("t.csv", table([1_700_000_120, 1_700_000_060, 1_700_000_000]), "", "the dates run backwards");
    gives("t.csv", "cap,x\n1700000120,1\n1700000060,2\n", "numbers=x", "1 2");
}

#[test]
fn calendar_codes_have_no_invented_holes() {
    let hours = || date(2024, 1, 1).at(0, 0, 0, 0).series(1.hour()).take(200);
    assert_eq!(holes(hours().filter(|time| time.day() != 3).map(|time| time.strftime("%Y%m%d%H")), ""), 24);
    assert_eq!(holes(date(2023, 12, 1).series(1.day()).take(90).map(|day| day.strftime("%Y%j")), ""), 0);
    assert_eq!(holes((202_301..=202_352).chain(202_401..202_430), ""), 0);
    assert_eq!(holes(session(date(2024, 1, 2)).map(|time| time.strftime("%H%M")), ""), 0);
    let months =
        date(1960, 1, 15).series(1.month()).take(200).map(|day| format!("{}/15/{}", day.month(), day.year() % 100));
    refuses("t.csv", table(months), "time=t", "century");
}

#[test]
fn only_whole_days_are_holidays() {
    let hours = || trading_days(40).flat_map(|day| day.at(0, 0, 0, 0).series(1.hour()).take(24));
    let outage = date(2024, 1, 19).at(4, 0, 0, 0)..date(2024, 1, 22).at(10, 0, 0, 0);
    assert_eq!(holes(hours().filter(|time| !outage.contains(time)), ""), 30);
}

#[test]
fn a_model_knows_its_notation_and_allows_for_summer_time() {
    let steps = |training: String, later: String| {
        let spacing = Spacing::Known(read("t.csv", training, "time=t").grid.unwrap());
        let folder = Folder::new();
        data::read(&[folder.write("t.csv", later)], &ReadOptions { spacing, ..options("time=t") })
            .unwrap()
            .corpus
            .observations()
    };
    let days = date(2020, 1, 1).series(1.day()).take(20).map(|day| day.strftime("%d/%m/%Y"));
    assert_eq!(steps(table(days), table(["01/02/2020", "01/03/2020"])), 30);
    let bars = |days: std::ops::Range<usize>| {
        table(
            trading_days(days.end)
                .skip(days.start)
                .flat_map(session)
                .map(|time| time + hours_behind(time.date()).hours()),
        )
    };
    assert_eq!(steps(bars(0..20), bars(100..130)), 30 * 13);
    assert_eq!(steps(bars(100..130), bars(0..20)), 20 * 13);
}

#[test]
fn a_spreadsheets_serial_dates_have_weekends() {
    let serials = || trading_days(60).map(|day| (day - date(1899, 12, 30)).get_days());
    let corpus = read("t.csv", table(serials()).replacen('t', "Date", 1), "time=Date").corpus;
    assert_eq!(corpus.observations(), 60);
    assert!(holes(serials(), "") > 20);
}
