"""Scoring and decoding: the estimator's own methods, on whole sequences."""

from __future__ import annotations

import copy
import functools
import math
from typing import TYPE_CHECKING

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future

from .._estimator import HMM
from .._reading import Keywords
from ._files import Source, opened
from ._grouping import POSITION, Grouping, collection
from ._parts import agree, join, placed, table_of
from ._source import Partitions, Roles
from ._tasks import connect, each, on_worker, reduce

if TYPE_CHECKING:
    from typing_extensions import Unpack


def score(estimator: HMM, data: Source, *, client: Client | None = None, **keywords: Unpack[Keywords]) -> float:
    """The log-likelihood of all the sequences; minus infinity if one is impossible."""
    reading = estimator._reading_for(estimator._compiled(), keywords)
    with opened(data) as source:
        partitions = Partitions(connect(client), source, reading)
        roles, parts = _whole_sequences(partitions, Grouping(partitions))
        return reduce(partitions.client, functools.partial(_score, estimator, roles), parts, math.fsum)


def decode(
    estimator: HMM,
    data: Source,
    *,
    posteriors: bool = False,
    client: Client | None = None,
    **keywords: Unpack[Keywords],
) -> dd.DataFrame:
    """The data, in its own order and partitions, with a column `state` as `estimator.predict` finds it.

    `posteriors` adds `p0`, `p1`, …, as `predict_proba` gives them. The result is computed at once and stays on the
    workers, as after `persist`.
    """
    reading = estimator._reading_for(estimator._compiled(), keywords)
    with opened(data) as source:
        partitions = Partitions(connect(client), source, reading, whole=True)
        client, frame, states = partitions.client, partitions.frame, len(estimator.states_)
        state_type = pd.Series(estimator._labelled(np.arange(states))).dtype
        added = {"state": state_type} | {f"p{state}": np.float64 for state in range(states if posteriors else 0)}
        taken = added.keys() & {*frame.columns}
        if taken:
            raise ValueError(f"the data already has a column {min(taken)}; rename or drop it")
        meta = pd.DataFrame({name: pd.Series(dtype=dtype) for name, dtype in ({POSITION: np.int64} | added).items()})
        grouping = Grouping(partitions)
        roles, parts = _whole_sequences(partitions, grouping)
        answers = each(client, functools.partial(_decode, copy.deepcopy(estimator), roles, meta), parts)
        # An error surfaces here, and not in whatever the user does next.
        client.gather(each(client, len, answers))
    answers = grouping.homeward(answers, meta) if grouping.spans else answers
    divisions = frame.divisions if frame.known_divisions else None
    return collection(each(client, _attach, partitions.futures, answers), _attach(frame._meta, meta), divisions)


def _whole_sequences(partitions: Partitions, grouping: Grouping) -> tuple[Roles, list[Future]]:
    """Parts among which no sequence is divided, and how to read them."""
    parts = each(partitions.client, join, [[part] for part in grouping.whole_sequences()])
    if not partitions.infers_grid:
        return partitions.roles, parts
    return agree(partitions.client, partitions.roles, parts, infers_grid=True)[0], parts


def _score(estimator: HMM, roles: Roles, rows: pd.DataFrame) -> float:
    if rows.empty:
        return 0.0
    estimator = on_worker(estimator)
    with placed(rows):
        return estimator.score(estimator._read(table_of(roles, rows), roles.reading))


def _decode(estimator: HMM, roles: Roles, meta: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of `meta` for these rows."""
    if rows.empty:
        return meta
    estimator = on_worker(estimator)
    with placed(rows):
        data = estimator._read(table_of(roles, rows), roles.reading)
        columns = [rows[POSITION].to_numpy(np.int64), estimator.predict(data)]
        if len(columns) < meta.shape[1]:
            columns += [*estimator.predict_proba(data).T]
    return pd.DataFrame(dict(zip(meta.columns, columns, strict=True))).astype(meta.dtypes)


def _attach(partition: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    answers = answers.sort_values(POSITION).drop(columns=POSITION)
    return partition.assign(**{name: answers[name].array for name in answers.columns})
