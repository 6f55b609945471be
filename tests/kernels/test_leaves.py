import numpy as np
import pytest
from scipy.special import softmax

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.leaves import gradients, share_leaves, step_leaves
from hedgerow.kernels.types import LEAF, LOG_ODDS, STEP_AT, WHOLE

NODES = np.array([1 << STEP_AT, LEAF, LEAF], np.uint64)
SPANS = np.array([[0, 40], [0, 15], [15, 40]], np.int32)


def stump(classes):
    random = np.random.default_rng(classes)
    labels, weights = random.integers(classes, size=40), random.integers(10_000, 50_000, 40)
    bags = Bags(np.array([0, 40]), np.empty(0, np.uint32), labels.astype(np.uint16), weights.astype(np.int32))
    return bags, random.permutation(40).astype(np.uint32), np.empty(3, np.uint32), np.empty((2, classes), np.int16)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_mixed_leaf_holds_weighted_shares_and_a_pure_one_its_class(classes):
    bags, order, leaf_rows, values = stump(classes)
    bags.labels[order[:15]] = 1
    runs = np.empty(len(order) + 1, np.int64)
    assert share_leaves(NODES, SPANS, order, bags, runs, np.empty(classes), leaf_rows, values) == 1
    totals = np.bincount(bags.labels[order[15:]], bags.weights[order[15:]], classes)
    assert leaf_rows[1:].tolist() == [1, classes]
    assert values[0] == pytest.approx(totals / totals.sum() * WHOLE, abs=0.5)


@pytest.mark.parametrize("classes", [2, 4])
def test_boosting_takes_a_newton_step_on_the_log_loss(classes):
    bags, order, leaf_rows, values = stump(classes)
    start = np.random.default_rng(0).integers(-3000, 3000, (40, classes), dtype=np.int32)
    margins, chances, words = start.copy(), np.empty((40, classes), np.float32), np.empty(40, np.int64)
    expected = softmax(start / LOG_ODDS, axis=1)
    slopes = bags.weights[:, None] * (np.eye(classes)[bags.labels] - expected)
    curvatures = bags.weights[:, None] * expected * (1 - expected)

    gradients(margins, bags, np.array([1]), chances, words)
    assert words >> 32 == pytest.approx(slopes[:, 1], abs=1.1)
    assert words & 0xFFFFFFFF == pytest.approx(curvatures[:, 1], abs=1.1)

    step_leaves(NODES, SPANS, order, bags, chances, 0.5, 900.0, np.empty(classes), margins, leaf_rows, values)
    for leaf, rows in enumerate(np.split(order, [15])):
        step = 0.5 * (classes - 1) / classes * slopes[rows].sum(axis=0) / (curvatures[rows].sum(axis=0) + 900)
        assert values[leaf] == pytest.approx(step * LOG_ODDS, abs=0.6)
        assert (margins[rows] - start[rows] == values[leaf]).all()
