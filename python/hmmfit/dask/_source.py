"""The user's data as partitions on the workers, with the columns that a job needs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from dask.dataframe.dispatch import concat
from distributed import Client, Future

from .. import _native
from .._base import DataError
from .._cells import Strings
from .._reading import Reading
from .._table import index_levels, tabulate
from ._files import Frame
from ._tasks import each

SAMPLE_ROWS = 200
"""The rows by which the reader chooses columns."""


@dataclass(frozen=True)
class Roles:
    """How every part of the data is read."""

    reading: Reading
    columns: list[str]
    """The columns and index levels that are needed."""
    sequence: str | None
    named: bool
    strings: Strings


class Partitions:
    """The data, computed and kept on the workers.

    `whole` keeps the columns that have no role too. `files` is whether each partition is a sequence.
    """

    def __init__(self, client: Client, data: Frame, reading: Reading, whole: bool = False) -> None:
        self.client = client
        self.sample = _sample(client, data)
        table = tabulate(self.sample, None, None)
        table.strings = data.strings
        table.index = [*table.index, *(table.names.index(key) for key in data.keys if key in table.names)]
        plan = _native.plan(table, reading)
        table.require(plan["observed"])
        self.infers_grid = plan["infers_grid"]
        if reading.model is None:
            reading = reading._replace(kinds=plan["kinds"])
        needed = [name for name in table.names if name in plan["used"]]
        self.roles = Roles(reading, needed, plan["sequence"], table.named, data.strings)

        stored = [label for label in data.frame.columns if str(label) in needed]
        self.frame, parts = data.select(None if whole else stored, plan["sequence"] is not None)
        self.files = data.are_sequences
        self.futures: list[Future] = client.compute(parts)
        try:
            glances = client.gather(each(client, functools.partial(_glance, needed), self.futures))
        except KeyError:
            data.require([*self.frame.columns])
            raise
        sizes, weighed, heads = zip(*glances, strict=True)
        self.sizes: Sequence[int] = sizes
        self.bytes: int = sum(weighed)
        self.dtypes = _common_types([head for head in heads if len(head)])


def select(needed: list[str], partition: pd.DataFrame) -> pd.DataFrame:
    """Some of a partition's columns and index levels, all as columns."""
    found = index_levels(partition) | {str(label): column for label, column in partition.items()}
    return pd.DataFrame({name: pd.Series(found[name]).reset_index(drop=True) for name in needed}, copy=False)


def _sample(client: Client, data: Frame) -> pd.DataFrame:
    """The first rows of the first partition that has any."""
    for part in data.select(None, has_sequence_column=False)[1]:
        try:
            rows = client.compute(part.head(SAMPLE_ROWS)).result()
        except KeyError:
            data.require([*data.frame.columns])
            raise
        if len(rows):
            return rows
    raise DataError("the corpus has no observations")


def _glance(needed: list[str], partition: pd.DataFrame) -> tuple[int, int, pd.DataFrame]:
    """Its rows, its bytes, and its first row."""
    rows = select(needed, partition) if len(partition) else pd.DataFrame()
    return len(rows), int(rows.memory_usage(index=False).sum()), rows.iloc[:1].copy()


def _common_types(heads: list[pd.DataFrame]) -> dict[str, Any]:
    """The types that the columns would have in one frame. Each partition keeps its own categories."""
    dtypes = concat(heads, ignore_order=True).dtypes
    return {name: "category" if dtype.name == "category" else dtype for name, dtype in dtypes.items()}
