"""Frames, lists and arrays are read as files are."""

import datetime
import json
import pickle
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hmmfit
from conftest import FAMILIES, assert_same_parameters, hourly, random_table
from hmmfit import HMM, DataError, HMMWarning, hmm

DAYS = pd.date_range("2024-01-01", periods=40)
LEVELS = np.tile(np.repeat([0.0, 5.0], 10), 2) + np.random.default_rng(0).normal(size=40)


def saved(model, directory):
    model.save(directory / "python.json")
    return json.loads((directory / "python.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("seed", range(6))
def test_every_source_gives_the_same_model_bytes(seed, command, tmp_path):
    frame = random_table(seed)
    frame.to_csv(tmp_path / "table.csv", index=False)
    frame.to_parquet(tmp_path / "table.parquet")
    polars = pl.read_parquet(tmp_path / "table.parquet")
    polars.write_ndjson(tmp_path / "table.jsonl")
    families = FAMILIES if seed % 2 else []
    columns = ["level", "count", "flag", "colour"]
    flags = ["--sequence=id", "--time=day", "--states=2", "--columns", ",".join(columns), "--quiet"]
    flags += [f"--family={family}" for family in families]
    path = tmp_path / "model.bin"
    found = {}
    for extension in ("csv", "parquet", "jsonl"):
        command("train", tmp_path / f"table.{extension}", *flags, "-o", path)
        found[extension] = path.read_bytes()
    arrow = pd.read_parquet(tmp_path / "table.parquet", dtype_backend="pyarrow")
    frames = {"pandas": frame, "polars": polars, "arrow": arrow, "indexed": frame.set_index(["id", "day"])}
    for name, same in frames.items():
        HMM(2, families).fit(same, sequence="id", time="day", columns=columns).save(path)
        found[name] = path.read_bytes()
    assert [name for name in found if found[name] != found["csv"]] == []


def test_deleted_rows_are_rows_left_empty():
    emptied, deleted = hourly()
    start = HMM(2, n_iter=1, tol=0, plain=True).fit(emptied[["x"]]).set_params(warm_start=True, n_iter=20)
    whole = pickle.loads(pickle.dumps(start)).fit(emptied[["x"]])
    model = start.fit(deleted, time="time")
    assert_same_parameters(model, whole)
    shuffled = deleted.sample(frac=1, random_state=0)
    assert model.score(shuffled) == pytest.approx(whole.score(emptied[["x"]]), abs=1e-10)
    for method in ("predict", "predict_proba"):
        expected = getattr(whole, method)(emptied[["x"]])[shuffled.index]
        np.testing.assert_allclose(getattr(model, method)(shuffled), expected, atol=1e-10)
    assert len(model.filter(shuffled, start="fitted")) == len(deleted)
    assert len(model.decode(shuffled, algorithm="map")[1]) == len(deleted)
    assert model.bic(deleted) == pytest.approx(model.n_parameters_ * np.log(len(deleted)) - 2 * model.score(deleted))
    assert f"{len(deleted)} observations" in model.report(deleted)
    shard = pickle.loads(pickle.dumps(model.shard(deleted)))
    assert model.statistics(shard).log_likelihood == pytest.approx(model.score(deleted))
    assert shard._arguments[1].holes().sum() == len(emptied) - len(deleted)


def test_even_times_give_a_step_like_any_others(tmp_path):
    frame = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=1000, freq="h"), "x": np.tile(LEVELS, 25)})
    model = HMM(2).fit(frame, time="time")
    assert saved(model, tmp_path) == saved(HMM(2).fit(frame.astype({"time": str}), time="time"), tmp_path)
    for rows in (frame[::2], frame.drop(index=900)):
        emptied = rows["x"].reindex(range(rows.index[-1] + 1))
        assert model.score(rows) == model.score(emptied.to_numpy())


def test_gaps_chooses_what_a_hole_is():
    deleted = hourly()[1]
    model = HMM(2).fit(deleted, time="time")
    assert model.score(deleted, gaps="ignore") == model.score(deleted["x"].to_numpy()) != model.score(deleted)
    parts = 1 + (np.diff(deleted.index) > 1).sum()
    assert len(model.score_sequences(deleted, gaps="split")) == parts
    with pytest.warns(HMMWarning, match='time="time" reads those as missing'):
        HMM(2).fit(deleted)


def test_labels_skip_the_holes():
    deleted = hourly()[1]
    labels = np.where(deleted["x"] > 2, "high", "low")
    expected = HMM(None).fit(deleted.assign(tag=labels), time="time", labels="tag")
    assert_same_parameters(HMM(None).fit(deleted[::-1], time="time", labels=labels[::-1]), expected)
    assert_same_parameters(HMM(None).fit(deleted, time="time", labels=[labels.tolist()]), expected)


def test_columns_of_an_array_may_have_roles():
    X = np.column_stack([LEVELS, LEVELS > 2.5, -LEVELS])
    model = HMM(2, "x2=gaussian").fit(X, labels="x1")
    assert model.predict(X).tolist() == model.predict(X[:, 2]).tolist() == X[:, 1].tolist()


