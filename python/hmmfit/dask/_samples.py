"""The two samples of the data that the client sees. Neither grows with the number of rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .._base import Array, Integers
from .._estimator import COUNTED_STEPS
from ._sequences import LABEL, WEIGHT, Sequences

SHOWN_NUMBERS = 101
"""One more than the most distinct numbers that may turn out to be categories."""


def witnesses(min_count: int, parts: Sequence[Sequences]) -> Sequences:
    """Rows that show all that the form of a model depends on, so that the estimator settles it as on all the data.

    They hold each symbol up to `min_count` times, each label and each move between labels, and the extremes of each
    numeric column. The witnesses of several sets of witnesses are those of all their data.
    """
    data = Sequences.join(parts)
    frame = data.frame
    total = np.zeros(len(frame))
    rows = [np.arange(min(len(total), COUNTED_STEPS))]
    for name in data.observed:
        if data.is_symbolic(name):
            rows.append(_first(frame[name].array.codes, min_count))
        else:
            values = frame[name].to_numpy()
            rows += [_extremes(values), _first(values, min_count, SHOWN_NUMBERS)]
            with np.errstate(all="ignore"):
                total += values
    # A multinomial model remembers whether all rows have one total.
    rows.append(_extremes(total))
    if WEIGHT in frame:
        rows.append(_extremes(frame[WEIGHT].to_numpy()))
    if LABEL in frame:
        labels = frame[LABEL].array.codes.astype(np.int64)
        rows += [_first(labels, 1), _moves(data, labels)]
    return data.take(np.unique(np.concatenate(rows)))


def _first(values: Array, times: int, distinct: int | None = None) -> Integers:
    """The first rows with each value, or with each of the first so many `distinct` ones."""
    codes = pd.Series(pd.factorize(values)[0])
    if distinct is not None:
        codes = codes[codes < distinct]
    rows: Integers = codes.groupby(codes).head(times).index.to_numpy(np.int64)
    return rows


def _extremes(values: Array) -> Integers:
    """The rows of the least and the greatest value, of a missing one, and of one that is not whole."""
    kinds = [values == np.fmin.reduce(values), values == np.fmax.reduce(values), np.isnan(values)]
    return np.array([kind.argmax() for kind in (*kinds, np.floor(values) < values)], np.int64)


def _moves(data: Sequences, indices: Integers) -> Integers:
    """Both rows of each kind of move from one known label to the next."""
    known = np.flatnonzero(indices >= 0)
    within = np.flatnonzero(np.diff(data.owners(known)) == 0)
    before, after = known[within], known[within + 1]
    chosen = _first(indices[before] * (indices.max() + 1) + indices[after], 1)
    return np.concatenate([before[chosen], after[chosen]])


def pilot(share: float, longest: int, anywhere: bool, seed: int, data: Sequences, number: int) -> Sequences:
    """About a `share` of the rows of shard `number`, in stretches of at most `longest` steps. Shard 0 gives some.

    A stretch begins where its sequence does, unless it may begin `anywhere`.
    """
    steps = data.frame.index.to_numpy()
    stretches = np.cumsum(steps % longest == 0) - 1
    chosen = np.random.default_rng([seed, number]).random(stretches[-1] + 1) < share
    chosen[0] |= number == 0
    rows = np.flatnonzero(chosen[stretches] & (anywhere | (steps < longest)))
    return data.take(rows, stretches[rows])
