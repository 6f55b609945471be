"""Rank a new row once it has joined the calibration rows under a candidate label.

The result is that of rescoring every row. The work is a binary search among the scores as they stand, and a correction
for only those rows that count the newcomer among their neighbours.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hedgerow.conformal.pools.tallies import Tallies, Weighing, ratio
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.proximity import add_gains, correct_ranks
from hedgerow.kernels.vectors import LANES

# Scores are ratios of whole numbers, computed to a few parts in 1e16. Those that agree to this many parts are equal.
_TIE = 1e-13


class _Class(NamedTuple):
    """One class's rows before the newcomer's weight is added."""

    same: Floats
    other: Floats
    ratios: Floats
    ordered: Floats
    # The weight of the rows from each place in ``ordered`` to the end.
    tails: Floats


class Neighbourhood:
    """The stored rows, seen as the population of ``measures.Population``."""

    def __init__(self, weighing: Weighing, tallies: Tallies, marginal: bool, worths: Floats) -> None:
        self.worths = worths
        self.weighing, self._totals, self._marginal = weighing, tallies.totals, marginal
        self.sizes, self.trees = weighing.sizes, float(weighing.trees)
        counter = np.uint8 if weighing.weights.shape[1] <= 255 else np.uint16
        self.floors = np.pad(tallies.floors, ((0, 0), (0, LANES))).astype(counter)
        self._classes: dict[tuple[int, int | None], _Class] = {}

    def stored(self, label: int, joined: int | None = None) -> _Class:
        """The rows of one class when class ``joined`` has grown by one, which matters only per capita."""
        key = (label, joined if self.weighing.measure.per_capita else None)
        if key not in self._classes:
            start, end = self.weighing.class_starts[label : label + 2]
            same, other = self.weighing.sides(self._totals[start:end], label, self.sizes_with(key[1]))
            ratios = ratio(other, same)
            order = np.argsort(ratios)
            tails = np.append(self.worths[start:end][order][::-1].cumsum()[::-1], 0)
            self._classes[key] = _Class(same, other, ratios, ratios[order], tails)
        return self._classes[key]

    def sizes_with(self, joined: int | None) -> Ints:
        return np.asarray(self.sizes + (np.arange(len(self.sizes)) == joined))

    def same_totals(self, joined: int | None = None) -> Floats:
        return np.array([[self.stored(label, joined).same.sum() for label in range(len(self.sizes))]])

    def ratios(self, label: int) -> Floats:
        return self.stored(label).ratios[None]

    def own_scores(self) -> Floats:
        centres, scales = self._standards
        ratios = np.concatenate([self.stored(label).ratios for label in range(len(self.sizes))])
        return np.asarray((ratios - centres[0, self.weighing.labels]) / scales[0, self.weighing.labels])

    def rank(self, shared: Array) -> Ranks:
        """The ranks of new rows, given how many leaves each shares with every stored row."""
        weighing, classes = self.weighing, len(self.sizes)
        totals = weighing.tally(shared)[0]
        ranks = Ranks.zeros(len(shared), classes)
        for label in range(classes):
            sizes = self.sizes_with(label)
            same, other = weighing.sides(totals[:, :, label].T if weighing.k else totals, label, sizes)
            weight = weighing.weights[label] * weighing.units(sizes)[label]
            joined = _Joined(self, shared, label, weight, same, ratio(other, same), sizes, self.trees)
            # Standardising keeps the order within a class, so class pools need it only to break a tie between labels.
            centres, scales = weighing.measure.standardise(joined) if self._marginal else self._standards
            score = (joined.own - centres[:, label]) / scales[:, label]
            passed = joined.count_past(label, joined.own, joined.own)
            for rival in range(classes) if self._marginal else ():
                if rival != label:
                    offset = score * scales[:, rival]
                    passed += joined.count_past(rival, centres[:, rival] + offset, abs(centres[:, rival]) + abs(offset))
            passed = np.maximum(passed, 0)  # Adding and taking away weights may round below 0.
            ranks.greater[:, label], ranks.equal[:, label] = passed[0], passed[1] - passed[0]
            ranks.size[:, label] = self.worths.sum() if self._marginal else self.stored(label, label).tails[0]
            ranks.score[:, label] = score
        return ranks

    @cached_property
    def _standards(self) -> tuple[Floats, Floats]:
        return self.weighing.measure.standardise(self)


@dataclass
class _Joined:
    """The population once each of a block of new rows, on its own, has joined class ``label``."""

    before: Neighbourhood
    shared: Array
    label: int
    weight: Floats
    same: Floats
    own: Floats
    sizes: Ints
    trees: float

    def same_totals(self) -> Floats:
        totals = self.before.same_totals(self.label).repeat(len(self.shared), axis=0)
        totals[:, self.label] += self.same + self._add_gains(np.empty((0, 0)))
        return totals

    def ratios(self, label: int) -> Floats:
        stored = self.before.stored(label, self.label)
        if label != self.label and not self.before.weighing.measure.contrast:
            return stored.ratios[None]
        changed = np.tile(stored.same if label == self.label else stored.other, (len(self.shared), 1))
        self._add_gains(changed, label)
        if label != self.label:
            return ratio(changed, np.broadcast_to(stored.same, changed.shape))
        return np.column_stack([ratio(stored.other, changed), self.own])

    def count_past(self, label: int, limit: Floats, magnitude: Floats) -> Floats:
        """How many of a class's ratios are above each new row's ``limit`` ([0]), and how many reach it ([1])."""
        stored, joins = self.before.stored(label, self.label), label == self.label
        slack = np.where(np.isfinite(limit), magnitude * _TIE, 0)
        limits = np.array([limit + slack, limit - slack])
        below = [stored.ordered.searchsorted(limits[0], "right"), stored.ordered.searchsorted(limits[1])]
        passed: Floats = stored.tails[np.array(below)]
        if joins or self.before.weighing.measure.contrast:
            correct_ranks(
                *self._reach(label), joins, stored.other, stored.same, stored.ratios, self.before.worths, limits, passed
            )
        return passed

    def _add_gains(self, tallies: Floats, label: int | None = None) -> Floats:
        totals = np.zeros(len(self.shared))
        add_gains(*self._reach(self.label if label is None else label), totals, tallies)
        return totals

    def _reach(self, label: int) -> tuple[Array, int, int, Array, Floats]:
        """The kernels' leading arguments for the rows of one class."""
        start, end = self.before.weighing.class_starts[label : label + 2]
        return self.shared, int(start), int(end), self.before.floors[int(label != self.label)], self.weight
