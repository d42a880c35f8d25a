"""Behaving as Python users expect: scikit-learn, pickles, threads, signals and forks."""

import copy
import functools
import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import hmmfit
from conftest import LENGTHS, ROOT, build, draw
from hmmfit import HMM, NotFittedError, hmm

DIAGONAL = ("GaussianHMM", "diag")


def test_clone_pickle_and_copy(kind):
    X = draw(kind)
    model = build(hmm, kind, n_iter=3).fit(X, LENGTHS)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert (twin.bic(X), twin.monitor_) == (model.bic(X), model.monitor_)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).score(X)


def test_grid_search(two_levels):
    search = GridSearchCV(hmm.GaussianHMM(transmat_prior=2, startprob_prior=2), {"n_components": [1, 2]}, cv=KFold(2))
    assert (
        repr(search.fit(two_levels[0]).best_estimator_)
        == "GaussianHMM(n_components=2, startprob_prior=2, transmat_prior=2)"
    )
    with pytest.raises(ValueError, match="no parameter 'states'"):
        HMM().set_params(states=2)


def test_edits_in_place_take_effect():
    X, model, other = draw(DIAGONAL), build(hmm, DIAGONAL), build(hmm, DIAGONAL)
    means = model.means_
    model.score(X)
    means[0] += 1
    other.means_ = means
    assert model.score(X) == other.score(X) != build(hmm, DIAGONAL).score(X)
    model.transmat_[1, 0] += 0.5
    with pytest.raises(ValueError, match=r"transitions row 1: the probabilities sum to 1\.5"):
        model.score(X)


@pytest.mark.parametrize(
    "borrow",
    [
        lambda model: lambda: model.means_,
        lambda model: model.means_[:, :2].view,
        lambda model: functools.partial(model.parameters_.get, "means"),
        lambda model: functools.partial(getattr, copy.copy(model), "means_"),
    ],
    ids=["attribute", "view", "dictionary", "shallow copy"],
)
def test_an_edit_is_noticed_however_the_array_was_reached(borrow):
    X, model = draw(DIAGONAL), build(hmm, DIAGONAL)
    before, means = model.score(X), borrow(model)
    assert model.score(X) == model.score(X) == before
    means()[0] += 1
    assert model.score(X) != before


def test_the_wrong_width_is_refused():
    for width in (3, 5):
        with pytest.raises(ValueError, match=f"4 column.*but the data has {width}"):
            build(hmm, DIAGONAL).score(np.zeros((9, width)))


def test_single_precision_probabilities_need_no_warning():
    X, model = draw(DIAGONAL), build(hmm, DIAGONAL)
    model.transmat_ = model.transmat_.astype(np.float32)
    assert model.score(X) == pytest.approx(build(hmm, DIAGONAL).score(X))


def test_parameters_must_match_n_components():
    model = build(hmm, DIAGONAL).set_params(n_components=2)
    for call in (model.fit, model.score):
        with pytest.raises(ValueError, match="n_components is 2"):
            call(draw(DIAGONAL))


def test_missing_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        hmmfit.load(tmp_path / "model.json")
    with pytest.raises(FileNotFoundError):
        build(hmm, DIAGONAL).save(tmp_path / "nowhere" / "model.json")


def test_verbose_prints_each_update(capsys):
    model = build(hmm, DIAGONAL, n_iter=3, verbose=True).fit(draw(DIAGONAL))
    lines = capsys.readouterr().err.splitlines()
    assert f"{model.log_likelihood_:.8f}" in lines[2]
    assert len(lines) == 4 and lines[3].startswith("not converged after 3")


def fit_large(n_jobs):
    X = build(hmm, DIAGONAL).sample(100_000, random_state=0)[0]
    model = build(hmm, DIAGONAL, n_iter=2, n_jobs=n_jobs).fit(X)
    return model.score(X), model.score(X[:500]), pickle.loads(pickle.dumps(model)).means_.tolist()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_thread_counts_and_forked_children_give_the_same_bits():
    jobs = [None, 1, 3]
    expected = [fit_large(n_jobs) for n_jobs in jobs]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(fit_large, jobs).get(timeout=60) == expected == expected[:1] * 3


