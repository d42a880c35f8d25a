"""Fit, score and decode on a Dask cluster. `docs/scaling.md` has the recipe.

All three functions take an ordinary estimator, and these arguments:

data
    A Dask DataFrame with a row for each observation, or Parquet files: a path, a glob, a directory or a list.
sequence, time
    The columns that say which sequence a row belongs to, and where in it. A sequence may span partitions. Without
    `sequence`, each file is one sequence, as in the command, and a DataFrame is one sequence, as in `HMM.fit`.
gaps, time_format, missing, decimal
    As in `HMM.fit`.
client
    A `distributed.Client`; by default the current one.
"""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(f'hmmfit.dask needs Dask; install it with: pip install "hmmfit[dask]" ({error})') from error

from ._fit import fit
from ._inference import decode, score

__all__ = ["decode", "fit", "score"]
