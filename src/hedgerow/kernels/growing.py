"""Grow trees on binned rows.

A split maximises GL^2 / HL + GR^2 / HR over the two halves of the rows' words (see workspace.py). For two classes that
is the Gini rule, for gradients the boosting rule, and for values the least squared error. With more classes, the Gini
rule sums it over the classes.

The search for a cut returns (rank, shift, low, high): a rank that grows with the gain, or -1 if there is no cut; 1 if
gaps go left, 0 if right, -1 if the node has none; and the bins on either side of the cut.
"""

from typing import Any

import numpy as np

from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.bits import above, count_bits, lowest_bit, random_bits
from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import (
    COLUMN_AT,
    LEAF,
    MAX_TREE_NODES,
    MISSING,
    SHIFT_AT,
    STEP_AT,
    Array,
    signed,
    unsigned,
)
from hedgerow.kernels.vectors import (
    LANES,
    WIDTH,
    as_type,
    at_most,
    bits_of,
    counting_from,
    filled,
    float_bits,
    floor_shift,
    from_tuple,
    halves,
    higher,
    joined,
    largest,
    load,
    loader,
    lower,
    permuted,
    store,
    total_of,
    where,
)
from hedgerow.kernels.workspace import LOW, Rules, Work

Cut = tuple[int, int, int, int]

# Up to this many rows, comparing each with every other costs less than histograms do. It must not exceed 32.
_FEW_ROWS = 24
_COMPARED_ROWS, _MANY_ROWS = 64, 128
_load_set, _load_sets = loader(WIDTH), loader(2 * WIDTH)
_load_eight = loader(8)
# For each set of eight rows that go right: the others in order, and then those backwards.
_PARTED = np.array(
    [sorted(range(8), key=lambda row: 15 - row if right >> row & 1 else row) for right in range(256)], np.uint8
)


@helper
def _random(state: Array) -> int:
    """The next 32 random bits from a seed and a counter."""
    state[1] += 1
    return int(random_bits(state[0], state[1]))


@helper
def _luck(seeds: Any) -> Any:
    """A random number for each lane."""
    luck = seeds * 0x21F0AAAD
    luck = (luck ^ (luck >> 15)) * 0x735A2D97
    return luck ^ (luck >> 15)


@helper
def _fill_histograms(bins: Array, rows: Array, words: Array, columns: Array, histograms: Array) -> None:
    """Histograms of up to four columns in one pass, which reads each row's cache line once.

    In a large node, every other row goes to a spare copy, so that it need not wait for the same bin of the row before.
    """
    count, spare, at = len(columns), unsigned(1024 * (len(rows) >= _MANY_ROWS)), unsigned(0)
    a, b, c, d = columns[0], columns[min(1, count - 1)], columns[min(2, count - 1)], columns[count - 1]
    for i in range(unsigned(len(rows))):
        row, word, at = bins[rows[i]], words[i], at ^ spare
        first, second, third, fourth = row[a], row[b], row[c], row[d]
        histograms[at + first] += word
        if count > 1:
            histograms[at + unsigned(256) + second] += word
        if count > 2:
            histograms[at + unsigned(512) + third] += word
        if count > 3:
            histograms[at + unsigned(768) + fourth] += word
    if spare:
        _add_spare(histograms, 256 * count, 1024)


@helper
def _add_spare(sums: Array, count: int, spare: int) -> None:
    for at in range(0, count, WIDTH):
        store(sums, at, _load_set(sums, at) + _load_set(sums, spare + at))
        store(sums, spare + at, _load_set(sums, at) & 0)


@helper
def _fill_class_sums(
    bins: Array, rows: Array, words: Array, columns: Array, classes: int, slots: Array, occupied: Array, sums: Array
) -> None:
    """The same with a sum for each class, and just a mark in the plain histograms."""
    count, spare, copy = len(columns), 1024 * classes * (len(rows) >= _MANY_ROWS * classes), 0
    four = columns[0], columns[min(1, count - 1)], columns[min(2, count - 1)], columns[count - 1]
    for i in range(unsigned(len(rows))):
        row, weight, copy = bins[rows[i]], words[i] & LOW, copy ^ spare
        values, own = (row[four[0]], row[four[1]], row[four[2]], row[four[3]]), copy + slots[unsigned(words[i] >> 32)]
        for place in range(4):
            if place < count:
                occupied[unsigned(256 * place + values[place])] = 1
                sums[unsigned((256 * place + values[place]) * classes + own)] += weight
    if spare:
        _add_spare(sums, 256 * classes * len(columns), spare)


