import numpy as np
import pytest
from scipy import stats
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from hedgerow import HedgerowError, HedgerowWarning, RandomForest
from tests.estimators.examples import blobs, fitted, small_model


def test_18_calibration_rows_put_a_class_in_every_set_and_19_do_not(recwarn):
    X, y = blobs((100, 19), gap=8)
    assert not small_model(forest=None).fit(X, y).predict_set(X)[:, 1].all()
    assert not recwarn
    with pytest.warns(HedgerowWarning, match="Class 1 has 18 calibration rows and alpha=0.05 needs 19"):
        model = small_model(forest=None).fit(*blobs((100, 18), gap=8))
    assert model.predict_set(X)[:, 1].all()
    assert (model.guarantees_[1].min_alpha, model.guarantees_[1].rows_needed) == (1 / 19, 19)


def test_a_stricter_level_at_prediction_is_warned_about():
    X, y = blobs()
    with pytest.warns(HedgerowWarning, match="Class 1 has 40 calibration rows and alpha=0.02 needs 49"):
        small_model().fit(X, y).predict_set(X, 0.02)


@pytest.mark.parametrize("smoothing", [False, True])
@pytest.mark.parametrize("measure", ["probability", "kProx"])
def test_a_class_absent_from_calibration_keeps_its_column_and_is_in_every_set(measure, smoothing):
    forest, (X, y) = FrozenEstimator(RandomForest(10).fit(*blobs((50, 50, 50)))), blobs(seed=1)
    with pytest.warns(HedgerowWarning, match="Class 2 has 0 calibration rows"):
        model = small_model(forest=forest, measure=measure, smoothing=smoothing).fit(X, y)
    assert (model.predict_p(X)[:, 2] == 1).all()


@pytest.mark.parametrize(
    ("sizes", "settings", "schemes"),
    [
        ((300, 50), {}, ["oob", "oob"]),
        ((2400, 50), {}, ["split", "oob"]),
        ((6000, 6000), {}, ["split", "split"]),
        ((300, 50), {"measure": "kProx"}, ["cross", "cross"]),
        ((300, 50), {"forest": LogisticRegression()}, ["cross", "cross"]),
        ((300, 50), {"conditional": "marginal"}, ["split", "split"]),
        ((300, 50), {"delta": 0.1}, ["split", "split"]),
    ],
)
def test_auto_chooses_by_class(sizes, settings, schemes):
    promises = fitted(*blobs(sizes), **settings).guarantees_
    assert [promise.scheme for promise in promises.values()] == schemes
    if "conditional" not in settings:
        rows = [round(size * (0.3 if scheme == "split" else 1)) for size, scheme in zip(sizes, schemes, strict=True)]
        assert [promise.calibration_rows for promise in promises.values()] == rows


@pytest.mark.parametrize(
    ("calibration", "bound"),
    [("split", 0.1), ("transductive", 0.1), ("oob", 0.2), ("cross", 0.2 + 1.6 / 19), ("local", None)],
)
def test_each_scheme_states_its_bound(calibration, bound):
    assert fitted(*blobs(), calibration=calibration, alpha={0: 0.1}).guarantees_[0].bound == pytest.approx(bound)


def test_every_row_has_out_of_bag_trees_when_20_in_2000_are_rare():
    X, y = blobs((1980, 20))
    for forest in (None, RandomForest(balanced=True)):
        (pool,) = fitted(X, y, forest=forest, calibration="oob").calibration_.stages[0].calibrator.pools
        assert pool.masks.shape[1] == (20 + 0.8 * 1980 if forest is None else 2000)
        assert pool.masks.any(axis=0).all()


def test_coin_flips_show_no_skill_out_of_bag():
    """If out-of-bag rows looked better than new ones, a new row's mean p-value would fall below a half."""
    means = []
    for seed in range(20):
        model = fitted(*blobs((150, 50), seed, gap=0), forest=None, smoothing=True, random_state=seed)
        means.append(model.predict_p(blobs((300,), 100 + seed)[0]).mean(axis=0))
    assert (np.abs(np.mean(means, axis=0) - 0.5) < 4 * stats.sem(means)).all()


def test_delta_bounds_the_error_of_nearly_every_single_model():
    """The score falls with x, so a model's true error is the normal chance of the x that it leaves out."""
    forest = FrozenEstimator(LogisticRegression().fit([[-1], [1]], [0, 1]))
    grid, random = stats.norm.ppf(np.arange(0.5, 1000) / 1000)[:, None], np.random.default_rng(0)
    too_high = np.zeros(2)
    for _ in range(300):
        model = fitted(random.normal(size=(100, 1)), [1] * 100, forest=forest, alpha=0.2, delta=0.1)
        too_high += [model.set_params(delta=d).predict_set(grid)[:, 1].mean() < 0.8 for d in (0.1, None)]
    assert 0.02 < too_high[0] / 300 < 0.1 + 3 * (0.09 / 300) ** 0.5
    assert too_high[1] / 300 > 0.3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"calibration": "oob"}, "needs held-out rows; use calibration='auto' or 'proven' or 'split'"),
        ({"calibration": "transductive"}, "needs held-out rows"),
        ({"smoothing": True}, "smoothing=False"),
        ({"measure": "kProx"}, "use measure='probability'"),
    ],
)
def test_delta_is_refused_where_it_is_not_proven_even_after_fit(settings, message):
    X, y = blobs()
    with pytest.raises(HedgerowError, match=message):
        fitted(X, y, delta=0.1, **settings)
    model = fitted(X, y, **settings).set_params(delta=0.1)
    for use in (model.guarantees, lambda: model.predict_p(X)):
        with pytest.raises(HedgerowError, match="delta"):
            use()
