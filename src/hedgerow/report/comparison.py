"""Plot a comparison's figures against the level."""

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from hedgerow.analysis.comparison import Comparison
from hedgerow.core.settings import choice
from hedgerow.report.curves import (
    method_line,
    plot_accuracy_against_confidence,
    plot_errors_against_rows,
    plot_favourite_against_confidence,
)
from hedgerow.report.style import INK, literal, styled_axes

_TITLES = {
    "single": "definite predictions",
    "corr+": "positives definite and right",
    "corr-": "negatives definite and right",
    "acc": "accuracy when definite",
    "tpr": "true positive rate when definite",
    "tnr": "true negative rate when definite",
}


def plot_comparison(table: pl.DataFrame, figure: str = "single", ax: Axes | None = None) -> Axes:
    """One column of ``Comparison.table`` at each confidence. A plain forest has no level, so it is a flat line.

    Parameters
    ----------
    table : polars.DataFrame
        The result of ``Comparison.table``.
    figure : str, default="single"
        The column to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, compare, make_waveform, random_splits
    >>> from hedgerow.plots import plot_comparison
    >>> X, y = make_waveform(600, random_state=0)
    >>> ax = plot_comparison(compare({"default": ConformalForestClassifier()}, X, y, random_splits(y, 2)).table())
    """
    if figure not in table.columns[2:]:
        figure = choice("figure", figure, table.columns[2:])
    ax = styled_axes(ax, "confidence", literal(_TITLES.get(figure, figure)))
    # Evenly spaced, since the usual levels crowd together near 100%.
    alphas = table["alpha"].drop_nulls().unique().sort(descending=True).to_list()
    for number, rows in enumerate(table.drop_nulls("alpha").partition_by("method")):
        rows = rows.sort("alpha", descending=True)
        places = [alphas.index(alpha) for alpha in rows["alpha"]]
        ax.plot(places, rows[figure].to_numpy(), marker="o", markersize=3, **method_line(number, rows["method"][0]))
    for name, value in table.filter(pl.col("alpha").is_null()).select("method", figure).drop_nulls().iter_rows():
        ax.axhline(value, color=INK, linestyle="--", linewidth=1, label=literal(name))
    ax.set_xticks(range(len(alphas)), [f"{100 * (1 - alpha):g}%" for alpha in alphas])
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small")
    return ax


def comparison_figure(comparison: Comparison, table: pl.DataFrame, online_alpha: float | None = None) -> Figure:
    """Six panels on a comparison and its table. With ``online_alpha``, the last is the running count of errors."""
    figure = Figure(figsize=(12, 7.5), layout="constrained")
    axes = figure.subplots(2, 3).ravel()
    conformal = {name: trials for name, trials in comparison.trials.items() if name not in comparison.plain}
    for ax, column in zip(axes, ("single", "corr+", "corr-"), strict=False):
        plot_comparison(table, column, ax)
    plot_favourite_against_confidence(conformal, axes[3])
    plot_accuracy_against_confidence(conformal, axes[4])
    if online_alpha is None:
        plot_comparison(table, f"error_{comparison.positive}", axes[5]).set_ylabel("positives missed")
    else:
        plot_errors_against_rows(conformal, online_alpha, axes[5])
    figure.suptitle(literal(f"Positive class: {comparison.positive}"))
    return with_one_legend(figure)


def with_one_legend(figure: Figure) -> Figure:
    """Replace the panels' legends, which name the same methods, by the first one's below them all."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 7), frameon=False)
    return figure
