"""The estimator for any family: training, and files."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from . import _native
from ._base import Array, Floats, Seed, real, seed, threads, warn, whole
from ._inference import Inference
from ._labels import label_type
from ._native import Alphabet, Model, Statistics
from ._parameters import CHAIN, Compiled, Family, array_width
from ._reading import Keywords, Observations, Reading, convert, reading_of, words
from ._shard import Shard
from ._table import NUMERIC, Data, Table
from ._training import MOST_UPDATES, Monitor, Options, Progress
from .base import ConvergenceMonitor

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._native import Fit

    Outcome = tuple[Fit, BaseException | None]
    """A fit, and the exception that cut it short."""
    Run = Callable[[Model, bool, Options], Outcome]
    """Trains from a model if the flag is set, and otherwise from fresh starts of its form."""

Self = TypeVar("Self", bound="HMM")
Group = tuple[list[str], list[str]]
Columns = str | Sequence[str] | None

COUNTED_STEPS = 50
FEWEST_COUNTED_STEPS = 6
"""The most and the fewest steps that are looked at to see whether a column counts the rows."""
SETTLING_UPDATES = 30
"""The most updates that the parameters which were not given get, before those that were given may move too."""
STARTING_UPDATES = 10
"""The most updates by which starts are compared, before the best is handed to a monitor of the user's."""


