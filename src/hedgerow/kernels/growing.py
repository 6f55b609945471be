"""Grow trees on binned rows.

Each row carries one packed word: a signed value G in the high half and a positive weight H in the low half, so one
add updates both. A split maximises GL^2 / HL + GR^2 / HR. With G the weight of one of two classes that is the Gini
rule; with G a gradient and H its curvature it is the boosting rule. Nodes with three or more classes use the sum of
the same expression over the classes.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.bits import above, lowest_bit, random_bits
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import COLUMN_AT, LEAF, MAX_TREE_NODES, SHIFT_AT, STEP_AT, Array, signed, unsigned

_LOW = 0xFFFFFFFF
_MISSING = 255


class Rules(NamedTuple):
    """How to grow. ``classes`` is 0 when the packed words hold gradients."""

    classes: int
    tries: int
    min_rows: int
    max_depth: int
    random_cuts: bool
    damping: float


class Work(NamedTuple):
    """Scratch space. ``rows`` and ``words`` have two halves: a node's children are written to the other one."""

    rows: Array
    words: Array
    stack: Array
    columns: Array
    histograms: Array
    present: Array
    running: Array
    row_counts: Array
    class_slots: Array
    class_totals: Array
    class_histogram: Array
    class_left: Array
    state: Array


def make_work(rows: int, columns: int, classes: int) -> Work:
    """Scratch space for bags of up to ``rows`` rows."""
    return Work(
        rows=np.empty(2 * rows, np.uint32),
        words=np.empty(2 * rows, np.int64),
        stack=np.empty((rows + 2, 3), np.int64),
        columns=np.empty(columns, np.uint32),
        histograms=np.zeros(4 * 256, np.int64),
        present=np.empty(256, np.int64),
        running=np.empty(256, np.int64),
        row_counts=np.empty(256, np.int64),
        class_slots=np.empty(classes, np.int64),
        class_totals=np.empty(classes, np.float64),
        class_histogram=np.zeros(256 * classes, np.int32),
        class_left=np.empty(classes, np.float64),
        state=np.empty(2, np.int64),
    )


@helper
def _random(state: Array) -> int:
    """The next 32 random bits from a seed and a counter."""
    state[1] += 1
    return int(random_bits(state[0], state[1]))


@helper
def _fill_histograms(bins: Array, rows: Array, words: Array, columns: Array, histograms: Array) -> None:
    """Histograms of up to four columns in one pass, which reads each row's cache line once."""
    count = len(columns)
    a, b, c, d = columns[0], columns[min(1, count - 1)], columns[min(2, count - 1)], columns[count - 1]
    for i in range(unsigned(len(rows))):
        row, word = bins[rows[i]], words[i]
        histograms[row[a]] += word
        if count > 1:
            histograms[unsigned(256) + row[b]] += word
        if count > 2:
            histograms[unsigned(512) + row[c]] += word
        if count > 3:
            histograms[unsigned(768) + row[d]] += word


@helper
def _collect(histograms: Array, start: int, present: Array, running: Array) -> int:
    """List one histogram's occupied bins with their running sums, and clear it."""
    count, total = unsigned(0), 0
    for base in range(0, 256, 64):
        bits = above(histograms, start + base, 0)
        while bits:
            occupied = base + lowest_bit(bits)
            bits &= bits - 1
            total += histograms[unsigned(start + occupied)]
            histograms[unsigned(start + occupied)] = 0
            present[count] = occupied
            running[count] = total
            count += unsigned(1)
    return int(signed(count))


@helper
def _rank(gain: float, cut: int) -> int:
    """A gain with its cut in the last bits. Such words order as the gains do, so the best needs no branch."""
    return int(np.float64(gain).view(np.int64) & ~255 | cut)


@helper
def _best_packed(running: Array, first: int, last: int, carried: int, total: int, damping: float) -> int:
    best = -1
    for cut in range(first, last):
        left = running[unsigned(cut)] + carried
        right = total - left
        g_left, h_left = float(left >> 32), float(left & _LOW) + damping
        g_right, h_right = float(right >> 32), float(right & _LOW) + damping
        best = max(best, _rank((g_left * g_left * h_right + g_right * g_right * h_left) / (h_left * h_right), cut))
    return best


@helper
def _best_gini(work: Work, classes: int, first: int, last: int, carried: int, total: int) -> int:
    left, totals, histogram = work.class_left, work.class_totals, work.class_histogram
    for slot in range(classes):
        left[slot] = histogram[_MISSING * classes + slot] if carried else 0
    best = -1
    for cut in range(last):
        base = unsigned(work.present[unsigned(cut)] * classes)
        squares_left = squares_right = 0.0
        for slot in range(unsigned(classes)):
            weight = left[slot] + histogram[base + slot]
            left[slot] = weight
            squares_left += weight * weight
            squares_right += (totals[slot] - weight) ** 2
        if cut >= first:
            h_left = (work.running[unsigned(cut)] + carried) & _LOW
            best = max(best, _rank(squares_left / h_left + squares_right / ((total & _LOW) - h_left), cut))
    return best


