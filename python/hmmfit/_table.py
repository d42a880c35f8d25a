"""Arrays, lists and data frames as named columns, cut into sequences."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._base import Floats, Integers, floats
from ._native import Alphabet, Corpus
from ._values import NUMERIC, Array, as_numbers, as_symbols, distinct, is_missing

LISTS = (list, tuple)
COUNTED_STEPS = 50
"""The steps that are looked at to see whether a column counts the rows."""
Data = Any
"""An array with a row for each observation, a list of sequences, or a pandas or polars frame."""


@dataclass
class Table:
    """The user's data, with its rows in the order of their sequences."""

    names: list[str]
    """The columns that may be observed."""
    lengths: Integers
    matrix: Array | None = None
    """The values, unless they are a frame's."""
    frame: dict[str, Any] = field(default_factory=dict)
    order: Integers | None = None
    """The user's row for each of ours, if they differ."""
    sequence: str | None = None
    time: str | None = None
    """The frame's columns that grouped and ordered the rows."""

    def column(self, name: str) -> Array:
        if self.matrix is not None and name in self.names:
            return self.matrix[:, self.names.index(name)]
        if name not in self.frame:
            raise ValueError(f"there is no column {name!r}; the columns are {', '.join(self.frame or self.names)}")
        return self._ordered(np.asarray(self.frame[name]))

    def _ordered(self, values: Array) -> Array:
        return values if self.order is None else values[self.order]

    def sequence_names(self) -> Array:
        if self.sequence is None:
            return np.arange(len(self.lengths))
        names: Array = self.column(self.sequence)[np.cumsum(self.lengths) - 1]
        return names

    def restore(self, results: Array) -> Array:
        """Results for each of our rows, in the order of the user's."""
        if self.order is None:
            return results
        restored = np.empty_like(results)
        restored[self.order] = results
        return restored

    def counts(self, name: str) -> bool:
        """Whether a column rises by 1 at each of the first steps of the data, as a year or a row number does."""
        values = self.column(name)[: min(self.lengths[0], COUNTED_STEPS)]
        return values.dtype.kind in "iuf" and len(values) > 5 and bool((np.diff(values) == 1).all())

    def is_date(self, name: str) -> bool:
        return str(self.frame[name].dtype).lower().startswith("date")

    def rename(self, names: list[str]) -> None:
        self.frame.update({new: self.frame[old] for old, new in zip(self.names, names, strict=True) if self.frame})
        self.names = names

    def corpus(self, numeric: list[str], symbolic: dict[str, Alphabet | None], threads: int) -> Corpus:
        """Convert some columns. Each column of symbols may come with the numbered alphabet to expect."""
        if self.matrix is not None and numeric == self.names and self.matrix.dtype.kind in NUMERIC:
            numbers = [(numeric, as_numbers(numeric[0], self.matrix))]
        else:
            numbers = [([name], as_numbers(name, self.column(name))[:, None]) for name in numeric]
        tokens = [(name, as_symbols(self.column(name), numbered)) for name, numbered in symbolic.items()]
        return Corpus(numbers, tokens, self.lengths, threads)

    def labels(self, labels: Any) -> Array:
        """A label for each row, from a column's name, a list for each sequence, or one list for all rows."""
        if isinstance(labels, str):
            return self.column(labels)
        if isinstance(labels, LISTS) and labels and _is_sequence(labels[0]):
            values, lengths = _join(labels)
            if lengths != self.lengths.tolist():
                raise ValueError("labels must have a list for each sequence, as long as that sequence")
            return values.ravel()
        values = _array(labels).ravel()
        if len(values) != self.lengths.sum():
            raise ValueError(f"there are {len(values)} labels for {self.lengths.sum()} observations")
        return self._ordered(values)

    def weights(self, weights: Any) -> Floats:
        """A weight for each sequence, from a column's name or a list."""
        if not isinstance(weights, str):
            return floats("weights", weights).ravel()
        values = floats("weights", as_numbers(weights, self.column(weights)))
        firsts: Floats = values[np.cumsum(self.lengths) - self.lengths]
        if not np.array_equal(np.repeat(firsts, self.lengths), values, equal_nan=True):
            raise ValueError(f"column {weights} must hold one weight for each sequence, but changes within one")
        return firsts


def is_frame(X: Data) -> bool:
    return hasattr(X, "columns")


def read(X: Data, lengths: Any, width: int | None, sequence: str | None = None, time: str | None = None) -> Table:
    """Read the data. `width` is the number of observed columns, if it is known."""
    if is_frame(X):
        return _read_frame(X, lengths, sequence, time)
    if sequence is not None or time is not None:
        raise ValueError("sequence and time name columns of a data frame; cut an array into sequences with lengths")
    if isinstance(X, LISTS) and lengths is None and _holds_sequences(X, width):
        X, lengths = _join(X)
    matrix = _array(X)
    if matrix.ndim == 3 and lengths is None:
        matrix, lengths = matrix.reshape(-1, matrix.shape[2]), [matrix.shape[1]] * len(matrix)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"X must have a row for each observation, but has the shape {matrix.shape}")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    return Table([f"x{column}" for column in range(matrix.shape[1])], _lengths(lengths, matrix.shape), matrix)


