"""The map and the reduce, by hand."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import hmmfit
from conftest import LENGTHS, assert_same_parameters, build, draw
from hmmfit import HMM, Statistics, hmm


def test_updates_from_pickled_shards_are_those_of_a_fit(kind):
    X, cut = draw(kind), sum(LENGTHS[:3])
    arguments = {"n_iter": 3, "tol": -np.inf, "transmat_prior": 2.5, "params": "tmcwel"}
    model, whole = build(hmm, kind, **arguments), build(hmm, kind, **arguments).fit(X, LENGTHS)
    here, there = model.shard(X[:cut], LENGTHS[:3]), pickle.loads(pickle.dumps(model.shard(X[cut:], LENGTHS[3:])))
    for expected in whole.monitor_.history:
        sent = pickle.dumps(pickle.loads(pickle.dumps(model)).statistics(there))
        statistics = model.statistics(here) + pickle.loads(sent)
        assert statistics.log_likelihood == pytest.approx(expected, rel=1e-12)
        assert model.update(statistics) is model
    assert_same_parameters(model, whole)
    assert (statistics.sequences, statistics.observations) == (len(LENGTHS), len(X))


def test_a_shard_keeps_its_symbols_gaps_labels_and_weights_through_a_pickle():
    frame = pd.DataFrame(
        {
            "id": [1, 1, 1, 2, 2, 2],
            "word": ["a", "b", None, "b", "a", "c"],
            "x": [0.5, np.nan, 3.0, 2.5, 0.0, 1.0],
            "tag": ["u", None, "v", "v", "u", None],
            "w": [2, 2, 2, 0.5, 0.5, 0.5],
        }
    )
    roles = {"labels": "tag", "weights": "w"}
    model = HMM(2, n_iter=2, tol=0).fit(frame, sequence="id", **roles)
    statistics = model.statistics(frame, **roles)
    assert statistics.log_likelihood == pytest.approx(model.log_likelihood_)
    assert model.statistics(pickle.loads(pickle.dumps(model.shard(frame, **roles)))).to_bytes() == statistics.to_bytes()
    assert len(model.update(statistics).score_sequences(frame)) == 2
    assert not hasattr(model, "log_likelihood_")


def test_a_shard_may_weigh_nothing_but_the_whole_may_not(two_levels):
    X, lengths, _ = two_levels
    model = HMM(2, n_iter=1, tol=0, plain=True).fit(X, lengths)
    nothing = model.statistics(X[:120], weights=[0])
    for weightless in (lambda: model.update(nothing), lambda: HMM(2).fit(X, lengths, weights=[0, 0])):
        with pytest.raises(ValueError, match="largest weight is 0"):
            weightless()
    expected = copy.deepcopy(model).update(model.statistics(X[120:]))
    assert_same_parameters(model.update(nothing + model.statistics(X[120:], weights=[1])), expected)


def test_stale_or_damaged_statistics_are_refused(two_levels):
    X, lengths, _ = two_levels
    model = HMM(2, n_iter=1, tol=0, plain=True).fit(X, lengths)
    old = model.statistics(X, lengths)
    assert sum([old, old]).to_bytes() == Statistics.from_bytes(bytearray(old.to_bytes())).merge(old).to_bytes()
    model.update(old)
    for stale in (lambda: model.update(old), lambda: model.statistics(X) + old):
        with pytest.raises(ValueError, match="under other parameters"):
            stale()
    with pytest.raises(ValueError, match="truncated or corrupt"):
        Statistics.from_bytes(old.to_bytes()[:-1])
    with pytest.raises(TypeError, match="takes Statistics, not bytes"):
        model.update(old.to_bytes())
    with pytest.raises(ValueError, match="already cut"):
        model.statistics(model.shard(X), lengths)
    with pytest.raises(hmmfit.NotFittedError):
        HMM(2).statistics(X)


def test_dask_is_optional():
    script = "import sys, hmmfit; assert 'dask' not in sys.modules; sys.modules['dask'] = None; import hmmfit.dask"
    message = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert 'pip install "hmmfit[dask]"' in message
