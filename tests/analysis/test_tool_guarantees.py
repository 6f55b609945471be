"""The tools' promises, through default models whose rare classes have 30 rows and are calibrated out of bag."""

import numpy as np
import pytest
from scipy.stats import binom

from hedgerow.analysis.drift import Monitor
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from tests.analysis.worlds import draw, fitted

WORLDS = 60


@pytest.fixture(scope="module", params=[(300, 30), (300, 30, 40)], ids=["two classes", "three classes"])
def worlds(request):
    sizes, found = request.param, []
    for seed in range(WORLDS):
        model, (X, y) = fitted(sizes, seed), draw(seed, 1000, np.divide(sizes, sum(sizes)))
        found.append((model, model.assess(X), y))
    return found


def at_most(values, limit):
    """Whether the mean is under the limit, allowing three standard errors."""
    return np.mean(values) <= limit + 3 * np.std(values, ddof=1) / np.sqrt(len(values))


@pytest.mark.parametrize("budget", [0.02, 0.1, 0.3])
def test_a_budget_is_kept_and_buys_the_stated_miss_rate(worlds, budget):
    excess, false_flags = [], []
    for model, prediction, y in worlds:
        result = triage(model, prediction, budget=budget)
        assert np.mean(result.decisions == "review") <= max(budget, result.novel.mean())
        excess.append(np.mean(result.decisions[y == 1] == "accept") - result.miss_rate)
        false_flags.append(np.mean(result.decisions[y == 0] == "flag"))
    assert at_most(excess, 0) and at_most(false_flags, 0.01)
    assert np.mean(excess) > -0.15, "the stated rate should not be far too high either"


def test_a_miss_rate_that_was_asked_for_is_kept_in_each_class(worlds):
    for label in range(1, len(worlds[0][0].classes_)):
        missed = [
            np.mean(triage(m, p, miss_rate=0.1, budget=0.01).decisions[y == label] == "accept") for m, p, y in worlds
        ]
        assert at_most(missed, 0.1) and np.mean(missed) > 0.02


@pytest.mark.parametrize(("wanted", "fdr"), [(None, 0.1), (None, 0.3), ([1], 0.5)])
def test_false_discoveries_stay_under_the_rate(worlds, wanted, fdr):
    shares, lengths = [], []
    for model, prediction, y in worlds:
        listed = y[shortlist(model, prediction, fdr=fdr, wanted=wanted).positions]
        shares.append(np.sum(~np.isin(listed, wanted or [1, 2])) / max(1, len(listed)))
        lengths.append(len(listed))
    assert at_most(shares, fdr) and np.mean(lengths) > 5, "lists that are always empty would prove nothing"


def test_a_batch_without_cases_rarely_gives_a_list():
    lists = [len(shortlist(fitted((300, 30), seed), draw(seed, 20, (1, 0))[0]).positions) > 0 for seed in range(WORLDS)]
    assert sum(lists) <= binom.ppf(0.999, WORLDS, 0.1)


def test_long_streams_rarely_raise_a_false_alarm():
    """With 3,000 rare rows against a pool of 30, bets that took the p-values for uniform would fire in most."""
    alarms = 0
    for seed in range(WORLDS):
        monitor = Monitor(fitted((300, 30), seed)).update(*draw([seed, 1], 6000, (0.5, 0.5)))
        alarms += bool(monitor.update(draw([seed, 2], 2000)[0]).alarms)
    assert alarms <= binom.ppf(0.999, WORLDS, 0.01)
