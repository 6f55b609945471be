"""Endpoints: the values at which a new row would score just as a calibration row did.

A row's ``estimates`` are a prediction and its spreads below and above. With a ``sign`` of -1 everything is mirrored, so
that a lower bound is minus the upper bound of the mirror image.

Held-out rows come as one run of falling ``scores`` for each model, with the running ``totals`` of their weights. A
run's endpoints fall too, so they are searched and never listed. Paired rows each have their own estimates, from the
bags in their ``masks``.
"""

import numpy as np

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import Array, unsigned

# A score takes two roundings and its way back two more. This much outwards, a tie in scores is never lost.
_OUTWARDS = 2.0**-50


@helper
def _endpoint(estimates: Array, at: int, sign: int, score: float) -> float:
    step = score * estimates[at, 2 if (score > 0) == (sign > 0) else 1]
    value = sign * estimates[at, 0] + step * (1 + _OUTWARDS if score > 0 else 1 - _OUTWARDS)
    return float(value if value == value else np.inf)


@helper
def _first_below(own: Array, at: int, sign: int, scores: Array, start: int, stop: int, value: float, tie: bool) -> int:
    """The first place in a run whose endpoint is below ``value`` or, with ``tie``, equal to it."""
    while start < stop:
        middle = (start + stop) >> 1
        end = _endpoint(own, at, sign, scores[middle])
        if end < value or (tie and end == value):
            stop = middle
        else:
            start = middle + 1
    return start


@helper
def _paired_estimates(by_bag: Array, row: int, masks: Array, shares: Array, sums: Array, means: Array) -> None:
    """The row's mean estimates over each mask's bags. A table of all 256 subset ``sums`` serves eight bags at once."""
    for byte in range(masks.shape[1]):
        sums[byte, 0, 0] = sums[byte, 0, 1] = sums[byte, 0, 2] = 0.0
        for bit in range(8):
            bag = min(8 * byte + bit, len(by_bag) - 1)
            centre, below, above = by_bag[bag, row, 0], by_bag[bag, row, 1], by_bag[bag, row, 2]
            for subset in range(unsigned(1 << bit)):
                with_bag = subset + unsigned(1 << bit)
                sums[byte, with_bag, 0] = sums[byte, subset, 0] + centre
                sums[byte, with_bag, 1] = sums[byte, subset, 1] + below
                sums[byte, with_bag, 2] = sums[byte, subset, 2] + above
    for i in range(unsigned(len(masks))):
        centre = below = above = 0.0
        for byte in range(unsigned(masks.shape[1])):
            subset = masks[i, byte]
            centre, below, above = (
                centre + sums[byte, subset, 0],
                below + sums[byte, subset, 1],
                above + sums[byte, subset, 2],
            )
        # Without bags there is no model: it predicts 0, with spreads of 1.
        none = shares[i] == 0
        means[i, 0], means[i, 1], means[i, 2] = centre * shares[i], below * shares[i] + none, above * shares[i] + none


@kernel
def own_estimates(by_bag: Array, masks: Array, shares: Array, sums: Array, means: Array) -> None:
    """Each paired row's estimates from its own bags. They are added up as a new row's are, so that equal rows tie."""
    for row in range(len(masks)):
        _paired_estimates(by_bag, row, masks[row : row + 1], shares[row : row + 1], sums, means[row : row + 1])


@kernel
def weigh_endpoints(
    estimates: Array,
    held: tuple[Array, Array, Array],
    by_bag: Array,
    paired: tuple[Array, Array, Array, Array],
    work: tuple[Array, Array, Array, Array],
    signs: Array,
    values: Array,
    found: Array,
) -> None:
    """For each row and sign, the weight of the endpoints that reach the row's value."""
    (scores, totals, starts), (own, weights, masks, shares), (sums, means, _, _) = held, paired, work
    for row in range(len(values)):
        if len(own):
            _paired_estimates(by_bag, row, masks, shares, sums, means)
        for side in range(len(signs)):
            sign, weight = signs[side], 0.0
            value = sign * values[row]
            for run in range(len(estimates)):
                cut = _first_below(estimates[run], row, sign, scores, starts[run], starts[run + 1], value, False)
                weight += totals[cut - 1] if cut > starts[run] else 0.0
            for i in range(len(own)):
                weight += weights[i] * (_endpoint(means, i, sign, own[i]) >= value)
            found[row, side] = weight


