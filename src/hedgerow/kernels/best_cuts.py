"""Split a node by the best cut of some columns. Splits are as in growing.py.

The search for a cut returns (rank, shift, low, high): a rank that grows with the gain, or -1 if there is no cut; the
split's shift; and the bins on either side of the cut.
"""

from typing import Any

import numpy as np

from hedgerow.kernels.compiling import helper
from hedgerow.kernels.histograms import collect, fill_class_sums, fill_from_entries, fill_histograms
from hedgerow.kernels.random_cuts import draw, gains_of, lane_draws
from hedgerow.kernels.types import (
    MISSING,
    Array,
    signed,
    unsigned,
)
from hedgerow.kernels.vectors import (
    WIDTH,
    as_type,
    at_most,
    counting_from,
    filled,
    float_bits,
    floor_shift,
    higher,
    largest,
    load,
    load_eight,
    lower,
    store,
    where,
)
from hedgerow.kernels.workspace import LOW, Entries, Rules, Work

Cut = tuple[int, int, int, int]

# Up to this many rows, columns of few bins need no histograms.
_COMPARED_ROWS = 64
_EIGHT = np.arange(8)


@helper
def _rank(gain: float, cut: int) -> int:
    """A gain with its cut in the last bits. Such words order as the gains do, so the best needs no branch."""
    return int(np.float64(gain).view(np.int64) & ~255 | cut)


@helper
def _ranks(g: Any, h: Any, total: int, damping: float, cuts: Any) -> Any:
    """The ``_rank`` of each of a vector of cuts, from the sums on either one of their sides."""
    g_other, h_other = as_type((total >> 32) - g, np.float64), as_type((total & LOW) - h, np.float64) + damping
    g_own, h_own = as_type(g, np.float64), as_type(h, np.float64) + damping
    return (float_bits((g_own * g_own * h_other + g_other * g_other * h_own) / (h_own * h_other)) & ~255) + cuts


@helper
def _best_packed(running: Array, first: int, last: int, carried: int, total: int, damping: float) -> int:
    """The best ``_rank`` among the cuts from ``first`` to ``last``, eight at a time."""
    cuts = load_eight(_EIGHT, 0) + first
    best = (cuts & 0) - 1
    for at in range(first, last, 8):
        left = load_eight(running, at) + carried
        ranks = _ranks(floor_shift(left, 32), left & LOW, total, damping, cuts)
        best, cuts = where(last > cuts, higher(best, ranks), best), cuts + 8
    return int(largest(best))


@helper
def _best_gini(sums: Array, classes: int, first: int, last: int, gaps_left: int, total: int, work: Work) -> int:
    left, best = work.class_left, -1
    for slot in range(classes):
        left[slot] = sums[MISSING * classes + slot] * gaps_left
    for cut in range(last):
        base = unsigned(work.present[unsigned(cut)] * classes)
        squares_left = squares_right = h_left = 0
        for slot in range(unsigned(classes)):
            weight = left[slot] + sums[base + slot]
            rest = work.class_totals[slot] - weight
            left[slot] = weight
            squares_left, squares_right, h_left = (
                squares_left + weight * weight,
                squares_right + rest * rest,
                h_left + weight,
            )
        if cut >= first:
            best = max(best, _rank(squares_left / h_left + squares_right / ((total & LOW) - h_left), cut))
    return best


@helper
def _allowed_cuts(work: Work, cuts: int, gaps_left: int, rows: int, min_rows: int) -> tuple[int, int]:
    """The run of cuts that leave ``min_rows`` rows on each side."""
    first = last = 0
    left = work.row_counts[MISSING] * gaps_left
    for cut in range(cuts):
        left += work.row_counts[work.present[cut]]
        first += left < min_rows
        last += rows - left >= min_rows
    return first, last


