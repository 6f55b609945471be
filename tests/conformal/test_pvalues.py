import numpy as np
import pytest
from scipy import stats

from hedgerow import HedgerowError, rows_needed
from hedgerow.conformal.measures.votes import Probability
from hedgerow.conformal.pools.base import Examples, Scoring
from hedgerow.conformal.pools.scores import ScorePool
from hedgerow.conformal.pvalues import Ranks, best_labels, class_alphas, confidence_and_credibility, p_values

CLASSES = np.array(["fraud", "ok"])


def ranks_among(scores, new):
    pool = ScorePool.of(Examples(np.array(scores, float), np.zeros(len(scores), int)), 1)
    return pool.rank_scores(np.array(new, float).reshape(-1, 1), Scoring(Probability(), False, np.arange(1)))


def test_a_score_between_two_others():
    ranks = ranks_among([1, 2, 3, 4], 2.5)
    assert p_values(ranks) == 3 / 5
    assert p_values(ranks, np.array([[0.25]])) == 2.25 / 5


def test_a_score_tied_with_all_others():
    ranks = ranks_among([0] * 9, 0)
    assert p_values(ranks) == 1
    assert p_values(ranks, np.array([[0.25]])) == 0.25


@pytest.mark.parametrize("rows", [1, 64, 65, 300])
def test_ranks_equal_a_direct_count(rows):
    random = np.random.default_rng(rows)
    pool, new = (random.choice([-np.inf, 0, 0.5, 1, np.inf], size) for size in (40, rows))
    ranks = ranks_among(pool, new)
    assert ranks.greater[:, 0].tolist() == [(pool > score).sum() for score in new]
    assert ranks.equal[:, 0].tolist() == [(pool == score).sum() for score in new]


@pytest.mark.parametrize("delta", [None, 0.1])
def test_an_empty_pool_rules_nothing_out(delta):
    assert p_values(ranks_among([], 3), delta=delta) == 1


def test_delta_gives_the_exact_binomial_limit():
    p = p_values(ranks_among(range(30), np.arange(31) - 0.5), delta=0.1)[::-1, 0]
    limits = [stats.binomtest(count, 30, alternative="less").proportion_ci(0.9).high for count in range(31)]
    np.testing.assert_allclose(p, limits, rtol=1e-8)


@pytest.mark.parametrize("delta", [None, 0.5, 0.25, 0.05, 1e-20])
@pytest.mark.parametrize("alpha", [0.001, 0.01, 0.05, 0.07, 0.1, 1 / 3, 0.5, 0.9])
def test_rows_needed_is_the_first_size_that_can_leave_a_label_out(alpha, delta):
    sizes = rows_needed(alpha, delta) + np.array([[-1, 0]])
    p = p_values(Ranks(0 * sizes, 0 * sizes, sizes, 0.0 * sizes), delta=delta)
    assert (p > alpha).tolist() == [[True, False]]


def test_rows_needed_checks_its_levels():
    assert rows_needed(1e-320) > 10**18
    with pytest.raises(HedgerowError, match="delta=2"):
        rows_needed(0.05, 2)


def test_the_smaller_score_breaks_a_tie_between_labels():
    p = np.array([[0.5, 0.5, 0.1], [0.1, 0.5, 0.5], [0.2, 0.1, 0.9]])
    scores = np.array([[0.7, 0.6, 0.0], [0.0, np.inf, np.inf], [0.0, 0.0, np.inf]])
    assert best_labels(p, scores).tolist() == [1, 1, 2]


def test_confidence_and_credibility():
    assert confidence_and_credibility(np.array([[0.25, 0.75, 0.125]])) == (0.75, 0.75)


def test_a_mapping_of_levels_falls_back_on_the_default():
    assert class_alphas({"ok": 0.01}, CLASSES).tolist() == [0.05, 0.01]
    assert class_alphas({"ok": 0.01}, CLASSES, {"fraud": 0.2}).tolist() == [0.2, 0.01]
    assert class_alphas({"1": 0.3}, np.array([0, 1]), 0.1).tolist() == [0.1, 0.3]


@pytest.mark.parametrize("alpha", [95, 0, 1, -0.1, float("nan"), True, "0.05", None])
def test_a_bad_level_is_named(alpha):
    for given in (alpha, {"ok": alpha}):
        with pytest.raises(HedgerowError, match=f"alpha={alpha!r} .* above 0 and below 1"):
            class_alphas(given, CLASSES)


def test_an_unknown_label_is_named_with_the_known_ones():
    with pytest.raises(HedgerowError, match="no label 'Fraud'; its labels are 'fraud', 'ok'"):
        class_alphas({"Fraud": 0.1}, CLASSES)
