"""The report's plots. Each takes a prediction, draws on ``ax`` or on a new figure, and returns the axes.

``codes`` holds each row's true class as a column number, as ``label_codes(model.classes_, y)`` gives.
"""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hedgerow.core.errors import require
from hedgerow.core.rows import members
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.prediction import Prediction
from hedgerow.metrics.sets import misses
from hedgerow.report.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    RED,
    SKY,
    legend_above,
    share_ticks,
    short_label,
    styled_axes,
)
from hedgerow.report.workload import Workload, two_largest

_MOST_NAMED = 5
_MOST_DOTS = 1200


def plot_calibration(prediction: Prediction, codes: Ints, ax: Axes | None = None) -> Axes:
    """Each class's share of missed rows against alpha. Of many, those clearly over it and the largest are named.

    Parameters
    ----------
    prediction : Prediction
        The result of ``model.assess``.
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.plots import plot_calibration
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_calibration(model.assess(X[400:]), y[400:])
    """
    missed, codes = misses(codes, prediction.sets), np.asarray(codes)
    ax, levels = (
        _share_axes(
            ax,
            "misses allowed (alpha)",
            "share of the class missed" if prediction.amounts is None else "share of the class's amount missed",
        ),
        _levels(prediction),
    )
    by_class = {label: rows for label, rows in enumerate(members(codes, len(prediction.classes))) if len(rows)}

    worth = np.ones(len(codes)) if prediction.amounts is None else prediction.amounts

    def interest(label: int) -> tuple[float, int]:
        rows, alpha = by_class[label], prediction.alphas[label]
        deviations = (missed[rows].mean() - alpha) * np.sqrt(len(rows) / (alpha * (1 - alpha)))
        return max(2, float(deviations)), len(rows)

    named, top = sorted(sorted(by_class, key=interest)[-_MOST_NAMED:]), levels[-1]
    others = [label for label in by_class if label not in named]
    for label in (*named, *others):
        errors = _shares_at_most(prediction.p[by_class[label], label], levels, worth[by_class[label]])
        if label in named:
            top = max(top, errors[-1])
            ax.plot(levels, errors, color=COLOURS[named.index(label)], label=short_label(prediction.classes[label]))
        else:
            name = f"{len(others)} more" if label == others[0] else None
            ax.plot(levels, errors, color=GREY, alpha=0.4, linewidth=0.7, zorder=1, label=name)
    ax.plot(levels, levels, color=INK, linestyle=":", label="promise")
    ax.set(xlim=(0, levels[-1]), ylim=(0, 1.04 * top))
    return legend_above(ax)


def plot_set_composition(prediction: Prediction, ax: Axes | None = None) -> Axes:
    """The shares of rows whose set has one label, several or none, when all classes have the same alpha.

    Parameters
    ----------
    prediction : Prediction
        The result of ``model.assess``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.plots import plot_set_composition
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_set_composition(model.assess(X[400:]))
    """
    ax, levels = _share_axes(ax, "misses allowed (alpha)", "share of rows"), _levels(prediction)
    second, first = two_largest(prediction.p)
    empty, at_most_one = _shares_at_most(first, levels), _shares_at_most(second, levels)
    bands = (at_most_one - empty, 1 - at_most_one, empty)
    ax.stackplot(levels, bands, colors=(SKY, ORANGE, GREY), labels=("one label", "several", "none"))
    if np.ptp(prediction.alphas) == 0:
        ax.axvline(prediction.alphas[0], color=INK, linestyle=":", label="now")
    ax.set(xlim=(0, levels[-1]), ylim=(0, 1))
    return legend_above(ax)


def plot_review_load(prediction: Prediction, codes: Ints, ax: Axes | None = None, *, wanted: Any = None) -> Axes:
    """The wanted rows that are missed when only the most suspect share of all rows is checked.

    Parameters
    ----------
    prediction : Prediction
        The result of ``model.assess``.
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.
    wanted : label or list of labels, optional
        The classes to catch. By default, all but the commonest among these rows.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.plots import plot_review_load
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_review_load(model.assess(X[400:]), y[400:], wanted=0)
    """
    workload = Workload.of(prediction, codes, wanted)
    require(workload.cases, "none of these rows is of a wanted class")
    ax = _share_axes(
        ax,
        "share of all rows checked",
        "share of cases missed" if prediction.amounts is None else "share of the cases' amount missed",
    )
    # Evenly spaced along the curve, so that a steep start keeps its shape.
    along = workload.checked - workload.missed
    shown = np.unique(along.searchsorted(np.linspace(along[0], along[-1], 400)))
    ax.plot(workload.checked[shown], workload.missed[shown], color=BLUE, label="most suspect first", clip_on=False)
    ax.plot([0, 1], [1, 0], color=GREY, linestyle=":", label="at random")
    ax.plot(*workload.now, "o", color=RED, label="now", clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    return legend_above(ax)


def plot_confidence(prediction: Prediction, codes: Ints, ax: Axes | None = None) -> Axes:
    """Confidence against credibility, for all rows or a random sample, with the missed rows marked.

    Parameters
    ----------
    prediction : Prediction
        The result of ``model.assess``.
    codes : ndarray of int, of shape (rows,)
        Each row's true class, as its position in ``classes_``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform
    >>> from hedgerow.plots import plot_confidence
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_confidence(model.assess(X[400:]), y[400:])
    """
    missed = misses(codes, prediction.sets)
    ax = _share_axes(ax, "credibility: how well the best label fits", "confidence")
    sample = np.random.default_rng(0).choice(len(missed), min(len(missed), _MOST_DOTS), replace=False)
    second, first = two_largest(prediction.p[sample])
    for chosen, name, marker, colour in (
        (~missed[sample], "true label in the set", "o", BLUE),
        (missed[sample], "missed", "x", RED),
    ):
        ax.plot(first[chosen], 1 - second[chosen], marker, color=colour, markersize=3.5, alpha=0.55, label=name)
    ax.set_xlim(-0.02, 1.02)
    return legend_above(ax)


def _share_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    ax = styled_axes(ax, xlabel, ylabel)
    share_ticks(ax.xaxis, ax.yaxis)
    return ax


def _levels(prediction: Prediction) -> Floats:
    # Rounded, so that a p-value of exactly 0.05 is cut as at alpha = 0.05.
    return np.linspace(0, min(1, max(0.25, 1.5 * prediction.alphas.max())), 251).round(9)


def _shares_at_most(values: Floats, levels: Floats, weights: Floats | None = None) -> Floats:
    require(len(values), "there are no rows to plot")
    below = np.bincount(levels.searchsorted(values), weights, len(levels) + 1).cumsum()
    return np.asarray(below[:-1] / (below[-1] or 1))
