"""What `HMM` and `select` add: any family, other inputs, labels, weights, filtering, forecasts and files."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import hmmfit
from conftest import LENGTHS, build, draw
from hmmfit import HMM, HMMWarning, hmm

WEATHER = [["sun"] * 6 + ["rain", "fog", "rain", "rain"], ["fog", "rain", "rain"] + ["sun"] * 5]


def tracks():
    """Two animals' rows, interleaved."""
    random, states = np.random.default_rng(0), np.tile(np.repeat([0, 1], 40), 4)
    return {
        "id": ["b", "a"] * 160,
        "step": random.gamma(8, 1 + 5 * states),
        "angle": random.vonmises(3 * states - 1, 4),
        "mode": np.where(random.random(320) < 0.1 + 0.8 * states, "run", "rest").tolist(),
    }, states


SPECS = ["step=gamma", "angle=von-mises", "mode=categorical"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_with_mixed_families(frame):
    columns, states = tracks()
    model = HMM(2, SPECS).fit(frame(columns), sequence="id")
    assert (model.family_, model.symbols_) == (" ".join(SPECS), {"mode": ["rest", "run"]})
    assert (model.predict(frame(columns)) == states).mean() in (0, 1)
    halves = [frame({name: values[first::2] for name, values in columns.items()}) for first in (0, 1)]
    apart = [model.score(half, start="fitted") for half in halves]
    np.testing.assert_allclose(model.score_sequences(frame(columns)), apart)
    assert model.score(model.sample(50, random_state=0)[0]) > -np.inf


def test_a_time_column_orders_the_rows(two_levels):
    X, _, states = two_levels
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200), "x": X[:, 0]})[::-1]
    with pytest.raises(ValueError, match="column day: the dates run backwards"):
        HMM(2).fit(frame, columns=["x"])
    model = HMM(2).fit(frame, time="day")
    assert model.log_likelihood_ == HMM(2).fit(X).log_likelihood_
    assert (model.predict(frame) == states[::-1]).all()


def test_a_row_number_is_not_modelled_silently(two_levels):
    with pytest.warns(HMMWarning, match="column year counts the rows"):
        HMM(1, "gaussian").fit(pd.DataFrame({"year": range(1800, 2000), "x": two_levels[0][:, 0]}))


def test_every_form_of_input_gives_the_same_fit():
    X = draw(("PoissonHMM", None))
    spaced = np.repeat(X, 2, axis=1)[:, ::2]
    expected = HMM(2, "poisson").fit(X, LENGTHS).log_likelihood_
    arrays = [X.astype(dtype) for dtype in ("u1", "i4", "f2", "f4", ">f8", object)]
    for same in [
        *arrays,
        np.asfortranarray(X),
        spaced,
        X[::-1].copy()[::-1],
        X.tolist(),
        pd.DataFrame(X),
        pl.DataFrame(X),
    ]:
        assert HMM(2, "poisson").fit(same, LENGTHS).log_likelihood_ == expected
    parts = np.split(X, np.cumsum(LENGTHS)[:-1])
    for same in (parts, [part.tolist() for part in parts]):
        assert HMM(2, "poisson").fit(same).log_likelihood_ == expected
    model = build(hmm, ("PoissonHMM", None))
    assert model.score(X.reshape(3, 500, -1)) == model.score(X, [500] * 3)


def test_large_arrays_keep_their_rows_and_columns():
    X = np.random.default_rng(0).normal(np.arange(7), 1, (100_001, 7))
    model = HMM(1, "gaussian").fit(X)
    expected = stats.norm.logpdf(X, X.mean(axis=0), X.std(axis=0)).sum(axis=1)
    np.testing.assert_allclose(model.score_sequences(X, np.ones(len(X))), expected, rtol=1e-9)


def test_missing_values_are_marginalised():
    model = build(hmm, ("GaussianHMM", "full"))
    marginal = [
        stats.norm.pdf(0.3, mean[1], np.sqrt(own[1, 1])) for mean, own in zip(model.means_, model.covars_, strict=True)
    ]
    expected = np.log(model.startprob_ @ model.transmat_ @ marginal)
    X = np.array([[np.nan] * 4, [np.nan, 0.3, np.nan, np.nan]])
    for same in (X, np.ma.masked_equal(np.nan_to_num(X), 0), pd.DataFrame(X, dtype="Float64")):
        assert model.score(same) == pytest.approx(expected)
    words = HMM(1).fit([["a", None, "b", float("nan"), "b", "NA"]])
    assert (words.symbols_["symbol"], words.emissionprob_.tolist()) == (["NA", "a", "b"], [[0.25, 0.25, 0.5]])