@helper
def _collect(histograms: Array, start: int, edges: int, present: Array, running: Array) -> int:
    """List one histogram's occupied bins with their running sums, and clear it. A column may have few ``edges``."""
    count, total = unsigned(0), 0
    few = 0 < edges < LANES and not histograms[unsigned(start + MISSING)]
    for base in range(0, LANES if few else 256, LANES):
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
    """The best ``_rank`` among the cuts from ``first`` to ``last``, eight at a time."""
    cuts = as_type(_load_eight(_PARTED[0], 0), np.int64) + first
    best = (cuts & 0) - 1
    for at in range(first, last, 8):
        left = _load_eight(running, at) + carried
        ranks = _ranks(floor_shift(left, 32), left & LOW, total, damping, cuts)
        best, cuts = where(last > cuts, higher(best, ranks), best), cuts + 8
    return int(largest(best))


@helper
def _ranks(g: Any, h: Any, total: int, damping: float, cuts: Any) -> Any:
    """The ``_rank`` of each of a vector of cuts, from the sums on either one of their sides."""
    g_other, h_other = as_type((total >> 32) - g, np.float64), as_type((total & LOW) - h, np.float64) + damping
    g_own, h_own = as_type(g, np.float64), as_type(h, np.float64) + damping
    return (float_bits((g_own * g_own * h_other + g_other * g_other * h_own) / (h_own * h_other)) & ~255) + cuts


@helper
def _compared_cut(bins: Array, column: int, rows: Array, words: Array, total: int, rules: Rules) -> Cut:
    """``_histogram_cut`` for two classes or for values, where a vector holds all the cuts: for few rows, or few bins.

    In place of the bins on either side, it gives one that parts them, and -1.
    """
    cuts, parts, best, gaps = counting_from(0), words.view(np.int32), (-1, 0, 0, 0), 0
    if len(rows) <= WIDTH:
        for i in range(len(rows)):
            cuts = where(counting_from(-i) > -1, filled(bins[rows[i], column]), cuts)
        if bits_of(cuts == bins[rows[0], column]) == 2**WIDTH - 1:
            return best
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
    occupied = _collect(work.histograms, 256 * place, edges, present, work.running)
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
        for cut in range(occupied):
            work.row_counts[present[cut]] = 0
        for i in range(unsigned(len(rows))):
            work.row_counts[values[rows[i]]] += 1
        counted = True
    for cut in range(occupied if classes > 2 else 0):
        for slot in range(unsigned(classes)):
            sums[unsigned(present[cut] * classes) + slot] = 0
    return best


@helper
def _bin_between(edges: Array, low: int, high: int) -> int:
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
def _best_split(
    bins: Array,
    edges: Array,
    spans: Array,
    rows: Array,
    words: Array,
    total: int,
    classes: int,
    rules: Rules,
    work: Work,
) -> tuple[int, int, int]:
    """The best column, shift and threshold among ``rules.tries`` random columns.

    The search goes on past that number while no column has been able to split the node. The column is -1 if none can.
    """
    columns, best, best_column, tried = work.columns, (-1, 0, 0, 0), -1, 0
    while tried < len(columns) and (tried < rules.tries or (best_column < 0 and tried < rules.patience)):
        count = min(4, (rules.tries if tried < rules.tries else len(columns)) - tried)
        for i in range(tried, tried + count):
            other = unsigned(i + (_random(work.state) * (len(columns) - i) >> 32))
            columns[unsigned(i)], columns[other] = columns[other], columns[unsigned(i)]
        drawn = columns[tried : tried + count]
        compared = classes <= 2 and len(rows) <= _COMPARED_ROWS
        for place in range(count * (compared and len(rows) > WIDTH)):
            compared &= 0 < spans[drawn[place], 1] < spans[drawn[place], 0] + WIDTH
        if classes > 2:
            _fill_class_sums(bins, rows, words, drawn, classes, work.class_slots, work.histograms, work.class_sums)
        elif not compared:
            _fill_histograms(bins, rows, words, drawn, work.histograms)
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
    if best_column < 0:
        return -1, 0, 0
    _, shift, low, high = best
    if high < 0:
        low, high, _ = _around(bins[:, best_column], rows, low)
    return best_column, shift, _bin_between(edges[spans[best_column, 0] : spans[best_column, 1]], low, high)


