"""What all plots share: colours, axes, saving, and labels that appear as typed."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from hedgerow.core.errors import note

# Told apart with any common kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)
_LONGEST_LABEL = 24


def literal(label: object) -> str:
    """Text that matplotlib shows as typed. It would read ``$x$`` as a formula, and leave ``_x`` out of a legend."""
    text = str(label).replace("$", r"\$")
    return "\N{ZERO WIDTH SPACE}" + text if text.startswith("_") else text


def styled_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """``ax`` with its titles and a light grid. Only without ``ax`` is pyplot asked for a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(color=PALE, linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    return ax


def share_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def value_ticks(*axes: Axis) -> None:
    """Few enough ticks that long numbers fit, each with the digits that tell it from the next."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(partial(_tick, axis)))


def _tick(axis: Axis, value: float, _: Any) -> str:
    return f"{round(value, 3 - math.floor(math.log10(np.ptp(axis.get_view_interval())))):z,.12g}"


def short_label(label: object) -> str:
    """A literal label that is short enough for a legend."""
    text = str(label)
    return literal(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}")


def legend_above(ax: Axes) -> Axes:
    """Put the legend over the plot, where it hides nothing, in as many columns as its longest entry allows."""
    longest = max(map(len, ax.get_legend_handles_labels()[1]))
    columns = 4 if longest <= 9 else 3 if longest <= 18 else 2
    spacing = {"handlelength": 1.3, "handletextpad": 0.5, "columnspacing": 1.1, "borderaxespad": 0.1}
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, fontsize="small", **spacing)
    return ax


# An SVG's text stays text, which its viewer can draw in any script. A fixed salt gives the same plot the same bytes.
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hedgerow",
    "font.size": 11,
    "text.usetex": False,
    "text.parse_math": True,
}


def save_plot(plot: Callable[[Axes], Axes], inches: tuple[float, float], file: IO[bytes], kind: str) -> None:
    """Draw ``plot`` on a figure of its own, and write that as "svg", "png" or "pdf"."""
    undated = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings(record=True) as lacking:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "Glyph .* missing")
        figure = Figure(figsize=inches, layout="constrained")
        plot(figure.subplots())
        figure.savefig(file, format=kind, dpi=130, metadata=undated)
    if lacking and kind != "svg":
        note("The plot's font lacks some characters of the labels: write an .svg file to see them.")
