"""Grow trees on binned rows.

A split maximises GL^2 / HL + GR^2 / HR over the two halves of the rows' words (see workspace.py). For two classes that
is the Gini rule, for gradients the boosting rule, and for values the least squared error. With more classes, the Gini
rule sums it over the classes.

A split is (column, shift, threshold). The column is -1 if there is none. The shift is 1 if gaps go left, 0 if right,
and -1 if the node has none.
"""

import numpy as np

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.best_cuts import best_split, small_split
from hedgerow.kernels.bits import count_bits
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.random_cuts import random_split
from hedgerow.kernels.types import (
    COLUMN_AT,
    LEAF,
    MAX_TREE_NODES,
    SHIFT_AT,
    STEP_AT,
    Array,
    signed,
    unsigned,
)
from hedgerow.kernels.vectors import (
    as_type,
    bits_of,
    from_tuple,
    load_eight,
    permuted,
    store,
    total_of,
    where,
)
from hedgerow.kernels.workspace import LOW, Entries, Rules, Work

# Up to this many rows, comparing each with every other costs less than histograms do. It must not exceed 32.
_FEW_ROWS = 24
# For each set of eight rows that go right: the others in order, and then those backwards.
_PARTED = np.array(
    [sorted(range(8), key=lambda row: 15 - row if right >> row & 1 else row) for right in range(256)], np.uint8
)


@helper
def _tells_rows_apart(words: Array, total: int) -> bool:
    """Whether a node's packed values differ by far more than their rounding."""
    mean, wanted = (total >> 32) / (total & LOW), 1024.0 * len(words) + abs(total >> 32) / 256
    for i in range(unsigned(len(words))):
        wanted -= abs((words[i] >> 32) - (words[i] & LOW) * mean)
        if wanted < 0:
            return True
    return False


@helper
def _pack_targets(targets: Array, rows: Array, words: Array, total: int) -> tuple[int, int]:
    """Pack a node's targets afresh, about its own mean and on its own scale, so that no outlier blurs the rest.

    Returns what stands for its number of classes, which is 1 if the targets are all equal, and the sum of its words.
    """
    first, offset, spread = targets[rows[0]], 0.0, 0.0
    for i in range(unsigned(len(rows))):
        offset += (words[i] & LOW) * (targets[rows[i]] - first)
    offset /= total & LOW
    for i in range(unsigned(len(rows))):
        spread += (words[i] & LOW) * abs(targets[rows[i]] - first - offset)
    if spread < 1e-290:
        return 1, total
    scale, total = 2.0**30 / spread, 0
    for i in range(unsigned(len(rows))):
        weight = words[i] & LOW
        words[i] = int(np.rint(weight * (targets[rows[i]] - first - offset) * scale)) << 32 | weight
        total += words[i]
    return 0, total


@helper
def _partition(
    values: Array, shift: int, threshold: int, source: int, target: int, count: int, rows: Array, words: Array
) -> tuple[int, int]:
    """Move a node's rows to the other half, left ones from the front and right ones from the back.

    Rows are written to both ends, eight at a time while there is room, and the wrong copies are overwritten later.
    Returns the number of left rows and the sum of their words.
    """
    front, back, total, end = target, target + count, 0, source + count
    if count >= 16:
        totals = load_eight(words, source) & 0
        while end - source >= 16:
            at = rows[source:]
            found = (
                values[at[0]], values[at[1]], values[at[2]], values[at[3]],
                values[at[4]], values[at[5]], values[at[6]], values[at[7]],
            )  # fmt: skip
            right = from_tuple(found) + shift > threshold + shift
            order, own = load_eight(_PARTED, 8 * bits_of(right)), load_eight(words, source)
            totals, own = where(right, totals, totals + own), permuted(own, as_type(order, np.int64))
            moved = permuted(load_eight(rows, source), as_type(order, np.int32))
            store(rows, front, moved)
            store(words, front, own)
            store(rows, back - 8, moved)
            store(words, back - 8, own)
            rights = count_bits(bits_of(right))
            source, front, back = source + 8, front + 8 - rights, back - rights
        total = total_of(totals)
    for i in range(unsigned(source), unsigned(end)):
        row, word, first, last = rows[i], words[i], unsigned(front), unsigned(back - 1)
        left = (((values[row] + shift) & 255) - (threshold + shift + 1)) >> 63
        rows[first], rows[last], words[first], words[last] = row, row, word, word
        total, front, back = total + (word & left), front - left, back + ~left
    return front - target, total


@helper
def _add_classes(words: Array, totals: Array) -> None:
    for label in range(len(totals)):
        totals[label] = 0
    for i in range(unsigned(len(words))):
        totals[unsigned(words[i] >> 32)] += words[i] & LOW