@helper
def _number_classes(work: Work, labels: Array, rows: Array, words: Array, classes: int) -> tuple[int, int]:
    """Number the classes in a node from 0 and put each row's number, or for two classes its G, in its word."""
    for label in range(classes):
        work.class_slots[label] = -1
    found = total = 0
    for i in range(unsigned(len(rows))):
        label = unsigned(labels[rows[i]])
        if work.class_slots[label] < 0:
            work.class_slots[label] = found
            work.class_totals[found] = 0
            found += 1
        slot, weight = work.class_slots[label], words[i] & _LOW
        work.class_totals[unsigned(slot)] += weight
        words[i] = slot << 32 | weight
    for i in range(unsigned(len(rows))):
        if found == 2:
            words[i] = (words[i] >> 32) * (words[i] << 32) | words[i] & _LOW
        total += words[i]
    return found, total


@helper
def _allowed_cuts(work: Work, cuts: int, gaps_left: bool, rows: int, min_rows: int) -> tuple[int, int]:
    """The run of cuts that leave ``min_rows`` rows on each side."""
    first = last = 0
    left = work.row_counts[_MISSING] if gaps_left else 0
    for cut in range(cuts):
        left += work.row_counts[work.present[cut]]
        first += left < min_rows
        last += rows - left >= min_rows
    return first, last


@helper
def _bin_between(edges: Array, low: int, high: int, share: float) -> int:
    """The threshold, from ``low`` to ``high - 1``, that lies ``share`` of the way between two bins' values.

    A column made for one bag has no edges: its bins are its values.
    """
    if high == _MISSING:
        return _MISSING - 1
    if len(edges) == 0 or high - low == 1:
        return low + int(share * (high - low))
    target = edges[low] + share * (edges[high - 1] - edges[low])
    position, left = unsigned(low), unsigned(high - low - 1)
    while left > 1:
        half = left >> unsigned(1)
        position += half * unsigned(edges[position + half] < target)
        left -= half
    return int(signed(position) + (edges[position + unsigned(1)] - target < target - edges[position]))


@helper
def _draw_cut(edges: Array, work: Work, first: int, last: int) -> tuple[int, int]:
    """One of the cuts, with a threshold that is uniform in value. Parting the gaps from the rest has even chances."""
    present = work.present
    if present[last] == _MISSING:
        last -= 1
        if last == first or _random(work.state) & 1:
            return last, _MISSING - 1
    threshold = _bin_between(edges, present[first], present[last], _random(work.state) / 2.0**32)
    cut = first
    for other in range(unsigned(first + 1), unsigned(last)):
        cut += present[other] <= threshold
    return cut, threshold


@helper
def _try_column(
    bins: Array,
    edges: Array,
    column: int,
    rows: Array,
    words: Array,
    occupied: int,
    classes: int,
    rules: Rules,
    work: Work,
) -> tuple[int, int, int, int, int]:
    """A column's best cut: its rank, its shift, the bins on either side of it, and the left child's sum."""
    present, running = work.present, work.running
    total = running[occupied - 1]
    if classes > 2:
        for i in range(unsigned(len(rows))):
            work.class_histogram[unsigned(bins[rows[i], column] * classes + (words[i] >> 32))] += words[i] & _LOW
    if rules.min_rows > 1:
        for cut in range(occupied):
            work.row_counts[present[cut]] = 0
        for i in range(unsigned(len(rows))):
            work.row_counts[bins[rows[i], column]] += 1
    gaps = present[occupied - 1] == _MISSING
    best, best_shift, low, high, left = -1, 0, 0, 0, 0
    for shift in range(2 if gaps else 1):
        first, last, drawn = 0, occupied - 1 - shift, -1
        carried = total - running[occupied - 2] if shift else 0
        if rules.min_rows > 1:
            first, last = _allowed_cuts(work, last, shift == 1, len(rows), rules.min_rows)
        if rules.random_cuts and first < last:
            first, drawn = _draw_cut(edges, work, first, last)
            last = first + 1
        if classes > 2:
            found = _best_gini(work, classes, first, last, carried, total)
        else:
            found = _best_packed(running, first, last, carried, total, rules.damping)
        if found > best:
            cut = unsigned(found & 255)
            best, left = found, running[cut] + carried
            low, high = (present[cut], present[cut + unsigned(1)]) if drawn < 0 else (drawn, drawn + 1)
            # Where the node has no gaps, those met later follow the heavier child.
            best_shift = shift if gaps else int(2 * (left & _LOW) > total & _LOW)
    if classes > 2:
        for cut in range(occupied):
            for slot in range(unsigned(classes)):
                work.class_histogram[unsigned(present[cut] * classes) + slot] = 0
    return best >> 8, best_shift, low, high, left


