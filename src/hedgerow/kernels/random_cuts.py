"""Split a node by the best of some random cuts. Splits are as in growing.py."""

from typing import Any

import numpy as np

from hedgerow.kernels.bits import lowest_bit, random_bits
from hedgerow.kernels.compiling import helper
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
    bits_of,
    counting_from,
    filled,
    float_bits,
    halves,
    higher,
    joined,
    largest,
    load_set,
    loader,
    lower,
    store,
    where,
)
from hedgerow.kernels.workspace import LOW, Rules, Work

_load_sets = loader(2 * WIDTH)


@helper
def draw(state: Array) -> int:
    """The next 32 random bits from a seed and a counter."""
    state[1] += 1
    return int(random_bits(state[0], state[1]))


@helper
def lane_draws(seeds: Any) -> Any:
    """A random number for each lane."""
    luck = seeds * 0x21F0AAAD
    luck = (luck ^ (luck >> 15)) * 0x735A2D97
    return luck ^ (luck >> 15)


@helper
def gains_of(g_left: Any, h_left: Any, g: int, h: int) -> Any:
    """The gains of a vector of cuts over not cutting, times H: GL^2 / HL + GR^2 / HR - G^2 / H in one division."""
    lead = as_type(g_left, np.float32) * h - as_type(h_left, np.float32) * g
    return lead * lead / (as_type(h_left, np.float32) * as_type(h - h_left, np.float32))


@helper
def _two_sets(row: Array, first: int, second: int) -> Any:
    return joined(load_set(row, first), load_set(row, second))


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
            right = load_set(row, starts[0]) + shift > cut
            g_right, h_right = where(right, g_right + g, g_right), where(right, h_right + h, h_right)
            right = load_set(row, starts[1]) + other_shift > other_cut
            other_g, other_h = where(right, other_g + g, other_g), where(right, other_h + h, other_h)
        g, h = total >> 32, total & LOW
        return gains_of(g - joined(g_right, other_g), h - joined(h_right, other_h), g, h)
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
        gains = gains + gains_of(own, weights, work.class_totals[slot], total & LOW)
    return gains


@helper
def random_split(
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
        if needed - count >= sets - turn or draw(work.state) * (sets - turn) >> 32 < needed - count:
            starts[count], seeds[count], count = WIDTH * turn, draw(work.state), count + 1
    while at < count or (best < 0 and among < width and spare < sets):
        if at >= count:
            starts[0], seeds[0], at, count, spare = WIDTH * spare, draw(work.state), 0, 1, spare + 1
        other = min(at + 1, count - 1)
        pair, luck = (
            (starts[at], starts[other]),
            lane_draws(joined(counting_from(seeds[at]), counting_from(seeds[other]))),
        )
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