def test_unseen_symbols():
    model = HMM(2).fit(WEATHER)
    with pytest.raises(ValueError, match=r'sequence 0, step 1.*"hail".*min_count'):
        model.score([["sun", "hail"]])
    with pytest.warns(HMMWarning, match="1 unseen symbol"):
        assert len(model.predict([["sun", "hail"]])) == 2
    assert HMM(1, min_count=3).fit(WEATHER).score(["hail"]) == pytest.approx(np.log(2 / 18))


def test_labels_give_counted_estimates():
    labels = [["dry" if word == "sun" else "wet" for word in words] for words in WEATHER]
    model = HMM(None, pseudocount=0).fit(WEATHER, labels=labels)
    assert model.states_ == ["dry", "wet"]
    np.testing.assert_allclose(model.transmat_, [[0.9, 0.1], [1 / 6, 5 / 6]])


def test_a_few_labels_decide_the_states(two_levels):
    X, lengths, states = two_levels
    labels = np.where(np.arange(200) == 3, 1, -1)
    assert (HMM(2).fit(X, lengths, labels=labels).predict(X, lengths) == 1 - states).all()


def test_a_weight_repeats_its_sequence(two_levels):
    X, lengths, _ = two_levels
    repeated = HMM(2).fit([X[:120], X[120:], X[120:]])
    frame = pd.DataFrame({"x": X[:, 0], "w": np.repeat([1, 2], lengths)})
    for model in (HMM(2).fit(X, lengths, weights=[1, 2]), HMM(2).fit(frame, lengths, weights="w")):
        np.testing.assert_allclose(model.means_, repeated.means_, rtol=1e-6)


def test_warm_start_and_freeze(two_levels):
    X, lengths, _ = two_levels
    model = HMM(2).fit(X, lengths).set_params(warm_start=True, freeze="means")
    means, variances = model.means_.copy(), model.covars_.copy()
    model.fit(X + 1, lengths)
    assert (model.means_ == means).all()
    np.testing.assert_allclose(model.covars_, variances + 1, rtol=1e-4)


def test_filtering_and_forecasts():
    kind = ("PoissonHMM", None)
    X, model = draw(kind)[:30], build(hmm, kind)
    filtered = model.filter(X)
    np.testing.assert_allclose(filtered, [model.predict_proba(X[:end])[-1] for end in range(1, 31)])
    forecast = model.forecast([X[:5], X], steps=2, quantiles=[0.9])
    states = filtered[-1] @ model.transmat_ @ model.transmat_
    np.testing.assert_allclose(forecast.states[1, 1], states)
    assert forecast.means["x2"][1, 1] == pytest.approx(states @ model.lambdas_[:, 2])
    cumulative = stats.poisson.cdf(np.arange(50)[:, None], model.lambdas_[:, 2]) @ states
    assert forecast.quantiles["x2"][1, 1, 0] == np.argmax(cumulative >= 0.9)
    likeliest = HMM(1).fit(WEATHER).forecast(WEATHER, top=1).symbols["symbol"]
    assert likeliest == [[{"sun": pytest.approx(11 / 18)}]] * 2


def test_a_start_fitted_to_one_sequence_is_not_used_to_filter(two_levels):
    model = HMM(2).fit(two_levels[0])
    np.testing.assert_allclose(model.filter([np.nan])[0], model.get_stationary_distribution())
    np.testing.assert_allclose(model.filter([np.nan], start="fitted")[0], model.startprob_, atol=1e-50)


def test_select_ranks_the_truth_first(two_levels):
    X, lengths, _ = two_levels
    selection = hmmfit.select(X, lengths, n_components=range(1, 4), family=["gaussian", "student-t"])
    assert (selection[0].family, selection[0].states, len(selection)) == ("gaussian", 2, 6)
    assert selection.best.bic(X, lengths) == pytest.approx(selection[0].bic)
    assert pd.DataFrame(selection.candidates).dropna(subset="distance")["bic"].is_monotonic_increasing
    assert str(selection).splitlines()[1].split()[:2] == ["gaussian", "2"]


