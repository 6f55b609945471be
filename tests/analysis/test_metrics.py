import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binomtest

from hedgerow import ConformalForestClassifier, HedgerowError, RandomForest, metrics
from hedgerow.metrics.verdicts import Claim, Verdict, chance_of_misses, judge

CODES = np.array([0, 0, 0, 0, 1])
SETS = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [0, 1, 0], [1, 1, 1]], bool)


def blobs(rows, seed, gap=2.0):
    random = np.random.default_rng(seed)
    rare = random.random(rows) < 0.15
    return random.normal(size=(rows, 3)) + gap * rare[:, None], np.where(rare, "rare", "common")


def fitted(**settings):
    settings = {"calibration": "split", "random_state": 0} | settings
    return ConformalForestClassifier(RandomForest(30), **settings).fit(*blobs(2000, 0))


def test_each_metric_on_a_table_worked_by_hand():
    assert_allclose(metrics.class_errors(CODES, SETS), [0.5, 0, np.nan])
    assert_allclose(metrics.false_alarms(CODES, SETS), [1, 0.5, 0.2])
    assert metrics.set_shares(SETS) == (0.4, 0.2, 0.4)
    assert metrics.mean_set_size(SETS) == 1.4
    assert metrics.class_averaged_set_size(CODES, SETS) == 2
    assert metrics.observed_fuzziness(np.array([0, 2]), np.array([[0.9, 0.1, 0.2], [0.3, 0.4, 0.5]])) == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(("count", "rows"), [(0, 10), (3, 40), (7, 7), (500, 10_000)])
def test_the_interval_is_the_exact_one(count, rows):
    assert_allclose(metrics.binomial_interval(count, rows, 0.9), binomtest(count, rows).proportion_ci(0.9), atol=1e-9)


@pytest.mark.parametrize("codes", [[0, 1], [0, 0, 0, 0, 3], [0, 0, 0, 0, -1], list("aaaab")])
def test_codes_that_do_not_fit_the_sets_are_refused(codes):
    with pytest.raises(HedgerowError):
        metrics.class_errors(np.array(codes), SETS)


def test_the_chance_of_misses_is_that_of_simulated_ranks():
    random = np.random.default_rng(0)
    pools, new = random.random((8000, 39, 1)), random.random((8000, 1, 50))
    counts = (((pools >= new).sum(axis=1) + 1) / 40 <= 0.1).sum(axis=1)
    for count in (1, 5, 10, 14):
        assert chance_of_misses(count, 50, 0.1, Claim(0.1, 0.1, 39)) == pytest.approx(
            (counts >= count).mean(), abs=4 * 0.5 / 8000**0.5
        )


def test_the_verdict_allows_for_a_small_calibration_set():
    # 9% of 10,000 rows is far outside the binomial interval around 5%, but ordinary after 40 calibration rows.
    assert judge(0.09, 10_000, Claim(0.05, 0.05, 40)) == Verdict.KEPT
    assert judge(0.09, 10_000, Claim(0.05, 0.05, 10_000)) == Verdict.BROKEN
    assert judge(0.09, 10_000, Claim(0.05, 0.1, 10_000)) == Verdict.ABOVE_ALPHA


def test_a_pool_too_small_to_miss_is_not_excused():
    assert judge(1 / 20, 20, Claim(0.05, 0.05, 10)) == Verdict.BROKEN


def test_a_promise_for_this_very_model_is_judged_against_alpha_itself():
    assert judge(0.093, 10_000, Claim(0.05, 0.05, 45)) == Verdict.KEPT
    assert judge(0.093, 10_000, Claim(0.05, 0.05, 45, for_this_model=True)) == Verdict.BROKEN


def test_an_evaluation_agrees_with_the_sets():
    model, (X, y) = fitted(), blobs(1000, 1)
    result, sets = metrics.evaluate(model, X, y, {"rare": 0.2}), model.predict_set(X, {"rare": 0.2})
    rare = result.classes["rare"]
    assert (rare.rows, rare.missed, rare.alpha) == ((y == "rare").sum(), (~sets[y == "rare", 1]).sum(), 0.2)
    assert (result.rare_label, result.false_alarms) == ("rare", sets[y == "common", 1].mean())
    assert [own.verdict for own in result.classes.values()] == ["kept", "kept"]


def test_a_shifted_class_breaks_its_own_promise_only():
    result = metrics.evaluate(fitted(), *blobs(1000, 1, gap=0))
    assert [own.verdict for own in result.classes.values()] == ["kept", "broken"]


def test_a_marginal_pool_is_judged_over_all_rows_only():
    result = metrics.evaluate(fitted(conditional="marginal"), *blobs(1000, 1))
    assert {own.verdict for own in result.classes.values()} == {"no promise"}
    assert result.overall.verdict == "kept"


def test_an_absent_class_gives_valid_json():
    X, y = blobs(200, 1)
    figures = metrics.evaluate(fitted(), X[y == "common"], y[y == "common"]).to_dict()
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures
    assert (figures["classes"]["rare"]["error"], figures["classes"]["rare"]["verdict"]) == (None, "no rows")
    assert figures["classes"]["common"]["false_alarms"] is None


def test_labels_of_another_length_are_refused():
    X, y = blobs(50, 1)
    with pytest.raises(HedgerowError, match="X has 50 rows, y has 49"):
        metrics.evaluate(fitted(), X, y[1:])
