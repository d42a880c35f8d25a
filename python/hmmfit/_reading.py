"""From the user's arguments to a corpus, and from the corpus back to the user's rows.

The reader in Rust chooses the columns, converts the cells, and groups and orders the rows, as it does for files. Only
an array of plain numbers, which needs none of that, becomes a corpus directly.
"""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from . import _native
from ._base import Array, DataError, Integers, floats, one_of
from ._cells import ready
from ._native import Alphabet, Corpus, Dataset, Model
from ._table import NUMERIC, Table, flat_labels

CELL_BYTES = 24
"""The memory that a cell takes while it is read: as it is handed over, converted, and put in order."""


class Keywords(TypedDict, total=False):
    """How to read data. `HMM.fit` explains them."""

    sequence: str | None
    time: str | Sequence[str] | None
    time_format: str | None
    gaps: str | None
    missing: str | float | Iterable[str | float] | None
    decimal: str | None


class Reading(NamedTuple):
    """All that the reader is told."""

    sequence: str | None = None
    time: str | None = None
    time_format: str | None = None
    gaps: str | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    labels: str | None = None
    weights: str | None = None
    model: Model | None = None
    """The model whose columns are read, as it remembers."""
    training: bool = False
    """Whether training goes on from that model."""
    families: Sequence[str] = ()
    columns: Sequence[str] | None = None
    """Without a model, these two choose the columns."""
    kinds: Sequence[tuple[str, bool | None]] | None = None
    """Or these are the columns, each with whether it holds symbols, if that is known."""
    surveying: bool = False
    grid: bytes | None = None
    """For a part of a corpus: whether its times are only surveyed, or else the grid of the whole."""

    @property
    def is_plain(self) -> bool:
        """Whether it leaves the values of an array as they are."""
        stated = (self.sequence, self.time, self.time_format, self.gaps, self.decimal, self.labels, self.weights)
        return not self.missing and stated.count(None) == len(stated)


def reading_of(keywords: Mapping[str, Any], labels: Any = None, weights: Any = None, **others: Any) -> Reading:
    """Check the user's keywords. Labels and weights concern the reader only if they name columns."""
    unknown = keywords.keys() - Keywords.__optional_keys__
    if unknown:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = {name: value for name, value in keywords.items() if value is not None}
    if "gaps" in given:
        one_of("gaps", given["gaps"], "missing", "split", "ignore")
    if "decimal" in given:
        one_of("decimal", given["decimal"], ".", ",")
    if "sequence" in given:
        given["sequence"] = str(given["sequence"])
    if "time" in given:
        given["time"] = ",".join(words(given["time"]))
    if "missing" in given:
        given["missing"] = words(given["missing"])
    if isinstance(labels, str):
        given["labels"] = labels
    if isinstance(weights, str):
        given["weights"] = weights
    return Reading(**given, **others)


def words(value: Any) -> list[str]:
    """The items of a list, or of a string with commas between them."""
    if isinstance(value, str):
        return value.split(",")
    return [str(value)] if isinstance(value, numbers.Number) else [str(item) for item in value]


