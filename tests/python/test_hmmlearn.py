"""The five classes against hmmlearn, and against the mathematics where hmmlearn's update is not the maximiser."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmmlearn import base as their_base
from hmmlearn import hmm as theirs
from scipy.special import softmax

from conftest import COVARIANCES, LENGTHS, MIX, STATES, WIDTH, build, draw
from hmmfit import HMMWarning
from hmmfit import base as our_base
from hmmfit import hmm as ours

ATTRIBUTES = ["startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_", "covars_"]
CHAIN_PRIORS = {"startprob_prior": np.array([2.0, 1.5, 3.0]), "transmat_prior": 1.5 + 4 * np.eye(STATES)}


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-10)


def assert_same_parameters(model, peer):
    for name in (name for name in ATTRIBUTES if name != "covars_" and hasattr(peer, name)):
        close(getattr(model, name), getattr(peer, name))
    if isinstance(peer, theirs.GaussianHMM) and peer.covariance_type == "spherical":
        # After a fit, hmmlearn repeats each state's matrix for every column.
        close(model.covars_, peer.covars_[:: len(peer.covars_) // STATES])
    elif hasattr(peer, "covars_"):
        close(model.covars_, peer.covars_)


def priors(kind, informative):
    """Arguments that mean the same in both libraries."""
    name, covariance = kind
    if not informative:
        if kind == ("GMMHMM", "spherical"):
            return {"covars_prior": -(WIDTH + 2) / 2}
        return {"covars_prior": 0} if name == "GaussianHMM" else {}
    spread = 0.7 * np.eye(WIDTH) + 0.1 if covariance in ("full", "tied") else 0.7
    gaussian = {"means_prior": np.arange(WIDTH), "means_weight": 2.5, "covars_prior": spread, "covars_weight": 9}
    own = {"CategoricalHMM": {"emissionprob_prior": 1.7}, "GaussianHMM": gaussian}
    return CHAIN_PRIORS | (own | {"GMMHMM": gaussian | {"weights_prior": [3.0, 2.0]}}).get(name, {})


def test_arguments_are_hmmlearns(kind):
    own, peer = (list(inspect.signature(getattr(library, kind[0])).parameters) for library in (ours, theirs))
    assert own == [*peer, "restarts", "n_jobs"]


def test_inference(kind):
    X, model, peer = draw(kind), build(ours, kind), build(theirs, kind)
    close(model.score(X, LENGTHS), peer.score(X, LENGTHS))
    for actual, expected in zip(model.score_samples(X, LENGTHS), peer.score_samples(X, LENGTHS), strict=True):
        close(actual, expected)
    close(model.predict_proba(X), peer.predict_proba(X))
    close(model.decode(X, LENGTHS)[0], peer.decode(X, LENGTHS)[0])
    assert (model.predict(X, LENGTHS) == peer.predict(X, LENGTHS)).all()
    assert (model.decode(X, LENGTHS, "map")[1] == peer.decode(X, LENGTHS, "map")[1]).all()
    close(model.get_stationary_distribution(), peer.get_stationary_distribution())
    # hmmlearn counts the mixture weights of one state only.
    uncounted = (STATES - 1) * (MIX - 1) if kind[0] == "GMMHMM" else 0
    peer.n_features = model.n_features
    close(model.aic(X, LENGTHS), peer.aic(X, LENGTHS) + 2 * uncounted)
    close(model.bic(X, LENGTHS), peer.bic(X, LENGTHS) + np.log(len(X)) * uncounted)


@pytest.mark.parametrize("informative", [False, True], ids=["no-prior", "prior"])
def test_ten_updates(kind, informative):
    arguments = {"n_iter": 10, "tol": -np.inf, **priors(kind, informative)}
    X = draw(kind)
    model, peer = build(ours, kind, **arguments).fit(X, LENGTHS), build(theirs, kind, **arguments)
    history = mixture_updates(peer, X) if kind[0] == "GMMHMM" else peer.fit(X, LENGTHS).monitor_.history
    close(model.monitor_.history, list(history))
    assert_same_parameters(model, peer)
    close(model.log_likelihood_, peer.score(X, LENGTHS))
    assert (model.monitor_.iter, model.monitor_.converged) == (10, False)


def mixture_updates(peer, X):
    """hmmlearn's updates with the scatter about the new means, which maximises Q, in place of the old ones."""
    history = []
    peer._check()
    for _ in range(10):
        (statistics, log_likelihood), old = peer._do_estep(X, LENGTHS), peer.means_
        # A second E-step would change the weights, so move the scatter by the parallel-axis theorem.
        counts, weight = statistics["post_mix_sum"][..., None], peer.means_weight[..., None]
        centres = (statistics["m_n"] - weight * peer.means_prior) / counts
        for sign, means in ((-1, old), (1, statistics["m_n"] / (counts + weight))):
            form = {"diag": "sm,smi,smi->smi", "spherical": "sm,smi,smi->sm", "full": "sm,smi,smj->smij"}
            form = form.get(peer.covariance_type, "sm,smi,smj->sij")
            statistics["c_n"] += sign * np.einsum(form, counts[..., 0], centres - means, centres - means)
        peer._do_mstep(statistics)
        history.append(log_likelihood)
    return history


