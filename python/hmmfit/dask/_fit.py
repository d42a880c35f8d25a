"""Training: agree on the form of the model, and run the estimator's own fit on the workers' statistics."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from distributed import Client, Future

from .. import _native
from .._base import Floats, threads, whole
from .._estimator import HMM, Columns, Self
from .._native import Model
from .._reading import Keywords, Reading, read
from .._table import Table
from .._training import Options
from ._cluster import Cluster
from ._files import Source, opened
from ._grouping import Grouping
from ._parts import agree, join, table_of
from ._samples import witnesses
from ._sequences import WEIGHT, Sequences
from ._source import Partitions
from ._tasks import connect, each, reduce, seats, spread

if TYPE_CHECKING:
    from typing_extensions import Unpack

CHOOSING_ROWS = 100_000
"""The rows that the client sees to choose families, of which it fits a part."""
SHARD_BYTES = 2**27
"""The most of the data that a shard should hold, since packing takes several times as much for a moment."""


def fit(
    estimator: Self,
    data: Source,
    *,
    columns: Columns = None,
    labels: str | None = None,
    weights: str | None = None,
    shards: int | None = None,
    client: Client | None = None,
    **keywords: Unpack[Keywords],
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
    reading = estimator._reading(keywords, columns, labels, weights, given)

    with opened(data) as source:
        parts, remember = _distribute(estimator, Partitions(client, source, reading), count)
        select = functools.partial(witnesses, options.min_count)
        shown = reduce(client, functools.partial(_survey, select), parts, select)
        if weights is not None:
            parts = each(client, _counted, parts)
        rows, sizes = zip(*client.gather(each(client, _size, parts)), strict=True)
        parts = [part for part, own in zip(parts, rows, strict=True) if own]
        cluster = Cluster(client, estimator, parts, [own for own in rows if own])
        del parts
        template = remember(_template(estimator, shown, cluster, reading, given, options))
        outcome = estimator._train(template, cluster.fit, math.fsum(sizes), given, options)
    estimator._finish(outcome, options, reading)
    return estimator


def _distribute(
    estimator: HMM, partitions: Partitions, count: int | None
) -> tuple[list[Future], Callable[[Model], Model]]:
    """The shards' sequences, and what makes a model remember how they were read. The partitions are then released."""
    client = partitions.client
    if count is None:
        workers = max(len(seats(client)), 1)
        count = workers * math.ceil(partitions.bytes / (workers * SHARD_BYTES))
    parts = spread(client, join, Grouping(partitions).shards(count))
    roles, findings = agree(client, partitions.roles, parts, partitions.infers_grid)
    # Other shards would mostly say the same, with other counts.
    estimator._tell(findings[0].notes, max((part.warnings for part in findings), key=len))
    sequences = each(client, functools.partial(Sequences.of_part, roles), parts)
    first_row = client.submit(pd.DataFrame.head, parts[0], 1).result()
    return sequences, read(table_of(roles, first_row), roles.reading, threads(estimator.n_jobs)).remembered_by


def _template(
    estimator: HMM, shown: Sequences, cluster: Cluster, reading: Reading, given: dict[str, Floats], options: Options
) -> Model:
    """The form of the model, as the estimator settles it on the witnesses. Families are chosen on a sample as well."""

    def sample() -> Table:
        stretches = cluster.draw(CHOOSING_ROWS, options.topology != "ergodic", CHOOSING_ROWS, options.seed)
        # Unless the sample is all the data, the witnesses add the extremes and the rare values that it may lack.
        is_whole = len(stretches.frame) == sum(cluster.sizes)
        return (stretches if is_whole else Sequences.join([stretches, shown])).table()

    with shown.named():
        if reading.model is not None:
            estimator._check_data(shown.read(estimator))
            return reading.model
        labels, weights = shown.annotations
        # Under a given grid the reader does not look for outliers, which all extremes would seem to be here.
        grid = _native.grid([], Reading())
        plain = Reading(labels=labels, weights=weights, families=reading.families, columns=reading.columns, grid=grid)
        return estimator._prepare(shown.table(), plain, labels, weights, given, options, sample)[1]


def _survey(select: Callable[[Sequence[Sequences]], Sequences], data: Sequences) -> Sequences:
    return select([data])


def _counted(data: Sequences) -> Sequences:
    """Sequences of weight 0 must not steer the starts or the scales."""
    return data.take(np.flatnonzero(data.frame[WEIGHT] > 0))


def _size(data: Sequences) -> tuple[int, float]:
    """The number of steps, and that of steps counted by their weights."""
    steps = len(data.frame)
    return steps, float(data.frame[WEIGHT].sum()) if WEIGHT in data.frame else steps
