"""Credit the columns on a row's path with the change in the mean of the leaves that it may still reach."""

from typing import Any

import numpy as np

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.projecting import BINS_PER_DEVIATION, TERMS
from hedgerow.kernels.routing import step
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, LINEAR_UNIT, STEP_AT, Array, unsigned
from hedgerow.kernels.vectors import WIDTH, as_type, filled, load_set, store

ALL_RIGHT = 255
# Within about half a deviation of its mean, a sum does not say which of its terms mattered.
_OBLIQUE_DOUBT, _LINEAR_DOUBT = (128.0 * BINS_PER_DEVIATION) ** 2, (64.0 * LINEAR_UNIT) ** 2


@kernel
def count_turns(nodes: Array, spans: Array, turns: Array) -> None:
    """Write the share of each node's rows that went right, out of ``ALL_RIGHT``."""
    for node in range(unsigned(len(nodes))):
        ahead = nodes[node] >> unsigned(STEP_AT)
        rows = max(1, spans[node, 1] - spans[node, 0])
        turns[node] = (ALL_RIGHT * (spans[node, 1] - spans[node + ahead, 1]) + rows // 2) // rows


@kernel
def node_means(nodes: Array, turns: Array, leaf_rows: Array, values: Array, means: Array) -> None:
    """Write the mean of ``values`` over the leaves below each node. Children stand after their parent."""
    for node in range(len(nodes) - 1, -1, -1):
        left, share = node + int(nodes[node] >> unsigned(STEP_AT)), turns[node] / ALL_RIGHT
        means[node] = values[leaf_rows[node]] if left == node else (1 - share) * means[left] + share * means[left + 1]


@helper
def _credit(nodes: Array, places: Array, means: Array, bins: Array, out: Array, walk: Any, node: Any) -> Any:
    rows, row, factor = walk
    child = step(nodes, bins, rows, row, node)
    out[places[nodes[node] >> unsigned(COLUMN_AT) & unsigned(COLUMN_MASK)], row] += factor * (
        means[child] - means[node]
    )
    return child


@helper
def _walk(row: int, factors: Array) -> Any:
    last = min(row, len(factors) - 1)
    return unsigned(len(factors)), unsigned(last), factors[last] * (row == last)


@kernel
def add_paths(nodes: Array, places: Array, means: Array, roots: Array, bins: Array, factors: Array, out: Array) -> None:
    """Add each step's change in ``means``, times the row's factor, to ``out[place of the step's column, row]``.

    ``bins`` is flat, column by column. Four walks go side by side, so that their memory reads overlap.
    """
    for root in roots:
        for top in range(0, len(factors), 4):
            first, second = _walk(top, factors), _walk(top + 1, factors)
            third, fourth = _walk(top + 2, factors), _walk(top + 3, factors)
            a = b = c = d = unsigned(root)
            while (nodes[a] | nodes[b] | nodes[c] | nodes[d]) >> unsigned(STEP_AT):
                a = _credit(nodes, places, means, bins, out, first, a)
                b = _credit(nodes, places, means, bins, out, second, b)
                c = _credit(nodes, places, means, bins, out, third, c)
                d = _credit(nodes, places, means, bins, out, fourth, d)


@helper
def _add(array: Array, start: int, vector: Any) -> None:
    store(array, start, load_set(array, start) + vector)


@kernel
def share_projections(
    bins: Array,
    inputs: Array,
    scores: Array,
    terms: Array,
    slopes: Array,
    linear: Array,
    factors: Array,
    places: Array,
    work: Array,
    out: Array,
) -> None:
    """Pass the credit of one bag's oblique columns, which lead ``out``, on to their inputs; and add its linear models'.

    A term t of a sum T gets the share (t T + doubt t² / sum of t²) / (T² + doubt). That is t / T away from T = 0, so a
    column that is as often against the sum as with it gets nothing in all. ``factors[model]`` weighs a linear model.
    It and ``out`` have their rows padded to whole vectors, and ``work`` starts as zeros.
    """
    held, credit, rows, zeros = work[0], work[1], bins.shape[1], as_type(filled(0), np.float64)
    for top in range(0, rows, WIDTH):
        for place in range(len(inputs)):
            own = bins[inputs[place], top:]
            for lane in range(min(WIDTH, rows - top)):
                held[place, lane] = scores[place, own[lane]]
            store(credit[place], 0, zeros)
        for model in range(len(linear)):
            factor, total = load_set(factors[model], top) / 256, zeros
            if len(linear) == 1:  # A regression's linear model is also its first oblique column.
                for place in range(len(inputs)):
                    total = total + load_set(held[place], 0) * linear[0, place]
                factor = factor + load_set(out[0], top) * total / (total * total + _LINEAR_DOUBT)
                store(out[0], top, zeros)
            for place in range(len(inputs)):
                _add(credit[place], 0, factor * load_set(held[place], 0) * linear[model, place])
        for oblique in range(len(terms)):
            total, squares = zeros, zeros + 1e-9
            for term in range(TERMS):
                part = load_set(held[terms[oblique, term]], 0) * slopes[oblique, term]
                total, squares = total + part, squares + part * part
            scale, doubt = load_set(out[oblique], top) / (total * total + _OBLIQUE_DOUBT), _OBLIQUE_DOUBT / squares
            store(out[oblique], top, zeros)
            for term in range(TERMS):
                part = load_set(held[terms[oblique, term]], 0) * slopes[oblique, term]
                _add(credit[terms[oblique, term]], 0, scale * part * (total + doubt * part))
        for place in range(len(inputs)):
            _add(out[places[inputs[place]]], top, load_set(credit[place], 0))
