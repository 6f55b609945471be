"""Quantities as people read them."""

import math


def quantity(value: float, scale: float | None = None, digits: int = 4) -> str:
    """A value to the significant ``digits`` of ``scale``, which is its own size by default. NaN is a dash.

    Values of one scale have equally many decimals, so that a column of them lines up.
    """
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "infinite" if value > 0 else "-infinite"
    size = abs(scale if scale and math.isfinite(scale) else value)
    if not 1e-4 <= size < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:z,.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"
    return text.rstrip("0").rstrip(".") if "." in text and scale is None else text
