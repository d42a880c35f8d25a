"""A Gaussian model's covariances as a matrix for each state, whatever it holds of them."""

import numpy as np

from ._base import Floats

STRUCTURES = {
    "diag": "diagonal",
    "spherical": "a multiple of the identity",
    "tied": "the same in all states",
}
"""What the matrices must be, for the types that hold less than all their entries."""


def as_matrices(spreads: Floats, kind: str, states: int, width: int) -> Floats:
    """A new array of matrices."""
    matrices = np.zeros((states, width, width))
    if kind == "tied":
        matrices[:] = spreads
    else:
        matrices[:, range(width), range(width)] = np.reshape(spreads, (states, -1))
    return matrices


def from_matrices(matrices: Floats, kind: str) -> Floats:
    """The inverse of `as_matrices`, which refuses to lose anything."""
    states, width, _ = matrices.shape
    variances = np.diagonal(matrices, axis1=1, axis2=2)
    spreads: Floats = {"diag": variances, "spherical": variances[:, 0], "tied": matrices[0]}[kind]
    if not np.array_equal(as_matrices(spreads, kind, states, width), matrices, equal_nan=True):
        raise ValueError(f"covariance_type is {kind!r}, so each matrix of covars_ must be {STRUCTURES[kind]}")
    return spreads.copy()
