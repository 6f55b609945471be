import numpy as np
import pytest
from scipy.stats import norm, rankdata

from hedgerow.kernels.types import LOG_ODDS
from hedgerow.models.trees.projections import Projections


def test_projections_are_a_discriminant_and_unit_sums_of_normal_scores():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600).astype(np.uint16)
    bins = (random.exponential(20, (600, 5)).clip(0, 200) + labels[:, None] * [9, 0, 4, 0, 0]).astype(np.uint8)
    weights = (1000 + 2000 * labels).astype(np.int32)
    learnt = Projections.learn(bins, np.arange(5), 5, labels, weights, 3, 0.5, 0)
    columns, margins = np.hstack([bins, np.zeros_like(bins)]), np.empty((1, 600, 3), np.int32)
    learnt.apply(columns, margins)

    scores = norm.ppf(rankdata(bins, axis=0) / 601)
    scores -= np.average(scores, axis=0, weights=weights)
    scores /= np.sqrt(np.average(scores**2, axis=0, weights=weights))
    priors = np.bincount(labels, weights) / weights.sum()
    means = np.array([scores[labels == label].mean(axis=0) for label in range(3)])
    within = np.cov(scores.T, aweights=weights, bias=True) - 0.8 * (means.T * priors) @ means + np.eye(5) * 5 / 600
    directions = np.linalg.solve(within, means.T)
    expected = np.log(priors) + 0.5 * (scores @ directions - np.diag(means @ directions) / 2)
    assert margins[0] / LOG_ODDS == pytest.approx(expected, abs=0.05)
    for oblique, terms, slopes in zip(columns[:, 5:].T, learnt.terms[0], learnt.slopes[0], strict=True):
        assert np.corrcoef(oblique, scores[:, terms] @ np.sign(slopes))[0, 1] > 0.995
        assert np.sqrt(np.cov(oblique, aweights=weights)) == pytest.approx(36, rel=0.05)
