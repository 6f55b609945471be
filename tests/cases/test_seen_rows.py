"""Rows that must not calibrate a model: those that it has seen, and those that were picked by their scores."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator

from hedgerow import (
    HedgerowError,
    Probabilities,
    RandomForest,
    RowsWarning,
    SeenRowsError,
    evaluate,
    load,
    recalibrate,
    triage,
)
from tests.cases.worlds import counted, customers, default, missed, rare_events

OLD, NEW, LATER = rare_events(600, 0, 0.2), rare_events(400, 1, 0.2), rare_events(100, 2)


def mixed(*tables):
    """The tables' rows, shuffled together."""
    X, y = (np.concatenate(parts) for parts in zip(*tables, strict=True))
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


@pytest.fixture
def model(tmp_path):
    default().fit(*OLD).save(tmp_path / "model")
    return load(tmp_path / "model")


@pytest.mark.parametrize("written", [np.asarray, np.float32, pd.DataFrame])
def test_training_rows_among_new_ones_are_skipped_and_counted(model, written):
    X, y = mixed((OLD[0][:250], OLD[1][:250]), NEW)
    with pytest.warns(RowsWarning, match="250 row.* skipped, because the model has seen them"):
        model.add_calibration(written(X), y)
    expected = default().fit(*OLD).add_calibration(*NEW)
    assert_array_equal(model.predict_p(LATER[0]), expected.predict_p(LATER[0]))
    assert_array_equal(model.class_counts_, expected.class_counts_)


@pytest.mark.parametrize("calibrate", [recalibrate, Probabilities.calibrate])
def test_training_rows_never_calibrate_afresh(model, calibrate):
    for X, y in (mixed(OLD), (OLD[0][:40], 1 - OLD[1][:40])):
        with pytest.raises(HedgerowError, match=f"has seen all {len(y)} of these rows"):
            calibrate(model, X, y)
    with pytest.warns(RowsWarning, match="600 row"):
        calibrate(model, *mixed(OLD, NEW))


def test_a_frozen_forest_of_ours_knows_its_training_rows():
    forest = FrozenEstimator(RandomForest(10, random_state=0).fit(*OLD))
    with pytest.raises(HedgerowError, match="has seen all 600"):
        default(forest=forest).fit(*OLD)
    with pytest.warns(RowsWarning, match="600 row"):
        assert sum(counted(default(forest=forest).fit(*mixed(OLD, NEW)))) == 400


def test_a_table_added_three_times_counts_once_and_may_still_replace_the_pool(model):
    once = counted(model.add_calibration(*NEW))
    for again in (NEW, mixed(NEW)):
        with pytest.warns(RowsWarning, match="400 row"):
            assert counted(model.add_calibration(*again)) == once
    assert counted(recalibrate(model, *NEW)) == np.bincount(NEW[1]).tolist()


def test_precomputed_scores_added_twice_count_once():
    model = default(forest="precomputed").fit(OLD[0][:, 0], OLD[1]).add_calibration(NEW[0][:, 0], NEW[1])
    with pytest.warns(RowsWarning, match="400 row"):
        assert sum(counted(model.add_calibration(NEW[0][:, 0], NEW[1]))) == 1000


@pytest.mark.filterwarnings("error::hedgerow.RowsWarning")
@pytest.mark.parametrize("columns", [2, 4, 6])
def test_new_rows_that_equal_old_ones_by_chance_all_count(columns):
    def draw(rows, seed):
        X, y = rare_events(rows, seed, 0.3, columns)
        return X.round(), y

    model = default().fit(*draw(1000, 0))
    for seed in range(1, 20):
        before = model.class_counts_.sum()
        assert model.add_calibration(*draw(300, seed)).class_counts_.sum() == before + 300


def test_old_rows_of_a_coarse_table_are_refused_together():
    X, y = rare_events(1000, 0, 0.3, 6)
    model = default().fit(X.round(), y)
    with pytest.raises(SeenRowsError, match="has seen about") as caught:
        model.add_calibration(X[:500].round(), y[:500])
    assert 400 < caught.value.rows <= 500