@helper
def _histogram_cut(
    values: Array, edges: int, rows: Array, place: int, total: int, classes: int, rival: int, rules: Rules, work: Work
) -> Cut:
    """The best cut of the column whose histogram is number ``place``, which is then cleared.

    Rows are counted for ``min_rows`` only if some cut ranks above the ``rival``.
    """
    present, sums = work.present, work.class_sums[256 * place * classes :]
    occupied = collect(work.histograms, 256 * place, edges, present, work.running)
    gaps, counted = int(present[occupied - 1] == MISSING), False
    while True:
        best = (-1, 0, 0, 0)
        for shift in range(min(1 + gaps, occupied - 1)):
            first, last = 0, occupied - 1 - shift
            if counted:
                first, last = _allowed_cuts(work, last, shift, len(rows), rules.min_rows)
            if classes > 2:
                found = _best_gini(sums, classes, first, last, shift, total, work)
            else:
                found = _best_packed(
                    work.running, first, last, (total - work.running[occupied - 2]) * shift, total, rules.damping
                )
            if found >> 8 > best[0]:
                best = (found >> 8, shift + gaps - 1, present[found & 255], present[(found & 255) + 1])
        if counted or rules.min_rows == 1 or best[0] <= rival:
            break
        # The first bin often has most rows. They go to spare places by turns, so that none waits for the last.
        usual = present[0]
        for cut in range(occupied):
            work.row_counts[present[cut]] = 0
        for i in range(unsigned(len(rows))):
            value = values[rows[i]]
            work.row_counts[unsigned(256 + (signed(i) & 7) if value == usual else value)] += 1
        work.row_counts[usual] = len(rows)
        for cut in range(1, occupied):
            work.row_counts[usual] -= work.row_counts[present[cut]]
        counted = True
    for cut in range(occupied if classes > 2 else 0):
        for slot in range(unsigned(classes)):
            sums[unsigned(present[cut] * classes) + slot] = 0
    return best


@helper
def _compared_cut(bins: Array, column: int, rows: Array, words: Array, total: int, rules: Rules) -> Cut:
    """``_histogram_cut`` for two classes or for values, where a vector holds all the cuts: for few rows, or few bins.

    In place of the bins on either side, it gives one that parts them, and -1.
    """
    cuts, parts, best, gaps = counting_from(0), words.view(np.int32), (-1, 0, 0, 0), 0
    first, differences = bins[rows[0], column], 0
    for i in range(unsigned(len(rows))):
        differences |= bins[rows[i], column] ^ first
    if not differences:
        return best
    for i in range(len(rows) if len(rows) <= WIDTH else 0):
        cuts = where(counting_from(-i) > -1, filled(bins[rows[i], column]), cuts)
    for shift in range(2):
        g = h = count = filled(0)
        for i in range(unsigned(len(rows))):
            value = bins[rows[i], column]
            right, gaps = filled(value + shift & 255) > cuts + shift, gaps | value + 1 >> 8
            g, h = (
                where(right, g + parts[unsigned(2) * i + unsigned(1)], g),
                where(right, h + parts[unsigned(2) * i], h),
            )
            count = where(right, count + 1, count)
        ranks = _ranks(g, h, total, rules.damping, as_type(cuts, np.int64))
        found = largest(where(rules.min_rows > lower(count, len(rows) - count), -1, ranks))
        if not shift or found >> 8 > best[0]:
            best = (found >> 8, shift + gaps - 1, found & 255, -1)
        if not gaps:
            break
    return best


@helper
def bins_around(values: Array, rows: Array, cut: int) -> tuple[int, int, bool]:
    """The rows' bins on either side of a cut, and whether any is a gap."""
    low, high, top = 0, MISSING, 0
    for i in range(unsigned(len(rows))):
        value = signed(values[rows[i]])
        right = cut - value >> 63
        low, high, top = max(low, value & ~right), min(high, value | ~right & MISSING), max(top, value)
    return low, high, top == MISSING


@helper
def bin_between(edges: Array, low: int, high: int) -> int:
    """The threshold, from ``low`` to ``high - 1``, that lies halfway between two bins' values.

    A column made for one bag has no edges: its bins are its values.
    """
    if high == MISSING:
        return MISSING - 1
    if len(edges) == 0 or high - low == 1:
        return (low + high - 1) // 2
    # A bin's value is taken to be midway between its edges.
    twice_target = (edges[max(low - 1, 0)] + edges[low] + edges[high - 1] + edges[min(high, len(edges) - 1)]) / 2
    nearest = low
    for edge in range(unsigned(low), unsigned(high - 1)):
        nearest += edges[edge] + edges[edge + unsigned(1)] < twice_target
    return nearest


