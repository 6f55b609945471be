"""Pools must grow in step with their rows, and no faster."""

import pickle
import tracemalloc

import numpy as np
import pytest

from hedgerow import RandomForest
from hedgerow.conformal.pools.leaf_index import SharedLeaves
from hedgerow.conformal.pools.neighbours import MOST_NEIGHBOURS
from hedgerow.conformal.schemes.oob import MOST_PAIRED
from tests.estimators.examples import blobs, fitted


@pytest.mark.parametrize("trees", [5, 254, 255])
@pytest.mark.parametrize("rows", [1, 63, 64, 65, 3000])
def test_shared_leaves_equal_a_direct_count(rows, trees):
    leaves, new = np.random.default_rng(rows).geometric(0.4, (2, rows, trees)).astype(np.uint32)
    new = np.vstack([leaves[:1], new[:9]])
    ((_, shared),) = SharedLeaves(leaves).blocks(new)
    np.testing.assert_array_equal(shared[:, :rows], (new[:, None] == leaves).sum(axis=2))


def test_a_proximity_measure_on_120_000_rows_takes_memory_linear_in_them():
    X, y = blobs((110_000, 10_000))
    settings = {"forest": RandomForest(4, max_depth=8), "measure": "relProx", "conditional": "marginal"}
    fitted(X[:500], y[:500], **settings).predict_p(X[:9])  # Compiling is not part of the measurement.
    tracemalloc.start()
    model = fitted(X, y, **settings)
    model.predict_p(X[:2000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.guarantees_[0].calibration_rows == 36_000
    assert peak < 400 * len(X)


def test_one_leaf_that_holds_most_rows_does_not_enlarge_the_model():
    X, y = blobs((3000, 1000))
    crowded = np.where(np.arange(4000)[:, None] < 3800, 0, X)
    models = [fitted(table, y, measure="kProx", calibration="split") for table in (X, crowded)]
    for model in models:
        model.predict_p(X[:5])
    assert len(pickle.dumps(models[1])) <= len(pickle.dumps(models[0]))


def test_pools_that_are_searched_in_full_are_capped_and_keep_every_rare_row():
    X, y = blobs((60_000, 100))
    paired = fitted(X, y, forest=RandomForest(2, max_depth=3), calibration="oob").guarantees_
    assert [promise.calibration_rows for promise in paired.values()] == [MOST_PAIRED, 100]
    near = fitted(X, y, forest=RandomForest(1), measure="kProx", calibration="split", holdout=0.9).guarantees_
    assert [promise.calibration_rows for promise in near.values()] == [MOST_NEIGHBOURS - 90, 90]
