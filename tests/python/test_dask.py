"""A cluster of two worker processes on loopback, against one process."""

import copy
import itertools
import json
import os
import re
import signal
import threading

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import hmmfit.dask
from conftest import FAMILIES, ROOT, assert_same_parameters, build, hourly, random_table
from hmmfit import HMM, DataError, HMMWarning, hmm
from hmmfit.dask._cluster import Cluster

THREE = [("CategoricalHMM", None), ("GaussianHMM", "full"), ("PoissonHMM", None)]
GAUSSIAN = ("GaussianHMM", "diag")
# More rows than a column's scale is taken from, so that it matters which are sampled.
LENGTHS = np.random.default_rng(0).integers(1, 600, 45)


@pytest.fixture(scope="module", autouse=True)
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        # Otherwise the cluster may give up on a killed worker while it restarts.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(**settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster) as client,
    ):
        yield client


def table(kind, layout="contiguous"):
    """A frame with the sequences end to end, step by step side by side, or in no order but that of a column `t`."""
    X = build(hmm, kind, seed=2).sample(LENGTHS.sum(), random_state=3)[0]
    frame = pd.DataFrame(X).add_prefix("x")
    frame["id"] = np.repeat([f"s{number * 7 % 45}" for number in range(45)], LENGTHS)
    steps = frame.groupby("id").cumcount()
    if layout == "scrambled":
        return frame.assign(t=steps).sample(frac=1, random_state=0, ignore_index=True)
    return frame if layout == "contiguous" else frame.iloc[np.argsort(steps, kind="stable")].reset_index(drop=True)


def divided(*parts):
    """A Dask DataFrame of exactly these partitions, whatever their types."""
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0].iloc[:0], verify_meta=False)


def start(kind, **arguments):
    classic = build(hmm, kind)
    model = HMM(3, classic.family_, **{"warm_start": True, "n_iter": 9, "tol": 0, **arguments})
    model.parameters_.update(classic.parameters_)
    return model


def assert_same_fit(model, frame, data, shards=None, **roles):
    expected = copy.deepcopy(model).fit(frame, **roles)
    assert hmmfit.dask.fit(model, data, shards=shards, **roles) is model
    assert_same_parameters(model, expected)
    np.testing.assert_allclose(model.monitor_.history, expected.monitor_.history, rtol=1e-12)
    for attribute in ("family_", "columns_", "symbols_", "states_", "n_parameters_"):
        assert getattr(model, attribute) == getattr(expected, attribute)
    assert model.score(frame) == pytest.approx(expected.score(frame), rel=1e-12)


@pytest.mark.parametrize("kind", THREE, ids=lambda kind: kind[0])
@pytest.mark.parametrize(("layout", "plain"), [("contiguous", True), ("interleaved", False), ("scrambled", False)])
def test_a_fit_equals_that_of_one_process(kind, layout, plain):
    frame, time = table(kind, layout), "t" if layout == "scrambled" else None
    assert_same_fit(start(kind, plain=plain), frame, dd.from_pandas(frame, 5), sequence="id", time=time)


@pytest.mark.parametrize("kind", THREE, ids=lambda kind: kind[0])
def test_a_fit_survives_a_killed_worker(kind, client, monkeypatch):
    client.wait_for_workers(2)
    frame, calls, killed, statistics = table(kind, "interleaved"), [], [], Cluster.statistics

    def with_a_kill(cluster, model):
        calls.append(model)
        if len(calls) == 4:
            (holder,) = client.who_has(cluster.residents[:1])[cluster.residents[0].key]
            killed.append(holder)
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        return statistics(cluster, model)

    monkeypatch.setattr(Cluster, "statistics", with_a_kill)
    assert_same_fit(start(kind), frame, dd.from_pandas(frame, 5), sequence="id")
    assert len(calls) > 6
    assert killed[0] not in client.nthreads()
    client.wait_for_workers(2)


