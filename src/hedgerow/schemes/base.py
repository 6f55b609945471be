"""What a scheme is given, and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from hedgerow.core.errors import require
from hedgerow.core.parts import Layout, Part
from hedgerow.core.pvalues import Ranks
from hedgerow.core.rows import Rows, Sample
from hedgerow.core.types import Ints
from hedgerow.forests.base import Source
from hedgerow.pools import Scoring, check_measure
from hedgerow.schemes.segments import Segments


@dataclass(frozen=True)
class Plan:
    """The user's choices. ``high_probability`` asks for a bound on this very model, not on average over models."""

    source: Source
    scoring: Scoring
    segments: Segments
    holdout: float
    folds: int
    high_probability: bool
    seed: int
    threads: int

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    def needs_split(self) -> str | None:
        """Why only held-out rows can calibrate, if that is so."""
        if self.source.frozen:
            return "has to fit forests, and this one is frozen"
        return "cannot give the bound that delta asks for, which needs held-out rows" if self.high_probability else None


@dataclass(frozen=True)
class Calibration(Part):
    """A fitted scheme. ``schemes`` names the one that calibrates each class."""

    scoring: Scoring
    segments: Segments
    schemes: tuple[str, ...]

    keeps_rows: ClassVar[bool] = False

    @property
    def block(self) -> int:
        """How many rows one thread should rank at a time."""
        return self.scoring.block

    @property
    def folds(self) -> int:
        return 1

    def threads(self, available: int) -> int:
        return available

    def rank(self, rows: Rows) -> Ranks:
        raise NotImplementedError

    def class_sizes(self) -> Ints:
        """The calibration rows of each segment and class."""
        raise NotImplementedError

    def extend(self, sample: Sample, seed: int, threads: int) -> "Calibration":
        """This calibration with more labelled rows."""
        raise NotImplementedError

    def check(self, layout: Layout) -> None:
        self.scoring.check(layout)
        check_measure(self.scoring)
        self.segments.check(layout)
        require(len(self.schemes) == layout.n_classes, "the schemes do not match the classes")


class Scheme:
    name: ClassVar[str] = ""
    bounded: ClassVar[bool] = True
    # Whether forests are grown again for every row, so that they have to be small.
    regrows: ClassVar[bool] = False

    def refusal(self, plan: Plan, sample: Sample) -> str | None:
        """Why this scheme cannot serve the plan, worded to follow its name, or None if it can."""
        return None

    def fit(self, plan: Plan, sample: Sample) -> Calibration:
        raise NotImplementedError

    def bound(self, alpha: float, rows: int, folds: int) -> float | None:
        """The proven limit on the error of a pool of ``rows`` rows at level ``alpha``."""
        return alpha
