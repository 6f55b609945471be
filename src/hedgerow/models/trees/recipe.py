"""What to grow: bags, and the trees in each."""

from dataclasses import dataclass

import numpy as np

from hedgerow.core.parts import run_starts
from hedgerow.core.rows import Sample, members
from hedgerow.kernels.bagging import BagSampler


@dataclass(frozen=True)
class Members:
    """Trees of one kind in each bag. ``tries`` is the number of columns tried at a split, or a rule for it.

    Whatever that says, no more than ``most_tries`` are; nor many more where none of them can split a node.
    """

    count: int
    tries: int | float | str | None
    min_rows: int = 1
    max_depth: int | None = None
    random_cuts: bool = False
    most_tries: int | None = None

    def columns_tried(self, columns: int) -> int:
        if isinstance(self.tries, str):
            tried = int(np.sqrt(columns) if self.tries == "sqrt" else np.log2(columns))
        else:
            tried = int(self.tries * columns) if isinstance(self.tries, float) else self.tries or columns
        return min(max(1, tried), columns, self.most_tries or columns)


@dataclass(frozen=True)
class Boosting:
    """Boosted trees, which start from ``trust`` times a linear model. ``damping`` is in rows.

    Their chances count ``worth`` times as much as the voters' shares. Any ``others`` take turns with ``trees``. In a
    regression, ``finishers`` then each fit what is left.
    """

    trees: Members
    rate: float
    trust: float
    damping: float = 0.0
    worth: int = 0
    others: Members = Members(0, None)
    finishers: Members = Members(0, None)

    @property
    def count(self) -> int:
        return self.trees.count + self.others.count + self.finishers.count

    def in_turn(self) -> list[Members]:
        return [kind for turn in range(self.count) for kind in (self.trees, self.others) if turn < kind.count]


@dataclass(frozen=True)
class Recipe:
    """A forest for one sample.

    Without ``most_per_class``, bags ignore the labels. With it, each class gives ``share`` of its rows up to that
    number, and ``balance`` says how far weights then even out the classes, from 0 to 1. A bag of a table with more than
    ``window`` numeric columns works on that many, and any bag adds up to ``obliques`` oblique columns.
    """

    bags: int
    voters: Members
    boosting: Boosting | None = None
    obliques: int = 0
    replace: bool = True
    share: float = 1.0
    most_per_class: float | None = None
    balance: float = 0.0
    window: int | None = None
    other_voters: Members = Members(0, None)

    def __post_init__(self) -> None:
        assert not self.boosting or self.obliques, "Boosting starts from the linear model that comes with obliques."

    def sampler(self, sample: Sample) -> BagSampler:
        units, strata = sample.units()
        most, rows, kept = self.most_per_class, sample.planned_sizes(), np.empty(0)
        if most is not None and sample.anchors is not None and sample.groups is not None:
            # The proof needs every group to have the same chance, so large classes are thinned within groups.
            kept = np.minimum(1, most / (self.share * rows))
            most = None
        by_stratum = [np.arange(len(strata))] if most is None else members(strata, sample.n_classes)
        sizes = np.array([len(stratum) for stratum in by_stratum])
        draws = sizes * self.share
        if most is not None:
            rows = np.bincount(strata[units], minlength=sample.n_classes)
            draws = np.minimum(draws, np.maximum(1, most * sizes / np.maximum(rows, 1)))
        return BagSampler(
            units.astype(np.uint32),
            sample.labels.astype(np.uint16),
            np.concatenate(by_stratum).astype(np.uint32),
            run_starts(sizes),
            # A lone row would be in every bag, and could never be scored out of one.
            np.where(sizes == 1, np.minimum(draws, 2 / 3), draws),
            self.replace,
            self.balance,
            kept,
        )
