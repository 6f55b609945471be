"""What a tree's splits improve and what its leaves hold. The builder is given one of these."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hedgerow.core.types import Array, Ints
from hedgerow.models.kernels.bagging import Bags
from hedgerow.models.kernels.leaves import gradients, share_leaves, step_leaves
from hedgerow.models.kernels.types import WHOLE


class Objective(Protocol):
    @property
    def outputs(self) -> int:
        """How many values a leaf holds."""

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float]:
        """Pack each row's word for the next tree (see kernels/workspace.py).

        Returns the number of classes that the words tell apart, or 0 if they hold quantities, and the damping of gains.
        """

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        """Point each leaf to a row of ``values``, and return how many rows were written."""


@dataclass(frozen=True)
class ClassShares:
    """Splits by the Gini rule, and leaves that hold each class's share."""

    outputs: int

    def shared_values(self) -> Array:
        """The values of pure leaves, which all trees share."""
        return WHOLE * np.eye(self.outputs, dtype=np.int16)

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float]:
        halves = words.view(np.int32)  # Numba runs only on little-endian machines.
        halves[::2] = bags.weights
        halves[1::2] = bags.labels * bags.weights if self.outputs == 2 else bags.labels
        return self.outputs, 0.0

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        return share_leaves(nodes, spans, order, bags, np.empty(self.outputs), leaf_rows, values)


@dataclass
class LogLoss:
    """Newton steps from the log-odds in ``margins``. ``targets`` has the class that each bag's next tree follows."""

    margins: Array
    chances: Array
    targets: Ints
    rate: float
    damping: float

    @property
    def outputs(self) -> int:
        return int(self.margins.shape[1])

    def prepare(self, bags: Bags, words: Array) -> tuple[int, float]:
        # A tree's splits follow one class at a time, and its leaves then move all of them.
        gradients(self.margins, bags, self.targets % self.outputs, self.chances, words)
        self.targets = self.targets + 1
        return 0, self.damping

    def fill_leaves(self, nodes: Array, spans: Array, order: Array, bags: Bags, leaf_rows: Array, values: Array) -> int:
        sums = np.empty((2, self.outputs))
        return step_leaves(
            nodes, spans, order, bags, self.chances, self.rate, self.damping, sums, self.margins, leaf_rows, values
        )
