"""Tell copies of a row from rows that are equal by chance, in time about linear in the table."""

import math
from typing import cast

import numpy as np
import scipy

from hedgerow.conformal.units.weights import with_unit_weights
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.probes import DIRECTIONS, as_probes, count_near, project_rows
from hedgerow.kernels.vectors import WIDTH

# A row is improbable if the table's other rows would, between them, equal it this rarely by chance.
_IMPROBABLE = 0.01
# A row that occurs this many times as often as its class's usual row is a common value, such as all zeros.
_COMMON = 30
_PROBES, _GRIDS, _COUNTED_ROWS = 20, 8, 2048
# The distances, in standard deviations, within which near copies are looked for, and the empty space around them.
_RADII, _GAP = (2e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5), 8
# Near copies' targets differ by at most this share of the targets' usual range.
_JITTER = 0.03


def copy_keys(sample: Sample) -> tuple[Array, bool]:
    """A number that each row shares with the rows equal or very near to it, and whether any are only near."""
    keys = cast(Array, sample.fingerprints)
    near = _near_copies(sample, keys)
    return (keys, False) if near is None else (near.astype(np.uint64), True)


def without_copies(sample: Sample) -> Sample:
    """The sample with one row for each set of copies, in its order, whose weight is the size of the set.

    Rows that are equal by chance, as in a table of a few categories, are independent draws, and all of them stay.
    """
    keys, near = copy_keys(sample)
    order = np.argsort(keys)
    again = np.append(False, keys[order[1:]] == keys[order[:-1]])
    if not again.any():
        return sample
    # Most rows occur once, and need no more than counting.
    repeated = np.sort(order[again | np.roll(again, -1)])
    labels, singles = sample.labels[repeated], sample.class_sizes()
    singles = singles - np.bincount(labels, minlength=sample.n_classes)
    _, examples, values = np.unique(keys[repeated], return_index=True, return_inverse=True)
    outcomes = sample.outcomes[repeated]
    if near and sample.targets is not None:
        outcomes = _without_jitter(outcomes, values, sample.targets)
    outcomes = np.unique(outcomes, return_inverse=True)[1]
    _, firsts, sets, sizes = np.unique(values * len(repeated) + outcomes, True, True, True)
    # A value that occurs with two labels or targets was drawn more than once.
    alone = np.bincount(values[firsts])[values[firsts]] == 1
    distinct = sample.rows.take(order[~again])
    improbable = alone & _improbable(sample.rows.take(repeated[examples]), distinct)[values[firsts]]
    by_class = members(labels[firsts], sample.n_classes)
    all_sizes = [np.append(sizes[own], np.ones(count, np.int64)) for own, count in zip(by_class, singles, strict=True)]
    originals = np.ones(len(firsts), np.int64)
    for label, own in enumerate(by_class):
        if len(own):
            others = [each for other, each in enumerate(all_sizes) if other != label and len(each)]
            factor = _copy_factor(all_sizes[label], np.append(improbable[own], np.ones(singles[label], bool)), others)
            drawn = own[~improbable[own] | (sizes[own] > _COMMON * factor)]
            originals[drawn] = np.maximum(1, np.rint(sizes[drawn] / factor))
    if (originals == sizes).all():
        return sample
    by_set = np.argsort(sets, kind="stable")
    places = np.arange(len(by_set)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    weights = np.ones(len(sample))
    weights[repeated[by_set]] = (sizes / originals)[sets[by_set]] * (places < originals[sets[by_set]])
    kept = np.flatnonzero(weights)
    return with_unit_weights(sample.take(kept), weights[kept])


def _without_jitter(targets: Floats, clumps: Ints, all_targets: Floats) -> Floats:
    """One target for each clump of near copies whose targets are nearly equal too, as if noise had been added."""
    lowest, highest = np.full(clumps.max() + 1, np.inf), np.full(clumps.max() + 1, -np.inf)
    np.minimum.at(lowest, clumps, targets)
    np.maximum.at(highest, clumps, targets)
    alike = highest - lowest <= _JITTER * np.ptp(np.quantile(all_targets, [0.05, 0.95]))
    return np.where(alike[clumps], lowest[clumps], targets)


def _copy_factor(sizes: Ints, improbable: Bools, others: list[Ints]) -> float:
    """How many times a class's rows have typically been copied, given how often each of its different rows occurs."""
    if 2 * improbable.sum() >= len(sizes):
        return float(np.median(sizes[improbable]))
    if len(sizes) < 8:
        return _shared_factor(np.concatenate([sizes, *others]))
    # Repeats that another class does not have, although it has about as many rows, come from oversampling.
    natural = min(
        (np.median(other) * max(1, sizes.sum() / other.sum()) for other in others if len(other) >= 8), default=np.inf
    )
    usual = float(np.median(sizes))
    return usual if usual >= 3 * natural else _shared_factor(sizes)


def _shared_factor(sizes: Ints) -> float:
    """The greatest divisor of all the sizes, unless they are so few that they could share it by chance."""
    factor = float(np.gcd.reduce(sizes))
    return factor if (len(sizes) - 1) * math.log10(factor) >= 4 else 1.0


def _improbable(rows: Rows, distinct: Rows) -> Bools:
    """Which ``rows`` could hardly occur twice among the ``distinct`` ones of a table, were columns independent."""
    logs, limit = np.zeros(len(rows)), math.log(_IMPROBABLE / len(distinct))
    if rows.is_sparse:
        filled = (distinct.values() != 0).sum(axis=0)
        return np.asarray((rows.values() != 0) @ np.log(np.maximum(filled, 1) / len(distinct)) < limit)
    some, width = distinct.spaced(_COUNTED_ROWS), rows.matrix.shape[1]
    for start in range(0, width, 16):
        if not len(open_rows := np.flatnonzero(logs >= limit)):
            break
        features = np.arange(start, min(start + 16, width))
        columns = zip(rows.take(open_rows).by_column(features), some.sorted_columns(features), strict=True)
        equal = np.array([ordered.searchsorted(own, "right") - ordered.searchsorted(own) for own, ordered in columns])
        logs[open_rows] += np.log(np.maximum(equal / len(some), 1 / len(distinct))).sum(axis=0)
    return np.asarray(logs < limit)


def _near_copies(sample: Sample, keys: Array) -> Ints | None:
    """A number for each row that it shares with its near copies, or None if some rows, as probes, show none."""
    if sample.rows.is_sparse or len(sample) < 64 or sample.rows.categorical.all():
        return None
    random = np.random.default_rng(0)
    points = _projected(sample.rows, random)
    radius = max(
        (_clump_radius(points.take(rows, axis=0), keys[rows], random) for rows in largest_classes(sample)), default=0.0
    )
    if not radius:
        return None
    # Clumps are far smaller than the space around them, so rows in one cell of any of several grids are in one clump.
    links = [keys]
    for _ in range(_GRIDS):
        cells = np.floor(points / (_GAP * radius / DIRECTIONS**0.5) + random.random(DIRECTIONS)).astype(np.int64)
        links.append(cells @ random.integers(2**62, size=DIRECTIONS))
    firsts = np.concatenate([first[same] for _, first, same in (np.unique(link, True, True) for link in links)])
    edges = (np.tile(np.arange(len(sample)), len(links)), firsts)
    return np.asarray(
        scipy.sparse.csgraph.connected_components(
            scipy.sparse.coo_array((np.ones(len(firsts)), edges), (len(sample),) * 2), False
        )[1]
    )


def largest_classes(sample: Sample, most: int = 10) -> list[Ints]:
    """The rows of the classes that are large enough to search, up to ``most`` of them."""
    return sorted((rows for rows in members(sample.labels, sample.n_classes) if len(rows) >= 16), key=len)[-most:]


def _projected(rows: Rows, random: np.random.Generator) -> Floats:
    """The rows in a few random directions, in which distances are about the mean difference in standard deviations."""
    some = rows.spaced(256).values().clip(-1e30, 1e30)
    some[np.isnan(some)] = 0
    centre, spread = some.mean(axis=0), some.std(axis=0)
    # A constant column must not count once a little noise has been added to it.
    varies = spread > 1e-5 * np.abs(centre) + 0.01 * np.median(spread * ~rows.categorical) + 1e-30
    scales = varies / np.where(varies, spread, 1) / np.sqrt(max(1, varies.sum()) * DIRECTIONS)
    directions = random.normal(size=(len(spread), DIRECTIONS)) * scales[:, None]
    points = np.empty((len(rows), DIRECTIONS))
    for block in cut_evenly(len(rows), max(64, 2**20 // len(spread))):
        project_rows(rows.take(block).cells(), centre, centre + 3 * spread, directions, points[block])
    return points


def _clump_radius(points: Floats, keys: Array, random: np.random.Generator) -> float:
    """A radius at which probes have close, unequal neighbours and then none for a long way; or 0."""
    probes = random.integers(len(points), size=_PROBES)
    limits = np.sort(np.square([*_RADII, *np.multiply(_RADII, _GAP)]))
    within, unscaled = np.zeros((_PROBES, len(limits)), np.int64), np.ones(DIRECTIONS)
    count_near(points, keys, as_probes(points[probes]), keys[probes], unscaled, limits, np.empty(WIDTH), within)
    inside, around = (within[:, limits.searchsorted(np.square(np.multiply(_RADII, each)))] for each in (1, _GAP))
    # A class that is a few tight clusters is no set of copies.
    clumped = ((inside > 0) & (around == inside) & (inside < len(points) / 8)).sum(axis=0)
    # Real tables have a few loose clumps, which are no copies either.
    needed = np.maximum(np.where(np.array(_RADII) > 1e-3, 0.4 * _PROBES, 3), 0.6 * np.count_nonzero(inside, axis=0))
    found = clumped * (clumped >= needed)
    # Of the radii that serve about as well as any, the smallest, with room to spare.
    return min(3 * _RADII[np.flatnonzero(found >= 0.8 * found.max())[-1]], _RADII[0]) if found.any() else 0.0
