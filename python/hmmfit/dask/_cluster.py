"""Shards that are packed on the workers, and the trainer's calls on them."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from distributed import Client, Future

from .. import _native
from .._base import DataError, threads
from .._estimator import HMM
from .._native import Model, Statistics
from .._parameters import CHAIN, Compiled
from .._shard import Shard
from .._training import Options
from ._samples import pilot
from ._sequences import Places, Sequences
from ._tasks import each, on_worker, reduce, spread, worker_threads

if TYPE_CHECKING:
    from .._estimator import Outcome

PILOT_ROWS = 100_000
"""The rows on which starts are raced, unless the model has too many parameters for so few."""
PILOT_ROWS_PER_PARAMETER = 40
MOST_PILOT_VALUES = 2**24
PILOT_STRETCHES = 64
"""The fewest pieces that the pilot of an ergodic model has."""


@dataclass
class Resident(Places):
    """What a worker keeps."""

    shard: Shard

    def __sizeof__(self) -> int:
        return sys.getsizeof(self.shard) + self.names.nbytes + self.lengths.nbytes


class Cluster:
    """`hmm_em::Remote`, for sequences that are packed at the first fit. `sizes` are their numbers of rows."""

    def __init__(self, client: Client, estimator: HMM, data: list[Future], sizes: list[int]) -> None:
        self.client = client
        self.estimator = estimator
        self.data = data
        self.sizes = sizes
        self.refusal: DataError | None = None
        """What the workers said against the last model. The trainer passes on its words, but not its place."""
        self.residents: list[Future] = []
        self.outlines: list[bytes] = []
        self.best: Model | None = None
        self.trace: list[float] = []
        """The log-likelihood of each model that was the best in its time."""

    def fit(self, model: Model, start: bool, options: Options) -> "Outcome":
        if not self.residents:
            self.sample = self._draw_pilot(model, options)
            with self.sample.named():
                self.pilot = self.sample.read(self.estimator).corpus
            self._pack(model, replace(options, show=None))
        self.best, self.trace = None, []
        try:
            with self.sample.named():
                return _native.fit(model, self.pilot, start, options, self)
        except BaseException as error:
            if self.refusal is not None and type(error) is ValueError:
                raise self.refusal from None
            if self.best is None or isinstance(error, ValueError):
                raise
            # Ctrl-C may have reached the workers too, so nothing more is asked of them.
            best = model.with_arrays(self.best.arrays(), threads(self.estimator.n_jobs))
            trace, parameters = self.trace or [math.nan], self.best.free_parameters
            return {"model": best, "trace": trace, "converged": False, "parameters": parameters, "warnings": []}, error

    def statistics(self, model: Model) -> Statistics:
        self.best = self.best or model
        statistics: Statistics = self._sum(_statistics, model)
        if not self.trace or statistics.log_likelihood >= self.trace[-1]:
            self.best, self.trace = model, [*self.trace, statistics.log_likelihood]
        return statistics

    def cross_fit(self, model: Model) -> list[float]:
        return [*self._sum(_cross_fit, model)]

    def _sum(self, task: Callable[[bytes, Resident], Any], model: Model) -> Any:
        self.refusal = None
        try:
            return reduce(self.client, functools.partial(task, model.to_bytes()), self.residents, _add)
        except DataError as error:
            self.refusal = error
            raise

    def _draw_pilot(self, model: Model, options: Options) -> Sequences:
        rows = max(PILOT_ROWS, PILOT_ROWS_PER_PARAMETER * model.free_parameters)
        rows = min(rows, most := MOST_PILOT_VALUES // len(Compiled(model).columns))
        # Unless a sequence may start in any state and reach any other, its middle cannot pass for a start.
        zeros = any(key in CHAIN and not values.all() for key, values in model.arrays())
        return self.draw(rows, options.topology != "ergodic" or zeros, most, options.seed)

    def draw(self, rows: int, keeps_starts: bool, longest: int, seed: int) -> Sequences:
        """About so many rows. If it `keeps_starts`, they are the first `longest` steps of some sequences."""
        share = rows / sum(self.sizes)
        whole = share >= 1 or keeps_starts
        draw = functools.partial(pilot, share, longest if whole else rows // PILOT_STRETCHES, not whole, seed)
        return Sequences.join(self.client.gather(each(self.client, draw, self.data, range(len(self.data)))))

    def _pack(self, model: Model, options: Options) -> None:
        residents = spread(self.client, functools.partial(_pack, self.estimator, model, options), self.data)
        # Dask can compute the frames again, should it lose a shard.
        self.residents, self.data = residents, []
        before = (np.cumsum(self.sizes) - self.sizes).tolist()
        outline = functools.partial(_outline, sum(self.sizes))
        self.outlines = self.client.gather(each(self.client, outline, residents, before))


def _add(parts: Sequence[Any]) -> Any:
    return sum(parts)


def _pack(estimator: HMM, model: Model, options: Options, data: Sequences) -> Resident:
    estimator = on_worker(estimator)
    with data.named():
        observations = data.read(estimator)
        estimator._check_data(observations)
        shard = Shard(model, observations.corpus, options)
        shard._packed(worker_threads())
    return Resident(data.names, data.lengths, shard)


def _outline(rows: int, resident: Resident, before: int) -> bytes:
    return resident.shard._packed(worker_threads()).outline(before, rows)


def _statistics(model: bytes, resident: Resident) -> Statistics:
    with resident.naming():
        return resident.shard._packed(count := worker_threads()).statistics(Model(model, count), count)


def _cross_fit(model: bytes, resident: Resident) -> Any:
    with resident.naming():
        return resident.shard._packed(count := worker_threads()).cross_fit(Model(model, count), count)