@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("params", ["stmw", "stcw"])
def test_mixture_updates_agree_when_means_and_covariances_do_not_both_move(covariance, params):
    kind = ("GMMHMM", covariance)
    arguments = {"n_iter": 10, "tol": -np.inf, "params": params, **priors(kind, True)}
    assert_same_parameters(*(build(library, kind, **arguments).fit(draw(kind), LENGTHS) for library in (ours, theirs)))


def test_spherical_mixture_has_no_prior_by_default():
    kind = ("GMMHMM", "spherical")
    X, model, peer = draw(kind), build(ours, kind, n_iter=1), build(theirs, kind)
    components = [peer._compute_log_weighted_gaussian_densities(X, state) for state in range(STATES)]
    shares = peer.predict_proba(X)[:, :, None] * softmax(np.stack(components, axis=1), axis=2)
    squares = ((X[:, None, None] - model.fit(X).means_) ** 2).mean(axis=3)
    close(model.covars_, (shares * squares).sum(axis=0) / shares.sum(axis=0))


def test_poisson_prior_is_conjugate():
    kind = ("PoissonHMM", None)
    X, model = draw(kind), build(ours, kind, n_iter=1, lambdas_prior=30.0, lambdas_weight=20.0)
    posteriors = build(theirs, kind).predict_proba(X)
    close(model.fit(X).lambdas_, (30 + posteriors.T @ X) / (20 + posteriors.sum(axis=0)[:, None]))


def test_variances_are_updated_about_frozen_means():
    kind = ("GaussianHMM", "diag")
    X, model, peer = draw(kind), build(ours, kind, n_iter=1, params="c"), build(theirs, kind)
    posteriors = peer.predict_proba(X)[:, :, None]
    variances = (posteriors * (X[:, None] - peer.means_) ** 2).sum(axis=0) / posteriors.sum(axis=0)
    close(np.diagonal(model.fit(X).covars_, axis1=1, axis2=2), variances)


@pytest.mark.parametrize("tol", [1e4, 5.0, 0.5, 0.05])
@pytest.mark.parametrize("params", ["stl", "t", "sl"])
def test_tol_and_params(tol, params):
    kind = ("PoissonHMM", None)
    model, peer = (
        build(own, kind, n_iter=500, tol=tol, params=params).fit(draw(kind), LENGTHS) for own in (ours, theirs)
    )
    assert (model.monitor_.iter, model.monitor_.converged) == (peer.monitor_.iter, True)
    assert_same_parameters(model, peer)


def test_map_decoding_returns_the_log_probability_of_its_path():
    kind = ("CategoricalHMM", None)
    X, model = draw(kind)[:40], build(ours, kind, algorithm="map")
    log_probability, path = model.decode(X)
    steps = [model.startprob_[path[0]], *model.transmat_[path[:-1], path[1:]], *model.emissionprob_[path, X[:, 0]]]
    close(log_probability, np.log(steps).sum())


