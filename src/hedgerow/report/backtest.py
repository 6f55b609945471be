"""One HTML page about a backtest, and its plot."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

import hedgerow
from hedgerow.analysis.tracking.results import Backtest
from hedgerow.core.settings import choice, class_position
from hedgerow.report.page import inline_plot, template
from hedgerow.report.style import BLUE, GREY, INK, ORANGE, legend_above, styled_axes
from hedgerow.tables.atomic import FilePath, whole_file

_FIGURES = {"miss_rate": "missed", "false_alarms": "false alarms", "review_load": "review load"}
_LINES = {"fixed": (GREY, "s"), "refitted": (ORANGE, "^"), "tracked": (BLUE, "o")}
_MOST_DETAILED = 6


def plot_backtest(result: Backtest, ax: Axes | None = None, *, label: Any = None, figure: str = "miss_rate") -> Axes:
    """Plot one class's figure in each period, with a line for each method.

    Parameters
    ----------
    result : Backtest
    ax : Axes, optional
    label : optional
        The class; by default the rarest.
    figure : {"miss_rate", "false_alarms", "review_load"}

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
    figure = choice("figure", figure, _FIGURES)
    label = result.rare_label if label is None else result.classes.tolist()[class_position(label, result.classes)]
    ax, periods = styled_axes(ax, "period", _FIGURES[figure]), range(1, result.periods + 1)
    for method in result.sets:
        shares = [getattr(result.figures(method, period - 1)[label], figure) for period in periods]
        colour, marker = _LINES[method]
        ax.plot(periods, shares, color=colour, marker=marker, markersize=4, label=method, clip_on=False)
    if figure == "miss_rate":
        ax.axhline(result.standing[label].alpha, color=INK, linestyle="--", linewidth=1, label="alpha")
    ax.set_ylim(0, min(1, ax.get_ylim()[1]))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return legend_above(ax)


def write_backtest_report(
    result: Backtest, path: FilePath, *, inputs: Iterable[FilePath] = (), title: str = "Backtest"
) -> None:
    """Write a page that needs no other file, whole or not at all.

    Parameters
    ----------
    result : Backtest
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
    totals = {method: result.figures(method) for method in result.sets}
    sizes = {label: own.rows for label, own in totals["tracked"].items() if own.rows}
    detailed = sorted(sizes, key=sizes.__getitem__)[:_MOST_DETAILED]
    plots = [
        {name: inline_plot(partial(plot_backtest, result, label=label, figure=name)) for name in list(_FIGURES)[:2]}
        for label in detailed
    ]
    page = template("backtest.html").render(
        title=title,
        version=hedgerow.__version__,
        result=result,
        totals=totals,
        periods=[{method: result.figures(method, at) for method in result.sets} for at in range(result.periods)],
        detailed=list(zip(detailed, plots, strict=True)),
    )
    with whole_file(path, inputs=inputs) as file:
        file.write(page.encode(errors="replace"))
