"""What calibration asks of a fitted model, and of whatever fits one."""

from dataclasses import dataclass
from typing import NamedTuple

from hedgerow.core.errors import HedgerowError
from hedgerow.core.parts import Layout, Part
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Array, Bools, Floats, Ints


class Effects(NamedTuple):
    """How far each feature moved each row's answer, and the answer before any did."""

    by_feature: Floats
    baseline: Floats


class Predictor(Part):
    """A fitted model that gives evidence about rows. One that ``explains`` itself has ``effects``."""

    brings_threads = False
    explains = False

    def shares(self, rows: Rows, hard: bool) -> Floats:
        """For each row and class, the mean leaf share or, if ``hard``, the share of trees that vote for it."""
        raise NotImplementedError

    def estimates(self, rows: Rows) -> Floats:
        """For each row, a regressor's prediction, and how far below and above it the value may well lie."""
        raise NotImplementedError

    def effects(self, rows: Rows, wanted: Floats, counted: Bools | None = None, direct: bool = False) -> Effects:
        """The effects on the prediction or, for classes, on the shares times ``wanted``.

        A forest uses only the bags that ``counted[bag, row]`` marks, if that is given. ``direct`` leaves out splits
        on random sums of columns, whose effect gives a little to a term that is only noise.
        """
        raise HedgerowError("Reasons come from hedgerow's own trees, and this model has others, or preprocesses.")

    def leaves(self, rows: Rows) -> Array:
        """For each row and tree, the id of its leaf, as uint32."""
        raise NotImplementedError

    def leaf_limits(self) -> Ints:
        """For each tree, a number above all of its leaf ids."""
        raise NotImplementedError

    def check(self, layout: Layout) -> None:
        raise NotImplementedError


class Learner:
    """Fits predictors. ``frozen`` is true if it only hands out one that is already fitted."""

    frozen = False
    # Rows of one class beyond this many add nothing to the forest or to its calibration.
    enough_rows: int | None = None

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        raise NotImplementedError

    def one_of(self, folds: int) -> "Learner":
        """The learner for one of several folds, which may be smaller since their answers are joined."""
        return self


@dataclass(frozen=True)
class FrozenLearner(Learner):
    predictor: Predictor
    frozen = True

    def grow(self, sample: Sample, seed: int, threads: int) -> Predictor:
        return self.predictor
