"""The user's data as partitions on the workers, with the columns that a job needs."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dask.dataframe.utils import meta_nonempty
from distributed import Client, Future

from .._estimator import Kinds, observable, settled
from .._parameters import Compiled
from .._table import Table
from .._values import is_text
from ._files import Frame
from ._tasks import each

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
        data: Frame,
        choose: Chooser,
        labels: str | None = None,
        weights: str | None = None,
        whole: bool = False,
    ) -> None:
        self.client, frame = client, data.frame
        # A row of the right types is enough to learn the roles, and to refuse a wrong name before any work.
        table, kinds = choose(_stand_in(frame._meta))
        if not kinds:
            raise ValueError("the data has no column to model")
        self.roles = Roles(table.sequence, table.time, [name for name in table.frame if name in kinds], labels, weights)
        for name in self.roles.kept:
            table.column(name)
        # Dates are not modelled, but they show rows that are in the wrong order.
        dates = [str(name) for name in frame.columns if table.time is None and table.is_date(str(name))]
        needed = {table.sequence, table.time, *dates, *self.roles.kept}
        self.needed = [name for name in frame.columns if str(name) in needed]
        self.frame, parts = data.select(None if whole else self.needed, table.sequence is not None)
        self.files = data.are_sequences
        self.futures: list[Future] = client.compute(parts)

        try:
            glances = client.gather(each(client, functools.partial(_glance, self.needed), self.futures))
        except KeyError:
            data.require([*self.frame.columns])
            raise
        sizes, weighed, heads = zip(*glances, strict=True)
        self.sizes: Sequence[int] = sizes
        self.bytes: int = sum(weighed)
        if not any(sizes):
            raise ValueError("the corpus has no observations")
        self.examples = pd.concat([head for head in heads if len(head)], ignore_index=True).rename(columns=str)
        """Some rows of each partition, in the types that the data would have in one frame."""
        self.kinds = settled(kinds, lambda name: np.asarray(self.examples[name]))


def _stand_in(meta: pd.DataFrame) -> pd.DataFrame:
    """One row of these types. Its text is a date, since a column of text may be the one that orders the rows."""
    row = meta_nonempty(meta).iloc[:1].copy()
    for name in row.select_dtypes(include=["object", "string", "category"]).columns:
        row[name] = "2024-01-31"
    return row


def _glance(needed: list[Any], partition: pd.DataFrame) -> tuple[int, int, pd.DataFrame]:
    """Its rows, its bytes, and examples: the first row, and text from each column that has any."""
    partition, rows = partition[needed], {0} if len(partition) else set()
    for name in partition.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]).columns:
        values = np.asarray(partition[name])
        if is_text(values):
            rows.add(next(row for row in range(len(values)) if is_text(values[row : row + 1])))
    return len(partition), int(partition.memory_usage(index=False).sum()), partition.iloc[sorted(rows)].copy()
