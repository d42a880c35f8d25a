"""Times hmmlearn."""

import math
from typing import Any

from hmmlearn import hmm

from protocol import Answer, Case, Request, best, load, serve, timed

ATTRIBUTES = {
    "start": "startprob_",
    "transitions": "transmat_",
    "probabilities": "emissionprob_",
    "rates": "lambdas_",
    "weights": "weights_",
    "means": "means_",
    "variances": "covars_",
    "covariances": "covars_",
}


def blank(case: Case, library: Any = hmm, **options: Any) -> Any:
    """A model of the case's family, without parameters."""
    if case.family == "categorical":
        return library.CategoricalHMM(case.states, n_features=case.symbols, **options)
    if case.family == "poisson":
        return library.PoissonHMM(case.states, **options)
    covariance = "full" if "covariances" in case.parameters else "diag"
    if "weights" in case.parameters:
        components = case.parameters["weights"].shape[1]
        return library.GMMHMM(case.states, components, covariance_type=covariance, **options)
    return library.GaussianHMM(case.states, covariance, **options)


def starting(case: Case, mode: str, library: Any = hmm, **options: Any) -> Any:
    """The case's starting model, with priors off."""
    model = blank(case, library, implementation=mode, **options)
    for name, values in case.parameters.items():
        setattr(model, ATTRIBUTES[name], values.copy())
    if isinstance(model, hmm.GaussianHMM):
        model.covars_prior = 0
    if library is hmm:
        model._check()
    return model


def update(case: Case, mode: str) -> tuple[float, tuple[float, Any]]:
    """Time the body of the loop in `fit`, and return the log-likelihood before it and the model after it."""
    model = starting(case, mode)

    def step() -> tuple[float, Any]:
        statistics, log_likelihood = model._do_estep(case.data, case.lengths)
        model._do_mstep(statistics)
        return log_likelihood, model

    return timed(step)


def fit(case: Case, seed: int) -> float:
    """The log-likelihood that one of hmmlearn's own starts converges to; minus infinity if it breaks down."""
    model = blank(case, implementation="scaling", n_iter=10_000, random_state=seed)
    try:
        # `score` would refuse a fit in which some state is never left.
        value = float(model.fit(case.data, case.lengths)._do_estep(case.data, case.lengths)[1])
    except ValueError:
        return -math.inf
    return value if math.isfinite(value) else -math.inf


def answer(request: Request) -> Answer:
    case, operation = load(request["case"]), request["operation"]
    if operation == "fit":
        return timed(lambda: [fit(case, seed) for seed in range(request["starts"])])
    if operation == "update":
        seconds, (before, updated) = best(request["repeats"], lambda: update(case, request["mode"]))
        return seconds, [before, updated.score(case.data, case.lengths)] if request["verify"] else [before]
    model = starting(case, request["mode"])
    call = {"score": model.score, "viterbi": model.decode, "posteriors": model.score_samples}[operation]
    seconds, result = best(request["repeats"], lambda: timed(lambda: call(case.data, case.lengths)))
    return seconds, [result if operation == "score" else result[0]]


if __name__ == "__main__":
    serve(answer)
