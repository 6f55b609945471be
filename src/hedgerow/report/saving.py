"""Write a figure so that its labels appear as typed, whatever matplotlib's own settings are."""

import warnings
from collections.abc import Callable
from typing import IO, Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hedgerow.core.errors import note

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
