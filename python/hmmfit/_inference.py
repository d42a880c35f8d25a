"""What a model says about data."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._base import Array, Floats, Seed, floats, one_of, real, seed, threads, warn, whole
from ._native import Alphabet, Model, Packed
from ._parameters import Compiled, Parameters
from ._reading import Keywords, Observations, Reading, read, reading_of
from ._table import Data, Table

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Forecast:
    """The steps that follow each sequence. Everything is indexed by sequence and then step."""

    states: Floats
    """The probability of each state."""
    means: dict[str, Floats]
    """The expected value of each numeric column."""
    quantiles: dict[str, Floats]
    """Each numeric column's quantile at each level."""
    symbols: dict[str, list[list[dict[str, float]]]]
    """The likeliest symbols of each other column, with their probabilities."""


class Inference(Parameters):
    """The methods that need only parameters. They read `X`, `lengths` and the `keywords` as `HMM.fit` does."""

    algorithm: str
    random_state: Seed
    unseen: str | None
    verbose: bool

    _decimal: str | None = None
    """The decimal mark that the last fit was given. A model's file has no place for it."""

    _warn = staticmethod(warn)
    """Replaced in a process whose warnings the user would not see."""

    def _skips_unseen(self, by_default: bool) -> bool:
        one_of("unseen", self.unseen, None, "error", "missing")
        return by_default if self.unseen is None else self.unseen == "missing"

    def _reading_for(self, compiled: Compiled, keywords: Mapping[str, Any], *roles: Any, **others: Any) -> Reading:
        """How to read data for a model whose form is settled."""
        if self._decimal is not None and keywords.get("decimal") is None:
            keywords = {**keywords, "decimal": self._decimal}
        return reading_of(keywords, *roles, model=compiled.model, **others)

    def _read(self, table: Table, reading: Reading) -> Observations:
        """Read a table, and pass on what the reader has to say."""
        data = read(table, reading, threads(self.n_jobs))
        if data.dataset is not None:
            self._tell(data.dataset.notes, data.dataset.warnings)
        return data

    def _tell(self, notes: list[str], warnings: list[str]) -> None:
        if self.verbose and notes:
            print(*notes, sep="\n", file=sys.stderr)
        self._warn(warnings)

    def _pack(
        self, X: Data, lengths: Any, keywords: Mapping[str, Any], skip_unseen: bool = True, model: Model | None = None
    ) -> tuple[Observations, Packed]:
        compiled = self._compiled()
        if isinstance(X, Observations):
            data = X
        else:
            table = self._tabulate(X, lengths, len(compiled.columns))
            converted = compiled.convert(table, threads(self.n_jobs), not keywords)
            data = converted or self._read(table, self._reading_for(compiled, keywords))
        with data:
            packed = Packed(model or compiled.model, data.corpus, self._skips_unseen(skip_unseen))
        if packed.unseen:
            self._warn([f"{packed.unseen} unseen symbol(s), which the model has never met, were treated as missing"])
        return data, packed

    def score(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> float:
        """The log-likelihood of all the sequences; minus infinity if one is impossible."""
        return self._pack(X, lengths, keywords, skip_unseen=False)[1].score()[0]

    def score_sequences(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> Floats:
        """The log-likelihood of each sequence, in order of first appearance."""
        return self._pack(X, lengths, keywords, skip_unseen=False)[1].score()[1]

    def score_samples(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> tuple[float, Floats]:
        """What `score` and `predict_proba` return, from one pass."""
        data, packed = self._pack(X, lengths, keywords, skip_unseen=False)
        with data:
            log_likelihood, posteriors = packed.posteriors(False)
        return log_likelihood, data.restore(posteriors)

    def predict_proba(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> Floats:
        """P(state | the whole sequence), with a row for each row of `X`."""
        data, packed = self._pack(X, lengths, keywords)
        with data:
            return data.restore(packed.posteriors(False)[1])

    def predict(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> Array:
        """The state at each row of `X`, as `decode` finds it: its label if it has one, and otherwise its number."""
        return self.decode(X, lengths, **keywords)[1]

    def decode(
        self,
        X: Data,
        lengths: Any = None,
        algorithm: str | None = None,
        **keywords: Unpack[Keywords],
    ) -> tuple[float, Array]:
        """ln P(data, path), and the path: the likeliest one ("viterbi"), or each step's likeliest state ("map")."""
        one_of("algorithm", algorithm := algorithm or self.algorithm, "viterbi", "map")
        data, packed = self._pack(X, lengths, keywords)
        with data:
            if algorithm == "viterbi":
                log_probability, path = packed.viterbi()
                return log_probability, self._labelled(data.restore(path))
            states = packed.posteriors(False)[1].argmax(axis=1)
        model = self._compiled().model
        labelled = data.corpus.with_labels((Alphabet(model.states), states))
        return Packed(model, labelled, True).score()[0], self._labelled(data.restore(states))

    def _for_filtering(self, start: str | None) -> Model | None:
        one_of("start", start, None, "fitted", "stationary")
        model = None if start == "fitted" else self._compiled().model.stationary_start(start == "stationary")
        if model is not None and start is None:
            why = "starting from the stationary distribution, as the model was fitted to one sequence"
            warn([f'{why}; start="fitted" or start="stationary" chooses'])
        return model

    def filter(
        self,
        X: Data,
        lengths: Any = None,
        *,
        start: str | None = None,
        **keywords: Unpack[Keywords],
    ) -> Floats:
        """P(state | the sequence so far), with a row for each row of `X`. It uses no future data.

        `start` is "fitted" or "stationary". By default it is stationary for an ergodic model fitted to one sequence.
        """
        data, packed = self._pack(X, lengths, keywords, model=self._for_filtering(start))
        with data:
            return data.restore(packed.posteriors(True)[1])

    def forecast(
        self,
        X: Data,
        lengths: Any = None,
        *,
        steps: int = 1,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        top: int = 3,
        start: str | None = None,
        **keywords: Unpack[Keywords],
    ) -> Forecast:
        """The next `steps` steps of each sequence, with the `top` likeliest symbols. `start` is as in `filter`."""
        levels, steps = [real("quantiles", level) for level in quantiles], whole("steps", steps, 1)
        if not all(0 < level < 1 for level in levels):
            raise ValueError(f"quantiles must lie between 0 and 1, not {quantiles!r}")
        data, packed = self._pack(X, lengths, keywords, model=self._for_filtering(start))
        with data:
            states, numbers, symbols = zip(*packed.forecast(steps, levels, whole("top", top, 0)), strict=True)
        shape = (len(states) // steps, steps)
        compiled = self._compiled()
        forecast = Forecast(np.reshape(states, (*shape, -1)), {}, {}, {})
        for name, column in zip(compiled.numeric, zip(*numbers, strict=True), strict=True):
            forecast.means[name] = np.reshape([step[0] for step in column], shape)
            forecast.quantiles[name] = np.reshape([step[1] for step in column], (*shape, len(levels)))
        for name, column in zip(compiled.alphabets, zip(*symbols, strict=True), strict=True):
            forecast.symbols[name] = [
                [*map(dict, column[first : first + steps])] for first in range(0, len(column), steps)
            ]
        return forecast

    def report(
        self,
        X: Data,
        lengths: Any = None,
        *,
        path: str | PathLike[str] | None = None,
        title: str = "Hidden Markov model",
        **keywords: Unpack[Keywords],
    ) -> str:
        """A self-contained HTML page on the model, the data and the fit. It is also saved if `path` is given."""
        data, packed = self._pack(X, lengths, keywords)
        with data:
            return packed.report(self._compiled().model, title, data.names().__getitem__, data.times(), path)

    def _trials(self) -> int | None:
        """The total of each sampled row, where the user chooses it."""
        return None

    def sample(self, n_samples: int = 1, random_state: Seed = None, currstate: Any = None) -> tuple[Array, Array]:
        """Draw a sequence, from the state `currstate` if that is given: its observations, and its states."""
        compiled, jobs = self._compiled(), threads(self.n_jobs)
        model = compiled.model
        if currstate is not None:
            start = np.arange(len(model.states)) == self._state("currstate", currstate)
            if not start.any():
                raise ValueError(f"currstate is {currstate}, but the model has {len(start)} states")
            model = model.with_arrays([("start", start.astype(np.float64))], jobs)
        number = seed(self.random_state if random_state is None else random_state)
        states, values = _native.sample(model, whole("n_samples", n_samples, 1), number, self._trials(), jobs)
        named = [name for name, numbered in compiled.numbered.items() if numbered is None]
        rows: Array = values.reshape(len(states), -1).astype(np.int64 if compiled.discrete else np.float64, copy=False)
        rows = rows.astype(object) if named else rows
        for name in named:
            column = rows[:, compiled.columns.index(name)]
            column[:] = np.array(compiled.alphabets[name].symbols(), dtype=object)[column.astype(np.int64)]
        return rows, self._labelled(states)

    def aic(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> float:
        """Akaike's information criterion. Lower is better."""
        return 2 * self.n_parameters_ - 2 * self.score(X, lengths, **keywords)

    def bic(self, X: Data, lengths: Any = None, **keywords: Unpack[Keywords]) -> float:
        """The Bayesian information criterion. Lower is better."""
        data, packed = self._pack(X, lengths, keywords, skip_unseen=False)
        return self.n_parameters_ * math.log(data.table.rows) - 2 * packed.score()[0]

    def get_stationary_distribution(self) -> Floats:
        """The long-run share of time in each state."""
        transitions = floats("transmat_", self.transmat_)
        square = transitions.ndim == 2 and transitions.shape[0] == transitions.shape[1] > 0
        if not (square and (transitions >= 0).all() and np.allclose(transitions.sum(axis=1), 1)):
            raise ValueError("transmat_ must be a square matrix of probabilities whose rows sum to 1")
        return np.array(_native.stationary(transitions.ravel(), len(transitions)))
