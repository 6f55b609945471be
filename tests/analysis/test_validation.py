"""Out-of-fold answers, by our own folds and by scikit-learn's tools."""

import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hedgerow import ConformalForestRegressor, HedgerowError, HedgerowWarning, evaluate, reasons, triage, validate
from tests.estimators.examples import blobs, claims, fitted, small_model
from tests.regression.examples import missed, uneven


@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
def test_the_answers_are_those_of_fitting_each_fold_even_if_it_lacks_a_class():
    (X, y), model, folds = blobs((200, 60, 1)), small_model(), KFold(3, shuffle=True, random_state=0)
    result, expected = validate(model, X, y, folds, alphas=[0.2, 0.1]), np.ones((261, 3))
    for training, test in folds.split(X):
        p = clone(model).fit(X[training], y[training]).predict_p(X[test])
        expected[test, : p.shape[1]] = p
    np.testing.assert_array_equal(result.answers.p, expected)
    table = result.to_frame().set_index(["alpha", "class"])
    assert table.loc[(0.2, 1), "error"] == pytest.approx((expected[y == 1, 1] <= 0.2).mean())
    assert table.loc[(0.1, 1), "false_alarms"] == pytest.approx((expected[y != 1, 1] > 0.1).mean())
    assert not hasattr(model, "schema_") and result.model.class_counts_.sum() == 261


def test_folds_suit_the_table_and_those_that_flatter_it_get_a_note():
    (X, y), random = blobs((400, 200), gap=0), np.random.default_rng(0)
    groups = random.permutation(1800) % 600
    copied, noisy = X[groups], random.normal(X[groups], 0.1)
    drifting = np.column_stack([X, np.sin(np.arange(600) / 30) + 0.1 * X[:, 0]])
    with warnings.catch_warnings(action="ignore"):
        results = [validate(small_model(), copied, y[groups]), validate(small_model(), noisy, y[groups], groups=groups)]
        ordered = validate(small_model(), drifting, y, 3)
    assert [each.by for each in results] == ["random", "grouped"]
    assert all(abs(each.evaluation.auc[1] - 0.5) < 0.1 and not each.evaluation.failed for each in results)
    assert (ordered.by, ordered.folds, ordered.positions.tolist()) == ("ordered", 3, list(range(150, 600)))
    for table, labels, more in (
        (copied, y[groups], {"cv": KFold(3)}),
        (noisy, y[groups], {"by": "random", "groups": groups}),
        (drifting, y, {"by": "random"}),
    ):
        with pytest.warns(HedgerowWarning) as notes:
            validate(small_model(), table, labels, **more)
        assert any("too good" in str(each.message) for each in notes)


def test_a_named_time_orders_the_folds_whatever_the_order_of_the_rows():
    X, y = blobs((400, 200))
    when = np.random.default_rng(5).permutation(600)
    result = validate(small_model(time="when"), pd.DataFrame(X).add_prefix("x").assign(when=when), y, 2)
    assert sorted(when[result.positions]) == list(range(200, 600))


@pytest.mark.parametrize(
    ("cv", "rows"), [(GroupKFold(3), 300), (TimeSeriesSplit(2), 200), (ShuffleSplit(9, test_size=0.6), 300)]
)
def test_it_takes_splitters_and_pipelines(cv, rows):
    X, y = blobs((200, 100))
    grouped = isinstance(cv, GroupKFold)
    model = small_model() if grouped else make_pipeline(StandardScaler(), small_model())
    assert (
        validate(model, X, y, cv, groups=np.arange(300) // 2 if grouped else None).evaluation.overall.rows >= rows - 2
    )


def test_a_regressor_is_validated_at_each_level_with_its_report(tmp_path):
    X, y = uneven(600)
    result = validate(ConformalForestRegressor(random_state=0), X, y, 3, report=tmp_path / "page.html")
    assert result.evaluation.overall.error == missed(result.answers.bounds, y) and not result.evaluation.failed
    assert result.to_frame()["mean_width"].is_monotonic_decreasing
    assert "600 rows in 3 random folds" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "grouped"}, "need groups"),
        ({"cv": 1}, "cv"),
        ({"cv": KFold(), "by": "random"}, "its own"),
        ({"alphas": [5]}, "alpha"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(HedgerowError, match=message):
        validate(small_model(), *blobs(), **options)


def test_scikit_learns_predictions_and_auc_work_and_agree_with_ours():
    (X, y), (new, labels) = blobs((300, 100)), blobs((300, 100), 1)
    assert (cross_val_predict(small_model(), X, y) == y).mean() > 0.7
    assert roc_auc_score(y, cross_val_predict(small_model(), X, y, method="decision_function")) > 0.8
    assert cross_val_score(small_model(), X, y, scoring="roc_auc").mean() > 0.8
    model = fitted(X, y, calibration="split")
    assert evaluate(model, new, labels).auc[1] == pytest.approx(roc_auc_score(labels, model.decision_function(new)))


def test_results_go_into_a_database_as_they_are():
    X, y = claims()
    model, database = fitted(X, y), sqlite3.connect(":memory:")
    frames = {
        "sets": model.predict_frame(X),
        "why": reasons(model, X),
        "decided": pd.DataFrame(triage(model, X).columns()),
    }
    for name, frame in frames.items():
        frame.to_sql(name, database, index=False)
    stored = pd.read_sql("select * from sets", database)
    pd.testing.assert_frame_equal(stored, model.predict_frame(X, sets_as_text=True), check_dtype=False)
    assert ["fraud", "ok"] in frames["sets"]["prediction_set"].tolist()
    database.close()


def test_a_period_with_only_one_class_before_it_is_left_out_with_a_note():
    X, y = blobs((400, 200))
    y[:200] = 0
    with pytest.warns(HedgerowWarning, match="200 row.* not tested"):
        assert validate(small_model(), X, y, 2, by="ordered").positions.min() == 400
