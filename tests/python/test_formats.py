"""What the first release pickled."""

import pickle

import numpy as np
import pandas as pd
import pytest

from conftest import ROOT
from hmmfit import Shard


@pytest.fixture
def stored():
    pytest.importorskip("numpy", "2", reason="NumPy 2 pickled the arrays")
    return pickle.loads((ROOT / "tests/formats/v1.pickle").read_bytes())


def test_estimators_score_as_they_did_and_infer_no_holes(stored):
    assert stored["estimator"].score(pd.DataFrame(stored["frame"])) == pytest.approx(stored["score"], rel=1e-12)
    X = np.array([[0], [1], [2], [1], [0], [0]])
    assert stored["classic"].score(X) == pytest.approx(stored["classic_score"], rel=1e-12)


def test_shards_and_their_parts_give_the_stored_statistics(stored):
    model = stored["estimator"]
    for shard in (stored["shard"], Shard(stored["model"], stored["corpus"], stored["options"])):
        assert model.statistics(shard).log_likelihood == pytest.approx(stored["statistics"].log_likelihood, rel=1e-12)
    assert stored["compiled"].columns == model.columns_
    assert stored["alphabet"].symbols() == ["u", "v"]
    model.update(stored["statistics"])