def test_default_fit_converges_at_least_as_high_as_the_truth(kind):
    X, truth = draw(kind), build(ours, kind, seed=2)
    model = type(truth)(**truth.get_params() | {"init_params": "stemcwl"}).fit(X, LENGTHS)
    assert model.monitor_.converged
    assert model.score(X, LENGTHS) > truth.score(X, LENGTHS)


def test_samples_are_as_likely_as_hmmlearns(kind):
    model, peer = build(ours, kind), build(theirs, kind)
    peer.n_features = model.n_features
    (X, states), (other, _) = model.sample(3000, random_state=0, currstate=2), peer.sample(3000, random_state=0)
    assert (X.shape, X.dtype, states[0]) == (other.shape, other.dtype, 2)
    assert peer.score(X) == pytest.approx(peer.score(other), rel=0.03)
    assert (model.sample(3000, random_state=0, currstate=2)[0] == X).all()


def test_small_variances_survive():
    X = np.random.default_rng(0).normal(0, 1e-3, (200, 1))
    close(ours.GaussianHMM().fit(X).covars_.ravel(), X.var())


def test_the_cap_is_not_convergence():
    with pytest.warns(HMMWarning, match="did not converge in 2"):
        assert not ours.GaussianHMM(3, n_iter=2).fit(draw(("GaussianHMM", "diag"))).monitor_.converged


def test_partly_given_parameters_keep_their_zeros_and_order():
    X = np.concatenate([np.repeat([9.0, 0.0, 5.0], 30)] * 4) + np.random.default_rng(0).normal(0, 0.3, 360)
    model = ours.GaussianHMM(3, init_params="mc", params="tmc")
    model.startprob_, model.transmat_ = [1, 0, 0], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]
    model.fit(X, [90] * 4)
    np.testing.assert_allclose(model.means_.ravel(), [9, 0, 5], atol=0.1)
    close(model.transmat_, [[29 / 30, 1 / 30, 0], [0, 29 / 30, 1 / 30], [0, 0, 1]])
    assert model.n_parameters_ == 8


def test_given_means_are_a_start_and_decide_the_order(two_levels):
    model = ours.GaussianHMM(2, init_params="stc")
    model.means_ = [[8], [2]]
    np.testing.assert_allclose(model.fit(*two_levels[:2]).means_, [[10], [0]], atol=0.2)


def test_a_parameter_that_is_set_but_overwritten_is_reported(two_levels):
    model = ours.GaussianHMM(2)
    model.means_ = [[8], [2]]
    with pytest.warns(HMMWarning, match="means.*init_params"):
        model.fit(two_levels[0])


def test_integer_symbols_are_indices():
    model = ours.CategoricalHMM(1, n_features=5).fit([[0], [3], [3], [3]])
    close(model.emissionprob_, [[0.25, 0, 0, 0.75, 0]])
    assert model.score([[1]]) == -np.inf


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (ours.GaussianHMM(min_covar=-1), "min_covar"),
        (ours.GaussianHMM(covariance_type="banded"), "covariance_type"),
        (ours.GaussianHMM(implementation="fast"), "implementation"),
        (ours.GaussianHMM(algorithm="beam"), "algorithm"),
        (ours.GaussianHMM(params="stx"), "params"),
        (ours.GaussianHMM(params="stm"), "params leaves out the variances"),
        (ours.GaussianHMM(2, transmat_prior=[1, 2, 3]), "transmat_prior"),
        (ours.GaussianHMM(means_weight=-1), "means_weight"),
        (ours.GaussianHMM(n_iter=-1), "n_iter"),
        (ours.GaussianHMM(tol="small"), "tol"),
        (ours.GaussianHMM(0), "n_components"),
        (ours.GaussianHMM(n_jobs=0), "n_jobs"),
        (ours.GMMHMM(n_mix=0), "n_mix"),
        (ours.CategoricalHMM(n_features=2), "n_features"),
        (ours.MultinomialHMM(), "CategoricalHMM"),
    ],
    ids=repr,
)
def test_arguments_are_refused_by_name(model, named):
    with pytest.raises(ValueError, match=named):
        model.fit([[1], [2], [0], [1]])


