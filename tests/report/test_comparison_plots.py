import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from hedgerow import HedgerowError
from hedgerow.analysis.comparison import Comparison
from hedgerow.analysis.trial import Trial
from hedgerow.estimators.prediction import Prediction
from hedgerow.report.comparison import comparison_figure, plot_comparison
from hedgerow.report.curves import (
    plot_accuracy_against_confidence,
    plot_errors_against_rows,
    plot_favourite_against_confidence,
)

# Matplotlib would fail on the first label if it read it as a formula.
CLASSES = np.array(["$a^^b$", "ok"])


def trial_of(p):
    return Trial(Prediction(CLASSES, np.array(p), 1 - np.array(p), np.full(2, 0.5)), np.array([0, 0, 1, 1]), np.ones(4))


SETS = {"_ours": [trial_of([[0.9, 0.15], [0.05, 0.8], [0.02, 0.3], [0.005, 0.7]])]}
COMPARISON = Comparison(CLASSES, CLASSES[0], SETS | {"plain": [trial_of([[1.0, 0]] * 4)]}, frozenset(["plain"]))


@pytest.fixture
def ax():
    return Figure().subplots()


def heights(line, confidences):
    return np.interp(confidences, *line.get_data()).tolist()


def test_errors_against_rows(ax):
    ours, promised = plot_errors_against_rows(SETS, 0.4, ax).lines
    assert ours.get_ydata().tolist() == [0, 0, 1, 2, 2]
    assert promised.get_xydata().tolist() == [[0, 0], [4, 1.6]]


def test_accuracy_against_confidence(ax):
    ours, promised = plot_accuracy_against_confidence(SETS, ax).lines
    assert heights(ours, [0.6, 0.8, 0.95, 0.96]) == pytest.approx([0.5, 0.75, 0.75, 1])
    assert heights(promised, [0.6, 0.8]) == pytest.approx([0.6, 0.8])


def test_favourite_against_confidence(ax):
    (ours,) = plot_favourite_against_confidence(SETS, ax).lines
    assert heights(ours, [0.6, 0.8, 0.9, 0.99]) == pytest.approx([0.5, 0.75, 0.5, 0.25])


def test_a_figure_is_drawn_by_rising_confidence_and_the_plain_forest_is_flat(ax):
    ours, plain = plot_comparison(COMPARISON.table([0.01, 0.2, 0.1]), "favourite", ax).lines
    assert [label.get_text() for label in ax.get_xticklabels()] == ["80%", "90%", "99%"]
    assert ours.get_ydata().tolist() == [0.75, 0.5, 0.25]
    assert list(plain.get_ydata()) == [0.5, 0.5]


def test_an_unknown_figure_is_named(ax):
    with pytest.raises(HedgerowError, match="figure='speed'"):
        plot_comparison(COMPARISON.table(), "speed", ax)


@pytest.mark.parametrize(("online_alpha", "last"), [(None, "confidence"), (0.1, "rows predicted")])
def test_the_whole_figure_renders_with_one_legend(online_alpha, last):
    figure = comparison_figure(COMPARISON, COMPARISON.table(), online_alpha)
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert figure.axes[-1].get_xlabel() == last
    assert [text.get_text()[-5:] for text in figure.legends[0].texts] == ["_ours", "plain"]
