"""The two kinds of measure. Subclass one to add your own."""

from typing import ClassVar, Protocol

import numpy as np

from hedgerow.core.settings import Parameters
from hedgerow.core.types import Array, Floats, Ints


class Measure(Parameters):
    """A score of how strange a row is under a label. As in scikit-learn, ``__init__`` only stores its arguments."""

    name: ClassVar[str] = ""

    @property
    def title(self) -> str:
        return str(vars(type(self)).get("name") or type(self).__name__)


class VoteMeasure(Measure):
    """A score from one row's class shares: mean leaf shares or, if ``hard``, the shares of trees that vote.

    Examples
    --------
    >>> from hedgerow import VoteMeasure
    >>> class BehindTheBest(VoteMeasure):
    ...     def score(self, shares):
    ...         return shares.max(axis=1, keepdims=True) - shares
    """

    hard: ClassVar[bool] = False
    # Whether a random part of the label's own share is added to the score.
    randomised: ClassVar[bool] = False

    def score(self, shares: Floats) -> Floats:
        """The score of each row under each label. Both arrays are (rows, classes)."""
        return 1 - shares

    def score_label(self, shares: Floats, label: int) -> Floats:
        """One column of ``score``. Out-of-bag ranks call this for every pair of rows, so a shortcut pays."""
        return self.score(shares)[:, label]

    @property
    def follows_share(self) -> bool:
        """Whether the score is 1 minus the label's own share, so that the other shares need not be looked at."""
        return type(self).score is VoteMeasure.score


class Population(Protocol):
    """The calibration rows plus a new row under its candidate label. Arrays have one row per new row, or just one."""

    sizes: Ints
    trees: float

    def same_totals(self) -> Floats:
        """For each class, the sum over its rows of their tallies of their own class."""

    def ratios(self, label: int) -> Floats:
        """The ratios of one class's rows."""


class ProximityMeasure(Measure):
    """A score from a row's neighbours, which rises with the ratio ``other / same``.

    ``same`` is the total weight of the row's neighbours in its own class and ``other`` that of the rest; the ratio is
    infinite when ``same`` is 0. With ``k``, only the k nearest on each side count. Without ``contrast``, ``other`` is
    1. With ``per_capita``, each neighbour's weight is divided by the size of its class.

    Examples
    --------
    >>> from hedgerow import ProximityMeasure
    >>> class Squared(ProximityMeasure):
    ...     def weights(self, shared, trees, classes):
    ...         return shared**2
    """

    k: int | None = None
    contrast: ClassVar[bool] = True
    per_capita: ClassVar[bool] = False

    def weights(self, shared: Ints, trees: float, classes: Array) -> Array:
        """The weight of a neighbour that shares a leaf in ``shared`` trees; optionally one row for each of its classes.

        Weights start at 0 and never fall.
        """
        return shared

    def standardise(self, population: Population) -> tuple[Floats, Floats]:
        """A centre and a positive scale for each class: the score is ``(ratio - centre) / scale``."""
        return np.zeros((1, len(population.sizes))), np.ones((1, len(population.sizes)))
