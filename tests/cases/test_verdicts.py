"""Statements and verdicts must be about what was promised."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import Dataset, train
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator

from hedgerow import HedgerowWarning, RowsWarning, evaluate, triage
from hedgerow.cli.statements import promise_sentences
from hedgerow.metrics.verdicts import Claim, Verdict, judge
from tests.cases.worlds import counted, customers, default, missed, rare_events


def test_a_valid_model_on_groups_of_unequal_size_is_not_called_broken():
    def draw(seed):
        """The groups that are hardest to catch are by far the largest."""
        X, y = rare_events(400, seed, 0.5, 2)
        sizes = np.where(X[:, 0] + X[:, 1] < 0, 20, 1)
        noise = np.random.default_rng(seed).normal(0, 0.05, sizes.sum())
        return X.sum(axis=1).repeat(sizes) + noise, y.repeat(sizes), np.arange(400).repeat(sizes) + 400 * seed

    models = [default(seed, forest="precomputed", time=False).fit(*draw(seed)) for seed in range(20)]
    X, y, _ = draw(20)
    assert np.mean([missed(model, X, y)[1] for model in models]) > 0.2
    results = [evaluate(model, *draw(20 + at)[:2], groups=draw(20 + at)[2]) for at, model in enumerate(models)]
    assert sum(result.failed for result in results) <= 1
    assert np.mean([result.classes[1].error for result in results]) == pytest.approx(0.05, abs=0.015)
    assert "groups" in str(triage(models[0], X))


def test_a_valid_smoothed_model_on_few_values_is_not_called_broken():
    def draw(rows, seed):
        X, y = rare_events(rows, seed, 0.3, 2)
        return X > 0.5, y

    models = [default(seed, smoothing=True, calibration="split").fit(*draw(400, seed)) for seed in range(40)]
    assert sum(evaluate(model, *draw(2000, 100 + at)).failed for at, model in enumerate(models)) <= 1


def test_with_delta_the_error_is_judged_against_alpha_itself():
    assert judge(0.093, 11_000, Claim(0.05, 0.05, 45)) == Verdict.KEPT
    model = default(forest="precomputed", delta=0.1).fit(
        np.arange(90) % 45 + np.arange(90) // 45 * 100.0, np.arange(90) // 45
    )
    scores = np.where(np.arange(11_000) < 1023, 50.0, 120.5)
    result = evaluate(model, scores, np.ones(11_000, int)).classes[1]
    assert (result.error, result.verdict) == (0.093, Verdict.BROKEN)


def test_too_few_groups_are_called_groups_with_advice():
    X, y = customers(100, 0, 14)
    rare = X.customer[y == 1].unique()
    kept = ~X.customer.isin(rare[12:])
    with pytest.warns(HedgerowWarning, match="Class 1 has 4 calibration groups"):
        proven = default(groups="customer", calibration="split").fit(X[kept], y[kept])
    assert "Label rows from more groups" in " ".join(promise_sentences(proven))
    words = " ".join(promise_sentences(default(groups="customer").fit(X[kept], y[kept])))
    assert (
        "Class '1': the aim is to miss 5% of rows. That is an estimate, not a bound. Its 12 groups are too few" in words
    )


@pytest.mark.parametrize("count", [5, 12])
def test_a_few_large_groups_give_useful_sets_and_an_estimate(count):
    def sites(count, seed):
        X, y = rare_events(120 * count, seed, 0.25)
        site = np.arange(len(y)) % count
        return X + np.random.default_rng(seed).normal(0, 0.3, (count, 5))[site], y, site

    errors, single = [], []
    for seed in range(8):
        model, (X, y, _) = default(seed).fit(*sites(count, seed)), sites(30, 100 + seed)
        errors.append(missed(model, X, y))
        single.append(np.mean(model.predict_set(X).sum(axis=1) == 1))
    promise = model.guarantees_[1]
    assert (promise.estimate, promise.bound, promise.few_groups) == (True, None, count)
    assert "proven" not in " ".join(promise_sentences(model))
    assert (np.mean(errors, axis=0) < 0.08).all() and np.mean(single) > 0.4


def test_blank_labels_are_not_yet_known():
    model, (X, y) = default().fit(*rare_events(300, 0, 0.3)), rare_events(200, 1, 0.3)
    with pytest.warns(RowsWarning, match="50 row.* not yet known"):
        partial = evaluate(model, X, np.where(np.arange(200) < 50, np.nan, y))
    assert partial == evaluate(model, X[50:], y[50:])


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda booster: booster])
def test_a_bare_booster_works_with_and_without_the_wrapper(wrap):
    booster = train({"objective": "binary", "verbose": -1, "num_threads": 1}, Dataset(*rare_events(300, 0, 0.3)), 5)
    (X, y), new = rare_events(300, 1, 0.3), rare_events(50, 2)[0]
    expected = default(forest="precomputed").fit(booster.predict(X), y).predict_set(booster.predict(new))
    np.testing.assert_array_equal(default(forest=wrap(booster)).fit(X, y).predict_set(new), expected)


def _catboost():
    make = pytest.importorskip("catboost").CatBoostClassifier
    return make(20, cat_features=["c"], verbose=0, allow_writing_files=False, thread_count=1)


def _masked():
    return HistGradientBoostingClassifier(max_iter=20, categorical_features=[False, True])


@pytest.mark.parametrize("make", [_catboost, _masked])
def test_models_that_name_their_own_categories_fit(make):
    X, y = rare_events(500, 0, 0.3)
    frame = pd.DataFrame({"a": X[:, 2], "c": np.where(X[:, 0] + X[:, 1] > 1, "high", "low")})
    model = default(forest=make(), calibration="split").fit(frame[:400], y[:400])
    assert sum(counted(model)) == pytest.approx(120, abs=1)
    assert np.mean(model.predict(frame[400:]) == y[400:]) > 0.65
