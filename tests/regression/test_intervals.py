"""Bounds, p-values and chances beside a twin that lists every endpoint, and what they are worth on new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from hedgerow import ConformalForestRegressor, HedgerowError, Precomputed, RandomForest, load, rows_needed
from hedgerow.conformal.pools.paired import PairedPool
from tests.estimators.examples import REPEATS_DIFFER
from tests.regression.examples import fitted, missed, uneven

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


@parametrize_with_checks([ConformalForestRegressor()], expected_failed_checks=lambda _: REPEATS_DIFFER)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def partners(model, row):
    """For each calibration row: the new row's prediction and spreads without it, and its own score and weight."""
    found = []
    for stage in model.calibration_.stages:
        pool, whole = stage.calibrator.pools[row.segments[0]], stage.predictor.estimates(row)[0]
        examples = pool.examples()
        estimates = [whole] * len(examples.labels)
        if isinstance(pool, PairedPool):
            by_bag = stage.predictor.bag_estimates(row)[:, 0]
            for place, mask in enumerate(np.unpackbits(pool.masks, axis=0, bitorder="little")[: len(by_bag)].T):
                estimates[place] = by_bag[mask == 1].mean(axis=0) if mask.any() else [0, 1, 1]
        found.append(np.column_stack([estimates, examples.scores, examples.all_weights()[:, 1]]))
    return np.vstack(found).T


@pytest.mark.parametrize("forest", [None, RandomForest(10)], ids=["default", "breiman"])
@pytest.mark.parametrize(
    "settings",
    [
        {"calibration": "split"},
        {"calibration": "cross", "folds": 3},
        {"calibration": "oob"},
        {"calibration": "oob", "segments": 2, "weight": 3},
        {"calibration": "split", "weight": 3},
        {"calibration": "blocks", "segments": 2},
    ],
    ids=str,
)
def test_bounds_p_values_and_chances_are_those_of_listing_every_endpoint(forest, settings):
    (X, y), (new, values) = uneven(200), uneven(8, 1)
    model = fitted(X, y, forest=forest, **settings).add_calibration(*uneven(25, 2))
    rows = model.fitted_.rows(new)
    for at, value in enumerate(values):
        centre, below, above, scores, weights = partners(model, rows.take(slice(at, at + 1)))
        own, row = new[at, 3] if "weight" in settings else 1, new[at : at + 1]
        signed = centre + scores * np.where(scores > 0, above, below)
        ends = {"both": {-1: centre - abs(scores) * below, 1: centre + abs(scores) * above}}
        for side, by_sign in (ends | {"lower": {-1: signed}, "upper": {1: signed}}).items():

            def p(sign, value, by_sign=by_sign, weights=weights, own=own):
                return (weights[sign * by_sign[sign] >= sign * value].sum() + own) / (weights.sum() + own)

            assert model.predict_p(row, value, side)[0] == pytest.approx(min(p(sign, value) for sign in by_sign))
            for alpha in (0.004, 0.1, 0.25):
                expected = [-np.inf, np.inf]
                for sign, listed in by_sign.items():
                    kept = [sign * end for end in (*listed, sign * np.inf) if p(sign, end) > alpha]
                    expected[sign > 0] = sign * max(kept)
                np.testing.assert_allclose(model.predict_interval(row, alpha, side)[0], expected, atol=1e-9)
        assert model.predict_cdf(row, value)[0] == pytest.approx(((signed <= value).sum() + 0.5) / (len(signed) + 1))


def test_the_default_is_wide_where_the_noise_is_and_covers_each_part():
    (X, y), (new, values) = uneven(3000), uneven(6000, 1)
    model, plain = fitted(X, y, forest=None), fitted(X, y, forest=None, measure="absolute")
    bounds, calm, wild = model.predict_interval(new), new[:, 1] < -0.7, new[:, 1] > 0.7
    assert np.diff(bounds[wild]).mean() > 2.5 * np.diff(bounds[calm]).mean()
    assert 0.07 < missed(bounds, values) < 0.12 and missed(bounds[wild], values[wild]) < 0.16
    assert missed(plain.predict_interval(new[wild]), values[wild]) > 0.22


def test_quantiles_rise_are_exceeded_as_often_as_they_say_and_match_the_chances():
    (X, y), (new, values) = uneven(4000), uneven(4000, 1)
    model, levels = fitted(X, y, forest=None, calibration="split"), [0.05, 0.3, 0.5, 0.9]
    quantiles = model.predict_quantile(new, levels)
    assert (np.diff(quantiles) >= 0).all()
    np.testing.assert_allclose((values[:, None] <= quantiles).mean(axis=0), levels, atol=0.035)
    np.testing.assert_allclose(model.predict_cdf(new, quantiles), np.tile(levels, (4000, 1)), atol=0.002)
    assert model.predict_cdf(new[:1], [[-np.inf, np.inf]]).tolist() == [[0, 1]]


