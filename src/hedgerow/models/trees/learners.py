"""The learners of our own forests: Breiman's, and the default."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Sample, level_cap
from hedgerow.core.settings import MAX_TREES, whole_number
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.models.base import Learner
from hedgerow.models.kernels.types import COLUMN_MASK
from hedgerow.models.trees.builder import Builder, Round
from hedgerow.models.trees.forest import ClassTrees, Trees
from hedgerow.models.trees.objectives import ClassShares
from hedgerow.models.trees.projections import Projections
from hedgerow.models.trees.recipe import Boosting, Members, Recipe
from hedgerow.models.trees.regression import RegressionTrees, regression_recipe


class BaggedLearner(Learner):
    """Grows ``Trees``, and knows which rows each bag left out."""

    def recipe(self, sample: Sample) -> Recipe:
        raise NotImplementedError

    def grow(self, sample: Sample, seed: int, threads: int) -> Trees:
        return self.grow_with_masks(sample, np.empty(0, np.int64), seed, threads)[0]

    def grow_with_masks(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        """The forest, and for each bag which of the ``masked`` rows it left out."""
        if sample.growing_weights is not None and not sample.growing_weights.all():
            return self._without_weightless_rows(sample, masked, seed, threads)
        recipe = self.recipe(sample)
        builder = Builder(recipe, sample, masked, seed, threads)
        columns = builder.bins.shape[1] + recipe.bags * (builder.width - builder.numeric)
        require(columns <= COLUMN_MASK, f"{recipe.bags} trees are too many for this many category columns")
        # Several batches for each thread, so that they finish together.
        most = min(builder.most_bags, recipe.bags if threads == 1 else -(-recipe.bags // (4 * threads)))
        batches = run_each(builder.grow, cut_evenly(recipe.bags, most), threads, "Growing trees")
        rounds = [part for batch in batches for part in batch.voters] + [p for batch in batches for p in batch.boosted]
        projections = [part for batch in batches for part in batch.projections]
        tree_bags = np.concatenate([part.bags for part in rounds])
        sizes = np.concatenate([part.sizes for part in rounds])
        # Trees stand in the order of their bags, so that leaf ids do not depend on how the bags were batched.
        order = np.lexsort((tree_bags, np.arange(len(sizes)) >= recipe.bags * recipe.voters.count))
        shared = ClassShares(sample.n_classes).shared_values() if sample.targets is None else np.zeros((1, 1))
        nodes, leaf_rows = _tree_arrays(rounds, order, len(shared))
        parts = (
            builder.binning,
            np.ascontiguousarray(np.concatenate([batch.level_bins for batch in batches]).T),
            Projections.join(projections) if projections else None,
            nodes,
            run_starts(sizes[order]),
            tree_bags[order],
            recipe.bags * recipe.voters.count,
            leaf_rows,
            np.concatenate([shared, *(part.values for part in rounds)]),
        )
        worth = recipe.boosting.worth if recipe.boosting else 0
        trees = ClassTrees(*parts, worth) if sample.targets is None else RegressionTrees(*parts, builder.unit)
        return trees, np.concatenate([batch.out_of_bag for batch in batches])

    def _without_weightless_rows(self, sample: Sample, masked: Ints, seed: int, threads: int) -> tuple[Trees, Bools]:
        """A row of weight 0 is in no bag. Its mask is that of a row of its group that is, or else has every bag."""
        kept, units = np.flatnonzero(cast(Floats, sample.growing_weights)), sample.units()[0]
        require(len(kept), "all the rows that grow the forest have a sample_weight of zero")
        stand_ins = np.full(len(sample), -1)
        stand_ins[units[kept]] = np.arange(len(kept))
        places = stand_ins[units[masked]]
        trees, masks = self.grow_with_masks(sample.take(kept), np.maximum(places, 0), seed, threads)
        return trees, masks | (places < 0)


def _tree_arrays(rounds: list[Round], order: Ints, shared: int) -> tuple[Array, Array]:
    """The nodes and leaf rows of the rounds' trees, joined in ``order``. All share the first ``shared`` rows."""
    nodes, leaf_rows, written = [], [], 0
    for part in rounds:
        np.add(part.leaf_rows, written, out=part.leaf_rows, where=part.leaf_rows >= shared)
        written += len(part.values)
        start = 0
        for size in part.sizes.tolist():
            nodes.append(part.nodes[start : start + size])
            leaf_rows.append(part.leaf_rows[start : start + size])
            start += size
    return np.concatenate([nodes[tree] for tree in order]), np.concatenate([leaf_rows[tree] for tree in order])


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
        sizes = np.sort(sample.class_sizes())
        sizes = sizes[sizes > 0]
        most = max(int(sizes[(len(sizes) - 1) // 2]), _LEAST_PER_CLASS)
        return Recipe(self.n_estimators, voters, most_per_class=most, balance=1.0)


_SHARE = 2 / 3
_MOST_BAG_ROWS = 30_000
_MOST_BOOSTED_CLASSES = 4


@dataclass(frozen=True)
class DefaultLearner(BaggedLearner):
    """Its settings follow the numbers of rows and classes, and nothing else about the labels."""

    bags: int = 32
    enough_rows = 250_000

    def one_of(self, folds: int) -> Self:
        return replace(self, bags=max(6, self.bags // folds))

    def recipe(self, sample: Sample) -> Recipe:
        if sample.targets is not None:
            return regression_recipe(self.bags, len(sample))
        drawn = np.sort(sample.class_sizes()) * _SHARE
        most = min(max(8 * drawn[-2], 32), level_cap(drawn, _MOST_BAG_ROWS))
        rows = np.minimum(drawn, most).sum()
        depth = int(np.clip(np.log2(max(1, rows)) - 5, 5, 9))
        boosting = Boosting(Members(12, 0.3, max_depth=depth), rate=0.45, damping=0.3, trust=0.8, worth=2)
        # A boosted tree follows one class, so with many classes a few of them add cost and little else.
        few_classes = sample.n_classes <= _MOST_BOOSTED_CLASSES
        return Recipe(
            bags=self.bags,
            voters=Members(8, 0.6, random_cuts=True) if few_classes else Members(12, None, random_cuts=True),
            boosting=boosting if few_classes else None,
            obliques=True,
            replace=False,
            share=_SHARE,
            most_per_class=most,
            balance=0.5,
            window=256,
        )
