"""What a scheme asks of a pool."""

from dataclasses import dataclass

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.threads import BLOCK
from hedgerow.core.types import Array, Ints
from hedgerow.forests.base import Forest
from hedgerow.measures import Measure, VoteMeasure


@dataclass(frozen=True, eq=False)
class Scoring(Part):
    """How rows are scored and pooled: within the candidate label's class or, if ``marginal``, among all rows."""

    measure: Measure
    marginal: bool
    classes: Array

    def check(self, layout: Layout) -> None:
        require(self.classes.shape == (layout.n_classes,), "the classes do not match")

    @property
    def block(self) -> int:
        return min(BLOCK, 2**20 // len(self.classes))

    def threads_for(self, forest: Forest, threads: int) -> int:
        """How many threads should score rows. OpenMP slows down for good once several threads have called into it."""
        return 1 if forest.brings_threads and isinstance(self.measure, VoteMeasure) else threads


class Pool:
    """Calibration rows of one forest."""

    def class_sizes(self) -> Ints:
        raise NotImplementedError

    def rank(self, forest: Forest, rows: Rows, scoring: Scoring) -> Ranks:
        raise NotImplementedError

    def extend(self, forest: Forest, sample: Sample, scoring: Scoring, threads: int) -> "Pool":
        """This pool with more rows, none of which the forest has seen."""
        raise NotImplementedError

    def check(self, forest: Forest, scoring: Scoring) -> None:
        """Raise unless this pool is safe to use with ``forest`` and ``scoring``."""
        raise NotImplementedError