@helper
def _find_split(
    bins: Array, edges: Array, spans: Array, rows: Array, words: Array, classes: int, rules: Rules, work: Work
) -> tuple[int, int, int, int]:
    """The best column, shift and threshold among ``rules.tries`` random columns, and the left child's sum.

    The search goes on past that number while no column has been able to split the node. The column is -1 if none can.
    """
    columns, best, best_column, tried = work.columns, (-1, 0, 0, 0, 0), -1, 0
    while tried < len(columns) and (tried < rules.tries or best_column < 0):
        count = min(4, (rules.tries if tried < rules.tries else len(columns)) - tried)
        for i in range(tried, tried + count):
            other = unsigned(i + (_random(work.state) * (len(columns) - i) >> 32))
            columns[unsigned(i)], columns[other] = columns[other], columns[unsigned(i)]
        _fill_histograms(bins, rows, words, columns[tried : tried + count], work.histograms)
        for place in range(count):
            column = columns[unsigned(tried + place)]
            occupied = _collect(work.histograms, 256 * place, work.present, work.running)
            if occupied > 1 and (tried < rules.tries or best_column < 0):
                column_edges = edges[spans[column, 0] : spans[column, 1]]
                found = _try_column(bins, column_edges, column, rows, words, occupied, classes, rules, work)
                if found[0] > best[0]:
                    best, best_column = found, signed(column)
        tried += count
    if best_column < 0:
        return -1, 0, 0, 0
    _, shift, low, high, left = best
    return (
        best_column,
        shift,
        _bin_between(edges[spans[best_column, 0] : spans[best_column, 1]], low, high, 0.5) + shift,
        left,
    )


@helper
def _partition(
    bins: Array, column: int, shift: int, threshold: int, source: int, target: int, count: int, work: Work
) -> int:
    """Move a node's rows to the other half, left ones from the front and right ones from the back. Count the left."""
    front, back = unsigned(target), unsigned(target + count - 1)
    for i in range(unsigned(source), unsigned(source + count)):
        row = work.rows[i]
        right = unsigned((bins[row, unsigned(column)] + shift) & 255 > threshold)
        place = front + ((back - front) & -right)
        work.rows[place] = row
        work.words[place] = work.words[i]
        front += unsigned(1) - right
        back -= right
    return int(signed(front) - target)


@kernel
def grow_trees(
    bins: Array,
    edges: Array,
    edge_spans: Array,
    renumber: Array,
    bags: Bags,
    words: Array,
    seeds: Array,
    rules: Rules,
    work: Work,
    nodes: Array,
    spans: Array,
    order: Array,
    roots: Array,
) -> None:
    """Grow one tree on each bag, a run of rows of ``bins``. The rows of node i are ``order[spans[i, 0]:spans[i, 1]]``.

    Column c has the edges ``edge_spans[c]``, and nodes call it ``renumber[bag, c]``.
    """
    half, stack, used = len(work.rows) // 2, work.stack, 0
    for bag in range(len(seeds)):
        offset, total = bags.starts[bag], 0
        for i in range(bags.starts[bag + 1] - offset):
            work.rows[i] = offset + i
            work.words[i] = words[offset + i]
            total += words[offset + i]
        for column in range(len(work.columns)):
            work.columns[column] = column
        work.state[0], work.state[1] = seeds[bag], 0
        roots[bag] = used
        spans[used, 0], spans[used, 1] = offset, bags.starts[bag + 1]
        stack[0, 0], stack[0, 1], stack[0, 2] = used, 0, total
        used += 1
        waiting = 1
        while waiting:
            waiting -= 1
            node, depth, total = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
            start, count = spans[node, 0], spans[node, 1] - spans[node, 0]
            source = start - offset + half * (depth & 1)
            node_rows, node_words = work.rows[source : source + count], work.words[source : source + count]
            classes, column = rules.classes, -1
            shift = threshold = left_total = 0
            if count >= 2 * rules.min_rows and depth < rules.max_depth and used - roots[bag] + 2 < MAX_TREE_NODES:
                if classes > 2:
                    classes, total = _number_classes(work, bags.labels, node_rows, node_words, classes)
                elif classes == 2 and (total >> 32 == 0 or total >> 32 == total & _LOW):
                    classes = 1
                if classes != 1:
                    column, shift, threshold, left_total = _find_split(
                        bins, edges, edge_spans, node_rows, node_words, classes, rules, work
                    )
            if column < 0:
                nodes[node] = LEAF
                for i in range(count):
                    order[unsigned(start + i)] = node_rows[unsigned(i)]
                continue
            target = start - offset + half * (1 - (depth & 1))
            middle = start + _partition(bins, column, shift, threshold, source, target, count, work)
            nodes[node] = (used - node) << STEP_AT | renumber[bag, column] << COLUMN_AT | shift << SHIFT_AT | threshold
            spans[used, 0], spans[used, 1] = start, middle
            spans[used + 1, 0], spans[used + 1, 1] = middle, start + count
            stack[waiting, 0], stack[waiting, 1], stack[waiting, 2] = used + 1, depth + 1, total - left_total
            stack[waiting + 1, 0], stack[waiting + 1, 1], stack[waiting + 1, 2] = used, depth + 1, left_total
            waiting += 2
            used += 2
    roots[len(seeds)] = used
