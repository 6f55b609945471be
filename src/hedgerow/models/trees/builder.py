"""Grow a recipe's bags, a batch at a time."""

from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from hedgerow.core.rows import Sample
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.kernels.bagging import Bags, draw_bags, gather_columns, gather_rows
from hedgerow.kernels.ordering import order_levels
from hedgerow.kernels.spreads import restore
from hedgerow.kernels.types import BAG_WEIGHT, LINEAR_UNIT
from hedgerow.kernels.workspace import Entries, Work, make_work
from hedgerow.models.trees.binning import Binning
from hedgerow.models.trees.objectives import ClassShares, LogLoss, Mean
from hedgerow.models.trees.projections import MOST_INPUTS, Projections
from hedgerow.models.trees.recipe import Boosting, Members, Recipe
from hedgerow.models.trees.rounds import Grower, Round, Scratch
from hedgerow.models.trees.screening import screen_columns
from hedgerow.models.trees.targets import Transform, bands, unit_of
from hedgerow.models.trees.words import Text

_SPARSE_WINDOW = 2048
_BATCH_BYTES, _CACHED_BYTES = 2**22, 2**23


class Batch(NamedTuple):
    voters: list[Round]
    boosted: list[Round]
    level_bins: Array
    words: list[list[Array]]
    projections: list[Projections]
    transforms: list[Transform]
    out_of_bag: Bools


