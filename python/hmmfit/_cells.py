"""One column of NumPy, pandas, polars or Python values in the types that the reader knows. It decides nothing else."""

import datetime
import numbers
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from ._base import Array
from ._native import Cells

Strings = Literal["cells", "strings", "categories"]
"""What a source's strings are: like a CSV's cells, like Parquet's strings, or symbols whatever they look like."""

TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DATE_UNITS = ("Y", "M", "W", "D")
FINER_UNITS = ("ps", "fs", "as")
UNREADABLE = (list, dict, set, np.ndarray, complex)
MOST_DIGITS = 38
"""The digits of a decimal that the reader holds."""
MANY_ROWS = 1000
"""From here on, pandas finds the distinct strings faster than it makes an object of each."""


class UnreadableError(TypeError):
    """Values that are neither numbers, symbols nor times."""


def ready(values: Array, dtype: Any) -> Array:
    """The values as a contiguous, aligned array of this type."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.aligned else values.copy()


def of_numpy(values: Array, strings: Strings, absent: Array | None = None) -> Cells:
    """`absent` marks the missing values among integers and booleans."""
    kind = values.dtype.kind
    if kind == "f":
        return Cells.floats(ready(values, np.float64))
    if kind == "u" and values.itemsize == 8 and values.max(initial=0) >= 2**63:
        return Cells.unsigned(ready(values, np.uint64), absent)
    if kind in "iu":
        return Cells.integers(ready(values, np.int64), absent)
    if kind == "b":
        return Cells.booleans(ready(values, np.bool_), absent)
    if kind in "mM":
        return _times(values, "local")
    if kind in "OSUT":
        return _objects(values.tolist(), strings)
    raise UnreadableError(values.dtype)


def _times(values: Array, style: str) -> Cells:
    unit = np.datetime_data(values.dtype)[0]
    if values.dtype.kind == "m":
        style = "duration"
    elif unit in DATE_UNITS:
        style = "date"
    if unit not in TICKS_PER_SECOND:
        unit = "ns" if unit in FINER_UNITS else "s"
    counts = ready(values, f"{values.dtype.kind}8[{unit}]").view(np.int64)
    return Cells.times(counts, TICKS_PER_SECOND[unit], style)


def _clocks(nanoseconds: Array) -> Cells:
    return Cells.times(ready(nanoseconds, np.int64), TICKS_PER_SECOND["ns"], "clock")


def _is_missing(value: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or (value != value) is True or value is np.ma.masked


def _objects(values: list[Any], strings: Strings) -> Cells:
    cells = Cells.strings(values, strings)
    if cells is not None:
        return cells
    refused = [own.__name__ for own in set(map(type, values)) if issubclass(own, UNREADABLE)]
    if refused:
        raise UnreadableError(min(refused))
    values = [value if type(value) is str or not _is_missing(value) else None for value in values]
    types = set(map(type, values)) - {type(None)}

    def are(wanted: Any) -> bool:
        return all(issubclass(own, wanted) for own in types)

    if not types or (are(numbers.Real) and not are(numbers.Integral)):
        return Cells.floats(np.array(values, np.float64))
    if are(bool | np.bool_):
        absent = np.array([value is None for value in values])
        return Cells.booleans(np.array(values, np.bool_), absent)
    if are(datetime.timedelta | np.timedelta64):
        return _times(np.array([_as_numpy(value) for value in values], "m8[ns]"), "duration")
    if are(numbers.Integral | Decimal) and (exact := _exact(values, are(numbers.Integral))) is not None:
        return exact
    # The reader takes dates, clocks and long ids from their text without losing a digit.
    if not are(str):
        values = [None if value is None else _spelling(value) for value in values]
    cells = Cells.strings(values, strings)
    if cells is None:
        raise UnreadableError("text that is not Unicode")
    return cells


def _as_numpy(value: Any) -> Any:
    """NumPy would drop the nanoseconds of pandas' own type."""
    return value.to_numpy() if hasattr(value, "to_numpy") else value


