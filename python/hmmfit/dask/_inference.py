"""Scoring and decoding: the estimator's own methods, on whole sequences."""

import copy
import functools
import math

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

from .._estimator import HMM, Kinds
from .._table import Table
from ._files import Frame, Source, opened
from ._grouping import POSITION, Grouping, arrange, collection
from ._source import Partitions, Roles, model_columns
from ._tasks import connect, each, on_worker, reduce


def score(
    estimator: HMM, data: Source, *, sequence: str | None = None, time: str | None = None, client: Client | None = None
) -> float:
    """The log-likelihood of all the sequences; minus infinity if one is impossible."""
    with opened(data) as source:
        grouping = Grouping(_partitions(estimator, source, sequence, time, client, whole=False))
        task = functools.partial(_score, estimator, grouping.roles)
        return reduce(grouping.client, task, grouping.whole_sequences(), math.fsum)


def decode(
    estimator: HMM,
    data: Source,
    *,
    sequence: str | None = None,
    time: str | None = None,
    posteriors: bool = False,
    client: Client | None = None,
) -> dd.DataFrame:
    """The data, in its own order and partitions, with a column `state` as `estimator.predict` finds it.

    `posteriors` adds `p0`, `p1`, …, as `predict_proba` gives them. The result is computed at once and stays on the
    workers, as after `persist`.
    """
    with opened(data) as source:
        partitions = _partitions(estimator, source, sequence, time, client, whole=True)
        client, frame, states = partitions.client, partitions.frame, len(estimator.states_)
        added = {"state": np.int64} | {f"p{state}": np.float64 for state in range(states if posteriors else 0)}
        for name in added.keys() & {*frame.columns}:
            raise ValueError(f"the data already has a column {name}; rename or drop it")
        meta = pd.DataFrame({name: np.empty(0, dtype) for name, dtype in ({POSITION: np.int64} | added).items()})
        grouping = Grouping(partitions)
        task = functools.partial(_decode, copy.deepcopy(estimator), grouping.roles, meta)
        answers = each(client, task, grouping.whole_sequences())
        # An error surfaces here, and not in whatever the user does next.
        client.gather(each(client, len, answers))
    answers = grouping.homeward(answers, meta) if grouping.spans else answers
    divisions = frame.divisions if frame.known_divisions else None
    return collection(each(client, _attach, partitions.futures, answers), _attach(frame._meta, meta), divisions)


def _partitions(
    estimator: HMM, data: Frame, sequence: str | None, time: str | None, client: Client | None, whole: bool
) -> Partitions:
    compiled = estimator._compiled()

    def choose(rows: pd.DataFrame) -> tuple[Table, Kinds]:
        table = compiled.read(rows, None, sequence, time)
        return table, model_columns(compiled, table)

    return Partitions(connect(client), data, choose, whole=whole)


def _score(estimator: HMM, roles: Roles, rows: pd.DataFrame) -> float:
    if rows.empty:
        return 0.0
    data = arrange(roles, [rows])[0]
    with data.named():
        return on_worker(estimator).score(data.frame, data.lengths)


def _decode(estimator: HMM, roles: Roles, meta: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns of `meta` for these rows."""
    if rows.empty:
        return meta
    estimator, (data, positions) = on_worker(estimator), arrange(roles, [rows])
    with data.named():
        columns = [positions, estimator.predict(data.frame, data.lengths)]
        if len(columns) < meta.shape[1]:
            columns += [*estimator.predict_proba(data.frame, data.lengths).T]
    return pd.DataFrame(dict(zip(meta.columns, columns, strict=True)))


def _attach(partition: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    answers = answers.sort_values(POSITION).drop(columns=POSITION)
    return partition.assign(**{name: answers[name].to_numpy() for name in answers.columns})
