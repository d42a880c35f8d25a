"""What the tasks of all jobs share: the client, a worker's threads, and the tree of a reduction."""

import copy
import functools
import itertools
import math
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import distributed
from dask.task_spec import Task
from distributed import Client, Future

from .._base import HMMWarning
from .._estimator import Self

T = TypeVar("T")

FAN_IN = 8
"""The results that one task, or at last the client, merges."""


def connect(client: Client | None) -> Client:
    if client is not None:
        return client
    try:
        return distributed.get_client()
    except ValueError:
        raise ValueError("there is no Dask client: create a distributed.Client, or pass one as client=") from None


def seats(client: Client) -> list[str]:
    """The workers, each repeated in proportion to its threads."""
    counts = client.nthreads()
    unit = math.gcd(*counts.values())
    turns = itertools.zip_longest(*([worker] * (count // unit) for worker, count in sorted(counts.items())))
    return [worker for turn in turns for worker in turn if worker is not None]


def worker_threads() -> int:
    """The size of the one pool that all tasks on this worker share."""
    return int(distributed.get_worker().state.nthreads)


def on_worker(estimator: Self) -> Self:
    """A copy that keeps to this worker's threads, and sends its warnings to the client."""
    own = copy.copy(estimator)
    vars(own).update(n_jobs=worker_threads(), _warn=_forward)
    return own


def _forward(messages: Iterable[str]) -> None:
    for message in messages:
        distributed.warn(message, HMMWarning)


def each(client: Client, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Future]:
    """A task for each set of arguments. They are marked as impure only to save hashing the arguments."""
    futures: list[Future] = client.map(function, *arguments, pure=False)
    return futures


def spread(client: Client, function: Callable[[Any], Any], arguments: Sequence[Any]) -> list[Future]:
    """Like `each`, with a hint to share the results out evenly. By itself Dask keeps them near their inputs."""
    name = f"hmmfit-{_name(function)}-{uuid.uuid4().hex}"
    hints = [{"workers": [worker], "allow_other_workers": True} for worker in seats(client)] or [{}]
    return [
        client.submit(function, argument, key=(name, number), **hints[number % len(hints)])
        for number, argument in enumerate(arguments)
    ]


def _name(function: Callable[..., Any]) -> str:
    return str(getattr(function, "func", function).__name__).strip("_")


@dataclass(frozen=True)
class _Tokenized:
    """A function that Dask need not hash. It would spell out a model's bytes as text, at 15 ms for each megabyte."""

    function: Callable[[Any], Any]
    token: str

    def __call__(self, argument: Any) -> Any:
        return self.function(argument)

    def __dask_tokenize__(self) -> str:
        return self.token


def reduce(client: Client, function: Callable[[Any], T], inputs: list[Future], merge: Callable[[Sequence[T]], T]) -> T:
    """Map and merge, in a tree that depends only on the number of inputs.

    The function and what it has bound travel inside each task. As a dependency they would be a reason for the
    scheduler to move an input to them.
    """
    graph: dict[Any, Task] = {}
    token = uuid.uuid4().hex

    def add(name: str, call: Callable[..., T], arguments: list[list[Any]]) -> list[Any]:
        tasks = [Task((f"hmmfit-{name}-{token}", len(graph) + k), call, *own) for k, own in enumerate(arguments)]
        graph.update((task.key, task) for task in tasks)
        return [task.ref() for task in tasks]

    level = add(_name(function), _Tokenized(function, token), [[future] for future in inputs])
    while len(level) > FAN_IN:
        groups = [level[first : first + FAN_IN] for first in range(0, len(level), FAN_IN)]
        level = add("merge", functools.partial(_merge, merge), groups)
    return merge(client.get(graph, [reference.key for reference in level]))


def _merge(merge: Callable[[Sequence[T]], T], *parts: T) -> T:
    return merge(parts)
