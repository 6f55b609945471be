"""Our own forests for regression, as data. They hold values in multiples of ``unit``."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows
from hedgerow.core.threads import BLOCK, cut_evenly
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.routing import add_leaves
from hedgerow.kernels.spreads import SIGNS, find_spreads, pool_signs, read_signs, restore
from hedgerow.kernels.types import LINEAR_UNIT
from hedgerow.models.trees.effects import Paths, root_sums
from hedgerow.models.trees.forest import Trees
from hedgerow.models.trees.projections import Projections
from hedgerow.models.trees.targets import Transform

_BLOCK_BYTES = 2**22
_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True)
class _ValueTrees(Trees):
    """Trees whose leaves hold real numbers. Each row's are added in one order, so batches do not change the sums."""

    def _sums(self, bins: Array, groups: Ints, n_groups: int) -> Floats:
        sums = np.zeros((n_groups, bins.shape[1], self.values.shape[1]))
        for trees, reached in self._route(bins, len(self.tree_bags)):
            add_leaves(reached, self.leaf_rows, self.values, groups[trees], sums)
        return sums

    def _check_values(self, outputs: int) -> None:
        expect("leaf values", self.values, np.float64, (None, outputs))
        require((np.abs(self.values) < 1e6).all(), "a leaf value is out of range")

    @property
    def _linear_models(self) -> int:
        return 0


