"""Numbers to one-byte bins. A value's bin is the number of its column's edges that lie below it."""

from typing import Any

import numpy as np

from hedgerow.kernels.columns import cell, copy_tile
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import MISSING, Array, Cells, signed, unsigned

MAX_EDGES = 254
_FEW_EDGES = 16


@helper
def _count_below(ordered: Array, values: Array, below: Array) -> None:
    """Binary searches in lockstep: none waits for another, and none branches. A few edges are simply counted."""
    for i in range(len(values)):
        below[i] = 0
    if len(ordered) <= _FEW_EDGES:
        for edge in ordered:
            for i in range(len(values)):
                below[i] += unsigned(edge < values[i])
        return
    left = unsigned(len(ordered))
    while left > 1:
        half = left >> unsigned(1)
        for i in range(unsigned(len(values))):
            below[i] += half * unsigned(ordered[below[i] + half] < values[i])
        left -= half
    if left:
        for i in range(unsigned(len(values))):
            below[i] += unsigned(ordered[below[i]] < values[i])


@helper
def _single(value: Any) -> Any:
    return np.float64(np.float32(value))


@helper
def _as_typed(value: Any) -> Any:
    """The short decimal that a float32 stands for, so that cuts fall alike whichever type a table comes in."""
    if _single(value) != value or not 1e-15 < abs(value) < 1e7:
        return value
    scale = 10.0 ** (6 - np.floor(np.log10(abs(value))))
    typed = np.rint(value * scale) / scale
    return typed if _single(typed) == value else value


@helper
def _middle(low: Any, high: Any) -> Any:
    middle = _as_typed(low) / 2 + _as_typed(high) / 2
    return middle if low <= middle < high else low


@helper
def _edge_between(low: Any, high: Any) -> Any:
    """An edge near the middle, which has a number and its float32 rounding on the same side.

    The middle itself would not: between 0.10 and 0.12 it is 0.11, a value that later rows will hold.
    """
    rounded = np.float32(_single(low) / 2 + _single(high) / 2)
    if rounded == np.float32(high):
        rounded = np.float32(low)
    edge = np.float64(rounded) / 2 + np.float64(np.nextafter(rounded, np.float32(np.inf))) / 2
    if np.float32(edge) != rounded:
        edge = np.nextafter(edge, -np.inf)
    if low <= edge < high:
        return edge
    middle = low / 2 + high / 2  # float32 cannot tell these two apart.
    return middle if low <= middle < high else low


@helper
def _add_edge(low: Any, high: Any, edges: Array, place: int) -> int:
    """Write the edge between two values at ``place``, if they differ, and return the next place."""
    if not low < high:
        return place
    edges[0, place], edges[1, place] = _edge_between(low, high), _middle(low, high)
    return place + 1


