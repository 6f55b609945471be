"""Incremental proximity ranks against a full recomputation, on leaves made to be awkward."""

import zlib
from fractions import Fraction
from math import inf

import numpy as np
import pytest

from hedgerow import KProx, NumProx, NumProxShare, Outlier, ProximityMeasure, RelProx
from hedgerow.conformal.calibrator import Calibrator
from hedgerow.conformal.pools.base import Evidence, Examples, Scoring
from tests.conformal.measures.twins import twin_ranks

# The class sizes, the trees, the leaves in a tree, and the number of draws.
SHAPES = {
    "ties": ((7, 5), 3, 2, 6),
    "classes smaller than k": ((9, 2, 1, 4), 10, 3, 3),
    "an empty class": ((8, 0, 5), 10, 4, 3),
    "one row": ((1, 0), 4, 2, 2),
    "rows with no neighbour": ((8, 6, 3), 4, 25, 4),
    "254 trees": ((7, 6), 254, 2, 1),
    "255 trees": ((7, 6), 255, 2, 1),
    "300 trees": ((7, 6, 3), 300, 3, 1),
    "crowded leaves": ((70, 9), 10, 2, 1),
}
MEASURES = {
    "kProx": lambda classes: KProx(3),
    "kProx, k=10": lambda classes: KProx(),
    "relProx": lambda classes: RelProx(3),
    "numProx": lambda classes: NumProx(0.3),
    "numProx by class": lambda classes: NumProx([0.5, 0, 0.3, 0.1][:classes]),
    "numProxShare": lambda classes: NumProxShare(),
    "numProxShare by class": lambda classes: NumProxShare(dict(enumerate([0.2, 0.5, 0, 0.3][:classes]))),
    "outlier": lambda classes: Outlier(),
}


def awkward_leaves(shape, random):
    """Calibration leaves with duplicates, labels, and new rows: a duplicate, one with no neighbour, and others."""
    sizes, trees, width, _ = SHAPES[shape]
    labels = random.permutation(np.arange(len(sizes)).repeat(sizes))
    leaves = random.integers(width, size=(len(labels), trees))
    leaves[random.integers(len(labels), size=len(labels) // 4)] = leaves[0]
    new = np.vstack([leaves[0], np.full(trees, width + 3), random.integers(width, size=(2, trees))])
    return leaves, labels, new, len(sizes)


def pool_ranks(measure, leaves, labels, new, classes, marginal, added_later=0, weights=None):
    calibrator, examples = (
        Calibrator.empty(Scoring(measure, marginal, np.arange(classes))),
        Examples(leaves.astype(np.uint32), labels, weights),
    )
    for rows in np.split(np.arange(len(labels)), [len(labels) - added_later]):
        calibrator = calibrator.extend(examples.take(rows), 0 * rows)
    return np.array(calibrator.rank(Evidence(new.astype(np.uint32), by_amount=True), np.zeros(len(new), int))[:3])


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("shape", SHAPES)
def test_ranks_equal_a_full_recomputation(shape, name, marginal):
    random = np.random.default_rng(zlib.crc32(f"{shape}{name}".encode()))
    for _ in range(SHAPES[shape][-1]):
        case = awkward_leaves(shape, random)
        measure = MEASURES[name](case[-1])
        np.testing.assert_array_equal(pool_ranks(measure, *case, marginal), twin_ranks(measure, *case, marginal))


@pytest.mark.parametrize("name", MEASURES)
@pytest.mark.parametrize("added_later", [5, 16])
def test_rows_added_later_count_like_the_first(name, added_later):
    case = awkward_leaves("classes smaller than k", np.random.default_rng(0))
    measure = MEASURES[name](4)
    np.testing.assert_array_equal(pool_ranks(measure, *case, True, added_later), pool_ranks(measure, *case, True))


def test_rel_prox_differs_from_k_prox_only_in_marginal_pools():
    case = awkward_leaves("crowded leaves", np.random.default_rng(0))
    np.testing.assert_array_equal(pool_ranks(RelProx(), *case, False), pool_ranks(KProx(), *case, False))
    assert (pool_ranks(RelProx(), *case, True) != pool_ranks(KProx(), *case, True)).any()


class CubedShares(ProximityMeasure):
    """Its weights are not whole numbers, so rounding could break its ties."""

    def __init__(self, k=None):
        self.k = k

    def weights(self, shared, trees, classes):
        return (shared / trees) ** 3


def cubed_shares(shared, labels, trees, k):
    def side(i, own):
        counts = [shared[i][j] for j, y in enumerate(labels) if j != i and (y == labels[i]) == own]
        return sum(count**3 for count in sorted(counts, reverse=True)[:k])

    return [Fraction(side(i, False), side(i, True)) if side(i, True) else inf for i in range(len(labels))]


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("k", [None, 2])
@pytest.mark.parametrize("shape", ["ties", "classes smaller than k", "rows with no neighbour"])
def test_a_measure_of_the_users_own(shape, k, marginal):
    random = np.random.default_rng(0)
    for _ in range(5):
        case = awkward_leaves(shape, random)
        expected = twin_ranks(CubedShares(k), *case, marginal, cubed_shares)
        np.testing.assert_array_equal(pool_ranks(CubedShares(k), *case, marginal), expected)


@pytest.mark.parametrize("marginal", [False, True])
@pytest.mark.parametrize("name", MEASURES)
def test_weighted_ranks_equal_a_full_recomputation(name, marginal):
    random = np.random.default_rng(0)
    case = awkward_leaves("classes smaller than k", random)
    measure, weights = MEASURES[name](case[-1]), random.integers(9, size=(len(case[1]), 2)) / 4
    expected = twin_ranks(measure, *case, marginal, weights=weights[:, 1])
    np.testing.assert_array_equal(pool_ranks(measure, *case, marginal, 5, weights), expected)
