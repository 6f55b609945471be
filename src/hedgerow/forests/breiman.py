"""Breiman's forest, with plain or class-balanced bags."""

from dataclasses import dataclass

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.limits import MAX_TREES
from hedgerow.core.rows import Sample
from hedgerow.core.settings import whole_number
from hedgerow.forests.growth import BaggedSource
from hedgerow.forests.recipe import Members, Recipe

_LEAST_PER_CLASS = 8


@dataclass(frozen=True)
class BreimanSource(BaggedSource):
    """One tree on each bootstrap bag. The fields are those of ``RandomForest``."""

    n_estimators: int
    max_features: int | float | str | None
    min_samples_leaf: int
    max_depth: int | None
    balanced: bool

    def __post_init__(self) -> None:
        whole_number("n_estimators", self.n_estimators, 1, MAX_TREES)
        whole_number("min_samples_leaf", self.min_samples_leaf)
        if self.max_depth is not None:
            whole_number("max_depth", self.max_depth)
        tries = self.max_features
        counted = type(tries) is int and tries >= 1
        valid = counted or tries in ("sqrt", "log2", None) or (isinstance(tries, float) and 0 < tries <= 1)
        require(valid, f"max_features={tries!r} is not allowed: give 'sqrt', 'log2', None, a count or a share")

    def recipe(self, sample: Sample) -> Recipe:
        voters = Members(1, self.max_features, self.min_samples_leaf, self.max_depth)
        if not self.balanced:
            return Recipe(self.n_estimators, voters)
        # With two classes this is the smaller one. With a long tail, the smallest would starve all the others.
        sizes = np.sort(sample.class_sizes())
        sizes = sizes[sizes > 0]
        most = max(int(sizes[(len(sizes) - 1) // 2]), _LEAST_PER_CLASS)
        return Recipe(self.n_estimators, voters, most_per_class=most, balance=1.0)