def test_multinomial_checks_its_columns_and_totals():
    with pytest.raises(ValueError, match="CategoricalHMM"):
        build(ours, ("MultinomialHMM", None)).score([[0], [2], [1]])
    with pytest.raises(ValueError, match="n_trials"):
        ours.MultinomialHMM(n_trials=1).fit([[1, 0], [1, 1]])


def test_densities(kind):
    X = draw(kind)
    model = build(ours, kind)
    peer = build(theirs, kind)
    close(model._compute_log_likelihood(X), peer._compute_log_likelihood(X))
    close(model._compute_likelihood(X[:1]), peer._compute_likelihood(X[:1]))


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_min_covar_leaves_given_covariances_alone(covariance):
    kind = ("GaussianHMM", covariance)
    arguments = {"min_covar": 5.0, "covars_prior": 0}
    assert_same_parameters(*(build(library, kind, **arguments).fit(draw(kind)) for library in (ours, theirs)))


@pytest.mark.filterwarnings("ignore:.*did not converge")
@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_min_covar_is_added_to_the_start_and_is_no_floor(covariance):
    X = np.random.default_rng(0).normal(0, 1e-3, (200, 1))
    close(ours.GaussianHMM(1, covariance, 1e-3).fit(X).covars_.ravel(), X.var())
    for n_iter, added in ((0, 1e-3), (None, 0)):
        model = ours.GaussianHMM(1, covariance, 1e-3, n_iter=n_iter, init_params="stc")
        model.means_ = [X.mean(axis=0)]
        close(model.fit(X).covars_.ravel(), X.var() + added)


@pytest.mark.filterwarnings("ignore:state 0 has collapsed")
def test_given_parameters_keep_the_low_floor_on_rounded_data():
    random = np.random.default_rng(0)
    X = np.concatenate([random.normal(0, 0.3, 300), random.normal(20, 3, 300)]).round()[:, None]
    model = ours.GaussianHMM(2, init_params="stc")
    model.means_ = [[0], [20]]
    close(model.fit(X).covars_[0, 0, 0], X[:300].var())
    close(ours.GaussianHMM(2).fit(X).covars_[0, 0, 0], 0.25)


@pytest.mark.parametrize("covariance", COVARIANCES)
def test_covars_can_be_edited_in_place(covariance):
    kind = ("GaussianHMM", covariance)
    X = draw(kind)
    model = build(ours, kind, covars_prior=0)
    peer = build(theirs, kind, covars_prior=0)
    held = model.covars_
    close(model.score(X), peer.score(X))
    held *= 2
    peer._covars_ *= 2
    close(model.score(X), peer.score(X))
    model.covars_ *= 3
    model._covars_ *= 2
    for state in range(STATES):
        model.covars_[state] /= 4
    peer._covars_ *= 1.5
    close(pickle.loads(pickle.dumps(model)).score(X), peer.score(X))
    assert_same_parameters(model.fit(X), peer.fit(X))


@pytest.mark.parametrize(("covariance", "entry"), [("diag", (0, 0, 1)), ("spherical", (0, 1, 1)), ("tied", (1, 0, 0))])
def test_an_edit_that_the_covariance_type_cannot_hold_is_refused(covariance, entry):
    kind = ("GaussianHMM", covariance)
    model = build(ours, kind)
    model.covars_[entry] += 0.1
    for call in (model.score, model.fit):
        with pytest.raises(ValueError, match=f"covariance_type is '{covariance}'"):
            call(draw(kind))


def watcher(base, model):
    """A monitor with a rule of its own, which also looks at the parameters."""

    class Watcher(base.ConvergenceMonitor):
        def report(self, log_prob):
            self.rates = [*getattr(self, "rates", []), model.lambdas_.copy()]
            super().report(log_prob)

        @property
        def converged(self):
            return self.iter == self.tol

    return Watcher(model.monitor_.tol, model.monitor_.n_iter, model.monitor_.verbose)


@pytest.mark.parametrize(("n_iter", "updates"), [(50, 7), (4, 4)])
def test_a_monitor_decides_the_stop(n_iter, updates):
    kind = ("PoissonHMM", None)
    model, peer = (build(library, kind, n_iter=n_iter, tol=7) for library in (ours, theirs))
    monitor = model.monitor_ = watcher(our_base, model)
    peer.monitor_ = watcher(their_base, peer)
    assert_same_parameters(model.fit(draw(kind), LENGTHS), peer.fit(draw(kind), LENGTHS))
    assert model.monitor_ is monitor and monitor.iter == updates
    close(monitor.history, peer.monitor_.history)
    close(monitor.rates, peer.monitor_.rates)


