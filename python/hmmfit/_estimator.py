"""The estimator for any family: training, and files."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._base import Floats, Seed, real, seed, threads, warn, whole
from ._inference import Inference
from ._native import Alphabet, Corpus, Model
from ._parameters import CHAIN, Family, array_width
from ._table import Data, Table, read
from ._training import Monitor, Options, Progress
from ._values import as_symbols, is_text

if TYPE_CHECKING:
    from ._native import Fit

Self = TypeVar("Self", bound="HMM")
Group = tuple[list[str], list[str]]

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
        columns: str | Sequence[str] | None = None,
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
        self._check_states(given)
        fitted = self._fitted() if given.keys() - {*CHAIN} else None
        if fitted is not None and columns is None:
            table = fitted.read(X, lengths, sequence, time)
            table.names = [name for name in table.names if name not in _roles(labels, weights)]
            corpus = fitted.corpus(table, threads(self.n_jobs))
            corpus, template = self._annotate(corpus, table, labels, weights), fitted.model
        else:
            table, corpus, groups = self._read(X, lengths, sequence, time, columns, labels, weights, given)
            states = None if self.n_components is None else whole("n_components", self.n_components, 1)
            template = _native.template(corpus, states, groups, options)
        self._check_data(table)
        fit, interruption = self._train(template, corpus, given, options)
        if table.frame:
            fit["model"] = fit["model"].of_table(table.sequence, table.time)
        self._take(fit)
        if options.show is not None:
            options.show.finish(self.monitor_, self.log_likelihood_)
        if interruption is not None:
            raise interruption
        warn(fit["warnings"])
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

    def _stopping(self, options: Options, corpus: Corpus) -> Options:
        """The options with `tol`, which is for the whole corpus."""
        if self.tol is None:
            return options
        return replace(options, tolerance=min(max(real("tol", self.tol), 0.0), 1e300) / corpus.sample_size)

    def _given(self) -> dict[str, Floats]:
        """The parameters to start from."""
        if self._assigned and not self.warm_start:
            warn(["the parameters that were set are overwritten, because warm_start is False"])
        return self._arrays() if self.warm_start else {}

    def _read(
        self,
        X: Data,
        lengths: Any,
        sequence: str | None,
        time: str | None,
        columns: str | Sequence[str] | None,
        labels: Any,
        weights: Any,
        given: dict[str, Floats],
    ) -> tuple[Table, Corpus, list[Group]]:
        """Read data for which there is no model yet, and match the families to its columns."""
        specs = self._specs()
        symbolic = len(specs) == 1 and "=" not in specs[0] and _native.groups(specs, ["x"], False)[0][1]
        table = read(X, lengths, 1 if symbolic else array_width(given), sequence, time)
        names = [name for name in table.names if name not in _roles(labels, weights)]
        if columns is not None:
            names = _native.columns(columns, names) if isinstance(columns, str) else [str(name) for name in columns]
        elif table.matrix is not None and names == ["x0"] and "=" not in "".join(specs):
            table.rename(names := ["symbol" if symbolic or (not specs and is_text(table.column("x0"))) else "x0"])
        groups = _native.groups(specs, names, columns is not None)
        kinds = {name: kind for (group, _), kind in groups for name in group}
        kinds = {name: is_text(table.column(name)) if kind is None else kind for name, kind in kinds.items()}
        if table.frame and columns is None and len(kinds) > 1 and "=" not in "".join(specs):
            warn(
                f"column {name} counts the rows, but is modelled; columns= chooses"
                for name in kinds
                if table.counts(name)
            )
        alphabets = {name: self._numbered(table, name, given) for name, kind in kinds.items() if kind}
        corpus = table.corpus([name for name, kind in kinds.items() if not kind], alphabets, threads(self.n_jobs))
        return table, self._annotate(corpus, table, labels, weights), [group for group, _ in groups]

    def _numbered(self, table: Table, name: str, given: dict[str, Floats]) -> Alphabet | None:
        """The alphabet 0, 1, 2, … for a column, if its values are to be indices."""
        size = array_width(given)
        return None if size is None else Alphabet.numbered(size)

    def _annotate(self, corpus: Corpus, table: Table, labels: Any, weights: Any) -> Corpus:
        if labels is not None:
            states = self.n_components and Alphabet.numbered(whole("n_components", self.n_components, 1))
            corpus = corpus.with_labels(as_symbols(table.labels(labels), states or None, missing=("_", "-1")))
        return corpus if weights is None else corpus.with_weights(table.weights(weights))

    def _check_data(self, table: Table) -> None:
        """Refuse training data that contradicts an argument."""

    def _refine(self, options: Options, template: Model, complete: bool) -> Options:
        """The options, now that the model's form is known, and whether all its parameters were given."""
        return options

    def _train(
        self, template: Model, corpus: Corpus, given: dict[str, Floats], options: Options
    ) -> "tuple[Fit, BaseException | None]":
        jobs = threads(self.n_jobs)
        lacking = [key for key, _ in template.arrays() if key not in given]
        options = self._refine(self._stopping(options, corpus), template, not lacking)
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
            fit, interruption = _native.fit(template, corpus, False, settling)
            if interruption is not None:
                raise interruption
            settled, uniform = dict(fit["model"].arrays()), dict(template.arrays())
            # Probabilities that have all but vanished must be able to grow again.
            settled |= {key: settled[key] + 1e-6 * (uniform[key] - settled[key]) for key in CHAIN}
            template, options = template.with_arrays([*settled.items()], jobs), replace(options, restarts=None)
        return _native.fit(template, corpus, bool(given), options)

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


def _roles(*arguments: Any) -> list[str]:
    """Those of the arguments that name a column."""
    return [argument for argument in arguments if isinstance(argument, str)]
