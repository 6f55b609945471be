import itertools
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from hedgerow import (
    ConformalForestClassifier,
    ConformalForestRegressor,
    HedgerowError,
    HedgerowWarning,
    LocalClusters,
    RandomForest,
    load,
)
from hedgerow.distributed import fit, predict_frame
from hedgerow.models.trees.learners import DefaultLearner


def small(**settings):
    return ConformalForestClassifier(RandomForest(n_estimators=30), random_state=0, **settings)


def fit_here(model, table, **options):
    return clone(model).fit(table.drop(columns="label"), table["label"], **options)


def sample_of(table, partitions, rows_per_class, **settings):
    """The rows that reach the estimator, with their labels."""

    class Spy(ConformalForestClassifier):
        def fit(self, X, y, groups=None):
            self.given = X.native.assign(label=y)
            return super().fit(X, y, groups)

    spy = Spy(RandomForest(n_estimators=5), calibration="split", **({"random_state": 0} | settings))
    return fit(spy, dd.from_pandas(table, partitions), "label", rows_per_class=rows_per_class).given


@pytest.fixture
def table(make_payments):
    return make_payments(3000)


@pytest.fixture
def by_label(table):
    """Sorted by label and amount, so that the rare class is only in the last partitions."""
    return table.sort_values(["label", "amount"], ascending=False, ignore_index=True)


@pytest.mark.parametrize("enough_rows", [400_000, 500], ids=["all rows", "a sample"])
def test_the_model_is_that_of_one_process(by_label, monkeypatch, enough_rows):
    monkeypatch.setattr(DefaultLearner, "enough_rows", enough_rows)
    by_label.loc[2990:, ["label", "city"]] = ["theft", "Oslo"]
    model = ConformalForestClassifier(alpha=0.2, random_state=3)
    expected = fit_here(model, by_label)
    assert fit(model, dd.from_pandas(by_label.assign(id=7), 7), "Label", drop=["ID"]) is model
    assert model.classes_.tolist() == ["fraud", "ok", "theft"]
    np.testing.assert_array_equal(model.class_counts_, expected.class_counts_)
    np.testing.assert_array_equal(model.predict_p(by_label), expected.predict_p(by_label))


def test_the_sample_holds_all_rare_rows_and_ignores_how_the_table_is_cut(by_label):
    sample = sample_of(by_label, 3, 400)
    assert sample["label"].value_counts().to_dict() == {"ok": 400, "fraud": (by_label["label"] == "fraud").sum()}
    pd.testing.assert_frame_equal(sample, by_label.loc[sample.index], check_dtype=False)
    assert sample.index.equals(sample_of(by_label, 17, 400).index)
    assert not sample.index.equals(sample_of(by_label, 3, 400, random_state=1).index)


def test_unequal_partitions_are_sampled_at_one_rate(by_label):
    parts = [by_label[:200], by_label[200:200], by_label[200:2400], by_label[2400:]]
    lazy = dd.from_map(lambda number: parts[number], range(4), meta=by_label[:0])
    expected = fit(small(), dd.from_pandas(by_label, 1), "label", rows_per_class=400)
    model = fit(small(), lazy, "label", rows_per_class=400)
    np.testing.assert_array_equal(model.predict_p(by_label), expected.predict_p(by_label))


def test_a_marginal_sample_keeps_the_shares_of_the_classes(by_label):
    sample = sample_of(by_label, 6, 500, conditional="marginal")
    share = (by_label["label"] == "fraud").mean()
    assert len(sample) == 1000
    assert abs((sample["label"] == "fraud").mean() - share) < 5 * np.sqrt(share * (1 - share) / 1000)


def test_a_marginal_sample_that_loses_a_class_is_refused():
    table = pd.DataFrame({"x": 0.5, "label": [0, 1] * 100_000 + [2]})
    with pytest.raises(HedgerowError, match="holds none of class"):
        fit(small(conditional="marginal"), dd.from_pandas(table, 2), "label", rows_per_class=2)


def test_a_sample_that_one_process_would_not_take_is_noted(table, monkeypatch):
    monkeypatch.setattr(DefaultLearner, "enough_rows", 500)
    with pytest.warns(HedgerowWarning, match=r"fitted on a random \d+ of the table's 3,000 rows"):
        fit(small(), dd.from_pandas(table, 3), "label")


def test_a_category_outside_the_sample_is_still_known(table, tmp_path):
    towns = table.index[table["label"] == "ok"][-40:]
    table.loc[towns, "city"] = [f"town {number}" for number in range(40)]
    fit(small(), dd.from_pandas(table, 11), "label", rows_per_class=400).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.class_counts_.sum() == len(table)
    with warnings.catch_warnings(action="error"):
        model.predict_p(table)
    with pytest.warns(HedgerowWarning, match="never seen"):
        model.predict_p(table.assign(city="Oslo"))


