"""A model's parameters as arrays that users may set and edit, and the engine's model that is built from them."""

import re
import sys
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from ._base import Array, Estimator, Floats, NotFittedError, floats, one_of, threads, warn, whole
from ._labels import state_labels
from ._native import Model, match_array
from ._reading import Observations, convert
from ._table import Data, Table, tabulate

CHAIN = ("start", "transitions")
Family = str | Sequence[str] | None


def specs(family: Family) -> list[str]:
    """A list of `[COLUMNS=]NAME[:OPTIONS]`, from such a list or from one string with spaces between them."""
    if isinstance(family, str):
        return [spec.strip() for spec in re.findall(r"[^=]+=\s*\S+", family)] if family.count("=") > 1 else [family]
    if family is not None and not (isinstance(family, Sequence) and all(isinstance(spec, str) for spec in family)):
        raise ValueError(f"family must be a spec such as 'poisson' or 'x,y=gaussian:full', or a list, not {family!r}")
    return list(family or ())


def array_width(arrays: dict[str, Floats]) -> int | None:
    """The number of columns or symbols that an emission's parameters imply."""
    widths = (array.shape[-1] for key, array in arrays.items() if array.ndim > 1 and key not in (*CHAIN, "weights"))
    return arrays["means"].shape[-1] if "means" in arrays and arrays["means"].ndim > 1 else next(widths, None)


class Compiled:
    """An engine's model, with what reading data for it takes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        emissions = model.emissions()
        self.columns = [name for _, names, _, _ in emissions for name in names]
        self.numeric = [name for _, names, alphabet, _ in emissions if alphabet is None for name in names]
        self.discrete = all(discrete for *_, discrete in emissions)
        self.alphabets = {names[0]: alphabet for _, names, alphabet, _ in emissions if alphabet is not None}
        self.numbered = {name: known if known.is_numbered() else None for name, known in self.alphabets.items()}
        self.missing = model.missing
        self._positions: dict[int, list[int] | None] = {}
        """For each width of array, where the model's columns are, unless they are all in place."""
        self._labels: dict[type | None, Array | None] = {}

    def labels(self, kind: type | None) -> Array | None:
        """The label of each state, unless it is the state's number."""
        if kind not in self._labels:
            self._labels[kind] = state_labels(self.model.states, kind)
        return self._labels[kind]

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.model,)

    def convert(self, table: Table, threads: int, is_plain: bool) -> Observations | None:
        """Refuse an array of the wrong width. If nothing is said of how to read it, it may need no reading."""
        matrix = table.matrix
        if matrix is None:
            return None
        width = matrix.shape[1]
        if width not in self._positions:
            positions = match_array(self.columns, width)
            self._positions[width] = None if positions == list(range(width)) else positions
        if not is_plain or self.missing:
            return None
        if self._positions[width] is not None:
            matrix = matrix[:, self._positions[width]]
        return convert(table, matrix, self.columns, self.numbered, threads)


class Attribute:
    """One entry of `parameters_`, under hmmlearn's name for it."""

    def __init__(self, key: str, doc: str) -> None:
        self.key, self.__doc__ = key, doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, model: None, owner: type) -> "Attribute": ...
    @overload
    def __get__(self, model: "Parameters", owner: type) -> Floats: ...
    def __get__(self, model: "Parameters | None", owner: type) -> "Floats | Attribute":
        return self if model is None else model._get(self.key, self.name)

    def __set__(self, model: "Parameters", value: ArrayLike) -> None:
        model._set(self.key, self.name, value)

    def __delete__(self, model: "Parameters") -> None:
        model._get(self.key, self.name)
        del model.parameters_[self.key]


