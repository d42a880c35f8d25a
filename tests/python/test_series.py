"""A lone column is read as a frame of it would be."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hmmfit

CODES = [200, 404, 200, 500] * 5


@pytest.mark.parametrize(
    "column",
    [pd.Categorical(CODES), pd.Series(CODES, dtype="category"), pl.Series(map(str, CODES), dtype=pl.Categorical)],
)
def test_categories_are_symbols(column):
    assert hmmfit.HMM(1).fit(column).symbols_ == {"symbol": ["200", "404", "500"]}


def test_the_index_is_its_time():
    hours = pd.date_range("2024-01-01", periods=100, freq="h", name="t")
    series = pd.Series(np.sin(np.arange(100)) + 5 * (np.arange(100) // 20 % 2), hours, name="x").drop(hours[40:50])
    frame = series.reset_index()
    model = hmmfit.HMM(2).fit(frame, time="t")
    assert model.score(series) == model.score(frame)
    with pytest.raises(hmmfit.DataError, match="run backwards"):
        hmmfit.HMM(2).fit(series[::-1])


def test_a_sentinel_is_found_in_single_precision():
    values = np.array([1.5, -99.9, 2.5], np.float32)
    assert hmmfit.HMM(1, "gaussian").fit(values, missing=[-99.9]).means_.item() == pytest.approx(2)
