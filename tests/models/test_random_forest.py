import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest
from tests.estimators.examples import REPEATS_DIFFER

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
each_forest = pytest.mark.parametrize("forest", [None, RandomForest(40)], ids=["default", "breiman"])


def held_out_auc(forest, X, y):
    half = len(y) // 2
    model = ConformalForestClassifier(forest, random_state=0).fit(X[:half], y[:half])
    return roc_auc_score(y[half:], -model.assess(X[half:]).scores[:, 1])


@parametrize_with_checks([RandomForest(10)], expected_failed_checks=lambda _: REPEATS_DIFFER)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "table", [make_classification(3000, 20, n_informative=6, random_state=0), load_digits(return_X_y=True)]
)
def test_it_is_as_accurate_as_scikit_learns(table):
    X, y = table
    ours, theirs = (
        kind(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
        for kind in (RandomForest, RandomForestClassifier)
    )
    assert ours > theirs - 0.015


def test_a_split_lies_in_the_middle_of_a_gap_even_for_a_sampled_class():
    values = np.append(np.linspace(0, 1, 5000), np.linspace(10, 11, 20))
    forest = RandomForest(balanced=True, random_state=0).fit(values[:, None], values > 5)
    assert forest.leaf_shares([[0.999], [4.0], [7.0]])[:, 1].tolist() == [0, 0, 1]


@each_forest
def test_thousands_of_categories_are_learnt(forest):
    random = np.random.default_rng(0)
    shops = random.integers(2000, size=30_000)
    y = random.random(len(shops)) < np.where(random.random(2000) < 0.2, 0.9, 0.02)[shops]
    assert held_out_auc(forest, pd.DataFrame({"shop": [f"shop {shop}" for shop in shops]}), y) > 0.9


@each_forest
def test_meaningless_categories_do_not_drown_a_real_signal(forest):
    X, y = make_classification(4000, 6, n_informative=4, flip_y=0.1, random_state=0)
    noise = np.random.default_rng(0).integers(500, size=(4000, 3))
    table = pd.DataFrame(X).add_prefix("x").assign(**{f"c{i}": [f"v{code}" for code in noise[:, i]] for i in range(3)})
    assert held_out_auc(forest, table, y) > held_out_auc(forest, X, y) - 0.02


@each_forest
def test_a_gap_can_be_the_signal(forest):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.arange(600) % 5 == 0
    X[y, 1] = np.nan
    assert held_out_auc(forest, X, y) == 1


@each_forest
def test_wide_sparse_tables_are_learnt_without_becoming_dense(forest):
    random, rows, width = np.random.default_rng(0), 2000, 200_000
    y = random.random(rows) < 0.2
    words = random.integers(width, size=(rows, 20))
    words[y, 0] = random.integers(10, size=y.sum())
    X = sparse.csr_array((np.ones(words.size), (np.repeat(np.arange(rows), 20), words.ravel())), (rows, width))
    held_out_auc(forest, X[:100], y[:100])
    tracemalloc.start()
    auc = held_out_auc(forest, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert auc > 0.97
    assert peak < rows * width / 4


def test_the_default_finds_a_few_columns_among_thousands():
    X = np.random.default_rng(0).normal(size=(800, 2000))
    assert held_out_auc(None, X, X[:, 7] + X[:, 1500] > 1.5) > 0.95


def test_depth_is_limited_and_balanced_votes_are_not_called_probabilities():
    X, y = make_classification(300, random_state=0)
    forest = RandomForest(7, max_depth=2, balanced=True).fit(X, y)
    assert [len(set(leaves)) <= 4 for leaves in forest.apply(X).T] == [True] * 7
    assert not hasattr(forest, "predict_proba")


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"max_features": "half"},
        {"max_features": 1.5},
        {"min_samples_leaf": 0.1},
        {"max_depth": -1},
        {"balanced": "yes"},
        {"n_jobs": 0},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(HedgerowError, match=next(iter(setting))):
        RandomForest(**setting).fit([[0], [1]], [0, 1])
