"""Arrays, lists and data frames as tables whose cells the reader can ask for."""

import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._base import Array, DataError, Integers
from ._cells import Strings, UnreadableError, of_numpy, of_pandas, of_polars
from ._native import Cells

LISTS = (list, tuple)
NUMERIC = "biuf"
"""The kinds of dtype that hold real numbers."""
Data = Any
"""An array with a row for each observation, a list of sequences, or a pandas or polars frame."""


@dataclass
class Table:
    """The user's data, as it stands."""

    rows: int
    lengths: Integers | None
    matrix: Array | None = None
    """The values, unless they are a frame's."""
    columns: Sequence[Any] = ()
    convert: Callable[[Any, int, Strings], Cells] = of_pandas
    """A frame's columns, and what gives the first rows of one."""
    titles: list[str] | None = None
    named: bool = False
    """Whether someone chose the titles."""
    index: Sequence[int] = ()
    """The columns that are modelled only if they are asked for."""
    strings: Strings = "categories"
    unreadable: dict[str, str] = field(default_factory=dict)
    """What was found in the columns that hold neither numbers, symbols nor times."""
    numeric: dict[str, bool] = field(default_factory=dict)
    """For each column that was asked for, whether its values are numbers, be they categories or not."""

    @property
    def names(self) -> list[str]:
        if self.titles is None:
            self.titles = [f"x{column}" for column in range(np.shape(self.matrix)[1])]  # type: ignore[arg-type]
        return self.titles

    def cells(self, column: int, rows: int) -> Cells:
        """The first rows of a column. One of an unknown type is empty, since it may never be used."""
        try:
            if self.matrix is not None:
                cells = of_numpy(self.matrix[:rows, column], self.strings)
            else:
                cells = self.convert(self.columns[column], rows, self.strings)
        except UnreadableError as error:
            self.unreadable[self.names[column]] = str(error)
            cells = Cells.floats(np.full(rows, np.nan))
        self.numeric[self.names[column]] = cells.is_numeric
        return cells

    def require(self, names: list[str]) -> None:
        """Refuse these columns if their cells could not be given."""
        refused = [name for name in names if name in self.unreadable]
        if refused:
            cause = f"it holds {self.unreadable[refused[0]]}, which is neither real numbers nor symbols"
            raise DataError(cause, column=refused[0])


def is_frame(X: Data) -> bool:
    return hasattr(X, "columns")


def index_levels(frame: Any) -> dict[str, Any]:
    """The levels of a pandas index that say something, under the names that `reset_index` would give them."""
    index = frame.index
    levels = {}
    for number, name in enumerate(index.names):
        level = index if index.nlevels == 1 else index.get_level_values(number)
        if name is not None:
            levels[str(name)] = level
        elif level.dtype.kind not in NUMERIC:
            levels["index" if index.nlevels == 1 else f"level_{number}"] = level
    return levels


def _of_frame(X: Any, lengths: Any) -> Table:
    rows = len(X)
    table = Table(rows, _lengths(lengths, X.shape), strings="cells")
    if hasattr(X, "get_columns"):
        table.titles = X.columns
        table.columns = X.get_columns()
        table.convert = of_polars
        table.named = any(name != f"column_{number}" for number, name in enumerate(table.names))
        return table
    labels = X.columns.tolist()
    titles = [str(label) for label in labels]
    levels = {name: level for name, level in index_levels(X).items() if name not in titles}
    table.titles = [*titles, *levels]
    table.columns = [*(column for _, column in X.items()), *levels.values()]
    table.named = labels != list(range(len(labels)))
    table.index = range(len(titles), len(table.titles))
    return table


def _of_series(X: Any, lengths: Any) -> Table | None:
    """A pandas or polars column as a frame, unless it says no more than an array of its numbers would."""
    is_polars = hasattr(X, "to_physical")
    levels = index_levels(X) if hasattr(X, "iloc") else {}
    is_numeric = X.dtype.is_numeric() if is_polars else X.dtype.kind in NUMERIC
    if is_numeric and not levels:
        return None
    if not is_polars and not hasattr(X, "iloc"):
        X = sys.modules["pandas"].Series(X)
    table = Table(len(X), _lengths(lengths, X.shape), columns=[X, *levels.values()], strings="cells")
    table.convert = of_polars if is_polars else of_pandas
    table.titles = ["x0" if is_numeric else "symbol", *levels]
    table.index = range(1, len(table.titles))
    return table


def tabulate(X: Data, lengths: Any, width: int | None, arrays_are_rows: bool = False) -> Table:
    """`width` is the number of observed columns, if it is known. With the flag, 1-D arrays in a list count as lists."""
    if is_frame(X):
        return _of_frame(X, lengths)
    is_column = not isinstance(X, np.ndarray) and type(X).__name__ in ("Series", "Categorical")
    if is_column and (table := _of_series(X, lengths)) is not None:
        return table
    if isinstance(X, LISTS) and lengths is None and _holds_sequences(X, width, arrays_are_rows):
        X, lengths = _join(X)
    matrix = _array(X)
    if matrix.ndim == 3 and lengths is None:
        matrix, lengths = matrix.reshape(-1, matrix.shape[2]), [matrix.shape[1]] * len(matrix)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"X must have a row for each observation, but has the shape {matrix.shape}")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    return Table(len(matrix), _lengths(lengths, matrix.shape), matrix)


def flat_labels(labels: Any) -> tuple[Array, list[int] | None]:
    """Labels end to end, and the lengths of their lists if there is one for each sequence."""
    if isinstance(labels, LISTS) and labels and _is_sequence(labels[0]):
        values, lengths = _join(labels)
        return values.ravel(), lengths
    return _array(labels).ravel(), None


def _is_sequence(item: Any) -> bool:
    return isinstance(item, LISTS) or np.ndim(item) > 0


def _holds_sequences(items: Any, width: int | None, arrays_are_rows: bool) -> bool:
    """Whether a list's items are sequences. Lists of numbers that are all as long as an observation are its rows."""
    if not items or not _is_sequence(first := items[0]):
        return False
    if is_frame(first) or len(first) == 0 or any(not _is_sequence(item) or len(item) != len(first) for item in items):
        return True
    if isinstance(cell := next(iter(first)), str) or _is_sequence(cell):
        return True
    if isinstance(first, LISTS) or arrays_are_rows:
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


def _lengths(lengths: Any, shape: tuple[int, ...]) -> Integers | None:
    if 0 in shape:
        raise DataError("the corpus has no observations")
    if lengths is None:
        return None
    given = np.atleast_1d(lengths)
    if given.ndim != 1 or given.dtype.kind not in "iuf" or (given < 0).any() or (given != np.floor(given)).any():
        raise ValueError("lengths must be a list of whole numbers, one for each sequence")
    if given.sum(dtype=np.float64) != shape[0]:
        raise ValueError(f"lengths add up to {given.sum()}, but X has {shape[0]} rows")
    return given.astype(np.int64)