def test_shards_are_balanced_and_stay_where_they_are(client, monkeypatch):
    frame, seen, statistics = table(GAUSSIAN, "interleaved"), [], Cluster.statistics

    def watched(cluster, model):
        holders = client.who_has(cluster.residents)
        seen.append((*cluster.sizes, *(holders[resident.key][0] for resident in cluster.residents)))
        return statistics(cluster, model)

    monkeypatch.setattr(Cluster, "statistics", watched)
    hmmfit.dask.fit(start(GAUSSIAN), dd.from_pandas(frame, 7), sequence="id")
    ((first, second, here, there),) = set(seen)
    assert abs(first - second) <= 2 * LENGTHS.max()
    assert here != there


def test_shards_survive_a_move_to_another_worker(client, monkeypatch):
    frame, statistics = table(GAUSSIAN), Cluster.statistics

    def after_a_move(cluster, model):
        worker = sorted(client.nthreads())[len(cluster.trace) % 2]
        cluster.residents = client.map(copy.copy, cluster.residents, workers=[worker], pure=False)
        return statistics(cluster, model)

    monkeypatch.setattr(Cluster, "statistics", after_a_move)
    assert_same_fit(start(GAUSSIAN, plain=True), frame, dd.from_pandas(frame, 2), sequence="id")


def test_many_shards_of_whole_and_empty_partitions_with_a_classic_model():
    frame = table(GAUSSIAN)
    ends = [0, 0, *np.cumsum(LENGTHS)[[3, 3, 4, 30, 44, 44]]]
    data = divided(*(frame.iloc[first:end] for first, end in itertools.pairwise(ends)))
    assert_same_fit(build(hmm, GAUSSIAN, means_weight=3.0, params="tmc"), frame, data, shards=20, sequence="id")


def test_fresh_starts_find_the_same_model(monkeypatch):
    monkeypatch.setattr("hmmfit.dask._cluster.PILOT_ROWS", 3000)
    frame = table(GAUSSIAN)
    found = hmmfit.dask.fit(HMM(3, "gaussian"), dd.from_pandas(frame, 4), sequence="id")
    expected = HMM(3, "gaussian").fit(frame, sequence="id")
    assert found.monitor_.converged
    assert found.log_likelihood_ == pytest.approx(expected.log_likelihood_, abs=0.01)
    np.testing.assert_allclose(found.means_, expected.means_, atol=0.01)


def test_partitions_agree_on_alphabets_types_families_labels_and_weights():
    random = np.random.default_rng(0)

    def part(ids, words, weight=1):
        columns = {"word": random.choice(words, 200), "code": random.integers(3, size=200), "w": weight}
        counts = {name: random.poisson(3, 200) for name in ("count", "level")}
        return pd.DataFrame(
            {"id": np.repeat(ids, 100), "tag": np.tile(np.repeat(["z", "a"], 50), 2)} | columns | counts
        )

    parts = [
        part([1, 2], ["a", "b"]),
        part([3.0, 4.0], ["b", "c"], 2.5),
        part([5, 6], ["a", "d"], 0),
        part([7, 8], ["a"]),
    ]
    parts[0].loc[150, "word"] = parts[3].loc[150, "word"] = "twice"
    parts[1].loc[150, ["word", "count"]] = "once", np.nan
    parts[1]["word"] = parts[1]["word"].astype("category")
    parts[3] = parts[3].assign(level=parts[3]["level"] - (np.arange(200) == 77) / 2, code=[*parts[3]["code"][1:], "x"])
    frame, model = pd.concat(parts), HMM(None, min_count=2, pseudocount=0.1, topology="left-right")
    # The second way of cutting it needs the shuffle.
    for data in (divided(*parts), divided(parts[0][:150], parts[0][150:], *parts[1:])):
        assert_same_fit(model, frame, data, sequence="id", labels="tag", weights="w")
    assert model.symbols_ == {"word": ["a", "b", "c", "d", "twice", "<unk>"], "code": ["0", "1", "2", "<unk>"]}
    assert "count=poisson" in model.family_
    assert "level=poisson" not in model.family_
    assert model.states_ == ["z", "a"]


