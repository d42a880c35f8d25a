"""The command on Parquet files that pyarrow wrote, under a memory budget."""

import subprocess

import numpy as np
import pandas as pd
import pytest


def test_more_columns_than_can_be_open_at_once(command, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(60_000, 40))).add_prefix("x").mask(lambda values: values > 3)
    frame = frame.assign(id=frame.index // 50, word=random.choice(["a", "b", None], len(frame)))
    frame.to_parquet(tmp_path / "wide.parquet", row_group_size=45_000)
    options = "--sequence id --family x0..x39=gaussian --family word=categorical -n 2 --plain --max-iterations 1 --json"
    free, bounded = (
        command("train", tmp_path / "wide.parquet", *options.split(), "--memory", size) for size in ("8G", "64M")
    )
    assert free == bounded


def test_a_page_that_cannot_fit_is_refused(command, tmp_path, capfd):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=2_000_000)})
    one_page = {"row_group_size": len(frame), "max_rows_per_page": len(frame), "data_page_size": 2**30}
    frame.to_parquet(tmp_path / "long.parquet", use_dictionary=False, **one_page)
    with pytest.raises(subprocess.CalledProcessError):
        command("train", tmp_path / "long.parquet", "--states", 1, "--memory", "32M")
    assert "a page of this Parquet file" in capfd.readouterr().err
