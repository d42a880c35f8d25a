"""Choosing the family and the number of states."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._base import warn, whole
from ._estimator import HMM
from ._parameters import Family
from ._reading import Keywords
from ._table import Data, tabulate


@dataclass(frozen=True)
class Candidate:
    """One row of a `Selection`."""

    family: str
    states: int
    log_likelihood: float
    parameters: int
    aic: float
    bic: float
    icl: float
    held_out: float | None
    """The cross-validated log-likelihood, if that was the criterion."""
    distance: float | None
    """How far its criterion is above the winner's. None if a state collapsed, which rules it out."""
    converged: bool
    warnings: list[str]
    model: HMM = field(repr=False)


@dataclass(frozen=True)
class Selection:
    """Candidates from the best down. It prints as a table, and `pandas.DataFrame(selection.candidates)` is one."""

    candidates: list[Candidate]
    notes: list[str]
    """Reasons to doubt the winner, and the candidates that could not be fitted."""

    @property
    def best(self) -> HMM:
        """The winner's fitted model."""
        if self.candidates[0].distance is None:
            raise ValueError("every fit is degenerate, so none wins: a state collapsed onto a point in each")
        return self.candidates[0].model

    def __getitem__(self, rank: int) -> Candidate:
        return self.candidates[rank]

    def __iter__(self) -> Iterator[Candidate]:
        return iter(self.candidates)

    def __len__(self) -> int:
        return len(self.candidates)

    def __repr__(self) -> str:
        def cell(value: Any) -> str:
            return f"{value:.2f}" if isinstance(value, float) else "degenerate" if value is None else str(value)

        header = ["family", "states", "log_likelihood", "parameters", "aic", "bic", "icl", "held_out", "distance"]
        header = [name for name in header if name != "held_out" or self[0].held_out is not None] + ["converged"]
        rows = [header] + [[cell(getattr(candidate, name)) for name in header] for candidate in self]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(["  ".join(map(str.rjust, row, widths)) for row in rows] + self.notes)


def select(
    X: Data,
    lengths: Any = None,
    *,
    n_components: int | Iterable[int] = range(1, 7),
    family: Family = None,
    criterion: str = "bic",
    folds: int = 5,
    columns: str | Sequence[str] | None = None,
    weights: Any = None,
    **settings: Any,
) -> Selection:
    """Fit every family at every number of states, and rank the fits.

    Parameters
    ----------
    n_components
        The state counts to try, which must be consecutive.
    family
        Specs, of which those for the same columns are alternatives; by default every family that suits the values.
    criterion
        "bic", "aic", "icl", or "cv" for cross-validation over `folds` folds.
    settings
        Arguments of `HMM`, such as `pseudocount` or `n_jobs`, and the keywords of `HMM.fit`, such as `sequence` or
        `time`. The other arguments are those of `HMM.fit` too.
    """
    counts = [n_components] if not isinstance(n_components, Iterable) else n_components
    counts = sorted(whole("n_components", count, 1) for count in counts)
    if not counts or counts != list(range(counts[0], counts[0] + len(counts))):
        raise ValueError(f"n_components must be consecutive numbers, such as range(1, 7), not {n_components!r}")
    for name in settings.keys() & {"warm_start", "freeze"}:
        raise ValueError(f"select starts every fit afresh, so it takes no {name}")
    keywords = {name: settings.pop(name) for name in settings.keys() & Keywords.__optional_keys__}
    reader = HMM(None, family, **settings)
    reading = reader._reading(keywords, columns, None, weights, {})
    data, groups = reader._read_afresh(tabulate(X, lengths, reader._width(reading, {})), reading, {})
    reader._annotate(data, None, weights)
    options = reader._stopping(reader._options(), data.corpus.sample_size)
    ranking = (criterion, whole("folds", folds, 2))
    with data:
        rows, notes = _native.select(data.corpus, (counts[0], counts[-1]), groups, ranking, options)
    for row in rows:
        fit = row.pop("fit")
        fit["model"] = data.remembered_by(fit["model"])
        model = HMM(row["states"], row["family"], **settings)
        model._take(fit, reading)
        row.update({key: fit[key] for key in ("parameters", "converged", "warnings")})
        row.update(log_likelihood=model.log_likelihood_, model=model)
    warn(rows[0]["warnings"])
    return Selection([Candidate(**row) for row in rows], notes)