@pytest.mark.parametrize("base", [our_base, their_base])
def test_a_plain_monitor_is_hmmlearns(base, capsys):
    kind = ("PoissonHMM", None)
    printed = []
    for library, own_base in ((ours, base), (theirs, their_base)):
        model = build(library, kind, n_iter=500)
        model.monitor_ = own_base.ConvergenceMonitor(0.5, 500, True)
        assert model.fit(draw(kind)).fit(draw(kind)).monitor_.converged
        printed.append(np.loadtxt(capsys.readouterr().err.splitlines()))
    np.testing.assert_allclose(*printed, atol=1e-7)


def test_a_monitor_takes_over_from_the_best_start(two_levels):
    model = ours.GaussianHMM(2)
    model.monitor_ = our_base.ConvergenceMonitor(-np.inf, 25, False)
    assert len(model.fit(two_levels[0]).monitor_.history) == 25
    np.testing.assert_allclose(model.means_, [[0], [10]], atol=0.2)
    assert model.n_parameters_ == 7


@pytest.mark.parametrize("name", ["GaussianHMM", "GMMHMM", "MultinomialHMM", "PoissonHMM"])
def test_a_list_of_arrays_is_rows(name):
    X = draw((name, "diag" if name.startswith("G") else None))[:200]
    model = getattr(ours, name)(2)
    assert model.fit(list(X)).log_likelihood_ == model.fit(X).log_likelihood_


def test_a_list_of_arrays_of_one_number_is_rows_too(two_levels):
    X = two_levels[0]
    model = ours.GaussianHMM(2).fit(list(X))
    assert model.score(list(X)) == ours.GaussianHMM(2).fit(X).score(X)
    assert model.score([X[:100, 0], X[100:, 0]]) == model.score(X, [100, 100])


def test_overriding_a_private_method_is_refused(two_levels):
    classes = [getattr(theirs, name) for name in ours.__all__]
    hooks = {name for own in classes for name, _ in inspect.getmembers(own, inspect.isfunction)}
    hooks -= set(dir(their_base.BaseEstimator))
    for name in (name for name in hooks if name.startswith("_")):
        mixin = type("Mixin", (), {name: lambda self: None})
        with pytest.raises(TypeError, match=f"overrides {name},"):
            type("Custom", (mixin, ours.GaussianHMM), {})()

    class Helped(ours.GaussianHMM):
        def _helper(self):
            return self.means_

    close(Helped().fit(two_levels[0])._helper(), [[two_levels[0].mean()]])


@pytest.mark.parametrize("pair", [(1, 2), (7, -3), (0, 1), ("up", "down"), (True, False), (0.5, 2.5)], ids=str)
def test_labels_come_back(two_levels, pair, tmp_path):
    X, _, states = two_levels
    labels = [pair[state] for state in states]
    model = ours.GaussianHMM(2).fit(X, labels=labels)
    model.save(tmp_path / "model.json")
    for own in (model, pickle.loads(pickle.dumps(model)), ours.GaussianHMM.load(tmp_path / "model.json")):
        for found in (own.predict(X).tolist(), own.decode(X, algorithm="map")[1].tolist()):
            assert found == labels and type(found[0]) is type(pair[0])
        values, drawn = own.sample(200, random_state=0, currstate=pair[1])
        assert drawn[0] == pair[1] and ((drawn == pair[1]) == (values[:, 0] > 5)).all()
    assert (model.fit(X).predict(X) == states).all()


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("pair", [("1", "2"), (5, 9)], ids=str)
def test_labels_keep_the_type_of_their_column(two_levels, library, pair):
    X, _, states = two_levels
    labels = [pair[state] for state in states]
    frame = library.DataFrame({"x": X[:, 0], "known": labels})
    assert ours.GaussianHMM(2).fit(frame, labels="known").predict(frame).tolist() == labels
