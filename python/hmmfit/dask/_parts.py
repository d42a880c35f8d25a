"""Reads a part of the data that holds whole sequences, by rules that all parts have agreed on."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from distributed import Client, Future

from .. import _native
from .._base import DataError
from .._reading import Observations, read
from .._table import Table, tabulate
from ._grouping import KEY, POSITION, ROW_BITS
from ._source import Roles
from ._tasks import each, worker_threads


def join(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows in the order that they have in the user's data."""
    rows = concat([frame for frame in frames if len(frame)] or frames, ignore_order=True)
    if not rows[POSITION].is_monotonic_increasing:
        rows = rows.sort_values(POSITION)
    return rows.reset_index(drop=True)


def table_of(roles: Roles, rows: pd.DataFrame) -> Table:
    columns = {name: rows[KEY if name == roles.sequence else name] for name in roles.columns}
    # Without a sequence column, the key is the number of a file, or 0.
    lengths = None if roles.sequence is not None else np.unique(rows[KEY], return_counts=True)[1]
    table = tabulate(pd.DataFrame(columns, copy=False), lengths, None)
    return replace(table, named=roles.named, strings=roles.strings)


@contextlib.contextmanager
def placed(rows: pd.DataFrame) -> Iterator[None]:
    """Errors about these rows get the partition and the row that those came from."""
    try:
        yield
    except DataError as error:
        if error.row is not None:
            error.partition, error.row = divmod(int(rows[POSITION].iloc[error.row]), 1 << ROW_BITS)
        if isinstance(error.sequence, int):
            # It only counts the sequences of this part.
            error.sequence = None
        raise


def read_part(roles: Roles, rows: pd.DataFrame) -> Observations:
    with placed(rows):
        return read(table_of(roles, rows), roles.reading, worker_threads())


@dataclass
class Findings:
    """What the reader makes of one part by itself."""

    survey: bytes | None
    symbolic: list[str]
    notes: list[str]
    warnings: list[str]


def _survey(roles: Roles, rows: pd.DataFrame) -> Findings:
    if rows.empty:
        return Findings(None, [], [], [])
    data = read_part(roles, rows)
    assert data.dataset is not None
    symbolic = [name for name in data.corpus.columns if data.corpus.alphabet(name) is not None]
    return Findings(data.dataset.survey, symbolic, data.dataset.notes, data.dataset.warnings)


def agree(client: Client, roles: Roles, parts: list[Future], infers_grid: bool) -> tuple[Roles, list[Findings]]:
    """The roles with the grid of all the times, and with symbols in each column where any part has them."""
    reading = roles.reading
    surveying = replace(roles, reading=reading._replace(surveying=infers_grid))
    findings: list[Findings] = client.gather(each(client, functools.partial(_survey, surveying), parts))
    if infers_grid:
        surveys = [part.survey for part in findings if part.survey is not None]
        reading = reading._replace(grid=_native.grid(surveys, reading))
    if reading.kinds is not None:
        symbolic = {name for part in findings for name in part.symbolic}
        reading = reading._replace(kinds=[(name, name in symbolic) for name, _ in reading.kinds])
    return replace(roles, reading=reading), findings
