"""The weight of a row's neighbours, in its own class and in the others."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from hedgerow.conformal.measures.base import ProximityMeasure
from hedgerow.conformal.pools.base import Scoring
from hedgerow.conformal.pools.leaf_index import SharedLeaves
from hedgerow.core.errors import require
from hedgerow.core.parts import Part, expect
from hedgerow.core.settings import whole_number
from hedgerow.core.threads import cut_evenly, run_each
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.proximity import tally_all, tally_nearest
from hedgerow.kernels.vectors import LANES


@dataclass(frozen=True)
class Tallies(Part):
    """For each stored row, its ``totals`` and, for its own class ([0]) and the rest ([1]), its ``floors``.

    ``totals`` has a column for each class or, with k neighbours, one for the row's own class and one for the rest. A
    floor is the count of shared leaves that a newcomer must exceed to change the total.
    """

    totals: Floats
    floors: Array

    def check(self, weighing: "Weighing") -> None:
        rows = len(weighing.labels)
        shape, most = (rows, 2 if weighing.k else len(weighing.sizes)), rows * weighing.weights.max()
        expect("neighbour totals", self.totals, np.float64, shape, most + 1)
        expect("neighbour floors", self.floors, np.uint16, (2, rows), weighing.weights.shape[1])


class Weighing:
    """A proximity measure's weights over rows in class order."""

    def __init__(self, scoring: Scoring, class_starts: Ints, most_shared: int, trees: float | None = None) -> None:
        self.measure = measure = cast(ProximityMeasure, scoring.measure)
        self.class_starts, self.sizes = class_starts, np.diff(class_starts)
        self.labels = np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.trees = trees or most_shared
        self.k = 0 if measure.k is None else whole_number("k", measure.k)
        given = np.asarray(measure.weights(np.arange(most_shared + 1), self.trees, scoring.classes), np.float64)
        shape = (len(self.sizes), most_shared + 1)
        valid = given.shape in (shape, shape[1:]) and np.isfinite(given).all() and not given[..., 0].any()
        require(valid and (np.diff(given) >= 0).all(), f"the weights of {measure.title} must start at 0 and never fall")
        by_class = given.ndim > 1 or measure.per_capita
        require(not (self.k and by_class), f"{measure.title} cannot have both k and weights that depend on the class")
        self.weights = np.broadcast_to(given, shape).copy()
        self._weightless = (self.weights == 0).sum(axis=1) - 1
        self._floors = np.append(self._weightless[self.labels], np.zeros(LANES, np.int64))

    def tally(self, shared: Array) -> tuple[Floats, Ints]:
        """Totals and floors of some rows, (2, rows, labels) with k neighbours; else totals by class and no floors."""
        classes = len(self.sizes)
        if not self.k:
            totals = np.empty((len(shared), classes))
            tally_all(shared, self.class_starts, self.weights, self._floors.astype(shared.dtype), totals)
            return totals, np.empty(0, np.int64)
        totals, kth = np.empty((2, len(shared), classes)), np.empty((2, len(shared), classes), np.int64)
        work = np.empty((classes + 1, self.weights.shape[1]), np.int64)
        tally_nearest(shared, self.class_starts, self.weights[0], self.k, work, totals, kth)
        return totals, kth

    def tally_own(self, index: SharedLeaves, leaves: Array, threads: int) -> Tallies:
        """The tallies of the indexed rows themselves, none being its own neighbour."""
        totals = np.empty((len(leaves), 2 if self.k else len(self.sizes)))
        floors = np.empty((2, len(leaves)), np.uint16)
        floors[0], floors[1] = self._weightless[self.labels], self._weightless.min()

        def fill(part: slice) -> None:
            for block, shared in index.blocks(leaves[part]):
                rows, queries = np.arange(block.start, block.stop) + part.start, np.arange(len(shared))
                shared[queries, rows] = 0
                found, kth = self.tally(shared)
                totals[rows] = found[:, queries, self.labels[rows]].T if self.k else found
                if self.k:
                    floors[:, rows] = kth[:, queries, self.labels[rows]]

        run_each(fill, cut_evenly(len(leaves), 2048, threads), threads, "Finding neighbours")
        return Tallies(totals, floors)

    def units(self, sizes: Ints) -> Floats:
        """What a neighbour's weight is multiplied by, for each class."""
        return 1 / np.maximum(sizes, 1) if self.measure.per_capita else np.ones(len(sizes))

    def sides(self, totals: Floats, label: int, sizes: Ints) -> tuple[Floats, Floats]:
        """``same`` and ``other`` of rows with this label and these totals, when the classes have these sizes."""
        if self.k:
            same, other = totals[:, 0].copy(), totals[:, 1].copy()
        else:
            units = self.units(sizes)
            same = totals[:, label] * units[label]
            other = (totals * np.where(np.arange(len(sizes)) == label, 0, units)).sum(axis=1)
        return same, other if self.measure.contrast else np.ones(len(same))


def ratio(other: Floats, same: Floats) -> Floats:
    return np.asarray(np.divide(other, same, out=np.full(same.shape, np.inf), where=same > 0))
