import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax

from hedgerow import RandomForest
from hedgerow.core.parts import Layout
from hedgerow.kernels.types import LOG_ODDS, WHOLE
from hedgerow.models.trees import builder
from hedgerow.models.trees.learners import DefaultLearner
from tests.models.naive import awkward_table, sample_of, walk

LEARNERS = {
    "breiman": RandomForest(20, min_samples_leaf=3).learner(),
    "balanced": RandomForest(20, balanced=True).learner(),
    "default": DefaultLearner(),
}
each_learner = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)


def bag_columns(forest, rows):
    """Every column that nodes read, and the linear log-odds of each bag, row and class."""
    numeric, levels = forest.binning.bins(rows)
    columns, margins = np.hstack([numeric.T, *(forest.level_bins[column] for column in levels)]), []
    parts = forest.projections
    for bag in range(forest.n_bags if parts else 0):
        scores = parts.scores[bag][np.arange(parts.inputs.shape[1]), columns[:, parts.inputs[bag]]].astype(int)
        obliques = (scores[:, parts.terms[bag]] * parts.slopes[bag]).sum(axis=2) // 256
        margins.append(scores @ parts.linear[bag, :, :-1].T // 256 + parts.linear[bag, :, -1])
        if parts.linear.shape[1] == 1:
            obliques[:, 0] = margins[-1][:, 0] * 36 // 2048
        columns = np.hstack([columns, np.clip(127 + obliques, 0, 254)])
    return columns, np.array(margins)


@each_learner
@pytest.mark.parametrize(("classes", "first"), [(2, 125), (3, 80), (6, 125)])
def test_evidence_is_that_of_walking_each_row_down_each_tree(learner, classes, first):
    sample = sample_of(*awkward_table(classes, classes=classes), categorical=[1])
    forest, rows = learner.grow(sample.take(slice(0, 130)), 0, 2), sample.rows.take(slice(first, 150))
    forest.check(Layout(classes, rows.categorical))
    columns, margins = bag_columns(forest, rows)
    leaves = np.array([[walk(forest.nodes, root, row) for row in columns] for root in forest.roots[:-1]])
    values, voters = forest.values[forest.leaf_rows[leaves]], forest.voters
    assert np.array_equal(forest.leaves(rows), leaves[:voters].T - forest.roots[:voters])
    assert np.allclose(forest.shares(rows, True), np.eye(classes)[values[:voters].argmax(axis=2)].mean(axis=0))
    expected = values[:voters].mean(axis=0) / WHOLE
    if voters < len(values):
        np.add.at(margins, forest.tree_bags[voters:], values[voters:])
        expected = (expected + 2 * softmax(margins / LOG_ODDS / 2, axis=2).mean(axis=0)) / 3
    assert np.allclose(forest.shares(rows, False), expected, atol=1e-5)
    assert np.array_equal(forest.as_shares(forest.bag_sums(rows, False).sum(axis=0), False), forest.shares(rows, False))


@each_learner
@pytest.mark.parametrize("levels", [5, 60])
def test_a_bag_learns_nothing_from_labels_that_it_left_out(learner, levels):
    X, y = awkward_table(levels, rows=400)
    X[:, 1] = np.random.default_rng(0).integers(levels, size=len(y))
    sample = sample_of(X, y, categorical=[1])
    forest, out_of_bag = learner.grow_with_masks(sample, np.arange(len(y)), 0, 1)
    # Swapping the features of left-out rows of two classes keeps the draws and the bins, and changes their labels.
    first, second = (np.flatnonzero(out_of_bag[0] & (y == label))[:30] for label in (0, 1))
    swapped = X.copy()
    swapped[first], swapped[second] = X[second], X[first]
    before = forest.bag_sums(sample.rows, False)
    after = learner.grow(sample_of(swapped, y, categorical=[1]), 0, 1).bag_sums(sample.rows, False)
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1], after[1])