@kernel
def choose_edges(
    ordered: Array, starts: Array, quantiles: Array, tails: Array, work: Array, edges: Array, counts: Array
) -> None:
    """Write each column's edges, one column after another, from its sorted values (gaps last).

    ``edges[1]`` gets the exact middles, beside which the edges of ``edges[0]`` lie.

    A column with few values keeps them all. Otherwise edges sit at ``quantiles``, with no value counted for more
    than one bin's worth of rows, so that a heavy tie does not use up the bins. No bin spans an empty eighth of
    the range: the edge before such a chasm moves into it.

    With ``tails``, the values are those of only some rows, and others will fall between and beyond them. Gaps are then
    divided, and bins added at ``tails`` times the range from each end: fewer if every value has been seen twice.
    """
    written, most = 0, len(quantiles)
    for column in range(len(counts)):
        values = ordered[starts[column] : starts[column + 1]]
        heaviest, lone = max(1, len(values) // MISSING), False
        distinct = mass = run = 0
        for i in range(len(values)):
            if np.isnan(values[i]):
                break
            run += 1
            if i + 1 == len(values) or values[i + 1] != values[i]:
                mass += min(run, heaviest)
                work[0, distinct] = values[i]
                work[1, distinct] = mass
                lone |= run == 1
                distinct += 1
                run = 0
        if not distinct:
            work[0, 0], distinct = 0.0, 1
        least, largest, start = work[0, 0], work[0, distinct - 1], written
        span = _single(largest) - _single(least) or abs(_single(least)) or 1.0
        reach = tails[: len(tails) * (span < np.inf) : 1 if lone else 4]
        for step in range(len(reach) - 1, -1, -1):
            inner = min(least, _single(least) - span * reach[step - 1]) if step else least
            written = _add_edge(min(least, _single(least) - span * reach[step]), inner, edges, written)
        parts = max(1, min(most // max(1, distinct - 1), 64 if lone else 2)) if len(reach) else 1
        first, passed, after_chasm = written, 0, False
        for i in range(distinct - 1):
            before = passed
            while passed < most and quantiles[passed] * mass <= work[1, i]:
                passed += 1
            low, high = work[0, i], work[0, i + 1]
            chasm = high - low > (largest - least) / 8
            if distinct <= most + 1 or passed > before or chasm:
                if distinct > most + 1 and passed == before and written > first and not after_chasm:
                    written -= 1
                written, after_chasm = min(written, first + most - 1), chasm
                width = (_single(high) - _single(low)) / parts
                for part in range(1, parts + 1):
                    top = high if part == parts else min(high, max(low, _single(work[0, i]) + part * width))
                    written, low = _add_edge(low, top, edges, written), top
        for step in range(len(reach)):
            inner = max(largest, _single(largest) + span * reach[step - 1]) if step else largest
            written = _add_edge(inner, max(largest, _single(largest) + span * reach[step]), edges, written)
        counts[column] = written - start


@kernel
def bin_dense(
    cells: Cells, columns: Array, edges: Array, starts: Array, held: Array, below: Array, bins: Array
) -> None:
    """Bin ``columns`` into ``bins[column, row]``, as many columns and rows at a time as ``held`` takes."""
    for top in range(0, len(cells.row_starts), held.shape[1]):
        for first in range(0, len(columns), len(held)):
            count = min(held.shape[1], len(cells.row_starts) - top)
            copy_tile(cells, top, count, columns[first : first + len(held)], held)
            for place in range(first, min(first + len(held), len(columns))):
                values, out = held[place - first, :count], bins[place, top:]
                _count_below(edges[starts[place] : starts[place + 1]], values, below)
                for row in range(count):
                    out[row] = MISSING if np.isnan(values[row]) else below[row]


@kernel
def bin_entries(values: Array, firsts: Array, edges: Array, starts: Array, below: Array, bins: Array) -> None:
    """Bin the stored entries of a sparse matrix, which are in column order with column c starting at ``firsts[c]``."""
    for column in range(len(firsts) - 1):
        entries = values[firsts[column] : firsts[column + 1]]
        _count_below(edges[starts[column] : starts[column + 1]], entries, below)
        for i in range(len(entries)):
            bins[firsts[column] + i] = MISSING if np.isnan(entries[i]) else below[i]


@kernel
def find_levels(
    cells: Cells, columns: Array, codes: Array, starts: Array, held: Array, below: Array, levels: Array
) -> None:
    """Number each category cell by its place in ``codes``.

    A column's run of codes ends with two spare places: one for a gap, and one for any category that is not listed.
    """
    for top in range(0, len(cells.row_starts), held.shape[1]):
        for place in range(len(columns)):
            listed = codes[starts[place] : starts[place + 1] - 2]
            values = held[0, : len(cells.row_starts) - top]
            for row in range(len(values)):
                values[row] = cell(cells, top + row, columns[place])
            _count_below(listed, values, below)
            for row in range(len(values)):
                level = signed(below[row])
                if level == len(listed) or listed[level] != values[row]:
                    level = len(listed) + (0 if np.isnan(values[row]) else 1)
                levels[place, top + row] = starts[place] + level
