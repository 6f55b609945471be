"""Send rows down trees, and add up what their leaves hold. ``bins`` is flat, column by column.

Near a root, where many rows meet each node, a node is tried on all rows at once: a sweep. Further down, and for a few
rows, each row walks by itself.
"""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.kernels.bits import count_bits, lowest_bit
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, SHIFT_AT, STEP_AT, Array, signed, unsigned
from hedgerow.kernels.vectors import LANES, as_type, bits_of, load_lanes, load_two, look_up, store, where

_SWEPT_ROWS, _WAITING, _STEPS = 4096, 512, 6
# A sweep costs about as much as a step for each vector of rows, and this many more.
_SWEEP_STEPS = 12


class Routing(NamedTuple):
    """Scratch space. A swept row is in one of 256 ``slots``, for each of which there is a node and a count of rows."""

    slots: Array
    heads: Array
    unfinished: Array
    walks: Array

    @classmethod
    def make(cls) -> "Routing":
        marks = np.empty(_SWEPT_ROWS + 256, np.uint8)
        numbers = np.empty((5, _WAITING + LANES + 8), np.uint32)
        return cls(marks[256:], numbers[:2], marks[:256], numbers[2:])


@helper
def step(nodes: Array, bins: Array, rows: Any, row: Any, node: Any) -> Any:
    word = nodes[node]
    value = bins[row + rows * (word >> unsigned(COLUMN_AT) & unsigned(COLUMN_MASK))] + (word >> unsigned(SHIFT_AT))
    return node + (word >> unsigned(STEP_AT)) + unsigned(np.uint8(value) > np.uint8(word))


@helper
def _four(array: Array, first: Any) -> Any:
    a, b, c, d = first, first + unsigned(1), first + unsigned(2), first + unsigned(3)
    return unsigned(array[a]), unsigned(array[b]), unsigned(array[c]), unsigned(array[d])


@helper
def _step_four(nodes: Array, bins: Array, rows: Any, own: Any, at: Any) -> Any:
    a, b = step(nodes, bins, rows, own[0], at[0]), step(nodes, bins, rows, own[1], at[1])
    return a, b, step(nodes, bins, rows, own[2], at[2]), step(nodes, bins, rows, own[3], at[3])


@helper
def _walk(nodes: Array, bins: Array, rows: Any, active: Any, walks: Array, leaves: Array) -> Any:
    """Move each walk a few branch-free steps, drop those that have ended, and return how many are left.

    Eight go side by side, so that the processor overlaps their memory reads.
    """
    at, own, places = walks[0], walks[1], walks[2]
    for spare in range(active, active + unsigned(7)):  # Fill the last group of eight with repeats.
        at[spare], own[spare] = at[0], own[0]
    for first in range(unsigned(0), active, unsigned(8)):
        second = first + unsigned(4)
        some, others = _four(at, first), _four(at, second)
        for _ in range(_STEPS):
            some = _step_four(nodes, bins, rows, _four(own, first), some)
            others = _step_four(nodes, bins, rows, _four(own, second), others)
        for i in range(4):
            at[first + unsigned(i)], at[second + unsigned(i)] = some[i], others[i]
    kept = unsigned(0)
    for i in range(active):
        node, place = at[i], places[i]
        leaves[place] = node
        at[kept], own[kept], places[kept] = node, own[i], place
        kept += unsigned(nodes[node] >> unsigned(STEP_AT) != 0)
    return kept


@helper
def _sweep(nodes: Array, root: int, bins: Array, rows: int, top: int, count: int, work: Routing) -> None:
    """Take ``count`` rows from ``top`` down while that pays. The table's last vector overlaps the one before it."""
    slots, heads, sizes, used, slot = work.slots, work.heads[0], work.heads[1], 1, 0
    for at in range(0, count, LANES):
        store(slots, at, load_lanes(slots, at) & 0)
    heads[0], sizes[0] = root, count
    while slot < used:
        word = signed(nodes[heads[slot]])
        if not word >> STEP_AT or used == 256 or sizes[slot] < count // LANES + _SWEEP_STEPS:
            work.unfinished[slot], slot = word >> STEP_AT != 0, slot + 1
            continue
        start, moved = (word >> COLUMN_AT & COLUMN_MASK) * rows, 0
        for at in range(0, count, LANES):
            values, own = load_lanes(bins, start + min(top + at, rows - LANES)), load_lanes(slots, at)
            right = (own == slot) & (values + (word >> SHIFT_AT) > word)
            store(slots, at, where(right, used, own))
            moved += count_bits(bits_of(right))
        heads[slot] += word >> STEP_AT
        heads[used], sizes[used], sizes[slot] = heads[slot] + 1, moved, max(0, sizes[slot] - moved)
        used += 1


@kernel
def route(nodes: Array, roots: Array, bins: Array, rows: int, work: Routing, leaves: Array) -> None:
    """Write the leaf of each tree and row to ``leaves``, flat, tree by tree."""
    at, own, places, heads = work.walks[0], work.walks[1], work.walks[2], work.heads[0]
    tree, row, active = 0, signed(0), unsigned(0)
    while tree < len(roots) or active:
        if tree == len(roots) or active >= _WAITING:
            active = _walk(nodes, bins, unsigned(rows), active, work.walks, leaves)
            continue
        if rows < LANES:
            for i in range(unsigned(rows)):
                at[active + i], own[active + i], places[active + i] = roots[tree], i, unsigned(tree * rows) + i
            active += unsigned(rows)
        else:
            swept, first = row % _SWEPT_ROWS, min(row, rows - LANES)
            if not swept:
                _sweep(nodes, roots[tree], bins, rows, row, min(rows - row, _SWEPT_ROWS), work)
            slots, reached = work.slots[swept:], leaves[tree * rows + first :]
            for i in range(LANES):
                reached[i] = heads[slots[i]]
            # A row that two vectors share may already have walked to its leaf, and then does so again.
            bits = bits_of(look_up(work.unfinished, 0, load_lanes(slots, 0)) > 0)
            while bits:
                lane, bits = lowest_bit(bits), bits & bits - 1
                at[active], own[active] = reached[unsigned(lane)], first + lane
                places[active] = tree * rows + first + lane
                active += unsigned(1)
        tree, row = (tree, row + LANES) if row + LANES < rows else (tree + 1, 0)


@kernel
def add_leaves(leaves: Array, leaf_rows: Array, values: Array, tree_groups: Array, sums: Array) -> None:
    """Add each tree's leaf values to ``sums[group of the tree, row]``."""
    for tree in range(len(leaves)):
        reached, out = leaves[tree], sums[tree_groups[tree]]
        if values.shape[1] == 1:
            for row in range(unsigned(len(reached))):
                out[row, 0] += values[leaf_rows[reached[row]], 0]
        elif values.shape[1] == 2:
            for row in range(len(reached)):
                both = as_type(load_two(values, 2 * leaf_rows[reached[row]]), out.dtype)
                store(out, 2 * row, load_two(out, 2 * row) + both)
        else:
            for row in range(unsigned(len(reached))):
                source = leaf_rows[reached[row]]
                if source < values.shape[1]:  # A pure leaf: see ``share_leaves``.
                    out[row, source] += values[source, source]
                    continue
                for label in range(unsigned(values.shape[1])):
                    out[row, label] += values[source, label]