class HMM(Inference):
    """A hidden Markov model with any emission family.

    Parameters
    ----------
    n_components
        The number of states. None makes one for each label.
    family
        `[COLUMNS=]NAME[:OPTIONS]` such as "poisson" or "gaussian:full", or a list such as
        `["step=gamma", "angle=von-mises"]`. By default it is chosen by the values; `family_` shows the choice.
    n_iter
        The cap on updates; by default 2,000.
    tol
        Stop when the log-likelihood gains less than this; by default 1e-8 for each observation. 0 runs all updates.
    restarts
        The number of starts; by default as many as the data's size affords, or one with `warm_start`.
    plain
        Textbook Baum-Welch: one start, no acceleration, no revived states.
    warm_start
        Start from the present parameters. Zeros in the start and transition probabilities stay zeros.
    freeze
        Parameters that keep their starting values: "start", "transitions", "emission", or a name such as "means".
    pseudocount
        Added to the count of every start, transition and symbol. By default there is none, but with `labels` each
        distribution gets the weight of one observation.
    min_count
        Symbols seen fewer times than this are pooled into `<unk>`.
    topology
        "ergodic", "left-right" or "left-right-skips".
    stationary
        Tie the start distribution to the chain's stationary one.
    unseen
        What a symbol that the model has never seen is: an "error" or "missing". By default it is an error wherever
        a log-likelihood is returned, and otherwise missing.
    algorithm
        How `predict` and `decode` choose a path: "viterbi" or "map".
    random_state
        A seed or a NumPy generator. Without one, fits use the seed 0 and samples NumPy's global generator.
    verbose
        Print progress to standard error.
    n_jobs
        The number of threads; by default one for each core. Results do not depend on it.
    """

    n_iter: int | None
    tol: float | None
    restarts: int | None
    plain: bool
    warm_start: bool
    freeze: str | Sequence[str]
    pseudocount: float | None
    min_count: int
    topology: str
    stationary: bool

    monitor_: Monitor | ConvergenceMonitor
    """How the last fit went. If it is replaced by a `ConvergenceMonitor`, that decides when fits stop."""
    log_likelihood_: float
    """The log-likelihood of the training data under the fitted model."""

    def __init__(
        self,
        n_components: int | None = 1,
        family: Family = None,
        *,
        n_iter: int | None = None,
        tol: float | None = None,
        restarts: int | None = None,
        plain: bool = False,
        warm_start: bool = False,
        freeze: str | Sequence[str] = (),
        pseudocount: float | None = None,
        min_count: int = 1,
        topology: str = "ergodic",
        stationary: bool = False,
        unseen: str | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        verbose: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__()
        self._store(locals())
        self.monitor_ = Monitor(tol=tol, n_iter=n_iter, verbose=verbose)

    def fit(
        self: Self,
        X: Data,
        lengths: Any = None,
        *,
        columns: Columns = None,
        labels: Any = None,
        weights: Any = None,
        **keywords: Unpack[Keywords],
    ) -> Self:
        """Estimate the parameters. After Ctrl-C, the model holds the best ones so far.

        Parameters
        ----------
        X
            An array with a row for each observation, a list of sequences (arrays or lists of tokens), or a pandas or
            polars frame. NaN and None are missing values.
        lengths
            The number of rows in each sequence, if `X` holds several end to end.
        columns
            The columns to model; by default those that `family` names, or else all that have no other role.
        labels
            Known states: a column's name, or a label for each row. None, NaN, "_" and -1 are unknown.
        weights
            How much each sequence counts: a column's name, or a number for each sequence.
        sequence, time
            The frame's columns or index levels that say which sequence a row belongs to, and when. A date and a clock
            are "a,b" or a list of two. The model remembers these and the following keywords.
        gaps
            What a hole in time is: "missing" steps, a "split" between sequences, or nothing, with "ignore". By
            default it is missing steps if the times are on a grid.
        time_format
            The pattern of times that are strings, as for `strptime`.
        missing
            More values that mean missing, such as -999: one, a list, or a string with commas between them.
        decimal
            The decimal mark of numbers that are strings, "." or ",".
        """
        options, given = self._options(), self._given()
        reading = self._reading(keywords, columns, labels, weights, given)
        table = self._tabulate(X, lengths, self._width(reading, given))
        data, template = self._prepare(table, reading, labels, weights, given, options)

        def run(model: Model, start: bool, options: Options) -> Outcome:
            return _native.fit(model, data.corpus, start, options)

        with data:
            outcome = self._train(data.remembered_by(template), run, data.corpus.sample_size, given, options)
        self._finish(outcome, options, reading, label_type(labels, table))
        return self

    def shard(
        self,
        X: Data,
        lengths: Any = None,
        *,
        labels: Any = None,
        weights: Any = None,
        **keywords: Unpack[Keywords],
    ) -> Shard:
        """Pack whole sequences once, for any number of calls of `statistics`. The arguments are those of `fit`."""
        compiled = self._compiled()
        reading = self._reading_for(compiled, keywords, labels, weights)
        data = self._read_for(compiled, self._tabulate(X, lengths, len(compiled.columns)), reading)
        self._annotate(data, labels, weights)
        shard = Shard(compiled.model, data.corpus, self._options())
        with data:
            shard._packed(threads(self.n_jobs))
        return shard

    def statistics(self, X: Data | Shard, lengths: Any = None, **arguments: Any) -> Statistics:
        """The E-step under the present parameters, on a shard or on anything that `shard` takes."""
        if not isinstance(X, Shard):
            X = self.shard(X, lengths, **arguments)
        elif lengths is not None or arguments:
            raise ValueError("a shard is already cut into sequences, with its labels and weights")
        return X._packed(jobs := threads(self.n_jobs)).statistics(self._compiled().model, jobs)

    def update(self: Self, statistics: Statistics) -> Self:
        """Make one textbook update, from statistics that were computed under the present parameters."""
        if not isinstance(statistics, Statistics):
            raise TypeError(f"update takes Statistics, not {type(statistics).__name__}")
        model = self._compiled().model
        self._adopt(statistics._update(model, self._refine(self._options(), model, True), threads(self.n_jobs)))
        # It was that of the parameters before.
        vars(self).pop("log_likelihood_", None)
        return self

    def _options(self) -> Options:
        if not isinstance(self.monitor_, Monitor) and not hasattr(self.monitor_, "_reset"):
            raise ValueError(f"monitor_ can only be replaced by a ConvergenceMonitor, not by {self.monitor_!r}")
        return Options(
            max_iterations=None if self.n_iter is None else whole("n_iter", self.n_iter, 0),
            tolerance=None,
            plain=bool(self.plain),
            restarts=None if self.restarts is None else whole("restarts", self.restarts, 1),
            seed=0 if self.random_state is None else seed(self.random_state),
            pseudocount=None if self.pseudocount is None else real("pseudocount", self.pseudocount),
            min_count=whole("min_count", self.min_count, 1),
            freeze=self.freeze.split(",") if isinstance(self.freeze, str) else list(self.freeze),
            topology=str(self.topology),
            stationary=bool(self.stationary),
            skip_unseen=self._skips_unseen(False),
            show=Progress() if self.verbose and isinstance(self.monitor_, Monitor) else None,
        )

    def _stopping(self, options: Options, size: float) -> Options:
        """The options with `tol`, which is for the whole corpus of `size` weighted observations."""
        if self.tol is None:
            return options
        return replace(options, tolerance=min(max(real("tol", self.tol), 0.0), 1e300) / size)

    def _given(self) -> dict[str, Floats]:
        """The parameters to start from."""
        if self._assigned and not self.warm_start:
            warn(["the parameters that were set are overwritten, because warm_start is False"])
        return self._arrays() if self.warm_start else {}

    def _reading(
        self, keywords: Mapping[str, Any], columns: Columns, labels: Any, weights: Any, given: dict[str, Floats]
    ) -> Reading:
        """How to read training data: for the fitted model, if its columns and alphabets are those of this fit too."""
        self._check_states(given)
        fitted = self._fitted() if given.keys() - {*CHAIN} and columns is None else None
        if fitted is not None:
            return self._reading_for(fitted, keywords, labels, weights, training=True)
        names = None if columns is None else words(columns)
        return reading_of(keywords, labels, weights, families=self._specs(), columns=names)

    def _width(self, reading: Reading, given: dict[str, Floats]) -> int | None:
        """The number of observed columns, if it is known before the data is read."""
        if reading.model is not None:
            return len(Compiled(reading.model).columns)
        return 1 if self._is_symbolic() else array_width(given)

    def _is_symbolic(self) -> bool:
        """Whether one family of symbols is for all columns."""
        specs = self._specs()
        return len(specs) == 1 and "=" not in specs[0] and _native.is_symbolic(specs[0])

    def _prepare(
        self,
        table: Table,
        reading: Reading,
        labels: Any,
        weights: Any,
        given: dict[str, Floats],
        options: Options,
        sample: Callable[[], Table] | None = None,
    ) -> tuple[Observations, Model]:
        """Read training data, and settle the form of the model. `sample` gives other rows to choose families on."""
        template = reading.model
        if template is not None:
            data = self._read_for(Compiled(template), table, reading)
            self._annotate(data, labels, weights)
        else:
            data, groups = self._read_afresh(table, reading, given)
            self._annotate(data, labels, weights)
            states = None if self.n_components is None else whole("n_components", self.n_components, 1)
            if not all(families for _, families in groups):
                judged = data
                if sample is not None:
                    judged = self._read(sample(), reading)
                    self._annotate(judged, labels, weights)
                with judged:
                    groups, notes = _native.choose(judged.corpus, states, groups, options)
                self._tell(notes, [])
            with data:
                template = _native.template(data.corpus, states, groups, options)
        self._check_data(data)
        return data, template

    def _read_for(self, compiled: Compiled, table: Table, reading: Reading) -> Observations:
        """Read training data for a model whose form is settled."""
        data = None
        if reading.labels is None and reading.weights is None:
            data = compiled.convert(table, threads(self.n_jobs), reading.is_plain)
        return data or self._read(table, reading)

    def _read_afresh(
        self, table: Table, reading: Reading, given: dict[str, Floats]
    ) -> tuple[Observations, list[Group]]:
        """Read data for which there is no model yet, and match the families to its columns."""
        matrix = table.matrix
        has_chosen = reading.columns is not None or "=" in "".join(reading.families)
        if matrix is not None and not has_chosen:
            # All columns are for the same families, so an array may need no reading.
            is_symbolic = self._is_symbolic()
            if matrix.shape[1] == 1 and (is_symbolic or (not reading.families and _has_text(matrix[:, 0]))):
                table.titles = ["symbol"]
            if matrix.dtype.kind in NUMERIC and reading.is_plain and len(reading.families) <= 1:
                columns = enumerate(table.names if is_symbolic else ())
                symbolic = {name: self._numbered(matrix[:, column], given) for column, name in columns}
                data = convert(table, matrix, table.names, symbolic, threads(self.n_jobs))
                if data is not None:
                    return data, [(table.names, [*reading.families])]

        data = self._read(table, reading)
        assert data.dataset is not None
        for name, source in zip(data.corpus.columns, data.dataset.observed, strict=True):
            alphabet = data.corpus.alphabet(name)
            if alphabet is not None:
                values = np.array(alphabet.symbols(), np.float64) if table.numeric[source] else None
                numbered = self._numbered(values, given)
                data.corpus = data.corpus if numbered is None else data.corpus.with_alphabet(name, numbered)
            elif matrix is None and not has_chosen and len(data.dataset.observed) > 1 and _counts_rows(data, name):
                warn([f"column {name} counts the rows, but is modelled; columns= chooses"])
        return data, data.dataset.groups

    def _numbered(self, values: Array | None, given: dict[str, Floats]) -> Alphabet | None:
        """The alphabet 0, 1, 2, … for a column of these numbers, or of text, if its values are to be indices."""
        size = array_width(given)
        return None if size is None else Alphabet.numbered(size)

    def _annotate(self, data: Observations, labels: Any, weights: Any) -> None:
        states = None
        if labels is not None and self.n_components is not None:
            states = Alphabet.numbered(whole("n_components", self.n_components, 1))
        data.annotate(labels, weights, states, threads(self.n_jobs))

    def _check_data(self, data: Observations) -> None:
        """Refuse training data that contradicts an argument."""

    def _refine(self, options: Options, template: Model, complete: bool) -> Options:
        """The options, now that the model's form is known, and whether all its parameters were given."""
        return options

    def _train(self, template: Model, run: Run, size: float, given: dict[str, Floats], options: Options) -> Outcome:
        jobs = threads(self.n_jobs)
        lacking = [key for key, _ in template.arrays() if key not in given]
        options = self._refine(self._stopping(options, size), template, not lacking)
        for key in lacking:
            if key not in CHAIN and {"emission", key.rpartition(".")[2]} & {*options.freeze}:
                raise ValueError(f"{key} can only be frozen at given values: set them, and start from them")
        if given:
            template = template.with_arrays([*given.items()], jobs)
            warn(template.notes)
        if given and lacking:
            # The other parameters settle around those that were given, and then all go on together.
            held = [key.rpartition(".")[2] for key in given] + [name for name in options.freeze if name in CHAIN]
            held = [name for name in held if name != "start" or not options.stationary]
            settling = replace(options, freeze=held, max_iterations=SETTLING_UPDATES, show=None)
            fit, interruption = run(template, False, settling)
            if interruption is not None:
                raise interruption
            settled, uniform = dict(fit["model"].arrays()), dict(template.arrays())
            # Probabilities that have all but vanished must be able to grow again.
            settled |= {key: settled[key] + 1e-6 * (uniform[key] - settled[key]) for key in CHAIN}
            settled |= self._widened({key: settled[key] for key in lacking})
            template, options = template.with_arrays([*settled.items()], jobs), replace(options, restarts=None)
        if isinstance(self.monitor_, Monitor):
            return run(template, bool(given), options)
        return self._monitored(self.monitor_, template, run, bool(given), options)

    def _widened(self, starts: dict[str, Floats]) -> dict[str, Floats]:
        """Changes to the starting values that were found for the parameters which were not given."""
        return {}

    def _monitored(self, monitor: ConvergenceMonitor, model: Model, run: Run, start: bool, options: Options) -> Outcome:
        """hmmlearn's loop. Each update is a run of its own, so that the monitor can look at the parameters."""
        updates = MOST_UPDATES if options.max_iterations is None else options.max_iterations
        is_chosen = start and options.restarts in (None, 1)
        # Without a tolerance, reaching the cap is no cause for a warning.
        options = replace(options, tolerance=0.0, least_gain=None)
        first = 0 if is_chosen or options.plain else min(updates, STARTING_UPDATES)
        fit, interruption = run(model, start, replace(options, max_iterations=first))
        # To a later run, the zeros that an earlier one reached would be constraints.
        parameters = fit["parameters"]
        one_update = replace(options, plain=True, restarts=None, max_iterations=1)
        monitor._reset()
        for _ in range(updates):
            if interruption is not None:
                break
            fit, interruption = run(fit["model"], True, one_update)
            fit["parameters"] = parameters
            self._adopt(fit["model"])
            monitor.report(fit["trace"][0])
            if monitor.converged:
                break
        return fit, interruption

    def _finish(self, outcome: Outcome, options: Options, reading: Reading, labels: type | None = None) -> None:
        """Take over a fit to labels of that type, if any, and report on it."""
        fit, interruption = outcome
        if reading.model is None or labels is not None:
            self._label_type = labels
        self._take(fit, reading)
        if options.show is not None and isinstance(self.monitor_, Monitor):
            options.show.finish(self.monitor_, self.log_likelihood_)
        if interruption is not None:
            raise interruption
        warn(fit["warnings"])

    def _take(self, fit: Fit, reading: Reading) -> None:
        self._decimal = reading.decimal
        self._adopt(fit["model"])
        self._held, self.log_likelihood_ = fit["model"].free_parameters - fit["parameters"], fit["trace"][-1]
        if isinstance(self.monitor_, Monitor):
            self.monitor_ = Monitor(fit["trace"][:-1], fit["converged"], self.tol, self.n_iter, self.verbose)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model file that the `hmm` command reads: binary if the name ends in .bin, and otherwise JSON."""
        self._compiled().model.save(path)

    @classmethod
    def load(cls: type[Self], path: str | PathLike[str]) -> Self:
        """Read a model file of either format."""
        model = Model.load(path)
        estimator = cls(len(model.states), **cls._arguments(model))
        estimator._adopt(model)
        warn(f"{path}: {note}" for note in model.notes)
        return estimator

    @classmethod
    def _arguments(cls, model: Model) -> dict[str, Any]:
        """The constructor's arguments that give this model's family."""
        return {"family": model.spec}


def _has_text(values: Array) -> bool:
    return values.dtype.kind not in NUMERIC and any(isinstance(value, str | bytes) for value in values)


def _counts_rows(data: Observations, name: str) -> bool:
    """Whether a column rises by 1 at each of the first steps of the data, as a year or a row number does."""
    values = data.corpus.numbers(name, min(data.corpus.lengths()[0], COUNTED_STEPS))
    return len(values) >= FEWEST_COUNTED_STEPS and bool((np.diff(values) == 1).all())
