"""Fast, exact hidden Markov models.

`HMM` is the estimator for any emission family, `select` compares families and state counts, and `hmmfit.hmm` has
hmmlearn's five classes. `hmmfit.dask`, which has to be imported by name, runs any of them on a cluster.
"""

from . import base, hmm
from ._base import DataError, HMMWarning, NotFittedError
from ._estimator import HMM
from ._inference import Forecast
from ._native import VERSION, Statistics
from ._selection import Candidate, Selection, select
from ._shard import Shard
from ._training import Monitor

__version__ = VERSION
load = HMM.load

__all__ = [
    "HMM",
    "Candidate",
    "DataError",
    "Forecast",
    "HMMWarning",
    "Monitor",
    "NotFittedError",
    "Selection",
    "Shard",
    "Statistics",
    "base",
    "hmm",
    "load",
    "select",
]