def _is_sequence(item: Any) -> bool:
    return isinstance(item, LISTS) or np.ndim(item) > 0


def _holds_sequences(items: Any, width: int | None) -> bool:
    """Whether a list's items are sequences. Lists of numbers that are all as long as an observation are its rows."""
    if not items or not _is_sequence(first := items[0]):
        return False
    if is_frame(first) or len(first) == 0 or any(not _is_sequence(item) or len(item) != len(first) for item in items):
        return True
    if isinstance(cell := next(iter(first)), str) or _is_sequence(cell):
        return True
    if isinstance(first, LISTS):
        return width not in (None, len(first))
    return width != len(first) or width == 1


def _array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan if values.dtype.kind in NUMERIC else None, values.data)  # type: ignore[arg-type]
    if not isinstance(values, LISTS):
        return np.asarray(values)
    try:
        # NumPy would spell a NaN among strings as "nan", and pad every string to the longest.
        array = np.asarray(values, dtype=object if values and isinstance(values[0], str) else None)
    except ValueError:
        raise ValueError("the observations are not all of the same length") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "SU" else array


def _join(sequences: Any) -> tuple[Array, list[int]]:
    """Sequences end to end, and their lengths."""
    for number, item in enumerate(sequences):
        if not _is_sequence(item) or len(item) == 0:
            raise ValueError(f"sequence {number} is {'empty' if _is_sequence(item) else 'a single value'}")
        if is_frame(item):
            raise ValueError("join the data frames into one, and name the column that tells them apart in sequence=")
    lengths = [len(item) for item in sequences]
    if all(isinstance(item, LISTS) for item in sequences):
        return _array(list(itertools.chain.from_iterable(sequences))), lengths
    arrays = [_array(item) for item in sequences]
    for number, array in enumerate(arrays):
        if array.shape[1:] != arrays[0].shape[1:]:
            raise ValueError(f"sequence {number} has the shape {array.shape}, but sequence 0 has {arrays[0].shape}")
    return np.concatenate(arrays), lengths


def _lengths(lengths: Any, shape: tuple[int, ...]) -> Integers:
    if 0 in shape:
        raise ValueError("the corpus has no observations")
    if lengths is None:
        return np.array(shape[:1], np.int64)
    given = np.atleast_1d(lengths)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or (given < 0).any() or (given != np.floor(given)).any():
        raise ValueError("lengths must be a list of whole numbers, one for each sequence")
    if given.sum(dtype=np.float64) != shape[0]:
        raise ValueError(f"lengths add up to {given.sum()}, but X has {shape[0]} rows")
    return given.astype(np.int64)


def _read_frame(X: Any, lengths: Any, sequence: str | None, time: str | None) -> Table:
    frame = {str(name): X[name] for name in X.columns}
    if len(frame) != len(X.columns):
        raise ValueError("two columns of the data frame have the same name")
    table = Table([name for name in frame if name not in (sequence, time)], _lengths(lengths, X.shape), frame=frame)
    table.sequence, table.time = sequence, time
    if sequence is None:
        numbers = np.repeat(np.arange(len(table.lengths)), table.lengths)
    elif lengths is not None:
        raise ValueError("give either lengths or a sequence column, not both")
    else:
        numbers = number_sequences(sequence, table.column(sequence))
        table.lengths = np.bincount(numbers).astype(np.int64)
    if time is not None:
        table.order = np.lexsort((_times(time, table.column(time)), numbers))
    elif (np.diff(numbers) < 0).any():
        table.order = np.argsort(numbers, kind="stable")
    for name in [name for name in table.names if table.is_date(name)]:
        dates = table.column(name)
        table.names.remove(name)
        if time is None and np.delete(dates[1:] < dates[:-1], np.cumsum(table.lengths)[:-1] - 1).any():
            raise ValueError(f"the dates in column {name} run backwards; time={name!r} puts the rows in order")
    return table


def number_sequences(name: str, ids: Array) -> Integers:
    """Each row's sequence, numbered in order of first appearance."""
    tokens, positions = distinct(ids)
    for position in (position for position, token in enumerate(tokens) if is_missing(token)):
        raise ValueError(f"row {np.argmax(positions == position)}, column {name}: the sequence is missing")
    firsts = np.full(len(tokens), len(ids))
    np.minimum.at(firsts, positions, np.arange(len(ids)))
    return np.argsort(np.argsort(firsts))[positions]


def _times(name: str, values: Array) -> Array:
    try:
        if values.dtype.kind in "OSUT":
            values = np.array([value.timestamp() if hasattr(value, "timestamp") else value for value in values])
            values = values if values.dtype.kind in NUMERIC else values.astype("datetime64")
    except (TypeError, ValueError):
        raise ValueError(f"column {name} must hold numbers, dates, or dates written as 2024-01-31") from None
    if np.isnan(values).any():
        raise ValueError(f"row {np.argmax(np.isnan(values))}, column {name}: the time is missing")
    return values
