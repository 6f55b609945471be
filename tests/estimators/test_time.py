"""Tables whose rows are ordered in time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin

from hedgerow import HedgerowError, HedgerowWarning, RowError, RowsWarning, compare, evaluate, load, random_splits
from hedgerow.cli.statements import promise_sentences
from hedgerow.metrics.verdicts import Verdict
from tests.cases.worlds import customers, default, missed, rare_events


def episodes(rows, seed):
    """Runs of 25 rows share a label and a setting, as a sensor's readings do."""
    X, y = rare_events(rows // 25, seed, 0.3)
    noise = np.random.default_rng(seed).normal(0, 0.15, (rows, 5))
    return pd.DataFrame(X.repeat(25, axis=0) + noise).add_prefix("x"), y.repeat(25)


def dated(rows, seed, start="2024-01-01", **options):
    X, y = rare_events(rows, seed, 0.3, **options)
    return pd.DataFrame(X).add_prefix("x").assign(day=pd.date_range(start, periods=rows, freq="7h")), y


def fitted_in_order(X, y, seed=0, **settings):
    with pytest.warns(HedgerowWarning, match="depend on their order"):
        return default(seed, **settings).fit(X, y)


def test_episodes_are_calibrated_out_of_time():
    errors = {None: [], False: []}
    for seed in range(5):
        old, new = episodes(4000, seed), episodes(10_000, 50 + seed)
        errors[None].append(missed(fitted_in_order(*old, seed), *new))
        errors[False].append(missed(default(seed, time=False).fit(*old), *new))
    assert (np.mean(errors[None], axis=0) < 0.08).all()
    assert (np.mean(errors[False], axis=0) > 0.2).all()


@pytest.mark.parametrize("settings", [{}, {"calibration": "split"}, {"calibration": "cross"}], ids=str)
def test_nothing_is_called_proven_and_the_last_period_is_told(settings, tmp_path):
    fitted_in_order(*episodes(2000, 0), **settings).save(tmp_path / "model")
    model = load(tmp_path / "model")
    words = " ".join(promise_sentences(model))
    assert all(own.ordered and own.estimate and own.bound is None for own in model.guarantees_.values())
    assert "proven" not in words and "estimate" in words and "in the last one" in words and "For a bound" in words


def test_the_last_period_is_judged_by_the_earlier_ones():
    X, y = dated(2000, 0)
    scores = X.x0 + X.x1 - 3 * y * (X.index >= 1500)
    model = default(forest="precomputed", time="day").fit(pd.DataFrame({"score": scores, "day": X.day}), y)
    earlier = default(forest="precomputed", time=False).fit(scores[:1500], y[:1500])
    for label, share in enumerate(missed(earlier, scores[1500:], y[1500:])):
        assert model.guarantees_[label].last_period == pytest.approx(((y[1500:] == label).sum(), share), rel=0.05)
    assert model.guarantees_[1].last_period[1] > 0.5


def test_each_block_is_scored_by_a_model_that_never_saw_it():
    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_ = np.unique(y)
            trained.append(set(np.asarray(X)[:, 0].tolist()))
            return self

        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

        def predict(self, X):
            return np.zeros(len(X), int)

    trained, (X, y) = [], dated(400, 0)
    order = np.random.default_rng(0).permutation(400)
    default(forest=Spy(), time="day").fit(X.iloc[order], y[order])
    blocks = [np.flatnonzero(~X.x0.isin(rows)) for rows in trained]
    assert len(blocks) == 4
    assert_array_equal(np.concatenate(blocks), np.arange(400))


@pytest.mark.parametrize(
    "written", [lambda day: day, lambda day: day.dt.strftime("%d %b %Y %H:%M")], ids=["dates", "text"]
)
def test_a_column_of_times_orders_a_shuffled_table(written):
    (X, y), order = dated(600, 0), np.random.default_rng(0).permutation(600)
    X["day"] = written(X.day)
    shuffled, plain = (default(time="day").fit(X.iloc[rows], y[rows]) for rows in (order, np.arange(600)))
    assert_array_equal(shuffled.predict_p(X), plain.predict_p(X))


def test_columns_that_tell_only_the_period_do_not_move_an_answer():
    X, y = episodes(2000, 0)
    X = X.assign(reading=np.arange(2000) * 1.7, day=pd.date_range("2024-01-01", periods=2000, freq="h"))
    model = fitted_in_order(X, y)
    later = X.assign(reading=X.reading + 1e4, day=X.day + pd.Timedelta(weeks=20))
    assert_array_equal(model.predict_p(later), model.predict_p(X))
    assert "does not learn from 'reading'" in " ".join(promise_sentences(model))


@pytest.mark.filterwarnings("error::hedgerow.HedgerowWarning")
@pytest.mark.parametrize("keys", [[], ["label"], ["x0"], ["x4"], ["label", "x0"], ["level", "x1"]], ids=str)
def test_sorting_by_class_or_by_a_feature_is_no_order_in_time(keys):
    for seed in range(5):
        X, y = rare_events(1500, seed, 0.3)
        X[:, 3] += X[:, 0]
        table = pd.DataFrame(X).add_prefix("x").assign(level=X[:, 2].round(), label=y).sort_values(keys)
        assert default().fit(table.drop(columns="label"), table.label).guarantees_[1].bound is not None


def test_in_a_table_with_the_newest_row_first_that_row_is_in_the_last_period():
    X, y = episodes(2000, 0)
    X["day"] = pd.date_range("2024-01-01", periods=2000, freq="h")
    assert fitted_in_order(X[::-1], y[::-1]).guarantees_[1].last_period[0] == y[1500:].sum() != y[:500].sum()


def test_episodes_are_noticed_where_one_class_follows_the_other():
    X, y = episodes(2000, 0)
    order = np.argsort(y, kind="stable")
    assert fitted_in_order(X.iloc[order], y[order]).guarantees_[1].ordered


def test_a_table_sorted_by_its_groups_is_no_order_in_time():
    X, y = customers(300, 0)
    order = np.argsort(X.customer.to_numpy(), kind="stable")
    assert not default(groups="customer").fit(X.iloc[order], y[order]).guarantees_[1].ordered


def test_rows_after_all_training_dates_are_noted_unless_time_was_considered(recwarn):
    (X, y), later = dated(400, 0), dated(30, 1, "2026-01-01")[0]
    with pytest.warns(RowsWarning, match="30 row.* after all training dates in column 'day'"):
        default().fit(X, y).predict_set(later)
    default().fit(X, y).predict_set(X)
    for time in ("day", False):
        default(time=time).fit(X, y).predict_set(later)
    assert not recwarn


def test_a_failed_estimate_is_above_alpha_and_not_broken():
    model, (X, y) = default(time="day").fit(*dated(600, 0)), dated(600, 1)
    result = evaluate(model, X, 1 - y)
    assert result.failed and result.classes[1].verdict == Verdict.ABOVE_ALPHA


def test_bad_times_are_named():
    X, y = dated(100, 0)
    with pytest.raises(RowError, match="'day', the time of row 4 is missing"):
        default(time="day").fit(X.assign(day=X.day.where(X.index != 3)), y)
    with pytest.raises(HedgerowError, match="'day' orders the rows, so it must hold dates or numbers"):
        default(time="day").fit(X.assign(day=np.where(y, "early", "late")), y)
    with pytest.raises(HedgerowError, match="'when'"):
        default(time="when").fit(X, y)


@pytest.mark.filterwarnings("ignore::hedgerow.HedgerowWarning")
def test_a_class_of_one_period_and_a_single_time_still_give_a_model():
    X, y = dated(400, 0)
    y[100:] = 0
    for table in (X, X.assign(day=X.day[0])):
        p = default(time="day").fit(table, y).predict_p(table)
        assert ((p > 0) & (p <= 1)).all()


@pytest.mark.filterwarnings("error::hedgerow.HedgerowWarning")
def test_a_comparison_over_random_splits_takes_the_rows_for_independent():
    X, y = episodes(1000, 0)
    trials = compare({"default": default(), "declared": default(time=False)}, X, y, random_splits(y, 1)).trials
    assert_array_equal(trials["default"][0].prediction.p, trials["declared"][0].prediction.p)
