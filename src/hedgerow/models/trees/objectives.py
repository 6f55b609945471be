"""What a tree's splits improve and what its leaves hold. The builder is given one of these."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from hedgerow.core.types import Array, Floats, Ints
from hedgerow.kernels.bagging import Bags
from hedgerow.kernels.leaves import gradients, mean_leaves, share_leaves, step_leaves
from hedgerow.kernels.spreads import beyond_side, spread_leaves
from hedgerow.kernels.types import WHOLE


class Objective(Protocol):
    leaf_type: ClassVar[type]

    @property
    def outputs(self) -> int:
        """How many values a leaf holds."""

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float, Floats | None]:
        """Pack each row's word for the next tree (see kernels/workspace.py).

        Returns the number of classes that the words tell apart, or 0 if they hold quantities; the damping of gains; and
        the targets, if the tree is to pack them itself.
        """

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        """Point each leaf to a row of ``values``, and return how many rows were written."""


@dataclass(frozen=True)
class ClassShares:
    """Splits by the Gini rule, and leaves that hold each class's share."""

    outputs: int
    leaf_type: ClassVar[type] = np.int16

    def shared_values(self) -> Array:
        """The values of pure leaves, which all trees share."""
        return WHOLE * np.eye(self.outputs, dtype=np.int16)

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float, Floats | None]:
        halves = words.view(np.int32)  # Numba runs only on little-endian machines.
        halves[::2] = bags.weights
        halves[1::2] = bags.labels * bags.weights if self.outputs == 2 else bags.labels
        return self.outputs, 0.0, None

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        runs = np.empty(len(order) + 1, np.int64)
        return share_leaves(nodes, spans, order, bags, runs, np.empty(self.outputs), leaf_rows, values)


@dataclass
class LogLoss:
    """Newton steps from the log-odds in ``margins``. ``followed`` has the class of each bag's next tree."""

    margins: Array
    chances: Array
    followed: Ints
    rate: float
    damping: float
    leaf_type: ClassVar[type] = np.int16

    @property
    def outputs(self) -> int:
        return int(self.margins.shape[1])

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float, Floats | None]:
        # A tree's splits follow one class at a time, and its leaves then move all of them.
        gradients(self.margins, bags, self.followed % self.outputs, self.chances, words)
        self.followed = self.followed + 1
        return 0, self.damping, None

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        newton = np.empty(self.outputs)
        return step_leaves(
            nodes, spans, order, bags, self.chances, self.rate, self.damping, newton, self.margins, leaf_rows, values
        )


@dataclass(frozen=True)
class Mean:
    """Splits that leave the least squared error, and leaves that hold the mean.

    With a ``rate`` the trees are boosted: a leaf holds that share of its mean, and ``targets`` keeps what is left.
    """

    targets: Floats
    rate: float = 0.0
    outputs: int = 1
    leaf_type: ClassVar[type] = np.float64

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float, Floats | None]:
        words[:] = bags.weights
        return 0, 0.0, self.targets

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        return mean_leaves(nodes, spans, order, bags.weights, self.targets, self.rate, leaf_rows, values)


@dataclass
class Spreads:
    """Steps toward spreads that leave ``share`` of the rows beyond each side. ``scores`` are errors over the spreads.

    A leaf is drawn toward no step as if by ``prior_rows`` more rows.
    """

    scores: Floats
    rate: float
    share: float = 0.06
    prior_rows: float = 15.0
    side: float = 1.0
    outputs: int = 2
    leaf_type: ClassVar[type] = np.float64

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float, Floats | None]:
        # A tree's splits follow one side at a time, and its leaves then move both.
        self.side, beyond = -self.side, np.empty(len(self.scores))
        beyond_side(self.scores, self.side, beyond)
        return Mean(beyond).prepare(bags, words)

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        return spread_leaves(
            nodes, spans, order, bags.weights, self.scores, self.share, self.rate, self.prior_rows, leaf_rows, values
        )
