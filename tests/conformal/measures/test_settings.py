import numpy as np
import pytest

from hedgerow import HedgerowError, KProx, NumProx, ProximityMeasure, VoteMeasure
from hedgerow.conformal.measures.votes import RAPS
from tests.estimators.examples import blobs, fitted


class Squared(VoteMeasure):
    def score(self, shares):
        return (1 - shares) ** 2


class NotANumber(VoteMeasure):
    def score(self, shares):
        return shares * np.nan


class Falling(ProximityMeasure):
    def weights(self, shared, trees, classes):
        return -shared


class NearestPerCapita(KProx):
    per_capita = True


def test_names_are_in_any_letter_case():
    X, y = blobs()
    expected = fitted(X, y, measure=KProx(10)).predict_p(X)
    np.testing.assert_array_equal(fitted(X, y, measure="KPROX").predict_p(X), expected)


@pytest.mark.parametrize("calibration", ["split", "cross", "oob", "transductive"])
def test_a_users_vote_measure_with_the_same_order_gives_the_same_p_values(calibration):
    X, y = blobs()
    ours, theirs = (fitted(X, y, measure=m, calibration=calibration) for m in ("probability", Squared()))
    np.testing.assert_array_equal(theirs.predict_p(X[:9] + 0.1), ours.predict_p(X[:9] + 0.1))


def test_changing_a_measure_after_fit_changes_nothing():
    (X, y), measure = blobs(), KProx(2)
    expected, model = fitted(X, y, measure=KProx(2)).predict_p(X), fitted(X, y, measure=measure)
    measure.k = 30
    np.testing.assert_array_equal(model.predict_p(X), expected)


@pytest.mark.parametrize("calibration", ["split", "transductive"])
@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("kNN", "choose from .*kProx"),
        (KProx, "choose from"),
        (KProx(0), "k=0"),
        (KProx(2.5), "k=2.5"),
        (RAPS(penalty=-1), "penalty=-1"),
        (RAPS(top=0.5), "top=0.5"),
        (NumProx(1), "theta=1"),
        (NumProx([0.1]), "one for each class"),
        (NumProx({7: 0.1}), "no label 7"),
        (Falling(), "never fall"),
        (NearestPerCapita(), "cannot have both"),
    ],
)
def test_a_bad_measure_is_refused_at_fit(measure, message, calibration):
    with pytest.raises(HedgerowError, match=message):
        fitted(*blobs(), measure=measure, calibration=calibration)


def test_scores_must_be_numbers():
    with pytest.raises(HedgerowError, match="NotANumber must give one number"):
        fitted(*blobs(), measure=NotANumber())