def _exact(values: list[Any], are_whole: bool) -> Cells | None:
    """Integers or decimals, unless they have too many digits."""
    scale = 0
    try:
        if are_whole:
            return Cells.decimals(values, scale)
        exponents = (value.as_tuple().exponent for value in values if isinstance(value, Decimal))
        scale = max([0, *(-exponent for exponent in exponents if isinstance(exponent, int))])
        if scale > MOST_DIGITS:
            return None
        ratios = (None if value is None else Decimal(value).as_integer_ratio() for value in values)
        return Cells.decimals([ratio and ratio[0] * 10**scale // ratio[1] for ratio in ratios], scale)
    except OverflowError:
        return None


def _spelling(value: Any) -> str:
    """A value as a file would spell it."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value.to_timestamp() if hasattr(value, "to_timestamp") else value)


def of_pandas(column: Any, rows: int, strings: Strings) -> Cells:
    """The first rows of a Series or an Index."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return of_numpy(column.values[:rows], strings)
    array = column.array if rows == len(column) else column.array[:rows]
    if dtype.name == "category":
        # A sample need not spell all the categories.
        array = array.remove_unused_categories() if len(array.categories) > rows + MANY_ROWS else array
        return _coded(array.codes, array.categories, "categories")
    if hasattr(dtype, "pyarrow_dtype") and (cells := _arrow(array.__arrow_array__(), strings)) is not None:
        return cells
    if dtype.type is str:
        if rows < MANY_ROWS:
            return _objects(_list(array), strings)
        indices, distinct = array.factorize()
        return _coded(indices, distinct, strings)
    if dtype.kind == "M":
        return _times(array.tz_convert(None).to_numpy(), "utc")
    if dtype.name.startswith("period"):
        return _times(array.to_timestamp().to_numpy(), "local")
    if dtype.kind == "f":
        return of_numpy(array.to_numpy(np.float64, na_value=np.nan), strings)
    if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype"):
        absent = array.isna()
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return of_numpy(values, strings, ready(absent, np.bool_) if absent.any() else None)
    return of_numpy(np.asarray(array), strings)


def _list(array: Any) -> list[Any]:
    values: list[Any] = array.__arrow_array__().to_pylist() if array.dtype.storage == "pyarrow" else array.tolist()
    return values


def _coded(indices: Array, distinct: Any, strings: Strings) -> Cells:
    """`distinct` is an Index or an array of pandas."""
    if distinct.dtype.type is str:
        values = _objects(_list(getattr(distinct, "array", distinct)), strings)
    else:
        values = of_pandas(distinct, len(distinct), strings)
    return values.coded(ready(indices, np.int64), strings)


def _arrow(array: Any, strings: Strings) -> Cells | None:
    """The types that only Arrow has."""
    from pyarrow import types

    if types.is_dictionary(array.type):
        return of_pandas(array.to_pandas(), len(array), strings)
    if types.is_time(array.type):
        return _clocks(array.cast("time64[ns]").cast("int64").fill_null(np.iinfo(np.int64).min).to_numpy())
    if types.is_temporal(array.type):
        return _times(array.to_numpy(), "utc" if getattr(array.type, "tz", None) else "local")
    return None


def of_polars(column: Any, rows: int, strings: Strings) -> Cells:
    """The first rows of a Series. None of this needs pyarrow."""
    if rows < len(column):
        column = column.slice(0, rows)
    dtype = column.dtype
    name = type(dtype).__name__
    if name in ("String", "Categorical", "Enum"):
        return _objects(column.to_list(), strings if name == "String" else "categories")
    if name == "Time":
        return _clocks(column.to_physical().fill_null(np.iinfo(np.int64).min).to_numpy())
    if name in ("Date", "Datetime", "Duration"):
        return _times(column.to_numpy(), "utc" if getattr(dtype, "time_zone", None) else "local")
    if name.startswith("Float"):
        return of_numpy(column.to_numpy(), strings)
    if name.startswith(("Int", "UInt", "Boolean")) and not name.endswith("128"):
        if column.null_count():
            return of_numpy(column.fill_null(strategy="zero").to_numpy(), strings, column.is_null().to_numpy())
        return of_numpy(column.to_numpy(), strings)
    return _objects(column.to_list(), strings)
