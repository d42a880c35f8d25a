"""Data that is packed once, for many E-steps."""

import pickle
import sys
from dataclasses import replace
from typing import Any

from . import _native
from ._native import Corpus, Model
from ._training import Options


class Shard:
    """Some sequences, as `HMM.shard` packs them. It pickles, and is then packed again when it is first used."""

    def __init__(self, model: Model, corpus: Corpus, options: Options) -> None:
        self._arguments = model, corpus, replace(options, show=None)
        self._native: _native.Shard | None = None

    def _packed(self, threads: int) -> _native.Shard:
        if self._native is None:
            self._native = _native.Shard(*self._arguments, threads)
        return self._native

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask would send the arrays apart from the pickle, and deliver them at any alignment.
        return _unpickle, (pickle.dumps(self._arguments),)

    def __sizeof__(self) -> int:
        # The corpus, and its copy in lanes.
        return 2 * sys.getsizeof(self._arguments[1])


def _unpickle(arguments: bytes) -> Shard:
    return Shard(*pickle.loads(arguments))