@each_learner
@pytest.mark.parametrize("levels", [5, 300])
def test_a_row_gets_the_same_answer_alone_and_in_a_table(learner, levels):
    X, y = awkward_table(levels, rows=1500)
    X[:, 1] = np.arange(len(y)) % levels
    sample = sample_of(X, y, categorical=[1])
    forest = learner.grow(sample, 0, 2)
    alone = [forest.shares(sample.rows.take(slice(row, row + 1)), False)[0] for row in range(0, 1500, 23)]
    assert np.array_equal(forest.shares(sample.rows, False)[::23], alone)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_layout_of_a_bag_does_not_change_its_trees(monkeypatch, classes):
    random = np.random.default_rng(classes)
    X = random.normal(size=(500, 512)).round(1) * (random.random((500, 512)) < random.random(512) ** 6)
    X[:50, 3], X[:3] = np.nan, np.repeat([[-1], [0], [1]], 512, axis=1)
    y = (random.integers(2, size=500) + (X[:, 4:40] > 0).sum(axis=1)) % classes
    learner = RandomForest(5, min_samples_leaf=2).learner()
    by_row, by_entries = (learner.grow(sample_of(table, y), 0, 1) for table in (X, sparse.csr_array(X)))
    monkeypatch.setattr(builder, "_CACHED_BYTES", 0)
    assert np.array_equal(learner.grow(sample_of(X, y), 0, 1).nodes, by_row.nodes)
    assert np.array_equal(by_entries.nodes, by_row.nodes)


@each_learner
def test_threads_do_not_change_the_forest(learner):
    sample = sample_of(*awkward_table(0, rows=700), categorical=[1])
    one, many = (learner.grow(sample, 5, threads) for threads in (1, 3))
    assert np.array_equal(one.nodes, many.nodes)
    assert np.array_equal(one.shares(sample.rows, False), many.shares(sample.rows, False))


@pytest.mark.parametrize("learner", [RandomForest(100, balanced=True).learner(), DefaultLearner()])
def test_every_row_is_left_out_of_some_bags_and_in_some(learner):
    y = np.repeat([0, 1, 2], [1979, 20, 1])
    sample = sample_of(np.random.default_rng(0).normal(size=(2000, 3)), y)
    out_of_bag = learner.grow_with_masks(sample, np.arange(2000), 0, 1)[1]
    assert out_of_bag.any(axis=0).all()
    assert (~out_of_bag[:, y > 0]).any(axis=0).all()


@each_learner
def test_a_group_is_wholly_in_or_out_of_a_bag(learner):
    X, y = awkward_table(0, rows=300)
    out_of_bag = learner.grow_with_masks(sample_of(X, y, groups=np.arange(300) % 60), np.arange(300), 0, 1)[1]
    by_group = out_of_bag.reshape(-1, 5, 60)
    assert (by_group == by_group[:, :1]).all()
    assert 0.2 < out_of_bag.mean() < 0.6


def test_a_bootstrap_leaves_out_the_usual_share_and_its_trees_fit_the_rest():
    random = np.random.default_rng(0)
    sample = sample_of(random.normal(size=(250, 4)), random.integers(3, size=250))
    forest, out_of_bag = RandomForest(200).learner().grow_with_masks(sample, np.arange(250), 0, 1)
    right = forest.bag_sums(sample.rows, True)[:, np.arange(250), sample.labels]
    assert out_of_bag.mean() == pytest.approx((1 - 1 / 250) ** 250, abs=0.01)
    assert right[~out_of_bag].all()
    assert right[out_of_bag].mean() == pytest.approx(1 / 3, abs=0.07)


def test_leaves_that_cannot_split_hold_the_class_shares():
    X, y = np.zeros((1000, 1)), np.repeat([0, 1], [900, 100])
    assert RandomForest(random_state=0).fit(X, y).leaf_shares(X[:1])[0] == pytest.approx([0.9, 0.1], abs=0.01)
    assert RandomForest(balanced=True).fit(X, y).leaf_shares(X[:1])[0] == pytest.approx([0.5, 0.5], abs=1e-3)
