"""A row's answer depends on nothing but the row and the model."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from hedgerow import LocalClusters, RandomForest
from tests.estimators.examples import claims, fitted

MODELS = {
    "default": {"forest": None},
    "split": {"calibration": "split", "measure": "rfP"},
    "proximity": {"measure": "relProx", "folds": 2},
    "marginal": {"measure": "outlier", "conditional": "marginal"},
    "segments": {"segments": "city"},
    "local clusters": {"forest": LocalClusters(forest=RandomForest(5)), "folds": 2},
    "another library": {"forest": LogisticRegression(), "folds": 2},
    "transductive": {"calibration": "transductive"},
}


def new_rows(name):
    return claims((8, 8) if name == "transductive" else (400, 200), 1)[0]


@pytest.mark.parametrize("smoothing", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_alone_shuffled_in_chunks_or_on_two_threads(name, smoothing):
    one, two = (fitted(*claims(), smoothing=smoothing, n_jobs=jobs, **MODELS[name]) for jobs in (1, 2))
    X = new_rows(name)
    expected, order = one.predict_p(X), np.random.default_rng(0).permutation(len(X))
    np.testing.assert_array_equal(two.predict_p(X), expected)
    for rows in (order, *np.array_split(order, 3), *order[:4, None]):
        np.testing.assert_array_equal(two.predict_p(X.iloc[rows]), expected[rows])


@pytest.mark.parametrize("name", MODELS)
def test_several_threads_share_a_model_from_its_first_prediction(name):
    X = new_rows(name)
    expected, model = fitted(*claims(), **MODELS[name]).predict_p(X), fitted(*claims(), n_jobs=2, **MODELS[name])
    with ThreadPoolExecutor(3) as threads:
        for start, p in enumerate(threads.map(lambda start: model.predict_p(X[start:]), range(6))):
            np.testing.assert_array_equal(p, expected[start:])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_fits_and_predicts_after_its_parent_used_threads():
    (X, y), new = claims(), np.random.default_rng(0).normal(size=(600, 2))
    X = X.iloc[:, :2].to_numpy()
    expected = fitted(X, y, n_jobs=2).predict_p(new)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(fitted(X, y, n_jobs=2).predict_p(new), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_after_fit_levels_and_smoothing_take_effect_and_the_rest_wait_for_the_next_fit():
    X, y = claims()
    model = fitted(X, y)
    p = model.predict_p(X)
    model.set_params(alpha=0.3, measure="kProx", conditional="marginal", calibration="split", random_state=5)
    np.testing.assert_array_equal(model.predict_set(X), p > 0.3)
    assert (model.guarantees_["ok"].scheme, model.guarantees_["ok"].conditional) == ("oob", "class")
    assert (model.set_params(smoothing=True).predict_p(X) < p).all()