def test_parquet_files_with_and_without_a_sequence_column(tmp_path):
    kind = ("PoissonHMM", None)
    frame = table(kind).astype({"x0": float})
    frame.loc[5000, "x0"] = np.nan
    files = np.arange(len(frame)) // 1200
    for number, part in frame.groupby(files):
        part.astype({"x0": float if part["x0"].isna().any() else int}).to_parquet(tmp_path / f"part.{number}.parquet")
    model = start(kind)
    assert_same_fit(model, frame, tmp_path, sequence="id")
    assert hmmfit.dask.score(model, f"{tmp_path}/*.parquet") == pytest.approx(model.score(frame), rel=1e-12)

    columns, lengths = ["x0", "x1", "x2", "x3"], np.bincount(files)
    paths = [tmp_path / f"part.{number}.parquet" for number in range(len(lengths))]
    found = hmmfit.dask.fit(start(kind), paths, columns=columns)
    assert_same_parameters(found, start(kind).fit(frame, lengths, columns=columns))
    assert (hmmfit.dask.decode(found, paths)["state"].compute() == found.predict(frame, lengths)).all()


def test_listed_files_and_directories_keep_their_order(tmp_path):
    frame = table(GAUSSIAN, "interleaved")
    (tmp_path / "april").mkdir()
    names = ["jan.parquet", "feb.parquet", "mar.parquet", "april/9.parquet", "april/10.parquet"]
    for name, rows in zip(names, np.array_split(frame.index, 5), strict=True):
        frame.loc[rows].to_parquet(tmp_path / name)
    (tmp_path / "april/_SUCCESS").touch()
    for last in ("april", "april/*"):
        model, paths = start(GAUSSIAN), [tmp_path / name for name in (*names[:3], last)]
        assert_same_fit(model, frame, paths, sequence="id")
    decoded = hmmfit.dask.decode(model, [path.as_uri().replace("%2A", "*") for path in paths]).compute()
    assert decoded["x0"].tolist() == frame["x0"].tolist()
    assert decoded["state"].tolist() == model.predict(frame).tolist()


def test_errors_name_the_file(tmp_path):
    frame = pd.DataFrame({"id": [1, 1, 2], "n": [3, 4, 5]})
    paths = [tmp_path / "jan.parquet", tmp_path / "feb.parquet"]
    frame.to_parquet(paths[1])
    for faulty, roles, message in [
        (frame.assign(n=[3, -1, 5]), {"columns": ["n"]}, "jan.parquet, step 1, column n: -1 is not a count"),
        (
            frame.assign(id=[1, 1, None]),
            {"sequence": "id"},
            "jan.parquet, row 2, column id: the row has no sequence id",
        ),
        (frame.drop(columns="n"), {"sequence": "id"}, "jan.parquet: there is no column 'n'"),
    ]:
        faulty.to_parquet(paths[0])
        with pytest.raises(ValueError, match=re.escape(message)):
            hmmfit.dask.fit(HMM(2, "poisson"), paths, **roles)
    with pytest.raises(FileNotFoundError, match="no Parquet files in"):
        hmmfit.dask.fit(HMM(2), tmp_path / "*.pq")


@pytest.mark.parametrize("spell", [lambda days: days.dt.strftime("%Y-%m-%d"), lambda days: days.dt.date])
def test_times_may_be_text_or_date_objects(spell):
    frame = table(GAUSSIAN, "scrambled")
    frame["t"] = spell(pd.to_datetime(frame["t"], unit="D"))
    assert_same_fit(start(GAUSSIAN), frame, dd.from_pandas(frame, 3, sort=False), sequence="id", time="t")


