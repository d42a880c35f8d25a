"""One column of Python values as numbers or as symbols."""

import contextlib
import unicodedata
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import Integers
from ._native import Alphabet

Array = NDArray[Any]
NUMERIC = "biuf"
"""The kinds of dtype that hold real numbers."""


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN, or one of pandas' missing values."""
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))


def is_text(values: Array) -> bool:
    """Whether the values can only be symbols."""
    kind = values.dtype.kind
    return kind in "SUT" or (kind == "O" and any(isinstance(value, str | bytes) for value in values))


def as_numbers(name: str, values: Array) -> Array:
    """The values as aligned int64 or float64, in whatever memory order they have."""
    if values.dtype.kind in NUMERIC:
        ready = values.flags.aligned and (values.dtype == np.float64 or values.dtype == np.int64)
        return values if ready else values.astype(np.float64)
    if values.dtype.kind not in "OSUT":
        raise ValueError(f"column {name} holds {values.dtype}, which is neither real numbers nor symbols")
    try:
        numbers = [np.nan if is_missing(value) else float(value) for value in values.ravel().tolist()]
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name} must hold numbers: {error}") from None
    return np.reshape(numbers, values.shape)


def _spelling(token: Any) -> str | None:
    """A symbol as a file would spell it."""
    if is_missing(token):
        return None
    if isinstance(token, float | np.floating) and float(token).is_integer():
        return str(int(token))
    return unicodedata.normalize("NFC", token.decode() if isinstance(token, bytes) else str(token))


def distinct(values: Array) -> tuple[list[Any], Integers]:
    """The distinct values, and the position of each value among them."""
    if values.dtype.kind in NUMERIC:
        unique = np.unique(values)
        return unique.tolist(), np.searchsorted(unique, values).astype(np.int64, copy=False)
    tokens = values.tolist()
    try:
        positions = {token: position for position, token in enumerate(dict.fromkeys(tokens))}
    except TypeError as error:
        raise ValueError(f"a symbol must be a string or a number: {error}") from None
    return list(positions), np.fromiter(map(positions.__getitem__, tokens), np.int64, len(tokens))


def as_symbols(values: Array, numbered: Alphabet | None, missing: Container[str] = ()) -> tuple[Alphabet, Integers]:
    """An alphabet, and an index into it for each value, or -1 for a missing one.

    The alphabet is `numbered`, the symbols 0, 1, 2, …, if that has them all. Otherwise it is sorted as in the command.
    """
    if numbered is not None and values.dtype.kind in "iu":
        indices = np.ascontiguousarray(values if values.flags.aligned else values.copy(), np.int64)
        if numbered.covers(indices):
            return numbered, indices
    tokens, positions = distinct(values)
    spellings = [_spelling(token) for token in tokens]
    symbols = sorted({symbol for symbol in spellings if symbol is not None and symbol not in missing})
    with contextlib.suppress(ValueError):
        symbols = sorted(symbols, key=int)
    if numbered is not None and set(symbols) <= set(numbered.symbols()):
        symbols = numbered.symbols()
    index: dict[str | None, int] = {symbol: number for number, symbol in enumerate(symbols)}
    return Alphabet(symbols), np.array([index.get(symbol, -1) for symbol in spellings], np.int64)[positions]


def as_labels(values: Array, numbered: Alphabet | None) -> tuple[Alphabet, Integers]:
    """Known states as symbols, among which "_" and -1 are missing too."""
    return as_symbols(values, numbered, missing=("_", "-1"))
