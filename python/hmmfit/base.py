"""What scripts import from `hmmlearn.base`."""

import math
import sys
from collections import deque

from ._training import MOST_UPDATES, TEXTBOOK_TOLERANCE

__all__ = ["ConvergenceMonitor"]


class ConvergenceMonitor:
    """hmmlearn's rule for stopping. An instance of it or of a subclass can replace a model's `monitor_`.

    `fit` then calls `report` after each update, and stops once `converged` is true or the model's own `n_iter` is
    reached. `tol` and `n_iter` may be None, as a model's are by default, which means 0.01 and 2,000.
    """

    def __init__(self, tol: float | None, n_iter: int | None, verbose: bool) -> None:
        self.tol = TEXTBOOK_TOLERANCE if tol is None else tol
        self.n_iter = MOST_UPDATES if n_iter is None else n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        """The log-likelihood before each update."""
        self.iter = 0

    def __repr__(self) -> str:
        fields = sorted((vars(self) | {"history": list(self.history)}).items())
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in fields)})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        """Take in the log-likelihood from before the latest update."""
        if self.verbose:
            gain = log_prob - self.history[-1] if self.history else math.nan
            print(f"{self.iter + 1:>10d} {log_prob:>16.8f} {gain:>+16.8f}", file=sys.stderr)
        self.history.append(log_prob)
        self.iter += 1

    @property
    def converged(self) -> bool:
        """Whether to stop, which as in hmmlearn is also true at the cap."""
        has_stalled = len(self.history) > 1 and self.history[-1] - self.history[-2] < self.tol
        return has_stalled or self.iter == self.n_iter
