"""Credit the columns on a row's path with the change in the mean of the leaves that it may still reach."""

from typing import Any

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.projecting import BINS_PER_DEVIATION, TERMS
from hedgerow.kernels.routing import step
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, LINEAR_UNIT, STEP_AT, Array, unsigned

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
    rows, row, out_start, factor = walk
    child = step(nodes, bins, rows, row, node)
    place = places[nodes[node] >> unsigned(COLUMN_AT) & unsigned(COLUMN_MASK)]
    out[out_start + place] += factor * (means[child] - means[node])
    return child


@helper
def _walk(row: int, factors: Array, out_width: int) -> Any:
    last = min(row, len(factors) - 1)
    return unsigned(len(factors)), unsigned(last), unsigned(last * out_width), factors[last] * (row == last)


@kernel
def add_paths(nodes: Array, places: Array, means: Array, roots: Array, bins: Array, factors: Array, out: Array) -> None:
    """Add each step's change in ``means``, times the row's factor, at the place of the step's column.

    ``bins`` is flat, column by column, and ``out`` row by row. Four walks go side by side, so that their reads overlap.
    """
    out_width = len(out) // len(factors)
    for root in roots:
        for top in range(0, len(factors), 4):
            first, second = _walk(top, factors, out_width), _walk(top + 1, factors, out_width)
            third, fourth = _walk(top + 2, factors, out_width), _walk(top + 3, factors, out_width)
            a = b = c = d = unsigned(root)
            while (nodes[a] | nodes[b] | nodes[c] | nodes[d]) >> unsigned(STEP_AT):
                a = _credit(nodes, places, means, bins, out, first, a)
                b = _credit(nodes, places, means, bins, out, second, b)
                c = _credit(nodes, places, means, bins, out, third, c)
                d = _credit(nodes, places, means, bins, out, fourth, d)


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
    column that is as often against the sum as with it gets nothing in all. ``factors[row]`` weighs the linear models.
    """
    held, credit, width = work[0], work[1], unsigned(len(inputs))
    for row in range(len(out)):
        for place in range(width):
            held[place], credit[place] = scores[place, bins[inputs[place], row]], 0
        for model in range(len(linear)):
            factor, total = factors[row, model] / 256, 0.0
            if len(linear) == 1:  # A regression's linear model is also its first oblique column.
                for place in range(width):
                    total += held[place] * linear[0, place]
                factor, out[row, 0] = factor + out[row, 0] * total / (total * total + _LINEAR_DOUBT), 0
            for place in range(width):
                credit[place] += factor * held[place] * linear[model, place]
        for oblique in range(unsigned(len(terms))):
            total, squares = 0.0, 1e-9
            for term in range(TERMS):
                part = held[terms[oblique, term]] * slopes[oblique, term]
                total, squares = total + part, squares + part * part
            scale, out[row, oblique] = out[row, oblique] / (total * total + _OBLIQUE_DOUBT), 0
            for term in range(TERMS):
                part = held[terms[oblique, term]] * slopes[oblique, term]
                credit[terms[oblique, term]] += scale * part * (total + _OBLIQUE_DOUBT * part / squares)
        for place in range(width):
            out[row, places[inputs[place]]] += credit[place]
