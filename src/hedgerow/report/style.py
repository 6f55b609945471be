"""What all plots share: colours, axes, and labels that appear as typed."""

from matplotlib.axes import Axes

# Told apart with any common kind of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
INK, GREY, PALE = "#1f2933", "#7b8794", "#e4e7eb"
COLOURS = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY)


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
