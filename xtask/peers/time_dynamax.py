"""Times one jitted E-and-M step of dynamax, in float32, on sequences of equal length."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from dynamax import hidden_markov_model as hmm

from protocol import Answer, Case, Request, best, load, serve, timed


def starting(case: Case) -> tuple[Any, Any, Any]:
    """The model, its parameters and their properties."""
    given = {name: jnp.asarray(values) for name, values in case.parameters.items()}
    columns = case.data.shape[1]
    model: Any
    if case.family == "categorical":
        model = hmm.CategoricalHMM(case.states, 1, case.symbols)
        emission = {"emission_probs": given["probabilities"][:, None, :]}
    elif case.family == "poisson":
        model = hmm.PoissonHMM(case.states, columns)
        emission = {"emission_rates": given["rates"]}
    elif case.family == "gaussian":
        model = hmm.DiagonalGaussianHMM(case.states, columns)
        emission = {"emission_means": given["means"], "emission_scale_diags": jnp.sqrt(given["variances"])}
    else:
        model = hmm.GaussianHMM(case.states, columns)
        emission = {"emission_means": given["means"], "emission_covariances": given["covariances"]}
    return model, *model.initialize(initial_probs=given["start"], transition_matrix=given["transitions"], **emission)


def answer(request: Request) -> Answer:
    case = load(request["case"])
    model, parameters, properties = starting(case)
    state = model.initialize_m_step_state(parameters, properties)
    batch = case.data.reshape(len(case.lengths), case.lengths[0], -1)
    data = jnp.asarray(batch, dtype=jnp.int32 if case.symbols else jnp.float32)

    def step(parameters: Any, data: Any) -> tuple[Any, Any]:
        statistics, log_likelihoods = jax.vmap(partial(model.e_step, parameters))(data)
        return model.m_step(parameters, properties, statistics, state)[0], log_likelihoods.sum()

    compiled = jax.jit(step).lower(parameters, data).compile()
    seconds, (_, log_likelihood) = best(
        request["repeats"], lambda: timed(lambda: jax.block_until_ready(compiled(parameters, data)))
    )
    return seconds, [log_likelihood]


if __name__ == "__main__":
    serve(answer)
