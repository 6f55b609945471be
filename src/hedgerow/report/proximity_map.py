"""Draw the map of which rows a forest holds to be alike."""

import os

import numpy as np
from matplotlib.axes import Axes

from hedgerow.analysis.proximity import ProximityMap
from hedgerow.report.style import COLOURS, GREY, INK, legend_above, save_plot, short_label, styled_axes
from hedgerow.tables.atomic import FilePath, whole_file

_MARKERS = ("o", "^", "s")


def plot_proximity_map(layout: ProximityMap, ax: Axes | None = None) -> Axes:
    """The sampled rows by class, and a star for each marked row. The axes have no units: only nearness matters.

    Parameters
    ----------
    layout : ProximityMap
        The result of ``proximity_map``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, proximity_map
    >>> from hedgerow.plots import plot_proximity_map
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> ax = plot_proximity_map(proximity_map(model, X[400:], y[400:]))
    """
    ax = styled_axes(ax, f"Near rows share leaves. The plane holds {layout.shown:.0%} of their spread.", "")
    present, most = np.unique(layout.labels), len(COLOURS) * len(_MARKERS)
    for number, label in enumerate(present[:most]):
        turn, colour = divmod(number, len(COLOURS))
        points, name = layout.points[layout.labels == label], short_label(layout.classes[label])
        ax.plot(*points.T, _MARKERS[turn], color=COLOURS[colour], markersize=4, alpha=0.65, label=name)
    if len(present) > most:
        rest = layout.points[layout.labels >= present[most]]
        ax.plot(*rest.T, ".", color=GREY, alpha=0.4, zorder=1, label=f"{len(present) - most} more")
    if len(layout.marked):
        name = "this row" if len(layout.marked) == 1 else "these rows"
        ax.plot(*layout.marked.T, "*", color=INK, markeredgecolor="white", markersize=17, label=name)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", "datalim")
    return legend_above(ax)


def save_proximity_map(layout: ProximityMap, path: FilePath) -> None:
    """Write the map whole or not at all, in the format that the name ends in.

    Parameters
    ----------
    layout : ProximityMap
        The result of ``proximity_map``.
    path : str or path
        A name that ends in .png, .svg or .pdf.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, make_waveform, proximity_map
    >>> from hedgerow.plots import save_proximity_map
    >>> X, y = make_waveform(600, random_state=0)
    >>> model = ConformalForestClassifier(random_state=0).fit(X[:400], y[:400])
    >>> save_proximity_map(proximity_map(model, X[400:], y[400:]), "map.png")
    """
    with whole_file(path) as file:
        save_plot(
            lambda ax: plot_proximity_map(layout, ax), (6.4, 5.2), file, os.fspath(path).rpartition(".")[2].lower()
        )
