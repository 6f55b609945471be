"""The learners of our own forests: Breiman's, and the default."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.rows import Rows, Sample, level_cap
from hedgerow.core.settings import MAX_TREES, whole_number
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Bools, Floats, Ints
from hedgerow.kernels.types import COLUMN_MASK
from hedgerow.models.base import Learner
from hedgerow.models.trees.builder import Builder
from hedgerow.models.trees.forest import ClassTrees, Trees
from hedgerow.models.trees.objectives import ClassShares
from hedgerow.models.trees.projections import MOST_OBLIQUES, Projections
from hedgerow.models.trees.recipe import Boosting, Members, Recipe
from hedgerow.models.trees.regression import BoostedRegressionTrees, RegressionTrees
from hedgerow.models.trees.rounds import join_rounds
from hedgerow.models.trees.spreads import with_spreads


class BaggedLearner(Learner):
    """Grows ``Trees``, and knows which rows each bag left out."""

    def recipe(self, sample: Sample) -> Recipe:
        raise NotImplementedError

    def for_sums(self) -> "BaggedLearner":
        """The learner for a scheme that loses whatever the bags with a row in them would have said of it."""
        return self

    def grow(self, sample: Sample, seed: int, threads: int) -> Trees:
        return self.grow_with_masks(sample, np.empty(0, np.int64), seed, threads)[0]

    def grow_with_masks(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        """The forest, and for each bag which of the ``masked`` rows it left out."""
        if sample.growing_weights is not None and not sample.growing_weights.all():
            return self._without_weightless_rows(sample, masked, seed, threads)
        recipe = self.recipe(sample)
        bags = recipe.bags if sample.anchors is None else int(np.random.default_rng([seed, 8]).poisson(recipe.bags))
        # If no bag is drawn, one is grown all the same, and scores no calibration row.
        recipe = replace(recipe, bags=max(1, bags))
        builder = Builder(recipe, sample, masked, seed, threads)
        columns = builder.bins.shape[1] + recipe.bags * (builder.width - builder.numeric)
        require(columns <= COLUMN_MASK, f"{recipe.bags} trees are too many for this many category columns")
        # Several batches for each thread, so that they finish together.
        most = min(builder.most_bags, recipe.bags if threads == 1 else -(-recipe.bags // (2 * threads)))
        batches = run_each(builder.grow, cut_evenly(recipe.bags, most), threads, "Growing trees")
        voters = [part for batch in batches for part in batch.voters]
        boosted = [part for batch in batches for part in batch.boosted]
        projections = [part for batch in batches for part in batch.projections]
        shared = ClassShares(sample.n_classes).shared_values() if sample.targets is None else np.zeros((1, 1))
        by_bag = [part for batch in batches for part in batch.words]
        parts: dict[str, Any] = join_rounds(voters, boosted, shared) | {
            "binning": builder.binning,
            "level_bins": np.ascontiguousarray(np.concatenate([batch.level_bins for batch in batches]).T),
            "projections": Projections.join(projections) if projections else None,
            "words": tuple(text.models([own[place] for own in by_bag]) for place, text in enumerate(builder.texts)),
        }
        trees: Trees
        if sample.targets is None:
            trees = ClassTrees(**parts, boosted_worth=recipe.boosting.worth if recipe.boosting else 0)
        elif recipe.boosting:
            transforms = np.array([transform for batch in batches for transform in batch.transforms])
            finishers = recipe.boosting.finishers.count
            trees = BoostedRegressionTrees(**parts, unit=builder.unit, transforms=transforms, finishers=finishers)
        else:
            trees = RegressionTrees(**parts, unit=builder.unit)
        return trees, np.concatenate([batch.out_of_bag for batch in batches]) & (bags > 0)

    def _without_weightless_rows(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        """A row of weight 0 is in no bag. Its mask is that of a row of its group that is, or else has every bag."""
        kept, units = np.flatnonzero(cast(Floats, sample.growing_weights)), sample.units()[0]
        require(len(kept), "all the rows that grow the forest have a sample_weight of zero")
        stand_ins = np.full(len(sample), -1)
        stand_ins[units[kept]] = np.arange(len(kept))
        places = stand_ins[units[masked]]
        trees, masks = self.grow_with_masks(sample.take(kept), np.maximum(places, 0), seed, threads)
        return trees, masks | (places < 0)


_LEAST_PER_CLASS = 8


@dataclass(frozen=True)
class BreimanLearner(BaggedLearner):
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
        valid = counted or tries in ("auto", "sqrt", "log2", None) or (isinstance(tries, float) and 0 < tries <= 1)
        require(valid, f"max_features={tries!r} is not allowed: give 'auto', 'sqrt', 'log2', None, a count or a share")

    def recipe(self, sample: Sample) -> Recipe:
        usual = "sqrt" if sample.targets is None else None
        tries = usual if self.max_features == "auto" else self.max_features
        voters = Members(1, tries, self.min_samples_leaf, self.max_depth)
        if not self.balanced:
            return Recipe(self.n_estimators, voters)
        require(sample.targets is None, "balanced=True evens out classes, and a regression has none")
        # With two classes this is the smaller one. With a long tail, the smallest would starve all the others.
        sizes = np.sort(sample.planned_sizes())
        sizes = sizes[sizes > 0]
        most = max(int(sizes[(len(sizes) - 1) // 2]), _LEAST_PER_CLASS)
        return Recipe(self.n_estimators, voters, most_per_class=most, balance=1.0)


_MOST_BAG_ROWS = 30_000
_MOST_BOOSTED_CLASSES = 4
_MOST_FINGERPRINT_ROWS = 8_000


@dataclass(frozen=True)
class DefaultLearner(BaggedLearner):
    """Its settings follow the shape of the table and the sizes of the classes, and nothing else about the labels."""

    bags: int = 32
    share: float = 2 / 3
    enough_rows = 250_000

    def one_of(self, folds: int) -> Self:
        return replace(self, bags=max(6, self.bags // folds))

    def for_sums(self) -> Self:
        return replace(self, bags=2 * self.bags, share=0.4)

    def grow_with_masks(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        if sample.targets is None:
            return super().grow_with_masks(sample, masked, seed, threads)
        return _RegressionLearner(self.bags, pooled=not len(masked)).grow_with_spreads(sample, masked, seed, threads)

    def recipe(self, sample: Sample) -> Recipe:
        drawn = np.sort(sample.planned_sizes()) * self.share
        most = min(max(8 * drawn[-2], 32), level_cap(drawn, _MOST_BAG_ROWS))
        rows = np.minimum(drawn, most).sum()
        bags = partial(Recipe, replace=False, share=self.share, most_per_class=most, balance=0.5)
        if rows <= _MOST_FINGERPRINT_ROWS and _like_fingerprints(sample.shared_rows()):
            # Each column says little and seldom, so trees need them all, and sums of a few say nothing.
            return bags(3 * self.bags, Members(4, None, min_rows=2, most_tries=25), window=2048)
        if sample.n_classes > _MOST_BOOSTED_CLASSES:
            # A boosted tree follows one class, so with many classes a few of them add cost and little else.
            return bags(
                self.bags,
                Members(12, 0.5, random_cuts=True),
                other_voters=Members(8, "sqrt"),
                window=256,
            )
        depth = int(np.clip(np.log2(max(1, rows)) - 5, 5, 9))
        # A few columns are enough for a split, unless the telling ones may be few among many.
        tries = max(16, len(sample.rows.categorical) // 4)
        boosting = Boosting(
            Members(6, 0.3, max_depth=max(3, depth - 3), most_tries=tries),
            rate=0.5,
            damping=0.3,
            trust=0.6,
            worth=2,
            others=Members(6, 0.6, max_depth=depth + 1, random_cuts=True, most_tries=2 * tries),
        )
        voters = Members(5, 0.6, min_rows=3, random_cuts=True, most_tries=2 * tries)
        return bags(self.bags, voters, boosting, obliques=32, window=256)


def _like_fingerprints(rows: Rows) -> bool:
    """Whether the table is wide, and nine in ten of its cells are 0."""
    if len(rows.categorical) <= 256 or not len(rows):
        return False
    values = rows.spaced(64).values()
    return bool(10 * (values != 0).sum() < math.prod(values.shape))


_MOST_REGRESSION_ROWS = 60_000
# The share of the rows that a bag's trees fit, and the share of the rest from which a lone bag learns its spreads.
_POOLED_SHARE, _OWN_SHARE, _SPREAD_SHARE = 0.8, 0.65, 0.4


@dataclass(frozen=True)
class _RegressionLearner(BaggedLearner):
    """The default for values. Each bag learns its spreads from some of the rows that its trees did not fit.

    If no row need stay out of a bag, the bags are ``pooled``: they learn one set of spreads from all such rows.
    """

    bags: int
    pooled: bool

    def recipe(self, sample: Sample) -> Recipe:
        share = min(_POOLED_SHARE if self.pooled else _OWN_SHARE, _MOST_REGRESSION_ROWS / len(sample))
        rows = share * len(sample)
        depth, rounds = int(np.clip(np.log2(rows) - 6, 3, 8)), 28 if self.pooled else 16
        deep = Members(3, None, min_rows=2 + int(rows // 25_000), random_cuts=True)
        boosting = Boosting(
            Members(rounds, 0.5, max_depth=depth),
            rate=0.2 if self.pooled else 0.3,
            trust=0.8,
            others=Members(rounds, None, max_depth=depth + 3, random_cuts=True),
            finishers=deep,
        )
        bags = int(self.bags * (0.75 if self.pooled else 1.5))
        return Recipe(bags, deep, boosting, obliques=MOST_OBLIQUES, replace=False, share=share, window=256)

    def grow_with_spreads(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        # Chance alone says which rows teach the spreads, and it takes whole groups.
        units, random = sample.units()[0], np.random.default_rng([seed, 2])
        teach = random.random(len(sample))[units] < _MOST_REGRESSION_ROWS / len(sample)
        teach &= sample.growing_weights is None or sample.growing_weights > 0
        rows = np.union1d(np.flatnonzero(teach), masked)
        forest, left_out = self.grow_with_masks(sample, rows, seed, threads)
        spare, (named, numbers) = left_out & teach[rows], np.unique(units[rows], return_inverse=True)
        taken = (random.random((len(spare), len(named))) < (1 if self.pooled else _SPREAD_SHARE))[:, numbers]
        spare &= taken
        teachers = min(len(sample), _MOST_REGRESSION_ROWS) * (1 if self.pooled else (1 - _OWN_SHARE) * _SPREAD_SHARE)
        depth = int(np.clip(np.log2(teachers) - 6, 3, 7))
        members = Members(120 if self.pooled else 20, 0.6, max_depth=depth, random_cuts=True)
        means, teams = cast(BoostedRegressionTrees, forest), 1 if self.pooled else forest.n_bags
        forest = with_spreads(means, sample.take(rows), spare, teams, members, seed, threads)
        return forest, (left_out & ~taken)[:, rows.searchsorted(masked)]
