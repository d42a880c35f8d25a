//! A job that is cut off and resumed ends as an undisturbed one does.

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hmm_core::{Corpus, Model, Symbols};
use hmm_em::{Choice, Criterion, Fit, Observer, Selector, Settings, Trainer, Warning};
use hmm_emissions::{Poisson, families};

fn model(rates: [f64; 3]) -> Model {
    let transitions = [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]].concat();
    Model::new(vec![0.5, 0.25, 0.25], transitions, vec![Poisson::factor(&["x0"], vec![rates.into()]).unwrap()]).unwrap()
}

fn corpus(lengths: &[usize]) -> Corpus {
    model([2.0, 6.0, 14.0]).sample(lengths, 1).unwrap().corpus
}

fn saving(path: &Path, settings: &Settings) -> Settings {
    Settings { checkpoint: Some(path.into()), ..settings.clone() }
}

fn outcome(fit: &Fit) -> impl PartialEq + Debug + use<> {
    (fit.model.digest(), fit.trace.clone(), fit.stop, fit.starts_at_best, fit.e_steps, fit.warnings.clone())
}

/// Runs `job`, interrupting it from update number `last` on. Returns its result and its number of updates.
fn until<T>(last: usize, job: impl FnOnce(&Observer) -> T) -> (T, usize) {
    let updates = AtomicUsize::new(0);
    let is_last = || updates.fetch_add(1, Ordering::Relaxed) + 1 >= last;
    (job(&|_| if is_last() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }), updates.into_inner())
}

/// Cuts the job into about `sittings` parts, and checks that they add up to it.
#[track_caller]
fn check_sittings<T: PartialEq + Debug>(
    sittings: usize,
    settings: &Settings,
    job: impl Fn(Settings, &Observer) -> T,
) -> T {
    let (expected, updates) = until(usize::MAX, |observer| job(settings.clone(), observer));
    let directory = tempfile::tempdir().unwrap();
    let (settings, each) = (saving(&directory.path().join("progress"), settings), updates.div_ceil(sittings));
    // Each sitting loses the other threads' latest updates, so there may be a few more of them.
    let mut attempts = (0..3 * sittings).map(|_| until(each, |observer| job(settings.clone(), observer)));
    assert_eq!(attempts.find(|(_, updates)| *updates < each).expect("the sittings add up").0, expected);
    let (again, updates) = until(usize::MAX, |observer| job(settings.clone(), observer));
    assert_eq!((&again, updates), (&expected, 0));
    expected
}

#[test]
fn a_search_resumes_anywhere() {
    let settings = Settings { restarts: Some(9), ..Settings::default() };
    // The second corpus is large enough to be searched on a sample.
    for (corpus, sittings) in [(corpus(&[50; 10]), 70), (corpus(&[500; 220]), 12)] {
        check_sittings(sittings, &settings, |settings, observer| {
            outcome(&Trainer::new(4, Poisson::FAMILY).with(settings).fit_observed(&corpus, observer).unwrap())
        });
    }
}

#[test]
fn a_revival_resumes_anywhere() {
    let (corpus, trainer) = (corpus(&[100; 10]), Trainer::from_model(model([3.0, 12.0, 900.0])));
    let (_, warnings) = check_sittings(25, &Settings::default(), |settings, observer| {
        let fit = trainer.clone().with(settings).fit_observed(&corpus, observer).unwrap();
        (outcome(&fit), fit.warnings)
    });
    assert!(matches!(warnings[..], [Warning::Revived(_)]), "{warnings:?}");
}

#[test]
fn selections_and_classes_resume() {
    let (corpus, settings) = (corpus(&[50; 12]), Settings { restarts: Some(3), ..Settings::default() });
    check_sittings(10, &settings, |settings, observer| {
        let counts = ["poisson", "negative-binomial"].map(|spec| families().find(spec).unwrap());
        let selector = Selector {
            criterion: Criterion::CrossValidation(2),
            choices: vec![hmm_em::Choice { columns: vec!["x0".into()], families: counts.into() }],
            settings,
            ..Selector::new(2..=3, families())
        };
        let candidates = selector.select_observed(&corpus, observer).unwrap().candidates.into_iter();
        candidates.map(|candidate| candidate.outcome.map(|own| (outcome(&own.fit), own.held_out))).collect::<Vec<_>>()
    });
    let classes = Symbols::encode((0..12).map(|number| Some(["a", "b"][number % 2])));
    check_sittings(10, &settings, |settings, observer| {
        let fits = Trainer::new(3, Poisson::FAMILY).with(settings).fit_classes(&corpus, &classes, observer).unwrap();
        fits.iter().map(|class| outcome(&class.fit)).collect::<Vec<_>>()
    });
}