class Observations:
    """A table as a corpus. In a `with` block, errors about the corpus get the user's row and sequence id."""

    def __init__(self, table: Table, corpus: Corpus, dataset: Dataset | None = None) -> None:
        self.table = table
        self.corpus = corpus
        self.dataset = dataset
        """None if the table is an array that needed no reading."""

    def restore(self, results: Array) -> Array:
        """From results for each row of the corpus, those for the user's rows, in their order."""
        steps = None if self.dataset is None else self.dataset.steps()
        return results if steps is None else results.take(steps, axis=0)

    def names(self) -> Sequence[str | int]:
        """The id of each sequence, or else its number."""
        if self.dataset is None or self.dataset.sequence is None:
            return range(len(self.corpus.lengths()))
        return self.dataset.names()

    def times(self) -> tuple[str, Callable[[int], str]] | None:
        """The title of the time, and what gives it for a row of the corpus."""
        if self.dataset is None or not self.dataset.time:
            return None
        columns = [np.asarray(self.table.columns[self.table.names.index(name)]) for name in self.dataset.time]
        steps = np.arange(self.corpus.lengths().sum())
        rows = np.full(len(steps), -1)
        rows[self.restore(steps)] = np.arange(self.table.rows)

        def spell(step: int) -> str:
            return "" if rows[step] < 0 else " ".join(str(column[rows[step]]) for column in columns)

        return ",".join(self.dataset.time), spell

    def remembered_by(self, model: Model) -> Model:
        return model if self.dataset is None else self.dataset.remembered_by(model, self.table.matrix is None)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, DataError) and isinstance(error.sequence, int) and error.step is not None:
            if self.dataset is None:
                error.row = int(self.corpus.lengths()[: error.sequence].sum()) + error.step
            else:
                error.row = self.dataset.row(error.sequence, error.step)
            error.sequence = self.names()[error.sequence]

    def annotate(self, labels: Any, weights: Any, states: Alphabet | None, threads: int) -> None:
        """Add the labels and weights that were not columns. Labels become the numbered `states` if they can."""
        if labels is not None and not isinstance(labels, str):
            self.corpus = self.corpus.with_labels(self._encode(labels, states, threads))
        if labels is not None:
            self.corpus = self.corpus.with_states(states)
        if weights is not None and not isinstance(weights, str):
            self.corpus = self.corpus.with_weights(floats("weights", weights).ravel())

    def _encode(self, labels: Any, states: Alphabet | None, threads: int) -> tuple[Alphabet, Integers]:
        """An alphabet, and an index into it for each row of the corpus."""
        values, lengths = flat_labels(labels)
        own_lengths = self.corpus.lengths()
        steps = None if self.dataset is None else self.dataset.steps()
        if lengths is not None:
            # A list for each sequence is in the corpus's order already, but has nothing for holes.
            steps = None if steps is None else np.sort(steps)
            ends = np.cumsum(own_lengths)
            if np.cumsum(lengths).tolist() != (ends if steps is None else np.searchsorted(steps, ends)).tolist():
                raise ValueError("labels must have a list for each sequence, as long as that sequence")
        if len(values) != self.table.rows:
            raise ValueError(f"there are {len(values)} labels for {self.table.rows} observations")
        encoded = _as_indices(values, states)
        if encoded is None:
            table = Table(len(values), None, values[:, None])
            corpus = read(table, Reading(missing=["_"], kinds=[("x0", True)]), threads).corpus
            alphabet = corpus.alphabet("x0")
            assert alphabet is not None
            encoded = alphabet, np.nan_to_num(corpus.numbers("x0"), nan=-1).astype(np.int64)
        if steps is None:
            return encoded
        indices = np.full(own_lengths.sum(), -1, np.int64)
        indices[steps] = encoded[1]
        return encoded[0], indices


def read(table: Table, reading: Reading, threads: int) -> Observations:
    """Read any table by the rules of files."""
    if table.matrix is not None and (reading.sequence is not None or reading.time is not None):
        raise ValueError("sequence and time name columns of a data frame; cut an array into sequences with lengths")
    if table.lengths is not None and reading.sequence is not None:
        raise ValueError("give either lengths or a sequence column, not both")
    columns = reading.columns or table.names
    if reading.model is not None:
        columns = [name for _, names, _, _ in reading.model.emissions() for name in names]
    _native.require("reading the table", table.rows, CELL_BYTES * (len(columns) + 1))
    corpus, dataset = _native.read(table, reading, threads)
    table.require(dataset.observed)
    return Observations(table, corpus, dataset)


def convert(
    table: Table, matrix: Array, names: list[str], symbolic: Mapping[str, Alphabet | None], threads: int
) -> Observations | None:
    """An array's columns under these names, if they are plain numbers or indices into their numbered alphabets."""
    if matrix.dtype.kind not in NUMERIC:
        return None
    tokens = []
    for name, numbered in symbolic.items():
        encoded = _as_indices(matrix[:, names.index(name)], numbered)
        if encoded is None:
            return None
        tokens.append((name, encoded))
    blocks = []
    if len(symbolic) < len(names):
        if symbolic:
            matrix = matrix[:, [name not in symbolic for name in names]]
            names = [name for name in names if name not in symbolic]
        is_ready = matrix.flags.aligned and (matrix.dtype == np.float64 or matrix.dtype == np.int64)
        blocks.append((names, matrix if is_ready else matrix.astype(np.float64)))
    return Observations(table, Corpus(blocks, tokens, table.lengths, threads))


def _as_indices(values: Array, numbered: Alphabet | None) -> tuple[Alphabet, Integers] | None:
    if numbered is None or values.dtype.kind not in "iu":
        return None
    indices = ready(values, np.int64)
    return (numbered, indices) if numbered.covers(indices) else None