class Parameters(Estimator):
    """Holds the parameters. The arrays in `parameters_` are the truth; the engine's model follows them."""

    n_components: int | None
    family: Family
    n_jobs: int | None

    _label_type: type | None = None
    """That of the labels which the states are named for. A model's file has only their spelling."""

    startprob_ = Attribute("start", "P(first state).")
    transmat_ = Attribute("transitions", "P(next state | state), with a row for each state.")
    emissionprob_ = Attribute("probabilities", "P(symbol | state), with a row for each state.")
    means_ = Attribute("means", "The means, by state, mixture component if any, and column.")
    lambdas_ = Attribute("rates", "The Poisson rates, by state and column.")
    weights_ = Attribute("weights", "The mixture weights, by state and component.")

    def __init__(self) -> None:
        self._parameters: dict[str, Floats] = {}
        self._lent = True
        """Whether anyone else may have held the arrays since they were last compared with `_cache`."""
        self._origin: tuple[Any, Compiled] | None = None
        """The model that was fitted or loaded, whose columns and names edits keep, and the `_form` at that time."""
        self._cache: tuple[Any, dict[str, tuple[tuple[int, ...], bytes]], Compiled] | None = None
        self._assigned: set[str] = set()
        """The keys that were set since then."""
        self._held = 0
        """How many parameters were constraints in the last fit."""

    @property
    def parameters_(self) -> dict[str, Floats]:
        """Every parameter, under its name in model files; `COLUMNS.NAME` if there are several emissions."""
        self._lent = True
        return self._parameters

    def __getstate__(self) -> dict[str, Any]:
        self._lent = True
        return {**vars(self), "_cache": None}

    def __sklearn_is_fitted__(self) -> bool:
        return all(key in self.parameters_ for key in CHAIN)

    def _get(self, key: str, name: str) -> Floats:
        if key not in self.parameters_:
            raise NotFittedError(f"this {type(self).__name__} has no {name}; it has {list(self.parameters_) or 'none'}")
        return self.parameters_[key]

    def _set(self, key: str, name: str, value: ArrayLike) -> None:
        self.parameters_[key] = floats(name, value).copy()
        self._assigned.add(key)

    def _spread_key(self) -> str:
        return "covariances" if "covariances" in self.parameters_ else "variances"

    @property
    def covars_(self) -> Floats:
        """The variances or covariance matrices, without any axis along which they are shared."""
        return self._get(self._spread_key(), "covars_")

    @covars_.setter
    def covars_(self, value: ArrayLike) -> None:
        self._set(self._spread_key(), "covars_", value)

    def _specs(self) -> list[str]:
        return specs(self.family)

    def _tabulate(self, X: Data, lengths: Any, width: int | None) -> Table:
        return tabulate(X, lengths, width)

    def _labels(self) -> Array | None:
        return self._compiled().labels(self._label_type)

    def _labelled(self, states: Array) -> Array:
        """The labels of these states, or else their numbers."""
        labels = self._labels()
        return states.astype(np.int64, copy=False) if labels is None else labels[states]

    def _state(self, name: str, label: Any) -> int:
        """The inverse, for an argument."""
        labels = self._labels()
        if labels is None:
            return whole(name, label, 0)
        one_of(name, label, *labels.tolist())
        return int(labels.tolist().index(label))

    def _form(self) -> Any:
        return self.n_components, self._specs()

    def _arrays(self) -> dict[str, Floats]:
        return {key: floats(key, value) for key, value in self.parameters_.items()}

    def _check_states(self, arrays: dict[str, Floats]) -> None:
        if "start" in arrays and self.n_components not in (None, arrays["start"].size):
            raise ValueError(f"startprob_ has {arrays['start'].size} entries, but n_components is {self.n_components}")

    def _fitted(self) -> Compiled | None:
        return self._origin[1] if self._origin is not None and self._origin[0] == self._form() else None

    def _adopt(self, model: Model) -> None:
        self._parameters, self._assigned = {key: array.copy() for key, array in model.arrays()}, set()
        self._origin = self._form(), Compiled(model)
        self._remember(self._origin[1])

    def _remember(self, compiled: Compiled) -> Compiled:
        copies = {key: (array.shape, array.tobytes()) for key, array in self._arrays().items()}
        self._cache = self._form(), copies, compiled
        return compiled

    def _compiled(self) -> Compiled:
        """The engine's model. Comparing large arrays costs more than a short call, so it waits for a reason."""
        if not self._lent and self._cache is not None and self._cache[0] == self._form():
            return self._cache[2]
        compiled = self._refresh()
        self._lent = _holders(self) != _ALONE
        return compiled

    def _refresh(self) -> Compiled:
        """The engine's model, rebuilt if an array was replaced or edited in place."""
        arrays = self._arrays()
        if self._cache is not None and self._cache[0] == self._form() and self._cache[1].keys() == arrays.keys():
            _, copies, compiled = self._cache
            # `startswith` compares an array's bytes without copying them.
            if all(
                arrays[key].shape == shape and data.startswith(arrays[key].data)
                for key, (shape, data) in copies.items()
            ):
                return compiled
        family, width, fitted = self._specs(), array_width(arrays), self._fitted()
        if not self.__sklearn_is_fitted__() or len(arrays) == len(CHAIN):
            raise NotFittedError(f"this {type(self).__name__} is not fitted: call fit, or set all its parameters")
        self._check_states(arrays)
        if fitted is not None:
            model = fitted.model.with_arrays([*arrays.items()], threads(self.n_jobs))
        elif len(family) == 1:
            model = Model.of_arrays(family[0], width or 1, [*arrays.items()], threads(self.n_jobs))
        else:
            raise ValueError("parameters can be set without a fit only if family names exactly one family")
        warn(model.notes)
        return self._remember(Compiled(model))

    @property
    def family_(self) -> str:
        """The model's families, as `family` would give them."""
        return self._compiled().model.spec

    @property
    def columns_(self) -> list[str]:
        """The observed columns. Those of an array are called x0, x1, …"""
        return list(self._compiled().columns)

    @property
    def symbols_(self) -> dict[str, list[str]]:
        """The alphabet of each column of symbols, in the order of its probabilities."""
        return {name: alphabet.symbols() for name, alphabet in self._compiled().alphabets.items()}

    @property
    def states_(self) -> list[str]:
        """The name of each state: its label if the model was fitted to labels, and otherwise its number."""
        return self._compiled().model.states

    @property
    def n_parameters_(self) -> int:
        """The number of free parameters. Those that were frozen, or zero from the start, do not count."""
        compiled = self._compiled()
        return compiled.model.free_parameters - (self._held if self._fitted() else 0)


def _holders(model: Parameters) -> set[Any]:
    """The reference counts of the dictionary and the arrays, and whether each owns its memory. A view counts too."""
    arrays = model._parameters
    counts = {(sys.getrefcount(array), getattr(array, "base", True) is None) for array in arrays.values()}
    return {sys.getrefcount(arrays), *counts}


def _alone() -> set[Any]:
    """What `_holders` finds, on this interpreter, when no one else could edit the parameters."""
    model = Parameters()
    model.parameters_["start"] = np.ones(1)
    return _holders(model)


_ALONE = _alone()