@pytest.mark.parametrize("forest", [RandomForest(40), ExtraTreesRegressor(20, random_state=0)], ids=["ours", "theirs"])
def test_proximity_follows_the_noise(forest):
    (X, y), (new, values) = uneven(3000), uneven(3000, 1)
    bounds = fitted(X, y, forest=forest, measure="proximity").predict_interval(new)
    assert np.corrcoef(np.diff(bounds)[:, 0], new[:, 1])[0, 1] > 0.4 and 0.07 < missed(bounds, values) < 0.13


def test_a_frozen_model_and_its_precomputed_predictions_give_the_textbook_interval():
    (X, y), new = uneven(199), uneven(5, 1)[0]
    ridge = Ridge().fit(*uneven(100, 2))
    expected = ridge.predict(new)[:, None] + np.sort(abs(y - ridge.predict(X)))[179] * np.array([-1, 1])
    np.testing.assert_allclose(fitted(X, y, forest=FrozenEstimator(ridge)).predict_interval(new), expected)
    given = fitted(ridge.predict(X)[:, None], y, forest="precomputed")
    np.testing.assert_allclose(given.predict_interval(ridge.predict(new)[:, None]), expected)
    assert (given.guarantee_.calibration_rows, given.guarantee_.bound, given.guarantee_.proven) == (199, 0.1, True)


def test_given_spreads_and_quantiles_set_each_rows_width():
    X, y = uneven(2000)
    spread = np.exp(X[:, 1] / 1.5)
    table = pd.DataFrame({"m": 3 * X[:, 0], "s": spread, "a": 3 * X[:, 0] - spread, "b": 3 * X[:, 0] + spread})
    for columns in ({"prediction": "m", "spread": "s"}, {"lower": "a", "upper": "b"}):
        bounds = fitted(table, y, forest=Precomputed(columns)).predict_interval(table)
        np.testing.assert_allclose(np.diff(bounds)[:, 0] / spread, 2 * 1.645, rtol=0.06)


@pytest.mark.parametrize("named", [True, False], ids=["groups", "copies"])
def test_rows_that_belong_together_count_once(named):
    (X, y), (new, values), units = uneven(400), uneven(3000, 1), np.random.default_rng(0).permutation(2000) % 400
    jitter = np.random.default_rng(1).normal(size=(2000, 4)) * [0.05, 0.05, 0, 0] * named
    model = fitted(X[units] + jitter, y[units], units if named else None, forest=RandomForest(40))
    assert model.guarantee_.calibration_rows == 400 and missed(model.predict_interval(new), values) < 0.14


def test_delta_widens_intervals_and_time_order_makes_alpha_an_estimate():
    X, y = uneven(600)
    plain, sure = (fitted(X, y, calibration="split", delta=delta) for delta in (None, 0.05))
    assert (np.diff(sure.predict_interval(X)) > np.diff(plain.predict_interval(X))).all()
    assert sure.guarantee_.rows_needed == rows_needed(0.1, 0.05)
    drifting = fitted(X, y + 8 * np.sin(np.arange(600) / 40)).guarantee_
    assert drifting.estimate and drifting.bound is None and not drifting.proven
    assert not fitted(X[np.argsort(y)], np.sort(y)).guarantee_.estimate


@pytest.mark.parametrize(
    "settings",
    [{"forest": None}, {"forest": None, "calibration": "split"}, {"measure": "proximity", "segments": 2, "weight": 3}],
    ids=str,
)
def test_a_row_gets_one_interval_alone_on_any_threads_and_from_a_file(settings, tmp_path):
    model, new = fitted(*uneven(), **settings), uneven(700, 1)[0]
    model.save(tmp_path / "model")
    again, expected = load(tmp_path / "model").set_params(n_jobs=2), model.predict_interval(new)
    np.testing.assert_array_equal(again.predict_interval(new), expected)
    np.testing.assert_array_equal(np.vstack([again.predict_interval(row[None]) for row in new[:9]]), expected[:9])
    assert again.guarantee_ == model.guarantee_ and again.predict_interval(new[:0]).shape == (0, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: model.predict_interval(X, side="left"), "side"),
        (lambda model, X: model.predict_interval(X, alpha=10), "alpha"),
        (lambda model, X: model.predict_quantile(X, [0.5, 1]), "q"),
        (lambda model, X: model.predict_cdf(X, [1, 2]), "one for each row"),
        (lambda model, X: model.predict_cdf(X, np.nan), "missing"),
        (lambda model, X: fitted(X, X[:, 0], forest=RandomForest(balanced=True)), "balances classes"),
        (lambda model, X: fitted(X, X[:, 0], calibration="transductive"), "use calibration="),
    ],
)
def test_mistakes_are_named(call, message):
    X, y = uneven(50)
    with pytest.raises(HedgerowError, match=message):
        call(fitted(X, y), X)
