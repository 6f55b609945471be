"""Awkward targets give sensible intervals, and the limits that cut them keep the bound."""

import numpy as np
import pytest

from hedgerow import ConformalForestRegressor, HedgerowError, HedgerowWarning
from tests.regression.examples import fitted, missed, uneven

SHAPES = {
    "skewed": lambda y: np.exp(y / 2),
    "mostly zero": lambda y: np.maximum(y - 4, 0),
    "a share": lambda y: 1 / (1 + np.exp(-y)),
    "a count": lambda y: np.floor(np.exp(y / 4)),
    "capped": lambda y: np.minimum(y, 2.5),
    "huge": lambda y: y * 1e290,
    "tiny": lambda y: y * 1e-290,
    "far from zero": lambda y: y + 1e12,
}


@pytest.mark.parametrize("calibration", ["auto", "split"])
@pytest.mark.parametrize("name", SHAPES)
def test_intervals_cover_and_keep_to_what_the_target_has_been(name, calibration):
    (X, y), (new, values) = uneven(1200), uneven(2000, 1)
    y, values = SHAPES[name](y), SHAPES[name](values)
    result = fitted(X, y, forest=None, calibration=calibration).assess(new)
    assert np.isfinite(result.bounds).all() and missed(result.bounds, values) < 0.135
    assert ((result.lower <= result.prediction) & (result.prediction <= result.upper)).all()
    assert np.median(np.diff(result.bounds)) < 0.7 * np.ptp(np.quantile(values, [0.05, 0.95]))
    assert result.lower.min() >= (0 if y.min() >= 0 else -np.inf)
    assert result.upper.max() <= {"a share": 1, "capped": 2.5}.get(name, np.inf)


@pytest.mark.parametrize("value", [0, 7, -0.1, 1e300])
def test_a_constant_is_predicted_exactly(value):
    X = uneven(100)[0]
    assert (fitted(X, np.full(100, value), forest=None).predict_interval(X + 1) == value).all()


@pytest.mark.parametrize(
    "values",
    [
        [-3, *range(29)],
        [0.5, *range(29)],
        [-1, 2.5, 101, *[100] * 6, *range(60, 81)],
        [*np.linspace(0.9, 0.99, 6), 1.2, *np.linspace(0.1, 0.8, 23)],
        [*[0] * 4, -0.5, *[5] * 5, 6, *np.linspace(1, 4, 19)],
    ],
)
@pytest.mark.parametrize("side", ["both", "lower", "upper"])
@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
def test_of_any_rows_at_most_alpha_are_missed_by_the_others_although_limits_cut_the_intervals(values, side):
    values = np.array(values, float)
    predictions = values + np.random.default_rng(0).normal(size=30) * np.where(np.arange(30) < 3, 0.01, 3)
    outside = []
    for row in range(30):
        others = np.arange(30) != row
        model = fitted(predictions[others, None], values[others], forest="precomputed", time=False)
        outside.append(missed(model.predict_interval(predictions[row, None, None], side=side), values[row]))
    assert 0 < sum(outside) <= 3


def test_targets_are_read_as_people_write_them():
    X, y = uneven(100)
    y = (1000 * y).round(1)
    written = [f"{value:,.1f}" for value in y]
    np.testing.assert_array_equal(fitted(X, written).predict_interval(X), fitted(X, y).predict_interval(X))


@pytest.mark.parametrize(
    ("cell", "message"), [(np.nan, "missing"), (None, "missing"), (np.inf, "infinite"), ("lots", "must be a number")]
)
def test_a_target_that_is_no_number_is_named_with_its_row(cell, message):
    X, y = uneven(50)
    with pytest.raises(HedgerowError, match=message) as refusal:
        fitted(X, [*y[:7], cell, *y[8:]])
    assert refusal.value.position == 7


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_too_few_rows_give_an_infinite_interval_and_a_note(rows):
    X, y = uneven(rows)
    with pytest.warns(HedgerowWarning, match="every interval is infinite"):
        model = ConformalForestRegressor(random_state=0).fit(X, y)
    with pytest.warns(HedgerowWarning, match="infinite interval"):
        assert model.predict_interval(X[:1]).tolist() == [[-np.inf, np.inf]]