@helper
def _candidates(means: Array, sign: int, own: Array, weights: Array, allowed: float, ends: Array) -> int:
    """List the paired endpoints that may be the bound, with their weights, and count them.

    The rows with the largest scores come first. Once they outweigh ``allowed``, the bound is no lower than any of them.
    """
    count, total, floor = 0, 0.0, np.inf
    for i in range(len(own)):
        end = _endpoint(means, i, sign, own[i])
        if total <= allowed:
            total, floor = total + weights[i], min(floor, end)
        ends[unsigned(count), 0], ends[unsigned(count), 1] = end, weights[i]
        count += end >= floor
    return count


@helper
def _to_front(ends: Array, start: int, stop: int, pivot: float, tie: bool) -> tuple[int, float]:
    """Move the ends above ``pivot``, and with ``tie`` those at it, to the front. Where they stop, and their weight."""
    front, weight = start, 0.0
    for at in range(start, stop):
        end, own = ends[unsigned(at), 0], ends[unsigned(at), 1]
        moves = (end > pivot) | (tie & (end == pivot))
        ends[unsigned(at), 0], ends[unsigned(at), 1] = ends[unsigned(front), 0], ends[unsigned(front), 1]
        ends[unsigned(front), 0], ends[unsigned(front), 1] = end, own
        front, weight = front + moves, weight + own * moves
    return front, weight


@helper
def _select(
    estimates: Array,
    row: int,
    sign: int,
    held: tuple[Array, Array, Array],
    ends: Array,
    stop: int,
    allowed: float,
    windows: Array,
) -> float:
    """Quickselect over all runs and the first ``stop`` of ``ends`` at once. Each keeps a window of what is left."""
    scores, totals, starts = held
    lows, highs, cuts = windows[0], windows[1], windows[2]
    for run in range(len(estimates)):
        lows[run], highs[run] = starts[run], starts[run + 1]
    start, passed, best = 0, 0.0, -np.inf
    for _ in range(len(scores) + stop):
        widest, pivot = stop - start, ends[(start + stop) >> 1, 0]
        for run in range(len(estimates)):
            if highs[run] - lows[run] > widest:
                widest = highs[run] - lows[run]
                pivot = _endpoint(estimates[run], row, sign, scores[(lows[run] + highs[run]) >> 1])
        if not widest:
            break
        front, moved = _to_front(ends, start, stop, pivot, True)
        weight = passed + moved
        for run in range(len(estimates)):
            cuts[run] = _first_below(estimates[run], row, sign, scores, lows[run], highs[run], pivot, False)
            weight += totals[cuts[run] - 1] if cuts[run] > starts[run] else 0.0
        if weight > allowed:
            best, stop = pivot, _to_front(ends, start, front, pivot, False)[0]
            for run in range(len(estimates)):
                highs[run] = _first_below(estimates[run], row, sign, scores, lows[run], cuts[run], pivot, True)
        else:
            start, passed = front, passed + moved
            for run in range(len(estimates)):
                lows[run] = cuts[run]
    return best


@kernel
def select_endpoints(
    estimates: Array,
    held: tuple[Array, Array, Array],
    by_bag: Array,
    paired: tuple[Array, Array, Array, Array],
    work: tuple[Array, Array, Array, Array],
    signs: Array,
    allowed: Array,
    found: Array,
) -> None:
    """For each row and sign, the furthest value that endpoints of more than the row's ``allowed`` weight reach."""
    (scores, totals, _), (own, weights, masks, shares), (sums, means, ends, windows) = held, paired, work
    place = 0
    for row in range(len(allowed)):
        if len(own):
            _paired_estimates(by_bag, row, masks, shares, sums, means)
        for side in range(len(signs)):
            sign = signs[side]
            if allowed[row] < 0:
                bound = np.inf
            elif len(own) or len(estimates) > 1 or not len(scores):
                count = _candidates(means, sign, own, weights, allowed[row], ends)
                bound = _select(estimates, row, sign, held, ends, count, allowed[row], windows)
            else:  # With one model, the same calibration row gives every bound.
                if not row or allowed[row] != allowed[row - 1]:
                    place = min(int(np.searchsorted(totals, allowed[row], side="right")), len(scores) - 1)
                bound = _endpoint(estimates[0], row, sign, scores[place])
            found[row, side] = sign * bound
