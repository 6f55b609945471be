"""The plots of a regressor's report. Each draws on ``ax`` or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.stats import binom

from hedgerow.core.errors import require
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.core.wording import quantity
from hedgerow.estimators.base import require_same_length
from hedgerow.estimators.prediction import Intervals
from hedgerow.metrics.intervals import outside
from hedgerow.metrics.regression import fifths
from hedgerow.metrics.verdicts import effective_rows
from hedgerow.report.style import BLUE, INK, ORANGE, RED, SKY, legend_above, share_ticks, styled_axes, value_ticks
from hedgerow.tables.targets import read_targets

_MOST_LINES, _STRETCHES = 250, 10


def plot_intervals(intervals: Intervals, y: Any, ax: Axes | None = None) -> Axes:
    """True values and their intervals against the prediction, for all rows or a random sample.

    Parameters
    ----------
    intervals : Intervals
        The result of a regressor's ``assess``.
    y : array-like of shape (rows,)
        Each row's true value. Rows with a blank one are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> from hedgerow.plots import plot_intervals
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> ax = plot_intervals(model.assess(X[300:]), y[300:])
    """
    _, intervals, values = _known(intervals, y)
    ax = styled_axes(ax, "prediction", "true value")
    sample = np.random.default_rng(0).choice(len(values), min(len(values), _MOST_LINES), replace=False)
    predictions, bounds, values = intervals.prediction[sample], intervals.bounds[sample], values[sample]
    missed, finite = np.logical_or(*outside(values, bounds)), np.isfinite(bounds).all(axis=1)
    ax.vlines(predictions[finite], *bounds[finite].T, color=SKY, alpha=0.45, linewidth=1, label="interval")
    ax.plot(predictions[~missed], values[~missed], "o", color=BLUE, markersize=2.5, label="inside")
    ax.plot(predictions[missed], values[missed], "x", color=RED, markersize=4.5, label="missed")
    value_ticks(ax.xaxis, ax.yaxis)
    return legend_above(ax)


def plot_widths(intervals: Intervals, ax: Axes | None = None) -> Axes:
    """The share of rows whose interval is no wider than each width. The widest 1% are off the plot.

    Parameters
    ----------
    intervals : Intervals
        The result of a regressor's ``assess``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> from hedgerow.plots import plot_widths
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> ax = plot_widths(model.assess(X[300:]))
    """
    widths = np.sort(intervals.upper - intervals.lower)
    require(len(widths), "there are no rows to plot")
    ax, finite = styled_axes(ax, "width of the interval", "share of rows no wider"), widths[np.isfinite(widths)]
    grid = np.linspace(0, 1.05 * (np.quantile(finite, 0.99) if len(finite) else 0) or 1, 400)
    ax.plot(grid, widths.searchsorted(grid, "right") / len(widths), color=BLUE, clip_on=False)
    ax.set(xlim=(0, grid[-1]), ylim=(0, 1))
    value_ticks(ax.xaxis)
    share_ticks(ax.yaxis)
    return ax


def plot_misses_by_width(intervals: Intervals, y: Any, ax: Axes | None = None) -> Axes:
    """The shares of values below and above their interval, in each fifth of the rows by its width.

    Parameters
    ----------
    intervals : Intervals
        The result of a regressor's ``assess``.
    y : array-like of shape (rows,)
        Each row's true value. Rows with a blank one are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> from hedgerow.plots import plot_misses_by_width
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> ax = plot_misses_by_width(model.assess(X[300:]), y[300:])
    """
    _, intervals, values = _known(intervals, y)
    parts = fifths(widths := intervals.upper - intervals.lower)
    ax = _misses(intervals, values, parts, np.arange(len(parts)), 1, styled_axes(ax, "median width", ""))
    names = [quantity(float(f"{np.median(widths[rows]):.3g}")) for rows in parts]
    ax.set_xticks(range(len(parts)), names, rotation=25 if max(map(len, names)) > 6 else 0)
    return ax


def plot_misses_by_order(intervals: Intervals, y: Any, ax: Axes | None = None) -> Axes:
    """The shares of values below and above their interval, in each tenth of the rows as they stand.

    Parameters
    ----------
    intervals : Intervals
        The result of a regressor's ``assess``.
    y : array-like of shape (rows,)
        Each row's true value. Rows with a blank one are left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from hedgerow import ConformalForestRegressor
    >>> from hedgerow.plots import plot_misses_by_order
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = ConformalForestRegressor(random_state=0).fit(X[:300], y[:300])
    >>> ax = plot_misses_by_order(model.assess(X[300:]), y[300:])
    """
    known, intervals, values = _known(intervals, y)
    count = int(np.clip(len(values) // 20, 1, _STRETCHES))
    stretches, step = np.flatnonzero(known) * count // len(known), len(known) / count
    parts = [np.flatnonzero(stretches == stretch) for stretch in range(count)]
    ax = _misses(intervals, values, parts, step * (np.arange(count) + 0.5), step, styled_axes(ax, "row", ""))
    value_ticks(ax.xaxis)
    return ax


def _misses(intervals: Intervals, values: Floats, parts: list[Ints], places: Any, step: float, ax: Axes) -> Axes:
    """A bar for each part of the rows, and the range in which chance leaves 95% of such bars."""
    alpha, worth = intervals.alpha, np.ones(len(values)) if intervals.amounts is None else intervals.amounts
    below, above = (
        np.array([worth[rows] @ side[rows] / (worth[rows].sum() or 1) for rows in parts])
        for side in outside(values, intervals.bounds)
    )
    ax.bar(places, below, 0.7 * step, color=SKY, label="below")
    ax.bar(places, above, 0.7 * step, below, color=ORANGE, label="above")
    sizes = np.array([max(1, round(effective_rows(worth[rows]))) for rows in parts])
    ax.vlines(places, *np.divide(binom.interval(0.95, sizes, alpha), sizes), color=INK, linewidth=0.8, label="chance")
    ax.axhline(alpha, color=INK, linestyle=":", label="alpha")
    ax.set(ylabel="share missed" if intervals.amounts is None else "share of the amount missed")
    ax.set_ylim(0, min(1, 1.08 * ax.get_ylim()[1]))
    ax.grid(False, axis="x")
    share_ticks(ax.yaxis)
    return legend_above(ax)


def _known(intervals: Intervals, y: Any) -> tuple[Bools, Intervals, Floats]:
    values = read_targets(y)
    require_same_length(len(intervals.prediction), y=values)
    known = ~np.isnan(values)
    require(known.any(), "there are no rows to plot")
    return known, intervals.take(known), values[known]
