"""Our own forest for regression, as data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, expect
from hedgerow.core.rows import Rows
from hedgerow.core.threads import BLOCK, cut_evenly
from hedgerow.core.types import Floats, Ints
from hedgerow.models.kernels.routing import add_leaves
from hedgerow.models.trees.forest import Trees
from hedgerow.models.trees.recipe import Boosting, Members, Recipe

_BLOCK_BYTES = 2**22


def regression_recipe(bags: int, rows: int) -> Recipe:
    """The default forest for a table of so many rows."""
    share = min(2 / 3, 30_000 / rows)
    depth = int(np.clip(np.log2(share * rows) - 5, 4, 9))
    boosting = Boosting(Members(16, 0.5, max_depth=depth), rate=0.4, damping=0.0, trust=0.0, worth=1)
    voters = Members(8, 0.6, min_rows=2, random_cuts=True)
    return Recipe(bags, voters, boosting, obliques=True, replace=False, share=share, window=256)


@dataclass(frozen=True)
class RegressionTrees(Trees):
    """The voters hold means, in multiples of ``unit``. Any other trees are boosted, and their values add up.

    A bag of one tree has no idea of spread.
    """

    unit: float

    def estimates(self, rows: Rows) -> Floats:
        found = np.ones((len(rows), 3))
        if self.voters == len(self.tree_bags):
            for block in cut_evenly(len(rows), min(BLOCK, _BLOCK_BYTES // self._width)):
                found[block, 0] = self._sums(rows.take(block), self._one_group, 1)[0] / self.voters * self.unit
            return found
        for block in cut_evenly(len(rows), self.bag_block):
            found[block] = self._in_units(rows.take(block)).mean(axis=0) * self.unit
        return found

    def bag_estimates(self, rows: Rows) -> Floats:
        if self.voters < len(self.tree_bags):
            return self._in_units(rows) * self.unit
        found = np.ones((self.n_bags, len(rows), 3))
        found[..., 0] = self._sums(rows, self.tree_bags, self.n_bags) * (self.n_bags / self.voters) * self.unit
        return found

    def check(self, layout: Layout) -> None:
        expect("leaf values", self.values, np.float64, (None, 1))
        require(np.isfinite(self.values).all() and self.unit > 0, "a leaf value is not a number")
        super().check(layout)
        require(self.voters % self.n_bags == 0, "the bags differ in size")

    def _in_units(self, rows: Rows) -> Floats:
        sums = self._sums(rows, self._groups, self.voters + self.n_bags)
        votes = list(sums[: self.voters].reshape(self.n_bags, -1, len(rows)).swapaxes(0, 1))
        centre = (sum(votes) / len(votes) + sums[self.voters :]) / 2
        below, above = (sum(np.maximum(sign * (vote - centre), 0) for vote in votes) / len(votes) for sign in (-1, 1))
        return np.stack([centre, 2 * below + above, 2 * above + below], axis=2)

    def _sums(self, rows: Rows, groups: Ints, n_groups: int) -> Floats:
        sums = np.zeros((n_groups, len(rows), 1))
        for trees, reached in self._route(self._columns(rows)[0], len(self.tree_bags)):
            add_leaves(reached, self.leaf_rows, self.values, groups[trees], sums)
        return sums[..., 0]

    @property
    def _linear_models(self) -> int:
        return 0

    @property
    def _row_bytes(self) -> int:
        return 8 * (self.voters + 4 * self.n_bags)

    @cached_property
    def _groups(self) -> Ints:
        return np.append(np.arange(self.voters), self.voters + self.tree_bags[self.voters :])
