"""The kernels behind the checks of a table, against their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from hedgerow.core.rows import Rows
from hedgerow.kernels.columns import find_quantiles, mean_changes, order_signs
from hedgerow.kernels.probes import as_probes, count_near, find_nearest, project_rows

LAYOUTS = {
    "by row": np.array,
    "by column": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}


def table(rows=90, columns=11):
    return np.random.default_rng(0).choice([0, -0.0, 1, -2.5, 7, 300, np.nan, np.inf], (rows, columns))


@pytest.mark.parametrize("places", [np.arange(90), np.arange(89, 0, -4), np.arange(1)])
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_columns_are_copied_and_counted_however_the_table_is_stored(layout, places):
    X, features = table(), np.array([0, 3, 10])
    given = layout(X)
    rows, limits = Rows(given, np.zeros(11, bool)).take(places), np.tile([[2.0], [7], [np.nan]], 11)
    np.testing.assert_array_equal(rows.by_column(features), X[places][:, features].T)
    np.testing.assert_array_equal(rows.sorted_columns(), np.sort(X[places].T))
    starts = np.array([0, len(places) // 3, len(places)])
    for counts, part in zip(rows.counted(starts, limits), np.split(X[places], starts[1:2]), strict=True):
        marks = [np.isnan(part), part == 0, *(np.abs(part) > limit for limit in limits)]
        np.testing.assert_array_equal(counts, np.sum(marks, axis=1))
    assert given.flags.writeable == layout(X).flags.writeable
    np.testing.assert_array_equal(given, X)


@pytest.mark.parametrize("pairs", [23, 200])
def test_signs_of_order_are_moments_of_standardised_places(pairs):
    random = np.random.default_rng(pairs)
    cells = random.normal(size=(5, 3 * pairs)).round(1) + np.linspace(0, 1, 3 * pairs)[::-1].round()
    cells[0, ::7] = np.nan
    quartiles, signs = np.tile([-0.5, 0.5, 1], (5, 1)), np.empty((4, 5))
    order_signs(cells, quartiles, pairs, np.empty(3 * pairs, np.int8), signs)
    for column, found in zip(cells, signs.T, strict=True):
        places = np.where(np.isnan(column), 4, np.sign(column[:, None] - quartiles[0]).sum(axis=1))
        here, beside, far = np.split((places - places.mean()) / places.std(), 3)
        between = sum(len(part) * (part.mean() - here.mean()) ** 2 for part in np.array_split(here, 4)) / here.var()
        steps = np.mean((far - here) ** 2 - (beside - here) ** 2) / 2
        assert found == pytest.approx([np.mean(here**4), np.mean(here * beside), steps, between])


def test_rows_are_projected_with_stand_ins_for_gaps():
    X, random = table(), np.random.default_rng(1)
    centre, stand_ins, directions, points = *random.normal(size=(2, 11)), random.normal(size=(11, 8)), np.empty((90, 8))
    project_rows(Rows(X, np.zeros(11, bool)).cells(), centre, stand_ins, directions, points)
    assert points == pytest.approx(((np.where(np.isfinite(X), X, stand_ins) - centre) @ directions).clip(-1e3, 1e3))


@pytest.mark.parametrize("probes", [1, 16, 20])
def test_near_points_are_those_of_comparing_every_pair(probes):
    random = np.random.default_rng(probes)
    points, scales, keys = random.normal(size=(300, 5)), random.random(5), random.integers(4, size=300, dtype=np.uint64)
    squares, own = cdist(points[:probes] * scales, points * scales, "sqeuclidean"), as_probes(points[:probes])
    nearest, within, limits = np.zeros((probes, 9), int), np.zeros((probes, 3), int), np.array([0.1, 0.5, 1])
    find_nearest(points, own, scales, np.empty((2, 16)), np.full((probes, 9), np.inf), nearest)
    np.testing.assert_array_equal(nearest, squares.argsort(axis=1)[:, :9])
    count_near(points, keys, own, keys[:probes], scales, limits, np.empty(16), within)
    np.testing.assert_array_equal(within.T, ((squares < limits[:, None, None]) & (keys != keys[:probes, None])).sum(2))


@pytest.mark.parametrize("rows", [4, 9, 300])
def test_quantiles_and_changes_are_those_of_the_usable_values(rows):
    random = np.random.default_rng(rows)
    columns = random.normal(np.linspace(-3, 3, 40)[:, None], size=(40, rows)).round(1) * (
        random.random((40, rows)) < 0.8
    )
    columns[::3, :3] = np.nan, -np.inf, 1e300
    usable, levels = np.where(np.abs(columns) < 1e300, columns, np.nan), np.array([0, 0.3, 0.5, 0.98])
    found = np.full((2, 4, 40), np.nan)
    find_quantiles(np.sort(columns), levels, levels, *found)
    for column, quantiles in zip(usable, found.transpose(2, 0, 1), strict=True):
        for values, own in zip((column, np.abs(column[column != 0])), quantiles, strict=True):
            values = np.sort(values[~np.isnan(values)])
            places = np.rint(levels * (len(values) - 1)).astype(int).clip(1, len(values) - 2)
            np.testing.assert_array_equal(own, values[places] if len(values) >= 5 else np.nan)
    categorical, means = np.arange(40) % 2 == 0, np.empty((2, 40))
    mean_changes(columns, columns[::-1, :4].copy(), categorical, *means)
    for own, other in zip(means, (usable[::-1, :4], np.roll(usable[:, :4], 1, axis=1)), strict=True):
        changes = np.nan_to_num(np.abs(usable[:, :4] - other))
        assert own == pytest.approx(np.where(categorical[:, None], changes > 0, changes).mean(axis=1))
