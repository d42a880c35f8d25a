"""hmmlearn's five classes. `docs/python.md` lists the differences.

Besides their emission's arguments, all take these:

n_components
    The number of states.
startprob_prior, transmat_prior
    Concentrations of Dirichlet priors. 1 is no prior.
params
    The parameters to update: "s" for `startprob_`, "t" for `transmat_`, and the emission's own letters.
init_params
    The parameters to estimate afresh. The others start from their attributes, where those are set.
n_iter, tol
    The cap on updates, and the gain in log-likelihood below which to stop. From fully given parameters the fit is
    textbook Baum-Welch, and the defaults are 10 and 0.01. Otherwise it tries many starts and runs to convergence.
implementation
    "log" or "scaling". Both give the exact answer.
algorithm, random_state, verbose, restarts, n_jobs
    As in `hmmfit.HMM`.
"""

import weakref
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ._base import Array, DataError, Floats, Seed, floats, one_of, whole
from ._classic import Classic, Priors
from ._covariances import as_matrices, from_matrices
from ._native import Alphabet, Model
from ._parameters import Compiled, array_width
from ._reading import Observations
from ._table import Data, Table
from ._training import Options

__all__ = ["GMMHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]

Shapes = dict[str, tuple[int, ...]]


class CategoricalHMM(Classic):
    """Symbols: the integers below `n_features`, or any strings. "e" is `emissionprob_`.

    `emissionprob_prior` holds the concentrations of a Dirichlet prior.
    """

    _FAMILY = "categorical"
    _LETTERS: ClassVar = {"e": "probabilities"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        *,
        emissionprob_prior: ArrayLike = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        restarts: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(locals())

    def _numbered(self, values: Array | None, given: dict[str, Floats]) -> Alphabet | None:
        declared = vars(self)["n_features"]
        if values is None:
            if declared is not None:
                raise ValueError("n_features counts the symbols 0, 1, 2, …, but the symbols of X are strings")
            return None
        if not len(values):
            return None
        least = float(np.fmin.reduce(values))
        most = float(np.fmax.reduce(values))
        if not 0 <= least <= most < 2**53 or (values.dtype.kind == "f" and (values % 1 > 0).any()):
            raise ValueError("symbols must be whole numbers from 0 up, or strings")
        size = whole("n_features", (array_width(given) or most + 1) if declared is None else declared, 1)
        if most >= size:
            raise ValueError(f"X has the symbol {most:.0f}, but n_features is {size}")
        return Alphabet.numbered(size)

    def _check_data(self, data: Observations) -> None:
        pass

    def _priors(self, shapes: Shapes) -> Priors:
        if "probabilities" not in shapes:
            raise ValueError("X must have one column of symbols; hmmfit.HMM takes several, and MultinomialHMM counts")
        return {"probabilities": self._dirichlet("emissionprob_prior", shapes["probabilities"])}


class _Gaussians(Classic):
    covariance_type: str
    min_covar: float | None

    def _covariance(self) -> str:
        one_of("covariance_type", self.covariance_type, "diag", "full", "tied", "spherical")
        return self.covariance_type

    def _spread_key(self) -> str:
        return "covariances" if self._covariance() in ("full", "tied") else "variances"

    def _options(self) -> Options:
        self._min_covar()
        return super()._options()

    def _min_covar(self) -> float:
        return 0.0 if self.min_covar is None else float(self._prior("min_covar", (), 0))

    def _widened(self, starts: dict[str, Floats]) -> dict[str, Floats]:
        key = self._spread_key()
        if key not in starts:
            return {}
        diagonal = np.eye(starts[key].shape[-1]) if key == "covariances" else 1.0
        return {key: starts[key] + self._min_covar() * diagonal}

    @classmethod
    def _arguments(cls, model: Model) -> dict[str, Any]:
        option = model.spec.rpartition(":")[2]
        return super()._arguments(model) | {
            "covariance_type": option if option.isalpha() and ":" in model.spec else "diag"
        }


class GaussianHMM(_Gaussians):
    """Measurements. "m" is `means_` and "c" is `covars_`.

    `covariance_type` is "diag", "full", "tied" or "spherical". `means_prior` counts as `means_weight` observations.
    `covars_prior` is added to the sum of squares, and `covars_weight`, less 1 (for matrices, less the number of
    columns), to the count. `min_covar` is never a floor: it is added to the starting covariances that are found for
    other, given parameters.
    """

    _FAMILY = "gaussian"
    _LETTERS: ClassVar = {"m": "means", "c": "variances"}

    _shown: tuple[Floats, bytes] | None = None
    """The matrices that `covars_` gave, unless they are the parameter itself, and their bytes before any edit."""

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0,
        means_weight: ArrayLike = 0,
        covars_prior: ArrayLike = 0,
        covars_weight: ArrayLike = 1,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
        *,
        restarts: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(locals())

    @property
    def covars_(self) -> Floats:
        """A covariance matrix for each state, which may be edited. It is set so, or in the shape of its type."""
        kind = self._covariance()
        if kind == "full":
            return super().covars_
        if self._shown is not None and self._shown[0].tobytes() != self._shown[1]:
            # An edit may be halfway, so it is judged only when the model is used.
            return self._shown[0]
        spreads = super().covars_
        matrices = as_matrices(spreads, kind, len(self.means_), self.means_.shape[-1])
        if self._shown is not None and self._shown[0].tobytes() == matrices.tobytes():
            matrices = self._shown[0]
        self._shown = matrices, matrices.tobytes()
        return matrices

    @covars_.setter
    def covars_(self, value: ArrayLike) -> None:
        spreads = floats("covars_", value)
        if self._covariance() != "full" and spreads.ndim == 3 and spreads.shape[1] == spreads.shape[2] > 0:
            spreads = from_matrices(spreads, self._covariance())
        self._set(self._spread_key(), "covars_", spreads)
        self._shown = None

    @property
    def _covars_(self) -> Floats:
        """hmmlearn's own array, in the shape of `covariance_type`, which scripts reach for."""
        self._take_edits()
        return super().covars_

    @_covars_.setter
    def _covars_(self, value: ArrayLike) -> None:
        self.covars_ = value

    def _take_edits(self) -> None:
        """Bring edits of the matrices that `covars_` gave into the parameters."""
        if self._shown is None:
            return
        matrices, before = self._shown
        now = matrices.tobytes()
        if now != before:
            self.parameters_[self._spread_key()] = from_matrices(matrices, self._covariance())
        # They are compared again only for as long as someone else holds them.
        reference = weakref.ref(matrices)
        self._shown = None
        del matrices
        held = reference()
        if held is not None:
            self._shown = held, now

    def _compiled(self) -> Compiled:
        self._take_edits()
        return super()._compiled()

    def _given(self) -> dict[str, Floats]:
        self._take_edits()
        return super()._given()

    def _adopt(self, model: Model) -> None:
        self._shown = None
        super()._adopt(model)

    def _specs(self) -> list[str]:
        return [f"gaussian:{self._covariance()}"]

    def _priors(self, shapes: Shapes) -> Priors:
        states, width = means = shapes["means"]
        weight, matrices = self._prior("means_weight", means, 0), self._spread_key() == "covariances"
        spreads = (states, width, width) if matrices else means
        counts = np.maximum(self._prior("covars_weight", spreads) - (width if matrices else 1), 0)
        return {
            "means": (weight * self._prior("means_prior", means), weight),
            self._spread_key(): (self._prior("covars_prior", spreads), counts),
        }


class GMMHMM(_Gaussians):
    """A mixture of `n_mix` Gaussians in each state. "m" is `means_`, "c" is `covars_` and "w" is `weights_`.

    `weights_prior` holds the concentrations of a Dirichlet prior, and `means_prior` counts as `means_weight`
    observations. For "full" and "tied" covariances, `covars_prior` and `covars_weight` are the scale matrix and the
    degrees of freedom of an inverse Wishart prior; otherwise they are the shape and the scale of an inverse gamma.
    """

    _FAMILY = "gaussian-mixture"
    _LETTERS: ClassVar = {"m": "means", "c": "variances", "w": "weights"}

    n_mix: int

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        weights_prior: ArrayLike = 1.0,
        means_prior: ArrayLike = 0.0,
        means_weight: ArrayLike = 0.0,
        covars_prior: ArrayLike | None = None,
        covars_weight: ArrayLike | None = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
        *,
        restarts: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(locals())

    def _specs(self) -> list[str]:
        return [f"gaussian-mixture:{whole('n_mix', self.n_mix, 1)}:{self._covariance()}"]

    def _priors(self, shapes: Shapes) -> Priors:
        states, mix, width = means = shapes["means"]
        key, kind = self._spread_key(), self._covariance()

        def given(name: str, shape: tuple[int, ...], factor: float, offset: float) -> Floats:
            return np.zeros(shape) if getattr(self, name) is None else factor * self._prior(name, shape) + offset

        if key == "covariances":
            sums = given("covars_prior", shapes[key], 1, 0).reshape(states, -1, width, width)
            counts = given("covars_weight", shapes[key][:-2], 1, width + 1 + (mix if kind == "tied" else 1))
            sums, counts = np.broadcast_to(sums, (*means, width)), counts.reshape(states, -1, 1, 1)
        else:
            # The engine adds up the priors of the columns that share a variance.
            sharing = width if kind == "spherical" else 1
            sums = given("covars_weight", shapes[key], 2, 0).reshape(states, mix, -1) / sharing
            counts = given("covars_prior", shapes[key], 2, 2 + sharing).reshape(states, mix, -1) / sharing
            sums = np.broadcast_to(sums, means)
        weight = self._prior("means_weight", (states, mix), 0)[..., None]
        return {
            "weights": self._dirichlet("weights_prior", (states, mix)),
            "means": (weight * self._prior("means_prior", means), weight),
            key: (sums, counts),
        }

    @classmethod
    def _arguments(cls, model: Model) -> dict[str, Any]:
        return super()._arguments(model) | {"n_mix": int(model.spec.split(":")[1])}


class MultinomialHMM(Classic):
    """Rows of counts that share out a total. "e" is `emissionprob_`.

    `n_trials` is that total, for all rows or for each. It is checked in `fit`, and `sample` needs a single one.
    """

    _FAMILY = "multinomial"
    _LETTERS: ClassVar = {"e": "probabilities"}

    n_trials: ArrayLike | None
    _totals: ArrayLike = ()
    """The distinct totals in the training data."""

    def __init__(
        self,
        n_components: int = 1,
        n_trials: ArrayLike | None = None,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
        *,
        restarts: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(locals())

    def _tabulate(self, X: Data, lengths: Any, width: int | None) -> Table:
        table = super()._tabulate(X, lengths, width)
        _refuse_symbols(len(table.names))
        return table

    def _check_data(self, data: Observations) -> None:
        _refuse_symbols(len(data.corpus.columns))
        super()._check_data(data)
        totals = data.restore(np.sum([data.corpus.numbers(name) for name in data.corpus.columns], axis=0))
        self._totals = np.unique(totals[~np.isnan(totals)])
        if self.n_trials is not None:
            is_wrong = abs(totals - self._prior("n_trials", totals.shape, 0)) > 0
            if is_wrong.any():
                row = int(is_wrong.argmax())
                raise DataError(f"the counts add up to {totals[row]:.0f}, which is not n_trials", row)

    def _trials(self) -> int:
        totals = np.unique(self._totals if self.n_trials is None else self.n_trials)
        if len(totals) != 1:
            raise ValueError("sampling needs n_trials to be a single number")
        return whole("n_trials", totals[0], 0)


def _refuse_symbols(columns: int) -> None:
    """Before hmmlearn 0.2.8, `MultinomialHMM` took symbols. As counts, any one column has probability 1."""
    if columns == 1:
        raise ValueError("MultinomialHMM takes a column of counts for each category; for symbols use CategoricalHMM")


class PoissonHMM(Classic):
    """Counts. "l" is `lambdas_`.

    `lambdas_prior` is added to each state's total count, and `lambdas_weight` to its number of observations.
    """

    _FAMILY = "poisson"
    _LETTERS: ClassVar = {"l": "rates"}

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: ArrayLike = 1.0,
        transmat_prior: ArrayLike = 1.0,
        lambdas_prior: ArrayLike = 0.0,
        lambdas_weight: ArrayLike = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int | None = None,
        tol: float | None = None,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
        *,
        restarts: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(locals())

    def _priors(self, shapes: Shapes) -> Priors:
        rates = shapes["rates"]
        return {"rates": (self._prior("lambdas_prior", rates, 0), self._prior("lambdas_weight", rates, 0))}
