"""Tell copies of a row from rows that are equal by chance, in time about linear in the table."""

import math
from typing import cast

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hedgerow.conformal.units.weights import with_unit_weights
from hedgerow.core.rows import Rows, Sample, members
from hedgerow.core.threads import cut_evenly
from hedgerow.core.types import Array, Bools, Floats, Ints

# A row is improbable if the table's other rows would, between them, equal it this rarely by chance.
_IMPROBABLE = 0.01
# A row that occurs this many times as often as its class's usual row is a common value, such as all zeros.
_COMMON = 30
_PROBES, _DIMENSIONS, _GRIDS = 20, 8, 8
# The distances, in standard deviations, within which near copies are looked for, and the empty space around them.
_RADII, _GAP = (2e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5), 8


def without_copies(sample: Sample) -> Sample:
    """The sample with one row for each set of copies, in its order, whose weight is the size of the set.

    Rows that are equal by chance, as in a table of a few categories, are independent draws, and all of them stay.
    """
    keys = cast(Array, sample.fingerprints)
    near = _near_copies(sample, keys)
    keys = keys if near is None else near.astype(np.uint64)
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return sample
    _, distinct, values = np.unique(keys, return_index=True, return_inverse=True)
    _, firsts, sets, sizes = np.unique(
        values * sample.n_classes + sample.labels, return_index=True, return_inverse=True, return_counts=True
    )
    # A value that occurs in two classes was drawn more than once.
    alone = np.bincount(values[firsts])[values[firsts]] == 1
    improbable = alone & _improbable(sample.rows.take(distinct), np.bincount(values) > 1)[values[firsts]]
    by_class = members(sample.labels[firsts], sample.n_classes)
    originals = np.ones(len(firsts), np.int64)
    for own in filter(len, by_class):
        others = [sizes[other] for other in by_class if len(other) and other is not own]
        factor = _copy_factor(sizes[own], improbable[own], others)
        drawn = own[~improbable[own] | (sizes[own] > _COMMON * factor)]
        originals[drawn] = np.maximum(1, np.rint(sizes[drawn] / factor))
    order = np.argsort(sets, kind="stable")
    places = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    kept = np.sort(order[places < originals[sets[order]]])
    if len(kept) == len(sample):
        return sample
    return with_unit_weights(sample.take(kept), (sizes / originals)[sets[kept]])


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


def _improbable(distinct: Rows, repeated: Bools) -> Bools:
    """Which of some different rows could hardly occur twice, were columns independent. Single rows count as such."""
    count, limit = len(distinct), math.log(_IMPROBABLE / len(distinct))
    logs = np.where(repeated, 0.0, -np.inf)
    if distinct.is_sparse:
        filled = (distinct.values() != 0).astype(np.float64)
        return np.asarray(logs + filled @ np.log(np.maximum(filled.sum(axis=0), 1) / count) < limit)
    for start in range(0, distinct.matrix.shape[1], 32):
        if not len(open_rows := np.flatnonzero(logs >= limit)):
            break
        block = np.ascontiguousarray(distinct.columns(np.arange(start, min(start + 32, distinct.matrix.shape[1]))).T)
        for own, ordered in zip(block[:, open_rows], np.sort(block), strict=True):
            logs[open_rows] += np.log((ordered.searchsorted(own, "right") - ordered.searchsorted(own)) / count)
    return np.asarray(logs < limit)


def _near_copies(sample: Sample, keys: Array) -> Ints | None:
    """A number for each row that it shares with its near copies, or None if some rows, as probes, show none."""
    if sample.rows.is_sparse or len(sample) < 64 or sample.rows.categorical.all():
        return None
    random = np.random.default_rng(0)
    points = _projected(sample.rows, random)
    radius = max((_clump_radius(points[rows], keys[rows], random) for rows in largest_classes(sample)), default=0.0)
    if not radius:
        return None
    # Clumps are far smaller than the space around them, so rows in one cell of any of several grids are in one clump.
    links = [keys]
    for _ in range(_GRIDS):
        cells = np.floor(points / (_GAP * radius / _DIMENSIONS**0.5) + random.random(_DIMENSIONS)).astype(np.int64)
        links.append(cells @ random.integers(2**62, size=_DIMENSIONS))
    firsts = np.concatenate([first[same] for _, first, same in (np.unique(link, True, True) for link in links)])
    edges = (np.tile(np.arange(len(sample)), len(links)), firsts)
    return np.asarray(connected_components(coo_array((np.ones(len(firsts)), edges), (len(sample),) * 2), False)[1])


def largest_classes(sample: Sample, most: int = 10) -> list[Ints]:
    """The rows of the classes that are large enough to search, up to ``most`` of them."""
    return sorted((rows for rows in members(sample.labels, sample.n_classes) if len(rows) >= 16), key=len)[-most:]


def _projected(rows: Rows, random: np.random.Generator) -> Floats:
    """The rows in a few random directions, in which distances are about the mean difference in standard deviations."""
    some = np.nan_to_num(
        rows.take(slice(None, None, 1 + len(rows) * rows.matrix.shape[1] // 2**18)).values().clip(-1e30, 1e30)
    )
    centre, spread = some.mean(axis=0), some.std(axis=0)
    # A constant column must not count once a little noise has been added to it.
    varies = spread > 1e-5 * np.abs(centre) + 0.01 * np.median(spread * ~rows.categorical) + 1e-30
    scales = varies / np.where(varies, spread, 1) / np.sqrt(max(1, varies.sum()) * _DIMENSIONS)
    directions = random.normal(size=(len(spread), _DIMENSIONS)) * scales[:, None]
    points = np.empty((len(rows), _DIMENSIONS))
    for block in cut_evenly(len(rows), 2**16 // len(spread)):
        values = rows.matrix[block if rows.positions is None else rows.positions[block]]
        with np.errstate(all="ignore"):
            points[block] = values @ directions
        if not np.isfinite(points[block]).all():
            points[block] = np.where(np.abs(values) < 1e30, values, centre + 3 * spread) @ directions
    points -= centre @ directions
    return points.clip(-1e3, 1e3, out=points)


def _clump_radius(points: Floats, keys: Array, random: np.random.Generator) -> float:
    """A radius at which probes have close, unequal neighbours and then none for a long way; or 0."""
    probes, squares = random.integers(len(points), size=_PROBES), np.einsum("ij,ij->i", points, points)
    limits = np.sort(np.square([*_RADII, *np.multiply(_RADII, _GAP)]))
    within = np.empty((_PROBES, len(limits)), np.int64)
    for place, probe in enumerate(probes):
        distances = squares - points @ (2 * points[probe])
        close = np.flatnonzero(distances < limits[-1] - squares[probe])
        within[place] = np.sort(distances[close[keys[close] != keys[probe]]] + squares[probe]).searchsorted(limits)
    inside, around = (within[:, limits.searchsorted(np.square(np.multiply(_RADII, each)))] for each in (1, _GAP))
    # A class that is a few tight clusters is no set of copies.
    clumped = ((inside > 0) & (around == inside) & (inside < len(points) / 8)).sum(axis=0)
    # Real tables have a few loose clumps, which are no copies either.
    needed = np.maximum(np.where(np.array(_RADII) > 1e-3, 0.4 * _PROBES, 3), 0.6 * np.count_nonzero(inside, axis=0))
    found = clumped * (clumped >= needed)
    # Of the radii that serve about as well as any, the smallest, with room to spare.
    return min(3 * _RADII[np.flatnonzero(found >= 0.8 * found.max())[-1]], _RADII[0]) if found.any() else 0.0
