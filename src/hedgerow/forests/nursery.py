"""Grow a recipe's bags, a batch at a time."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hedgerow.core.rows import Sample
from hedgerow.core.types import Array, Bools, Ints
from hedgerow.forests.binning import Binning
from hedgerow.forests.projections import MOST_INPUTS, Projections, count_obliques
from hedgerow.forests.recipe import Boosting, Members, Recipe
from hedgerow.forests.screening import screen_columns
from hedgerow.kernels.bagging import Bags, draw_bags, gather_rows
from hedgerow.kernels.growing import grow_trees
from hedgerow.kernels.leaves import gradients, share_leaves, step_leaves
from hedgerow.kernels.ordering import order_levels
from hedgerow.kernels.types import BAG_WEIGHT
from hedgerow.kernels.vectors import WIDTH
from hedgerow.kernels.workspace import Rules, Work, make_work

_SPARSE_WINDOW = 2048
_BATCH_BYTES = 2**21


class Round(NamedTuple):
    """One tree for each bag of a batch. Its leaves number their rows of values from the number of classes on."""

    bags: Ints
    nodes: Array
    sizes: Ints
    leaf_rows: Array
    values: Array


class Batch(NamedTuple):
    voters: list[Round]
    boosted: list[Round]
    level_bins: Array
    projections: list[Projections]
    left_out: Bools


class Nursery:
    """The binned sample and what all batches share. A bag's trees depend only on its seeds, not on its batch."""

    def __init__(self, recipe: Recipe, sample: Sample, watched: Ints, seed: int, threads: int) -> None:
        self.recipe, self.n_classes, self.watched = recipe, sample.n_classes, watched
        self.binning = Binning.learn(sample.rows, seed, threads)
        self.bins, self.levels = self.binning.all_bins(sample.rows, threads)
        self.urn = recipe.urn(sample)
        window = recipe.window or (_SPARSE_WINDOW if sample.rows.is_sparse else self.bins.shape[1])
        self.numeric = min(self.bins.shape[1], window)
        self.screens = sample.rows.is_sparse or self.numeric < self.bins.shape[1]
        # Trees on sparse rows are deep and try many columns far apart, so there each column is kept together.
        self.by_column = sample.rows.is_sparse and not (recipe.obliques or recipe.voters.random_cuts)
        self.plain = self.numeric + len(self.levels)
        self.width = self.plain + recipe.obliques * count_obliques(self.plain)
        whole_groups = sample.groups is not None
        self.most_rows = len(sample) if whole_groups else min(len(sample), int(np.ceil(self.urn.draws).sum()))
        trees = recipe.voters.count + (recipe.boosting.trees.count if recipe.boosting else 0)
        # Bags with several trees are revisited for each, so their batch should stay in cache.
        room = _BATCH_BYTES // min(trees, 2)
        self.most_bags = 1 if self.screens else max(1, room // (self.most_rows * (self.width + 16) + 1))
        self.seeds = np.random.default_rng(seed).integers(2**62, size=(4 + trees, recipe.bags))
        self._scratch = threading.local()

    def array(self, name: str, shape: tuple[int, ...], dtype: type) -> Array:
        """Scratch space that a thread keeps between batches, because fresh pages cost as much as a small tree.

        A vector that starts inside it may read past its end.
        """
        size, kept = math.prod(shape), vars(self._scratch)
        if name not in kept or len(kept[name]) < size + WIDTH:
            kept[name] = np.empty(size + size // 8 + WIDTH, dtype)
        return np.asarray(kept[name][:size].reshape(shape))

    def grow(self, which: slice) -> Batch:
        if not hasattr(self._scratch, "work"):
            self._scratch.work = make_work(self.most_rows, self.width, self.n_classes)
        bed = _Bed(self, which, self._scratch.work)
        voters = bed.grow_voters(self.recipe.voters)
        boosted = bed.grow_boosted(self.recipe.boosting) if self.recipe.boosting else []
        return Batch(voters, boosted, bed.level_bins, bed.projections, bed.left_out)


class _Bed:
    """One batch's bags, with their rows copied side by side and their own columns added."""

    def __init__(self, nursery: Nursery, which: slice, work: Work) -> None:
        self.nursery, self.work = nursery, work
        self.numbers = np.arange(which.start, which.stop)
        self.seeds = iter(np.ascontiguousarray(nursery.seeds[:, which]))
        self.bags, self.left_out = self._draw(next(self.seeds))
        self.size = len(self.bags.rows)
        shape = (self.size, nursery.width)
        self.bins = nursery.array("bins", shape, np.uint8)
        if nursery.by_column:
            self.bins = self.bins.reshape(shape[::-1]).T
        screening_seeds = next(self.seeds)
        columns = self._gather(screening_seeds)
        self.edge_spans = np.zeros((nursery.width, 2), np.int64)
        self.edge_spans[: len(columns)] = nursery.binning.edge_starts[columns[:, None] + np.arange(2)]
        self.renumber = self._forest_columns(columns)
        self.level_bins = self._order_levels(next(self.seeds))
        self.margins = nursery.array(
            "margins", (self.size, nursery.n_classes * bool(nursery.recipe.boosting)), np.int32
        )
        seeds = next(self.seeds)
        self.projections = [self._project(bag, seed) for bag, seed in enumerate(seeds) if nursery.recipe.obliques]
        self.words = nursery.array("words", (self.size,), np.int64)

    def grow_voters(self, members: Members) -> list[Round]:
        classes = self.nursery.n_classes
        halves = self.words.view(np.int32)  # Numba runs only on little-endian machines.
        halves[::2] = self.bags.weights
        halves[1::2] = self.bags.labels * self.bags.weights if classes == 2 else self.bags.labels
        return [self._round(members, classes, 0.0, share_leaves, np.empty(classes)) for _ in range(members.count)]

    def grow_boosted(self, boosting: Boosting) -> list[Round]:
        classes, rounds = self.nursery.n_classes, []
        chances = self.nursery.array("chances", self.margins.shape, np.float32)
        damping = boosting.damping * BAG_WEIGHT / max(1, self.nursery.urn.draws.sum())
        arguments = (chances, boosting.rate, damping, np.empty((2, classes)), self.margins)
        for step in range(boosting.trees.count):
            # A tree's splits follow one class at a time, and its leaves then move all of them.
            gradients(self.margins, self.bags, (self.numbers + step) % classes, chances, self.words)
            rounds.append(self._round(boosting.trees, 0, damping, step_leaves, *arguments))
        return rounds

    def _round(
        self, members: Members, classes: int, damping: float, fill_leaves: Callable[..., int], *arguments: object
    ) -> Round:
        nursery, most = self.nursery, 2 * self.size + len(self.numbers)
        nodes, spans = nursery.array("nodes", (most,), np.uint64), nursery.array("spans", (most, 2), np.int32)
        order, roots = nursery.array("order", (self.size,), np.uint32), np.empty(len(self.numbers) + 1, np.int64)
        tries, depth = members.columns_tried(nursery.width), members.max_depth or 2**31
        rules = Rules(classes, tries, members.min_rows, depth, members.random_cuts, damping)
        grow_trees(
            self.bins, nursery.binning.edges, self.edge_spans, self.renumber, self.bags, self.words, next(self.seeds),
            rules, self.work, nodes, spans, order, roots,
        )  # fmt: skip
        nodes, leaf_rows = nodes[: roots[-1]].copy(), np.empty(roots[-1], np.uint32)
        values = nursery.array("values", ((len(nodes) + len(self.numbers)) // 2, nursery.n_classes), np.int16)
        written = fill_leaves(nodes, spans, order, self.bags, *arguments, leaf_rows, values)
        return Round(self.numbers, nodes, roots[1:] - roots[:-1], leaf_rows, values[:written].copy())

    def _draw(self, seeds: Ints) -> tuple[Bags, Bools]:
        nursery, room = self.nursery, (len(seeds) * self.nursery.most_rows + 1,)
        kinds = {"rows": np.uint32, "labels": np.uint16, "weights": np.int32}
        bags = Bags(np.empty(len(seeds) + 1, np.int64), *(nursery.array(name, room, kinds[name]) for name in kinds))
        left_out = np.empty((len(seeds), len(nursery.watched)), bool)
        counts = nursery.array("counts", nursery.urn.strata.shape, np.uint8)
        draw_bags(nursery.urn, seeds, counts, np.empty(nursery.n_classes), nursery.watched, left_out, bags)
        return Bags(bags.starts, *(array[: bags.starts[-1]] for array in bags[1:])), left_out

    def _gather(self, seeds: Ints) -> Ints:
        """Copy the bags' numeric bins, and return which columns those are."""
        nursery = self.nursery
        if not nursery.screens:
            gather_rows(nursery.bins, self.bags.rows, self.bins)
            return np.arange(nursery.numeric)
        part = nursery.bins[self.bags.rows]
        columns = screen_columns(part, self.bags.labels, self.bags.weights, nursery.numeric, seeds[0])
        part = part[:, columns]
        if isinstance(part, np.ndarray):
            self.bins[:, : nursery.numeric] = part
        else:
            entries, zeros = part.tocoo(), nursery.binning.zero_bins[columns]
            self.bins[:, : nursery.numeric] = zeros
            self.bins[entries.row, entries.col] = entries.data ^ zeros[entries.col]
        return columns

    def _forest_columns(self, numeric: Ints) -> Ints:
        """For each bag, the number that the forest gives to each of its columns."""
        nursery, numbers = self.nursery, self.numbers[:, None]
        bags, categories, obliques = nursery.recipe.bags, len(nursery.levels), nursery.width - nursery.plain
        first = nursery.bins.shape[1]
        return np.hstack(
            [
                np.broadcast_to(numeric, (len(numbers), len(numeric))),
                first + np.arange(categories) * bags + numbers,
                first + categories * bags + numbers * obliques + np.arange(obliques),
            ]
        ).copy()

    def _order_levels(self, seeds: Ints) -> Array:
        nursery, starts = self.nursery, self.nursery.binning.code_starts
        level_bins = np.empty((len(seeds), starts[-1]), np.uint8)
        if len(nursery.levels):
            targets, work = np.empty(nursery.n_classes), nursery.array("levels", (4, np.diff(starts).max()), np.float64)
            order_levels(
                nursery.levels, starts, self.bags, seeds, targets, work, level_bins, self.bins, nursery.numeric
            )
        return level_bins

    def _project(self, bag: int, seed: int) -> Projections:
        nursery, span = self.nursery, slice(*self.bags.starts[bag : bag + 2])
        bins, labels, weights = self.bins[span], self.bags.labels[span], self.bags.weights[span]
        inputs = screen_columns(bins[:, : nursery.plain], labels, weights, MOST_INPUTS, seed)
        trust = nursery.recipe.boosting.trust if nursery.recipe.boosting else 0.0
        projections = Projections.learn(bins, inputs, labels, weights, nursery.n_classes, trust, seed)
        projections.apply(bins, self.margins[None, span])
        return projections.renumbered(self.renumber[bag])
