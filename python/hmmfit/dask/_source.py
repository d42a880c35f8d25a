"""The user's data as partitions on the workers, with the columns that a job needs."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe.utils import meta_nonempty
from distributed import Client, Future

from .._estimator import Kinds, observable, settled
from .._parameters import Compiled
from .._table import Table
from .._values import is_text
from ._tasks import each

Path = str | os.PathLike[str]
Source: TypeAlias = dd.DataFrame | Path | Sequence[Path]
Chooser = Callable[[pd.DataFrame], tuple[Table, Kinds]]
"""Reads some rows, and picks the columns to model."""


@dataclass(frozen=True)
class Roles:
    """What each column is for."""

    sequence: str | None
    time: str | None
    modelled: list[str]
    labels: str | None = None
    weights: str | None = None

    @property
    def kept(self) -> list[str]:
        """The columns that are needed once the rows are in order."""
        return [*dict.fromkeys(name for name in (*self.modelled, self.labels, self.weights) if name is not None)]


def model_columns(compiled: Compiled, table: Table, *roles: str | None) -> Kinds:
    """Those of the table's columns that a model reads, and whether each holds symbols."""
    table.names = own = observable(table, *roles)
    compiled.match(table)
    matched = zip(own, table.names, strict=True)
    return {name: wanted in compiled.alphabets for name, wanted in matched if wanted in compiled.columns}


class Partitions:
    """The data, computed and kept on the workers.

    `whole` keeps the columns that have no role too. `files` is whether each partition is a sequence.
    """

    def __init__(
        self,
        client: Client,
        data: Source,
        choose: Chooser,
        labels: str | None = None,
        weights: str | None = None,
        whole: bool = False,
    ) -> None:
        self.client = client
        frame = data if isinstance(data, dd.DataFrame) else dd.read_parquet(_paths(data))
        # Rows of the right types are enough to learn the roles, and to refuse a wrong name before any work.
        table, kinds = choose(meta_nonempty(frame._meta).iloc[:1])
        if not kinds:
            raise ValueError("the data has no column to model")
        self.roles = Roles(table.sequence, table.time, [name for name in table.frame if name in kinds], labels, weights)
        for name in self.roles.kept:
            table.column(name)
        # Dates are not modelled, but they show rows that are in the wrong order.
        dates = [str(name) for name in frame.columns if table.time is None and table.is_date(str(name))]
        needed = {table.sequence, table.time, *dates, *self.roles.kept}
        self.needed = [name for name in frame.columns if str(name) in needed]
        self.files = frame is not data and table.sequence is None
        if self.files:
            # Optimising would fuse small files.
            frame = dd.read_parquet(_paths(data), columns=None if whole else self.needed, split_row_groups=False)
        else:
            frame = (frame if whole else frame[self.needed]).optimize()
        self.frame = frame
        self.futures: list[Future] = client.compute(frame.to_delayed(optimize_graph=False))

        sizes, weighed, heads = zip(
            *client.gather(each(client, functools.partial(_glance, self.needed), self.futures)), strict=True
        )
        self.sizes: Sequence[int] = sizes
        self.bytes: int = sum(weighed)
        if not any(sizes):
            raise ValueError("the corpus has no observations")
        self.examples = pd.concat([head for head in heads if len(head)], ignore_index=True).rename(columns=str)
        """Some rows of each partition, in the types that the data would have in one frame."""
        self.kinds = settled(kinds, lambda name: np.asarray(self.examples[name]))


def _paths(data: Any) -> str | list[str]:
    several = isinstance(data, list | tuple)
    if not all(isinstance(path, str | os.PathLike) for path in (data if several else [data])):
        raise ValueError(f"data must be a Dask DataFrame or paths of Parquet files, not {type(data).__name__}")
    return [*map(os.fspath, data)] if several else os.fspath(data)


def _glance(needed: list[Any], partition: pd.DataFrame) -> tuple[int, int, pd.DataFrame]:
    """Its rows, its bytes, and examples: the first row, and text from each column that has any."""
    partition, rows = partition[needed], {0} if len(partition) else set()
    for name in partition.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns:
        values = np.asarray(partition[name])
        if is_text(values):
            rows.add(next(row for row in range(len(values)) if is_text(values[row : row + 1])))
    return len(partition), int(partition.memory_usage(index=False).sum()), partition.iloc[sorted(rows)].copy()