def test_the_file_does_not_tell_which_rows_of_a_coarse_table_were_in_it():
    X, y = rare_events(2000, 0, 0.3, 6)
    model = default().fit(X[:1000].round(), y[:1000])
    guesses = model.fitted_.sample(np.random.default_rng(0).normal(20, 5, (2000, 6)).round(), y).fingerprints
    seen = model.fitted_.trained
    assert np.isin(guesses >> np.uint64(64 - seen.bits), [*seen.rows, *seen.common]).mean() > 0.1


def test_evaluating_on_training_rows_is_noted(model):
    with pytest.warns(RowsWarning, match="600 row.* not new to the model"):
        evaluate(model, *OLD)


def test_new_rows_of_known_groups_are_skipped():
    model = default(groups="customer").fit(*customers(200, 0))
    X, y = customers(100, 1, first=170)
    with pytest.warns(RowsWarning, match="150 row.* seen their groups"):
        assert sum(counted(model.add_calibration(X, y))) == 270
    with pytest.raises(HedgerowError, match="has seen the groups of all 50 "):
        recalibrate(model, *customers(10, 2))


def test_a_group_is_known_as_a_number_and_as_text():
    model = default().fit(*OLD, np.arange(600) // 2)
    with pytest.warns(RowsWarning, match="400 row.* seen their groups"):
        model.add_calibration(*NEW, [str(number // 2) for number in range(400)])


@pytest.mark.parametrize("options", [{"budget": 0.1}, {"miss_rate": 0.1}, {"miss_rate": 0.05}], ids=str)
def test_only_the_reviewed_rows_are_refused(model, options):
    X, y = rare_events(4000, 3, 0.2)
    picked = triage(model, X, **options).decisions != "accept"
    for calibrate in (recalibrate, Probabilities.calibrate, type(model).add_calibration):
        with pytest.raises(HedgerowError, match=r"picked for review.*audit sample"):
            calibrate(model, X[picked], y[picked])


def test_reviewed_rows_with_an_audit_sample_keep_the_bound(model):
    errors = []
    for seed in range(10):
        X, y = rare_events(12_000, 10 + seed, 0.2)
        chances = np.where(triage(model, X, budget=0.1).decisions == "accept", 0.1, 1)
        labelled = np.random.default_rng(seed).random(len(y)) < chances
        fresh = recalibrate(model, X[labelled], y[labelled], review_chance=chances[labelled])
        errors.append(missed(fresh, *rare_events(4000, 50 + seed, 0.5)))
    np.testing.assert_allclose(np.mean(errors, axis=0), 0.045, atol=0.015)


def test_drift_is_not_taken_for_picking(model):
    X, y = rare_events(2000, 3, 0.2)
    assert sum(counted(recalibrate(model, X + 0.7, y))) == 2000


def test_the_wanted_class_and_the_class_ratio_outlast_a_balanced_update(model):
    X, y = rare_events(1000, 3, 0.5)
    kept = np.concatenate([np.flatnonzero(y == 1)[:200], np.flatnonzero(y == 0)[:190]])
    fresh = recalibrate(model, X[kept], y[kept])
    assert fresh.wanted_ == triage(fresh, X).wanted.labels == [1]
    assert_array_equal(fresh.class_ratio_, model.class_ratio_)
    assert Probabilities.calibrate(fresh).predict(rare_events(3000, 4, 0.2)[0])[:, 1].mean() == pytest.approx(
        0.2, abs=0.04
    )


def test_two_updates_at_once_lose_no_rows(tmp_path):
    def frame(table):
        return pd.DataFrame(table[0]).add_prefix("x").assign(label=table[1])

    default().fit(frame(OLD).drop(columns="label"), OLD[1]).save(tmp_path / "model")
    for seed in (1, 2):
        frame(rare_events(100 * seed, seed)).to_csv(tmp_path / f"{seed}.csv", index=False)
    command = [sys.executable, "-m", "hedgerow", "update", "--target", "label", "-o", "model", "model"]
    runs = [subprocess.Popen([*command, f"{seed}.csv"], cwd=tmp_path, stdout=subprocess.DEVNULL) for seed in (1, 2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert load(tmp_path / "model").class_counts_.sum() == 900
