import numpy as np
import pytest

from hedgerow.conformal.tracking import MODEL_ROWS, RECENT_ROWS, Recent, Track, is_partial

ALPHAS, WHOLE = np.array([0.05, 0.2]), np.zeros(2, bool)


def counted(labels, missed, scores=None, weights=None):
    track, rows = Track.start(2), len(labels)
    weights, scores = np.ones(rows) if weights is None else weights, np.zeros(rows) if scores is None else scores
    track.count(Recent(np.arange(rows), labels, scores, weights), missed, weights, ALPHAS[labels])
    return track


def test_the_sets_equal_a_row_by_row_twin():
    random = np.random.default_rng(0)
    labels, past, weights = random.integers(0, 2, 5000), random.integers(0, 60, 5000) / 60, random.random(5000)
    rule = counted(labels, random.random(5000) < 0.1, past, weights).rule(ALPHAS, WHOLE)
    model_p, scores, amounts = random.random((300, 2)) ** 3, random.integers(30, 62, (300, 2)) / 60, random.random(300)
    sets = rule.p_values(model_p, scores, amounts) > ALPHAS
    for row, label in np.ndindex(300, 2):
        own = np.flatnonzero(labels == label)[-RECENT_ROWS:]
        p = (weights[own][past[own] >= scores[row, label]].sum() + amounts[row]) / (weights[own].sum() + amounts[row])
        mixed = (len(own) * p + MODEL_ROWS * model_p[row, label]) / (len(own) + MODEL_ROWS)
        assert sets[row, label] == (mixed > rule.levels[label])
    assert rule.levels[0] < ALPHAS[0] and rule.levels[1] > ALPHAS[1] and sets.any(axis=0).all() and not sets.all()


def test_beyond_the_limit_even_a_p_value_of_0_keeps_the_label():
    rule = counted(np.zeros(100, int), np.ones(100, bool)).rule(ALPHAS, WHOLE)
    assert rule.levels.tolist() == [0, 0.2]
    assert (rule.p_values(np.zeros((1, 2)), np.full((1, 2), np.inf), np.zeros(1)) > ALPHAS).tolist() == [[True, False]]


@pytest.mark.parametrize(("share", "partial"), [(0.0, True), (0.3, True), (0.6, False)])
def test_labels_are_partial_if_rows_without_the_class_get_fewer(share, partial):
    random = np.random.default_rng(0)
    sets = random.random((2000, 1)) < 0.3
    labelled = random.random(2000) < np.where(sets[:, 0], 0.6, share)
    assert is_partial(sets, labelled.astype(float)).tolist() == [partial]
