"""Linear functions of a bag's columns: oblique columns for its trees, and a linear model to start boosting from."""

import numpy as np

from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import LINEAR_UNIT, Array, unsigned
from hedgerow.kernels.vectors import (
    LANES,
    WIDTH,
    as_type,
    filled,
    floor_shift,
    higher,
    load,
    load_lanes,
    look_up,
    lower,
    store,
)
from hedgerow.kernels.workspace import LOW

SCORE_UNIT = 24.0
TERMS = 3
BINS_PER_DEVIATION = 36
_COUNTED_TOGETHER = 8


@kernel
def normal_scores(
    bins: Array, inputs: Array, weights: Array, quantiles: Array, work: Array, values: Array, scores: Array
) -> None:
    """For each input column and bin, the normal score of its mid-rank, scaled to weighted mean 0 and deviation 1.

    ``work`` is zero, and has a histogram for each input: of rows in the high halves, and of weights in the low.
    """
    for start in range(0, len(inputs), _COUNTED_TOGETHER):
        columns, histograms = inputs[start : start + _COUNTED_TOGETHER], work[start:]
        for row in range(len(bins)):
            cells, word = bins[row], 1 << 32 | weights[row]
            for place in range(min(_COUNTED_TOGETHER, len(columns))):
                histograms[place, cells[columns[place]]] += word
    for place in range(len(inputs)):
        histogram = work[place]
        below = first = second = 0.0
        mass, present = 1e-9, len(bins) - (histogram[255] >> 32)
        for value in range(256):
            count, weight = histogram[value] >> 32, float(histogram[value] & LOW)
            rank = (below + count / 2 + 0.5) / (present + 1) if value < 255 else 0.5
            values[value] = quantiles[int(rank * len(quantiles))]
            below, mass = below + count, mass + weight
            first += weight * values[value]
            second += weight * values[value] ** 2
        mean = first / mass
        variance = second / mass - mean**2
        scale = SCORE_UNIT / np.sqrt(variance) if variance > 1e-6 else 0.0
        for value in range(256):
            scores[place, value] = np.rint(min(127.0, max(-127.0, (values[value] - mean) * scale)))


@kernel
def moments(
    bins: Array,
    rows: Array,
    inputs: Array,
    scores: Array,
    labels: Array,
    values: Array,
    weights: Array,
    held: Array,
    gram: Array,
    sums: Array,
) -> None:
    """Add up, over ``rows``, the weighted products of scores with each other (``gram``) and ``values`` by class.

    ``held`` takes the scores of some rows at a time. It and ``gram`` are whole vectors wide, and start as zeros.
    """
    for top in range(0, len(rows), len(held)):
        count, own = min(len(held), len(rows) - top), weights[top:]
        for row in range(count):
            cells, by_class = bins[rows[top + row]], sums[labels[top + row]]
            for place in range(len(inputs)):
                held[row, place] = scores[place, cells[inputs[place]]]
            for place in range(len(inputs)):
                by_class[place] += held[row, place] * own[row] * values[top + row]
        for place in range(len(inputs)):
            for start in range(0, len(inputs), LANES):
                products = load_lanes(gram[place], start)
                for row in range(count):
                    products = products + load_lanes(held[row], start) * (held[row, place] * own[row])
                store(gram[place], start, products)


@kernel
def project(
    bins: Array,
    row_step: int,
    column_step: int,
    inputs: Array,
    scores: Array,
    terms: Array,
    slopes: Array,
    linear: Array,
    first: int,
    keys: Array,
    held: Array,
    totals: Array,
    margins: Array,
) -> None:
    """Write each bag's oblique columns to the flat ``bins``, from column ``first``, and its models to ``margins``.

    The last entry of ``linear[bag, class]`` is the intercept. A regression has one model, which also stands in for the
    first oblique column. A vector of rows goes at once, and the last overlaps the one before it. Bins that do not lie
    side by side pass through ``keys``.
    """
    width, obliques, rows = inputs.shape[1], terms.shape[1], margins.shape[1]
    count = min(rows, LANES)
    for bag in range(len(inputs)):
        columns, table, picks, factors = inputs[bag], scores[bag], terms[bag], slopes[bag]
        for top in range(0, rows, LANES):
            row, whole = min(top, rows - count), row_step == 1 and count == LANES
            for place in range(0 if whole else width):
                cells, own = bins[row * row_step + columns[place] * column_step :], keys[place]
                for lane in range(count):
                    own[lane] = cells[unsigned(lane * row_step)]
            for place in range(width):
                found = load_lanes(bins, row + columns[place] * column_step) if whole else load_lanes(keys[place], 0)
                store(held[place], 0, as_type(look_up(table[place], 0, found), np.int32))
            start = row * row_step + (first + bag * obliques) * column_step
            for oblique in range(obliques):
                pick, factor = picks[oblique], factors[oblique]
                a, b, c, x, y, z = held[pick[0]], held[pick[1]], held[pick[2]], factor[0], factor[1], factor[2]
                for lane in range(0, count, WIDTH):
                    total = load(a, lane) * x + load(b, lane) * y + load(c, lane) * z
                    found_bins = as_type(lower(higher(floor_shift(total, 8) + 127, 0), 254), np.uint8)
                    if whole:
                        store(bins, start + oblique * column_step + lane, found_bins)
                    else:
                        store(keys[oblique], lane, found_bins)
            for lane in range(0 if whole else count):
                cells = bins[start + lane * row_step :]
                for oblique in range(obliques):
                    cells[unsigned(oblique * column_step)] = keys[oblique, lane]
            out = margins[bag, row:]
            for label in range(linear.shape[1]):
                weights = linear[bag, label]
                for lane in range(0, count, WIDTH):
                    # Floats hold these whole numbers exactly, and multiply more quickly than 64-bit integers.
                    sums = as_type(filled(0), np.float64)
                    for place in range(width):
                        sums = sums + as_type(load(held[place], lane), np.float64) * weights[place]
                    store(totals, lane, sums)
                for lane in range(count):
                    out[lane, label] = (int(totals[lane]) >> 8) + weights[width]
            for lane in range(count if linear.shape[1] == 1 else 0):
                own_bin = min(254, max(0, 127 + out[lane, 0] * BINS_PER_DEVIATION // LINEAR_UNIT))
                bins[unsigned(start + lane * row_step)] = own_bin
