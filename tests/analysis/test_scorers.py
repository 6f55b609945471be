import pickle

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest
from hedgerow.metrics import evaluate, false_alarm_scorer, fuzziness_scorer, set_size_scorer

RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(900) < 0.3).astype(int)
X = 100 + RANDOM.normal(size=(900, 3)) + 1.5 * Y[:, None]


def estimator():
    return ConformalForestClassifier(RandomForest(20), calibration="split", random_state=0)


@pytest.mark.parametrize("make", [set_size_scorer, false_alarm_scorer, fuzziness_scorer])
def test_a_search_prefers_a_forest_to_a_model_that_knows_nothing(make):
    scorer = pickle.loads(pickle.dumps(make()))
    grid = {"forest": [DummyClassifier(), RandomForest(20, min_samples_leaf=10)]}
    search = GridSearchCV(estimator(), grid, scoring=scorer, cv=2, error_score="raise").fit(X, Y)
    assert search.best_index_ == 1
    assert scorer(search, X, Y) == scorer(search.best_estimator_, X, Y)


def test_a_pipeline_is_scored_on_its_transformed_rows():
    steps = [("scale", StandardScaler()), ("skip", "passthrough"), ("inner", make_pipeline(estimator()))]
    pipeline = Pipeline(steps).fit(X[:600], Y[:600])
    expected = evaluate(pipeline[-1][-1], pipeline[0].transform(X[600:]), Y[600:], 0.1)
    assert set_size_scorer(0.1)(pipeline, X[600:], Y[600:]) == -expected.class_averaged_set_size
    assert false_alarm_scorer(0.1)(pipeline, X[600:], Y[600:]) == -expected.classes[1].false_alarms
    assert false_alarm_scorer(0.1, label=0)(pipeline, X[600:], Y[600:]) == -expected.classes[0].false_alarms
    assert fuzziness_scorer()(pipeline, X[600:], Y[600:]) == -expected.observed_fuzziness


def test_another_kind_of_model_is_refused():
    with pytest.raises(HedgerowError, match="not DummyClassifier"):
        fuzziness_scorer()(DummyClassifier().fit(X, Y), X, Y)
