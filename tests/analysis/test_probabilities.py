import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from hedgerow import HedgerowError, KProx
from hedgerow.analysis.probabilities import Probabilities, fit_with_one_more
from tests.analysis.worlds import draw, fitted, true_chances


@pytest.mark.parametrize("label", [0, 1])
def test_the_table_equals_an_isotonic_fit_for_each_cell(label):
    random = np.random.default_rng(0)
    cells = random.choice(np.arange(2, 28), 60)
    y = random.random(60) < cells / 30
    weights, own = np.where(y, 0.3, 2.0), (2.0, 0.3)[label]
    table = fit_with_one_more(np.bincount(cells, weights * y, 30), np.bincount(cells, weights, 30), label, own)
    for cell in range(30):
        fit = IsotonicRegression().fit(np.append(cells, cell), np.append(y, label), np.append(weights, own))
        assert table[cell] == pytest.approx(fit.predict([cell])[0])


@pytest.mark.parametrize(
    "settings",
    [{}, {"calibration": "split"}, {"calibration": "cross", "folds": 3}, {"measure": "rfP"}],
    ids=["held out and out of bag", "split", "cross", "votes"],
)
def test_the_models_own_rows_give_the_real_class_ratio(settings):
    shares = (0.925, 0.075)
    X = draw(1, 10_000, shares)[0]
    chances = Probabilities.calibrate(fitted((3700, 300), **settings)).predict(X)
    assert np.allclose(chances.sum(axis=1), 1)
    # Pools that were not weighted would give the rare class about twice its share.
    assert chances[:, 1].mean() == pytest.approx(shares[1], rel=0.25)
    assert np.abs(chances - true_chances(X, shares)).mean() < 0.035


def test_a_labelled_table_serves_many_classes_and_any_measure():
    shares = (0.8, 0.12, 0.08)
    model, X = fitted((600, 200, 200), measure=KProx(), calibration="split"), draw(2, 3000, shares)[0]
    chances = Probabilities.calibrate(model, *draw(1, 5000, shares)).predict(X)
    assert np.allclose(chances.sum(axis=1), 1) and np.abs(chances - true_chances(X, shares)).mean() < 0.04


def test_prevalence_corrects_a_balanced_training_table():
    model, X = fitted((1500, 1500)), draw(1, 10_000, (0.98, 0.02))[0]
    assert Probabilities.calibrate(model).predict(X)[:, 1].mean() > 0.1
    assert Probabilities.calibrate(model, prevalence={1: 0.02}).predict(X)[:, 1].mean() == pytest.approx(0.02, rel=0.3)


def test_the_interval_holds_the_probability_and_narrows_with_more_rows():
    X, widths = draw(0, 500)[0], []
    for rows in (100, 5000):
        calibrated = Probabilities.calibrate(fitted(), *draw(1, rows))
        (low, high), chances = calibrated.predict_interval(X), calibrated.predict(X)
        assert (low <= chances + 1e-3).all() and (chances <= high + 1e-3).all()
        widths.append((high - low).mean())
    assert widths[1] < widths[0] / 3


def test_refusals_name_their_cause():
    with pytest.raises(HedgerowError, match=r"more than two classes.*labelled table"):
        Probabilities.calibrate(fitted((300, 30, 40)))
    with pytest.raises(HedgerowError, match="no rows of"):
        Probabilities.calibrate(fitted(), *draw(0, 50, (1, 0)))
    with pytest.raises(HedgerowError, match="add up to 1"):
        Probabilities.calibrate(fitted(), prevalence={0: 0.5, 1: 0.2})
    with pytest.raises(HedgerowError, match="both a table and its labels"):
        Probabilities.calibrate(fitted(), draw(0, 50)[0])
    with pytest.raises(HedgerowError, match="keeps no forest"):
        Probabilities.calibrate(fitted((40, 20), calibration="transductive"))
