"""Choose rows at random: to hold out, to fold, and to calibrate."""

import numpy as np

from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.pools.neighbours import MOST_NEIGHBOURS
from hedgerow.core.rows import Sample, level_cap, members
from hedgerow.core.types import Bools, Floats, Ints

PLENTY = 2_000
# A new row is compared with every paired row, so this keeps the cost of scoring from growing with the table.
MOST_PAIRED = 5_000
_ANCHOR_SHARE, _MOST_ANCHORS = 0.2, 2_000


def unit_counts(sample: Sample) -> Ints:
    """The rows of each class, or the groups whose rarest class it is."""
    return np.bincount(sample.units()[1], minlength=sample.n_classes)


def plentiful_classes(sizes: Ints) -> Bools:
    """Those that can spare held-out rows. One of a few thousand can only if it is far from being the rarest."""
    return np.asarray((sizes > MOST_PAIRED) | ((sizes >= PLENTY) & (sizes >= 4 * sizes.min())))


def choose_anchors(sample: Sample, plentiful: Bools, random: np.random.Generator) -> Bools:
    """Rows that will not calibrate: those of any ``plentiful`` class, or else some of the larger classes or groups."""
    sizes = unit_counts(sample)
    if plentiful.any():
        return np.asarray(plentiful[sample.labels])
    if sample.groups is not None:
        return hold_out(sample, min(_ANCHOR_SHARE / 2, _MOST_ANCHORS / sizes.sum()), True, random)
    large = 2 * sizes >= sizes.max()
    return hold_out(sample, min(_ANCHOR_SHARE, _MOST_ANCHORS / sizes[large].sum()), False, random, large)


def _strata(sample: Sample, mixed: bool) -> tuple[Ints, list[Ints]]:
    """Each row's unit, and the units of each class. A pool of ``mixed`` classes needs a plain random sample."""
    units, classes = sample.units()
    return units, [np.arange(len(classes))] if mixed else members(classes, sample.n_classes)


def hold_out(
    sample: Sample, share: float, mixed: bool, random: np.random.Generator, classes: Bools | None = None
) -> Bools:
    """Mark ``share`` of the rows or groups of some classes, by default all. Each keeps at least one for training.

    Of rows in time order, the latest are marked.
    """
    units, strata = _strata(sample, mixed)
    held = np.zeros(len(sample), bool)
    for label, stratum in enumerate(strata):
        if len(stratum) and (classes is None or classes[label]):
            count = min(int(share * len(stratum) + 0.5), len(stratum) - 1)
            if sample.times is None:
                held[random.choice(stratum, count, replace=False, shuffle=False)] = True
            else:
                held[stratum[np.argsort(_unit_times(sample)[stratum], kind="stable")[len(stratum) - count :]]] = True
    return held[units]


def fold_numbers(sample: Sample, folds: int, mixed: bool, random: np.random.Generator) -> Ints:
    units, strata = _strata(sample, mixed)
    dealt = np.concatenate([random.permutation(stratum) for stratum in strata])
    numbers = np.empty(len(dealt), np.int64)
    numbers[dealt] = np.arange(len(dealt)) % folds
    return numbers[units]


def block_numbers(sample: Sample, blocks: int) -> Ints:
    """Blocks of time with about as many rows each, in order. A group, and rows of one time, stay in one block."""
    times = _unit_times(sample)[sample.units()[0]]
    if not np.ptp(times):
        times = np.arange(len(sample), dtype=np.float64)
    _, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    numbers = ((np.cumsum(counts) - counts / 2) * blocks / len(sample)).astype(np.int64)
    return np.unique(numbers, return_inverse=True)[1][places]


def _unit_times(sample: Sample) -> Floats:
    units, times = sample.units()[0], np.arange(len(sample)) if sample.times is None else sample.times
    return np.asarray(np.bincount(units, times) / np.bincount(units))


def at_most(keys: Ints, most: int, n_keys: int, random: np.random.Generator) -> Ints:
    """The positions, in order, of up to ``most`` random rows with each key."""
    strata = members(keys, n_keys)
    kept = [rows if len(rows) <= most else random.choice(rows, most, replace=False, shuffle=False) for rows in strata]
    return np.sort(np.concatenate(kept))


def pool_keys(sample: Sample, scoring: Scoring) -> Ints:
    """For each row, a number that it shares with the rows of its pool."""
    return sample.rows.segments * sample.n_classes + scoring.pool_numbers[sample.labels]


def calibrating(sample: Sample, scoring: Scoring, random: np.random.Generator, stages: int = 1) -> Ints:
    """The positions of the rows that calibrate one of a scheme's ``stages``."""
    kept = np.arange(len(sample)) if sample.unit_weights is None else np.flatnonzero(sample.unit_weights)
    most = MOST_NEIGHBOURS // stages
    if scoring.by_leaves and len(kept) > most:
        pools = pool_keys(sample, scoring)[kept]
        sizes = np.bincount(pools)
        kept = kept[at_most(pools, int(level_cap(sizes, most)), len(sizes), random)]
    return kept
