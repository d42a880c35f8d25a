"""The estimator for any family: training, and files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._base import Floats, Seed, real, seed, threads, warn, whole
from ._inference import Inference
from ._native import Alphabet, Corpus, Model, Statistics
from ._parameters import CHAIN, Compiled, Family, array_width
from ._shard import Shard
from ._table import Data, Table, read
from ._training import Monitor, Options, Progress
from ._values import Array, as_labels, is_text

if TYPE_CHECKING:
    from ._native import Fit

    Outcome = tuple[Fit, BaseException | None]
    """A fit, and the exception that cut it short."""
    Run = Callable[[Model, bool, Options], Outcome]
    """Trains from a model if the flag is set, and otherwise from fresh starts of its form."""

Self = TypeVar("Self", bound="HMM")
Group = tuple[list[str], list[str]]
Columns = str | Sequence[str] | None
Kinds = dict[str, bool | None]
"""For each modelled column, whether it holds symbols, if its family says."""

SETTLING_UPDATES = 30
"""The most updates that the parameters which were not given get, before those that were given may move too."""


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
        Added to the count of every start, transition and symbol.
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
    pseudocount: float
    min_count: int
    topology: str
    stationary: bool
    verbose: bool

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
        pseudocount: float = 0.0,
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
        self.monitor_ = Monitor()

    def fit(
        self: Self,
        X: Data,
        lengths: Any = None,
        *,
        sequence: str | None = None,
        time: str | None = None,
        columns: Columns = None,
        labels: Any = None,
        weights: Any = None,
    ) -> Self:
        """Estimate the parameters. After Ctrl-C, the model holds the best ones so far.

        Parameters
        ----------
        X
            An array with a row for each observation, a list of sequences (arrays or lists of tokens), or a pandas or
            polars frame. NaN and None are missing values.
        lengths
            The number of rows in each sequence, if `X` holds several end to end.
        sequence, time
            The frame's columns that say which sequence a row belongs to, and where in it. The model remembers them.
        columns
            The columns to model; by default those that `family` names, or else all that have no other role.
        labels
            Known states: a column's name, or a label for each row. None, NaN, "_" and -1 are unknown.
        weights
            How much each sequence counts: a column's name, or a number for each sequence.
        """
        options, given = self._options(), self._given()
        table, corpus, template = self._prepare(X, lengths, sequence, time, columns, labels, weights, given, options)

        def run(model: Model, start: bool, options: Options) -> "Outcome":
            return _native.fit(model, corpus, start, options)

        outcome = self._train(template, run, corpus.sample_size, given, options)
        self._finish(outcome, options, (table.sequence, table.time) if table.frame else None)
        return self

    def shard(
        self,
        X: Data,
        lengths: Any = None,
        *,
        sequence: str | None = None,
        time: str | None = None,
        labels: Any = None,
        weights: Any = None,
    ) -> Shard:
        """Pack whole sequences once, for any number of calls of `statistics`. The arguments are those of `fit`."""
        compiled = self._compiled()
        corpus = self._corpus(compiled, compiled.read(X, lengths, sequence, time), labels, weights)
        shard = Shard(compiled.model, corpus, self._options())
        shard._packed(threads(self.n_jobs))
        return shard

    def statistics(self, X: "Data | Shard", lengths: Any = None, **arguments: Any) -> Statistics:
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
        if not isinstance(self.monitor_, Monitor):
            raise ValueError("monitor_ cannot be replaced: n_iter and tol decide when a fit stops")
        return Options(
            max_iterations=None if self.n_iter is None else whole("n_iter", self.n_iter, 0),
            tolerance=None,
            plain=bool(self.plain),
            restarts=None if self.restarts is None else whole("restarts", self.restarts, 1),
            seed=0 if self.random_state is None else seed(self.random_state),
            pseudocount=real("pseudocount", self.pseudocount),
            min_count=whole("min_count", self.min_count, 1),
            freeze=self.freeze.split(",") if isinstance(self.freeze, str) else list(self.freeze),
            topology=str(self.topology),
            stationary=bool(self.stationary),
            skip_unseen=self._skips_unseen(False),
            show=Progress() if self.verbose else None,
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

    def _continued(self, given: dict[str, Floats], columns: Columns) -> Compiled | None:
        """The fitted model, if its columns and alphabets are those of the next fit too."""
        return self._fitted() if given.keys() - {*CHAIN} and columns is None else None

    def _prepare(
        self,
        X: Data,
        lengths: Any,
        sequence: str | None,
        time: str | None,
        columns: Columns,
        labels: Any,
        weights: Any,
        given: dict[str, Floats],
        options: Options,
    ) -> tuple[Table, Corpus, Model]:
        """Read training data, and settle the form of the model."""
        self._check_states(given)
        if (fitted := self._continued(given, columns)) is not None:
            table = fitted.read(X, lengths, sequence, time)
            corpus, template = self._corpus(fitted, table, labels, weights), fitted.model
        else:
            table, corpus, groups = self._read(X, lengths, sequence, time, columns, labels, weights, given)
            states = None if self.n_components is None else whole("n_components", self.n_components, 1)
            template = _native.template(corpus, states, groups, options)
        self._check_data(table)
        return table, corpus, template

    def _corpus(self, compiled: Compiled, table: Table, labels: Any, weights: Any) -> Corpus:
        """Training data for a model whose form is settled."""
        table.names = observable(table, labels, weights)
        return self._annotate(compiled.corpus(table, threads(self.n_jobs)), table, labels, weights)

    def _is_symbolic(self) -> bool:
        """Whether one family of symbols is for all columns."""
        specs = self._specs()
        return len(specs) == 1 and "=" not in specs[0] and bool(_native.groups(specs, ["x"], False)[0][1])

    def _groups(self, table: Table, columns: Columns, labels: Any, weights: Any) -> tuple[list[Group], Kinds]:
        """Match the families to the columns."""
        specs, names = self._specs(), observable(table, labels, weights)
        if columns is not None:
            names = _native.columns(columns, names) if isinstance(columns, str) else [str(name) for name in columns]
        elif table.matrix is not None and names == ["x0"] and "=" not in "".join(specs):
            symbolic = self._is_symbolic() or (not specs and is_text(table.column("x0")))
            table.rename(names := ["symbol" if symbolic else "x0"])
        groups = _native.groups(specs, names, columns is not None)
        return [group for group, _ in groups], {name: kind for (group, _), kind in groups for name in group}

    def _read(
        self,
        X: Data,
        lengths: Any,
        sequence: str | None,
        time: str | None,
        columns: Columns,
        labels: Any,
        weights: Any,
        given: dict[str, Floats],
    ) -> tuple[Table, Corpus, list[Group]]:
        """Read data for which there is no model yet."""
        table = read(X, lengths, 1 if self._is_symbolic() else array_width(given), sequence, time)
        groups, declared = self._groups(table, columns, labels, weights)
        kinds = settled(declared, table.column)
        if table.frame and columns is None and len(kinds) > 1 and "=" not in "".join(self._specs()):
            warn(
                f"column {name} counts the rows, but is modelled; columns= chooses"
                for name in kinds
                if table.counts(name)
            )
        alphabets = {name: self._numbered(table, name, given) for name, kind in kinds.items() if kind}
        corpus = table.corpus([name for name, kind in kinds.items() if not kind], alphabets, threads(self.n_jobs))
        return table, self._annotate(corpus, table, labels, weights), groups

    def _numbered(self, table: Table, name: str, given: dict[str, Floats]) -> Alphabet | None:
        """The alphabet 0, 1, 2, … for a column, if its values are to be indices."""
        size = array_width(given)
        return None if size is None else Alphabet.numbered(size)

    def _annotate(self, corpus: Corpus, table: Table, labels: Any, weights: Any) -> Corpus:
        if labels is not None:
            states = self.n_components and Alphabet.numbered(whole("n_components", self.n_components, 1))
            corpus = corpus.with_labels(as_labels(table.labels(labels), states or None))
        return corpus if weights is None else corpus.with_weights(table.weights(weights))

    def _check_data(self, table: Table) -> None:
        """Refuse training data that contradicts an argument."""

    def _refine(self, options: Options, template: Model, complete: bool) -> Options:
        """The options, now that the model's form is known, and whether all its parameters were given."""
        return options

    def _train(self, template: Model, run: "Run", size: float, given: dict[str, Floats], options: Options) -> "Outcome":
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
            template, options = template.with_arrays([*settled.items()], jobs), replace(options, restarts=None)
        return run(template, bool(given), options)

    def _finish(self, outcome: "Outcome", options: Options, roles: tuple[str | None, str | None] | None) -> None:
        """Take over a fit and report on it. `roles` are the sequence and time columns, if the data was a table."""
        fit, interruption = outcome
        if roles is not None:
            fit["model"] = fit["model"].of_table(*roles)
        self._take(fit)
        if options.show is not None:
            options.show.finish(self.monitor_, self.log_likelihood_)
        if interruption is not None:
            raise interruption
        warn(fit["warnings"])

    def _take(self, fit: "Fit") -> None:
        self._adopt(fit["model"])
        self._held, self.log_likelihood_ = fit["model"].free_parameters - fit["parameters"], fit["trace"][-1]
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


def settled(kinds: Kinds, column: Callable[[str], Array]) -> dict[str, bool]:
    """Where no family says what a column holds, it holds symbols if it has text."""
    return {name: is_text(column(name)) if kind is None else kind for name, kind in kinds.items()}


def observable(table: Table, *roles: Any) -> list[str]:
    """The table's columns, without those that one of the arguments names."""
    return [name for name in table.names if name not in [role for role in roles if isinstance(role, str)]]
