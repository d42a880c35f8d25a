"""Times the updates of `hmmfit.dask` on two worker processes of one thread each, from Parquet files."""

import math
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import hmmfit.dask
from hmmfit import hmm
from hmmfit.dask._cluster import Cluster
from protocol import Figures, Request, load, serve
from time_hmmlearn import starting

FILES = 8
"""They are cut without regard to sequences, so the set-up includes the shuffle."""


def answer(request: Request) -> Figures:
    case, began = load(request["case"]), []
    model = starting(case, "log", hmm, init_params="", n_iter=request["updates"], tol=-math.inf)
    frame = pd.DataFrame(case.data).add_prefix("x").assign(id=np.repeat(np.arange(len(case.lengths)), case.lengths))
    e_step = Cluster.statistics

    def clocked(*arguments: Any) -> Any:
        began.append(time.perf_counter())
        return e_step(*arguments)

    with tempfile.TemporaryDirectory() as directory, mock.patch.object(Cluster, "statistics", clocked):
        for number, part in frame.groupby(np.arange(len(frame)) * FILES // len(frame)):
            part.to_parquet(Path(directory, f"{number}.parquet"), index=False)
        called = time.perf_counter()
        hmmfit.dask.fit(model, directory, sequence="id", shards=request["shards"])
    return statistics.median(np.diff(began[1:])), model.monitor_.history[:2], {"set-up": began[0] - called}


if __name__ == "__main__":
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster, Client(cluster):
        serve(answer)
