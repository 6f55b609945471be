import numpy as np
import pytest

from hedgerow.conformal.measures import MEASURES
from hedgerow.conformal.pools.base import Evidence, Scoring
from hedgerow.core.errors import HedgerowError
from tests.conformal.measures.twins import VOTE_TWINS
from tests.estimators.examples import fitted


@pytest.mark.parametrize("classes", [2, 3, 9])
@pytest.mark.parametrize("name", VOTE_TWINS)
def test_scores_equal_their_definitions_with_ties_zeros_and_ones(name, classes):
    random = np.random.default_rng(classes)
    shares = np.vstack([np.eye(classes), random.multinomial(10, np.full(classes, 1 / classes), 60) / 10])
    scoring = Scoring(MEASURES[name](), False, np.arange(classes))
    draws = random.random((len(shares), 1))
    evidence = Evidence(shares, draws=draws if scoring.measure.randomised else None)
    expected = [
        [VOTE_TWINS[name](row, label, draw) for label in range(classes)]
        for row, (draw,) in zip(shares, draws, strict=True)
    ]
    np.testing.assert_allclose(scoring.scores(evidence), expected, atol=1e-11)
    np.testing.assert_allclose(
        np.hstack([scoring.scores(evidence, label) for label in range(classes)]), expected, atol=1e-11
    )


@pytest.mark.parametrize("name", VOTE_TWINS)
def test_a_model_that_is_always_sure_and_right_gets_only_the_true_label(name):
    y = np.arange(400) % 4
    model = fitted(np.eye(4)[y], y, forest="precomputed", measure=name)
    np.testing.assert_array_equal(model.predict_set(np.eye(4)), np.eye(4))


def test_aps_refuses_scores_that_are_not_probabilities():
    with pytest.raises(HedgerowError, match="APS adds up probabilities"):
        fitted([[-2.0, 3.0], [1.0, 0.5]], [0, 1], forest="precomputed", measure="aps")
