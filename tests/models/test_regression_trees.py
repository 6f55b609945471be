from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor

from hedgerow import HedgerowError, RandomForest
from hedgerow.core.parts import Layout
from hedgerow.kernels.spreads import restore
from hedgerow.kernels.types import LINEAR_UNIT
from hedgerow.models.trees.learners import DefaultLearner
from hedgerow.models.trees.targets import Transform
from tests.models.naive import awkward_table, sample_of, walk
from tests.models.test_trees import bag_columns

BREIMAN = RandomForest(20).learner()
each_learner = pytest.mark.parametrize("learner", [BREIMAN, DefaultLearner(8)], ids=["breiman", "default"])
each_form = pytest.mark.parametrize("masked", [np.arange(0), np.arange(2)], ids=["pooled", "by bag"])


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


def leaf_values(forest, columns):
    """For each tree and row, what its leaf holds."""
    leaves = [[walk(forest.nodes, root, row) for row in columns] for root in forest.roots[:-1]]
    return forest.values[forest.leaf_rows[leaves]]


@each_form
def test_the_default_estimates_are_those_of_walking_each_row_down_each_tree(masked):
    sample = awkward_sample(300, 40)
    forest = DefaultLearner(4).grow_with_masks(replace(sample, targets=np.exp(sample.targets)), masked, 0, 2)[0]
    rows, spreads = sample.rows.take(slice(0, 12)), forest.spreads
    columns, margins = bag_columns(forest, rows)
    values, votes, finished, moves = leaf_values(forest, columns)[..., 0], [], [], []
    for bag, (centre, bend, mean, deviation, least, most) in enumerate(forest.transforms):
        own, others = np.split(values[forest.tree_bags == bag], [forest.voters // forest.n_bags])
        boosted, finishers = np.split(others, [-forest.finishers])
        bent = boosted.sum(axis=0) + margins[bag, :, 0] / LINEAR_UNIT
        start = np.clip(centre + bend * np.sinh(bent * deviation + mean), least, most)
        finished.append(np.clip(start + finishers.mean(axis=0), least, most) + finishers - finishers.mean(axis=0))
        votes, moves = [*votes, own], [*moves, finishers]
    signs = []
    for team in np.split(np.arange(forest.n_bags), spreads.n_bags):
        ends, own, moved = (np.array(each)[team] for each in (finished, votes, moves))
        centre = ends.mean(axis=(0, 1))
        reach = [centre - own.min(axis=1).mean(axis=0), own.max(axis=1).mean(axis=0) - centre]
        among = ((own - ends.mean(axis=1, keepdims=True)) ** 2).mean(axis=(0, 1)) + ends.mean(axis=1).var(axis=0)
        signs += [centre, *reach, moved.mean(axis=(0, 1)), ends.std(axis=(0, 1)), np.sqrt(among)]
    edges = np.split(spreads.binning.edges, spreads.binning.edge_starts[1:-1])
    found = forest.signs(rows, spreads.n_bags)[0].reshape(len(rows), -1).T
    assert np.allclose(found, signs)
    steps = leaf_values(spreads, np.column_stack([*map(np.searchsorted, edges, found), columns]))
    for team, (scale, floor, power, deepest, shift) in enumerate(spreads.starts):
        centre, *_, first, second = signs[6 * team : 6 * team + 6]
        factors = np.exp(np.maximum(steps[spreads.tree_bags == team].sum(axis=0), -deepest))
        difficulty, ends = (1 + (first + second) / floor) ** power, np.split(forest.transforms, spreads.n_bags)[team]
        centre = np.clip(centre + shift * (first + second), ends[:, -2].min(), ends[:, -1].max())
        expected = np.column_stack([centre, scale * difficulty[:, None] * factors])
        assert np.allclose(forest.bag_estimates(rows)[team], expected * forest.unit)


@each_form
def test_spreads_follow_noise_that_is_uneven_and_lopsided(masked):
    random = np.random.default_rng(0)
    X = random.random((3000, 3))
    noisy = X[:, 1] > 0.5
    sample = values_sample(X, 3 * X[:, 0] + np.where(noisy, 1, 0.1) * random.exponential(size=3000))
    forest = DefaultLearner(16).grow_with_masks(sample.take(slice(0, 2000)), masked, 0, 2)[0]
    centre, below, above = forest.estimates(sample.rows.take(slice(2000, None))).T
    errors, noisy = sample.targets[2000:] - centre, noisy[2000:]
    assert np.median(above[noisy]) > 1.3 * np.median(below[noisy]) > 4 * np.median(below[~noisy])
    assert 0.02 < (errors > above).mean() < 0.08
    assert 0.01 < (errors < -below).mean() < 0.08
    assert abs(errors.mean()) < 0.06


@each_form
def test_predictions_of_a_skewed_target_add_up_to_its_total(masked):
    random = np.random.default_rng(0)
    X = random.random((4000, 3))
    sample = values_sample(X, (random.random(4000) < 0.4 * X[:, 0]) * random.lognormal(size=4000))
    forest = DefaultLearner(16).grow_with_masks(sample.take(slice(0, 2000)), masked, 0, 2)[0]
    found = forest.estimates(sample.rows.take(slice(2000, None)))[:, 0]
    assert found.mean() == pytest.approx(sample.targets[:2000].mean(), rel=0.08)


@pytest.mark.parametrize("shape", [np.positive, np.exp, lambda z: -np.exp(2 * z), lambda z: np.sinh(2 * z)])
def test_the_transform_straightens_long_tails(shape):
    normal = np.random.default_rng(0).normal(size=2000)
    transform = Transform.learn(shape(normal))
    bent, restored = transform.apply(shape(normal)), np.empty(2000)
    restore(bent, np.array(transform), restored)
    assert abs(np.corrcoef(bent, normal)[0, 1]) > 0.98
    assert restored == pytest.approx(shape(normal))


@each_learner
def test_a_group_is_wholly_in_or_out_of_a_bag(learner):
    sample = replace(awkward_sample(300), groups=np.arange(300) % 60)
    by_group = learner.grow_with_masks(sample, np.arange(300), 0, 1)[1].reshape(-1, 5, 60)
    assert (by_group == by_group[:, :1]).all()
    assert 0.15 < by_group.mean() < 0.45


@each_learner
@each_form
def test_estimates_are_the_bags_mean_whatever_the_threads_and_batches(learner, masked):
    sample = awkward_sample(700)
    forest = learner.grow_with_masks(sample, masked, 5, 1)[0]
    forest.check(Layout(1, sample.rows.categorical))
    found = forest.estimates(sample.rows)
    assert (found[:, 1:] > 0).all()
    assert np.allclose(found, forest.bag_estimates(sample.rows).mean(axis=0), rtol=0, atol=1e-12)
    assert np.array_equal(found, learner.grow_with_masks(sample, masked, 5, 3)[0].estimates(sample.rows))
    assert np.array_equal(found[:9], [forest.estimates(sample.rows.take([row]))[0] for row in range(9)])


@each_learner
@pytest.mark.parametrize(("levels", "padding"), [(5, 0), (60, 0), (5, 300)])
def test_a_bag_learns_nothing_from_targets_that_it_left_out(learner, levels, padding):
    sample = awkward_sample(400, levels)
    X = np.hstack([sample.rows.matrix, np.random.default_rng(0).random((400, padding))])
    forest, out_of_bag = learner.grow_with_masks(values_sample(X, sample.targets, [1]), np.arange(400), 0, 1)
    changed = values_sample(X, np.where(out_of_bag[0], -1000 * sample.targets, sample.targets), [1])
    again = learner.grow_with_masks(changed, np.arange(400), 0, 1)[0]
    before, after = forest.bag_estimates(changed.rows), again.bag_estimates(changed.rows)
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
    assert np.median(np.abs(found - sample.targets)[X[:, 0] == 0]) < 0.02


@each_learner
@each_form
@pytest.mark.parametrize(("rows", "value"), [(2, 0.1), (50, 0.0), (50, -7.3)])
def test_a_constant_is_predicted(learner, masked, rows, value):
    sample = replace(awkward_sample(rows), targets=np.full(rows, value))
    assert (learner.grow_with_masks(sample, masked, 0, 1)[0].estimates(sample.rows)[:, 0] == value).all()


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