def test_other_threads_run_during_a_call():
    model, gate, ran = build(hmm, DIAGONAL), threading.Event(), []
    packed = model._pack(np.zeros((2_000_000, 4)), None, {})[1]
    thread = threading.Thread(target=lambda: ran.append(gate.wait()))
    interval = sys.getswitchinterval()
    # Now the other thread can run only if the call gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.set()
        assert any(packed.score() and ran for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


ENDLESS_FIT = """
import numpy as np, hmmfit
X, model = np.random.default_rng(0).normal(size=200_000), hmmfit.HMM(3, plain=True, n_iter=10**9, tol=0, verbose=True)
try:
    model.fit(X)
except KeyboardInterrupt:
    print(model.monitor_.converged, np.isclose(model.score(X), model.log_likelihood_))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_stops_a_fit_and_keeps_the_model_so_far():
    handled = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", handled + ENDLESS_FIT], **pipes) as child:
        try:
            assert child.stderr.readline().startswith("update")
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "False True\n"
        finally:
            child.kill()


LIMITED = """
import os, resource, time, warnings
import numpy as np, hmmfit

def status(name):
    return int(next(line for line in open("/proc/self/status") if line.startswith(name)).split()[1])

def leave(mebibytes):
    limit = (status("VmSize") << 10) + (mebibytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))

warnings.simplefilter("ignore")
X = np.random.default_rng(0).normal(size=(2_000_000, 1))
model = hmmfit.hmm.GaussianHMM(100, n_jobs=2)
model.startprob_, model.transmat_ = np.full(100, 0.01), np.full((100, 100), 0.01)
model.means_, model.covars_ = np.arange(100.0)[:, None], np.ones((100, 1))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def output_of(script):
    command = [sys.executable, "-c", LIMITED + script]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout


@on_linux
def test_requests_beyond_a_limit_raise_memory_errors():
    calls = [
        "model.sample(10**12)",
        "model.sample(10**8)",
        "model.predict_proba(X)",
        "model.filter(X)",
        "model._compute_log_likelihood(X)",
        "model.report(X)",
        "model.forecast(X[:9], steps=10**6)",
        "model.score(np.broadcast_to(0.0, (10**9, 1)))",
        "hmmfit.HMM(4000).fit(X[:5000])",
        "hmmfit.HMM(1500).fit(X[:5000])",
        "hmmfit.HMM(50, 'gaussian:full').fit(X.reshape(-1, 1000))",
        "hmmfit.select(X[:5000], n_components=1500)",
        "hmmfit.HMM(2, n_jobs=1000).fit(X[:100])",
    ]
    script = f"""
leave(300)
for call in {calls}:
    try:
        eval(call)
    except MemoryError:
        print(call)
print(np.isclose(hmmfit.HMM(1).fit(X).means_[0, 0], X.mean()))
"""
    assert output_of(script).splitlines() == [*calls, "True"]


@on_linux
def test_threads_that_could_not_start_can_start_later():
    script = """
leave(1)
try:
    hmmfit.HMM(1).fit([1.5, 2.5])
except MemoryError as error:
    print("n_jobs" in str(error))
leave(2000)
print(hmmfit.HMM(1).fit([1.5, 2.5]).means_[0, 0])
"""
    assert output_of(script) == "True\n2.0\n"


@on_linux
def test_pools_do_not_pile_up():
    script = """
most = status("Threads") + 19 + 20
for n_jobs in range(1, 21):
    model.set_params(n_jobs=n_jobs).score(X[:10])
# The threads of the other pools are on their way out.
while status("Threads") > most:
    time.sleep(0.01)
print(True)
"""
    assert output_of(script) == "True\n"


def test_the_manual_runs(tmp_path, monkeypatch, recwarn):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(example, names)
    assert names["ranking"][0].states == 2
