"""Times the public methods of hmmfit and of hmmlearn. An answer for hmmlearn has our log-likelihood, then its own."""

import math
import statistics
from dataclasses import replace
from typing import Any

import numpy as np
from hmmlearn import hmm as theirs

from hmmfit import hmm as ours
from protocol import Answer, Case, Request, load, serve, timed
from time_hmmlearn import starting

PREFIX_SECONDS = 0.5


def model_for(case: Case, mode: str) -> Any:
    library, implementation = (ours, "log") if mode == "hmmfit" else (theirs, mode)
    return starting(case, implementation, library, init_params="", n_iter=10, tol=-math.inf)


def fit(case: Case, mode: str) -> tuple[float, float]:
    """The seconds for ten updates, and the log-likelihood before the last."""
    model = model_for(case, mode)
    return timed(lambda: model.fit(case.data, case.lengths))[0], model.monitor_.history[9]


def prefix(case: Case, observations: int) -> Case:
    ends = np.unique(np.minimum(np.cumsum(case.lengths), observations))
    return replace(case, data=case.data[:observations], lengths=np.diff(ends, prepend=0))


def answer(request: Request) -> Answer:
    case, mode = load(request["case"]), request["mode"]
    if request["call"] != "fit":
        model = model_for(case, mode)
        call = getattr(model, request["call"])
        seconds = statistics.median(timed(lambda: call(case.data))[0] for _ in range(100))
        return seconds, [own.decode(case.data)[0] + own.score(case.data) for own in (model_for(case, "hmmfit"), model)]
    if mode == "hmmfit":
        return statistics.median(fit(case, mode)[0] for _ in range(3)), []
    part, model = prefix(case, 1000), model_for(case, mode)
    # An update costs about as much as the posteriors do.
    pace = min(timed(lambda: model.score_samples(part.data, part.lengths))[0] for _ in range(2)) / len(part.data)
    part = prefix(case, max(int(PREFIX_SECONDS / 10 / pace), 500))
    seconds, log_likelihood = fit(part, mode)
    return seconds * len(case.data) / len(part.data), [fit(part, "hmmfit")[1], log_likelihood]


if __name__ == "__main__":
    serve(answer)
