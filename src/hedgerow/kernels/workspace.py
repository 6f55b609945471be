"""The settings and scratch space of a growing tree.

Each row carries one packed word, with a positive weight H in its low half, so one add updates both halves. The high
half holds a signed value G: the row's weight if it is in the second of two classes, or else 0; or a gradient, with H
its curvature; or a target times the weight. While a node has three or more classes, the high half holds the row's class
instead.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.kernels.types import Array
from hedgerow.kernels.vectors import WIDTH, aligned

LOW = 0xFFFFFFFF
# The smaller child is grown first, so no more nodes wait than a row count has bits.
_MOST_WAITING = 34


class Rules(NamedTuple):
    """How to grow. ``classes`` is 0 when the words hold gradients or targets.

    Random cuts ignore ``damping``, and may leave fewer than ``min_rows`` on one side.
    """

    classes: int
    tries: int
    min_rows: int
    max_depth: int
    random_cuts: bool
    damping: float
    # The most columns to search for one that can split a node.
    patience: int = 2**31


class Entries(NamedTuple):
    """The cells of a sparse bag that are not in their column's bin for ``zeros``, column by column.

    ``words`` is scratch space: each row's word while it is in the node that is searched, and else 0.
    """

    starts: Array
    rows: Array
    zeros: Array
    words: Array


class Work(NamedTuple):
    """``rows`` and ``words`` have two halves: a node's children are written to the other one."""

    rows: Array
    words: Array
    stack: Array
    stack_totals: Array
    columns: Array
    histograms: Array
    present: Array
    running: Array
    row_counts: Array
    cuts: Array
    sets: Array
    lanes: Array
    class_slots: Array
    class_totals: Array
    class_sums: Array
    class_left: Array
    state: Array


def make_work(rows: int, columns: int, classes: int) -> Work:
    """Scratch space for bags of up to ``rows`` rows. ``histograms`` and ``class_sums`` are zero between uses."""
    return Work(
        rows=np.empty(2 * rows, np.uint32),
        words=np.empty(2 * rows, np.int64),
        stack=np.empty((_MOST_WAITING, 4), np.int64),
        stack_totals=np.empty((_MOST_WAITING, classes), np.int64),
        columns=np.empty(columns, np.uint32),
        histograms=aligned(2 * 4 * 256, np.int64, np.zeros),
        present=np.empty(256, np.int64),
        running=np.zeros(256 + 8, np.int64),
        row_counts=np.empty(256 + 8, np.int64),
        cuts=np.empty((4, 4), np.int64),
        sets=np.empty((2, columns), np.int64),
        lanes=np.empty((2, 2 * WIDTH), np.int32),
        class_slots=np.empty(classes, np.int64),
        class_totals=np.empty(classes + 1, np.int64),
        class_sums=aligned(2 * 4 * 256 * classes, np.int32, np.zeros),
        class_left=np.empty(classes, np.int64),
        state=np.empty(2, np.int64),
    )
