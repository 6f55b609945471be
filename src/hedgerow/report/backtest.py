"""One HTML page about a backtest, and its plot."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hedgerow.analysis.tracking.results import Backtest, IntervalBacktest
from hedgerow.core.errors import require
from hedgerow.core.settings import choice, class_position
from hedgerow.report.page import inline_plot, write_page
from hedgerow.report.style import BLUE, GREY, INK, ORANGE, legend_above, share_ticks, styled_axes, value_ticks
from hedgerow.tables.atomic import FilePath

_FIGURES = {"miss_rate": "missed", "false_alarms": "false alarms", "review_load": "review load"}
_QUANTITIES = {"mean_width": "mean width", "median_width": "median width", "interval_score": "interval score"}
_INTERVAL_FIGURES = {"miss_rate": "missed", "infinite": "infinite intervals"} | _QUANTITIES
_LINES = {"fixed": (GREY, "s"), "refitted": (ORANGE, "^"), "tracked": (BLUE, "o")}
_MOST_DETAILED = 6


def plot_backtest(
    result: Backtest | IntervalBacktest, ax: Axes | None = None, *, label: Any = None, figure: str = "miss_rate"
) -> Axes:
    """Plot a figure of one class, or of a regressor, in each period, with a line for each method.

    Parameters
    ----------
    result : Backtest or IntervalBacktest
    ax : Axes, optional
    label : optional
        The class; by default the rarest.
    figure : {"miss_rate", "false_alarms", "review_load"}
        For a regressor: "miss_rate", "infinite", "mean_width", "median_width" or "interval_score".

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from hedgerow import ConformalForestClassifier, backtest, make_waveform
    >>> from hedgerow.plots import plot_backtest
    >>> result = backtest(ConformalForestClassifier(), *make_waveform(600, random_state=0), refit_every=0)
    >>> plot_backtest(result, Figure().subplots()).get_ylabel()
    'missed'
    """
    if isinstance(result, IntervalBacktest):
        require(label is None, "a regressor's backtest has no classes, so it takes no label")
        titles, alpha, figures = _INTERVAL_FIGURES, result.standing.alpha, result.figures
    else:
        label = result.rare_label if label is None else result.classes.tolist()[class_position(label, result.classes)]
        titles, alpha, figures = _FIGURES, result.standing[label].alpha, partial(_of_class, result, label)
    figure = choice("figure", figure, titles)
    ax, periods = styled_axes(ax, "period", titles[figure]), range(1, result.periods + 1)
    for method in result.methods:
        heights = [getattr(figures(method, period - 1), figure) for period in periods]
        colour, marker = _LINES[method]
        ax.plot(periods, heights, color=colour, marker=marker, markersize=4, label=method, clip_on=False)
    if figure == "miss_rate":
        ax.axhline(alpha, color=INK, linestyle="--", linewidth=1, label="alpha")
    ax.set_ylim(0, ax.get_ylim()[1] if figure in _QUANTITIES else min(1, ax.get_ylim()[1]))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    (value_ticks if figure in _QUANTITIES else share_ticks)(ax.yaxis)
    return legend_above(ax)


def _of_class(result: Backtest, label: Any, method: str, period: int | None) -> Any:
    return result.figures(method, period)[label]


def write_backtest_report(
    result: Backtest | IntervalBacktest, path: FilePath, *, inputs: Iterable[FilePath] = (), title: str = "Backtest"
) -> None:
    """Write a page that needs no other file, whole or not at all.

    Parameters
    ----------
    result : Backtest or IntervalBacktest
    path : str or path
    inputs : iterable of paths
        Files that must not be overwritten.
    title : str

    Examples
    --------
    >>> import tempfile
    >>> from hedgerow import ConformalForestClassifier, backtest, make_waveform, write_backtest_report
    >>> result = backtest(ConformalForestClassifier(), *make_waveform(600, random_state=0), refit_every=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_backtest_report(result, f"{folder}/backtest.html")
    """
    totals: dict[str, Any] = {method: result.figures(method) for method in result.methods}
    periods = [{method: result.figures(method, at) for method in result.methods} for at in range(result.periods)]

    def plots(label: Any, *figures: str) -> dict[str, Markup]:
        return {name: inline_plot(partial(plot_backtest, result, label=label, figure=name)) for name in figures}

    page = partial(write_page, path=path, inputs=inputs, title=title, result=result, totals=totals, periods=periods)
    if isinstance(result, IntervalBacktest):
        page("interval_backtest.html", plots=plots(None, "miss_rate", "mean_width"))
    else:
        sizes = {label: own.rows for label, own in totals["tracked"].items() if own.rows}
        rarest = sorted(sizes, key=sizes.__getitem__)[:_MOST_DETAILED]
        page("backtest.html", detailed=[(label, plots(label, "miss_rate", "false_alarms")) for label in rarest])
