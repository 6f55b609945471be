import numpy as np
import pytest
from scipy import sparse, stats

from hedgerow.core.hashing import uniform_draws
from hedgerow.core.rows import Rows


def draws(values, seed=0):
    return uniform_draws(Rows(values, np.zeros(values.shape[1], bool)), 3, seed)


@pytest.mark.parametrize(
    "values",
    [np.arange(4096.0)[:, None], np.unpackbits(np.arange(4096, dtype=np.uint16).view(np.uint8)).reshape(-1, 16) * 1.0],
    ids=["counting", "bits"],
)
def test_draws_of_regular_rows_are_uniform_and_independent(values):
    columns = np.hstack([draws(values, 0), draws(values, 1)])
    assert len(np.unique(columns)) == columns.size
    assert 0 < columns.min() < columns.max() < 1
    assert stats.kstest(columns.ravel(), "uniform").pvalue > 1e-4
    neighbours = np.hstack([columns[1:], columns[:-1]])
    assert np.abs(np.corrcoef(neighbours.T) - np.eye(12)).max() < 5 / 4096**0.5


def test_one_row_is_uniform_over_seeds():
    assert stats.kstest([draws(np.zeros((1, 2)), seed)[0, 0] for seed in range(1000)], "uniform").pvalue > 1e-4


def test_a_draw_depends_on_values_and_not_on_how_they_are_stored():
    values = np.random.default_rng(0).choice([0, 0, 1.5, np.nan, np.inf], (5000, 20))
    expected = draws(values)
    other_zeros_and_gaps = np.where(np.isnan(values) | (values == 0), -values, values)
    for stored in (sparse.csr_array(values), np.asfortranarray(values, np.float32), other_zeros_and_gaps):
        np.testing.assert_array_equal(draws(stored), expected)
    np.testing.assert_array_equal(draws(values[::-7]), expected[::-7])