@helper
def _around(values: Array, rows: Array, cut: int) -> tuple[int, int, bool]:
    """The rows' bins on either side of a cut, and whether any is a gap."""
    low, high, top = 0, MISSING, 0
    for i in range(unsigned(len(rows))):
        value = signed(values[rows[i]])
        right = cut - value >> 63
        low, high, top = max(low, value & ~right), min(high, value | ~right & MISSING), max(top, value)
    return low, high, top == MISSING


@helper
def _gains(g_left: Any, h_left: Any, g: int, h: int) -> Any:
    """The gains of a vector of cuts over not cutting, times H: GL^2 / HL + GR^2 / HR - G^2 / H in one division."""
    lead = as_type(g_left, np.float32) * h - as_type(h_left, np.float32) * g
    return lead * lead / (as_type(h_left, np.float32) * as_type(h - h_left, np.float32))


@helper
def _two_sets(row: Array, first: int, second: int) -> Any:
    return joined(_load_set(row, first), _load_set(row, second))


@helper
def _random_gains(
    bins: Array, rows: Array, words: Array, starts: Any, shifts: Any, cuts: Any, total: int, classes: int, work: Work
) -> Any:
    """The gain of one cut in each column of two sets."""
    zeros, shifts, cuts = cuts & 0, as_type(shifts, np.uint8), as_type(cuts, np.uint8)
    if classes <= 2:
        (shift, other_shift), (cut, other_cut), parts = halves(shifts), halves(cuts), words.view(np.int32)
        g_right = h_right = other_g = other_h = filled(0)
        for i in range(unsigned(len(rows))):
            row, h, g = bins[rows[i]], parts[unsigned(2) * i], parts[unsigned(2) * i + unsigned(1)]
            right = _load_set(row, starts[0]) + shift > cut
            g_right, h_right = where(right, g_right + g, g_right), where(right, h_right + h, h_right)
            right = _load_set(row, starts[1]) + other_shift > other_cut
            other_g, other_h = where(right, other_g + g, other_g), where(right, other_h + h, other_h)
        g, h = total >> 32, total & LOW
        return _gains(g - joined(g_right, other_g), h - joined(h_right, other_h), g, h)
    # In a large node, rows take turns at several sums for each class, so that none waits for the row before.
    sums, copies = work.class_sums, 4 if len(rows) > 32 * classes else 1
    for i in range(len(rows)):
        weights = where(_two_sets(bins[rows[i]], *starts) + shifts > cuts, zeros, zeros + words[i])
        at = 2 * WIDTH * (work.class_slots[unsigned(words[i] >> 32)] * copies + (i & copies - 1))
        store(sums, at, _load_sets(sums, at) + weights)
    weights = zeros
    for at in range(0, 2 * WIDTH * classes * copies, 2 * WIDTH):
        weights = weights + _load_sets(sums, at)
    gains = as_type(zeros, np.float32)
    for slot in range(classes):
        own = zeros
        for at in range(2 * WIDTH * slot * copies, 2 * WIDTH * (slot + 1) * copies, 2 * WIDTH):
            own = own + _load_sets(sums, at)
            store(sums, at, zeros)
        gains = gains + _gains(own, weights, work.class_totals[slot], total & LOW)
    return gains