@pytest.mark.parametrize(("sequences", "labelled"), [(20, True), (20, False), (1, False)])
def test_starts_of_a_left_right_model_come_from_whole_sequences(sequences, labelled, monkeypatch):
    monkeypatch.setattr("hmmfit.dask._cluster.PILOT_ROWS", 3000)
    steps = np.arange(12_000) * sequences
    states = steps % 12_000 // 4000
    frame = pd.DataFrame({"id": steps // 12_000, "x": np.random.default_rng(0).normal(3 * states)})
    frame, roles = (frame.assign(tag=np.where(steps % 3, -1, states)), {"labels": "tag"}) if labelled else (frame, {})
    for seed in range(3):
        model = hmm.GaussianHMM(3, init_params="mc", random_state=seed)
        model.startprob_, model.transmat_ = [1, 0, 0], [[0.99, 0.01, 0], [0, 0.99, 0.01], [0, 0, 1]]
        model = HMM(3, topology="left-right", random_state=seed) if sequences == 1 else model
        hmmfit.dask.fit(model, dd.from_pandas(frame, 3), sequence="id", **roles)
        np.testing.assert_allclose(model.means_.ravel(), [0, 3, 6], atol=0.1)


def test_a_frame_without_a_sequence_column_is_one_sequence():
    frame = table(GAUSSIAN).drop(columns="id")
    assert_same_fit(start(GAUSSIAN), frame, dd.from_pandas(frame, 3))


@pytest.mark.parametrize("partitions", [1, 4])
def test_score_and_decode_equal_those_of_one_process(partitions):
    frame = table(GAUSSIAN, "scrambled")
    model = start(GAUSSIAN).fit(frame, sequence="id", time="t")
    frame = frame.assign(note="kept").set_axis(frame.index * 2)
    data = dd.from_pandas(frame, partitions)
    assert hmmfit.dask.score(model, data) == pytest.approx(model.score(frame), rel=1e-12)
    decoded = hmmfit.dask.decode(model, data, posteriors=True)
    assert decoded.divisions == data.divisions
    expected = data.compute().assign(state=model.predict(frame))
    expected[["p0", "p1", "p2"]] = model.predict_proba(frame)
    pd.testing.assert_frame_equal(decoded.compute(), expected, rtol=1e-9)


@pytest.mark.parametrize("pair", [(1, 2), ("low", "high")], ids=str)
def test_labels_come_back_and_a_monitor_decides(two_levels, pair):
    X, _, states = two_levels
    frame = pd.DataFrame({"id": np.arange(200) // 50, "x": X[:, 0], "known": [pair[state] for state in states]})
    data = dd.from_pandas(frame, 2)
    model = HMM(2)
    model.monitor_ = hmmfit.base.ConvergenceMonitor(-np.inf, 3, False)
    assert hmmfit.dask.fit(model, data, sequence="id", labels="known").monitor_.iter == 3
    decoded = hmmfit.dask.decode(model, data)
    assert decoded.compute()["state"].tolist() == frame["known"].tolist()
    assert decoded["state"].dtype == decoded.compute()["state"].dtype


def test_errors_name_the_users_sequence_or_row():
    frame = pd.DataFrame({"id": np.repeat(["a", "b", "c", "d"], 100), "n": np.arange(400.0) % 7})
    model = HMM(2, "poisson", n_iter=0, tol=0).fit(frame, sequence="id")

    def changed(**cells):
        return dd.from_pandas(frame.assign(**{n: frame[n].mask(frame.index == 370, v) for n, v in cells.items()}), 3)

    def fit(data, **roles):
        return hmmfit.dask.fit(HMM(2, "poisson"), data, **{"sequence": "id", **roles})

    impossible = copy.deepcopy(model).set_params(warm_start=True)
    impossible.lambdas_ = [[0.0], [0.0]]
    zeros = dd.from_pandas(frame.assign(n=frame.index == 370), 3)
    for call, message in [
        (lambda: fit(changed(n=-1)), "sequence 'd', step 70, column n: -1 is not a count"),
        (lambda: hmmfit.dask.score(model, changed(n=0.5)), "sequence 'd', step 70, column n: 0.5 is not a count"),
        (lambda: hmmfit.dask.fit(impossible, zeros), "sequence 'd', step 70: the sequence is impossible"),
        (lambda: hmmfit.dask.decode(impossible, zeros), "sequence 'd', step 70: the sequence is impossible"),
        (lambda: fit(changed(id=None)), "partition 2, row 103, column id: the row has no sequence id"),
        (lambda: fit(changed().assign(n=np.nan)), "column n has no values"),
        (lambda: fit(changed(), sequence="who"), 'there is no column "who"'),
        (lambda: fit(changed(), labels=[0] * 400), "must be the names of columns"),
        (lambda: hmmfit.dask.fit(hmm.MultinomialHMM(2, n_trials=[1] * 400), changed()), "must be one number"),
        (lambda: fit(changed(), shards=0), "shards must be a whole number"),
        (lambda: fit(divided(frame[:0], frame[:0])), "no observations"),
        (lambda: fit(frame), "must be a Dask DataFrame"),
        (lambda: hmmfit.dask.decode(model, changed().assign(state=1)), "already has a column state"),
    ]:
        with pytest.raises(ValueError, match=re.escape(message)):
            call()
    assert hmmfit.dask.score(impossible, zeros) == -np.inf


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_are_read_as_in_one_process(seed, tmp_path):
    frame = random_table(seed)
    data = dd.from_pandas(frame, 4)
    data.to_parquet(tmp_path, write_index=False)
    model = HMM(2, FAMILIES, n_iter=3, tol=0, plain=True).fit(frame, sequence="id", time="day")
    indexed = divided(frame[:100].set_index(["id", "day"]), frame[100:].set_index(["id", "day"]))
    for same in (data, tmp_path, indexed):
        assert hmmfit.dask.score(model, same) == pytest.approx(model.score(frame), rel=1e-12)
    assert hmmfit.dask.decode(model, data)["state"].compute().tolist() == model.predict(frame).tolist()
    assert_same_fit(model.set_params(warm_start=True), frame, data, shards=3, sequence="id", time="day")


@pytest.mark.parametrize("gaps", [None, "missing", "split", "ignore"])
def test_all_shards_go_by_one_grid(gaps):
    deleted = hourly()[1]
    # By itself, the second sequence would have a step of two hours.
    frame = pd.concat([deleted.assign(id=1), deleted[deleted.index % 2 == 0].assign(id=2)], ignore_index=True)
    frame.loc[5, "x"] = -999
    data = dd.from_pandas(frame, 3)
    model = HMM(2, "gaussian", warm_start=True, plain=True, n_iter=4, tol=0)
    model.parameters_.update(HMM(2).fit(deleted[["x"]]).parameters_)
    timeless = copy.deepcopy(model)
    keywords = {"sequence": "id", "time": "time", "gaps": gaps, "missing": -999}
    assert hmmfit.dask.score(timeless, data, **keywords) == pytest.approx(timeless.score(frame, **keywords), rel=1e-12)
    assert_same_fit(model, frame, data, shards=4, **keywords)


def test_spellings_of_an_id_and_categories_agree_between_partitions():
    parts = [
        pd.DataFrame({"id": name, "status": pd.Categorical(codes)})
        for name, codes in [("caf\u00e9", [200, 404, 200]), ("cafe\u0301", [500, 200, 200])]
    ]
    model = hmmfit.dask.fit(HMM(1), divided(*parts), sequence="id")
    assert model.symbols_ == {"status": ["200", "404", "500"]}
    with pytest.raises(DataError) as caught:
        hmmfit.dask.score(model, divided(parts[0], parts[1].assign(status=pd.Categorical([200, 7, 200]))))
    error = caught.value
    assert (error.partition, error.row, error.sequence, error.step, error.column) == (1, 1, "caf\u00e9", 4, "status")
    numbered = hmmfit.dask.fit(hmm.CategoricalHMM(), dd.from_pandas(pd.DataFrame({"s": [0, 3, 3, 1]}), 2))
    assert numbered.symbols_ == {"s": ["0", "1", "2", "3"]}


def test_a_directory_is_read_as_the_command_reads_it(command, tmp_path):
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "s": ["NA", "b", "c"] * 20})
    parts = {
        "user=a/part-0": frame[:0],
        "user=a/part-1": frame[:25],
        "user=b/part-0": frame[25:],
        "user=b/part-1": frame[:0],
        "user=b/.part-0": frame,
        "_temporary/0/user=a/part-1": frame,
    }
    for name, part in parts.items():
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        part.to_parquet(tmp_path / "data" / f"{name}.parquet", index=False)
    for keywords in ({}, {"sequence": "user"}):
        model = hmmfit.dask.fit(HMM(2, n_iter=2, tol=0), tmp_path / "data", **keywords)
        assert model.symbols_ == {"s": ["NA", "b", "c"]}
        model.save(tmp_path / "model.json")
        expected = json.loads(command("score", tmp_path / "model.json", tmp_path / "data", "--json"))["log_likelihood"]
        assert model.score(frame, [25, 35]) == pytest.approx(expected, rel=1e-12)
        for data in (tmp_path / "data", tmp_path / "data/*"):
            assert hmmfit.dask.score(model, data) == pytest.approx(expected, rel=1e-12)
        assert len(hmmfit.dask.decode(model, tmp_path / "data")) == len(frame)


def test_warnings_reach_the_client():
    frame = pd.DataFrame({"year": np.arange(300), "word": [None, "b", "a"] * 100})
    with pytest.warns(HMMWarning, match="column year counts the rows"):
        model = hmmfit.dask.fit(HMM(1), dd.from_pandas(frame, 2))
    with pytest.warns(HMMWarning, match="300 unseen symbol"):
        hmmfit.dask.decode(model, dd.from_pandas(frame.assign(word="c"), 2)).compute()


def test_the_manual_runs(tmp_path, client):
    names = {"client": client}
    manual = (ROOT / "docs/scaling.md").read_text(encoding="utf-8").replace("s3://bucket", str(tmp_path))
    frame = pd.DataFrame({"user": np.arange(400) // 50, "time": np.arange(400), "clicks": np.arange(400) // 10 % 2 * 9})
    dd.from_pandas(frame, 3).to_parquet(tmp_path / "events")
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(re.sub(r"client = Client.*", "", example), names)
    assert pd.read_parquet(tmp_path / "states")["state"].tolist() == (frame["clicks"] // 9).tolist()


def test_ctrl_c_keeps_the_best_model_so_far(monkeypatch):
    frame, model, statistics = table(GAUSSIAN), start(GAUSSIAN, plain=True, n_iter=10**6), Cluster.statistics

    def interrupted(cluster, model):
        if len(cluster.trace) == 3:
            threading.Timer(0.001, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            monkeypatch.undo()
        return statistics(cluster, model)

    monkeypatch.setattr(Cluster, "statistics", interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        hmmfit.dask.fit(model, dd.from_pandas(frame, 2), sequence="id")
    signal.signal(signal.SIGINT, handler)
    assert model.monitor_.iter >= 2
    assert model.score(frame) == pytest.approx(model.log_likelihood_, rel=1e-12)
    assert_same_parameters(model, start(GAUSSIAN, plain=True, n_iter=model.monitor_.iter).fit(frame, sequence="id"))


@pytest.mark.parametrize("time", [None, "t"])
def test_the_training_data_keeps_its_fitted_start_however_it_is_divided(time):
    # Every sequence begins low, and lacks its fourth step.
    steps = np.tile(np.delete(np.arange(41), 3), 4)
    values = np.random.default_rng(0).normal(6 * (steps // 10 % 2))
    frame = pd.DataFrame({"id": np.repeat([*"abcd"], 40), "t": steps, "x": values})
    roles = {"sequence": "id", "time": time, "columns": "x"}
    local = HMM(2).fit(frame, **roles)
    remote = hmmfit.dask.fit(HMM(2), dd.from_pandas(frame, npartitions=3), shards=2, **roles)
    other = frame.assign(x=frame["x"].mask(frame.index == 0, 3.0))
    for model in [local, remote]:
        assert model.score(frame) == pytest.approx(model.log_likelihood_, abs=1e-8)
        assert model.score(other) != pytest.approx(model.score(other, start="fitted"), abs=1e-2)
        for data, start in [(frame, None), (other, None), (other, "fitted"), (frame[:80], None)]:
            divided = dd.from_pandas(data, npartitions=5)
            assert hmmfit.dask.score(model, divided, start=start) == pytest.approx(model.score(data, start=start))
        decoded = hmmfit.dask.decode(model, dd.from_pandas(other, npartitions=2), posteriors=True).compute()
        np.testing.assert_allclose(decoded[["p0", "p1"]], model.predict_proba(other), atol=1e-12)


def test_the_default_family_is_chosen_as_in_one_process():
    regimes = np.arange(1200) // 40 % 2
    beats = np.random.default_rng(0).normal(60 + 12 * regimes, 2).round().astype(int)
    frame = pd.DataFrame({"id": np.arange(1200) // 100, "beats": beats})
    local = HMM(2).fit(frame, sequence="id")
    remote = hmmfit.dask.fit(HMM(2), divided(frame[:600], frame[600:]), sequence="id")
    assert local.family_ == remote.family_ == "gaussian"
    assert remote.log_likelihood_ == pytest.approx(local.log_likelihood_)
