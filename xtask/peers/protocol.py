"""What the Python peers share: reading a case, timing a call, and answering requests (see xtask/src/server.rs)."""

import json
import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Request = dict[str, Any]
Answer = tuple[float, list[float]]
"""Seconds, and log-likelihoods."""
Figures = tuple[float, list[float], dict[str, float]]
"""The same, with other measurements by name."""


@dataclass
class Case:
    """A corpus with a row for each observation, and a starting model."""

    family: str
    symbols: int
    data: NDArray[Any]
    lengths: NDArray[np.int64]
    parameters: dict[str, NDArray[np.float64]]

    @property
    def states(self) -> int:
        return len(self.parameters["start"])


def load(path: str) -> Case:
    """Read the files that xtask/src/case.rs writes."""
    header = json.loads(Path(path).read_text(encoding="utf-8"))
    columns = np.fromfile(Path(path).with_suffix(".bin")).reshape(len(header["columns"]), -1)
    whole = header["family"] in ("categorical", "poisson")
    data = np.ascontiguousarray(columns.T, dtype=np.int64 if whole else np.float64)
    parameters = {name: np.reshape(values, axes) for name, axes, values in header["parameters"]}
    return Case(header["family"], len(header["symbols"]), data, np.array(header["lengths"]), parameters)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def best(repeats: int, run: Callable[[], tuple[float, Any]]) -> tuple[float, Any]:
    """The fastest of several timed runs; a run of over a second is not repeated."""
    fastest = run()
    for _ in range(repeats - 1 if fastest[0] < 1 else 0):
        fastest = min(fastest, run(), key=lambda outcome: outcome[0])
    return fastest


def serve(answer: Callable[[Request], Answer | Figures]) -> None:
    """Answer each line of standard input."""
    for line in sys.stdin:
        seconds, values, *figures = answer(json.loads(line))
        finite = [float(value) if math.isfinite(value) else None for value in values]
        print(json.dumps({"seconds": seconds, "log_likelihoods": finite, "figures": dict(*figures)}), flush=True)
