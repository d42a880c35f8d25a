"""Starting models for both libraries, and the `hmm` command."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hmmfit import hmm

ROOT = Path(__file__).parents[2]
STATES, WIDTH, MIX, SYMBOLS = 3, 4, 2, 6
LENGTHS = [700, 1, 45, 300, 2, 452]
COVARIANCES = ["diag", "spherical", "full", "tied"]
FAMILIES = ["level=gaussian", "count=poisson", "flag=categorical", "colour=categorical"]
"""Those of `random_table`."""
KINDS = [
    ("CategoricalHMM", None),
    ("MultinomialHMM", None),
    ("PoissonHMM", None),
    *((name, covariance) for name in ("GaussianHMM", "GMMHMM") for covariance in COVARIANCES),
]


def spreads(random, covariance, leading):
    if covariance in ("diag", "spherical"):
        return random.uniform(0.5, 2, (*leading, WIDTH) if covariance == "diag" else leading)
    roots = random.normal(0, 0.4, (*(leading if covariance == "full" else leading[:-1]), WIDTH, WIDTH))
    return roots @ np.swapaxes(roots, -1, -2) + np.eye(WIDTH)


def build(library, kind, seed=1, **arguments):
    """A model of `hmmfit.hmm` or `hmmlearn.hmm` whose parameters depend only on the seed."""
    (name, covariance), random = kind, np.random.default_rng(seed)
    values = {
        "startprob_": random.dirichlet([5] * STATES),
        "transmat_": 0.6 * np.eye(STATES) + 0.4 * random.dirichlet([5] * STATES, STATES),
    }
    if covariance:
        leading = (STATES, MIX) if name == "GMMHMM" else (STATES,)
        arguments = {"covariance_type": covariance, **arguments}
        values |= {"means_": random.normal(0, 1, (*leading, WIDTH)), "covars_": spreads(random, covariance, leading)}
    if name == "GMMHMM":
        arguments["n_mix"], values["weights_"] = MIX, random.dirichlet([5] * MIX, STATES)
    elif name == "PoissonHMM":
        values["lambdas_"] = random.uniform(1, 6, (STATES, WIDTH))
    elif not covariance:
        values["emissionprob_"] = random.dirichlet([2] * SYMBOLS, STATES)
        arguments |= {"n_trials": 7} if name == "MultinomialHMM" else {}
    model = getattr(library, name)(STATES, **{"init_params": "", **arguments})
    for attribute, value in values.items():
        setattr(model, attribute, value)
    return model


def draw(kind):
    return build(hmm, kind, seed=2).sample(sum(LENGTHS), random_state=3)[0]


def random_table(seed):
    """Daily rows with long ids, booleans, categories and missing cells. Some days are absent, and none is in place."""
    random = np.random.default_rng(seed)
    lengths = random.integers(40, 120, 5)
    rows = lengths.sum()
    steps = np.concatenate([np.arange(length) for length in lengths])
    states = steps // 15 % 2
    ids = 2**60 + np.arange(5) if seed % 3 else np.array(["007", "7", "é", "a b", "x,y"])
    values = {
        "level": random.normal(4 * states),
        "count": pd.array(random.poisson(2 + 5 * states), "Int64"),
        "flag": pd.array(random.random(rows) < 0.2 + 0.6 * states, "boolean"),
        "colour": pd.Categorical(random.choice(["red", "green", "blue"], rows)),
    }
    frame = pd.DataFrame(values).mask(random.random((rows, len(values))) < 0.05)
    frame.insert(0, "day", pd.Timestamp("2024-02-01") + pd.to_timedelta(steps, unit="D"))
    frame.insert(0, "id", np.repeat(ids, lengths))
    return frame.sample(frac=0.9, random_state=seed, ignore_index=True)


def hourly():
    """An hourly series with some inner rows left empty, and the same without those rows."""
    random = np.random.default_rng(0)
    values = random.normal(4 * (np.arange(400) // 25 % 2))
    values[1:-1][random.random(398) < 0.2] = np.nan
    emptied = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=400, freq="h"), "x": values})
    return emptied, emptied.dropna()


def assert_same_parameters(found, expected):
    assert found.parameters_.keys() == expected.parameters_.keys()
    for key, array in expected.parameters_.items():
        np.testing.assert_allclose(found.parameters_[key], array, rtol=1e-9, atol=1e-12, err_msg=key)


@pytest.fixture(params=KINDS, ids=lambda kind: "-".join(filter(None, kind)))
def kind(request):
    return request.param


@pytest.fixture
def two_levels():
    """Two sequences that switch between 0 and 10, with their states."""
    states = np.tile(np.repeat([0, 1], 20), 5)
    return (10.0 * states + np.random.default_rng(0).normal(size=200))[:, None], [120, 80], states


@pytest.fixture(scope="session")
def command():
    """Runs the command in `HMM_COMMAND`, or else that of this checkout's release build, and returns its output."""
    program = os.environ.get("HMM_COMMAND", ROOT / "target/release/hmm")
    return lambda *arguments: subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.PIPE).stdout
