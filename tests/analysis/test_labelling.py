import numpy as np
import pytest

from hedgerow import HedgerowError, HedgerowWarning, load
from hedgerow.analysis.labelling import recalibrate, suggest
from tests.analysis.worlds import CENTRES, draw, fitted


@pytest.mark.parametrize("count", [1, 40, 1000])
def test_the_least_credible_rows_come_first(count):
    X = draw(0, 500)[0]
    credibility, chosen = fitted().predict_p(X).max(axis=1), suggest(fitted(), X, count)
    assert np.array_equal(credibility[chosen], np.sort(credibility)[:count]) and len(set(chosen)) == len(chosen)


@pytest.mark.parametrize("settings", [{}, {"calibration": "cross", "folds": 3}, {"measure": "kProx", "folds": 2}])
def test_calibrating_afresh_restores_the_bound_after_a_shift(settings, tmp_path):
    X, y = draw(0, 4000, (0.5, 0.5))
    X -= 0.7 * CENTRES[y]
    model, rare = fitted(**settings), X[2000:][y[2000:] == 1]
    recalibrate(model, X[:2000], y[:2000]).save(tmp_path / "fresh")
    fresh = load(tmp_path / "fresh")
    assert 1 - model.predict_set(rare)[:, 1].mean() > 0.15 and 1 - fresh.predict_set(rare)[:, 1].mean() < 0.08
    assert [(each.calibration_rows, each.bound) for each in fresh.guarantees_.values()] == [
        (count, 0.05) for count in np.bincount(y[:2000])
    ]


def test_a_class_that_the_new_rows_lack_is_in_every_set():
    with pytest.warns(HedgerowWarning, match="Class 1 has 0 calibration rows"):
        fresh = recalibrate(fitted(), *draw(0, 100, (1, 0)))
    assert fresh.predict_set(draw(1, 50)[0])[:, 1].all()


def test_a_bad_count_is_named():
    with pytest.raises(HedgerowError, match="count=0"):
        suggest(fitted(), draw(0, 5)[0], 0)