#[test]
fn an_interruption_among_the_folds_is_reported_and_ranks_by_bic() {
    let (corpus, directory) = (corpus(&[50; 12]), tempfile::tempdir().unwrap());
    let poisson = Arc::new(Poisson::FAMILY);
    let twice = Choice { columns: vec!["x0".into()], families: vec![poisson.clone(), poisson] };
    let selector = Selector { choices: vec![twice], ..Selector::new(2..=3, families()) };
    let (by_bic, before_folds) = until(usize::MAX, |observer| selector.select_observed(&corpus, observer).unwrap());
    let settings = saving(&directory.path().join("progress"), &selector.settings);
    let selector = Selector { criterion: Criterion::CrossValidation(2), settings, ..selector };
    let (cut, _) = until(before_folds + 5, |observer| selector.select_observed(&corpus, observer).unwrap());
    assert!(cut.is_interrupted() && cut.notes[0].contains("interrupted"), "{:?}", cut.notes);
    assert_eq!((cut.criterion, cut.candidates.len()), (Criterion::Bic, 2));
    assert_eq!(outcome(&cut.winner().unwrap().fit), outcome(&by_bic.winner().unwrap().fit));
    assert!(!selector.select(&corpus).unwrap().is_interrupted());
}

#[test]
fn another_job_refuses_the_checkpoint_and_leaves_it_alone() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("progress");
    let (own, settings, start) = (corpus(&[50; 2]), saving(&path, &Settings::textbook(3)), model([1.0, 5.0, 9.0]));
    let trainer = Trainer::from_model(start.clone()).with(settings.clone());
    trainer.fit(&own).unwrap();
    let saved = std::fs::read(&path).unwrap();
    let from = |model: Model| Trainer::from_model(model).with(settings.clone()).fit(&own).err();
    for (error, difference) in [
        (trainer.fit(&corpus(&[49, 51])).err(), "other data"),
        (trainer.fit(&own.clone().with_weights(vec![1.0, 2.0]).unwrap()).err(), "other data"),
        (trainer.clone().with(Settings { seed: 7, ..settings.clone() }).fit(&own).err(), "seed 0, not 7"),
        (from(model([1.0, 5.0, 9.5])), "another starting model"),
        (from(start.freeze("rates", &[0]).unwrap()), "another starting model"),
        (Trainer::new(2, Poisson::FAMILY).with(settings.clone()).fit(&own).err(), "states 3, not 2"),
        (
            Selector { settings: settings.clone(), ..Selector::new(1..=2, families()) }.select(&own).err(),
            "job train, not select",
        ),
    ] {
        let message = error.expect(difference).to_string();
        assert!(message.contains(difference) && message.contains("progress"), "{message}");
    }
    assert_eq!(std::fs::read(&path).unwrap(), saved);

    for place in 0..saved.len() {
        let mut flipped = saved.clone();
        flipped[place] ^= 0x10;
        for damaged in [&flipped[..], &saved[..place.max(1)]] {
            std::fs::write(&path, damaged).unwrap();
            assert!(trainer.fit(&own).unwrap_err().to_string().contains("cannot resume from"), "byte {place}");
        }
    }
}

/// The sample was saved in the middle of the search.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let sequence =
        |number: usize| (0..40).map(|step| ((step + number) / 8 % 2 * 20 + step * 7 % 5) as f64).collect::<Vec<_>>();
    let corpus = Corpus::from_numbers(&[sequence(0), sequence(3)]).unwrap();
    let (directory, settings) = (tempfile::tempdir().unwrap(), Settings { restarts: Some(6), ..Settings::default() });
    let fit = |settings: Settings| {
        until(usize::MAX, |observer| {
            Trainer::new(2, Poisson::FAMILY).with(settings).fit_observed(&corpus, observer).unwrap()
        })
    };
    let (sample, path) = (
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/formats/v1.checkpoint"),
        directory.path().join("progress"),
    );
    std::fs::copy(sample, &path).unwrap();
    let ((resumed, updates), (fresh, all_updates)) = (fit(saving(&path, &settings)), fit(settings));
    assert!(0 < updates && updates < all_updates, "{updates} of {all_updates}");
    crate::assert_close(&[resumed.log_likelihood], &[fresh.log_likelihood], 1e-9, "log-likelihood");
}
