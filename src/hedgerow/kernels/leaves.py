"""Give leaves their values: class shares, steps in log-odds, or means."""

import numpy as np

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import LOG_ODDS, STEP_AT, WHOLE, Array, unsigned
from hedgerow.kernels.vectors import as_type, load_two, store, where

_ZEROS, _PAIR = np.zeros(2), np.arange(2)


@kernel
def share_leaves(
    nodes: Array, spans: Array, order: Array, bags: Bags, runs: Array, sums: Array, leaf_rows: Array, values: Array
) -> int:
    """Point each leaf to a row of values, and return how many rows were written.

    Row c, for each class c, is kept for all pure leaves of that class; the rows written here are numbered after those.
    ``runs`` is scratch space, one longer than ``order``.
    """
    classes, written, last, run = len(sums), 0, 0, 0
    # Most leaves are pure and small. Numbering the runs of one label shows which, without a branch to mispredict.
    for i in range(len(order)):
        label = bags.labels[order[i]]
        run += label != last
        runs[i], last = run << 16 | label, label
    for node in range(len(nodes)):
        start, end, leaf = spans[node, 0], spans[node, 1], nodes[node] >> unsigned(STEP_AT) == 0
        first, final = runs[unsigned(start)], runs[unsigned(max(start, end - 1))]
        leaf_rows[node] = (first & 0xFFFF) * leaf
        if not leaf * ((first ^ final) | (start == end)):
            continue
        rows = order[start:end]
        for label in range(classes):
            sums[label] = 1e-9
        total = 1e-9 * classes
        for i in range(unsigned(len(rows))):
            sums[bags.labels[rows[i]]] += bags.weights[rows[i]]
            total += bags.weights[rows[i]]
        for label in range(classes):
            values[written, label] = np.rint(sums[label] / total * WHOLE)
        leaf_rows[node] = classes + written
        written += 1
    return written


@kernel
def mean_leaves(
    nodes: Array,
    spans: Array,
    order: Array,
    weights: Array,
    targets: Array,
    rate: float,
    leaf_rows: Array,
    values: Array,
) -> int:
    """Give each leaf the mean of its targets. With a ``rate``, give it that share of it, and take that off them.

    Rows of values are numbered and counted as in ``share_leaves``.
    """
    written = 0
    for node in range(len(nodes)):
        leaf_rows[node] = 0
        rows = order[spans[node, 0] : spans[node, 1]]
        if nodes[node] >> unsigned(STEP_AT) or not len(rows):
            continue
        first, offset, mass = targets[rows[0]], 0.0, 0.0
        for i in range(unsigned(len(rows))):
            offset += weights[rows[i]] * (targets[rows[i]] - first)
            mass += weights[rows[i]]
        value = first + offset / mass
        if rate:
            value *= rate
            for i in range(unsigned(len(rows))):
                targets[rows[i]] -= value
        values[written, 0] = value
        written += 1
        leaf_rows[node] = written
    return written


@helper
def _softmax(margins: Array, unit: int, out: Array) -> None:
    if len(margins) == 2:
        out[1] = 1 / (1 + np.exp(np.float32(margins[0] - margins[1]) / np.float32(unit)))
        out[0] = 1 - out[1]
        return
    largest, total = margins[0], 0.0
    for label in range(len(margins)):
        largest = max(largest, margins[label])
    for label in range(len(margins)):
        out[label] = np.exp(np.float32(margins[label] - largest) / np.float32(unit))
        total += out[label]
    for label in range(len(margins)):
        out[label] /= total


@kernel
def gradients(margins: Array, bags: Bags, targets: Array, chances: Array, words: Array) -> None:
    """Update each row's class ``chances``, and pack the log loss's slope and curvature for its bag's target class."""
    for bag in range(len(targets)):
        target = unsigned(targets[bag])
        for row in range(unsigned(bags.starts[bag]), unsigned(bags.starts[bag + 1])):
            _softmax(margins[row], LOG_ODDS, chances[row])
            chance, weight = chances[row, target], bags.weights[row]
            slope = int(weight * ((bags.labels[row] == target) - chance))
            words[row] = slope << 32 | 1 + int(weight * max(chance * (1 - chance), 1e-3))


@kernel
def step_leaves(
    nodes: Array,
    spans: Array,
    order: Array,
    bags: Bags,
    chances: Array,
    rate: float,
    damping: float,
    newton: Array,
    margins: Array,
    leaf_rows: Array,
    values: Array,
) -> int:
    """Give each leaf a Newton step for every class (Friedman, 2001), and add it to its rows' margins, two at a time.

    Rows of values are numbered and counted as in ``share_leaves``.
    """
    classes, written = chances.shape[1], 0
    for node in range(len(nodes)):
        leaf_rows[node] = 0
        if nodes[node] >> unsigned(STEP_AT):
            continue
        rows, steps = order[spans[node, 0] : spans[node, 1]], values[written]
        for first in range(0, classes, 2):
            first, slopes = min(first, classes - 2), load_two(_ZEROS, 0)
            curvatures = slopes + damping
            for i in range(unsigned(len(rows))):
                row = rows[i]
                own, weight = as_type(load_two(chances, row * classes + first), np.float64), bags.weights[row]
                expected = own * weight
                slopes = where(load_two(_PAIR, 0) == bags.labels[row] - first, slopes + weight, slopes) - expected
                curvatures = curvatures + expected * (1 - own)
            store(newton, first, slopes / curvatures)
        for label in range(classes):
            steps[label] = np.rint(min(4.0, max(-4.0, newton[label])) * rate * (classes - 1) / classes * LOG_ODDS)
        for first in range(0, classes - 1, 2):
            both = as_type(load_two(steps, first), np.int32)
            for i in range(unsigned(len(rows))):
                store(margins, rows[i] * classes + first, load_two(margins, rows[i] * classes + first) + both)
        for i in range(unsigned(len(rows) * (classes % 2))):
            margins[rows[i], unsigned(classes - 1)] += steps[classes - 1]
        leaf_rows[node] = classes + written
        written += 1
    return written


@kernel
def add_chances(margins: Array, worth: int, chances: Array, sums: Array) -> None:
    """Add the class chances of ``margins`` to ``sums``, as if they were the shares of ``worth`` trees.

    The log-odds are halved first, so that they still tell apart rows that are all unlikely to be of a class.
    """
    for row in range(len(margins)):
        _softmax(margins[row], 2 * LOG_ODDS, chances)
        for label in range(len(chances)):
            sums[row, label] += int(chances[label] * (worth * WHOLE) + 0.5)
