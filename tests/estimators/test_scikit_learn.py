import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from hedgerow import ConformalForestClassifier, KProx, LocalClusters, RandomForest
from tests.estimators.examples import REPEATS_DIFFER, blobs, claims, fitted, small_model

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


@parametrize_with_checks([ConformalForestClassifier()], expected_failed_checks=lambda _: REPEATS_DIFFER)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_pipeline_under_cross_validation():
    assert cross_val_score(make_pipeline(StandardScaler(), small_model()), *blobs(gap=3), cv=3).min() > 0.9


def test_a_search_reaches_the_forests_and_the_measures_settings():
    grid = {"forest__max_depth": [1, None], "measure__k": [2, 9]}
    search = GridSearchCV(small_model(measure=KProx(), folds=2), grid, cv=2, error_score="raise").fit(*claims())
    assert len(set(search.cv_results_["mean_test_score"])) > 2
    assert search.best_estimator_.calibration_.scoring.measure.k == search.best_params_["measure__k"]


@pytest.mark.parametrize(
    "settings",
    [{}, {"measure": "outlier"}, {"calibration": "transductive"}, {"forest": LocalClusters(forest=RandomForest(5))}],
    ids=str,
)
def test_clone_and_pickle_before_and_after_predicting(settings):
    X, y = claims()
    model = fitted(X, y, **settings)
    fresh, expected = pickle.dumps(model), model.predict_p(X[:9])
    for copy in (pickle.loads(fresh), pickle.loads(pickle.dumps(model)), clone(model).fit(X, y)):
        np.testing.assert_array_equal(copy.predict_p(X[:9]), expected)
