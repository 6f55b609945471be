"""Rows on their way from a table to a forest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from hedgerow.core.types import Array, Bools, Floats, Ints, Matrix
from hedgerow.kernels.columns import copy_columns, count_cells
from hedgerow.kernels.types import Cells


@dataclass(frozen=True)
class Rows:
    """Some rows of an encoded table. Taking a part copies no features until they are asked for.

    A category is stored as a hash of its text, so nothing learnt from other rows is in ``matrix``. ``original`` is
    the user's own table, for models that do their own encoding. ``positions`` is None for all rows. ``all_segments``
    and ``all_amounts`` have each row's segment and weight, for the whole table, if the model has those. ``all_texts``
    has the cells of each feature that holds sentences, and ``all_days`` each row's date, in days since 1970.
    """

    matrix: Matrix
    categorical: Bools
    original: Any = None
    positions: Ints | None = None
    all_segments: Ints | None = None
    all_amounts: Floats | None = None
    all_days: Floats | None = None
    all_texts: Mapping[int, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return int(self.matrix.shape[0]) if self.positions is None else len(self.positions)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def segments(self) -> Ints:
        """Each row's segment number. One past the last stands for a segment that training did not have."""
        return np.zeros(len(self), np.int64) if self.all_segments is None else self.all_segments[self.places()]

    @property
    def amounts(self) -> Floats | None:
        """What each row is worth, if alpha is a share of a column's total."""
        return None if self.all_amounts is None else self.all_amounts[self.places()]

    @property
    def days(self) -> Floats | None:
        return None if self.all_days is None else self.all_days[self.places()]

    def texts(self, feature: int) -> list[str]:
        """The sentences in one feature. Rows that were made from numbers alone have none."""
        return list(self.all_texts[feature][self.places()]) if feature in self.all_texts else [""] * len(self)

    def places(self) -> Ints:
        """Where these rows stand in the table."""
        return np.arange(len(self)) if self.positions is None else self.positions

    def take(self, which: Array | slice) -> Self:
        if isinstance(which, slice) and self.positions is None:
            span = which.indices(len(self))
            return self if span == (0, len(self), 1) else replace(self, positions=np.arange(*span))
        return replace(self, positions=self.places()[which])

    def spaced(self, most: int) -> Self:
        """Up to ``most`` of these rows, evenly spaced."""
        return self.take(slice(None, None, 1 + len(self) // most))

    def without(self, features: Sequence[int]) -> Self:
        """The same rows with some features set to 0, so that nothing can be learnt from them."""
        if not len(features):
            return self
        if self.is_sparse:
            return replace(
                self, matrix=self.matrix.multiply(~np.isin(np.arange(len(self.categorical)), features)).tocsr()
            )
        matrix = self.matrix.copy("K")
        matrix[:, list(features)] = 0
        return replace(self, matrix=matrix)

    def values(self) -> Matrix:
        """The features as float64: sparse, or in the one layout that the kernels are compiled for."""
        part = self.matrix if self.positions is None else self.matrix[self.positions]
        if self.is_sparse:
            return part
        part = np.ascontiguousarray(part, np.float64)
        return part if part.flags.writeable and part.flags.aligned else part.copy()

    def cells(self) -> Cells:
        """Dense features for a kernel. Those of a float64 table that is in one piece are not copied."""
        matrix, places = self.matrix, self.places()
        if not self._kernels_read_it:
            matrix, places = self.values(), np.arange(len(self))
        values = matrix.ravel("K")
        values.flags.writeable = False  # Kernels would be compiled again for each kind.
        row_step, column_step = (matrix.shape[1], 1) if matrix.flags.c_contiguous else (1, len(matrix))
        return Cells(values, places * row_step, column_step)

    def columns(self, features: Ints) -> Array:
        """Some features of these rows, in rising order, dense."""
        if self.is_sparse:
            return np.asarray(self.matrix[:, features].toarray()[self.places()])
        if len(features) and features[-1] - features[0] == len(features) - 1:
            band = self.matrix[:, features[0] : features[-1] + 1]
            return np.asarray(band if self.positions is None else band[self.positions])
        if self.positions is not None and 4 * len(features) > self.matrix.shape[1]:
            return np.asarray(self.matrix[self.positions].take(features, axis=1))
        return np.asarray(self.matrix[self.places()[:, None], features])

    def by_column(self, features: Ints | None = None) -> Floats:
        """A copy of some features, or of all, as (features, rows). Sorting and counting are quickest this way round."""
        features = np.arange(self.matrix.shape[1]) if features is None else features
        if not self._kernels_read_it:
            return np.array(self.columns(features).T, np.float64, order="C")
        copy_columns(self.cells(), features, out := np.empty((len(features), len(self))))
        return out

    def sorted_columns(self, features: Ints | None = None) -> Floats:
        """The same with each feature in order, and its gaps last."""
        (ordered := self.by_column(features)).sort(axis=1)
        return ordered

    def count_values(self) -> Ints:
        """How many different values each feature has besides gaps, and at least 1."""
        ordered = self.sorted_columns()
        return np.asarray(1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1))

    def counted(self, starts: Ints, limits: Floats) -> Ints:
        """For each run of dense rows and each feature: the gaps, the zeros, and the sizes above each of ``limits``."""
        counts = np.zeros((len(starts) - 1, 2 + len(limits), self.matrix.shape[1]), np.int64)
        count_cells(self.cells(), starts, limits, np.empty(self.matrix.shape[1]), counts)
        return counts

    @property
    def _kernels_read_it(self) -> bool:
        matrix = self.matrix
        return isinstance(matrix, np.ndarray) and matrix.dtype == float and matrix.flags.forc and matrix.flags.aligned

    def column(self, feature: int | np.integer[Any]) -> Floats:
        return self.columns(np.array([feature]))[:, 0].astype(np.float64)


@dataclass(frozen=True)
class Sample:
    """Labelled rows. Labels are class numbers; rows that share a group number must stay together.

    In calibration, ``unit_weights`` say how much a row counts beside the others of its class, and 0 leaves it out.
    ``label_weights`` make up for rows that were less likely to be labelled. ``fingerprints`` and ``group_keys``
    tell rows and groups apart from those of other tables. Rows that have ``times`` stand in their order.

    For regression, ``targets`` has each row's value, and all rows are of one class.

    ``anchors`` marks rows that train but never calibrate. With them, a forest meets the conditions of the out-of-bag
    proofs: its number of bags is random, and whatever its bags share is learnt from the anchors alone.
    """

    rows: Rows
    labels: Ints
    n_classes: int
    groups: Ints | None = None
    growing_weights: Floats | None = None
    unit_weights: Floats | None = None
    label_weights: Floats | None = None
    fingerprints: Array | None = None
    group_keys: Array | None = None
    times: Floats | None = None
    targets: Floats | None = None
    anchors: Bools | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def outcomes(self) -> Array:
        """What is to be predicted: the targets, or else the labels."""
        return self.labels if self.targets is None else self.targets

    def take(self, which: Array | slice) -> Self:
        taken: dict[str, Any] = {name: own[which] for name, own in vars(self).items() if isinstance(own, np.ndarray)}
        return replace(self, rows=self.rows.take(which), **taken)

    def labelled(self) -> Self:
        return self if self.labels.min(initial=0) >= 0 else self.take(np.flatnonzero(self.labels >= 0))

    def class_sizes(self) -> Ints:
        return np.bincount(self.labels, minlength=self.n_classes)

    def shared_rows(self) -> Rows:
        """The rows that every bag may know."""
        return self.rows if self.anchors is None else self.rows.take(np.flatnonzero(self.anchors))

    def planned_sizes(self) -> Array:
        """The class sizes that every bag may know. Groups differ in size, so there the anchors estimate them."""
        if self.anchors is None or self.groups is None:
            return self.class_sizes()
        known = np.bincount(self.labels[self.anchors], minlength=self.n_classes)
        some, every = (max(1, len(np.unique(groups))) for groups in (self.groups[self.anchors], self.groups))
        # One more group of each class stands in for those that the anchors lack.
        return np.asarray((known + max(1, known.sum() / some)) * every / some)

    def groups_mix_classes(self) -> bool:
        units, rarest = self.units()
        return bool((rarest[units] != self.labels).any())

    def units(self) -> tuple[Ints, Ints]:
        """What is drawn whole, a group or else a row: each row's unit, and each unit's rarest class."""
        if self.groups is None:
            return np.arange(len(self)), self.labels
        units = np.unique(self.groups, return_inverse=True)[1]
        rarest_first = np.argsort(self.class_sizes(), kind="stable")
        rarity = np.full(units.max(initial=-1) + 1, self.n_classes - 1)
        np.minimum.at(rarity, units, np.argsort(rarest_first)[self.labels])
        return units, rarest_first[rarity]


def members(keys: Array, count: int) -> list[Ints]:
    """For each key from 0 to ``count - 1``, the positions that hold it, in order."""
    if count <= 8:
        return [np.flatnonzero(keys == key) for key in range(count)]
    order = np.argsort(keys.astype(np.uint16) if count <= 2**16 else keys, kind="stable")
    return np.split(order, np.cumsum(np.bincount(keys, minlength=count))[:-1])


def level_cap(sizes: Array, total: float) -> float:
    """The cap on each of ``sizes`` under which they add up to ``total``; infinite if they already fit."""
    sizes = np.sort(sizes)
    caps = (total - (np.cumsum(sizes) - sizes)) / np.arange(len(sizes), 0, -1)
    return float(caps[np.argmax(caps < sizes)]) if (caps < sizes).any() else np.inf