def test_categorical_columns_may_differ_between_partitions(by_label):
    by_label["city"] = by_label.index // 1000
    kinds = {"city": "category", "label": "category"}
    model = fit(small(), dd.from_pandas(by_label, 3).astype(kinds), "label")
    np.testing.assert_array_equal(
        model.predict_p(by_label), fit_here(small(), by_label.astype(kinds)).predict_p(by_label)
    )


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"] * 1400 + [None] + ["a"] * 199,
        [0.0, 1.0] * 1400 + [np.nan] + [1.0] * 199,
        [0.0, 1.0] * 1400 + [0.5] + [1.0] * 199,
        np.linspace(0.25, 9, 3000),
        np.arange(3000),
        ["a"] * 3000,
    ],
    ids=["missing text", "missing number", "late fraction", "continuous", "counts", "one class"],
)
@pytest.mark.parametrize("partitions", [1, 5])
def test_bad_labels_are_refused_as_in_one_process(table, labels, partitions):
    table["label"] = labels
    with pytest.raises(HedgerowError) as expected:
        fit_here(small(), table)
    with pytest.raises(HedgerowError) as refusal:
        fit(small(), dd.from_pandas(table, partitions), "label", rows_per_class=50)
    assert str(refusal.value).removeprefix("Partition 0: ") == str(expected.value)


def test_many_numbered_classes_are_not_taken_for_a_quantity(table):
    table["label"] = table.index % 150
    assert len(fit(small(calibration="split", alpha=0.4), dd.from_pandas(table, 1), "label").classes_) == 150


def test_groups_are_kept_together_or_refused(table):
    groups = table.index // 3
    lazy = dd.from_pandas(table.assign(customer=groups), 7)
    model = fit(small(), lazy, "label", groups="customer")
    np.testing.assert_array_equal(model.predict_p(table), fit_here(small(), table, groups=groups).predict_p(table))
    with pytest.raises(HedgerowError, match="would favour large groups"):
        fit(small(), lazy, "label", groups="customer", rows_per_class=500)


def test_each_segment_is_calibrated_from_the_sample(table):
    model = fit(
        small(segments="city"), dd.from_pandas(table.sort_values("city"), 6, sort=False), "label", rows_per_class=600
    )
    segments = model.guarantees_["ok"].segments
    assert sorted(segments) == ["Lyon", "Nice", "Paris"]
    assert all(140 < promise.calibration_rows < 260 for promise in segments.values())


def test_a_frozen_model_keeps_its_classes(table):
    frozen = FrozenEstimator(LogisticRegression().fit(table[["amount"]], table["label"]))
    only_ok = dd.from_pandas(table[table["label"] == "ok"], 4)
    with pytest.warns(HedgerowWarning, match="'fraud' has 0 calibration rows"):
        model = fit(ConformalForestClassifier(frozen), only_ok, "label", rows_per_class=300)
    assert model.class_counts_.tolist() == [0, len(only_ok)]
    assert model.guarantees_["ok"].calibration_rows == 300


def test_a_table_that_changes_between_passes_is_refused(table):
    lengths = itertools.count(1000)
    lazy = dd.from_map(lambda _: table[: next(lengths)], [0], meta=table[:0])
    with pytest.raises(HedgerowError, match="changed between counting and sampling"):
        fit(small(), lazy, "label")


def test_mistakes_are_named(table):
    lazy = dd.from_pandas(table, 2)
    with pytest.raises(HedgerowError, match="did you mean 'label'"):
        fit(small(), lazy, "lable")
    with pytest.raises(HedgerowError, match="is the target"):
        fit(small(), lazy, "label", drop="label")
    with pytest.raises(HedgerowError, match="rows_per_class=0"):
        fit(small(), lazy, "label", rows_per_class=0)
    with pytest.raises(HedgerowError, match="no rows"):
        fit(small(), lazy[lazy["amount"] > 99], "label")
    with pytest.raises(HedgerowError, match="Given clusters"):
        fit(ConformalForestClassifier(LocalClusters(clusters=table["city"])), lazy, "label")


def test_a_regressor_with_sentences_is_fitted_and_scored_as_in_one_process(table):
    words = np.array(["late", "paid", "broken", "glass", "door", "stolen", "night", "rain"])
    remarks = [" ".join(own) for own in np.random.default_rng(0).choice(words, (len(table), 5))]
    table = table.assign(remark=remarks, label=table["amount"] ** 2 + ["stolen" in text for text in remarks])
    frame, model = dd.from_pandas(table, 5), ConformalForestRegressor(random_state=0)
    expected = fit_here(model, table).predict_frame(table)
    pd.testing.assert_frame_equal(predict_frame(fit(model, frame, "label"), frame).compute(), expected)
