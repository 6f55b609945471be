import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from hedgerow.conformal.class_clusters import cluster_classes
from hedgerow.conformal.pools.base import Examples
from hedgerow.core.errors import HedgerowError
from hedgerow.metrics.evaluation import evaluate
from hedgerow.modelfile import load
from tests.estimators.examples import blobs, fitted

SHARES = softmax(-1.2 * np.log(np.arange(1, 41)))


def long_tail(rows, seed):
    """Every other class is hard to tell."""
    random = np.random.default_rng(seed)
    y = np.append(np.arange(40), random.choice(40, rows, p=SHARES))
    return softmax(random.normal(size=(len(y), 40)) + np.eye(40)[y] * (2 + 3 * (y % 2))[:, None], axis=1), y


def test_each_cluster_keeps_alpha_with_smaller_sets_than_class_pools():
    errors, sizes = [], []
    for seed in range(25):
        (X, y), (new, truth) = long_tail(2000, seed), long_tail(3000, 100 + seed)
        model = fitted(X, y, forest="precomputed", conditional="clustered", random_state=seed)
        result = evaluate(model, new, truth)
        errors += [cluster.error for cluster in result.clusters.values()]
        sizes.append(result.mean_set_size / fitted(X, y, forest="precomputed").predict_set(new).sum(axis=1).mean())
    assert 0.03 < np.mean(errors) < 0.05 + 3 * stats.sem(errors)
    assert np.mean(sizes) < 0.7
    common, rare = model.guarantees_[0], model.guarantees_[39]
    assert (common.cluster, common.for_class, rare.for_class) == ((0,), True, False)
    assert (result.classes[0].verdict, result.classes[39].verdict) == ("kept", "no promise")


def test_a_label_is_ranked_among_the_rows_of_its_cluster_that_did_not_choose_it(tmp_path):
    (X, y), new = long_tail(1500, 0), long_tail(5, 1)[0]
    fitted(X, y, forest="precomputed", conditional="clustered").save(tmp_path / "model")
    model = load(tmp_path / "model")
    pooled = model.calibration_.examples()
    assert len(pooled.labels) == 1155
    for label, promise in model.guarantees_.items():
        scores = pooled.scores[np.isin(pooled.labels, promise.cluster)]
        expected = ((scores >= -new[:, label, None]).sum(axis=1) + 1) / (promise.calibration_rows + 1)
        np.testing.assert_array_equal(model.predict_p(new)[:, label], expected)


def test_easy_and_hard_classes_fall_into_different_clusters():
    labels = np.arange(600) % 20
    scores = np.random.default_rng(0).normal(9.0 * (labels % 2))
    clusters = cluster_classes(Examples(scores, labels), 20, 0)
    assert not set(clusters[::2]) & set(clusters[1::2])


@pytest.mark.parametrize(
    ("settings", "message"), [({"calibration": "oob"}, "needs held-out rows"), ({"measure": "kProx"}, "each row alone")]
)
def test_what_cannot_be_clustered_is_refused(settings, message):
    with pytest.raises(HedgerowError, match=message):
        fitted(*blobs(), conditional="clustered", **settings)
