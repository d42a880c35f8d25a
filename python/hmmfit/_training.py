"""The options of a fit, and what it reports."""

import math
import sys
import time
from dataclasses import dataclass, field

MOST_UPDATES = 2000
TEXTBOOK_UPDATES = 10
TEXTBOOK_TOLERANCE = 1e-2
"""The engine's default cap, and hmmlearn's defaults."""


class Progress:
    """Prints to standard error each update of the final run, and once a second a count of those in the search."""

    def __init__(self) -> None:
        self.searched, self.shown = 0, -math.inf

    def __call__(self, updates: list[tuple[bool, int, float, float]]) -> None:
        for searching, iteration, log_likelihood, gain in updates:
            # Iteration 0 only says that a long step is still going on.
            self.searched += searching and iteration > 0
            if not searching:
                print(f"update {iteration:>5}  log-likelihood {log_likelihood:.8f}  {gain:+.8f}", file=sys.stderr)
            elif time.monotonic() > self.shown + 1:
                self.shown = time.monotonic()
                print(f"comparing starts: {self.searched} update(s) so far", file=sys.stderr)

    def finish(self, monitor: "Monitor", log_likelihood: float) -> None:
        outcome = "converged" if monitor.converged else "not converged"
        print(f"{outcome} after {monitor.iter} update(s): log-likelihood {log_likelihood:.8f}", file=sys.stderr)


@dataclass(frozen=True)
class Options:
    """`hmm_em::Settings`, with None for a default."""

    max_iterations: int | None
    tolerance: float | None
    """The least gain for each observation."""
    plain: bool
    restarts: int | None
    seed: int
    pseudocount: float | None
    min_count: int
    freeze: list[str]
    topology: str
    stationary: bool
    skip_unseen: bool
    show: Progress | None
    least_gain: float | None = None
    """hmmlearn's `tol`."""
    priors: list[tuple[str, list[float], list[float]]] = field(default_factory=list)
    """A parameter's name, and what to add to the numerator and the denominator of each of its entries' estimates."""
    rounding: bool = True
    """Whether spreads in rounded columns stay above half the resolution."""


@dataclass
class Monitor:
    """How the last fit went."""

    history: list[float] = field(default_factory=list)
    """The log-likelihood before each update."""
    converged: bool = False
    """Whether it met the tolerance, rather than the cap on updates."""
    tol: float | None = None
    n_iter: int | None = None
    verbose: bool = False

    @property
    def iter(self) -> int:
        """The number of updates."""
        return len(self.history)
