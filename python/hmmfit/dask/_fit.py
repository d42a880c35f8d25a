"""Training: agree on the form of the model, and run the estimator's own fit on the workers' statistics."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from distributed import Client, Future

from .._base import whole
from .._estimator import Columns, Kinds, Self
from .._table import Table, read
from ._cluster import Cluster
from ._files import Source, opened
from ._grouping import Grouping, arrange
from ._samples import witnesses
from ._sequences import Sequences
from ._source import Partitions, Roles, model_columns
from ._tasks import connect, each, reduce, seats, spread

SHARD_BYTES = 2**27
"""The most of the data that a shard should hold, since packing takes several times as much for a moment."""


def fit(
    estimator: Self,
    data: Source,
    *,
    sequence: str | None = None,
    time: str | None = None,
    columns: Columns = None,
    labels: str | None = None,
    weights: str | None = None,
    shards: int | None = None,
    client: Client | None = None,
) -> Self:
    """`estimator.fit` on a cluster. After Ctrl-C or a failure of the cluster, it holds the best parameters so far.

    Parameters
    ----------
    columns
        The columns to model, as in `HMM.fit`.
    labels, weights
        The columns that hold known states, and a weight for each sequence.
    shards
        The number of parts that the workers keep; by default as few as give each worker the same load. The same
        number gives the same bits on any cluster of like processors.
    """
    if not all(role is None or isinstance(role, str) for role in (labels, weights)):
        raise ValueError("on a cluster, labels and weights must be the names of columns")
    if np.ndim(vars(estimator).get("n_trials", 0)) > 0:
        raise ValueError("on a cluster, n_trials must be one number, or None for any totals")
    count = None if shards is None else whole("shards", shards, 1)
    client, options, given = connect(client), estimator._options(), estimator._given()
    continued = estimator._continued(given, columns)

    def choose(rows: pd.DataFrame) -> tuple[Table, Kinds]:
        if continued is None:
            table = read(rows, None, None, sequence, time)
            return table, estimator._groups(table, columns, labels, weights)[1]
        table = continued.read(rows, None, sequence, time)
        return table, model_columns(continued, table, labels, weights)

    with opened(data) as source:
        roles, kinds, parts = _distribute(Partitions(client, source, choose, labels, weights), count)
        select = functools.partial(witnesses, roles, kinds, options.min_count)
        shown = reduce(client, functools.partial(_survey, select), parts, select)
        with shown.named():
            arguments = shown.frame, shown.lengths, None, None, columns, labels, weights, given, options
            template = estimator._prepare(*arguments)[2]

        if weights is not None:
            parts = each(client, functools.partial(_counted, weights), parts)
        rows, sizes = zip(*client.gather(each(client, functools.partial(_size, weights), parts)), strict=True)
        parts = [part for part, own in zip(parts, rows, strict=True) if own]
        cluster = Cluster(client, estimator, roles, parts, [own for own in rows if own])
        del parts
        outcome = estimator._train(template, cluster.fit, math.fsum(sizes), given, options)
    estimator._finish(outcome, options, (roles.sequence, roles.time))
    return estimator


def _distribute(partitions: Partitions, count: int | None) -> tuple[Roles, dict[str, bool], list[Future]]:
    """The columns' roles and kinds, and the shards' sequences. The partitions are released once those are built."""
    client, roles = partitions.client, partitions.roles
    if count is None:
        workers = max(len(seats(client)), 1)
        count = workers * math.ceil(partitions.bytes / (workers * SHARD_BYTES))
    parts = spread(client, functools.partial(_arrange, roles), Grouping(partitions).shards(count))
    return roles, partitions.kinds, parts


def _arrange(roles: Roles, frames: list[pd.DataFrame]) -> Sequences:
    return arrange(roles, frames)[0]


def _survey(select: Callable[[Sequence[Sequences]], Sequences], data: Sequences) -> Sequences:
    return select([data])


def _counted(weights: str, data: Sequences) -> Sequences:
    """Sequences of weight 0 must not steer the starts or the scales."""
    return data.take(np.flatnonzero(np.repeat(data.table().weights(weights) > 0, data.lengths)))


def _size(weights: str | None, data: Sequences) -> tuple[int, float]:
    """The number of rows, and that of rows counted by their weights."""
    rows = len(data.frame)
    return rows, rows if weights is None or not rows else float(data.table().weights(weights) @ data.lengths)