def test_a_model_remembers_how_to_read(tmp_path):
    deleted = hourly()[1]
    frame = pd.DataFrame({"when": deleted["time"].dt.strftime("%Hh %d.%m.%Y"), "x": deleted["x"].round(3).astype(str)})
    frame["x"] = frame["x"].str.replace(".", ",").mask(frame.index == 1, "gone")
    keywords = {"time": "when", "time_format": "%Hh %d.%m.%Y", "gaps": "missing", "missing": "gone", "decimal": ","}
    model = HMM(2).fit(frame, **keywords)
    chosen = hmmfit.select(frame, n_components=2, family="gaussian", **keywords).best
    warm = pickle.loads(pickle.dumps(model)).set_params(warm_start=True).fit(frame).fit(deleted["x"].to_numpy())
    updated = pickle.loads(pickle.dumps(model)).update(model.statistics(frame))
    edited = pickle.loads(pickle.dumps(model))
    edited.means_[0] += 0.1
    for same in (model, chosen, warm, updated, edited):
        assert same.score(frame) == same.score(frame, **keywords)
        text = json.dumps(saved(same, tmp_path))
        assert all(word in text for word in ("when", "%Hh", "gone", "3600"))


def test_missing_applies_to_arrays():
    marked = np.where(np.arange(40) % 7, LEVELS, -999)
    emptied = np.where(marked == -999, np.nan, marked)
    plain = HMM(2).fit(emptied)
    model = HMM(2).fit(marked, missing=-999)
    assert_same_parameters(model, plain)
    assert model.score(marked) == plain.score(marked, missing=[-999]) == plain.score(emptied)
    assert hmm.CategoricalHMM().fit(np.array([0, 2, -1, 2]), missing=-1).n_features == 3
    with pytest.warns(HMMWarning, match='missing="-999"'):
        HMM(1).fit(pd.DataFrame({"x": marked}))


def test_notes_are_printed_only_when_verbose(capsys):
    HMM(1).fit(hourly()[1], time="time")
    assert capsys.readouterr().err == ""
    HMM(1, verbose=True).fit(hourly()[1], time="time")
    assert "the step is 1 hour" in capsys.readouterr().err


def test_an_index_is_among_the_columns():
    frame = pd.DataFrame({"user": np.repeat(["a", "b"], 20), "day": DAYS, "x": LEVELS}).sample(frac=1, random_state=0)
    model = HMM(2).fit(frame, sequence="user", time="day")
    indexed = frame.set_index(["user", "day"])
    assert model.score_sequences(indexed).tolist() == model.score_sequences(frame).tolist()
    assert HMM(2).fit(indexed, sequence="user", time="day").columns_ == ["x"]


def test_dates_in_an_index_may_not_run_backwards():
    frame = pd.DataFrame({"x": LEVELS}, DAYS)
    with pytest.raises(DataError, match='the dates run backwards; pass time="index"'):
        HMM(2).fit(frame[::-1])
    assert_same_parameters(HMM(2).fit(frame[::-1], time="index"), HMM(2).fit(frame))
    HMM(2).fit(frame.reset_index(drop=True)[::-1])


DATES = {
    "text": DAYS.strftime("%Y-%m-%d"),
    "date": DAYS.date,
    "datetime": pd.Series(DAYS.to_pydatetime(), dtype=object),
    "seconds": DAYS.as_unit("s"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "period": DAYS.to_period("D"),
    "months": pd.period_range("2020-01", periods=40, freq="M"),
    "arrow timestamp": pd.array(DAYS, pd.ArrowDtype(pa.timestamp("ms"))),
    "arrow date": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
}


@pytest.mark.parametrize("name", DATES)
def test_dates_are_not_modelled_and_show_holes(name):
    frame = pd.DataFrame({"when": DATES[name], "x": LEVELS})
    assert HMM(2).fit(frame).columns_ == ["x"]
    model = HMM(2).fit(frame.drop(index=[7, 8])[::-1], time="when")
    assert model.score(frame.drop(index=[7, 8])) == model.score(frame["x"].mask(frame.index.isin([7, 8])).to_numpy())


NANOSECONDS = 90 * np.delete(np.arange(41), 7)
MOMENTS = np.datetime64("2024-01-01", "ns") + NANOSECONDS


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"t": MOMENTS}),
        pd.DataFrame({"t": pd.DatetimeIndex(MOMENTS, tz="UTC")}),
        pd.DataFrame({"t": pd.to_timedelta(NANOSECONDS + 10**17)}),
        pd.DataFrame({"t": pd.arrays.ArrowExtensionArray(pa.array(NANOSECONDS).cast("time64[ns]"))}),
        pl.DataFrame({"t": MOMENTS}),
        pl.DataFrame({"t": NANOSECONDS}).cast(pl.Time),
        pl.DataFrame({"t": NANOSECONDS}).cast(pl.Duration("ns")),
    ],
)
def test_times_keep_their_precision(frame):
    frame = frame.assign(x=LEVELS) if isinstance(frame, pd.DataFrame) else frame.with_columns(x=LEVELS)
    model = HMM(2).fit(frame[::-1], time="t")
    assert model.score(frame) == model.score(np.insert(LEVELS, 7, np.nan))