@helper
def _number_classes(totals: Array, words: Array, total: int, work: Work) -> tuple[int, int]:
    """Number the classes that a node has from 0. If only two are left, repack its words, and their sum, for two."""
    found = 0
    for label in range(len(totals)):
        work.class_slots[label], work.class_totals[found] = found, totals[label]
        found += totals[label] > 0
    if found != 2:
        return found, total
    for i in range(unsigned(len(words))):
        words[i] = work.class_slots[unsigned(words[i] >> 32)] * (words[i] << 32) | words[i] & LOW
    return found, work.class_totals[1] << 32 | total & LOW


@kernel
def grow_trees(
    bins: Array,
    edges: Array,
    edge_spans: Array,
    entries: Entries | None,
    renumber: Array,
    bags: Bags,
    words: Array,
    targets: Array | None,
    seeds: Array,
    rules: Rules,
    work: Work,
    nodes: Array,
    spans: Array,
    order: Array,
    roots: Array,
) -> None:
    """Grow one tree on each bag, a run of rows of ``bins``. Leaf i holds the rows ``order[spans[i, 0]:spans[i, 1]]``.

    Column c has the edges ``edge_spans[c]``, and nodes call it ``renumber[bag, c]``. Sixteen bytes past the end of
    ``bins`` must be readable, and for random cuts it must be stored row by row. With ``targets``, one for each row,
    the words need hold only weights. Numba leaves out the code for them, and for ``entries``, where they are None.
    """
    half, stack, totals, used = len(work.rows) // 2, work.stack, work.stack_totals, 0
    plain = rules.tries == len(work.columns) and rules.min_rows == 1 and not rules.damping and bins.strides[1] == 1
    few_rows = _FEW_ROWS if plain else 0
    for bag in range(len(seeds)):
        offset, total = bags.starts[bag], 0
        for i in range(bags.starts[bag + 1] - offset):
            work.rows[unsigned(i)], work.words[unsigned(i)] = offset + i, words[unsigned(offset + i)]
            total += words[unsigned(offset + i)]
        for column in range(len(work.columns)):
            work.columns[column] = column
        if rules.classes > 2:
            _add_classes(words[offset : bags.starts[bag + 1]], totals[0])
        work.state[0], work.state[1] = seeds[bag], 0
        roots[bag], spans[used, 0], spans[used, 1] = used, offset, bags.starts[bag + 1]
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = used, 0, total, rules.classes
        used, top = used + 1, 0
        while top >= 0:
            node, depth, total, classes = stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]
            start, count = signed(spans[node, 0]), signed(spans[node, 1] - spans[node, 0])
            source, target = start - offset + half * (depth & 1), start - offset + half * (1 - (depth & 1))
            rows, node_words = work.rows[source : source + count], work.words[source : source + count]
            column, shift, threshold = -1, 0, 0
            if count >= 2 * rules.min_rows and depth < rules.max_depth and used - roots[bag] + 2 < MAX_TREE_NODES:
                if classes > 2:
                    classes, total = _number_classes(totals[top], node_words, total, work)
                elif targets is not None and not _tells_rows_apart(node_words, total):
                    classes, total = _pack_targets(targets, rows, node_words, total)
                if classes == 1 or (classes == 2 and (total >> 32 == 0 or total >> 32 == total & LOW)):
                    column = -1
                elif rules.random_cuts:
                    column, shift, threshold = random_split(bins, rows, node_words, total, classes, rules, work)
                elif targets is not None and count <= few_rows:
                    column, shift, threshold = small_split(bins, edges, edge_spans, rows, node_words, total, work)
                else:
                    column, shift, threshold = best_split(
                        bins, edges, edge_spans, entries, rows, node_words, total, classes, rules, work
                    )
            if column < 0:
                nodes[node], top = LEAF, top - 1
                for i in range(count):
                    order[unsigned(start + i)] = rows[unsigned(i)]
                continue
            left, left_total = _partition(
                bins[:, column], max(shift, 0), threshold, source, target, count, work.rows, work.words
            )
            larger = int(2 * left <= count)
            if shift < 0:  # The node has no gaps, so those met later follow the larger child.
                shift = 1 - larger
            nodes[node] = (
                (used - node) << STEP_AT | renumber[bag, column] << COLUMN_AT | shift << SHIFT_AT | threshold + shift
            )
            spans[used, 0], spans[used, 1] = start, start + left
            spans[used + 1, 0], spans[used + 1, 1] = start + left, start + count
            for child in range(2):
                entry = stack[top + (child != larger)]
                entry[0], entry[1], entry[3] = used + child, depth + 1, classes
                entry[2] = total - left_total if child else left_total
            if classes > 2:
                smaller = spans[used + 1 - larger]
                _add_classes(work.words[target + smaller[0] - start : target + smaller[1] - start], totals[top + 1])
                for label in range(rules.classes):
                    totals[top, label] -= totals[top + 1, label]
            used, top = used + 2, top + 1
    roots[len(seeds)] = used
