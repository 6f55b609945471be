"""From the trees of the default regression forest to predictions and spreads."""

import numpy as np

from hedgerow.kernels.compiling import helper, kernel
from hedgerow.kernels.types import LINEAR_UNIT, STEP_AT, Array, unsigned

# What some bags say about a row: their prediction; how far their voters reach below and above it; how far their
# finishing trees moved it; and how much those trees, and then the voters, disagree.
PREDICTION, BELOW, ABOVE, MOVED, FINISHERS, VOTERS = range(6)
SIGNS = 6


@helper
def _restored(bent: float, transform: Array) -> float:
    """The inverse of ``Transform.apply``, kept among the targets that the bag had."""
    target = transform[0] + transform[1] * np.sinh(bent * transform[3] + transform[2])
    return float(min(max(target, transform[4]), transform[5]))


@kernel
def restore(bent: Array, transform: Array, out: Array) -> None:
    for row in range(len(bent)):
        out[row] = _restored(bent[row], transform)


@kernel
def read_signs(sums: Array, voters: int, margins: Array, transforms: Array, signs: Array) -> None:
    """Fill ``signs[bag, row]``, with disagreements as mean squares.

    ``sums[bag, place, row]`` has each voter's value, then the boosted trees' sum, then each finishing tree's value.
    """
    finishers = sums.shape[1] - voters - 1
    for bag in range(len(sums)):
        own = sums[bag]
        for row in range(unsigned(sums.shape[2])):
            moved = among_finishers = among_voters = 0.0
            for place in range(voters + 1, len(own)):
                moved += own[place, row]
            moved /= finishers
            for place in range(voters + 1, len(own)):
                among_finishers += (own[place, row] - moved) ** 2
            prediction = _restored(own[voters, row] + margins[bag, row, 0] / LINEAR_UNIT, transforms[bag]) + moved
            prediction = min(max(prediction, transforms[bag, 4]), transforms[bag, 5])
            least = most = own[0, row]
            for place in range(voters):
                least, most = min(least, own[place, row]), max(most, own[place, row])
                among_voters += (own[place, row] - prediction) ** 2
            out = signs[bag, row]
            out[PREDICTION], out[BELOW], out[ABOVE] = prediction, prediction - least, most - prediction
            out[MOVED], out[FINISHERS], out[VOTERS] = moved, among_finishers / finishers, among_voters / voters


@kernel
def pool_signs(signs: Array, counted: Array, pooled: Array) -> None:
    """Fill ``pooled[row, team]`` from that team's run of bags, with disagreements as root mean squares.

    Only the bags that ``counted[bag, row]`` marks take part.
    """
    size = len(signs) // pooled.shape[1]
    for team in range(pooled.shape[1]):
        for row in range(len(pooled)):
            out, count, between = pooled[row, team], 0, 0.0
            for sign in range(SIGNS):
                out[sign] = 0
            for bag in range(team * size, (team + 1) * size):
                count += counted[bag, row]
                for sign in range(SIGNS):
                    out[sign] += signs[bag, row, sign] * counted[bag, row]
            for sign in range(SIGNS):
                out[sign] /= max(count, 1)
            for bag in range(team * size, (team + 1) * size):
                between += (signs[bag, row, PREDICTION] - out[PREDICTION]) ** 2 * counted[bag, row]
            for sign in (FINISHERS, VOTERS):
                out[sign] = np.sqrt(out[sign] + between / max(count, 1))


@kernel
def find_spreads(pooled: Array, starts: Array, logs: Array, estimates: Array) -> None:
    """Fill ``estimates[team, row]``. ``starts[team]`` has a scale, floor, power, deepest and shift.

    A prediction moves by shift * disagreement. A spread is scale * (1 + disagreement / floor) ** power * exp(logs),
    where logs count no further than deepest below 0.
    """
    for team in range(len(starts)):
        own = starts[team]
        scale, floor, power, deepest, shift = own[0], own[1], own[2], own[3], own[4]
        for row in range(len(pooled)):
            signs, out = pooled[row, team], estimates[team, row]
            disagreement = signs[FINISHERS] + signs[VOTERS]
            difficulty = np.exp(min(power * np.log1p(disagreement / floor), 500.0))
            out[0] = signs[PREDICTION] + shift * disagreement
            for side in range(2):
                out[1 + side] = scale * difficulty * np.exp(min(max(logs[team, row, side], -deepest), 100.0))


@helper
def _beyond(score: float) -> float:
    """A smooth step from 0 to 1 as a positive score passes 1."""
    steep = min(max(score, 0.0), 100.0) ** 8
    return steep / (1 + steep)


@kernel
def beyond_side(scores: Array, sign: float, out: Array) -> None:
    for row in range(len(scores)):
        out[row] = _beyond(sign * scores[row])


@kernel
def spread_leaves(
    nodes: Array,
    spans: Array,
    order: Array,
    weights: Array,
    scores: Array,
    share: float,
    rate: float,
    prior_rows: float,
    leaf_rows: Array,
    values: Array,
) -> int:
    """Give each leaf a step in the logarithm of each spread, toward leaving ``share`` of its rows beyond that side.

    While few rows are beyond, their smooth count goes as the spread to the power -8, which gives the step. The rows'
    signed ``scores`` follow it. Rows of values are numbered and counted as in ``share_leaves``.
    """
    written = 0
    for node in range(len(nodes)):
        leaf_rows[node] = 0
        rows = order[spans[node, 0] : spans[node, 1]]
        if nodes[node] >> unsigned(STEP_AT) or not len(rows):
            continue
        below = above = mass = 0.0
        for i in range(unsigned(len(rows))):
            weight, score = weights[rows[i]], scores[rows[i]]
            below, above, mass = below + weight * _beyond(-score), above + weight * _beyond(score), mass + weight
        trust, steps = len(rows) / (len(rows) + prior_rows), values[written]
        steps[0] = rate / 8 * np.log(trust * below / (share * mass) + 1 - trust)
        steps[1] = rate / 8 * np.log(trust * above / (share * mass) + 1 - trust)
        down, up = np.exp(-steps[0]), np.exp(-steps[1])
        for i in range(unsigned(len(rows))):
            scores[rows[i]] *= up if scores[rows[i]] > 0 else down
        leaf_rows[node] = 2 + written
        written += 1
    return written
