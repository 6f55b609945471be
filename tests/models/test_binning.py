import numpy as np
import pytest
from scipy import sparse

from hedgerow.core.rows import Rows
from hedgerow.models.trees.binning import Binning


def learn(X, categorical=False):
    kinds = np.full(X.shape[1], categorical)
    return Binning.learn(Rows(X, kinds), 0, 1)[0], lambda values: Rows(values, kinds)


@pytest.mark.parametrize("rows", [1, 2, 300, 3000])
def test_a_bin_counts_the_edges_below_the_value(rows):
    random = np.random.default_rng(rows)
    X = random.normal(size=(rows + 100, 5)) * [1, 1e300, 1e-300, 3, 0]
    X[:, 3] = X[:, 3].round()
    X[random.random(X.shape) < 0.1] = np.nan
    X[random.random(X.shape) < 0.05] = np.inf
    X[random.random(X.shape) < 0.05] = -np.inf
    binning, as_rows = learn(X[:rows])
    bins = binning.bins(as_rows(X))[0].T
    for column, edges in enumerate(np.split(binning.edges, binning.edge_starts[1:-1])):
        expected = [255 if np.isnan(value) else (edges < value).sum() for value in X[:, column]]
        assert bins[:, column].tolist() == expected


@pytest.mark.parametrize("values", [1e15 + np.arange(255), np.array([-np.inf, 1, np.nextafter(1, 2), np.inf])])
def test_few_values_keep_a_bin_each(values):
    binning, as_rows = learn(np.repeat(values, 1 + 500 * (np.arange(len(values)) == 1))[:, None])
    assert binning.bins(as_rows(values[:, None]))[0].ravel().tolist() == list(range(len(values)))


def test_tails_and_values_beside_a_heavy_tie_keep_their_resolution():
    values = np.sort(np.random.default_rng(0).exponential(size=20_000))
    binning, as_rows = learn(np.append(values, np.zeros(80_000))[:, None])
    bins = binning.bins(as_rows(values[:, None]))[0].T
    assert len(np.unique(bins)) > 220
    assert len(np.unique(bins[-20:])) >= 4


def test_sparse_rows_get_the_bins_of_their_dense_twins():
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, (200, 12)) * (random.random((200, 12)) < 0.3) * 1.0
    X[0, 0] = np.nan
    binning, as_rows = learn(sparse.csr_array(X))
    assert np.array_equal(binning.edges, learn(X)[0].edges)
    assert np.array_equal(binning.bins(as_rows(sparse.csr_array(X)))[0], binning.bins(as_rows(X))[0])


def test_a_category_seen_once_is_like_one_never_seen():
    binning, as_rows = learn(np.array([[5.0], [5], [9], [2], [2]]), categorical=True)
    assert binning.bins(as_rows(np.array([[2], [5], [np.nan], [9], [1], [77]])))[1].tolist() == [[0, 1, 2, 3, 3, 3]]


@pytest.mark.parametrize("count", [0, 1, 2, 40, 1000])
def test_edges_from_anchors_ignore_other_rows_and_still_tell_them_apart(count):
    random = np.random.default_rng(count)
    X = random.normal(size=(count + 200, 7)) * [1, 1e300, 1e-300, 3, 0, 0, 1]
    X[:, 3], X[count:, 4], X[:count, 5], X[::2, 6] = X[:, 3].round(), np.arange(200) % 2, np.nan, np.inf
    rows = Rows(X, np.zeros(7, bool))
    binning = Binning.learn(rows, 0, 1, rows.take(slice(count)))[0]
    assert np.array_equal(
        binning.edges, Binning.learn(rows.take(slice(count + 1)), 0, 2, rows.take(slice(count)))[0].edges
    )
    assert all(
        (np.diff(own) > 0).all() and len(own) < 255 for own in np.split(binning.edges, binning.edge_starts[1:-1])
    )
    bins = binning.bins(rows)[0].T
    assert len(set(bins[count:, 4])) == 2 and len(set(bins[count:, 0])) >= (50 if count >= 40 else 4)
