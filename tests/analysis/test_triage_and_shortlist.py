import numpy as np
import pytest

from hedgerow import ConformalForestClassifier, HedgerowError
from hedgerow.analysis.shortlist import shortlist
from hedgerow.analysis.triage import triage
from hedgerow.estimators.prediction import Prediction
from tests.analysis.worlds import draw, fitted


def given(*columns):
    p = np.column_stack(columns)
    return Prediction(np.arange(p.shape[1]), p, 1 - p, np.full(p.shape[1], 0.05))


def test_each_kind_of_row_gets_its_decision():
    result = triage(fitted(), given([0.9, 0.5, 0.01, 0.01], [0.05, 0.5, 0.9, 0.02]))
    assert result.decisions.tolist() == ["accept", "review", "flag", "review"]
    assert result.miss_rate == 0.05 and result.within_budget
    assert "flag" not in triage(fitted(), given([0.001], [0.9]), false_flags=0).decisions


def test_tied_rows_are_never_split_to_fill_the_budget():
    ranks = np.array([90, 50, 50, 50, 10, 10, 1, 1, 1, 1])
    result = triage(fitted(), given(np.ones(10), ranks / 101), budget=0.3)
    assert result.decisions.tolist() == ["review"] + ["accept"] * 9
    assert result.miss_rate == pytest.approx(50 / 100)


def test_the_stated_rate_covers_a_case_that_would_have_moved_the_cut():
    result = triage(fitted(), given(np.ones(4), np.array([90, 60, 30, 1]) / 101), budget=0.5)
    assert result.counts["review"] == 2 and result.miss_rate == pytest.approx(60 / 100)
    assert triage(fitted(), given([1.0], [0.5]), budget=0.5).miss_rate == 1


def test_rows_that_fit_no_class_take_only_the_places_that_are_left():
    result = triage(fitted(), given([0.5, 0.01, 0.002, 0.9], [0.5, 0.01, 0.01, 0.01]), budget=0.5, miss_rate=0.05)
    assert result.decisions.tolist() == ["review", "accept", "review", "accept"]


def test_a_budget_that_is_too_small_does_not_trim_the_reviews():
    X = draw(1, 2000)[0]
    result = triage(fitted(), X, budget=0.01, miss_rate=0.02)
    assert np.array_equal(result.decisions, triage(fitted(), X, miss_rate=0.02).decisions)
    assert not result.within_budget and result.budget_miss_rate == triage(fitted(), X, budget=0.01).miss_rate > 0.02
    assert "cannot both be met" in str(result)
    assert "cannot" not in str(triage(fitted(), X, budget=0.9, miss_rate=0.2))


def test_a_row_is_accepted_only_if_every_wanted_class_is_ruled_out():
    model, rows = fitted((300, 30, 40)), given([0.5, 0.5, 0.001], [0.04, 0.04, 0.6], [0.04, 0.3, 0.3])
    assert triage(model, rows).decisions.tolist() == ["accept", "review", "flag"]
    assert triage(model, rows, wanted="1").decisions.tolist() == ["accept", "accept", "review"]


def test_the_list_is_the_step_up_rule_on_the_other_classes():
    result = shortlist(fitted(), given([0.5, 0.055, 0.01, 0.05, 0.9], np.full(5, 0.5)), fdr=0.1)
    assert result.positions.tolist() == [2, 3, 1] and result.why_empty is None
    like_another = given([0.001, 0.001], [0.9, 0.9], [0.8, 0.03])
    assert shortlist(fitted((300, 30, 40)), like_another, wanted=1).positions.tolist() == [1]


def test_an_empty_list_says_why():
    coarse = shortlist(fitted((300, 30)), draw(0, 1000)[0], fdr=0.01)
    assert "240 calibration rows" in coarse.why_empty and "at least 415 entries" in coarse.why_empty
    unclear = shortlist(fitted(), given([0.2, 0.9], [0.5, 0.1]))
    assert "Too few rows stand out" in str(unclear) and "40.0%" in str(unclear)


@pytest.mark.parametrize(
    ("tool", "options", "cause"),
    [
        (triage, {"budget": 5}, "budget=5"),
        (triage, {"miss_rate": 0}, "miss_rate=0"),
        (triage, {"false_flags": -1}, "false_flags=-1"),
        (triage, {"wanted": "fraud"}, "no label 'fraud'"),
        (shortlist, {"wanted": [0, 1]}, "not all"),
        (shortlist, {"fdr": 10}, "fdr=10"),
    ],
)
def test_bad_options_are_named(tool, options, cause):
    with pytest.raises(HedgerowError, match=cause):
        tool(fitted(), draw(0, 5)[0], **options)


@pytest.mark.parametrize("tool", [triage, shortlist])
def test_marginal_models_and_empty_tables_are_refused(tool):
    with pytest.raises(HedgerowError, match="bound for each class"):
        tool(fitted(conditional="marginal"), draw(0, 5)[0])
    with pytest.raises(HedgerowError, match="no rows"):
        tool(fitted(), np.empty((0, 4)))


def test_the_budget_covers_the_audit_sample():
    X = draw(1, 2000)[0]
    result = triage(fitted(), X, budget=0.1, audit=0.05, random_state=0)
    assert 185 <= result.counts["review"] <= 200 and result.within_budget and result.audited.sum() > 80
    assert np.array_equal(result.columns()["review_chance"] < 1, (result.decisions == "accept") | result.audited)
    assert result.miss_rate > triage(fitted(), X, budget=0.1).miss_rate
    with pytest.raises(HedgerowError, match="use up the budget"):
        triage(fitted(), X, budget=0.05, audit=0.05)


def test_the_statement_is_about_what_the_model_promises():
    X, y = draw(0, 1200)
    grouped = ConformalForestClassifier(random_state=0).fit(X, y, np.arange(1200) // 2)
    ordered = ConformalForestClassifier(random_state=0, time=3).fit(X, y)
    assert "at most" in str(triage(grouped, X)) and "each counting once" in str(triage(grouped, X))
    for result in (triage(grouped, X, budget=0.1), triage(ordered, X)):
        assert "at most" not in str(result) and "estimates" in str(result)
