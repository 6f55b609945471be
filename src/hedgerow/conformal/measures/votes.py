"""Measures that score a row from its own support for each class."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from hedgerow.conformal.measures.base import VoteMeasure
from hedgerow.core.errors import require
from hedgerow.core.settings import MAX_CLASSES, whole_number
from hedgerow.core.types import Array, Floats


class Probability(VoteMeasure):
    """1 minus the mean leaf share of the label; for another library's model, 1 minus its ``predict_proba``.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Probability, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=Probability()).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "probability"


class RfP(VoteMeasure):
    """1 minus the share of trees that vote for the label (Bhattacharyya, section 3.2).

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, RfP, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=RfP()).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "rfP"
    hard = True


class GivenScore(VoteMeasure):
    """Minus a precomputed score. Subtracting from 1 instead would make ties of very small scores."""

    name = "score"

    def score(self, shares: Floats) -> Floats:
        return -shares


class Margin(VoteMeasure):
    """The largest share of any other label, minus the label's own.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, Margin, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=Margin()).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "margin"

    def score(self, shares: Floats) -> Floats:
        second, first = np.partition(shares, -2, axis=1)[:, -2:].T[:, :, None]
        return _rounded(np.where(shares == first, second, first) - shares)

    def score_label(self, shares: Floats, label: int) -> Floats:
        before, after = (part.max(axis=1, initial=-np.inf) for part in (shares[:, :label], shares[:, label + 1 :]))
        return _rounded(np.maximum(before, after) - shares[:, label])


class APS(VoteMeasure):
    """The total share of the likelier labels, plus a random part of the label's own (Romano, Sesia and Candès, 2020).

    Labels with equal shares get equal scores. A label with share 1 scores below 1, and all with share 0 score 1.

    Examples
    --------
    >>> from hedgerow import APS, ConformalForestClassifier, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=APS()).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "APS"
    randomised = True

    def score(self, shares: Floats) -> Floats:
        inside = not shares.size or (shares.min() >= 0 and shares.max() <= 1 + 1e-6)
        require(inside, f"{self.title} adds up probabilities, and these scores are not; use measure='margin'")
        order = np.argsort(-shares, axis=1)
        falling, places = np.take_along_axis(shares, order, axis=1), np.arange(shares.shape[1])
        # Every label in a run of equal shares takes the total before the run, and the rank of its end.
        starts, ends = np.diff(falling, prepend=2) < 0, np.diff(falling, append=-1) < 0
        likelier = np.maximum.accumulate(np.where(starts, falling.cumsum(axis=1) - falling, 0), axis=1)
        ranks = np.minimum.accumulate(np.where(ends, places + 1, len(places))[:, ::-1], axis=1)[:, ::-1]
        scores = np.empty(shares.shape)
        np.put_along_axis(scores, order, likelier + self._penalties(lambda: ranks), axis=1)
        return _rounded(scores)

    def score_label(self, shares: Floats, label: int) -> Floats:
        own = shares[:, label, None]
        likelier = (shares * (shares > own)).sum(axis=1)
        return _rounded(likelier + self._penalties(lambda: (shares >= own).sum(axis=1, dtype=np.int16)))

    def _penalties(self, ranks: Callable[[], Array]) -> Array | float:
        return 0.0


class RAPS(APS):
    """APS plus ``penalty`` for each place that the label ranks below the ``top`` (Angelopoulos and others, 2021).

    Parameters
    ----------
    penalty : float, default=0.01
        What each further place adds to the score.
    top : int, default=2
        The places that cost nothing.

    Examples
    --------
    >>> from hedgerow import ConformalForestClassifier, RAPS, make_waveform
    >>> X, y = make_waveform(600, random_state=0)
    >>> ConformalForestClassifier(measure=RAPS(top=1)).fit(X, y).predict_p(X[:2]).shape
    (2, 3)
    """

    name = "RAPS"

    def __init__(self, penalty: float = 0.01, top: int = 2) -> None:
        self.penalty = penalty
        self.top = top

    def _penalties(self, ranks: Callable[[], Array]) -> Array | float:
        valid = isinstance(self.penalty, Real) and 0 <= float(self.penalty) < np.inf
        require(valid, f"penalty={self.penalty!r} is not allowed: give a number of at least 0")
        return np.asarray(self.penalty * np.maximum(ranks() - whole_number("top", self.top, 0, MAX_CLASSES), 0))


def _rounded(scores: Array) -> Floats:
    """Sums that are equal but for the order of their terms must tie."""
    return np.asarray(scores.round(12))
