"""Curves of validity and efficiency, with a line for each method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from hedgerow.analysis.trial import Trial, favourite_rate
from hedgerow.report.style import COLOURS, GREY, literal, styled_axes

_CONFIDENCES = np.linspace(0.5, 0.99, 50)
_DASHES = ("-", "--", "-.")


def method_line(number: int, name: str) -> dict[str, Any]:
    """How to draw a method's line. Dashes tell methods apart once the colours run out."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)], "label": literal(name)}


def plot_errors_against_rows(trials: Mapping[str, Sequence[Trial]], alpha: float, ax: Axes | None = None) -> Axes:
    """The running count of misses in each method's first trial, and the line that an error rate of ``alpha`` gives.

    Parameters
    ----------
    trials : mapping of str to sequence of Trial
        Each method's results by its name, as in ``Comparison.trials``.
    alpha : float
        The error level.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Trial, make_waveform
    >>> from hedgerow.plots import plot_errors_against_rows
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_errors_against_rows({"default": [Trial.of(model.assess(X[400:]), y[400:])]}, 0.05)
    """
    ax, rows = styled_axes(ax, "rows predicted", f"errors at {100 * (1 - alpha):g}% confidence"), 0
    for number, (name, (trial, *_)) in enumerate(trials.items()):
        ax.plot(np.append(0, trial.at(alpha).cumulative_errors()), **method_line(number, name))
        rows = max(rows, len(trial.truth))
    ax.plot([0, rows], [0, alpha * rows], color=GREY, linestyle=":", label="promised")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_accuracy_against_confidence(trials: Mapping[str, Sequence[Trial]], ax: Axes | None = None) -> Axes:
    """The share of sets that hold the true label. A valid method stays on or above the diagonal.

    Parameters
    ----------
    trials : mapping of str to sequence of Trial
        Each method's results by its name, as in ``Comparison.trials``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Trial, make_waveform
    >>> from hedgerow.plots import plot_accuracy_against_confidence
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_accuracy_against_confidence({"default": [Trial.of(model.assess(X[400:]), y[400:])]})
    """
    ax = _against_confidence(trials, lambda trial: trial.share(~trial.missed), "sets with the true label", ax)
    ax.plot(_CONFIDENCES[[0, -1]], _CONFIDENCES[[0, -1]], color=GREY, linestyle=":", label="promised")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_favourite_against_confidence(trials: Mapping[str, Sequence[Trial]], ax: Axes | None = None) -> Axes:
    """The share of sets that hold the true label and no other.

    Parameters
    ----------
    trials : mapping of str to sequence of Trial
        Each method's results by its name, as in ``Comparison.trials``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Trial, make_waveform
    >>> from hedgerow.plots import plot_favourite_against_confidence
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_favourite_against_confidence({"default": [Trial.of(model.assess(X[400:]), y[400:])]})
    """
    ax = _against_confidence(trials, favourite_rate, "favourite predictions", ax)
    ax.legend(frameon=False, fontsize="small")
    return ax


def _against_confidence(
    trials: Mapping[str, Sequence[Trial]], figure: Callable[[Trial], float], title: str, ax: Axes | None
) -> Axes:
    ax = styled_axes(ax, "confidence", title)
    for number, (name, own) in enumerate(trials.items()):
        # Rounded, so that a p-value of exactly 0.05 is cut as at alpha = 0.05.
        means = [np.mean([figure(trial.at(alpha)) for trial in own]) for alpha in (1 - _CONFIDENCES).round(2)]
        ax.plot(_CONFIDENCES, means, **method_line(number, name))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax
