"""scikit-learn's conventions without scikit-learn, and checks of arguments."""

import inspect
import numbers
import os
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Seed = int | np.random.RandomState | np.random.Generator | None
Self = TypeVar("Self", bound="Estimator")

MOST_JOBS = 1024


class HMMWarning(UserWarning):
    """Something to know about a fit, a model or its data."""


class NotFittedError(ValueError, AttributeError):
    """The model has not been fitted, loaded or given all its parameters."""


class DataError(ValueError):
    """Something is wrong with the data. What is not known of its place is None, and numbers count from 0.

    Attributes
    ----------
    cause
        What is wrong, without the place.
    row, column
        The row's position in `X` or in its partition, and the column's name.
    sequence, step
        The sequence's id as a string, or else its number, and the step within it, counting holes.
    partition
        On Dask, the partition's number or the file's path.
    """

    def __init__(
        self,
        cause: str,
        row: int | None = None,
        column: str | None = None,
        sequence: int | str | None = None,
        step: int | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.row = row
        self.column = column
        self.sequence = sequence
        self.step = step
        self.partition: int | str | None = None

    def __str__(self) -> str:
        parts = {
            "partition " if isinstance(self.partition, int) else "": self.partition,
            "row ": self.row,
            "sequence ": None if self.sequence is None else repr(self.sequence),
            "step ": self.step,
            "column ": self.column,
        }
        place = ", ".join(f"{label}{value}" for label, value in parts.items() if value is not None)
        return f"{place}: {self.cause}" if place else self.cause


def warn(messages: Iterable[str]) -> None:
    """Issue warnings that point at the caller of this package."""
    for message in messages:
        frame, level = inspect.currentframe(), 1
        while frame is not None and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, HMMWarning, stacklevel=level)


def whole(name: str, value: Any, least: int) -> int:
    """The argument as an integer."""
    if not isinstance(value, numbers.Real) or not least <= float(value) < 2**63 or value % 1:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)  # type: ignore[call-overload,no-any-return]


def real(name: str, value: Any) -> float:
    """The argument as a float."""
    if not isinstance(value, numbers.Real) or value != value:
        raise ValueError(f"{name} must be a number, not {value!r}")
    return float(value)


def floats(name: str, value: Any) -> Floats:
    """The argument as a contiguous, aligned array, which is the argument itself if it is one."""
    try:
        array = np.asarray(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    return array if array.flags.aligned else array.copy()


def one_of(name: str, value: Any, *choices: str | None) -> None:
    """Refuse an argument that is not among the choices."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def seed(random_state: Seed) -> int:
    """A seed for the engine. None draws one from NumPy's global generator."""
    if isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        return int.from_bytes((random_state or np.random).bytes(8), "little")
    return whole("random_state", random_state, 0)


def threads(n_jobs: int | None) -> int:
    """The engine's thread count, in which 0 is one for each core. As in joblib, -1 is all cores and -2 all but one."""
    if n_jobs is None or n_jobs == -1:
        return 0
    jobs = whole("n_jobs", n_jobs, -MOST_JOBS)
    if not 0 < abs(jobs) <= MOST_JOBS:
        raise ValueError(f"n_jobs must be from 1 to {MOST_JOBS}, or -1 for all cores, not {jobs}")
    return jobs if jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + jobs)


class Estimator:
    """An object whose constructor only stores its arguments."""

    def _store(self, arguments: dict[str, Any]) -> None:
        vars(self).update((name, value) for name, value in arguments.items() if name not in ("self", "__class__"))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. None of them is an estimator, so `deep` changes nothing."""
        return {name: vars(self)[name] for name in inspect.signature(type(self)).parameters}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        known = self.get_params()
        for name in params.keys() - known.keys():
            raise ValueError(f"{type(self).__name__} has no parameter {name!r}; it has {', '.join(known)}")
        self._store(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text}" for name, text in given.items() if text != repr(defaults[name].default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False), input_tags=InputTags(allow_nan=True))