class Builder:
    """The binned sample and what all batches share. A bag's trees depend only on its seeds, not on its batch."""

    def __init__(self, recipe: Recipe, sample: Sample, masked: Ints, seed: int, threads: int) -> None:
        self.recipe, self.outputs, self.masked = recipe, sample.n_classes, masked
        self.unit = 1.0 if sample.targets is None else unit_of(sample.targets)
        self.targets = None if sample.targets is None else sample.targets / self.unit
        anchors = None if sample.anchors is None else sample.shared_rows()
        self.binning, self.middles = Binning.learn(sample.rows, seed, threads, anchors)
        self.texts = [Text.of(sample, feature) for feature in sample.rows.all_texts]
        self.sampler, self.row_weights, sparse = recipe.sampler(sample), sample.growing_weights, sample.rows.is_sparse
        columns = len(self.binning.columns)
        self.numeric = min(columns, recipe.window or (_SPARSE_WINDOW if sparse else columns))
        self.screens = sparse or self.numeric < columns
        # A tree that tries a few columns far apart, in more rows than the cache holds, wants each column together.
        scattered = 16 * recipe.voters.columns_tried(max(1, columns)) < columns and not self.screens
        suits = sparse or (scattered and len(sample) * columns > _CACHED_BYTES)
        self.by_column = suits and not (recipe.obliques or recipe.voters.random_cuts)
        self.bins, self.levels = self.binning.all_bins(sample.rows, threads, self.by_column)
        self.plain = self.numeric + len(self.levels) + sum(text.outputs for text in self.texts)
        self.width = self.plain + min(recipe.obliques, self.plain)
        whole_groups = sample.groups is not None
        self.most_rows = len(sample) if whole_groups else min(len(sample), int(np.ceil(self.sampler.draws).sum()))
        trees = recipe.voters.count + recipe.other_voters.count + (recipe.boosting.count if recipe.boosting else 0)
        # Bags with several trees are revisited for each, so their batch should stay in cache.
        room = _BATCH_BYTES // min(trees, 2)
        self.most_bags = 1 if self.screens else max(1, room // (self.most_rows * (self.width + 16) + 1))
        self.seeds = np.random.default_rng(seed).integers(2**62, size=(4 + trees, recipe.bags))
        self.scratch = Scratch()

    def grow(self, which: slice) -> Batch:
        self.scratch.work = self.scratch.work or make_work(self.most_rows, self.width, self.outputs)
        batch = _BagBatch(self, which, self.scratch.work)
        kinds = (members for members in (self.recipe.voters, self.recipe.other_voters) if members.count)
        voters = [part for members in kinds for part in batch.grow_voters(members)]
        boosted = batch.grow_boosted(self.recipe.boosting) if self.recipe.boosting else []
        return Batch(
            voters, boosted, batch.level_bins, batch.words, batch.projections, batch.transforms, batch.out_of_bag
        )


class _BagBatch:
    """One batch's bags, with their rows copied side by side and their own columns added."""

    entries: Entries | None = None

    def __init__(self, builder: Builder, which: slice, work: Work) -> None:
        self.builder = builder
        self.numbers = np.arange(which.start, which.stop)
        self.seeds = iter(np.ascontiguousarray(builder.seeds[:, which]))
        self.first_classes = builder.seeds[0, which] % builder.outputs
        self.bags, self.out_of_bag = self._draw(next(self.seeds))
        self.size = len(self.bags.rows)
        self.targets = None if builder.targets is None else builder.targets[self.bags.rows]
        self.transforms, self.bent = self._transform()
        # Rows that lie a round number of bytes apart would all compete for the same few places in the cache.
        padded = builder.width % 256 == 0 and not (builder.recipe.obliques or builder.by_column)
        shape = (self.size, builder.width + 64 * padded)
        self.bins = builder.scratch.array("bins", shape, np.uint8)
        if builder.by_column:
            self.bins = self.bins.reshape(shape[::-1]).T
        screening_seeds = next(self.seeds)
        columns = self._gather(screening_seeds)
        edge_spans = np.zeros((builder.width, 2), np.int64)
        edge_spans[: len(columns)] = builder.binning.edge_starts[columns[:, None] + np.arange(2)]
        self.renumber = self._forest_columns(columns)
        self.level_bins = self._order_levels(next(self.seeds))
        self.words = [self._fit_words(span, seed) for span, seed in zip(self._spans(), screening_seeds, strict=True)]
        models = builder.outputs * bool(builder.recipe.boosting)
        self.margins = builder.scratch.array("margins", (self.size, models), np.int32)
        seeds = next(self.seeds)
        self.projections = [self._project(bag, seed) for bag, seed in enumerate(seeds) if builder.recipe.obliques]
        self.grower = Grower(
            self.numbers, self.bags, self.bins, builder.middles, edge_spans, self.renumber, self.seeds, work,
            builder.scratch, self.entries,
        )  # fmt: skip

    def grow_voters(self, members: Members) -> list[Round]:
        objective = ClassShares(self.builder.outputs) if self.targets is None else Mean(self.targets)
        return self.grower.grow(members, objective, members.count)

    def grow_boosted(self, boosting: Boosting) -> list[Round]:
        if self.targets is not None:
            return self._boost_values(boosting, self.targets)
        chances = self.builder.scratch.array("chances", self.margins.shape, np.float32)
        damping = boosting.damping * BAG_WEIGHT / max(1, self.builder.sampler.draws.sum())
        loss = LogLoss(self.margins, chances, self.first_classes, boosting.rate, damping)
        return [part for members in boosting.in_turn() for part in self.grower.grow(members, loss)]

    def _boost_values(self, boosting: Boosting, targets: Floats) -> list[Round]:
        loss, fitted = Mean(self.bent - self.margins[:, 0] / LINEAR_UNIT, boosting.rate), np.empty(self.size)
        rounds = [part for members in boosting.in_turn() for part in self.grower.grow(members, loss)]
        for transform, span in zip(self.transforms, self._spans(), strict=True):
            restore(self.bent[span] - loss.targets[span], np.array(transform), fitted[span])
        return rounds + self.grower.grow(boosting.finishers, Mean(targets - fitted), boosting.finishers.count)

    def _spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bags.starts)]

    def _transform(self) -> tuple[list[Transform], Floats]:
        """Each bag's transform, and the targets under it, if anything will read them."""
        if self.targets is None or not (self.builder.recipe.obliques or len(self.builder.levels)):
            return [], np.empty(0)
        by_bag = [self.targets[span] for span in self._spans()]
        transforms = [Transform.learn(targets) for targets in by_bag]
        return transforms, np.concatenate(list(map(Transform.apply, transforms, by_bag)))

    def _draw(self, seeds: Ints) -> tuple[Bags, Bools]:
        builder, room = self.builder, (len(seeds) * self.builder.most_rows + 1,)
        kinds = {"rows": np.uint32, "labels": np.uint16, "weights": np.int32}
        bags = Bags(
            np.empty(len(seeds) + 1, np.int64), *(builder.scratch.array(name, room, kinds[name]) for name in kinds)
        )
        out_of_bag = np.empty((len(seeds), len(builder.masked)), bool)
        counts = builder.scratch.array("counts", builder.sampler.strata.shape, np.uint8)
        draw_bags(builder.sampler, seeds, counts, np.empty(builder.outputs), builder.masked, out_of_bag, bags)
        for start, end in pairwise(bags.starts) if builder.row_weights is not None else ():
            masses = bags.weights[start:end] * cast(Floats, builder.row_weights)[bags.rows[start:end]]
            bags.weights[start:end] = np.maximum(1, masses / masses.sum() * BAG_WEIGHT)
        return Bags(bags.starts, *(array[: bags.starts[-1]] for array in bags[1:])), out_of_bag

    def _gather(self, seeds: Ints) -> Ints:
        """Copy the bags' numeric bins, and return which columns those are."""
        builder = self.builder
        if not builder.screens:
            if builder.by_column:
                gather_columns(builder.bins.T, self.bags.rows, self.bins.T)
            else:
                gather_rows(builder.bins, self.bags.rows, self.bins)
            return np.arange(builder.numeric)
        part = builder.bins[self.bags.rows]
        columns = self._screen(part, slice(None), builder.numeric, seeds[0])
        part = part[:, columns]
        if isinstance(part, np.ndarray):
            self.bins[:, : builder.numeric] = part
        else:
            part, zeros = part.tocsc(), builder.binning.zero_bins[columns]
            own = np.arange(len(columns)).repeat(np.diff(part.indptr))
            self.bins[:, : builder.numeric] = zeros
            self.bins[part.indices, own] = part.data ^ zeros[own]
            if builder.by_column:
                starts, rows = part.indptr.astype(np.int64), part.indices.astype(np.uint32)
                self.entries = Entries(starts, rows, zeros, np.zeros(self.size, np.int64))
        return columns

    def _screen(self, bins: Any, span: slice, count: int, seed: int) -> Ints:
        if bins.shape[1] <= count:
            return np.arange(bins.shape[1])
        labels = self.bags.labels[span] if self.targets is None else bands(self.targets[span])
        return screen_columns(bins, labels, self.bags.weights[span], count, seed)

    def _forest_columns(self, numeric: Ints) -> Ints:
        """For each bag, the number that the forest gives to each of its columns."""
        builder, numbers = self.builder, self.numbers[:, None]
        columns, first = [np.broadcast_to(numeric, (len(numbers), len(numeric)))], builder.bins.shape[1]
        for own in [
            *[1] * len(builder.levels),
            *(text.outputs for text in builder.texts),
            builder.width - builder.plain,
        ]:
            columns.append(first + numbers * own + np.arange(own))
            first += builder.recipe.bags * own
        return np.hstack(columns).copy()

    def _order_levels(self, seeds: Ints) -> Array:
        builder, starts = self.builder, self.builder.binning.code_starts
        level_bins = np.empty((len(seeds), starts[-1]), np.uint8)
        if len(builder.levels):
            targets, work = (
                np.empty(builder.outputs),
                builder.scratch.array("levels", (4, np.diff(starts).max()), np.float64),
            )
            order_levels(
                builder.levels,
                starts,
                self.bags,
                self.bent,
                seeds,
                targets,
                work,
                level_bins,
                self.bins,
                builder.numeric,
            )
        return level_bins

    def _fit_words(self, span: slice, seed: int) -> list[Array]:
        builder, bags, fitted = self.builder, self.bags, []
        outcomes = bags.labels[span] if self.targets is None else self.bent[span]
        first = builder.numeric + len(builder.levels)
        for text in builder.texts:
            bins, first = self.bins[span, first : first + text.outputs], first + text.outputs
            fitted.append(text.fit(bags.rows[span], outcomes, bags.weights[span], builder.outputs, seed + 1, bins))
        return fitted

    def _project(self, bag: int, seed: int) -> Projections:
        builder, span = self.builder, slice(*self.bags.starts[bag : bag + 2])
        bins, labels, weights = self.bins[span], self.bags.labels[span], self.bags.weights[span]
        inputs = self._screen(bins[:, : builder.plain], span, MOST_INPUTS, seed)
        trust = builder.recipe.boosting.trust if builder.recipe.boosting else 0.0
        targets = None if self.targets is None else self.bent[span]
        projections = Projections.learn(
            bins, inputs, builder.width - builder.plain, labels, weights, builder.outputs, trust, seed, targets
        )
        projections.apply(bins, self.margins[None, span])
        return projections.renumbered(self.renumber[bag])
