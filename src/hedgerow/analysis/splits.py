"""Divide a table's rows into those that grow a forest, those that calibrate it and those that test it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hedgerow.conformal.schemes.choosing import at_most, hold_out
from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, Sample, level_cap
from hedgerow.core.settings import check_level, whole_number
from hedgerow.core.types import Floats, Ints
from hedgerow.estimators.base import draw_seed
from hedgerow.tables.labels import group_codes, learn_labels


@dataclass(frozen=True)
class Split:
    """Row positions, and the seed of everything fitted on them. ``test`` is in the order of prediction.

    Methods that divide their rows themselves get ``training``. ``weights`` is None unless test rows were sampled.
    """

    growing: Ints
    calibrating: Ints
    test: Ints
    seed: int
    weights: Floats | None = None

    @property
    def training(self) -> Ints:
        return np.sort(np.concatenate([self.growing, self.calibrating]))

    def sampled(self, y: Any, most: int, by_class: bool = True) -> Self:
        """This split with at most ``most`` test rows, for methods that are slow on each.

        ``by_class`` draws as evenly from the classes as it can, and weighs each row by the rows that it stands for,
        so that a rare class is measured well and overall rates stay unbiased. An online run would learn from that
        skewed mix, so it needs ``by_class=False``, which keeps the first rows.
        """
        most = whole_number("most_test_rows", most)
        if len(self.test) <= most:
            return self
        if not by_class:
            return replace(self, test=self.test[:most])
        labels = learn_labels(y)[1][self.test]
        sizes = np.bincount(labels)
        each = int(level_cap(sizes, most))
        require(each, f"{most} test rows cannot cover {np.count_nonzero(sizes)} classes: allow more")
        kept = at_most(labels, each, len(sizes), np.random.default_rng([self.seed, 3]))
        return replace(self, test=self.test[kept], weights=np.maximum(1, sizes / each)[labels[kept]])


def random_splits(
    y: Any,
    repeats: int = 10,
    *,
    test_share: float = 0.3,
    holdout: float = 0.3,
    groups: Any = None,
    random_state: Any = None,
) -> list[Split]:
    """Random splits of a table's rows into those that grow a forest, those that calibrate it and those that test it.

    Parameters
    ----------
    y : array-like of shape (rows,)
        Each row's true label.
    repeats : int, default=10
        The number of splits.
    test_share : float, default=0.3
        The share of each class that tests, in random order.
    holdout : float, default=0.3
        The share of the rest that calibrates.
    groups : array-like of shape (rows,), optional
        Rows that share a value stay in one part.
    random_state : int or RandomState, optional
        The seed.

    Returns
    -------
    list of Split
        Row positions and a seed, for ``compare``.

    Examples
    --------
    >>> from hedgerow import random_splits
    >>> [len(split.test) for split in random_splits([0, 1] * 50, repeats=2)]
    [30, 30]
    """
    shares = check_level(test_share, "test_share"), check_level(holdout, "holdout")
    classes, labels = learn_labels(y)
    numbers = None if groups is None else group_codes(groups)
    require(numbers is None or len(numbers) == len(labels), f"groups needs one value for each of {len(labels)} rows")
    featureless = Sample(Rows(np.empty((len(labels), 0)), np.empty(0, bool)), labels, len(classes), numbers)
    seeds = np.random.default_rng(draw_seed(random_state)).integers(2**31, size=whole_number("repeats", repeats))
    return [_draw(featureless, *shares, seed) for seed in seeds.tolist()]


def _draw(sample: Sample, test_share: float, holdout: float, seed: int) -> Split:
    random = np.random.default_rng(seed)
    tested = hold_out(sample, test_share, False, random)
    require(tested.any(), f"a test share of {test_share:g} leaves no rows to test on: give more rows or groups")
    training = np.flatnonzero(~tested)
    held = hold_out(sample.take(training), holdout, False, random)
    require(held.any(), f"a holdout of {holdout:g} leaves no rows to calibrate on: give more rows or groups")
    return Split(training[~held], training[held], random.permutation(np.flatnonzero(tested)), seed)
