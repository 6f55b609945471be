from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from hedgerow import HedgerowError, RandomForest
from hedgerow.core.parts import Layout
from hedgerow.models.trees.learners import DefaultLearner
from tests.models.naive import awkward_table, sample_of, walk
from tests.models.test_trees import bag_columns

BREIMAN = RandomForest(20).learner()
each_learner = pytest.mark.parametrize("learner", [BREIMAN, DefaultLearner(8)], ids=["breiman", "default"])


def values_sample(X, y, categorical=()):
    return replace(sample_of(X, np.zeros(len(y), int), categorical), targets=np.asarray(y, float))


def awkward_sample(rows=200, levels=5):
    X, labels = awkward_table(0, rows, 3)
    random = np.random.default_rng(1)
    X[:, 1] = random.integers(levels, size=rows)
    return values_sample(X, labels + X[:, 1] % 2 + random.normal(size=rows) / 4, [1])


def error(forest, sample):
    return np.mean((forest.estimates(sample.rows)[:, 0] - sample.targets) ** 2)


def test_breimans_estimate_is_the_mean_of_each_bags_rows_in_the_leaf():
    sample = awkward_sample()
    learner = RandomForest(20, min_samples_leaf=1).learner()
    forest, out_of_bag = learner.grow_with_masks(sample, np.arange(len(sample)), 0, 2)
    forest.check(Layout(1, sample.rows.categorical))
    columns = bag_columns(forest, sample.rows)[0]
    leaves = np.array([[walk(forest.nodes, root, row) for row in columns] for root in forest.roots[:-1]])
    assert np.array_equal(forest.leaves(sample.rows), leaves.T - forest.roots[:-1])
    for bag, found in enumerate(forest.bag_estimates(sample.rows)):
        means = dict(zip(leaves[bag, ~out_of_bag[bag]], sample.targets[~out_of_bag[bag]], strict=True))
        assert found.tolist() == [[means[leaf], 1, 1] for leaf in leaves[bag]]


@each_learner
def test_estimates_are_the_bags_mean_whatever_the_threads_and_batches(learner):
    sample = awkward_sample(700)
    forest = learner.grow(sample, 5, 1)
    forest.check(Layout(1, sample.rows.categorical))
    found = forest.estimates(sample.rows)
    assert (found[:, 1:] > 0).all()
    assert np.allclose(found, forest.bag_estimates(sample.rows).mean(axis=0), rtol=0, atol=1e-12)
    assert np.array_equal(found, learner.grow(sample, 5, 3).estimates(sample.rows))
    assert np.array_equal(found[:9], [forest.estimates(sample.rows.take([row]))[0] for row in range(9)])


@each_learner
@pytest.mark.parametrize(("levels", "padding"), [(5, 0), (60, 0), (5, 300)])
def test_a_bag_learns_nothing_from_targets_that_it_left_out(learner, levels, padding):
    sample = awkward_sample(400, levels)
    X = np.hstack([sample.rows.matrix, np.random.default_rng(0).random((400, padding))])
    forest, out_of_bag = learner.grow_with_masks(values_sample(X, sample.targets, [1]), np.arange(400), 0, 1)
    changed = values_sample(X, np.where(out_of_bag[0], -1000 * sample.targets, sample.targets), [1])
    before, after = forest.bag_estimates(changed.rows), learner.grow(changed, 0, 1).bag_estimates(changed.rows)
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1], after[1])


@each_learner
@pytest.mark.parametrize(("factor", "offset"), [(1e307, 0), (1e-300, 0), (1, 1e12)])
def test_the_targets_units_cost_no_precision(learner, factor, offset):
    sample = awkward_sample(600)
    train, test = sample.take(slice(0, 400)), sample.take(slice(400, None))
    found = learner.grow(replace(train, targets=train.targets * factor + offset), 0, 1).estimates(test.rows)
    assert np.isfinite(found).all()
    moved = np.mean(((found[:, 0] - offset) / factor - test.targets) ** 2)
    assert moved == pytest.approx(error(learner.grow(train, 0, 1), test), rel=0.05)


@each_learner
def test_huge_values_in_one_region_do_not_blur_another(learner):
    X = np.column_stack([np.arange(600) % 10 == 0, np.random.default_rng(0).random(600)])
    sample = values_sample(X, np.where(X[:, 0], 1e15, X[:, 1]))
    found = learner.grow(sample, 0, 1).estimates(sample.rows)[:, 0]
    assert learner is not BREIMAN or np.median(np.abs(found - sample.targets)[X[:, 0] == 0]) < 0.02


@each_learner
@pytest.mark.parametrize("rows", [2, 50])
@pytest.mark.parametrize("value", [0.0, -7.25])
def test_a_constant_is_predicted(learner, rows, value):
    sample = replace(awkward_sample(rows), targets=np.full(rows, value))
    assert learner.grow(sample, 0, 1).estimates(sample.rows)[:, 0] == pytest.approx(sample.targets, rel=1e-3)


@each_learner
def test_weights_move_the_mean(learner):
    sample = values_sample(np.zeros((3000, 1)), np.arange(3000) % 3)
    sample = replace(sample, growing_weights=np.array([1.0, 3.0, 0.0])[np.arange(3000) % 3])
    assert learner.grow(sample, 0, 1).estimates(sample.rows)[0, 0] == pytest.approx(0.75, abs=0.02)


@each_learner
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_few_columns_are_found_among_thousands(learner, form):
    X = (np.random.default_rng(0).random((500, 2500)) < 0.1).astype(float)
    sample = values_sample(form(X), 3 * X[:, 7] - 2 * X[:, 2400])
    assert error(learner.grow(sample.take(slice(0, 400)), 0, 2), sample.take(slice(400, None))) < 0.1


@each_learner
def test_many_levels_are_ordered_by_their_targets(learner):
    random = np.random.default_rng(0)
    levels, effects = random.integers(200, size=4000), random.normal(size=200)
    sample = values_sample(np.column_stack([levels, random.random(4000)]), 1e6 + effects[levels] / 1000, [0])
    assert error(learner.grow(sample.take(slice(0, 3000)), 0, 1), sample.take(slice(3000, None))) < 0.1e-6


def test_breimans_forest_errs_as_scikit_learns_does():
    random = np.random.default_rng(0)
    X = random.random((1500, 6))
    y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(size=1500) / 10
    sample, peer = values_sample(X, y), RandomForestRegressor(random_state=0).fit(X[:500], y[:500])
    ours = error(RandomForest().learner().grow(sample.take(slice(0, 500)), 0, 1), sample.take(slice(500, None)))
    assert ours == pytest.approx(np.mean((peer.predict(X[500:]) - y[500:]) ** 2), rel=0.04)


def test_a_regression_cannot_be_balanced():
    with pytest.raises(HedgerowError, match="regression has none"):
        RandomForest(balanced=True).learner().grow(awkward_sample(), 0, 1)
