"""What a scheme is given, and what it returns."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from hedgerow.conformal.calibrator import check_measure
from hedgerow.conformal.pools.base import Examples, Scoring
from hedgerow.conformal.pvalues import Ranks
from hedgerow.core.errors import HedgerowError, require
from hedgerow.core.parts import Layout, Part, arrays_in
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.settings import Parameters
from hedgerow.core.types import Array, Bools, Floats, Ints
from hedgerow.models.base import Effects, Learner, Predictor


class Unseen(NamedTuple):
    """Rows that a model has not seen or, with ``out_of_bag[bag, row]``, that some of its bags have not."""

    predictor: Predictor
    sample: Sample
    out_of_bag: Bools | None = None


@dataclass(frozen=True)
class Plan:
    """The user's choices. ``high_probability`` asks for a bound on this very model, not on average over models."""

    learner: Learner
    scoring: Scoring
    n_segments: int
    holdout: float
    folds: int
    high_probability: bool
    seed: int
    threads: int
    # Whether the table has too few groups to hold any of them back.
    few_groups: bool = False
    # Schemes list here the rows on which their models can be tried.
    unseen: list[Unseen] = field(default_factory=list)

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    def needs_split(self) -> str | None:
        """Why only held-out rows can calibrate, if that is so."""
        if self.learner.frozen:
            return "has to fit forests, and this one is frozen"
        if self.scoring.clusters is not None:
            return "cannot cluster the classes, which needs held-out rows"
        return "cannot give the bound that delta asks for, which needs held-out rows" if self.high_probability else None


@dataclass(frozen=True)
class Calibration(Part):
    """A fitted scheme, and all that the estimator and the tools may ask of one.

    ``schemes`` names the scheme that calibrates each class.
    """

    scoring: Scoring
    n_segments: int
    schemes: tuple[str, ...]

    keeps_rows: ClassVar[bool] = False

    @property
    def folds(self) -> int:
        return 1

    @property
    def explains(self) -> bool:
        """Whether it has ``effects``."""
        return False

    def proves(self, label: int) -> bool:
        """Whether the conditions of the proof hold for the scheme of this class."""
        return True

    def in_blocks(self, work: Callable[[slice], None], rows: int, threads: int, task: str | None = None) -> None:
        """Run ``work`` on blocks of rows, of the size and on the threads that suit this calibration."""
        raise NotImplementedError

    def rank(self, rows: Rows) -> Ranks:
        raise NotImplementedError

    def class_sizes(self) -> Ints:
        """The calibration rows of each segment and class."""
        raise NotImplementedError

    def extend(self, sample: Sample, seed: int, threads: int) -> "Calibration":
        """This calibration with more labelled rows."""
        raise NotImplementedError

    def afresh(self, sample: Sample, seed: int, threads: int) -> "Calibration":
        """The same model, calibrated on these rows alone."""
        raise self._no_forest("calibrating afresh")

    def shares(self, rows: Rows, threads: int, hard: bool | None = None) -> Floats:
        """The model's support for each row and class, by default as its measure reads it. It is not a probability."""
        raise self._no_forest("class shares")

    def effects(self, rows: Rows, wanted: Floats) -> Effects:
        """How far each feature moved the model's prediction, or its support for the classes times ``wanted``."""
        raise self._no_forest("reasons")

    def leaves(self, rows: Rows) -> Array:
        """Each row's leaf in every tree."""
        raise self._no_forest("finding similar rows")

    def examples(self) -> Examples:
        """The calibration rows' scores and labels."""
        raise self._no_forest("probabilities")

    def effective_sizes(self, by_amount: bool) -> Floats:
        """For each segment and class, how many rows of equal weight would pin down a share as well as its pool."""
        return self.class_sizes().astype(np.float64)

    def last_period(self, alphas: Floats) -> list[tuple[int, float] | None]:
        """For each class, its rows in the last period of time and the share of them missed, if that was tried."""
        return [None] * len(alphas)

    def digest(self) -> str:
        """A text that changes with the model and with every row added."""
        parts = (hashlib.sha256(array.tobytes()).digest() for array in arrays_in(self) if array.dtype != object)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def check(self, layout: Layout) -> None:
        self.scoring.check(layout)
        require(len(self.schemes) == layout.n_classes, "the schemes do not match the classes")
        check_measure(self.scoring)

    def _no_forest(self, purpose: str) -> HedgerowError:
        return HedgerowError(
            f"a model with calibration={self.schemes[0]!r} keeps no forest for {purpose}: use calibration='auto'"
        )


class Scheme(Parameters):
    """A way to divide labelled rows between fitting and calibrating. Pass one as ``calibration``."""

    name: ClassVar[str] = ""
    bounded: ClassVar[bool] = True
    # Whether forests are grown again for every row, so that they have to be small.
    regrows: ClassVar[bool] = False

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        """Why this scheme cannot serve the plan, worded to follow its name, or None if it can."""
        return None

    def calibrate(self, plan: Plan, sample: Sample) -> Calibration:
        raise NotImplementedError

    def bound(self, alpha: float, rows: int, folds: int) -> float | None:
        """The proven limit on the error of a pool of ``rows`` rows at level ``alpha``."""
        return alpha
