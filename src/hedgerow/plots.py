"""Every plot, in one place. Each draws on the matplotlib axes that it is given, and returns them."""

from hedgerow.report.backtest import plot_backtest
from hedgerow.report.comparison import plot_comparison
from hedgerow.report.curves import (
    plot_accuracy_against_confidence,
    plot_errors_against_rows,
    plot_favourite_against_confidence,
)
from hedgerow.report.interval_plots import plot_intervals, plot_misses_by_order, plot_misses_by_width, plot_widths
from hedgerow.report.plots import plot_calibration, plot_confidence, plot_review_load, plot_set_composition
from hedgerow.report.proximity_map import plot_proximity_map, save_proximity_map

__all__ = [
    "plot_accuracy_against_confidence",
    "plot_backtest",
    "plot_calibration",
    "plot_comparison",
    "plot_confidence",
    "plot_errors_against_rows",
    "plot_favourite_against_confidence",
    "plot_intervals",
    "plot_misses_by_order",
    "plot_misses_by_width",
    "plot_proximity_map",
    "plot_review_load",
    "plot_set_composition",
    "plot_widths",
    "save_proximity_map",
]
