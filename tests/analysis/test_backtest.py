from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest, Tracker, backtest
from hedgerow.analysis.tracking.schedule import Schedule
from hedgerow.report.backtest import write_backtest_report
from tests.analysis.worlds import CENTRES, draw

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")

MODEL = ConformalForestClassifier(RandomForest(n_estimators=8), calibration="split", random_state=0, n_jobs=1)
PLAN = {"start": 800, "batch": 100, "delay": 2, "refit_every": 4}


def history(rows=2000):
    X, y = draw(0, rows, (0.8, 0.2))
    return X - np.linspace(0, 0.8, rows)[:, None] * CENTRES[y], y


def test_it_equals_a_replay_by_hand():
    X, y = history()
    result, expected = backtest(MODEL, X, y, **PLAN), {"fixed": [], "refitted": [], "tracked": []}
    tracker = Tracker(fixed := (model := clone(MODEL).fit(X[:600], y[:600])))
    for start in range(800, 2000, 100):
        if start in (1200, 1600):
            tracker.replace_model(model := clone(MODEL).fit(X[: start - 200], y[: start - 200]))
        tracker.learn(range(start - 300, start - 200), y[start - 300 : start - 200])
        expected["tracked"].append(tracker.predict_set(rows := X[start : start + 100], range(start, start + 100)))
        expected["fixed"].append(fixed.predict_set(rows))
        expected["refitted"].append(model.predict_set(rows))
    for method, sets in expected.items():
        assert np.array_equal(result.sets[method], np.vstack(sets))
    sets, rare = np.vstack(expected["tracked"])[400:800, 1], y[1200:1600] == 1
    own = rare.sum(), (~sets[rare]).sum(), 1 - sets[rare].mean(), sets[~rare].mean(), sets.mean()
    assert result.figures("tracked", 1)[1] == pytest.approx(own)
    assert len(result.to_frame()) == 4 * 3 * 2 and result.standing[1].labelled == y[800:].sum()


@pytest.mark.parametrize("changed", [600, 1000, 1300])
def test_no_label_is_used_before_it_arrives(changed):
    X, y = history()
    other = np.where(np.arange(len(y)) < changed, y, np.random.default_rng(0).integers(-1, 2, len(y)))
    one, two = (backtest(MODEL, X, labels, **PLAN) for labels in (y, other))
    # These labels come after their own batch and two more. The new class, -1, takes the first column.
    same = changed + 300 - 800
    for method in one.sets:
        assert np.array_equal(one.sets[method][:same], two.sets[method][:same, 1:])
    assert not np.array_equal(one.sets["tracked"], two.sets["tracked"][:, 1:])


def test_durations_follow_the_dates():
    days = np.array([0, 1, 2, 3, 4.5, 4.6, 5.1, 9, 9.9, 10])
    schedule = Schedule.of(10, days, 4, "1d", timedelta(hours=36), "5 days")
    assert schedule.edges.tolist() == [4, 6, 7, 9, 10] and schedule.known.tolist() == [4, 4, 7, 7]
    assert schedule.periods.tolist() == [0, 2, 4]


def test_a_time_column_orders_the_rows_and_blank_labels_never_arrive():
    X, y = history(1200)
    dates = np.datetime64("2024-01-01", "ms") + np.arange(1200) * np.timedelta64(2, "h")
    table, labels = pl.DataFrame(X).with_columns(filed=dates), np.where(np.arange(1200) % 10, y, np.nan)
    shuffled, plan = np.random.default_rng(0).permutation(1200), {"batch": "2d", "delay": "1w", "refit_every": 0}
    one, two = (backtest(MODEL, table[at], labels[at], time="filed", **plan) for at in (np.arange(1200), shuffled))
    assert list(one.sets) == ["fixed", "tracked"] and np.array_equal(one.sets["tracked"], two.sets["tracked"])
    assert np.array_equal(shuffled[two.positions], one.positions) and one.spans[0][0] == "2024-01-31"
    assert sum(own.labelled for own in one.standing.values()) == 756


def test_a_pipeline_with_a_weight_is_judged_by_its_amounts():
    X, y = history()
    model = make_pipeline(StandardScaler(with_mean=False), clone(MODEL).set_params(weight=3))
    X[:, 3] = np.abs(X[:, 3])
    result = backtest(model, X, y, start=800, batch=100, refit_every=0)
    own = y[800:] == 1
    expected = np.average(~result.sets["tracked"][own, 1], weights=X[800:, 3][own])
    assert result.figures("tracked")[1].miss_rate == pytest.approx(expected) == result.standing[1].miss_rate


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": 2000}, "none to replay"),
        ({"start": 1.5}, "start=1.5"),
        ({"batch": 0}, "batch=0"),
        ({"delay": "3d"}, "needs a column of dates"),
        ({"delay": "3d", "time": 3}, "needs a column of dates"),
        ({"delay": "soon"}, "such as 12h"),
        ({"delay": 500}, "no label has arrived"),
        ({"start": 1, "delay": 0}, "Fitting on the first 1 rows"),
    ],
)
def test_a_bad_schedule_is_named(options, cause):
    with pytest.raises(HedgerowError, match=cause):
        backtest(MODEL, *history(), **options)


def test_the_page_shows_labels_as_text(tmp_path):
    X, y = history(1200)
    result = backtest(MODEL, X, np.array(["ok", "<script>$a$"])[y], **PLAN)
    write_backtest_report(result, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;$a$" in page and page.count("<svg") == 4
    assert f"{result.figures('tracked')['<script>$a$'].miss_rate:.1%} missed" in page
