//! Every kernel, at every vector width and with every way of cutting sequences, against the log-space reference.

use hmm_core::vector::levels;
use hmm_core::{Belief, Corpus, Error, Model, Packed, Packing, Place, Random, Unseen};
use hmm_em::Expectations;
use hmm_emissions::{Categorical, Gaussian};
use rand::{RngExt, SeedableRng};

use crate::generate::{Case, Size, chain, factor};
use crate::reference::{log_space, path_probability};
use crate::{assert_close, for_seeds, oracle};

const TOLERANCE: f64 = 1e-10;

fn check(model: &Model, corpus: &Corpus, packings: impl Iterator<Item = Packing>) {
    let densities: Vec<_> =
        (0..corpus.sequences()).map(|sequence| oracle::densities(model, corpus, sequence)).collect();
    let truths: Vec<_> = densities.iter().map(|densities| log_space(model, densities)).collect();
    let scores: Vec<_> = truths.iter().map(|truth| truth.log_likelihood).collect();
    let best: Vec<_> = truths.iter().map(|truth| truth.best_path).collect();
    let posteriors: Vec<_> = truths.iter().flat_map(|truth| truth.posteriors.clone()).collect();
    let starts: Vec<f64> = (0..model.states()).map(|k| truths.iter().map(|truth| truth.posteriors[k]).sum()).collect();
    let moves: Vec<f64> =
        (0..model.states().pow(2)).map(|k| truths.iter().map(|truth| truth.transitions[k]).sum()).collect();
    let filtered: Vec<_> = truths.iter().flat_map(|truth| truth.filtered.clone()).collect();
    let finals: Vec<_> =
        truths.iter().flat_map(|truth| truth.posteriors.rchunks(model.states()).next().unwrap().to_vec()).collect();
    let evidence = model.evidence(corpus, Unseen::Refuse).unwrap().0;
    let (mut rows, mut stepwise) = (evidence.chunks(model.states()), Vec::new());
    for length in corpus.lengths() {
        let mut belief = Belief::default();
        rows.by_ref().take(length).for_each(|row| stepwise.extend(belief.update(model, row).unwrap()));
    }
    assert_close(&stepwise, &filtered, TOLERANCE, "beliefs");
    for packing in packings {
        let what = |part: &str| format!("{} states, {packing:?}: {part}", model.states());
        let packed = Packed::new(model, corpus, packing).unwrap();
        assert_close(&packed.score(model).unwrap().per_sequence, &scores, TOLERANCE, &what("scores"));

        let smoothed = packed.posteriors(model).unwrap();
        assert_close(&smoothed.scores.per_sequence, &scores, TOLERANCE, &what("smoothed scores"));
        assert_close(&smoothed.probabilities, &posteriors, TOLERANCE, &what("posteriors"));

        assert_close(&packed.filter(model).unwrap().probabilities, &filtered, TOLERANCE, &what("filtered"));
        assert_close(&packed.final_states(model).unwrap().concat(), &finals, TOLERANCE, &what("final states"));

        let statistics = Expectations::new(model, &packed).unwrap();
        assert_close(statistics.starts(), &starts, TOLERANCE, &what("starts"));
        assert_close(statistics.transitions(), &moves, TOLERANCE, &what("transitions"));

        let paths = packed.viterbi(model).unwrap();
        let taken = |(path, densities): (&[u16], &Vec<Vec<f64>>)| {
            path_probability(model, densities, &path.iter().map(|&state| state.into()).collect::<Vec<_>>())
        };
        assert_close(&paths.log_probabilities, &best, TOLERANCE, &what("best scores"));
        assert_close(&paths.iter().zip(&densities).map(taken).collect::<Vec<_>>(), &best, TOLERANCE, &what("paths"));
    }
}

#[test]
fn every_kernel_agrees_with_the_reference_at_every_width() {
    for_seeds(400, |seed| {
        let Case { model, corpus, mut random } = Case::new(seed, Size::Ordinary);
        let packing = |level| {
            let cuts = random.random_bool(0.7).then(|| (random.random_range(5..500), random.random_range(1..130)));
            Packing { level: Some(level), cuts, keep: random.random(), ..Packing::default() }
        };
        check(&model, &corpus, levels().into_iter().map(packing));
    });
}

#[test]
fn long_sequences_are_exact_across_joins_however_slowly_the_chain_forgets() {
    let mut random = Random::seed_from_u64(3);
    for (states, kind, spread) in
        [(2, 0, 1.0), (2, 1, 0.05), (4, 2, 0.3), (3, 5, 0.01), (12, 0, 1.0), (12, 1, 0.05), (12, 5, 0.01), (40, 3, 1.0)]
    {
        let model = chain(kind, states, vec![factor("categorical", "x", states, 3, spread, &mut random)], &mut random);
        let lengths: Vec<_> = [60_000 / states].into_iter().chain(1..40).collect();
        let corpus = model.sample(&lengths, 1).unwrap().corpus;
        check(&model, &corpus, [None, Some((37, 10))].map(|cuts| Packing { cuts, ..Packing::default() }).into_iter());
    }
}

