"""Where sequences start: the fitted distribution on the training data, and a blend on other data."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import hmmfit
from hmmfit import HMM, hmm

pytestmark = pytest.mark.filterwarnings("error")

STATES = np.repeat([0, 1, 0, 1, 0], [10, 5, 10, 5, 10])
X = (10 * STATES + np.random.default_rng(0).normal(0, 0.5, len(STATES)))[:, None]
LONG_RUN_HIGH = (2 / 29) / (2 / 29 + 2 / 10)
"""The chain of `X` leaves the low state 2 times in 29, and the high state 2 times in 10."""
NEW = np.array([[5.2], [9.7], [0.3], [0.1]])


def with_start(model, start):
    by_hand = copy.deepcopy(model)
    by_hand.startprob_ = start
    return by_hand


def first_step(model, **arguments):
    return model.predict_proba([np.nan], **arguments)[0]


@pytest.mark.parametrize("n", [1, 3])
def test_every_method_starts_other_data_from_the_blend(n):
    model = HMM(2).fit(np.tile(X, (n, 1)), [len(X)] * n)
    blended = with_start(model, [1 - LONG_RUN_HIGH / n, LONG_RUN_HIGH / n])
    fitted = with_start(model, [1, model.startprob_[1] * (1 + 1e-9)])
    calls = [
        *(lambda own, name=name, **start: getattr(own, name)(NEW, **start) for name in ["score", "aic", "bic"]),
        lambda own, **start: own.score_sequences(NEW, [1, 3], **start),
        lambda own, **start: own.score_samples(NEW, **start)[0],
        lambda own, **start: own.predict(NEW, **start),
        lambda own, **start: own.predict_proba(NEW, **start),
        lambda own, **start: own.decode(NEW, **start)[0],
        lambda own, **start: own.decode(NEW, algorithm="map", **start)[0],
        lambda own, **start: own.filter(NEW, **start),
        lambda own, **start: own.forecast([np.nan], **start).states,
        lambda own, **start: [own.sample(1, seed, **start)[1] for seed in range(60)],
    ]
    for call in calls:
        np.testing.assert_allclose(call(model), call(blended), atol=1e-6)
        np.testing.assert_allclose(call(model, start="fitted"), call(fitted), atol=1e-6)
    assert model.report(NEW) != model.report(NEW, start="fitted")
    assert first_step(model, start="stationary")[1] == pytest.approx(LONG_RUN_HIGH)
    with pytest.raises(ValueError, match="auto, fitted or stationary"):
        model.score(NEW, start="uniform")


def test_the_training_data_keeps_the_fitted_start_except_in_filtering():
    model = HMM(2).fit(X)
    assert model.score(X) == pytest.approx(model.log_likelihood_, abs=1e-9)
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    assert hmmfit.select(X, n_components=[2]).best.score(X) == pytest.approx(model.log_likelihood_)
    assert model.score(X + 1e-9) == pytest.approx(model.log_likelihood_ + np.log(1 - LONG_RUN_HIGH))
    np.testing.assert_allclose(model.filter(X)[:5], model.filter(X[:5]), rtol=1e-9)


def test_the_digest_ignores_format_column_order_and_the_bits_of_nan(tmp_path, command):
    frame = pd.DataFrame({"x": X[:, 0], "colour": np.array(["red", "blue"])[STATES], "y": -X[::-1, 0]})
    frame.loc[3, "y"] = np.nan
    frame.loc[4, "x"] = 0.0
    model = HMM(2).fit(frame)
    same = frame[["y", "colour", "x"]].astype({"colour": pd.CategoricalDtype(["green", "blue", "red"])})
    same.loc[3, "y"] = np.array([0xFFF8_0000_0000_0123], np.uint64).view(np.float64)[0]
    same.loc[4, "x"] = -0.0
    assert model.score(same) == pytest.approx(model.log_likelihood_, abs=1e-9)
    model.save(tmp_path / "model.json")
    same.to_csv(tmp_path / "data.csv", index=False)
    scored = json.loads(command("score", tmp_path / "model.json", tmp_path / "data.csv", "--json"))
    assert scored["log_likelihood"] == pytest.approx(model.log_likelihood_, abs=1e-9)


def test_edited_and_smoothed_parameters_are_used_as_they_are():
    edited = HMM(2).fit(X)
    edited.means_[0] += 0.1
    for model in [edited, HMM(2, pseudocount=0.1).fit(X), hmm.GaussianHMM(2, startprob_prior=1.1).fit(X)]:
        np.testing.assert_allclose(first_step(model), model.startprob_, atol=1e-12)


def test_an_update_knows_its_data_by_size():
    model = HMM(2).fit(X)
    model.update(model.statistics(X))
    assert model.score(X) == pytest.approx(model.statistics(X).log_likelihood)
    assert first_step(model)[1] == pytest.approx(LONG_RUN_HIGH)


def test_models_fitted_to_one_sequence_each_classify_as_well_as_with_true_stationary_starts():
    random = np.random.default_rng(1)
    truths = []
    for means in [[0, 5], [0.6, 5.6], [-0.6, 4.4]]:
        truth = hmm.GaussianHMM(2)
        truth.startprob_ = [0.5, 0.5]
        truth.transmat_ = [[0.9, 0.1], [0.1, 0.9]]
        truth.means_ = np.array(means)[:, None]
        truth.covars_ = [[1.0], [1.0]]
        truths.append(truth)
    # The training sequences begin in different states.
    models = [HMM(2).fit(truth.sample(1000, random, number % 2)[0]) for number, truth in enumerate(truths)]
    classes = np.repeat(range(3), 200)
    tests = [truths[number].sample(20, random)[0] for number in classes]

    def accuracy(models, **start):
        return np.mean(np.argmax([model.score_sequences(tests, **start) for model in models], axis=0) == classes)

    ideal = accuracy([with_start(model, [0.5, 0.5]) for model in models])
    assert accuracy(models) >= ideal - 0.01
    assert accuracy(models, start="fitted") < ideal - 0.1
