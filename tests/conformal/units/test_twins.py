"""The fast ways of telling rows apart, against their definitions."""

from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from hedgerow.conformal.units.copies import without_copies
from hedgerow.conformal.units.seen import Seen
from hedgerow.conformal.units.weights import each_group_once
from hedgerow.core.hashing import fingerprints
from hedgerow.core.rows import Rows, Sample


def rows_of(X):
    return Rows(X, np.zeros(X.shape[1], bool))


def sample_of(X, y, groups=None):
    return Sample(rows_of(X), y, 2, groups, fingerprints=fingerprints(rows_of(X)))


@pytest.mark.parametrize("seed", range(5))
def test_rows_share_a_fingerprint_exactly_when_they_are_equal(seed):
    X = np.random.default_rng(seed).choice([0.0, -0.0, 1.0, -1.0, 2.0, 0.1, np.nan, np.inf], (3000, 4))
    prints, texts = fingerprints(rows_of(X)).tolist(), [repr(row) for row in (X + 0).tolist()]
    assert len(set(prints)) == len(set(texts)) == len(set(zip(prints, texts, strict=True)))
    for twin in (X.astype(np.float32), np.asfortranarray(X), sparse.csr_array(X)):
        assert fingerprints(rows_of(twin)).tolist() == prints


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-4, 1e-3])
@pytest.mark.parametrize("columns", [4, 30])
def test_one_row_is_kept_of_each_set_of_rows_that_lie_together(noise, columns):
    random = np.random.default_rng(columns)
    parents = random.permutation(np.arange(400).repeat(random.integers(1, 5, 400)))
    X = random.normal(size=(400, columns))[parents] + random.normal(0, noise, (len(parents), columns))
    sets = connected_components(cdist(X, X, "chebyshev") < 0.02)[1]
    kept = without_copies(sample_of(X, parents % 2))
    firsts = np.sort(np.unique(sets, return_index=True)[1])
    np.testing.assert_array_equal(kept.rows.places(), firsts)
    sizes = np.bincount(sets)[sets]
    expected = [sizes[row] / sizes[firsts[parents[firsts] % 2 == parents[row] % 2]].mean() for row in firsts]
    np.testing.assert_allclose(kept.unit_weights, expected)


@pytest.mark.parametrize("seed", range(5))
def test_known_rows_are_those_of_the_earlier_tables(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(900, 3)), random.integers(2, size=900)
    first, second = (sample_of(X[part], y[part]) for part in (slice(200), slice(200, 500)))
    asked = random.permutation(900)[:400]
    seen = Seen.of(first, first).joined(Seen.of(second, second))
    np.testing.assert_array_equal(seen.known_rows(sample_of(X[asked], y[asked])), asked < 500)


@pytest.mark.parametrize("few", [False, True])
def test_every_group_weighs_the_same_in_each_class_that_it_has(few):
    random = np.random.default_rng(0)
    y, groups = random.integers(2, size=300), random.geometric(0.1, 300)
    weights = each_group_once(sample_of(np.zeros((300, 1)), y, groups), y, np.full(2, few), random).unit_weights
    totals = Counter()
    for key, weight in zip(zip(y, groups, strict=True), weights, strict=True):
        totals[key] += weight
    for label in (0, 1):
        assert np.ptp([total for (own, _), total in totals.items() if own == label]) < 1e-9
    assert np.count_nonzero(weights) == (300 if few else len(totals))