def test_report_names_sequences_as_text(tmp_path):
    frame = pd.DataFrame(tracks()[0]).replace({"id": {"a": "<elk>"}})
    model = HMM(2, SPECS).fit(frame, sequence="id")
    page = model.report(frame, path=tmp_path / "page.html")
    assert page == (tmp_path / "page.html").read_text(encoding="utf-8")
    assert f"log-likelihood {model.score(frame):.3f}" in page
    assert "&lt;elk&gt;" in page and "<elk>" not in page


@pytest.mark.parametrize("name", ["model.json", "model.bin"])
def test_models_pass_between_python_and_the_command(name, command, tmp_path):
    frame, data, path = pd.DataFrame(tracks()[0]), tmp_path / "tracks.csv", tmp_path / name
    frame.to_csv(data, index=False)

    def assert_same_scores(model):
        assert (
            model.score_sequences(frame).tolist() == json.loads(command("score", path, data, "--json"))["per_sequence"]
        )

    command("train", data, "--states=2", "--sequence=id", *(f"--family={spec}" for spec in SPECS), "-o", path)
    assert_same_scores(hmmfit.load(path))
    model = HMM(2, SPECS[::-1]).fit(frame, sequence="id")
    model.save(path)
    assert_same_scores(model)


def test_text_models_pass_between_python_and_the_command(command, tmp_path):
    data, path = tmp_path / "codes.txt", tmp_path / "model.json"
    data.write_text("7 7 10 2\n2 2 7\n")
    command("train", data, "--states=1", "-o", path)
    assert hmm.CategoricalHMM.load(path).score([[7], [10]]) == pytest.approx(np.log(3 / 7 / 7))
    hmm.CategoricalHMM().fit([[7, 7, 10, 2], [2, 2, 7]]).save(path)
    expected = 6 * np.log(3 / 7) + np.log(1 / 7)
    assert json.loads(command("score", path, data, "--json"))["log_likelihood"] == pytest.approx(expected)


def test_each_class_loads_its_own_files(kind, tmp_path):
    X, model = draw(kind), build(hmm, kind)
    model.save(tmp_path / "model.json")
    assert type(model).load(tmp_path / "model.json").score(X) == model.score(X)
    with pytest.raises(ValueError, match=r"hmmfit\.load"):
        (hmm.GaussianHMM if kind[0] == "PoissonHMM" else hmm.PoissonHMM).load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("family", "X", "arguments", "message"),
    [
        ("poisson", [1, 2, 2.5], {}, "sequence 0, step 2, column x0: 2.5 is not a count"),
        ("gaussian", [1, np.inf], {}, "step 1, column x0: inf is not finite"),
        ("gaussian", ["a", "b"], {}, 'row 0.*"a" is not a number'),
        ("gaussian", [1j, 2j], {}, "complex"),
        ("gausian", [1, 2], {}, "did you mean gaussian"),
        ("gaussian", [], {}, "no observations"),
        ("gaussian", [[1, 2], []], {}, "sequence 1 is empty"),
        ("gaussian", [1, 2], {"lengths": [1, 2]}, "lengths add up to 3, but X has 2 rows"),
        ("gaussian", [1, 2], {"lengths": [3, -1]}, "lengths must be"),
        ("gaussian", [1, 2], {"weights": [1, 2]}, "2 weights for 1 sequences"),
        ("gaussian", [1, 2], {"labels": [0]}, "1 labels for 2 observations"),
        ("gaussian", [1, 2], {"sequence": "id"}, "data frame"),
        ("stepp=gamma", pd.DataFrame({"step": [1, 2]}), {}, "did you mean step"),
        (None, pd.DataFrame({"id": [1, None], "x": [1, 2]}), {"sequence": "id"}, "row 1, column id"),
        (["gaussian", "gamma"], [1, 2], {}, "select"),
    ],
)
def test_bad_input_names_its_cause(family, X, arguments, message):
    with pytest.raises(ValueError, match=message):
        HMM(1, family).fit(X, **arguments)


def test_labels_are_smoothed_unless_a_pseudocount_is_given():
    X, labels = [list("aabb")], [0, 0, 1, 1]
    assert HMM(2).fit(X, labels=labels).startprob_ == pytest.approx([0.75, 0.25])
    assert HMM(2, pseudocount=0).fit(X, labels=labels).startprob_.tolist() == [1, 0]


def test_sequences_of_one_step_have_no_transitions_to_count():
    X = np.random.default_rng(0).integers(0, 2, (80, 4))
    with pytest.warns(UserWarning, match="single step"):
        assert HMM(3, "bernoulli").fit(X, [1] * 80).n_parameters_ == 14