@helper
def best_split(
    bins: Array,
    edges: Array,
    spans: Array,
    entries: Entries | None,
    rows: Array,
    words: Array,
    total: int,
    classes: int,
    rules: Rules,
    work: Work,
) -> tuple[int, int, int]:
    """The best column, shift and threshold among ``rules.tries`` random columns.

    The search goes on past that number while no column has been able to split the node.
    """
    columns, best, best_column, tried = work.columns, (signed(-1), 0, 0, 0), -1, 0
    if entries is not None:
        for i in range(len(rows)):
            entries.words[rows[i]] = words[i]
    while tried < len(columns) and (tried < rules.tries or (best_column < 0 and tried < rules.patience)):
        count = min(4, (rules.tries if tried < rules.tries else len(columns)) - tried)
        for i in range(tried, tried + count):
            other = unsigned(i + (draw(work.state) * (len(columns) - i) >> 32))
            columns[unsigned(i)], columns[other] = columns[other], columns[unsigned(i)]
        drawn = columns[tried : tried + count]
        compared = classes <= 2 and len(rows) <= _COMPARED_ROWS
        for place in range(count * (compared and len(rows) > WIDTH)):
            compared &= 0 < spans[drawn[place], 1] < spans[drawn[place], 0] + WIDTH
        listed = False
        if entries is not None:
            count_listed = 0
            for place in range(count):
                count_listed += entries.starts[drawn[place] + 1] - entries.starts[drawn[place]]
            listed = count_listed < 8 * count * len(rows)
            compared &= not listed
            for place in range(count * listed):
                fill_from_entries(bins, signed(drawn[place]), entries, place, total, classes, work)
        if classes > 2 and not listed:
            fill_class_sums(bins, rows, words, drawn, classes, work.class_slots, work.histograms, work.class_sums)
        elif not (compared or listed):
            fill_histograms(bins, rows, words, drawn, work.histograms)
        top = -4
        for place in range(count):
            column = signed(drawn[place])
            if compared:
                found = _compared_cut(bins, column, rows, words, total, rules)
            else:
                size = spans[column, 1] - spans[column, 0]
                found = _histogram_cut(bins[:, column], size, rows, place, total, classes, best[0], rules, work)
            # With no branch on the result, the processor need not wait for it to start on the next column.
            work.cuts[place, 0], work.cuts[place, 1], work.cuts[place, 2], work.cuts[place, 3] = found
            top = max(top, (found[0] if tried < rules.tries else min(found[0], 0)) << 2 | 3 - place)
        place = 3 - (top & 3)
        if top >> 2 > best[0]:
            own = work.cuts[place]
            best, best_column = (own[0], own[1], own[2], own[3]), signed(drawn[place])
        tried += count
    if entries is not None:
        for row in rows:
            entries.words[row] = 0
    if best_column < 0:
        return -1, 0, 0
    _, shift, low, high = best
    if high < 0:
        low, high, _ = bins_around(bins[:, best_column], rows, low)
    return best_column, shift, bin_between(edges[spans[best_column, 0] : spans[best_column, 1]], low, high)


@helper
def _rank_cuts(bins: Array, rows: Array, words: Array, total: int, start: int, shift: int) -> Any:
    """For sixteen columns, the best cut just above a row: its gain, then 1 bit for ``shift`` and 5 for the row.

    A column without a cut gets 0.
    """
    best = filled(0)
    for at in range(len(rows)):
        cuts, g_left, h_left = (load(bins[rows[at]], start) + shift) & 255, filled(0), filled(0)
        for i in range(unsigned(len(rows))):
            left = at_most((load(bins[rows[i]], start) + shift) & 255, cuts)
            g_left, h_left = g_left + (left & (words[i] >> 32)), h_left + (left & words[i])
        gains = float_bits(gains_of(g_left, h_left, total >> 32, total & LOW))
        allowed = at_most(h_left, (total & LOW) - 1) & at_most(shift, cuts)
        best = higher(best, ((gains & -1024) + (1024 + 32 * shift + at)) & allowed)
    return best


@helper
def small_split(
    bins: Array, edges: Array, spans: Array, rows: Array, words: Array, total: int, work: Work
) -> tuple[int, int, int]:
    """``best_split`` among all columns, for a few rows. Most nodes of a full regression tree are such."""
    width, best, column, place = len(work.columns), -1, -1, 0
    for start in range(0, width, WIDTH):
        ranks, top, inside = _rank_cuts(bins, rows, words, total, start, 0), filled(0), counting_from(start - width)
        for i in range(unsigned(len(rows))):
            top = higher(top, load(bins[rows[i]], start))
        if largest(top & at_most(inside, -1)) == MISSING:
            ranks = higher(ranks, _rank_cuts(bins, rows, words, total, start, 1))
        # Many columns part a few rows alike, and chance must choose among them.
        drawn = (ranks & -1024) + (lane_draws(counting_from(draw(work.state))) & 0x3F0) + counting_from(1)
        found = largest((drawn & at_most(1, ranks) & at_most(inside, -1)) - 1)
        if found > best:
            store(work.lanes[0], 0, ranks)
            best, column, place = found, start + (found & WIDTH - 1), signed(work.lanes[0, found & WIDTH - 1])
    if column < 0:
        return -1, 0, 0
    low, high, gaps = bins_around(bins[:, column], rows, signed(bins[rows[place & 31], column]))
    return column, (place >> 5 & 1) if gaps else -1, bin_between(edges[spans[column, 0] : spans[column, 1]], low, high)
