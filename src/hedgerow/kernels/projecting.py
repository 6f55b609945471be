"""Linear functions of a bag's columns: oblique columns for its trees, and a linear model to start boosting from."""

import numpy as np

from hedgerow.kernels.compiling import kernel
from hedgerow.kernels.types import LINEAR_UNIT, Array, unsigned

SCORE_UNIT = 24.0
TERMS = 3
BINS_PER_DEVIATION = 36


@kernel
def normal_scores(bins: Array, inputs: Array, weights: Array, quantiles: Array, work: Array, scores: Array) -> None:
    """For each input column and bin, the normal score of its mid-rank, scaled to weighted mean 0 and deviation 1."""
    counts, masses, values = work[0], work[1], work[2]
    for place in range(len(inputs)):
        column = unsigned(inputs[place])
        for value in range(256):
            counts[value] = masses[value] = 0
        for row in range(unsigned(len(bins))):
            counts[bins[row, column]] += 1
            masses[bins[row, column]] += weights[row]
        below = first = second = 0.0
        mass, present = 1e-9, len(bins) - counts[255]
        for value in range(256):
            rank = (below + counts[value] / 2 + 0.5) / (present + 1) if value < 255 else 0.5
            values[value] = quantiles[int(rank * len(quantiles))]
            below += counts[value]
            mass += masses[value]
            first += masses[value] * values[value]
            second += masses[value] * values[value] ** 2
        mean = first / mass
        variance = second / mass - mean**2
        scale = SCORE_UNIT / np.sqrt(variance) if variance > 1e-6 else 0.0
        for value in range(256):
            scores[place, value] = np.rint(min(127.0, max(-127.0, (values[value] - mean) * scale)))


@kernel
def moments(
    bins: Array,
    inputs: Array,
    scores: Array,
    labels: Array,
    values: Array,
    weights: Array,
    held: Array,
    gram: Array,
    sums: Array,
) -> None:
    """Add up the weighted products of the scores with each other (``gram``) and ``values`` by class (``sums``)."""
    for row in range(len(bins)):
        for place in range(unsigned(len(inputs))):
            held[place] = scores[place, bins[row, inputs[place]]]
        for place in range(unsigned(len(inputs))):
            weighted, products = held[place] * weights[row], gram[place]
            sums[place, labels[row]] += weighted * values[row]
            for other in range(unsigned(len(inputs))):
                products[other] += weighted * held[other]


@kernel
def project(
    bins: Array,
    inputs: Array,
    scores: Array,
    terms: Array,
    slopes: Array,
    linear: Array,
    first: int,
    held: Array,
    margins: Array,
) -> None:
    """Write each bag's oblique columns to ``bins``, from column ``first`` on, and its linear model to ``margins``.

    The last entry of ``linear[bag, class]`` is the intercept. A regression has one model, which also stands in for the
    first oblique column.
    """
    width, obliques = unsigned(inputs.shape[1]), terms.shape[1]
    for bag in range(len(inputs)):
        columns, table, picks, factors = inputs[bag], scores[bag], terms[bag], slopes[bag]
        for row in range(len(bins)):
            cells = bins[row]
            out = cells[first + bag * obliques :]
            for place in range(width):
                held[place] = table[place, cells[columns[place]]]
            for oblique in range(unsigned(obliques)):
                total = 0
                for term in range(TERMS):
                    total += held[picks[oblique, term]] * factors[oblique, term]
                out[oblique] = min(254, max(0, 127 + (total >> 8)))
            for label in range(linear.shape[1]):
                weights, total = linear[bag, label], 0
                for place in range(width):
                    total += held[place] * weights[place]
                margins[bag, row, label] = (total >> 8) + weights[width]
            if linear.shape[1] == 1:
                out[0] = min(254, max(0, 127 + margins[bag, row, 0] * BINS_PER_DEVIATION // LINEAR_UNIT))
