"""Split and cross ranks, rebuilt from the forests and the rows that each of them did not see."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

from hedgerow import KProx, LocalClusters, NumProx, NumProxShare, Outlier, RandomForest, RelProx
from hedgerow.core.rows import Rows
from hedgerow.models.local_clusters import LocalLearner
from hedgerow.models.trees.learners import BreimanLearner, DefaultLearner
from tests.conformal.measures.twins import twin_p, twin_ranks
from tests.estimators.examples import blobs, fitted

FORESTS = {
    "default": (None, DefaultLearner),
    "plain": (RandomForest(10, min_samples_leaf=2), BreimanLearner),
    "local clusters": (LocalClusters(forest=RandomForest(6)), LocalLearner),
}


def rows_of(X):
    return Rows(X, np.zeros(X.shape[1], bool))


@pytest.fixture(params=FORESTS)
def fit_and_spy(request, monkeypatch):
    """Fit a model, and return with it each forest and the rows that it did not train on."""
    forest, learner = FORESTS[request.param]
    grow, grown = learner.grow, []

    def spy(self, sample, *rest):
        grown.append((grow(self, sample, *rest), sample.rows.places()))
        return grown[-1][0]

    def fit(X, y, **settings):
        model = fitted(X, y, forest=forest, folds=3, **settings)
        return model, [(trees, np.setdiff1d(np.arange(len(y)), trained)) for trees, trained in grown]

    monkeypatch.setattr(learner, "grow", spy)
    return fit


@pytest.mark.parametrize("conditional", ["class", "marginal"])
@pytest.mark.parametrize("measure", ["probability", "rfP"])
@pytest.mark.parametrize("calibration", ["split", "cross"])
def test_vote_ranks_are_summed_over_the_rows_that_each_forest_did_not_see(
    fit_and_spy, calibration, measure, conditional
):
    (X, y), new = blobs((50, 20, 10)), blobs((4, 4, 4), 1)[0]
    model, stages = fit_and_spy(X, y, calibration=calibration, measure=measure, conditional=conditional)
    counts = np.zeros((3, 12, 3), int)
    for forest, held in stages:
        scores = 1 - forest.shares(rows_of(X[held]), measure == "rfP")[np.arange(len(held)), y[held]]
        for (row, label), own in np.ndenumerate(1 - forest.shares(rows_of(new), measure == "rfP")):
            pool = scores[(y[held] == label) | (conditional == "marginal")]
            counts[:, row, label] += ((pool > own).sum(), (pool == own).sum(), len(pool))
    np.testing.assert_array_equal(model.predict_p(new), twin_p(counts))
    calibrating = np.concatenate([held for _, held in stages])
    assert len(set(calibrating)) == len(calibrating) == (24 if calibration == "split" else 80)
    if conditional == "class":
        assert all(np.abs(np.bincount(y[held]) - np.bincount(y) * len(held) / 80).max() < 1 for _, held in stages)


@pytest.mark.parametrize("conditional", ["class", "marginal"])
@pytest.mark.parametrize("measure", [KProx(4), RelProx(4), NumProx(), NumProxShare(0.2), Outlier()], ids=repr)
@pytest.mark.parametrize("calibration", ["split", "cross"])
def test_proximity_ranks_are_summed_likewise(fit_and_spy, calibration, measure, conditional):
    X, y = blobs((30, 12, 6))
    X = X.round()
    new = np.vstack([X[:1], blobs((1, 1), 1)[0]])
    model, stages = fit_and_spy(X, y, calibration=calibration, measure=measure, conditional=conditional)
    leaves = [(forest.leaves(rows_of(X[held])), y[held], forest.leaves(rows_of(new))) for forest, held in stages]
    counts = sum(twin_ranks(measure, *part, 3, conditional == "marginal") for part in leaves)
    np.testing.assert_array_equal(model.predict_p(new), twin_p(counts))


@pytest.mark.parametrize("conditional", ["class", "marginal"])
@pytest.mark.parametrize("measure", ["probability", "relProx", "outlier"])
def test_added_rows_calibrate_as_if_they_had_been_there(measure, conditional):
    forest, (X, y) = FrozenEstimator(RandomForest(10, random_state=0).fit(*blobs(seed=1))), blobs()
    whole = fitted(X, y, forest=forest, measure=measure, conditional=conditional)
    parts = fitted(X[:50], y[:50], forest=forest, measure=measure, conditional=conditional)
    parts.predict_p(X)
    parts.add_calibration(X[50:51], y[50:51]).add_calibration(X[:0], y[:0]).add_calibration(X[51:], y[51:])
    np.testing.assert_array_equal(parts.predict_p(X + 0.1), whole.predict_p(X + 0.1))
    assert parts.guarantees_ == whole.guarantees_
    assert parts.class_counts_.tolist() == [90, 40]


@pytest.mark.parametrize("calibration", ["split", "oob", "cross", "transductive", "local"])
def test_every_scheme_counts_each_added_row_once(calibration):
    model = fitted(*blobs(), calibration=calibration)
    before = [promise.calibration_rows for promise in model.guarantees_.values()]
    far = np.full((7, 3), 50.0)
    p_before = model.predict_p(far[:1])[0, 0]
    model.add_calibration(far, [0] * 7)
    assert [promise.calibration_rows for promise in model.guarantees_.values()] == [before[0] + 7, before[1]]
    assert model.predict_p(far[:1])[0, 0] > p_before
