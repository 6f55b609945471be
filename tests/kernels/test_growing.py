import numpy as np
import pytest

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.growing import grow_trees
from hedgerow.kernels.workspace import Rules, make_work
from tests.models.naive import every_cut, goes_right, nodes_with_rows, unpack


def table(seed, classes, rows=120, columns=5):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    bins = random.integers(0, random.choice([2, 6, 60, 250], columns), (rows, columns)) + (labels[:, None] % 3)
    bins[(random.random(bins.shape) < 0.2) & (np.arange(columns) % 2 == 0)] = 255
    bins[-10:] = bins[:10]
    return bins.astype(np.uint8), labels, random.integers(1, 5, rows) * 1000


def grow(bins, highs, weights, rules, seed=0, targets=None, edges=0):
    rows, columns = bins.shape
    padded = np.append(bins, np.zeros(16, np.uint8))[: bins.size].reshape(bins.shape)
    bags = Bags(np.array([0, rows]), np.empty(0, np.uint32), np.empty(0, np.uint16), np.empty(0, np.int32))
    nodes, spans = np.empty(2 * rows, np.uint64), np.empty((2 * rows, 2), np.int32)
    order, roots = np.empty(rows, np.uint32), np.empty(2, np.int64)
    grow_trees(
        padded, np.arange(float(edges)), np.tile([0, edges], (columns, 1)), None, np.arange(columns)[None], bags,
        highs << 32 | weights, targets, np.array([seed]), rules, make_work(rows, columns, max(2, rules.classes)), nodes,
        spans, order, roots,
    )  # fmt: skip
    return [
        (nodes[node], inside, depth, order[slice(*spans[node])])
        for node, inside, depth in nodes_with_rows(nodes, 0, bins, np.arange(rows))
    ]


def grow_classes(bins, labels, weights, rules, seed=0, edges=0):
    return grow(bins, labels * weights if rules.classes == 2 else labels, weights, rules, seed, edges=edges)


def impurity(labels, weights, left):
    sides = [np.bincount(labels[side], weights[side]) for side in (left, ~left)]
    return sum(side.sum() * (1 - ((side / side.sum()) ** 2).sum()) for side in sides)


@pytest.mark.parametrize("min_rows", [1, 4])
@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize(("seed", "size", "edges"), [(0, 120, 0), (1, 120, 0), (2, 120, 15), (3, 400, 5), (4, 400, 63)])
def test_every_split_has_the_least_gini_impurity(seed, size, edges, classes, min_rows):
    bins, labels, weights = table(seed, classes, size if classes < 7 else 120)
    bins = np.where(bins < 255, bins % (edges + 1), bins) if edges else bins
    rules = Rules(classes, 5, min_rows, 99, False, 0.0)
    for word, rows, _, listed in grow_classes(bins, labels, weights, rules, edges=edges):
        options = [impurity(labels[rows], weights[rows], left) for left in every_cut(bins[rows], min_rows)]
        if unpack(word)[0]:
            assert impurity(labels[rows], weights[rows], ~goes_right(word, bins[rows])) == pytest.approx(min(options))
        else:
            assert len(rows) >= min_rows
            assert sorted(listed) == rows.tolist()
            assert len(set(labels[rows])) == 1 or not options


@pytest.mark.parametrize("rows", [9, 40, 200])
def test_a_cut_falls_halfway_between_the_bins_beside_it(rows):
    bins = np.resize(np.array([0, 3, 13, 14], np.uint8), rows)[:, None].copy()
    labels, rules = (bins[:, 0] > 5).astype(int), Rules(2, 1, 1, 9, False, 0.0)
    for edges in (0, 15):
        _, _, shift, threshold = unpack(grow_classes(bins, labels, np.ones(rows, int), rules, edges=edges)[0][0])
        assert threshold - shift == 7


@pytest.mark.parametrize("seed", range(3))
def test_boosted_splits_have_the_greatest_newton_gain(seed):
    bins, _, curvatures = table(seed, 2)
    slopes = np.random.default_rng(seed).integers(-3000, 3000, len(bins))

    def gain(rows, left):
        return sum(slopes[rows][side].sum() ** 2 / (curvatures[rows][side].sum() + 500) for side in (left, ~left))

    for word, rows, depth, _ in grow(bins, slopes, curvatures, Rules(0, 5, 1, 3, False, 500.0)):
        options = [gain(rows, left) for left in every_cut(bins[rows], 1)]
        assert bool(unpack(word)[0]) == (depth < 3 and bool(options))
        if unpack(word)[0]:
            assert gain(rows, goes_right(word, bins[rows])) == pytest.approx(max(options))


