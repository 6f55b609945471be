import numpy as np
import pandas as pd
import pytest
from lightgbm import Dataset, train
from scipy.special import logit, softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from hedgerow import BrokenFeedError, Precomputed
from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.probabilities import Probabilities
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.core.errors import HedgerowError, HedgerowWarning
from hedgerow.estimators.classifier import ConformalForestClassifier
from hedgerow.metrics.evaluation import evaluate
from hedgerow.modelfile import load
from hedgerow.report.page import write_report
from tests.estimators.examples import blobs, fitted
from tests.models.test_external import ranked


def chances(rows, classes, seed):
    random = np.random.default_rng(seed)
    y = random.choice(classes, rows, p=softmax(-np.arange(classes)))
    return softmax(random.normal(size=(rows, classes)) + 2 * np.eye(classes)[y], axis=1), y


@pytest.mark.parametrize("classes", [2, 4])
def test_p_values_are_ranks_within_each_class_and_survive_a_file(classes, tmp_path):
    (X, y), new = chances(300, classes, 0), chances(40, classes, 1)[0]
    X, new = X.round(2), new.round(2)
    model = fitted(X, y, forest="precomputed")
    np.testing.assert_array_equal(model.predict_p(new), ranked(X, new, y))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").predict_p(new), ranked(X, new, y))


@pytest.mark.parametrize(
    "scale", [logit, lambda p: 1e-30 * p, lambda p: 300 + 1e9 * p, lambda p: pd.Series(p, name="risk")]
)
def test_one_column_on_any_rising_scale_gives_the_same_answers(scale):
    (X, y), new = chances(300, 2, 0), chances(40, 2, 1)[0]
    model, expected = fitted(scale(X[:, 1]), y, forest="precomputed"), fitted(X, y, forest="precomputed")
    np.testing.assert_array_equal(model.predict_p(scale(new[:, 1])), expected.predict_p(new))
    found = Probabilities.calibrate(model).predict(scale(new[:, 1]))
    np.testing.assert_allclose(found, Probabilities.calibrate(expected).predict(new), atol=0.05)


def test_columns_are_matched_to_labels_by_their_names_or_as_told():
    X, codes = chances(300, 2, 0)
    y, expected = np.array(["fraud", "not fraud"])[codes], fitted(X, codes, forest="precomputed").predict_p(X)
    for table, forest in [
        ({"P(not fraud)": X[:, 1], "P(fraud)": X[:, 0]}, "precomputed"),
        ({"fraud_score": X[:, 0]}, "precomputed"),
        ({"other": X[:, 1] ** 2, "risk": X[:, 0]}, Precomputed({"fraud": "risk"})),
    ]:
        np.testing.assert_array_equal(fitted(table, y, forest=forest).predict_p(table), expected)
    with pytest.warns(HedgerowWarning, match="taken for class 'not fraud' are lower"):
        ConformalForestClassifier("precomputed").fit({"risk": X[:, 0]}, y)


def test_columns_with_a_role_are_not_scores():
    X, y = chances(600, 2, 0)
    table = pd.DataFrame({"region": np.arange(600) % 2, "score": X[:, 1], "amount": 1.0})
    p = fitted(table, y, forest="precomputed", segments="region", weight="amount").predict_p(table)
    np.testing.assert_array_equal(p[::2], ranked(X[::2], X[::2], y[::2]))


def test_every_tool_takes_a_model_of_scores(tmp_path):
    (X, y), (new, truth) = chances(3000, 2, 0), chances(2000, 2, 1)
    model, scores = fitted(logit(X[:, 1]), y, forest="precomputed"), logit(new[:, 1])
    assert evaluate(model, scores, truth).verdicts == {"kept", "no promise"}
    write_report(model, model.assess(scores), truth, tmp_path / "report.html")
    assert truth[triage(model, scores).decisions == "accept"].sum() / truth.sum() < 0.08
    assert truth[shortlist(model, scores, fdr=0.2).positions].mean() > 0.75
    assert Probabilities.calibrate(model).predict(scores)[:, 1].mean() == pytest.approx(truth.mean(), abs=0.02)
    assert not Monitor(model).update(scores, truth).alarms
    assert Monitor(model).update(scores - 2, truth).alarms


@pytest.mark.parametrize(
    ("X", "settings", "message"),
    [
        (np.ones((4, 3)), {}, "3 column.s. of scores for the 2 classes"),
        ([0.1, np.nan, 0.3, 0.4], {}, "score in row 2 is missing"),
        ({"risk": ["low", "high", "low", "high"]}, {}, "'risk' must hold numbers"),
        (np.ones((4, 2)), {"measure": "kProx"}, "no leaves"),
        (np.ones((4, 2)), {"measure": "rfP"}, "no trees that vote"),
        (np.ones((4, 2)), {"calibration": "oob"}, "use calibration='auto' or 'proven' or 'split'"),
    ],
)
def test_mistakes_are_named(X, settings, message):
    with pytest.raises(HedgerowError, match=message):
        fitted(X, [0, 1, 0, 1], forest="precomputed", **settings)


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda model: model])
def test_an_object_that_only_gives_scores_works_frozen(wrap):
    class Vendor:
        def predict_proba(self, X):
            return inner.predict_proba(X)

    (X, y), inner = blobs(seed=1), LogisticRegression().fit(*blobs())
    booster = train({"objective": "binary", "verbose": -1, "num_threads": 1}, Dataset(*blobs()), 5)
    for model, scores in ((Vendor(), inner.predict_proba(X)[:, 1]), (booster, booster.predict(X))):
        expected = fitted(scores, y, forest="precomputed").predict_p(scores)
        np.testing.assert_array_equal(fitted(X, y, forest=wrap(model)).predict_p(X), expected)


def test_percentages_are_a_broken_feed_and_another_class_ratio_is_not():
    random = np.random.default_rng(0)
    y = random.random(20_000) < 0.02
    chances = 1 / (1 + np.exp(-random.normal(np.where(y, 1, -8), 2)))
    for rows in (np.arange(5000), np.flatnonzero(y | (random.random(len(y)) < 0.02))):
        model = ConformalForestClassifier("precomputed").fit(chances[rows], y[rows])
        for sound in (chances, chances[y], chances[~y], np.append(chances[:50], 70)):
            assert model.predict_set(sound).any()
        with pytest.raises(BrokenFeedError, match="percent"):
            model.predict_set(100 * chances)
