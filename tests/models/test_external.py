import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from hedgerow import HedgerowError, KProx, LocalClusters, NumProx, NumProxShare, Outlier, RandomForest, RelProx
from tests.conformal.measures.twins import twin_p, twin_ranks
from tests.estimators.examples import blobs, claims, fitted

NAMES = ["amount paid", "age", "days open"]


def table(sizes, seed):
    X, y = blobs(sizes, seed)
    return pd.DataFrame(X, columns=NAMES), y


def apply(model, X):
    return model.apply(X)


def lightgbm_leaves(model, X):
    return model.predict(X, pred_leaf=True)


def bagged_leaves(model, X):
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    trees = [(member[-1] if hasattr(member, "steps") else member, columns) for member, columns in pairs]
    return np.column_stack([tree.apply(X.to_numpy()[:, columns]) for tree, columns in trees])


ENSEMBLES = {
    "scikit-learn": (RandomForestClassifier(6), apply),
    "one tree": (DecisionTreeClassifier(max_depth=3), apply),
    "boosting": (GradientBoostingClassifier(n_estimators=3), lambda model, X: model.apply(X.to_numpy())),
    "bagging": (BaggingClassifier(n_estimators=4, max_features=2), bagged_leaves),
    "imbalanced-learn": (BalancedRandomForestClassifier(6), apply),
    "balanced bagging": (BalancedBaggingClassifier(n_estimators=4), bagged_leaves),
    "XGBoost": (XGBClassifier(n_estimators=4, n_jobs=1), apply),
    "XGBoost, one tree": (XGBClassifier(n_estimators=1, n_jobs=1), apply),
    "LightGBM": (LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1), lightgbm_leaves),
    "LightGBM, one tree": (LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1), lightgbm_leaves),
}


def ranked(own, new, y):
    """Class-pool p-values from each calibration row's support and each new row's, where less is stranger."""
    pools = [own[y == label, label] for label in range(new.shape[1])]
    return np.array(
        [[((pool <= s).sum() + 1) / (len(pool) + 1) for pool, s in zip(pools, row, strict=True)] for row in new]
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ENSEMBLES)
def test_a_frozen_ensemble_matches_its_twin_with_columns_in_any_order(name, classes):
    estimator, leaves_of = ENSEMBLES[name]
    estimator = clone(estimator).set_params(random_state=0).fit(*table((60, 40, 30)[:classes], 0))
    (X, y), (new, _) = table((12, 7, 3)[:classes], 1), table((2, 1), 2)
    shuffled, shuffled_new = X[NAMES[::-1]].assign(extra="x"), new[np.roll(NAMES, 1)]
    leaves, new_leaves = (np.reshape(leaves_of(estimator, rows), (len(rows), -1)) for rows in (X, new))
    for measure in (KProx(3), RelProx(), NumProx(), NumProxShare(), Outlier()):
        model = fitted(shuffled, y, forest=FrozenEstimator(estimator), measure=measure, conditional="marginal")
        expected = twin_p(twin_ranks(measure, leaves, y, new_leaves, classes, True))
        np.testing.assert_array_equal(model.predict_p(shuffled_new), expected)
    np.testing.assert_array_equal(model.predict_p(shuffled_new[:1]), expected[:1])
    p = fitted(shuffled, y, forest=FrozenEstimator(estimator)).predict_p(shuffled_new)
    np.testing.assert_array_equal(p, ranked(*(estimator.predict_proba(rows).round(12) for rows in (X, new)), y))


@pytest.mark.parametrize("kind", [RandomForestClassifier, BalancedRandomForestClassifier])
def test_rfp_counts_the_votes_of_another_librarys_trees(kind):
    (X, y), new = blobs(seed=1), blobs((5, 5), 2)[0]
    forest = kind(7, min_samples_leaf=5, random_state=0).fit(*blobs())
    votes = [sum(np.eye(2)[tree.predict(rows).astype(int)] for tree in forest.estimators_) for rows in (X, new)]
    model = fitted(X, y, forest=FrozenEstimator(forest), measure="rfP")
    np.testing.assert_array_equal(model.predict_p(new), ranked(*votes, y))


def test_a_bagging_model_reads_lists_and_unnamed_frames():
    (X, y), forest = blobs(seed=1), FrozenEstimator(BaggingClassifier(n_estimators=3, max_features=2).fit(*blobs()))
    expected = fitted(X, y, forest=forest, measure="kProx").predict_p(X)
    for rows in (X.tolist(), pd.DataFrame(X)):
        np.testing.assert_array_equal(fitted(rows, y, forest=forest, measure="kProx").predict_p(rows), expected)


@pytest.mark.parametrize("measure", ["probability", "rfP", "kProx"])
def test_our_forest_gives_the_same_evidence_inside_a_pipeline(measure):
    forest, (X, y) = RandomForest(9, balanced=True, min_samples_leaf=3, random_state=0).fit(*blobs()), blobs(seed=1)
    alone, inside = (fitted(X, y, forest=FrozenEstimator(f), measure=measure) for f in (forest, make_pipeline(forest)))
    np.testing.assert_allclose(
        inside.predict_p(X + 0.1), alone.predict_p(X + 0.1), atol=0.03 * (measure == "probability")
    )


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        RidgeClassifier(),
        SVC(class_weight={"ok": 1, "fraud": 2, "error": 3}),
        make_pipeline(make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), [0])), SVC()),
        *(ENSEMBLES[name][0] for name in ("scikit-learn", "XGBoost", "LightGBM")),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_unfitted_classifier_takes_text_and_gaps_and_is_seeded(estimator):
    (X, y), (new, truth) = claims((120, 80, 60)), claims((99, 99, 99), 1)
    first, second = (fitted(X, y, forest=estimator, folds=2) for _ in range(2))
    np.testing.assert_array_equal(first.predict_p(new), second.predict_p(new[new.columns[::-1]]))
    assert (first.predict(new) == truth).mean() > 0.5
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize("name", ["scikit-learn", "XGBoost", "LightGBM"])
@pytest.mark.parametrize("sizes", [(40, 1), (1, 40, 40)])
def test_a_fold_may_lack_a_class(name, sizes):
    X, y = blobs(sizes, gap=8)
    p = fitted(X, y, forest=ENSEMBLES[name][0], folds=2).predict_p(X)
    assert p.shape == (len(y), len(sizes))
    assert p[np.arange(len(y)), y].min() > 0.02


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LogisticRegression(), "is not fitted"),
        (LocalClusters(), "cannot be frozen"),
        (LinearRegression().fit(*blobs()), "not a classifier"),
        (DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]]), "one target"),
        (LogisticRegression().fit(table((9, 9), 0)[0].rename(columns={"age": "born"}), [0, 1] * 9), "born"),
        (SVC(decision_function_shape="ovo").fit(*table((9, 9, 9), 0)), "one decision value for each class"),
    ],
)
def test_a_frozen_model_that_cannot_serve_is_refused(estimator, message):
    with pytest.raises(HedgerowError, match=message):
        fitted(*table((20, 20), 0), forest=FrozenEstimator(estimator))
