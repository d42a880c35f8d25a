"""Sequences that have been read, as a worker holds them, and errors that name them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from dask.sizeof import sizeof

from .._base import Array, DataError, Integers, threads
from .._estimator import HMM
from .._native import Alphabet
from .._reading import Observations, Reading, read
from .._table import Table, tabulate
from ._grouping import KEY
from ._parts import read_part
from ._source import Roles

LABEL = "hmmfit label"
WEIGHT = "hmmfit weight"
HOLE = "hmmfit hole"
"""Our own columns, where the corpus has such things."""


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

    @contextlib.contextmanager
    def naming(self, steps: pd.Index | None = None) -> Iterator[None]:
        """Errors name the user's sequence. `steps` has each row's step, if some rows are left out."""
        try:
            yield
        except DataError as error:
            row = error.row
            if row is None and isinstance(error.sequence, int) and error.step is not None:
                row = int(self.starts[error.sequence]) + error.step
            if row is not None:
                owner = self.owners(np.array([row]))[0]
                error.row = None
                error.sequence = self.names[owner]
                error.step = int(row - self.starts[owner] if steps is None else steps[row])
            raise


@dataclass
class Sequences(Places):
    """A corpus's steps, or some of them, as floats and categories. The frame's index is each row's step."""

    frame: pd.DataFrame

    @staticmethod
    def of_part(roles: Roles, rows: pd.DataFrame) -> "Sequences":
        data = read_part(roles, rows)
        assert data.dataset is not None
        corpus = data.corpus.with_states(None)
        lengths = corpus.lengths()
        starts = np.cumsum(lengths) - lengths
        steps = np.arange(lengths.sum()) - np.repeat(starts, lengths)
        columns = {}
        for name, source in zip(corpus.columns, data.dataset.observed, strict=True):
            values = corpus.numbers(name)
            alphabet = corpus.alphabet(name)
            columns[name] = values if alphabet is None else _categories(alphabet, values, data.table.numeric[source])
        if (labels := corpus.labels()) is not None:
            columns[LABEL] = _categories(*labels, are_numbers=False)
        if (weights := corpus.weights()) is not None:
            columns[WEIGHT] = np.repeat(weights, lengths)
        elif roles.reading.weights is not None:
            columns[WEIGHT] = np.ones(len(steps))
        holes = corpus.holes()
        columns[HOLE] = np.zeros(len(steps), bool) if holes is None else holes
        names = np.array(data.names(), object)
        if roles.sequence is None:
            firsts = [data.dataset.row(sequence, 0) for sequence in range(len(lengths))]
            names = rows[KEY].iloc[firsts].to_numpy(object)
        return Sequences(names, lengths, pd.DataFrame(columns, steps, copy=False))

    @property
    def observed(self) -> list[str]:
        return [name for name in self.frame.columns if name not in (LABEL, WEIGHT, HOLE)]

    @property
    def annotations(self) -> tuple[str | None, str | None]:
        """The columns of labels and of weights."""
        return LABEL if LABEL in self.frame else None, WEIGHT if WEIGHT in self.frame else None

    def is_symbolic(self, name: str) -> bool:
        return isinstance(self.frame[name].dtype, pd.CategoricalDtype)

    def table(self) -> Table:
        return tabulate(self.frame.drop(columns=HOLE), self.lengths, None)

    def read(self, estimator: HMM) -> Observations:
        """The corpus that these steps make."""
        labels, weights = self.annotations
        kinds = [(name, self.is_symbolic(name)) for name in self.observed]
        data = read(self.table(), Reading(labels=labels, weights=weights, kinds=kinds), threads(estimator.n_jobs))
        estimator._annotate(data, labels, weights)
        if self.frame[HOLE].any():
            data.corpus = data.corpus.with_holes(self.frame[HOLE].to_numpy())
        return data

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
            concat([part.frame for part in parts]),
        )

    def __sizeof__(self) -> int:
        return int(sizeof(self.frame) + sizeof(self.names) + sizeof(self.lengths))


def _categories(alphabet: Alphabet, indices: Array, are_numbers: bool) -> pd.Categorical:
    """Whole numbers stay numbers, since `CategoricalHMM` takes them for indices."""
    symbols = [int(text) if are_numbers and text.removeprefix("-").isdecimal() else text for text in alphabet.symbols()]
    return pd.Categorical.from_codes(np.nan_to_num(indices, nan=-1).astype(np.int64), pd.Index(symbols, object))