#[test]
fn a_warm_up_that_is_too_short_somewhere_is_caught() {
    // The first batch forgets at once, but nothing is learnt during the run of missing values.
    let emission = Gaussian::Diagonal.factor(&["x0"], vec![0.0, 4.0], vec![1.0, 1.0]).unwrap();
    let model = Model::new(vec![0.5, 0.5], vec![0.999, 0.001, 0.002, 0.998], vec![emission]).unwrap();
    let values: Vec<_> = (0..20_000)
        .map(|t| if (15_000..17_000).contains(&t) { f64::NAN } else { f64::from(t / 3 % 2) * 4.0 })
        .collect();
    let cuts = [None, Some((500, 200)), Some((usize::MAX, 200))];
    check(
        &model,
        &Corpus::from_numbers(&[values]).unwrap(),
        cuts.map(|cuts| Packing { cuts, ..Packing::default() }).into_iter(),
    );
}

#[test]
fn tied_paths_stay_whole_across_joins() {
    let emission = Categorical::factor(&["a"], &[[1.0], [1.0], [1.0]]).unwrap();
    let model =
        Model::new(vec![1.0 / 3.0; 3], vec![0.0, 0.5, 0.5, 0.5, 0.0, 0.5, 0.5, 0.5, 0.0], vec![emission]).unwrap();
    let corpus = Corpus::from_symbols(&[vec!["a"; 3000]]).unwrap();
    check(
        &model,
        &corpus,
        [(7, 3), (101, 40), (200, 500)].map(|cuts| Packing { cuts: Some(cuts), ..Packing::default() }).into_iter(),
    );
}

#[test]
fn an_impossible_step_deep_in_a_long_sequence_is_named() {
    let emission = Categorical::factor(&["a", "b"], &[[1.0, 0.0], [0.0, 1.0]]).unwrap();
    let model = Model::new(vec![1.0, 0.0], vec![0.9, 0.1, 0.0, 1.0], vec![emission]).unwrap();
    let long: Vec<_> = (0..5000).map(|t| if t < 100 || t == 3210 { "a" } else { "b" }).collect();
    let corpus = Corpus::from_symbols(&[vec!["a", "b"], long]).unwrap();
    assert_close(&model.score(&corpus).unwrap().per_sequence, &[0.1_f64.ln(), f64::NEG_INFINITY], 1e-14, "scores");
    let impossible = Error::Impossible(Place { sequence: 1, step: 3210 });
    assert_eq!(model.viterbi(&corpus).unwrap_err(), impossible);
    assert_eq!(model.posteriors(&corpus).unwrap_err(), impossible);
}

/// From Li Hang's Statistical Learning Methods.
#[test]
fn the_textbook_example() {
    let emission = Categorical::factor(&["red", "white"], &[[0.5, 0.5], [0.4, 0.6], [0.7, 0.3]]).unwrap();
    let model =
        Model::new(vec![0.2, 0.4, 0.4], vec![0.5, 0.2, 0.3, 0.3, 0.5, 0.2, 0.2, 0.3, 0.5], vec![emission]).unwrap();
    let corpus = Corpus::from_symbols(&[["red", "white", "red"]]).unwrap();
    let paths = model.viterbi(&corpus).unwrap();
    let found = [model.score(&corpus).unwrap().log_likelihood.exp(), paths.log_probabilities[0].exp()];
    assert_close(&found, &[0.130218, 0.0147], 1e-14, "probabilities");
    assert_eq!(paths.of(0), [2, 2, 2]);
}

#[test]
fn drawn_paths_have_their_posterior_frequencies() {
    const DRAWS: usize = 4000;
    for_seeds(25, |seed| {
        let Case { model, corpus, .. } = Case::new(seed, Size::Enumerable);
        let corpus = corpus.excerpt(&[corpus.rows(0)]).unwrap();
        let densities = oracle::densities(&model, &corpus, 0);
        let draws = Packed::new(&model, &corpus, Packing::default()).unwrap().draw_paths(&model, DRAWS, seed).unwrap();
        for path in &draws[..10] {
            let states: Vec<_> = path.iter().map(usize::from).collect();
            let expected =
                (path_probability(&model, &densities, &states) - log_space(&model, &densities).log_likelihood).exp();
            assert_close(
                &[draws.iter().filter(|&draw| draw == path).count() as f64 / DRAWS as f64],
                &[expected],
                0.035,
                "frequency",
            );
        }
    });
}
