"""Evaluating, tracking and updating a regressor, and the tools that are for classes."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

import hedgerow
from hedgerow import ConformalForestRegressor, HedgerowError, RandomForest, Tracker, backtest, evaluate, recalibrate
from hedgerow.metrics import interval_scorer
from tests.regression.examples import fitted, missed, uneven

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")


def test_an_evaluation_holds_the_figures_of_their_definitions():
    model, (X, y) = fitted(*uneven(1000), forest=None, segments=2), uneven(1000, 1)
    result, (lower, upper) = evaluate(model, X, y), model.predict_interval(X).T
    own, errors = result.overall, y - model.predict(X)
    assert (own.below, own.above) == pytest.approx(((y < lower).mean(), (y > upper).mean()))
    penalty = 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))
    assert (own.mean_width, own.interval_score) == pytest.approx(np.mean([upper - lower, upper - lower + penalty], 1))
    assert result.r2 == pytest.approx(1 - np.mean(errors**2) / y.var())
    narrowest = np.argsort(upper - lower)[:200]
    assert result.by_width[0].error == pytest.approx(missed(np.column_stack([lower, upper])[narrowest], y[narrowest]))
    assert sum(each.rows for each in result.segments.values()) == 1000
    assert not result.failed and evaluate(model, X, y + 3).failed


def test_a_search_prefers_the_better_intervals():
    grid = {"forest": [RandomForest(5, max_depth=1), None]}
    search = GridSearchCV(ConformalForestRegressor(random_state=0), grid, scoring=interval_scorer(), cv=2)
    assert search.fit(*uneven(500)).best_params_ == {"forest": None}


def test_calibrating_afresh_follows_a_change_and_seen_rows_are_refused():
    (X, y), (later, values), (new, truth) = uneven(500), uneven(800, 1), uneven(2000, 2)
    model = fitted(X, y)
    assert missed(model.predict_interval(new), truth + 4) > 0.5
    assert missed(recalibrate(model, later, values + 4).predict_interval(new), truth + 4) < 0.13
    with pytest.raises(HedgerowError, match="has seen"):
        recalibrate(model, X, y)


DRIFTS = {
    "none": lambda y, day: y,
    "a jump": lambda y, day: y + 10 * (day > 30),
    "steady growth": lambda y, day: y + day / 3,
    "explosive growth": lambda y, day: y + 1.2**day,
    "swings": lambda y, day: y + 15 * (-1) ** (day // 7),
}


@pytest.mark.parametrize("drift", DRIFTS)
def test_a_tracker_keeps_its_bound_whatever_the_values_do(drift, tmp_path):
    model, (X, y) = fitted(*uneven(500)), uneven(5000, 1)
    tracker, y, bounds = Tracker(model), DRIFTS[drift](y, np.arange(5000) // 50), []
    days = np.split(np.arange(5000), 100)
    for day, ids in enumerate(days):
        bounds.append(tracker.predict_interval(X[ids], ids))
        if day:
            tracker.learn(days[day - 1], y[days[day - 1]])
        if day == 50:
            tracker.save(tmp_path / "state")
            tracker = Tracker.load(tmp_path / "state", model)
    own, bounds = tracker.standing, np.vstack(bounds)
    assert own.miss_rate == pytest.approx(missed(bounds[:-50], y[:-50])) and own.miss_rate <= own.bound < 0.14
    np.testing.assert_array_equal(tracker.predict_interval(X[-60:], np.arange(4940, 5000)), bounds[-60:])
    assert drift != "none" or np.diff(bounds).mean() < 1.15 * np.diff(model.predict_interval(X)).mean()


def test_a_backtest_shows_what_tracking_mends():
    X, y = uneven(4000)
    model = ConformalForestRegressor(RandomForest(10), random_state=0)
    result = backtest(model, X, y + np.arange(4000) / 200)
    fixed, tracked = result.figures("fixed"), result.figures("tracked")
    assert fixed.miss_rate > 0.4 and tracked.miss_rate <= result.standing.bound < 0.13


@pytest.mark.parametrize(
    "use",
    [
        lambda model, X, y: hedgerow.triage(model, X),
        lambda model, X, y: hedgerow.shortlist(model, X),
        lambda model, X, y: hedgerow.suggest(model, X),
        lambda model, X, y: hedgerow.Probabilities.calibrate(model),
        lambda model, X, y: hedgerow.explain(model, X[:1], X, y),
        lambda model, X, y: Tracker(model).predict_set(X, range(len(X))),
    ],
)
def test_a_tool_for_classes_says_so_in_one_line(use):
    X, y = uneven(60)
    with pytest.raises(HedgerowError, match=r"^[^\n]*regressor[^\n]*$"):
        use(fitted(X, y), X, y)
