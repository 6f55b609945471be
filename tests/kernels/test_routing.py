import numpy as np
import pytest

from hedgerow.kernels.routing import Routing, route
from hedgerow.kernels.types import LEAF
from tests.models.naive import nodes_with_rows, unpack


def random_tree(random, splits, columns, lopsided):
    """Each split takes a leaf: the oldest, which keeps the tree even, or the newest, which makes it a long chain."""
    nodes, open_leaves = [LEAF], [0]
    for _ in range(splits):
        node, shift = open_leaves.pop(-1 if lopsided else 0), int(random.integers(2))
        threshold = int(random.integers(0, 3) if lopsided else random.integers(100, 156))
        nodes[node] = (len(nodes) - node) << 40 | int(random.integers(columns)) << 16 | shift << 8 | threshold
        open_leaves += [len(nodes), len(nodes) + 1]
        nodes += [LEAF, LEAF]
    return np.array(nodes, np.uint64)


@pytest.mark.parametrize("rows", [1, 7, 63, 64, 65, 700, 4096, 4100, 9000])
def test_rows_reach_the_leaves_that_walking_gives(rows):
    random = np.random.default_rng(rows)
    bins = random.integers(256, size=(rows, 300), dtype=np.uint8)
    shapes = [(0, False), (1, False), (7, False), (900, False), (400, True), (40, False)]
    trees = [random_tree(random, splits, 300, lopsided) for splits, lopsided in shapes]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *map(len, trees[:-1])])
    leaves, expected = np.empty((2, len(trees), rows), np.uint32)
    route(nodes, roots, bins.T.ravel(), rows, Routing.make(), leaves.ravel())
    for tree, root in enumerate(roots):
        for node, own, _ in nodes_with_rows(nodes, root, bins, np.arange(rows)):
            if not unpack(nodes[node])[0]:
                expected[tree, own] = node
    assert np.array_equal(leaves, expected)