@dataclass(frozen=True)
class RegressionTrees(_ValueTrees):
    """One tree of means in each bag, which has no idea of spread."""

    unit: float

    def estimates(self, rows: Rows) -> Floats:
        found = np.ones((len(rows), 3))
        for block in cut_evenly(len(rows), min(BLOCK, _BLOCK_BYTES // self._width)):
            sums = self._sums(self._columns(rows.take(block))[0], self._one_group, 1)
            found[block, :1] = np.clip(sums[0] / self.voters, *self._range) * self.unit
        return found

    def bag_estimates(self, rows: Rows) -> Floats:
        found = np.ones((self.n_bags, len(rows), 3))
        found[..., :1] = self._sums(self._columns(rows)[0], self.tree_bags, self.n_bags) * self.unit
        return found

    def check(self, layout: Layout) -> None:
        self._check_values(1)
        super().check(layout)
        require(self.unit > 0 and len(self.tree_bags) == self.n_bags, "the regression trees do not match their bags")

    def _paths(
        self, bins: Array, margins: Array, wanted: Floats, weights: Floats
    ) -> tuple[list[Paths], Floats, Floats]:
        paths = Paths(np.arange(self.voters), self._means(np.ones(1)), weights * self.unit)
        return [paths], margins, root_sums(self, paths.trees, paths.means) * self.unit

    @cached_property
    def _range(self) -> tuple[float, float]:
        """The least and the largest leaf. Rounding must not take a mean beyond them, or a constant would be missed."""
        leaves = self.values[1:] if len(self.values) > 1 else self.values
        return leaves.min(), leaves.max()

    @property
    def _row_bytes(self) -> int:
        return 32 * self.n_bags


@dataclass(frozen=True)
class SpreadTrees(_ValueTrees):
    """Boosted trees whose leaves hold steps in the logarithms of the spreads below and above, from ``starts``.

    Each of their bags serves a team of another forest's bags: one of them, or all. A node reads one of the team's
    signs (see kernels/spreads.py), or else one of that forest's ``outer_width`` columns.
    """

    starts: Floats
    outer_width: int

    def team_estimates(self, signs: Floats, outer: Array) -> Floats:
        table = Rows(signs.reshape(len(signs), self.n_bags * SIGNS), np.zeros(self.n_bags * SIGNS, bool))
        bins, found = self.binning.bins(table, self.outer_width)[0], np.empty((self.n_bags, len(signs), 3))
        bins[self.n_bags * SIGNS :] = outer
        find_spreads(signs, self.starts, self._sums(bins, self.tree_bags, self.n_bags), found)
        return found

    def check(self, layout: Layout) -> None:
        self._check_values(2)
        expect("first spreads", self.starts, np.float64, (None, 5))
        sound = (np.abs(self.starts) < 1e6).all() and (self.starts[:, :4] >= 0).all() and self.starts[:, 1].all()
        require(sound, "the first spreads are out of range")
        super().check(Layout(1, np.zeros(len(self.starts) * SIGNS, bool)))
        whole = len(self.starts) == self.n_bags and len(self.binning.columns) == self.n_bags * SIGNS
        require(whole and not self.projections, "the spreads do not match their bags")

    @cached_property
    def _width(self) -> int:
        return self.n_bags * SIGNS + self.outer_width


@dataclass(frozen=True)
class BoostedRegressionTrees(_ValueTrees):
    """Each bag boosts from a linear model on the scale of its row of ``transforms``.

    Its last ``finishers`` trees are deep, and their mean adds what was left on the targets' own scale. Its voters hold
    plain means, and only inform the ``spreads``, which are None until they have been learnt.
    """

    unit: float
    transforms: Floats
    finishers: int
    spreads: SpreadTrees | None = None

    def estimates(self, rows: Rows) -> Floats:
        found = np.empty((len(rows), 3))
        for block in cut_evenly(len(rows), self.bag_block):
            found[block] = self._team_estimates(rows.take(block)).mean(axis=0)
        # Rounding must not take a mean beyond the targets, or a constant would be missed.
        found[:, 0] = np.clip(found[:, 0], self._ranges[0].min(), self._ranges[1].max())
        return self._in_own_units(found)

    def bag_estimates(self, rows: Rows) -> Floats:
        found = self._in_own_units(self._team_estimates(rows))
        return np.repeat(found, self.n_bags // len(found), axis=0)

    def signs(self, rows: Rows, teams: int, counted: Bools | None = None) -> tuple[Floats, Array]:
        """The signs of each row and team, from the bags that ``counted[bag, row]`` marks, and all columns' bins."""
        bins, margins = self._columns(rows)
        voters = self.voters // self.n_bags
        shape = (self.n_bags, voters + 1 + self.finishers, len(rows))
        sums = self._sums(bins, self._places, shape[0] * shape[1]).reshape(shape)
        signs, pooled = np.empty((self.n_bags, len(rows), SIGNS)), np.empty((len(rows), teams, SIGNS))
        read_signs(sums, voters, margins, self.transforms, signs)
        pool_signs(signs, np.ones(signs.shape[:2], bool) if counted is None else counted.copy(), pooled)
        return pooled, bins

    def check(self, layout: Layout) -> None:
        self._check_values(1)
        super().check(layout)
        voters, others = self.voters // self.n_bags, (len(self.tree_bags) - self.voters) // self.n_bags
        bags = np.concatenate([np.arange(self.n_bags).repeat(count) for count in (voters, others)])
        in_order = np.array_equal(self.tree_bags, bags) and 0 < self.finishers <= others
        require(in_order and self.projections and self.unit > 0, "the regression trees do not match their bags")
        expect("transforms", self.transforms, np.float64, (self.n_bags, len(Transform._fields)))
        require((np.abs(self.transforms) < 1e6).all() and self.transforms[:, 1].all(), "a transform is out of range")
        spreads = self._spreads
        spreads.check(layout)
        require(spreads.n_bags in (1, self.n_bags) and spreads.outer_width == self._width, "the spreads do not fit")

    def _paths(
        self, bins: Array, margins: Array, wanted: Floats, weights: Floats
    ) -> tuple[list[Paths], Floats, Floats]:
        by_bag, means = np.arange(self.voters, len(self.tree_bags)).reshape(self.n_bags, -1), self._means(np.ones(1))
        boosted, finishers = by_bag[:, : -self.finishers].ravel(), by_bag[:, -self.finishers :].ravel()
        bent = margins / LINEAR_UNIT
        for own in by_bag:
            for trees, reached in self._route(bins, int(own[-self.finishers]), int(own[0])):
                add_leaves(reached, self.leaf_rows, self.values, self.tree_bags[trees], bent)
        start = root_sums(self, boosted, means) + cast(Projections, self.projections).linear[:, 0, -1] / LINEAR_UNIT
        bent = np.column_stack([start, bent[..., 0]])
        restored = np.empty_like(bent)
        for bag, transform in enumerate(self.transforms):
            restore(bent[bag], transform, restored[bag])
        # The slope of the chord takes each bag's credits from its own scale to that of the targets.
        rise, run, weights = restored[:, 1:] - restored[:, :1], bent[:, 1:] - bent[:, :1], weights * self.unit
        slopes = weights * (rise * run / (run * run + 1e-18))
        baselines = (restored[:, 0] + root_sums(self, finishers, means) / self.finishers) * self.unit
        paths = [Paths(boosted, means, slopes), Paths(finishers, means, weights / self.finishers)]
        return paths, slopes[..., None] / LINEAR_UNIT, baselines

    def _team_estimates(self, rows: Rows) -> Floats:
        found = self._spreads.team_estimates(*self.signs(rows, self._spreads.n_bags))
        found[..., 0] = np.clip(found[..., 0], *self._ranges)
        return found

    def _in_own_units(self, estimates: Floats) -> Floats:
        limit = _LARGEST / max(self.unit, 1.0)
        return np.asarray(np.clip(estimates, -limit, limit) * self.unit)

    @cached_property
    def _spreads(self) -> SpreadTrees:
        require(self.spreads is not None, "the forest lacks its spreads")
        return cast(SpreadTrees, self.spreads)

    @cached_property
    def _ranges(self) -> tuple[Floats, Floats]:
        """The least and the largest target that each team's bags fitted."""
        least, most = self.transforms[:, -2:].T.reshape(2, self._spreads.n_bags, -1)
        return least.min(axis=1, keepdims=True), most.max(axis=1, keepdims=True)

    @cached_property
    def _places(self) -> Ints:
        """Where each tree adds its value, in the order that ``read_signs`` wants."""
        voters, others = self.voters // self.n_bags, (len(self.tree_bags) - self.voters) // self.n_bags
        later = voters + np.maximum(0, np.arange(others) - (others - self.finishers - 1))
        within = np.concatenate([np.tile(places, self.n_bags) for places in (np.arange(voters), later)])
        return np.asarray(self.tree_bags * (voters + 1 + self.finishers) + within)

    @property
    def _linear_models(self) -> int:
        return 1

    @property
    def _row_bytes(self) -> int:
        # Blocks are larger than the cache would like, since each must fetch all the trees again.
        return 32 * self.n_bags
