"""Both papers' figures, on rows few enough to work by hand."""

from dataclasses import replace

import numpy as np
import pytest

from hedgerow import HedgerowError
from hedgerow.analysis.definite import definite_figures, is_definite
from hedgerow.analysis.trial import Trial, favourite_rate, forced_figures
from hedgerow.estimators.prediction import Prediction

# The label, p for "fraud" and p for "ok". The comments hold at alpha = 0.1.
ROWS = [
    ("fraud", 0.90, 0.01),  # right
    ("fraud", 0.60, 0.10),  # right: a p-value equal to alpha is out
    ("fraud", 0.02, 0.50),  # wrong
    ("fraud", 0.40, 0.30),  # both
    ("fraud", 0.20, 0.70),  # both
    ("ok", 0.01, 0.95),  # right
    ("ok", 0.02, 0.80),  # right
    ("ok", 0.03, 0.60),  # right
    ("ok", 0.70, 0.05),  # wrong
    ("ok", 0.30, 0.04),  # wrong
    ("ok", 0.04, 0.02),  # empty
    ("ok", 0.15, 0.55),  # both
]


def trial_of(rows, classes=("fraud", "ok"), scores=None):
    p = np.array([row[1:] for row in rows])
    scores = 1 - p if scores is None else np.array(scores)
    return Trial.of(Prediction(np.array(classes), p, scores, np.full(len(classes), 0.1)), [row[0] for row in rows])


def test_definite_figures():
    assert definite_figures(trial_of(ROWS), "fraud") == pytest.approx(
        {
            "single": 8 / 12,
            "corr+": 2 / 5,
            "corr-": 3 / 7,
            "err": 3 / 12,
            "acc": 5 / 8,
            "tpr": 2 / 3,
            "tnr": 3 / 5,
            "prec": 2 / 4,
            "tna": 3 / 4,
        }
    )


def test_a_single_label_is_definite_only_above_the_credibility():
    prediction = trial_of([("ok", 0.005, p) for p in (0.02, 0.05, 0.06)]).at(0.01).prediction
    assert is_definite(prediction).tolist() == [False, False, True]
    assert is_definite(prediction, credibility=0).all()


def test_the_credibility_is_that_of_the_label_in_the_set():
    prediction = trial_of([("fraud", 0.03, 0.15)]).at({"fraud": 0.01, "ok": 0.2}).prediction
    assert prediction.sets.tolist() == [[True, False]]
    assert not is_definite(prediction).any()


def test_errors_and_favourites():
    trial = trial_of(ROWS)
    assert trial.error_figures() == pytest.approx({"error": 4 / 12, "error_fraud": 1 / 5, "error_ok": 3 / 7})
    assert trial.cumulative_errors().tolist() == [0, 0, 1, 1, 1, 1, 1, 1, 2, 3, 4, 4]
    assert favourite_rate(trial) == pytest.approx(5 / 12)
    assert favourite_rate(trial.at(0.35)) == pytest.approx(7 / 12)


def test_forced_figures():
    # By lead of p(fraud), the frauds outrank 7, 6, 3, 5 and 3 of the 7 other rows.
    assert forced_figures(trial_of(ROWS), "fraud") == pytest.approx(
        {
            "recall": 3 / 5,
            "precision": 3 / 6,
            "F": 6 / 11,
            "G-mean": (3 / 5 * 4 / 7) ** 0.5,
            "AUC": (3 / 5 + 4 / 7) / 2,
            "rank AUC": 24 / 35,
        }
    )


def test_the_score_breaks_ties_in_forced_figures():
    trial = trial_of([("fraud", 0.5, 0.5), ("ok", 0.5, 0.5)], scores=[[0.2, np.inf], [np.inf, 0.2]])
    assert set(forced_figures(trial, "fraud").values()) == {1}


def test_a_weight_counts_as_that_many_rows():
    counts = np.arange(1, len(ROWS) + 1)
    weighted = replace(trial_of(ROWS), weights=counts.astype(float))
    repeated = trial_of([row for row, count in zip(ROWS, counts, strict=True) for _ in range(count)])
    for figures in (definite_figures, forced_figures):
        assert figures(weighted, "fraud") == pytest.approx(figures(repeated, "fraud"))
    assert weighted.error_figures() == pytest.approx(repeated.error_figures())


def test_a_mix_up_between_negative_classes_is_an_error_but_no_false_positive():
    trial = trial_of([("a", 0.9, 0, 0), ("b", 0, 0, 0.9), ("c", 0, 0, 0.9)], ("a", "b", "c"))
    figures = definite_figures(trial, "a")
    assert [figures[name] for name in ("err", "acc", "corr-", "tnr", "tna")] == pytest.approx([1 / 3, 2 / 3, 0.5, 1, 1])
    assert forced_figures(trial, "a")["G-mean"] == 1


def test_a_figure_with_no_rows_to_count_is_nan():
    trial = trial_of([("fraud", 0.2, 0.5)])
    definite, forced = definite_figures(trial, "fraud"), forced_figures(trial, "fraud")
    assert [name for name, value in definite.items() if not np.isnan(value)] == ["single", "corr+", "err"]
    assert {name: value for name, value in forced.items() if not np.isnan(value)} == {"recall": 0, "F": 0}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda trial: definite_figures(trial, "theft"), "no label 'theft'"),
        (lambda trial: definite_figures(trial, "ok", credibility=5), "credibility=5"),
        (lambda trial: Trial.of(trial.prediction, ["ok"]), "12 predictions and 1 labels"),
    ],
)
def test_mistakes_are_named(mistake, words):
    with pytest.raises(HedgerowError, match=words):
        mistake(trial_of(ROWS))
