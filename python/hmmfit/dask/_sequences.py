"""Whole sequences in one frame, as a worker holds them, and errors that name them."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.sizeof import sizeof

from .._base import Integers
from .._table import Table, read
from .._values import Array


@contextlib.contextmanager
def placed(describe: Callable[[int], str], starts: Integers | None = None) -> Iterator[None]:
    """Reword the place in a `ValueError`, which counts within one frame whose sequences begin at `starts`."""

    def reword(place: re.Match[str]) -> str:
        if place["row"] is not None:
            return describe(int(place["row"]))
        return place[0] if starts is None else describe(starts[int(place["sequence"])] + int(place["step"]))

    try:
        yield
    except ValueError as error:
        pattern = r"^sequence (?P<sequence>\d+), step (?P<step>\d+)|(?:^|(?<=counts in ))row (?P<row>\d+)"
        raise ValueError(re.sub(pattern, reword, str(error), count=1)) from None


@dataclass
class Places:
    """Where the rows of some sequences came from."""

    names: Array
    lengths: Integers

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def owners(self, rows: Integers) -> Integers:
        """The sequence of each of these rows."""
        return np.searchsorted(self.starts, rows, side="right") - 1

    def naming(self, steps: pd.Index | None = None) -> contextlib.AbstractContextManager[None]:
        """Errors name the user's sequence. `steps` has each row's step, if some rows are left out."""
        starts = self.starts

        def describe(row: int) -> str:
            owner = self.owners(np.array([row]))
            step = row - starts[owner[0]] if steps is None else steps[row]
            return f"sequence {self.names[owner].tolist()[0]!r}, step {step}"

        return placed(describe, starts)


@dataclass
class Sequences(Places):
    """Sequences end to end, or some rows of them. The frame's index is each row's step."""

    frame: pd.DataFrame

    def table(self) -> Table:
        return read(self.frame, self.lengths, None)

    def named(self) -> contextlib.AbstractContextManager[None]:
        return self.naming(self.frame.index)

    def take(self, rows: Integers, cuts: Integers | None = None) -> "Sequences":
        """Some rows, in rising order. A new sequence also begins wherever `cuts`, a number for each, changes."""
        owners = self.owners(rows)
        begins = np.diff(owners, prepend=-1) != 0
        firsts = np.flatnonzero(begins if cuts is None else begins | (np.diff(cuts, prepend=-1) != 0))
        return Sequences(self.names[owners[firsts]], np.diff(firsts, append=len(rows)), self.frame.iloc[rows])

    @staticmethod
    def join(parts: "Sequence[Sequences]") -> "Sequences":
        return Sequences(
            np.concatenate([part.names for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            pd.concat([part.frame for part in parts]),
        )

    def __sizeof__(self) -> int:
        return int(sizeof(self.frame) + sizeof(self.names) + sizeof(self.lengths))
