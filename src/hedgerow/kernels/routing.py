"""Send rows down trees, and add up what their leaves hold."""

from typing import Any

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, SHIFT_AT, STEP_AT, Array, unsigned

TILE = 1024
WORK_SHAPE = (3, TILE + 7)
_STEPS = 6


@helper
def step(nodes: Array, bins: Array, row_start: Any, node: Any) -> Any:
    word = nodes[node]
    value = bins[row_start + (word >> unsigned(COLUMN_AT) & unsigned(COLUMN_MASK))] + (word >> unsigned(SHIFT_AT))
    return node + (word >> unsigned(STEP_AT)) + unsigned(value & unsigned(255) > word & unsigned(255))


@helper
def _four(array: Array, first: Any) -> Any:
    a, b, c, d = first, first + unsigned(1), first + unsigned(2), first + unsigned(3)
    return unsigned(array[a]), unsigned(array[b]), unsigned(array[c]), unsigned(array[d])


@helper
def _step_four(nodes: Array, bins: Array, row_starts: Any, at: Any) -> Any:
    a, b = step(nodes, bins, row_starts[0], at[0]), step(nodes, bins, row_starts[1], at[1])
    return a, b, step(nodes, bins, row_starts[2], at[2]), step(nodes, bins, row_starts[3], at[3])


@kernel
def route(nodes: Array, roots: Array, bins: Array, rows: int, work: Array, leaves: Array) -> None:
    """Write the leaf of each tree and row to ``leaves``, flat, tree by tree. ``bins`` is flat too, row by row.

    A tile of (tree, row) pairs moves a few branch-free steps at a time, and finished pairs drop out. Eight walks go
    side by side, so the processor overlaps their memory reads, for a single row as for many.
    """
    width = unsigned(len(bins) // rows)
    at, row_starts, slots = work[0], work[1], work[2]
    tree = row = 0
    for top in range(0, len(leaves), TILE):
        tile = leaves[top : top + TILE]
        active = unsigned(0)
        while active < len(tile):
            run = min(rows - row, len(tile) - int(active))
            for i in range(unsigned(run)):
                at[active + i], row_starts[active + i], slots[active + i] = (
                    roots[tree],
                    (unsigned(row) + i) * width,
                    active + i,
                )
            active += unsigned(run)
            row += int(run)
            if row == rows:
                tree, row = tree + 1, 0
        while active:
            for spare in range(active, active + unsigned(7)):  # Fill the last group of eight with repeats.
                at[spare], row_starts[spare] = at[0], row_starts[0]
            for first in range(unsigned(0), active, unsigned(8)):
                second = first + unsigned(4)
                starts, other_starts = _four(row_starts, first), _four(row_starts, second)
                walks, other_walks = _four(at, first), _four(at, second)
                for _ in range(_STEPS):
                    walks = _step_four(nodes, bins, starts, walks)
                    other_walks = _step_four(nodes, bins, other_starts, other_walks)
                for i in range(4):
                    at[first + unsigned(i)], at[second + unsigned(i)] = walks[i], other_walks[i]
            kept = unsigned(0)
            for i in range(active):
                node, slot = at[i], slots[i]
                tile[slot] = node
                at[kept], row_starts[kept], slots[kept] = node, row_starts[i], slot
                kept += unsigned(nodes[node] >> unsigned(STEP_AT) != 0)
            active = kept


@kernel
def add_leaves(leaves: Array, leaf_rows: Array, values: Array, tree_groups: Array, sums: Array) -> None:
    """Add each tree's leaf values to ``sums[group of the tree, row]``."""
    for tree in range(len(leaves)):
        reached, out = leaves[tree], sums[tree_groups[tree]]
        if values.shape[1] == 1:
            for row in range(unsigned(len(reached))):
                out[row, 0] += values[leaf_rows[reached[row]], 0]
        elif values.shape[1] == 2:
            for row in range(unsigned(len(reached))):
                source = leaf_rows[reached[row]]
                out[row, 0] += values[source, 0]
                out[row, 1] += values[source, 1]
        else:
            for row in range(unsigned(len(reached))):
                source = leaf_rows[reached[row]]
                for label in range(unsigned(values.shape[1])):
                    out[row, label] += values[source, label]