@pytest.mark.parametrize("time", ["day,clock", ["day", "clock"]])
def test_a_date_and_a_clock(time):
    deleted = hourly()[1]
    days = deleted["time"].dt.normalize()
    expected = HMM(2).fit(deleted, time="time")
    for clock in (deleted["time"].dt.time, deleted["time"] - days):
        frame = pd.DataFrame({"day": days, "clock": clock, "x": deleted["x"]})
        assert_same_parameters(HMM(2).fit(frame, time=time), expected)


@pytest.mark.parametrize(
    "ids",
    [
        np.array([2**62, 2**62 + 1]),
        np.array([2**63, 2**63 + 1], np.uint64),
        pd.array([2**62, 2**62 + 1], "Int64"),
        np.array([10**50, 10**50 + 1], object),
        np.array([Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02")]),
        np.array([uuid.UUID(int=1), uuid.UUID(int=2)]),
    ],
)
def test_ids_keep_every_digit(ids):
    model = HMM(1, "poisson").fit([1, 2])
    frame = pd.DataFrame({"id": ids, "x0": [1, 2]})
    assert len(model.score_sequences(frame, sequence="id")) == 2
    with pytest.raises(DataError) as caught:
        model.score(frame.assign(x0=[1, -1]), sequence="id")
    assert caught.value.sequence == str(ids[1])


def test_both_spellings_of_an_id_are_one_sequence():
    frame = pd.DataFrame({"id": ["caf\u00e9", "cafe\u0301"] * 20, "x": LEVELS})
    assert len(HMM(1).fit(frame, sequence="id").score_sequences(frame)) == 1


def test_declared_types_are_believed():
    model = HMM(1).fit(pd.DataFrame({"status": pd.Categorical([200, 404, 200, 500])}))
    assert model.symbols_ == {"status": ["200", "404", "500"]}
    assert HMM(1).fit(pl.DataFrame({"s": ["1", "NA"]}).cast(pl.Categorical)).symbols_ == {"s": ["1", "NA"]}
    flags = [True, None, False, True]
    for frame in (pd.DataFrame({"s": flags}), pd.DataFrame({"s": flags}, dtype="boolean"), pl.DataFrame({"s": flags})):
        model = HMM(1, "categorical").fit(frame)
        assert model.symbols_ == {"s": ["false", "true"]}
        np.testing.assert_allclose(model.emissionprob_, [[1 / 3, 2 / 3]])


def test_plain_strings_are_cells_and_tokens_are_not():
    cells = ["1.5%", "NA", "2.5%", "."]
    assert HMM(1).fit(pd.DataFrame({"x": cells})).means_.tolist() == [[2.0]]
    assert HMM(1).fit(cells).symbols_ == {"symbol": sorted(cells)}


def test_columns_are_matched_by_position_only_without_names():
    frame = pd.DataFrame({"a": LEVELS, "b": LEVELS[::-1] * 3})
    model = HMM(2, "gaussian").fit(frame)
    X = frame.to_numpy()
    for same in (frame[["b", "a"]], X, pd.DataFrame(X), pl.DataFrame(X)):
        assert model.score(same) == model.score(frame)
    with pytest.raises(DataError, match='there is no column "a"'):
        model.score(frame[["b", "a"]].add_prefix("other "))
    assert HMM(2, "gaussian").fit(X).score(frame) == model.score(frame)


def test_odd_columns_matter_only_if_they_are_used():
    frame = pd.DataFrame({"a,b": LEVELS, "lists": [[1]] * 40, "z": 1j, "wait": datetime.timedelta(seconds=1)})
    assert HMM(1).fit(frame, columns=["a,b"]).columns_ == ["a,b"]
    with pytest.raises(DataError, match="column lists: it holds list"):
        HMM(1).fit(frame)


def test_errors_carry_their_place():
    frame = pd.DataFrame({"id": ["a", "b", "a", "b"], "n": [1, 2, 3, 0.5]})
    with pytest.raises(DataError) as caught:
        HMM(1, "poisson").fit(frame, sequence="id")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.row, error.column, error.sequence, error.step) == (3, "n", "b", 1)
    assert str(error) == f"row 3, sequence 'b', step 1, column n: {error.cause}"
    with pytest.raises(TypeError, match="separator"):
        HMM(1).fit(frame, separator=";")


def test_polars_needs_neither_pyarrow_nor_pandas():
    script = """
import sys
sys.modules["pyarrow"] = sys.modules["pandas"] = None
import hmmfit, polars as pl
frame = pl.DataFrame({"day": [1, 2, 3], "n": [1, None, 3], "flag": [True, None, False], "word": ["a", None, "b"]})
frame = frame.with_columns(pl.col("day").cast(pl.Date), kind=pl.col("word").cast(pl.Categorical))
hmmfit.HMM(1).fit(frame, time="day")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