@helper
def _random_split(
    bins: Array, rows: Array, words: Array, total: int, classes: int, rules: Rules, work: Work
) -> tuple[int, int, int]:
    """The best of one random cut for each of about ``rules.tries`` columns (Geurts, Ernst and Wehenkel, 2006).

    Columns come in sets of sixteen, of which two are cut at once. The draw is from only as many random sets as it
    needs. If none of the columns drawn can split the node, a random one that can is taken.
    """
    width, best, chosen = len(work.columns), -1, (-1, 0, 0)
    sets = (width + WIDTH - 1) // WIDTH
    needed = min(sets, (5 * rules.tries // 4 + WIDTH - 1) // WIDTH)
    among, starts, seeds = min(width, needed * width // sets + 1), work.sets[0], work.sets[1]
    count = at = spare = 0
    for turn in range(sets):
        if needed - count >= sets - turn or _random(work.state) * (sets - turn) >> 32 < needed - count:
            starts[count], seeds[count], count = WIDTH * turn, _random(work.state), count + 1
    while at < count or (best < 0 and among < width and spare < sets):
        if at >= count:
            starts[0], seeds[0], at, count, spare = WIDTH * spare, _random(work.state), 0, 1, spare + 1
        other = min(at + 1, count - 1)
        pair, luck = (starts[at], starts[other]), _luck(joined(counting_from(seeds[at]), counting_from(seeds[other])))
        none = as_type(luck & 0, np.uint8)
        lowest, beyond, highest, at = none + MISSING, none, none, at + 2
        for i in range(unsigned(len(rows))):
            values = _two_sets(bins[rows[i]], *pair)
            lowest, beyond, highest = lower(lowest, values), higher(beyond, values + 1), higher(highest, values)
        least, past = as_type(lowest, np.int32), as_type(beyond, np.int32)
        # With gaps there is one more cut, after the last value, which parts them from the rest.
        gaps = as_type(highest == MISSING, np.int32)
        choices = past - 1 - least + gaps
        thresholds = least + (((luck >> 16) * choices) >> 16)
        shifts = gaps & luck & at_most(thresholds, past - 2)
        gains = _random_gains(bins, rows, words, pair, shifts, thresholds + shifts, total, classes, work)
        drawn = at_most(((luck >> 1) & 0x7FFF) + 1, 0x8000 * rules.tries // among)
        ranks = higher(((higher(float_bits(gains), 0) >> 2) + 2**30) & drawn, luck & 0xFFF0)
        allowed = at_most(1, choices) & at_most(joined(counting_from(pair[0]), counting_from(pair[1])), width - 1)
        ranks = (((ranks & -WIDTH) + joined(counting_from(1), counting_from(1))) & allowed) - 1
        found = largest(ranks)
        if found > best:
            store(work.lanes[0], 0, shifts + gaps - 1)
            store(work.lanes[1], 0, thresholds)
            lane = lowest_bit(bits_of(ranks == found))
            column = pair[0] + lane if lane < WIDTH else pair[1] + lane - WIDTH
            best, chosen = found, (column, signed(work.lanes[0, lane]), signed(work.lanes[1, lane]))
    return chosen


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
        gains = float_bits(_gains(g_left, h_left, total >> 32, total & LOW))
        allowed = at_most(h_left, (total & LOW) - 1) & at_most(shift, cuts)
        best = higher(best, ((gains & -1024) + (1024 + 32 * shift + at)) & allowed)
    return best


@helper
def _small_split(
    bins: Array, edges: Array, spans: Array, rows: Array, words: Array, total: int, work: Work
) -> tuple[int, int, int]:
    """``_best_split`` among all columns, for a few rows. Most nodes of a full regression tree are such."""
    width, best, column, place = len(work.columns), -1, -1, 0
    for start in range(0, width, WIDTH):
        ranks, top, inside = _rank_cuts(bins, rows, words, total, start, 0), filled(0), counting_from(start - width)
        for i in range(unsigned(len(rows))):
            top = higher(top, load(bins[rows[i]], start))
        if largest(top & at_most(inside, -1)) == MISSING:
            ranks = higher(ranks, _rank_cuts(bins, rows, words, total, start, 1))
        # Many columns part a few rows alike, and chance must choose among them.
        drawn = (ranks & -1024) + (_luck(counting_from(_random(work.state))) & 0x3F0) + counting_from(1)
        found = largest((drawn & at_most(1, ranks) & at_most(inside, -1)) - 1)
        if found > best:
            store(work.lanes[0], 0, ranks)
            best, column, place = found, start + (found & WIDTH - 1), signed(work.lanes[0, found & WIDTH - 1])
    if column < 0:
        return -1, 0, 0
    low, high, gaps = _around(bins[:, column], rows, signed(bins[rows[place & 31], column]))
    return column, (place >> 5 & 1) if gaps else -1, _bin_between(edges[spans[column, 0] : spans[column, 1]], low, high)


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
        totals = _load_eight(words, source) & 0
        while end - source >= 16:
            at = rows[source:]
            found = (
                values[at[0]], values[at[1]], values[at[2]], values[at[3]],
                values[at[4]], values[at[5]], values[at[6]], values[at[7]],
            )  # fmt: skip
            right = from_tuple(found) + shift > threshold + shift
            order, own = _load_eight(_PARTED, 8 * bits_of(right)), _load_eight(words, source)
            totals, own = where(right, totals, totals + own), permuted(own, as_type(order, np.int64))
            moved = permuted(_load_eight(rows, source), as_type(order, np.int32))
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
    the words need hold only weights. Without, Numba leaves out the code for them.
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
                    column, shift, threshold = _random_split(bins, rows, node_words, total, classes, rules, work)
                elif targets is not None and count <= few_rows:
                    column, shift, threshold = _small_split(bins, edges, edge_spans, rows, node_words, total, work)
                else:
                    column, shift, threshold = _best_split(
                        bins, edges, edge_spans, rows, node_words, total, classes, rules, work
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
