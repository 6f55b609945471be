"""Our own forest, as data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import cast

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, expect, expect_runs
from hedgerow.core.rows import Rows
from hedgerow.core.settings import MAX_TREES
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.leaves import add_chances
from hedgerow.kernels.ordering import look_up_levels
from hedgerow.kernels.routing import Routing, add_leaves, route
from hedgerow.kernels.types import COLUMN_AT, COLUMN_MASK, LEAF, LOG_ODDS, STEP_AT, WHOLE
from hedgerow.models.base import Effects, Predictor
from hedgerow.models.trees.binning import Binning
from hedgerow.models.trees.effects import Paths, credit, means_of, root_sums
from hedgerow.models.trees.projections import Projections
from hedgerow.models.trees.words import WordModels

_BLOCK_BYTES, _MOST_BLOCK_BYTES = 2**22, 2**26
_BLOCK_LEAVES = 2**17
_MOST_KEPT_MEANS = 5


@dataclass(frozen=True)
class Trees(Predictor):
    """Trees in flat arrays. Each belongs to one bag, and has learnt nothing from a label outside it.

    A node reads one of: a numeric column; a category column in its bag's order (``level_bins[level, bag]``); the score
    of one of its bag's models of ``words``; one of its bag's oblique columns. A leaf's values are row
    ``leaf_rows[leaf]`` of ``values``. The first ``voters`` trees are independent of each other, and give the
    proximities. ``turns`` has the share of each node's rows that went right.
    """

    binning: Binning
    level_bins: Array
    projections: Projections | None
    nodes: Array
    roots: Ints
    tree_bags: Ints
    voters: int
    leaf_rows: Array
    values: Array
    words: tuple[WordModels, ...] = field(default=(), kw_only=True)
    turns: Array | None = field(default=None, kw_only=True)

    explains = True

    @property
    def n_bags(self) -> int:
        return int(self.level_bins.shape[1])

    @cached_property
    def bag_block(self) -> int:
        """How many rows ``bag_sums`` or ``bag_estimates`` should take at a time.

        Each block fetches all the trees again, so that of a large forest is large too.
        """
        return max(
            1, min(max(_BLOCK_BYTES, self.nodes.nbytes // 2), _MOST_BLOCK_BYTES) // (self._width + self._row_bytes)
        )

    def bag_sums(self, rows: Rows, hard: bool) -> Array:
        """Whole-number support for each bag, row and class."""
        raise NotImplementedError

    def bag_unit(self, hard: bool) -> float:
        """What one bag's support for all classes adds up to."""
        raise NotImplementedError

    def bag_estimates(self, rows: Rows) -> Floats:
        """Each bag's ``estimates``. Their mean over any set of bags is that set's estimate."""
        raise NotImplementedError

    def masked_sums(self, rows: Rows, masks: Bools, hard: bool, threads: int) -> Array:
        """Support for each row and class from only the bags that ``masks[bag, row]`` marks."""

        def add_up(block: slice) -> Array:
            sums = self.bag_sums(rows.take(block), hard)
            return np.asarray(np.einsum("brc,br->rc", sums, masks[:, block].astype(np.int32)))

        return np.concatenate(run_each(add_up, cut_evenly(len(rows), self.bag_block, threads, 64), threads))

    def as_shares(self, sums: Array, hard: bool) -> Floats:
        """Support summed over all bags, as shares."""
        return np.asarray(sums / (self.n_bags * self.bag_unit(hard)))

    def effects(self, rows: Rows, wanted: Floats, counted: Bools | None = None, direct: bool = False) -> Effects:
        weights = np.ones((self.n_bags, len(rows))) if counted is None else counted.astype(np.float64)
        weights /= np.maximum(weights.sum(axis=0), 1)
        bins, margins = self._columns(rows)
        paths, linear, baselines = self._paths(bins, margins, wanted, weights)
        baseline = (baselines[:, None] * weights).cumsum(axis=0)[-1]
        return Effects(credit(self, bins, len(rows.categorical), paths, linear, direct), baseline)

    def leaves(self, rows: Rows) -> Array:
        leaves = np.empty((len(rows), self.voters), np.uint32)
        for block in cut_evenly(len(rows), min(self.bag_block, 4096)):
            for trees, reached in self._route(self._columns(rows.take(block))[0], self.voters):
                leaves[block, trees] = (reached - self.roots[trees, None].astype(np.uint32)).T
        return leaves

    def leaf_limits(self) -> Ints:
        return np.diff(self.roots[: self.voters + 1])

    def check(self, layout: Layout) -> None:
        self.binning.check(layout)
        for models in self.words:
            models.check(layout)
        expect("category bins", self.level_bins, np.uint8, (len(self.binning.codes), None))
        expect("trees' bags", self.tree_bags, np.int64, (None,), self.n_bags)
        require(0 < self.n_bags <= self.voters <= len(self.tree_bags) <= MAX_TREES, "the number of trees is wrong")
        if self.projections:
            self.projections.check(self.n_bags, self._width - self.projections.width, self._linear_models)
        expect("nodes", self.nodes, np.uint64, (None,))
        expect("leaves' rows", self.leaf_rows, np.uint32, self.nodes.shape, len(self.values))
        if self.turns is not None:
            expect("turns", self.turns, np.uint8, self.nodes.shape)
        expect_runs("trees", self.roots, len(self.tree_bags), len(self.nodes), 1)
        for tree in np.split(self.nodes, self.roots[1:-1]):
            steps = (tree >> np.uint64(STEP_AT)).astype(np.int64)
            # Steps only go forward and stay in the tree, so every walk ends at a leaf.
            sound = np.where(steps == 0, tree == LEAF, np.arange(1, len(tree) + 1) + steps < len(tree))
            require(sound.all(), "a node points outside its tree")
            require((tree >> np.uint64(COLUMN_AT) & np.uint64(COLUMN_MASK)).max() < self._width, "a node has no column")

    def _columns(self, rows: Rows) -> tuple[Array, Array]:
        """Every column that a node may read, as (columns, rows), and what each bag's linear models give."""
        numeric = len(self.binning.columns)
        bins, levels = self.binning.bins(rows, self._width - numeric)
        if len(levels):
            look_up_levels(
                levels, self.binning.code_starts, self._level_tables, np.empty(len(rows), np.uint8), bins, numeric
            )
        first = numeric + len(levels) * self.n_bags
        for models in self.words:
            models.apply(rows, bins, first)
            first += models.width
        margins = np.empty((self.n_bags, len(rows), self._linear_models), np.int32)
        if self.projections:
            self.projections.apply(bins.T, margins)
        return bins, margins

    def _paths(
        self, bins: Array, margins: Array, wanted: Floats, weights: Floats
    ) -> tuple[list[Paths], Floats, Floats]:
        """What ``credit`` needs, and each bag's baseline. ``weights[bag, row]`` is a bag's part in the answer."""
        raise NotImplementedError

    def _means(self, weights: Floats) -> Floats:
        """Each node's mean of its leaves' values times ``weights``. The last few are kept for the next rows."""
        kept, key = self._kept_means, weights.tobytes()
        if (means := kept.get(key)) is None:
            if len(kept) >= _MOST_KEPT_MEANS:
                kept.clear()
            means = kept[key] = means_of(self, (self.values * weights).sum(axis=1))
        return means

    @cached_property
    def _kept_means(self) -> dict[bytes, Floats]:
        return {}

    def _route(self, bins: Array, count: int, first: int = 0) -> Iterator[tuple[slice, Array]]:
        """The leaves of trees ``first`` to ``count``, as (trees, rows), a few trees at a time to stay in cache."""
        rows = bins.shape[1]
        step = min(count, max(1, _BLOCK_LEAVES // max(1, rows)))
        buffer, work = np.empty((step, rows), np.uint32), Routing.make()
        for start in range(first, count if rows else 0, step):
            trees = slice(start, min(start + step, count))
            reached = buffer[: trees.stop - start]
            route(self.nodes, self.roots[trees], bins.ravel(), rows, work, reached.ravel())
            yield trees, reached

    @property
    def _linear_models(self) -> int:
        """How many each bag has."""
        raise NotImplementedError

    @property
    def _row_bytes(self) -> int:
        """The memory that the bags' answers for one row take."""
        raise NotImplementedError

    @cached_property
    def _width(self) -> int:
        made = sum(models.width for models in self.words) + (self.projections.width if self.projections else 0)
        return len(self.binning.columns) + len(self.binning.category_columns) * self.n_bags + made

    @cached_property
    def _level_tables(self) -> Array:
        return np.ascontiguousarray(np.pad(self.level_bins.T, ((0, 0), (0, 256))))

    @cached_property
    def _one_group(self) -> Ints:
        return np.zeros_like(self.tree_bags)


@dataclass(frozen=True)
class ClassTrees(Trees):
    """The voters hold class shares. Any other trees are boosted from their bag's linear model.

    The chances that those give count ``boosted_worth`` times as much as the bag's voters. Shares and log-odds are whole
    numbers of the last two units.
    """

    boosted_worth: int
    share_unit: int = WHOLE
    log_odds_unit: int = LOG_ODDS

    def bag_sums(self, rows: Rows, hard: bool) -> Array:
        return self._sums(rows, hard, self._groups, self.n_bags)

    def bag_unit(self, hard: bool) -> float:
        return self.voters / self.n_bags * (1 if hard else WHOLE * (1 + self.boosted_worth * self._blends(hard)))

    def shares(self, rows: Rows, hard: bool) -> Floats:
        sums = np.empty((len(rows), self.values.shape[1]), np.int64)
        for block in cut_evenly(len(rows), self.bag_block if self.projections else _BLOCK_BYTES // self._width):
            part = rows.take(block)
            by_bag = self.bag_sums(part, hard) if self._blends(hard) else self._sums(part, hard, self._one_group, 1)
            sums[block] = by_bag.sum(axis=0)
        return self.as_shares(sums, hard)

    def check(self, layout: Layout) -> None:
        require((self.share_unit, self.log_odds_unit) == (WHOLE, LOG_ODDS), "the leaves are in unknown units")
        require(0 <= self.boosted_worth <= 16, "the boosted trees' worth is out of range")
        require(self.projections or self.voters == len(self.tree_bags), "boosted trees lack their linear models")
        expect("leaf values", self.values, np.int16, (None, layout.n_classes))
        super().check(layout)

    def _paths(
        self, bins: Array, margins: Array, wanted: Floats, weights: Floats
    ) -> tuple[list[Paths], Floats, Floats]:
        voters, boosted = np.split(np.arange(len(self.tree_bags)), [self.voters])
        paths = [Paths(voters, self._means(wanted / self.bag_unit(False)), weights)]
        baselines = root_sums(self, voters, paths[0].means)
        if not len(boosted):
            return paths, margins, baselines
        for trees, reached in self._route(bins, len(self.tree_bags), self.voters):
            add_leaves(reached, self.leaf_rows, self.values, self.tree_bags[trees], margins)
        # Chances depend only on each class's log-odds against the first, which are halved.
        contrasts = (np.eye(len(wanted))[1:] - np.eye(len(wanted))[0]) / (2 * LOG_ODDS)
        means, intercepts = list(map(self._means, contrasts)), cast(Projections, self.projections).linear[:, :, -1]
        start = np.array([root_sums(self, boosted, own) for own in means]) + contrasts @ intercepts.T
        end = np.moveaxis(margins[..., 1:] - margins[..., :1], 2, 0) / (2 * LOG_ODDS)
        worth = self.boosted_worth / (1 + self.boosted_worth)
        at_start, slopes = _mean_slopes(start[..., None], end, wanted * worth)
        slopes *= weights
        linear = np.stack([-slopes.sum(axis=0), *slopes], axis=2) / (2 * LOG_ODDS)
        return paths + list(map(partial(Paths, boosted), means, slopes)), linear, baselines + at_start[:, 0]

    def _blends(self, hard: bool) -> bool:
        return not hard and self.voters < len(self.tree_bags)

    def _sums(self, rows: Rows, hard: bool, groups: Ints, n_groups: int) -> Array:
        bins, margins = self._columns(rows)
        blends, classes = self._blends(hard), self.values.shape[1]
        sums = np.zeros((n_groups, len(rows), classes), np.int32)
        if blends:
            sums = np.concatenate([sums, margins])
        for trees, reached in self._route(bins, len(self.tree_bags) if blends else self.voters):
            add_leaves(reached, self.leaf_rows, self._votes if hard else self.values, groups[trees], sums)
        if blends:
            voted, boosted = sums.reshape(2, -1, classes)
            add_chances(boosted, self.boosted_worth * self.voters // self.n_bags, np.empty(classes, np.float32), voted)
        return sums[:n_groups]

    @property
    def _linear_models(self) -> int:
        return int(self.values.shape[1] * self._blends(False))

    @property
    def _row_bytes(self) -> int:
        return int(8 * self.n_bags * self.values.shape[1])

    @cached_property
    def _groups(self) -> Ints:
        """Where each tree adds its values: voters to their bag's sums, boosted trees to its log-odds after those."""
        return self.tree_bags + self.n_bags * (np.arange(len(self.tree_bags)) >= self.voters)

    @cached_property
    def _votes(self) -> Array:
        return np.asarray(self.values.argmax(axis=1)[:, None] == np.arange(self.values.shape[1]), np.int16)


def _mean_slopes(start: Floats, end: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """The chances times ``wanted`` at the log-odds ``start``, and slopes that lead exactly to those at ``end``.

    The first axis has the classes after the first. These are the slopes halfway, corrected along the line (Gonzalez's
    discrete gradient); with two classes, the slope of the chord.
    """
    gains = (wanted[1:] - wanted[0])[:, None, None]

    def chances(log_odds: Floats) -> Floats:
        odds = np.exp(np.minimum(log_odds, 500))
        return np.asarray(odds / (1 + odds.sum(axis=0)))

    halfway, change = chances((start + end) / 2), end - start
    slopes = halfway * (gains - (gains * halfway).sum(axis=0))
    at_start, at_end = ((gains * chances(each)).sum(axis=0) for each in (start, end))
    slopes += change * (at_end - at_start - (slopes * change).sum(axis=0)) / ((change * change).sum(axis=0) + 1e-12)
    return at_start + wanted[0], slopes
