"""Choose rows at random: to hold out, to fold, and to calibrate."""

import numpy as np

from hedgerow.core.rows import Sample, level_cap, members
from hedgerow.core.types import Bools, Ints
from hedgerow.measures import ProximityMeasure
from hedgerow.pools import Scoring
from hedgerow.pools.neighbours import MOST_NEIGHBOURS


def _strata(sample: Sample, marginal: bool) -> tuple[Ints, list[Ints]]:
    """Each row's unit, and the units of each class. A marginal pool needs a plain random sample: one stratum."""
    units, classes = sample.units()
    return units, [np.arange(len(classes))] if marginal else members(classes, sample.n_classes)


def hold_out(
    sample: Sample, share: float, marginal: bool, random: np.random.Generator, classes: Bools | None = None
) -> Bools:
    """Mark ``share`` of the rows or groups of some classes, by default all. Each keeps at least one for training."""
    units, strata = _strata(sample, marginal)
    held = np.zeros(len(sample), bool)
    for label, stratum in enumerate(strata):
        if len(stratum) and (classes is None or classes[label]):
            count = min(int(share * len(stratum) + 0.5), len(stratum) - 1)
            held[random.choice(stratum, count, replace=False, shuffle=False)] = True
    return held[units]


def fold_numbers(sample: Sample, folds: int, marginal: bool, random: np.random.Generator) -> Ints:
    units, strata = _strata(sample, marginal)
    dealt = np.concatenate([random.permutation(stratum) for stratum in strata])
    numbers = np.empty(len(dealt), np.int64)
    numbers[dealt] = np.arange(len(dealt)) % folds
    return numbers[units]


def at_most(labels: Ints, most: int, n_classes: int, marginal: bool, random: np.random.Generator) -> Ints:
    """The positions, in order, of up to ``most`` random rows of each class, or of all classes together."""
    strata = [np.arange(len(labels))] if marginal else members(labels, n_classes)
    kept = [rows if len(rows) <= most else random.choice(rows, most, replace=False, shuffle=False) for rows in strata]
    return np.sort(np.concatenate(kept))


def calibrating(sample: Sample, scoring: Scoring, random: np.random.Generator, pools: int = 1) -> Ints:
    """The positions of the rows that enter one of a scheme's ``pools``.

    Rows of one group are not independent, and would overstate a pool's size, so each group gives a pool one row.
    """
    kept = np.arange(len(sample))
    if sample.groups is not None:
        shuffled = random.permutation(len(sample))
        keys = sample.groups if scoring.marginal else sample.groups * sample.n_classes + sample.labels
        kept = np.sort(shuffled[np.unique(keys[shuffled], return_index=True)[1]])
    most = MOST_NEIGHBOURS // pools
    if isinstance(scoring.measure, ProximityMeasure) and len(kept) > most:
        labels = sample.labels[kept]
        most = most if scoring.marginal else int(level_cap(np.bincount(labels), most))
        kept = kept[at_most(labels, most, sample.n_classes, scoring.marginal, random)]
    return kept
