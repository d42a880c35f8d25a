"""What hmmlearn's five classes share: `params`, `init_params`, priors, and its rule for stopping."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._base import Floats, floats, one_of, real, warn, whole
from ._estimator import HMM
from ._native import Model
from ._parameters import CHAIN, array_width
from ._reading import Observations
from ._table import Data, Table, tabulate
from ._training import TEXTBOOK_TOLERANCE, TEXTBOOK_UPDATES, Monitor, Options

Priors = dict[str, tuple[ArrayLike, ArrayLike]]
"""For each parameter, what to add to the numerator and the denominator of its estimate."""

HOOKS = """
    _accumulate_sufficient_statistics _accumulate_sufficient_statistics_log _accumulate_sufficient_statistics_scaling
    _check _check_and_set_n_features _check_sum_1 _compute_likelihood _compute_log_likelihood
    _compute_log_weighted_gaussian_densities _compute_lower_bound _compute_posteriors_log _compute_posteriors_scaling
    _decode_map _decode_viterbi _do_estep _do_mstep _estep_begin _fit_log _fit_scaling _fix_priors_shape
    _generate_sample_from_state _get_n_fit_scalars_per_param _init _init_covar_priors _initialize_sufficient_statistics
    _needs_init _needs_sufficient_statistics_for_covars _needs_sufficient_statistics_for_mean _score _score_log
    _score_scaling
"""
"""The private methods through which hmmlearn lets a subclass change the model. The engine calls none of them."""


class Classic(HMM):
    """An `HMM` of one family, under hmmlearn's arguments."""

    _FAMILY: ClassVar[str]
    _LETTERS: ClassVar[dict[str, str]]
    """The emission's parameter for each letter of `params`."""
    _overridden: ClassVar[list[str]]

    params: str
    init_params: str
    implementation: str
    startprob_prior: ArrayLike
    transmat_prior: ArrayLike

    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__(pseudocount=0.0)
        self._store({"n_features": None, **arguments})
        self.monitor_ = Monitor(tol=self.tol, n_iter=self.n_iter, verbose=self.verbose)
        if self._overridden:
            raise TypeError(
                f"{type(self).__name__} overrides {', '.join(self._overridden)}, which hmmfit never calls, so it would "
                "silently be another model; params, priors, monitor_ and hmmfit.HMM's families cover the common uses"
            )

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        hooks = HOOKS.split()
        cls._overridden = [name for name in hooks if getattr(cls, name, None) is not getattr(Classic, name, None)]

    @property
    def n_features(self) -> int | None:
        """The number of columns, or of symbols in a categorical model: as it was set, or else as it was fitted."""
        declared: int | None = vars(self)["n_features"]
        return array_width(self._arrays()) if declared is None else declared

    @n_features.setter
    def n_features(self, value: int | None) -> None:
        vars(self)["n_features"] = value

    def _compute_log_likelihood(self, X: Data) -> Floats:
        """ln P(observation | state), with a row for each row of `X`."""
        data, _ = self._pack(X, None, {}, skip_unseen=False)
        with data:
            return data.restore(_native.log_densities(self._compiled().model, data.corpus))

    def _compute_likelihood(self, X: Data) -> Floats:
        """The same without the logarithm."""
        return np.exp(self._compute_log_likelihood(X))

    def _tabulate(self, X: Data, lengths: Any, width: int | None) -> Table:
        return tabulate(X, lengths, width, arrays_are_rows=self._FAMILY != "categorical")

    def _specs(self) -> list[str]:
        return [self._FAMILY]

    def _keys(self, argument: str) -> tuple[list[str], list[str]]:
        """The parameters that `params` or `init_params` names, and the others."""
        keys, letters = {"s": "start", "t": "transitions", **self._LETTERS}, getattr(self, argument)
        if not isinstance(letters, str) or not set(letters) <= set("stemcwl"):
            raise ValueError(f"{argument} must be made of the letters {''.join(keys)!r}, not {letters!r}")
        keys = {letter: self._spread_key() if letter == "c" else key for letter, key in keys.items()}
        return [keys[own] for own in keys if own in letters], [keys[own] for own in keys if own not in letters]

    def _given(self) -> dict[str, Floats]:
        fresh, kept = self._keys("init_params")
        warn(
            f"the {key} that was set is overwritten, as init_params names it" for key in fresh if key in self._assigned
        )
        return {key: array for key, array in self._arrays().items() if key in kept}

    def _options(self) -> Options:
        one_of("implementation", self.implementation, "log", "scaling")
        one_of("algorithm", self.algorithm, "viterbi", "map")
        given = self.parameters_.keys() & self._keys("init_params")[1]
        frozen = self._keys("params")[1]
        unset = set(frozen) - given - {*CHAIN}
        if unset:
            raise ValueError(f"params leaves out the {min(unset)}, so they must be set and left out of init_params too")
        return replace(super()._options(), freeze=frozen, rounding=not given)

    def _check_data(self, data: Observations) -> None:
        width = len(data.corpus.columns)
        if vars(self)["n_features"] not in (None, width):
            raise ValueError(f"n_features is {self.n_features}, but X has {width} column(s)")

    def _refine(self, options: Options, template: Model, complete: bool) -> Options:
        shapes = {key: array.shape for key, array in template.arrays()}
        priors = {"start": self._dirichlet("startprob_prior", shapes["start"])}
        priors |= {"transitions": self._dirichlet("transmat_prior", shapes["transitions"]), **self._priors(shapes)}
        used = {key: np.broadcast_arrays(*prior) for key, prior in priors.items() if any(map(np.any, prior))}
        flat = [(key, sums.ravel().tolist(), counts.ravel().tolist()) for key, (sums, counts) in used.items()]
        options = replace(options, priors=flat)
        if not complete or options.restarts not in (None, 1):
            return options
        updates = TEXTBOOK_UPDATES if self.n_iter is None else whole("n_iter", self.n_iter, 0)
        least_gain = TEXTBOOK_TOLERANCE if self.tol is None else real("tol", self.tol)
        return replace(options, plain=True, max_iterations=updates, tolerance=0.0, least_gain=least_gain)

    def _priors(self, shapes: dict[str, tuple[int, ...]]) -> Priors:
        """The emission's priors, with an entry for each entry of the engine's parameters."""
        return {}

    def _prior(self, name: str, shape: tuple[int, ...], least: float = -np.inf) -> Floats:
        """An argument, broadcast to a shape."""
        value = floats(name, getattr(self, name))
        if not (np.isfinite(value) & (value >= least)).all():
            raise ValueError(f"{name} must be finite{f' and at least {least}' if least > -np.inf else ''}")
        if value.shape == shape[:1] != shape[-1:]:
            value = value.reshape(-1, *[1] * (len(shape) - 1))
        try:
            return np.broadcast_to(value, shape)
        except ValueError:
            raise ValueError(f"{name} has the shape {value.shape}, which does not broadcast to {shape}") from None

    def _dirichlet(self, name: str, shape: tuple[int, ...]) -> tuple[ArrayLike, ArrayLike]:
        return self._prior(name, shape, 0) - 1, 0

    @classmethod
    def _arguments(cls, model: Model) -> dict[str, Any]:
        if len(model.emissions()) > 1 or model.spec.partition(":")[0] != cls._FAMILY:
            raise ValueError(f"the model is {model.spec}, not one {cls._FAMILY} emission; hmmfit.load reads any")
        return {}