TARGETS = {
    "plain": lambda noise: noise,
    "tied": lambda noise: np.maximum(noise.round(), 0),
    "far from zero": lambda noise: 1 + 1e-12 * noise,
    "heavy-tailed": lambda noise: np.exp(20 * noise),
}


@pytest.mark.parametrize(("columns", "min_rows"), [(5, 1), (5, 3), (18, 1)])
@pytest.mark.parametrize("shape", TARGETS.values(), ids=TARGETS)
def test_every_regression_split_leaves_the_least_squared_error(shape, columns, min_rows):
    bins, labels, weights = table(columns, 3, rows=70, columns=columns)
    targets = shape(np.random.default_rng(0).normal(labels / 2))

    def explained(rows, left):
        errors = targets[rows] - targets[rows[0]]
        errors -= np.average(errors, weights=weights[rows])
        sides = [(weights[rows] * errors)[side].sum() ** 2 / weights[rows][side].sum() for side in (left, ~left)]
        return sum(sides) / (weights[rows] * errors**2).sum()

    for word, rows, _, _ in grow(bins, 0, weights, Rules(0, columns, min_rows, 99, False, 0.0), targets=targets):
        cuts = list(every_cut(bins[rows], min_rows))
        assert bool(unpack(word)[0]) == bool(cuts and np.ptp(targets[rows]))
        if unpack(word)[0]:
            best = max(explained(rows, left) for left in cuts)
            assert explained(rows, goes_right(word, bins[rows])) == pytest.approx(best, rel=1e-3)


def test_chance_chooses_among_columns_that_part_a_few_rows_alike():
    bins, rules = np.repeat([[10], [20]], 20, axis=1).astype(np.uint8), Rules(0, 20, 1, 9, False, 0.0)
    roots = [unpack(grow(bins, 0, np.ones(2, int), rules, seed, np.arange(2.0))[0][0]) for seed in range(1000)]
    assert np.abs(np.bincount([column for _, column, _, _ in roots], minlength=20) - 50).max() < 30
    assert {threshold - shift for _, _, shift, threshold in roots} == {14}


@pytest.mark.parametrize("random_cuts", [False, True])
@pytest.mark.parametrize(("classes", "columns"), [(2, 1), (2, 16), (4, 37)])
def test_trees_grow_in_full_however_few_columns_are_tried(classes, columns, random_cuts):
    bins, labels, weights = table(columns, classes, columns=columns)
    for word, rows, _, listed in grow_classes(bins, labels, weights, Rules(classes, 1, 1, 999, random_cuts, 0.0)):
        assert len(rows)
        if not unpack(word)[0]:
            assert sorted(listed) == rows.tolist()
            assert len(set(labels[rows])) == 1 or len(np.unique(bins[rows], axis=0)) == 1


@pytest.mark.parametrize("classes", [2, 5])
def test_random_cuts_keep_the_best_column(classes):
    # A column of two values has just one cut, so chance plays no part.
    random = np.random.default_rng(classes)
    bins, weights = random.integers(2, size=(200, 40), dtype=np.uint8), random.integers(1, 5, 200) * 1000
    labels = (bins[:, 20] + bins[:, 35] + random.integers(2, size=200)).astype(int) % classes
    for word, rows, _, _ in grow_classes(bins, labels, weights, Rules(classes, 40, 1, 4, True, 0.0)):
        if unpack(word)[0]:
            least = min(impurity(labels[rows], weights[rows], left) for left in every_cut(bins[rows], 1))
            assert impurity(labels[rows], weights[rows], ~goes_right(word, bins[rows])) == pytest.approx(
                least, rel=1e-4
            )


def test_random_cuts_fall_evenly():
    bins, labels = np.arange(10, 19, dtype=np.uint8)[:, None], np.arange(9) % 2
    roots = [
        grow_classes(bins, labels, np.ones(9, int), Rules(2, 1, 1, 1, True, 0.0), seed)[0][0] for seed in range(800)
    ]
    counts = np.bincount([goes_right(root, bins).sum() for root in roots], minlength=10)
    assert counts[0] == counts[9] == 0
    assert np.abs(counts[1:9] - 100).max() < 40
